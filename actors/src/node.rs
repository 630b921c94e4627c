//! The one handle that the program around the actors has.

use std::sync::Arc;

use bytes::Bytes;
use quorate_core::{Chain, Digest, Height, PublicKey, Signature};
use tokio::sync::{broadcast, oneshot, watch};

use crate::messages::{
    AskBroadcast, AskLanes, AskPending, AskPoolStatus, AskReadmission, AskStatus, AskSync, Attest,
    Close, Fates, ReadBarrier, Submit,
};
use crate::replace::Replacements;
use crate::router::GuestRouter;
use crate::snapshot::Shelf;
use crate::wiring::{self, Running};
use crate::{
    Admission, Application, Archive, BroadcastStatus, Clock, ConsensusStatus, Counters, EpochInfo,
    Event, Fatal, Inbox, Keys, LaneId, LaneStatus, Limits, Placement, PoolStatus, Recovered,
    RelayClaim, RelayCommittee, Settings, Storage, SyncStatus, Tip, Transport,
};

/// All that a node is made of.
pub struct Parts<A, S> {
    /// The chain.
    pub chain: Chain,
    /// Epoch 0: the validators of genesis, starting from its hash and time.
    pub genesis: EpochInfo,
    /// The limits of genesis.
    pub limits: Limits,
    /// This node's choices.
    pub settings: Settings,
    /// This node's key, and the verifier for votes.
    pub keys: Arc<Keys>,
    /// The state machine.
    pub application: A,
    /// Its checks on transactions.
    pub admission: Arc<dyn Admission>,
    /// The writing side of storage.
    pub storage: S,
    /// The reading side.
    pub archive: Arc<dyn Archive>,
    /// What storage held when it was opened.
    pub recovered: Recovered,
    /// The snapshots.
    pub snapshots: Shelf,
    /// The network.
    pub transport: Arc<dyn Transport>,
    /// Milliseconds since 1970. Timers run on tokio's clock instead.
    pub clock: Clock,
    /// Where the actors run.
    pub placement: Placement,
    /// Vote although the lease is lost. The key may then contradict what it signed before, so
    /// the node counts among the faulty until the next epoch.
    pub override_lost_lease: bool,
    /// The actors that are not stock.
    pub replacements: Replacements,
}

impl<S> Parts<(), S> {
    /// The same parts around `application`.
    pub(crate) fn running<A>(self, application: A) -> Parts<A, S> {
        Parts {
            chain: self.chain,
            genesis: self.genesis,
            limits: self.limits,
            settings: self.settings,
            keys: self.keys,
            application,
            admission: self.admission,
            storage: self.storage,
            archive: self.archive,
            recovered: self.recovered,
            snapshots: self.snapshots,
            transport: self.transport,
            clock: self.clock,
            placement: self.placement,
            override_lost_lease: self.override_lost_lease,
            replacements: self.replacements,
        }
    }
}

/// A handle to a running node, for any thread. Its methods fail once the node has stopped, and
/// dropping the last one stops it as a crash would.
#[derive(Clone)]
pub struct Node(Arc<Running>);

impl Node {
    /// Brings the application up to the log's last commit, then starts the actors.
    pub fn start<A: Application, S: Storage>(parts: Parts<A, S>) -> Result<Self, Fatal> {
        wiring::start(parts).map(|running| Self(Arc::new(running)))
    }

    /// Where the transport delivers.
    pub fn inbox(&self) -> Arc<dyn Inbox> {
        self.0.router.clone()
    }

    /// Where the transport delivers for peers that are on no list. They may download blocks, forward
    /// transactions and make inquiries, and Consensus never hears of them.
    pub fn guest_inbox(&self) -> Arc<dyn Inbox> {
        let (mempool, block_sync) = (self.0.mempool.clone(), self.0.block_sync.clone());
        Arc::new(GuestRouter { mempool, block_sync })
    }

    /// Offers clients' transactions, and gives each one's id and fate, in order.
    ///
    /// One that has committed and since expired is rejected as expired.
    pub async fn submit(&self, transactions: Vec<Bytes>) -> Result<Fates, Fatal> {
        self.ask(|reply| self.0.mempool.do_send(Submit { transactions, reply }.into())).await
    }

    /// What the mempool knows of `id`. A transaction leaves it only after the tip has reached its
    /// block, so ask here first and the archive second.
    pub async fn pool_status(&self, id: Digest) -> Result<Option<PoolStatus>, Fatal> {
        Ok(self.pool_entry(id).await?.map(|(status, _)| status))
    }

    /// As [`Self::pool_status`], with the transaction's lane.
    pub async fn pool_entry(&self, id: Digest) -> Result<Option<(PoolStatus, LaneId)>, Fatal> {
        self.ask(|reply| self.0.mempool.do_send(AskPoolStatus { id, reply }.into())).await
    }

