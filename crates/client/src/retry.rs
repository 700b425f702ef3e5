//! Retry plans. They need no state, so the code behind `RL.BACKOFF` computes them here.

use std::fmt::Display;
use std::time::Duration;

use ratelimit_core::backoff::{Backoff, Jitter, Outcome, is_retryable};
use ratelimit_core::syntax;
use tokio::time::sleep;

use crate::input::duration;
use crate::{Error, IntoDuration, Result};

/// Exponential backoff: by default, delays double up to 30 s and every error is retried.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Retry {
    backoff: Backoff,
    seed: Option<u64>,
    retry_on: Vec<String>,
}

/// What to do after a failed attempt.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan {
    /// Whether to retry, or why not.
    pub outcome: Outcome,
    /// The delay before the next attempt, if there is to be one.
    pub delay: Option<Duration>,
    /// That delay and the later ones, at most 100.
    pub schedule: Vec<Duration>,
}

impl Retry {
    /// Up to `max_attempts` in all, with a first delay of `base`.
    pub fn new(max_attempts: u64, base: impl IntoDuration) -> Result<Self> {
        if max_attempts == 0 {
            return Err(Error::invalid("max_attempts must be at least 1"));
        }
        let mut retry = Self::forever(base)?;
        retry.backoff.max_attempts = Some(max_attempts);
        Ok(retry)
    }

    /// Any number of attempts, with a first delay of `base`.
    pub fn forever(base: impl IntoDuration) -> Result<Self> {
        Ok(Self {
            backoff: Backoff::new(None, base.into_millis("base", 1)?),
            seed: None,
            retry_on: Vec::new(),
        })
    }

    /// How each delay grows from the one before: a decimal of at least 1, such as `1.5`.
    pub fn multiplier(mut self, multiplier: impl Display) -> Result<Self> {
        self.backoff.multiplier = syntax::multiplier(multiplier.to_string().as_bytes())?;
        Ok(self)
    }

    /// The longest delay.
    pub fn max_delay(mut self, max_delay: impl IntoDuration) -> Result<Self> {
        self.backoff.max_delay = max_delay.into_millis("max_delay", 1)?;
        Ok(self)
    }

    /// Spreads the delays, so that callers who failed together do not retry together.
    pub fn jitter(mut self, jitter: Jitter) -> Self {
        self.backoff.jitter = jitter;
        self
    }

    /// Fixes the jitter, to the same delays as `RL.BACKOFF` gives with this `SEED`.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// Retries only if a name equals the error's code or occurs in its message, ignoring case.
    pub fn retry_on(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Result<Self> {
        self.retry_on = names.into_iter().map(Into::into).collect();
        if self.retry_on.is_empty() || self.retry_on.iter().any(String::is_empty) {
            return Err(Error::invalid("retry_on needs names, none of them empty"));
        }
        Ok(self)
    }

    /// What to do now that `attempt`, counted from 1, has failed with this code and message.
    pub fn plan(&self, attempt: u64, code: &str, message: &str) -> Plan {
        let retryable = self.is_retryable(code, message);
        let schedule: Vec<_> = self.schedule(attempt).take_while(|_| retryable).collect();
        Plan {
            outcome: self.backoff.outcome(attempt.max(1), retryable),
            delay: schedule.first().copied(),
            schedule,
        }
    }

    /// Runs `work` until it succeeds or the plan gives up, and returns its last result.
    pub async fn run<T, E: Display, F>(&self, mut work: impl FnMut() -> F) -> Result<T, E>
    where
        F: Future<Output = Result<T, E>>,
    {
        let mut attempt = 0;
        loop {
            attempt += 1;
            let error = match work().await {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            match self.schedule(attempt).next() {
                Some(delay) if self.is_retryable("", &error.to_string()) => sleep(delay).await,
                _ => return Err(error),
            }
        }
    }

    pub(crate) fn schedule(&self, attempt: u64) -> impl Iterator<Item = Duration> {
        let seed = self.seed.unwrap_or_else(|| fastrand::u64(..));
        self.backoff.schedule(attempt.max(1), seed).map(duration)
    }

    fn is_retryable(&self, code: &str, message: &str) -> bool {
        self.retry_on.is_empty()
            || is_retryable(&self.retry_on, code.as_bytes(), message.as_bytes())
    }
}
