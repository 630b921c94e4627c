//! An authenticated key-value store with proofs of presence and absence.
//!
//! The root is that of a binary trie over the hashes of the keys, in which every inner node has
//! two children. The trie is cut into pages, which are copied on write, cached, and written behind
//! to an embedded store. `docs/ledger.md` defines the hashes and the proofs.
//!
//! One thread owns the [`State`]: it fills a [`Draft`] for each block, which gives [`Changes`] to
//! commit or drop. Any thread may read what is committed through a [`Reader`].

mod committed;
mod disk;
mod draft;
mod error;
mod hashing;
mod page;
mod proof;
mod snapshot;
mod state;
mod tree;
mod view;
mod write_behind;

pub use committed::{Reader, Reading, Tip};
pub use disk::Identity;
pub use draft::{Changes, Draft};
pub use error::{Cause, StateError};
pub use hashing::{KeyHash, Value};
pub use proof::{Proof, ProofError};
pub use snapshot::{ChunkError, Export, check_chunk, import};
pub use state::{Budget, State};
pub use view::{Scan, View};

fn to_bytes(value: &impl quorate_core::codec::Encode) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(1024);
    quorate_core::codec::encode(value, |piece| bytes.extend_from_slice(piece));
    bytes
}
