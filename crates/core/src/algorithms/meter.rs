//! A rule together with its usage on one key.

use super::lease_table::Lease;
use super::leases::Leases;
use super::refund_cap::RefundCap;
use super::{Bucket, Fixed, Rate, Sliding};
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

/// One expression for any [`Rate`], and another for leases.
macro_rules! either {
    ($usage:expr, $rate:pat => $for_rate:expr, $leases:pat => $for_leases:expr) => {
        match $usage {
            Usage::Sliding($rate) => $for_rate,
            Usage::Fixed($rate) => $for_rate,
            Usage::Bucket($rate) => $for_rate,
            Usage::Leases($leases) => $for_leases,
        }
    };
}

/// No call goes before a booked turn, so a rate rule's usage is kept as of the last such turn.
/// Leases are held from the call that takes them, and are kept as of now.
#[derive(Debug)]
pub(crate) struct Meter<'a> {
    /// The rule as last charged, so that a bucket drains at that rate until a call changes it.
    pub rule: Rule,
    /// Its bytes in the old value, if they still hold.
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

    /// Takes on the limit that a call brings for this rule, and says whether to store it.
    pub fn adopt(&mut self, rule: &Rule, now: Millis) -> bool {
        self.closed = rule.limit() == 0;
        if !self.closed && self.rule != *rule {
            let (before, spare) = (self.used(), self.refund_cap.units());
            if let Usage::Bucket(bucket) = &mut self.usage {
                bucket.change_rate(&self.rule, rule, self.as_of - now, spare);
            }
            self.refund_cap.follow(before, self.used());
            (self.rule, self.stored_rule) = (*rule, &[]);
            return before > 0;
        }
        false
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
        either!(&self.usage, rate => rate.used(&self.rule), leases => leases.used)
    }

    /// Whole units left.
    #[inline(always)]
    pub fn left(&self) -> u64 {
        self.capacity().saturating_sub(self.used())
    }

    /// Moves on to `now`, on a key whose next free turn is `next_turn`.
    #[inline(always)]
    pub fn advance(&mut self, now: Millis, next_turn: Millis) -> Decoded<()> {
        let to = if self.is(Algorithm::Concurrent) { now } else { next_turn };
        let from = std::mem::replace(&mut self.as_of, to);
        either!(&mut self.usage,
            rate => rate.advance(&self.rule, from, to),
            leases => leases.advance(to)
        )
    }

    /// When `cost` will fit, as if `id` had released its lease. `None` if it fits already.
    #[inline(always)]
    pub fn fits_at(&self, cost: u64, id: Option<&[u8]>) -> Decoded<Option<Millis>> {
        let Some(room) = self.capacity().checked_sub(cost) else { return Ok(Some(NEVER)) };
        either!(&self.usage,
            rate => rate.falls_to(&self.rule, self.as_of, room),
            leases => leases.falls_to(room, id)
        )
    }

    /// When the rule will be wholly unused. `None` if it is already.
    #[inline(always)]
    pub fn unused_at(&self) -> Option<Millis> {
        either!(&self.usage,
            rate => rate.unused_at(&self.rule, self.as_of),
            leases => leases.unused_at()
        )
    }

    /// Until when it must be stored, which can be a moment after it is unused.
    #[inline(always)]
    pub fn needed_until(&self) -> Millis {
        either!(&self.usage,
            rate => rate.needed_until(&self.rule, rate.unused_at(&self.rule, self.as_of)),
            leases => leases.unused_at().unwrap_or(0)
        )
    }

    #[inline(always)]
    pub fn matters(&self, now: Millis) -> bool {
        self.in_use() || self.needed_until() > now
    }

    /// When the units in a `LEAKY` queue will have drained, if there are any.
    #[inline(always)]
    pub fn queue_ends(&self) -> Option<Millis> {
        if self.is(Algorithm::Leaky) { self.unused_at() } else { None }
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
        self.count(now, turn, cost)
    }

    /// Charges a rate rule after the fact, ahead of any booked turns and into debt if need be.
    pub fn charge_extra(&mut self, now: Millis, units: u64) -> Decoded<()> {
        let before = self.used();
        self.count(now, now, units)?;
        self.advance(now, self.as_of)?;
        self.refund_cap.follow(before, self.used());
        Ok(())
    }

    #[inline(always)]
    fn count(&mut self, now: Millis, at: Millis, units: u64) -> Decoded<()> {
        either!(&mut self.usage, rate => rate.charge(&self.rule, now, at, units), _ => Ok(()))
    }

    /// Returns up to `units` of a charge sent at `sent_at`, and says whether any came back.
    pub fn refund(&mut self, sent_at: Millis, now: Millis, units: u64) -> Decoded<bool> {
        let (before, rule) = (self.used(), &self.rule);
        let capped = units.min(self.refund_cap.units());
        match &mut self.usage {
            Usage::Sliding(sliding) if sent_at + rule.window() > self.as_of => {
                sliding.refund(sent_at, now, units)?;
            }
            Usage::Fixed(fixed) => fixed.refund(rule, self.as_of, sent_at, capped),
            Usage::Bucket(bucket) if rule.algorithm() == Algorithm::Token => {
                bucket.refund(rule, self.as_of, sent_at, capped);
            }
            _ => {}
        }
        self.refund_cap.follow(before, self.used());
        Ok(self.used() < before)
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
        intact(self.rule.limit() > 0)?;
        either!(&mut self.usage,
            rate => rate.read(frame, &self.rule, next_turn)?,
            leases => *leases = Leases::read(frame, origin)?
        );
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
        either!(&mut self.usage, rate => rate.write_log(out), _ => ());
    }

    #[inline(always)]
    pub fn write_head(&self, head: &mut Writer, now: Millis, next_turn: Millis) {
        self.rule.write_or_copy(head, self.stored_rule);
        either!(&self.usage,
            rate => rate.write_head(head, &self.rule, next_turn),
            leases => leases.write_head(head, now)
        );
        if next_turn > now {
            self.refund_cap.write(head, now);
        }
    }
}
