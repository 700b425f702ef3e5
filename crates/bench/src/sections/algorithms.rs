//! Each algorithm, allowed and denied, beside the limiters that it would replace.

use anyhow::Result;
use ratelimit_harness::Server;

use crate::calls::*;
use crate::scenario::{Scenario, hot, in_use};
use crate::servers;
use crate::target::Target::{Faster, Sets};
use crate::wire::Wire;
use crate::{Run, chart, rounds};

const PEERS: [Call; 8] = [
    UPSTASH_SLIDING,
    UPSTASH_FIXED,
    UPSTASH_TOKEN,
    FLEXIBLE,
    LIMITS_FIXED,
    LIMITS_SLIDING,
    LIMITS_MOVING,
    SORTED_SET_LOG,
];

pub fn many_keys(run: &mut Run) -> Result<()> {
    let server = servers::start();
    let scenarios = scenarios(&server, in_use)?;
    let samples = rounds::measure(&server, &scenarios, run.options)?;
    let title = "100,000 keys, each limited to 100 an hour";
    run.chart = chart::draw(&samples, &format!("{}, {title}", servers::version(&server)));
    run.report(rounds::cpu_table(title, &samples));
    Ok(())
}

pub fn hot_key(run: &mut Run) -> Result<()> {
    let server = servers::start();
    run.compare("One hot key", &server, &scenarios(&server, hot)?)
}

fn scenarios(server: &Server, shape: fn(Call) -> Scenario) -> Result<Vec<Scenario>> {
    let allowed = |call| shape(call).held_to(Sets(1.3));
    let mut scenarios = vec![
        shape(SET),
        allowed(SLIDING).held_to(Faster(3.5, UPSTASH_SLIDING.name.into())),
        allowed(FIXED).held_to(Faster(2.2, UPSTASH_FIXED.name.into())),
        allowed(TOKEN).held_to(Faster(4.0, UPSTASH_TOKEN.name.into())),
        allowed(LEAKY),
    ];
    scenarios.extend(ALGORITHMS.map(|call| shape(call).denied("0").held_to(Sets(1.0))));
    if Wire::connect(server)?.call("COMMAND INFO INCREX")? != "nil" {
        scenarios.push(shape(INCREX));
    }
    scenarios.extend(PEERS.map(shape));
    Ok(scenarios)
}
