//! The cases that are hard to bring about with real nodes. `tests/faults/doctor.rs` has the rest.

use quorate_actors::{ConsensusStatus, PeerStatus, Role};
use quorate_core::{Digest, Epoch, PublicKey, View};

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
