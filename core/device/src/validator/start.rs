//! Initialising, starting and stopping.

use quorate_core::codec::CodecError;
use quorate_core::{
    Block, Chain, DEPTH, Epoch, EpochInfo, Input, Pacer, PublicKey, Replica, Restore, Safety,
    Scheme, Signature,
};

use super::host::Split;
use super::{Failure, Host, Run, Validator};
use crate::bytes::Reader;
use crate::key::Postponed;
use crate::record::{Final, Head};
use crate::{Application, Device, Error, Payload, Slot, Store};

type Chained = heapless::Vec<Block, DEPTH>;

impl<D: Device, const N: usize> Validator<D, N> {
    /// Gives an empty store its first lease, without which a validator follows but never votes.
    ///
    /// Call it once in the life of a key on a chain, such as in the factory. Never call it because
    /// the store is found empty: the key may have signed what the store has lost.
    pub fn initialise(&mut self) -> Result<(), Failure<D>> {
        let host = &mut self.host;
        host.begin()?;
        let head = host.head;
        for slot in [Slot::Safety, Slot::Checkpoint] {
            let Split { scratch, store, .. } = host.split();
            if head.read(store, slot, scratch)?.is_some() {
                return Err(Error::Initialised);
            }
        }
        host.write_safety(&Safety::initial(), &[])?;
        host.parts.store.sync().map(drop).map_err(Error::Store)
    }

    /// Starts from what the store holds, as soon as that is synced. If it runs already, nothing
    /// changes.
    pub fn start(&mut self) -> Result<(), Failure<D>> {
        self.host.started = true;
        self.settle()
    }

    /// As [`Self::start`], and votes even if the store has lost its lease. The key may then
    /// contradict what it signed before, so it counts as one of the faulty until it has caught up.
    pub fn start_overriding_lost_lease(&mut self) -> Result<(), Failure<D>> {
        self.halt()?;
        self.host.overrides_lost_lease = true;
        self.start()
    }

    /// Ceases signing, and gives back the unused part of the lease, so that the next start votes at
    /// once. Cutting the power instead is safe, and costs a few views.
    pub fn stop(&mut self) -> Result<(), Failure<D>> {
        self.halt()?;
        self.host.parts.store.sync().map(drop).map_err(Error::Store)
    }

    fn halt(&mut self) -> Result<(), Failure<D>> {
        self.close();
        (self.host.started, self.host.overrides_lost_lease) = (false, false);
        self.settle()
    }

    pub(super) fn close(&mut self) {
        self.tell(Input::Stop);
        self.replica = None;
    }

    /// Makes the replica if it is time to, and says whether it did.
    #[inline(never)]
    pub(super) fn open(&mut self) -> Result<bool, Failure<D>> {
        // A replica takes what it starts from for synced.
        if !self.host.started || !self.host.parts.store.sync().map_err(Error::Store)? {
            return Ok(false);
        }
        self.restore()?;
        self.replica.iter_mut().for_each(Replica::keep_few_blocks);
        self.host.pacer = Pacer::new(self.host.timing);
        self.host.run = Run { pool_changed: true, ..Run::default() };
        self.tell(Input::Start);
        Ok(true)
    }

    #[inline(never)]
    fn restore(&mut self) -> Result<(), Failure<D>> {
        let host = &mut self.host;
        let (chain, epoch) = host.begin()?;
        let checkpoint = host.load_checkpoint()?;
        let mut uncommitted = Chained::new();
        let safety = host.load_safety(&mut uncommitted)?;
        let mut restore = Restore {
            chain,
            max_clock_drift_ms: host.genesis.max_clock_drift_ms,
            epoch,
            last_commit: checkpoint.as_ref().map(|last| (last.block, Epoch(0), &last.certificate)),
            safety: safety.as_ref(),
            uncommitted: &uncommitted,
            override_lost_lease: host.overrides_lost_lease,
        };
        let key = || Postponed::new(host.parts.key.clone());
        // With the checkpoint damaged, the lease vouches for blocks that are gone, and is lost too.
        while Replica::new_in(&mut self.replica, key(), &restore).is_err() {
            restore.safety.take().ok_or(CodecError::Malformed)?;
        }
        Ok(())
    }
}

impl<D: Device, const N: usize> Host<D, N> {
    /// Checks the sizes, and works out which chain this is.
    #[inline(never)]
    fn begin(&mut self) -> Result<(Chain, EpochInfo<PublicKey, N>), Failure<D>> {
        let (limits, validators) = (self.genesis.limits, self.genesis.validators.size());
        if self.parts.buffer.as_mut().len() < limits.buffer_bytes(validators) {
            return Err(Error::BufferTooSmall(limits.buffer_bytes(validators)));
        }
        if self.parts.store.max_record_bytes() < limits.record_bytes(validators) {
            return Err(Error::StoreTooSmall(limits.record_bytes(validators)));
        }
        let root = self.root(&self.parts.application.genesis()).ok_or(Error::StateTooLarge)?;
        let (chain, epoch) = self.genesis.begin(root);
        self.head = Head::new(&chain.genesis, &self.parts.key.public_key());
        Ok((chain, epoch))
    }

    /// Loads the state, and returns the block that left it.
    #[inline(never)]
    fn load_checkpoint(&mut self) -> Result<Option<Final<'static, N>>, Failure<D>> {
        let head = self.head;
        let Split { scratch, store, application, state, mut pool, .. } = self.split();
        let Some(fields) = head.read(store, Slot::Checkpoint, scratch)? else {
            *state = application.genesis();
            return Ok(None);
        };
        let Final { block, certificate, rest } = Final::decode(fields)?;
        *state = application.load(rest).ok_or(CodecError::Malformed)?;
        pool.retain(&mut |transaction| application.is_fresh(state, transaction));
        Ok(Some(Final { block, certificate, rest: &[] }))
    }

    /// Puts the blocks of the last write in `chain`, and their payloads on the shelf.
    #[inline(never)]
    fn load_safety(
        &mut self,
        chain: &mut Chained,
    ) -> Result<Option<Safety<Signature, N>>, Failure<D>> {
        let (head, limit) = (self.head, self.genesis.limits.payload_bytes);
        let Split { scratch, store, mut shelf, .. } = self.split();
        shelf.0.fill(0);
        let Some(fields) = head.read(store, Slot::Safety, scratch)? else { return Ok(None) };
        let mut reader = Reader(fields);
        let safety = reader.value()?;
        while !reader.0.is_empty() {
            let block: Block = reader.value()?;
            shelf.put(&block.header.payload, Payload::decode(reader.sized()?, limit)?, &|_| true);
            chain.push(block).map_err(|_| CodecError::TooLarge)?;
        }
        Ok(Some(safety))
    }
}
