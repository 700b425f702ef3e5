//! Clients that keep charging while their server fails, and know what they were told.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::thread::{self, JoinHandle};

use ratelimit_harness::{Client, Server, wait_until};

/// With a window of [`WINDOW`], none of these returns a unit during a test.
pub const ALGORITHMS: [&str; 5] = ["SLIDING", "FIXED ALIGN FIRST", "TOKEN", "LEAKY", "CONCURRENT"];
pub const WINDOW: &str = "3650d";

const MAX_CALLS: i64 = 4000;
const UNDER_WAY: i64 = 40;

/// When a client counts a charge as safe.
#[derive(Clone, Copy, PartialEq)]
pub enum Acknowledged {
    ByTheServer,
    ByAReplica,
}

/// A client for each algorithm, each with its own key in the slot of `{t}`.
pub struct Traffic(Vec<Charger>);

struct Charger {
    key: String,
    acknowledged: Arc<AtomicI64>,
    thread: JoinHandle<()>,
}

impl Traffic {
    /// Returns once every client has charged. Each stops at its first failure.
    pub fn start(server: &Server, safe_when: Acknowledged) -> Self {
        let chargers = ALGORITHMS.iter().enumerate().map(|(index, algorithm)| {
            let (key, mut client) = (format!("{{t}}traffic{index}"), server.client());
            let call = format!("RL.LIMIT {key} {MAX_CALLS} {WINDOW} {algorithm}");
            let acknowledged = Arc::new(AtomicI64::new(0));
            let count = Arc::clone(&acknowledged);
            let thread = thread::spawn(move || {
                let mut is =
                    |line: &str, wanted| client.try_run(line).is_ok_and(|r| r.matches(wanted));
                for id in 1..=MAX_CALLS {
                    let safe = is(&format!("{call} ID {id}"), "1 * * * *")
                        && (safe_when == Acknowledged::ByTheServer || is("WAIT 1 0", "1"));
                    if !safe {
                        break;
                    }
                    count.store(id, Relaxed);
                }
            });
            Charger { key, acknowledged, thread }
        });
        let traffic = Self(chargers.collect());
        traffic.let_run();
        traffic
    }

    /// Waits until every client has charged some more.
    pub fn let_run(&self) {
        for charger in &self.0 {
            let goal = MAX_CALLS.min(charger.acknowledged.load(Relaxed) + UNDER_WAY);
            wait_until("traffic", || charger.acknowledged.load(Relaxed) >= goal);
        }
    }

    /// Every acknowledged charge is there once. So may be the one that each client had in flight.
    #[track_caller]
    pub fn check_counted_by(self, client: &mut Client) {
        for Charger { key, acknowledged, thread } in self.0 {
            thread.join().unwrap();
            let acknowledged = acknowledged.load(Relaxed);
            let used = client.run(format!("RL.BLOCKINFO {key}"))["used"].int();
            assert!(matches!(used - acknowledged, 0 | 1), "{key}: {used} used of {acknowledged}");
        }
    }
}
