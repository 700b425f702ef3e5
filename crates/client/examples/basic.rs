//! Makes a few calls against `REDIS_URL` and prints each decision.
//!
//! Run it again with the server stopped: the same calls are limited, with `failover=true`.

use std::process::ExitCode;

use ratelimit_client::{Limiter, Result};

async fn run() -> Result<()> {
    let limiter = Limiter::builder("example").limit(3, "10s").build()?;
    for call in 1..=5 {
        let decision = limiter.limit("ann").await?;
        let wait = decision.wait.map(|wait| format!("{}ms", wait.as_millis()));
        println!(
            "call {call}: allowed={} remaining={}/{} wait={} failover={}",
            decision.allowed,
            decision.remaining,
            decision.limit,
            wait.as_deref().unwrap_or("never"),
            decision.failover,
        );
    }
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    if let Err(error) = run().await {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
