//! What the traffic counts cost to keep, and to read.

use anyhow::{Result, ensure};

use crate::Run;
use crate::calls::{Call, FIXED, SET, call};
use crate::driver::Driver;
use crate::report::{Table, Verdict};
use crate::rounds::quantile;
use crate::scenario::{MANY_KEYS, Scenario, hot, spread};
use crate::servers;
use crate::target::Target::AtMost;
use crate::template::{NAMESPACES, namespace};
use crate::wire::Wire;

const TRACKED_KEYS: &str = "ratelimit.tracked-keys";
const PREFIXES: &str = "ratelimit.namespaces";

pub fn overhead(run: &mut Run) -> Result<()> {
    let server = servers::start();
    let default = Wire::connect(&server)?.call_with(&["CONFIG", "GET", TRACKED_KEYS])?;
    let default = default.trim_start_matches(TRACKED_KEYS).trim();
    let many = |call| spread(call).limit(1000).lasts(900);
    run.compare("Traffic counts, 100,000 keys", &server, &on_and_off(many, default))?;
    run.compare("Traffic counts, one hot key", &server, &on_and_off(hot, default))
}

/// `FIXED` is the cheapest algorithm, so counting is the largest share of it.
fn on_and_off(shape: fn(Call) -> Scenario, tracked_keys: &str) -> [Scenario; 4] {
    let counting = |name, tracked_keys, prefixes| {
        shape(FIXED.named(name)).setting(TRACKED_KEYS, tracked_keys).setting(PREFIXES, prefixes)
    };
    let prefixes = all_prefixes();
    let off = counting("Counts off", "0", "");
    let target = AtMost(1.05, off.name.clone());
    [
        // The same warm-up before each round as the others have.
        shape(SET).setting(PREFIXES, ""),
        off,
        counting("Counts on", tracked_keys, "").held_to(target.clone()),
        counting("Counts on, 64 namespaces", tracked_keys, &prefixes).held_to(target),
    ]
}

fn all_prefixes() -> String {
    (0..NAMESPACES).map(namespace).collect::<Vec<_>>().join(" ")
}

/// A name, the keys that the caller's ACL may read, the command, and whether it lists any key.
#[rustfmt::skip]
const READERS: [(&str, &str, &str, bool); 7] = [
    ("RL.STATS", "~*", "RL.STATS", true),
    ("RL.STATS TOP 100", "~*", "RL.STATS TOP 100", true),
    ("RL.STATS NAMESPACE", "~*", "RL.STATS NAMESPACE app07:", true),
    ("RL.STATS, ACL allows 1 key in 64", "~app07:*", "RL.STATS", true),
    ("RL.STATS TOP 100, ACL allows 1 key in 64", "~app07:*", "RL.STATS TOP 100", true),
    ("RL.STATS, ACL allows none of the keys", "~other:*", "RL.STATS", false),
    ("RL.STATS, 8 patterns allow none", "~a:* ~b:* ~c:* ~d:* ~e:* ~f:* ~g:* ~h:*", "RL.STATS", false),
];

pub fn stats(run: &mut Run) -> Result<()> {
    let mut readers = READERS.to_vec();
    readers.retain(|(name, ..)| run.options.selects(name));
    if readers.is_empty() {
        return Ok(());
    }
    let server = servers::start();
    let mut admin = Wire::connect(&server)?;
    admin.call_with(&["CONFIG", "SET", PREFIXES, &all_prefixes()])?;
    // Each key is allowed once and denied twice, so that both top lists have the most to rank.
    let flood = spread(call("Flood", "RL.LIMIT {key} 1 1h", "*"));
    Driver::new(&flood, &server, 0)?.run(3 * MANY_KEYS)?;

    let tracked = admin.info("ratelimit", "ratelimit_tracked_keys")?;
    let title = format!("RL.STATS with {tracked} keys tracked and 64 namespaces");
    let mut table = Table::new(&title, &["Server CPU, ms"]);
    for (name, keys, command, lists_keys) in readers {
        admin.call(&format!("ACL SETUSER reader reset on nopass +@all {keys}"))?;
        let mut reader = Wire::connect(&server)?;
        reader.call("AUTH reader unchecked")?;
        let mut times = Vec::new();
        for _ in 0..run.options.rounds {
            let before = admin.server_cpu()?;
            let reply = reader.call(command)?;
            times.push(admin.server_cpu()?.saturating_sub(before).as_secs_f64() * 1e3);
            ensure!(reply.contains(":user:") == lists_keys, "{name}: {reply}");
        }
        let median = quantile(times.into_iter(), 0.5);
        table.row(name, [format!("{median:.2}")], [Verdict::at_most(median, 2.0, "ms")]);
    }
    run.report(table);
    Ok(())
}
