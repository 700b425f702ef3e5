//! Who calls, and who is denied: a node's traffic counts.

mod namespaces;
mod ring;
mod table;
mod tally;
mod top;

use std::hash::Hasher;

use foldhash::SharedSeed;
use foldhash::quality::FoldHasher;

pub use namespaces::Namespaces;
pub use table::NAME_LEN;
pub use tally::Tally;
pub use top::{MAX_TOP, Top};

use crate::Millis;
use table::Table;

// A tracked key's namespace is found again from the part of its name that is kept.
const _: () = assert!(namespaces::MAX_PREFIX_LEN <= NAME_LEN);

/// Calls, by their outcome.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Calls that went ahead.
    pub allowed: u64,
    /// Calls that did not.
    pub denied: u64,
}

impl Counts {
    #[inline]
    fn add(&mut self, allowed: bool) {
        self.allowed += u64::from(allowed);
        self.denied += u64::from(!allowed);
    }
}

/// One tracked key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyTraffic<'a> {
    /// Up to [`NAME_LEN`] bytes of the key.
    pub name: &'a [u8],
    /// Whether the key is longer than that.
    pub truncated: bool,
    /// Its calls.
    pub counts: Counts,
    /// Its calls in the last second.
    pub throughput: u64,
    /// The Unix time since which the counts are exact.
    pub since: Millis,
}

/// A key with its hash worked out.
#[derive(Clone, Copy, Debug)]
pub struct HashedKey<'a> {
    hash: u64,
    db: i32,
    name: &'a [u8],
}

/// Totals, namespaces and per-key counts.
#[derive(Debug)]
pub struct Traffic {
    seed: SharedSeed,
    total: Tally,
    namespaces: Namespaces,
    /// One for each namespace.
    tallies: Vec<Tally>,
    table: Table,
    capacity: usize,
}

impl Traffic {
    /// Counts that begin at `now` and track no key yet. End users choose the keys, so `seed`
    /// must be secret: it stops them from aiming at one part of the table.
    pub fn new(seed: u64, now: Millis) -> Self {
        Self {
            seed: SharedSeed::from_u64(seed),
            total: Tally::new(now),
            namespaces: Namespaces::default(),
            tallies: Vec::new(),
            table: Table::default(),
            capacity: 0,
        }
    }

    /// The most keys that are tracked.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Tracks up to `keys` keys. A change drops the per-key counts.
    pub fn set_capacity(&mut self, keys: usize) {
        if keys != self.capacity {
            // Frees the old table first, so that the two never exist together.
            self.table = Table::default();
            (self.table, self.capacity) = (Table::with_capacity(keys), keys);
        }
    }

    /// How many keys are tracked now.
    pub fn tracked(&self) -> usize {
        self.table.tracked
    }

    /// Counts these namespaces from `now` on. One that was listed before keeps its counts.
    pub fn set_namespaces(&mut self, namespaces: Namespaces, now: Millis) {
        let tally = |prefix: &Vec<u8>| match self.namespace(prefix) {
            Some((_, tally)) => tally.clone(),
            None => Tally::new(now),
        };
        self.tallies = namespaces.prefixes().iter().map(tally).collect();
        for index in 0..self.table.slots.len() {
            self.table.slots[index].namespace = namespaces.of(self.table.name(index).0);
        }
        self.namespaces = namespaces;
    }

    /// Every call.
    pub fn total(&self) -> &Tally {
        &self.total
    }

    /// Each namespace's prefix and calls.
    pub fn namespaces(&self) -> impl ExactSizeIterator<Item = (&[u8], &Tally)> {
        self.namespaces.prefixes().iter().map(Vec::as_slice).zip(&self.tallies)
    }

    /// The position and calls of the namespace that is exactly `prefix`.
    pub fn namespace(&self, prefix: &[u8]) -> Option<(usize, &Tally)> {
        let position = self.namespaces().position(|(listed, _)| listed == prefix)?;
        Some((position, &self.tallies[position]))
    }

    /// Prepares the key `name` of database `db` for the calls below.
    #[inline]
    pub fn hash<'a>(&self, db: i32, name: &'a [u8]) -> HashedKey<'a> {
        if self.table.is_off() {
            return HashedKey { hash: 0, db, name };
        }
        let mut hasher = FoldHasher::with_seed(0, &self.seed);
        hasher.write_i32(db);
        hasher.write(name);
        HashedKey { hash: hasher.finish(), db, name }
    }

    /// The memory that counting `key` will read first, for a host that can fetch it early.
    #[inline]
    pub fn lines_of(&self, key: &HashedKey) -> Option<[&u32; 2]> {
        self.table.set_of(key.hash).map(|set| [&set.tags[0], &set.claims[0]])
    }

    /// Counts one call: once in all, once for each of its keys, and once in each namespace.
    #[inline]
    pub fn count(&mut self, keys: &[HashedKey], allowed: bool, now: Millis) {
        self.total.add(allowed, now);
        let mut counted = 0u64;
        for key in keys {
            let find_namespace = || self.namespaces.of(key.name);
            let namespace = if self.table.is_off() {
                find_namespace()
            } else {
                self.table.count(key, allowed, now, find_namespace)
            };
            if let Some(position) = namespace.filter(|position| counted & 1 << position == 0) {
                counted |= 1 << position;
                self.tallies[usize::from(position)].add(allowed, now);
            }
        }
    }

    /// The counts of `key`, if it is tracked.
    pub fn of_key(&self, key: &HashedKey, now: Millis) -> Option<KeyTraffic<'_>> {
        self.table.find(key.hash).map(|index| self.table.traffic(index, now))
    }

    /// Drops the counts of `key`.
    pub fn forget(&mut self, key: &HashedKey) {
        if let Some(index) = self.table.find(key.hash) {
            self.table.forget(index);
        }
    }
}
