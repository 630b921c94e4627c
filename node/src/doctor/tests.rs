//! The cases that are hard to bring about with real nodes. `tests/faults/doctor.rs` has the rest.

use quorate_actors::{Accusation, Channel, ConsensusStatus, Evidence, NotReady, PeerStatus, Role};
use quorate_core::{
    Ballot, Digest, Epoch, Offence, Phase, PublicKey, Signature, Signed, Statement, View,
};
use quorate_net::{Cause, ChannelStats, LinkFailure, PeerStats, Traffic};

use super::*;
use crate::storage::DiskSpace;

fn key(index: u8) -> PublicKey {
    PublicKey([index; 32])
}

/// Validator 0, linked to others whose clocks are so far ahead of its own.
fn validator(offsets_ms: &[i64]) -> Symptoms {
    let peer = |(index, &clock_offset_ms)| PeerStatus {
        key: key(index),
        height: 9,
        view: View(9),
        voting: true,
        caught_up: true,
        clock_offset_ms,
    };
    let status = ConsensusStatus {
        role: Role::Validator,
        ready: Ok(()),
        has_quorum: true,
        epoch: Epoch(0),
        handed_over: true,
        view: View(9),
        leader: key(1),
        high_view: View(8),
        view_timeout_ms: 1_000,
        validators: (0..4).map(key).collect(),
        peers: (1..).zip(offsets_ms).map(peer).collect(),
        evidence: Vec::new(),
        warnings: Vec::new(),
    };
    Symptoms {
        key: key(0),
        status,
        quorum: 3,
        max_clock_drift_ms: 2_000,
        links: Vec::new(),
        pending: 0,
        fruitless_views: 0,
        disk: None,
    }
}

fn codes(findings: &[Finding]) -> Vec<Trouble> {
    findings.iter().map(|finding| finding.code).collect()
}

#[test]
fn the_clock_that_is_in_the_minority_is_blamed() {
    assert_eq!(validator(&[2_000, -2_000, 0]).diagnose(), []);

    let [other] = &validator(&[0, -30_000, 0]).diagnose()[..] else { panic!() };
    assert_eq!((other.code, other.peer), (Trouble::ClockSkew, Some(key(2))));
    assert!(other.cause.contains("30.0 s behind this node's"), "{other:?}");

    let [own] = &validator(&[-30_000, -30_010, i64::MIN]).diagnose()[..] else { panic!() };
    assert_eq!((own.code, own.peer), (Trouble::ClockSkew, None));
    assert!(own.cause.contains("This node's clock is 30.0 s ahead"), "{own:?}");
}

#[test]
fn a_stall_takes_both_waiting_transactions_and_failed_views() {
    let found = |pending, fruitless_views| {
        codes(&Symptoms { pending, fruitless_views, ..validator(&[0; 3]) }.diagnose())
    };
    assert_eq!(found(0, 9), []);
    assert_eq!(found(9, 2), []);
    assert_eq!(found(1, 3), [Trouble::Stalled]);
}

#[test]
fn room_is_judged_by_the_size_of_the_disk() {
    let found = |free_mib: u64, total_mib: u64| {
        let space = DiskSpace { free_bytes: free_mib << 20, total_bytes: total_mib << 20 };
        disk::examine(space).map(|finding| finding.code)
    };
    assert_eq!(found(20, 32), None);
    assert_eq!(found(2, 32), Some(Trouble::DiskLow));
    assert_eq!(found(0, 32), Some(Trouble::DiskFull));
    assert_eq!(found(20_000, 4_000_000), None);
    assert_eq!(found(9_000, 4_000_000), Some(Trouble::DiskLow));
    assert_eq!(found(63, 4_000_000), Some(Trouble::DiskFull));
}

#[test]
fn a_slow_reply_is_not_taken_for_a_skewed_clock() {
    let node = |clock_offset_ms| Sighting {
        name: "node".to_owned(),
        genesis: Digest::ZERO,
        clock_offset_ms,
        max_clock_drift_ms: 2_000,
    };
    let (right, slow, ahead) = (node((0, 0)), node((-100, 9_000)), node((5_000, 5_010)));
    assert_eq!(compare(&slow, &[&right, &right, &slow]), []);
    assert_eq!(compare(&right, &[&right, &right, &ahead]), []);
    let [finding] = &compare(&ahead, &[&right, &right, &ahead])[..] else { panic!() };
    assert!(finding.cause.contains("clock is 5.0 s ahead"), "{finding:?}");
}

