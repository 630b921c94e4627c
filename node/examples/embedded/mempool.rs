//! A whole mempool with its own order: the transaction that expires first goes first.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use quorate::actix::{Actor, AsyncContext, Context, Handler};
use quorate::actors::messages::*;
use quorate::actors::replace::{MempoolSeat, ToMempool};
use quorate::actors::wire::{self, MempoolFrame};
use quorate::actors::{Accepted, Inbound, PoolStatus, Rejection, Transaction};
use quorate::bytes::Bytes;
use quorate::protocol::{Digest, PublicKey};

const TICK: Duration = Duration::from_secs(1);
/// The most urgent transactions are sent again at each tick, in case a peer has missed them.
const RESENT: usize = 64;
/// Reasons for dropping that are remembered. Past this, some are forgotten.
const MAX_DROPPED: usize = 10_000;
const POISONED: &str = "validators disagree on its result";

/// Transactions that Executor is screening. Dropping `answer` frees a peer's permit.
struct Arrival {
    transactions: Vec<(Transaction, Result<Accepted, Rejection>)>,
    spread: bool,
    answer: Box<dyn FnOnce(Fates) + Send>,
}

pub struct DeadlineFirst {
    seat: MempoolSeat,
    /// Bounded by the node's `[mempool]` settings. When it is full, new transactions are refused.
    pending: BTreeMap<Digest, Transaction>,
    pending_bytes: usize,
    dropped: BTreeMap<Digest, &'static str>,
    /// Bounded by the clients who wait and the transport's permits.
    screening: BTreeMap<u64, Arrival>,
    arrivals: u64,
    peers: BTreeSet<PublicKey>,
}

impl DeadlineFirst {
    pub fn new(seat: MempoolSeat) -> Self {
        let (pending, dropped, screening, peers) = Default::default();
        Self { seat, pending, pending_bytes: 0, dropped, screening, arrivals: 0, peers }
    }

    /// The order. Change this for one of your own.
    fn best_first(&self) -> Vec<&Transaction> {
        let mut all: Vec<_> = self.pending.values().collect();
        all.sort_by_key(|transaction| transaction.expiry_ms);
        all
    }

    fn screen(&mut self, bytes: Vec<Bytes>, spread: bool, answer: Box<dyn FnOnce(Fates) + Send>) {
        let parsed = self.seat.node.parse(bytes).into_iter();
        let transactions: Vec<_> =
            parsed.map(|(it, verdict)| (it, verdict.map(|()| Accepted::Pending))).collect();
        let readable = transactions.iter().filter(|(_, fate)| fate.is_ok());
        let readable = Arc::new(readable.map(|(it, _)| it.clone()).collect());
        self.arrivals += 1;
        let batch = self.arrivals;
        self.screening.insert(batch, Arrival { transactions, spread, answer });
        self.seat.screen.do_send(Screen { batch, transactions: readable, clients: spread });
    }

    fn screened(&mut self, Screened { batch, settled }: Screened) {
        let Some(mut arrival) = self.screening.remove(&batch) else { return };
        let mut settled = BTreeMap::from_iter(settled);
        let readable = arrival.transactions.iter_mut().filter(|(_, fate)| fate.is_ok());
        for (position, (transaction, fate)) in readable.enumerate() {
            *fate = settled.remove(&position).unwrap_or_else(|| self.admit(transaction));
            if arrival.spread && *fate == Ok(Accepted::Pending) {
                self.spread(transaction);
            }
        }
        (arrival.answer)(
            arrival.transactions.into_iter().map(|(it, fate)| (it.id, fate)).collect(),
        );
        self.tell_consensus();
    }

    fn admit(&mut self, transaction: &Transaction) -> Result<Accepted, Rejection> {
        if self.pending.contains_key(&transaction.id) {
            return Ok(Accepted::Pending);
        }
        let (node, bytes) = (&self.seat.node, transaction.bytes.len());
        node.limits().check_transaction(transaction, node.now_ms())?;
        self.seat.routing.route(&transaction.bytes)?;
        if self.dropped.get(&transaction.id) == Some(&POISONED) {
            return Err(Rejection::Unwelcome(POISONED.into()));
        }
        if self.pending.len() >= node.settings().mempool_transactions
            || self.pending_bytes + bytes > node.settings().mempool_bytes
        {
            return Err(Rejection::LaneFull);
        }
        if !node.admission().forged(std::slice::from_ref(transaction)).is_empty() {
            return Err(Rejection::BadSignature);
        }
        node.admission().vet(transaction)?;
        // A copy, so that it does not keep the whole frame that it came in.
        let own = Bytes::copy_from_slice(&transaction.bytes);
        self.pending.insert(transaction.id, Transaction { bytes: own, ..*transaction });
        self.pending_bytes += bytes;
        Ok(Accepted::Pending)
    }

