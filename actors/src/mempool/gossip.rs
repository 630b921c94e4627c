//! Batches between nodes. Each is sent once, and offered again only if it is slow to commit.
//!
//! An observer with an upstream forwards its batches to that peer alone, which checks the
//! transactions and spreads them as it does its own clients'.

use std::time::Duration;

use actix::Context;
use bytes::Bytes;
use foldhash::HashSet;
use quorate_core::codec::CodecError;
use quorate_core::{Digest, PublicKey};
use tokio::time::Instant;

use super::Mempool;
use super::batch::{self, Batch, MAX_TRANSACTIONS, Origin, Source};
use crate::messages::{FromGuest, LinkChanged, Received, UpstreamChanged};
use crate::wire::{self, MAX_HASHES, MempoolFrame};
use crate::{Channel, Inbound, to_bytes};

/// A batch is offered again at this age while nothing commits or arrives.
const STALLED_AGE: Duration = Duration::from_millis(400);
/// Otherwise it is most likely just queued, for a block or on a link, so it gets longer.
const BUSY_AGE: Duration = Duration::from_secs(4);
/// And only so many at the front of each lane are offered. Offering a flooded lane's whole backlog
/// would hold up other lanes' batches on the link.
const BUSY_OFFERS: usize = 64;

impl Mempool {
    pub(super) fn link_changed(
        &mut self,
        LinkChanged { peer, up }: LinkChanged,
        _: &mut Context<Self>,
    ) {
        if up {
            self.peers.insert(peer);
            self.offer([&peer], Duration::ZERO);
        } else {
            self.peers.remove(&peer);
        }
    }

    pub(super) fn upstream_changed(&mut self, change: UpstreamChanged, _: &mut Context<Self>) {
        self.upstream = change.upstream;
    }

    /// Sends the frame of a batch that was sealed here.
    pub(super) fn spread(&self, frame: Bytes) {
        let transport = &self.environment.transport;
        if let Some(upstream) = &self.upstream
            && let Ok((MempoolFrame::Batch(sizes), body)) = wire::open(&frame)
        {
            let head = to_bytes(&MempoolFrame::Forward(sizes)).into();
            return transport.send(upstream, Channel::Mempool, &[head, body.rest()]);
        }
        let frame = [frame];
        self.peers.iter().for_each(|peer| transport.send(peer, Channel::Mempool, &frame));
    }

    pub(super) fn offer_slow_batches(&mut self) {
        self.requested.clear();
        if !std::mem::take(&mut self.busy) {
            return self.offer(&self.peers, STALLED_AGE);
        }
        let lanes = self.routing.lanes().iter();
        let next = lanes.flat_map(|lane| self.pool.next_batches(lane.id).take(BUSY_OFFERS));
        self.send_offers(&self.peers, next.filter(|batch| batch.arrived.elapsed() >= BUSY_AGE));
    }

