//! The fallback's keys, within a memory budget.

use std::collections::HashMap;

use ratelimit_core::{Draft, LocalKey, Millis};

/// A keyed hash of a key, so that a long identifier takes no more room than a short one.
pub(super) type Digest = [u64; 2];

/// An entry's share of a hash table that is about half full, and its allocation's header.
const ENTRY_OVERHEAD: usize = 2 * size_of::<(Digest, Entry)>() + 16;

#[derive(Default)]
struct Entry {
    key: LocalKey,
    drop_at: Millis,
    /// The units ever asked of it, allowed or not.
    demand: u64,
    size: usize,
}

pub(super) struct Table {
    entries: HashMap<Digest, Entry>,
    size: usize,
    budget: usize,
    lifetime: Millis,
}

impl Table {
    /// A key lives for `lifetime` after its last write at most. A `budget` of 0 keeps nothing.
    pub fn new(budget: usize, lifetime: Millis) -> Self {
        Self { entries: HashMap::new(), size: 0, budget, lifetime }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn stored(&self, digest: Digest, now: Millis) -> Option<&[u8]> {
        let entry = self.entries.get(&digest)?;
        entry.key.stored().filter(|_| now < entry.drop_at)
    }

    /// Notes a call's `demand`, and writes its draft if it made one.
    pub fn record(&mut self, digest: Digest, demand: u64, draft: Option<&Draft>, now: Millis) {
        if let Some(draft) = draft.filter(|_| self.budget > 0) {
            self.write(digest, draft, now);
        }
        if let Some(entry) = self.entries.get_mut(&digest) {
            entry.demand = entry.demand.saturating_add(demand);
        }
    }

    pub fn remove(&mut self, digest: Digest) {
        self.size -= self.entries.remove(&digest).map_or(0, |entry| entry.size);
    }

    /// Drops the keys in which nothing matters any more.
    pub fn sweep(&mut self, now: Millis) {
        self.keep(|_, entry| now < entry.drop_at);
        self.entries.shrink_to(2 * self.entries.len());
    }

    fn write(&mut self, digest: Digest, draft: &Draft, now: Millis) {
        if self.stored(digest, now).is_none() {
            // The draft was made from no bytes.
            self.remove(digest);
        }
        let entry = self.entries.entry(digest).or_default();
        entry.key.write(draft);
        let Some(stored) = entry.key.stored() else {
            return self.remove(digest);
        };
        // A buffer grows by doubling, and never shrinks.
        let size = entry.size.max(ENTRY_OVERHEAD + 2 * stored.len());
        self.size += size - entry.size;
        entry.size = size;
        let needed_until = entry.key.expires_at().unwrap_or(Millis::MAX);
        entry.drop_at = needed_until.min(now.saturating_add(self.lifetime));
    }

    /// Evicts the keys in least demand, so that a flood of one-off identifiers pushes out its own
    /// kind and not the keys that are being limited. A quarter goes at once, which keeps the cost
    /// per call constant and gives a new key time to show demand.
    pub fn make_room(&mut self, now: Millis) {
        if self.size <= self.budget {
            return;
        }
        self.sweep(now);
        let rank = |digest: &Digest, entry: &Entry| (entry.demand, entry.drop_at, *digest);
        while self.size > self.budget / 8 * 7 {
            let entries = self.entries.iter();
            let mut ranks: Vec<_> = entries.map(|(digest, entry)| rank(digest, entry)).collect();
            let (_, &mut last_evicted, _) = ranks.select_nth_unstable(self.entries.len() / 4);
            self.keep(|digest, entry| rank(digest, entry) > last_evicted);
        }
    }

    fn keep(&mut self, wanted: impl Fn(&Digest, &Entry) -> bool) {
        let evicted = self.entries.extract_if(|digest, entry| !wanted(digest, entry));
        self.size -= evicted.map(|(_, entry)| entry.size).sum::<usize>();
    }
}
