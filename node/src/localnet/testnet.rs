//! Writes the homes of a whole network at once, which suits tests: one person sees all keys.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use quorate_actors::{Limits, system_time_ms};
use quorate_core::{ChainId, PublicKey};
use quorate_ledger::{Catalog, GenesisBond, NamesGenesis, StakingGenesis, StakingRules};

use super::Containers;
use crate::home::{
    ApplicationKind, Config, DEFAULT_PEER_PORT, Genesis, GenesisAccount, Home, Mode, PeerConfig,
    SecretKey, Token, ValidatorCard,
};

/// How many funded accounts a test network's ledger has.
pub const DEV_ACCOUNTS: usize = 8;
/// What each of them starts with, in each dataspace that has a lane.
pub const DEV_BALANCE: u64 = 1_000_000_000_000;
/// Under stake, the self-bond of each first validator.
pub const DEV_BOND: u64 = 1_000_000_000;
const DEV_COMMISSION_BPS: u16 = 1_000;

/// The shape of a test network.
#[derive(Clone, Debug)]
pub struct Testnet {
    /// The chain's name.
    pub chain_id: ChainId,
    /// How it chooses validators.
    pub mode: Mode,
    /// Its rules, if that is by stake.
    pub staking: StakingRules,
    /// Its state machine.
    pub application: ApplicationKind,
    /// The limits of its genesis.
    pub limits: Limits,
    /// The lanes of its genesis, which may name [`dev_account`]s.
    pub lanes: Option<Catalog>,
    /// The names of its genesis. The voters may be [`dev_account`]s, and by default are all of them.
    pub names: NamesGenesis,
    /// How many validators it has.
    pub validators: usize,
    /// How many observers come after them.
    pub observers: usize,
    /// Node i has the peer port `base_port + 2i`, and the API port after that.
    pub base_port: u16,
    /// A host name or IP address for each node. With none, all are on 127.0.0.1.
    pub hosts: Vec<String>,
    /// How its nodes run in containers, whose names then stand in for `hosts`.
    pub containers: Option<Containers>,
    /// What each node's configuration starts from; its addresses and peers are replaced.
    pub config: Config,
}

/// The home of a test network's node.
pub fn node_dir(dir: &Path, node: usize) -> PathBuf {
    dir.join(format!("node{node}"))
}

/// The key file of a test network's funded account.
pub fn account_file(dir: &Path, account: usize) -> PathBuf {
    dir.join("accounts").join(format!("dev{account}.key"))
}

/// The key file of the funded account that owns one of the first validators, under stake.
pub fn owner_file(dir: &Path, validator: usize) -> PathBuf {
    dir.join("accounts").join(format!("owner{validator}.key"))
}

/// The file of the token that a test network's APIs ask for, if they do.
pub fn token_file(dir: &Path) -> PathBuf {
    dir.join("api.token")
}

/// Stands for a funded account in [`Testnet::lanes`], since its key is yet to be made.
pub fn dev_account(account: usize) -> PublicKey {
    let mut stand_in = *b"stands in for funded account no ";
    stand_in[31] = account as u8;
    PublicKey(stand_in)
}

impl Testnet {
    /// Four validators of a ledger on loopback, with every default.
    pub fn new(chain_id: ChainId) -> Self {
        Self {
            chain_id,
            mode: Mode::Permissioned,
            // Short enough to watch.
            staking: StakingRules {
                epoch_blocks: 120,
                unbonding_ms: 900_000,
                evidence_horizon_ms: 600_000,
                jail_ms: 60_000,
                ..StakingRules::default()
            },
            application: ApplicationKind::Ledger,
            limits: Limits::default(),
            lanes: None,
            names: NamesGenesis {
                voters: (0..DEV_ACCOUNTS).map(dev_account).collect(),
                ..NamesGenesis::default()
            },
            validators: 4,
            observers: 0,
            base_port: DEFAULT_PEER_PORT,
            hosts: Vec::new(),
            containers: None,
            config: Config::default(),
        }
    }

