//! Reads the statistics from a server that may be down, slow or restarting.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use redis::{Client, Connection};

use crate::stats::Stats;

const TIMEOUT: Duration = Duration::from_secs(3);
/// Enough to fill a tall terminal.
const TOP_KEYS: u32 = 50;

pub struct Source {
    client: Client,
    connection: Option<Connection>,
}

impl Source {
    /// No error quotes the URL, which may hold a password.
    pub fn new(url: &str) -> Result<Self> {
        // The parser would take the start of such a password for a port, which is shown.
        let login = url.strip_prefix("redis://").and_then(|rest| rest.rsplit_once('@'));
        ensure!(
            !login.is_some_and(|(login, _)| login.contains(['/', '?', '#'])),
            "in REDIS_URL, write a password's / ? and # as %2F %3F and %23"
        );
        let client = Client::open(url).map_err(|error| {
            anyhow!("REDIS_URL must look like redis://user:password@host:port/db: {error}")
        })?;
        Ok(Self { client, connection: None })
    }

    /// The server and its database, without the credentials.
    pub fn address(&self) -> String {
        let info = self.client.get_connection_info();
        format!("{}, database {}", info.addr(), info.redis_settings().db())
    }

    pub fn read(&mut self) -> Result<Stats> {
        // After any error the connection is dropped: a late reply may still be on its way.
        let mut connection = self.connection.take().map_or_else(|| self.connect(), Ok)?;
        let reply = redis::cmd("RL.STATS").arg("TOP").arg(TOP_KEYS).query(&mut connection);
        let reply = reply.map_err(|error| match error.detail() {
            _ if error.is_timeout() => anyhow!("The server does not answer"),
            _ if error.is_connection_dropped() => anyhow!("The connection was lost"),
            Some(detail) if detail.starts_with("unknown command") => {
                anyhow!("The server has not loaded the ratelimit module")
            }
            _ => anyhow!("{error}"),
        })?;
        self.connection = Some(connection);
        Stats::parse(reply)
    }

    fn connect(&self) -> Result<Connection> {
        let connection = self.client.get_connection_with_timeout(TIMEOUT)?;
        connection.set_read_timeout(Some(TIMEOUT))?;
        connection.set_write_timeout(Some(TIMEOUT))?;
        Ok(connection)
    }
}

#[cfg(test)]
mod tests {
    use ratelimit_harness::{Server, wait_for};

    use super::*;
    use crate::stats::Calls;

    fn read(source: &mut Source) -> Stats {
        wait_for("the statistics", || source.read().ok())
    }

    fn wait_for_error(source: &mut Source, words: &str) -> String {
        wait_for(words, || {
            let error = source.read().err()?.to_string();
            error.contains(words).then_some(error)
        })
    }

    #[test]
    fn it_reads_every_part_of_the_reply_in_both_protocols() {
        let server = Server::builder().load_args("namespaces api:").start();
        let long = [b"api:\xff\n".as_slice(), &[b'x'; 200]].concat();
        for _ in 0..3 {
            server.client().run_args(&[b"RL.LIMIT".as_slice(), &long, b"1", b"1h"]);
        }
        for protocol in ["resp2", "resp3"] {
            let url = format!("redis://127.0.0.1:{}?protocol={protocol}", server.port());
            let stats = read(&mut Source::new(&url).unwrap());
            let calls = Calls { allowed: 1, denied: 2 };
            assert_eq!(stats.total, calls);
            assert_eq!(stats.history.iter().map(|minute| minute.denied).sum::<u64>(), 2);
            assert_eq!(stats.namespaces[0].0, b"api:");
            for key in [&stats.busiest[0], &stats.most_denied[0]] {
                assert!(key.truncated && key.name.len() > 100 && long.starts_with(&key.name));
                assert_eq!(key.calls, calls);
            }
        }
    }

    #[test]
    fn it_outlasts_a_server_that_stops_hangs_and_returns() {
        let mut server = Server::start();
        let mut source = Source::new(&server.url()).unwrap();
        read(&mut source);

        server.kill();
        wait_for_error(&mut source, "refused");
        server.restart_as(Server::builder().without_module());
        wait_for_error(&mut source, "has not loaded the ratelimit module");
        server.restart_as(Server::builder());
        read(&mut source);

        server.freeze();
        wait_for_error(&mut source, "does not answer");
        server.thaw();
        server.client().run("RL.LIMIT k 1 1h");
        assert_eq!(read(&mut source).total.allowed, 1);
    }

    #[test]
    fn a_password_is_used_and_never_shown() {
        let server = Server::builder().args("--requirepass right-secret").start();
        let port = server.port();
        let source = |password| Source::new(&format!("redis://:{password}@127.0.0.1:{port}/2"));

        let mut right = source("right-secret").unwrap();
        read(&mut right);
        assert_eq!(right.address(), format!("127.0.0.1:{port}, database 2"));
        let refusal = wait_for_error(&mut source("wrong-secret").unwrap(), "WRONGPASS");
        assert!(!refusal.contains("secret"), "{refusal}");
    }

    #[test]
    fn a_malformed_url_is_refused_without_being_quoted() {
        for url in [
            "redis://user:4242#x@127.0.0.1",
            "redis://user:4242?x@127.0.0.1",
            "redis://user:4242/x@127.0.0.1",
            "redis://user:4242@127.0.0.1:port",
            "redis://user:4242@127.0.0.1/db",
            "user:4242@127.0.0.1",
        ] {
            let error = format!("{:?}", Source::new(url).err().expect(url));
            assert!(error.contains("REDIS_URL") && !error.contains("4242"), "{error}");
        }
    }
}
