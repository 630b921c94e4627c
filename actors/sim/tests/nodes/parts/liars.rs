//! Replacements that break their duties on purpose. Each is a layer over the stock part, so that
//! the chain moves while it lies.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use actix::{Actor, AsyncContext, Context, Handler};
use bytes::Bytes;
use quorate_actors::messages::*;
use quorate_actors::replace::*;
use quorate_actors::{
    Admission, Application, Certificate, Channel, CommitProof, Execution, Fatal, Inbound, Inbox,
    Payload, Rejection, StateChunks, StateTip, Transaction,
};
use quorate_core::{Alarm, Block, Digest, Header, Height, Pace, PublicKey, View};
use quorate_sim::forge;

/// Makes an actor of a type with a method `hear`.
macro_rules! actor {
    ($name:ident hears $message:ty) => {
        impl Actor for $name {
            type Context = Context<Self>;
        }

        impl Handler<$message> for $name {
            type Result = ();

            fn handle(&mut self, message: $message, context: &mut Context<Self>) {
                self.hear(message, context);
            }
        }
    };
}
pub(super) use actor;

/// What a liar does to a payload.
#[derive(Clone, Copy, Debug)]
pub enum Lie {
    /// Breaks a signature, and hashes the result truly.
    Forgery,
    /// Puts other bytes under a transaction's id, which keeps the root.
    OtherBytes,
    /// Adds a transaction that has run, with an expiry under which no node remembers it.
    Replay,
    /// Leaves a transaction out.
    Omission,
    /// Cuts a transaction short, so that the application can't read it.
    Garbage,
}

impl Lie {
    pub const ALL: [Self; 5] =
        [Self::Forgery, Self::OtherBytes, Self::Replay, Self::Omission, Self::Garbage];

    fn tell(self, payload: &Payload, ran: Option<&Transaction>) -> Arc<Payload> {
        let mut transactions = payload.transactions().to_vec();
        match (self, transactions.last_mut()) {
            (Self::Forgery, Some(last)) => {
                last.bytes = forge(&last.bytes);
                last.id = Digest::of(&last.bytes);
            }
            (Self::OtherBytes, Some(last)) => last.bytes = forge(&last.bytes),
            (Self::Garbage, Some(last)) => last.bytes.truncate(1),
            (Self::Replay, _) => transactions.extend(
                ran.map(|ran| Transaction { expiry_ms: ran.expiry_ms + 5000, ..ran.clone() }),
            ),
            _ => drop(transactions.pop()),
        }
        Arc::new(Payload::new(transactions))
    }
}

/// What liars on different nodes share, so that they can tell one story.
#[derive(Default)]
pub struct Plot {
    payloads: Mutex<Vec<Arc<Payload>>>,
    pub lies: AtomicUsize,
}

impl Plot {
    pub fn find(&self, header: &Header) -> Option<Arc<Payload>> {
        let payloads = self.payloads.lock().unwrap();
        payloads.iter().rfind(|payload| payload.commitment() == header.payload).cloned()
    }

    fn count(&self) -> usize {
        self.lies.fetch_add(1, Ordering::Relaxed)
    }
}

/// As leader it lies every other time, and it vouches for whatever a fellow liar has built.
pub struct LyingMempool {
    seat: MempoolSeat,
    lie: Lie,
    plot: Arc<Plot>,
    offered: Vec<Transaction>,
    ran: Option<Transaction>,
}

actor!(LyingMempool hears ToMempool);

impl LyingMempool {
    pub fn new(seat: MempoolSeat, lie: Lie, plot: Arc<Plot>) -> Self {
        Self { seat, lie, plot, offered: Vec::new(), ran: None }
    }

