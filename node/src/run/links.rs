//! The node's transport, which is QUIC unless it is replaced.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use quorate_actors::replace::{PeerAddress, Replacements, Switchboard};
use quorate_actors::{Fatal, Inbox, Transport};
use quorate_net::{NetConfig, NetStats, Network, PeerLimits};
use tokio::sync::watch;

use crate::home::{GENESIS_FILE, Home, PeerConfig};

/// A transport, and its list of peers.
#[derive(Clone)]
pub(crate) struct Links {
    pub(super) transport: Arc<dyn Transport>,
    /// With where it delivers, which may be a replacement's layer.
    quic: Option<(Network, Arc<dyn Inbox>)>,
    is_stock: bool,
    peers: watch::Sender<Vec<PeerAddress>>,
    switchboard: Arc<Switchboard>,
}

fn addresses(peers: Vec<PeerConfig>) -> Vec<PeerAddress> {
    peers.into_iter().map(|PeerConfig { key, address }| PeerAddress { key, address }).collect()
}

impl Links {
    pub(super) fn open(home: &Home, parts: &Replacements) -> Result<Self> {
        let peers = watch::Sender::new(addresses(home.peers()));
        let (switchboard, mut quic) = (Arc::new(Switchboard::default()), None);
        let bind = |inbox| {
            let network = Network::bind(NetConfig {
                listen: home.config.network.listen,
                seed: home.key.seed(),
                genesis: home.genesis.hash(),
                peers: peers.borrow().clone(),
                limits: PeerLimits::default(),
            });
            let network = network.context("network.listen");
            let network = network.map_err(|cause| Fatal(format!("{cause:#}")))?;
            network.serve_genesis(home.dir().join(GENESIS_FILE));
            quic = Some((network.clone(), inbox));
            Ok(Arc::new(network) as Arc<dyn Transport>)
        };
        let me = home.key.public_key();
        let transport = parts.open_transport(me, switchboard.clone(), peers.subscribe(), bind)?;
        Ok(Self { transport, quic, is_stock: !parts.has_transport(), peers, switchboard })
    }

    fn quic(&self) -> Option<&Network> {
        self.quic.as_ref().map(|(network, _)| network)
    }

    /// The links that guests may use. Their frames would pass a replacement by.
    pub(super) fn for_guests(&self) -> Option<&Network> {
        self.quic().filter(|_| self.is_stock)
    }

    pub(super) fn quic_address(&self) -> Option<SocketAddr> {
        self.quic().map(Network::local_address)
    }

    /// Delivers to `inbox` from now on.
    pub(super) fn deliver_to(&self, inbox: Arc<dyn Inbox>) {
        self.switchboard.plug(inbox);
        self.quic.iter().for_each(|(network, inbox)| network.start(inbox.clone()));
    }

    pub(super) fn set_peers(&self, peers: Vec<PeerConfig>) {
        let peers = addresses(peers);
        self.quic().inspect(|network| network.set_peers(peers.clone()));
        self.peers.send_replace(peers);
    }

    /// QUIC's figures. Another transport has none.
    pub fn stats(&self) -> NetStats {
        self.quic().map(Network::stats).unwrap_or_default()
    }

    pub(super) async fn close(&self) {
        self.switchboard.unplug();
        if let Some(network) = self.quic() {
            network.close().await;
        }
    }
}
