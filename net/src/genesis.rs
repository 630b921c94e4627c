//! Handing the genesis file to a node that joins.
//!
//! The joiner's hello has [`NO_INSTANCE`]. The listener admits it as it would a link, and answers
//! with the file's length as a `u64`, and then its bytes. The joiner checks them against its hash.

use std::fs::File;
use std::io::{self, Read};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use quorate_actors::{Channel, PROTOCOL_VERSION, to_bytes};
use quorate_core::{Digest, PublicKey};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::endpoint::{self, STREAM_WINDOW};
use crate::guests::GUEST_WINDOW;
use crate::handshake::{Control, Hello, NO_INSTANCE};
use crate::peer::PeerState;
use crate::refusal::Refusal;
use crate::tls;
use crate::{Cause, NetError, Resolver, SystemResolver};

const PIECE_BYTES: u64 = 256 << 10;
/// Either end gives up on a transfer that makes no progress for this long.
const STALL: Duration = Duration::from_secs(60);
/// Dials before a peer counts as unreachable. They go round the addresses of its name.
const ATTEMPTS: usize = 3;

/// Whom a joiner asks for what.
pub struct GenesisRequest<'a> {
    /// The seed of the joiner's key, which the peer must list unless it takes guests.
    pub seed: [u8; 32],
    /// The key that the peer must prove.
    pub key: PublicKey,
    /// Its `host:port`.
    pub address: &'a str,
    /// The hash of the genesis that is wanted.
    pub genesis: Digest,
    /// A longer file is refused before any of it is read.
    pub max_bytes: u64,
}

/// Why a genesis could not be fetched.
#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    /// The peer refused, was refused, or could not be reached.
    #[error("{detail}")]
    Refused {
        /// The kind of failure.
        cause: Cause,
        /// Its particulars, with any words of the peer escaped.
        detail: String,
    },
    /// This node could not open a socket.
    #[error(transparent)]
    Socket(#[from] NetError),
    /// The bytes could not be kept.
    #[error("cannot store it: {0}")]
    Store(io::Error),
}

impl From<Refusal> for FetchError {
    fn from(Refusal { cause, detail, .. }: Refusal) -> Self {
        Self::Refused { cause, detail }
    }
}

/// Fetches a peer's genesis file, and gives `store` each piece with the whole's length.
///
/// Nothing here ties the bytes to the hash: the caller parses and checks them.
pub async fn fetch_genesis(
    request: GenesisRequest<'_>,
    mut store: impl FnMut(&[u8], u64) -> io::Result<()>,
) -> Result<(), FetchError> {
    let unreachable = |detail| Refusal::new(Cause::Unreachable, detail);
    let found = SystemResolver.resolve(request.address).await;
    let addresses = found.map_err(|error| unreachable(format!("cannot look it up: {error}")))?;
    let mut failure = unreachable("the name has no address".to_owned()).into();
    for &address in addresses.iter().cycle().take(ATTEMPTS.max(addresses.len())) {
        let endpoint = match socket_for(address, &request.seed) {
            Ok(endpoint) => endpoint,
            Err(error) => {
                failure = error.into();
                continue;
            }
        };
        let connecting = endpoint.connect(address, tls::PROTOCOL_NAME);
        match connecting.map_err(|error| unreachable(error.to_string()))?.await {
            Ok(connection) => {
                let received = receive(&connection, &request, &mut store).await;
                Refusal::new(Cause::Closed, "the joiner is done").close(&connection);
                endpoint.wait_idle().await;
                return received;
            }
            Err(error) => failure = Refusal::from(error).into(),
        }
    }
    Err(failure)
}

fn socket_for(peer: SocketAddr, seed: &[u8; 32]) -> Result<quinn::Endpoint, NetError> {
    let any: IpAddr = match peer {
        SocketAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        SocketAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    endpoint::open_as((any, 0).into(), seed).map(|(_, opened)| opened.endpoint)
}

async fn receive(
    connection: &quinn::Connection,
    request: &GenesisRequest<'_>,
    store: &mut impl FnMut(&[u8], u64) -> io::Result<()>,
) -> Result<(), FetchError> {
    let key = tls::proven_key(connection).ok_or_else(Refusal::keyless)?;
    if key != request.key {
        return Err(Refusal::wrong_key(&request.key, &key).into());
    }
    connection.set_receive_window(STREAM_WINDOW.into());
    let hello =
        Hello { version: PROTOCOL_VERSION, genesis: request.genesis, instance: NO_INSTANCE };
    let mut control = unless_stalled(Control::open(connection)).await?;
    unless_stalled(control.write(&hello.to_bytes())).await?;
    let length = unless_stalled(control.read::<u64, 8>()).await?;
    if length > request.max_bytes {
        let detail = format!("it offers {length} bytes, and the limit is {}", request.max_bytes);
        return Err(Refusal::new(Cause::Malformed, detail).into());
    }
    let mut piece = Vec::new();
    for start in (0..length).step_by(PIECE_BYTES as usize) {
        piece.resize(PIECE_BYTES.min(length - start) as usize, 0);
        unless_stalled(control.read_exact(&mut piece)).await?;
        store(&piece, length).map_err(FetchError::Store)?;
    }
    Ok(())
}

/// Sends the file at `path`, and ends any earlier transfer to `peer`.
pub async fn serve(path: PathBuf, peer: Arc<PeerState>, mut control: Control) {
    let connection = control.connection.clone();
    connection.set_send_window(GUEST_WINDOW.into());
    if let Some(earlier) = peer.replace_transfer(&connection) {
        Refusal::new(Cause::Redundant, "this key has begun another transfer").close(&earlier);
    }
    match send(path, &peer, &mut control).await {
        Ok(()) if peer.guests.is_none() => tracing::info!(peer = ?peer.key, "sent the genesis"),
        Ok(()) => tracing::debug!(guest = ?peer.key, "sent the genesis"),
        Err(refusal) => {
            refusal.close(&connection);
            peer.log.write(format_args!("{:?}", peer.key), &refusal);
        }
    }
    // Closing first would throw away what the joiner has yet to read.
    let _ = timeout(STALL, connection.closed()).await;
    Refusal::new(Cause::Closed, "the transfer is over").close(&connection);
}

async fn send(path: PathBuf, peer: &PeerState, control: &mut Control) -> Result<(), Refusal> {
    let (mut file, length) = on_disk(move || {
        let file = File::open(path)?;
        let length = file.metadata()?.len();
        Ok((file, length))
    })
    .await?;
    control.write(&to_bytes(&length)).await?;
    for start in (0..length).step_by(PIECE_BYTES as usize) {
        let mut piece = vec![0; PIECE_BYTES.min(length - start) as usize];
        if let Some(guests) = &peer.guests {
            let _turn = guests.turn(Channel::Sync, 0).await;
            guests.charge(piece.len());
        }
        (file, piece) =
            on_disk(move || file.read_exact(&mut piece).map(|()| (file, piece))).await?;
        unless_stalled(control.write(&piece)).await?;
    }
    Ok(())
}

async fn on_disk<T: Send + 'static>(
    read: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T, Refusal> {
    let read = spawn_blocking(read).await.unwrap_or_else(|panic| Err(io::Error::other(panic)));
    read.map_err(|error| {
        Refusal::new(Cause::Busy, format!("the node cannot read its genesis file: {error}"))
    })
}

async fn unless_stalled<T>(step: impl Future<Output = Result<T, Refusal>>) -> Result<T, Refusal> {
    let stalled = |_| Err(Refusal::new(Cause::Unreachable, "the transfer has stalled"));
    timeout(STALL, step).await.unwrap_or_else(stalled)
}
