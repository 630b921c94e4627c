//! What the network has done since it was bound.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use quorate_actors::Channel;
use quorate_core::PublicKey;

use crate::Cause;

/// A snapshot of the network.
#[derive(Clone, Debug, Default)]
pub struct NetStats {
    /// Every present peer, in the order of their keys.
    pub peers: Vec<PeerStats>,
    /// All guests together, if any are let in.
    pub guests: Option<GuestStats>,
    /// Handshakes that made no link, whichever end dialled or refused. Every cause has an entry.
    pub refused: BTreeMap<Cause, u64>,
}

/// One peer. Its counts go on across reconnects.
#[derive(Clone, Debug)]
pub struct PeerStats {
    /// Its key.
    pub key: PublicKey,
    /// Whether there is a link.
    pub up: bool,
    /// The link's smoothed round-trip time.
    pub rtt: Option<Duration>,
    /// The address at the link's other end.
    pub address: Option<SocketAddr>,
    /// Why the latest handshake since the last link failed.
    pub failure: Option<LinkFailure>,
    /// Its traffic, in the order of [`Channel::ALL`].
    pub channels: [ChannelStats; Channel::ALL.len()],
}

/// A handshake with a listed peer that made no link.
#[derive(Clone, Debug)]
pub struct LinkFailure {
    /// Why.
    pub cause: Cause,
    /// The other end's address, or the name that gave none.
    pub address: String,
    /// The particulars, in printable characters. The peer may have written them.
    pub detail: String,
}

/// All guests, past and present.
#[derive(Clone, Debug)]
pub struct GuestStats {
    /// How many have a link now.
    pub linked: usize,
    /// Their traffic, in the order of [`Channel::ALL`].
    pub channels: [ChannelStats; Channel::ALL.len()],
}

/// One peer's traffic on one channel.
#[derive(Clone, Copy, Debug)]
pub struct ChannelStats {
    /// The channel.
    pub channel: Channel,
    /// Queued on a live link. It arrives unless that link breaks.
    pub sent: Traffic,
    /// Delivered to the inbox.
    pub received: Traffic,
    /// Not sent: there was no link, the queue was full, or the frame was too large.
    pub dropped: Traffic,
}

/// A count of frames and of the bytes in them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Frames.
    pub frames: u64,
    /// Their bytes, without any header.
    pub bytes: u64,
}

/// A running [`ChannelStats`] for each channel.
#[derive(Default)]
pub struct Meters([ChannelMeters; Channel::ALL.len()]);

#[derive(Default)]
pub struct ChannelMeters {
    pub sent: Meter,
    pub received: Meter,
    pub dropped: Meter,
}

impl Meters {
    pub fn of(&self, channel: Channel) -> &ChannelMeters {
        &self.0[channel as usize]
    }

    pub fn read(&self) -> [ChannelStats; Channel::ALL.len()] {
        Channel::ALL.map(|channel| {
            let ChannelMeters { sent, received, dropped } = self.of(channel);
            let (sent, received, dropped) = (sent.read(), received.read(), dropped.read());
            ChannelStats { channel, sent, received, dropped }
        })
    }
}

/// A running [`Traffic`].
#[derive(Default)]
pub struct Meter {
    frames: AtomicU64,
    bytes: AtomicU64,
}

impl Meter {
    pub fn count(&self, frame_bytes: usize) {
        self.frames.fetch_add(1, Relaxed);
        self.bytes.fetch_add(frame_bytes as u64, Relaxed);
    }

    pub fn read(&self) -> Traffic {
        Traffic { frames: self.frames.load(Relaxed), bytes: self.bytes.load(Relaxed) }
    }
}
