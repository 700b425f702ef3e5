//! Bytes: in memory, and on the way to replicas and the AOF.

use anyhow::Result;
use ratelimit_harness::Server;

use crate::Run;
use crate::calls::*;
use crate::driver::Driver;
use crate::report::{Table, Verdict};
use crate::rounds::select;
use crate::scenario::{MANY_KEYS, Scenario, hot, spread};
use crate::servers;
use crate::template::key_name;
use crate::wire::Wire;

pub fn run(run: &mut Run) -> Result<()> {
    // The traffic counts have a fixed size, which is no part of a key's.
    let server = servers::start();
    Wire::connect(&server)?.call("CONFIG SET ratelimit.tracked-keys 0")?;
    new_keys(run, &server)?;
    full_logs(run, &server)?;
    replicated(run)
}

fn memory_usage(driver: &mut Driver) -> Result<u64> {
    let command = format!("MEMORY USAGE {} SAMPLES 0", key_name(0));
    Ok(driver.wire.call(&command)?.parse()?)
}

fn new_keys(run: &mut Run, server: &Server) -> Result<()> {
    let columns = ["MEMORY USAGE", "Bytes a key, with the server's tables", "× SET PX"];
    let mut table = Table::new("Memory of a key after one call", &columns);
    let mut baseline = None;
    for scenario in select(&[SET, SLIDING, FIXED, TOKEN, LEAKY].map(spread), run.options) {
        let mut driver = Driver::new(scenario, server, 0)?;
        driver.run(MANY_KEYS)?;
        let usage = memory_usage(&mut driver)?;
        // Counting what a flush frees leaves out the buffers that the calls have grown.
        let full = driver.wire.info("memory", "used_memory")?;
        driver.wire.call("FLUSHDB SYNC")?;
        let freed = full.saturating_sub(driver.wire.info("memory", "used_memory")?);

        let bytes = freed as f64 / MANY_KEYS as f64;
        let ratio = bytes / *baseline.get_or_insert(bytes);
        let figures = [usage.to_string(), format!("{bytes:.0}"), format!("{ratio:.2}")];
        let verdict = scenario.call.is_ours().then(|| Verdict::at_most(ratio, 1.35, "×"));
        table.row(&scenario.name, figures, verdict);
    }
    run.report(table);
    Ok(())
}

/// One key, called evenly at the rate of its limit. Above 128, `SLIDING` may hold a charge for 1%
/// longer than the window, so the limit leaves room for that.
fn at_its_limit(call: Call, calls: i64) -> Scenario {
    let limit = if calls > 128 { calls + calls / 50 } else { calls };
    let scenario = hot(call).limit(limit as u64).steady(calls);
    scenario.with(&format!("{calls} an hour"))
}

fn full_logs(run: &mut Run, server: &Server) -> Result<()> {
    let mut table = Table::new("Memory of a full log", &["MEMORY USAGE"]);
    for (calls, most) in [(100, 700.0), (10_000, 1200.0)] {
        for call in [SLIDING, SORTED_SET_LOG] {
            let scenario = at_its_limit(call, calls);
            if !run.options.selects(&scenario.name) {
                continue;
            }
            // The largest that it gets during two more windows.
            let mut driver = Driver::new(&scenario, server, 0)?;
            let mut largest = 0;
            for _ in 0..200 {
                driver.run(calls as u64 / 100)?;
                largest = largest.max(memory_usage(&mut driver)?);
            }
            let verdict = call.is_ours().then(|| Verdict::at_most(largest as f64, most, "bytes"));
            table.row(&scenario.name, [largest.to_string()], verdict);
        }
    }
    run.report(table);
    Ok(())
}

fn replicated(run: &mut Run) -> Result<()> {
    const CALLS: u64 = 20_000;
    let scenarios = [
        (hot(SET), None),
        (hot(SLIDING), Some(150.0)),
        (at_its_limit(SLIDING, 10_000), Some(150.0)),
        (at_its_limit(SLIDING, 100), Some(150.0)),
        (hot(FIXED), None),
        (hot(TOKEN), None),
        (hot(LEAKY), None),
        (hot(SLIDING).denied("0"), Some(0.0)),
        (at_its_limit(SORTED_SET_LOG, 100), None),
    ];
    let (primary, _replica) = servers::start_with_replica();
    let mut table = Table::new("Replicated bytes, on one key", &["Bytes a call"]);
    for (scenario, most) in scenarios {
        if !run.options.selects(&scenario.name) {
            continue;
        }
        let mut driver = Driver::new(&scenario, &primary, 0)?;
        let before = driver.wire.info("replication", "master_repl_offset")?;
        driver.run(CALLS)?;
        let sent = driver.wire.info("replication", "master_repl_offset")? - before;
        // Whole bytes, since the primary also pings its replica now and then.
        let bytes = (sent as f64 / CALLS as f64).round();
        let verdict = most.map(|most| Verdict::at_most(bytes, most, "bytes"));
        table.row(&scenario.name, [bytes.to_string()], verdict);
    }
    run.report(table);
    Ok(())
}
