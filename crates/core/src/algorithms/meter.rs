//! A rule together with its usage on one key.

use super::bucket::Bucket;
use super::fixed::Fixed;
use super::lease_table::Lease;
use super::leases::Leases;
use super::refund_cap::RefundCap;
use super::sliding::Sliding;
use crate::error::{Decoded, intact};
use crate::format::{Frame, Writer};
use crate::time::NEVER;
use crate::{Algorithm, Millis, Rule};

#[derive(Debug)]
enum Usage<'a> {
    Sliding(Sliding<'a>),
    Fixed(Fixed),
    Bucket(Bucket),
    Leases(Leases<'a>),
}

/// No call goes before a booked turn, so a rate rule's usage is kept as of the last such turn.
/// Leases are held from the call that takes them, and are kept as of now.
#[derive(Debug)]
pub(crate) struct Meter<'a> {
    /// The rule as last charged, so that a bucket drains at that rate until a call changes it.
    pub rule: Rule,
    /// Its bytes in the old value, if they still hold. Copying them is quicker than encoding.
    pub stored_rule: &'a [u8],
    /// The call brings limit 0, which refuses without replacing the stored limit.
    pub closed: bool,
    /// The time that the usage stands at.
    as_of: Millis,
    usage: Usage<'a>,
    refund_cap: RefundCap,
}

impl<'a> Meter<'a> {
    #[inline(always)]
    pub fn unused(rule: Rule, now: Millis, next_turn: Millis) -> Self {
        let (usage, as_of) = match rule.algorithm() {
            Algorithm::Sliding => (Usage::Sliding(Sliding::default()), next_turn),
            Algorithm::Fixed => (Usage::Fixed(Fixed::default()), next_turn),
            Algorithm::Token | Algorithm::Leaky => (Usage::Bucket(Bucket::default()), next_turn),
            Algorithm::Concurrent => (Usage::Leases(Leases::default()), now),
        };
        Self {
            rule,
            stored_rule: &[],
            closed: false,
            as_of,
            usage,
            refund_cap: RefundCap::default(),
        }
    }

    /// Takes on the limit that a call brings for this rule, and says whether that is a change.
    pub fn adopt(&mut self, rule: &Rule) -> bool {
        self.closed = rule.limit() == 0;
        let changes = !self.closed && self.rule != *rule;
        if changes {
            (self.rule, self.stored_rule) = (*rule, &[]);
        }
        changes
    }

    pub fn is(&self, algorithm: Algorithm) -> bool {
        self.rule.algorithm() == algorithm
    }

    pub fn capacity(&self) -> u64 {
        if self.closed { 0 } else { self.rule.capacity() }
    }

    #[inline(always)]
    pub fn in_use(&self) -> bool {
        match &self.usage {
            Usage::Bucket(bucket) => !bucket.is_unused(),
            _ => self.used() > 0,
        }
    }

    /// Units in use, rounded up.
    #[inline(always)]
    pub fn used(&self) -> u64 {
        match &self.usage {
            Usage::Sliding(sliding) => sliding.used(),
            Usage::Fixed(fixed) => fixed.used,
            Usage::Bucket(bucket) => bucket.used(&self.rule),
            Usage::Leases(leases) => leases.used,
        }
    }

    /// Whole units left.
    #[inline(always)]
    pub fn left(&self) -> u64 {
        self.capacity().saturating_sub(self.used())
    }

    /// Moves on to `now`, on a key whose next free turn is `next_turn`.
    #[inline(always)]
    pub fn advance(&mut self, now: Millis, next_turn: Millis) -> Decoded<()> {
        let elapsed = next_turn - self.as_of;
        self.as_of = next_turn;
        match &mut self.usage {
            Usage::Sliding(sliding) => sliding.advance(&self.rule, next_turn)?,
            Usage::Fixed(fixed) => fixed.advance(next_turn),
            Usage::Bucket(bucket) => bucket.drain(&self.rule, elapsed),
            Usage::Leases(leases) => {
                self.as_of = now;
                leases.advance(now)?;
            }
        }
        Ok(())
    }

    /// When `cost` will fit, as if `id` had released its lease. `None` if it fits already.
    #[inline(always)]
    pub fn fits_at(&self, cost: u64, id: Option<&[u8]>) -> Decoded<Option<Millis>> {
        let Some(room) = self.capacity().checked_sub(cost) else { return Ok(Some(NEVER)) };
        Ok(match &self.usage {
            Usage::Bucket(bucket) => self.after(bucket.time_to_reach(&self.rule, room)),
            _ if self.used() <= room => None,
            Usage::Sliding(sliding) => Some(sliding.falls_to(&self.rule, room)?),
            Usage::Fixed(fixed) => Some(fixed.ends_at),
            Usage::Leases(leases) => match id {
                Some(id) if leases.used <= room + leases.held_by(id)? => None,
                _ => Some(leases.falls_to(room, id)?),
            },
        })
    }

    /// When the rule will be wholly unused. `None` if it is already.
    #[inline(always)]
    pub fn unused_at(&self) -> Option<Millis> {
        match &self.usage {
            Usage::Sliding(sliding) => sliding.unused_at(&self.rule),
            Usage::Fixed(fixed) => (fixed.used > 0).then_some(fixed.ends_at),
            Usage::Bucket(bucket) => self.after(bucket.time_to_reach(&self.rule, 0)),
            Usage::Leases(leases) => leases.unused_at(),
        }
    }