    /// Gathers as many of `committee`'s signatures on `claim` as it needs, by ascending key.
    /// Without enough members it waits until it is dropped.
    pub async fn attest(
        &self,
        claim: RelayClaim,
        committee: RelayCommittee,
    ) -> Result<Vec<(PublicKey, Signature)>, Fatal> {
        self.ask(|reply| self.0.relay.do_send(Attest { claim, committee, reply })).await
    }

    /// How many transactions are pending.
    pub async fn pending(&self) -> Result<usize, Fatal> {
        self.ask(|reply| self.0.mempool.do_send(AskPending { reply }.into())).await
    }

    /// How each lane is doing, by ascending id.
    pub async fn lanes(&self) -> Result<Vec<LaneStatus>, Fatal> {
        self.ask(|reply| self.0.mempool.do_send(AskLanes { reply }.into())).await
    }

    /// The reliable broadcast's sessions and store.
    pub async fn broadcast(&self) -> Result<BroadcastStatus, Fatal> {
        self.ask(|reply| self.0.rbc.do_send(AskBroadcast { reply }.into())).await
    }

    /// Where consensus stands.
    pub async fn status(&self) -> Result<ConsensusStatus, Fatal> {
        let mut status = self.ask(|reply| self.0.consensus.do_send(AskStatus { reply })).await?;
        if !status.has_quorum {
            status =
                self.ask(|reply| self.0.block_sync.do_send(AskStatus { reply }.into())).await?;
        }
        if let Some(hindrance) = *self.0.joining.hindrance.borrow() {
            status.ready = Err(hindrance);
        }
        Ok(status)
    }

    /// The snapshots that it holds.
    pub fn snapshots(&self) -> &Shelf {
        &self.0.snapshots
    }

    /// Waits until a snapshot has come whole from peers, and gives its height. The node goes on
    /// from there once it is [stopped](Self::stop) and [started again](crate::snapshot).
    pub async fn snapshot_arrived(&self) -> Result<Height, Fatal> {
        let mut arrived = self.0.joining.arrived.subscribe();
        tokio::select! {
            biased;
            cause = self.failure() => Err(cause),
            Ok(height) = arrived.wait_for(Option::is_some) => Ok(height.unwrap_or_default()),
        }
    }

    /// How far block sync has got.
    pub async fn sync(&self) -> Result<SyncStatus, Fatal> {
        self.ask(|reply| self.0.block_sync.do_send(AskSync { reply }.into())).await
    }

    /// The limits that follow the last applied block.
    pub fn limits(&self) -> Limits {
        self.0.environment.limits()
    }

    /// If this node is a mute validator, the number that its [`Readmission`](crate::Readmission)
    /// must carry. `fresh` must be random; it is kept if the node has no number yet.
    pub async fn readmission_number(&self, fresh: Digest) -> Result<Option<Digest>, Fatal> {
        self.ask(|reply| self.0.consensus.do_send(AskReadmission { fresh, reply })).await
    }

    /// Follows the last applied block.
    pub fn tip(&self) -> watch::Receiver<Tip> {
        self.0.tip.clone()
    }

    /// Events from now on. A receiver that lags loses some, and finds the blocks in the archive.
    pub fn events(&self) -> broadcast::Receiver<Event> {
        self.0.environment.events.subscribe()
    }

    /// Waits until the tip includes every block that any node had committed before the call, so
    /// that a read after it is linearizable. Without a quorum it waits until it is dropped.
    pub async fn read_barrier(&self) -> Result<Height, Fatal> {
        self.ask(|reply| self.0.consensus.do_send(ReadBarrier { reply })).await
    }

    /// Totals since the start.
    pub fn counters(&self) -> &Counters {
        &self.0.environment.counters
    }

    /// Waits until an actor fails or dies, and gives the cause.
    pub async fn failure(&self) -> Fatal {
        self.0.environment.supervisor.cause().await
    }

    /// Ceases signing, lowers the lease, syncs the log and closes the application.
    pub async fn stop(&self) -> Result<(), Fatal> {
        let closed = self.ask(|reply| self.0.consensus.do_send(Close { reply })).await;
        self.kill();
        self.0.environment.supervisor.all_gone().await;
        closed
    }

    /// Stops every actor where it stands, as a crash would.
    pub fn kill(&self) {
        self.0.environment.supervisor.halt(Fatal("the node has stopped".into()));
    }

    async fn ask<T>(&self, send: impl FnOnce(oneshot::Sender<T>)) -> Result<T, Fatal> {
        let (reply, answer) = oneshot::channel();
        send(reply);
        tokio::select! {
            biased;
            Ok(answer) = answer => Ok(answer),
            cause = self.failure() => Err(cause),
        }
    }
}
