//! What nodes send each other.

use bincode::enc::Encoder;
use bincode::error::EncodeError;
use bincode::{BorrowDecode, Decode, Encode};

use crate::certificate::ascending;
use crate::codec::{self, CodecError};
use crate::{
    Ballot, Block, Certificate, Digest, Domain, Epoch, Header, Height, Phase, Signed,
    ValidatorIndex, View, ViewChange, ViewChangeCertificate,
};

/// The first byte of every encoded [`Envelope`].
pub const WIRE_VERSION: u8 = 1;

/// Far above any message: capacities, not this, are what bound one.
const MAX_MESSAGE_BYTES: usize = 1 << 24;

const PROPOSAL: Domain = Domain::new("quorate proposal 1");

/// What a leader proposes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub enum Subject {
    /// A new block, whose parent is the justification's value.
    Child(Header),
    /// The justification's value itself.
    Again {
        /// Its height.
        height: Height,
        /// Its value.
        value: Digest,
    },
}

/// The part of a proposal that the leader signs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Proposal {
    /// The view.
    pub view: View,
    /// The block.
    pub subject: Subject,
    /// The height of the leader's last commit.
    pub commit_height: Height,
}

impl Proposal {
    /// What the leader's [`Statement::Propose`](crate::Statement::Propose) says.
    pub fn ballot(&self) -> Ballot {
        let height = match self.subject {
            Subject::Child(header) => header.height,
            Subject::Again { height, .. } => height,
        };
        Ballot { view: self.view, height, value: PROPOSAL.hash_short(self) }
    }
}

/// A signed proposal with its justification. Any node may pass it on.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Justified<G, const N: usize> {
    /// The proposal.
    pub proposal: Proposal,
    /// The leader's signature.
    pub signature: G,
    /// The leader's `high`.
    pub high: Certificate<G, N>,
    /// Empty if `high` is from the view just before.
    pub view_changes: ViewChangeCertificate<G, N>,
}

/// Whether a node takes part in voting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub enum Standing {
    /// It votes.
    Voting,
    /// It waits to be shown its own latest signatures, and asks for them by saying so.
    Starting,
    /// It casts no vote, because its lease is lost or it has stopped.
    Mute,
    /// It casts only view-change votes, because it can't reproduce a committed block.
    Diverged,
    /// It is not in the validator set.
    Observer,
}

/// Where a node stands. Whoever is ahead answers with what it can use next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Status {
    /// Its view.
    pub view: View,
    /// The view of its `high`.
    pub high_view: View,
    /// The height of its last commit.
    pub commit_height: Height,
    /// Whether it votes.
    pub standing: Standing,
}

/// A validator's own signature, shown back to it so that it can notice an old disk.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Witness<G> {
    /// The epoch that it was made in.
    pub epoch: Epoch,
    /// That epoch's digest. Only here is it taken from a message.
    pub epoch_digest: Digest,
    /// The statement and signature.
    pub signed: Signed<G>,
}

/// One message. A vote names no signer: that is the sender, whom the link has authenticated.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
#[allow(clippy::large_enum_variant, reason = "there is no allocator to box with")]
pub enum Message<G, const N: usize> {
    /// A leader's proposal.
    Proposal(Justified<G, N>),
    /// A prepare or commit vote.
    Vote(Phase, Ballot, G),
    /// A view-change vote.
    GiveUp(ViewChange, G),
    /// A prepared or commit certificate.
    Certificate(Certificate<G, N>),
    /// Where the sender stands.
    Status(Status),
    /// Asks for the header and result behind the value at a height.
    Want(Height, Digest),
    /// Answers [`Message::Want`].
    Block(Block),
    /// The latest signature that the sender has from the receiver, if any.
    Witness(Option<Witness<G>>),
    /// Another validator's statement, which may conflict with one that the receiver has.
    PassedOn(ValidatorIndex, Signed<G>),
}

/// A message with the epoch that it belongs to. The number only sorts messages: signatures are
/// checked against the receiver's own epoch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Envelope<G, const N: usize> {
    /// The epoch.
    pub epoch: Epoch,
    /// The message.
    pub message: Message<G, N>,
}

impl<G: Encode, const N: usize> Encode for Envelope<G, N> {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        (WIRE_VERSION, self.epoch, &self.message).encode(encoder)
    }
}

impl<G, const N: usize> Envelope<G, N> {
    /// The same envelope, for sets of up to `WIDE`. Decoding moves a message many times with all
    /// its empty room, so a host with a large capacity saves time by trying a small one first.
    pub fn widen<const WIDE: usize>(self) -> Envelope<G, WIDE> {
        const { assert!(N <= WIDE) };
        let message = match self.message {
            Message::Proposal(Justified { proposal, signature, high, view_changes }) => {
                let (high, view_changes) = (high.widen(), view_changes.0.into_iter().collect());
                Message::Proposal(Justified { proposal, signature, high, view_changes })
            }
            Message::Vote(phase, ballot, signature) => Message::Vote(phase, ballot, signature),
            Message::GiveUp(change, signature) => Message::GiveUp(change, signature),
            Message::Certificate(certificate) => Message::Certificate(certificate.widen()),
            Message::Status(status) => Message::Status(status),
            Message::Want(height, value) => Message::Want(height, value),
            Message::Block(block) => Message::Block(block),
            Message::Witness(witness) => Message::Witness(witness),
            Message::PassedOn(signer, signed) => Message::PassedOn(signer, signed),
        };
        Envelope { epoch: self.epoch, message }
    }
}

impl<G: for<'a> BorrowDecode<'a, ()>, const N: usize> Envelope<G, N> {
    /// Decodes the one encoding of an envelope, and refuses all other bytes.
    #[inline(never)]
    pub fn decode(bytes: &[u8]) -> Result<Self, CodecError> {
        let body = codec::strip_version(bytes, WIRE_VERSION)?;
        let (epoch, message) = codec::decode::<(Epoch, Message<G, N>), MAX_MESSAGE_BYTES>(body)?;
        let in_order = match &message {
            Message::Proposal(justified) => {
                ascending(justified.high.votes.each()) && ascending(&justified.view_changes)
            }
            Message::Certificate(certificate) => ascending(certificate.votes.each()),
            _ => true,
        };
        in_order.then_some(Self { epoch, message }).ok_or(CodecError::Malformed)
    }
}
