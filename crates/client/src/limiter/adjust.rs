//! Settling an estimate after the work is done.

use ratelimit_core::Millis;
use ratelimit_core::bounds::MAX_DURATION;

use super::{Limiter, on_key};
use crate::input::{millis_up, units};
use crate::{Adjustment, Decision, Error, Identifier, Result, reply};

impl Limiter {
    /// Charges `cost` now, into debt if need be. Nothing refuses it.
    pub async fn charge(&self, id: impl Identifier, cost: u64) -> Result<Adjustment> {
        let (key, by) = (self.key(id), units("cost", cost, 0)? as i64);
        match self.adjust_on_server(&key, by, None).await? {
            Some(adjustment) => Ok(adjustment),
            None => self.adjust_locally(&key, by, None),
        }
    }

    /// Settles the call that got `decision` at its `actual_cost`, by a further charge or a refund.
    /// Settle each key of a decision once; that of a [`limit_all`](crate::limit_all) has several.
    pub async fn adjust(
        &self,
        id: impl Identifier,
        decision: &Decision,
        actual_cost: u64,
    ) -> Result<Adjustment> {
        let (origin, key) = (&decision.origin, self.key(&id));
        let Some(cost) = origin.cost_on(&key) else {
            return Err(Error::invalid("the decision is for another limiter or identifier"));
        };
        let charged = if decision.allowed { cost } else { 0 };
        if let Some(further) = actual_cost.checked_sub(charged) {
            return self.charge(id, further).await;
        }

        // A refund goes only where the charge went. Elsewhere it would free other calls' units.
        let by = actual_cost as i64 - charged as i64;
        let ago = Some(millis_up(origin.sent.elapsed()).min(MAX_DURATION));
        if decision.failover {
            return self.adjust_locally(&key, by, ago);
        }
        let adjustment = self.adjust_on_server(&key, by, ago).await?;
        Ok(adjustment.unwrap_or(Adjustment { remaining: None, failover: true }))
    }

    async fn adjust_on_server(
        &self,
        key: &[u8],
        by: i64,
        ago: Option<Millis>,
    ) -> Result<Option<Adjustment>> {
        let mut command = on_key("RL.ADJUST", key);
        command.arg(&self.inner.policy_args).arg("BY").arg(by);
        command.arg(ago.map(|ago| ("AGO", ago)));
        let Some(reply) = self.inner.local.cover(self.inner.remote.call(&command).await)? else {
            return Ok(None);
        };
        Ok(Some(Adjustment { remaining: reply::plain(reply)?, failover: false }))
    }

    fn adjust_locally(&self, key: &[u8], by: i64, ago: Option<Millis>) -> Result<Adjustment> {
        let demand = by.try_into().unwrap_or(0);
        let remaining = self
            .inner
            .local
            .edit(key, demand, |limiter| limiter.adjust(Some(self.policy()), by, ago))?;
        Ok(Adjustment { remaining, failover: true })
    }
}
