//! Mempool: takes transactions in, checks each signature once, spreads them in batches, and makes
//! payloads of them.
//!
//! A batch, from clients or a peer, is screened by Executor for what has run already, has its
//! signatures checked, and is then ready to be proposed.

mod batch;
mod build;
mod dropped;
mod gossip;
mod intake;
mod lanes;
mod limits;
mod payloads;
mod pool;
mod promises;
mod queues;
mod quotas;
mod signatures;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, AsyncContext, Context, Recipient};
use batch::{Batch, Origin, Slot, Source};
use dropped::Dropped;
use foldhash::HashSet;
use intake::Intake;
use payloads::{Assembly, Authentication};
use pool::{Pool, Serial};
use quorate_core::{Anchor, Digest, PublicKey};
use quotas::Quotas;
use signatures::{CHUNK_SIZE, Checked, Purpose, SignatureQueue};

use crate::environment::Environment;
use crate::handlers::handlers;
use crate::messages::*;
use crate::{
    Event, LaneId, LaneTotals, PoolStatus, Rejection, Route, Routing, Transaction, ValidatorSet,
};

/// How often a pool that holds anything drops what has expired and offers what is slow.
const TICK: Duration = Duration::from_millis(500);
/// So few signatures are checked in place, which costs less than a trip to another thread.
const MAX_INLINE_SIGNATURES: usize = 2;

pub(crate) struct MempoolWiring {
    pub screen: Recipient<Screen>,
    pub pending_changed: Recipient<PendingChanged>,
    pub built: Recipient<Built>,
    pub payload_ready: Recipient<PayloadReady>,
    pub fetch: Recipient<Fetch>,
    pub forget: Recipient<Forget>,
}

pub(crate) struct Mempool {
    environment: Arc<Environment>,
    wiring: MempoolWiring,
    workers: usize,
    routing: Arc<dyn Routing>,
    applied: Anchor,
    totals: BTreeMap<LaneId, LaneTotals>,
    builds: usize,
    paused: Option<build::Paused>,
    validators: Vec<PublicKey>,
    peers: BTreeSet<PublicKey>,
    upstream: Option<PublicKey>,
    guest_transactions: crate::Rate,

    pool: Pool,
    intake: Intake,
    signatures: SignatureQueue,
    dropped: Dropped,
    /// By header digest, as the next. Both are bounded by the core's block table.
    assemblies: BTreeMap<Digest, Assembly>,
    authentications: BTreeMap<Digest, Authentication>,
    authentications_begun: u64,
    /// Batches asked for since the last tick.
    requested: HashSet<Digest>,

    reported_pending: bool,
    /// Whether a block has committed, or a peer's batch has come, since the last tick.
    busy: bool,
    ticking: bool,
}

impl Actor for Mempool {
    type Context = Context<Self>;
}

handlers!(impl Mempool {
    Submit => submit,
    Received => received,
    FromGuest => received_from_guest,
    LinkChanged => link_changed,
    UpstreamChanged => upstream_changed,
    Screened => screened,
    Build => build,
    Assemble => assemble,
    Authenticate => authenticate,
    Forget => forget,
    Applied => applied,
    Poisoned => poisoned,
    AskPoolStatus => pool_status,
    AskPending => pending,
    AskLanes => lanes,
});

impl Mempool {
    pub fn new(
        environment: Arc<Environment>,
        wiring: MempoolWiring,
        validators: &ValidatorSet,
        routing: Arc<dyn Routing>,
        applied: Anchor,
    ) -> Self {
        let mut quotas = Quotas::new(&environment.settings);
        quotas.share_among(validators.size(), routing.lanes().len());
        Self {
            workers: environment.placement.workers(),
            upstream: None,
            guest_transactions: crate::Rate::new(
                environment.settings.guest_transactions_per_second,
            ),
            environment,
            wiring,
            routing,
            applied,
            totals: BTreeMap::new(),
            builds: 0,
            paused: None,
            validators: validators.nodes().collect(),
            peers: BTreeSet::new(),
            pool: Pool::new(quotas),
            intake: Intake::default(),
            signatures: SignatureQueue::default(),
            dropped: Dropped::default(),
            assemblies: BTreeMap::new(),
            authentications: BTreeMap::new(),
            authentications_begun: 0,
            requested: HashSet::default(),
            reported_pending: false,
            busy: false,
            ticking: false,
        }
    }

