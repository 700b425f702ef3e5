//! `kill -9`, and what the AOF and the RDB bring back.

use std::thread;
use std::time::Duration;

use ratelimit_harness::{Client, Server, wait_until};

use super::contents::{Contents, check_every_kind, store_every_kind};
use super::generator::Generator;
use super::traffic::{Acknowledged, Traffic};

const DURABLE: &str = "--appendonly yes --appendfsync always --auto-aof-rewrite-percentage 0";

/// No rewrite, and a rewrite to each of the two forms that an AOF's base can have.
const REWRITES: [Option<&str>; 3] = [None, Some("yes"), Some("no")];

fn rewrite_aof(client: &mut Client, rdb_preamble: Option<&str>) {
    let Some(rdb_preamble) = rdb_preamble else { return };
    client.check(format!("CONFIG SET aof-use-rdb-preamble {rdb_preamble}"), "OK");
    assert_eq!(client.run("BGREWRITEAOF").error(), None);
    wait_until("the rewrite", || {
        client.info_int("aof_rewrites") > 0 && client.info_int("aof_rewrite_in_progress") == 0
    });
    assert_eq!(client.info("aof_last_bgrewrite_status").unwrap(), "ok");
}

#[test]
fn no_acknowledged_charge_is_lost_or_counted_twice() {
    for rewrite in REWRITES {
        let mut server = Server::builder().args(DURABLE).start();
        store_every_kind(&mut server.client());
        let traffic = Traffic::start(&server, Acknowledged::ByTheServer);
        rewrite_aof(&mut server.client(), rewrite);
        traffic.let_run();
        server.restart();
        traffic.check_counted_by(&mut server.client());
        check_every_kind(&mut server.client());
    }
}

#[test]
fn the_aof_brings_back_the_same_bytes_and_expiry_times_without_the_module() {
    for (seed, rewrite) in (10..).zip(REWRITES) {
        let mut server = Server::builder().args(DURABLE).start();
        let (mut generator, mut client) = (Generator::new(seed), server.client());
        generator.run_valid(&mut client, 3000);
        rewrite_aof(&mut client, rewrite);
        generator.run_valid(&mut client, 2000);
        let before = Contents::of(&mut client);
        server.restart_as(Server::builder().args(DURABLE).without_module());
        before.check_held_by(&mut server.client());
    }
}

/// A partial write must find its key during the replay, though an earlier expiry time has passed.
#[test]
fn a_server_that_was_down_past_an_expiry_time_neither_revives_nor_damages_a_key() {
    let crashed = REWRITES.map(|rewrite| {
        let mut server = Server::builder().args(DURABLE).start();
        let mut client = server.client();
        for key in ["lapsing", "prolonged"] {
            client.pipeline((0..60).map(|id| format!("RL.LIMIT {key} 99 1s CONCURRENT ID {id}")));
        }
        client.check("RL.LIMIT short 99 1s TOKEN", "1 99 98 0 *");
        rewrite_aof(&mut client, rewrite);
        client.script(
            "5 x RL.LIMIT short 99 1s TOKEN -> 1 99 * 0 *
            RL.LIMIT lapsing 99 1s CONCURRENT ID last -> 1 99 * 0 *
            RL.LIMIT prolonged 99 1h CONCURRENT ID last -> 1 99 98 0 *
            RL.LIMIT prolonged 5 2h COST 3 -> 1 5 2 0 *",
        );
        server.kill();
        server
    });
    // The window, and the second by which a key may outlive it.
    thread::sleep(Duration::from_millis(2100));
    for mut server in crashed {
        server.restart();
        server.client().script(
            "EXISTS lapsing short -> 0
            RL.RELEASE prolonged last -> 1
            RL.LIMIT prolonged 5 2h -> 1 5 1 0 *",
        );
    }
}

#[test]
fn an_rdb_opens_without_the_module_and_decides_again_with_it() {
    let mut server = Server::start();
    let mut client = server.client();
    store_every_kind(&mut client);
    Generator::new(20).run_valid(&mut client, 3000);
    let before = Contents::of(&mut client);
    client.check("SAVE", "OK");

    server.restart_as(Server::builder().without_module());
    before.check_held_by(&mut server.client());
    server.client().check("SAVE", "OK");
    server.restart_as(Server::builder());
    check_every_kind(&mut server.client());
}
