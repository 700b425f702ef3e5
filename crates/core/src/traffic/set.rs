//! Which keys keep their place in the traffic table.
//!
//! A key can sit in any of the 16 ways of the set that its hash picks. One call gives it no claim
//! on its way, and each further call adds four seconds. A new key takes the longest idle of the
//! ways with the least claim left, so one-off keys push out only each other and keys that have
//! long been quiet.
//!
//! A key that comes back soon after being pushed out is no one-off. It may also take the way of
//! a key that has gone quiet with a claim left, so the table follows a change of callers.

use prefetch_index::prefetch_index;
use wide::u32x16;

use super::order::Order;
use crate::Millis;

pub(super) const WAYS: usize = 16;
/// As many tags as share a cache line with the order.
const EVICTIONS_KEPT: usize = 14;

/// A way's standing is the time of its last call, modulo 2^26 ms, above a claim in steps.
const CLAIM_BITS: u32 = 6;
const MAX_CLAIM: u32 = (1 << CLAIM_BITS) - 1;
const STEP_BITS: u32 = 12;

/// Three cache lines.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(super) struct Set {
    /// Bits of each key's hash, never zero; zero marks a free way.
    tags: [u32; WAYS],
    standings: [u32; WAYS],
    /// The tags of the keys that were last pushed out.
    evicted: [u32; EVICTIONS_KEPT],
    order: Order,
}

impl Set {
    #[inline(always)]
    pub fn prefetch(&self) {
        for cache_line in [self.tags.as_slice(), &self.standings, &self.evicted] {
            prefetch_index(cache_line, 0);
        }
    }

    #[inline(always)]
    pub fn way_of(&self, tag: u32) -> Option<usize> {
        let matches = u32x16::from_array(self.tags).simd_eq(tag).to_bitmask();
        (matches != 0).then(|| matches.trailing_zeros() as usize % WAYS)
    }

    /// Every later call stores a claim of at least one step.
    #[inline(always)]
    pub fn had_one_call(&self, way: usize) -> bool {
        self.standings[way] & MAX_CLAIM == 0
    }

    #[inline(always)]
    pub fn extend_claim(&mut self, way: usize, now: Millis) {
        self.call(way, (self.claim_left(way, now) + 1).min(MAX_CLAIM), now);
    }

    /// Gives a new key the weakest of the first `ways`, and tells whether that was free.
    #[inline(always)]
    pub fn admit(&mut self, tag: u32, ways: usize, now: Millis) -> (usize, bool) {
        let mut way = self.order.way(ways - 1);
        if self.claim_left(way, now) > 0 {
            way = self.weakest(tag, ways, now);
        }
        self.evicted.copy_within(..EVICTIONS_KEPT - 1, 1);
        self.evicted[0] = std::mem::replace(&mut self.tags[way], tag);
        self.call(way, 0, now);
        (way, self.evicted[0] == 0)
    }

    #[inline(never)]
    fn weakest(&self, tag: u32, ways: usize, now: Millis) -> usize {
        let earliest = self.order.way(ways - 1);
        if self.steps_idle(earliest, now) > 0 && self.evicted.contains(&tag) {
            return earliest;
        }
        let earliest_first = (0..ways).rev().map(|later| self.order.way(later));
        earliest_first.min_by_key(|&way| self.claim_left(way, now)).unwrap_or(earliest)
    }

    /// Frees one of the first `ways`.
    pub fn free(&mut self, way: usize, ways: usize) {
        (self.tags[way], self.standings[way]) = (0, 0);
        self.order.make_earliest(way, ways);
    }

    #[inline(always)]
    fn call(&mut self, way: usize, claim: u32, now: Millis) {
        self.standings[way] = standing(now, claim);
        self.order.make_latest(way);
    }

    #[inline(always)]
    fn steps_idle(&self, way: usize, now: Millis) -> u32 {
        standing(now, MAX_CLAIM).wrapping_sub(self.standings[way]) >> (CLAIM_BITS + STEP_BITS)
    }

    #[inline(always)]
    fn claim_left(&self, way: usize, now: Millis) -> u32 {
        (self.standings[way] & MAX_CLAIM).saturating_sub(self.steps_idle(way, now))
    }
}

fn standing(now: Millis, claim: u32) -> u32 {
    (now as u32) << CLAIM_BITS | claim
}
