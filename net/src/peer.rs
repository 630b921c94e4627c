//! One peer: which connection is its link, and what outlives its links.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use quinn::Connection;
use quorate_actors::{Channel, Inbox, Rate};
use quorate_core::PublicKey;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::accept::host_of;
use crate::dial::MAX_ADDRESSES;
use crate::guests::Guests;
use crate::link::Link;
use crate::receive::Allowance;
use crate::refusal::{Refusal, RefusalLog};
use crate::stats::Meters;
use crate::{Cause, LinkFailure, PeerLimits, PeerStats, lock};

/// Each new link makes the actors repeat themselves. Past this rate, a peer's are refused.
pub const MAX_LINKS_PER_SECOND: u32 = 5;
/// Replaced processes remembered for a peer. The oldest is forgotten first.
const MAX_REPLACED: usize = 16;

/// A peer, from when it is listed until it is removed; or a guest, while it is connected.
pub struct PeerState {
    pub key: PublicKey,
    pub log: RefusalLog,
    pub meters: Arc<Meters>,
    /// The budget that it shares, if it is a guest.
    pub guests: Option<Arc<Guests>>,
    limits: PeerLimits,
    allowances: [Allowance; Channel::ALL.len()],
    /// The latest first.
    hosts: Mutex<VecDeque<IpAddr>>,
    transfer: Mutex<Option<Connection>>,
    failure: Mutex<Option<LinkFailure>>,
    link: watch::Sender<Option<Arc<Link>>>,
    /// Held while the link changes and the inbox is told, so that it hears of changes in order.
    /// Sending never takes it, so the inbox may send.
    history: Mutex<History>,
}

struct History {
    /// Instances taken for dead because another came. One that returns was alive all along.
    replaced: VecDeque<u64>,
    links: Rate,
    retired: bool,
}

/// Which end settles whether a connection becomes the link.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Chooser {
    Us,
    Peer,
}

impl PeerState {
    pub fn new(key: PublicKey, limits: PeerLimits, guests: Option<Arc<Guests>>) -> Self {
        let links = Rate::new(MAX_LINKS_PER_SECOND);
        Self {
            key,
            log: if guests.is_some() { RefusalLog::Quiet } else { RefusalLog::of_peer() },
            meters: guests.as_ref().map(|guests| guests.meters.clone()).unwrap_or_default(),
            guests,
            limits,
            allowances: Channel::ALL.map(|channel| Allowance::new(limits.of(channel))),
            hosts: Mutex::default(),
            transfer: Mutex::default(),
            failure: Mutex::default(),
            link: watch::Sender::new(None),
            history: Mutex::new(History { replaced: VecDeque::new(), links, retired: false }),
        }
    }

    pub fn allowance(&self, channel: Channel) -> &Allowance {
        &self.allowances[channel as usize]
    }

    /// Notes that it has been dialled at `address`, or has linked from there.
    pub fn seen_at(&self, address: SocketAddr) {
        let (host, mut hosts) = (host_of(address.ip()), lock(&self.hosts));
        hosts.retain(|known| *known != host);
        hosts.truncate(MAX_ADDRESSES);
        hosts.push_front(host);
    }

    /// Logs a handshake that made no link, and remembers it if it says why there is none.
    pub fn refused(&self, address: String, refusal: &Refusal) {
        self.log.write(format_args!("{:?}@{address}", self.key), refusal);
        let Refusal { cause, ref detail, .. } = *refusal;
        if !matches!(cause, Cause::Closed | Cause::Redundant) && self.link().is_none() {
            *lock(&self.failure) = Some(LinkFailure { cause, address, detail: detail.clone() });
        }
    }

    pub fn was_seen_at(&self, host: IpAddr) -> bool {
        lock(&self.hosts).contains(&host)
    }

    /// Makes `connection` the one on which it is sent the genesis, and returns the one before.
    pub fn replace_transfer(&self, connection: &Connection) -> Option<Connection> {
        lock(&self.transfer).replace(connection.clone())
    }

    /// Anyone can be a guest, so their links stay out of the ordinary log.
    fn log_link(&self, event: std::fmt::Arguments) {
        match self.guests {
            Some(_) => tracing::debug!(guest = ?self.key, "{event}"),
            None => tracing::info!(peer = ?self.key, "{event}"),
        }
    }

    pub fn link(&self) -> Option<Arc<Link>> {
        self.link.borrow().clone()
    }

    /// Waits until there is a link, or until there is none.
    pub async fn until_up(&self, up: bool) {
        // It fails only without a sender, and `self` is one.
        let _ = self.link.subscribe().wait_for(|link| link.is_some() == up).await;
    }

