//! A node's key, transport and storage, each of which reports its use.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use quorate_actors::{
    Channel, Commit, ExecutedBlock, Fatal, Keyring, Keys, Safety, Storage, Transport, Validator,
    VoteSignature, to_bytes,
};
use quorate_core::{Aggregator, Chain, PublicKey, Scheme, Signature, Verifier, codec};
use quorate_core_sim::keys::{Keyed, NodeId, key, owner};

use super::threads::{Scheduler, Thread};
use crate::report::{Promise, Report, Reporter};

/// The core simulator's keyed hash, in the room of an Ed25519 signature.
fn tag(node: NodeId, message: &[u8]) -> Signature {
    let mut bytes = [0; 64];
    bytes[..8].copy_from_slice(&Keyed(node).sign(message).to_le_bytes());
    Signature(bytes)
}

pub fn sign(node: NodeId, message: &[u8]) -> VoteSignature {
    tag(node, message).into()
}

pub struct StandIn(pub NodeId);

impl Verifier for StandIn {
    type Key = Validator;
    type Signature = VoteSignature;

    fn verify(&self, key: &Validator, message: &[u8], signature: &VoteSignature) -> bool {
        sign(owner(&key.node), message) == *signature
    }
}

impl Scheme for StandIn {
    fn public_key(&self) -> Validator {
        key(self.0).into()
    }

    fn sign(&self, message: &[u8]) -> VoteSignature {
        sign(self.0, message)
    }
}

impl Keyring for StandIn {
    fn sign_as_node(&self, message: &[u8]) -> Signature {
        tag(self.0, message)
    }
}

pub struct Signer {
    pub keys: Arc<Keys>,
    pub chain: Chain,
    pub reporter: Reporter,
}

impl Verifier for Signer {
    type Key = Validator;
    type Signature = VoteSignature;

    fn verify(&self, key: &Validator, message: &[u8], signature: &VoteSignature) -> bool {
        self.keys.verify(key, message, signature)
    }

    fn aggregator(&self, key: &Validator) -> Option<&dyn Aggregator<Validator, VoteSignature>> {
        self.keys.aggregator(key)
    }
}

impl Scheme for Signer {
    fn public_key(&self) -> Validator {
        self.keys.public_key()
    }

    fn sign(&self, message: &[u8]) -> VoteSignature {
        const TAG_BYTES: usize = 16;
        let rest = message[TAG_BYTES..].strip_prefix(&to_bytes(&self.chain)[..]);
        let signed = rest.and_then(|rest| codec::decode::<_, 256>(rest).ok());
        let (epoch, digest, statement) = signed.expect("a node signs only statements of its chain");
        self.reporter.send(Report::Signed(epoch, digest, statement));
        self.keys.sign(message)
    }
}

impl Keyring for Signer {
    fn sign_as_node(&self, message: &[u8]) -> Signature {
        self.keys.sign_as_node(message)
    }
}

impl Transport for Reporter {
    fn send(&self, to: &PublicKey, channel: Channel, parts: &[Bytes]) {
        // A copy, as on a real link, so that no node keeps another's memory alive.
        Reporter::send(self, Report::Sent(*to, channel, parts.concat().into()));
    }
}

impl Promise {
    pub fn of(safety: &Safety) -> Self {
        let view = safety.high.as_ref().map(|high| high.ballot.view).unwrap_or_default();
        Self { lease: safety.lease, high: (safety.epoch, view) }
    }
}

pub struct Drive {
    pub log: Box<dyn Storage>,
    pub panics: Arc<AtomicBool>,
    pub scheduler: Scheduler,
    pub reporter: Reporter,
}

impl Storage for Drive {
    fn write_safety(&mut self, safety: &Safety, chain: &[Arc<ExecutedBlock>]) -> Result<(), Fatal> {
        self.scheduler.charge(Thread::Store);
        self.reporter.send(Report::Promised(Promise::of(safety)));
        self.log.write_safety(safety, chain)
    }

    fn write_commit(&mut self, commit: &Commit) -> Result<(), Fatal> {
        self.scheduler.charge(Thread::Store);
        self.reporter.send(Report::Wrote(commit.clone()));
        self.log.write_commit(commit)
    }

    fn sync(&mut self) -> Result<(), Fatal> {
        assert!(!self.panics.load(Ordering::Relaxed), "the storage has a bug");
        self.log.sync().inspect(|()| self.reporter.send(Report::Synced))
    }

    fn sync_delay(&mut self) -> Duration {
        Duration::from_millis(self.scheduler.speed().sync).max(self.log.sync_delay())
    }
}
