//! The choices that each node makes.

use std::time::Duration;

/// One node's choices. They affect speed and memory, never what is valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The shortest wait for a view to succeed.
    pub view_timeout: Duration,
    /// The longest, however often the timeout has doubled.
    pub max_view_timeout: Duration,
    /// As leader, wait this long after the previous block before making one.
    pub min_block_time: Duration,
    /// Make an empty block after this long without any.
    pub heartbeat: Option<Duration>,
    /// The most pending transactions, from all nodes together.
    pub mempool_transactions: usize,
    /// The most bytes of them.
    pub mempool_bytes: usize,
    /// The most bytes of payloads and chunks that the reliable broadcast keeps.
    pub broadcast_bytes: usize,
    /// How long it keeps a session that this node does not need.
    pub broadcast_lifetime: Duration,
    /// The transactions that all guests together may forward in a second.
    pub guest_transactions_per_second: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            view_timeout: Duration::from_secs(1),
            max_view_timeout: Duration::from_secs(30),
            min_block_time: Duration::ZERO,
            heartbeat: None,
            mempool_transactions: 200_000,
            mempool_bytes: 256 << 20,
            broadcast_bytes: 128 << 20,
            broadcast_lifetime: Duration::from_secs(60),
            guest_transactions_per_second: 2_000,
        }
    }
}
