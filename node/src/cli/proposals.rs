//! A proposal's way from its file to its commit, for `quorate lanes` and `quorate validators`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use quorate_actors::ValidatorSet;
use quorate_core::{Chain, ChainId, Digest, PublicKey};
use quorate_ledger::{
    Catalog, Change, Dataspace, Instruction, Member, Proposal, Roster, Signer, sign_transaction_for,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::aliases::{Aliases, TargetArgs};
use super::output::{Output, remark};
use super::{Nodes, parse_seconds, signing};
use crate::api::json::{Consistency, ReadQuery, StatusReply, ValidatorsReply};
use crate::client::{Client, default_expiry_ms, signer_of};
use crate::home::{ApplicationKind, SecretKey, check_listed_keys, check_public_key, json_file};

const VERSION: u32 = 1;
/// Several times the JSON of the largest catalog.
pub const MAX_FILE_BYTES: u64 = 8 << 20;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a validator's approval to a proposal, in place. No node is asked.
    Approve {
        /// The proposal. Read it first.
        file: PathBuf,
        /// The validator's key file, which is node.key in its home.
        #[arg(long, value_name = "FILE")]
        key: PathBuf,
    },
    /// Submit a proposal that a quorum has approved, and wait for its commit.
    Submit {
        /// The proposal.
        file: PathBuf,
        /// Any validator's key file.
        #[arg(long, value_name = "FILE")]
        key: PathBuf,
        /// Go ahead although less than a quorum of the new validators is online, or has addresses.
        /// The chain commits nothing, not even a proposal to undo this, until a quorum is linked.
        #[arg(long)]
        allow_offline: bool,
        #[command(flatten)]
        target: TargetArgs,
        /// How long to wait for the commit.
        #[arg(long, value_name = "SECONDS", value_parser = parse_seconds, default_value = "60")]
        timeout: Duration,
        #[command(flatten)]
        nodes: Nodes,
    },
}

/// A proposal with what an operator needs to approve it offline.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ProposalFile {
    version: u32,
    chain_id: ChainId,
    genesis_hash: Digest,
    /// As the proposer's node gave them. They only help to catch a wrong key early.
    validators: Vec<PublicKey>,
    proposal: Proposal,
}

impl ProposalFile {
    fn read(path: &Path) -> Result<Self> {
        let file: Self = json_file::read(path, MAX_FILE_BYTES)?;
        let (shown, version) = (path.display(), file.version);
        ensure!(
            version == VERSION,
            "{shown} has version {version}, and this build reads {VERSION}"
        );
        file.proposal.check_approvals(&file.chain(), &file.validator_set()?).with_context(
            || {
                format!(
                    "{shown} has changed since it was approved; restore it, or empty `approvals`"
                )
            },
        )?;
        Ok(file)
    }

    fn chain(&self) -> Chain {
        Chain { id: self.chain_id.clone(), genesis: self.genesis_hash }
    }

    fn validator_set(&self) -> Result<ValidatorSet> {
        ValidatorSet::of_nodes(self.validators.iter().copied()).context("validators")
    }

    fn operator(&self, key_file: &Path) -> Result<Signer> {
        let key = signer_of(&SecretKey::read(key_file)?);
        ensure!(
            self.validators.contains(&key.public_key()),
            "{} is not the key of a validator; use node.key from a validator's home",
            key_file.display()
        );
        Ok(key)
    }

    fn print(&self, output: Output) -> Result<()> {
        output.print(&json!({
            "chain_id": self.chain_id,
            "genesis_hash": self.genesis_hash,
            "revision": self.proposal.revision,
            "changes": self.proposal.changes,
            "approvals": self.proposal.approvals.len(),
            "quorum": self.validator_set()?.quorum(),
        }))
    }
}

pub async fn run(command: Command, output: Output) -> Result<()> {
    match command {
        Command::Approve { file: path, key } => {
            let mut file = ProposalFile::read(&path)?;
            let (chain, operator) = (file.chain(), file.operator(&key)?);
            file.proposal.approve(&chain, &operator);
            json_file::replace(&path, &file)?;
            file.print(output)
        }
        Command::Submit { file, key, allow_offline, target, timeout, nodes } => {
            let client = nodes.client()?;
            let transaction =
                sign(&client, ProposalFile::read(&file)?, &key, &target, allow_offline).await?;
            signing::commit(&client, transaction, timeout, output).await
        }
    }
}

/// Reads a word as a proposal spells it.
pub fn word<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    serde_json::from_value(text.into())
}

/// What a proposal would change, as one node sees it.
pub struct Present {
    status: StatusReply,
    pub catalog: Catalog,
    pub nodes: ValidatorsReply,
}

