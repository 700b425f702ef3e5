//! What a limiter tells its caller.

use arrayvec::ArrayVec;

use super::{Decision, Limiter, Reason, Verdict};
use crate::algorithms::Meter;
use crate::bounds::MAX_RULES;
use crate::{Algorithm, Millis, Result, Wait};

/// How one rule stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RuleReport {
    /// How it counts.
    pub algorithm: Algorithm,
    /// Units per window.
    pub limit: u64,
    /// The window.
    pub window: Millis,
    /// Its burst, else its limit.
    pub capacity: u64,
    /// Units in use, rounded up; above the capacity in debt.
    pub used: u64,
    /// Whole units left; none while the key is blocked or booked ahead.
    pub remaining: u64,
    /// The wait that this rule alone gives the call.
    pub wait: Wait,
    /// Until it has one more unit to give.
    pub next: Wait,
    /// Until it is wholly unused and the key neither blocked nor booked.
    pub reset: Wait,
}

/// A verdict with everything behind it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// Whether the call goes ahead.
    pub allowed: bool,
    /// Why this key refuses it.
    pub reason: Reason,
    /// As in [`Decision::wait`].
    pub wait: Wait,
    /// What is left of the key's block.
    pub block: Wait,
    /// Offences still remembered.
    pub strikes: u64,
    /// The time that the waits count from.
    pub now: Millis,
    /// The position in `rules` of the deciding one.
    pub deciding: Option<usize>,
    /// Every rule that the call went by.
    pub rules: ArrayVec<RuleReport, MAX_RULES>,
}

/// How full a key is, apart from any call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occupancy {
    /// The rule with the fewest units left.
    pub tightest: Option<RuleReport>,
    /// Units in a `LEAKY` queue or under lease, rounded up.
    pub pending: u64,
    /// How far ahead the key is booked.
    pub backlog: Wait,
}

impl Limiter<'_> {
    /// The decision for a verdict of [`Limiter::limit`].
    #[inline(always)]
    pub fn decision(&self, verdict: &Verdict) -> Decision {
        let meter = self.deciding(verdict).and_then(|position| self.chosen_meters().nth(position));
        let leases = self.chosen_meters().filter(|meter| meter.is(Algorithm::Concurrent));
        Decision {
            allowed: verdict.allowed,
            limit: meter.map_or(0, Meter::capacity),
            remaining: meter.map_or(0, |meter| self.remaining(meter)),
            wait: verdict.wait,
            reset: meter.map_or(Wait::NONE, |meter| self.reset_wait(meter)),
            used: meter.map_or(0, Meter::used),
            algorithm: meter.map(|meter| meter.rule.algorithm()).unwrap_or_default(),
            lease: leases.map(|meter| meter.rule.window()).min().unwrap_or(0),
        }
    }

    /// The verdict, with the counts as they stand now.
    pub fn report(&self, verdict: &Verdict) -> Result<Report> {
        let mut rules = ArrayVec::new();
        for (position, meter) in self.chosen_meters().enumerate() {
            let hold = verdict.holds[position];
            let wait = match verdict.refusals & 1 << position {
                0 => Wait::between(self.time.now, hold),
                _ => self.time.until(hold),
            };
            rules.push(self.rule_report(meter, wait)?);
        }
        Ok(Report {
            allowed: verdict.allowed,
            reason: verdict.reason,
            wait: verdict.wait,
            block: self.time.until(self.blocks.until()),
            strikes: self.blocks.strikes,
            now: self.time.clock,
            deciding: self.deciding(verdict),
            rules,
        })
    }

    /// How full the key is, by its stored policy or else its rules in use.
    pub fn occupancy(&mut self) -> Result<Occupancy> {
        // A call that is both queued and under lease is pending once.
        let holding =
            |meter: &&Meter| meter.is(Algorithm::Leaky) || meter.is(Algorithm::Concurrent);
        let pending = self.meters.iter().filter(holding).map(Meter::used).max().unwrap_or(0);
        // Nothing is saved, so other rules in use can give their places to the stored policy's.
        if let Some(policy) = self.policy.if_any() {
            self.meters.retain(|meter| policy.names(&meter.rule));
        }
        self.choose_rules(None)?;
        self.changed = false;
        let tightest = self.chosen_meters().min_by_key(|meter| meter.left());
        Ok(Occupancy {
            tightest: tightest.map(|meter| self.rule_report(meter, Wait::NONE)).transpose()?,
            pending,
            backlog: self.time.until(self.next_turn),
        })
    }

    #[inline(always)]
    fn deciding(&self, verdict: &Verdict) -> Option<usize> {
        match self.chosen {
            1 => Some(0),
            _ => verdict.refuser.or_else(|| Some(self.fewest_left()?.0)),
        }
    }

    /// The position of the first rule with the fewest units left, and that number.
    pub(super) fn fewest_left(&self) -> Option<(usize, u64)> {
        self.chosen_meters().map(Meter::left).enumerate().min_by_key(|&(_, left)| left)
    }

    #[inline(always)]
    fn remaining(&self, meter: &Meter) -> u64 {
        if self.open_at() > self.time.now { 0 } else { meter.left() }
    }

    #[inline(always)]
    fn reset_wait(&self, meter: &Meter) -> Wait {
        self.time.until(self.open_at().max(meter.unused_at().unwrap_or(0)))
    }

    fn rule_report(&self, meter: &Meter, wait: Wait) -> Result<RuleReport> {
        let next_at = if meter.in_use() { meter.fits_at(meter.left() + 1, None)? } else { None };
        Ok(RuleReport {
            algorithm: meter.rule.algorithm(),
            limit: if meter.closed { 0 } else { meter.rule.limit() },
            window: meter.rule.window(),
            capacity: meter.capacity(),
            used: meter.used(),
            remaining: self.remaining(meter),
            wait,
            next: next_at.map_or(Wait::NONE, |at| self.time.until(at)),
            reset: self.reset_wait(meter),
        })
    }
}
