//! A node on loopback, and a plain HTTP client of it.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use quorate::home::{
    ApplicationKind, Config, Genesis, GenesisAccount, GenesisValidator, Home, SecretKey,
};
use quorate::run::{BoundNode, RunOptions};
use quorate_actors::{Limits, system_time_ms};
use quorate_ledger::{Instruction, Signer, sign_transaction};
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::TempDir;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::description;

pub const CHAIN: &str = "api-test";
/// The seed byte of the one account in genesis.
pub const FUNDED: u8 = 100;
pub const BALANCE: u64 = u64::MAX - 1;
const DEADLINE: Duration = Duration::from_secs(60);

pub fn key(number: u8) -> SecretKey {
    SecretKey::from_seed([number; 32]).unwrap()
}

pub fn put(key: &str, value: impl Into<Vec<u8>>) -> Instruction {
    Instruction::Put { key: key.to_owned(), value: value.into(), if_version: None }
}

pub fn transfer(to: u8, amount: u64) -> Instruction {
    Instruction::Transfer { to: key(to).public_key(), amount }
}

pub fn sign_as(signer: u8, chain: &str, expiry_ms: u64, instruction: Instruction) -> Vec<u8> {
    static NONCE: AtomicU64 = AtomicU64::new(0);
    let (signer, nonce) =
        (Signer::from_seed([signer; 32]).unwrap(), NONCE.fetch_add(1, Ordering::Relaxed));
    sign_transaction(&signer, &chain.parse().unwrap(), expiry_ms, nonce, &[instruction])
}

pub fn soon() -> u64 {
    system_time_ms() + 200_000
}

pub fn sign(instruction: Instruction) -> Vec<u8> {
    sign_as(FUNDED, CHAIN, soon(), instruction)
}

pub fn forged(instruction: Instruction) -> Vec<u8> {
    let mut bytes = sign(instruction);
    *bytes.iter_mut().nth_back(20).unwrap() ^= 1;
    bytes
}

/// Fails the test if `work` hangs.
pub async fn in_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(DEADLINE, work).await.expect("the deadline passed")
}

pub async fn eventually(holds: impl AsyncFn() -> bool) {
    in_time(async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    })
    .await
}

/// The home of validator 1 of `validators`. The others never run, so two have no quorum.
pub fn home(
    application: ApplicationKind,
    validators: u8,
    adjust: impl FnOnce(&mut Config),
) -> TempDir {
    home_with_limits(application, validators, Limits::default(), adjust)
}

pub fn home_with_limits(
    application: ApplicationKind,
    validators: u8,
    limits: Limits,
    adjust: impl FnOnce(&mut Config),
) -> TempDir {
    let mut genesis = Genesis::new(CHAIN.parse().unwrap(), 1_000, application);
    genesis.limits = limits;
    let validator = |number| GenesisValidator::new(key(number).public_key(), None);
    genesis.validators = (1..=validators).map(validator).collect();
    if application == ApplicationKind::Ledger {
        genesis.accounts.push(GenesisAccount::new(key(FUNDED).public_key(), BALANCE));
    }
    (1..=validators).for_each(|number| genesis.sign(&key(number)).unwrap());
    let mut config = Config::default();
    config.network.listen = "127.0.0.1:0".parse().unwrap();
    config.api.listen = config.network.listen;
    adjust(&mut config);
    let dir = tempfile::tempdir().unwrap();
    Home::init(dir.path(), config, genesis, key(1)).unwrap();
    dir
}

pub struct TestNode {
    pub address: SocketAddr,
    pub genesis: Genesis,
    http: reqwest::Client,
    stop: oneshot::Sender<()>,
    running: JoinHandle<anyhow::Result<()>>,
    dir: TempDir,
}

impl TestNode {
    /// The only validator of a ledger, once it is ready.
    pub async fn ledger() -> Self {
        Self::alone(ApplicationKind::Ledger, |_| {}).await
    }

    /// The only validator, once it is ready.
    pub async fn alone(application: ApplicationKind, adjust: impl FnOnce(&mut Config)) -> Self {
        let node = Self::start(home(application, 1, adjust)).await;
        eventually(async || node.get("/readyz").await.status == 200).await;
        node
    }

    /// A validator that takes transactions in and can commit none.
    pub async fn stuck(application: ApplicationKind, adjust: impl FnOnce(&mut Config)) -> Self {
        Self::start(home(application, 2, adjust)).await
    }

    pub async fn start(dir: TempDir) -> Self {
        let home = Home::load(dir.path()).unwrap();
        let genesis = home.genesis.clone();
        let bound = BoundNode::bind(home).await.unwrap();
        let address = bound.api_address();
        let (stop, stopped) = oneshot::channel();
        let running = tokio::spawn(bound.run(RunOptions::default(), async { drop(stopped.await) }));
        let http =
            quorate::client::plain_http().no_proxy().pool_max_idle_per_host(0).build().unwrap();
        let mut node = Self { address, genesis, http, stop, running, dir };
        while node.get("/openapi.json").await.status != 200 {
            let ended = tokio::time::timeout(Duration::from_millis(10), &mut node.running).await;
            assert!(ended.is_err(), "the node did not start: {ended:?}");
        }
        node
    }

    /// Stops cleanly, and gives the home back.
    pub async fn stop(self) -> TempDir {
        self.stop.send(()).unwrap();
        in_time(self.running).await.unwrap().unwrap();
        self.dir
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("http://{}{path}", self.address))
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::GET, path)).await
    }

    pub fn post(&self, path: &str, body: Vec<u8>) -> impl Future<Output = Reply> + use<> {
        Reply::to(self.request(Method::POST, path).body(body))
    }

    /// Returns the height.
    pub async fn commit(&self, instruction: Instruction) -> u64 {
        let reply = self.post("/v1/transactions?wait=commit", sign(instruction)).await.ok();
        assert_eq!(reply["receipt"]["success"], true, "{reply}");
        reply["height"].as_u64().unwrap()
    }

    pub async fn metric(&self, name: &str) -> f64 {
        let reply = in_time(self.request(Method::GET, "/metrics").send()).await.unwrap();
        let text = reply.text().await.unwrap();
        let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("no {name} in {text}")).parse().unwrap()
    }
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Value,
}

impl Reply {
    /// Every reply is also checked against the API's description.
    pub async fn to(request: RequestBuilder) -> Self {
        let response = in_time(request.send()).await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let path = response.url().path().to_owned();
        let body = response.json().await.unwrap();
        description::check(&path, status, headers["content-type"].to_str().unwrap(), &body);
        Self { status, headers, body }
    }

    #[track_caller]
    pub fn with_status(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        self.with_status(200)
    }

    #[track_caller]
    pub fn parsed<T: DeserializeOwned>(self, status: u16) -> T {
        serde_json::from_value(self.with_status(status)).unwrap()
    }

    #[track_caller]
    pub fn problem(self, status: u16, code: &str, cause: &str) -> Value {
        assert_eq!(self.headers.contains_key("retry-after"), matches!(status, 429 | 503));
        let body = self.with_status(status);
        assert_eq!((&body["status"], &body["code"]), (&status.into(), &code.into()), "{body}");
        assert!(body["detail"].as_str().unwrap().contains(cause), "{body}");
        body
    }
}
