//! What a block's receipts root covers besides receipts: each lane's part of the block.

use bincode::{Decode, Encode};

use crate::{Digest, Domain};

const SUMMARY: Domain = Domain::new("quorate lane summary 1");
const RECEIPTS: Domain = Domain::new("quorate receipts 1");

/// The unit in which a lane's bytes are counted as chunks.
pub const CHUNK_BYTES: u32 = 64 << 10;

/// Names a lane.
pub type LaneId = u16;
/// Names a dataspace.
pub type DataspaceId = u16;

/// One lane's part of one block. The block's [receipts root](join_receipts) covers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct LaneSummary {
    /// The lane.
    pub lane: LaneId,
    /// Its dataspace.
    pub dataspace: DataspaceId,
    /// That dataspace's fault tolerance.
    pub fault_tolerance: u16,
    /// How many transactions it has in the block; at least one.
    pub transactions: u32,
    /// Their sizes, added up.
    pub bytes: u32,
    /// Their costs, added up.
    pub teu: u64,
    /// The Merkle root of their ids, in order.
    pub availability: Digest,
    /// The application's commitment to what they settled.
    pub settlement: Digest,
}

impl LaneSummary {
    /// How many chunks of [`CHUNK_BYTES`] its bytes fill.
    pub fn chunks(&self) -> u32 {
        self.bytes.div_ceil(CHUNK_BYTES)
    }

    /// What the receipts root has of it.
    pub fn digest(&self) -> Digest {
        SUMMARY.hash(self)
    }

    /// [`Self::digest`] of the summary that is `encoded`.
    pub(crate) fn digest_of(encoded: &[u8]) -> Digest {
        SUMMARY.hash_bytes(encoded)
    }
}

/// A block's receipts root, from the Merkle root of the hashes of its transactions' receipts and
/// the digests of its lanes. So one lane can be proved without showing the others.
pub fn join_receipts(transaction_receipts_root: &Digest, lanes: &[Digest]) -> Digest {
    join_receipts_of(transaction_receipts_root, lanes.iter().copied())
}

/// [`join_receipts`], for one who has no room for the list.
pub(crate) fn join_receipts_of(
    transaction_receipts_root: &Digest,
    lanes: impl ExactSizeIterator<Item = Digest>,
) -> Digest {
    let mut hasher = blake3::Hasher::new_keyed(&RECEIPTS.0);
    hasher.update(&transaction_receipts_root.0).update(&(lanes.len() as u64).to_le_bytes());
    for lane in lanes {
        hasher.update(&lane.0);
    }
    Digest(hasher.finalize().into())
}
