//! Noting calls as they happen, and counting them in batches.
//!
//! The table is too large for the processor's cache. So a batch of visits takes three steps, some
//! calls apart, and the memory for each step is fetched in the one before.

use super::Traffic;
use super::table::Visit;
use crate::Millis;

const BATCH_LEN: usize = 32;

/// Counts calls without waiting for memory.
#[derive(Debug)]
pub struct Counter {
    traffic: Traffic,
    /// The visits being noted, those waiting for their sets, and those waiting for their slots.
    batches: [Box<Batch>; 3],
}

/// Its visits are overwritten in place, since most of a name's room goes unused.
#[derive(Debug, Default)]
#[repr(C)]
struct Batch {
    visits: [Visit; BATCH_LEN],
    len: usize,
}

impl Batch {
    fn visits(&mut self) -> impl Iterator<Item = &mut Visit> {
        self.visits[..self.len].iter_mut()
    }
}

impl Counter {
    /// Counts that begin at `now` and track no key yet. End users choose the keys, so `seed`
    /// must be secret: it stops them from aiming at one part of the table.
    pub fn new(seed: u64, now: Millis) -> Self {
        Self { traffic: Traffic::new(seed, now), batches: Default::default() }
    }

    /// Counts one call on some keys of database `db`: once in all, once for each key, and once in
    /// each of their namespaces.
    #[inline(always)]
    pub fn count(&mut self, db: i32, keys: &[impl AsRef<[u8]>], allowed: bool, now: Millis) {
        self.traffic.total.add(allowed, now);
        for (index, key) in keys.iter().enumerate() {
            let (name, begins_call) = (key.as_ref(), index == 0);
            if self.traffic.capacity == 0 {
                self.traffic.count_in(self.traffic.namespaces.of(name), begins_call, allowed, now);
                continue;
            }
            let noted = &mut *self.batches[0];
            let visit = &mut noted.visits[noted.len];
            (visit.at, visit.db, visit.allowed, visit.begins_call) =
                (now, db, allowed, begins_call);
            visit.name.set(name, name.len());
            // A name that is kept whole is hashed with its batch, which is cheaper.
            if visit.name.is_truncated() {
                visit.hash = self.traffic.hash(db, name);
            }
            noted.len += 1;
            if noted.len == BATCH_LEN {
                self.step();
            }
        }
    }

    /// The counts, with every call so far.
    pub fn traffic(&mut self) -> &mut Traffic {
        while self.batches.iter().any(|batch| batch.len > 0) {
            self.step();
        }
        &mut self.traffic
    }

    #[inline(never)]
    fn step(&mut self) {
        let (traffic, [noted, fetched, placed]) = (&mut self.traffic, &mut self.batches);
        for visit in placed.visits() {
            let namespace = traffic.table.count(visit, &traffic.namespaces);
            traffic.count_in(namespace, visit.begins_call, visit.allowed, visit.at);
        }
        fetched.visits().for_each(|visit| traffic.table.place(visit));
        // Fetches overlap only in a loop that does nothing else.
        fetched.visits().for_each(|visit| traffic.table.prefetch_slot(visit));
        for visit in noted.visits() {
            if !visit.name.is_truncated() {
                visit.hash = traffic.hash(visit.db, visit.name.kept());
            }
            traffic.table.choose_set(visit);
        }
        placed.len = 0;
        self.batches.rotate_right(1);
    }
}
