//! The batches that a node holds, in order of arrival, with each pending transaction in one.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use quorate_core::Digest;
use tokio::time::Instant;

use super::batch::{self, Batch, Origin, Slot, Stage};
use super::promises::Promises;
use super::queues::{Queues, Stretch};
use super::quotas::{Charge, Quotas};
use crate::{LaneId, Rejection, Route, Routing, Transaction};

/// A freed batch is not asked for again this soon. Whoever offers it most likely just lags.
const FREED_FOR: Duration = Duration::from_secs(3);
/// The oldest is forgotten.
const MAX_FREED: usize = 1024;

/// A batch's number, which gives its place in the order.
pub(super) type Serial = u64;

pub(super) struct Pool {
    batches: BTreeMap<Serial, Batch>,
    serials: Serial,
    by_hash: HashMap<Digest, Serial>,
    /// Where each pending transaction is owned.
    pending: HashMap<Digest, (Serial, u32)>,
    /// Batches past screening that are not ready yet.
    checking: BTreeSet<Serial>,
    /// Ready batches that own nothing. They go once nothing that they borrow is pending.
    spent: BTreeSet<Serial>,
    freed: VecDeque<(Digest, Instant)>,
    queues: Queues,
    promises: Promises,
    pub quotas: Quotas,
}

