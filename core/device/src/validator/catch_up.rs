//! Serves final blocks to a peer that is behind. Where they are forgotten, the checkpoint stands in.

use quorate_core::{Digest, Envelope, Epoch, Message, Phase, PublicKey, Recall, To};

use super::host::Split;
use super::{Failure, Host, Validator};
use crate::record::{Final, HEAD_BYTES};
use crate::{Application, BadFrame, Clock, Device, Error, Notice, Slot, Store, Transport, frame};

impl<D: Device, const N: usize> Host<D, N> {
    #[inline(never)]
    pub(super) fn recall(&mut self, peer: PublicKey, what: Recall) -> Result<(), Failure<D>> {
        let (Recall::Certificate(height) | Recall::Block(height)) = what;
        let (head, to) = (self.head, To::Peer(peer));
        let Split { scratch, store, transport, .. } = self.split();
        if let Some(fields) = head.read(store, Slot::Block(height), scratch)? {
            let end = HEAD_BYTES + fields.len();
            let Final::<N> { block, certificate, rest } = Final::decode(fields)?;
            let (message, payload_bytes) = match what {
                Recall::Certificate(_) => (Message::Certificate(certificate), 0),
                Recall::Block(_) => (Message::Block(block), rest.len()),
            };
            scratch.copy_within(end - payload_bytes..end, frame::PAYLOAD_AT);
            let envelope = Envelope { epoch: Epoch(0), message };
            transport.send(to, frame::message(scratch, payload_bytes, &envelope).written());
        } else if let Some(fields) = head.read(store, Slot::Checkpoint, scratch)? {
            let end = HEAD_BYTES + fields.len();
            transport.send(to, frame::checkpoint(&mut scratch[..end], HEAD_BYTES));
        }
        Ok(())
    }

    fn install(&mut self, fields: &[u8]) -> Result<(), Failure<D>> {
        let head = self.head;
        let Split { scratch, store, .. } = self.split();
        let mut record = head.begin(scratch);
        store.write(Slot::Checkpoint, record.bytes(fields).written()).map_err(Error::Store)
    }
}

impl<D: Device, const N: usize> Validator<D, N> {
    /// Starts afresh from a peer's checkpoint, unless blocks come within a view timeout of the first
    /// offer. So one peer can't make this one skip blocks that another still has.
    #[inline(never)]
    pub(super) fn receive_checkpoint(&mut self, fields: &[u8]) -> Result<(), BadFrame> {
        let Some(replica) = &self.replica else { return Ok(()) };
        let host = &mut self.host;
        let decoded = Final::<N>::decode(fields);
        let Final { block, certificate, rest: state } = decoded.as_ref().map_err(|error| *error)?;
        let now = host.parts.clock.elapsed();
        let waiting = host.run.offered.is_some_and(|first| now < first + host.timing.view_timeout);
        let diverged = replica.divergence().is_some();
        if block.header.height <= replica.committed().height || waiting || diverged {
            return Ok(());
        }
        if certificate.phase != Phase::Commit
            || certificate.ballot.value != block.value()
            || Digest::of(state) != block.result.state_root
        {
            return Err(BadFrame::WrongState);
        }
        replica.committee().certificate(replica.scheme(), certificate)?;
        host.parts.application.load(state).ok_or(BadFrame::WrongState)?;
        if host.run.offered.replace(now).is_none() {
            return Ok(());
        }
        self.close();
        if self.host.failure.is_none() {
            self.host.notice(Notice::Skipped(block.header.height));
            self.host.failure = self.host.install(fields).err();
        }
        Ok(())
    }
}
