//! `quorate tx`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use quorate_actors::system_time_ms;
use quorate_core::{ChainId, Digest, PublicKey};
use quorate_ledger::{
    Instruction, Signer, Target, check_instructions, encode_record, sign_transaction_for,
};
use serde_json::json;

use super::names::{Names, TargetArgs};
use super::output::{Output, print_text};
use super::{Nodes, batch_file, parse_public_key, parse_seconds, wrong_call};
use crate::api::json::{Receipt, StatusReply, TransactionReply, TransactionStatus};
pub(super) use crate::client::default_expiry_ms;
use crate::client::{Client, ClientError, DEFAULT_LIFETIME_MS, default_fee};
use crate::embed::sign_call;
use crate::home::{ApplicationKind, SecretKey};

/// The pause before a node that is starting is asked again.
const START_PAUSE: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    nodes: Nodes,
    #[command(flatten)]
    signing: Signing,
}

/// How a command signs and sends its transaction.
#[derive(clap::Args)]
pub struct Signing {
    /// The key file of the account that signs.
    #[arg(long = "key", global = true, value_name = "FILE")]
    key_file: Option<PathBuf>,
    #[command(flatten)]
    target: TargetArgs,
    /// What to pay for each TEU; a higher fee goes first [default: the chain's minimum if that is
    /// at most 10, or 0 when no node is asked].
    #[arg(long, global = true, value_name = "PRICE")]
    fee: Option<u64>,
    /// Print {"id", "hex"} and submit nothing.
    #[arg(long, global = true)]
    sign_only: bool,
    /// The chain that the transaction must be for. With --sign-only, no node is then asked.
    #[arg(long, global = true, value_name = "ID")]
    chain_id: Option<ChainId>,
    /// How long the transaction stays valid [default: 120, or half the chain's limit if less].
    #[arg(long, global = true, value_name = "SECONDS", value_parser = parse_seconds)]
    expires_in: Option<Duration>,
    /// How long to wait for the commit.
    #[arg(long, global = true, value_name = "SECONDS", value_parser = parse_seconds)]
    #[arg(default_value = "60")]
    timeout: Duration,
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

/// A transaction that lacks only its chain and expiry.
enum Draft {
    Ledger(Box<Signer>, Vec<Instruction>),
    Record(String),
    Call(Box<Signer>, String),
}

pub async fn run(args: Args, output: Output) -> Result<()> {
    let client = args.nodes.client()?;
    let transaction = make(&args.command, &args.signing, &client).await?;
    args.signing.deliver(&client, transaction, output).await
}

impl Signing {
    pub fn key(&self) -> Result<SecretKey> {
        let missing = || wrong_call("name the signer's key file with --key FILE");
        SecretKey::read(self.key_file.as_deref().ok_or_else(missing)?)
    }

    fn signer(&self) -> Result<Box<Signer>> {
        let signer = Signer::from_seed(self.key()?.seed());
        Ok(Box::new(signer.expect("no key file has the all-zero seed")))
    }

    /// Refuses to sign for any chain but `chain`.
    pub fn expect_chain(&mut self, chain: &ChainId) -> Result<()> {
        match &self.chain_id {
            Some(given) if given != chain => {
                Err(wrong_call(format!("the file is for chain {chain}, not {given}")))
            }
            // With --sign-only it would also keep the node from being asked for the fee.
            None if self.sign_only => Ok(()),
            _ => {
                self.chain_id = Some(chain.clone());
                Ok(())
            }
        }
    }

    /// Signs `instructions`, and then does as `quorate tx` does.
    pub async fn send(
        &self,
        client: &Client,
        instructions: Vec<Instruction>,
        output: Output,
    ) -> Result<()> {
        let draft = Draft::ledger(self, instructions)?;
        let transaction = self.complete(draft, client, &mut self.names(client)).await?;
        self.deliver(client, transaction, output).await
    }

    /// Signs `instructions` as --sign-only does, and gives the chain and the bytes.
    pub async fn sign_only(
        &mut self,
        client: &Client,
        instructions: Vec<Instruction>,
    ) -> Result<(ChainId, Vec<u8>)> {
        self.sign_only = true;
        let draft = Draft::ledger(self, instructions)?;
        let transaction = self.complete(draft, client, &mut self.names(client)).await?;
        let chain = match &self.chain_id {
            Some(chain) => chain.clone(),
            None => client.status().await?.chain_id,
        };
        Ok((chain, transaction))
    }

    /// Whether no node is to be asked.
    pub fn is_offline(&self) -> bool {
        self.sign_only && self.chain_id.is_some()
    }

