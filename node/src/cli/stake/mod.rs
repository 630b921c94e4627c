//! `quorate stake`.

mod consent;
mod founding;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use quorate_core::{Height, PublicKey};
use quorate_ledger::{BASIS_POINTS, Instruction, Stake};

use consent::Consent;
pub use founding::{BondArgs, RuleArgs};

use super::output::Output;
use super::signing::Signing;
use super::{Nodes, parse_public_key};
use crate::api::json::{CandidatesQuery, StakingQuery};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    nodes: Nodes,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show the rules, the totals and the height of the next election.
    Status(Freshness),
    /// List the candidates.
    Candidates {
        /// The first position; the `next` of the page before.
        #[arg(long, value_name = "N", default_value_t = 0)]
        from: u32,
        /// The most to list [default: 100].
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1000))]
        limit: Option<u32>,
        #[command(flatten)]
        freshness: Freshness,
    },
    /// Show an account's bond, nominations and candidacy.
    Account {
        /// The account's public key.
        #[arg(value_parser = parse_public_key)]
        id: PublicKey,
        #[command(flatten)]
        freshness: Freshness,
    },
    /// Show the validators, with the stake behind each.
    Validators(Freshness),
    /// Show whom the next election is likely to choose.
    Next(Freshness),
    /// On a node's machine: write its consent to be registered by an owner.
    Consent {
        /// The node's home.
        #[arg(long, value_name = "DIR")]
        home: PathBuf,
        /// The public key of the account that will own it.
        #[arg(long, value_name = "KEY", value_parser = parse_public_key)]
        owner: PublicKey,
        /// Where other nodes reach it. Without one, it dials them.
        #[arg(long, value_name = "HOST:PORT")]
        address: Option<String>,
        /// The file to make, which holds nothing secret. It is never overwritten.
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
    /// Stand for election with a node, or change its keys, address or commission.
    Register {
        /// What `quorate stake consent` wrote.
        file: PathBuf,
        /// The owner's part of the fees before the backers share them.
        #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
        commission: u16,
        /// Bond this much first.
        #[arg(long, value_name = "AMOUNT")]
        bond: Option<u64>,
        #[command(flatten)]
        signing: Signing,
    },
    /// Put the bond behind up to 16 candidates, in place of any earlier ones.
    Nominate {
        /// Their owners' public keys.
        #[arg(value_name = "OWNER", required = true, value_parser = parse_public_key)]
        candidates: Vec<PublicKey>,
        /// Bond this much first.
        #[arg(long, value_name = "AMOUNT")]
        bond: Option<u64>,
        #[command(flatten)]
        signing: Signing,
    },
    /// Move funds from the balance to the bond.
    Bond(Amount),
    /// Start to release a part of the bond. Releasing all of it also chills.
    Unbond(Amount),
    /// Move all that has finished unbonding to the balance.
    Withdraw(Signing),
    /// Stop standing or nominating. The bond stays.
    Chill(Signing),
    /// Stand again as registered, after being chilled, displaced or jailed.
    Stand(Signing),
}

#[derive(clap::Args)]
struct Freshness {
    /// Wait until the node has this block, such as that of a transaction.
    #[arg(long, value_name = "HEIGHT")]
    min_height: Option<Height>,
}

impl From<Freshness> for StakingQuery {
    fn from(Freshness { min_height }: Freshness) -> Self {
        Self { min_height }
    }
}

#[derive(clap::Args)]
struct Amount {
    /// How much.
    amount: u64,
    #[command(flatten)]
    signing: Signing,
}

pub async fn run(Args { command, nodes }: Args, output: Output) -> Result<()> {
    let client = nodes.client()?;
    let (signing, bond, step) = match command {
        Command::Status(at) => return output.print(&client.staking(at.into()).await?),
        Command::Candidates { from, limit, freshness: Freshness { min_height } } => {
            let query = CandidatesQuery { from, limit, min_height };
            return output.print(&client.candidates(query).await?);
        }
        Command::Account { id, freshness } => {
            return output.print(&client.stake_of(id, freshness.into()).await?);
        }
        Command::Validators(at) => return output.print(&client.elected(at.into()).await?),
        Command::Next(at) => return output.print(&client.likely_next(at.into()).await?),
        Command::Consent { home, owner, address, out } => {
            return output.print(&Consent::write(&home, owner, address, &out)?);
        }
        Command::Register { file, commission, bond, mut signing } => {
            let (consent, signer) = (Consent::read(&file)?, signing.key()?.public_key());
            let (path, owner) = (file.display(), consent.owner);
            ensure!(owner == signer, "{path} is for the owner {owner}, and --key is {signer}");
            signing.expect_chain(&consent.chain_id)?;
            (signing, bond, Stake::Register(consent.registration(commission).into()))
        }
        Command::Nominate { candidates, bond, signing } => {
            (signing, bond, Stake::Nominate { candidates })
        }
        Command::Bond(Amount { amount, signing }) => (signing, None, Stake::Bond { amount }),
        Command::Unbond(Amount { amount, signing }) => (signing, None, Stake::Unbond { amount }),
        Command::Withdraw(signing) => (signing, None, Stake::Withdraw),
        Command::Chill(signing) => (signing, None, Stake::Chill),
        Command::Stand(signing) => (signing, None, Stake::Stand),
    };
    let steps = bond.map(|amount| Stake::Bond { amount }).into_iter().chain([step]);
    signing.send(&client, steps.map(Instruction::Stake).collect(), output).await
}

/// A percentage with up to two decimals, as basis points.
fn parse_percent(text: &str) -> Result<u16, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text);
    let (whole, decimals) = number.split_once('.').unwrap_or((number, ""));
    let points = format!("{whole}{decimals:0<2}").parse().ok();
    let points =
        points.filter(|&points| !whole.is_empty() && decimals.len() <= 2 && points <= BASIS_POINTS);
    points.ok_or("expected a percentage from 0 to 100, with at most two decimals")
}
