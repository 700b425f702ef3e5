//! The calls of the whole node, or of one namespace.

use super::Counts;
use super::ring::Ring;
use crate::Millis;

const TICK: Millis = 20;
const MINUTE: Millis = 60_000;
const MINUTES_KEPT: usize = 60;

/// Exact totals, with the last second and the last hour.
///
/// The rings learn of a call when its tick is over. They lie apart, so that what a call changes
/// in all the namespaces fits in one page.
#[derive(Clone, Debug)]
pub struct Tally {
    /// The start of the latest call's tick.
    tick: Millis,
    in_tick: Counts,
    before_tick: Counts,
    since: Millis,
    ticks: Box<Ring<u32, 64, TICK>>,
    minutes: Box<Ring<Counts, 64, MINUTE>>,
}

impl Tally {
    pub(super) fn new(since: Millis) -> Self {
        let (none, ticks, minutes) = Default::default();
        Self { tick: since - since % TICK, in_tick: none, before_tick: none, since, ticks, minutes }
    }

    #[inline(always)]
    pub(super) fn add(&mut self, allowed: bool, now: Millis) {
        if !(self.tick..self.tick + TICK).contains(&now) {
            self.end_tick();
            self.tick = now - now % TICK;
        }
        self.in_tick.add(Counts::of_call(allowed));
    }

    #[cold]
    fn end_tick(&mut self) {
        let calls = std::mem::take(&mut self.in_tick);
        self.before_tick.add(calls);
        self.minutes.at(self.tick).add(calls);
        self.ticks.count_calls(self.tick, calls.all());
    }

    /// Every call since counting began.
    pub fn counts(&self) -> Counts {
        let mut counts = self.before_tick;
        counts.add(self.in_tick);
        counts
    }

    /// Calls in the last second.
    pub fn throughput(&self, now: Millis) -> u64 {
        let mut ticks = *self.ticks;
        ticks.count_calls(self.tick, self.in_tick.all());
        ticks.calls_in_last_second(now)
    }

    /// Each minute of the last hour since counting began, oldest first, with its start time.
    pub fn history(&self, now: Millis) -> impl Iterator<Item = (Millis, Counts)> {
        let (mut minutes, since) = (*self.minutes, self.since.min(now));
        minutes.at(self.tick).add(self.in_tick);
        minutes.last(MINUTES_KEPT, now).filter(move |&(start, _)| start + MINUTE > since)
    }
}
