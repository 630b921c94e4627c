//! Restarting one validator after another, as an upgrade does.

use bytes::Bytes;
use quorate::api::json::{BatchQuery, batch};
use quorate_core::Digest;

use crate::cluster::{ALL, Cluster};
use crate::harness::eventually;
use crate::traffic::GENTLE;

/// Has `node` take in a burst that nobody will send again.
fn submit_once(cluster: &Cluster, node: usize) -> Vec<Digest> {
    let burst: Vec<_> = (0..16).map(|_| cluster.traffic.transaction(8_000)).collect();
    let body = Bytes::from(batch::join(&burst));
    let submit = cluster.network.client(node).submit_batch(body, BatchQuery::default());
    let reply = cluster.block_on(submit).unwrap();
    assert_eq!(reply.pending + reply.committed, burst.len(), "{reply:?}");
    burst.iter().map(|transaction| Digest::of(transaction)).collect()
}

#[test]
fn a_rolling_restart_under_load_loses_nothing() {
    let mut cluster = Cluster::new();
    let _load = cluster.load(GENTLE);
    for node in ALL {
        let accepted = submit_once(&cluster, node);
        cluster.stop(node);
        // This takes the vote of the node that was restarted last.
        cluster.progress(3);
        let other = cluster.network.client((node + 1) % ALL.len());
        for id in accepted {
            eventually("the commit of what a node accepted just before it stopped", || {
                let reply = cluster.block_on(other.transaction(id));
                reply
                    .inspect(|reply| cluster.traffic.note(reply))
                    .is_ok_and(|it| it.height.is_some())
            });
        }
        cluster.start_all();
    }
    cluster.audit(&[]);
}
