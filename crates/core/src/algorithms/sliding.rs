//! `SLIDING`: each charge counts for one window from when it was made.
//!
//! Above 128 units, charges within a hundredth of the window share one entry, which carries the
//! latest of their times. That bounds the log, and units return late, never early.

use super::Rate;
use super::log::{Entry, Log};
use crate::bounds::{MAX_DURATION, MAX_EXACT};
use crate::error::{Decoded, present};
use crate::format::{Frame, Writer};
use crate::{Millis, Rule};

/// Charges keep their exact time while the limit and the usage are at most this.
const EXACT_UP_TO: u64 = 128;
/// With its head and padding, a log of this many bytes stays within 2 KiB.
const MAX_LOG_LEN: usize = 1870;

#[derive(Debug, Default)]
pub(crate) struct Sliding<'a> {
    log: Log<'a>,
    /// How long before the newest entry's time its first charge was made.
    /// `None` if no later charge may join it, as when it holds one whose time must stay exact.
    spread: Option<Millis>,
}

impl Sliding<'_> {
    /// Only huge charges, made after the fact among booked turns in a window of years, fill a
    /// log. Later ones then join an entry, however late that makes them return.
    fn is_full(&self) -> bool {
        self.log.packed_len() >= MAX_LOG_LEN
    }

    /// Places a charge among the entries of turns that are booked for later.
    #[cold]
    fn charge_before_booked(&mut self, charge: Entry, tolerance: Millis) -> Decoded<()> {
        let is_full = self.is_full();
        let later = self.log.count_after(charge.at - 1)?;
        let next = &mut self.log.recent[later - 1];
        if is_full || next.at <= charge.at + tolerance {
            next.units += charge.units;
            if later == 1 {
                let spread = self.spread.map(|spread| spread.max(next.at - charge.at));
                self.spread = spread.filter(|&spread| spread < tolerance);
            }
        } else {
            // As late as allowed, so that the charges that follow can join it.
            self.log.recent.insert(later, Entry { at: charge.at + tolerance, ..charge });
        }
        Ok(())
    }

    /// Takes from the newest entries at or before `sent_at`, then from the oldest after it.
    /// Entries later than `now` are booked turns, and stay.
    pub fn refund(&mut self, sent_at: Millis, now: Millis, units: u64) -> Decoded<()> {
        let later = self.log.count_after(sent_at)?;
        let mut left = units;
        let mut take = |entry: &mut Entry| {
            let taken = left.min(entry.units);
            (entry.units, left) = (entry.units - taken, left - taken);
            left > 0
        };
        let mut index = later;
        while self.log.unpack(index)?.is_some_and(&mut take) {
            index += 1;
        }
        for entry in self.log.recent[..later].iter_mut().rev().filter(|entry| entry.at <= now) {
            take(entry);
        }
        self.log.total = present(self.log.total.checked_sub(units - left))?;
        if self.log.recent.first().is_some_and(|newest| newest.units == 0) {
            self.spread = None;
        }
        self.log.drop_empty()
    }
}

impl<'a> Rate<'a> for Sliding<'a> {
    #[inline(always)]
    fn advance(&mut self, rule: &Rule, _: Millis, to: Millis) -> Decoded<()> {
        self.log.drop_through(to - rule.window())
    }

    fn used(&self, _: &Rule) -> u64 {
        self.log.total
    }

    #[inline(always)]
    fn falls_to(&self, rule: &Rule, _: Millis, units: u64) -> Decoded<Option<Millis>> {
        if self.log.total <= units {
            return Ok(None);
        }
        Ok(Some(self.log.last_to_go(units)? + rule.window()))
    }

    #[inline(always)]
    fn unused_at(&self, rule: &Rule, _: Millis) -> Option<Millis> {
        self.log.recent.first().map(|newest| newest.at + rule.window())
    }

    #[inline(always)]
    fn charge(&mut self, rule: &Rule, _: Millis, at: Millis, units: u64) -> Decoded<()> {
        let units = units.min(MAX_EXACT - self.log.total);
        if units == 0 {
            return Ok(());
        }
        self.log.total += units;
        let exact = rule.limit().max(self.log.total) <= EXACT_UP_TO;
        let tolerance = if exact { 0 } else { rule.window() / 100 };
        let is_full = self.is_full();
        if let Some(newest) = self.log.recent.first_mut() {
            if at < newest.at {
                return self.charge_before_booked(Entry { at, units }, tolerance);
            }
            let spread = self.spread.filter(|_| !exact).map(|spread| spread + at - newest.at);
            let spread = spread.filter(|&spread| spread <= tolerance);
            if at == newest.at || spread.is_some() || is_full {
                *newest = Entry { at, units: newest.units + units };
                self.spread = spread;
                return Ok(());
            }
        }
        self.log.recent.insert(0, Entry { at, units });
        self.spread = (!exact).then_some(0);
        Ok(())
    }

    #[inline(always)]
    fn read(&mut self, frame: &mut Frame<'a>, _: &Rule, as_of: Millis) -> Decoded<()> {
        let shape = frame.head.span(MAX_DURATION)?;
        self.spread = Some(shape / 2 - 1).filter(|&spread| spread >= 0);
        self.log.read(frame, as_of, shape % 2 == 1)
    }

    #[inline(always)]
    fn write_log(&mut self, out: &mut Writer) {
        self.log.write_body(out);
    }

    #[inline(always)]
    fn write_head(&self, head: &mut Writer, _: &Rule, as_of: Millis) {
        let spread = self.spread.map_or(0, |spread| spread + 1);
        head.span(spread * 2 + Millis::from(self.log.wrote_body()));
        self.log.write_head(head, as_of);
    }
}
