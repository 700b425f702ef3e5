//! One call on one key.

use ratelimit_core::Request;
use redis::{Cmd, Value};

use super::{Inner, Limiter, on_key};
use crate::error::unless_outage;
use crate::{Decision, Error, Report, Result, reply};

impl Limiter {
    pub(super) async fn decide(&self, key: Vec<u8>, request: &Request<'_>) -> Result<Decision> {
        let mut command = self.command("RL.LIMIT", &key, request);
        command.arg("COMPACT");
        let origin = self.origin(key);
        let key = &origin.charge.key;
        let Some((reply, extras)) = self.ask(key, request, &command).await? else {
            return Ok(Decision::new(self.inner.local.decide(key, request)?, true, origin));
        };
        let mut decision = Decision::new(reply::decision(&reply)?.0, false, origin);
        add_analytics(&mut decision, extras)?;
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
        let Some((reply, extras)) = self.ask(key, request, &command).await? else {
            return Ok(Report::new(&self.inner.local.explain(key, request)?, true, origin));
        };
        let mut report = Report::new(&reply::report(&reply)?, false, origin);
        add_analytics(&mut report.decision, extras)?;
        Ok(report)
    }

    pub(super) async fn peek_key(&self, key: Vec<u8>) -> Result<Report> {
        let request = self.request()?;
        let command = self.command("RL.BLOCKINFO", &key, &request);
        let mut origin = self.origin(key);
        origin.charge.cost = 0;
        let Inner { local, remote, .. } = &*self.inner;
        if !local.overrules(&origin.charge.key, &request)
            && let Some(reply) = local.cover(remote.call(&command).await)?
        {
            return Ok(Report::new(&reply::report(&reply)?, false, origin));
        }
        Ok(Report::new(&local.peek(&origin.charge.key, &request)?, true, origin))
    }

    /// The reply, and the key's analytics if they are on. `None` if the fallback is to decide.
    async fn ask(
        &self,
        key: &[u8],
        request: &Request<'_>,
        command: &Cmd,
    ) -> Result<Option<(Value, Option<Value>)>> {
        let Inner { local, remote, analytics, .. } = &*self.inner;
        if local.overrules(key, request) {
            return Ok(None);
        }
        let analytics = analytics.then(|| on_key("RL.ANALYTICS", key));
        local.cover(remote.call_with(command, analytics.as_ref()).await)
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