    /// How many nodes it has.
    pub fn size(&self) -> usize {
        self.validators + self.observers
    }

    /// Checks that the mode suits the application, and that the ports and hosts go round.
    pub fn check(&self) -> Result<()> {
        self.mode.check_application(self.application)?;
        let (size, base, hosts) = (self.size(), self.base_port, self.hosts.len());
        ensure!(
            base > 0 && usize::from(base) + 2 * size <= 1 << 16,
            "{size} nodes need {} ports from 1 to 65535, which --base-port {base} does not leave",
            2 * size
        );
        ensure!(
            hosts == 0 || hosts == size,
            "--hosts names {hosts} and the network has {size} nodes; give one host for each"
        );
        self.containers.as_ref().map_or(Ok(()), Containers::check)
    }

    /// The peer and API addresses on which `node` listens.
    pub fn listeners(&self, node: usize) -> (SocketAddr, SocketAddr) {
        // A machine's public address is often not on any of its interfaces.
        let ip: IpAddr = match self.host(node).parse::<IpAddr>() {
            Ok(ip) if ip.is_loopback() => ip,
            Ok(IpAddr::V6(_)) => Ipv6Addr::UNSPECIFIED.into(),
            Err(_) if self.host(node) == "localhost" => Ipv4Addr::LOCALHOST.into(),
            _ => Ipv4Addr::UNSPECIFIED.into(),
        };
        let api_ip = match ip.is_loopback() || self.containers.is_some() {
            true => ip,
            false => Ipv4Addr::LOCALHOST.into(),
        };
        let shared = self.containers.as_ref().is_some_and(Containers::share_ports);
        let port = self.base_port + if shared { 0 } else { 2 * node as u16 };
        ((ip, port).into(), (api_ip, port + 1).into())
    }

    /// Writes every home and funded key under `dir`. It overwrites nothing.
    pub fn write(&self, dir: &Path) -> Result<Genesis> {
        self.check()?;
        let homes = (0..self.size()).map(|node| node_dir(dir, node));
        let token =
            self.containers.as_ref().filter(|it| it.need_token()).map(|_| Token::generate());
        let files = self.containers.iter().flat_map(Containers::files).map(|name| dir.join(name));
        let files = files.chain(token.as_ref().map(|_| token_file(dir)));
        for path in homes.chain([dir.join("accounts")]).chain(files) {
            let shown = path.display();
            ensure!(
                !path.exists(),
                "{shown} exists, and is never overwritten; choose a new folder"
            );
        }
        let generate = |count| (0..count).map(|_| SecretKey::generate()).collect::<Vec<_>>();
        let funded = if self.application == ApplicationKind::Ledger { DEV_ACCOUNTS } else { 0 };
        let (keys, accounts) = (generate(self.size()), generate(funded));
        let owners = generate(if self.mode == Mode::Npos { self.validators } else { 0 });
        let genesis = self.genesis(&keys[..self.validators], &accounts, &owners)?;
        let configs = (0..self.size()).map(|node| self.config_of(node, &keys, token.as_ref()));
        let configs = configs.collect::<Result<Vec<_>>>()?;

        for (account, key) in accounts.iter().enumerate() {
            key.write_new(&account_file(dir, account))?;
        }
        for (validator, key) in owners.iter().enumerate() {
            key.write_new(&owner_file(dir, validator))?;
        }
        for (node, (config, key)) in configs.into_iter().zip(keys).enumerate() {
            Home::init(&node_dir(dir, node), config, genesis.clone(), key)?;
        }
        if let Some(token) = token {
            token.write_new(&token_file(dir))?;
        }
        if let Some(containers) = &self.containers {
            containers.write(self, &genesis, dir)?;
        }
        Ok(genesis)
    }

