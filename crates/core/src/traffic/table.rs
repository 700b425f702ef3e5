//! Counts for the keys that matter, in memory that is fixed in advance.

use std::hint::black_box;

use arrayvec::ArrayVec;

use super::ring::Ring;
use super::set::{Set, WAYS};
use super::{BATCH, Counts, KeyTraffic, Namespaces};
use crate::Millis;

/// How much of a key's name is kept.
pub const NAME_LEN: usize = 148;

/// The start of a key's name.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Name {
    full_len: u32,
    bytes: [u8; NAME_LEN],
}

impl Name {
    pub const EMPTY: Self = Self { full_len: 0, bytes: [0; NAME_LEN] };

    #[inline(always)]
    pub fn set(&mut self, kept: &[u8], full_len: usize) {
        let len = kept.len().min(NAME_LEN);
        self.bytes[..len].copy_from_slice(&kept[..len]);
        self.full_len = full_len as u32;
    }

    pub fn kept(&self) -> &[u8] {
        &self.bytes[..NAME_LEN.min(self.full_len as usize)]
    }

    pub fn is_truncated(&self) -> bool {
        self.full_len as usize > NAME_LEN
    }
}

/// One call on one key.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Visit {
    pub hash: u64,
    pub at: Millis,
    pub db: i32,
    pub allowed: bool,
    /// False for the second and later keys of a call.
    pub begins_call: bool,
    pub namespace: Option<u8>,
    pub name: Name,
}

/// One cache line: all that a call changes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Slot {
    pub counts: Counts,
    ticks: Ring<u32, 8, 125>,
    /// The bits of the hash that the tag leaves out.
    check: u32,
    pub db: i32,
    pub namespace: Option<u8>,
}

/// What is written once, when a key arrives.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
struct Label {
    since: Millis,
    name: Name,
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
            labels: vec![Label { since: 0, name: Name::EMPTY }; sets * WAYS],
            ways: keys.min(WAYS),
            tracked: 0,
        }
    }

    pub fn is_off(&self) -> bool {
        self.sets.is_empty()
    }

    #[inline(always)]
    fn set_index(&self, hash: u64) -> usize {
        (((hash >> 32) * self.sets.len() as u64) >> 32) as usize
    }

    pub fn find(&self, hash: u64) -> Option<usize> {
        let set = self.set_index(hash);
        let index = set * WAYS + self.sets.get(set)?.way_of(tag(hash))?;
        (self.slots[index].check == check(hash)).then_some(index)
    }

    /// Counts a batch of visits, and fills in their namespaces.
    ///
    /// The table is too large for the processor's cache. Reading ahead in tight loops makes the
    /// waits for memory overlap, where call by call they would add up.
    pub fn count(&mut self, visits: &mut [Visit], namespaces: &Namespaces) {
        for set in visits.iter().map(|visit| &self.sets[self.set_index(visit.hash)]) {
            black_box(set.touch());
        }
        let places: ArrayVec<_, BATCH> = visits.iter().map(|visit| self.claim(visit)).collect();
        for &(index, is_new) in &places {
            let label = &self.labels[index * usize::from(is_new)];
            black_box((self.slots[index].check, label.since, label.name.bytes[20]));
        }
        for (visit, &(index, is_new)) in visits.iter_mut().zip(&places) {
            let slot = &mut self.slots[index];
            if is_new || slot.check != check(visit.hash) {
                let (label, name) = (&mut self.labels[index], &visit.name);
                let namespace = namespaces.of(name.kept());
                self.tracked += usize::from(slot.counts == Counts::default());
                *slot =
                    Slot { check: check(visit.hash), db: visit.db, namespace, ..Slot::default() };
                label.since = visit.at;
                label.name.set(name.kept(), name.full_len as usize);
            }
            slot.counts.add(visit.allowed);
            slot.ticks.count_call(visit.at);
            visit.namespace = slot.namespace;
        }
    }

    /// Extends the claim of a visit's key, or gives it a way. Returns its slot, and which it was.
    #[inline(always)]
    fn claim(&mut self, visit: &Visit) -> (usize, bool) {
        let (set, tag) = (self.set_index(visit.hash), tag(visit.hash));
        match self.sets[set].way_of(tag) {
            Some(way) => {
                self.sets[set].extend_claim(way, visit.at);
                (set * WAYS + way, false)
            }
            None => (set * WAYS + self.sets[set].admit(tag, self.ways, visit.at), true),
        }
    }

    pub fn forget(&mut self, index: usize) {
        self.sets[index / WAYS].free(index % WAYS);
        self.slots[index] = Slot::default();
        self.tracked -= 1;
    }

    pub fn name(&self, index: usize) -> &Name {
        &self.labels[index].name
    }

    pub fn traffic(&self, index: usize, now: Millis) -> KeyTraffic<'_> {
        let (slot, Label { since, name }) = (&self.slots[index], &self.labels[index]);
        KeyTraffic {
            name: name.kept(),
            truncated: name.is_truncated(),
            counts: slot.counts,
            throughput: slot.ticks.calls_in_last_second(now),
            since: *since,
        }
    }
}

fn tag(hash: u64) -> u32 {
    hash as u32 | 1
}

fn check(hash: u64) -> u32 {
    (hash >> 32) as u32
}
