//! Counts for the keys that matter, in memory that is fixed in advance.
//!
//! A key can sit in any of the 16 ways of the set that its hash picks. A new key takes the way
//! whose claim ran out first. One call gives no claim, and each further call adds a few seconds,
//! so one-off keys push out only each other and keys that have gone quiet.

use super::ring::Ring;
use super::{Counts, HashedKey, KeyTraffic};
use crate::Millis;

const WAYS: usize = 16;
const CLAIM_PER_CALL: i32 = 5_000;
const MAX_CLAIM: i32 = 300_000;
/// How much of a key's name is kept.
pub const NAME_LEN: usize = 148;
const TICKS: usize = 8;

/// Two cache lines: all that a search reads.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(super) struct Set {
    /// Bits of each key's hash, never zero; zero marks a free way.
    pub tags: [u32; WAYS],
    /// When each claim runs out, modulo 2^32 ms.
    pub claims: [u32; WAYS],
}

/// One cache line: all that a call changes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Slot {
    pub counts: Counts,
    ticks: Ring<u32, TICKS, { 1000 / TICKS as Millis }>,
    /// The bits of the hash that the tag leaves out.
    check: u32,
    pub db: i32,
    pub namespace: Option<u8>,
}

/// What is written once, when a key arrives.
#[derive(Clone, Copy, Debug)]
struct Label {
    since: Millis,
    full_len: u32,
    name: [u8; NAME_LEN],
}

#[derive(Debug, Default)]
pub(super) struct Table {
    sets: Vec<Set>,
    pub slots: Vec<Slot>,
    labels: Vec<Label>,
    /// Fewer than 16 only in a table of fewer keys than that.
    ways: usize,
    pub tracked: usize,
}

impl Table {
    pub fn with_capacity(keys: usize) -> Self {
        let sets = if keys < WAYS { keys.min(1) } else { keys / WAYS };
        Self {
            sets: vec![Set::default(); sets],
            slots: vec![Slot::default(); sets * WAYS],
            labels: vec![Label { since: 0, full_len: 0, name: [0; NAME_LEN] }; sets * WAYS],
            ways: keys.min(WAYS),
            tracked: 0,
        }
    }

    pub fn is_off(&self) -> bool {
        self.sets.is_empty()
    }

    #[inline]
    pub fn set_of(&self, hash: u64) -> Option<&Set> {
        self.sets.get(self.set_index(hash))
    }

    #[inline]
    fn set_index(&self, hash: u64) -> usize {
        (((hash >> 32) * self.sets.len() as u64) >> 32) as usize
    }

    /// The slot whose tag matches, though it may be another key's.
    #[inline]
    fn candidate(&self, hash: u64) -> Option<usize> {
        let tags = self.set_of(hash)?.tags.iter().enumerate();
        // No early exit, so that all the tags are compared at once.
        let matches = tags.fold(0u32, |bits, (way, &t)| bits | u32::from(t == tag(hash)) << way);
        (matches != 0).then(|| self.set_index(hash) * WAYS + matches.trailing_zeros() as usize)
    }

    pub fn find(&self, hash: u64) -> Option<usize> {
        self.candidate(hash).filter(|&index| self.slots[index].check == check(hash))
    }

    /// Counts a call. A key that is not yet tracked gets the namespace that `namespace` finds.
    #[inline]
    pub fn count(
        &mut self,
        &HashedKey { hash, db, name }: &HashedKey,
        allowed: bool,
        now: Millis,
        namespace: impl FnOnce() -> Option<u8>,
    ) -> Option<u8> {
        let index = match self.candidate(hash) {
            Some(index) if self.slots[index].check == check(hash) => {
                let claim = &mut self.sets[index / WAYS].claims[index % WAYS];
                let left = (claim.wrapping_sub(now as u32) as i32).clamp(0, MAX_CLAIM);
                *claim = (now as u32).wrapping_add((left + CLAIM_PER_CALL).min(MAX_CLAIM) as u32);
                index
            }
            same_tag => {
                let index = same_tag.unwrap_or_else(|| self.weakest(self.set_index(hash), now));
                self.slots[index] =
                    Slot { check: check(hash), db, namespace: namespace(), ..Slot::default() };
                self.label(index, hash, name, now);
                index
            }
        };
        let slot = &mut self.slots[index];
        slot.counts.add(allowed);
        let in_tick = slot.ticks.at(now);
        *in_tick = in_tick.saturating_add(1);
        slot.namespace
    }

    /// The slot in a set that is free, or else whose claim ran out first.
    #[inline]
    fn weakest(&self, set_index: usize, now: Millis) -> usize {
        const FREE: u32 = u32::MAX >> 5;
        let (set, latest) = (&self.sets[set_index], (now as u32).wrapping_add(MAX_CLAIM as u32));
        let rank = |way: usize| {
            let age = latest.wrapping_sub(set.claims[way]).min(FREE - 1);
            let weakness = if set.tags[way] == 0 { FREE } else { age };
            if way < self.ways { (weakness << 4 | way as u32) as i32 } else { 0 }
        };
        set_index * WAYS + (0..WAYS).map(rank).fold(0, i32::max) as usize % WAYS
    }

    #[inline]
    fn label(&mut self, index: usize, hash: u64, name: &[u8], now: Millis) {
        let (set, way) = (&mut self.sets[index / WAYS], index % WAYS);
        self.tracked += usize::from(set.tags[way] == 0);
        (set.tags[way], set.claims[way]) = (tag(hash), now as u32);
        let (label, kept) = (&mut self.labels[index], name.len().min(NAME_LEN));
        (label.since, label.full_len) = (now, name.len() as u32);
        label.name[..kept].copy_from_slice(&name[..kept]);
    }

    pub fn forget(&mut self, index: usize) {
        self.sets[index / WAYS].tags[index % WAYS] = 0;
        self.slots[index] = Slot::default();
        self.tracked -= 1;
    }

    /// The kept part of a slot's key, and whether the key is longer.
    pub fn name(&self, index: usize) -> (&[u8], bool) {
        let label = &self.labels[index];
        let full_len = label.full_len as usize;
        (&label.name[..full_len.min(NAME_LEN)], full_len > NAME_LEN)
    }

    pub fn traffic(&self, index: usize, now: Millis) -> KeyTraffic<'_> {
        let (slot, (name, truncated)) = (&self.slots[index], self.name(index));
        let throughput = slot.ticks.last(TICKS, now).map(|(_, calls)| u64::from(calls)).sum();
        KeyTraffic {
            name,
            truncated,
            counts: slot.counts,
            throughput,
            since: self.labels[index].since,
        }
    }
}

fn tag(hash: u64) -> u32 {
    hash as u32 | 1
}

fn check(hash: u64) -> u32 {
    (hash >> 32) as u32
}
