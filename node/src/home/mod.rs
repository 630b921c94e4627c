//! A node's home folder: `config.toml`, `genesis.json`, `node.key`, and `data` for all that a
//! running node writes.

mod application;
mod card;
mod config;
mod exposure;
mod files;
mod first_lease;
mod genesis;
pub(crate) mod json_file;
mod key;
mod last_error;
mod mode;
pub(crate) mod pem;
mod signing;
mod snapshots;
mod token;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use quorate_actors::log::Log;
use quorate_ledger::Contact;

pub use application::ApplicationKind;
pub use card::ValidatorCard;
pub use config::{
    ApiConfig, BroadcastConfig, Config, ConsensusConfig, DEFAULT_API_PORT, DEFAULT_PEER_PORT,
    GuestsConfig, MempoolConfig, NetworkConfig, PeerConfig, SnapshotsConfig, StorageConfig,
    check_address,
};
pub use files::read_text;
pub(crate) use files::{PUBLIC, copy_new, names_in, sync_folder, write_new};
pub(crate) use first_lease::{MARK_FILE, take_first_lease};
pub use genesis::{ChainLimits, Genesis, GenesisAccount, GenesisValidator, check_listed_keys};
pub use key::{SecretKey, check_public_key};
pub(crate) use last_error::LastError;
pub use mode::Mode;
pub use signing::GenesisSignature;
pub use snapshots::{JoinPolicy, Trusted};
pub use token::{Token, TokenGrant};

use crate::storage::FileDisk;

/// The name of a home's [`Config`].
pub const CONFIG_FILE: &str = "config.toml";
/// The name of a home's [`Genesis`].
pub const GENESIS_FILE: &str = "genesis.json";
/// The name of a home's [`SecretKey`].
pub const KEY_FILE: &str = "node.key";
/// The name of the folder of all that a running node writes.
pub const DATA_DIR: &str = "data";
/// In the data folder. A backup has the first two under the same names.
pub(crate) const LOG_DIR: &str = "log";
pub(crate) const SNAPSHOTS_DIR: &str = "snapshots";
pub(crate) const STATE_DIR: &str = "state";

/// A home whose files have been read and checked.
#[derive(Debug)]
pub struct Home {
    dir: PathBuf,
    /// This node's choices.
    pub config: Config,
    /// The chain's start, signed by all of its validators.
    pub genesis: Genesis,
    /// This node's key.
    pub key: SecretKey,
}

/// Keeps other processes off a home until it is dropped or the process ends.
#[derive(Debug)]
pub struct HomeLock {
    _folder: File,
}

impl HomeLock {
    /// Claims the folder `home` for this process.
    pub fn take(home: &Path) -> Result<Self> {
        // The lock is on the folder itself: a lock file could be removed while it is held.
        let dir = home.display();
        let folder = File::open(home).with_context(|| format!("can't open {dir}"))?;
        match folder.try_lock() {
            Ok(()) => Ok(Self { _folder: folder }),
            Err(TryLockError::WouldBlock) => {
                bail!("{dir} is in use by another quorate process; stop that one first")
            }
            Err(TryLockError::Error(error)) => Err(error).context(format!("can't lock {dir}")),
        }
    }
}

impl Home {
    /// Makes a home in `dir`, with the log that holds the key's first lease.
    ///
    /// It overwrites nothing, and refuses a folder that has been a home, so that a validator
    /// that lost its data can't get a second lease by accident. `dir` may hold `key` already.
    pub fn init(dir: &Path, config: Config, genesis: Genesis, key: SecretKey) -> Result<Self> {
        config.check()?;
        genesis.check()?;
        genesis.check_signed()?;
        genesis.mode.check_config(&config)?;
        fs::create_dir_all(dir).with_context(|| format!("can't create {}", dir.display()))?;
        let home = Self { dir: dir.to_owned(), config, genesis, key };
        let _lock = home.lock()?;
        for name in [CONFIG_FILE, GENESIS_FILE, DATA_DIR] {
            let path = dir.join(name);
            ensure!(!path.exists(), "{} exists already; choose a new folder", path.display());
        }
        let key_path = dir.join(KEY_FILE);
        if key_path.exists() {
            let same = SecretKey::read(&key_path)?.public_key() == home.key.public_key();
            ensure!(same, "{} holds another key; choose a new folder", key_path.display());
        } else {
            home.key.write_new(&key_path)?;
        }
        files::write_new(&dir.join(CONFIG_FILE), &home.config.to_toml(), files::PUBLIC)?;
        home.genesis.write_new(&dir.join(GENESIS_FILE))?;
        home.create_log().map(|()| home)
    }

