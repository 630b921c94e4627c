//! Proofs by a set of any size, as requests to the firmware `light`, with no network to start.
//!
//! `light_proofs VALIDATORS permissioned|npos` prints a checkpoint in hex, then a request a line.

use quorate_actors::{Certificate, EpochInfo, ValidatorSet, to_bytes};
use quorate_core::codec::List;
use quorate_core::light::ledger::{Slot, UNIVERSAL, entry_prefix};
use quorate_core::light::trie::{Content, KeyHash};
use quorate_core::light::{BlockProof, Ending, LightClient, StateProof, TransactionProof, VERSION};
use quorate_core::*;
use quorate_ledger::{VoteKeys, VoteVerifier};

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let usage = "usage: light_proofs VALIDATORS permissioned|npos";
    let (count, keys): (u8, fn(_) -> _) = match &arguments[..] {
        [count, mode] if mode == "permissioned" => (count.parse().expect(usage), VoteKeys::ed25519),
        [count, mode] if mode == "npos" => (count.parse().expect(usage), VoteKeys::bls),
        _ => panic!("{usage}"),
    };
    let keys: Vec<_> = (1..=count).filter_map(|seed| keys([seed; 32])).collect();
    let validators = ValidatorSet::new(keys.iter().map(Scheme::public_key)).expect("1 to 128");
    let chain = Chain { id: "light".parse().expect("a valid id"), genesis: Digest::of(b"genesis") };
    let start = Anchor { height: 0, value: chain.genesis, time_ms: 0 };
    let epoch = EpochInfo { number: Epoch(0), validators: validators.clone(), start };
    let client = LightClient::new(VoteVerifier, chain.clone(), epoch.clone()).expect("it has BLS");
    println!("{}", hex::encode(to_bytes(&client.checkpoint())));

    // One block, which holds one transaction and one key, and ends the epoch.
    let (id, receipt) = (Digest::of(b"transaction"), Digest::of(b""));
    let slot = to_bytes(&Slot { puts: 1, live: Some((keys[0].public_key().node, b"open")) });
    let lane = LaneSummary {
        lane: 0,
        dataspace: UNIVERSAL,
        fault_tolerance: u16::MAX,
        transactions: 1,
        bytes: 1,
        teu: 1,
        availability: id,
        settlement: Digest::ZERO,
    };
    let payload = PayloadCommitment { root: id, count: 1, bytes: 1 };
    let header = Header { height: 1, parent: start.value, time_ms: 1, proposer: 0, payload };
    let key = KeyHash::of_parts(&entry_prefix(UNIVERSAL), b"door");
    let result = BlockResult {
        state_root: Content::of(&slot).leaf_hash(&key),
        receipts_root: join_receipts(&receipt, &[lane.digest()]),
        next_validators: Some(validators.digest()),
    };
    let block = Block { header, result };
    let certificate = certify(&Committee::new(chain, epoch), &keys, &block);
    let proof = BlockProof { epoch: Epoch(0), certificate, block, descendants: List::default() };

    let (mut transaction, mut state) = (Vec::new(), Vec::new());
    let sink = |piece: &[u8]| transaction.extend_from_slice(piece);
    TransactionProof::encode(&[lane], (0, 0), &[id], (b"", &[receipt]), sink);
    StateProof::encode(&[], Ending::Present(&slot), |piece| state.extend_from_slice(piece));
    let head = hex::encode(to_bytes(&(VERSION, proof)));
    println!("block {head}");
    println!("tx {id} {head}{}", hex::encode(transaction));
    println!("kv door {head}{}", hex::encode(state));
    println!("follow {head}{}", hex::encode(to_bytes(&validators)));
}

fn certify(
    committee: &Committee<Validator, { quorate_actors::MAX_VALIDATORS }>,
    keys: &[VoteKeys],
    block: &Block,
) -> Certificate {
    let ballot = Ballot { view: View(1), height: block.header.height, value: block.value() };
    let vote = |keys| committee.sign(keys, Statement::Vote(Phase::Commit, ballot)).signature;
    let each: Vec<_> = keys[..committee.validators().quorum()].iter().map(vote).collect();
    let votes = match committee.aggregator(&VoteVerifier) {
        Some(aggregator) => Votes::aggregate(aggregator, (0..).zip(&each)).expect("valid votes"),
        None => (0..).zip(each).collect(),
    };
    Certificate { phase: Phase::Commit, ballot, votes }
}