    fn offer<'a>(&self, peers: impl IntoIterator<Item = &'a PublicKey>, age: Duration) {
        self.send_offers(
            peers,
            self.pool.ready().take_while(|batch| batch.arrived.elapsed() >= age),
        );
    }

    fn send_offers<'a, 'b>(
        &self,
        peers: impl IntoIterator<Item = &'a PublicKey>,
        batches: impl Iterator<Item = &'b Batch>,
    ) {
        let hashes = batches.filter_map(|batch| Some(batch.sealed.as_ref()?.0)).take(MAX_HASHES);
        let mut seen = HashSet::default();
        let hashes: Vec<_> = hashes.filter(|hash| seen.insert(*hash)).collect();
        if !hashes.is_empty() {
            self.environment.send(peers, Channel::Mempool, &MempoolFrame::Have(hashes));
        }
    }

    pub(super) fn received(&mut self, Received { inbound }: Received, context: &mut Context<Self>) {
        self.receive(Source::Peer(inbound.from), inbound, context);
    }

    pub(super) fn received_from_guest(&mut self, guest: FromGuest, context: &mut Context<Self>) {
        self.receive(Source::Guests, guest.inbound, context);
    }

    fn receive(&mut self, source: Source, inbound: Inbound, context: &mut Context<Self>) {
        let from = inbound.from;
        if let Err(cause) = self.dispatch(source, inbound, context) {
            self.environment.undecodable(&from, Channel::Mempool, cause);
        }
    }

    fn dispatch(
        &mut self,
        source: Source,
        inbound: Inbound,
        context: &mut Context<Self>,
    ) -> Result<(), CodecError> {
        let (from, guest) = (inbound.from, source == Source::Guests);
        match wire::open(&inbound.frame)? {
            (MempoolFrame::Batch(sizes), body) if sizes.len() <= MAX_TRANSACTIONS => {
                // No other validator has a guest's batch, and none must have to wait for it.
                self.receive_batch(source, guest, body.take_all(&sizes)?, inbound, context);
            }
            (MempoolFrame::Forward(sizes), body) if sizes.len() <= MAX_TRANSACTIONS => {
                self.receive_batch(source, true, body.take_all(&sizes)?, inbound, context);
            }
            // Nothing is offered to guests.
            (MempoolFrame::Want(_), _) if guest => {}
            (MempoolFrame::Have(hashes), body) if hashes.len() <= MAX_HASHES => {
                body.finish()?;
                self.request_unknown(from, guest, hashes, context);
            }
            (MempoolFrame::Want(hashes), body) if hashes.len() <= MAX_HASHES => {
                body.finish()?;
                for (_, frame) in
                    hashes.iter().filter_map(|hash| self.pool.by_hash(hash)?.sealed.as_ref())
                {
                    self.environment.transport.send(
                        &from,
                        Channel::Mempool,
                        std::slice::from_ref(frame),
                    );
                }
            }
            _ => return Err(CodecError::TooLarge),
        }
        Ok(())
    }

    /// Asks only the first peer that offers a batch, until the next tick. A guest's offer does
    /// not count as that.
    fn request_unknown(
        &mut self,
        peer: PublicKey,
        guest: bool,
        mut hashes: Vec<Digest>,
        context: &mut Context<Self>,
    ) {
        let freed: HashSet<_> = self.pool.just_freed().collect();
        hashes.retain(|hash| {
            self.pool.by_hash(hash).is_none()
                && !freed.contains(hash)
                && !self.requested.contains(hash)
        });
        if hashes.is_empty() {
            return;
        }
        // Past its bound this only forgets what was asked, which costs a duplicate at worst.
        let room = if guest { 0 } else { MAX_HASHES.saturating_sub(self.requested.len()) };
        self.requested.extend(hashes.iter().take(room));
        self.environment.send([&peer], Channel::Mempool, &MempoolFrame::Want(hashes));
        self.keep_ticking(context);
    }

    /// A batch over its sender's quota is dropped. It is offered again if it does not commit.
    fn receive_batch(
        &mut self,
        source: Source,
        forwarded: bool,
        transactions: Vec<Bytes>,
        inbound: Inbound,
        context: &mut Context<Self>,
    ) {
        let Inbound { from, frame, permit } = inbound;
        let (counters, count) = (&self.environment.counters, transactions.len() as u32);
        if source == Source::Guests && !self.guest_transactions.try_take(count, Instant::now()) {
            return counters.guest_messages_dropped.add(1);
        }
        counters.transactions_forwarded.add(if forwarded { count.into() } else { 0 });
        let parsed = self.environment.parse(transactions).map(|(it, verdict)| verdict.map(|()| it));
        let transactions = match parsed.collect::<Result<Vec<_>, _>>() {
            Ok(transactions) => transactions,
            Err(rejection) => return self.environment.refused(&from, rejection),
        };
        let hash = batch::hash(&transactions);
        if self.pool.by_hash(&hash).is_some() {
            return;
        }
        let routes = batch::route_all(&*self.routing, &transactions);
        let Some(lane) = routes.iter().flatten().next().map(|route| route.lane) else { return };
        let origin = Origin { source, lane };
        let best = routes.iter().map(batch::fee).max().unwrap_or(0);
        let outbids = self.pool.cheaper_than(best, origin).is_some();
        if let Some(charge) = self.pool.quotas.admit_peer(origin, &transactions, outbids) {
            self.busy |= !forwarded;
            let batch = Batch::new(origin, transactions, routes, charge);
            self.take_in(
                Batch {
                    sealed: (!forwarded).then_some((hash, frame)),
                    permit: Some(permit),
                    ..batch
                },
                context,
            );
        }
    }
}
