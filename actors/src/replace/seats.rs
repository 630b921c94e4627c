//! What each replaceable actor hears, what it may say, and what it must do.

use std::sync::Arc;

use actix::{Context, Handler, Recipient};
use quorate_core::Anchor;

use super::Services;
use crate::block_sync::BlockSync;
use crate::mempool::Mempool;
use crate::messages::*;
use crate::rbc::Rbc;
use crate::{Clock, EpochInfo, Routing, Settings};

/// One enum of all that an actor hears, which the stock actor also takes.
macro_rules! hears {
    ($(#[doc = $doc:literal])+ $name:ident for $stock:ty {
        $($(#[doc = $duty:literal])+ $message:ident,)*
    }) => {
        $(#[doc = $doc])+
        #[allow(clippy::large_enum_variant, reason = "a mailbox boxes each message anyway")]
        pub enum $name { $($(#[doc = $duty])+ $message($message)),* }

        impl actix::Message for $name {
            type Result = ();
        }

        $(impl From<$message> for $name {
            fn from(message: $message) -> Self {
                Self::$message(message)
            }
        })*

        impl Handler<$name> for $stock {
            type Result = ();

            fn handle(&mut self, message: $name, context: &mut Context<Self>) {
                match message {
                    $($name::$message(it) => Handler::<$message>::handle(self, it, context)),*
                }
            }
        }
    };
}

/// A pacemaker's seat. It hears [`Paced`], first at the start and then at each change.
///
/// For the latest [`Pulse`](quorate_core::Pulse) it must ring `BlockDue(next_height)`, or this
/// node never proposes; `ViewTimeout` for `timed_view`, after a wait that grows until views
/// succeed; and `Repeat`, often while `busy`, since nothing else makes up for lost messages.
/// `Heartbeat(next_height)` asks for a block even without transactions.
pub struct PacemakerSeat {
    /// The node's configuration.
    pub settings: Settings,
    /// The time of day. Unlike the system's clock, this one works in the simulator.
    pub clock: Clock,
    /// The stock pacemaker.
    pub stock: Recipient<Paced>,
    /// Consensus. An alarm for a height or view that has passed does nothing.
    pub rang: Recipient<Rang>,
}

hears! {
    /// What a mempool hears. Its caller waits until a `reply` is sent.
    ToMempool for Mempool {
        /// Check, keep and spread these, and reply with a fate for each, in order.
        Submit,
        /// A peer's frame. Hold its permit until the frame is dealt with.
        Received,
        /// The same from a guest, which anyone can be.
        FromGuest,
        /// A peer whose link comes up may lack what is pending here.
        LinkChanged,
        /// An observer reaches the validators only through this peer.
        UpstreamChanged,
        /// Answers [`Screen`]. What it lists must not be proposed.
        Screened,
        /// Answer with [`Built`], with an empty payload if nothing fits. See [`Build::fill`].
        Build,
        /// Answer with [`PayloadReady`], or pass the header on in a [`Fetch`].
        Assemble,
        /// Stop assembling, and pass it on to Rbc.
        Forget,
        /// Drop the block's transactions, and route by the new routing.
        Applied,
        /// Drop it, and refuse it until it expires.
        Poisoned,
        /// Reply with what is known of it.
        AskPoolStatus,
        /// Reply with the count.
        AskPending,
        /// Reply for each lane that the mempool keeps figures of.
        AskLanes,
    }
}

/// A mempool's seat. It must bound what it keeps, and get each transaction that it accepts to
/// every validator.
pub struct MempoolSeat {
    /// The node, and the mempool's channel.
    pub node: Services,
    /// The last applied block.
    pub applied: Anchor,
    /// The routing that follows it.
    pub routing: Arc<dyn Routing>,
    /// The stock mempool. It numbers its own [`Screen`]s, so only one of the two may screen.
    pub stock: Recipient<ToMempool>,
    /// Executor, which knows what has run. A payload that repeats a transaction is invalid.
    pub screen: Recipient<Screen>,
    /// Consensus, whose timers run only while it believes that something is pending.
    pub pending_changed: Recipient<PendingChanged>,
    /// Consensus. Forged and malformed transactions are taken out on the way.
    pub built: Recipient<Built>,
    /// Consensus. Any verdict on signatures is ignored.
    pub payload_ready: Recipient<PayloadReady>,
    /// Rbc, which then answers Consensus itself.
    pub fetch: Recipient<Fetch>,
    /// Rbc.
    pub forget: Recipient<Forget>,
}

hears! {
    /// What a reliable broadcast hears.
    ToRbc for Rbc {
        /// Keep trying until the payload is sent in a [`PayloadReady`], or forgotten.
        Fetch,
        /// Stop fetching.
        Forget,
        /// A peer's frame. Hold its permit until the frame is dealt with.
        Received,
        /// Whom it can ask.
        LinkChanged,
        /// The validators from now on.
        EpochBegun,
        /// This block's payload is now in the archive.
        Applied,
        /// Reply with its sessions.
        AskBroadcast,
    }
}

/// A reliable broadcast's seat. It must get any payload that one honest peer holds, and serve
/// those that this node holds.
pub struct RbcSeat {
    /// The node, and the channel for payloads.
    pub node: Services,
    /// The epoch at the start.
    pub epoch: Arc<EpochInfo>,
    /// The stock broadcast.
    pub stock: Recipient<ToRbc>,
    /// Consensus. A payload that is not the header's is dropped, and any verdict is ignored.
    pub payload_ready: Recipient<PayloadReady>,
    /// Consensus, which has the payloads that are not yet in the archive.
    pub find_payload: Recipient<FindPayload>,
    /// Consensus.
    pub ask_status: Recipient<AskStatus>,
}

hears! {
    /// What block sync hears.
    ToBlockSync for BlockSync {
        /// If the peer is more than 8 blocks ahead, get the blocks and send [`Segment`]s.
        PeerHeight,
        /// Whom it can ask.
        LinkChanged,
        /// Segments may now reach 8 blocks above this one.
        Applied,
        /// Get those blocks elsewhere.
        SegmentRefused,
        /// A peer's frame. Pass on those that are not your own: snapshots and relay signatures
        /// share the channel.
        Received,
        /// The same from a guest.
        FromGuest,
        /// Pass it on: the stock actor answers on the channel of consensus.
        Serve,
        /// Reply with its progress, or pass it on.
        AskSync,
        /// Pass it on.
        AskStatus,
    }
}

/// Block sync's seat. It must bring the node to within 8 blocks of its peers, and serve theirs.
pub struct BlockSyncSeat {
    /// The node, and the channel for blocks.
    pub node: Services,
    /// The last applied block.
    pub applied: Anchor,
    /// The stock actor.
    pub stock: Recipient<ToBlockSync>,
    /// Consensus, which checks the certificate, the chain of hashes and each payload. Send the
    /// next epoch's segments only once this one's last block is applied.
    pub segment: Recipient<Segment>,
    /// Consensus.
    pub ask_status: Recipient<AskStatus>,
}
