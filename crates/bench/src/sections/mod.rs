//! What is measured. Each section starts its own servers and reports one or more tables.

mod accuracy;
mod algorithms;
mod client;
mod counting;
mod deployments;
mod features;
mod shapes;
mod size;
mod waiters;

use anyhow::Result;

use crate::Run;

pub struct Section {
    pub name: &'static str,
    pub about: &'static str,
    pub run: fn(&mut Run) -> Result<()>,
}

#[rustfmt::skip]
pub const SECTIONS: &[Section] = &[
    Section { name: "algorithms", run: algorithms::many_keys, about: "each algorithm and its peers, on 100,000 keys" },
    Section { name: "hot", run: algorithms::hot_key, about: "the same on one key" },
    Section { name: "accuracy", run: accuracy::run, about: "the most admitted in one window" },
    Section { name: "size", run: size::run, about: "memory and replicated bytes" },
    Section { name: "features", run: features::run, about: "several rules, several keys, circuits and leases" },
    Section { name: "waiters", run: waiters::run, about: "how late RL.WAIT replies" },
    Section { name: "counting", run: counting::overhead, about: "what the traffic counts cost" },
    Section { name: "stats", run: counting::stats, about: "RL.STATS on a full table" },
    Section { name: "shapes", run: shapes::rules, about: "full logs, extreme limits, long keys, new keys" },
    Section { name: "commands", run: shapes::commands, about: "every other command" },
    Section { name: "aof", run: deployments::aof, about: "with the AOF on" },
    Section { name: "replica", run: deployments::replica, about: "with a replica attached" },
    Section { name: "latency", run: deployments::latency, about: "round trips without pipelining" },
    Section { name: "scale", run: deployments::scale, about: "ten million keys (needs 3 GB of memory)" },
    Section { name: "servers", run: deployments::other_servers, about: "on Redis 7.0 and Valkey" },
    Section { name: "client", run: client::run, about: "the Rust client against raw commands" },
];
