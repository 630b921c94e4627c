//! Carries out a replica's outputs.

use quorate_core::{Block, Envelope, Output, PayloadCommitment, Safety, Signature, Ticket, To};

use super::{Core, Failure, Host, State};
use crate::bytes::Writer;
use crate::pool::{self, Pool};
use crate::shelf::Shelf;
use crate::{Application, Clock, Device, Error, Notice, Payload, Slot, Store, Transport, frame};

/// A host with its buffer divided.
pub(super) struct Split<'a, D: Device> {
    /// Room for one frame or record.
    pub scratch: &'a mut [u8],
    pub pool: Pool<'a>,
    pub shelf: Shelf<'a>,
    pub transport: &'a mut D::Transport,
    pub store: &'a mut D::Store,
    pub application: &'a mut D::Application,
    pub state: &'a mut State<D>,
}

impl<D: Device, const N: usize> Host<D, N> {
    /// Only once the buffer's length has been checked.
    pub(super) fn split(&mut self) -> Split<'_, D> {
        let (limits, validators) = (self.genesis.limits, self.genesis.validators.size());
        let buffer = &mut self.parts.buffer.as_mut()[..limits.buffer_bytes(validators)];
        let (scratch, rest) = buffer.split_at_mut(limits.scratch_bytes(validators));
        let (pool, shelf) = rest.split_at_mut(pool::PAYLOADS * usize::from(limits.payload_bytes));
        Split {
            scratch,
            pool: Pool { bytes: pool, index: &mut self.pool },
            shelf: Shelf(shelf),
            transport: &mut self.parts.transport,
            store: &mut self.parts.store,
            application: &mut self.parts.application,
            state: &mut self.state,
        }
    }

    pub(super) fn outlet(&mut self) -> impl FnMut(Output<'_, Signature, N>) {
        |output| {
            // What follows a failed write may rest on it.
            if self.failure.is_none() {
                self.failure = self.carry_out(output).err();
            }
        }
    }

    fn carry_out(&mut self, output: Output<'_, Signature, N>) -> Result<(), Failure<D>> {
        match output {
            Output::Send(to, envelope) => self.send(to, envelope),
            Output::Recall(peer, what) => self.recall(peer, what)?,
            Output::Build(draft, _) => self.run.draft = Some(draft),
            Output::Write { ticket, safety, chain } => {
                self.write_safety(safety, chain)?;
                self.run.unsynced = Some(ticket);
            }
            Output::Commit(blocks, certificate) => self.commit(blocks, certificate)?,
            Output::Pace(pace) => self.pacer.observe(pace, self.parts.clock.elapsed()),
            Output::Evidence(offence, evidence) => self.notice(Notice::Evidence(offence, evidence)),
            Output::Poisoned(header) => self.drop_first_of(&header.payload),
            Output::Diverged(divergence) => self.notice(Notice::Diverged(divergence)),
            Output::LeaseLost(_) => {
                self.overrides_lost_lease = false;
                self.notice(Notice::LeaseLost);
            }
            // The replica's own table says which payloads to keep, and what to execute.
            Output::Obtain(_) | Output::Execute { .. } | Output::Discard(_) => {}
            Output::GaveUp(_) => {}
        }
        Ok(())
    }

    pub(super) fn notice(&mut self, notice: Notice<'_>) {
        self.parts.application.on_notice(notice);
    }

    fn send(&mut self, to: To, envelope: &Envelope<Signature, N>) {
        let Split { scratch, shelf, transport, .. } = self.split();
        let header = frame::header_of(&envelope.message);
        // Only a malformed proposal loses its payload, and is not worth passing on.
        let Some(payload) = header.map_or(Some(Payload::default()), |it| shelf.get(&it.payload))
        else {
            return;
        };
        Writer::new(scratch, frame::PAYLOAD_AT).bytes(payload.0);
        transport.send(to, frame::message(scratch, payload.0.len(), envelope).written());
    }

    pub(super) fn write_safety(
        &mut self,
        safety: &Safety<Signature, N>,
        chain: &[Block],
    ) -> Result<(), Failure<D>> {
        let head = self.head;
        let Split { scratch, shelf, store, .. } = self.split();
        let mut record = head.begin(scratch);
        record.value(safety);
        for block in chain {
            record.value(block).sized(shelf.of(&block.header).0);
        }
        store.write(Slot::Safety, record.written()).map_err(Error::Store)
    }

    /// The write that the replica waits for, once it is synced.
    pub(super) fn synced(&mut self) -> Result<Option<Ticket>, Failure<D>> {
        let done = self.run.unsynced.is_some() && self.parts.store.sync().map_err(Error::Store)?;
        Ok(self.run.unsynced.take_if(|_| done))
    }

    /// Whether the payload with this `root` must stay on the shelf.
    pub(super) fn needs(
        replica: &Core<D, N>,
        built: Option<PayloadCommitment>,
        root: &[u8],
    ) -> bool {
        let kept = replica.headers().map(|header| &header.payload);
        kept.chain(&built).any(|payload| payload.root.0 == root)
    }

    fn drop_first_of(&mut self, payload: &PayloadCommitment) {
        let Split { shelf, mut pool, application, .. } = self.split();
        if let Some(transaction) = shelf.get(payload).and_then(|payload| payload.iter().next()) {
            pool.ban(transaction);
            application.on_notice(Notice::Dropped(transaction));
        }
        self.run.pool_changed = true;
    }

    /// A transaction that only this node has would give the others no reason to run their timers.
    pub(super) fn repeat_transactions(&mut self) {
        let stalled = !core::mem::take(&mut self.run.progressed);
        let Split { scratch, pool, transport, .. } = self.split();
        let oldest = pool.oldest().0;
        if stalled && !oldest.is_empty() {
            transport.send(To::Everyone, frame::transactions(scratch).bytes(oldest).written());
        }
    }

    pub(super) fn report_view_change(&mut self, replica: &Core<D, N>) {
        let (view, abandoned) = (replica.status().view, replica.abandoned_view());
        let validators = &self.genesis.validators;
        if view > self.run.reported_view
            && abandoned.0 > 0
            && abandoned.next() == view
            && let Some(leader) = validators.get(validators.leader(view))
        {
            self.run.reported_view = view;
            self.parts.application.on_view_change(view, *leader);
        }
    }
}
