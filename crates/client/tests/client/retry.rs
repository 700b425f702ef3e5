//! Retry plans.

use std::future::ready;
use std::time::Duration;

use ratelimit_client::{Jitter, Retry};
use tokio::time::Instant;

use crate::support::*;

#[test]
fn plans_are_the_servers() {
    let redis = Redis::start();
    let retry = Retry::new(8, "100ms").unwrap().multiplier(1.5).unwrap().max_delay("1s").unwrap();
    let retry = retry.jitter(Jitter::Equal).seed(7).retry_on(["ETIMEDOUT", "reset"]).unwrap();
    let options =
        "8 100ms MULTIPLIER 1.5 MAXDELAY 1s JITTER EQUAL SEED 7 RETRYON 2 ETIMEDOUT reset";
    let failures =
        [(1, "etimedout", "x"), (3, "x", "ECONNRESET"), (8, "x", "reset"), (1, "x", "x")];
    for (attempt, code, message) in failures {
        let plan = retry.plan(attempt, code, message);
        let line = format!("RL.BACKOFF {attempt} {options} CODE {code} MESSAGE {message}");
        let reply = redis.client().run(line);
        let millis = |delay: &Duration| delay.as_millis() as i64;
        assert_eq!(plan.outcome.name(), reply["reason"].text());
        assert_eq!(plan.delay.as_ref().map_or(0, millis), reply["delay_ms"].int());
        assert_eq!(plan.schedule.iter().map(millis).collect::<Vec<_>>(), reply["schedule"].ints());
    }
}

#[tokio::test(start_paused = true)]
async fn run_sleeps_between_attempts_and_gives_the_last_result() {
    let retry = Retry::new(3, "1s").unwrap().retry_on(["busy"]).unwrap();
    let cases = [
        (vec![Err("busy"), Ok(7)], Ok(7), 1),
        (vec![Err("busy 1"), Err("busy 2"), Err("busy 3")], Err("busy 3"), 3),
        (vec![Err("denied")], Err("denied"), 0),
    ];
    for (results, expected, seconds) in cases {
        let (start, mut results) = (Instant::now(), results.into_iter());
        assert_eq!(retry.run(|| ready(results.next().unwrap())).await, expected);
        assert_eq!(start.elapsed().as_secs(), seconds);
    }
}

#[test]
fn bad_plans_are_errors() {
    let valid = || Retry::forever("1s").unwrap();
    assert!(Retry::new(0, "1s").is_err() && Retry::new(1, "0").is_err());
    assert!(valid().multiplier(0.5).is_err() && valid().retry_on([""]).is_err());
}
