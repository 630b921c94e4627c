//! Joiner: decides that the node needs a peer's snapshot, and downloads it.

mod download;
mod fetch;
mod sources;
mod verify;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use actix::fut::{ActorFutureExt, wrap_future};
use actix::{Actor, AsyncContext, Context, Recipient};
use download::Download;
use quorate_core::{DEPTH, Digest, Height};
use sources::Sources;
use tokio::sync::{oneshot, watch};
use tokio::time::Instant;
pub(crate) use verify::Grounds;

use super::{Join, Offer, Origin, Request, Shelf, TrustedBlock};
use crate::block_sync::NEAR;
use crate::environment::Environment;
use crate::handlers::handlers;
use crate::messages::{Applied, AskStatus, LinkChanged, SnapshotReplied};
use crate::wire::SyncFrame;
use crate::{Archive, Channel, ConsensusStatus, Fatal, NotReady};

const REVIEW: Duration = Duration::from_millis(500);
/// A node that is behind and gets fewer blocks than this is stuck.
const FEW_BLOCKS: Height = DEPTH as Height;
/// A node that has been stuck for this long asks its peers what they hold.
const CURIOSITY: Duration = Duration::from_secs(1);
/// It gathers offers for this long, so that the first peer to link does not decide alone.
const GATHERING: Duration = Duration::from_secs(1);
/// And for this long, if some peer does not answer.
const LONGEST_GATHERING: Duration = Duration::from_secs(5);
/// How long it believes peers that say that they have its next block, and do not send it.
const PATIENCE_FOR_BLOCKS: Duration = Duration::from_secs(30);
/// A download that gets no part for this long makes way for another.
const PATIENCE_FOR_PARTS: Duration = Duration::from_secs(15);
const LOG_EVERY: Duration = Duration::from_secs(5);

/// What the rest of the node sees of Joiner.
#[derive(Default)]
pub(crate) struct Joining {
    /// While this is set Consensus hears no peer, and so fetches no block.
    deaf: AtomicBool,
    pub hindrance: watch::Sender<Option<NotReady>>,
    /// The height of a snapshot that has arrived whole.
    pub arrived: watch::Sender<Option<Height>>,
}

impl Joining {
    pub fn is_deaf(&self) -> bool {
        self.deaf.load(Ordering::Relaxed)
    }
}

pub(crate) struct JoinWiring {
    pub ask_status: Recipient<AskStatus>,
    pub joining: Arc<Joining>,
}

pub(crate) struct Joiner {
    environment: Arc<Environment>,
    wiring: JoinWiring,
    shelf: Shelf,
    grounds: Grounds,
    applied: Height,
    /// Where and when the node was last seen to be level with its peers, or to be moving.
    moved: (Height, Instant),
    /// Whether the node was ready at the last review, but for this actor.
    is_ready: bool,
    asking_since: Option<Instant>,
    sources: Sources,
    download: Option<Download>,
    /// Every part is here, and the node is about to start again.
    finished: bool,
    requests: u64,
    logged_at: Option<Instant>,
}

impl Actor for Joiner {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        self.advance(context);
        self.review_later(context);
    }
}

handlers!(impl Joiner {
    Applied => applied,
    LinkChanged => link_changed,
    SnapshotReplied => replied,
});

impl Joiner {
    pub fn new(
        environment: Arc<Environment>,
        wiring: JoinWiring,
        shelf: Shelf,
        mut grounds: Grounds,
        applied: Height,
    ) -> Result<Self, Fatal> {
        if let Some(trusted) = grounds.trusted.take_if(|trusted| trusted.height <= applied)
            && let Some(value) = value_at(&*environment.archive, &grounds, trusted.height)?
        {
            confirm(&trusted, &value)?;
        }
        let join = shelf.settings().join;
        wiring.joining.deaf.store(join == Join::AtFirstStart && applied == 0, Ordering::Relaxed);
        let mut download = None;
        if let Some(begun) = shelf.interrupted_download()? {
            if join != Join::Never && begun.height() > applied {
                tracing::info!(height = begun.height(), "resuming the download of a snapshot");
                download = Some(Download::new(grounds.clone(), begun.offer(), begun.file));
            } else {
                begun.file.remove()?;
            }
        }
        let joiner = Self {
            environment,
            wiring,
            shelf,
            grounds,
            applied,
            moved: (applied, Instant::now()),
            is_ready: false,
            asking_since: None,
            sources: Sources::default(),
            download,
            finished: false,
            requests: 0,
            logged_at: None,
        };
        joiner.report();
        Ok(joiner)
    }

