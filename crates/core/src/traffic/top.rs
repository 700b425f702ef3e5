//! The busiest and the most denied keys.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{KeyTraffic, Traffic};
use crate::Millis;

/// The most keys in a top list.
pub const MAX_TOP: usize = 100;

/// Both top lists, highest first.
#[derive(Debug)]
pub struct Top<'a> {
    /// By all calls.
    pub busiest: Vec<KeyTraffic<'a>>,
    /// By denied calls.
    pub denied: Vec<KeyTraffic<'a>>,
}

/// The slots with the highest scores so far.
struct Leaders {
    heap: BinaryHeap<Reverse<(u64, usize)>>,
    len: usize,
    /// The score to beat.
    bar: u64,
}

impl Leaders {
    fn new(len: usize) -> Self {
        Self { heap: BinaryHeap::new(), len, bar: if len == 0 { u64::MAX } else { 0 } }
    }

    fn offer(&mut self, score: u64, slot: usize) {
        if score <= self.bar {
            return;
        }
        if self.heap.len() == self.len {
            self.heap.pop();
        }
        self.heap.push(Reverse((score, slot)));
        if self.heap.len() == self.len {
            self.bar = self.heap.peek().map_or(0, |Reverse((lowest, _))| *lowest);
        }
    }
}

impl Traffic {
    /// The `len` leading keys of database `db`, in one namespace if given.
    ///
    /// `visible` gets a key's kept name and whether the key is longer. It may be slow, so it is
    /// asked only about keys that would otherwise enter a list.
    pub fn top(
        &self,
        db: i32,
        namespace: Option<usize>,
        len: usize,
        now: Millis,
        mut visible: impl FnMut(&[u8], bool) -> bool,
    ) -> Top<'_> {
        let (mut busiest, mut denied) = (Leaders::new(len), Leaders::new(len));
        for (index, slot) in self.table.slots.iter().enumerate() {
            let counts = slot.counts();
            if (counts.all() > busiest.bar || counts.denied > denied.bar)
                && slot.db() == db
                && namespace.is_none_or(|wanted| slot.namespace() == Some(wanted as u8))
            {
                let (name, is_truncated) = self.table.name(index);
                if visible(name, is_truncated) {
                    busiest.offer(counts.all(), index);
                    denied.offer(counts.denied, index);
                }
            }
        }
        let list = |leaders: Leaders| {
            let highest_first = leaders.heap.into_sorted_vec().into_iter();
            highest_first.map(|Reverse((_, index))| self.table.traffic(index, now)).collect()
        };
        Top { busiest: list(busiest), denied: list(denied) }
    }
}
