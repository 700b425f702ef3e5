//! What a task that has one of its process's slots still waits for.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Interval, MissedTickBehavior, interval, sleep};

use crate::{Lease, Leased, Limiter, Result};

/// Nobody is told of a release, so a full pool is asked again after a time in this range.
const POLL_MILLIS: std::ops::Range<u64> = 10..50;

pub(super) enum Gate {
    /// Nothing.
    Open,
    /// The next tick. The timer is made on first use, since it needs a runtime.
    Paced { spacing: Duration, ticks: Mutex<Option<Interval>> },
    /// A slot and a turn from the server, taken together.
    Shared {
        limiter: Limiter,
        key: Vec<u8>,
        /// Lets one task of this process keep asking, while the others queue behind it.
        asking: Mutex<()>,
    },
}

impl Gate {
    pub async fn pass(&self) -> Result<Option<Lease>> {
        match self {
            Self::Open => Ok(None),
            Self::Paced { spacing, ticks } => {
                let mut ticks = ticks.lock().await;
                ticks.get_or_insert_with(|| ticker(*spacing)).tick().await;
                Ok(None)
            }
            Self::Shared { limiter, key, asking } => {
                Box::pin(take_lease(limiter, key, asking)).await.map(Some)
            }
        }
    }
}

fn ticker(spacing: Duration) -> Interval {
    let mut ticks = interval(spacing);
    // An idle pool saves up no starts.
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks
}

async fn take_lease(limiter: &Limiter, key: &[u8], asking: &Mutex<()>) -> Result<Lease> {
    // A task goes straight to the server unless others are already waiting for it to have room.
    drop(asking.lock().await);
    let mut turn = None;
    loop {
        match limiter.lease_key(key.to_vec()).await? {
            Leased::Held(lease) => return Ok(lease),
            Leased::Denied(_) if turn.is_none() => turn = Some(asking.lock().await),
            Leased::Denied(_) => sleep(Duration::from_millis(fastrand::u64(POLL_MILLIS))).await,
        }
    }
}
