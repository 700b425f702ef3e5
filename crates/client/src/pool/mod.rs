//! Running tasks at a limited pace.

mod builder;
mod gate;

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::FutureExt;
use futures_util::future::maybe_done;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::task::{JoinHandle, unconstrained};
use tokio::time::sleep;

pub use self::builder::PoolBuilder;
use self::gate::Gate;
use crate::{Error, Retry};

type OnError<E> = Box<dyn Fn(&E, u64) + Send + Sync>;

/// Runs tasks that fail with `E`, a few at a time and in the order that they were added.
/// Clones are cheap, and share everything. Tasks go on when the pool is dropped.
pub struct Pool<E> {
    inner: Arc<Inner<E>>,
}

struct Inner<E> {
    slots: Arc<Semaphore>,
    gate: Gate,
    retry: Retry,
    on_error: Option<OnError<E>>,
    unfinished: watch::Sender<usize>,
}

/// Why a task gave no value.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TaskError<E> {
    /// Its retries ran out.
    #[error("the task failed on attempt {attempts}, its last: {last}")]
    Exhausted {
        /// How many times it ran.
        attempts: u64,
        /// Its last error.
        last: E,
    },
    /// It, or `on_error`, panicked. It is not retried.
    #[error("the task panicked")]
    Panicked,
    /// It was aborted, or the runtime shut down.
    #[error("the task was cancelled")]
    Cancelled,
    /// A shared pool met a mistake, and did not start it.
    #[error(transparent)]
    Client(#[from] Error),
}

/// A task's result to come. The task runs whether or not this is awaited or kept.
#[derive(Debug)]
pub struct Task<T, E>(JoinHandle<Result<T, TaskError<E>>>);

impl<E: Send + 'static> Pool<E> {
    /// Queues a task. `work` makes the future of each attempt.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime.
    pub fn add<T, F>(&self, work: impl FnMut() -> F + Send + 'static) -> Task<T, E>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, E>> + Send + 'static,
    {
        // Polled once to take a place in the queue now, whatever order tasks are scheduled in.
        let mut slot = Box::pin(maybe_done(self.inner.slot()));
        unconstrained(&mut slot).now_or_never();
        let job = Job::new(self.inner.clone());
        Task(tokio::spawn(async move {
            slot.as_mut().await;
            job.run(work, slot.as_mut().take_output().flatten()).await
        }))
    }

    /// Queues a batch of tasks.
    pub fn add_all<T, F>(
        &self,
        batch: impl IntoIterator<Item = impl FnMut() -> F + Send + 'static>,
    ) -> Vec<Task<T, E>>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, E>> + Send + 'static,
    {
        batch.into_iter().map(|work| self.add(work)).collect()
    }

    /// Waits until no task is queued, running or waiting to retry.
    pub async fn wait(&self) {
        let mut unfinished = self.inner.unfinished.subscribe();
        // The sender is ours, so this cannot fail.
        let _ = unfinished.wait_for(|&count| count == 0).await;
    }
}

impl<E> Pool<E> {
    /// How many tasks are queued, running or waiting to retry.
    pub fn unfinished(&self) -> usize {
        *self.inner.unfinished.borrow()
    }
}

impl<E> Clone for Pool<E> {
    fn clone(&self) -> Self {
        let inner = self.inner.clone();
        Self { inner }
    }
}

impl<E> fmt::Debug for Pool<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut pool = f.debug_struct("Pool");
        pool.field("unfinished", &self.unfinished()).finish()
    }
}

impl<E> Inner<E> {
    /// Never `None`, since the semaphore is never closed.
    fn slot(&self) -> impl Future<Output = Option<OwnedSemaphorePermit>> + use<E> {
        self.slots.clone().acquire_owned().map(Result::ok)
    }
}

/// Counts as unfinished for as long as it lives, however it ends.
struct Job<E>(Arc<Inner<E>>);

impl<E> Job<E> {
    fn new(pool: Arc<Inner<E>>) -> Self {
        pool.unfinished.send_if_modified(|count| {
            *count += 1;
            false
        });
        Self(pool)
    }

    async fn run<T, F: Future<Output = Result<T, E>>>(
        self,
        mut work: impl FnMut() -> F,
        mut slot: Option<OwnedSemaphorePermit>,
    ) -> Result<T, TaskError<E>> {
        let pool = &self.0;
        let mut attempts = 0;
        loop {
            // Logged, since nobody may be awaiting the task.
            let unstarted = |error: &Error| log::error!("a pool cannot start a task: {error}");
            let lease = pool.gate.pass().await.inspect_err(unstarted)?;
            attempts += 1;
            let result = work().await;
            if let Some(lease) = lease {
                // If this fails, the lease expires.
                let _ = lease.release().await;
            }
            drop(slot);

            let last = match result {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            if let Some(on_error) = &pool.on_error {
                on_error(&last, attempts);
            }
            let Some(delay) = pool.retry.schedule(attempts).next() else {
                return Err(TaskError::Exhausted { attempts, last });
            };
            sleep(delay).await;
            slot = pool.slot().await;
        }
    }
}

impl<E> Drop for Job<E> {
    fn drop(&mut self) {
        self.0.unfinished.send_if_modified(|count| {
            *count -= 1;
            *count == 0
        });
    }
}

impl<T, E> Task<T, E> {
    /// Stops the task at its next await, and frees its slot.
    pub fn abort(&self) {
        self.0.abort();
    }
}

impl<T, E> Future for Task<T, E> {
    type Output = Result<T, TaskError<E>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.poll_unpin(context).map(|joined| match joined {
            Ok(result) => result,
            Err(error) if error.is_panic() => Err(TaskError::Panicked),
            Err(_) => Err(TaskError::Cancelled),
        })
    }
}
