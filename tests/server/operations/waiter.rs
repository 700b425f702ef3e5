//! A client that is waiting for its turn when something happens to the server.

use ratelimit_harness::{Client, Reply, Server, wait_until};

/// A client that `RL.WAIT` holds for an hour on the key `{t}queue`.
pub fn start_waiter(server: &Server) -> Client {
    let (mut waiter, mut observer) = (server.client(), server.client());
    waiter.check("RL.LIMIT {t}queue 1 1h", "1 1 0 0 *");
    waiter.send("RL.WAIT {t}queue 1 1h MAXWAIT 2h");
    wait_until("the waiter to block", || observer.info_int("blocked_clients") == 1);
    waiter
}

/// Whether the turn of [`start_waiter`] is booked on this server.
pub fn has_booked_turn(client: &mut Client) -> bool {
    matches!(client.run("RL.ANALYTICS {t}queue")["backlog_ms"], Reply::Int(1..))
}
