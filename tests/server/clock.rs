//! The server's clock, and clocks that step.

use ratelimit_harness::wait_until;

use crate::support::{check_writes_nothing, script, start};

#[test]
fn a_call_is_judged_at_the_servers_time() {
    let (_server, mut client) = start();
    let before = client.now_ms();
    let now = client.run("RL.LIMIT k 1 1h VERBOSE")["now_ms"].int();
    assert!((before..=client.now_ms()).contains(&now));
}

#[test]
fn a_decision_does_not_depend_on_the_key_having_expired() {
    let (_server, mut client) = start();
    let start = client.now_ms();
    client.pipeline(["RL.LIMIT k 1 200ms", "PERSIST k"]);
    wait_until("the window to pass", || client.run("RL.LIMIT k 1 200ms")[0].int() == 1);
    assert!(client.now_ms() >= start + 200);
}

#[test]
fn time_stands_still_while_the_clock_is_up_to_a_minute_behind() {
    let (_server, mut client) = start();
    client.script(
        "RL.LIMIT k 2 10s NOW 100000 -> 1 2 1 0 10000
         RL.LIMIT k 2 10s NOW 95000 -> 1 2 0 0 15000",
    );
    check_writes_nothing(
        &mut client,
        "RL.LIMIT k 2 10s NOW 40000 -> 0 2 0 70000 70000
         RL.LIMIT k 2 10s NOW 109999 -> 0 2 0 1 1",
    );
    client.check("RL.LIMIT k 2 10s NOW 110000", "1 2 1 0 10000");
}

#[test]
fn further_behind_every_stored_time_shifts_back() {
    script(
        "RL.LIMIT sliding 2 10s NOW 96000 -> 1 2 1 0 10000
         RL.LIMIT sliding 2 10s NOW 100000 -> 1 2 0 0 10000
         RL.LIMIT sliding 2 10s NOW 39999 -> 0 2 0 6000 10000
         RL.LIMIT sliding 2 10s NOW 45999 -> 1 2 0 0 10000

         RL.LIMIT fixed 1 1m FIXED NOW 650000 -> 1 1 0 0 10000
         RL.LIMIT fixed 1 1m FIXED NOW 5000 -> 0 1 0 10000 10000
         RL.LIMIT fixed 1 1m FIXED NOW 14999 -> 0 1 0 1 1
         RL.LIMIT fixed 1 1m FIXED NOW 15000 -> 1 1 0 0 45000

         RL.LIMIT token 1 10s TOKEN NOW 650000 -> 1 1 0 0 10000
         RL.LIMIT token 1 10s TOKEN NOW 0 -> 0 1 0 10000 10000

         RL.LIMIT lease 1 10s CONCURRENT ID a NOW 650000 -> 1 1 0 0 10000
         RL.LIMIT lease 1 10s CONCURRENT ID b NOW 0 -> 0 1 0 10000 10000
         RL.LIMIT lease 1 10s CONCURRENT ID b NOW 10000 -> 1 1 0 0 10000

         RL.BLOCK blocked 10s NOW 650000 -> 10000
         RL.LIMIT blocked 1 1s NOW 0 -> 0 1 0 10000 10000
         RL.LIMIT blocked 1 1s NOW 10000 -> 1 1 0 0 1000

         2 x RL.LIMIT booked 1 10s MAXWAIT 10s NOW 650000 -> 1 1 0 10000 20000
         RL.LIMIT booked 1 10s NOW 0 -> 0 1 0 20000 20000

         RL.CIRCUIT circuit FAILURE THRESHOLD 1 NOW 650000 -> state=open wait_ms=30000
         RL.CIRCUIT circuit CHECK THRESHOLD 1 NOW 0 -> state=open wait_ms=30000
         RL.CIRCUIT circuit CHECK THRESHOLD 1 NOW 30000 -> state=half-open allowed=1",
    );
}

#[test]
fn a_booking_far_ahead_is_not_taken_for_a_clock_that_stepped_back() {
    script(
        "2 x RL.LIMIT k 1 1h MAXWAIT 1d NOW 0 -> 1 1 0 3600000 7200000
         RL.LIMIT k 1 1h NOW 1000 -> 0 1 0 7199000 7199000",
    );
}