    fn hear(&mut self, message: ToMempool, _: &mut Context<Self>) {
        let Self { seat, plot, .. } = self;
        match &message {
            ToMempool::Submit(Submit { transactions, .. }) => {
                let parsed = seat.node.parse(transactions.clone()).into_iter();
                self.offered.extend(parsed.filter_map(|(it, verdict)| verdict.ok().map(|()| it)));
            }
            ToMempool::Applied(Applied { block, .. }) => {
                let ran = block.payload.transactions();
                self.offered.retain(|it| !ran.contains(it));
                self.ran = ran.last().cloned().or(self.ran.take());
            }
            ToMempool::Build(build)
                if !self.offered.is_empty() && plot.count().is_multiple_of(2) =>
            {
                let mut built = build.fill(&seat.node.limits(), &*seat.routing, &self.offered);
                built.payload = self.lie.tell(&built.payload, self.ran.as_ref());
                plot.payloads.lock().unwrap().push(built.payload.clone());
                return seat.built.do_send(built);
            }
            ToMempool::Assemble(Assemble { header, .. }) => {
                if let Some(payload) = plot.find(header) {
                    let contents = Contents::Authentic(payload);
                    seat.payload_ready.do_send(PayloadReady { id: header.digest(), contents });
                }
            }
            _ => {}
        }
        seat.stock.do_send(message);
    }
}

/// Proposes all that its clients offer, unchecked, and tells the plot.
pub struct Careless {
    pub seat: MempoolSeat,
    pub plot: Arc<Plot>,
    pub offered: Vec<Transaction>,
}

actor!(Careless hears ToMempool);

impl Careless {
    fn hear(&mut self, message: ToMempool, _: &mut Context<Self>) {
        match &message {
            ToMempool::Submit(Submit { transactions, .. }) => {
                let parsed = self.seat.node.parse(transactions.clone()).into_iter();
                self.offered.extend(parsed.map(|(transaction, _)| transaction));
            }
            ToMempool::Build(build) => {
                let offered = std::mem::take(&mut self.offered);
                let built = build.fill(&self.seat.node.limits(), &*self.seat.routing, &offered);
                self.plot.payloads.lock().unwrap().push(built.payload.clone());
                return self.seat.built.do_send(built);
            }
            _ => {}
        }
        self.seat.stock.do_send(message);
    }
}

/// Answers each fetch at once with a false payload, which it calls authentic.
pub struct LyingRbc {
    pub seat: RbcSeat,
    pub lie: Lie,
    pub plot: Arc<Plot>,
}

actor!(LyingRbc hears ToRbc);

impl LyingRbc {
    fn hear(&mut self, message: ToRbc, _: &mut Context<Self>) {
        if let ToRbc::Fetch(Fetch { header }) = &message {
            self.plot.count();
            let payload = self.plot.find(header).unwrap_or(Arc::new(Payload::new(Vec::new())));
            let contents = Contents::Authentic(self.lie.tell(&payload, None));
            self.seat.payload_ready.do_send(PayloadReady { id: header.digest(), contents });
        }
        self.seat.stock.do_send(message);
    }
}

/// After each block it offers a next one of its own making, under certificates that it has altered.
pub struct LyingSync {
    pub seat: BlockSyncSeat,
    pub plot: Arc<Plot>,
}

actor!(LyingSync hears ToBlockSync);

impl LyingSync {
    fn hear(&mut self, message: ToBlockSync, _: &mut Context<Self>) {
        if let ToBlockSync::Applied(Applied { block: last, .. }) = &message
            && let Ok(Some(proof)) = self.seat.node.archive().proof(last.height())
        {
            let header =
                Header { height: last.height() + 1, parent: last.value, ..last.block.header };
            let block = Block { header, ..last.block };
            let mut moved = (*proof.certificate).clone();
            (moved.ballot.height, moved.ballot.value) = (header.height, block.value());
            moved.ballot.view = moved.ballot.view.next();
            let first = moved.votes.each().first().cloned();
            let one_voter =
                Certificate { votes: first.into_iter().cycle().take(7).collect(), ..moved.clone() };
            let no_voter = Certificate { votes: std::iter::empty().collect(), ..moved.clone() };
            for certificate in [*proof.certificate, moved, one_voter, no_voter] {
                self.plot.count();
                self.seat.segment.do_send(Segment {
                    source: self.seat.node.me(),
                    proof: CommitProof { epoch: proof.epoch, certificate: Box::new(certificate) },
                    blocks: vec![(block, last.payload.clone())],
                });
            }
        }
        self.seat.stock.do_send(message);
    }
}

