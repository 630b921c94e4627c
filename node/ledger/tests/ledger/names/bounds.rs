//! A domain's records are bounded, and filling them shuts no voter out.

use quorate_ledger::{MAX_CLAIMS, MAX_VOTERS, MAX_VOTES, NameFailure, OPEN_CLAIMS, OPEN_VOTES};

use super::*;

const VOTERS: Who = MAX_VOTERS as Who;
const RIVAL: Who = 999;

fn squatters(count: usize) -> impl Iterator<Item = Who> {
    (300..).take(count)
}

#[test]
fn squatters_shut_out_no_voter_and_no_rival_that_one_backs() {
    let mut bench = Bench::new(founding(json!({}), 1..=4));
    bench.block(squatters(OPEN_CLAIMS).map(claim));
    bench.block(squatters(OPEN_VOTES).map(|who| vote(who, who)));
    let late =
        [together(&[claim_on("other", RIVAL, "x"), claim(RIVAL)]), together(&[vote(RIVAL, RIVAL)])];
    let refusals = [NameFailure::TooManyClaims, NameFailure::TooManyVotes];
    assert_eq!(bench.commit(&late), refusals.map(|why| Some(Failure::Name(why))));
    assert_eq!(bench.counts(), (1, 64, 64));

    // Those who have a place may still change what it says.
    bench.block([claim_on(DOMAIN, 300, "hs://new"), vote(300, 301)]);
    bench.block([vote(1, RIVAL), claim(RIVAL), vote(2, RIVAL)]);
    assert_eq!(bench.resolve(DOMAIN).owner, Some(key(RIVAL)));
}

#[test]
fn a_voter_that_backs_one_claim_after_another_displaces_only_the_newest() {
    let mut bench = Bench::new(founding(json!({}), 1..=4));
    bench.block([claim(RIVAL)]);
    bench.block([claim(998), vote(2, 998)]);
    bench.block(squatters(MAX_CLAIMS + 20).flat_map(|who| [vote(1, who), claim(who)]));
    // The newest claim still has its voter's vote, so another makes way.
    bench.block([vote(3, 997), claim(997)]);
    let answer = bench.resolve(DOMAIN);
    assert_eq!((answer.claims.len(), bench.counts()), (MAX_CLAIMS, (1, MAX_CLAIMS as u64, 3)));
    assert_eq!(answer.quorum.counted, 3);
    assert_eq!([0, 1].map(|at| answer.claims[at].claimant), [RIVAL, 998].map(key));

    // Nothing of the displaced claims is left.
    let stayed = squatters(MAX_CLAIMS + 20)
        .filter(|who| answer.claims.iter().any(|it| it.claimant == key(*who)));
    bench.block(stayed.chain(997..=RIVAL).map(|who| unclaim_on(DOMAIN, who)).collect::<Vec<_>>());
    assert_eq!(bench.root(), Bench::new(founding(json!({}), 1..=4)).root());
}

#[test]
fn a_new_voter_takes_the_place_of_a_vote_that_does_not_count() {
    let mut bench = Bench::new(founding(json!({}), 0..VOTERS));
    bench.block([claim(RIVAL)]);
    bench.block(squatters(OPEN_VOTES).map(|who| vote(who, RIVAL)));
    // The newest votes are the voters', and must stay.
    bench.block((0..VOTERS).map(|who| vote(who, RIVAL)));
    let swap = json!([{"remove_voter": {"key": key(0)}}, {"add_voter": {"key": key(RIVAL)}}]);
    assert_eq!(bench.govern(swap), None);
    bench.block([vote(RIVAL, RIVAL)]);
    let answer = bench.resolve(DOMAIN);
    assert_eq!((answer.votes.len(), answer.quorum.counted), (MAX_VOTES, MAX_VOTERS as u32));
}
