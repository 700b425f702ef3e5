//! Noting calls as they happen, and counting them in batches.
//!
//! The table is too large for the processor's cache. So a batch of visits is counted in passes,
//! and the memory for all of one pass is fetched before it begins.

use super::Traffic;
use super::visit::Visit;
use crate::Millis;

const BATCH_LEN: usize = 128;

/// Counts calls, and waits for memory once for many of them.
#[derive(Debug)]
pub struct Counter {
    traffic: Traffic,
    /// Overwritten in place, since most of a name's room goes unused.
    visits: Box<[Visit; BATCH_LEN]>,
    noted: usize,
}

impl Counter {
    /// Counts that begin at `now` and track no key yet. End users choose the keys, so `seed`
    /// must be secret: it stops them from aiming at one part of the table.
    pub fn new(seed: u64, now: Millis) -> Self {
        Self {
            traffic: Traffic::new(seed, now),
            visits: Box::new([Visit::default(); BATCH_LEN]),
            noted: 0,
        }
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
            let visit = &mut self.visits[self.noted];
            (visit.at, visit.db, visit.allowed, visit.begins_call) =
                (now, db, allowed, begins_call);
            visit.name.set(name, name.len());
            // A name that is kept whole is hashed with its batch, which is cheaper.
            if visit.name.is_truncated() {
                visit.hash = self.traffic.hash(db, name);
            }
            self.noted += 1;
            if self.noted == BATCH_LEN {
                self.count_batch();
            }
        }
    }

    /// The counts, with every call so far.
    pub fn traffic(&mut self) -> &mut Traffic {
        self.count_batch();
        &mut self.traffic
    }

    #[inline(never)]
    fn count_batch(&mut self) {
        let traffic = &mut self.traffic;
        let visits = &mut self.visits[..std::mem::take(&mut self.noted)];
        for visit in &mut *visits {
            if !visit.name.is_truncated() {
                visit.hash = traffic.hash(visit.db, visit.name.kept());
            }
            traffic.table.choose_set(visit);
        }
        visits.iter_mut().for_each(|visit| traffic.table.place(visit));
        // Fetches overlap only in a loop that does nothing else.
        visits.iter().for_each(|visit| traffic.table.prefetch_slot(visit));
        for visit in &*visits {
            let namespace = traffic.table.count(visit, &traffic.namespaces);
            traffic.count_in(namespace, visit.begins_call, visit.allowed, visit.at);
        }
    }
}
