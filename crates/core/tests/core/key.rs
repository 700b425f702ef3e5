//! A key to run commands on, which checks every write against a replica.

use ratelimit_core::syntax::{Call, Keyword, Keywords, Words};
use ratelimit_core::{
    Clock, Decision, Draft, Lifetime, Limiter, LocalKey, Millis, Policy, Report, Request, Result,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Key {
    pub local: LocalKey,
    replica: Vec<u8>,
    /// Bytes of values sent to the replica.
    pub replicated: usize,
}

impl Key {
    pub fn len(&self) -> usize {
        self.replica.len()
    }

    pub fn run<T>(
        &mut self,
        now: Millis,
        request: &Request,
        act: impl for<'a> FnOnce(&mut Limiter<'a>, &'a Request<'a>) -> Result<T>,
    ) -> T {
        let mut draft = Draft::default();
        let (outcome, changed) = {
            let mut limiter = Limiter::default();
            limiter.load(self.local.stored(), Clock::real(now)).unwrap();
            (act(&mut limiter, request).unwrap(), limiter.save(&mut draft).unwrap())
        };
        if changed {
            self.write(&draft);
        }
        outcome
    }

    pub fn act<T>(&mut self, now: Millis, act: impl FnOnce(&mut Limiter) -> Result<T>) -> T {
        self.run(now, &Request::new(None), |limiter, _| act(limiter))
    }

    pub fn limit(&mut self, now: Millis, request: &Request) -> Decision {
        self.run(now, request, |limiter, request| {
            let verdict = limiter.limit(request)?;
            Ok(limiter.decision(&verdict))
        })
    }

    /// `RL.LIMIT` with these arguments.
    pub fn call(&mut self, now: Millis, args: &str) -> Decision {
        with_call(args, |call| self.limit(now, &call.unwrap().request()))
    }

    pub fn adjust(&mut self, now: Millis, args: &str) -> Option<u64> {
        with_call(args, |call| {
            let call = call.unwrap();
            self.act(now, |limiter| limiter.adjust(call.policy(), call.by.unwrap(), call.ago))
        })
    }

    pub fn peek(&self, now: Millis, request: &Request) -> Report {
        let mut limiter = Limiter::default();
        limiter.load(self.local.stored(), Clock::real(now)).unwrap();
        let verdict = limiter.peek(request).unwrap();
        limiter.report(&verdict).unwrap()
    }

    /// The usage of the first rule in use.
    pub fn used(&self, now: Millis) -> u64 {
        self.peek(now, &Request::new(None)).rules.first().map_or(0, |rule| rule.used)
    }

    pub fn write(&mut self, draft: &Draft) {
        self.local.write(draft);
        let value = self.local.stored().unwrap_or_default();
        if draft.lifetime() == Lifetime::Over || draft.replaces_value() {
            self.replica = value.to_vec();
            self.replicated += value.len();
            return;
        }
        for run in draft.changed_runs() {
            self.replica.resize(self.replica.len().max(run.end), 0);
            self.replicated += run.len();
            self.replica[run.clone()].copy_from_slice(&value[run]);
        }
        assert_eq!(self.replica, value, "the changed runs must rebuild the value");
    }
}

/// Parses arguments parted by spaces, accepting every keyword of a limiter's call.
pub fn with_call<T>(args: &str, work: impl FnOnce(Result<&Call>) -> T) -> T {
    use Keyword::*;
    let accepted = Keywords::OF_POLICY.and(Keywords::of(&[Cost, Id, MaxWait, Now, By, Ago]));
    let args: Vec<_> = args.split_whitespace().collect();
    let mut call = Call::default();
    let read = call.read(Words::new(&args, accepted));
    work(read.map(|()| &call))
}

pub fn policy(args: &str) -> Policy {
    with_call(args, |call| call.unwrap().policy().unwrap().clone())
}
