//! Counts for the keys that matter, in memory that is fixed in advance.

use prefetch_index::prefetch_index;

use super::ring::Ring;
use super::set::{Set, WAYS};
use super::{Counts, KeyTraffic, Namespaces};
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

impl Default for Name {
    fn default() -> Self {
        Self { full_len: 0, bytes: [0; NAME_LEN] }
    }
}

impl Name {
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

/// One call on one key. It is three cache lines, and a short name ends in the first.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(super) struct Visit {
    pub hash: u64,
    pub at: Millis,
    /// The key's set, once it is chosen, and its slot, once it is placed.
    set: usize,
    slot: usize,
    pub db: i32,
    pub allowed: bool,
    /// False for the second and later keys of a call.
    pub begins_call: bool,
    is_new: bool,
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
#[derive(Clone, Copy, Debug, Default)]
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
            labels: vec![Label::default(); sets * WAYS],
            ways: keys.min(WAYS),
            tracked: 0,
        }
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

    /// Finds a visit's set, and starts fetching it for [`Table::place`].
    #[inline(always)]
    pub fn choose_set(&self, visit: &mut Visit) {
        visit.set = self.set_index(visit.hash);
        self.sets[visit.set].prefetch();
    }

    /// Extends the claim of a visit's key, or gives it a way.
    #[inline(always)]
    pub fn place(&mut self, visit: &mut Visit) {
        let (set, tag) = (&mut self.sets[visit.set], tag(visit.hash));
        let known = set.way_of(tag).inspect(|&way| set.extend_claim(way, visit.at));
        let way = known.unwrap_or_else(|| set.admit(tag, self.ways, visit.at));
        (visit.slot, visit.is_new) = (visit.set * WAYS + way, known.is_none());
    }

    /// Starts fetching what [`Table::count`] changes. Only a new key needs its label.
    #[inline(always)]
    pub fn prefetch_slot(&self, visit: &Visit) {
        prefetch_index(&self.slots, visit.slot);
        // A known key fetches label 0 instead, since a branch here would be hard to predict.
        let label = &self.labels[visit.slot * usize::from(visit.is_new)];
        prefetch_index(std::slice::from_ref(label), 0);
        prefetch_index(label.name.bytes.as_slice(), visit.name.kept().len().saturating_sub(1));
    }

    /// Counts a placed visit in its slot, and returns its key's namespace.
    #[inline(always)]
    pub fn count(&mut self, visit: &Visit, namespaces: &Namespaces) -> Option<u8> {
        let (name, slot) = (&visit.name, &mut self.slots[visit.slot]);
        if visit.is_new || slot.check != check(visit.hash) {
            let (label, namespace) = (&mut self.labels[visit.slot], namespaces.of(name.kept()));
            self.tracked += usize::from(slot.counts == Counts::default());
            let (counts, ticks) = (Counts::of_call(visit.allowed), Ring::of_call(visit.at));
            *slot = Slot { counts, ticks, check: check(visit.hash), db: visit.db, namespace };
            label.since = visit.at;
            label.name.set(name.kept(), name.full_len as usize);
            return namespace;
        }
        slot.counts.add(Counts::of_call(visit.allowed));
        slot.ticks.count_calls(visit.at, 1);
        slot.namespace
    }

    pub fn forget(&mut self, index: usize) {
        self.sets[index / WAYS].free(index % WAYS, self.ways);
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
