//! What a running node counts.

use std::sync::atomic::{AtomicU64, Ordering};

/// A number that only grows.
#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

impl Counter {
    /// Adds `amount`.
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Ordering::Relaxed);
    }

    /// The total so far.
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

macro_rules! counters {
    ($(#[doc = $help:literal] $name:ident,)*) => {
        /// Totals since the start.
        #[derive(Debug, Default)]
        pub struct Counters {
            $(#[doc = $help] pub $name: Counter,)*
        }

        impl Counters {
            /// Each counter's name, description and total.
            pub fn all(&self) -> Vec<(&'static str, &'static str, u64)> {
                vec![$((stringify!($name), $help.trim(), self.$name.get()),)*]
            }
        }
    };
}

counters! {
    /// Blocks committed.
    blocks_committed,
    /// Transactions committed.
    transactions_committed,
    /// Transactions whose signatures were checked.
    transactions_authenticated,
    /// Views that this node gave up.
    view_changes,
    /// Syncs of the log.
    log_syncs,
    /// Blocks that this node proposed and saw committed.
    own_blocks,
    /// Microseconds from proposing those blocks to committing them, added up.
    own_blocks_finality_micros,
    /// Payloads that could not be rebuilt from the mempool and came through the broadcast.
    payloads_fetched,
    /// Broadcast sessions opened.
    rbc_sessions_opened,
    /// Sessions in which this node had the payload and a quorum was ready.
    rbc_sessions_delivered,
    /// Sessions dropped before the end of their lifetime, to make room.
    rbc_sessions_evicted,
    /// Payloads coded because a peer asked for a chunk.
    rbc_payloads_coded,
    /// Payloads rebuilt from chunks.
    rbc_payloads_rebuilt,
    /// Payloads pulled whole, as the last resort.
    rbc_payloads_pulled_whole,
    /// Chunks sent.
    rbc_chunks_sent,
    /// Chunks received with a good proof.
    rbc_chunks_received,
    /// Chunks received with a bad proof or size.
    rbc_chunks_refused,
    /// Rebuilds that did not give the chunk root or the payload that was advertised.
    rbc_inconsistent_codings,
    /// READYs received, once for each validator and session.
    rbc_readies_received,
    /// Early messages dropped because their sender had too many waiting.
    rbc_early_messages_dropped,
    /// Requests and chunks put off because the store was full or their peer had too many jobs.
    rbc_backpressure_deferrals,
    /// Blocks received through block sync.
    blocks_synced,
    /// Snapshots made.
    snapshots_made,
    /// Microseconds of work that they took, added up.
    snapshots_made_micros,
    /// Snapshots that could not be made.
    snapshots_failed,
    /// Bytes of snapshots sent to peers.
    snapshot_bytes_served,
    /// Bytes of snapshots received from peers and found good.
    snapshot_bytes_fetched,
    /// Parts of snapshots received from peers and found false.
    snapshot_parts_refused,
    /// Times that block sync passed a peer over for being silent, slow or wrong.
    sync_peers_passed_over,
    /// Transactions that observers forwarded for this node to spread.
    transactions_forwarded,
    /// Guests' batches and inquiries dropped for being over their rate.
    guest_messages_dropped,
    /// Frames from peers that did not decode.
    frames_undecodable,
    /// Messages from peers that decoded but were forged or broke a rule.
    messages_refused,
}
