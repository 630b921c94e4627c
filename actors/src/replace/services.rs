//! What a replaced actor may use of its node.

use std::sync::Arc;

use bytes::Bytes;
use quorate_core::{Digest, PayloadCommitment, PublicKey};

use crate::environment::Environment;
use crate::messages::Contents;
use crate::{Admission, Archive, Channel, Event, Fatal, Limits, Rejection, Settings, Transaction};

/// A replaced actor's view of its node. It holds the application open, so keep it in the actor.
#[derive(Clone)]
pub struct Services {
    pub(crate) environment: Arc<Environment>,
    pub(crate) me: PublicKey,
    pub(crate) channel: Channel,
}

impl Services {
    /// This node's public key.
    pub fn me(&self) -> PublicKey {
        self.me
    }

    /// This node's configuration.
    pub fn settings(&self) -> &Settings {
        &self.environment.settings
    }

    /// The limits that follow the last applied block.
    pub fn limits(&self) -> Limits {
        self.environment.limits()
    }

    /// Milliseconds since 1970. Unlike the system's clock, this one works in the simulator.
    pub fn now_ms(&self) -> u64 {
        self.environment.now_ms()
    }

    /// The application's checks on transactions.
    pub fn admission(&self) -> &dyn Admission {
        &*self.environment.admission
    }

    /// The committed blocks.
    pub fn archive(&self) -> &dyn Archive {
        &*self.environment.archive
    }

    /// Sends one frame, made of `parts`, on the actor's own channel. It may be lost.
    pub fn send(&self, to: &PublicKey, parts: &[Bytes]) {
        if !self.environment.supervisor.is_halted() {
            self.environment.transport.send(to, self.channel, parts);
        }
    }

    /// Gives each transaction its id and expiry, and says whether it is well formed.
    pub fn parse(&self, transactions: Vec<Bytes>) -> Vec<(Transaction, Result<(), Rejection>)> {
        self.environment.parse(transactions).collect()
    }

    /// The payload of `transactions`, unless it is not the `expected` one.
    pub fn parse_payload(
        &self,
        transactions: Vec<Bytes>,
        expected: &PayloadCommitment,
    ) -> Option<Contents> {
        self.environment.parse_payload(transactions, expected)
    }

    /// Wakes the clients that wait for these transactions, which the mempool has let go.
    pub fn dropped(&self, ids: &[Digest]) {
        if !ids.is_empty() {
            self.environment.publish(Event::Dropped(ids.into()));
        }
    }

    /// Stops the node.
    pub fn fail(&self, cause: Fatal) {
        self.environment.supervisor.halt(cause);
    }
}