    fn take_in(&mut self, batch: Batch, context: &mut Context<Self>) -> Serial {
        let (transactions, clients) = (batch.transactions.clone(), batch.sealed.is_none());
        let serial = self.pool.insert(batch);
        self.wiring.screen.do_send(Screen { batch: serial, transactions, clients });
        self.keep_ticking(context);
        serial
    }

    fn screened(
        &mut self,
        Screened { batch: serial, settled }: Screened,
        context: &mut Context<Self>,
    ) {
        let Some(batch) = self.pool.get(serial) else { return };
        let (origin, now_ms) = (batch.origin, self.environment.now_ms());
        let limits = self.environment.limits();
        let slack_ms = limits.max_clock_drift_ms;
        let judge = |(transaction, route): (&Transaction, &Option<Route>)| match origin.source {
            _ if route.is_none() => Err(Rejection::Unroutable(dropped::UNROUTABLE.to_owned())),
            Source::Clients => Ok(()),
            Source::Peer(_) | Source::Guests => {
                limits.check_size(transaction.bytes.len())?;
                self.check_freshness(transaction, &limits, now_ms, slack_ms)
            }
        };
        let verdicts = batch.transactions.iter().zip(&batch.routes).map(judge).enumerate();
        let refused: Vec<_> = verdicts
            .filter_map(|(position, verdict)| Some((position, Err(verdict.err()?))))
            .collect();
        let mut admitted = vec![true; batch.transactions.len()];
        for (position, fate) in refused.into_iter().chain(settled) {
            admitted[position] = false;
            self.intake.settle(serial, position, fate);
        }
        for chunk in self.pool.admit(serial, CHUNK_SIZE, &admitted) {
            self.signatures.push_batch(origin, serial, chunk);
        }
        self.check_signatures(context);
    }

    fn check_signatures(&mut self, context: &mut Context<Self>) {
        while let Some(job) = self.signatures.next_job(self.workers) {
            let (admission, lane) = (self.environment.admission.clone(), job.lane);
            self.environment.counters.transactions_authenticated.add(job.transactions.len() as u64);
            if job.transactions.len() <= MAX_INLINE_SIGNATURES {
                self.record_checks(job.run(&*admission));
                self.signatures.finish(lane);
                continue;
            }
            self.environment.placement.offload(
                context,
                move || job.run(&*admission),
                move |checks, mempool, context| {
                    mempool.signatures.finish(lane);
                    mempool.record_checks(checks);
                    mempool.check_signatures(context);
                },
            );
        }
        self.promote_ready(context);
    }

    fn record_checks(&mut self, checks: Vec<Checked>) {
        for Checked { purpose, forged, mut refused, funds } in checks {
            match purpose {
                Purpose::Batch(serial) => {
                    if let Some(Batch {
                        origin: Origin { source: Source::Peer(peer), .. }, ..
                    }) = self.pool.get(serial).filter(|_| !forged.is_empty())
                    {
                        self.environment.refused(peer, "a batch holds forged transactions");
                    }
                    for (id, funds) in funds {
                        refused.extend(
                            self.pool.promise(serial, id, funds).err().map(|why| (id, why)),
                        );
                    }
                    self.refuse(serial, refused);
                    self.pool.checked(serial, &forged);
                }
                Purpose::Block(serial) => self.block_checked(serial, !forged.is_empty()),
            }
        }
    }

    fn refuse(&mut self, serial: Serial, refused: Vec<(Digest, Rejection)>) {
        for (id, rejection) in refused {
            if let Some(position) = self.pool.position_in(serial, &id) {
                self.intake.settle(serial, position, Err(rejection));
                self.pool.release(&id, Slot::Gone);
            }
        }
    }

