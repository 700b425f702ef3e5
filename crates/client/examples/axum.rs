//! A web server that allows each address 5 requests a minute, counted at `REDIS_URL`.
//!
//! `cargo run -p ratelimit-client --features tower --example axum`, then `curl -i localhost:3000`.

use std::env;
use std::error::Error;
use std::net::{IpAddr, SocketAddr};

use axum::extract::{ConnectInfo, Request};
use axum::routing::get;
use axum::{Extension, Router};
use ratelimit_client::layer::RateLimitLayer;
use ratelimit_client::{Decision, Limiter};
use tokio::net::TcpListener;

/// Behind a proxy this is the proxy's address: use the user's name, or the forwarded address.
fn peer(request: &Request) -> IpAddr {
    let peer = request.extensions().get::<ConnectInfo<SocketAddr>>();
    peer.expect("the app is served with connect info").ip()
}

async fn hello(Extension(decision): Extension<Decision>) -> String {
    format!("Hello: {} requests left\n", decision.remaining)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let limiter = Limiter::builder("web").limit(5, "1m").build()?;
    let app = Router::new()
        .route("/", get(hello))
        .layer(RateLimitLayer::new(limiter, peer))
        // Routes added after the layer are not limited.
        .route("/health", get(async || "ok\n"));

    let port = env::var("PORT").map_or(Ok(3000), |port| port.parse())?;
    let listener = TcpListener::bind(("127.0.0.1", port)).await?;
    println!("listening on http://{}", listener.local_addr()?);
    axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>()).await?;
    Ok(())
}