    fn applied(&mut self, Applied { block, .. }: Applied, _: &mut Context<Self>) {
        self.applied = block.height();
        if let Some(next) = block.next_epoch(self.grounds.epoch.number) {
            self.grounds.epoch = next.into();
        }
        if let Some(trusted) = self.grounds.trusted.take_if(|it| it.height == self.applied) {
            self.environment.or_halt(confirm(&trusted, &block.value));
            self.report();
        }
        if self.download.as_ref().is_some_and(|it| it.offer.height <= self.applied) {
            tracing::info!("blocks have come, so the snapshot is no longer needed");
            self.abandon();
        }
    }

    fn review_later(&mut self, context: &mut Context<Self>) {
        context.run_later(REVIEW, |joiner, context| {
            let (reply, status) = oneshot::channel();
            joiner.wiring.ask_status.do_send(AskStatus { reply });
            context.spawn(wrap_future(status).map(|status, joiner: &mut Self, context| {
                let goes_on = !joiner.finished && !joiner.environment.supervisor.is_halted();
                if let Some(status) = status.ok().filter(|_| goes_on) {
                    joiner.review(&status);
                    joiner.advance(context);
                    joiner.review_later(context);
                }
            }));
        });
    }

    fn review(&mut self, status: &ConsensusStatus) {
        self.is_ready = status.ready.is_ok();
        // A jump would wipe out what the operator has to see.
        let has_diverged = matches!(status.ready, Err(NotReady::Diverged { .. }));
        let is_behind = status.peers.iter().any(|peer| peer.height > self.applied);
        if !is_behind || has_diverged || self.applied > self.moved.0 + FEW_BLOCKS {
            self.moved = (self.applied, Instant::now());
        }
        let is_stuck = self.moved.1.elapsed() >= CURIOSITY;
        let wants_offers = is_stuck || self.wiring.joining.is_deaf() || self.download.is_some();
        if !wants_offers || self.sources.linked().next().is_none() {
            self.asking_since.take().inspect(|_| self.sources.forget_offers());
            return;
        }
        let request = SyncFrame::SnapshotRequest(Request::Offers);
        self.environment.send(self.sources.linked(), Channel::Sync, &request);
        let asked_for = self.asking_since.get_or_insert_with(Instant::now).elapsed();
        if asked_for >= if self.sources.all_have_answered() { GATHERING } else { LONGEST_GATHERING }
        {
            self.choose(status);
        }
    }

    /// How many peers are ahead, and how many of those say that they have pruned the next block.
    fn ahead_and_pruned(&self, status: &ConsensusStatus) -> (usize, usize) {
        let ahead = status.peers.iter().filter(|peer| peer.height > self.applied);
        let pruned = ahead.clone().filter(|it| self.sources.has_pruned(&it.key, self.applied + 1));
        (ahead.count(), pruned.count())
    }

    /// Whether the peers that are ahead no longer have the next block. One of many can't hold the
    /// node back for long by saying otherwise.
    fn is_stranded(&self, status: &ConsensusStatus) -> bool {
        let (ahead, pruned) = self.ahead_and_pruned(status);
        let has_waited = self.moved.1.elapsed() >= PATIENCE_FOR_BLOCKS;
        pruned > 0 && (pruned == ahead || (has_waited && 2 * pruned >= ahead))
    }

    /// The height that a snapshot must be above. A faulty validator can be the only one with the
    /// latest certificates, so a minority makes the node drop its history only for a greater lead.
    fn jump_threshold(&self, status: &ConsensusStatus) -> Height {
        let (_, pruned) = self.ahead_and_pruned(status);
        let takes_any = self.wiring.joining.is_deaf() || 2 * pruned > status.peers.len();
        let height = if takes_any { self.applied } else { self.applied + NEAR };
        height.max(self.grounds.trusted.map_or(0, |it| it.height))
    }

