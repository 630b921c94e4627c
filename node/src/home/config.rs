//! `config.toml`: one node's choices.

use std::collections::HashSet;
use std::fmt::Display;
use std::net::{Ipv4Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use quorate_actors::Settings;
use quorate_actors::log::LogOptions;
use quorate_actors::snapshot::SnapshotSettings;
use quorate_core::{Digest, PublicKey};
use quorate_net::GuestLimits;
use serde::Deserialize;

use super::{JoinPolicy, Mode, TokenGrant, Trusted, check_public_key, files, json_file};
use crate::api::json::batch;

/// The UDP port on which a node meets its peers, unless it is configured otherwise.
pub const DEFAULT_PEER_PORT: u16 = 7400;
/// The TCP port of the HTTP API, unless it is configured otherwise.
pub const DEFAULT_API_PORT: u16 = 7401;

const VERSION: u32 = 1;
const MAX_FILE_BYTES: u64 = 1 << 20;
const HOUR_MS: u64 = 3_600_000;

/// Declares a table of the file, so that each key's comment, default and range stand in one place.
macro_rules! table {
    (
        #[doc = $about:literal]
        $name:ident as $title:literal {
            $($(#[doc = $help:literal])+ $key:ident: $type:ty = $default:expr $(, $range:expr)?;)+
        }
    ) => {
        #[doc = $about]
        #[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            $($(#[doc = $help])+ pub $key: $type,)+
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($key: $default,)+ }
            }
        }

        impl $name {
            const KEYS: (&str, &[&str]) = ($title, &[$(stringify!($key),)+]);

            fn check(&self) -> Result<()> {
                $($(check_range(concat!($title, ".", stringify!($key)), self.$key, $range)?;)?)+
                Ok(())
            }

            fn to_toml(&self) -> String {
                let mut text = format!("\n#{}\n[{}]\n", $about, $title);
                $(
                    $(text += concat!("#", $help, "\n");)+
                    let value = toml::Value::try_from(&self.$key).expect("checked to be in range");
                    text += &format!("{} = {value}\n", stringify!($key));
                )+
                text
            }
        }
    };
}

table! {
    /// Links to other nodes.
    NetworkConfig as "network" {
        /// The IP address and UDP port on which peers reach this node.
        listen: SocketAddr = (Ipv4Addr::UNSPECIFIED, DEFAULT_PEER_PORT).into();
        /// Whether an observer dials the validators, who must then list it or take guests. If not,
        /// it dials only its `[[peers]]`. A validator always dials the others.
        dial_validators: bool = true;
    }
}

table! {
    /// Nodes that link without being listed. Each limit is for all of them together.
    GuestsConfig as "guests" {
        /// How many may be linked. With 0, only validators and `[[peers]]` get in.
        max_links: usize = 0, 0..=1_000;
        /// How many of those may come from one IPv4 address or IPv6 /64.
        max_links_per_address: usize = 4, 1..=1_000;
        /// Let them in although the chain has a restricted dataspace. Anyone can then read it.
        see_restricted: bool = false;
        /// The bytes that are read from them in a second.
        bytes_in_per_second: u32 = 2 << 20, 64 << 10..=1 << 30;
        /// The bytes of blocks that are read from the disk and sent to them in a second.
        bytes_out_per_second: u32 = 16 << 20, 64 << 10..=1 << 30;
        /// The transactions that they may forward in a second. Each takes a signature check.
        transactions_per_second: u32 = Settings::default().guest_transactions_per_second, 1..=1_000_000;
    }
}

impl GuestsConfig {
    /// What the network needs of it, if guests are let in.
    pub fn limits(&self) -> Option<GuestLimits> {
        (self.max_links > 0).then_some(GuestLimits {
            count: self.max_links,
            per_address: self.max_links_per_address,
            bytes_in_per_second: self.bytes_in_per_second,
            bytes_out_per_second: self.bytes_out_per_second,
        })
    }
}

