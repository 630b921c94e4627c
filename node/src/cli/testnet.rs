//! `quorate testnet`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::builder::RangedU64ValueParser;
use quorate_actors::MAX_VALIDATORS;
use quorate_core::ChainId;
use quorate_ledger::Catalog;
use serde_json::{Value, json};

use super::containers::{ContainerArgs, how_to_start};
use super::output::{Output, remark};
use super::{lanes, wrong_call};
use crate::home::{ApplicationKind, DEFAULT_PEER_PORT, Mode, json_file, read_text};
use crate::localnet::{DEV_ACCOUNTS, Testnet, account_file, dev_account, node_dir, owner_file};

const MAX_OBSERVERS: u64 = 128;

#[derive(clap::Args)]
pub struct Args {
    /// The chain's name.
    #[arg(long, value_name = "ID")]
    chain_id: ChainId,
    /// Where to write node0, node1, ... and accounts.
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// How many validators.
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = validator_count())]
    validators: usize,
    /// How many observers, which follow the chain and cast no vote.
    #[arg(long, value_name = "N", default_value_t = 0)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(..=MAX_OBSERVERS))]
    observers: usize,
    /// The state machine: `ledger`, `records`, or `custom` for a program of your own.
    #[arg(long, value_name = "NAME", default_value_t = ApplicationKind::Ledger)]
    application: ApplicationKind,
    /// A JSON file of lanes, dataspaces and routing policy, which may name the funded accounts as
    /// "dev0" to "dev7" [default: one lane].
    #[arg(long, value_name = "FILE")]
    lanes: Option<PathBuf>,
    /// How validators are chosen.
    #[arg(long, value_enum, default_value_t = Mode::Permissioned)]
    mode: Mode,
    /// Node i has the peer port PORT + 2i (UDP) and the API port PORT + 2i + 1 (TCP).
    #[arg(long, value_name = "PORT", default_value_t = DEFAULT_PEER_PORT)]
    base_port: u16,
    /// A host name or IP address for each node, with commas between, in place of 127.0.0.1.
    /// The APIs stay on loopback.
    #[arg(long, value_name = "HOSTS", value_delimiter = ',')]
    hosts: Vec<String>,
    #[command(flatten)]
    containers: ContainerArgs,
    #[command(flatten)]
    staking: super::stake::RuleArgs,
    #[command(flatten)]
    names: super::name::NameArgs,
}

pub fn validator_count() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=MAX_VALIDATORS as u64)
}

fn read_lanes(path: &Path) -> Result<Catalog> {
    let text = read_text(path, lanes::MAX_FILE_BYTES)?;
    let parse = || {
        let written: Value = json_file::parse(&text)?;
        let mut named = written.clone();
        name_dev_accounts(&mut named, false);
        // Errors give true line numbers whenever the text can be read as it is.
        json_file::parse(&if named == written { text.clone() } else { json_file::to_text(&named) })
    };
    parse().with_context(|| path.display().to_string())
}

/// Puts a stand-in key for each of "dev0" to "dev7" that is where an account belongs.
fn name_dev_accounts(value: &mut Value, is_account: bool) {
    match value {
        Value::Object(fields) => {
            for (name, field) in fields.iter_mut().filter(|(name, _)| *name != "metadata") {
                name_dev_accounts(field, matches!(name.as_str(), "account" | "accounts"));
            }
        }
        Value::Array(items) => {
            items.iter_mut().for_each(|item| name_dev_accounts(item, is_account))
        }
        Value::String(text) if is_account => {
            if let Some(account) = (0..DEV_ACCOUNTS).find(|number| *text == format!("dev{number}"))
            {
                *text = dev_account(account).to_string();
            }
        }
        _ => {}
    }
}

pub fn run(args: Args, output: Output) -> Result<()> {
    let Args { chain_id, out, validators, observers, application, base_port, hosts, mode, .. } =
        args;
    let lanes = args.lanes.as_deref().map(read_lanes).transpose()?;
    let defaults = Testnet::new(chain_id);
    let testnet = Testnet {
        staking: args.staking.rules(mode, validators, defaults.staking)?,
        names: args.names.for_testnet(application, defaults.names.clone())?,
        validators,
        observers,
        mode,
        application,
        lanes,
        base_port,
        hosts,
        containers: args.containers.chosen(),
        ..defaults
    };
    testnet.check().map_err(wrong_call)?;
    let genesis = testnet.write(&out)?;

    let describe = |node| {
        let (peer, api) = testnet.listeners(node);
        let role = if node < validators { "validator" } else { "observer" };
        json!({"home": node_dir(&out, node).to_string_lossy(), "role": role, "peer": peer, "api": api})
    };
    let funded = genesis.accounts.iter().take(DEV_ACCOUNTS).enumerate().map(|(position, account)| {
        json!({"key": account_file(&out, position).to_string_lossy(), "id": account.id})
    });
    let mut summary = json!({
        "chain_id": genesis.chain_id,
        "genesis_hash": genesis.hash(),
        "mode": genesis.mode,
        "nodes": (0..testnet.size()).map(describe).collect::<Vec<_>>(),
        "accounts": funded.collect::<Vec<_>>(),
    });
    if let Some(names) = &genesis.names {
        summary["names"] = super::name::describe(names);
    }
    if let Some(staking) = &genesis.staking {
        let owners = staking.bonds.iter().enumerate().map(|(validator, bond)| {
            json!({"key": owner_file(&out, validator).to_string_lossy(), "id": bond.owner})
        });
        summary["owners"] = owners.collect();
    }
    output.print(&summary)?;
    match &testnet.containers {
        Some(containers) => remark(&how_to_start(containers, &out)),
        None => remark("Start each node with `quorate run --home HOME`."),
    }
    Ok(())
}
