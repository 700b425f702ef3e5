//! Penalties, `RL.BLOCK` and `RL.UNBLOCK`.

use crate::support::{check_writes_nothing, script, start};

#[test]
fn without_upto_every_offence_blocks_for_the_same_time() {
    script(
        "RL.LIMIT k 1 1s PENALTY 1m NOW 0 -> 1 1 0 0 1000
         RL.LIMIT k 1 1s PENALTY 1m VERBOSE NOW 0 -> allowed=0 reason=limit wait_ms=60000 block_ms=60000
         RL.LIMIT k 1 1s PENALTY 1m VERBOSE NOW 1 -> allowed=0 reason=block wait_ms=59999
         2 x RL.LIMIT k 1 1s PENALTY 1m NOW 60000 -> 0 1 0 60000 60000",
    );
}

#[test]
fn blocks_double_up_to_the_cap_and_are_forgotten_that_long_after_the_last() {
    let (_server, mut client) = start();
    let offend = |now, block| {
        format!("2 x RL.LIMIT k 1 1s PENALTY 10s UPTO 50s NOW {now} -> 0 1 0 {block} {block}")
    };
    let mut now = 0;
    for block in [10_000, 20_000, 40_000, 50_000, 50_000] {
        client.script(offend(now, block));
        now += block;
    }
    client.check(format!("RL.BLOCKINFO k NOW {}", now + 49_999), "allowed=1 strikes=5");
    client.check(format!("RL.BLOCKINFO k NOW {}", now + 50_000), "allowed=1 strikes=0");
    client.script(offend(now + 50_000, 10_000));
}

#[test]
fn only_a_refusal_of_a_real_cost_that_would_fit_later_is_an_offence() {
    let (_server, mut client) = start();
    client.check("RL.LIMIT k 1 1s PENALTY 1h NOW 0", "1 1 0 0 1000");
    check_writes_nothing(
        &mut client,
        "RL.LIMIT k 1 1s PENALTY 1h COST 0 NOW 0 -> 0 1 0 1000 1000
         RL.LIMIT k 1 1s PENALTY 1h COST 2 NOW 0 -> 0 1 0 -1 1000",
    );
    client.check("RL.LIMIT k 1 1s PENALTY 1h MAXWAIT 1s NOW 0", "1 1 0 1000 2000");
}

#[test]
fn knocking_during_or_after_a_block_writes_nothing() {
    let (_server, mut client) = start();
    client.script("2 x RL.LIMIT k 1 10m PENALTY 1m UPTO 1h NOW 0 -> 0 1 0 600000 600000");
    check_writes_nothing(
        &mut client,
        "100 x RL.LIMIT k 1 10m PENALTY 1m UPTO 1h NOW 30000 -> 0 1 0 570000 570000
         RL.BLOCKINFO k NOW 30000 -> reason=block block_ms=30000 wait_ms=570000 strikes=1
         100 x RL.LIMIT k 1 10m PENALTY 1m UPTO 1h NOW 60000 -> 0 1 0 540000 540000
         RL.BLOCKINFO k NOW 60000 -> reason=limit block_ms=0 strikes=1",
    );
}

#[test]
fn a_block_covers_the_whole_key() {
    script(
        "2 x RL.LIMIT k 1 1s PENALTY 1m NOW 0 -> 0 1 0 60000 60000
         RL.LIMIT k 100 1h TOKEN NOW 0 -> 0 100 0 60000 60000
         RL.LIMIT k 100 1h TOKEN COST 0 NOW 59999 -> 0 100 0 1 1
         RL.LIMIT k 100 1h TOKEN NOW 60000 -> 1 100 99 0 36000",
    );
}

#[test]
fn a_block_is_never_shortened() {
    script(
        "RL.BLOCK k 1m NOW 0 -> 60000
         RL.BLOCK k 1s NOW 10000 -> 50000
         RL.BLOCK k 2m NOW 10000 -> 120000
         RL.BLOCKINFO k NOW 20000 -> allowed=0 reason=block block_ms=110000 wait_ms=110000 limit=nil
         RL.BLOCK k forever NOW 20000 -> -1
         RL.BLOCKINFO k NOW 20000 -> allowed=0 block_ms=-1 wait_ms=-1

         2 x RL.LIMIT offender 1 1s PENALTY 1h NOW 0 -> 0 1 0 3600000 3600000
         RL.BLOCK offender 1s NOW 0 -> 3600000",
    );
}

#[test]
fn unblock_lifts_any_block_forgets_offences_and_keeps_usage() {
    script(
        "3 x RL.LIMIT k 2 10s PENALTY 1m UPTO 1h NOW 0 -> 0 2 0 60000 60000
         RL.BLOCK k FOREVER NOW 0 -> -1
         RL.UNBLOCK k NOW 1000 -> 1
         RL.BLOCKINFO k NOW 1000 -> reason=limit wait_ms=9000 block_ms=0 strikes=0 used=2
         RL.UNBLOCK k NOW 1000 -> 0
         3 x RL.LIMIT k 2 10s PENALTY 1m UPTO 1h NOW 10000 -> 0 2 0 60000 60000
         RL.UNBLOCK k NOW 70000 -> 0
         RL.BLOCKINFO k NOW 70000 -> allowed=1 strikes=0",
    );
}

#[test]
fn reset_clears_a_penalty_and_keeps_an_operators_block() {
    let (_server, mut client) = start();
    client.script(
        "2 x RL.LIMIT k 1 1h PENALTY 1w UPTO 2w -> 0 1 0 604800000 604800000
         RL.BLOCK k 1d -> *
         RL.RESET k -> 1",
    );
    let info = client.check("RL.BLOCKINFO k", "reason=block strikes=0 used=nil");
    assert!((86_000_000..=86_400_000).contains(&info["block_ms"].int()), "{info}");
}

#[test]
fn reset_keeps_a_block_that_was_set_under_now() {
    script(
        "RL.BLOCK k 1m NOW 0 -> 60000
         RL.RESET k -> 1
         RL.LIMIT k 5 1s NOW 1000 -> 0 5 0 59000 59000",
    );
}
