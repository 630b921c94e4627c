//! The handle that a node holds, and the table of peers behind it.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::mem;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use bytes::Bytes;
use quinn::{AsyncUdpSocket, Endpoint};
use quorate_actors::{Channel, Inbox, PROTOCOL_VERSION, Transport};
use quorate_core::PublicKey;
use tokio::runtime::Handle;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep};

use crate::endpoint::{self, Opened};
use crate::guests::Guests;
use crate::handshake::{Hello, NO_INSTANCE};
use crate::peer::PeerState;
use crate::refusal::{Refusal, RefusalLog};
use crate::tls;
use crate::{
    Cause, GuestLimits, NetConfig, NetError, NetStats, Peer, PeerLimits, Resolver, SystemResolver,
    accept, dial, lock,
};

/// The longest that [`Network::close`] waits, and how often it looks.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
const CLOSE_POLL: Duration = Duration::from_millis(5);

/// Links to a set of peers. Clones share one network, which closes when the last is dropped.
#[derive(Clone)]
pub struct Network(Arc<Owner>);

/// What only handles hold, so that tasks do not keep the network open.
struct Owner {
    shared: Arc<Shared>,
    runtime: Handle,
    address: SocketAddr,
    socket: Weak<dyn AsyncUdpSocket>,
    limits: PeerLimits,
    control: Mutex<Control>,
}

struct Control {
    phase: Phase,
    addresses: BTreeMap<PublicKey, String>,
    diallers: BTreeMap<PublicKey, Dialler>,
}

enum Phase {
    Bound(Endpoint),
    Running(Arc<Running>),
    Closed,
}

/// A task that dials one address, and stops when this is dropped.
struct Dialler {
    address: String,
    task: AbortHandle,
}

impl Drop for Dialler {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// What the tasks of a started network need.
pub struct Running {
    pub shared: Arc<Shared>,
    pub endpoint: Endpoint,
    pub inbox: Arc<dyn Inbox>,
}

/// What handles and tasks both use.
pub struct Shared {
    pub key: PublicKey,
    pub hello: Hello,
    pub resolver: Arc<dyn Resolver>,
    pub guests: OnceLock<Arc<Guests>>,
    pub turns_guests_away: AtomicBool,
    pub genesis_file: OnceLock<PathBuf>,
    peers: Mutex<BTreeMap<PublicKey, Arc<PeerState>>>,
    refusals: [AtomicU64; Cause::ALL.len()],
    strangers: RefusalLog,
}

impl Shared {
    pub fn peer(&self, key: &PublicKey) -> Option<Arc<PeerState>> {
        lock(&self.peers).get(key).cloned()
    }

    fn all_peers(&self) -> Vec<Arc<PeerState>> {
        lock(&self.peers).values().cloned().collect()
    }

    pub fn has_peer_at(&self, host: IpAddr) -> bool {
        lock(&self.peers).values().any(|peer| peer.was_seen_at(host))
    }

    /// Ends the links of the guests that `chosen` picks.
    fn dismiss_guests(&self, chosen: impl Fn(&PublicKey) -> bool, reason: &Refusal) {
        let Some(guests) = self.guests.get() else { return };
        for guest in guests.all().iter().filter(|guest| chosen(&guest.key)) {
            guest.retire(reason, &*guests.inbox);
        }
    }

    /// Counts and logs a handshake that made no link.
    pub fn refused(&self, peer: Option<&PeerState>, address: impl Display, refusal: &Refusal) {
        match peer {
            Some(peer) => peer.refused(address.to_string(), refusal),
            None => self.strangers.write(address, refusal),
        }
        self.refusals[refusal.cause as usize].fetch_add(1, Relaxed);
    }
}

impl Network {
    /// Opens the socket. The network's tasks run on the tokio runtime that this is called in.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn bind(config: NetConfig) -> Result<Self, NetError> {
        Self::bind_with_resolver(config, Arc::new(SystemResolver))
    }

    /// Like [`Self::bind`], with another way to look up host names.
    pub fn bind_with_resolver(
        config: NetConfig,
        resolver: Arc<dyn Resolver>,
    ) -> Result<Self, NetError> {
        let NetConfig { listen, seed, genesis, peers, limits } = config;
        limits.check()?;
        let mut instance = [0; 8];
        let drawn = tls::provider().secure_random.fill(&mut instance);
        drawn.map_err(|_| NetError::Tls("the system gives no random bytes".to_owned()))?;
        let instance = u64::from_le_bytes(instance).max(NO_INSTANCE + 1);
        let (key, Opened { endpoint, address, socket }) = endpoint::open_as(listen, &seed)?;

        let shared = Arc::new(Shared {
            key,
            hello: Hello { version: PROTOCOL_VERSION, genesis, instance },
            resolver,
            guests: OnceLock::new(),
            turns_guests_away: AtomicBool::new(false),
            genesis_file: OnceLock::new(),
            peers: Mutex::default(),
            refusals: Default::default(),
            strangers: RefusalLog::of_strangers(),
        });
        let control = Mutex::new(Control {
            phase: Phase::Bound(endpoint),
            addresses: BTreeMap::new(),
            diallers: BTreeMap::new(),
        });
        let runtime = Handle::current();
        let network = Self(Arc::new(Owner { shared, runtime, address, socket, limits, control }));
        network.set_peers(peers);
        Ok(network)
    }

