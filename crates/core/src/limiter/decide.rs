//! The one decision behind every limiting command: judge a call, then settle it.

use super::Limiter;
use crate::bounds::MAX_RULES;
use crate::error::Decoded;
use crate::time::NEVER;
use crate::{Algorithm, Error, Millis, Policy, Result, Wait};

/// What a call asks of one key. Its numbers are within [`bounds`](crate::bounds).
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The policy to go by, unless the key stores one.
    pub policy: Option<&'a Policy>,
    /// The units to charge. Zero is judged as one and charged nothing.
    pub cost: u64,
    /// Who holds the lease of a `CONCURRENT` rule.
    pub id: Option<&'a [u8]>,
    /// Books a turn if the call can go within this time.
    pub max_wait: Option<Millis>,
}

impl<'a> Request<'a> {
    /// A call of cost 1 that books no turn.
    pub fn new(policy: Option<&'a Policy>) -> Self {
        Self { policy, cost: 1, id: None, max_wait: None }
    }
}

/// Why a key refuses a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// It does not.
    None,
    /// A rule has no room, or the turns booked ahead come first.
    Limit,
    /// The key is blocked.
    Block,
    /// The cost is above a rule's capacity.
    Never,
}

impl Reason {
    /// The name that replies give.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Limit => "limit",
            Self::Block => "block",
            Self::Never => "never",
        }
    }
}

/// How one key judged one call. [`Limiter::decision`] and [`Limiter::report`] spell it out.
#[derive(Clone, Copy, Debug)]
pub struct Verdict {
    /// Whether the whole call goes ahead, on every key that it names.
    pub(super) allowed: bool,
    pub(super) reason: Reason,
    pub(super) wait: Wait,
    /// When the call counts, if it is allowed.
    turn: Millis,
    /// The position, in the policy, of the rule that refuses for longest.
    pub(super) refuser: Option<usize>,
    /// For each rule, the time that it alone would hold the call to, and whether by refusing.
    pub(super) holds: [Millis; MAX_RULES],
    pub(super) refusals: u8,
}

impl Verdict {
    /// Whether the call goes ahead.
    pub fn allowed(&self) -> bool {
        self.allowed
    }
}

impl<'a> Limiter<'a> {
    /// Judges a call, and charges it if it is allowed.
    #[inline(always)]
    pub fn limit(&mut self, request: &Request<'a>) -> Result<Verdict> {
        self.prepare(request)?;
        let mut verdict = self.judge(request)?;
        self.settle(request, &mut verdict)?;
        Ok(verdict)
    }

    /// Judges a call and stops there. With no policy at all, it goes by the rules in use.
    pub fn peek(&mut self, request: &Request) -> Result<Verdict> {
        self.choose_rules(request.policy)?;
        Ok(self.judge(request)?)
    }

    #[inline(always)]
    pub(super) fn prepare(&mut self, request: &Request) -> Result<()> {
        if !self.choose_rules(request.policy)? {
            return Err(Error::NoPolicy);
        }
        if request.id.is_none() && self.chosen_meters().any(|m| m.is(Algorithm::Concurrent)) {
            return Err(Error::invalid("a CONCURRENT rule needs an ID"));
        }
        Ok(())
    }

    /// A cost that fits at some time fits at every later one, so the call passes at the latest
    /// of the times that its rules, the key's bookings and its block each ask for.
    #[inline(always)]
    pub(super) fn judge(&self, request: &Request) -> Decoded<Verdict> {
        let now = self.time.now;
        let patience = request.max_wait.unwrap_or(0);
        let sooner_by_patience = |time| if time == NEVER { NEVER } else { time - patience };
        let (mut turn, mut work_starts) = (self.next_turn, self.next_turn);
        let (mut rules_pass_at, mut refuser) = (now, None);
        let (mut holds, mut refusals) = ([now; MAX_RULES], 0);

        for (position, meter) in self.chosen_meters().enumerate() {
            let fits_at = meter.fits_at(request.cost.max(1), request.id)?.unwrap_or(now);
            let passes_at = if meter.is(Algorithm::Concurrent) {
                fits_at
            } else {
                let starts_at = fits_at.max(meter.queue_ends().unwrap_or(now));
                holds[position] = starts_at;
                (turn, work_starts) = (turn.max(fits_at), work_starts.max(starts_at));
                // Without MAXWAIT, a queue may be as long as its capacity allows.
                sooner_by_patience(if request.max_wait.is_some() { starts_at } else { fits_at })
            };
            if passes_at > now {
                holds[position] = passes_at;
                refusals |= 1 << position;
            }
            if passes_at > rules_pass_at {
                (rules_pass_at, refuser) = (passes_at, Some(position));
            }
        }

        let blocked_until = self.blocks.until();
        let passes_at = rules_pass_at.max(self.next_turn - patience).max(blocked_until);
        let (reason, wait) = if passes_at <= now {
            (Reason::None, Wait::between(now, work_starts))
        } else if rules_pass_at == NEVER && blocked_until != NEVER {
            (Reason::Never, Wait::Never)
        } else if blocked_until > now {
            (Reason::Block, self.time.until(passes_at))
        } else {
            (Reason::Limit, self.time.until(passes_at))
        };
        let allowed = reason == Reason::None;
        Ok(Verdict { allowed, reason, wait, turn, refuser, holds, refusals })
    }

    /// Charges an allowed call, or starts the penalty for a refused one.
    #[inline(always)]
    pub(super) fn settle(&mut self, request: &Request<'a>, verdict: &mut Verdict) -> Decoded<()> {
        if verdict.allowed {
            if request.cost > 0 {
                self.charge(request, verdict.turn)?;
            }
        } else if self.chosen_meters().any(|meter| meter.capacity() == 0) {
            // Limit 0 changes nothing stored.
            self.changed = false;
        } else if let Some(penalty) = self.penalty
            && request.cost > 0
            && verdict.reason == Reason::Limit
            && verdict.refuser.is_some()
            && self.blocks.punish(penalty, self.time.now)
        {
            verdict.wait = verdict.wait.max(self.time.until(self.blocks.until()));
            self.changed = true;
        }
        Ok(())
    }

    #[inline(always)]
    fn charge(&mut self, request: &Request<'a>, turn: Millis) -> Decoded<()> {
        let now = self.time.now;
        if turn > self.next_turn {
            self.next_turn = turn;
            self.meters.iter_mut().try_for_each(|meter| meter.advance(now, turn))?;
        }
        for meter in &mut self.meters[..self.chosen] {
            meter.charge(now, turn, request.cost, request.id.unwrap_or_default())?;
        }
        self.blocks.note_charge(now);
        self.changed = true;
        Ok(())
    }
}
