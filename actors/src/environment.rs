//! What every actor may use: the node's fixed settings and its ways out.

use std::fmt::Display;
use std::sync::{Arc, PoisonError, RwLock};

use bincode::Encode;
use bytes::Bytes;
use quorate_core::{Digest, PayloadCommitment, PublicKey};
use tokio::sync::broadcast;

use crate::messages::Contents;
use crate::runtime::Supervisor;
use crate::{
    Admission, Archive, Channel, Clock, Counters, Event, Fatal, Limits, Payload, Placement,
    Rejection, Settings, Transaction, Transport, to_bytes,
};

pub(crate) struct Environment {
    pub genesis_limits: Limits,
    /// Those that follow the last applied block. Executor sets them before it tells of that block.
    pub present_limits: RwLock<Limits>,
    pub settings: Settings,
    pub placement: Placement,
    pub clock: Clock,
    pub transport: Arc<dyn Transport>,
    pub admission: Arc<dyn Admission>,
    pub archive: Arc<dyn Archive>,
    pub events: broadcast::Sender<Event>,
    pub counters: Counters,
    pub supervisor: Arc<Supervisor>,
}

impl Environment {
    pub fn limits(&self) -> Limits {
        *self.present_limits.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn set_limits(&self, limits: Limits) {
        *self.present_limits.write().unwrap_or_else(PoisonError::into_inner) = limits;
    }

    pub fn now_ms(&self) -> u64 {
        (self.clock)()
    }

    /// Sends a frame that carries no transactions.
    pub fn send<'a>(
        &self,
        peers: impl IntoIterator<Item = &'a PublicKey>,
        channel: Channel,
        head: &impl Encode,
    ) {
        let frame = [Bytes::from(to_bytes(head))];
        peers.into_iter().for_each(|peer| self.transport.send(peer, channel, &frame));
    }

    /// The value of `outcome`. If there is none, the node stops.
    pub fn or_halt<T>(&self, outcome: Result<T, Fatal>) -> Option<T> {
        outcome.map_err(|cause| self.supervisor.halt(cause)).ok()
    }

    /// Reads the archive. Damage stops the node.
    pub fn read_archive<T>(
        &self,
        read: impl FnOnce(&dyn Archive) -> Result<Option<T>, Fatal>,
    ) -> Option<T> {
        self.or_halt(read(&*self.archive)).flatten()
    }

    pub fn publish(&self, event: Event) {
        // No one may be listening.
        let _ = self.events.send(event);
    }

    pub fn undecodable(&self, peer: &PublicKey, channel: Channel, cause: impl Display) {
        self.counters.frames_undecodable.add(1);
        tracing::debug!(%peer, channel = channel.name(), %cause, "dropped a frame");
    }

    pub fn refused(&self, peer: &PublicKey, cause: impl Display) {
        self.counters.messages_refused.add(1);
        tracing::debug!(%peer, %cause, "refused a message");
    }

    /// Hashes each of `transactions`, and makes the checks that need neither state, time, epoch nor
    /// signatures.
    pub fn parse(
        &self,
        transactions: Vec<Bytes>,
    ) -> impl Iterator<Item = (Transaction, Result<(), Rejection>)> {
        let ids: Vec<_> = Digest::of_each(&transactions).collect();
        ids.into_iter().zip(transactions).map(move |(id, bytes)| {
            let fits = Limits::CEILING.check_size(bytes.len());
            let expiry = fits.and_then(|()| self.admission.expiry(&bytes));
            let expiry_ms = *expiry.as_ref().unwrap_or(&0);
            (Transaction { id, expiry_ms, bytes }, expiry.map(drop))
        })
    }

    /// The payload that a peer sent, or `None` if it is not the `expected` one.
    pub fn parse_payload(
        &self,
        transactions: Vec<Bytes>,
        expected: &PayloadCommitment,
    ) -> Option<Contents> {
        let mut fault = None;
        let parsed = self.parse(transactions).map(|(transaction, verdict)| {
            fault = verdict.err().or(fault.take());
            transaction
        });
        let payload = Arc::new(Payload::new(parsed.collect()));
        (payload.commitment() == *expected)
            .then(|| fault.map_or(Contents::Unchecked(payload), Contents::Malformed))
    }
}
