//! Holding a slot of a `CONCURRENT` rule.
//!
//! One task takes, renews and releases each lease, so that whenever its caller goes away, even in
//! the middle of taking it, the release still follows.

use std::future::pending;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use ratelimit_core::{Algorithm, Request};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{Limiter, on_key};
use crate::{Decision, Error, Fallback, Identifier, Result, reply};

/// A lease is renewed this many times per window, so it survives a renewal that fails.
const RENEWALS: u32 = 3;

/// The answer to [`Limiter::lease`].
#[derive(Debug)]
#[must_use = "a lease is released when it is dropped"]
pub enum Leased {
    /// The slot is yours.
    Held(Lease),
    /// There is no room. The wait is until a lease expires; one may be released sooner.
    Denied(Decision),
}

/// A held slot. It renews itself, and is released when it is dropped.
#[derive(Debug)]
#[must_use = "a lease is released when it is dropped"]
pub struct Lease {
    decision: Decision,
    /// Dropping it tells the holder to release.
    held: watch::Receiver<bool>,
    holder: JoinHandle<Result<bool>>,
}

impl Lease {
    /// The decision that granted it.
    pub fn decision(&self) -> &Decision {
        &self.decision
    }

    /// False once the slot may be someone else's: it was reset, or not renewed in time.
    pub fn is_held(&self) -> bool {
        *self.held.borrow()
    }

    /// Waits until [`is_held`](Self::is_held) is false, for work that must then stop.
    pub async fn lost(&self) {
        // An error means that the holder is gone, and with it the renewals.
        let _ = self.held.clone().wait_for(|held| !held).await;
    }

    /// Releases the slot and waits for that. Says whether it was still held.
    pub async fn release(self) -> Result<bool> {
        drop(self.held);
        self.holder.await.map_err(|_| stopped())?
    }
}

impl Limiter {
    /// Takes a slot of the policy's `CONCURRENT` rule, and charges its other rules.
    /// With a `LEAKY` rule, it returns when the call's turn has come.
    pub async fn lease(&self, id: impl Identifier) -> Result<Leased> {
        self.lease_key(self.key(id)).await
    }

    pub(crate) async fn lease_key(&self, key: Vec<u8>) -> Result<Leased> {
        if !self.policy().has(Algorithm::Concurrent) {
            return Err(Error::invalid("lease() needs a CONCURRENT rule"));
        }
        let (answer, answered) = oneshot::channel();
        let (still_held, held) = watch::channel(true);
        let holder = Holder { limiter: self.clone(), key, id: unique_id() };
        let holder = tokio::spawn(holder.run(answer, still_held));
        let mut decision = answered.await.map_err(|_| stopped())??;
        if !decision.allowed {
            return Ok(Leased::Denied(decision));
        }
        decision.hold().await;
        Ok(Leased::Held(Lease { decision, held, holder }))
    }
}

struct Holder {
    limiter: Limiter,
    key: Vec<u8>,
    id: String,
}

#[derive(Clone, Copy)]
enum Step {
    Renew,
    Release,
}

impl Holder {
    async fn run(
        self,
        answer: oneshot::Sender<Result<Decision>>,
        held: watch::Sender<bool>,
    ) -> Result<bool> {
        let decision = self.take().await;
        let window = decision.as_ref().ok().and_then(|decision| self.window(decision));
        // A caller who has gone has dropped `held` too.
        let _ = answer.send(decision.clone());
        let Decision { allowed, failover, origin, .. } = decision?;
        // The fallback may have decided a whole deadline after the call was sent.
        let taken = if failover { Instant::now() } else { origin.sent };

        if allowed {
            tokio::select! {
                () = held.closed() => {}
                () = self.renew_until_lost(taken, window, failover) => {
                    held.send_replace(false);
                    held.closed().await;
                }
            }
        }
        if failover {
            // A server that answered too late may have granted the lease as well. Nobody waits
            // for this release, and if it fails the lease expires.
            let released = allowed && self.locally(Step::Release)?;
            tokio::spawn(async move { self.on_server(Step::Release).await });
            return Ok(released);
        }
        Ok(allowed && self.on_server(Step::Release).await?)
    }

    async fn take(&self) -> Result<Decision> {
        let request = Request { id: Some(self.id.as_bytes()), ..self.limiter.request()? };
        self.limiter.decide(self.key.clone(), &request).await
    }

    /// How long the lease lasts without a renewal, or `None` if nothing is held.
    /// The decision says, since a stored policy may have another window.
    fn window(&self, decision: &Decision) -> Option<Duration> {
        let limiter = &self.limiter;
        let failed_open = decision.failover && limiter.inner.local.mode() == Fallback::Open;
        let is_held = limiter.cost > 0 && !failed_open && !decision.lease.is_zero();
        is_held.then_some(decision.lease)
    }

    async fn renew_until_lost(&self, taken: Instant, window: Option<Duration>, failover: bool) {
        let Some(window) = window else {
            return pending().await;
        };
        let (mut tried, mut expires) = (taken, taken + window);
        loop {
            let next = tried + (window / RENEWALS).max(Duration::from_millis(1));
            sleep_until(next.min(expires)).await;
            tried = Instant::now();
            let renewed = match failover {
                true => Ok(self.locally(Step::Renew)),
                false => timeout_at(expires, self.on_server(Step::Renew)).await,
            };
            match renewed {
                Ok(Ok(true)) => expires = tried + window,
                Ok(Err(error)) if error.is_outage() && Instant::now() < expires => {}
                _ => return,
            }
        }
    }

    async fn on_server(&self, step: Step) -> Result<bool> {
        let name = match step {
            Step::Renew => "RL.RENEW",
            Step::Release => "RL.RELEASE",
        };
        let mut command = on_key(name, &self.key);
        reply::plain(self.limiter.inner.remote.call(command.arg(&self.id)).await?)
    }

    fn locally(&self, step: Step) -> Result<bool> {
        let local = &self.limiter.inner.local;
        local.edit(&self.key, 1, |limiter| match step {
            Step::Renew => limiter.renew(self.id.as_bytes()),
            Step::Release => limiter.release(self.id.as_bytes()),
        })
    }
}

/// 128 bits from the operating system's seed: two holders with one ID would share a slot.
fn unique_id() -> String {
    let [high, low] = [0, 1].map(|half| RandomState::new().hash_one(half));
    format!("{high:016x}{low:016x}")
}

fn stopped() -> Error {
    Error::Unavailable("the runtime is shutting down".to_owned())
}
