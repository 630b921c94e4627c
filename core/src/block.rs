//! Headers, results, and the value that validators vote on.

use bincode::{Decode, Encode};

use crate::{Digest, Domain, Height, ValidatorIndex};

const HEADER: Domain = Domain::new("quorate header 1");
const VALUE: Domain = Domain::new("quorate block 1");

/// What a header says of its transactions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct PayloadCommitment {
    /// The Merkle root of their ids, in order.
    pub root: Digest,
    /// How many there are.
    pub count: u32,
    /// Their sizes, added up.
    pub bytes: u32,
}

impl PayloadCommitment {
    /// No transactions.
    pub const EMPTY: Self = Self { root: Digest::ZERO, count: 0, bytes: 0 };
}

/// The part of a block that its leader chooses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Header {
    /// One more than the parent's.
    pub height: Height,
    /// The parent's value.
    pub parent: Digest,
    /// Milliseconds since 1970, never less than the parent's.
    pub time_ms: u64,
    /// The leader that made the block, by position in its epoch's set.
    pub proposer: ValidatorIndex,
    /// The transactions.
    pub payload: PayloadCommitment,
}

impl Header {
    /// Names a block that has not been executed yet.
    pub fn digest(&self) -> Digest {
        HEADER.hash_short(self)
    }
}

/// The part of a block that executing it gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct BlockResult {
    /// The application's state after the block.
    pub state_root: Digest,
    /// The Merkle root of the hashes of the receipts, in order. Servers join the lanes to it.
    pub receipts_root: Digest,
    /// The digest of the next validator set, if the block ends its epoch.
    pub next_validators: Option<Digest>,
}

/// A header with its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Block {
    /// What the leader chose.
    pub header: Header,
    /// What executing it gave.
    pub result: BlockResult,
}

impl Block {
    /// What validators vote on, and the block's hash.
    pub fn value(&self) -> Digest {
        VALUE.hash_short(self)
    }

    /// What a child needs to know of this block.
    pub fn anchor(&self) -> Anchor {
        Anchor { height: self.header.height, value: self.value(), time_ms: self.header.time_ms }
    }
}

/// A block, or genesis, as a point to build on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Anchor {
    /// Its height.
    pub height: Height,
    /// Its value; for genesis, the genesis hash.
    pub value: Digest,
    /// Its time.
    pub time_ms: u64,
}
