//! The four algorithms on servers that are set up, or used, in other ways.

use anyhow::Result;
use ratelimit_harness::server_release;

use crate::Run;
use crate::calls::*;
use crate::report::{Table, Verdict};
use crate::rounds::{self, find, quantile};
use crate::scenario::{Scenario, hot, in_use, spread};
use crate::servers;
use crate::target::Target;

const ROUND_TRIPS_PER_ROUND: u64 = 500;

/// `SET PX` and each algorithm, on many keys and then on one.
fn each_algorithm(targets: &[Target]) -> Vec<Scenario> {
    let mut scenarios = Vec::new();
    let shapes: [fn(Call) -> Scenario; 2] = [in_use, |call| hot(call).with("hot key")];
    for shape in shapes {
        let shaped = |call| shape(call).beside(&shape(SET));
        scenarios.push(shaped(SET));
        scenarios
            .extend(ALGORITHMS.map(|call| Scenario { targets: targets.to_vec(), ..shaped(call) }));
    }
    scenarios
}

pub fn aof(run: &mut Run) -> Result<()> {
    // A rewrite would land on whichever scenario happened to cross its threshold.
    let server =
        servers::builder().args("--appendonly yes --auto-aof-rewrite-percentage 0").start();
    run.compare("With the AOF on", &server, &each_algorithm(&[Target::Sets(1.4)]))
}

pub fn replica(run: &mut Run) -> Result<()> {
    let (primary, _replica) = servers::start_with_replica();
    run.compare("With a replica attached", &primary, &each_algorithm(&[]))
}

pub fn other_servers(run: &mut Run) -> Result<()> {
    let mut scenarios = each_algorithm(&[]);
    scenarios.push(spread(SLIDING).denied("0"));
    for release in ["7.0", "valkey-9"] {
        let server = servers::builder().binary(server_release(release)).start();
        run.compare(&format!("On {}", servers::version(&server)), &server, &scenarios)?;
    }
    Ok(())
}

pub fn latency(run: &mut Run) -> Result<()> {
    let scenarios = [SET, SLIDING, FIXED, TOKEN, LEAKY, UPSTASH_SLIDING].map(in_use);
    let scenarios = rounds::select(&scenarios, run.options);
    let results =
        rounds::interleave(&servers::start(), &scenarios, run.options.rounds, |driver| {
            driver.latency_round(ROUND_TRIPS_PER_ROUND)
        })?;

    let mut table =
        Table::new("Round trips over loopback, without pipelining", &["p50, µs", "p99, µs"]);
    for (scenario, rounds) in scenarios.iter().zip(results) {
        let micros = rounds.iter().flatten().map(|trip| trip.as_secs_f64() * 1e6);
        let figures = [0.5, 0.99].map(|share| format!("{:.1}", quantile(micros.clone(), share)));
        table.row(&scenario.name, figures, None);
    }
    run.report(table);
    Ok(())
}

pub fn scale(run: &mut Run) -> Result<()> {
    let (keys, label) =
        run.options.scaled((10_000_000, "ten million keys"), (500_000, "500,000 keys"));
    let grown = |call| spread(call).on(keys).with(label);
    let scenarios = [spread(SET), grown(SET), spread(SLIDING), grown(SLIDING)];
    let samples = rounds::measure(&servers::start(), &scenarios, run.options)?;

    let mut table =
        Table::new(&format!("From 100,000 to {label}"), &["ns before", "ns after", "Slowdown"]);
    let mut baseline = None;
    for call in [SET, SLIDING] {
        let Some((small, large)) = find(&samples, call.name).zip(find(&samples, &grown(call).name))
        else {
            continue;
        };
        let slowdown = large.ratio_to(small);
        let [before, after] = [small, large].map(|each| format!("{:.0}", each.median()));
        let verdict =
            baseline.map(|most| Verdict::new("≤ that of SET PX".to_owned(), slowdown <= most));
        table.row(call.name, [before, after, format!("{slowdown:.2}")], verdict);
        baseline.get_or_insert(slowdown);
    }
    run.report(table);
    Ok(())
}
