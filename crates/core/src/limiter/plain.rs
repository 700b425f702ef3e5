//! A shortcut for the commonest call: one rate rule, on a key that holds nothing else.
//!
//! With no blocks, bookings or other rules to weigh, the rule's algorithm decides alone. Tests
//! hold this to the very replies and bytes of [`Limiter::limit`](super::Limiter::limit).

use super::codec::{ONE_METER, REPLAYED};
use super::{Decision, Request};
use crate::algorithms::{Bucket, Fixed, Rate, Sliding};
use crate::error::{Decoded, damaged, intact};
use crate::format::{Frame, Writer};
use crate::time::{KeyTime, Stamp};
use crate::{Algorithm, Clock, Draft, Kind, Rule, Wait};

/// Decides a call, and drafts the key's next value if it is allowed. Anything unusual or wrong
/// about the call or the key gives `None`, which leaves it to a [`Limiter`](super::Limiter).
#[inline(always)]
pub fn limit_plainly(
    stored: Option<&[u8]>,
    clock: Clock,
    request: &Request,
    draft: &mut Draft,
) -> Option<Decision> {
    let policy = request.policy?;
    let [rule] = policy.rules() else { return None };
    let cost = Some(request.cost).filter(|cost| (1..=rule.capacity()).contains(cost))?;
    let decision = match rule.algorithm() {
        Algorithm::Sliding => decide::<Sliding>(stored, clock, rule, cost, draft),
        Algorithm::Fixed => decide::<Fixed>(stored, clock, rule, cost, draft),
        Algorithm::Token | Algorithm::Leaky => decide::<Bucket>(stored, clock, rule, cost, draft),
        Algorithm::Concurrent => return None,
    };
    // A penalty or a `MAXWAIT` has a say only in a call that cannot go at once.
    let is_final = policy.penalty().is_none() && request.max_wait.is_none();
    decision.ok().filter(|decision| is_final || decision.wait == Wait::NONE)
}

#[inline(always)]
fn decide<'a, R: Rate<'a>>(
    stored: Option<&'a [u8]>,
    clock: Clock,
    rule: &Rule,
    cost: u64,
    draft: &mut Draft,
) -> Decoded<Decision> {
    let mut usage = R::default();
    let (time, stored_rule) = match stored {
        Some(stored) => read(&mut usage, stored, clock, rule)?,
        None => (clock.meet(Stamp::default()), &[][..]),
    };
    let (now, limit) = (time.now, rule.capacity());
    let unused_at = |usage: &R| usage.unused_at(rule, now).unwrap_or(now);
    let decision = |usage: &R, allowed, wait, unused_at| {
        let (used, reset) = (usage.used(rule), time.until(unused_at));
        let remaining = limit.saturating_sub(used);
        Ok(Decision {
            allowed,
            limit,
            remaining,
            wait,
            reset,
            used,
            algorithm: rule.algorithm(),
            lease: 0,
        })
    };
    if let Some(fits_at) = usage.falls_to(rule, now, limit - cost)? {
        return decision(&usage, false, time.until(fits_at), unused_at(&usage));
    }
    let work_starts = if rule.algorithm() == Algorithm::Leaky { unused_at(&usage) } else { now };
    usage.charge(rule, now, now, cost)?;

    let unused_at = unused_at(&usage);
    let needed_until = usage.needed_until(rule, Some(unused_at));
    let (stamp, lifetime) = (time.stamp(needed_until), time.lifetime(needed_until, rule.window()));
    let mut out = Writer::new(draft, stored.unwrap_or_default(), lifetime);
    usage.write_log(&mut out);
    out.begin_head();
    out.flags(&[(true, ONE_METER), (stamp.replayed, REPLAYED)]);
    out.unix_time(stamp.at);
    rule.write_or_copy(&mut out, stored_rule);
    usage.write_head(&mut out, rule, now);
    out.finish(Kind::Limiter);
    decision(&usage, true, Wait::between(now, work_starts), unused_at)
}

/// Fills `usage` as of now, and returns the key's time and the rule's stored bytes.
/// To this reader, a value that holds anything but `rule` is as good as damaged.
#[inline(always)]
fn read<'a>(
    usage: &mut impl Rate<'a>,
    stored: &'a [u8],
    clock: Clock,
    rule: &Rule,
) -> Decoded<(KeyTime, &'a [u8])> {
    let mut frame = Frame::open(stored, Kind::Limiter).map_err(|_| damaged())?;
    let flags = frame.head.number(REPLAYED | ONE_METER)?;
    let time = clock.meet(Stamp { at: frame.head.unix_time()?, replayed: flags & REPLAYED != 0 });
    let (held, stored_rule) = Rule::read_unchecked(&mut frame.head)?;
    intact(flags & !REPLAYED == ONE_METER && held == *rule && !time.reanchored)?;
    usage.read(&mut frame, rule, time.origin)?;
    frame.head.finish()?;
    usage.advance(rule, time.origin, time.now)?;
    Ok((time, stored_rule))
}
