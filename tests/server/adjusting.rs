//! `RL.ADJUST`: settling an estimate.

use crate::support::{RATE_ALGORITHMS, check_writes_nothing, script, start};

#[test]
fn a_charge_goes_into_debt_and_counts_each_time_it_is_sent() {
    for algorithm in RATE_ALGORITHMS {
        script(format!(
            "RL.ADJUST k 10 10s {algorithm} BY 7 NOW 0 -> 3
             RL.ADJUST k 10 10s {algorithm} BY 7 AGO 1h NOW 0 -> 0
             RL.BLOCKINFO k NOW 0 -> allowed=0 reason=limit used=14 remaining=0"
        ));
    }
}

#[test]
fn a_buckets_debt_is_paid_off_at_its_rate() {
    script(
        "RL.ADJUST k 10 10s TOKEN BY 25 NOW 0 -> 0
         RL.LIMIT k 10 10s TOKEN NOW 0 -> 0 10 0 16000 25000
         RL.LIMIT k 10 10s TOKEN NOW 16000 -> 1 10 0 0 10000",
    );
}

#[test]
fn no_block_refuses_it_and_it_starts_no_penalty() {
    script(
        "RL.BLOCK blocked FOREVER -> -1
         RL.ADJUST blocked 10 1m BY 4 NOW 0 -> *
         RL.ADJUST blocked BY -1 AGO 0 NOW 0 -> *
         RL.BLOCKINFO blocked NOW 0 -> reason=block used=3
         2 x RL.ADJUST k 1 1m PENALTY 1h BY 5 NOW 0 -> 0
         RL.BLOCKINFO k NOW 0 -> reason=limit block_ms=0 strikes=0",
    );
}

#[test]
fn it_replies_with_the_fewest_units_left_and_leaves_leases_alone() {
    script(
        "RL.LIMIT k 100 1m AND 50 1h AND 10 1m CONCURRENT ID a COST 10 NOW 0 -> 1 10 0 0 60000
         RL.ADJUST k 100 1m AND 50 1h AND 10 1m CONCURRENT BY 5 NOW 0 -> 35
         RL.ADJUST k BY -7 AGO 0 NOW 0 -> 42
         RL.ANALYTICS k NOW 0 -> pending=10
         RL.ADJUST k 100 1m BY -3 AGO 0 NOW 0 -> 95
         RL.BLOCKINFO k 50 1h NOW 0 -> used=8
         RL.ADJUST k 10 1m CONCURRENT BY 1 NOW 0 -> nil",
    );
}

#[test]
fn it_uses_a_stored_policy() {
    script(
        "RL.SETPOLICY k 100 1m -> OK
         RL.ADJUST k BY 30 NOW 0 -> 70
         RL.ADJUST k 5 1s BY 30 NOW 0 -> 40",
    );
}

#[test]
fn a_refund_stops_at_zero_and_creates_no_key() {
    for algorithm in ["SLIDING", "FIXED", "FIXED ALIGN FIRST", "TOKEN"] {
        let (_server, mut client) = start();
        let rule = format!("k 10 10s {algorithm}");
        check_writes_nothing(
            &mut client,
            format!("RL.ADJUST {rule} BY -5 AGO 0 NOW 0 -> *\nRL.ADJUST {rule} BY 0 NOW 0 -> *"),
        );
        client.script(format!(
            "RL.LIMIT {rule} COST 4 NOW 0 -> 1 10 6 0 *
             RL.ADJUST {rule} BY -100 AGO 1 NOW 1 -> 10
             11 x RL.LIMIT {rule} NOW 1 -> 0 10 0 * *
             RL.BLOCKINFO k NOW 1 -> used=10"
        ));
    }
}

#[test]
fn a_sliding_refund_takes_the_newest_charges_up_to_its_time_then_the_oldest_after() {
    script(
        "RL.LIMIT k 20 10s COST 2 NOW 1000 -> 1 20 18 0 10000
         RL.LIMIT k 20 10s COST 3 NOW 2000 -> 1 20 15 0 10000
         RL.LIMIT k 20 10s COST 4 NOW 3000 -> 1 20 11 0 10000
         RL.LIMIT k 20 10s COST 5 NOW 4000 -> 1 20 6 0 10000
         RL.ADJUST k BY -4 AGO 2500 NOW 5000 -> 10
         RL.BLOCKINFO k NOW 11000 -> used=9
         RL.ADJUST k BY -3 AGO 2500 NOW 5000 -> 13
         RL.BLOCKINFO k NOW 12999 -> used=7
         RL.BLOCKINFO k NOW 13000 -> used=5",
    );
}

#[test]
fn a_charge_that_has_left_its_window_refunds_nothing() {
    for algorithm in ["SLIDING", "FIXED", "FIXED ALIGN FIRST"] {
        script(format!(
            "RL.LIMIT k 10 10s {algorithm} COST 5 NOW 0 -> 1 10 5 0 10000
             RL.LIMIT k 10 10s {algorithm} COST 5 NOW 10000 -> 1 10 5 0 10000
             RL.ADJUST k BY -5 AGO 11s NOW 11000 -> 5"
        ));
    }
}

#[test]
fn a_refund_finds_the_charge_that_came_just_after_its_time() {
    for algorithm in ["SLIDING", "TOKEN", "FIXED ALIGN FIRST"] {
        script(format!(
            "RL.LIMIT k 10 1h {algorithm} COST 8 NOW 1003 -> 1 10 2 0 *
             RL.ADJUST k BY -5 AGO 500 NOW 1500 -> 7"
        ));
    }
}

#[test]
fn a_bucket_returns_units_unless_it_has_been_full_since() {
    script(
        "RL.LIMIT a 10 10s TOKEN COST 10 NOW 0 -> 1 10 0 0 10000
         RL.ADJUST a BY -4 AGO 1s NOW 1000 -> 5
         RL.LIMIT a 10 10s TOKEN COST 5 NOW 1000 -> 1 10 0 0 10000

         RL.LIMIT b 10 10s TOKEN COST 4 NOW 0 -> 1 10 6 0 4000
         RL.LIMIT b 10 10s TOKEN COST 10 NOW 5000 -> 1 10 0 0 10000
         RL.ADJUST b BY -4 AGO 5s NOW 5000 -> 0",
    );
}

#[test]
fn leaky_places_and_booked_turns_are_not_refunded() {
    script(
        "RL.LIMIT queue 10 10s LEAKY COST 6 NOW 0 -> 1 10 4 0 6000
         RL.ADJUST queue BY -6 AGO 0 NOW 0 -> *
         RL.LIMIT queue 10 10s LEAKY NOW 0 -> 1 10 3 6000 7000

         2 x RL.LIMIT k 5 10s COST 5 MAXWAIT 10s NOW 0 -> 1 5 0 10000 20000
         RL.ADJUST k BY -10 AGO 0 NOW 0 -> *
         RL.LIMIT k 5 10s NOW 10000 -> 0 5 0 10000 10000",
    );
}
