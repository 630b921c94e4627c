//! `quorate tx`.

use std::path::PathBuf;

use anyhow::Result;
use quorate_core::PublicKey;
use quorate_ledger::Instruction;

use super::aliases::Aliases;
use super::output::Output;
use super::signing::{Draft, Signing};
use super::{Nodes, batch_file, parse_public_key, wrong_call};
use crate::client::Client;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    nodes: Nodes,
    #[command(flatten)]
    signing: Signing,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Set a key that is absent or belongs to the signer.
    Put {
        /// The key.
        key: String,
        /// Its new value.
        #[arg(allow_negative_numbers = true)]
        value: String,
        /// Only if the key has this version; 0 means that it is absent.
        #[arg(long, value_name = "N")]
        if_version: Option<u64>,
    },
    /// Remove a key that belongs to the signer.
    Delete {
        /// The key.
        key: String,
        /// Only if the key has this version.
        #[arg(long, value_name = "N")]
        if_version: Option<u64>,
    },
    /// Move funds to an account, which is made if it does not exist.
    Transfer {
        /// The recipient's public key.
        #[arg(value_parser = parse_public_key)]
        to: PublicKey,
        /// How much.
        amount: u64,
        /// The recipient's dataspace, by alias or id, if it is not the signer's.
        #[arg(long, value_name = "NAME")]
        to_dataspace: Option<String>,
    },
    /// Run a file's instructions, which succeed or fail together.
    Batch {
        /// A JSON list of {"put": {"key", "value", "if_version"}}, {"delete": {"key",
        /// "if_version"}} and {"transfer": {"to", "amount", "to_dataspace"}}, and {"name": EVENT}.
        file: PathBuf,
    },
    /// Report evidence against a validator, signed with a validator's node.key. Validators report
    /// what they see by themselves.
    Report {
        /// The evidence's `hex`, as `ops status` shows it.
        hex: String,
    },
    /// Order an unsigned record, on a chain that runs `records`.
    Record {
        /// The record.
        data: String,
    },
    /// Sign a call, on a chain that runs a `custom` application.
    Call {
        /// The call, in the application's JSON.
        json: String,
    },
    /// Submit a transaction that --sign-only printed.
    Submit {
        /// Its `hex`.
        hex: String,
    },
}

pub async fn run(args: Args, output: Output) -> Result<()> {
    let client = args.nodes.client()?;
    let transaction = make(&args.command, &args.signing, &client).await?;
    args.signing.deliver(&client, transaction, output).await
}

async fn make(command: &Command, args: &Signing, client: &Client) -> Result<Vec<u8>> {
    let signed = |instructions| Draft::ledger(args, instructions);
    let mut aliases = args.aliases(client);
    let draft = match command {
        Command::Put { key, value, if_version } => {
            let (key, value, if_version) = (key.clone(), value.clone().into(), *if_version);
            signed(vec![Instruction::Put { key, value, if_version }])?
        }
        Command::Delete { key, if_version } => {
            signed(vec![Instruction::Delete { key: key.clone(), if_version: *if_version }])?
        }
        Command::Transfer { to, amount, to_dataspace } => {
            signed(vec![transfer(*to, *amount, to_dataspace.as_deref(), &mut aliases).await?])?
        }
        Command::Report { hex } => signed(vec![report(hex)?])?,
        Command::Batch { file } => signed(batch_file::read(file, &mut aliases).await?)?,
        Command::Record { .. } | Command::Submit { .. } if args.target.is_given() => {
            return Err(wrong_call("--dataspace and --lane are only for what this command signs"));
        }
        Command::Record { .. } | Command::Submit { .. } if args.fee.is_some() => {
            return Err(wrong_call("--fee is only for what this command signs"));
        }
        Command::Record { .. } if args.key_file.is_some() => {
            return Err(wrong_call("records are not signed; leave out --key"));
        }
        Command::Call { .. } if args.target.is_given() || args.fee.is_some() => {
            return Err(wrong_call("a call has no --dataspace, --lane or --fee"));
        }
        Command::Call { json } => Draft::Call(args.signer()?, json.clone()),
        Command::Record { data } => Draft::Record(data.clone()),
        Command::Submit { .. }
            if args.key_file.is_some() || args.chain_id.is_some() || args.expires_in.is_some() =>
        {
            return Err(wrong_call(
                "it is signed already; drop --key, --chain-id and --expires-in",
            ));
        }
        Command::Submit { hex } => {
            return hex::decode(hex.trim()).map_err(|why| wrong_call(format!("<HEX>: {why}")));
        }
    };
    args.complete(draft, client, &mut aliases).await
}

fn report(hex: &str) -> Result<Instruction> {
    let bytes = hex::decode(hex.trim()).map_err(|why| wrong_call(format!("<HEX>: {why}")))?;
    let evidence = quorate_core::codec::decode::<_, 4096>(&bytes);
    let evidence = evidence.map_err(|why| wrong_call(format!("<HEX> is not evidence: {why}")))?;
    Ok(Instruction::Report(Box::new(evidence)))
}

/// A transfer, to the dataspace with this name if there is one.
pub async fn transfer(
    to: PublicKey,
    amount: u64,
    dataspace: Option<&str>,
    aliases: &mut Aliases<'_>,
) -> Result<Instruction> {
    Ok(match dataspace {
        Some(name) => Instruction::Settle { dataspace: aliases.dataspace(name).await?, to, amount },
        None => Instruction::Transfer { to, amount },
    })
}