    fn after(&self, delay: Millis) -> Option<Millis> {
        (delay > 0).then_some(self.as_of + delay)
    }

    /// Charges an admitted call as of `turn`, which the meter has been advanced to.
    #[inline(always)]
    pub fn charge(&mut self, now: Millis, turn: Millis, cost: u64, id: &'a [u8]) -> Decoded<()> {
        if turn > now {
            self.refund_cap.note_turn(match &self.usage {
                Usage::Bucket(bucket) => bucket.wholly_used(&self.rule),
                _ => self.used(),
            });
        }
        if let Usage::Leases(leases) = &mut self.usage {
            leases.release(id, now)?;
            leases.add(Lease { id, cost, expires_at: turn + self.rule.window() });
        }
        self.count(turn, cost)
    }

    /// Charges a rate rule after the fact, ahead of any booked turns and into debt if need be.
    pub fn charge_extra(&mut self, now: Millis, units: u64) -> Decoded<()> {
        let before = self.used();
        self.count(now, units)?;
        self.advance(now, self.as_of)?;
        self.refund_cap.shift(self.used() as i64 - before as i64);
        Ok(())
    }

    #[inline(always)]
    fn count(&mut self, at: Millis, units: u64) -> Decoded<()> {
        match &mut self.usage {
            Usage::Sliding(sliding) => sliding.charge(&self.rule, at, units)?,
            Usage::Fixed(fixed) => fixed.charge(&self.rule, at, units),
            Usage::Bucket(bucket) => bucket.charge(&self.rule, at, units),
            Usage::Leases(_) => {}
        }
        Ok(())
    }

    /// Returns up to `units` of a charge sent at `sent_at`, and says whether any came back.
    pub fn refund(&mut self, sent_at: Millis, now: Millis, units: u64) -> Decoded<bool> {
        let (before, rule) = (self.used(), &self.rule);
        let capped = units.min(self.refund_cap.units());
        match &mut self.usage {
            Usage::Sliding(sliding) if sent_at + rule.window() > self.as_of => {
                sliding.refund(sent_at, now, units)?;
            }
            Usage::Fixed(fixed) => fixed.refund(rule, sent_at, capped),
            Usage::Bucket(bucket) if rule.algorithm() == Algorithm::Token => {
                bucket.refund(rule, sent_at, capped);
            }
            _ => {}
        }
        let refunded = before - self.used();
        self.refund_cap.shift(-(refunded as i64));
        Ok(refunded > 0)
    }

    /// Ends the lease of `id`, or restarts it if `renew`. Says whether there was one.
    pub fn end_lease(&mut self, id: &[u8], now: Millis, renew: bool) -> Decoded<bool> {
        let Usage::Leases(leases) = &mut self.usage else { return Ok(false) };
        let Some(lease) = leases.release(id, now)? else { return Ok(false) };
        if renew {
            let expires_at = lease.expires_at.max(now + self.rule.window());
            leases.add(Lease { expires_at, ..lease });
        }
        Ok(true)
    }

    /// Reads the usage written at `origin`, on a key whose next free turn was then `next_turn`.
    #[inline(always)]
    pub fn read(
        &mut self,
        frame: &mut Frame<'a>,
        origin: Millis,
        next_turn: Millis,
    ) -> Decoded<()> {
        let rule = &self.rule;
        intact(rule.limit() > 0)?;
        match &mut self.usage {
            Usage::Sliding(sliding) => sliding.read(frame, next_turn)?,
            Usage::Fixed(fixed) => *fixed = Fixed::read(&mut frame.head, rule, next_turn)?,
            Usage::Bucket(bucket) => *bucket = Bucket::read(&mut frame.head, rule, next_turn)?,
            Usage::Leases(leases) => *leases = Leases::read(frame, origin)?,
        }
        if next_turn > origin {
            self.refund_cap = RefundCap::read(&mut frame.head, origin)?;
        }
        Ok(())
    }

    /// Lets refunds reach the units of booked turns that have come by `now`.
    pub fn pass_turns(&mut self, now: Millis, booked_until: Millis) {
        self.refund_cap.advance(now, booked_until);
    }

    #[inline(always)]
    pub fn write_table(&mut self, out: &mut Writer, now: Millis) -> Decoded<()> {
        match &mut self.usage {
            Usage::Leases(leases) => leases.write_body(out, now),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    pub fn write_log(&mut self, out: &mut Writer) {
        if let Usage::Sliding(sliding) = &mut self.usage {
            sliding.write_body(out);
        }
    }

    #[inline(always)]
    pub fn write_head(&self, head: &mut Writer, now: Millis, next_turn: Millis) {
        if self.stored_rule.is_empty() {
            self.rule.write(head);
        } else {
            head.bytes(self.stored_rule);
        }
        match &self.usage {
            Usage::Sliding(sliding) => sliding.write_head(head, next_turn),
            Usage::Fixed(fixed) => fixed.write(head, next_turn),
            Usage::Bucket(bucket) => bucket.write(head, next_turn),
            Usage::Leases(leases) => leases.write_head(head, now),
        }
        if next_turn > now {
            self.refund_cap.write(head, now);
        }
    }
}
