//! Hands what the transport delivers to the actor that owns its channel.

use std::sync::Arc;

use actix::Recipient;
use quorate_core::PublicKey;

use crate::messages::{FromGuest, LinkChanged, Received};
use crate::replace::{ToBlockSync, ToMempool};
use crate::snapshot::Joining;
use crate::{Channel, Inbound, Inbox};

pub(crate) struct Router {
    pub consensus: (Recipient<Received>, Recipient<LinkChanged>),
    pub rbc: (Recipient<Received>, Recipient<LinkChanged>),
    pub mempool: (Recipient<Received>, Recipient<LinkChanged>),
    pub block_sync: (Recipient<Received>, Recipient<LinkChanged>),
    pub joiner: Recipient<LinkChanged>,
    pub joining: Arc<Joining>,
}

impl Router {
    fn owner(&self, channel: Channel) -> &(Recipient<Received>, Recipient<LinkChanged>) {
        match channel {
            Channel::Consensus => &self.consensus,
            Channel::Payload => &self.rbc,
            Channel::Mempool => &self.mempool,
            Channel::Sync => &self.block_sync,
        }
    }
}

impl Inbox for Router {
    fn deliver(&self, channel: Channel, inbound: Inbound) {
        if channel != Channel::Consensus || !self.joining.is_deaf() {
            self.owner(channel).0.do_send(Received { inbound });
        }
    }

    fn link(&self, peer: PublicKey, up: bool) {
        self.joiner.do_send(LinkChanged { peer, up });
        // Consensus is last, so that the others know of a link before it acts on one.
        for channel in Channel::ALL.into_iter().rev() {
            self.owner(channel).1.do_send(LinkChanged { peer, up });
        }
    }
}

pub(crate) struct GuestRouter {
    pub mempool: Recipient<ToMempool>,
    pub block_sync: Recipient<ToBlockSync>,
}

impl Inbox for GuestRouter {
    fn deliver(&self, channel: Channel, inbound: Inbound) {
        match channel {
            Channel::Mempool => self.mempool.do_send(FromGuest { inbound }.into()),
            Channel::Sync => self.block_sync.do_send(FromGuest { inbound }.into()),
            Channel::Consensus | Channel::Payload => {}
        }
    }

    /// A guest is only ever answered, so no actor keeps track of its link.
    fn link(&self, _: PublicKey, _: bool) {}
}