fn owned_in<'a>(
    batches: &'a BTreeMap<Serial, Batch>,
    stretch: &Stretch,
) -> impl DoubleEndedIterator<Item = (&'a Batch, usize)> + use<'a> {
    let batch = &batches[&stretch.batch];
    let owned = stretch.positions().filter(|position| batch.slots[*position] == Slot::Owned);
    owned.map(move |position| (batch, position))
}

impl Pool {
    pub fn new(quotas: Quotas) -> Self {
        let (batches, by_hash, pending, checking, spent, freed, queues, promises) =
            Default::default();
        Self {
            batches,
            serials: 0,
            by_hash,
            pending,
            checking,
            spent,
            freed,
            queues,
            promises,
            quotas,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.batches.is_empty()
    }

    pub fn pending(&self) -> usize {
        self.pending.len()
    }

    pub fn get(&self, serial: Serial) -> Option<&Batch> {
        self.batches.get(&serial)
    }

    pub fn by_hash(&self, hash: &Digest) -> Option<&Batch> {
        self.get(*self.by_hash.get(hash)?)
    }

    /// The hashes of the batches that were freed a moment ago.
    pub fn just_freed(&self) -> impl Iterator<Item = &Digest> {
        self.freed.iter().take_while(|(_, at)| at.elapsed() < FREED_FOR).map(|(hash, _)| hash)
    }

    /// The batches that have something to propose, oldest first.
    pub fn ready(&self) -> impl Iterator<Item = &Batch> {
        self.batches.values().filter(|batch| batch.stage == Stage::Ready && batch.owned > 0)
    }

    /// The batch and position of each pending transaction of `lane`, in the order of proposing.
    pub fn best_first(&self, lane: LaneId) -> impl Iterator<Item = (&Batch, usize)> {
        self.queues.best_first(lane).flat_map(|stretch| owned_in(&self.batches, stretch))
    }

    /// The batches that `lane` proposes from next. One may come several times.
    pub fn next_batches(&self, lane: LaneId) -> impl Iterator<Item = &Batch> {
        let first = |stretch| Some(owned_in(&self.batches, stretch).next_back()?.0);
        self.queues.best_first(lane).filter_map(first)
    }

    /// The last transaction in the order of those that count against `origin`, if it pays less.
    pub fn cheaper_than(&mut self, fee: u64, origin: Origin) -> Option<(Serial, usize)> {
        if fee == 0 {
            return None;
        }
        let last = |stretch: &Stretch| owned_in(&self.batches, stretch).next_back();
        let cheapest = self.queues.cheapest(origin, |stretch| last(stretch).is_none());
        let cheapest = cheapest.filter(|stretch| stretch.fee.0 < fee)?;
        Some((cheapest.batch, last(&cheapest)?.1))
    }

    /// Queues a batch that is ready and sealed, and returns what it has evicted. Only now are its
    /// fees known to be signed for.
    pub fn enqueue(&mut self, serial: Serial) -> Vec<(Transaction, LaneId)> {
        let Some(batch) = self.batches.get(&serial) else { return Vec::new() };
        self.queues.insert(serial, batch);
        let fees = batch.with(Slot::Owned).map(|(position, _)| batch::fee(&batch.routes[position]));
        let (origin, best) = (batch.origin, fees.max().unwrap_or(0));
        let mut evicted = Vec::new();
        while self.quotas.is_over(origin)
            && let Some((serial, position)) = self.cheaper_than(best, origin)
            && let Some(batch) = self.batches.get_mut(&serial)
        {
            let transaction = batch.transactions[position].clone();
            let lane = batch.routes[position].map_or(origin.lane, |route| route.lane);
            self.quotas.credit(origin, &mut batch.charge, &transaction);
            let is_last = batch.owned == 1;
            self.release(&transaction.id, Slot::Gone);
            evicted.push((transaction, lane));
            if is_last {
                self.sweep();
            }
        }
        evicted
    }

    /// Whether `id` is pending, and its signature has been checked.
    pub fn vouches_for(&self, id: &Digest) -> bool {
        self.pending.get(id).is_some_and(|(serial, _)| self.batches[serial].is_checked())
    }

    /// Where the pending transaction `id` is in the batch `serial`, if that owns it.
    pub fn position_in(&self, serial: Serial, id: &Digest) -> Option<usize> {
        let (owner, position) = self.pending.get(id)?;
        (*owner == serial).then_some(*position as usize)
    }

    /// The lane of the pending transaction `id`.
    pub fn lane_of(&self, id: &Digest) -> Option<LaneId> {
        let (serial, position) = self.pending.get(id)?;
        let batch = &self.batches[serial];
        Some(batch.routes[*position as usize].map_or(batch.origin.lane, |route| route.lane))
    }

    pub fn insert(&mut self, batch: Batch) -> Serial {
        self.serials += 1;
        self.by_hash.extend(batch.sealed.as_ref().map(|(hash, _)| (*hash, self.serials)));
        self.batches.insert(self.serials, batch);
        self.serials
    }

    /// Makes pending the `admitted` transactions of a screened batch, and returns
    /// those that no other batch has, in chunks for signature checks.
    pub fn admit(
        &mut self,
        serial: Serial,
        chunk_size: usize,
        admitted: &[bool],
    ) -> Vec<Vec<Transaction>> {
        let Some(batch) = self.batches.get_mut(&serial) else { return Vec::new() };
        // Nothing here is atomic, so the processor can wait for many of the table's lines at once.
        let mut owned = Vec::with_capacity(batch.transactions.len());
        for (position, transaction) in batch.transactions.iter().enumerate() {
            if !admitted[position] {
                continue;
            }
            batch.slots[position] = match self.pending.entry(transaction.id) {
                Entry::Occupied(_) => Slot::Borrowed,
                Entry::Vacant(entry) => {
                    entry.insert((serial, position as u32));
                    owned.push(transaction);
                    Slot::Owned
                }
            };
        }
        batch.owned = owned.len();
        let copy = |chunk: &[&Transaction]| chunk.iter().copied().cloned().collect();
        let chunks: Vec<_> = owned.chunks(chunk_size).map(copy).collect();
        batch.stage = Stage::Checking(chunks.len());
        self.checking.insert(serial);
        chunks
    }

    /// Counts the fee of a transaction that the batch owns against its signer's `funds`.
    pub fn promise(&mut self, serial: Serial, id: Digest, funds: u64) -> Result<(), Rejection> {
        let route = self.position_in(serial, &id).and_then(|at| self.batches[&serial].routes[at]);
        route.map_or(Ok(()), |route| self.promises.add(id, route, funds))
    }

    /// Counts the free transactions of a batch that has become ready, and returns those beyond their
    /// signers' rations.
    pub fn ration(&mut self, serial: Serial) -> Vec<(Digest, Rejection)> {
        let Some(batch) = self.batches.get(&serial) else { return Vec::new() };
        let over = |(position, transaction): (usize, &Transaction)| {
            let route = batch.routes[position].filter(|route| route.fee == Route::FREE)?;
            Some((transaction.id, self.promises.add_free(transaction.id, route).err()?))
        };
        batch.with(Slot::Owned).filter_map(over).collect()
    }

    /// One of a batch's signature jobs is done, and found these forged.
    pub fn checked(&mut self, serial: Serial, forged: &[Digest]) {
        for id in forged {
            self.release(id, Slot::Forged);
        }
        if !forged.is_empty() {
            let forged: foldhash::HashSet<_> = forged.iter().collect();
            for serial in &self.checking {
                let Some(batch) = self.batches.get_mut(serial) else { continue };
                for (slot, transaction) in batch.slots.iter_mut().zip(batch.transactions.iter()) {
                    if *slot == Slot::Borrowed && forged.contains(&transaction.id) {
                        *slot = Slot::Forged;
                    }
                }
            }
        }
        if let Some(Batch { stage: Stage::Checking(jobs), .. }) = self.batches.get_mut(&serial) {
            *jobs -= 1;
        }
    }

    /// Makes ready a batch of which all is now known, if there is one.
    pub fn next_ready(&mut self) -> Option<Serial> {
        let known = |id: &Digest| self.vouches_for(id) || !self.pending.contains_key(id);
        let serial = *self.checking.iter().find(|serial| {
            let batch = &self.batches[serial];
            batch.is_checked()
                && batch.with(Slot::Borrowed).all(|(_, transaction)| known(&transaction.id))
        })?;
        self.checking.remove(&serial);
        let batch = self.batches.get_mut(&serial)?;
        for (slot, transaction) in batch.slots.iter_mut().zip(batch.transactions.iter()) {
            // Its owner may have let it go before checking it.
            if *slot == Slot::Borrowed && !self.pending.contains_key(&transaction.id) {
                *slot = Slot::Gone;
            }
        }
        batch.stage = Stage::Ready;
        batch.permit = None;
        if batch.owned == 0 {
            self.spent.insert(serial);
        }
        Some(serial)
    }

    /// Seals a ready batch from clients, and returns its frame unless nothing is left in it.
    pub fn seal(&mut self, serial: Serial) -> Option<Bytes> {
        let batch = self.batches.get_mut(&serial)?;
        if batch.owned == 0 {
            // No leader can name it, and what it borrows would keep whole requests in memory.
            batch.slots.fill(Slot::Gone);
            return None;
        }
        let moved = !batch.is_tidy();
        let (hash, frame) = batch.seal();
        self.by_hash.insert(hash, serial);
        if moved {
            // Otherwise forgeries in a signer's name would use up its share until the rest commit.
            let mut kept = Charge::default();
            for (transaction, route) in batch.transactions.iter().zip(&batch.routes) {
                kept.add(transaction, route.and_then(|route| route.signer));
            }
            self.quotas.shrink(batch.origin, &mut batch.charge, kept);
            let places = (0..).zip(batch.transactions.iter());
            self.pending
                .extend(places.map(|(position, transaction)| (transaction.id, (serial, position))));
        }
        Some(frame)
    }

    /// Takes `id` out of the pending ones.
    pub fn release(&mut self, id: &Digest, fate: Slot) {
        let Some((serial, position)) = self.pending.remove(id) else { return };
        self.promises.release(id);
        let Some(batch) = self.batches.get_mut(&serial) else { return };
        batch.slots[position as usize] = fate;
        batch.owned -= 1;
        if batch.owned == 0 && batch.stage == Stage::Ready {
            self.spent.insert(serial);
        }
    }

    /// The pending transactions that expired before `now_ms`. Their batches stay for `grace` more.
    pub fn expired(&mut self, now_ms: u64, grace: Duration) -> Vec<Transaction> {
        let is_old =
            |batch: &&mut Batch| batch.stage == Stage::Ready && batch.earliest_expiry_ms < now_ms;
        let mut expired = Vec::new();
        for batch in self.batches.values_mut().filter(is_old) {
            let before = expired.len();
            let owned = batch.with(Slot::Owned).map(|(_, transaction)| transaction);
            expired.extend(owned.filter(|transaction| transaction.expiry_ms < now_ms).cloned());
            if expired.len() > before {
                batch.kept_until = Some(Instant::now() + grace);
            }
        }
        expired
    }

    /// Routes every batch afresh, and returns the pending transactions that no lane takes.
    pub fn reroute(&mut self, routing: &dyn Routing) -> Vec<Transaction> {
        let mut unroutable = Vec::new();
        self.queues = Queues::default();
        for (serial, batch) in &mut self.batches {
            batch.reroute(routing);
            if batch.stage == Stage::Ready {
                self.queues.insert(*serial, batch);
            }
            let lost =
                batch.with(Slot::Owned).filter(|(position, _)| batch.routes[*position].is_none());
            unroutable.extend(lost.map(|(_, transaction)| transaction.clone()));
        }
        unroutable
    }

    /// Frees the batches that no leader has a reason to name.
    pub fn sweep(&mut self) {
        let mut spent = std::mem::take(&mut self.spent);
        let now = Instant::now();
        spent.retain(|serial| {
            if self.batches[serial].kept_until.is_some_and(|until| now < until) {
                return true;
            }
            let mut borrowed = self.batches[serial].with(Slot::Borrowed);
            let needed =
                borrowed.any(|(_, transaction)| self.pending.contains_key(&transaction.id));
            drop(borrowed);
            if !needed && let Some(batch) = self.batches.remove(serial) {
                self.queues.remove(*serial, &batch);
                self.quotas.refund(batch.origin, batch.charge);
                if let Some((hash, _)) =
                    batch.sealed.filter(|(hash, _)| self.by_hash.get(hash) == Some(serial))
                {
                    self.by_hash.remove(&hash);
                    self.freed.truncate(MAX_FREED - 1);
                    self.freed.push_front((hash, Instant::now()));
                }
            }
            needed
        });
        self.spent = spent;
        self.queues.advance(|stretch| owned_in(&self.batches, stretch).next_back().is_none());
    }
}

#[cfg(test)]
mod tests;
