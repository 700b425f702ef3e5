//! `FIXED`: a counter, and the time at which its window ends.

use super::Rate;
use super::spell::Spell;
use crate::bounds::MAX_EXACT;
use crate::error::Decoded;
use crate::format::{Frame, Writer};
use crate::{Align, Millis, Rule};

#[derive(Debug, Default)]
pub(crate) struct Fixed {
    used: u64,
    /// Stored rather than derived from the grid, which a re-anchored key has left.
    ends_at: Millis,
    /// Kept only under `ALIGN FIRST`, where a window is a spell of usage.
    spell: Spell,
}

impl Fixed {
    pub fn refund(&mut self, rule: &Rule, as_of: Millis, sent_at: Millis, units: u64) {
        if self.used > 0 && self.covers(rule, sent_at) {
            self.used = self.used.saturating_sub(units);
            if self.used == 0 {
                self.spell.end(as_of);
            }
        }
    }

    /// False for a time in an earlier window, which no call can use any more.
    fn covers(&self, rule: &Rule, time: Millis) -> bool {
        match rule.align() {
            Align::First => self.spell.holds(time),
            Align::Grid(_) => time >= self.ends_at - rule.window(),
        }
    }
}

impl Rate<'_> for Fixed {
    fn advance(&mut self, _: &Rule, _: Millis, to: Millis) -> Decoded<()> {
        if self.used > 0 && to >= self.ends_at {
            self.used = 0;
            self.spell.end(self.ends_at);
        }
        Ok(())
    }

    fn used(&self, _: &Rule) -> u64 {
        self.used
    }

    fn falls_to(&self, _: &Rule, _: Millis, units: u64) -> Decoded<Option<Millis>> {
        Ok((self.used > units).then_some(self.ends_at))
    }

    fn unused_at(&self, _: &Rule, _: Millis) -> Option<Millis> {
        (self.used > 0).then_some(self.ends_at)
    }

    fn needed_until(&self, rule: &Rule, unused_at: Option<Millis>) -> Millis {
        match rule.align() {
            Align::First => self.spell.forgotten_at(unused_at),
            Align::Grid(_) => unused_at.unwrap_or(0),
        }
    }

    #[inline(always)]
    fn charge(&mut self, rule: &Rule, now: Millis, at: Millis, units: u64) -> Decoded<()> {
        if self.used == 0 {
            self.spell.begin(now);
            self.ends_at = match rule.align() {
                Align::First => at + rule.window(),
                Align::Grid(shift) => at + rule.window() - (at - shift).rem_euclid(rule.window()),
            };
        }
        if self.covers(rule, at) {
            self.used = (self.used + units).min(MAX_EXACT);
        }
        Ok(())
    }

    #[inline(always)]
    fn read(&mut self, frame: &mut Frame, rule: &Rule, as_of: Millis) -> Decoded<()> {
        self.used = frame.head.number(MAX_EXACT)?;
        self.ends_at = as_of + frame.head.span(rule.window())?;
        if rule.align() == Align::First {
            self.spell = Spell::read(&mut frame.head, as_of)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn write_head(&self, head: &mut Writer, rule: &Rule, as_of: Millis) {
        head.number(self.used);
        head.span(if self.used > 0 { self.ends_at - as_of } else { 0 });
        if rule.align() == Align::First {
            self.spell.write(head, as_of);
        }
    }
}
