//! What each algorithm promises.

use fastrand::Rng;

use crate::support::{RATE_ALGORITHMS, allowed, fullest_window, script, start};

#[test]
fn the_first_call_on_the_real_clock_reads_as_the_readme_says() {
    script("RL.LIMIT ns:user 100 3600000 -> 1 100 99 0 3600000");
}

#[test]
fn a_sliding_window_is_exact_up_to_128() {
    let (_server, mut client) = start();
    let call = |now| format!("RL.LIMIT k 128 1h NOW {now}");
    client.pipeline((0..128).map(call));
    for charge in 0..128 {
        client.check(call(3_600_000 + charge), "1 128 0 0 3600000");
        client.check(call(3_600_000 + charge), "0 128 0 * 3600000");
    }
}

#[test]
fn a_large_sliding_window_is_never_early_at_most_one_percent_late_and_small() {
    const LIMIT: i64 = 1000;
    const WINDOW: i64 = 100_000;
    let (_server, mut client) = start();
    let (mut random, mut now) = (Rng::with_seed(1), 0);
    let mut charges = Vec::new();
    for _ in 0..60 {
        let times = Vec::from_iter((0..100).map(|_| {
            now += random.i64(0..120);
            now
        }));
        let calls = times.iter().map(|now| format!("RL.LIMIT k {LIMIT} {WINDOW} NOW {now}"));
        for (&time, decision) in times.iter().zip(client.pipeline(calls)) {
            if decision[0].int() == 1 {
                charges.push((time, 1));
            } else {
                let (limit_ago, _) = charges[charges.len() - LIMIT as usize];
                assert!(time < limit_ago + WINDOW + WINDOW / 100, "denied at {time}");
            }
        }
        assert!(client.run("STRLEN k").int() <= 2048);
    }
    assert_eq!(fullest_window(&charges, WINDOW), LIMIT);
}

#[test]
fn a_denied_call_fails_just_before_its_wait_and_passes_at_it() {
    let (_server, mut client) = start();
    let mut random = Rng::with_seed(2);
    let single = RATE_ALGORITHMS.map(|algorithm| format!("7 997 {algorithm}"));
    let several = ["7 997 AND 20 4001 TOKEN AND 30 7001 FIXED", "7 997 PENALTY 300 UPTO 2s"];
    for policy in single.iter().map(String::as_str).chain(several) {
        let (mut now, mut denials) = (0, 0);
        while denials < 30 {
            now += random.i64(0..100);
            let cost = random.i64(1..=5);
            let call = |now| format!("RL.LIMIT '{policy}' {policy} COST {cost} NOW {now}");
            let decision = client.run(call(now));
            if decision[0].int() == 0 {
                denials += 1;
                now += decision[3].int();
                client.check(call(now - 1), "0 * * 1 *");
                client.check(call(now), "1 * * * *");
            }
        }
    }
}

#[test]
fn a_fixed_window_from_the_first_charge_opens_with_the_next_charge() {
    script(
        "RL.LIMIT k 1 1m FIXED ALIGN FIRST COST 0 NOW 1000 -> 1 1 1 0 0
         RL.LIMIT k 1 1m FIXED ALIGN FIRST NOW 5000 -> 1 1 0 0 60000
         RL.LIMIT k 1 1m FIXED ALIGN FIRST NOW 64999 -> 0 1 0 1 1
         RL.LIMIT k 1 1m FIXED ALIGN FIRST NOW 100000 -> 1 1 0 0 60000",
    );
}

#[test]
fn a_token_bucket_neither_loses_nor_gains_a_fraction() {
    let (_server, mut client) = start();
    let call = |now| format!("RL.LIMIT k 3 1s TOKEN NOW {now}");
    let decisions = client.pipeline((0..=30_000).step_by(30).map(call));
    assert_eq!(allowed(&decisions), 3 + 90);
}

#[test]
fn a_token_bucket_holds_no_more_than_its_burst() {
    script(
        "RL.LIMIT k 10 1s TOKEN BURST 2 NOW 0 -> 1 2 1 0 100
         RL.LIMIT k 10 1s TOKEN BURST 2 COST 3 NOW 50000 -> 0 2 2 -1 0
         3 x RL.LIMIT k 10 1s TOKEN BURST 2 NOW 50000 -> 0 2 0 100 200",
    );
}

#[test]
fn a_leaky_queue_delays_a_call_by_the_units_ahead_of_it() {
    script(
        "RL.LIMIT k 3 1s LEAKY BURST 10 COST 4 NOW 0 -> 1 10 6 0 1334
         RL.LIMIT k 3 1s LEAKY BURST 10 COST 2 NOW 0 -> 1 10 4 1334 2000
         RL.LIMIT k 3 1s LEAKY BURST 10 COST 5 NOW 0 -> 0 10 4 334 2000
         RL.LIMIT k 3 1s LEAKY BURST 10 NOW 2000 -> 1 10 9 0 334",
    );
}

#[test]
fn other_rules_count_a_queued_call_when_it_is_admitted() {
    script(
        "RL.LIMIT k 1 1s LEAKY BURST 5 AND 2 10s NOW 0 -> 1 2 1 0 10000
         RL.LIMIT k 1 1s LEAKY BURST 5 AND 2 10s NOW 0 -> 1 2 0 1000 10000
         RL.LIMIT k 1 1s LEAKY BURST 5 AND 2 10s NOW 9999 -> 0 2 0 1 1",
    );
}

#[test]
fn a_cost_of_zero_is_judged_as_one_and_charged_nothing() {
    for algorithm in RATE_ALGORITHMS {
        script(format!(
            "RL.LIMIT k 2 10s {algorithm} NOW 0 -> 1 2 1 0 *
             5 x RL.LIMIT k 2 10s {algorithm} COST 0 NOW 0 -> 1 2 1 * *
             RL.LIMIT k 2 10s {algorithm} NOW 0 -> 1 2 0 * 10000
             RL.LIMIT k 2 10s {algorithm} COST 0 NOW 0 -> 0 2 0 * 10000"
        ));
    }
}
