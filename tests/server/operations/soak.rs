//! The long runs, for `make soak`. `--nocapture` shows their figures.

use ratelimit_harness::{Client, Server, wait_until};

use super::bad_input::{check_damage_is_contained, check_mistyping_is_harmless};
use super::generator::Generator;
use super::replicas::check_replica_follows;
use super::upgrades::reload;
use super::waiter::start_waiter;
use crate::support::start;

const MILLION: i64 = 1_000_000;

/// Creates `count` keys that are all there at once, and waits until they have expired.
/// Returns the memory that was in use at the peak.
fn fill_and_drain(client: &mut Client, count: i64) -> i64 {
    const BATCH: i64 = 10_000;
    let fill = "local algorithms = {'SLIDING', 'FIXED', 'TOKEN', 'LEAKY', 'CONCURRENT'}
        for n = tonumber(ARGV[1]), ARGV[1] + ARGV[2] - 1 do
            redis.call('RL.LIMIT', 'user:' .. n, 10, '1s', algorithms[n % 5 + 1], 'ID', 'holder')
        end";
    client.check("DEBUG SET-ACTIVE-EXPIRE 0", "OK");
    for first in (0..count).step_by(BATCH as usize) {
        let reply = client.run_args(&["EVAL", fill, "0", &first.to_string(), &BATCH.to_string()]);
        assert_eq!(reply.error(), None);
    }
    client.check("DBSIZE", count.to_string());
    let peak = client.info_int("used_memory");
    client.check("DEBUG SET-ACTIVE-EXPIRE 1", "OK");
    for left in (0..10).rev().map(|tenths| count * tenths / 10) {
        wait_until("keys to expire", || client.run("DBSIZE").int() <= left);
    }
    peak
}

#[test]
#[ignore = "long: make soak"]
fn ten_million_keys_give_their_memory_back() {
    let server = Server::builder().args("--active-expire-effort 10 --slowlog-max-len 0").start();
    let mut client = server.client();
    let before = client.info_int("used_memory");
    let peak = fill_and_drain(&mut client, 10 * MILLION);
    // The server shrinks its own tables in the background, and keeps the script and its statistics.
    wait_until("the memory to come back", || client.info_int("used_memory") < before + MILLION / 2);
    println!(
        "used_memory: {before} before, {peak} at the peak, {}",
        client.info_int("used_memory")
    );
}

#[test]
#[ignore = "long: make soak"]
fn a_million_mistyped_commands_are_harmless() {
    let (_server, mut client) = start();
    check_mistyping_is_harmless(&mut client, 50, MILLION as usize);
}

#[test]
#[ignore = "long: make soak"]
fn a_replica_follows_a_million_commands() {
    check_replica_follows(51, 500);
}

/// Valgrind sees into the heap only if the server uses `malloc`, not a jemalloc of its own.
#[test]
#[ignore = "long: make soak"]
fn valgrind_finds_no_error_or_leak_in_the_module() {
    let valgrind = "valgrind --leak-check=full --show-leak-kinds=definite \
        --errors-for-leak-kinds=definite --keep-debuginfo=yes --num-callers=40";
    let mut server = Server::builder().wrapper(valgrind).args("--appendonly yes").start();
    let mut client = server.client();
    check_damage_is_contained(&mut client, 52, 2000);
    reload(&mut client);
    check_mistyping_is_harmless(&mut client, 53, 30_000);
    client.check("FLUSHALL", "OK");
    Generator::new(54).run_valid(&mut client, 30_000);

    drop(start_waiter(&server));
    wait_until("the waiter to go", || client.info_int("blocked_clients") == 0);
    client.check("CONFIG SET ratelimit.tracked-keys 100 ratelimit.namespaces 'a b'", "OK");
    client.check("CONFIG GET ratelimit.namespaces", "ratelimit.namespaces 'a b'");
    client.check("MODULE UNLOAD ratelimit", "OK");
    assert!(server.shut_down().success());

    let log = server.log();
    let summary =
        log.lines().filter(|line| line.contains("SUMMARY: ") || line.contains("heap usage"));
    println!("{}", summary.collect::<Vec<_>>().join("\n"));
    assert!(log.contains("ERROR SUMMARY"), "valgrind did not finish:\n{log}");
    let in_module = |line: &str| line.contains(" 0x") && line.contains("ratelimit");
    assert!(!log.lines().any(in_module), "{log}");
}
