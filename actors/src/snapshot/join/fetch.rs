//! Asks peers for the parts of a download, and deals with what they send.

use std::sync::Arc;

use actix::{AsyncContext, Context};
use bytes::Bytes;
use quorate_core::PublicKey;
use tokio::time::Instant;

use super::download::{Asked, Verdict};
use super::{Joiner, LOG_EVERY};
use crate::messages::{LinkChanged, SnapshotReplied};
use crate::snapshot::{Part, Reply, Request};
use crate::wire::SyncFrame;
use crate::{Channel, Permit};

impl Joiner {
    /// Sets under way as many parts as there is room for, or finishes.
    pub(super) fn advance(&mut self, context: &mut Context<Self>) {
        while let Some(download) = &mut self.download
            && let Some(part) = download.take_wanted()
        {
            if download.file.has(&part) {
                self.check(part, None, context);
            } else if !self.ask(part, context) {
                break;
            }
        }
        if !self.finished && self.download.as_ref().is_some_and(|it| it.is_complete()) {
            self.finish(context);
        }
        self.report();
        if let Some(download) = &self.download
            && self.logged_at.is_none_or(|at| at.elapsed() >= LOG_EVERY)
        {
            self.logged_at = Some(Instant::now());
            let (done, total) =
                (download.done_bytes, download.offer.bytes.max(download.done_bytes));
            tracing::info!(height = download.offer.height, "snapshot: {done} of {total} bytes");
        }
    }

    /// Whether any peer could be asked.
    fn ask(&mut self, part: Part, context: &mut Context<Self>) -> bool {
        let Some(download) = &mut self.download else { return false };
        let busy = |peer: &PublicKey| download.asked.iter().filter(|it| it.peer == *peer).count();
        let Some((peer, patience)) =
            self.sources.next_holder(&download.offer, download.guide(), busy)
        else {
            download.want(part);
            return false;
        };
        self.requests += 1;
        let asked = Asked { serial: self.requests, peer, part };
        download.ask(asked);
        let request = SyncFrame::SnapshotRequest(Request::Part(download.offer.height, part));
        self.environment.send([&peer], Channel::Sync, &request);
        context.run_later(patience, move |joiner, context| {
            if !joiner.environment.supervisor.is_halted()
                && joiner.download.as_ref().is_some_and(|it| it.asked.contains(&asked))
            {
                tracing::info!(%peer, "a peer is slow to serve the snapshot, and is passed over");
                joiner.sources.was_slow(&peer);
                joiner.pass_over(peer);
                joiner.advance(context);
            }
        });
        true
    }

    /// Expects nothing more from `peer`.
    fn pass_over(&mut self, peer: PublicKey) {
        let Some(download) = &mut self.download else { return };
        download.withdraw(peer);
        if download.guide() == Some(peer) {
            self.sources.misled(peer);
            self.abandon();
        }
    }

    pub(super) fn link_changed(
        &mut self,
        LinkChanged { peer, up }: LinkChanged,
        context: &mut Context<Self>,
    ) {
        // On a new link too the old requests are lost.
        self.pass_over(peer);
        self.sources.link(peer, up);
        self.advance(context);
    }

    pub(super) fn replied(&mut self, replied: SnapshotReplied, context: &mut Context<Self>) {
        let SnapshotReplied { peer, reply, body, permit } = replied;
        match reply {
            Reply::Offers(first_height, offers) if self.asking_since.is_some() => {
                self.sources.offered(&peer, first_height, &offers);
                // A resumed download knows its size only by an offer.
                if let Some(download) = self.download.as_mut().filter(|it| it.offer.bytes == 0) {
                    let same = offers.iter().find(|offer| offer.is_of(&download.offer));
                    download.offer = *same.unwrap_or(&download.offer);
                }
            }
            Reply::Offers(..) => return,
            Reply::Part(height, part) | Reply::Missing(height, part) => {
                let download = self.download.as_mut().filter(|it| it.offer.height == height);
                let Some(download) = download else { return };
                let is_awaited = |asked: &Asked| (asked.peer, asked.part) == (peer, part);
                let Some(position) = download.asked.iter().position(is_awaited) else { return };
                if matches!(reply, Reply::Part(..)) {
                    download.asked.swap_remove(position);
                    self.check(part, Some((peer, body, permit)), context);
                } else {
                    self.sources.lacked(&peer);
                    self.pass_over(peer);
                }
            }
        }
        self.advance(context);
    }

    /// Checks what a peer has sent or, with `None`, what an earlier run has stored.
    fn check(
        &mut self,
        part: Part,
        sent: Option<(PublicKey, Bytes, Permit)>,
        context: &mut Context<Self>,
    ) {
        let Some(download) = &mut self.download else { return };
        let (source, bytes) = sent.map(|(peer, bytes, permit)| ((peer, permit), bytes)).unzip();
        let (job, file) = (download.check(part, bytes), download.file.clone());
        let environment = self.environment.clone();
        let job = move || (!environment.supervisor.is_halted()).then(job);
        self.environment.placement.offload(context, job, move |verdict, joiner, context| {
            let is_current =
                joiner.download.as_ref().is_some_and(|it| Arc::ptr_eq(&it.file, &file));
            if let Some(verdict) =
                verdict.filter(|_| is_current).and_then(|it| joiner.environment.or_halt(it))
            {
                joiner.checked(part, source.map(|(peer, _)| peer), verdict);
                joiner.advance(context);
            }
        });
    }

    fn checked(&mut self, part: Part, source: Option<PublicKey>, verdict: Verdict) {
        let Some(download) = &mut self.download else { return };
        let (before, counters) = (download.done_bytes, &self.environment.counters);
        match (download.checked(part, verdict), source) {
            (Ok(()), None) => {}
            (Ok(()), Some(peer)) => {
                counters.snapshot_bytes_fetched.add(download.done_bytes - before);
                self.sources.served(&peer);
            }
            (Err(lie), Some(peer)) => {
                tracing::warn!("peer {peer} served a false part of a snapshot, {part:?}: {lie}");
                counters.snapshot_parts_refused.add(1);
                self.sources.lied(peer);
                self.pass_over(peer);
            }
            (Err(fault), None) => {
                tracing::warn!("the download of a snapshot begins again: {fault}");
                self.abandon();
            }
        }
    }

    fn finish(&mut self, context: &mut Context<Self>) {
        let Some(download) = &self.download else { return };
        self.finished = true;
        let (file, height) = (download.file.clone(), download.offer.height);
        let (environment, shelf) = (self.environment.clone(), self.shelf.clone());
        let job = move || (!environment.supervisor.is_halted()).then(|| shelf.add(&file, height));
        self.environment.placement.offload(context, job, move |added, joiner, _| {
            if let Some(snapshot) = added.and_then(|added| joiner.environment.or_halt(added)) {
                tracing::info!(height, bytes = snapshot.file.bytes(), "the snapshot has arrived");
                joiner.wiring.joining.arrived.send_replace(Some(height));
            }
        });
    }
}
