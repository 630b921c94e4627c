//! The messages by which actors talk. An actor knows the others only as recipients of these.
//!
//! Mailboxes have no capacity of their own. Each message says what bounds it, unless it answers
//! another one.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use quorate_core::{
    Alarm, Block, Digest, Draft, Header, Height, Pace, PublicKey, Recall, Signature, Ticket,
};
use tokio::sync::oneshot;

pub use crate::wire::Run;
use crate::wire::{Answer, Inquiry};
use crate::{
    Accepted, Accusation, BroadcastStatus, Commit, CommitProof, ConsensusStatus, EpochInfo,
    ExecutedBlock, Inbound, LaneId, LaneStatus, Limits, Payload, Permit, PoolStatus, Readmission,
    Rejection, RelayClaim, RelayCommittee, Routing, Safety, StateChunks, SyncStatus, Transaction,
    snapshot,
};

macro_rules! messages {
    ($($(#[doc = $doc:literal])+ $name:ident { $($field:ident: $kind:ty),* $(,)? })*) => {$(
        $(#[doc = $doc])+
        #[allow(missing_docs, reason = "the message's own text covers its fields")]
        pub struct $name { $(pub $field: $kind),* }

        impl actix::Message for $name {
            type Result = ();
        }
    )*};
}

/// A payload, and how far it can be trusted. Consensus drops one that is not the header's.
#[derive(Clone, Debug)]
pub enum Contents {
    /// All its signatures have been checked.
    Authentic(Arc<Payload>),
    /// They have not.
    Unchecked(Arc<Payload>),
    /// One is forged.
    Forged(Arc<Payload>),
    /// The application can't read one of its transactions.
    Malformed(Rejection),
}

impl Contents {
    /// The payload, unless it is malformed.
    pub fn payload(&self) -> Option<&Arc<Payload>> {
        match self {
            Self::Authentic(payload) | Self::Unchecked(payload) | Self::Forged(payload) => {
                Some(payload)
            }
            Self::Malformed(_) => None,
        }
    }
}

/// What the last block of an epoch settles for the next, besides its validators.
#[derive(Clone, Debug)]
pub struct Sequel {
    /// The next epoch's limits.
    pub limits: Limits,
    /// The validators that sign again from then on.
    pub readmissions: Vec<Readmission>,
}

/// Each transaction's id and fate.
pub type Fates = Vec<(Digest, Result<Accepted, Rejection>)>;

messages! {
    /// A frame on the actor's own channel. Bounded by the transport's permits.
    Received { inbound: Inbound }
    /// To Mempool and BlockSync: the same, from a guest.
    FromGuest { inbound: Inbound }
    /// A link has come up or gone down.
    LinkChanged { peer: PublicKey, up: bool }
    /// From Executor: this block is committed, stored and applied; and the routing that follows it.
    Applied { block: Arc<ExecutedBlock>, routing: Arc<dyn Routing> }

    /// To Pacemaker: the core's state has changed.
    Paced { pace: Pace }
    /// From Pacemaker: an alarm, and the present view timeout.
    Rang { alarm: Alarm, view_timeout: Duration }

    /// To Mempool: clients' transactions. Bounded by the caller, who waits for the reply.
    Submit { transactions: Vec<Bytes>, reply: oneshot::Sender<Fates> }
    /// To Mempool: what it knows of a transaction.
    AskPoolStatus { id: Digest, reply: oneshot::Sender<Option<(PoolStatus, LaneId)>> }
    /// To Mempool: how many transactions are pending.
    AskPending { reply: oneshot::Sender<usize> }
    /// To Mempool: how each lane is doing.
    AskLanes { reply: oneshot::Sender<Vec<LaneStatus>> }
    /// From Mempool: whether any transaction is pending; sent again whenever more arrive.
    PendingChanged { any: bool }
    /// To Mempool: choose a payload for `draft` that repeats nothing in `exclude`, by the routing
    /// that follows the block at `epoch_start`. One per view.
    Build { draft: Draft, exclude: Vec<Arc<Payload>>, epoch_start: Height }
    /// From Mempool: the payload for `draft`, and the runs from which peers can rebuild it.
    Built { draft: Draft, payload: Arc<Payload>, runs: Arc<[Run]> }
    /// To Mempool: rebuild this header's payload from `runs`, or else have it fetched. Bounded by
    /// the core's block table.
    Assemble { header: Header, runs: Arc<[Run]> }
    /// To Mempool: check those signatures in a block's payload that it has not checked before. It
    /// never goes to a replacement.
    Authenticate { id: Digest, payload: Arc<Payload> }
    /// To Mempool: validators disagree on this transaction's result, so refuse it.
    Poisoned { transaction: Transaction }
    /// To Mempool, and from there to Rbc: the payload of the header `id` is no longer needed.
    Forget { id: Digest }
    /// From Mempool or Rbc: the payload of the header `id`.
    PayloadReady { id: Digest, contents: Contents }

    /// To Rbc: get this header's payload from peers.
    Fetch { header: Header }
    /// To Rbc: blocks from now on are of this epoch.
    EpochBegun { epoch: Box<EpochInfo> }
    /// To Rbc: its sessions and its store.
    AskBroadcast { reply: oneshot::Sender<BroadcastStatus> }
    /// From Rbc: a peer wants the payload with this root, if it is in a block not yet applied.
    FindPayload { root: Digest, reply: oneshot::Sender<Option<Arc<Payload>>> }

    /// To Executor: which of a batch's transactions have run already, or, if they are from
    /// `clients`, are unwelcome. Bounded by the mempool's quotas.
    Screen { batch: u64, transactions: Arc<Vec<Transaction>>, clients: bool }
    /// From Executor: those transactions, by position. It comes before the [`Applied`] of any
    /// block that it does not account for.
    Screened { batch: u64, settled: Vec<(usize, Result<Accepted, Rejection>)> }
    /// To Executor: run a block on its parent's state; with `check`, only if its transactions are
    /// within their lifetimes, keep the lanes' rules and have not run before. Bounded by the
    /// core's block table.
    Execute { job: u64, header: Header, payload: Arc<Payload>, check: bool }
    /// From Executor: the outcome of `job` for the header `id`; `None` if it failed the check.
    /// A block that ends its epoch has a `sequel`.
    Executed { job: u64, id: Digest, block: Option<Arc<ExecutedBlock>>, sequel: Option<Sequel> }
    /// To Executor: the block with the header `id` has lost.
    Discard { id: Digest }

    /// To Store: write and sync. One per view.
    WriteSafety { ticket: Ticket, safety: Box<Safety>, chain: Vec<Arc<ExecutedBlock>> }
    /// From Store: that write, and all before it, are synced.
    Synced { ticket: Ticket }
    /// To Store: write a commit. Bounded by Executor, which stops running ahead of a slow disk.
    WriteCommit { commit: Commit }
    /// From Store: `blocks` are in the archive, and commits up to `durable` are synced.
    Stored { blocks: Vec<Arc<ExecutedBlock>>, durable: Height }

    /// To BlockSync: a peer says that it has committed this height. Bounded, as the next is, by
    /// the permit of the frame that caused it.
    PeerHeight { peer: PublicKey, height: Height, permit: Option<Arc<Permit>> }
    /// To BlockSync: send a peer this part of the committed chain.
    Serve { peer: PublicKey, recall: Recall, permit: Option<Arc<Permit>> }
    /// From BlockSync: blocks that `source` says `proof` commits, oldest first, with payloads
    /// that match their headers. Sent no faster than blocks are applied.
    Segment { source: PublicKey, proof: CommitProof, blocks: Vec<(Block, Arc<Payload>)> }
    /// To BlockSync: a segment from `source` was forged.
    SegmentRefused { source: PublicKey }
    /// To BlockSync: how far it has got.
    AskSync { reply: oneshot::Sender<SyncStatus> }
    /// From BlockSync: the peer through which this observer reaches the validators, if it needs one.
    UpstreamChanged { upstream: Option<PublicKey> }

    /// To Relay: gather `committee`'s signatures on `claim`. Bounded by the caller, who waits.
    Attest { claim: RelayClaim, committee: RelayCommittee, reply: oneshot::Sender<Vec<(PublicKey, Signature)>> }
    /// To Relay, from BlockSync, on whose channel it came: a peer wants validators' signatures.
    Inquired { peer: PublicKey, guest: bool, inquiry: Inquiry, permit: Permit }
    /// To Relay, by the same way: a peer brings one.
    Answered { peer: PublicKey, answer: Answer, permit: Permit }
    /// To Relay: put a read barrier's probe to `validators`, which this node has no links to.
    ProbeAfar { probe: u64, validators: Vec<PublicKey>, quorum: usize }
    /// From Relay: a validator has signed this answer to that probe.
    ProbeAnswered { validator: PublicKey, probe: u64, height: Height }
    /// From Relay: what this node would answer to a probe. Bounded for each peer that asks.
    AskHigh { reply: oneshot::Sender<Option<Height>> }

    /// To Accuser: the core has proof against a validator. One for each validator and epoch.
    Accuse { accusation: Accusation }

    /// To Executor: export the state once, at the first certified block of this time or later. It
    /// replaces any earlier such request.
    ExportAt { time_ms: u64 }
    /// From Executor: the state after the block at `height`.
    Exported { height: Height, chunks: StateChunks }
    /// To Keeper, from BlockSync, on whose channel it came. Bounded, as the next is, by the permit.
    SnapshotAsked { peer: PublicKey, request: snapshot::Request, permit: Permit }
    /// To Joiner, by the same way: a peer's answer, and the bytes that followed it.
    SnapshotReplied { peer: PublicKey, reply: snapshot::Reply, body: Bytes, permit: Permit }

    /// To Consensus: where it stands. To BlockSync: the same, with what a follower hears besides.
    AskStatus { reply: oneshot::Sender<ConsensusStatus> }
    /// To Consensus: the number for a request to readmit this node, if it is mute.
    AskReadmission { fresh: Digest, reply: oneshot::Sender<Option<Digest>> }
    /// To Consensus: reply once all that any node has committed by now is applied here.
    ReadBarrier { reply: oneshot::Sender<Height> }
    /// Stop cleanly. It passes from Consensus through Store to Executor, which replies.
    Close { reply: oneshot::Sender<()> }
}
