//! Runs the application: to build a block, to vote on one, and to commit one.
//!
//! Only the committed state is kept. A block is tried on a copy, after its uncommitted ancestors.

use quorate_core::{Block, BlockResult, Certificate, Digest, Draft, Header, Height, Signature};

use super::host::Split;
use super::{Core, Failure, Host, State};
use crate::bytes::Writer;
use crate::payload::{PREFIX_BYTES, root_of};
use crate::{Application, Device, Error, Notice, Payload, Slot, Store};

impl<D: Device, const N: usize> Host<D, N> {
    /// The state after the held block at `height` with `value`.
    #[inline(never)]
    fn state_at(&mut self, replica: &Core<D, N>, height: Height, value: Digest) -> State<D> {
        let Split { shelf, application, state, .. } = self.split();
        let mut state = state.clone();
        for Block { header, .. } in &replica.uncommitted(height, value) {
            for transaction in shelf.of(header).iter() {
                application.execute(&mut state, header.time_ms, transaction);
            }
        }
        state
    }

    /// `None` if `state` is over the limit.
    pub(super) fn root(&mut self, state: &State<D>) -> Option<Digest> {
        let limit = self.genesis.limits.state_bytes.into();
        let Split { scratch, application, .. } = self.split();
        let length = application.save(state, &mut scratch[..limit])?;
        Some(Digest::of(&scratch[..length]))
    }

    #[inline(never)]
    pub(super) fn execute(
        &mut self,
        replica: &Core<D, N>,
        header: &Header,
        check: bool,
    ) -> Option<BlockResult> {
        let mut state = self.state_at(replica, header.height - 1, header.parent);
        let Split { shelf, pool, application, .. } = self.split();
        let mut passes = true;
        let mut receipts = shelf.of(header).iter().map_while(|transaction| {
            passes = (!check || pool.contains(transaction) || application.is_valid(transaction))
                && application.is_fresh(&state, transaction);
            let receipt =
                passes.then(|| application.execute(&mut state, header.time_ms, transaction));
            Some(Digest::of(receipt?.as_ref()))
        });
        let receipts_root = root_of(&mut receipts);
        drop(receipts);
        // A certified block must have a result. Zeros are never the certified root, so the replica
        // then reports that it has diverged.
        let state_root =
            self.root(&state).filter(|_| passes).or((!check).then_some(Digest::ZERO))?;
        Some(BlockResult { state_root, receipts_root, next_validators: None })
    }

    #[inline(never)]
    pub(super) fn build(&mut self, replica: &Core<D, N>, draft: Draft) {
        let mut state = self.state_at(replica, replica.high().ballot.height, draft.parent);
        let limits = self.genesis.limits;
        let Split { scratch, mut pool, mut shelf, application, .. } = self.split();
        let (mut used, mut count, mut oversized) = (0, 0, None);
        for transaction in pool.pending().iter() {
            let end = used + PREFIX_BYTES + transaction.len();
            if count == draft.max_transactions || end > limits.payload_bytes.into() {
                break;
            }
            if !application.is_fresh(&state, transaction) {
                continue;
            }
            application.execute(&mut state, draft.time_ms, transaction);
            let (payload, spare) = scratch.split_at_mut(limits.payload_bytes.into());
            Writer::new(payload, used).sized(transaction);
            if application.save(&state, &mut spare[..limits.state_bytes.into()]).is_none() {
                oversized = Some(used + PREFIX_BYTES..end);
                break;
            }
            (used, count) = (end, count + 1);
        }
        if let Some(range) = oversized.clone() {
            pool.ban(&scratch[range.clone()]);
            application.on_notice(Notice::Dropped(&scratch[range]));
        }
        let payload = Payload(&scratch[..used]);
        let commitment = payload.commitment();
        shelf.put(&commitment, payload, &|root| Self::needs(replica, None, root));
        self.run.pool_changed |= oversized.is_some();
        self.run.built = Some((draft, commitment));
    }

    #[inline(never)]
    pub(super) fn commit(
        &mut self,
        blocks: &[Block],
        certificate: &Certificate<Signature, N>,
    ) -> Result<(), Failure<D>> {
        let (head, limit) = (self.head, self.genesis.limits.state_bytes.into());
        let Split { scratch, mut pool, shelf, store, application, state, .. } = self.split();
        for (nth, block) in blocks.iter().enumerate() {
            let payload = shelf.of(&block.header);
            let mut record = head.begin(scratch);
            let fields = record.value(block).value(certificate).written().len();
            record.bytes(payload.0);
            store
                .write(Slot::Block(block.header.height), record.written())
                .map_err(Error::Store)?;

            for transaction in payload.iter() {
                let receipt = application.execute(state, block.header.time_ms, transaction);
                application.on_receipt(&block.header, transaction, &receipt);
            }
            let saved = &mut scratch[fields..][..limit];
            let length = application.save(state, saved);
            let length = length.filter(|it| Digest::of(&saved[..*it]) == block.result.state_root);
            let length = length.ok_or(Error::Nondeterministic)?;
            application.on_final(block, payload, state);
            if nth + 1 == blocks.len() {
                store.write(Slot::Checkpoint, &scratch[..fields + length]).map_err(Error::Store)?;
            }
        }
        pool.retain(&mut |transaction| application.is_fresh(state, transaction));
        (self.run.pool_changed, self.run.progressed, self.run.offered) = (true, true, None);
        Ok(())
    }
}