#[test]
fn a_refused_link_is_told_from_a_silent_peer() {
    for (cause, code, words) in [
        (Cause::Unreachable, Trouble::PeerUnreachable, "is unreachable"),
        (Cause::UnknownKey, Trouble::LinkRefused, "does not know this node's key"),
        (Cause::WrongKey, Trouble::LinkRefused, "is not the node that answers"),
        (Cause::Version, Trouble::LinkRefused, "another version"),
        (Cause::DuplicateKey, Trouble::LinkRefused, "two running processes"),
        (Cause::Busy, Trouble::LinkRefused, "no more links"),
        (Cause::Malformed, Trouble::LinkRefused, "as a quorate node does"),
    ] {
        let none = Traffic::default();
        let idle = |channel| ChannelStats { channel, sent: none, received: none, dropped: none };
        let link = PeerStats {
            key: key(3),
            up: false,
            rtt: None,
            address: None,
            failure: Some(LinkFailure { cause, address: "there:1".into(), detail: "why".into() }),
            channels: Channel::ALL.map(idle),
        };
        let findings = Symptoms { links: vec![link], ..validator(&[0; 2]) }.diagnose();
        let [only] = &findings[..] else { panic!("{findings:?}") };
        assert_eq!((only.code, only.peer), (code, Some(key(3))));
        assert!([words, "there:1", "(why)"].iter().all(|it| only.cause.contains(it)), "{only:?}");
    }
}

#[test]
fn the_override_of_a_lost_lease_is_offered_only_without_a_quorum() {
    let mut symptoms = validator(&[0; 3]);
    symptoms.status.role = Role::Mute;
    let [lease] = &symptoms.diagnose()[..] else { panic!() };
    assert_eq!(lease.code, Trouble::LeaseLost);
    assert!(lease.remedy.contains("readmit") && !lease.remedy.contains("--override"), "{lease:?}");

    symptoms.status.ready = Err(NotReady::MuteWithoutQuorum { voting: 2, needed: 3 });
    let findings = symptoms.diagnose();
    assert_eq!(codes(&findings), [Trouble::TooFewValidators, Trouble::LeaseLost]);
    assert!(findings[1].remedy.contains("--override-lost-lease"), "{findings:?}");
}

#[test]
fn a_node_that_is_on_its_way_is_told_to_wait() {
    let found = |peers: &[i64], reason| {
        let mut symptoms = validator(peers);
        symptoms.status.ready = Err(reason);
        symptoms.diagnose()
    };
    let [behind] = &found(&[0; 3], NotReady::Behind { height: 9, target: 90 })[..] else {
        panic!()
    };
    assert_eq!(behind.code, Trouble::NotReady);
    assert!(behind.cause.contains("peers report 90"), "{behind:?}");
    assert_eq!(codes(&found(&[0; 2], NotReady::Starting)), [Trouble::NotReady]);
    assert_eq!(codes(&found(&[0], NotReady::Starting)), [Trouble::TooFewValidators]);
}

#[test]
fn misbehaviour_is_named_while_the_offender_is_seated() {
    let [first, second] = [1, 2].map(|value| {
        let ballot = Ballot { view: View(9), height: 9, value: Digest([value; 32]) };
        let signature = Signature([0; 64]).into();
        Signed { statement: Statement::Vote(Phase::Commit, ballot), signature }
    });
    let evidence = Evidence { epoch: Epoch(0), offender: 3, first, second };
    let mut symptoms = validator(&[0; 2]);
    let accusation = Accusation { offender: key(3), offence: Offence::DoubleCommit, evidence };
    symptoms.status.evidence.push(accusation);
    let [only] = &symptoms.diagnose()[..] else { panic!() };
    assert_eq!((only.code, only.peer), (Trouble::Misbehaviour, Some(key(3))));
    assert!(only.cause.contains("double_commit"), "{only:?}");

    symptoms.status.validators.pop();
    assert_eq!(symptoms.diagnose(), []);
}
