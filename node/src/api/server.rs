//! Accepts connections, and bounds their number and idle time.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use anyhow::{Context, anyhow};
use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, getrlimit};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::time::timeout;

use super::gate::Gate;
use super::hosts::Hosts;
use super::hydration::WaitingRoom;
use super::tls::Tls;
use super::{Api, Backend, routes};
use crate::home::{ApiConfig, Config};

/// How long a closing connection still reads. Closing a socket with unread bytes resets it, and
/// a client that was refused in the middle of its body would lose the reply that says why.
const LINGER: Duration = Duration::from_secs(2);
/// How long a stopping node lets replies finish.
const DRAIN: Duration = Duration::from_secs(1);
/// How often the certificate's files are looked at for a renewal.
const RENEWAL_PAUSE: Duration = Duration::from_secs(2);
/// The most bytes of a request's line and headers. More get a bare 431.
const MAX_HEAD_BYTES: usize = 32 << 10;

/// The API's listener. It answers 503 until [`Server::serve`], and stops when it is dropped.
pub(crate) struct Server {
    address: SocketAddr,
    connections: Arc<Connections>,
    stopping: watch::Sender<bool>,
    /// Ends the waits and streams of the present backend.
    pausing: watch::Sender<bool>,
}

struct Connections {
    config: ApiConfig,
    gate: Arc<Gate>,
    waiting_room: Arc<WaitingRoom>,
    tls: Option<Tls>,
    router: RwLock<Router>,
    /// One permit for each connection that may be open. Without one, none is accepted.
    slots: Arc<Semaphore>,
    slot_count: usize,
    stopping: watch::Receiver<bool>,
}

impl Server {
    pub async fn bind(home: &Path, config: &Config) -> anyhow::Result<Self> {
        let (config, gate) = (config.api.clone(), Gate::new(config));
        config.check_exposure().context("api.listen")?;
        let (listen, tls) = (config.listen, Tls::load(&config, home)?);
        let listener = TcpListener::bind(listen).await.map_err(|cause| {
            anyhow!(
                "api.listen: cannot listen on TCP address {listen}: {cause}; free it, or choose \
                 another"
            )
        })?;
        let address = listener.local_addr()?;
        let slot_count = connection_limit(config.max_connections);
        let stopping = watch::Sender::new(false);
        let connections = Arc::new(Connections {
            waiting_room: WaitingRoom::new(&config)?,
            config,
            router: gate.guard(routes::starting()).into(),
            gate,
            tls,
            slots: Arc::new(Semaphore::new(slot_count)),
            slot_count,
            stopping: stopping.subscribe(),
        });
        tokio::spawn(connections.clone().accept(listener));
        Ok(Self { address, connections, stopping, pausing: watch::Sender::default() })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self) -> String {
        let scheme = if self.connections.tls.is_some() { "https" } else { "http" };
        format!("{scheme}://{}", self.address)
    }

    /// Answers from `backend`, on connections that are open already too.
    pub fn serve(&mut self, backend: Arc<Backend>) {
        self.pausing = watch::Sender::new(false);
        let api = Api::start(backend, self.connections.config.clone(), self.pausing.subscribe());
        self.route_by(routes::running(api));
        self.connections.waiting_room.set_open(true);
    }

    /// Lets go of the backend, and answers 503 until the next.
    pub fn pause(&self) {
        self.connections.waiting_room.set_open(false);
        self.route_by(routes::starting());
        self.pausing.send_replace(true);
    }

    fn route_by(&self, router: Router) {
        let router = self.connections.gate.guard(router);
        *self.connections.router.write().unwrap_or_else(PoisonError::into_inner) = router;
    }

    /// Frees the port, ends waits and streams, and gives replies a moment to leave.
    pub async fn stop(self) {
        self.pausing.send_replace(true);
        self.stopping.send_replace(true);
        let Connections { slots, slot_count, .. } = &*self.connections;
        let _ = timeout(DRAIN, slots.acquire_many(*slot_count as u32)).await;
    }
}

/// Leaves half of the process's files to storage, where a failed open would stop the node.
fn connection_limit(configured: usize) -> usize {
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let limit = configured.min((files / 2).try_into().unwrap_or(usize::MAX));
    if limit < configured {
        tracing::warn!(
            "the API takes {limit} connections, not api.max_connections = {configured}, because \
             the process may open only {files} files; raise `ulimit -n`"
        );
    }
    limit
}

impl Connections {
    async fn stopped(&self) {
        let _ = self.stopping.clone().wait_for(|stopping| *stopping).await;
    }

    async fn accept(self: Arc<Self>, mut listener: TcpListener) {
        let hosts = Hosts::new(self.config.max_connections_per_address);
        let accept_all = async {
            while let Ok(slot) = self.slots.clone().acquire_owned().await {
                // Unlike the listener's own method, this one retries after errors.
                let (stream, client) = Listener::accept(&mut listener).await;
                let Some(counted) = hosts.admit(client.ip()) else { continue };
                let connections = self.clone();
                tokio::spawn(async move {
                    connections.open(stream).await;
                    drop((counted, slot));
                });
            }
        };
        tokio::select! {
            () = accept_all => {}
            () = self.follow_renewals(), if self.tls.is_some() => {}
            () = self.stopped() => {}
        }
    }

    async fn follow_renewals(self: &Arc<Self>) {
        loop {
            tokio::time::sleep(RENEWAL_PAUSE).await;
            let connections = self.clone();
            let refresh = move || connections.tls.iter().for_each(Tls::refresh);
            let _ = tokio::task::spawn_blocking(refresh).await;
        }
    }

    fn patience(&self) -> Duration {
        Duration::from_millis(self.config.request_timeout_ms)
    }

    async fn open(&self, stream: TcpStream) {
        let patience = self.patience();
        // These fail only on a socket that is closed already, which the first read then finds.
        let _ = stream.set_nodelay(true);
        // A client that stops reading would otherwise hold its reply and its slot for ever.
        #[cfg(target_os = "linux")]
        let _ = socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(patience));

        let Some(tls) = &self.tls else { return self.converse(stream).await };
        let handshake = tokio::select! {
            handshake = timeout(patience, tls.acceptor().accept(stream)) => handshake,
            () = self.stopped() => return,
        };
        match handshake.unwrap_or_else(|late| Err(late.into())) {
            Ok(stream) => self.converse(stream).await,
            Err(cause) => tracing::debug!("a TLS handshake with the API failed: {cause}"),
        }
    }

    async fn converse(&self, mut stream: impl AsyncRead + AsyncWrite + Unpin) {
        let service = service_fn(|mut request| async move {
            self.waiting_room.admit(&mut request).await;
            let router = self.router.read().unwrap_or_else(PoisonError::into_inner).clone();
            TowerToHyperService::new(router).call(request).await
        });
        let ended = {
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(self.patience());
            http.max_header_size(MAX_HEAD_BYTES);
            let mut connection =
                std::pin::pin!(http.serve_connection(TokioIo::new(&mut stream), service));
            tokio::select! {
                ended = connection.as_mut() => ended,
                () = self.stopped() => {
                    connection.as_mut().graceful_shutdown();
                    let _ = timeout(DRAIN, connection).await;
                    return;
                }
            }
        };
        match ended {
            Ok(()) => {
                let _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
            }
            Err(cause) => tracing::debug!("an API connection ended: {cause}"),
        }
    }
}
