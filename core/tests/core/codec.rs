//! Each value has one encoding, and all other bytes are refused.

use quorate_core::codec::{self, BorrowDecode, CodecError, Encode, List};
use quorate_core::*;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::samples::{self, *};

const MUTATIONS: usize = 2000;

fn decode(bytes: &[u8]) -> Result<Envelope<Signature, CAPACITY>, CodecError> {
    Envelope::decode(bytes)
}

fn wire<const N: usize>(message: Message<Signature, N>) -> Vec<u8> {
    encoded(&Envelope { epoch: Epoch(0), message })
}

fn mutate(bytes: &mut Vec<u8>, random: &mut ChaCha8Rng) {
    let at = random.random_range(0..bytes.len());
    match random.random_range(0..6) {
        0 => bytes[at] ^= 1 << random.random_range(0..8),
        // Small numbers turn one tag or count into another.
        1 | 2 => bytes[at] = random.random_range(0..9),
        3 => bytes.insert(at, random.random()),
        4 => drop(bytes.remove(at)),
        _ => bytes.resize(random.random_range(4..bytes.len() + 70), 0),
    }
}

/// Whatever decodes must encode to the very bytes that it came from.
fn check_mutations<T: Encode>(original: &T, decode: impl Fn(&[u8]) -> Result<T, CodecError>) {
    let original = encoded(original);
    let mut random = ChaCha8Rng::seed_from_u64(original.len() as u64);
    let mut accepted = 0;
    for _ in 0..MUTATIONS {
        let mut bytes = original.clone();
        (0..random.random_range(1..=3)).for_each(|_| mutate(&mut bytes, &mut random));
        if let Ok(value) = decode(&bytes) {
            assert_eq!(encoded(&value), bytes);
            accepted += 1;
        }
    }
    assert!((1..MUTATIONS).contains(&accepted), "both outcomes must occur");
}

#[test]
fn a_message_that_decodes_has_no_other_encoding() {
    envelopes().iter().for_each(|envelope| check_mutations(envelope, decode));
}

#[test]
fn a_widened_message_is_the_one_that_its_bytes_decode_to() {
    for envelope in envelopes() {
        assert_eq!(Envelope::<Signature, 64>::decode(&encoded(&envelope)), Ok(envelope.widen()));
    }
    let summed = Envelope { epoch: Epoch(1), message: Message::Certificate(aggregate()) };
    assert_eq!(Envelope::<Signature, 64>::decode(&encoded(&summed)), Ok(summed.widen()));
}

#[test]
fn a_stored_value_that_decodes_has_no_other_encoding() {
    fn check<T: Encode + for<'a> BorrowDecode<'a, ()>>(value: T) {
        check_mutations(&value, |bytes| codec::decode::<T, 4096>(bytes));
    }
    check(safety());
    check(aggregate());
    check(epoch());
    check(samples::evidence());
}

#[test]
fn every_cut_and_any_tail_is_refused() {
    for bytes in envelopes().iter().map(encoded) {
        for cut in 0..bytes.len() {
            assert_eq!(decode(&bytes[..cut]), Err(CodecError::Truncated));
        }
        assert_eq!(decode(&[&bytes[..], &[0, 0]].concat()), Err(CodecError::Trailing(2)));
    }
}

#[test]
fn another_version_is_refused_with_both_numbers() {
    let mut bytes = wire::<CAPACITY>(Message::Status(STATUS));
    bytes[0] = 2;
    assert_eq!(decode(&bytes), Err(CodecError::Version { found: 2, supported: 1 }));
}

#[test]
fn unknown_tags_are_refused() {
    for (at, tag) in [(9, 9), (12, 1), (13, 2)] {
        let mut bytes = wire::<CAPACITY>(Message::Witness(None));
        bytes[at] = tag;
        assert_eq!(decode(&bytes), Err(CodecError::Malformed));
    }
}

#[test]
fn signers_that_repeat_or_descend_are_refused() {
    for second in [0, 1] {
        let (mut high, mut changes) = (justified(), justified());
        high.high.votes = [(1, SIGNATURE), (second, SIGNATURE)].into_iter().collect();
        changes.view_changes[1].0 = second;
        let certificate = Message::Certificate(high.high.clone());
        for message in [certificate, Message::Proposal(high), Message::Proposal(changes)] {
            assert_eq!(decode(&wire(message)), Err(CodecError::Malformed));
        }
    }
}

#[test]
fn a_list_may_fill_its_capacity_and_no_more() {
    let with_votes = |count: u16| {
        let votes: Votes<_, 8> = (0..count).map(|signer| (signer, SIGNATURE)).collect();
        wire(Message::Certificate(Certificate { phase: Phase::Commit, ballot: BALLOT, votes }))
    };
    assert!(decode(&with_votes(4)).is_ok());
    assert_eq!(decode(&with_votes(5)), Err(CodecError::TooLarge));
}

#[test]
fn a_bitmap_has_one_encoding_within_its_capacity() {
    let decode = |bitmap: &[u8]| {
        let bitmap: List<_, 32> = bitmap.iter().copied().collect();
        let votes = codec::decode::<Votes<u8, 10>, 4096>(&encoded(&(u16::MAX, bitmap, 7u8)))?;
        Ok(votes.signers().collect::<Vec<_>>())
    };
    assert_eq!(decode(&[0b101, 0b10]), Ok(vec![0, 2, 9]));
    assert_eq!(decode(&[0b101, 0]), Err(CodecError::Malformed));
    assert_eq!(decode(&[0b101, 0b100]), Err(CodecError::Malformed));
    assert_eq!(decode(&[1; 11]), Err(CodecError::TooLarge));
    assert_eq!(Signers::<10>::new([9, 0, 2]), Signers::from_bitmap(&[0b101, 0b10]));
    assert_eq!(Signers::<10>::new([10]), None);
}

#[test]
fn a_stored_set_must_be_a_set() {
    let decode = |keys: &[u8]| {
        let keys: List<_, 8> = keys.iter().map(|key| PublicKey([*key; 32])).collect();
        codec::decode::<ValidatorSet<PublicKey, 2>, 4096>(&encoded(&keys)).map(|set| set.size())
    };
    assert_eq!(decode(&[1, 2]), Ok(2));
    assert_eq!(decode(&[]), Err(CodecError::Malformed));
    assert_eq!(decode(&[1, 1]), Err(CodecError::Malformed));
    assert_eq!(decode(&[1, 2, 3]), Err(CodecError::TooLarge));
}

#[test]
fn a_buffer_must_hold_the_whole_value() {
    assert_eq!(codec::encode_into(&BALLOT, &mut [0; 50]), Ok(&*encoded(&BALLOT)));
    assert_eq!(codec::encode_into(&BALLOT, &mut [0; 47]), Err(CodecError::TooLarge));
}

#[test]
fn chain_ids_and_hex_are_checked() {
    assert_eq!("Main-net_2.0".parse::<ChainId>().unwrap().as_str(), "Main-net_2.0");
    for text in ["", "a b", "é", "a\n", &"x".repeat(65)] {
        assert_eq!(text.parse::<ChainId>(), Err(BadChainId));
    }
    for text in ["ab".repeat(31), "ab".repeat(33), "xy".repeat(32)] {
        assert_eq!(text.parse::<Digest>().unwrap_err().to_string(), "expected 64 hex digits");
    }
}
