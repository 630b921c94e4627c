//! What a network is made from.

use std::io;
use std::net::SocketAddr;
use std::ops::RangeInclusive;

use quorate_actors::Channel;
pub use quorate_actors::replace::PeerAddress as Peer;
use quorate_core::Digest;

/// The settings of a [`Network`](crate::Network). It has no `Debug`, as it holds a secret.
#[derive(Clone)]
pub struct NetConfig {
    /// The UDP address to listen on and dial from.
    pub listen: SocketAddr,
    /// The seed of the node's Ed25519 key.
    pub seed: [u8; 32],
    /// The hash of the genesis. Peers with another are refused.
    pub genesis: Digest,
    /// The keys to link with. The node's own is skipped, so all nodes can share one list.
    pub peers: Vec<Peer>,
    /// The bounds that apply to each peer separately.
    pub limits: PeerLimits,
}

/// What one peer may cost this node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PeerLimits {
    /// The bounds on [`Channel::Consensus`].
    pub consensus: ChannelLimits,
    /// The bounds on [`Channel::Payload`].
    pub payload: ChannelLimits,
    /// The bounds on [`Channel::Mempool`].
    pub mempool: ChannelLimits,
    /// The bounds on [`Channel::Sync`].
    pub sync: ChannelLimits,
}

/// What one peer may cost this node on one channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChannelLimits {
    /// Frames received in a second. Past it, reading pauses.
    pub frames_per_second: u32,
    /// Bytes received in a second. Past it, reading pauses.
    pub bytes_per_second: u32,
    /// Bytes waiting to be sent. A frame that finds this many waiting is dropped and counted.
    pub queued_bytes: u32,
    /// Bytes of frames whose permits are still held. Past it, reading pauses.
    pub unhandled_bytes: u32,
}

impl Default for PeerLimits {
    fn default() -> Self {
        let bulk = |bytes| ChannelLimits {
            frames_per_second: 200_000,
            bytes_per_second: 2 << 30,
            queued_bytes: bytes,
            unhandled_bytes: bytes,
        };
        Self {
            consensus: ChannelLimits { bytes_per_second: 256 << 20, ..bulk(4 << 20) },
            payload: bulk(48 << 20),
            mempool: bulk(32 << 20),
            sync: bulk(48 << 20),
        }
    }
}

impl PeerLimits {
    /// The bounds on `channel`.
    pub fn of(&self, channel: Channel) -> ChannelLimits {
        match channel {
            Channel::Consensus => self.consensus,
            Channel::Payload => self.payload,
            Channel::Mempool => self.mempool,
            Channel::Sync => self.sync,
        }
    }

    /// Refuses bounds under which a legal frame could never pass.
    pub(crate) fn check(&self) -> Result<(), NetError> {
        // What a semaphore can count on a 32-bit machine.
        const MAX_UNHANDLED_BYTES: u32 = u32::MAX >> 3;
        for channel in Channel::ALL {
            let limits = self.of(channel);
            let whole_frame = channel.max_frame_bytes() as u32;
            for (name, value, allowed) in [
                ("frames_per_second", limits.frames_per_second, 1..=u32::MAX),
                ("bytes_per_second", limits.bytes_per_second, 1..=u32::MAX),
                ("queued_bytes", limits.queued_bytes, 1..=u32::MAX),
                ("unhandled_bytes", limits.unhandled_bytes, whole_frame..=MAX_UNHANDLED_BYTES),
            ] {
                if !allowed.contains(&value) {
                    return Err(NetError::Limit { channel, name, value, allowed });
                }
            }
        }
        Ok(())
    }
}

/// Why a network could not be made.
#[derive(Debug, thiserror::Error)]
pub enum NetError {
    /// The socket could not be opened.
    #[error("cannot listen on UDP address {address}: {error}; free it, or choose another")]
    Listen {
        /// The address asked for.
        address: SocketAddr,
        /// What the system said.
        error: io::Error,
    },
    /// The seed is all zeros.
    #[error("the node's key is all zeros; generate a new one")]
    ZeroSeed,
    /// A bound is out of range.
    #[error(
        "the limit {}.{name} is {value}, but must be from {} to {}",
        channel.name(), allowed.start(), allowed.end()
    )]
    Limit {
        /// The channel that it bounds.
        channel: Channel,
        /// The field of [`ChannelLimits`].
        name: &'static str,
        /// Its value.
        value: u32,
        /// The values that work.
        allowed: RangeInclusive<u32>,
    },
    /// The TLS library refused its settings.
    #[error("cannot set up TLS: {0}")]
    Tls(String),
}
