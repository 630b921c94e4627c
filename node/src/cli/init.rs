//! `quorate init` and `quorate keygen`.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use quorate_actors::snapshot::TrustedBlock;
use quorate_core::Digest;
use serde_json::json;

use super::join::{Host, JoinArgs};
use super::output::{Output, remark, shell_word};
use crate::home::{
    CONFIG_FILE, Config, DATA_DIR, GENESIS_FILE, JoinPolicy, KEY_FILE, MARK_FILE, PUBLIC,
    SecretKey, Trusted, write_new,
};

#[derive(clap::Args)]
pub struct InitArgs {
    /// The folder to make.
    #[arg(long, value_name = "DIR")]
    home: PathBuf,
    /// Refuse a genesis of any other mode [default: take the genesis's].
    #[arg(long, value_enum)]
    mode: Option<crate::home::Mode>,
    /// The IP address and UDP port on which peers reach this node.
    #[arg(long, value_name = "IP:PORT", default_value_t = Config::default().network.listen)]
    peer_listen: SocketAddr,
    /// The IP address and TCP port of the HTTP API.
    #[arg(long, value_name = "IP:PORT", default_value_t = Config::default().api.listen)]
    api_listen: SocketAddr,
    #[command(flatten)]
    join: JoinArgs,
    /// Start from a peer's snapshot, even if peers have all blocks.
    #[arg(long)]
    from_snapshot: bool,
    /// A recent block of the true chain. The node follows no chain without it.
    #[arg(long, value_name = "HEIGHT:HASH")]
    trust: Option<TrustedBlock>,
}

#[derive(clap::Args)]
pub struct KeygenArgs {
    /// The key file to make. It is never overwritten.
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

pub fn keygen(KeygenArgs { out }: KeygenArgs, output: Output) -> Result<()> {
    let key = SecretKey::generate();
    key.write_new(&out)?;
    output.print(&json!({"key": out.to_string_lossy(), "public_key": key.public_key()}))
}

pub fn init(args: InitArgs, output: Output) -> Result<()> {
    let InitArgs { home, mode, peer_listen, api_listen, join, from_snapshot, trust } = args;
    let mut config = Config { mode, ..Config::default() };
    (config.network.listen, config.api.listen) = (peer_listen, api_listen);
    config.snapshots.trusted = Trusted(trust);
    if from_snapshot {
        config.snapshots.join = JoinPolicy::AtFirstStart;
    }
    if let Err(exposed) = config.api.check_exposure() {
        remark(&format!("The node will not start as it is: {exposed:#}"));
    }
    if let Some((host, hash)) = join.given() {
        return init_joiner(&home, config, &host, hash, output);
    }
    let key = make_key(&home)?;
    write_new(&home.join(CONFIG_FILE), &config.to_toml(), PUBLIC)?;
    output.print(&json!({"home": home.to_string_lossy(), "public_key": key.public_key()}))?;
    remark(&format!(
        "Make a card with `quorate card`, and send it to whoever runs `quorate genesis new`. Once \
         all validators have signed, copy the genesis to {} and start the node.",
        home.join(GENESIS_FILE).display()
    ));
    Ok(())
}

fn make_key(home: &Path) -> Result<SecretKey> {
    for path in [KEY_FILE, CONFIG_FILE, DATA_DIR].map(|name| home.join(name)) {
        ensure!(
            !path.exists(),
            "{} exists; `init` makes a new key and never adopts one, so choose a new folder",
            path.display()
        );
    }
    let key = SecretKey::generate();
    key.write_new(&home.join(KEY_FILE))?;
    write_new(&home.join(DATA_DIR).join(MARK_FILE), &format!("{}\n", key.public_key()), PUBLIC)?;
    Ok(key)
}

/// The peer may first have to list the new key, so a home that has never run keeps its key when the
/// command is repeated.
fn init_joiner(
    home: &Path,
    mut config: Config,
    host: &Host,
    hash: Digest,
    output: Output,
) -> Result<()> {
    let key = match home.join(DATA_DIR).join(MARK_FILE).exists() {
        true => SecretKey::read(&home.join(KEY_FILE))?,
        false => make_key(home)?,
    };
    let genesis = host.install_genesis(home, &key, hash)?;
    genesis.mode.check_config(&config)?;
    let (peer, path) = (host.as_peer(), home.join(CONFIG_FILE));
    (config.network.dial_validators, config.peers) = (false, vec![peer]);
    if !path.exists() {
        write_new(&path, &config.to_toml(), PUBLIC)?;
    } else {
        // Keeping it silently would drop a --trust.
        ensure!(
            Config::read(&path)? == config,
            "{} exists with other settings, and is never overwritten; remove it and run this \
             again, or edit it by hand. The genesis is in place",
            path.display()
        );
    }
    let home = home.to_string_lossy();
    output.print(&json!({
        "home": home,
        "public_key": key.public_key(),
        "chain_id": genesis.chain_id,
        "genesis_hash": hash,
    }))?;
    remark(&format!("Start the node with `quorate run --home {}`.", shell_word(&home)));
    Ok(())
}
