//! Which charge a refund reaches, and which it must not.

use ratelimit_core::Wait;

use crate::key::Key;

#[test]
fn sliding_takes_the_newest_before_then_the_oldest_after() {
    let mut key = Key::default();
    for at in [0, 1000, 2000, 3000] {
        key.call(at, "10 10s COST 2");
    }
    assert_eq!(key.adjust(4000, "BY -3 AGO 2500"), Some(5));
    assert_eq!([9999, 10_000, 11_999].map(|at| key.used(at)), [5, 4, 4]);
    assert_eq!(key.adjust(4000, "BY -2 AGO 2500"), Some(7));
    assert_eq!([11_999, 12_000].map(|at| key.used(at)), [3, 2]);
    assert_eq!(key.adjust(11_000, "BY -2 AGO 10000"), Some(7), "that charge has left its window");
}

#[test]
fn token_refunds_a_first_charge_whose_caller_noted_the_time_early() {
    let mut key = Key::default();
    key.call(10_000, "100000 1m TOKEN COST 50000");
    assert_eq!(key.adjust(10_600, "BY -20000 AGO 603"), Some(71_000));
}

#[test]
fn token_refunds_nothing_once_the_bucket_has_been_full() {
    let mut key = Key::default();
    key.call(0, "10 1s TOKEN COST 5");
    key.call(500, "10 1s TOKEN COST 10");
    assert_eq!(key.adjust(500, "BY -5 AGO 500"), Some(0));
}

#[test]
fn a_place_in_a_queue_is_not_refunded() {
    let mut key = Key::default();
    key.call(0, "10 1s LEAKY COST 4");
    assert_eq!(key.adjust(0, "BY -4 AGO 0"), Some(6));
}

#[test]
fn a_turn_that_is_still_booked_is_not_refunded() {
    for algorithm in ["SLIDING", "FIXED", "TOKEN"] {
        let (mut key, policy) = (Key::default(), format!("10 1m {algorithm} AND 4 1s LEAKY"));
        key.call(0, &format!("{policy} COST 4"));
        assert_eq!(key.call(0, &format!("{policy} COST 3 MAXWAIT 5s")).wait, Wait::For(1000));
        key.adjust(0, "BY -100 AGO 0");
        assert_eq!(key.used(750), if algorithm == "TOKEN" { 4 } else { 3 }, "{algorithm}");
    }
}

#[test]
fn refunds_go_on_under_a_backlog_that_never_ends() {
    let (mut key, rule) = (Key::default(), "100 1s TOKEN COST 50 MAXWAIT 1h");
    let mut turns: Vec<_> = (0..6).map(|_| key.call(0, rule).wait.to_reply()).collect();
    for index in 2..200 {
        let now = turns[index];
        key.adjust(now, "BY -10 AGO 0");
        turns.push(now + key.call(now, rule).wait.to_reply());
    }
    let spacing = (turns[200] - turns[100]) / 100;
    assert!((400..=450).contains(&spacing), "net of refunds, a turn takes 400 ms, not {spacing}");
}
