//! Clients' transactions, from their arrival until their batch is sealed and they are answered.

use std::collections::BTreeMap;

use actix::Context;
use tokio::sync::oneshot;

use super::Mempool;
use super::batch::{Batch, MAX_BYTES, MAX_TRANSACTIONS, Origin, Slot, Source};
use super::dropped::POISONED;
use super::pool::Serial;
use super::quotas::Charge;
use crate::messages::{Fates, Submit};
use crate::{Accepted, LaneId, Limits, Rejection, Route, Transaction};

/// A request's number, and a position in it.
type Place = (u64, usize);

struct Request {
    fates: Fates,
    unanswered: usize,
    reply: oneshot::Sender<Fates>,
}

/// A lane's next batch. It leaves when it is full or no other of its lane is being checked, so
/// batches are single transactions when idle and grow with the load.
#[derive(Default)]
struct Gathering {
    places: Vec<Place>,
    transactions: Vec<Transaction>,
    routes: Vec<Option<Route>>,
    charge: Charge,
    bytes: usize,
}

/// Bounded by the clients' quotas.
#[derive(Default)]
pub(super) struct Intake {
    requests: BTreeMap<u64, Request>,
    serials: u64,
    gathering: BTreeMap<LaneId, Gathering>,
    /// For each batch that is being checked, its lane and where its transactions came from.
    checking: BTreeMap<Serial, (LaneId, Vec<Place>)>,
}

impl Intake {
    /// Overrides the fate of a transaction, which is otherwise pending.
    pub fn settle(&mut self, batch: Serial, position: usize, fate: Result<Accepted, Rejection>) {
        if let Some((request, index)) =
            self.checking.get(&batch).map(|(_, places)| places[position])
            && let Some(request) = self.requests.get_mut(&request)
        {
            request.fates[index].1 = fate;
        }
    }

    fn answer(&mut self, request: u64, count: usize) {
        let Some(waiting) = self.requests.get_mut(&request) else { return };
        waiting.unanswered -= count;
        if waiting.unanswered == 0
            && let Some(done) = self.requests.remove(&request)
        {
            // The client may have gone.
            let _ = done.reply.send(done.fates);
        }
    }
}

impl Mempool {
    pub(super) fn submit(
        &mut self,
        Submit { transactions, reply }: Submit,
        context: &mut Context<Self>,
    ) {
        let (now_ms, limits) = (self.environment.now_ms(), self.environment.limits());
        self.intake.serials += 1;
        let request = self.intake.serials;
        let mut unanswered = 0;
        let mut fates = Vec::with_capacity(transactions.len());
        let environment = self.environment.clone();
        for (index, (transaction, parsed)) in environment.parse(transactions).enumerate() {
            let id = transaction.id;
            let fate = limits.check_size(transaction.bytes.len()).and(parsed).and_then(|()| {
                if !self.pool.vouches_for(&id) {
                    self.check_freshness(&transaction, &limits, now_ms, 0)?;
                    self.gather((request, index), transaction, context)?;
                    unanswered += 1;
                }
                Ok(Accepted::Pending)
            });
            fates.push((id, fate));
        }
        self.intake.requests.insert(request, Request { fates, unanswered, reply });
        self.intake.answer(request, 0);
        self.start_own_batches(context);
    }

    /// The checks that depend on this node's clock and memory. A peer's clock gets some `slack_ms`.
    pub(super) fn check_freshness(
        &self,
        transaction: &Transaction,
        limits: &Limits,
        now_ms: u64,
        slack_ms: u64,
    ) -> Result<(), Rejection> {
        limits.check_expiry(transaction.expiry_ms, now_ms, slack_ms)?;
        if self.dropped.is_poisoned(&transaction.id) {
            return Err(Rejection::Unwelcome(POISONED.to_owned()));
        }
        Ok(())
    }

    fn gather(
        &mut self,
        place: Place,
        transaction: Transaction,
        context: &mut Context<Self>,
    ) -> Result<(), Rejection> {
        let route = self.routing.route(&transaction.bytes)?;
        let origin = Origin { source: Source::Clients, lane: route.lane };
        let outbids = self.pool.cheaper_than(route.fee, origin).is_some();
        let admitted =
            self.pool.quotas.admit_client(route.lane, &transaction, route.signer, outbids);
        admitted.inspect_err(|_| self.totals.entry(route.lane).or_default().refused += 1)?;

        let size = transaction.bytes.len();
        let is_full = |next: &Gathering| {
            next.places.len() == MAX_TRANSACTIONS || next.bytes + size > MAX_BYTES
        };
        if self.intake.gathering.get(&route.lane).is_some_and(is_full) {
            self.start_own_batch(route.lane, context);
        }
        let next = self.intake.gathering.entry(route.lane).or_default();
        next.bytes += size;
        next.charge.add(&transaction, route.signer);
        next.places.push(place);
        next.routes.push(Some(route));
        next.transactions.push(transaction);
        Ok(())
    }

    fn start_own_batch(&mut self, lane: LaneId, context: &mut Context<Self>) {
        if let Some(Gathering { places, transactions, routes, charge, .. }) =
            self.intake.gathering.remove(&lane)
        {
            let batch =
                Batch::new(Origin { source: Source::Clients, lane }, transactions, routes, charge);
            let serial = self.take_in(batch, context);
            self.intake.checking.insert(serial, (lane, places));
        }
    }

    pub(super) fn start_own_batches(&mut self, context: &mut Context<Self>) {
        let is_idle = |lane: &LaneId| self.intake.checking.values().all(|(busy, _)| busy != lane);
        let idle: Vec<_> = self.intake.gathering.keys().copied().filter(is_idle).collect();
        idle.into_iter().for_each(|lane| self.start_own_batch(lane, context));
    }

    pub(super) fn flush_intake(&mut self, context: &mut Context<Self>) {
        while let Some(&lane) = self.intake.gathering.keys().next() {
            self.start_own_batch(lane, context);
        }
    }

    /// If the batch that has become ready is from clients, or was forwarded: sends it to peers, and
    /// answers the clients.
    pub(super) fn finish_own_batch(&mut self, serial: Serial) {
        let Some(batch) = self.pool.get(serial).filter(|batch| batch.sealed.is_none()) else {
            return;
        };
        for (position, _) in batch.with(Slot::Forged) {
            self.intake.settle(serial, position, Err(Rejection::BadSignature));
        }
        if let Some(frame) = self.pool.seal(serial) {
            self.spread(frame);
        }
        let (_, places) = self.intake.checking.remove(&serial).unwrap_or_default();
        for same_request in places.chunk_by(|left, right| left.0 == right.0) {
            self.intake.answer(same_request[0].0, same_request.len());
        }
    }
}