table! {
    /// The HTTP API.
    ApiConfig as "api" {
        /// The IP address and TCP port. Beyond loopback, the node starts only with TLS or
        /// `allow_plaintext`, and with tokens or `allow_anonymous`.
        listen: SocketAddr = (Ipv4Addr::LOCALHOST, DEFAULT_API_PORT).into();
        /// A PEM file with the certificate and its chain, relative to the home; "" for plain HTTP.
        tls_certificate: String = String::new();
        /// A PEM file with its private key.
        tls_key: String = String::new();
        /// What `quorate token` prints. If there is any, every client must send a listed token.
        token_hashes: Vec<Digest> = Vec::new();
        /// Listen beyond loopback without TLS. Whoever is on the path can read and change it all.
        allow_plaintext: bool = false;
        /// Listen beyond loopback without tokens. Whoever reaches the port can read and submit.
        allow_anonymous: bool = false;
        /// The origins, such as `"https://app.example"`, whose pages may call the API.
        allowed_origins: Vec<String> = Vec::new();
        /// The names that it answers to, besides IP addresses and "localhost". With none here, and
        /// with tokens or `allow_anonymous`, it answers to any.
        allowed_hosts: Vec<String> = Vec::new();
        /// How long `?wait=commit` waits before it answers that a transaction is pending.
        commit_wait_ms: u64 = 30_000, 1..=HOUR_MS;
        /// How long a read waits for `min_height` or for a quorum before it answers 503.
        read_wait_ms: u64 = 5_000, 1..=HOUR_MS;
        /// How long a read of names waits for the node to be ready before it answers 503. The
        /// variable CONSENSUS_INIT_TIMEOUT_MS goes before it.
        init_timeout_ms: u64 = 30_000, 0..=HOUR_MS;
        /// How long a client may take to send a request's headers, and then its body.
        request_timeout_ms: u64 = 30_000, 100..=HOUR_MS;
        /// The most open connections. Further ones wait to be accepted.
        max_connections: usize = 4_096, 1..=1_000_000;
        /// How many of those may come from one IPv4 address or IPv6 /64, other than loopback.
        /// Further ones are closed.
        max_connections_per_address: usize = 512, 1..=1_000_000;
        /// The most bytes of request bodies held at once. Further requests get 429.
        max_request_bytes: usize = 128 << 20, batch::MAX_BYTES..=64 << 30;
        /// The most transactions that requests wait for at once. Further requests get 429.
        max_waiting_transactions: usize = 500_000, batch::MAX_TRANSACTIONS..=100_000_000;
        /// The most open event streams. Further ones get 429.
        max_event_streams: usize = 128, 1..=100_000;
    }
}

table! {
    /// Timing. The defaults suit both a LAN and validators across the world.
    ConsensusConfig as "consensus" {
        /// The shortest wait for a leader before its view is given up.
        view_timeout_ms: u64 = millis(Settings::default().view_timeout), 10..=HOUR_MS;
        /// The longest, however often the timeout has doubled.
        max_view_timeout_ms: u64 = millis(Settings::default().max_view_timeout), 10..=HOUR_MS;
        /// As leader, wait this long after the previous block before making one.
        min_block_time_ms: u64 = millis(Settings::default().min_block_time), 0..=HOUR_MS;
        /// Make an empty block after this long without any; 0 for never.
        heartbeat_ms: u64 = Settings::default().heartbeat.map_or(0, millis), 0..=24 * HOUR_MS;
    }
}

table! {
    /// Transactions that wait for a block, from all nodes together.
    MempoolConfig as "mempool" {
        /// The most transactions. Clients get 429 when this node's share is full.
        max_transactions: usize = Settings::default().mempool_transactions, 1_000..=100_000_000;
        /// The most bytes of them.
        max_bytes: usize = Settings::default().mempool_bytes, 16 << 20..=64 << 30;
    }
}

table! {
    /// The reliable broadcast, which brings payloads that the mempool can't rebuild.
    BroadcastConfig as "broadcast" {
        /// The most bytes of payloads and chunks that are kept. A leader needs four times a block.
        max_bytes: usize = Settings::default().broadcast_bytes, 16 << 20..=64 << 30;
        /// How long a session is kept once this node does not need it.
        session_lifetime_ms: u64 = millis(Settings::default().broadcast_lifetime), 5_000..=HOUR_MS;
    }
}

table! {
    /// Snapshots of the state, from which other nodes start and below which this one may prune.
    SnapshotsConfig as "snapshots" {
        /// Make one this often by block time, and when the chain rests; 0 for never. Give all nodes
        /// the same value, so that a joiner can fetch one snapshot from several.
        interval_ms: u64 = SnapshotSettings::default().interval.map_or(0, millis), 0..=720 * HOUR_MS;
        /// When to start from a peer's snapshot, without the blocks before it: "when_needed" if
        /// peers no longer have the next block, "at_first_start" also as a new node, or "never".
        join: JoinPolicy = JoinPolicy::WhenNeeded;
        /// "HEIGHT:HASH" from `quorate ops snapshots` on a node that you trust. This node then
        /// follows no chain without that block.
        trusted: Trusted = Trusted::default();
    }
}