    /// Its genesis, with these keys.
    pub fn genesis(
        &self,
        validators: &[SecretKey],
        accounts: &[SecretKey],
        owners: &[SecretKey],
    ) -> Result<Genesis> {
        let mut genesis = Genesis::new(self.chain_id.clone(), system_time_ms(), self.application);
        (genesis.mode, genesis.limits) = (self.mode, self.limits);
        for (node, key) in validators.iter().enumerate() {
            let address = Some(self.peer_address(node));
            genesis.validators.push(ValidatorCard::of(key, address).founder(self.mode));
        }
        genesis.lanes = self.lanes.clone();
        if let Some(Catalog { lanes, policy, .. }) = &mut genesis.lanes {
            let listed = lanes.iter_mut().flat_map(|lane| &mut lane.accounts);
            for id in listed.chain(policy.accounts.iter_mut().map(|rule| &mut rule.account)) {
                let meant = (0..accounts.len()).find(|account| dev_account(*account) == *id);
                *id = meant.map_or(*id, |account| accounts[account].public_key());
            }
        }
        if self.application == ApplicationKind::Ledger {
            let real =
                |voter: &PublicKey| match (0..DEV_ACCOUNTS).find(|it| dev_account(*it) == *voter) {
                    Some(account) => accounts.get(account).map(SecretKey::public_key),
                    None => Some(*voter),
                };
            let voters = self.names.voters.iter().filter_map(real).collect();
            genesis.names = Some(NamesGenesis { voters, ..self.names.clone() });
        }
        let catalog = genesis.catalog();
        let dataspaces = catalog.dataspaces.iter().map(|dataspace| dataspace.id);
        for dataspace in dataspaces.filter(|id| catalog.lanes_of(*id).next().is_some()) {
            genesis.accounts.extend(accounts.iter().map(|key| GenesisAccount {
                id: key.public_key(),
                balance: DEV_BALANCE,
                dataspace,
            }));
        }
        if self.mode == Mode::Npos {
            let bond = |(validator, owner): (&SecretKey, &SecretKey)| GenesisBond {
                validator: validator.public_key(),
                owner: owner.public_key(),
                amount: DEV_BOND,
                commission_bps: DEV_COMMISSION_BPS,
            };
            let bonds = validators.iter().zip(owners).map(bond).collect();
            genesis.staking = Some(StakingGenesis { rules: self.staking, bonds });
            let funded = |owner: &SecretKey| GenesisAccount::new(owner.public_key(), DEV_BALANCE);
            genesis.accounts.extend(owners.iter().map(funded));
        }
        genesis.check()?;
        validators.iter().try_for_each(|key| genesis.sign(key))?;
        Ok(genesis)
    }

    fn config_of(&self, node: usize, keys: &[SecretKey], token: Option<&Token>) -> Result<Config> {
        let mut config = Config { mode: Some(self.mode), ..self.config.clone() };
        (config.network.listen, config.api.listen) = self.listeners(node);
        if self.containers.is_some() {
            config.api.allow_plaintext = true;
            match token {
                Some(token) => config.api.token_hashes.push(token.hash()),
                None => {
                    config.api.allow_anonymous = true;
                    // With no list it would answer a web page that points its own name at loopback.
                    config.api.allowed_hosts.push(self.host(node));
                }
            }
        }
        let observers = (self.validators..self.size()).filter(|observer| *observer != node);
        let peer = |observer: usize| PeerConfig {
            key: keys[observer].public_key(),
            address: Some(self.peer_address(observer)),
        };
        config.peers = observers.map(peer).collect();
        config.check()?;
        Ok(config)
    }

    fn host(&self, node: usize) -> String {
        match (&self.containers, self.hosts.get(node)) {
            (Some(containers), _) => containers.host(self, node),
            (None, Some(host)) => host.trim().trim_matches(['[', ']']).to_owned(),
            (None, None) => Ipv4Addr::LOCALHOST.to_string(),
        }
    }

    fn peer_address(&self, node: usize) -> String {
        let (host, port) = (self.host(node), self.listeners(node).0.port());
        match host.parse() {
            Ok(ip) => SocketAddr::new(ip, port).to_string(),
            Err(_) => format!("{host}:{port}"),
        }
    }
}
