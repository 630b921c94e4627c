//! `quorate genesis`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use quorate_actors::system_time_ms;
use quorate_core::ChainId;
use serde_json::json;

use super::output::{Output, remark};
use super::{lanes, parse_public_key, wrong_call};
use crate::home::{
    ApplicationKind, CONFIG_FILE, Config, Genesis, GenesisAccount, GenesisValidator, KEY_FILE,
    Mode, SecretKey, ValidatorCard, json_file,
};

/// An account, with the name of its dataspace.
type NamedAccount = (GenesisAccount, String);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write an unsigned genesis from public keys.
    New {
        /// The chain's name.
        #[arg(long, value_name = "ID")]
        chain_id: ChainId,
        /// A validator, and where peers reach it. Repeat it for each, in the order of leading.
        #[arg(long = "validator", value_name = "KEY[@HOST:PORT]", conflicts_with = "cards")]
        #[arg(value_parser = parse_validator, required_unless_present = "cards")]
        validators: Vec<GenesisValidator>,
        /// The validators' files from `quorate card`, in place of --validator. `npos` needs cards.
        #[arg(long = "card", value_name = "FILE", num_args = 1..)]
        cards: Vec<PathBuf>,
        /// An account that exists from the start. Repeat it for each.
        #[arg(long = "account", value_name = "KEY=BALANCE[@DATASPACE]")]
        #[arg(value_parser = parse_account)]
        accounts: Vec<NamedAccount>,
        /// A JSON file of lanes, dataspaces and routing policy [default: one lane].
        #[arg(long, value_name = "FILE")]
        lanes: Option<PathBuf>,
        /// The state machine: `ledger`, `records`, or `custom` for a program of your own.
        #[arg(long, value_name = "NAME", default_value_t = ApplicationKind::Ledger)]
        application: ApplicationKind,
        /// The file to make. It is never overwritten.
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        /// How validators are chosen.
        #[arg(long, value_enum, default_value_t = Mode::Permissioned)]
        mode: Mode,
        #[command(flatten)]
        staking: Box<super::stake::BondArgs>,
        #[command(flatten)]
        names: Box<super::name::NameArgs>,
    },
    /// Check a genesis, and print its hash and who has yet to sign.
    Show {
        /// The genesis.
        file: PathBuf,
    },
    /// Add a validator's signature to a genesis, in place.
    Sign {
        /// The genesis.
        file: PathBuf,
        /// The validator's home.
        #[arg(long, value_name = "DIR")]
        home: PathBuf,
    },
}

pub fn run(command: Command, output: Output) -> Result<()> {
    let genesis = match command {
        Command::New {
            chain_id,
            mut validators,
            cards,
            mode,
            accounts,
            lanes,
            application,
            out,
            staking,
            names,
        } => {
            for card in cards {
                validators.push(ValidatorCard::read(&card)?.founder(mode));
            }
            let empty = Genesis::new(chain_id, system_time_ms(), application);
            let lanes = lanes.map(|file| json_file::read(&file, lanes::MAX_FILE_BYTES));
            let staking = staking.section(mode, validators.len())?;
            let names = names.section(application)?;
            let mut genesis =
                Genesis { mode, staking, names, validators, lanes: lanes.transpose()?, ..empty };
            let catalog = genesis.catalog();
            for (account, name) in accounts {
                let dataspace = catalog.dataspace_named(&name).map_err(wrong_call)?.id;
                genesis.accounts.push(GenesisAccount { dataspace, ..account });
            }
            genesis.check().map_err(|cause| wrong_call(format!("{cause:#}")))?;
            if application == ApplicationKind::Ledger && genesis.accounts.is_empty() {
                return Err(wrong_call("nobody could ever sign on this ledger; add an --account"));
            }
            genesis.write_new(&out)?;
            warn_of_addresses(&genesis.validators);
            genesis
        }
        Command::Show { file } => Genesis::read(&file)?,
        Command::Sign { file, home } => {
            let mut genesis = Genesis::read(&file)?;
            // A file that has changed since others signed it deserves no further signature.
            genesis.unsigned().with_context(|| file.display().to_string())?;
            genesis.mode.check_config(&Config::read(&home.join(CONFIG_FILE))?)?;
            genesis.sign(&SecretKey::read(&home.join(KEY_FILE))?)?;
            json_file::replace(&file, &genesis)?;
            genesis
        }
    };
    output.print(&json!({
        "chain_id": genesis.chain_id,
        "genesis_hash": genesis.hash(),
        "mode": genesis.mode,
        "application": genesis.application,
        "validators": genesis.validators,
        "accounts": genesis.accounts.len(),
        "lanes": genesis.lanes,
        "staking": genesis.staking,
        "names": genesis.names.as_ref().map(super::name::describe),
        "unsigned": genesis.unsigned()?,
    }))
}

/// These are no errors, since each node's `[[peers]]` may give other addresses.
fn warn_of_addresses(validators: &[GenesisValidator]) {
    let mut counts = BTreeMap::new();
    for validator in validators {
        *counts.entry(validator.address.as_deref()).or_insert(0) += 1;
    }
    for (address, count) in counts.into_iter().filter(|(_, count)| *count > 1) {
        let flaw = match address {
            Some(address) => format!("the address {address}, which reaches only one of them"),
            None => "no address, so they can't link to each other".to_owned(),
        };
        remark(&format!(
            "Warning: {count} validators have {flaw}. Set each one's `address` in the file; that \
             needs no new signatures."
        ));
    }
}

fn parse_validator(text: &str) -> Result<GenesisValidator> {
    let (key, address) = text.split_once('@').unzip();
    let key = parse_public_key(key.unwrap_or(text))?;
    Ok(GenesisValidator::new(key, address.map(str::to_owned)))
}

fn parse_account(text: &str) -> Result<NamedAccount> {
    let (id, funds) = text.split_once('=').context("expected KEY=BALANCE")?;
    let (balance, dataspace) = funds.split_once('@').unwrap_or((funds, "universal"));
    let balance = balance.parse().context("a balance is a whole number below 2^64")?;
    Ok((GenesisAccount::new(parse_public_key(id)?, balance), dataspace.to_owned()))
}