table! {
    /// The log of blocks.
    StorageConfig as "storage" {
        /// Remove old blocks, but keep at least this many; 0 keeps all. No block goes before a
        /// snapshot covers it.
        keep_blocks: u64 = 0, 0..=1 << 62;
        /// The length of the log's new files. Blocks are removed a whole file at a time.
        segment_bytes: u32 = LogOptions::default().segment_bytes, 64 << 10..=1 << 30;
    }
}

/// Another node that may link to this one.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PeerConfig {
    /// Its node's key.
    pub key: PublicKey,
    /// Its `host:port`. Without one, it dials this node.
    pub address: Option<String>,
}

impl PeerConfig {
    fn to_toml(&self) -> String {
        let address = self.address.as_deref().map(toml::Value::from);
        let address = address.map(|address| format!("address = {address}\n")).unwrap_or_default();
        format!("\n[[peers]]\nkey = \"{}\"\n{address}", self.key)
    }
}

const PEERS_HELP: &str = r#"
# The validators of genesis are peers already. Add a table for each observer that may link to this
# node, and for each validator whose address is not the one in genesis. Without an address, this
# node waits for the peer to dial. SIGHUP makes a running node read these tables again.
#
# [[peers]]
# key = "the peer's public key, in hex"
# address = "host:port"
"#;

/// One node's choices. Every key has a default.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The version of the format.
    pub version: u32,
    /// The mode that the genesis must have, if the operator has stated one.
    pub mode: Option<Mode>,
    /// Links to other nodes.
    pub network: NetworkConfig,
    /// Nodes that link without being listed.
    pub guests: GuestsConfig,
    /// The HTTP API.
    pub api: ApiConfig,
    /// Timing.
    pub consensus: ConsensusConfig,
    /// Pending transactions.
    pub mempool: MempoolConfig,
    /// The reliable broadcast.
    pub broadcast: BroadcastConfig,
    /// Snapshots.
    pub snapshots: SnapshotsConfig,
    /// The log.
    pub storage: StorageConfig,
    /// Observers, and validators at other addresses than genesis gives.
    pub peers: Vec<PeerConfig>,
    /// The tokens that open restricted dataspaces in the API.
    pub tokens: Vec<TokenGrant>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            version: VERSION,
            mode: None,
            network: NetworkConfig::default(),
            guests: GuestsConfig::default(),
            api: ApiConfig::default(),
            consensus: ConsensusConfig::default(),
            mempool: MempoolConfig::default(),
            broadcast: BroadcastConfig::default(),
            snapshots: SnapshotsConfig::default(),
            storage: StorageConfig::default(),
            peers: Vec::new(),
            tokens: Vec::new(),
        }
    }
}

impl Config {
    /// Reads and checks a file.
    pub fn read(path: &Path) -> Result<Self> {
        let text = files::read_text(path, MAX_FILE_BYTES)?;
        Self::parse(&text).with_context(|| path.display().to_string())
    }

    /// As [`Self::read`], from the file's text.
    pub fn parse(text: &str) -> Result<Self> {
        let config: Self = toml::from_str(text).map_err(|error| explain(&error, text))?;
        config.check()?;
        Ok(config)
    }

    /// Names the first value that is out of range.
    pub fn check(&self) -> Result<()> {
        json_file::check_version(self.version, VERSION)?;
        self.network.check()?;
        self.guests.check()?;
        self.api.check()?;
        self.api.check_access()?;
        self.consensus.check()?;
        self.mempool.check()?;
        self.broadcast.check()?;
        self.snapshots.check()?;
        self.storage.check()?;
        ensure!(
            self.storage.keep_blocks == 0 || self.snapshots.interval_ms > 0,
            "storage.keep_blocks is set and snapshots.interval_ms is 0, but only blocks that a \
             snapshot covers are pruned; change one of them"
        );
        let ConsensusConfig { view_timeout_ms, max_view_timeout_ms, min_block_time_ms, .. } =
            self.consensus;
        ensure!(
            view_timeout_ms <= max_view_timeout_ms,
            "consensus.view_timeout_ms is {view_timeout_ms}; it must be at most \
             max_view_timeout_ms, which is {max_view_timeout_ms}"
        );
        ensure!(
            min_block_time_ms < view_timeout_ms,
            "consensus.min_block_time_ms is {min_block_time_ms}; it must be less than \
             view_timeout_ms, which is {view_timeout_ms}, or leaders would time out as they wait"
        );
        let mut seen = HashSet::new();
        for (position, PeerConfig { key, address }) in self.peers.iter().enumerate() {
            ensure!(seen.insert(key), "peers[{position}]: {key} is listed twice");
            check_public_key(key)
                .and_then(|()| address.as_deref().map_or(Ok(()), check_address))
                .with_context(|| format!("peers[{position}]"))?;
        }
        Ok(())
    }

