//! Real nodes on one thread, with a virtual clock, disks in memory and cheap signatures.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use quorate_actors::log::{Log, LogOptions, MemoryDisk};
use quorate_actors::snapshot::Shelf;
use quorate_actors::{
    Archive, Channel, EpochInfo, Inbound, Keyring, Limits, Node, Parts, Placement, Settings,
    Transport, Validator, ValidatorSet, VoteSignature,
};
use quorate_core::{Anchor, Digest, Epoch, PublicKey, Scheme, Signature, ValidatorIndex, Verifier};
use quorate_core_sim::host::chain;
use quorate_core_sim::keys::{Keyed, key, owner};
use quorate_ledger::Records;
use tokio::time::Instant;

use crate::adversary::VALIDATORS;

pub const START_MS: u64 = 1_000_000;

/// The simulator's keyed hash, in a signature of the real size.
pub struct CheapKey(pub ValidatorIndex);

impl Verifier for CheapKey {
    type Key = Validator;
    type Signature = VoteSignature;

    fn verify(&self, key: &Validator, message: &[u8], signature: &VoteSignature) -> bool {
        // Hashed, or libFuzzer could read the right signature off the comparison.
        Digest::of(&Self(owner(&key.node)).sign_as_node(message).0) == Digest::of(signature.bytes())
    }
}

impl Scheme for CheapKey {
    fn public_key(&self) -> Validator {
        key(self.0).into()
    }

    fn sign(&self, message: &[u8]) -> VoteSignature {
        self.sign_as_node(message).into()
    }
}

impl Keyring for CheapKey {
    fn sign_as_node(&self, message: &[u8]) -> Signature {
        let mut signature = [0; 64];
        signature[..8].copy_from_slice(&Keyed(self.0).sign(message).to_le_bytes());
        Signature(signature)
    }
}

/// A frame on its way.
#[derive(Clone)]
pub struct Frame {
    pub from: ValidatorIndex,
    pub to: ValidatorIndex,
    pub channel: Channel,
    pub bytes: Bytes,
}

struct Outbox {
    from: ValidatorIndex,
    frames: Mutex<Vec<Frame>>,
}

impl Transport for Outbox {
    fn send(&self, to: &PublicKey, channel: Channel, parts: &[Bytes]) {
        let frame = Frame { from: self.from, to: owner(to), channel, bytes: parts.concat().into() };
        self.frames.lock().unwrap().push(frame);
    }
}

pub fn epoch() -> EpochInfo {
    let validators = ValidatorSet::of_nodes(VALIDATORS.map(key)).unwrap();
    let start = Anchor { height: 0, value: chain().genesis, time_ms: START_MS };
    EpochInfo { number: Epoch(0), validators, start }
}

/// A validator whose links are all up.
pub struct Member {
    pub node: Node,
    pub archive: Arc<dyn Archive>,
    outbox: Arc<Outbox>,
}

impl Member {
    pub fn start(id: ValidatorIndex) -> Self {
        let (disk, chain) = (MemoryDisk::new(), chain());
        let options = LogOptions { segment_bytes: 16 << 10 };
        Log::create_with(disk.clone(), chain.genesis, options).unwrap();
        let (storage, recovered) = Log::open_with(disk, chain.genesis, options).unwrap();
        let (application, archive) = (Records::new(&chain.id), storage.archive());
        let outbox = Arc::new(Outbox { from: id, frames: Mutex::default() });
        let snapshots = Shelf::open(MemoryDisk::new(), chain.genesis, Default::default()).unwrap();
        let started = Instant::now();
        let node = Node::start(Parts {
            chain,
            genesis: epoch(),
            limits: Limits::default(),
            settings: Settings::default(),
            keys: Arc::new(CheapKey(id)),
            admission: application.admission(),
            application,
            storage,
            archive: archive.clone(),
            recovered,
            snapshots,
            transport: outbox.clone(),
            clock: Arc::new(move || START_MS + started.elapsed().as_millis() as u64),
            placement: Placement::CurrentThread,
            override_lost_lease: false,
            replacements: Default::default(),
        });
        let node = node.unwrap();
        for peer in VALIDATORS.into_iter().filter(|peer| *peer != id) {
            node.inbox().link(key(peer), true);
        }
        Self { node, archive, outbox }
    }

    pub fn deliver(&self, from: ValidatorIndex, channel: Channel, frame: Bytes) {
        let inbound = Inbound { from: key(from), frame, permit: Box::new(()) };
        self.node.inbox().deliver(channel, inbound);
    }

    /// What it has sent since the last call.
    pub fn sent(&self) -> Vec<Frame> {
        std::mem::take(&mut self.outbox.frames.lock().unwrap())
    }
}

/// The paused clock moves only once every actor is idle, so this also lets them finish.
pub async fn pass(milliseconds: u64) {
    tokio::time::sleep(Duration::from_millis(milliseconds)).await;
}

pub fn on_virtual_clock<T>(run: impl Future<Output = T>) -> T {
    let runtime = || {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        builder.enable_time().start_paused(true).build().unwrap()
    };
    actix::System::with_tokio_rt(runtime).block_on(run)
}
