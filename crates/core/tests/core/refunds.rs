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
fn an_early_time_reaches_no_charge_of_a_later_spell() {
    for rule in ["10 10s TOKEN", "10 10s FIXED ALIGN FIRST"] {
        let mut key = Key::default();
        key.call(4900, &format!("{rule} COST 5"));
        assert_eq!(key.adjust(5000, &format!("{rule} BY -5 AGO 103")), Some(10), "{rule}");
        assert_eq!(key.adjust(5050, "BY -5 AGO 1"), None, "{rule} is no longer in use");
        key.call(5100, &format!("{rule} COST 10"));
        assert_eq!(key.adjust(5100, "BY -5 AGO 200"), Some(0), "{rule}");
        assert_eq!(key.adjust(5100, "BY -5 AGO 3"), Some(5), "{rule}");
    }
}

#[test]
fn a_slower_rate_does_not_revive_a_drained_charge() {
    let mut key = Key::default();
    key.call(0, "1000 1s TOKEN COST 10");
    key.call(100, "10 1s TOKEN COST 10");
    assert_eq!(key.adjust(100, "BY -10 AGO 100"), Some(0));
}

#[test]
fn token_refunds_a_booked_call_once_its_turn_has_come() {
    let mut key = Key::default();
    key.call(0, "1 5s");
    assert_eq!(key.call(10, "1 5s AND 1 1s TOKEN MAXWAIT 1m").wait, Wait::For(4990));
    assert_eq!(key.adjust(5100, "1 1s TOKEN BY -1 AGO 5092"), Some(1));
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
