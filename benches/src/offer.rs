//! The load generator. It is open-loop: requests fall due at a fixed rate, whatever the nodes do.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use quorate::api::json::batch::PREFIX_BYTES;
use quorate::api::json::{BatchEntry, BatchReply, Code, TransactionStatus, Wait};
use quorate::client::{Client, ClientError};
use quorate::load::{Latencies, UNTIL_COMMITTED};
use quorate_core::Height;
use tokio::time::{Instant, sleep_until};

use crate::supply::{Batch, Supply};

/// Enough never to hold an offer up, and within the usual limit on open files.
pub const MANY_CLIENTS: usize = 900;
/// Below the peak, transactions that fall due within this time share a request.
const GATHER: Duration = Duration::from_millis(5);

#[derive(Clone, Copy)]
pub struct Offer {
    /// Transactions a second.
    pub rate: f64,
    /// How many of those may have to be new, and not repeats of refused ones.
    pub fresh_rate: f64,
    pub duration: Duration,
    /// The most requests in flight. One that finds no client free is late, and its latency shows it.
    pub clients: usize,
    /// Transactions in each.
    pub batch: usize,
    /// Whether to use the route for single transactions.
    pub single: bool,
}

impl Offer {
    /// About `count` transactions in all, with no regard to time.
    pub fn as_fast_as_taken(count: usize) -> Self {
        let duration = Duration::from_secs(100);
        let fresh_rate = count as f64 / duration.as_secs_f64();
        let batch = count.min(1000);
        Self { rate: f64::MAX, fresh_rate, duration, clients: 8, batch, single: false }
    }

    /// The same rate in small steps, from many clients, as suits a measure of latency.
    pub fn smooth(self) -> Self {
        let batch = ((self.rate * GATHER.as_secs_f64()) as usize).clamp(1, self.batch);
        Self { batch, clients: MANY_CLIENTS, ..self }
    }
}

/// A request of which some transactions got a receipt.
pub struct Counted {
    pub batch: Batch,
    /// The positions of those that did not, ascending.
    pub except: Vec<usize>,
    /// When the receipts came, since the start.
    pub at: Duration,
}

impl Counted {
    pub fn count(&self) -> usize {
        self.batch.count() - self.except.len()
    }
}

/// What became of an offer's transactions.
#[derive(Default)]
pub struct Outcome {
    pub sent: usize,
    pub committed: usize,
    /// With 429, or one of its codes within a batch.
    pub refused: usize,
    /// Of the committed.
    pub bytes: usize,
    pub counted: Vec<Counted>,
    pub height: Height,
    /// From the start to the last reply.
    pub elapsed: Duration,
    /// To receipts, from when a request was due.
    pub since_due: Latencies,
    /// To receipts, from when a request was sent.
    pub since_sent: Latencies,
}

/// Spreads `offer` over `nodes`, and waits for every reply.
pub async fn run(offer: &Offer, nodes: &[Client], mut supply: Supply) -> Result<Outcome> {
    let (start, mut outcome) = (Instant::now(), Outcome::default());
    let mut free: VecDeque<_> = nodes.iter().cycle().take(offer.clients).collect();
    let (mut requests, mut supplied) = (FuturesUnordered::new(), true);
    loop {
        let due = start + Duration::from_secs_f64(outcome.sent as f64 / offer.rate);
        let sending = supplied && due.max(Instant::now()) < start + offer.duration;
        // A timer would hold an overdue request until the next millisecond. It still yields, or
        // the connections would get no turn while this loop is behind.
        let turn = async {
            if due > Instant::now() {
                sleep_until(due).await;
            } else {
                tokio::task::yield_now().await;
            }
        };
        tokio::select! {
            biased;
            Some((node, batch, bytes, due, sent, reply)) = requests.next() => {
                free.push_back(node);
                let (except, refused) = outcome.sort(&batch, reply)?;
                supply.put_back(&batch, &refused);
                supplied |= !refused.is_empty();
                let counted = Counted { batch, except, at: start.elapsed() };
                if counted.count() > 0 {
                    outcome.since_due.record(Instant::elapsed(&due));
                    outcome.since_sent.record(Instant::elapsed(&sent));
                    outcome.committed += counted.count();
                    outcome.bytes += counted.count() * bytes;
                    outcome.counted.push(counted);
                }
            }
            () = turn, if sending && !free.is_empty() => {
                let Some(batch) = supply.take() else {
                    supplied = false;
                    continue;
                };
                outcome.sent += batch.count();
                let node = free.pop_front().expect("it is not empty");
                requests.push(async move {
                    let (body, sent) = (batch.body(), Instant::now());
                    let bytes = body.len() / batch.count() - PREFIX_BYTES;
                    (node, batch, bytes, due, sent, submit(node, body, offer.single).await)
                });
            }
            else => return Ok(Outcome { elapsed: start.elapsed(), ..outcome }),
        }
    }
}

