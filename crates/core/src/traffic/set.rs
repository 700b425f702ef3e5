//! Which keys keep their place in the traffic table.
//!
//! A key can sit in any of the 16 ways of the set that its hash picks. One call gives it no claim
//! on its way, and each further call adds four seconds. A new key takes the way whose claim ran
//! out first, so one-off keys push out only each other and keys that have long been quiet.
//!
//! A key that comes back soon after being pushed out is no one-off. It may also take the way of
//! a key that has gone quiet with a claim left, so the table follows a change of callers.

use crate::Millis;

pub(super) const WAYS: usize = 16;

/// A way's standing is the time of its last call, modulo 2^26 ms, above a claim in these steps.
const CLAIM_BITS: u32 = 6;
const MAX_CLAIM: u32 = (1 << CLAIM_BITS) - 1;
const CLAIM_STEP: u32 = 4096;

#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(super) struct Set {
    /// Bits of each key's hash, never zero; zero marks a free way.
    tags: [u32; WAYS],
    standings: [u32; WAYS],
    /// The tags of the keys that were last pushed out.
    evicted: [u32; WAYS],
}

impl Set {
    /// Reads each cache line.
    #[inline(always)]
    pub fn touch(&self) -> u32 {
        self.tags[0] ^ self.standings[0] ^ self.evicted[0]
    }

    #[inline(always)]
    pub fn way_of(&self, tag: u32) -> Option<usize> {
        // No early exit, so that all the tags are compared at once.
        let found = |way: usize| u32::from(self.tags[way] == tag) << way;
        let matches = std::array::from_fn::<_, WAYS, _>(found).into_iter().fold(0, |a, b| a | b);
        (matches != 0).then(|| matches.trailing_zeros() as usize % WAYS)
    }

    #[inline(always)]
    pub fn extend_claim(&mut self, way: usize, now: Millis) {
        let (idle, claim) = idle_and_claim(self.standings[way], now);
        let left = claim.saturating_sub(idle / CLAIM_STEP);
        self.standings[way] = standing(now, (left + 1).min(MAX_CLAIM));
    }

    /// Gives a new key the weakest of the first `ways`.
    pub fn admit(&mut self, tag: u32, ways: usize, now: Millis) -> usize {
        const FREE: u32 = u32::MAX >> 5;
        let is_back = self.evicted.iter().fold(false, |found, &gone| found | (gone == tag));
        let quiet_after = if is_back { CLAIM_STEP } else { FREE };
        let ranks: [i32; WAYS] = std::array::from_fn(|way| {
            let (idle, claim) = idle_and_claim(self.standings[way], now);
            let claim = if idle as i32 > quiet_after as i32 { 0 } else { claim };
            let weakness = idle + (MAX_CLAIM - claim) * CLAIM_STEP;
            let weakness = if self.tags[way] == 0 { FREE } else { weakness };
            if (way as i32) < ways as i32 { (weakness << 4 | way as u32) as i32 } else { 0 }
        });
        let way = ranks.into_iter().fold(0, i32::max) as usize % WAYS;
        self.evicted.copy_within(..WAYS - 1, 1);
        self.evicted[0] = std::mem::replace(&mut self.tags[way], tag);
        self.standings[way] = standing(now, 0);
        way
    }

    pub fn free(&mut self, way: usize) {
        self.tags[way] = 0;
    }
}

fn standing(now: Millis, claim: u32) -> u32 {
    (now as u32) << CLAIM_BITS | claim
}

#[inline(always)]
fn idle_and_claim(standing: u32, now: Millis) -> (u32, u32) {
    let last_call = standing & !MAX_CLAIM;
    (((now as u32) << CLAIM_BITS).wrapping_sub(last_call) >> CLAIM_BITS, standing & MAX_CLAIM)
}
