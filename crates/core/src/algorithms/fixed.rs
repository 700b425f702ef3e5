//! `FIXED`: a counter, and the time at which its window ends.

use crate::bounds::MAX_EXACT;
use crate::error::Decoded;
use crate::format::{Reader, Writer};
use crate::{Align, Millis, Rule};

#[derive(Debug, Default)]
pub(super) struct Fixed {
    pub used: u64,
    /// Stored rather than derived from the grid, which a re-anchored key has left.
    pub ends_at: Millis,
}

impl Fixed {
    pub fn advance(&mut self, to: Millis) {
        if to >= self.ends_at {
            self.used = 0;
        }
    }

    pub fn charge(&mut self, rule: &Rule, at: Millis, units: u64) {
        if self.used == 0 {
            self.ends_at = match rule.align() {
                Align::First => at + rule.window(),
                Align::Grid(shift) => at + rule.window() - (at - shift).rem_euclid(rule.window()),
            };
        }
        if self.covers(rule, at) {
            self.used = (self.used + units).min(MAX_EXACT);
        }
    }

    pub fn refund(&mut self, rule: &Rule, charged_at: Millis, units: u64) {
        if self.covers(rule, charged_at) {
            self.used = self.used.saturating_sub(units);
        }
    }

    /// False for a time in an earlier window, which no call can use any more.
    fn covers(&self, rule: &Rule, time: Millis) -> bool {
        time >= self.ends_at - rule.window()
    }

    #[inline(always)]
    pub fn read(head: &mut Reader, rule: &Rule, as_of: Millis) -> Decoded<Self> {
        Ok(Self { used: head.number(MAX_EXACT)?, ends_at: as_of + head.span(rule.window())? })
    }

    #[inline(always)]
    pub fn write(&self, head: &mut Writer, as_of: Millis) {
        head.number(self.used);
        head.span(self.ends_at - as_of);
    }
}
