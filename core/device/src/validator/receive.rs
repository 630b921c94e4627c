//! Takes in frames and transactions.

use quorate_core::{Envelope, Input, PayloadCommitment, PublicKey, Signature, To};

use super::host::Split;
use super::{Failure, Host, Validator};
use crate::frame::{self, Frame};
use crate::payload::PREFIX_BYTES;
use crate::{Application, BadFrame, Device, Payload, Rejected, Transport};

impl<D: Device, const N: usize> Validator<D, N> {
    /// Takes a frame from the peer whose key the transport has authenticated. A stopped validator
    /// ignores it.
    ///
    /// The inner error says why the frame was dropped. The validator goes on regardless.
    pub fn receive(
        &mut self,
        from: PublicKey,
        frame: &[u8],
    ) -> Result<Result<(), BadFrame>, Failure<D>> {
        if self.replica.is_none() {
            return Ok(Ok(()));
        }
        let verdict = match Frame::decode(frame, self.host.genesis.limits.payload_bytes) {
            Ok(Frame::Message(payload, envelope)) => self.receive_message(from, payload, envelope),
            Ok(Frame::Transactions(payload)) => self.host.receive_transactions(payload),
            Ok(Frame::Checkpoint(fields)) => self.receive_checkpoint(fields),
            Err(error) => Err(error.into()),
        };
        self.settle().map(|()| verdict)
    }

    /// Makes `transaction` pending here and at the peers. Giving it again is harmless.
    ///
    /// The inner error says why it was not taken. Pending transactions are lost in a reset.
    pub fn submit(&mut self, transaction: &[u8]) -> Result<Result<(), Rejected>, Failure<D>> {
        if self.replica.is_none() {
            return Ok(Err(Rejected::Stopped));
        }
        let verdict = self.host.admit(transaction, true);
        if verdict.is_ok() {
            let Split { scratch, transport, .. } = self.host.split();
            transport.send(To::Everyone, frame::transactions(scratch).sized(transaction).written());
        }
        self.settle().map(|()| verdict)
    }

    #[inline(never)]
    fn receive_message(
        &mut self,
        from: PublicKey,
        payload: Payload<'_>,
        envelope: &[u8],
    ) -> Result<(), BadFrame> {
        let decoded = Envelope::<Signature, N>::decode(envelope);
        let envelope = decoded.as_ref().map_err(|error| *error)?;
        let header = frame::header_of(&envelope.message);
        let named = header.map_or(&PayloadCommitment::EMPTY, |header| &header.payload);
        if payload.commitment() != *named {
            return Err(BadFrame::WrongPayload);
        }
        if let Some(replica) = &self.replica {
            let built = self.host.run.built.map(|(_, payload)| payload);
            let needed = |root: &[u8]| Host::<D, N>::needs(replica, built, root);
            self.host.split().shelf.put(named, payload, &needed);
        }
        Ok(self.feed(Input::Message(from, envelope))?)
    }
}

impl<D: Device, const N: usize> Host<D, N> {
    fn receive_transactions(&mut self, payload: Payload<'_>) -> Result<(), BadFrame> {
        let invalid = |transaction| self.admit(transaction, false) == Err(Rejected::Invalid);
        if payload.iter().any(invalid) { Err(BadFrame::InvalidTransaction) } else { Ok(()) }
    }

    fn admit(&mut self, transaction: &[u8], own: bool) -> Result<(), Rejected> {
        let limit = usize::from(self.genesis.limits.payload_bytes);
        let Split { mut pool, application, state, .. } = self.split();
        if PREFIX_BYTES + transaction.len() > limit {
            return Err(Rejected::TooLarge(limit.saturating_sub(PREFIX_BYTES)));
        }
        if pool.contains(transaction) {
            return Ok(());
        }
        if !application.is_valid(transaction) {
            return Err(Rejected::Invalid);
        }
        if !application.is_fresh(state, transaction) {
            return Err(Rejected::Stale);
        }
        pool.add(transaction, own)?;
        self.run.pool_changed = true;
        Ok(())
    }
}
