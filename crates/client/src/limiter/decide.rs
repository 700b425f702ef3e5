//! One call on one key.
//!
//! The server's short reply is much cheaper than its `VERBOSE` one, but names no algorithm. So a
//! call takes the short one unless the limiter's own policy is known not to explain it.

use std::cmp::Reverse;
use std::time::Duration;

use ratelimit_core::{self as core, Algorithm, Policy, Request};
use redis::{Cmd, Value};
use tokio::time::timeout_at;

use super::{Limiter, on_key};
use crate::decision::Origin;
use crate::error::unless_outage;
use crate::{Decision, Error, Report, Result, reply};

impl Limiter {
    pub(super) async fn decide(&self, key: Vec<u8>, request: &Request<'_>) -> Result<Decision> {
        // Rare paths are boxed, to keep them out of every call's future.
        if self.inner.verbose || self.inner.overridden.contains(&key) {
            return Ok(Box::pin(self.decide_verbosely(key, request)).await?.decision);
        }
        let command = self.command("RL.LIMIT", &key, request);
        let origin = self.origin(key);
        let (short, failover, extras) = match self.ask(&origin.charge.key, &command).await? {
            Some((reply, extras)) => (reply::decision(&reply)?.0, false, extras),
            None => (self.inner.local.decide(&origin.charge.key, request)?, true, None),
        };
        let mut decision = self.read_short(short, request, failover, origin);
        add_analytics(&mut decision, extras)?;
        if decision.algorithm.is_none() {
            let deadline = self.inner.remote.deadline;
            decision.algorithm = Box::pin(self.look_up_algorithm(&decision, deadline)).await;
        }
        Ok(decision)
    }

    pub(super) async fn decide_verbosely(
        &self,
        key: Vec<u8>,
        request: &Request<'_>,
    ) -> Result<Report> {
        let mut command = self.command("RL.LIMIT", &key, request);
        command.arg("VERBOSE");
        let origin = self.origin(key);
        let key = &origin.charge.key;
        let Some((reply, extras)) = self.ask(key, &command).await? else {
            return Ok(Report::new(&self.inner.local.explain(key, request)?, true, origin));
        };
        let mut report = self.read_report(&reply, origin)?;
        add_analytics(&mut report.decision, extras)?;
        Ok(report)
    }

    pub(super) async fn peek_key(&self, key: Vec<u8>) -> Result<Report> {
        let request = self.request()?;
        let command = self.command("RL.BLOCKINFO", &key, &request);
        let mut origin = self.origin(key);
        origin.charge.cost = 0;
        if let Some(reply) = unless_outage(self.inner.remote.call(&command).await)? {
            return self.read_report(&reply, origin);
        }
        Ok(Report::new(&self.inner.local.peek(&origin.charge.key, &request)?, true, origin))
    }

    pub(super) fn read_short(
        &self,
        short: core::Decision,
        request: &Request,
        failover: bool,
        origin: Origin,
    ) -> Decision {
        // No units are left in debt, under a block or behind a booking, whatever is in use.
        let booked = request.max_wait.is_some() && short.wait != core::Wait::NONE;
        let adds_up = short.remaining > 0 || (short.allowed && !booked);
        let used = adds_up.then(|| short.limit.saturating_sub(short.remaining));
        let algorithm = algorithm_with_capacity(self.policy(), short.limit);
        Decision::new(short, used, algorithm, failover, origin)
    }

    /// Asks which rule gave a short reply, in what is left of the call's deadline.
    pub(super) async fn look_up_algorithm(
        &self,
        decision: &Decision,
        deadline: Duration,
    ) -> Option<Algorithm> {
        let Origin { sent, charge, .. } = &decision.origin;
        let peek = self.peek_key(charge.key.clone());
        let report = timeout_at(*sent + deadline, peek).await.ok()?.ok()?;
        if report.decision.failover != decision.failover {
            return None;
        }
        if !decision.allowed && report.decision.limit == decision.limit {
            // Nothing was charged, so the same rule refuses.
            return report.decision.algorithm;
        }
        let rules = report.rules.iter().filter(|rule| rule.capacity == decision.limit);
        Some(rules.min_by_key(|rule| Reverse(rule.used))?.algorithm)
    }

    fn read_report(&self, reply: &Value, origin: Origin) -> Result<Report> {
        let report = reply::report(reply)?;
        let explained = |rule: &core::RuleReport| {
            algorithm_with_capacity(self.policy(), rule.capacity) == Some(rule.algorithm)
        };
        if !self.inner.verbose {
            self.inner.overridden.set(&origin.charge.key, !report.rules.iter().all(explained));
        }
        Ok(Report::new(&report, false, origin))
    }

    /// The reply, and the key's analytics if they are on. `None` in an outage.
    async fn ask(&self, key: &[u8], command: &Cmd) -> Result<Option<(Value, Option<Value>)>> {
        let analytics = self.inner.analytics.then(|| on_key("RL.ANALYTICS", key));
        unless_outage(self.inner.remote.call_with(command, analytics.as_ref()).await)
    }
}

fn add_analytics(decision: &mut Decision, reply: Option<Value>) -> Result<()> {
    match reply.map(Value::extract_error) {
        Some(Ok(reply)) => {
            let analytics = reply::analytics(&reply);
            (decision.throughput, decision.pending) = (analytics.throughput, analytics.pending);
        }
        // The decision stands if the key moved on, or the server went, right after it.
        Some(Err(error)) if error.redirect_node().is_none() => {
            unless_outage::<()>(Err(Error::from_redis(&error)))?;
        }
        _ => {}
    }
    Ok(())
}

/// The algorithm of the rules that have `capacity`, if there are any and they agree.
fn algorithm_with_capacity(policy: &Policy, capacity: u64) -> Option<Algorithm> {
    let mut rules = policy.rules().iter().filter(|rule| rule.capacity() == capacity);
    let algorithm = rules.next()?.algorithm();
    let agreed = rules.all(|rule| rule.algorithm() == algorithm);
    agreed.then_some(algorithm)
}

pub(super) fn capacity_names_algorithm(policy: &Policy) -> bool {
    let mut rules = policy.rules().iter();
    rules.all(|rule| algorithm_with_capacity(policy, rule.capacity()).is_some())
}
