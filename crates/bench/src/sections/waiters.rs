//! How long after its turn each client of a long `RL.WAIT` queue gets its reply.

use anyhow::{Result, ensure};
use ratelimit_harness::Server;

use crate::Run;
use crate::driver::unix_time;
use crate::report::{Table, Verdict};
use crate::rounds::quantile;
use crate::servers;
use crate::wire::{Wire, encode, field};

const NAME: &str = "RL.WAIT";
const TURN_MS: u64 = 5;

pub fn run(run: &mut Run) -> Result<()> {
    if !run.options.selects(NAME) {
        return Ok(());
    }
    let waiters = run.options.scaled(1000, 200);
    let lateness = lateness_ms(&servers::start(), waiters)?;
    let [least, median, p99] =
        [0.0, 0.5, 0.99].map(|share| quantile(lateness.iter().copied(), share));

    let title = format!("Lateness of {waiters} clients waiting on one key");
    let mut table = Table::new(&title, &["Least, ms", "Median, ms", "p99, ms"]);
    let verdicts = [
        Verdict::new("none early".to_owned(), least >= 0.0),
        Verdict::at_most(median, 3.0, "ms at the median"),
    ];
    table.row(NAME, [least, median, p99].map(|ms| format!("{ms:.2}")), verdicts);
    run.report(table);
    Ok(())
}

fn lateness_ms(server: &Server, waiters: u64) -> Result<Vec<f64>> {
    let mut admin = Wire::connect(server)?;
    let mut clients = (0..waiters).map(|_| Wire::connect(server)).collect::<Result<Vec<_>>>()?;
    let arguments = format!("queue 1 {TURN_MS} FIXED MAXWAIT 1m");

    // Booking the next turns gives the queue time to form, and tells when its own turns are.
    let mut last_turn_ms = 0;
    for _ in 0..waiters {
        let reply = admin.call(&format!("RL.LIMIT {arguments} VERBOSE"))?;
        last_turn_ms =
            field(&reply, "now_ms")?.parse::<u64>()? + field(&reply, "wait_ms")?.parse::<u64>()?;
    }
    let mut request = Vec::new();
    encode(format!("RL.WAIT {arguments}").split(' '), &mut request);
    for (ahead, client) in (0..).zip(&mut clients) {
        client.send(&request)?;
        // Only this tells the order in which the server took the requests.
        while admin.info("clients", "blocked_clients")? == ahead {
            let in_time = unix_time().as_millis() < last_turn_ms.into();
            ensure!(in_time, "the queue did not form before its first turn");
        }
    }

    let mut lateness = Vec::new();
    for (place, client) in (1..).zip(&mut clients) {
        let mut reply = String::new();
        client.receive(&mut reply)?;
        let turn_ms = last_turn_ms + place * TURN_MS;
        lateness.push(unix_time().as_secs_f64() * 1e3 - turn_ms as f64);
        ensure!(reply.starts_with("1 "), "waiter {place} got: {reply}");
    }
    Ok(lateness)
}
