//! `TOKEN` and `LEAKY`: a level that each charge raises and that drains at the rule's rate.
//!
//! The level is in units times the window. A millisecond then drains exactly `limit` of it, so
//! no fraction of a unit is lost or gained.

use super::Rate;
use crate::bounds::{MAX_DURATION, MAX_EXACT};
use crate::error::Decoded;
use crate::format::{Frame, Writer};
use crate::{Millis, Rule};

/// The longest `AGO` on a key booked furthest ahead. A longer busy spell is stored as this.
const MAX_BUSY_SPELL: Millis = 2 * MAX_DURATION;
/// How long before a charge its caller may have noted the time.
const MAX_TRANSIT: Millis = 1000;

#[derive(Debug, Default)]
pub(crate) struct Bucket {
    level: u128,
    /// When the level last left zero.
    busy_since: Millis,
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
    ///
    /// `sent_at` is a little before the charge, so it often precedes the busy spell that this
    /// very charge began. An earlier spell can have held it only if there was time to drain it.
    pub fn refund(&mut self, rule: &Rule, sent_at: Millis, units: u64) {
        let refund = level_of(rule, units);
        if sent_at + time_to_drain(rule, refund).min(MAX_TRANSIT) > self.busy_since {
            self.level = self.level.saturating_sub(refund);
        }
    }
}

impl Rate<'_> for Bucket {
    fn advance(&mut self, rule: &Rule, from: Millis, to: Millis) -> Decoded<()> {
        let drained = u128::from((to - from) as u64) * u128::from(rule.limit());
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

    #[inline(always)]
    fn charge(&mut self, rule: &Rule, at: Millis, units: u64) -> Decoded<()> {
        if self.is_unused() {
            self.busy_since = at;
        }
        self.level = (self.level + level_of(rule, units)).min(level_of(rule, MAX_EXACT));
        Ok(())
    }

    #[inline(always)]
    fn read(&mut self, frame: &mut Frame, rule: &Rule, as_of: Millis) -> Decoded<()> {
        self.level = frame.head.wide_number(level_of(rule, MAX_EXACT))?;
        self.busy_since = as_of - frame.head.span(MAX_BUSY_SPELL)?;
        Ok(())
    }

    #[inline(always)]
    fn write_head(&self, head: &mut Writer, as_of: Millis) {
        head.wide_number(self.level);
        head.span((as_of - self.busy_since).min(MAX_BUSY_SPELL));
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
