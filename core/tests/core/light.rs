//! The light client, on a chain that is made up here. `.ci/checks/light` gives it a real one.

use quorate_core::codec::CodecError;
use quorate_core::light::ledger::{self, ReceiptParts, Slot};
use quorate_core::light::trie::{Content, KeyHash, fork};
use quorate_core::light::*;
use quorate_core::*;

use crate::samples::{BLOCK, CAPACITY, chain, encoded};

type Client = LightClient<CAPACITY>;

fn signer(who: u8) -> Ed25519 {
    Ed25519::from_seed([who; 32]).unwrap()
}

fn set(members: [u8; 4]) -> ValidatorSet<Validator, CAPACITY> {
    ValidatorSet::of_nodes(members.map(|who| signer(who).public_key())).unwrap()
}

fn genesis() -> EpochInfo<Validator, CAPACITY> {
    let start = Anchor { height: 0, value: chain("demo").genesis, time_ms: 0 };
    EpochInfo { number: Epoch(0), validators: set([1, 2, 3, 4]), start }
}

fn client() -> Client {
    Client::new(PortableVerifier, chain("demo"), genesis()).unwrap()
}

/// The proof of the first of `blocks`, by the votes of `signers` in the epoch of `client`.
fn signed(client: &Client, signers: &[u8], phase: Phase, blocks: &[Block]) -> Vec<u8> {
    let top = blocks.last().unwrap();
    let ballot = Ballot { view: View(9), height: top.header.height, value: top.value() };
    let committee = Committee::new(client.chain().clone(), client.epoch().clone());
    let message = committee.context().signed_bytes(&Statement::Vote(phase, ballot));
    let vote = |(seat, who): (_, &u8)| (seat, VoteSignature::from(signer(*who).sign(&message)));
    let certificate = Certificate { phase, ballot, votes: (0..).zip(signers).map(vote).collect() };
    let (epoch, descendants) = (client.epoch().number, blocks[1..].iter().copied().collect());
    let proof = BlockProof::<_, CAPACITY> { epoch, certificate, block: blocks[0], descendants };
    encoded(&(VERSION, proof))
}

fn committed(block: Block) -> Vec<u8> {
    signed(&client(), &[1, 2, 3], Phase::Commit, &[block])
}

fn child(parent: &Block) -> Block {
    let header =
        Header { height: parent.header.height + 1, parent: parent.value(), ..parent.header };
    Block { header, ..BLOCK }
}

fn with_result(edit: impl FnOnce(&mut BlockResult)) -> Block {
    let mut block = BLOCK;
    edit(&mut block.result);
    block
}

#[track_caller]
fn only_these_bytes_pass(bytes: &[u8], passes: impl Fn(&[u8]) -> bool) {
    assert!(passes(bytes));
    assert!(!passes(&[bytes, &[0]].concat()));
    for at in 0..bytes.len() {
        assert!(!passes(&bytes[..at]), "cut at {at}");
        let mut altered = bytes.to_vec();
        altered[at] ^= 1 << (at % 8);
        assert!(!passes(&altered), "byte {at}");
    }
}

#[test]
fn a_block_takes_a_quorum_of_commit_votes_for_itself_or_a_descendant() {
    let client = client();
    let check =
        |signers, phase, blocks: &[Block]| client.block(&signed(&client, signers, phase, blocks));
    assert_eq!(check(&[1, 2, 3], Phase::Commit, &[BLOCK]), Ok(BLOCK));
    assert_eq!(check(&[1, 2, 3], Phase::Prepare, &[BLOCK]), Err(LightError::NotCommit));
    let refused = |cause| Err(LightError::Certificate(cause));
    assert_eq!(check(&[1, 2], Phase::Commit, &[BLOCK]), refused(Refusal::NoQuorum));
    assert_eq!(check(&[1, 2, 5], Phase::Commit, &[BLOCK]), refused(Refusal::BadSignature));
    let stranger = with_result(|result| result.state_root = Digest::ZERO);
    let blocks = [stranger, child(&BLOCK)];
    assert_eq!(check(&[1, 2, 3], Phase::Commit, &blocks), Err(LightError::OtherParent(8)));

    let bytes = signed(&client, &[1, 2, 3], Phase::Commit, &[BLOCK, child(&BLOCK)]);
    only_these_bytes_pass(&bytes, |bytes| client.block(bytes).is_ok());
    let foreign = Client::new(PortableVerifier, chain("other"), genesis()).unwrap();
    assert_eq!(foreign.block(&bytes), refused(Refusal::BadSignature));
}

