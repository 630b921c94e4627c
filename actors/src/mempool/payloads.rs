//! A leader's payload: rebuilding it out of the pool, and checking its signatures.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use actix::{AsyncContext, Context};
use quorate_core::{Digest, Header};
use tokio::time::Instant;

use super::Mempool;
use super::batch::{Slot, Stage};
use super::pool::Pool;
use super::signatures::CHUNK_SIZE;
use crate::lanes::interleave;
use crate::messages::{Assemble, Authenticate, Contents, Fetch, Forget, PayloadReady, Run};
use crate::{Payload, Route};

/// A proposal overtakes its batches, so they get this long after the last one came.
const GRACE: Duration = Duration::from_millis(200);
/// On a thin link they queue behind others. Fetching the payload would send it twice, and hold up
/// the next block's batches in turn. So they may also take the payload's time at 16 Mbit/s.
const THIN_BYTES_PER_SECOND: u32 = 2_000_000;

/// A payload that is being rebuilt.
pub(super) struct Assembly {
    header: Header,
    /// Empty once they have proved useless.
    runs: Arc<[Run]>,
    /// Until then its batches may just be queued on a link.
    queued_until: Instant,
    fetching: bool,
}

/// A payload whose signatures are being checked.
pub(super) struct Authentication {
    /// Tells its jobs from those of a cancelled check of the same block.
    serial: u64,
    payload: Arc<Payload>,
    jobs: usize,
}

enum Rebuilt {
    Waiting,
    Mismatch,
    Done(Contents),
}

impl Assembly {
    fn absent(&self, pool: &Pool) -> usize {
        self.runs.iter().filter(|run| pool.by_hash(&run.batch).is_none()).count()
    }

    fn rebuild(&self, pool: &Pool) -> Rebuilt {
        let expected = self.header.payload;
        if self.runs.iter().map(|run| u64::from(run.count)).sum::<u64>()
            != u64::from(expected.count)
        {
            return Rebuilt::Mismatch;
        }
        let ready =
            |run: &Run| pool.by_hash(&run.batch).filter(|batch| batch.stage == Stage::Ready);
        let Some(batches) = self.runs.iter().map(ready).collect::<Option<Vec<_>>>() else {
            return Rebuilt::Waiting;
        };
        let mut lanes = BTreeMap::<_, Vec<_>>::new();
        let mut authentic = true;
        for (run, batch) in self.runs.iter().zip(batches) {
            let range = run.first as usize..(run.first as usize).saturating_add(run.count as usize);
            let Some(slots) = batch.slots.get(range.clone()) else { return Rebuilt::Mismatch };
            authentic &= slots.iter().all(|slot| matches!(slot, Slot::Owned | Slot::Borrowed));
            let mut transactions = batch.transactions[range.clone()].iter().cloned();
            let lane = |route: &Option<Route>| route.map(|route| route.lane);
            for same_lane in batch.routes[range].chunk_by(|left, right| lane(left) == lane(right)) {
                lanes
                    .entry(lane(&same_lane[0]))
                    .or_default()
                    .extend(transactions.by_ref().take(same_lane.len()));
            }
        }
        let transactions = interleave(lanes.into_values().collect());
        match Arc::new(Payload::new(transactions)) {
            payload if payload.commitment() != expected => Rebuilt::Mismatch,
            payload if authentic => Rebuilt::Done(Contents::Authentic(payload)),
            payload => Rebuilt::Done(Contents::Unchecked(payload)),
        }
    }
}

impl Mempool {
    pub(super) fn assemble(
        &mut self,
        Assemble { header, runs }: Assemble,
        context: &mut Context<Self>,
    ) {
        let id = header.digest();
        let queueing = Duration::from_secs(header.payload.bytes.into()) / THIN_BYTES_PER_SECOND;
        // However long a faulty sender holds back, the timeout can grow past it.
        let patience = self.environment.settings.max_view_timeout / 2;
        let queued_until = Instant::now() + queueing.min(patience);
        self.assemblies.insert(id, Assembly { header, runs, queued_until, fetching: false });
        self.try_assemblies();
        self.await_batches(id, usize::MAX, context);
    }

    /// Has the payload fetched whole once batches that it lacks have stopped coming.
    fn await_batches(&mut self, id: Digest, absent_before: usize, context: &mut Context<Self>) {
        let Some(assembly) = self.assemblies.get_mut(&id).filter(|assembly| !assembly.fetching)
        else {
            return;
        };
        let absent = assembly.absent(&self.pool);
        // The batches of a validator without a link are not on their way.
        let linked = self.validators.iter().filter(|key| self.peers.contains(key)).count();
        let queued = linked + 1 >= self.validators.len() && Instant::now() < assembly.queued_until;
        if absent > 0 && absent >= absent_before && !queued {
            assembly.fetching = true;
            self.wiring.fetch.do_send(Fetch { header: assembly.header });
        } else {
            context.run_later(GRACE, move |mempool, context| {
                mempool.await_batches(id, absent, context)
            });
        }
    }

    pub(super) fn try_assemblies(&mut self) {
        self.assemblies.retain(|id, assembly| match assembly.rebuild(&self.pool) {
            Rebuilt::Waiting => true,
            Rebuilt::Mismatch => {
                assembly.runs = Arc::default();
                if !std::mem::replace(&mut assembly.fetching, true) {
                    self.wiring.fetch.do_send(Fetch { header: assembly.header });
                }
                true
            }
            Rebuilt::Done(contents) => {
                if assembly.fetching {
                    self.wiring.forget.do_send(Forget { id: *id });
                }
                self.wiring.payload_ready.do_send(PayloadReady { id: *id, contents });
                false
            }
        });
    }

    pub(super) fn forget(&mut self, Forget { id }: Forget, _: &mut Context<Self>) {
        if self.assemblies.remove(&id).is_some_and(|assembly| assembly.fetching) {
            self.wiring.forget.do_send(Forget { id });
        }
        self.end_authentication(&id);
    }

    pub(super) fn authenticate(
        &mut self,
        Authenticate { id, payload }: Authenticate,
        context: &mut Context<Self>,
    ) {
        let unknown = payload
            .transactions()
            .iter()
            .filter(|transaction| !self.pool.vouches_for(&transaction.id));
        let unknown: Vec<_> = unknown.cloned().collect();
        if unknown.is_empty() {
            return self
                .wiring
                .payload_ready
                .do_send(PayloadReady { id, contents: Contents::Authentic(payload) });
        }
        self.authentications_begun += 1;
        let serial = self.authentications_begun;
        let chunks = unknown.chunks(CHUNK_SIZE);
        self.authentications.insert(id, Authentication { serial, payload, jobs: chunks.len() });
        chunks.for_each(|chunk| self.signatures.push_block(serial, chunk.to_vec()));
        self.check_signatures(context);
    }

    /// One job of the authentication `serial` is done.
    pub(super) fn block_checked(&mut self, serial: u64, forged: bool) {
        let Some((&id, open)) =
            self.authentications.iter_mut().find(|(_, open)| open.serial == serial)
        else {
            return;
        };
        open.jobs -= 1;
        if (forged || open.jobs == 0)
            && let Some(payload) = self.end_authentication(&id)
        {
            let contents =
                if forged { Contents::Forged(payload) } else { Contents::Authentic(payload) };
            self.wiring.payload_ready.do_send(PayloadReady { id, contents });
        }
    }

    fn end_authentication(&mut self, id: &Digest) -> Option<Arc<Payload>> {
        let ended = self.authentications.remove(id)?;
        self.signatures.cancel_block(ended.serial);
        Some(ended.payload)
    }
}