    /// Begins dialling and accepting, and delivers to `inbox`. Only the first call has an effect.
    pub fn start(&self, inbox: Arc<dyn Inbox>) {
        let mut control = lock(&self.0.control);
        if let Phase::Bound(endpoint) = &control.phase {
            let shared = self.0.shared.clone();
            let node = Arc::new(Running { shared, endpoint: endpoint.clone(), inbox });
            self.0.runtime.spawn(accept::run(node.clone()));
            control.phase = Phase::Running(node);
            control.update_diallers(&self.0.runtime);
        }
    }

    /// Lets keys that are not listed link too, and delivers their frames to `inbox`. Only the first
    /// call has an effect.
    pub fn admit_guests(&self, limits: GuestLimits, inbox: Arc<dyn Inbox>) {
        self.0.shared.guests.get_or_init(|| Arc::new(Guests::new(limits, inbox)));
    }

    /// Ends the links of all guests, and from now on refuses every key that is not listed.
    pub fn turn_guests_away(&self) {
        let shared = &self.0.shared;
        shared.turns_guests_away.store(true, Relaxed);
        let detail = format!("{} no longer takes guests", shared.key);
        shared.dismiss_guests(|_| true, &Refusal::new(Cause::UnknownKey, detail));
    }

    /// Hands the file at `path` to joiners that may link. Only the first call has an effect.
    pub fn serve_genesis(&self, path: PathBuf) {
        self.0.shared.genesis_file.get_or_init(|| path);
    }

    /// The UDP address that the socket is bound to.
    pub fn local_address(&self) -> SocketAddr {
        self.0.address
    }

    /// Replaces the set of peers. Those that stay keep their links, even if their addresses change.
    /// It must not be called from within [`Inbox::link`].
    pub fn set_peers(&self, peers: Vec<Peer>) {
        let Owner { shared, runtime, limits, control, .. } = &*self.0;
        let mut control = lock(control);
        control.addresses.clear();
        let mut table = BTreeMap::new();
        for Peer { key, address } in peers.into_iter().filter(|peer| peer.key != shared.key) {
            let new = || Arc::new(PeerState::new(key, *limits, None));
            table.insert(key, shared.peer(&key).unwrap_or_else(new));
            control.addresses.extend(address.map(|address| (key, address)));
        }
        let mut removed = mem::replace(&mut *lock(&shared.peers), table);
        removed.retain(|key, _| shared.peer(key).is_none());
        let listed = Refusal::new(Cause::Closed, "the guest is now a listed peer, and links anew");
        shared.dismiss_guests(|key| shared.peer(key).is_some(), &listed);
        control.update_diallers(runtime);
        if let Phase::Running(node) = &control.phase {
            for (key, peer) in removed {
                let detail = format!("key {key} is no longer among the peers of {}", shared.key);
                peer.retire(&Refusal::new(Cause::UnknownKey, detail), &*node.inbox);
            }
        }
    }

    /// The state of each link, and the counts so far.
    pub fn stats(&self) -> NetStats {
        let shared = &self.0.shared;
        let count = |cause| (cause, shared.refusals[cause as usize].load(Relaxed));
        NetStats {
            peers: shared.all_peers().iter().map(|peer| peer.stats()).collect(),
            guests: shared.guests.get().map(|guests| guests.stats()),
            refused: Cause::ALL.map(count).into(),
        }
    }

    /// Tells every peer that this node is going, and frees the port. Queued frames are lost.
    pub async fn close(&self) {
        self.0.shut_down();
        // quinn lets go of the socket once it has sent its farewells.
        let deadline = Instant::now() + CLOSE_TIMEOUT;
        while self.0.socket.strong_count() > 0 && Instant::now() < deadline {
            sleep(CLOSE_POLL).await;
        }
    }
}

impl Transport for Network {
    fn send(&self, to: &PublicKey, channel: Channel, parts: &[Bytes]) {
        let shared = &self.0.shared;
        if let Some(peer) = shared.peer(to).or_else(|| shared.guests.get()?.get(to)) {
            peer.send(channel, parts);
        }
    }
}

impl Control {
    /// Leaves one dialler running for each address.
    fn update_diallers(&mut self, runtime: &Handle) {
        let Phase::Running(node) = &self.phase else { return };
        self.diallers.retain(|key, dialler| self.addresses.get(key) == Some(&dialler.address));
        for peer in node.shared.all_peers() {
            let Some(address) = self.addresses.get(&peer.key) else { continue };
            self.diallers.entry(peer.key).or_insert_with(|| {
                let task = runtime.spawn(dial::run(node.clone(), peer, address.clone()));
                Dialler { address: address.clone(), task: task.abort_handle() }
            });
        }
    }
}

impl Owner {
    fn shut_down(&self) {
        let mut control = lock(&self.control);
        control.diallers.clear();
        if let Phase::Running(node) = mem::replace(&mut control.phase, Phase::Closed) {
            let reason = Refusal::new(Cause::Closed, "the node is shutting down");
            for peer in self.shared.all_peers() {
                peer.retire(&reason, &*node.inbox);
            }
            self.shared.dismiss_guests(|_| true, &reason);
            node.endpoint.close(reason.cause.code(), reason.detail.as_bytes());
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.shut_down();
    }
}
