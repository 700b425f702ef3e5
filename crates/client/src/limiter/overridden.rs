//! The keys on which a stored policy has been seen to replace the limiter's own.

use std::collections::HashSet;
use std::hash::BuildHasher;

use parking_lot::RwLock;

/// About 1 MiB. Past it, all are forgotten and learnt again.
const MOST_KEYS: usize = 50_000;

/// Holds hashes: a collision only costs a longer reply.
#[derive(Default)]
pub(super) struct Overridden(RwLock<HashSet<u64>>);

impl Overridden {
    pub fn contains(&self, key: &[u8]) -> bool {
        let keys = self.0.read();
        !keys.is_empty() && keys.contains(&keys.hasher().hash_one(key))
    }

    pub fn set(&self, key: &[u8], overridden: bool) {
        if self.contains(key) == overridden {
            return;
        }
        let mut keys = self.0.write();
        let hash = keys.hasher().hash_one(key);
        if !overridden {
            keys.remove(&hash);
            return;
        }
        if keys.len() >= MOST_KEYS {
            keys.clear();
        }
        keys.insert(hash);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_bounded_and_keeps_the_newest() {
        let keys = Overridden::default();
        for key in (0..=MOST_KEYS).map(usize::to_le_bytes) {
            keys.set(&key, true);
            assert!(keys.contains(&key) && keys.0.read().len() <= MOST_KEYS);
        }
        keys.set(&MOST_KEYS.to_le_bytes(), false);
        assert!(!keys.contains(&MOST_KEYS.to_le_bytes()));
    }
}
