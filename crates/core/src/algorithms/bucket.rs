//! `TOKEN` and `LEAKY`: a level that each charge raises and that drains at the rule's rate.
//!
//! The level is in units times the window. A millisecond then drains exactly `limit` of it, so
//! no fraction of a unit is lost or gained.

use crate::bounds::{MAX_DURATION, MAX_EXACT};
use crate::error::Decoded;
use crate::format::{Reader, Writer};
use crate::{Millis, Rule};

/// The longest `AGO` on a key booked furthest ahead. A longer busy spell is stored as this.
const MAX_BUSY_SPELL: Millis = 2 * MAX_DURATION;
/// How long before a charge its caller may have noted the time.
const MAX_TRANSIT: Millis = 1000;

#[derive(Debug, Default)]
pub(super) struct Bucket {
    level: u128,
    /// When the level last left zero.
    busy_since: Millis,
}

impl Bucket {
    pub fn is_unused(&self) -> bool {
        self.level == 0
    }

    /// Units in the bucket, rounded up.
    pub fn used(&self, rule: &Rule) -> u64 {
        divide_up(self.level, rule.window() as u64)
    }

    /// Units in the bucket, rounded down.
    pub fn wholly_used(&self, rule: &Rule) -> u64 {
        divide_up(self.level + 1, rule.window() as u64) - 1
    }

    pub fn drain(&mut self, rule: &Rule, elapsed: Millis) {
        self.level = self.level.saturating_sub(u128::from(elapsed as u64) * rule.limit() as u128);
    }

    /// How long until at most `units` are in the bucket.
    pub fn time_to_reach(&self, rule: &Rule, units: u64) -> Millis {
        time_to_drain(rule, self.level.saturating_sub(level_of(rule, units)))
    }

    pub fn charge(&mut self, rule: &Rule, at: Millis, units: u64) {
        if self.is_unused() {
            self.busy_since = at;
        }
        self.level = (self.level + level_of(rule, units)).min(level_of(rule, MAX_EXACT));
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

    #[inline(always)]
    pub fn read(head: &mut Reader, rule: &Rule, as_of: Millis) -> Decoded<Self> {
        let level = head.wide_number(level_of(rule, MAX_EXACT))?;
        Ok(Self { level, busy_since: as_of - head.span(MAX_BUSY_SPELL)? })
    }

    #[inline(always)]
    pub fn write(&self, head: &mut Writer, as_of: Millis) {
        head.wide_number(self.level);
        head.span((as_of - self.busy_since).min(MAX_BUSY_SPELL));
    }
}

fn level_of(rule: &Rule, units: u64) -> u128 {
    u128::from(units) * u128::from(rule.window() as u64)
}

fn time_to_drain(rule: &Rule, level: u128) -> Millis {
    if level == 0 { 0 } else { divide_up(level, rule.limit()).min(MAX_EXACT) as Millis }
}

/// Saturates, and spares everyday levels the much slower 128-bit division.
#[inline(always)]
fn divide_up(dividend: u128, divisor: u64) -> u64 {
    match u64::try_from(dividend) {
        Ok(narrow) => narrow.div_ceil(divisor),
        Err(_) => dividend.div_ceil(divisor.into()).try_into().unwrap_or(u64::MAX),
    }
}