    fn names<'a>(&self, client: &'a Client) -> Names<'a> {
        Names::new((!self.is_offline()).then_some(client), None)
    }

    async fn complete(
        &self,
        draft: Draft,
        client: &Client,
        names: &mut Names<'_>,
    ) -> Result<Vec<u8>> {
        let (chain, expiry_ms, min_fee) = terms(self, client, draft.application()).await?;
        Ok(match draft {
            Draft::Ledger(signer, instructions) => {
                let target = Target {
                    fee: self.fee.map_or_else(|| default_fee(min_fee), Ok)?,
                    ..self.target.resolve(names).await?
                };
                sign_transaction_for(
                    target,
                    &signer,
                    &chain,
                    expiry_ms,
                    rand::random(),
                    &instructions,
                )
            }
            Draft::Call(signer, json) => {
                sign_call(&signer, &chain, expiry_ms, rand::random(), &json)
            }
            Draft::Record(data) => {
                encode_record(&chain, expiry_ms, rand::random(), data.as_bytes())
            }
        })
    }

    async fn deliver(&self, client: &Client, transaction: Vec<u8>, output: Output) -> Result<()> {
        if self.sign_only {
            let signed = json!({"id": Digest::of(&transaction), "hex": hex::encode(transaction)});
            return print_text(&format!("{signed}\n"));
        }
        let reply = client.commit(transaction.into(), self.timeout).await?;
        output.print(&reply)?;
        check_succeeded(&reply)
    }
}

pub fn check_succeeded(reply: &TransactionReply) -> Result<()> {
    match &reply.receipt {
        Some(Receipt { success: true, .. }) => Ok(()),
        Some(Receipt { error, fee, .. }) => {
            let cause = error.as_deref().unwrap_or("the receipt gives no cause");
            let effect = if *fee == 0 { "changed nothing" } else { "only paid its fee" };
            bail!("the transaction was committed, but failed and {effect}: {cause}")
        }
        None if reply.status == TransactionStatus::Committed => {
            bail!(
                "the transaction was committed in a restricted dataspace; give --token to see whether it succeeded"
            )
        }
        None => bail!("the transaction expired and will never commit; sign a new one"),
    }
}

async fn make(command: &Command, args: &Signing, client: &Client) -> Result<Vec<u8>> {
    let signed = |instructions| Draft::ledger(args, instructions);
    let mut names = args.names(client);
    let draft = match command {
        Command::Put { key, value, if_version } => {
            let (key, value, if_version) = (key.clone(), value.clone().into(), *if_version);
            signed(vec![Instruction::Put { key, value, if_version }])?
        }
        Command::Delete { key, if_version } => {
            signed(vec![Instruction::Delete { key: key.clone(), if_version: *if_version }])?
        }
        Command::Transfer { to, amount, to_dataspace } => {
            signed(vec![transfer(*to, *amount, to_dataspace.as_deref(), &mut names).await?])?
        }
        Command::Report { hex } => signed(vec![report(hex)?])?,
        Command::Batch { file } => signed(batch_file::read(file, &mut names).await?)?,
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
    args.complete(draft, client, &mut names).await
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
    names: &mut Names<'_>,
) -> Result<Instruction> {
    Ok(match dataspace {
        Some(name) => Instruction::Settle { dataspace: names.dataspace(name).await?, to, amount },
        None => Instruction::Transfer { to, amount },
    })
}

/// The chain, the expiry and the least fee.
async fn terms(
    args: &Signing,
    client: &Client,
    application: ApplicationKind,
) -> Result<(ChainId, u64, u64)> {
    let asked_ms = args.expires_in.map(|lifetime| lifetime.as_millis() as u64);
    if let (true, Some(chain)) = (args.sign_only, &args.chain_id) {
        return Ok((chain.clone(), system_time_ms() + asked_ms.unwrap_or(DEFAULT_LIFETIME_MS), 0));
    }
    let status = status_once_started(client, args.timeout).await;
    let status = match args.sign_only {
        true => status.context("can't learn the chain's id (give --chain-id to sign offline)")?,
        false => status?,
    };
    let asked = asked_ms.map(|lifetime_ms| status.now_ms.saturating_add(lifetime_ms));
    let expiry_ms = asked.unwrap_or_else(|| default_expiry_ms(&status));
    let (chain, runs) = (status.chain_id, status.application);
    if let Some(expected) = &args.chain_id {
        ensure!(chain == *expected, "the node is on chain {chain}, not {expected}; check --node");
    }
    ensure!(runs == application, "this command is for `{application}`, and {chain} runs `{runs}`");
    Ok((chain, expiry_ms, status.min_fee))
}

/// Waits out the 503 of a node that is opening its data. With no node at all, it fails at once.
async fn status_once_started(
    client: &Client,
    timeout: Duration,
) -> Result<StatusReply, ClientError> {
    let start = Instant::now();
    loop {
        match client.status().await {
            Err(error @ ClientError::Refused { .. })
                if error.is_transient() && start.elapsed() < timeout =>
            {
                tokio::time::sleep(START_PAUSE).await;
            }
            outcome => return outcome,
        }
    }
}

impl Draft {
    fn ledger(args: &Signing, instructions: Vec<Instruction>) -> Result<Self> {
        check_instructions(&instructions).map_err(wrong_call)?;
        Ok(Self::Ledger(args.signer()?, instructions))
    }

    fn application(&self) -> ApplicationKind {
        match self {
            Self::Ledger(..) => ApplicationKind::Ledger,
            Self::Record(_) => ApplicationKind::Records,
            Self::Call(..) => ApplicationKind::Custom,
        }
    }
}
