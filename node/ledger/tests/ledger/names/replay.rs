//! Random histories, against a replay of the whole log for each question.

use std::collections::BTreeSet;

use quorate_ledger::NameStatus;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

const DOMAINS: [&str; 3] = ["a.p2p", "b.p2p", "c.p2p"];
const MEMBERS: Who = 7;

struct Policy {
    percent: usize,
    min_votes: usize,
    by_age: bool,
    validation: bool,
}

#[derive(Debug, PartialEq)]
struct Answer {
    status: NameStatus,
    owner: Option<PublicKey>,
    /// Age, claimant, hash and tally, the oldest first.
    claims: Vec<(u64, PublicKey, String, usize)>,
    /// Voter and claimant.
    votes: BTreeSet<(PublicKey, PublicKey)>,
}

fn replay(
    log: &[(u64, NameEvent)],
    name: &str,
    voters: &BTreeSet<PublicKey>,
    policy: &Policy,
) -> Answer {
    let (mut claims, mut votes) = (Vec::<(u64, _, _, _)>::new(), BTreeSet::<(_, _)>::new());
    for (time_ms, event) in log.iter().filter(|(_, event)| event.domain().as_str() == name).cloned()
    {
        match event {
            NameEvent::ClaimUpsert { claimant, hash, .. } => {
                match claims.iter_mut().find(|claim| claim.1 == claimant) {
                    Some(claim) => claim.2 = hash,
                    None => claims.push((time_ms, claimant, hash, 0)),
                }
            }
            NameEvent::ClaimRemove { claimant, .. } => {
                claims.retain(|claim| claim.1 != claimant);
                votes.retain(|vote| vote.1 != claimant);
            }
            NameEvent::VoteUpsert { claimant, voter, .. } => {
                votes.retain(|vote| vote.0 != voter);
                votes.insert((voter, claimant));
            }
            NameEvent::VoteRemove { claimant, voter, .. } => drop(votes.remove(&(voter, claimant))),
        }
    }
    claims.sort();
    let mut counted = 0;
    for (voter, claimant) in &votes {
        let claim = claims.iter_mut().find(|claim| claim.1 == *claimant);
        if !policy.validation || voters.contains(voter) && claim.is_some() {
            counted += 1;
            claim.into_iter().for_each(|claim| claim.3 += 1);
        }
    }
    let has_quorum = counted > 0
        && counted >= policy.min_votes.min(voters.len())
        && 100 * counted >= policy.percent * voters.len();
    let most = claims.iter().map(|claim| claim.3).max();
    let mut leaders = claims.iter().filter(|claim| Some(claim.3) == most).map(|claim| claim.1);
    let (status, owner) = match claims.first() {
        None => (NameStatus::Unclaimed, None),
        Some(oldest) if !has_quorum => (NameStatus::Provisional, Some(oldest.1)),
        Some(_) => {
            (NameStatus::Resolved, if policy.by_age { leaders.next() } else { leaders.min() })
        }
    };
    Answer { status, owner, claims, votes }
}

fn answer_of(Resolution { status, owner, claims, votes, .. }: Resolution) -> Answer {
    let claims = claims
        .into_iter()
        .map(|it| (it.timestamp, it.claimant, it.details.hash, it.votes as usize));
    let votes = votes.iter().map(|it| (it.vote.voter, it.vote.claimant));
    Answer { status, owner, claims: claims.collect(), votes: votes.collect() }
}

fn random_event(dice: &mut ChaCha8Rng) -> NameEvent {
    let name = DOMAINS[dice.random_range(0..DOMAINS.len())];
    let (member, claimant) = (dice.random_range(0..MEMBERS), dice.random_range(0..3));
    match dice.random_range(0..10) {
        0..2 => claim_on(name, claimant, &"h".repeat(dice.random_range(90..130))),
        2 => unclaim_on(name, claimant),
        3..8 => ballot("vote_upsert", name, member, claimant),
        _ => ballot("vote_remove", name, member, claimant),
    }
}

#[test]
fn the_state_agrees_with_a_naive_replay() {
    let mut seen = Vec::new();
    for seed in 0..24 {
        let dice = &mut ChaCha8Rng::seed_from_u64(seed);
        let policy = Policy {
            percent: dice.random_range(0..=100),
            min_votes: dice.random_range(0..5),
            by_age: dice.random(),
            validation: dice.random(),
        };
        let written = json!({
            "quorum_threshold": format!("{}/100", policy.percent),
            "min_votes": policy.min_votes,
            "tie_breaker": if policy.by_age { "timestamp" } else { "claimant" },
            "vote_validation": policy.validation,
        });
        let first = 0..dice.random_range(0..MEMBERS);
        let (mut bench, mut log) = (Bench::new(founding(written, first.clone())), Vec::new());
        let mut voters: BTreeSet<_> = first.map(key).collect();
        for _ in 0..40 {
            if dice.random_ratio(1, 10) {
                let voter = key(dice.random_range(0..MEMBERS));
                let change = if voters.remove(&voter) { "remove_voter" } else { "add_voter" };
                voters.extend((change == "add_voter").then_some(voter));
                assert_eq!(bench.govern(json!([{change: {"key": voter}}])), None);
            }
            let events: Vec<_> = (0..dice.random_range(1..6)).map(|_| random_event(dice)).collect();
            bench.block(events.clone());
            log.extend(events.into_iter().map(|event| (bench.time_ms, event)));
            let mut counts = (0, 0, 0);
            for name in DOMAINS {
                let expected = replay(&log, name, &voters, &policy);
                assert_eq!(answer_of(bench.resolve(name)), expected, "seed {seed}, {name}");
                let (claims, votes) = (expected.claims.len() as u64, expected.votes.len() as u64);
                counts = (counts.0 + (claims + votes).min(1), counts.1 + claims, counts.2 + votes);
                seen.push(expected.status);
            }
            assert_eq!(bench.counts(), counts, "seed {seed}");
        }
    }
    for status in [NameStatus::Resolved, NameStatus::Provisional, NameStatus::Unclaimed] {
        assert!(seen.iter().filter(|it| **it == status).count() > 100, "{status:?} is rare");
    }
}
