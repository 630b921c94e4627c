//! What all validators of a chain agree on before its first block.

use quorate_core::{
    Anchor, Chain, ChainId, DEPTH, Digest, Domain, Epoch, EpochInfo, PublicKey, ValidatorSet,
};

use crate::{pool, shelf};

const GENESIS: Domain = Domain::new("quorate device genesis 1");

/// The most that an encoded block takes, with the length of its payload.
const BLOCK_BYTES: usize = 157;
/// The most that a validator adds to a certificate, and to a proposal's view-change votes.
const VOTE_BYTES: usize = 66;
const VIEW_CHANGE_BYTES: usize = 86;
/// Above the fixed fields of any frame or record.
const FIXED_BYTES: usize = 256;

/// A chain of devices. Its hash covers all of this and the first state, so validators that differ
/// in any of it refuse each other's votes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Genesis<const N: usize> {
    /// The chain's name.
    pub chain_id: ChainId,
    /// Its validators, for good.
    pub validators: ValidatorSet<PublicKey, N>,
    /// Its sizes.
    pub limits: Limits,
    /// How far a block's time may lie ahead of a validator's clock.
    pub max_clock_drift_ms: u64,
}

/// The sizes that fix a validator's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The most that a block's transactions take, with two bytes for the length of each.
    pub payload_bytes: u16,
    /// The most that the application's saved state takes.
    pub state_bytes: u16,
}

impl Limits {
    /// The length of [`Parts::buffer`](crate::Parts::buffer), with that many `validators`.
    pub const fn buffer_bytes(&self, validators: usize) -> usize {
        let payload = self.payload_bytes as usize;
        self.scratch_bytes(validators) + pool::PAYLOADS * payload + shelf::bytes(payload)
    }

    /// The longest frame, with that many `validators`.
    pub const fn frame_bytes(&self, validators: usize) -> usize {
        let proposal = VIEW_CHANGE_BYTES * validators + self.payload_bytes as usize;
        FIXED_BYTES + VOTE_BYTES * validators + max(proposal, self.state_bytes as usize)
    }

    /// The longest record, with that many `validators`.
    pub const fn record_bytes(&self, validators: usize) -> usize {
        let chain = DEPTH * (BLOCK_BYTES + self.payload_bytes as usize);
        FIXED_BYTES + VOTE_BYTES * validators + max(chain, self.state_bytes as usize)
    }

    /// Room for one frame, one record, or a new payload with the state after it.
    pub(crate) const fn scratch_bytes(&self, validators: usize) -> usize {
        let draft = self.payload_bytes as usize + self.state_bytes as usize;
        max(draft, max(self.frame_bytes(validators), self.record_bytes(validators)))
    }
}

const fn max(left: usize, right: usize) -> usize {
    if left > right { left } else { right }
}

impl<const N: usize> Genesis<N> {
    /// The chain that begins with the state whose root is `state_root`, and its one epoch. A state's
    /// root is the [`Digest::of`] its saved bytes.
    pub fn begin(&self, state_root: Digest) -> (Chain, EpochInfo<PublicKey, N>) {
        let Self { chain_id, validators, limits, max_clock_drift_ms } = self;
        let limits = (limits.payload_bytes, limits.state_bytes, max_clock_drift_ms);
        let genesis = GENESIS.hash_short(&(chain_id, validators.digest(), limits, state_root));
        let start = Anchor { height: 0, value: genesis, time_ms: 0 };
        let epoch = EpochInfo { number: Epoch(0), validators: validators.clone(), start };
        (Chain { id: chain_id.clone(), genesis }, epoch)
    }
}
