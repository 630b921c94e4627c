//! Lets the transactions that a stopping node has accepted reach its peers.

use std::time::Duration;

use quorate_actors::Node;
use tokio::time::{sleep, timeout};

const PAUSE: Duration = Duration::from_millis(20);
/// Far more than the links' queues take to empty, since the machine may be short of CPU.
const LONGEST: Duration = Duration::from_secs(5);

/// Waits until nothing is pending. Other nodes' clients may keep that from ever being so, but by the
/// end of the wait this node's own batches have long left its links' queues.
pub(super) async fn pending_transactions(node: &Node) {
    let drained = async {
        while node.pending().await.is_ok_and(|pending| pending > 0) {
            sleep(PAUSE).await;
        }
    };
    let _ = timeout(LONGEST, drained).await;
}