    /// In the stock mempool's frames, so that both kinds can share a network.
    fn spread(&self, transaction: &Transaction) {
        let head = MempoolFrame::Batch(wire::sizes(std::slice::from_ref(transaction)));
        let frame = wire::frame(&head, [transaction]);
        self.peers.iter().for_each(|peer| self.seat.node.send(peer, &frame));
    }

    fn receive(&mut self, Inbound { frame, permit, .. }: Inbound) {
        let (spread, transactions) = match wire::open(&frame) {
            Ok((MempoolFrame::Batch(sizes), body)) => (false, body.take_all(&sizes)),
            Ok((MempoolFrame::Forward(sizes), body)) => (true, body.take_all(&sizes)),
            _ => return,
        };
        self.screen(transactions.unwrap_or_default(), spread, Box::new(move |_| drop(permit)));
    }

    fn remove(&mut self, id: &Digest) {
        self.pending_bytes -= self.pending.remove(id).map_or(0, |gone| gone.bytes.len());
    }

    fn let_go(&mut self, ids: &[Digest], reason: &'static str) {
        for id in ids {
            self.remove(id);
            if self.dropped.len() == MAX_DROPPED {
                self.dropped.pop_first();
            }
            self.dropped.insert(*id, reason);
        }
        self.seat.node.dropped(ids);
        self.tell_consensus();
    }

    fn tell_consensus(&self) {
        self.seat.pending_changed.do_send(PendingChanged { any: !self.pending.is_empty() });
    }

    fn tick(&mut self, _: &mut Context<Self>) {
        let now_ms = self.seat.node.now_ms().max(self.seat.applied.time_ms);
        let expired = self.pending.values().filter(|it| it.expiry_ms < now_ms);
        self.let_go(&expired.map(|it| it.id).collect::<Vec<_>>(), "its expiry has passed");
        self.best_first().into_iter().take(RESENT).for_each(|it| self.spread(it));
    }
}

impl Actor for DeadlineFirst {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.run_interval(TICK, Self::tick);
    }
}

impl Handler<ToMempool> for DeadlineFirst {
    type Result = ();

    fn handle(&mut self, message: ToMempool, _: &mut Context<Self>) {
        match message {
            ToMempool::Submit(Submit { transactions, reply }) => {
                self.screen(transactions, true, Box::new(move |fates| drop(reply.send(fates))));
            }
            ToMempool::Received(Received { inbound })
            | ToMempool::FromGuest(FromGuest { inbound }) => self.receive(inbound),
            ToMempool::Screened(screened) => self.screened(screened),
            ToMempool::LinkChanged(LinkChanged { peer, up }) => {
                let _ = if up { self.peers.insert(peer) } else { self.peers.remove(&peer) };
            }
            ToMempool::Build(build) => {
                let is_current = self.seat.applied.height >= build.epoch_start;
                let wanted = if is_current { self.best_first() } else { Vec::new() };
                let built = build.fill(&self.seat.node.limits(), &*self.seat.routing, wanted);
                self.seat.built.do_send(built);
            }
            // It keeps no batches to rebuild a payload from, so Rbc brings each one.
            ToMempool::Assemble(Assemble { header, .. }) => {
                self.seat.fetch.do_send(Fetch { header })
            }
            ToMempool::Forget(forget) => self.seat.forget.do_send(forget),
            ToMempool::Applied(Applied { block, routing }) => {
                (self.seat.applied, self.seat.routing) = (block.block.anchor(), routing);
                block.payload.transactions().iter().for_each(|it| self.remove(&it.id));
                self.tell_consensus();
            }
            ToMempool::Poisoned(Poisoned { transaction }) => {
                self.let_go(&[transaction.id], POISONED)
            }
            ToMempool::AskPoolStatus(AskPoolStatus { id, reply }) => {
                let routed = self.pending.get(&id).map(|it| self.seat.routing.route(&it.bytes));
                let pending =
                    routed.map(|route| (PoolStatus::Pending, route.map_or(0, |it| it.lane)));
                let dropped = self.dropped.get(&id).map(|reason| (PoolStatus::Dropped(reason), 0));
                let _ = reply.send(pending.or(dropped));
            }
            ToMempool::AskPending(AskPending { reply }) => {
                let _ = reply.send(self.pending.len());
            }
            ToMempool::AskLanes(AskLanes { reply }) => {
                let _ = reply.send(Vec::new());
            }
            ToMempool::UpstreamChanged(_) => {}
        }
    }
}
