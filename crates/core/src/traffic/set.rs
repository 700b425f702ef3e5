//! Which keys keep their place in the traffic table.
//!
//! A key can sit in any of the 16 ways of the set that its hash picks. One call gives it no claim
//! on its way, and each further call adds four seconds. A new key takes the way whose claim ran
//! out first, so one-off keys push out only each other and keys that have long been quiet.
//!
//! A key that comes back soon after being pushed out is no one-off. It may also take the way of
//! a key that has gone quiet with a claim left, so the table follows a change of callers.

use prefetch_index::prefetch_index;
use wide::u32x16;

use crate::Millis;

pub(super) const WAYS: usize = 16;
const WAY_NUMBERS: u32x16 =
    u32x16::from_array([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]);

/// A way's standing is the time of its last call, modulo 2^26 ms, above a claim in steps.
const CLAIM_BITS: u32 = 6;
const MAX_CLAIM: u32 = (1 << CLAIM_BITS) - 1;
const STEP_BITS: u32 = 12;
/// More than any way's idle time and missing claim together.
const FREE: u32 = u32::MAX >> 5;

/// Each field is one cache line, with a lane for each way, so that all are judged at once.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Set {
    /// Bits of each key's hash, never zero; zero marks a free way.
    tags: [u32; WAYS],
    standings: [u32; WAYS],
    /// The tags of the keys that were last pushed out.
    evicted: [u32; WAYS],
}

impl Set {
    #[inline(always)]
    pub fn prefetch(&self) {
        for cache_line in [&self.tags, &self.standings, &self.evicted] {
            prefetch_index(cache_line, 0);
        }
    }

    #[inline(always)]
    pub fn way_of(&self, tag: u32) -> Option<usize> {
        let matches = u32x16::from_array(self.tags).simd_eq(tag).to_bitmask();
        (matches != 0).then(|| matches.trailing_zeros() as usize % WAYS)
    }

    #[inline(always)]
    pub fn extend_claim(&mut self, way: usize, now: Millis) {
        let (idle, claim) = self.idle_and_claim(now);
        let left = claim.as_array()[way].saturating_sub(idle.as_array()[way] >> STEP_BITS);
        self.standings[way] = standing(now, (left + 1).min(MAX_CLAIM));
    }

    /// Gives a new key the weakest of the first `ways`.
    pub fn admit(&mut self, tag: u32, ways: usize, now: Millis) -> usize {
        let is_back = u32x16::from_array(self.evicted).simd_eq(tag).any();
        let quiet_after = if is_back { 1 << STEP_BITS } else { FREE };
        let (idle, claim) = self.idle_and_claim(now);
        let claim = claim & !idle.simd_gt(quiet_after);
        let weakness = idle + ((claim ^ u32x16::splat(MAX_CLAIM)) << STEP_BITS);
        let weakness = weakness | (u32x16::from_array(self.tags).simd_eq(0) & u32x16::splat(FREE));
        let ranks = (weakness << WAYS.ilog2() | WAY_NUMBERS) & WAY_NUMBERS.simd_lt(ways as u32);
        let way = ranks.cast_signed().reduce_max() as usize % WAYS;
        self.evicted.copy_within(..WAYS - 1, 1);
        self.evicted[0] = std::mem::replace(&mut self.tags[way], tag);
        self.standings[way] = standing(now, 0);
        way
    }

    pub fn free(&mut self, way: usize) {
        self.tags[way] = 0;
    }

    #[inline(always)]
    fn idle_and_claim(&self, now: Millis) -> (u32x16, u32x16) {
        let standings = u32x16::from_array(self.standings);
        ((standing(now, MAX_CLAIM) - standings) >> CLAIM_BITS, standings & u32x16::splat(MAX_CLAIM))
    }
}

fn standing(now: Millis, claim: u32) -> u32 {
    (now as u32) << CLAIM_BITS | claim
}
