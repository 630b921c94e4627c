//! A light client: it believes only what a quorum of the validators has committed.
//!
//! A [`LightClient`] starts from a trusted checkpoint, and is given bytes that may come from
//! anyone. It holds one epoch's validators and nothing else, and its answers borrow from the bytes.
//! `docs/light-client.md` gives the formats.
//!
//! | bytes from | go to |
//! |---|---|
//! | `quorate checkpoint` | [`LightClient::from_checkpoint`] |
//! | `GET /v1/light/epochs/{epoch}` | [`LightClient::follow`] |
//! | `GET /v1/light/blocks/{height}` | [`LightClient::block`] |
//! | `GET /v1/light/transactions/{id}` | [`LightClient::transaction`] |
//! | `GET /v1/light/kv/{key}` | [`LightClient::entry`] |
//! | `GET /v1/light/accounts/{id}` | [`LightClient::balance`] |

#[cfg(feature = "bls")]
mod bls;
mod client;
mod error;
pub mod ledger;
mod state_proof;
mod transaction_proof;
pub mod trie;
mod verifier;

pub use client::{BlockProof, LightClient, Proved};
pub use error::LightError;
pub use state_proof::{Ending, ProofError, StateProof, Step};
pub use transaction_proof::{Executed, TransactionProof};
pub use verifier::PortableVerifier;

use crate::codec::{self, CodecError};

/// The first byte of a checkpoint, and of every proof that a [`LightClient`] takes.
pub const VERSION: u8 = 1;

/// Nothing here allocates, so a length is bounded by the input or by its list's capacity.
const NO_LIMIT: usize = usize::MAX;

/// Takes a list of items of `SIZE` bytes off the front of `bytes`, and leaves them where they are.
fn split_list<const SIZE: usize>(bytes: &[u8]) -> Result<(&[[u8; SIZE]], &[u8]), CodecError> {
    let (count, rest) = codec::decode_prefix::<u16, NO_LIMIT>(bytes)?;
    let split = rest.split_at_checked(usize::from(count) * SIZE);
    split.map(|(items, rest)| (items.as_chunks().0, rest)).ok_or(CodecError::Truncated)
}
