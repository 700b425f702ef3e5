//! `MAXWAIT`: turns booked ahead.

use fastrand::Rng;

use crate::support::{RATE_ALGORITHMS, check_writes_nothing, fullest_window, script, start};

#[test]
fn every_rate_algorithm_books_turns() {
    for algorithm in RATE_ALGORITHMS {
        let call = format!("RL.LIMIT k 1 1s {algorithm} MAXWAIT 2s NOW 0");
        script(format!(
            "{call} -> 1 1 0 0 1000
             {call} -> 1 1 0 1000 2000
             {call} -> 1 1 0 2000 3000
             {call} -> 0 1 0 1000 3000"
        ));
    }
}

#[test]
fn a_wait_that_is_too_long_is_denied_and_books_nothing() {
    let (_server, mut client) = start();
    client.check("RL.LIMIT k 1 10s NOW 0", "1 1 0 0 10000");
    check_writes_nothing(
        &mut client,
        "RL.LIMIT k 1 10s MAXWAIT 3s NOW 0 -> 0 1 0 7000 10000
         RL.LIMIT k 1 10s MAXWAIT 3s NOW 6999 -> 0 1 0 1 3001
         RL.LIMIT k 1 10s COST 2 MAXWAIT 1d NOW 0 -> 0 1 0 -1 10000",
    );
    client.check("RL.LIMIT k 1 10s MAXWAIT 3s NOW 7000", "1 1 0 3000 13000");
}

#[test]
fn a_booking_covers_the_whole_key() {
    script(
        "2 x RL.LIMIT k 1 10s MAXWAIT 10s NOW 0 -> 1 1 0 10000 20000
         RL.LIMIT k 100 1s TOKEN NOW 0 -> 0 100 0 10000 10000
         RL.ANALYTICS k NOW 4000 -> backlog_ms=6000 remaining=0
         RL.LIMIT k 100 1s TOKEN MAXWAIT 10s NOW 4000 -> 1 100 0 6000 6010
         RL.LIMIT k 100 1s TOKEN NOW 10000 -> 1 100 98 0 20",
    );
}

#[test]
fn every_rule_is_charged_as_of_the_turn() {
    script(
        "2 x RL.LIMIT k 1 10s AND 2 1m MAXWAIT 10s NOW 0 -> 1 * 0 10000 *
         RL.BLOCKINFO k 2 1m NOW 69999 -> used=1 reset_ms=1",
    );
}

#[test]
fn a_leaky_queue_counts_towards_the_wait_but_is_no_booking() {
    script(
        "2 x RL.LIMIT k 1 1s LEAKY BURST 9 NOW 0 -> 1 9 7 1000 2000
         RL.ANALYTICS k NOW 0 -> pending=2 backlog_ms=0 remaining=7
         RL.LIMIT k 1 1s LEAKY BURST 9 MAXWAIT 1999 NOW 0 -> 0 9 7 1 2000
         RL.LIMIT k 1 1s LEAKY BURST 9 MAXWAIT 2000 NOW 0 -> 1 9 6 2000 3000
         RL.LIMIT k 5 1m NOW 0 -> 1 5 4 0 60000",
    );
}

#[test]
fn it_waits_out_neither_a_block_nor_a_lease() {
    script(
        "RL.BLOCK blocked 1s NOW 0 -> 1000
         RL.LIMIT blocked 5 1s MAXWAIT 1h NOW 0 -> 0 5 0 1000 1000
         RL.LIMIT pool 1 1s CONCURRENT ID a NOW 0 -> 1 1 0 0 1000
         RL.LIMIT pool 1 1s CONCURRENT ID b MAXWAIT 1h NOW 0 -> 0 1 0 1000 1000",
    );
}

#[test]
fn a_booked_calls_lease_runs_from_now_until_a_window_after_its_turn() {
    script(
        "RL.LIMIT k 1 10s AND 5 1s CONCURRENT ID a NOW 0 -> 1 1 0 0 10000
         RL.LIMIT k 1 10s AND 5 1s CONCURRENT ID b MAXWAIT 10s NOW 0 -> 1 1 0 10000 20000
         RL.ANALYTICS k NOW 10999 -> pending=1
         RL.ANALYTICS k NOW 11000 -> pending=0",
    );
}

#[test]
fn a_reset_forgets_bookings() {
    script(
        "5 x RL.LIMIT k 1 10s MAXWAIT 1h NOW 0 -> 1 1 0 40000 50000
         RL.RESET k -> 1
         RL.LIMIT k 1 10s NOW 0 -> 1 1 0 0 10000",
    );
}

#[test]
fn judged_by_when_the_work_runs_turns_keep_their_order_and_the_limit() {
    let (_server, mut client) = start();
    let (mut random, mut now) = (Rng::with_seed(3), 0);
    let mut work = Vec::new();
    for _ in 0..1000 {
        now += random.i64(0..200);
        let (cost, patience) = (random.i64(1..=6), random.i64(0..3000));
        let call =
            format!("RL.LIMIT k 20 1s AND 90 5s TOKEN COST {cost} MAXWAIT {patience} NOW {now}");
        if let [1, _, _, wait, _] = client.run(call).ints()[..] {
            assert!(wait <= patience);
            work.push((now + wait, cost));
        }
    }
    assert!(work.is_sorted_by_key(|(turn, _)| turn));
    assert_eq!(fullest_window(&work, 1000), 20);
}