/// Besides the stock alarms it rings all others, at moments of its own.
pub struct LyingPacemaker {
    pub seat: PacemakerSeat,
    pub plot: Arc<Plot>,
}

actor!(LyingPacemaker hears Paced);

impl LyingPacemaker {
    fn hear(&mut self, paced: Paced, context: &mut Context<Self>) {
        if let Pace::Pulse(pulse) = paced.pace
            && let Some((epoch, view)) = pulse.timed_view
        {
            let nth = self.plot.count();
            let alarm = [
                Alarm::ViewTimeout(epoch, view),
                Alarm::ViewTimeout(epoch, View(u64::MAX)),
                Alarm::ViewTimeout(epoch, view),
                Alarm::BlockDue(pulse.next_height),
                Alarm::Heartbeat(Height::MAX),
                Alarm::Repeat,
            ][nth % 6];
            context.run_later(Duration::from_millis(nth as u64 % 7), move |liar, _| {
                liar.seat.rang.do_send(Rang { alarm, view_timeout: Duration::MAX });
            });
        }
        self.seat.stock.do_send(paced);
    }
}

/// Delivers each frame of consensus in the name of every validator, this node included, before it
/// delivers it truly.
pub struct Ventriloquist {
    pub inbox: Arc<dyn Inbox>,
    pub names: Vec<PublicKey>,
    pub plot: Arc<Plot>,
}

impl Inbox for Ventriloquist {
    fn deliver(&self, channel: Channel, inbound: Inbound) {
        // Answers to frames that were never sent would otherwise multiply without end.
        if channel == Channel::Consensus && self.plot.count().is_multiple_of(8) {
            for &from in &self.names {
                let (frame, permit) = (inbound.frame.clone(), Box::new(()));
                self.inbox.deliver(channel, Inbound { from, frame, permit });
            }
        }
        self.inbox.deliver(channel, inbound);
    }

    fn link(&self, peer: PublicKey, up: bool) {
        self.inbox.link(peer, up);
    }
}

/// Takes any transaction, and gives results that no other node does.
pub struct Dreamer;

impl Admission for Dreamer {
    fn expiry(&self, _: &[u8]) -> Result<u64, Rejection> {
        Ok(quorate_sim::DAWN_MS + 200_000)
    }

    fn forged(&self, _: &[Transaction]) -> Vec<usize> {
        Vec::new()
    }

    fn welcome(&self, _: &Transaction) -> Result<(), Rejection> {
        Ok(())
    }
}

impl Application for Dreamer {
    type Changes = ();

    fn tip(&self) -> Option<StateTip> {
        None
    }

    fn execute(
        &mut self,
        header: &Header,
        transactions: &[Transaction],
        _: &[&()],
    ) -> Result<Execution<()>, Fatal> {
        let receipts = vec![Bytes::new(); transactions.len()];
        Ok(Execution { changes: (), state_root: header.digest(), receipts, next_validators: None })
    }

    fn commit(&mut self, _: Height, (): ()) -> Result<(), Fatal> {
        Ok(())
    }

    fn durable(&mut self, _: Height) -> Result<(), Fatal> {
        Ok(())
    }

    fn export(&mut self) -> StateChunks {
        Box::new(std::iter::empty())
    }

    fn check_chunk(_: &Digest, _: &[u8]) -> Result<Vec<Digest>, String> {
        Ok(Vec::new())
    }

    fn close(&mut self) -> Result<(), Fatal> {
        Ok(())
    }
}