    /// The text of a [checked](Self::check) configuration, with a comment on every key.
    pub fn to_toml(&self) -> String {
        let mut text = format!(
            "# A quorate node's configuration. A key that is left out has its default.\n\n\
             # The version of this file's format.\nversion = {}\n",
            self.version
        );
        text += "# The node refuses a genesis of any other mode: \"permissioned\" or \"npos\".\n";
        text += &match self.mode {
            Some(mode) => format!("mode = \"{mode}\"\n"),
            None => format!("# mode = \"{}\"\n", Mode::default()),
        };
        text += &self.network.to_toml();
        text += &self.guests.to_toml();
        text += &self.api.to_toml();
        text += &self.consensus.to_toml();
        text += &self.mempool.to_toml();
        text += &self.broadcast.to_toml();
        text += &self.snapshots.to_toml();
        text += &self.storage.to_toml();
        text += PEERS_HELP;
        text.extend(self.peers.iter().map(PeerConfig::to_toml));
        text.extend(self.tokens.iter().map(TokenGrant::to_toml));
        text
    }

    /// What the log needs of `[storage]`.
    pub fn log_options(&self) -> LogOptions {
        LogOptions { segment_bytes: self.storage.segment_bytes }
    }

    /// What the actors need of `[snapshots]`.
    pub fn snapshot_settings(&self) -> SnapshotSettings {
        let SnapshotsConfig { interval_ms, join, trusted } = self.snapshots;
        let interval = (interval_ms > 0).then(|| Duration::from_millis(interval_ms));
        SnapshotSettings { interval, join: join.into(), trusted: trusted.0 }
    }

    /// What the actors need of it.
    pub fn settings(&self) -> Settings {
        let timing = &self.consensus;
        Settings {
            view_timeout: Duration::from_millis(timing.view_timeout_ms),
            max_view_timeout: Duration::from_millis(timing.max_view_timeout_ms),
            min_block_time: Duration::from_millis(timing.min_block_time_ms),
            heartbeat: (timing.heartbeat_ms > 0)
                .then(|| Duration::from_millis(timing.heartbeat_ms)),
            mempool_transactions: self.mempool.max_transactions,
            mempool_bytes: self.mempool.max_bytes,
            broadcast_bytes: self.broadcast.max_bytes,
            broadcast_lifetime: Duration::from_millis(self.broadcast.session_lifetime_ms),
            guest_transactions_per_second: self.guests.transactions_per_second,
        }
    }
}

fn check_range<T: PartialOrd + Display>(
    key: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<()> {
    let (least, most) = (range.start(), range.end());
    ensure!(range.contains(&value), "{key} is {value}; it must be from {least} to {most}");
    Ok(())
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis() as u64
}

/// Adds to the parser's message, which shows the line, where a misplaced key belongs.
fn explain(error: &toml::de::Error, text: &str) -> anyhow::Error {
    let key = error.span().and_then(|span| text.get(span)).unwrap_or_default();
    let tables = [
        NetworkConfig::KEYS,
        GuestsConfig::KEYS,
        ApiConfig::KEYS,
        ConsensusConfig::KEYS,
        MempoolConfig::KEYS,
        BroadcastConfig::KEYS,
        SnapshotsConfig::KEYS,
        StorageConfig::KEYS,
    ];
    let owners: Vec<_> = tables
        .iter()
        .filter(|(_, keys)| error.message().starts_with("unknown field") && keys.contains(&key))
        .map(|(title, _)| format!("[{title}]"))
        .collect();
    let message = error.to_string();
    match owners.is_empty() {
        true => anyhow!("{}", message.trim_end()),
        false => anyhow!("{message}`{key}` belongs under {}", owners.join(" or ")),
    }
}

/// Checks the form of a peer's address. Names are looked up only when a link is dialled.
pub fn check_address(address: &str) -> Result<()> {
    Ok(quorate_ledger::check_address(address)?)
}
