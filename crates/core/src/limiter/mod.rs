//! One key's rules, blocks and bookings, and everything that is done to them together.

mod adjust;
mod blocks;
mod codec;
mod decide;
mod decision;
mod manage;
mod plain;
mod report;
mod several;

use arrayvec::ArrayVec;

pub use decide::{Reason, Request, Verdict};
pub use decision::Decision;
pub use plain::limit_plainly;
pub use report::{Occupancy, Report, RuleReport};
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
    /// How many meters this command goes by. They come first, in its policy's order.
    chosen: usize,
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
            chosen: 0,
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
            self.meters.sort_by_key(|meter| !meter.in_use());
            self.chosen = self.meters.partition_point(Meter::in_use);
            return Ok(false);
        };
        (self.chosen, self.penalty) = (policy.rules().len(), policy.penalty());
        for (position, rule) in policy.rules().iter().enumerate() {
            // Meters are saved in this order, so the usual call finds each in its place.
            if self.meters.get(position).is_some_and(|meter| meter.rule == *rule) {
                continue;
            }
            let index = match self.meters.iter().position(|meter| meter.rule.has_identity_of(rule))
            {
                Some(index) => {
                    self.changed |= self.meters[index].adopt(rule, self.time.now);
                    index
                }
                None => {
                    if self.meters.is_full() {
                        make_room(&mut self.meters, policy)?;
                    }
                    self.meters.push(Meter::unused(*rule, self.time.now, self.next_turn));
                    self.meters.len() - 1
                }
            };
            if index != position {
                self.meters.swap(position, index);
            }
        }
        Ok(true)
    }

    #[inline(always)]
    fn chosen_meters(&self) -> std::slice::Iter<'_, Meter<'a>> {
        self.meters[..self.chosen].iter()
    }

    /// When the key will be neither blocked nor booked.
    fn open_at(&self) -> Millis {
        self.next_turn.max(self.blocks.until())
    }
}

/// Drops a meter that only remembers the end of its usage, unless `policy` names it.
#[cold]
fn make_room(meters: &mut ArrayVec<Meter, MAX_RULES>, policy: &Policy) -> Result<()> {
    let spare = meters.iter().position(|meter| !meter.in_use() && !policy.names(&meter.rule));
    meters.remove(spare.ok_or_else(|| Error::invalid("a key holds at most 8 rules in use"))?);
    Ok(())
}