impl Present {
    pub async fn ask(client: &Client) -> Result<Self> {
        let status = client.status().await?;
        ensure!(
            status.application == ApplicationKind::Ledger,
            "the application `{}` has no catalog and takes no proposals: its validators, limits and \
             lane are those of genesis for good",
            status.application
        );
        // A node that has yet to apply the last change would have a proposal refused, or born stale.
        let latest = ReadQuery { consistency: Consistency::Linearizable, ..ReadQuery::default() };
        let catalog = client.catalog(latest).await?.catalog;
        Ok(Self { status, catalog, nodes: client.validators().await? })
    }

    /// Checks `changes`, and writes them to `out` for the operators to approve with `command`.
    pub fn propose(
        self,
        changes: Vec<Change>,
        out: &Path,
        command: &str,
        output: Output,
    ) -> Result<()> {
        let proposal = Proposal { revision: self.catalog.revision, changes, approvals: Vec::new() };
        let (catalog, roster) = proposal.outcome(&self.catalog, &self.nodes.roster())?;
        check_listed_keys(&catalog)?;
        let standby = roster.standby.iter().map(|contact| contact.key);
        for key in roster.members.iter().map(Member::node).chain(standby) {
            check_public_key(&key)?;
        }
        self.warn_of_restrictions(&catalog);
        if let Some(shortfall) = self.shortfall(&roster) {
            remark(&format!("Warning: {shortfall}."));
        }
        let file = ProposalFile {
            version: VERSION,
            chain_id: self.status.chain_id,
            genesis_hash: self.status.genesis_hash,
            validators: self.nodes.validators.iter().map(|validator| validator.key).collect(),
            proposal,
        };
        json_file::write_new(out, &file)?;
        remark(&format!("Pass {} round for `quorate {command} approve`.", out.display()));
        file.print(output)
    }

    fn warn_of_restrictions(&self, next: &Catalog) {
        let catalog = &self.catalog;
        for Dataspace { id, alias, .. } in &catalog.dataspaces {
            let in_use = catalog.lanes_of(*id).next().is_some();
            if in_use && !catalog.dataspace_is_restricted(*id) && next.dataspace_is_restricted(*id)
            {
                remark(&format!(
                    "Warning: all of dataspace {id} ({alias}), with its public lanes and their past, \
                     would then be shown only with a token, for good. To avoid that, give the \
                     restricted lane a dataspace of its own."
                ));
            }
        }
    }

    /// Says so if `next` has other validators than now, and no quorum of them may come together.
    fn shortfall(&self, next: &Roster) -> Option<String> {
        let validators = next.validators()?;
        if validators.nodes().eq(self.nodes.validators.iter().map(|validator| validator.key)) {
            return None;
        }
        let is_online = |key: &_| self.nodes.nodes().any(|node| node.key == *key && node.online);
        let offline: Vec<_> =
            validators.nodes().filter(|key| !is_online(key)).map(|key| key.to_string()).collect();
        let (size, quorum) = (validators.size(), validators.quorum());
        let online = size - offline.len();
        if online < quorum {
            return Some(format!(
                "only {online} of the {size} new validators are online, and the chain would stop \
                 until {quorum} are. This node does not see these linked, caught up and able to \
                 vote: {}. Invite and start them first",
                offline.join(", ")
            ));
        }

        // Two nodes link only if one has an address, so a quorum holds at most one that has none.
        let has_address = |key| self.nodes.nodes().any(|it| it.key == key && it.address.is_some());
        let unlisted = next.members.iter().filter(|it| it.address.is_none()).map(Member::node);
        let unlisted: Vec<_> =
            unlisted.filter(|key| is_online(key) && !has_address(*key)).collect();
        (online - unlisted.len() + 1 < quorum).then(|| {
            let unlisted: Vec<_> = unlisted.iter().map(PublicKey::to_string).collect();
            format!(
                "these new validators have no address, so they link to each other only by their \
                 own [[peers]], and the chain would stop until they do: {}. Name them as \
                 KEY@HOST:PORT in the proposal",
                unlisted.join(", ")
            )
        })
    }
}

async fn sign(
    client: &Client,
    file: ProposalFile,
    key: &Path,
    target: &TargetArgs,
    allow_offline: bool,
) -> Result<Vec<u8>> {
    let (chain, operator) = (file.chain(), file.operator(key)?);
    let present = Present::ask(client).await?;
    ensure!(
        present.status.genesis_hash == chain.genesis,
        "the proposal is for chain {} with genesis {}, and the node is on another; check --node",
        chain.id,
        chain.genesis
    );
    // A receipt names only the kind of a fault, so the cause is found here.
    let (_, next) = file.proposal.enact(&chain, &present.catalog, &present.nodes.roster())?;
    if let Some(shortfall) = present.shortfall(&next).filter(|_| !allow_offline) {
        bail!("{shortfall}, or give --allow-offline");
    }
    let target = target.resolve(&mut Aliases::new(Some(client), None)).await?;
    let (expiry_ms, govern) =
        (default_expiry_ms(&present.status), Instruction::Govern(file.proposal.into()));
    Ok(sign_transaction_for(target, &operator, &chain.id, expiry_ms, rand::random(), &[govern]))
}
