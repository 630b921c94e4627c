//! Lets guests in, for as long as the chain has nothing that they may not read.

use std::sync::Arc;

use quorate_actors::replace::Switchboard;
use quorate_actors::{Channel, Fatal, Inbound, Inbox};
use quorate_core::PublicKey;
use quorate_ledger::{LedgerReader, Visibility};

use crate::api::Backend;
use crate::home::GuestsConfig;

/// Opens the network to guests at once, and closes it to them when a dataspace is restricted:
/// blocks and snapshots hold it in the clear. The future lasts as long as the actors.
pub(super) fn admit<'a>(
    config: &GuestsConfig,
    backend: &'a Backend,
    switchboard: &Arc<Switchboard>,
) -> impl Future<Output = Fatal> + use<'a> {
    let guarded =
        backend.ledger.as_ref().filter(|_| config.max_links > 0 && !config.see_restricted);
    let network = backend.network.for_guests();
    if let Some(limits) = config.limits().filter(|_| !guarded.is_some_and(has_secrets))
        && let Some(network) = network
    {
        let inbox = backend.node.guest_inbox();
        switchboard.plug(Arc::new(Gate { inbox, guarded: guarded.cloned() }));
        network.admit_guests(limits, switchboard.clone());
    }
    async move {
        if let Some((ledger, network)) = guarded.zip(network)
            && backend.node.tip().wait_for(|_| has_secrets(ledger)).await.is_ok()
        {
            network.turn_guests_away();
            tracing::warn!(
                "guests are turned away, since they could read this chain's restricted \
                 dataspaces; list them as [[peers]], or set guests.see_restricted"
            );
        }
        backend.node.failure().await
    }
}

fn has_secrets(ledger: &LedgerReader) -> bool {
    let catalog = ledger.catalog();
    let live = catalog.lanes.iter().map(|lane| lane.visibility);
    live.chain(catalog.retired.iter().map(|lane| lane.visibility))
        .any(|visibility| visibility == Visibility::Restricted)
}

/// Holds back guests' frames from the block that restricts a dataspace on, before their links end.
struct Gate {
    inbox: Arc<dyn Inbox>,
    guarded: Option<LedgerReader>,
}

impl Inbox for Gate {
    fn deliver(&self, channel: Channel, inbound: Inbound) {
        if !self.guarded.as_ref().is_some_and(has_secrets) {
            self.inbox.deliver(channel, inbound);
        }
    }

    fn link(&self, peer: PublicKey, up: bool) {
        self.inbox.link(peer, up);
    }
}
