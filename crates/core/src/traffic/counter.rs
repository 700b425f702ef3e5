//! Noting calls as they happen, and counting them in batches.

use super::table::{Name, Visit};
use super::{BATCH, Traffic};
use crate::Millis;

/// Counts calls for next to nothing: each is only noted until a batch is full or someone looks.
#[derive(Debug)]
pub struct Counter {
    traffic: Traffic,
    visits: [Visit; BATCH],
    noted: usize,
}

impl Counter {
    /// Counts that begin at `now` and track no key yet. End users choose the keys, so `seed`
    /// must be secret: it stops them from aiming at one part of the table.
    pub fn new(seed: u64, now: Millis) -> Self {
        let blank = Visit {
            hash: 0,
            at: 0,
            db: 0,
            allowed: false,
            begins_call: false,
            namespace: None,
            name: Name::EMPTY,
        };
        Self { traffic: Traffic::new(seed, now), visits: [blank; BATCH], noted: 0 }
    }

    /// Counts one call on up to 16 keys of database `db`: once in all, once for each key, and
    /// once in each of their namespaces.
    #[inline(always)]
    pub fn count(&mut self, db: i32, keys: &[impl AsRef<[u8]>], allowed: bool, now: Millis) {
        if self.noted + keys.len() > BATCH {
            self.traffic();
        }
        for (index, key) in keys.iter().enumerate() {
            let (visit, name) = (&mut self.visits[self.noted], key.as_ref());
            visit.hash = self.traffic.hash(db, name);
            (visit.at, visit.db, visit.allowed, visit.begins_call) = (now, db, allowed, index == 0);
            visit.name.set(name, name.len());
            self.noted += 1;
        }
    }

    /// The counts, with every call so far.
    #[inline(never)]
    pub fn traffic(&mut self) -> &mut Traffic {
        self.traffic.count(&mut self.visits[..std::mem::take(&mut self.noted)]);
        &mut self.traffic
    }
}
