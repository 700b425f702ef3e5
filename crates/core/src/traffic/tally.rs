//! The calls of the whole node, or of one namespace.

use super::Counts;
use super::ring::Ring;
use crate::Millis;

const MINUTE: Millis = 60_000;
const MINUTES_KEPT: usize = 60;

/// Exact totals, with the last second and the last hour.
#[derive(Clone, Debug)]
pub struct Tally {
    counts: Counts,
    since: Millis,
    ticks: Ring<u32, 64, 20>,
    minutes: Ring<Counts, 64, MINUTE>,
}

impl Tally {
    pub(super) fn new(since: Millis) -> Self {
        Self { counts: Counts::default(), since, ticks: Ring::default(), minutes: Ring::default() }
    }

    #[inline(always)]
    pub(super) fn add(&mut self, allowed: bool, now: Millis) {
        self.counts.add(allowed);
        self.minutes.at(now).add(allowed);
        self.ticks.count_call(now);
    }

    /// Every call since counting began.
    pub fn counts(&self) -> Counts {
        self.counts
    }

    /// Calls in the last second.
    pub fn throughput(&self, now: Millis) -> u64 {
        self.ticks.calls_in_last_second(now)
    }

    /// Each minute of the last hour since counting began, oldest first, with its start time.
    pub fn history(&self, now: Millis) -> impl Iterator<Item = (Millis, Counts)> {
        let since = self.since.min(now);
        self.minutes.last(MINUTES_KEPT, now).filter(move |&(start, _)| start + MINUTE > since)
    }
}