    fn choose(&mut self, status: &ConsensusStatus) {
        let current = self.download.as_ref();
        let is_wanted = match current {
            Some(download) => download.advanced_at.elapsed() >= PATIENCE_FOR_PARTS,
            None => self.wiring.joining.is_deaf() || self.is_stranded(status),
        };
        if !is_wanted {
            return;
        }
        let above = self.jump_threshold(status);
        let best = self.sources.best_offer(above, current.map(|download| &download.offer));
        let (next, is_downloading) = (self.applied + 1, current.is_some());
        match best {
            _ if self.shelf.settings().join == Join::Never => self.warn(format_args!(
                "peers no longer have block {next}, and snapshots.join is \"never\"; add a peer \
                 that has it, or change that setting"
            )),
            Some(offer) => self.begin(offer),
            None if self.wiring.joining.deaf.swap(false, Ordering::Relaxed) => {
                tracing::info!("no peer serves a snapshot above height {above}; trying blocks");
            }
            None if is_downloading => {}
            None => self.warn(format_args!(
                "peers no longer have block {next}, and none serves a snapshot above height \
                 {above}; add a peer that has either"
            )),
        }
    }

    fn warn(&mut self, text: std::fmt::Arguments) {
        if self.logged_at.is_none_or(|at| at.elapsed() >= PATIENCE_FOR_BLOCKS) {
            self.logged_at = Some(Instant::now());
            tracing::warn!("{text}");
        }
    }

    fn begin(&mut self, offer: Offer) {
        self.abandon();
        tracing::info!(height = offer.height, bytes = offer.bytes, "downloading a snapshot");
        self.logged_at = Some(Instant::now());
        let file = self.environment.or_halt(self.shelf.begin(Origin::Fetched));
        self.download = file.map(|file| Download::new(self.grounds.clone(), offer, file));
    }

    fn abandon(&mut self) {
        if let Some(download) = self.download.take_if(|_| !self.finished) {
            self.environment.or_halt(download.file.remove());
            self.report();
        }
    }

    fn report(&self) {
        // One peer's word takes no node out of service.
        let download = self.download.as_ref().filter(|it| it.is_certified() || !self.is_ready);
        let hindrance = match (download, self.grounds.trusted) {
            (Some(Download { offer, done_bytes, .. }), _) => Some(NotReady::Joining {
                height: offer.height,
                done_bytes: *done_bytes,
                total_bytes: offer.bytes.max(*done_bytes),
            }),
            _ if self.wiring.joining.is_deaf() => Some(NotReady::SeekingSnapshot),
            (_, trusted) => trusted.map(|it| NotReady::BelowTrusted { trusted: it.height }),
        };
        self.wiring.joining.hindrance.send_replace(hindrance);
    }
}

/// The value of the committed block at `height`, unless the node no longer knows it.
fn value_at(
    archive: &dyn Archive,
    grounds: &Grounds,
    height: Height,
) -> Result<Option<Digest>, Fatal> {
    if let Some(summary) = archive.summary(height)? {
        return Ok(Some(summary.block.value()));
    }
    let (mut first, mut beyond) = (0, grounds.epoch.number.0);
    while first < beyond {
        let middle = first.midpoint(beyond);
        let Some(end) = archive.epoch_end(quorate_core::Epoch(middle))? else { break };
        match end.block.header.height.cmp(&height) {
            std::cmp::Ordering::Less => first = middle + 1,
            std::cmp::Ordering::Equal => return Ok(Some(end.block.value())),
            std::cmp::Ordering::Greater => beyond = middle,
        }
    }
    Ok(None)
}

fn confirm(trusted: &TrustedBlock, value: &Digest) -> Result<(), Fatal> {
    (trusted.value == *value).then_some(()).ok_or_else(|| {
        Fatal(format!(
            "this node's block {} is {value}, and snapshots.trusted says {}; correct the setting, \
             or if it is right, the node has followed a forged chain: remove its data folder and \
             give it other peers",
            trusted.height, trusted.value
        ))
    })
}
