//! QUIC links between authenticated Ed25519 keys.
//!
//! [`Network`] keeps one connection to each [`Peer`], with one stream each way for every
//! [`Channel`](quorate_actors::Channel). `docs/network.md` gives the handshake, the frame format and
//! the bounds.

mod accept;
mod config;
mod dial;
mod endpoint;
mod genesis;
mod guests;
mod handshake;
mod link;
mod network;
mod outbox;
mod peer;
mod receive;
mod refusal;
mod stats;
#[cfg(test)]
mod tests;
mod tls;

pub use accept::host_of;
pub use config::{ChannelLimits, NetConfig, NetError, Peer, PeerLimits};
pub use dial::{Lookup, Resolver, SystemResolver};
pub use genesis::{FetchError, GenesisRequest, fetch_genesis};
pub use guests::GuestLimits;
pub use network::Network;
pub use refusal::Cause;
pub use stats::{ChannelStats, GuestStats, LinkFailure, NetStats, PeerStats, Traffic};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No lock in this crate guards a half-made change, so poison means nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
