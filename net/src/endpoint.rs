//! The UDP socket and QUIC's settings.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::sync::{Arc, Weak};
use std::time::Duration;

use quinn::crypto::{CryptoError, HmacKey};
use quinn::{
    AsyncUdpSocket, ClientConfig, Endpoint, EndpointConfig, MtuDiscoveryConfig, Runtime,
    ServerConfig, TokioRuntime, TransportConfig, VarInt,
};
use quinn_proto::RandomConnectionIdGenerator;
use quorate_actors::Channel;
use quorate_core::{Digest, Domain, Ed25519, PublicKey, Scheme};
use socket2::{Socket, Type};

use crate::NetError;
use crate::accept::MAX_PENDING_HANDSHAKES;
use crate::tls::Tls;

/// Unread bytes that a peer may send on one channel: 1 Gbit/s for 130 ms.
pub const STREAM_WINDOW: u32 = 16 << 20;
/// Unread bytes that a peer may send in all. It is more than the channels can use together, so a
/// stalled channel never takes the credit of another.
pub const LINK_WINDOW: u32 = (Channel::ALL.len() as u32 + 1) * STREAM_WINDOW;
/// Unread bytes that a connection may send before it is admitted.
const HANDSHAKE_WINDOW: u32 = 64 << 10;
/// Unacknowledged bytes held for a peer. One that keeps to [`STREAM_WINDOW`] cannot reach it, even
/// though quinn counts a partly acknowledged chunk in full.
const SEND_WINDOW: u64 = 2 * LINK_WINDOW as u64;

/// A silent link is pinged after this long, and given up if [`IDLE_TIMEOUT_MS`] more pass.
const KEEP_ALIVE: Duration = Duration::from_millis(750);
const IDLE_TIMEOUT_MS: u32 = 2500;
/// It sets how soon an unanswered dial is repeated: after 0.3, 0.9 and 2.1 s.
const INITIAL_RTT: Duration = Duration::from_millis(100);
/// quinn sends ten datagrams in one system call, which cannot carry more than 64 KiB.
const MAX_DATAGRAM_BYTES: u16 = 6000;
/// A burst of loss can look like a path that shrank, so small datagrams must not last long.
const MTU_RETRY: Duration = Duration::from_secs(3);
const SOCKET_BUFFER_BYTES: usize = 8 << 20;
const CONNECTION_ID_BYTES: usize = 8;

/// An endpoint that listens and dials on one socket.
pub struct Opened {
    pub endpoint: Endpoint,
    pub address: SocketAddr,
    /// Gone once the port is free again.
    pub socket: Weak<dyn AsyncUdpSocket>,
}

/// Opens an endpoint that proves the key of `seed`, and gives that key too.
pub fn open_as(listen: SocketAddr, seed: &[u8; 32]) -> Result<(PublicKey, Opened), NetError> {
    let key = Ed25519::from_seed(*seed).ok_or(NetError::ZeroSeed)?.public_key();
    let tls = Tls::new(seed, &key).map_err(|error| NetError::Tls(error.to_string()))?;
    let opened = open(listen, seed, tls);
    Ok((key, opened.map_err(|error| NetError::Listen { address: listen, error })?))
}

/// Opens an endpoint on the current tokio runtime.
pub fn open(listen: SocketAddr, seed: &[u8; 32], tls: Tls) -> io::Result<Opened> {
    let socket = TokioRuntime.wrap_udp_socket(bind(listen)?)?;
    let address = socket.local_addr()?;
    let transport = Arc::new(transport());

    let mut config = EndpointConfig::new(Arc::new(ResetKey::new(seed, address)));
    config.max_udp_payload_size(MAX_DATAGRAM_BYTES).map_err(io::Error::other)?;
    // The default generator ignores ids from before a restart, which must be answered by a reset.
    config.cid_generator(|| Box::new(RandomConnectionIdGenerator::new(CONNECTION_ID_BYTES)));

    let mut server = ServerConfig::with_crypto(tls.server);
    server
        .transport_config(transport.clone())
        .max_incoming(MAX_PENDING_HANDSHAKES)
        .incoming_buffer_size(HANDSHAKE_WINDOW.into());
    let mut client = ClientConfig::new(tls.client);
    client.transport_config(transport);

    let released = Arc::downgrade(&socket);
    let mut endpoint =
        Endpoint::new_with_abstract_socket(config, Some(server), socket, Arc::new(TokioRuntime))?;
    endpoint.set_default_client_config(client);
    Ok(Opened { endpoint, address, socket: released })
}

fn bind(address: SocketAddr) -> io::Result<UdpSocket> {
    let socket = Socket::new(socket2::Domain::for_address(address), Type::DGRAM, None)?;
    if address.is_ipv6()
        && let Err(error) = socket.set_only_v6(false)
    {
        tracing::warn!(%error, "this socket cannot reach IPv4 peers");
    }
    // Linux lowers a size that is too large; other systems refuse it.
    for set_size in [Socket::set_recv_buffer_size, Socket::set_send_buffer_size] {
        (0..6).any(|halvings| set_size(&socket, SOCKET_BUFFER_BYTES >> halvings).is_ok());
    }
    let granted = socket.recv_buffer_size()?;
    if granted < SOCKET_BUFFER_BYTES / 4 {
        tracing::info!(
            granted,
            "the UDP buffers are small, which slows bulk transfers; on Linux, raise \
             net.core.rmem_max and net.core.wmem_max to {SOCKET_BUFFER_BYTES}"
        );
    }
    socket.bind(&address.into())?;
    Ok(socket.into())
}

fn transport() -> TransportConfig {
    let mut mtu = MtuDiscoveryConfig::default();
    mtu.upper_bound(MAX_DATAGRAM_BYTES).black_hole_cooldown(MTU_RETRY);

    let mut transport = TransportConfig::default();
    transport
        .max_concurrent_bidi_streams(1u32.into())
        .max_concurrent_uni_streams((Channel::ALL.len() as u32).into())
        .datagram_receive_buffer_size(None)
        .stream_receive_window(STREAM_WINDOW.into())
        .receive_window(HANDSHAKE_WINDOW.into())
        .send_window(SEND_WINDOW)
        .keep_alive_interval(Some(KEEP_ALIVE))
        .max_idle_timeout(Some(VarInt::from_u32(IDLE_TIMEOUT_MS).into()))
        .initial_rtt(INITIAL_RTT)
        .mtu_discovery_config(Some(mtu));
    transport
}

/// Makes QUIC's stateless-reset tokens. It is the same after a restart, so the new process can tell
/// peers that their connections to the old one are dead.
struct ResetKey(Digest);

impl ResetKey {
    const DOMAIN: Domain = Domain::new("quorate stateless reset");

    fn new(seed: &[u8; 32], address: SocketAddr) -> Self {
        Self(Self::DOMAIN.hash(&(seed, address.to_string().as_bytes())))
    }

    fn token(&self, data: &[u8]) -> Digest {
        Self::DOMAIN.hash(&(self.0, data))
    }
}

impl HmacKey for ResetKey {
    fn sign(&self, data: &[u8], signature: &mut [u8]) {
        signature.copy_from_slice(&self.token(data).0);
    }

    fn signature_len(&self) -> usize {
        size_of::<Digest>()
    }

    fn verify(&self, data: &[u8], signature: &[u8]) -> Result<(), CryptoError> {
        // Comparing hashes keeps the time taken from giving the token away.
        (Digest::of(&self.token(data).0) == Digest::of(signature)).then_some(()).ok_or(CryptoError)
    }
}
