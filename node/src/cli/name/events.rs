//! The commands of `quorate name` that sign events.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use quorate_actors::system_time_ms;
use quorate_core::PublicKey;
use quorate_ledger::{Clients, DomainName, Instruction, LedgerTransaction, NameEvent};

use crate::api::json::{Consistency, NameQuery, SignedEvents};
use crate::cli::output::{Output, print_text};
use crate::cli::signing::Signing;
use crate::cli::{Nodes, parse_public_key, wrong_call};
use crate::client::Client;
use crate::dump::{for_each_item, line_of, without_position};
use crate::home::read_text;

/// Several times the largest transaction, which leaves room for escapes.
const MAX_FILE_BYTES: u64 = 8 << 20;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Claim a domain, or replace what your claim says. The claim keeps its age.
    Claim {
        /// The domain, in any spelling.
        domain: DomainName,
        /// What the domain stands for, such as a connection key.
        #[arg(long)]
        hash: String,
        /// The service speaks TLS.
        #[arg(long)]
        ssl: bool,
        /// Its further services, as a JSON list.
        #[arg(long, value_name = "JSON", value_parser = parse_clients, default_value = "[]")]
        clients: Clients,
        #[command(flatten)]
        sender: Sender,
    },
    /// Remove your claim on a domain, and the votes for it.
    Unclaim {
        /// The domain, in any spelling.
        domain: DomainName,
        #[command(flatten)]
        sender: Sender,
    },
    /// Vote for a claimant of a domain, in place of any earlier vote of yours there.
    Vote {
        /// The domain, in any spelling.
        domain: DomainName,
        /// The claimant's public key.
        #[arg(value_parser = parse_public_key)]
        claimant: PublicKey,
        #[command(flatten)]
        sender: Sender,
    },
    /// Take back your vote on a domain.
    Unvote {
        /// The domain, in any spelling.
        domain: DomainName,
        /// Only if the vote is for this claimant [default: whomever it is for now].
        claimant: Option<PublicKey>,
        #[command(flatten)]
        sender: Sender,
    },
    /// Run a file's events, which succeed or fail together.
    Apply {
        /// A JSON list, or JSON Lines, of events such as {"type": "vote_upsert", "domain",
        /// "claimant", "voter"}.
        file: PathBuf,
        #[command(flatten)]
        sender: Sender,
    },
    /// Sign a file's events, and print them as the JSON that `POST /v1/name-events` takes.
    Sign {
        /// As for `apply`.
        file: PathBuf,
        #[command(flatten)]
        sender: Sender,
    },
}

#[derive(clap::Args)]
pub struct Sender {
    #[command(flatten)]
    nodes: Nodes,
    #[command(flatten)]
    signing: Signing,
}

impl Sender {
    fn own_key(&self) -> Result<PublicKey> {
        Ok(self.signing.key()?.public_key())
    }

    async fn send(&self, instructions: Vec<Instruction>, output: Output) -> Result<()> {
        self.signing.send(&self.nodes.client()?, instructions, output).await
    }
}

fn parse_clients(text: &str) -> Result<Clients> {
    serde_json::from_str(text).map_err(without_position)
}

pub async fn run(command: Command, output: Output) -> Result<()> {
    let (event, sender) = match command {
        Command::Claim { domain, hash, ssl, clients, sender } => {
            let (claimant, timestamp) = (sender.own_key()?, system_time_ms());
            (NameEvent::ClaimUpsert { domain, claimant, hash, timestamp, ssl, clients }, sender)
        }
        Command::Unclaim { domain, sender } => {
            (NameEvent::ClaimRemove { domain, claimant: sender.own_key()? }, sender)
        }
        Command::Vote { domain, claimant, sender } => {
            (NameEvent::VoteUpsert { domain, claimant, voter: sender.own_key()? }, sender)
        }
        Command::Unvote { domain, claimant, sender } => {
            let voter = sender.own_key()?;
            let claimant = match claimant {
                Some(claimant) => claimant,
                None if sender.signing.is_offline() => {
                    return Err(wrong_call(
                        "only a node knows whom the vote is for; name CLAIMANT",
                    ));
                }
                None => present_choice(&sender.nodes.client()?, &domain, voter).await?,
            };
            (NameEvent::VoteRemove { domain, claimant, voter }, sender)
        }
        Command::Apply { file, sender } => {
            return sender.send(read(&file, sender.own_key()?)?, output).await;
        }
        Command::Sign { file, mut sender } => {
            let (client, events) = (sender.nodes.client()?, read(&file, sender.own_key()?)?);
            let (chain, bytes) = sender.signing.sign_only(&client, events).await?;
            let signed =
                SignedEvents::of(chain.clone(), LedgerTransaction::decode(&bytes, &chain)?);
            return print_text(&(serde_json::to_string(&signed)? + "\n"));
        }
    };
    sender.send(vec![event.into()], output).await
}

async fn present_choice(
    client: &Client,
    domain: &DomainName,
    voter: PublicKey,
) -> Result<PublicKey> {
    let latest = NameQuery { consistency: Consistency::Linearizable, ..NameQuery::default() };
    let votes = client.resolve(domain, latest).await?.resolution.votes;
    let own = votes.iter().find(|tallied| tallied.vote.voter == voter);
    Ok(own.with_context(|| format!("{voter} has no vote on {domain}"))?.vote.claimant)
}

fn read(path: &Path, signer: PublicKey) -> Result<Vec<Instruction>> {
    let text = read_text(path, MAX_FILE_BYTES)?;
    let mut instructions = Vec::new();
    let parse = |item: &str| {
        let event: NameEvent = serde_json::from_str(item).map_err(without_position)?;
        event.check()?;
        event.check_signer(&signer)?;
        anyhow::Ok(Instruction::from(event))
    };
    let read = for_each_item(&text, |(offset, item)| {
        instructions.push(parse(item).with_context(|| format!("line {}", line_of(&text, offset)))?);
        Ok(())
    });
    read.with_context(|| path.display().to_string()).map(|()| instructions)
}
