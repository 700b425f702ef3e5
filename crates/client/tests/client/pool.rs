//! The task pool.

use std::future::{pending, ready};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ratelimit_client::{Error, Pool, PoolBuilder, TaskError};
use tokio::time::{Instant, sleep};

use crate::support::*;

type Failure = &'static str;

fn pool() -> PoolBuilder<Failure> {
    Pool::builder()
}

#[derive(Default)]
struct Observer {
    running: AtomicUsize,
    most: AtomicUsize,
    starts: Mutex<Vec<(usize, Instant)>>,
}

impl Observer {
    fn add(self: &Arc<Self>, pool: &Pool<Failure>, tasks: usize, millis: u64) {
        pool.add_all((0..tasks).map(|number| {
            let observer = self.clone();
            move || observer.clone().work(number, millis)
        }));
    }

    async fn work(self: Arc<Self>, number: usize, millis: u64) -> Result<(), Failure> {
        self.starts.lock().unwrap().push((number, Instant::now()));
        self.most.fetch_max(self.running.fetch_add(1, SeqCst) + 1, SeqCst);
        sleep(Duration::from_millis(millis)).await;
        self.running.fetch_sub(1, SeqCst);
        Ok(())
    }

    fn millis_from(&self, start: Instant) -> Vec<u128> {
        let starts = self.starts.lock().unwrap();
        starts.iter().map(|(_, at)| (*at - start).as_millis()).collect()
    }
}

#[tokio::test(start_paused = true)]
async fn ten_run_at_once_by_default() {
    let (pool, observer) = (pool().build().unwrap(), Arc::<Observer>::default());
    pool.wait().await;
    let start = Instant::now();
    observer.add(&pool, 35, 1000);
    assert_eq!(pool.unfinished(), 35);
    pool.wait().await;
    assert_eq!((observer.most.load(SeqCst), start.elapsed().as_secs()), (10, 4));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn tasks_start_in_the_order_added() {
    let (pool, observer) = (pool().limit(1).build().unwrap(), Arc::<Observer>::default());
    observer.add(&pool, 300, 0);
    pool.wait().await;
    assert!(observer.starts.lock().unwrap().iter().map(|start| start.0).eq(0..300));
}

#[tokio::test(start_paused = true)]
async fn a_rate_spaces_starts_and_saves_none_up() {
    let (pool, observer) = (pool().rate(4, "1s").build().unwrap(), Arc::<Observer>::default());
    let start = Instant::now();
    observer.add(&pool, 3, 0);
    sleep(Duration::from_secs(10)).await;
    observer.add(&pool, 3, 0);
    pool.wait().await;
    assert_eq!(observer.millis_from(start), [0, 250, 500, 10_000, 10_250, 10_500]);
}

#[tokio::test(start_paused = true)]
async fn retries_run_out_with_a_typed_error() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    let on_error = move |error: &Failure, attempt| log.lock().unwrap().push((*error, attempt));
    let pool = pool().max_retry(2).on_error(on_error).build().unwrap();
    let mut errors = ["a", "b", "c"].into_iter();
    let result = pool.add(move || ready(Err::<(), _>(errors.next().unwrap()))).await;
    assert_eq!(result, Err(TaskError::Exhausted { attempts: 3, last: "c" }));
    assert_eq!(*seen.lock().unwrap(), [("a", 1), ("b", 2), ("c", 3)]);
}

#[tokio::test(start_paused = true)]
async fn retrying_for_ever_leaves_the_slot_to_others_meanwhile() {
    let pool = pool().limit(1).retry_forever().build().unwrap();
    let mut results = std::iter::repeat_n(Err("not yet"), 500);
    let stubborn = pool.add(move || ready(results.next().unwrap_or(Ok(7))));
    assert_eq!((pool.add(|| ready(Ok(1))).await, pool.unfinished()), (Ok(1), 1));
    assert_eq!(stubborn.await, Ok(7));
}

