//! The reply of `RL.STATS`.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result};
use redis::{FromRedisValue, Value};

#[derive(Debug, Default)]
pub struct Stats {
    pub total: Calls,
    /// For each minute, oldest first.
    pub history: Vec<Calls>,
    /// Each prefix and its calls in the last second, busiest first.
    pub namespaces: Vec<(Vec<u8>, u64)>,
    pub busiest: Vec<Key>,
    pub most_denied: Vec<Key>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Calls {
    pub allowed: u64,
    pub denied: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Key {
    pub name: Vec<u8>,
    /// Whether the server kept only the start of the name.
    pub truncated: bool,
    pub calls: Calls,
    pub throughput: u64,
    /// The Unix time since which the calls are counted.
    pub since: Duration,
}

type Map = HashMap<String, Value>;

impl Stats {
    pub fn parse(reply: Value) -> Result<Self> {
        let reply = Map::from_redis_value(reply)?;
        let mut namespaces = Vec::new();
        for (prefix, counts) in field::<HashMap<Vec<u8>, Map>>(&reply, "namespaces")? {
            namespaces.push((prefix, field::<u64>(&counts, "throughput")?));
        }
        namespaces.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        Ok(Self {
            total: calls(&reply)?,
            history: list(&reply, "history", calls)?,
            namespaces,
            busiest: list(&reply, "top_busiest", key)?,
            most_denied: list(&reply, "top_denied", key)?,
        })
    }
}

fn calls(map: &Map) -> Result<Calls> {
    Ok(Calls { allowed: field(map, "allowed_calls")?, denied: field(map, "denied_calls")? })
}

fn key(map: &Map) -> Result<Key> {
    Ok(Key {
        name: field(map, "key")?,
        truncated: field(map, "truncated")?,
        calls: calls(map)?,
        throughput: field(map, "throughput")?,
        since: Duration::from_millis(field(map, "since_ms")?),
    })
}

fn list<T>(map: &Map, name: &str, parse: fn(&Map) -> Result<T>) -> Result<Vec<T>> {
    field::<Vec<Map>>(map, name)?.iter().map(parse).collect()
}

fn field<T: FromRedisValue>(map: &Map, name: &str) -> Result<T> {
    let value = map.get(name).with_context(|| format!("RL.STATS gave no {name}"))?;
    Ok(T::from_redis_value_ref(value)?)
}
