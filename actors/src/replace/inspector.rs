//! Inspector: stands between replaced actors and Consensus, and believes only transactions' bytes.
//!
//! Consensus and Executor take a transaction's id and expiry, and a verdict on its signature, as
//! given. The stock actors work them out once. For a replacement they are worked out again here.

use std::sync::Arc;

use actix::{Actor, Context, Recipient};

use crate::environment::Environment;
use crate::handlers::handlers;
use crate::messages::{Authenticate, Built, Contents, PayloadReady, Segment, SegmentRefused};
use crate::wire::MAX_RUNS;
use crate::{Admission, Payload, Rejection, Transaction};

/// Fewer signatures than this are not worth a thread of their own.
const LEAST_SHARE: usize = 512;

pub(crate) struct InspectorWiring {
    pub built: Recipient<Built>,
    pub payload_ready: Recipient<PayloadReady>,
    pub segment: Recipient<Segment>,
    pub segment_refused: Recipient<SegmentRefused>,
}

pub(crate) struct Inspector {
    pub environment: Arc<Environment>,
    pub wiring: InspectorWiring,
}

impl Actor for Inspector {
    type Context = Context<Self>;
}

handlers!(impl Inspector {
    Built => built,
    PayloadReady => payload_ready,
    Authenticate => authenticate,
    Segment => segment,
});

/// The positions of the forged ones, in ascending order.
fn forged(admission: &dyn Admission, transactions: &[Transaction], workers: usize) -> Vec<usize> {
    let share = transactions.len().div_ceil(workers).max(LEAST_SHARE);
    if transactions.len() <= share {
        return admission.forged(transactions);
    }
    std::thread::scope(|scope| {
        let jobs: Vec<_> =
            transactions.chunks(share).map(|own| scope.spawn(|| admission.forged(own))).collect();
        let found = jobs.into_iter().map(|job| job.join().expect("a signature check panicked"));
        let placed =
            |(nth, own): (usize, Vec<usize>)| own.into_iter().map(move |at| nth * share + at);
        found.enumerate().flat_map(placed).collect()
    })
}

impl Inspector {
    fn parse(&self, payload: &Payload) -> impl Iterator<Item = Result<Transaction, Rejection>> {
        let bytes = payload.transactions().iter().map(|transaction| transaction.bytes.clone());
        let parsed = self.environment.parse(bytes.collect());
        parsed.map(|(transaction, verdict)| verdict.map(|()| transaction))
    }

    fn reread(&self, payload: &Payload) -> Result<Arc<Payload>, Rejection> {
        Ok(Arc::new(Payload::new(self.parse(payload).collect::<Result<_, _>>()?)))
    }

    fn check_signatures(
        &self,
        payload: Arc<Payload>,
        context: &mut Context<Self>,
        then: impl FnOnce(Arc<Payload>, Vec<usize>, &InspectorWiring) + 'static,
    ) {
        let Environment { admission, placement, counters, .. } = &*self.environment;
        counters.transactions_authenticated.add(payload.transactions().len() as u64);
        let (admission, workers) = (admission.clone(), placement.workers());
        placement.offload(
            context,
            move || (forged(&*admission, payload.transactions(), workers), payload),
            |(forged, payload), inspector, _| then(payload, forged, &inspector.wiring),
        );
    }

    fn built(&mut self, Built { draft, payload, runs }: Built, context: &mut Context<Self>) {
        let offered = payload.transactions().len();
        let readable = Arc::new(Payload::new(self.parse(&payload).flatten().collect()));
        self.check_signatures(readable, context, move |mut payload, forged, wiring| {
            if !forged.is_empty() {
                let all = payload.transactions().iter().enumerate();
                let genuine = all.filter(|(at, _)| forged.binary_search(at).is_err());
                payload = Arc::new(Payload::new(genuine.map(|(_, it)| it.clone()).collect()));
            }
            let removed = offered - payload.transactions().len();
            if removed > 0 {
                tracing::warn!(removed, "the mempool chose forged or malformed transactions");
            }
            let runs = if removed == 0 && runs.len() <= MAX_RUNS { runs } else { Arc::default() };
            wiring.built.do_send(Built { draft, payload, runs });
        });
    }

    fn payload_ready(
        &mut self,
        PayloadReady { id, contents }: PayloadReady,
        _: &mut Context<Self>,
    ) {
        let contents = match contents.payload().map(|payload| self.reread(payload)) {
            Some(Ok(payload)) => Contents::Unchecked(payload),
            // Nothing shows that it is the header's, so it says nothing of the block.
            Some(Err(cause)) => return tracing::warn!(%cause, "dropped an unreadable payload"),
            // To call a block malformed costs this node its vote, or stops it if that is certified.
            None => contents,
        };
        self.wiring.payload_ready.do_send(PayloadReady { id, contents });
    }

    /// Only Consensus sends this, with a payload that has been parsed by the node itself.
    fn authenticate(&mut self, request: Authenticate, context: &mut Context<Self>) {
        let Authenticate { id, payload } = request;
        self.check_signatures(payload, context, move |payload, forged, wiring| {
            let verdict = if forged.is_empty() { Contents::Authentic } else { Contents::Forged };
            wiring.payload_ready.do_send(PayloadReady { id, contents: verdict(payload) });
        });
    }

    fn segment(&mut self, Segment { source, proof, blocks }: Segment, _: &mut Context<Self>) {
        let reread = blocks.into_iter().map(|(block, payload)| {
            let payload = self.reread(&payload).ok()?;
            (payload.commitment() == block.header.payload).then_some((block, payload))
        });
        match reread.collect() {
            Some(blocks) => self.wiring.segment.do_send(Segment { source, proof, blocks }),
            None => {
                self.environment.refused(&source, "a segment's payload is not its header's");
                self.wiring.segment_refused.do_send(SegmentRefused { source });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use quorate_core::Digest;

    use super::*;

    /// Takes a transaction with an expiry for forged.
    struct ByExpiry;

    impl Admission for ByExpiry {
        fn expiry(&self, _: &[u8]) -> Result<u64, Rejection> {
            Ok(0)
        }

        fn forged(&self, transactions: &[Transaction]) -> Vec<usize> {
            (0..transactions.len()).filter(|at| transactions[*at].expiry_ms > 0).collect()
        }

        fn welcome(&self, _: &Transaction) -> Result<(), Rejection> {
            Ok(())
        }
    }

    #[test]
    fn forgeries_keep_their_positions_across_threads() {
        let wrong = [0, 511, 512, 1999];
        let transaction = |at| Transaction {
            id: Digest::ZERO,
            expiry_ms: wrong.contains(&at).into(),
            bytes: Default::default(),
        };
        let transactions: Vec<_> = (0..2000).map(transaction).collect();
        for workers in [1, 3, 64] {
            assert_eq!(forged(&ByExpiry, &transactions, workers), wrong);
        }
    }
}