#[tokio::test]
async fn a_panic_or_an_abort_frees_its_slot() {
    let pool = pool().limit(1).build().unwrap();
    let panicked = pool.add::<(), _>(|| async { panic!("on purpose") });
    let [running, queued] = [(); 2].map(|()| pool.add::<(), _>(pending));
    assert_eq!(panicked.await, Err(TaskError::Panicked));
    queued.abort();
    running.abort();
    assert_eq!(running.await, Err(TaskError::Cancelled));
    assert_eq!(pool.add(|| ready(Ok(1))).await, Ok(1));
    pool.wait().await;
}

/// Two pools, as two processes would make them, that each run `tasks`.
async fn run_shared(settings: fn() -> PoolBuilder<Failure>, tasks: usize) -> Arc<Observer> {
    let (redis, observer) = (Redis::start(), Arc::<Observer>::default());
    let shared = || settings().shared(&open(&redis), "mail").deadline(PATIENCE).build().unwrap();
    let pools = [shared(), shared()];
    pools.iter().for_each(|pool| observer.add(pool, tasks, 30));
    for pool in pools {
        pool.wait().await;
    }
    assert_eq!(observer.starts.lock().unwrap().len(), 2 * tasks);
    redis.client().check("RL.BLOCKINFO mail#pool 3 30s CONCURRENT", "used=0");
    observer
}

#[tokio::test]
async fn shared_pools_keep_to_one_limit() {
    assert!(run_shared(|| pool().limit(3), 12).await.most.load(SeqCst) <= 3);
}

#[tokio::test]
async fn shared_pools_keep_to_one_rate() {
    let start = Instant::now();
    let starts = run_shared(|| pool().limit(3).rate(10, "1s"), 5).await.millis_from(start);
    assert!(starts.iter().zip(0..).all(|(&at, turn)| at + 1 >= turn * 100), "{starts:?}");
}

#[tokio::test]
async fn a_shared_pool_runs_through_an_outage_but_not_a_mistake() {
    let ((server, _port), observer) = (dead_server(), Arc::<Observer>::default());
    let alone = pool().limit(2).shared(&server, "mail").build().unwrap();
    observer.add(&alone, 6, 10);
    alone.wait().await;
    assert_eq!(observer.starts.lock().unwrap().len(), 6);

    let redis = Redis::builder().without_module().start();
    let mistaken = pool().shared(&open(&redis), "mail").deadline(PATIENCE).build().unwrap();
    let result = mistaken.add(|| ready(Ok(()))).await;
    assert_eq!(result, Err(TaskError::Client(Error::MissingModule)));

    let too_many = pool().limit(5000).shared(&server, "mail");
    for bad in [pool().limit(0), pool().rate(0, "1s"), pool().rate(1, "1M"), too_many] {
        assert!(matches!(bad.build(), Err(Error::Invalid(_))));
    }
}

#[tokio::test]
async fn a_task_that_is_never_started_is_logged() {
    struct Lines(Mutex<Vec<String>>);
    impl log::Log for Lines {
        fn enabled(&self, _: &log::Metadata) -> bool {
            true
        }
        fn log(&self, record: &log::Record) {
            self.0.lock().unwrap().push(record.args().to_string());
        }
        fn flush(&self) {}
    }
    static LINES: Lines = Lines(Mutex::new(Vec::new()));
    log::set_logger(&LINES).unwrap();
    log::set_max_level(log::LevelFilter::Error);

    let redis = Redis::start();
    redis.client().check("SET mail#pool text", "OK");
    let pool = pool().shared(&open(&redis), "mail").deadline(PATIENCE).build().unwrap();
    pool.add(|| ready(Ok(())));
    pool.wait().await;
    let lines = LINES.0.lock().unwrap();
    assert!(lines.iter().any(|line| line.starts_with("a pool cannot start a task: wrong type")));
}
