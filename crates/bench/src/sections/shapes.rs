//! Rules and commands off the beaten path, on 100,000 keys.

use anyhow::Result;

use crate::Run;
use crate::calls::*;
use crate::scenario::{MANY_KEYS, Scenario, hot, in_use, spread};
use crate::servers;
use crate::target::Target::Sets;
use crate::template::SEPARATOR;

/// The most that any command on one key with one rule may cost, in `SET PX`s.
const ANY_COMMAND: f64 = 1.5;

pub fn rules(run: &mut Run) -> Result<()> {
    run.compare("Other rules and keys", &servers::start(), &rule_shapes())
}

pub fn commands(run: &mut Run) -> Result<()> {
    run.compare("Other commands", &servers::start(), &command_shapes())
}

fn bounded(scenario: Scenario) -> Scenario {
    let commands = scenario.call.commands.split(SEPARATOR).count();
    scenario.held_to(Sets(ANY_COMMAND * commands as f64))
}

#[rustfmt::skip]
fn rule_shapes() -> Vec<Scenario> {
    let long_set = spread(call("SET PX, 200-byte key", "SET {key}{padding} x PX {window}", "OK"));
    // The database is emptied whenever it reaches the size of the others.
    let new_keys = |call| hot(call).lasts(MANY_KEYS);
    let new_set = new_keys(call("SET PX, new key", "SET {key}:{pass} x PX {window}", "OK"));

    let mut scenarios = vec![spread(SET)];
    scenarios.extend([
        spread(SLIDING).limit(1).steady(1).with("full log of 1"),
        spread(SLIDING).limit(100).steady(100).with("full log of 100"),
        spread(SLIDING).limit(128).steady(128).with("full log of 128"),
        spread(SLIDING).limit(10_200).steady(10_000).with("full log of 10,000"),
        spread(SLIDING).limit(1_000_000_000).steady(10_000).with("limit 10^9"),
        spread(FIXED).limit(1_000_000_000).steady(100).with("limit 10^9"),
        spread(TOKEN).limit(1_000_000_000).steady(100).with("limit 10^9"),
        spread(TOKEN).limit(1).steady(1).with("limit 1"),
        in_use(call("Window as 1h", "RL.LIMIT {key} 100 1h", "1")),
        in_use(call("Window as 1h30m", "RL.LIMIT {key} 100 1h30m", "1")),
        in_use(call("Window as 1.5Hours", "RL.LIMIT {key} 100 1.5Hours", "1")),
        in_use(call("BURST and COST", "RL.LIMIT {key} 100 1h token-bucket BURST 500 COST 5", "1")),
        in_use(call("ALIGN FIRST", "RL.LIMIT {key} 100 1h FIXED ALIGN FIRST", "1")),
        in_use(call("PENALTY", "RL.LIMIT {key} 100 1h PENALTY 1m UPTO 1d", "1")),
        spread(call("MAXWAIT, booking a turn", "RL.LIMIT {key} 100 1h MAXWAIT 1d", "1 100 0")).seeded(100, 1000),
    ].map(bounded));
    scenarios.extend([
        in_use(call("Eight rules", "RL.LIMIT {key} 50 1s TOKEN AND 50 10s AND 50 1m AND 100 10m FIXED AND 100 1h AND 500 6h TOKEN AND 1000 1d FIXED AND 5000 1w", "1")),
        bounded(in_use(call("SLIDING, 200-byte key", "RL.LIMIT {key}{padding} 100 1h", "1"))).beside(&long_set),
        long_set.clone().beside(&long_set),
        bounded(new_keys(call("SLIDING, new key", "RL.LIMIT {key}:{pass} 100 1h", "1 100 99"))).beside(&new_set),
        new_set.clone().beside(&new_set),
    ]);
    scenarios
}

#[rustfmt::skip]
fn command_shapes() -> Vec<Scenario> {
    let used = |call| spread(call).after(50, "RL.LIMIT {key} 100 1h NOW {now}");
    let stored = |call| spread(call).after(1, "RL.SETPOLICY {key} 100 1h");

    let mut scenarios = vec![spread(SET)];
    scenarios.extend([
        used(call("RL.LIMIT VERBOSE", "RL.LIMIT {key} 100 1h VERBOSE", "allowed=1")),
        used(call("RL.LIMIT COMPACT", "RL.LIMIT {key} 100 1h COMPACT", "1 100")),
        stored(call("RL.LIMIT, stored policy", "RL.LIMIT {key}", "1 100")),
        spread(call("RL.LIMIT, blocked key", "RL.LIMIT {key} 100 1h", "0")).after(1, "RL.BLOCK {key} 1d"),
        used(call("RL.WAIT, no wait", "RL.WAIT {key} 100 1h MAXWAIT 1s", "1")),
        used(call("RL.ADJUST, charge", "RL.ADJUST {key} 100 1h BY 1", "#")),
        used(call("RL.ADJUST, refund", "RL.ADJUST {key} 100 1h BY -1 AGO 2m", "#")),
        used(call("RL.BLOCKINFO", "RL.BLOCKINFO {key}", "used=50")),
        used(call("RL.ANALYTICS", "RL.ANALYTICS {key}", "used=50")),
        stored(call("RL.GETPOLICY", "RL.GETPOLICY {key}", "100")),
        spread(RENEW).limit(10).after(60, HOLD).staggered(50).with("10 holders"),
        spread(call("RL.CIRCUIT STATUS", "RL.CIRCUIT {key} STATUS", "state=closed")).after(1, "RL.CIRCUIT {key} FAILURE"),
        used(call("RL.BLOCK + RL.UNBLOCK", "RL.BLOCK {key} 1h; RL.UNBLOCK {key}", "3600000; 1")),
        used(call("RL.SETPOLICY + RL.DELPOLICY", "RL.SETPOLICY {key} 200 1h; RL.DELPOLICY {key}", "OK; 1")),
        spread(call("RL.LIMIT + RL.RESET", "RL.LIMIT {key} 100 1h; RL.RESET {key}", "1; 1")),
        spread(call("RL.CIRCUIT FAILURE + SUCCESS", "RL.CIRCUIT {key} FAILURE; RL.CIRCUIT {key} SUCCESS", "failures=1; failures=0")),
    ].map(bounded));
    scenarios.push(spread(call("RL.BACKOFF", "RL.BACKOFF 2 5 100ms JITTER FULL", "retry=1")));
    scenarios
}
