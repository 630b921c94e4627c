//! Each rule of the events and of resolving.

use quorate_ledger::NameStatus::{self, Provisional, Resolved, Unclaimed};
use quorate_ledger::{Electorate, MAX_VOTERS, Target, sign_transaction_for};

use super::*;

const LOW: Who = 10;
const HIGH: Who = 20;
const OUTSIDER: Who = 30;

fn unvote(voter: Who, claimant: Who) -> NameEvent {
    ballot("vote_remove", DOMAIN, voter, claimant)
}

#[test]
fn each_rule_gives_its_owner() {
    type Case = (&'static str, Value, Vec<NameEvent>, NameStatus, Option<Who>, u32);
    let after = |more: &[NameEvent]| [&[claim(HIGH), claim(LOW)], more].concat();
    let (default, open) = (|| json!({}), || json!({"vote_validation": false}));
    let by_key = || json!({"tie_breaker": "claimant"});
    let gone = || unclaim_on(DOMAIN, HIGH);
    // Members 1 to 4 are the voters. The last column is the count of counted votes.
    #[rustfmt::skip]
    let cases: [Case; 21] = [
        ("no claim", default(), vec![], Unclaimed, None, 0),
        ("votes alone", open(), vec![vote(1, LOW), vote(2, LOW)], Unclaimed, None, 2),
        ("a sole claim", default(), vec![claim(HIGH)], Provisional, Some(HIGH), 0),
        ("a late rival", default(), after(&[]), Provisional, Some(HIGH), 0),
        ("a late rival, whatever breaks ties", by_key(), after(&[]), Provisional, Some(HIGH), 0),
        ("below the quorum", default(), after(&[vote(1, LOW)]), Provisional, Some(HIGH), 1),
        ("a quorum", default(), after(&[vote(1, LOW), vote(2, LOW)]), Resolved, Some(LOW), 2),
        ("most votes", default(), after(&[vote(1, LOW), vote(2, HIGH), vote(3, LOW)]), Resolved, Some(LOW), 3),
        ("a tie, by age", default(), after(&[vote(1, LOW), vote(2, HIGH)]), Resolved, Some(HIGH), 2),
        ("a tie, by key", by_key(), after(&[vote(1, LOW), vote(2, HIGH)]), Resolved, Some(LOW), 2),
        ("one vote each", default(), after(&[vote(1, LOW), vote(1, LOW)]), Provisional, Some(HIGH), 1),
        ("the last vote", default(), after(&[vote(1, HIGH), vote(2, LOW), vote(1, LOW)]), Resolved, Some(LOW), 2),
        ("an outsider", default(), after(&[vote(1, LOW), vote(OUTSIDER, LOW)]), Provisional, Some(HIGH), 1),
        ("an outsider, unvalidated", open(), after(&[vote(1, LOW), vote(OUTSIDER, LOW)]), Resolved, Some(LOW), 2),
        ("no such claim", default(), after(&[vote(1, LOW), vote(2, OUTSIDER)]), Provisional, Some(HIGH), 1),
        ("no such claim, unvalidated", open(), after(&[vote(1, LOW), vote(2, OUTSIDER), vote(3, OUTSIDER)]), Resolved, Some(LOW), 3),
        ("votes in advance", default(), vec![claim(HIGH), vote(1, LOW), vote(2, LOW), claim(LOW)], Resolved, Some(LOW), 2),
        ("a vote taken back", default(), after(&[vote(1, LOW), vote(2, LOW), unvote(2, LOW)]), Provisional, Some(HIGH), 1),
        ("another's not taken back", default(), after(&[vote(1, LOW), vote(2, LOW), unvote(2, HIGH)]), Resolved, Some(LOW), 2),
        ("a replaced claim", default(), after(&[claim(HIGH)]), Provisional, Some(HIGH), 0),
        ("a removal takes votes and age", default(), after(&[vote(1, HIGH), vote(2, HIGH), gone(), claim(HIGH)]), Provisional, Some(LOW), 0),
    ];
    for (rule, policy, events, status, owner, counted) in cases {
        let mut bench = Bench::new(founding(policy, 1..=4));
        events.into_iter().for_each(|event| bench.block([event]));
        let answer = bench.resolve(DOMAIN);
        let found = (answer.status, answer.owner, answer.quorum.counted);
        assert_eq!(found, (status, owner.map(key), counted), "{rule}");
    }
}

#[test]
fn the_quorum_takes_both_bounds() {
    let cases = [
        (json!({}), [(0, 1), (1, 1), (2, 2), (5, 3), (8, 4)]),
        (json!({"min_votes": 5}), [(0, 1), (3, 3), (5, 5), (10, 5), (11, 6)]),
        (json!({"quorum_threshold": "2/3"}), [(1, 1), (3, 2), (4, 3), (6, 4), (7, 5)]),
        // In floating point, 0.07 times 100 is above 7.
        (json!({"quorum_threshold": 0.07}), [(1, 1), (28, 2), (29, 3), (100, 7), (101, 8)]),
        (json!({"quorum_threshold": 1}), [(0, 1), (1, 1), (2, 2), (3, 3), (256, 256)]),
        (json!({"quorum_threshold": 0, "min_votes": 0}), [(0, 1), (1, 1), (2, 1), (3, 1), (9, 1)]),
    ];
    for (policy, sizes) in cases {
        for (voters, needed) in sizes {
            let electorate = founding(policy.clone(), 0..voters).electorate();
            assert_eq!(electorate.quorum(), needed, "{policy} of {voters}");
        }
    }
}

#[test]
fn age_is_the_block_time_of_the_first_upsert() {
    let mut bench = Bench::new(founding(json!({}), 1..=4));
    bench.block([claim(HIGH), claim(HIGH + 1)]);
    // The next block has the same time, and the rival a lower key.
    bench.commit(&[together(&[claim(LOW)])]);
    bench.block([claim_on(DOMAIN, HIGH, "hs://second")]);
    let answer = bench.resolve(DOMAIN);
    let ages: Vec<_> = answer.claims.iter().map(|it| (it.claimant, it.timestamp)).collect();
    assert_eq!(ages, [HIGH, HIGH + 1, LOW].map(|who| (key(who), 2_000)));
    assert_eq!((answer.owner, answer.hash.as_deref()), (Some(key(HIGH)), Some("hs://second")));
}

#[test]
fn what_is_removed_or_fails_leaves_no_trace() {
    let mut bench = Bench::new(founding(json!({}), 1..=4));
    let empty = bench.root();
    bench.block([claim(LOW), vote(1, LOW), vote(2, HIGH), claim_on("other", LOW, "x")]);
    assert_eq!(bench.counts(), (2, 2, 2));
    bench.block([claim(40), claim_on(DOMAIN, 40, "short"), unclaim_on(DOMAIN, 40)]);
    bench.block([claim_on(DOMAIN, 44, "short"), claim(44), unclaim_on(DOMAIN, 44)]);
    bench.block([unclaim_on(DOMAIN, LOW), unvote(2, HIGH), unclaim_on("other", LOW)]);
    bench.block([unclaim_on(DOMAIN, LOW), unvote(2, HIGH)]);
    assert_eq!(bench.commit(&[together(&[claim(1_000)])]), [Some(Failure::UnknownSigner)]);
    assert_eq!((bench.counts(), bench.root()), ((0, 0, 0), empty));
}

#[test]
fn the_voters_are_governed() {
    let (add, remove) = (
        |who| json!({"add_voter": {"key": key(who)}}),
        |who| json!({"remove_voter": {"key": key(who)}}),
    );
    let mut bench = Bench::new(founding(json!({}), 1..=4));
    bench.block([claim(HIGH)]);
    bench.block([claim(LOW), vote(1, LOW), vote(OUTSIDER, LOW)]);
    for (changes, owner) in [(json!([remove(4), add(OUTSIDER)]), LOW), (json!([remove(1)]), HIGH)] {
        assert_eq!(bench.govern(changes), None);
        assert_eq!(bench.resolve(DOMAIN).owner, Some(key(owner)));
    }

    // The first block of an epoch puts it on record.
    bench.commit(&[]);
    let before = bench.root();
    let crowd: Vec<_> = (100..).take(MAX_VOTERS).map(add).collect();
    for (changes, cause) in [
        (json!([add(5), add(2)]), "a voter already"),
        (json!([remove(1)]), "not a voter"),
        (json!(crowd), "at most 256"),
    ] {
        let vetted = bench.ledger.admission().vet(&govern(approved(2, changes.clone())));
        assert_names(vetted.unwrap_err(), cause);
        assert_eq!(bench.govern(changes), Some(Failure::InvalidChange));
    }
    let mut unapproved = approved(2, json!([add(5)]));
    unapproved.approvals.pop();
    assert_eq!(bench.commit(&[govern(unapproved)]), [Some(Failure::NotApproved)]);
    assert_eq!(bench.root(), before);
    let (Electorate { voters, .. }, _) = bench.ledger.reader().names().electorate().unwrap();
    assert_eq!(voters, [2, 3, OUTSIDER].map(key));
}

#[test]
fn a_bad_event_is_refused_before_it_is_ordered() {
    let admission = Bench::new(NamesGenesis::default()).ledger.admission();
    let own = json!({"type": "claim_upsert", "domain": "abc.p2p", "claimant": id(ALICE), "hash": "h", "clients": [{"a": 1, "b": 2}]});
    let sign = |dataspace, event: NameEvent| {
        let target = Target { dataspace, ..Target::default() };
        sign_transaction_for(target, &signer(ALICE), &chain().id, EXPIRY_MS, 7, &[event.into()])
    };
    let good = sign(0, parse(own.clone()));
    assert_eq!(admission.expiry(&good), Ok(EXPIRY_MS));
    let edited = |from: &str, to: &str| {
        let at = good.windows(from.len()).position(|window| window == from.as_bytes()).unwrap();
        [&good[..at], to.as_bytes(), &good[at + to.len()..]].concat()
    };
    let hashed = |hash: String| {
        let mut event = own.clone();
        event["hash"] = hash.into();
        sign(0, parse(event))
    };
    for (bytes, cause) in [
        (sign(0, claim(LOW)), "nobody claims or votes for another"),
        (sign(0, unclaim_on(DOMAIN, LOW)), "nobody claims or votes for another"),
        (sign(0, vote(1, LOW)), "nobody claims or votes for another"),
        (sign(0, unvote(1, LOW)), "nobody claims or votes for another"),
        (sign(1, parse(own.clone())), "`universal` only"),
        (edited("abc.p2p", "Abc.p2p"), "normal form"),
        (edited("abc.p2p", "abc.pp."), "normal form"),
        (edited("abc.p2p", "a c.p2p"), "has ' '"),
        (edited(r#""a":1"#, r#""c":1"#), "ascending keys"),
        (edited(r#""a":1"#, r#""a"=1"#), "a JSON list"),
        (hashed(String::new()), "this one has 0"),
        (hashed("h".repeat(513)), "this one has 513"),
        (hashed("a\nb".into()), "control characters"),
    ] {
        assert_names(admission.expiry(&bytes).unwrap_err(), cause);
    }
}

#[test]
fn a_proof_holds_for_the_true_answer_alone() {
    let mut bench = Bench::new(founding(json!({}), 1..=4));
    bench.block([claim(HIGH)]);
    let read =
        |bench: &Bench, name| bench.ledger.reader().names().resolve(&domain(name), true).unwrap();
    let stale = read(&bench, DOMAIN);
    bench.block([claim(LOW), vote(1, LOW), vote(2, LOW)]);
    let (true_one, absent) = (read(&bench, DOMAIN), read(&bench, "other"));
    let check = |proof: &Option<_>, answer: &Resolution| {
        verify_name(&bench.root(), &domain(DOMAIN), proof.as_ref().unwrap(), answer)
    };
    check(&true_one.proof, &true_one.resolution).unwrap();
    check(&stale.proof, &stale.resolution).unwrap_err();
    check(&absent.proof, &Resolution { domain: domain(DOMAIN), ..absent.resolution }).unwrap_err();
    let lies: [fn(&mut Resolution); 9] = [
        |answer| answer.owner = Some(key(HIGH)),
        |answer| answer.status = Provisional,
        |answer| answer.claims.truncate(1),
        |answer| answer.votes.truncate(1),
        |answer| answer.claims[0].details.ssl = true,
        |answer| answer.claims[1].details.ssl = true,
        |answer| answer.hash = Some("hs://false".into()),
        |answer| answer.quorum.voters = 3,
        |answer| answer.policy.min_votes = 1,
    ];
    for lie in lies {
        let mut answer = true_one.resolution.clone();
        lie(&mut answer);
        check(&true_one.proof, &answer).unwrap_err();
    }
}
