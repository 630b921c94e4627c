//! What the actors ask of the network.

use std::sync::Arc;

use bytes::Bytes;
use quorate_core::PublicKey;

/// The version of everything that nodes send each other. Links between two versions are refused.
pub const PROTOCOL_VERSION: u32 = 1;

/// A kind of traffic. Each has its own queues, so none waits behind another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Channel {
    /// Proposals, votes and statuses. Sent ahead of everything else.
    Consensus,
    /// Payloads that a vote is waiting for.
    Payload,
    /// Batches of pending transactions.
    Mempool,
    /// Committed blocks, for a node that is behind.
    Sync,
}

impl Channel {
    /// Every channel, most urgent first.
    pub const ALL: [Self; 4] = [Self::Consensus, Self::Payload, Self::Mempool, Self::Sync];

    /// The largest frame. A transport drops larger ones.
    pub const fn max_frame_bytes(self) -> usize {
        match self {
            Self::Consensus => 256 << 10,
            Self::Mempool => 2 << 20,
            Self::Payload | Self::Sync => 20 << 20,
        }
    }

    /// A lower-case name, for logs and metrics.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Consensus => "consensus",
            Self::Payload => "payload",
            Self::Mempool => "mempool",
            Self::Sync => "sync",
        }
    }
}

/// Sends frames to peers.
pub trait Transport: Send + Sync + 'static {
    /// Queues one frame, made of `parts` joined, without blocking.
    ///
    /// The frame may be lost, as when the link is down or the peer's queue is full. The actors
    /// repeat what matters.
    fn send(&self, to: &PublicKey, channel: Channel, parts: &[Bytes]);
}

impl Transport for Arc<dyn Transport> {
    fn send(&self, to: &PublicKey, channel: Channel, parts: &[Bytes]) {
        (**self).send(to, channel, parts);
    }
}

/// Held until a frame has been dealt with. A transport bounds each peer's unhandled input by
/// reading no more from it until permits are dropped.
pub type Permit = Box<dyn Send + Sync>;

/// A frame from a peer.
pub struct Inbound {
    /// The key that the link authenticated.
    pub from: PublicKey,
    /// The whole frame.
    pub frame: Bytes,
    /// See [`Permit`].
    pub permit: Permit,
}

/// Where a transport delivers. No method blocks.
pub trait Inbox: Send + Sync + 'static {
    /// A frame has arrived.
    fn deliver(&self, channel: Channel, inbound: Inbound);

    /// A link to `peer` has come up, or the last one has gone down. A link that replaces another
    /// is reported as up again, because the peer may have restarted.
    fn link(&self, peer: PublicKey, up: bool);
}
