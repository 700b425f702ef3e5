//! One key's rules, blocks and bookings, and everything that is done to them together.

mod adjust;
mod blocks;
mod codec;
mod decide;
mod manage;
mod report;
mod several;

use arrayvec::ArrayVec;

pub use decide::{Reason, Request, Verdict};
pub use report::{Decision, Occupancy, Report, RuleReport};
pub use several::{decision_of_all, limit_all};

use crate::algorithms::Meter;
use crate::bounds::MAX_RULES;
use crate::time::KeyTime;
use crate::{Error, Millis, Penalty, Policy, Result};
use blocks::Blocks;

/// A view of one key for one command: [`load`](Self::load) it, act once, [`save`](Self::save) it.
///
/// It borrows the stored bytes and changes none of them. It is large, so it is filled in place.
#[derive(Debug)]
pub struct Limiter<'a> {
    stored: &'a [u8],
    time: KeyTime,
    /// The last booked turn, or now. No call goes before it.
    next_turn: Millis,
    meters: ArrayVec<Meter<'a>, MAX_RULES>,
    blocks: Blocks,
    /// Empty unless one is stored.
    policy: Policy,
    /// The meters that this command goes by, in its policy's order.
    chosen: ArrayVec<u8, MAX_RULES>,
    penalty: Option<Penalty>,
    changed: bool,
}

impl Default for Limiter<'_> {
    #[inline(always)]
    fn default() -> Self {
        Self {
            stored: &[],
            time: KeyTime::default(),
            next_turn: 0,
            meters: ArrayVec::new(),
            blocks: Blocks::default(),
            policy: Policy::empty(),
            chosen: ArrayVec::new(),
            penalty: None,
            changed: false,
        }
    }
}

impl<'a> Limiter<'a> {
    /// Goes by the stored policy, else the one `given`, else the rules in use.
    /// Says whether there was a policy.
    #[inline(always)]
    fn choose_rules(&mut self, given: Option<&Policy>) -> Result<bool> {
        let Some(policy) = self.policy.if_any().or(given) else {
            self.chosen.extend(0..self.meters.len() as u8);
            return Ok(false);
        };
        self.penalty = policy.penalty();
        for rule in policy.rules() {
            let found = self.meters.iter().position(|meter| meter.rule.has_identity_of(rule));
            let index = found.unwrap_or(self.meters.len());
            match self.meters.get_mut(index) {
                Some(meter) if rule.limit() == 0 => meter.closed = true,
                Some(meter) if meter.rule == *rule => {}
                Some(meter) => (meter.rule, self.changed) = (*rule, true),
                None if index == MAX_RULES => {
                    return Err(Error::invalid("a key holds at most 8 rules in use"));
                }
                None => self.meters.push(Meter::unused(*rule, self.time.now, self.next_turn)),
            }
            self.chosen.push(index as u8);
        }
        Ok(true)
    }

    #[inline(always)]
    fn chosen_meters(&self) -> impl Iterator<Item = &Meter<'a>> {
        self.chosen.iter().map(|&index| &self.meters[usize::from(index)])
    }

    /// When the key will be neither blocked nor booked.
    fn open_at(&self) -> Millis {
        self.next_turn.max(self.blocks.until())
    }
}