    pub fn send(&self, channel: Channel, parts: &[Bytes]) {
        let length = parts.iter().map(Bytes::len).sum();
        let queued = length <= channel.max_frame_bytes()
            && self.link().is_some_and(|link| link.outbox(channel).push(parts, length));
        let meters = self.meters.of(channel);
        if queued { &meters.sent } else { &meters.dropped }.count(length);
        if let Some(guests) = &self.guests {
            guests.charge(length);
        }
    }

    /// Refuses `instance` as [`Self::adopt`] would, before the peer is told to go ahead.
    pub fn screen(&self, instance: u64) -> Result<(), Refusal> {
        self.check(&lock(&self.history), instance, Chooser::Peer)
    }

    fn check(&self, history: &History, instance: u64, chooser: Chooser) -> Result<(), Refusal> {
        if history.retired {
            return Err(Refusal::new(Cause::Closed, "the peer was removed"));
        }
        if let Some(link) = self.link().filter(|link| link.is_open()) {
            if link.instance == instance && chooser == Chooser::Us {
                return Err(Refusal::new(Cause::Redundant, "there is a link already"));
            }
            if history.replaced.contains(&instance) {
                return Err(self.duplicate_key(&link.connection));
            }
        }
        if !history.links.debt(Instant::now()).is_zero() {
            let detail = format!("over {MAX_LINKS_PER_SECOND} new links a second");
            return Err(Refusal::new(Cause::Busy, detail));
        }
        Ok(())
    }

    fn duplicate_key(&self, kept: &Connection) -> Refusal {
        let (key, address) = (self.key, kept.remote_address());
        let detail = format!(
            "two running processes hold key {key}, and the one at {address} has the link; \
             stop one of them"
        );
        Refusal::new(Cause::DuplicateKey, detail)
    }

    /// Makes `connection` the link. A new instance replaces the old at once: it is nearly always a
    /// restart.
    pub fn adopt(
        self: &Arc<Self>,
        connection: &Connection,
        instance: u64,
        chooser: Chooser,
        inbox: &Arc<dyn Inbox>,
    ) -> Result<(), Refusal> {
        let mut history = lock(&self.history);
        self.check(&history, instance, chooser)?;
        history.links.take(1, Instant::now());
        history.replaced.retain(|&replaced| replaced != instance);

        let link = Arc::new(Link::new(connection.clone(), instance, &self.limits));
        match self.link.send_replace(Some(link.clone())) {
            Some(old) if old.instance == instance => {
                Refusal::new(Cause::Redundant, "a newer link replaces it").close(&old.connection);
            }
            Some(old) => {
                history.replaced.truncate(MAX_REPLACED - 1);
                history.replaced.push_front(old.instance);
                // Only a process that is still running will read this.
                self.duplicate_key(connection).close(&old.connection);
            }
            None => {}
        }
        self.log_link(format_args!("link up, at {}", connection.remote_address()));
        self.seen_at(connection.remote_address());
        self.log.shorten_pauses();
        *lock(&self.failure) = None;
        inbox.link(self.key, true);
        tokio::spawn(link.run(self.clone(), inbox.clone()));
        Ok(())
    }

    /// Reports that `link` has ended, unless another has taken its place.
    pub fn unlink(&self, link: &Arc<Link>, end: &Refusal, inbox: &dyn Inbox) {
        let _history = lock(&self.history);
        if self.link().is_some_and(|present| Arc::ptr_eq(&present, link)) {
            self.link.send_replace(None);
            self.log_link(format_args!("link down: {}", end.detail));
            if !matches!(end.cause, Cause::Closed | Cause::Unreachable) {
                self.log.write(format_args!("{:?}", self.key), end);
            }
            inbox.link(self.key, false);
        }
    }

    /// Ends the link and refuses any other.
    pub fn retire(&self, reason: &Refusal, inbox: &dyn Inbox) {
        let mut history = lock(&self.history);
        history.retired = true;
        if let Some(link) = self.link.send_replace(None) {
            reason.close(&link.connection);
            inbox.link(self.key, false);
        }
    }

    pub fn stats(&self) -> PeerStats {
        let link = self.link();
        PeerStats {
            key: self.key,
            up: link.is_some(),
            rtt: link.as_ref().map(|link| link.connection.rtt()),
            address: link.map(|link| link.connection.remote_address()),
            failure: lock(&self.failure).clone(),
            channels: self.meters.read(),
        }
    }
}
