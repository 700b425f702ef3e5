//! A replica that takes over under traffic decides as its primary would have.

use ratelimit_harness::{Client, Cluster, SentinelGroup, Server, wait_until};

use super::contents::{check_every_kind, store_every_kind};
use super::traffic::{Acknowledged, Traffic};
use super::waiter::{has_booked_turn, start_waiter};

const SHARDS: usize = 3;

/// A cluster with every kind of state, and the index of the primary that holds it.
fn start_cluster() -> (Cluster, usize) {
    let node = Server::builder().args("--cluster-replica-validity-factor 0");
    let cluster = Cluster::start_with_replicas(node, SHARDS);
    let primary = cluster.owner_index("{t}");
    store_every_kind(&mut cluster.nodes[primary].client());
    cluster.nodes[SHARDS + primary].catch_up_with(&cluster.nodes[primary]);
    (cluster, primary)
}

fn wait_for_promotion(replica: &mut Client) {
    wait_until("the replica's promotion", || replica.info("role").unwrap() == "master");
}

#[test]
fn sentinel_replaces_a_killed_primary_and_keeps_all_that_the_replica_acknowledged() {
    let mut group = SentinelGroup::start(Server::builder());
    store_every_kind(&mut group.primary().client());
    let traffic = Traffic::start(group.primary(), Acknowledged::ByAReplica);
    let mut promoted = group.kill_primary().client();
    wait_for_promotion(&mut promoted);
    traffic.check_counted_by(&mut promoted);
    check_every_kind(&mut promoted);
}

#[test]
fn a_cluster_replaces_a_killed_primary_and_keeps_all_that_the_replica_acknowledged() {
    let (mut cluster, primary) = start_cluster();
    let traffic = Traffic::start(&cluster.nodes[primary], Acknowledged::ByAReplica);
    cluster.nodes[primary].kill();

    // Short only while it is needed: on a busy machine it would fail healthy nodes too.
    let set_node_timeout = |millis| {
        for (_, node) in cluster.nodes.iter().enumerate().filter(|(index, _)| *index != primary) {
            node.client().check(format!("CONFIG SET cluster-node-timeout {millis}"), "OK");
        }
    };
    let mut promoted = cluster.nodes[SHARDS + primary].client();
    set_node_timeout(2000);
    wait_for_promotion(&mut promoted);
    set_node_timeout(15_000);
    wait_until("the cluster to recover", || promoted.run("EXISTS {t}usage").matches("1"));
    traffic.check_counted_by(&mut promoted);
    check_every_kind(&mut promoted);
}

#[test]
fn a_planned_cluster_failover_loses_nothing_and_allows_no_waiter_early() {
    let (cluster, primary) = start_cluster();
    let mut waiter = start_waiter(&cluster.nodes[primary]);
    let traffic = Traffic::start(&cluster.nodes[primary], Acknowledged::ByTheServer);

    let mut promoted = cluster.nodes[SHARDS + primary].client();
    promoted.check("CLUSTER FAILOVER", "OK");
    wait_for_promotion(&mut promoted);
    traffic.check_counted_by(&mut promoted);
    check_every_kind(&mut promoted);
    assert!(waiter.try_receive().map_or(true, |reply| reply.error().is_some()));
    assert!(has_booked_turn(&mut promoted));
}
