//! The limiter: ask the server, and in an outage the fallback.

mod adjust;
mod builder;
mod lease;
mod manage;
mod several;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use ratelimit_core::{self as core, Algorithm, Policy, Request};
use redis::{Cmd, Value};
use tokio::time::{Instant, sleep};

pub use self::builder::LimiterBuilder;
pub use self::lease::{Lease, Leased};
pub use self::several::{Target, limit_all};
use crate::decision::Origin;
use crate::error::unless_outage;
use crate::fallback::Local;
use crate::input::units;
use crate::key::Scope;
use crate::server::Remote;
use crate::{Decision, Error, Identifier, IntoDuration, Report, Result, reply};

/// One policy, applied to each identifier separately. Clones are cheap, and share everything.
#[derive(Clone)]
pub struct Limiter {
    inner: Arc<Inner>,
    cost: u64,
}

struct Inner {
    scope: Arc<Scope>,
    policy: Policy,
    policy_args: Vec<String>,
    remote: Remote,
    local: Local,
    analytics: bool,
    /// Whether the five integers would leave the algorithm in doubt.
    verbose: bool,
}

impl Limiter {
    /// The same limiter, with calls that cost `units` and not 1.
    /// A cost of 0 is judged as 1 and charged nothing, for work that is billed afterwards.
    #[must_use]
    pub fn cost(&self, units: u64) -> Self {
        Self { inner: self.inner.clone(), cost: units }
    }

    /// Decides a call, and charges it if it is allowed.
    pub async fn limit(&self, id: impl Identifier) -> Result<Decision> {
        self.decide(&self.key(id), &self.request_without_lease()?).await
    }

    /// Books the next turn and sleeps until it comes, or is denied at once if it is more than
    /// `max_wait` away. Dropping the future does not give the turn back.
    pub async fn until_ready(
        &self,
        id: impl Identifier,
        max_wait: impl IntoDuration,
    ) -> Result<Decision> {
        let request = Request {
            max_wait: Some(max_wait.into_millis("max_wait", 0)?),
            ..self.request_without_lease()?
        };
        let mut decision = self.decide(&self.key(id), &request).await?;
        decision.hold().await;
        Ok(decision)
    }

    /// Says what [`limit`](Self::limit) would decide and why, and charges nothing.
    pub async fn peek(&self, id: impl Identifier) -> Result<Report> {
        self.peek_key(&self.key(id)).await
    }

    async fn peek_key(&self, key: &[u8]) -> Result<Report> {
        let request = self.request()?;
        let mut origin = self.origin();
        origin.cost = 0;
        let command = self.command("RL.BLOCKINFO", key, &request);
        let reply = unless_outage(self.inner.remote.call(&command).await)?;
        let report = match &reply {
            Some(reply) => reply::report(reply)?,
            None => self.inner.local.peek(key, &request)?,
        };
        Ok(Report::new(&report, reply.is_none(), origin))
    }

    /// The server's key for `id`, as `redis-cli` wants it.
    pub fn key(&self, id: impl Identifier) -> Vec<u8> {
        self.inner.scope.key(id)
    }

    /// The policy that calls bring.
    pub fn policy(&self) -> &Policy {
        &self.inner.policy
    }

    /// How many keys the local fallback holds.
    pub fn fallback_keys(&self) -> usize {
        self.inner.local.len()
    }

    async fn decide(&self, key: &[u8], request: &Request<'_>) -> Result<Decision> {
        if self.inner.verbose {
            // Boxed to keep this rare path out of every call's future.
            return Ok(Box::pin(self.explain(key, request)).await?.decision);
        }
        let origin = self.origin();
        let command = self.command("RL.LIMIT", key, request);
        let Some((reply, extras)) = self.charge_on_server(key, &command).await? else {
            return Ok(self.decision(self.inner.local.decide(key, request)?, true, origin));
        };
        let mut decision = self.decision(reply::decision(&reply)?.0, false, origin);
        add_analytics(&mut decision, extras)?;
        Ok(decision)
    }

    /// Like [`decide`](Self::decide), with every rule's state.
    async fn explain(&self, key: &[u8], request: &Request<'_>) -> Result<Report> {
        let origin = self.origin();
        let mut command = self.command("RL.LIMIT", key, request);
        command.arg("VERBOSE");
        let Some((reply, extras)) = self.charge_on_server(key, &command).await? else {
            return Ok(Report::new(&self.inner.local.explain(key, request)?, true, origin));
        };
        let mut report = Report::new(&reply::report(&reply)?, false, origin);
        add_analytics(&mut report.decision, extras)?;
        Ok(report)
    }

    /// The reply, and the key's analytics if they are on. `None` in an outage.
    async fn charge_on_server(
        &self,
        key: &[u8],
        command: &Cmd,
    ) -> Result<Option<(Value, Option<Value>)>> {
        let analytics = self.inner.analytics.then(|| on_key("RL.ANALYTICS", key));
        let remote = &self.inner.remote;
        unless_outage(remote.call_with(command, analytics.as_ref()).await)
    }

    fn request(&self) -> Result<Request<'_>> {
        Ok(Request { cost: units("cost", self.cost, 0)?, ..Request::new(Some(self.policy())) })
    }

    fn request_without_lease(&self) -> Result<Request<'_>> {
        if self.policy().has(Algorithm::Concurrent) {
            return Err(Error::invalid("a CONCURRENT rule is taken with lease()"));
        }
        self.request()
    }

    fn origin(&self) -> Origin {
        Origin { scope: self.inner.scope.clone(), sent: Instant::now(), cost: self.cost }
    }

    fn command(&self, name: &str, key: &[u8], request: &Request) -> Cmd {
        let mut command = on_key(name, key);
        self.append(request, &mut command);
        command
    }

    fn append(&self, request: &Request, command: &mut Cmd) {
        command.arg(&self.inner.policy_args);
        if request.cost != 1 {
            command.arg("COST").arg(request.cost);
        }
        if let Some(id) = request.id {
            command.arg("ID").arg(id);
        }
        if let Some(max_wait) = request.max_wait {
            command.arg("MAXWAIT").arg(max_wait);
        }
    }

    fn decision(&self, decision: core::Decision, failover: bool, origin: Origin) -> Decision {
        let algorithm = algorithm_with_capacity(self.policy(), decision.limit);
        Decision::new(decision, algorithm, failover, origin)
    }
}

impl fmt::Debug for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Limiter")
            .field("scope", &self.inner.scope)
            .field("policy", &self.inner.policy_args.join(" "))
            .field("cost", &self.cost)
            .field("remote", &self.inner.remote)
            .field("fallback", &self.inner.local.mode())
            .finish()
    }
}

impl Decision {
    /// Sleeps out the wait of an allowed call.
    pub(crate) async fn hold(&mut self) {
        if let Some(wait) = self.wait.filter(|wait| self.allowed && !wait.is_zero()) {
            sleep(wait).await;
            self.wait = Some(Duration::ZERO);
        }
    }
}

/// A command with room for its usual arguments.
pub(crate) fn on_key(name: &str, key: &[u8]) -> Cmd {
    let mut command = Cmd::with_capacity(8, key.len() + 48);
    command.arg(name).arg(key);
    command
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

fn capacity_names_algorithm(policy: &Policy) -> bool {
    let mut rules = policy.rules().iter();
    rules.all(|rule| algorithm_with_capacity(policy, rule.capacity()).is_some())
}