    /// Makes the log, and with it the key's first lease.
    fn create_log(&self) -> Result<()> {
        let (disk, options) = (FileDisk::open(self.log_dir())?, self.config.log_options());
        Log::create_with(disk, self.genesis.hash(), options)?;
        Ok(())
    }

    /// Reads and checks the home in `dir`.
    pub fn load(dir: &Path) -> Result<Self> {
        if !dir.join(CONFIG_FILE).exists() {
            // `init` refuses a folder that has a key.
            let remedy = match dir.join(KEY_FILE).exists() {
                true => "put it back, or write one: for the defaults, an empty one will do",
                false => "make a home with `quorate init` or `quorate testnet`",
            };
            bail!("{} has no {CONFIG_FILE}; {remedy}", dir.display());
        }
        let config = Config::read(&dir.join(CONFIG_FILE))?;
        let genesis_path = dir.join(GENESIS_FILE);
        let genesis = Genesis::read(&genesis_path)?;
        let fits = genesis.mode.check_config(&config).and_then(|()| genesis.check_signed());
        fits.with_context(|| genesis_path.display().to_string())?;
        let key = SecretKey::read(&dir.join(KEY_FILE))?;
        Ok(Self { dir: dir.to_owned(), config, genesis, key })
    }

    /// The node's settings, under the chain's timeouts if it has any.
    pub fn settings(&self) -> quorate_actors::Settings {
        let own = self.config.settings();
        self.genesis.staking.as_ref().map_or(own, |staking| staking.rules.apply_to(own))
    }

    /// Claims the home for this process.
    pub fn lock(&self) -> Result<HomeLock> {
        HomeLock::take(&self.dir)
    }

    /// The other nodes that this one links to at first: the validators of genesis, then those that
    /// only the configuration names.
    pub fn peers(&self) -> Vec<PeerConfig> {
        self.peers_among(self.founders(), &self.config.peers)
    }

    /// The validators of genesis, with no address but that of genesis.
    pub fn founders(&self) -> impl Iterator<Item = Contact> {
        self.genesis
            .validators
            .iter()
            .map(|validator| Contact { key: validator.key, address: None })
    }

    /// The `contacts` that the chain names, and then the `configured` peers. An address in the
    /// configuration goes before the chain's, and that before the one in genesis.
    pub fn peers_among(
        &self,
        contacts: impl Iterator<Item = Contact>,
        configured: &[PeerConfig],
    ) -> Vec<PeerConfig> {
        let own = self.key.public_key();
        let mut peers: Vec<PeerConfig> = Vec::new();
        let add = |peers: &mut Vec<PeerConfig>, new: PeerConfig| match peers
            .iter_mut()
            .find(|peer| peer.key == new.key)
        {
            Some(peer) => peer.address = new.address.or(peer.address.take()),
            None => peers.push(new),
        };
        contacts.for_each(|Contact { key, address }| add(&mut peers, PeerConfig { key, address }));
        let dials = self.config.network.dial_validators || peers.iter().any(|peer| peer.key == own);
        for PeerConfig { key, address } in &mut peers {
            let founder = self.genesis.validators.iter().find(|founder| founder.key == *key);
            *address = address.take().or_else(|| founder?.address.clone()).filter(|_| dials);
        }
        configured.iter().for_each(|peer| add(&mut peers, peer.clone()));
        peers.retain(|peer| peer.key != own);
        peers
    }

    /// The folder itself.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The folder of all that a running node writes.
    pub fn data_dir(&self) -> PathBuf {
        self.dir.join(DATA_DIR)
    }

    /// The folder of the vote journal and the blocks.
    pub fn log_dir(&self) -> PathBuf {
        self.data_dir().join(LOG_DIR)
    }

    /// The folder of the application's state, which can be rebuilt from the log.
    pub fn state_dir(&self) -> PathBuf {
        self.data_dir().join(STATE_DIR)
    }

    /// The folder of the snapshots.
    pub fn snapshots_dir(&self) -> PathBuf {
        self.data_dir().join(SNAPSHOTS_DIR)
    }

    /// The folder of the transaction index, which can be rebuilt from the log.
    pub fn index_dir(&self) -> PathBuf {
        self.data_dir().join("index")
    }
}

#[cfg(test)]
mod tests;
