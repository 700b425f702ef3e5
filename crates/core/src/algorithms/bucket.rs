//! `TOKEN` and `LEAKY`: a level that each charge raises and that drains at the rule's rate.
//!
//! The level is in units times the window. A millisecond then drains exactly `limit` of it, so
//! no fraction of a unit is lost or gained.

use super::Rate;
use super::spell::Spell;
use crate::bounds::MAX_EXACT;
use crate::error::Decoded;
use crate::format::{Frame, Writer};
use crate::{Algorithm, Millis, Rule};

#[derive(Debug, Default)]
pub(crate) struct Bucket {
    level: u128,
    /// Kept only for `TOKEN`, since a queue gives no refunds.
    spell: Spell,
}

impl Bucket {
    pub fn is_unused(&self) -> bool {
        self.level == 0
    }

    /// Units in the bucket, rounded down.
    pub fn wholly_used(&self, rule: &Rule) -> u64 {
        divide_up(self.level + 1, rule.window() as u64) - 1
    }

    /// Returns the units unless the bucket has recovered wholly since they were charged.
    pub fn refund(&mut self, rule: &Rule, as_of: Millis, sent_at: Millis, units: u64) {
        if self.level > 0 && self.spell.holds(sent_at) {
            self.level = self.level.saturating_sub(level_of(rule, units));
            if self.level == 0 {
                self.spell.end(as_of);
            }
        }
    }

    /// Drains the time that is booked `ahead` again, at the `new` rate in place of the `old`.
    /// A faster rate frees at most `spare` units, as the rest belong to booked turns.
    pub fn change_rate(&mut self, old: &Rule, new: &Rule, ahead: Millis, spare: u64) {
        let difference = u128::from(old.limit().abs_diff(new.limit())) * u128::from(ahead as u64);
        if new.limit() > old.limit() {
            self.level = self.level.saturating_sub(difference.min(level_of(new, spare)));
        } else if self.level > 0 {
            self.raise(new, difference);
        }
    }

    fn raise(&mut self, rule: &Rule, by: u128) {
        self.level = (self.level + by).min(level_of(rule, MAX_EXACT));
    }
}

impl Rate<'_> for Bucket {
    #[inline(always)]
    fn advance(&mut self, rule: &Rule, from: Millis, to: Millis) -> Decoded<()> {
        let drained = u128::from((to - from) as u64) * u128::from(rule.limit());
        if (1..=drained).contains(&self.level) {
            self.spell.end(from + time_to_drain(rule, self.level));
        }
        self.level = self.level.saturating_sub(drained);
        Ok(())
    }

    #[inline(always)]
    fn used(&self, rule: &Rule) -> u64 {
        divide_up(self.level, rule.window() as u64)
    }

    #[inline(always)]
    fn falls_to(&self, rule: &Rule, as_of: Millis, units: u64) -> Decoded<Option<Millis>> {
        let excess = self.level.saturating_sub(level_of(rule, units));
        Ok((excess > 0).then(|| as_of + time_to_drain(rule, excess)))
    }

    #[inline(always)]
    fn unused_at(&self, rule: &Rule, as_of: Millis) -> Option<Millis> {
        (self.level > 0).then(|| as_of + time_to_drain(rule, self.level))
    }

    fn needed_until(&self, rule: &Rule, unused_at: Option<Millis>) -> Millis {
        match rule.algorithm() {
            Algorithm::Token => self.spell.forgotten_at(unused_at),
            _ => unused_at.unwrap_or(0),
        }
    }

    #[inline(always)]
    fn charge(&mut self, rule: &Rule, now: Millis, _: Millis, units: u64) -> Decoded<()> {
        if self.is_unused() {
            self.spell.begin(now);
        }
        self.raise(rule, level_of(rule, units));
        Ok(())
    }

    #[inline(always)]
    fn read(&mut self, frame: &mut Frame, rule: &Rule, as_of: Millis) -> Decoded<()> {
        self.level = frame.head.wide_number(level_of(rule, MAX_EXACT))?;
        if rule.algorithm() == Algorithm::Token {
            self.spell = Spell::read(&mut frame.head, as_of)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn write_head(&self, head: &mut Writer, rule: &Rule, as_of: Millis) {
        head.wide_number(self.level);
        if rule.algorithm() == Algorithm::Token {
            self.spell.write(head, as_of);
        }
    }
}

fn level_of(rule: &Rule, units: u64) -> u128 {
    u128::from(units) * u128::from(rule.window() as u64)
}

fn time_to_drain(rule: &Rule, level: u128) -> Millis {
    divide_up(level, rule.limit()).min(MAX_EXACT) as Millis
}

/// Saturates, and spares everyday levels the much slower 128-bit division.
#[inline(always)]
fn divide_up(dividend: u128, divisor: u64) -> u64 {
    match u64::try_from(dividend) {
        Ok(narrow) => narrow.div_ceil(divisor),
        Err(_) => dividend.div_ceil(divisor.into()).try_into().unwrap_or(u64::MAX),
    }
}
