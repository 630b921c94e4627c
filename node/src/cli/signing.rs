//! How commands sign a transaction and see it through.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use quorate_actors::system_time_ms;
use quorate_core::{ChainId, Digest};
use quorate_ledger::{
    Instruction, Signer, Target, check_instructions, encode_record, sign_transaction_for,
};
use serde_json::json;

use super::aliases::{Aliases, TargetArgs};
use super::output::{Output, print_text};
use super::{parse_seconds, wrong_call};
use crate::api::json::{Receipt, StatusReply, TransactionReply, TransactionStatus};
use crate::client::{
    Client, ClientError, DEFAULT_LIFETIME_MS, default_expiry_ms, default_fee, signer_of,
};
use crate::embed::sign_call;
use crate::home::{ApplicationKind, SecretKey};

/// The pause before a node that is starting is asked again.
const START_PAUSE: Duration = Duration::from_millis(250);

/// How a command signs and sends its transaction.
#[derive(clap::Args)]
pub struct Signing {
    /// The key file of the account that signs.
    #[arg(long = "key", global = true, value_name = "FILE")]
    pub key_file: Option<PathBuf>,
    #[command(flatten)]
    pub target: TargetArgs,
    /// What to pay for each TEU; a higher fee goes first [default: the chain's minimum if that is
    /// at most 10, or 0 when no node is asked].
    #[arg(long, global = true, value_name = "PRICE")]
    pub fee: Option<u64>,
    /// Print {"id", "hex"} and submit nothing.
    #[arg(long, global = true)]
    sign_only: bool,
    /// The chain that the transaction must be for. With --sign-only, no node is then asked.
    #[arg(long, global = true, value_name = "ID")]
    pub chain_id: Option<ChainId>,
    /// How long the transaction stays valid [default: 120, or half the chain's limit if less].
    #[arg(long, global = true, value_name = "SECONDS", value_parser = parse_seconds)]
    pub expires_in: Option<Duration>,
    /// How long to wait for the commit.
    #[arg(long, global = true, value_name = "SECONDS", value_parser = parse_seconds)]
    #[arg(default_value = "60")]
    timeout: Duration,
}

/// A transaction that lacks only its chain and expiry.
pub enum Draft {
    Ledger(Box<Signer>, Vec<Instruction>),
    Record(String),
    Call(Box<Signer>, String),
}

impl Signing {
    pub fn key(&self) -> Result<SecretKey> {
        let missing = || wrong_call("name the signer's key file with --key FILE");
        SecretKey::read(self.key_file.as_deref().ok_or_else(missing)?)
    }

    pub fn signer(&self) -> Result<Box<Signer>> {
        Ok(Box::new(signer_of(&self.key()?)))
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
        let transaction = self.complete(draft, client, &mut self.aliases(client)).await?;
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
        let transaction = self.complete(draft, client, &mut self.aliases(client)).await?;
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

    pub fn aliases<'a>(&self, client: &'a Client) -> Aliases<'a> {
        Aliases::new((!self.is_offline()).then_some(client), None)
    }

    pub async fn complete(
        &self,
        draft: Draft,
        client: &Client,
        aliases: &mut Aliases<'_>,
    ) -> Result<Vec<u8>> {
        let (chain, expiry_ms, min_fee) = terms(self, client, draft.application()).await?;
        Ok(match draft {
            Draft::Ledger(signer, instructions) => {
                let target = Target {
                    fee: self.fee.map_or_else(|| default_fee(min_fee), Ok)?,
                    ..self.target.resolve(aliases).await?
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

    pub async fn deliver(
        &self,
        client: &Client,
        transaction: Vec<u8>,
        output: Output,
    ) -> Result<()> {
        if self.sign_only {
            let signed = json!({"id": Digest::of(&transaction), "hex": hex::encode(transaction)});
            return print_text(&format!("{signed}\n"));
        }
        commit(client, transaction, self.timeout, output).await
    }
}

/// Waits for the commit and prints the reply. It fails unless the transaction succeeded.
pub async fn commit(
    client: &Client,
    transaction: Vec<u8>,
    timeout: Duration,
    output: Output,
) -> Result<()> {
    let reply = client.commit(transaction.into(), timeout).await?;
    output.print(&reply)?;
    check_succeeded(&reply)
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
    pub fn ledger(args: &Signing, instructions: Vec<Instruction>) -> Result<Self> {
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
