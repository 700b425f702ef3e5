//! Which node serves a key, as learnt from a cluster's redirections.
//!
//! The `redis` crate's cluster connection is not used: it sends a command again when a connection
//! drops, which could charge twice, and it holds up every shard while one node is silent.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;
use redis::cluster_routing::Slot;

use super::node::Node;
use super::source::{Source, relocate};
use crate::{Error, Result};

pub(super) struct Routes {
    /// The nodes that the user named; at least one.
    seeds: Vec<Arc<Node>>,
    learnt: RwLock<Learnt>,
}

struct Learnt {
    nodes: Vec<Arc<Node>>,
    /// Stays empty outside a cluster.
    owners: HashMap<Slot, Arc<Node>>,
}

impl Routes {
    pub fn new(seeds: &[Source]) -> Self {
        let seeds: Vec<_> = seeds.iter().cloned().map(Node::new).collect();
        let learnt = RwLock::new(Learnt { nodes: seeds.clone(), owners: HashMap::new() });
        Self { seeds, learnt }
    }

    /// The key's last known owner, else a node that can name it.
    pub fn first_choice(&self, key: &[u8]) -> Arc<Node> {
        let owners = &self.learnt.read().owners;
        let owner = (!owners.is_empty()).then(|| owners.get(&Slot::for_key(key)));
        owner.flatten().unwrap_or(&self.seeds[0]).clone()
    }

    /// A node that can say who took over from those that `failed`.
    pub fn another(&self, failed: &[Arc<Node>]) -> Option<Arc<Node>> {
        let nodes = &self.learnt.read().nodes;
        let usable = |node: &&Arc<Node>| !node.is_down() && !is_among(node, failed);
        nodes.iter().find(usable).cloned()
    }

    /// The node at the `host:port` that `from` has named.
    pub fn node_at(&self, address: &str, from: &Node) -> Result<Arc<Node>> {
        let Source::Direct(from) = from.source() else {
            let advice = "the server is a cluster node: give its URL, or a cluster connection";
            return Err(Error::invalid(advice));
        };
        let info = address
            .rsplit_once(':')
            .and_then(|(host, port)| Some(relocate(from, host, port.parse().ok()?)))
            .ok_or_else(|| Error::Unexpected(format!("a redirection to {address}")))?;
        let nodes = &mut self.learnt.write().nodes;
        let known = nodes.iter().find(
            |node| matches!(node.source(), Source::Direct(known) if known.addr() == info.addr()),
        );
        Ok(known.cloned().unwrap_or_else(|| {
            let node = Node::new(Source::Direct(info));
            nodes.push(node.clone());
            node
        }))
    }

    pub fn learn(&self, key: &[u8], owner: &Arc<Node>) {
        let Learnt { nodes, owners } = &mut *self.learnt.write();
        let previous = owners.insert(Slot::for_key(key), owner.clone());
        if let Some(replaced) = previous.filter(|node| !Arc::ptr_eq(node, owner) && node.is_down())
        {
            owners.retain(|_, node| !Arc::ptr_eq(node, &replaced));
        }
        // Stop calling on a dead node that is neither a seed nor an owner.
        nodes.retain(|node| Arc::strong_count(node) > 1 || !node.is_down());
    }
}

pub(super) fn is_among(node: &Arc<Node>, nodes: &[Arc<Node>]) -> bool {
    nodes.iter().any(|other| Arc::ptr_eq(node, other))
}