    fn promote_ready(&mut self, context: &mut Context<Self>) {
        let mut any = false;
        while let Some(serial) = self.pool.next_ready() {
            let over = self.pool.ration(serial);
            self.refuse(serial, over);
            self.finish_own_batch(serial);
            let outbid = self.pool.enqueue(serial);
            self.report_dropped(outbid, dropped::OUTBID);
            // The limits may have fallen while it was being checked.
            self.drop_pending(self.over_limits(self.pool.get(serial)), dropped::OVER_LIMITS);
            if let Some(batch) = self.pool.get(serial).filter(|batch| batch.owned > 0) {
                self.interrupt_pause(batch.origin.lane, context);
            }
            any = true;
        }
        if any {
            self.try_assemblies();
            self.start_own_batches(context);
            self.tidy(true);
        }
    }

    /// Frees spent batches, and tells Consensus if there is news.
    fn tidy(&mut self, grown: bool) {
        self.pool.sweep();
        let any = self.pool.ready().next().is_some();
        if std::mem::replace(&mut self.reported_pending, any) != any || (any && grown) {
            self.wiring.pending_changed.do_send(PendingChanged { any });
        }
    }

    fn applied(&mut self, Applied { block, routing }: Applied, context: &mut Context<Self>) {
        self.applied = block.block.anchor();
        self.count_lanes(&block);
        self.busy = true;
        for transaction in block.payload.transactions() {
            self.pool.release(&transaction.id, Slot::Gone);
        }
        self.dropped.committed(block.payload.transactions());
        if let Some(validators) = &block.next_validators {
            self.begin_epoch(validators, routing, context);
        }
        self.promote_ready(context);
        self.tidy(block.next_validators.is_some());
    }

    fn poisoned(&mut self, Poisoned { transaction }: Poisoned, _: &mut Context<Self>) {
        self.dropped.poison(&transaction, self.environment.now_ms());
        self.drop_pending(vec![transaction], dropped::POISONED);
    }

    fn drop_pending(&mut self, transactions: Vec<Transaction>, reason: &'static str) {
        let release = |transaction: Transaction| {
            let lane = self.pool.lane_of(&transaction.id)?;
            self.pool.release(&transaction.id, Slot::Gone);
            Some((transaction, lane))
        };
        let released: Vec<_> = transactions.into_iter().filter_map(release).collect();
        if !released.is_empty() {
            self.report_dropped(released, reason);
            self.tidy(false);
        }
    }

    fn report_dropped(&mut self, released: Vec<(Transaction, LaneId)>, reason: &'static str) {
        for (transaction, lane) in &released {
            self.dropped.insert(transaction, *lane, reason);
        }
        if !released.is_empty() {
            let ids = released.iter().map(|(transaction, _)| transaction.id);
            self.environment.publish(Event::Dropped(ids.collect()));
        }
    }

    fn keep_ticking(&mut self, context: &mut Context<Self>) {
        if std::mem::replace(&mut self.ticking, true) {
            return;
        }
        context.run_later(TICK, |mempool, context| {
            mempool.ticking = false;
            let now_ms = mempool.environment.now_ms().max(mempool.applied.time_ms);
            // A leader whose clock is a little behind may still name what has expired here.
            let drift = Duration::from_millis(mempool.environment.limits().max_clock_drift_ms);
            let expired = mempool.pool.expired(now_ms, drift);
            mempool.drop_pending(expired, dropped::EXPIRED);
            mempool.pool.sweep();
            mempool.offer_slow_batches();
            if !mempool.pool.is_empty() {
                mempool.keep_ticking(context);
            }
        });
    }

    fn pool_status(&mut self, AskPoolStatus { id, reply }: AskPoolStatus, _: &mut Context<Self>) {
        let pending = self.pool.lane_of(&id).filter(|_| self.pool.vouches_for(&id));
        let pending = pending.map(|lane| (PoolStatus::Pending, lane));
        let _ = reply.send(pending.or_else(|| self.dropped.status(&id, self.applied.time_ms)));
    }

    fn pending(&mut self, AskPending { reply }: AskPending, _: &mut Context<Self>) {
        let _ = reply.send(self.pool.pending());
    }
}
