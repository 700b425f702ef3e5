//! The limiter: ask the server, and in an outage the fallback.

mod adjust;
mod builder;
mod decide;
mod lease;
mod manage;
mod several;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use ratelimit_core::{Algorithm, Policy, Request};
use redis::Cmd;
use tokio::time::{Instant, sleep};

pub use self::builder::LimiterBuilder;
pub use self::lease::{Lease, Leased};
pub use self::several::{Target, limit_all};
use crate::decision::{Charge, Origin};
use crate::fallback::Local;
use crate::input::units;
use crate::key::Scope;
use crate::server::Remote;
use crate::{Decision, Error, Identifier, IntoDuration, Report, Result};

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
        self.decide(self.key(id), &self.request_without_lease()?).await
    }

    /// Like [`limit`](Self::limit), with the reason and every rule's state. It takes one round
    /// trip, with a longer reply.
    pub async fn limit_verbose(&self, id: impl Identifier) -> Result<Report> {
        self.decide_verbosely(self.key(id), &self.request_without_lease()?).await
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
        let mut decision = self.decide(self.key(id), &request).await?;
        decision.hold().await;
        Ok(decision)
    }

    /// Says what [`limit`](Self::limit) would decide and why, and charges nothing.
    pub async fn peek(&self, id: impl Identifier) -> Result<Report> {
        self.peek_key(self.key(id)).await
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

    fn request(&self) -> Result<Request<'_>> {
        Ok(Request { cost: units("cost", self.cost, 0)?, ..Request::new(Some(self.policy())) })
    }

    fn request_without_lease(&self) -> Result<Request<'_>> {
        if self.policy().has(Algorithm::Concurrent) {
            return Err(Error::invalid("a CONCURRENT rule is taken with lease()"));
        }
        self.request()
    }

    fn origin(&self, key: Vec<u8>) -> Origin {
        Origin {
            scope: self.inner.scope.clone(),
            sent: Instant::now(),
            charge: Charge { key, cost: self.cost },
            other_charges: Vec::new(),
        }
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
