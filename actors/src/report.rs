//! What a running node tells the program around it.

use std::sync::Arc;

use quorate_core::{Anchor, Block, Digest, Epoch, Height, Offence, PublicKey, Reason, View};

use crate::{Evidence, ExecutedBlock, Lane};

/// The last block that is committed, applied and in the archive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tip {
    /// Its height.
    pub height: Height,
    /// Its value; at height 0, the genesis hash.
    pub value: Digest,
    /// Its time.
    pub time_ms: u64,
    /// The root of the state after it.
    pub state_root: Digest,
}

impl Tip {
    pub(crate) fn after(block: &Block) -> Self {
        let Anchor { height, value, time_ms } = block.anchor();
        Self { height, value, time_ms, state_root: block.result.state_root }
    }
}

/// Something that happened.
#[derive(Clone, Debug)]
pub enum Event {
    /// The [`Tip`] has reached this block. Blocks come in order.
    Committed(Arc<ExecutedBlock>),
    /// This node gave a view up.
    ViewChange {
        /// The epoch.
        epoch: Epoch,
        /// The view given up.
        view: View,
        /// Why.
        reason: Reason,
    },
    /// These pending transactions have left the mempool without a commit; ask
    /// [`Node::pool_status`](crate::Node::pool_status) why.
    Dropped(Arc<[Digest]>),
}

/// What the mempool knows of a transaction that it has not seen committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolStatus {
    /// It waits for a block.
    Pending,
    /// This node has let it go, for the given reason. It may still commit.
    Dropped(&'static str),
    /// A committed block's time is past its expiry, so it never will.
    Expired,
}

/// A transaction that the mempool did not reject.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accepted {
    /// It waits for a block, since now or from before.
    Pending,
    /// It is in a block at or below the [`Tip`].
    Committed,
}

/// The part that a node plays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// In the validator set, with a lease.
    Validator,
    /// In the validator set, but it casts no vote because its lease is lost.
    Mute,
    /// Not in the validator set.
    Observer,
}

/// Why a node should not be given requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotReady {
    /// It has yet to hear from enough validators.
    #[error("starting: waiting to hear from a quorum of validators")]
    Starting,
    /// It is catching up.
    #[error("behind: at height {height}, and peers report {target}")]
    Behind {
        /// Its own height.
        height: Height,
        /// A height that an honest validator has reached, or an observer's upstream claims.
        target: Height,
    },
    /// It is to start from a snapshot, and has yet to choose one.
    #[error("joining: asking peers for a snapshot")]
    SeekingSnapshot,
    /// It is downloading a snapshot.
    #[error("joining: {done_bytes} of {total_bytes} bytes of the snapshot at height {height}")]
    Joining {
        /// The snapshot's height.
        height: Height,
        /// How much is here and checked.
        done_bytes: u64,
        /// Its size, by a peer's word.
        total_bytes: u64,
    },
    /// Until it has the trusted block, its chain may be a forged one.
    #[error("behind: the trusted block at height {trusted} has not been reached")]
    BelowTrusted {
        /// That block's height.
        trusted: Height,
    },
    /// The chain can't commit, as far as this node can see.
    #[error("no quorum: {voting} validators are reachable and voting, and {needed} are needed")]
    NoQuorum {
        /// Validators that can vote, this node included.
        voting: usize,
        /// The quorum.
        needed: usize,
    },
    /// As [`NotReady::NoQuorum`], on a validator that casts no vote because its lease is lost.
    #[error(
        "no quorum: {voting} validators are reachable and voting, and {needed} are needed; this one \
         has lost its lease. The safe step is to start the other validators, and then to run \
         `quorate validators readmit`. If they are gone for good, or the others make no quorum \
         without this one, restart this one with --override-lost-lease, at the risk of a fork"
    )]
    MuteWithoutQuorum {
        /// Validators that can vote.
        voting: usize,
        /// The quorum.
        needed: usize,
    },
    /// As [`NotReady::NoQuorum`], on an observer, for which one peer that has a quorum will do.
    #[error(
        "no quorum: this observer is linked neither to a quorum of voting validators nor to a peer \
         that reaches one; its log says which links are down, and why"
    )]
    CutOff,
    /// The peer that an observer relies on is not ready itself.
    #[error("behind: the peer that this observer follows is not ready itself")]
    UpstreamNotReady,
    /// Its application disagrees with a committed block.
    #[error(
        "diverged at height {height}: the network's state root is {certified} and this node's is \
         {computed}; run the same build as the others, then remove the state folder and restart"
    )]
    Diverged {
        /// The block's height.
        height: Height,
        /// The state root that a quorum signed.
        certified: Digest,
        /// The one computed here.
        computed: Digest,
    },
}

/// A linked peer, by its own account.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PeerStatus {
    /// Its key.
    pub key: PublicKey,
    /// Its last commit.
    pub height: Height,
    /// Its view.
    pub view: View,
    /// Whether it is a validator that can vote.
    pub voting: bool,
    /// Whether its last commit was at or near this node's when it last spoke.
    pub caught_up: bool,
    /// How far its clock is ahead of this node's, not allowing for the link's delay.
    pub clock_offset_ms: i64,
}

/// Misbehaviour that this node has proof of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Accusation {
    /// The validator.
    pub offender: PublicKey,
    /// What it did.
    pub offence: Offence,
    /// The proof.
    pub evidence: Evidence,
}

/// Where consensus stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConsensusStatus {
    /// This node's part.
    pub role: Role,
    /// Whether it should be given requests.
    pub ready: Result<(), NotReady>,
    /// Whether it and the validators that it has links to make a quorum that votes.
    pub has_quorum: bool,
    /// The epoch.
    pub epoch: Epoch,
    /// Whether a quorum of its validators is known to have the epoch on disk, so that those of
    /// earlier epochs may stop.
    pub handed_over: bool,
    /// The view.
    pub view: View,
    /// The view's leader.
    pub leader: PublicKey,
    /// The view of the highest prepared block that it holds.
    pub high_view: View,
    /// The present view timeout.
    pub view_timeout_ms: u64,
    /// The epoch's validators, in order.
    pub validators: Vec<PublicKey>,
    /// The peers that it has links to.
    pub peers: Vec<PeerStatus>,
    /// The first proof against each offender since the start.
    pub evidence: Vec<Accusation>,
    /// Conditions that the operator should look into.
    pub warnings: Vec<String>,
}

/// A lane's totals on this node since its start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LaneTotals {
    /// Transactions committed.
    pub transactions: u64,
    /// Their chunks.
    pub chunks: u64,
    /// Their bytes.
    pub bytes: u64,
    /// Their TEU.
    pub teu: u64,
    /// Payloads built here that left transactions for later because of the lane's capacity.
    pub deferrals: u64,
    /// Clients' transactions refused because the queue, or their signer's share, was full.
    pub refused: u64,
}

/// How a lane is doing on this node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaneStatus {
    /// The lane.
    pub lane: Lane,
    /// Its pending transactions, from all nodes.
    pub pending: usize,
    /// Their bytes.
    pub pending_bytes: usize,
    /// Their TEU.
    pub pending_teu: u64,
    /// How many transactions of this node's own clients its queue holds.
    pub queued: usize,
    /// How many it may hold.
    pub queue_limit: usize,
    /// Totals since the start.
    pub totals: LaneTotals,
}
