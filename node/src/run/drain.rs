//! Lets the transactions that a stopping node has accepted reach its peers.

use std::time::Duration;

use quorate_actors::Node;

const PAUSE: Duration = Duration::from_millis(20);
/// A count, not a deadline, so that time in which the process could not run is not held against it.
const MAX_PAUSES: u32 = 100;

/// Waits until nothing is pending. Other nodes' clients may keep that from ever being so, but by the
/// end of the wait this node's own batches have long left its links' queues.
pub(super) async fn pending_transactions(node: &Node) {
    for _ in 0..MAX_PAUSES {
        if !node.pending().await.is_ok_and(|pending| pending > 0) {
            return;
        }
        tokio::time::sleep(PAUSE).await;
    }
}
