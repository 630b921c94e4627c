//! What goes into a replica, and what comes out.

use crate::{
    Alarm, Block, BlockResult, Certificate, Digest, Envelope, Epoch, Evidence, Header, Height,
    Lease, Offence, Pace, PayloadCommitment, PublicKey, Safety, ValidatorSet, View, ViewChange,
};

/// Something that has happened.
#[derive(Clone, Copy, Debug)]
// With a tag of its own, the compiler can tell which kinds a host gives.
#[repr(u8)]
pub enum Input<'a, K, G, const N: usize> {
    /// The host is ready for outputs. This comes first.
    Start,
    /// A message has arrived from the peer that the link authenticated.
    Message(PublicKey, &'a Envelope<G, N>),
    /// Committed blocks, oldest first, with the commit certificate of the last. A node that is
    /// behind is fed these in order, up to twice [`DEPTH`](crate::DEPTH) above its last commit; on
    /// bare metal, up to `DEPTH`.
    Segment(Epoch, &'a Certificate<G, N>, &'a [Block]),
    /// A link has come up or gone down. A validator is taken for reachable until this says not.
    Link(PublicKey, bool),
    /// Whether any transaction is pending. Say it again when more arrive.
    Transactions(bool),
    /// Answers [`Output::Build`]; with [`PayloadCommitment::EMPTY`] if nothing is eligible.
    Built(Draft, PayloadCommitment),
    /// Answers [`Output::Execute`] for the header of this digest; `None` if it failed its checks.
    Executed(Digest, Option<BlockResult>),
    /// The [`Output::Write`] with this ticket, and all before it, are synced.
    Synced(Ticket),
    /// The set that the last committed block named. After such a commit, this comes next.
    NextValidators(&'a ValidatorSet<K, N>),
    /// The block that began this epoch holds a request of this key for readmission, with this
    /// [number](crate::Replica::readmission_number). It follows [`Input::NextValidators`].
    Readmitted(Digest),
    /// An alarm from the [`Pacer`](crate::Pacer).
    Alarm(Alarm),
    /// Cease signing and lower the lease. Sync the write, if there is one, then drop the replica.
    Stop,
}

/// Something for the host to do, in order.
#[derive(Clone, Copy, Debug)]
pub enum Output<'a, G, const N: usize> {
    /// Send this. It may be lost.
    Send(To, &'a Envelope<G, N>),
    /// Send a peer something from the committed chain.
    Recall(PublicKey, Recall),
    /// Choose transactions that are valid at the draft's time and are not in these uncommitted
    /// ancestors, and answer with [`Input::Built`].
    Build(Draft, &'a [Block]),
    /// This block is wanted, so start getting its payload. [`Output::Discard`] or
    /// [`Output::Commit`] ends the need.
    Obtain(&'a Header),
    /// Execute this block once its payload is here, and answer with [`Input::Executed`]. Its
    /// parent is the last commit, or has been executed to the value that the header names.
    Execute {
        /// The block.
        header: &'a Header,
        /// Whether to check the payload first. Without it the block is certified, and is not
        /// judged again.
        check: bool,
    },
    /// Forget the block with this header digest.
    Discard(Digest),
    /// Write `safety` and `chain`, with payloads, in one step after all earlier writes and
    /// commits; sync; then answer with [`Input::Synced`].
    Write {
        /// To be handed back.
        ticket: Ticket,
        /// The lease and `high`.
        safety: &'a Safety<G, N>,
        /// The uncommitted blocks of `high`, oldest first.
        chain: &'a [Block],
    },
    /// These blocks, oldest first, are final. Write them and the certificate in one step after
    /// all earlier writes. No sync is needed.
    Commit(&'a [Block], &'a Certificate<G, N>),
    /// For the [`Pacer`](crate::Pacer).
    Pace(Pace),
    /// This node has cast a view-change vote.
    GaveUp(ViewChange),
    /// The first proof against a validator in this epoch.
    Evidence(Offence, &'a Evidence<G>),
    /// Validators disagree on the result of this block's only transaction: drop it, and refuse
    /// it until it expires.
    Poisoned(&'a Header),
    /// This node can't reproduce a committed block.
    Diverged(Divergence),
    /// A peer has shown this node a signature of its key, in this epoch and view, that it does
    /// not remember: its disk is an old copy, or the key is in use elsewhere. It is now mute.
    LeaseLost(Lease),
}

/// Who a message is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum To {
    /// Every peer, and not this node.
    Everyone,
    /// One peer.
    Peer(PublicKey),
}

/// A part of the committed chain that a peer lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Recall {
    /// The certificate by which this height was committed, as a
    /// [`Message::Certificate`](crate::Message::Certificate) in an envelope of its own epoch.
    Certificate(Height),
    /// The block at this height, as a [`Message::Block`](crate::Message::Block).
    Block(Height),
}

/// A block that lacks only its payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Draft {
    /// The view that it is for.
    pub view: View,
    /// Its parent's value.
    pub parent: Digest,
    /// Its time.
    pub time_ms: u64,
    /// At most this many transactions. It falls while validators disagree on results.
    pub max_transactions: u32,
}

/// Stands for one write. Only handing it back releases the signatures that wait for that write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket {
    pub(super) serial: u64,
    pub(super) lease: Option<Lease>,
}

/// A committed block, and the other result that executing it gave here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Divergence {
    /// The block's height.
    pub height: Height,
    /// What a quorum signed.
    pub certified: BlockResult,
    /// What this node computed.
    pub computed: BlockResult,
}
