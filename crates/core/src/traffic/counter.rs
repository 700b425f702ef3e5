//! Noting calls as they happen, and counting each a few calls later.
//!
//! The table is too large for the processor's cache. So a visit to a key takes three steps, some
//! calls apart, and its memory is fetched in between.

use super::Traffic;
use super::table::Visit;
use crate::Millis;

/// How many visits wait before each of the later steps.
const LAG: usize = 8;
const RING: usize = (2 * LAG + 1).next_power_of_two();

/// Counts calls without waiting for memory.
#[derive(Debug)]
pub struct Counter {
    traffic: Traffic,
    visits: [Visit; RING],
    /// How many visits have taken each step.
    noted: usize,
    placed: usize,
    counted: usize,
}

impl Counter {
    /// Counts that begin at `now` and track no key yet. End users choose the keys, so `seed`
    /// must be secret: it stops them from aiming at one part of the table.
    pub fn new(seed: u64, now: Millis) -> Self {
        let (traffic, visits) = (Traffic::new(seed, now), [Visit::default(); RING]);
        Self { traffic, visits, noted: 0, placed: 0, counted: 0 }
    }

    /// Counts one call on some keys of database `db`: once in all, once for each key, and once in
    /// each of their namespaces.
    #[inline(always)]
    pub fn count(&mut self, db: i32, keys: &[impl AsRef<[u8]>], allowed: bool, now: Millis) {
        for (index, key) in keys.iter().enumerate() {
            self.catch_up();
            let (visit, name) = (&mut self.visits[self.noted % RING], key.as_ref());
            visit.hash = self.traffic.hash(db, name);
            (visit.at, visit.db, visit.allowed, visit.begins_call) = (now, db, allowed, index == 0);
            visit.name.set(name, name.len());
            self.noted += 1;
            if self.noted.is_multiple_of(LAG) {
                self.read_ahead();
            }
        }
    }

    /// Does now what the next [`Counter::count`] would do for earlier calls. It costs nothing to
    /// a caller that is waiting for memory anyway.
    #[inline(always)]
    pub fn catch_up(&mut self) {
        if self.noted - self.placed > LAG {
            self.step(LAG);
        }
    }

    /// The counts, with every call so far.
    pub fn traffic(&mut self) -> &mut Traffic {
        while self.counted < self.noted {
            self.step(0);
        }
        &mut self.traffic
    }

    /// Fetches for several visits at once, so that their waits for memory overlap.
    #[inline(never)]
    fn read_ahead(&self) {
        for back in 1..=LAG {
            let visit = |steps: usize| &self.visits[steps.wrapping_sub(back) % RING];
            self.traffic.table.prefetch_set(visit(self.noted));
            self.traffic.table.prefetch_slot(visit(self.placed));
        }
    }

    #[inline(never)]
    fn step(&mut self, lag: usize) {
        if self.placed < self.noted {
            self.traffic.table.place(&mut self.visits[self.placed % RING]);
            self.placed += 1;
        }
        if self.placed - self.counted > lag {
            self.traffic.count(&self.visits[self.counted % RING]);
            self.counted += 1;
        }
    }
}
