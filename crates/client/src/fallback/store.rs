//! A table shared between threads, with its clock and its sweeper.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Weak};
use std::time::{Duration, UNIX_EPOCH};

use parking_lot::{Mutex, MutexGuard};
use ratelimit_core::{Clock, Draft, Millis};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use super::table::{Digest, Table};
use crate::Result;

const SWEEP_EVERY: Duration = Duration::from_secs(1);

pub(super) struct Store {
    contents: Mutex<Contents>,
    hasher: RandomState,
    /// Unix time at `started`. Counting on from there is immune to steps of the system's clock.
    unix_start: Duration,
    started: Instant,
}

pub(super) struct Contents {
    pub table: Table,
    draft: Draft,
    sweeper: Option<JoinHandle<()>>,
}

impl Store {
    pub fn new(table: Table) -> Arc<Self> {
        Arc::new(Self {
            contents: Mutex::new(Contents { table, draft: Draft::default(), sweeper: None }),
            hasher: RandomState::new(),
            unix_start: UNIX_EPOCH.elapsed().unwrap_or_default(),
            started: Instant::now(),
        })
    }

    pub fn digest(&self, key: &[u8]) -> Digest {
        [0_u8, 1].map(|half| self.hasher.hash_one((half, key)))
    }

    pub fn lock(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock()
    }

    /// Read it under the lock, so that a key never sees time go back.
    pub fn now(&self) -> Millis {
        (self.unix_start + self.started.elapsed()).as_millis() as Millis
    }

    /// Gives `act` the key's bytes and a draft, which is written if `act` says that it made one.
    pub fn update<T>(
        self: &Arc<Self>,
        key: &[u8],
        demand: u64,
        act: impl FnOnce(Option<&[u8]>, Clock, &mut Draft) -> Result<(T, bool)>,
    ) -> Result<T> {
        let digest = self.digest(key);
        let mut contents = self.lock();
        let Contents { table, draft, .. } = &mut *contents;
        let now = self.now();
        let (result, drafted) = act(table.stored(digest, now), Clock::real(now), draft)?;
        table.record(digest, demand, drafted.then_some(draft), now);
        self.tidy(&mut contents);
        Ok(result)
    }

    /// Ends a call, once all of its drafts are written.
    pub fn tidy(self: &Arc<Self>, contents: &mut Contents) {
        contents.table.make_room(self.now());
        // Once the server is back no call comes here, so a task has to drop what is left.
        let sweeper = &mut contents.sweeper;
        if contents.table.len() > 0 && sweeper.as_ref().is_none_or(JoinHandle::is_finished) {
            *sweeper = Some(tokio::spawn(sweep_until_empty(Arc::downgrade(self))));
        }
    }
}

async fn sweep_until_empty(store: Weak<Store>) {
    loop {
        sleep(SWEEP_EVERY).await;
        let Some(store) = store.upgrade() else { return };
        let mut contents = store.lock();
        contents.table.sweep(store.now());
        if contents.table.len() == 0 {
            contents.sweeper = None;
            return;
        }
    }
}
