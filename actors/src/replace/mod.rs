//! Putting your own parts in the place of a node's. `docs/embedding.md` is the guide.
//!
//! Each call of [`Replace`] takes a function from the part's *seat* to the part. The seat has all
//! that the part may use, including the stock part, so a replacement may be a thin layer. The
//! function runs at each start of the actors, which start again after fetching a snapshot.
//!
//! No part is given the node's key. Payloads from a replaced actor are hashed and authenticated
//! again before Consensus sees them, so only a store that forgets can break agreement.

mod application;
mod fill;
mod inspector;
mod post;
mod seats;
mod services;
mod store;
mod switchboard;
mod transport;

use std::fmt;
use std::sync::Arc;

use actix::{Actor, Context, Handler, Message};
pub use application::{ApplicationSeat, Installed, Queries, Reading};
pub(crate) use inspector::{Inspector, InspectorWiring};
pub(crate) use post::Post;
use post::{Maker, maker};
pub use seats::{
    BlockSyncSeat, MempoolSeat, PacemakerSeat, RbcSeat, ToBlockSync, ToMempool, ToRbc,
};
pub use services::Services;
pub use store::{OpenStore, StoreSeat};
pub use switchboard::Switchboard;
pub use transport::{PeerAddress, TransportSeat};

use crate::messages::Paced;
use crate::{Fatal, Transport};

/// An actix actor that handles `M`. If it panics or stops, so does the node.
pub trait Part<M: Message>: Actor<Context = Context<Self>> + Handler<M> + Send {}

impl<M: Message, A: Actor<Context = Context<A>> + Handler<M> + Send> Part<M> for A {}

type MakeStore = dyn Fn(StoreSeat<'_>) -> Result<OpenStore, Fatal> + Send + Sync;
type MakeTransport = dyn Fn(TransportSeat<'_>) -> Result<Arc<dyn Transport>, Fatal> + Send + Sync;
type MakeApplication = dyn Fn(ApplicationSeat<'_>) -> Result<Installed, Fatal> + Send + Sync;

/// The parts that are not stock. [`Node::start`](crate::Node::start) seats the four actors; the
/// program around it opens the store, transport and application by the methods here.
#[derive(Clone, Default)]
pub struct Replacements {
    pub(crate) pacemaker: Option<Maker<PacemakerSeat, Paced>>,
    pub(crate) mempool: Option<Maker<MempoolSeat, ToMempool>>,
    pub(crate) rbc: Option<Maker<RbcSeat, ToRbc>>,
    pub(crate) block_sync: Option<Maker<BlockSyncSeat, ToBlockSync>>,
    store: Option<Arc<MakeStore>>,
    transport: Option<Arc<MakeTransport>>,
    application: Option<Arc<MakeApplication>>,
}

impl Replacements {
    /// The names of the parts that are replaced.
    pub fn names(&self) -> Vec<&'static str> {
        let parts = [
            ("pacemaker", self.pacemaker.is_some()),
            ("mempool", self.mempool.is_some()),
            ("rbc", self.rbc.is_some()),
            ("block sync", self.block_sync.is_some()),
            ("store", self.store.is_some()),
            ("transport", self.transport.is_some()),
            ("application", self.application.is_some()),
        ];
        parts.into_iter().filter_map(|(name, replaced)| replaced.then_some(name)).collect()
    }
}

impl fmt::Debug for Replacements {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.names().fmt(formatter)
    }
}

/// The calls that replace a part. A node's builder and the simulator's setup both have them.
pub trait Replace: Sized {
    /// Where the calls are kept.
    fn replacements(&mut self) -> &mut Replacements;

    /// Replaces the actor that decides when blocks are made and views given up.
    #[must_use]
    fn pacemaker<A: Part<Paced>>(
        mut self,
        make: impl Fn(PacemakerSeat) -> A + Send + Sync + 'static,
    ) -> Self {
        self.replacements().pacemaker = Some(maker("Pacemaker", make));
        self
    }

    /// Replaces the actor that holds pending transactions and orders them into payloads.
    #[must_use]
    fn mempool<A: Part<ToMempool>>(
        mut self,
        make: impl Fn(MempoolSeat) -> A + Send + Sync + 'static,
    ) -> Self {
        self.replacements().mempool = Some(maker("Mempool", make));
        self
    }

    /// Replaces the actor that fetches payloads which the mempool can't rebuild.
    #[must_use]
    fn rbc<A: Part<ToRbc>>(mut self, make: impl Fn(RbcSeat) -> A + Send + Sync + 'static) -> Self {
        self.replacements().rbc = Some(maker("Rbc", make));
        self
    }

    /// Replaces the actor that downloads and serves committed blocks.
    #[must_use]
    fn block_sync<A: Part<ToBlockSync>>(
        mut self,
        make: impl Fn(BlockSyncSeat) -> A + Send + Sync + 'static,
    ) -> Self {
        self.replacements().block_sync = Some(maker("BlockSync", make));
        self
    }

    /// Replaces the log. This is the one part that agreement rests on.
    #[must_use]
    fn store(
        mut self,
        open: impl Fn(StoreSeat<'_>) -> Result<OpenStore, Fatal> + Send + Sync + 'static,
    ) -> Self {
        self.replacements().store = Some(Arc::new(open));
        self
    }

    /// Replaces the links to peers. It is opened once, and outlives restarts of the actors.
    #[must_use]
    fn transport<T: Transport>(
        mut self,
        open: impl Fn(TransportSeat<'_>) -> Result<T, Fatal> + Send + Sync + 'static,
    ) -> Self {
        self.replacements().transport = Some(Arc::new(move |seat: TransportSeat<'_>| {
            open(seat).map(|transport| Arc::new(transport) as Arc<dyn Transport>)
        }));
        self
    }

    /// Replaces the state machine.
    #[must_use]
    fn application(
        mut self,
        open: impl Fn(ApplicationSeat<'_>) -> Result<Installed, Fatal> + Send + Sync + 'static,
    ) -> Self {
        self.replacements().application = Some(Arc::new(open));
        self
    }
}

impl Replace for Replacements {
    fn replacements(&mut self) -> &mut Self {
        self
    }
}
