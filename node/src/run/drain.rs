//! Lets the transactions that a stopping node has accepted reach its peers.

use std::time::Duration;

use quorate_actors::Node;

const PAUSE: Duration = Duration::from_millis(20);
/// A count, not a deadline, so that time in which the process could not run is not held against it.
const MAX_PAUSES: u32 = 100;
/// On a starved machine each look at the pool is slow too, and whoever stops the node will not wait for ever.
const LONGEST: Duration = Duration::from_secs(10);

/// Waits until nothing is pending. Other nodes' clients may keep that from ever being so, but by the
/// end of the wait this node's own batches have long left its links' queues.
pub(super) async fn pending_transactions(node: &Node) {
    let drained = async {
        for _ in 0..MAX_PAUSES {
            if !node.pending().await.is_ok_and(|pending| pending > 0) {
                return;
            }
            tokio::time::sleep(PAUSE).await;
        }
    };
    let _ = tokio::time::timeout(LONGEST, drained).await;
}
