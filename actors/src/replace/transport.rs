//! The transport's seat.

use std::sync::Arc;

use quorate_core::PublicKey;
use tokio::sync::watch;

use super::Replacements;
use crate::{Fatal, Inbox, Transport};

/// A node to keep a link to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PeerAddress {
    /// The key that it must prove.
    pub key: PublicKey,
    /// Its `host:port`, or `None` if it dials this node.
    pub address: Option<String>,
}

type OpenStock<'a> = Box<dyn FnOnce(Arc<dyn Inbox>) -> Result<Arc<dyn Transport>, Fatal> + 'a>;

/// A transport's seat. [`Transport`] and [`Inbox`] give its duties, and it must authenticate each
/// peer's key. Votes and proposals are signed, so a false sender can't fork the chain; the answers
/// that a linearizable read waits for are not, so it can make such a read stale.
pub struct TransportSeat<'a> {
    /// This node's key.
    pub me: PublicKey,
    /// Where frames and changes of links go.
    pub inbox: Arc<dyn Inbox>,
    /// Whom to link to. It changes with the validators, and closes when the node has stopped.
    pub peers: watch::Receiver<Vec<PeerAddress>>,
    stock: OpenStock<'a>,
}

impl TransportSeat<'_> {
    /// Opens the stock transport, for a layer over it: QUIC in a node, and the simulated network in
    /// the simulator. It delivers to `inbox`.
    pub fn stock(self, inbox: Arc<dyn Inbox>) -> Result<Arc<dyn Transport>, Fatal> {
        (self.stock)(inbox)
    }
}

impl Replacements {
    /// Whether the transport is replaced.
    pub fn has_transport(&self) -> bool {
        self.transport.is_some()
    }

    /// Opens the transport, which is to deliver to `inbox`.
    pub fn open_transport(
        &self,
        me: PublicKey,
        inbox: Arc<dyn Inbox>,
        peers: watch::Receiver<Vec<PeerAddress>>,
        stock: impl FnOnce(Arc<dyn Inbox>) -> Result<Arc<dyn Transport>, Fatal>,
    ) -> Result<Arc<dyn Transport>, Fatal> {
        match &self.transport {
            Some(open) => open(TransportSeat { me, inbox, peers, stock: Box::new(stock) }),
            None => stock(inbox),
        }
    }
}