async fn submit(
    node: &Client,
    body: bytes::Bytes,
    single: bool,
) -> Result<BatchReply, ClientError> {
    if !single {
        return node.submit_batch(body, UNTIL_COMMITTED).await;
    }
    let transaction = node.submit(body.slice(PREFIX_BYTES..), Some(Wait::Commit)).await?;
    let height = transaction.height;
    let entries = vec![BatchEntry { position: 0, transaction, code: None }];
    Ok(BatchReply { height, entries, ..BatchReply::default() })
}

impl Outcome {
    /// The positions that have no receipt, and those of them that were refused for lack of room.
    fn sort(
        &mut self,
        batch: &Batch,
        reply: Result<BatchReply, ClientError>,
    ) -> Result<(Vec<usize>, Vec<usize>)> {
        let is_refusal = |code: Code| code.status() == 429;
        let (mut except, mut refused) = (Vec::new(), Vec::new());
        match reply {
            Err(error) if error.is_transient() => {
                except.extend(0..batch.count());
                if error.problem().is_some_and(|problem| is_refusal(problem.code)) {
                    refused.clone_from(&except);
                }
            }
            reply => {
                let reply = reply?;
                self.height = self.height.max(reply.height.unwrap_or(0));
                for BatchEntry { position, transaction, code } in reply.entries {
                    let failed = transaction.receipt.as_ref().is_some_and(|got| !got.success);
                    if failed || code.is_some_and(|code| !is_refusal(code)) {
                        bail!("a transaction did not succeed: {transaction:?}");
                    }
                    if transaction.status != TransactionStatus::Committed {
                        except.push(position);
                        refused.extend(code.map(|_| position));
                    }
                }
                except.sort_unstable();
            }
        }
        self.refused += refused.len();
        Ok((except, refused))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn sort(entries: serde_json::Value) -> Result<(Vec<usize>, Vec<usize>)> {
        let entries = serde_json::from_value(entries).unwrap();
        let batch = Supply::records(8, 4).take().unwrap();
        Outcome::default().sort(&batch, Ok(BatchReply { entries, ..BatchReply::default() }))
    }

    #[test]
    fn only_receipts_count_and_only_refusals_are_repeated() {
        let id = quorate_core::Digest::ZERO;
        let sorted = sort(json!([
            {"position": 3, "id": id, "status": "rejected", "code": "lane_full"},
            {"position": 1, "id": id, "status": "pending"},
        ]));
        assert_eq!(sorted.unwrap(), (vec![1, 3], vec![3]));
    }

    #[test]
    fn a_transaction_that_fails_or_is_invalid_ends_the_run() {
        let id = quorate_core::Digest::ZERO;
        let receipt = json!({"success": false, "error": "poor", "hex": ""});
        let failed = json!([{"position": 0, "id": id, "status": "committed", "receipt": receipt}]);
        let invalid = json!([{"position": 0, "id": id, "status": "rejected", "code": "expired"}]);
        assert!(sort(failed).is_err() && sort(invalid).is_err());
    }
}
