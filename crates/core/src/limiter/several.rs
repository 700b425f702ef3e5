//! One call charged to several keys, or to none.

use std::cmp::Reverse;

use super::{Decision, Limiter, Reason, Request, Verdict};
use crate::policy::second_leaky_rule;
use crate::{Algorithm, Result, Wait};

/// Judges each of several different keys by its own request, and charges all of them or none.
#[inline(always)]
pub fn limit_all<'a>(
    limiters: &mut [Limiter<'a>],
    requests: &[Request<'a>],
) -> Result<Vec<Verdict>> {
    let mut verdicts = Vec::with_capacity(requests.len());
    for (limiter, request) in limiters.iter_mut().zip(requests) {
        limiter.prepare(request)?;
        verdicts.push(limiter.judge(request)?);
    }
    let meters = limiters.iter().flat_map(Limiter::chosen_meters);
    if meters.filter(|meter| meter.is(Algorithm::Leaky)).count() > 1 {
        return Err(second_leaky_rule());
    }
    let allowed = verdicts.iter().all(Verdict::allowed);
    for ((limiter, request), verdict) in limiters.iter_mut().zip(requests).zip(&mut verdicts) {
        if verdict.allowed && !allowed {
            (verdict.allowed, verdict.wait) = (false, Wait::NONE);
        }
        limiter.settle(request, verdict)?;
    }
    Ok(verdicts)
}

/// The decision for a whole [`limit_all`] call, and the position of its deciding key.
pub fn decision_of_all(limiters: &[Limiter], verdicts: &[Verdict]) -> (Decision, usize) {
    let urgency = |&position: &usize| match &verdicts[position] {
        verdict if verdict.reason != Reason::None => (Reverse(verdict.wait), 0),
        _ => (Reverse(Wait::NONE), limiters[position].fewest_left().map_or(0, |(_, left)| left)),
    };
    let position = (0..verdicts.len()).min_by_key(urgency).unwrap_or(0);
    let wait = verdicts.iter().map(|verdict| verdict.wait).max().unwrap_or(Wait::NONE);
    (Decision { wait, ..limiters[position].decision(&verdicts[position]) }, position)
}
