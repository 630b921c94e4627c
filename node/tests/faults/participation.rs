//! Each validator's record, through outages and restarts.

use std::fs;

use quorate::api::json::{ParticipationQuery, ParticipationReply};
use quorate::home::Mode;

use crate::cluster::Cluster;
use crate::harness::eventually;

fn record(cluster: &Cluster, node: usize) -> ParticipationReply {
    let query = ParticipationQuery::default();
    cluster.ask(node, async |client| client.participation(query).await).unwrap()
}

#[test]
fn the_record_shows_a_validator_that_is_down() {
    let mut cluster = Cluster::new();
    cluster.stop(3);
    let height = cluster.commit(0, 12);
    cluster.kill(&[0]);
    cluster.network.start(0).unwrap();
    for node in 0..3 {
        eventually("the last block", || record(&cluster, node).height == height);
        let epoch = record(&cluster, node).epochs.remove(0);
        let [honest @ .., absent] = epoch.validators.as_slice() else { panic!("{epoch:?}") };
        assert_eq!((absent.proposed, absent.votes), (0, 0));
        assert!(absent.missed >= 3 && epoch.certificates > 0, "{epoch:?}");
        assert!(honest.iter().all(|it| it.votes == epoch.certificates), "{epoch:?}");
        assert_eq!(honest.iter().map(|it| it.proposed).sum::<u64>(), height);
        let mut turns: Vec<_> = epoch.validators.iter().map(|it| it.proposed + it.missed).collect();
        for height in 1..=height {
            let block = cluster.ask(node, async |client| client.block(height).await).unwrap();
            let (proposer, certificate) =
                (block.header.unwrap().proposer, block.certificate.unwrap());
            let leader = certificate.view % 4;
            let proposed_again = certificate.height == height && leader != u64::from(proposer);
            turns[leader as usize] += u64::from(proposed_again);
        }
        // Every validator has had as many turns as any other, give or take the last.
        assert!(turns.iter().max().unwrap() - turns.iter().min().unwrap() <= 1, "{turns:?}");
    }
    let shown =
        cluster.sandbox.json(&format!("ops participation --node {}", cluster.network.url(1)));
    assert_eq!(shown["epochs"][0]["blocks"], height);
}

#[test]
fn the_record_keeps_sixteen_epochs_and_is_rebuilt_the_same() {
    let mut cluster = Cluster::shaped(|testnet| {
        (testnet.mode, testnet.validators) = (Mode::Npos, 1);
        let rules = &mut testnet.staking;
        (rules.epoch_blocks, rules.heartbeat_ms, rules.min_fee) = (4, 0, 0);
    });
    assert_eq!(cluster.commit(0, 4 * 17 + 1), 69);
    let kept = record(&cluster, 0);
    let shown = kept.epochs.iter().map(|it| (it.epoch, it.first_height, it.validators[0].proposed));
    let whole = (2..17).rev().map(|epoch| (epoch, 4 * epoch + 1, 4));
    assert!(shown.eq([(17, 69, 1)].into_iter().chain(whole)), "{kept:?}");

    cluster.stop(0);
    fs::remove_file(cluster.data(0, "participation")).unwrap();
    cluster.start_all();
    assert_eq!(record(&cluster, 0), kept);
}
