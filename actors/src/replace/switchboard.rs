//! Lets the actors start again behind links that stay up.

use std::collections::BTreeSet;
use std::sync::{Arc, PoisonError, RwLock};

use quorate_core::PublicKey;

use crate::{Channel, Inbound, Inbox};

/// An inbox that passes everything on to the latest one that was plugged in.
#[derive(Default)]
pub struct Switchboard(RwLock<Lines>);

#[derive(Default)]
struct Lines {
    inbox: Option<Arc<dyn Inbox>>,
    /// Bounded by the network's peers.
    linked: BTreeSet<PublicKey>,
}

impl Switchboard {
    /// Also tells `inbox` of the links that are up.
    pub fn plug(&self, inbox: Arc<dyn Inbox>) {
        let mut lines = self.0.write().unwrap_or_else(PoisonError::into_inner);
        lines.linked.iter().for_each(|peer| inbox.link(*peer, true));
        lines.inbox = Some(inbox);
    }

    /// Lets go of the inbox. Frames are lost until the next is plugged in.
    pub fn unplug(&self) {
        self.0.write().unwrap_or_else(PoisonError::into_inner).inbox = None;
    }
}

impl Inbox for Switchboard {
    fn deliver(&self, channel: Channel, inbound: Inbound) {
        if let Some(inbox) = &self.0.read().unwrap_or_else(PoisonError::into_inner).inbox {
            inbox.deliver(channel, inbound);
        }
    }

    fn link(&self, peer: PublicKey, up: bool) {
        let mut lines = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if up {
            lines.linked.insert(peer);
        } else {
            lines.linked.remove(&peer);
        }
        lines.inbox.iter().for_each(|inbox| inbox.link(peer, up));
    }
}
