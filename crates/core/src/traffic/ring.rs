//! Counts over the recent past, in fixed memory.

use crate::Millis;

/// A value for each of the last `N` ticks of `TICK` milliseconds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ring<T, const N: usize, const TICK: Millis> {
    values: [T; N],
    /// The latest tick, modulo 2^32. `N` is a power of two, so the wrap moves no value.
    latest: u32,
}

impl<T: Copy + Default, const N: usize, const TICK: Millis> Default for Ring<T, N, TICK> {
    fn default() -> Self {
        const { assert!(N.is_power_of_two()) };
        Self { values: [T::default(); N], latest: 0 }
    }
}

impl<T: Copy + Default, const N: usize, const TICK: Millis> Ring<T, N, TICK> {
    /// The value for the tick that holds `now`. A clock that steps back starts the ring again.
    #[inline(always)]
    pub fn at(&mut self, now: Millis) -> &mut T {
        let tick = Self::tick_of(now);
        if tick != self.latest {
            match tick.wrapping_sub(self.latest) as usize {
                passed if passed >= N => self.values = [T::default(); N],
                passed => (0..passed).for_each(|back| {
                    self.values[(tick as usize).wrapping_sub(back) % N] = T::default()
                }),
            }
            self.latest = tick;
        }
        &mut self.values[tick as usize % N]
    }

    /// The values of the `count` ticks up to `now`, oldest first, each with its start time.
    pub fn last(self, count: usize, now: Millis) -> impl Iterator<Item = (Millis, T)> {
        (0..count as Millis).rev().map(move |back| {
            let start = (now / TICK - back) * TICK;
            let tick = (start / TICK) as u32;
            let is_kept = (self.latest.wrapping_sub(tick) as usize) < N;
            (start, if is_kept { self.values[tick as usize % N] } else { T::default() })
        })
    }

    fn tick_of(now: Millis) -> u32 {
        (now as u64 / TICK as u64) as u32
    }
}

impl<const N: usize, const TICK: Millis> Ring<u32, N, TICK> {
    /// A ring that holds one call.
    #[inline(always)]
    pub fn of_call(now: Millis) -> Self {
        let latest = Self::tick_of(now);
        // Built whole: a copy of the ring would stall on a value that was just set by index.
        let values = std::array::from_fn(|index| (index as u32 == latest % N as u32).into());
        Self { values, latest }
    }

    #[inline(always)]
    pub fn count_calls(&mut self, now: Millis, calls: u64) {
        let in_tick = self.at(now);
        *in_tick = in_tick.saturating_add(calls.try_into().unwrap_or(u32::MAX));
    }

    pub fn calls_in_last_second(&self, now: Millis) -> u64 {
        const { assert!(1000 % TICK == 0 && 1000 / TICK <= N as Millis) };
        self.last((1000 / TICK) as usize, now).map(|(_, calls)| u64::from(calls)).sum()
    }
}
