//! The quorate consensus protocol as a state machine, with no allocator, no I/O and no clock.
//!
//! The protocol is pipelined PBFT: a leader proposes, validators execute the block and cast
//! prepare votes for the result, then sync it to disk and cast commit votes. The next view starts
//! as soon as a block is prepared. `docs/protocol.md` gives the rules; each has a function of its
//! name in [`Replica`].
//!
//! A host feeds a [`Replica`] with [`Input`]s and the time, and carries out its [`Output`]s. A
//! [`Pacer`] says when to raise which [`Alarm`]. A [`Committee`] checks certificates on its own,
//! and [`light`] follows a chain with no replica at all.
#![no_std]
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[cfg(feature = "schemars")]
extern crate alloc;

mod block;
mod certificate;
mod chain;
pub mod codec;
mod collectors;
mod committee;
mod counters;
mod digest;
mod ed25519;
mod evidence;
mod hex_bytes;
mod lanes;
pub mod light;
mod merkle;
mod message;
mod pacer;
mod refusal;
mod replica;
mod safety;
mod scheme;
mod signers;
mod statement;
mod validators;
mod vote_keys;
mod wide_hash;

pub use block::{Anchor, Block, BlockResult, Header, PayloadCommitment};
pub use certificate::{Certificate, ViewChangeCertificate, Votes};
pub use chain::{BadChainId, Chain, ChainId};
pub use collectors::Collectors;
pub use committee::{Committee, Verified};
pub use counters::{Epoch, Height, View};
pub use digest::{Digest, Domain};
pub use ed25519::{Ed25519, Ed25519Verifier};
pub use evidence::{Evidence, Offence};
pub use hex_bytes::NotHex;
pub use lanes::{CHUNK_BYTES, DataspaceId, LaneId, LaneSummary, join_receipts};
pub use merkle::{merkle_proof, merkle_root, merkle_root_by_proof};
pub use message::{
    Envelope, Justified, Message, Proposal, Standing, Status, Subject, WIRE_VERSION, Witness,
};
pub use pacer::{Alarm, Pace, Pacer, Pulse, Timing};
pub use refusal::Refusal;
pub use replica::{
    DEPTH, Divergence, Draft, FEW_BLOCKS, Input, Output, Recall, Replica, Restore, RestoreError,
    Ticket, To,
};
pub use safety::{Lease, Safety};
pub use scheme::{
    Aggregator, BLS_VOTE_TAG, BlsKey, BlsSignature, PublicKey, Scheme, Signature, ValidatorKey,
    Verifier,
};
pub use signers::Signers;
pub use statement::{Ballot, Context, Phase, Reason, Signed, SignedBytes, Statement, ViewChange};
pub use validators::{EpochInfo, SetError, ValidatorIndex, ValidatorSet};
pub use vote_keys::{Validator, VoteSignature};