#[test]
fn the_validators_change_only_as_the_old_ones_committed() {
    let next = set([5, 6, 7, 1]);
    let last = with_result(|result| result.next_validators = Some(next.digest()));
    let change = [committed(last), encoded(&next)].concat();
    only_these_bytes_pass(&change, |bytes| client().follow(bytes).is_ok());

    let mut moved = client();
    let usurpers = [committed(last), encoded(&set([5, 6, 7, 8]))].concat();
    assert_eq!(moved.follow(&usurpers), Err(LightError::OtherValidators));
    moved.follow(&change).unwrap();
    let moved = Client::from_checkpoint(PortableVerifier, &encoded(&moved.checkpoint())).unwrap();

    let first = signed(&moved, &[5, 6, 7], Phase::Commit, &[child(&last)]);
    assert_eq!(moved.block(&first), Ok(child(&last)));
    let (old, new) = (Epoch(0), Epoch(1));
    assert_eq!(client().block(&first), Err(LightError::LaterEpoch { known: old, found: new }));
    let earlier = LightError::EarlierEpoch { known: new, found: old };
    assert_eq!(moved.block(&committed(BLOCK)), Err(earlier));
    assert_eq!(moved.clone().follow(&change), Err(earlier));
    assert_eq!(moved.block(&committed(last)), Ok(last), "it knows the block that began its epoch");
    let by_the_old = signed(&moved, &[1, 2, 3], Phase::Commit, &[child(&last)]);
    assert_eq!(moved.block(&by_the_old), Err(LightError::Certificate(Refusal::BadSignature)));
}

#[test]
fn a_checkpoint_that_the_build_cannot_use_is_refused() {
    let bytes = encoded(&client().checkpoint());
    assert_eq!(bytes[..6], *b"\x01\x04demo");
    let small = LightClient::<3>::from_checkpoint(PortableVerifier, &bytes);
    assert_eq!(small.err(), Some(LightError::Capacity));
    let later = Client::from_checkpoint(PortableVerifier, &[&[2], &bytes[1..]].concat());
    let version = CodecError::Version { found: 2, supported: 1 };
    assert_eq!(later.err(), Some(LightError::Malformed(version)));

    let staked = Validator { node: signer(1).public_key(), bls: Some(BlsKey([1; 48])) };
    let epoch = EpochInfo { validators: ValidatorSet::new([staked]).unwrap(), ..genesis() };
    let refusal = Client::new(PortableVerifier, chain("demo"), epoch).err();
    assert_eq!(refusal, (!cfg!(feature = "bls")).then_some(LightError::NeedsBls));
}

#[test]
fn each_transaction_of_each_lane_is_proved_with_its_own_receipt() {
    let order: [LaneId; 9] = [1, 4, 7, 1, 7, 1, 7, 7, 7];
    let id = |position: usize| Digest::of(&position.to_le_bytes());
    let receipt = |position: usize| vec![9; position];
    let own = |lane| (0..order.len()).filter(move |position| order[*position] == lane);
    let lanes = [1, 4, 7].map(|lane| LaneSummary {
        lane,
        dataspace: 0,
        fault_tolerance: 1,
        transactions: own(lane).count() as u32,
        bytes: 1,
        teu: 1,
        availability: merkle_root(own(lane).map(id)),
        settlement: Digest::ZERO,
    });
    let hashes: Vec<_> = (0..order.len()).map(|position| Digest::of(&receipt(position))).collect();
    let digests = lanes.map(|lane| lane.digest());
    let root = join_receipts(&merkle_root(hashes.iter().copied()), &digests);
    let mut block = with_result(|result| result.receipts_root = root);
    block.header.payload.count = order.len() as u32;

    let client = client();
    for (position, lane) in order.into_iter().enumerate() {
        let turn = own(lane).position(|other| other == position).unwrap() as u32;
        let (ids, receipt): (Vec<_>, _) = (own(lane).map(id).collect(), receipt(position));
        let mut bytes = committed(block);
        TransactionProof::encode(&lanes, (lane, turn), &ids, (&receipt, &hashes), |piece| {
            bytes.extend_from_slice(piece)
        });
        let value = Executed { lane, position: position as u32, receipt: &receipt };
        assert_eq!(client.transaction(&id(position), &bytes), Ok(Proved { block, value }));
        let other = client.transaction(&id(position ^ 1), &bytes);
        assert_eq!(other, Err(LightError::OtherTransaction));
        if position == 4 {
            only_these_bytes_pass(&bytes, |bytes| client.transaction(&id(4), bytes).is_ok());
            let shows = |other| bytes.windows(32).any(|window| window == id(other).0);
            assert!(!own(1).any(shows), "another lane's ids stay hidden");
        }
    }
}

#[test]
fn a_key_is_proved_present_or_absent_in_its_own_dataspace() {
    let owner = signer(1).public_key();
    let slot = encoded(&Slot { puts: 3, live: Some((owner, b"open")) });
    let (door, account) =
        (KeyHash::of(b"k\x02\0door"), KeyHash::of(&ledger::account_key(2, &owner)));
    let balance = [&7_u64.to_le_bytes()[..], &[0xaa; ledger::SALT_BYTES]].concat();
    let leaves = [Content::of(&slot).leaf_hash(&door), Content::of(&balance).leaf_hash(&account)];
    let bit = door.first_difference(&account).unwrap();
    let left = usize::from(door.bit(bit));
    let block =
        with_result(|result| result.state_root = fork(bit, &leaves[left], &leaves[1 - left]));
    let proof = |sibling, ending| {
        let mut bytes = committed(block);
        StateProof::encode(&[Step { bit, sibling }], ending, |piece| {
            bytes.extend_from_slice(piece)
        });
        bytes
    };

    let (client, present) = (client(), proof(leaves[1], Ending::Present(&slot)));
    let entry = ledger::Entry { owner, version: 3, value: b"open" };
    assert_eq!(client.entry(2, "door", &present), Ok(Proved { block, value: Some(entry) }));
    assert_eq!(client.entry(0, "door", &present), Err(LightError::OtherState));
    only_these_bytes_pass(&present, |bytes| client.entry(2, "door", bytes).is_ok());
    let salted = proof(leaves[0], Ending::Present(&balance));
    assert_eq!(client.balance(2, &owner, &salted).unwrap().value, Some(7));

    let beside = proof(leaves[1], Ending::Other(door, Content::of(&slot)));
    assert_eq!(client.entry(2, "door", &beside), Err(LightError::OtherState));
    let leads_there = |key: &String| {
        KeyHash::of_parts(&ledger::entry_prefix(2), key.as_bytes()).bit(bit) == door.bit(bit)
    };
    let absent = (0..).map(|number: u32| number.to_string()).find(leads_there).unwrap();
    assert_eq!(client.entry(2, &absent, &beside).unwrap().value, None);
}

#[test]
fn a_receipt_is_read_through_its_salt_and_its_fee() {
    let failure = [1, 1, 0, 0, 0, 0, 0, 5, 0, 0, 0];
    let bytes = [&[2][..], &[8; 32], &[3], &40_u64.to_le_bytes(), &failure].concat();
    let parts = ReceiptParts::of(&bytes);
    assert_eq!(parts, ReceiptParts { salt: Some(Digest([8; 32])), fee: 40, body: &failure });
    assert!(!parts.succeeded());
    assert!(ReceiptParts::of(&bytes[..42]).succeeded());
}
