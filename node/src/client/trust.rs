//! Checks a node's replies with nothing but a trusted genesis.

use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};
use quorate_actors::{LaneSummary, MAX_VALIDATORS, join_receipts, lane_of_each};
use quorate_core::light::{LightClient, LightError, Proved};
use quorate_core::{Block, DEPTH, Digest, Epoch, Height, PublicKey, merkle_root};
use quorate_ledger::{
    Account, Entry, VoteVerifier, verify_account_in, verify_catalog, verify_entry_in,
};

use super::{Client, ClientError, Lineage, Lookup};
use crate::api::json::{
    AccountReply, BlockReply, CatalogReply, DataspacePart, KvReply, LanePart, ReadQuery, Receipt,
    StateProof, TransactionReply, TransactionStatus,
};
use crate::home::Genesis;

/// Believes only what a quorum of the validators that descend from a genesis has committed.
///
/// It shows that a reply is true of the height that it names, not that this is the latest;
/// [`ReadQuery::min_height`] sets a floor. A reply that fails gives [`ClientError::Unproved`]. Keep
/// one for as long as you can, since it remembers the changes of validators that it has checked.
#[derive(Debug)]
pub struct Trust {
    genesis: Genesis,
    first: Lineage,
    latest: Mutex<Lineage>,
}

impl Trust {
    /// Trusts `genesis`.
    pub fn new(genesis: Genesis) -> Result<Self> {
        let first = Lineage::new(&genesis)?;
        Ok(Self { genesis, latest: Mutex::new(first.clone()), first })
    }

    /// Checks every change of validators up to the node's epoch.
    pub async fn follow(&self, client: &Client) -> Result<(), ClientError> {
        let status = client.status().await?;
        let check = async {
            let ours = self.first.chain();
            ensure!(status.chain() == *ours, "the node's genesis is not the trusted one");
            let known = self.latest().epoch().number;
            self.lineage(client, known.max(Epoch(status.epoch))).await.map(drop)
        };
        check.await.map_err(unproved)
    }

    /// A light client at the latest epoch that has been checked.
    pub fn light_client(&self) -> LightClient<MAX_VALIDATORS, VoteVerifier> {
        LightClient::clone(&self.latest())
    }

    /// A block, with every field checked.
    pub async fn block(&self, client: &Client, height: Height) -> Result<BlockReply, ClientError> {
        self.checked_block(client, height).await.map_err(unproved)
    }

    /// A committed transaction, with its height and its receipt checked. No other status has a
    /// proof, so the node's word for one is an error.
    pub async fn transaction(
        &self,
        client: &Client,
        id: Digest,
    ) -> Result<TransactionReply, ClientError> {
        let bytes = client.transaction_proof(id).await?;
        let check = async {
            let attempt = self.light_client().transaction(&id, &bytes);
            anyhow::Ok(match attempt {
                Err(
                    LightError::LaterEpoch { found, .. } | LightError::EarlierEpoch { found, .. },
                ) => {
                    let proved = self.lineage(client, found).await?.transaction(&id, &bytes)?;
                    self.check_term(found, &proved.block)?;
                    proved
                }
                verdict => verdict?,
            })
        };
        let Proved { block, value } = check.await.map_err(unproved)?;
        Ok(TransactionReply {
            id,
            status: TransactionStatus::Committed,
            height: Some(block.header.height),
            receipt: Some(Receipt::of(value.receipt)),
            body_dropped: false,
            reason: None,
        })
    }

    /// What `key` holds, or that it is absent.
    pub async fn kv(
        &self,
        client: &Client,
        key: &str,
        query: ReadQuery,
    ) -> Result<Lookup<KvReply>, ClientError> {
        let mut found = Lookup::of(client.kv(key, ReadQuery { proof: true, ..query }).await)?;
        let check = async {
            let (height, proof, claimed) = match &mut found {
                Lookup::Absent { height, proof } => (*height, proof.take(), None),
                Lookup::Present(reply) => {
                    ensure!(reply.key == key, "the reply is for another key");
                    let value = reply.value_bytes().context("the reply has no value")?;
                    let entry = Entry { owner: reply.owner, version: reply.version, value };
                    (reply.height, reply.proof.take(), Some(entry))
                }
            };
            let (block, proof) = self.block_for(client, height, proof, query).await?;
            let proved = verify_entry_in(query.dataspace_id(), &block.state_root, key, &proof)?;
            ensure!(proved == claimed, "the proof shows another entry");
            Ok(())
        };
        check.await.map_err(unproved)?;
        Ok(found)
    }

    /// What account `id` holds, or that it is absent.
    pub async fn account(
        &self,
        client: &Client,
        id: PublicKey,
        query: ReadQuery,
    ) -> Result<Lookup<AccountReply>, ClientError> {
        let mut found = Lookup::of(client.account(id, ReadQuery { proof: true, ..query }).await)?;
        let check = async {
            let (height, proof, claimed) = match &mut found {
                Lookup::Absent { height, proof } => (*height, proof.take(), None),
                Lookup::Present(reply) => {
                    ensure!(reply.id == id, "the reply is for another account");
                    (reply.height, reply.proof.take(), Some(Account { balance: reply.balance }))
                }
            };
            let (block, proof) = self.block_for(client, height, proof, query).await?;
            let proved = verify_account_in(query.dataspace_id(), &block.state_root, &id, &proof)?;
            ensure!(proved == claimed, "the proof shows another balance");
            Ok(())
        };
        check.await.map_err(unproved)?;
        Ok(found)
    }

    /// The catalog, and the validators who may change it.
    pub async fn catalog(
        &self,
        client: &Client,
        query: ReadQuery,
    ) -> Result<CatalogReply, ClientError> {
        let mut reply = client.catalog(ReadQuery { proof: true, ..query }).await?;
        let check = async {
            let (block, proof) =
                self.block_for(client, reply.height, reply.proof.take(), query).await?;
            let proved = verify_catalog(&block.state_root, &proof)?;
            ensure!(proved == reply.catalog, "the proof shows another catalog");
            let hands_over = block.result.is_some_and(|result| result.next_validators.is_some());
            let epoch = block.certificate.map_or(0, |it| it.epoch) + u64::from(hands_over);
            let lineage = self.lineage(client, Epoch(epoch)).await?;
            let same = lineage.epoch().validators.nodes().eq(reply.validators.iter().copied());
            ensure!(same, "the validators differ");
            Ok(())
        };
        check.await.map_err(unproved)?;
        Ok(reply)
    }

    /// The checked block that a read reflects, with the bytes of its proof.
    async fn block_for(
        &self,
        client: &Client,
        height: Height,
        proof: Option<StateProof>,
        query: ReadQuery,
    ) -> Result<(BlockReply, Vec<u8>)> {
        let least = query.min_height.unwrap_or(0);
        ensure!(height >= least, "it is from height {height}, below {least}");
        let proof = proof.context("the reply has no proof")?;
        Ok((self.checked_block(client, height).await?, proof.hex))
    }

    pub(super) async fn checked_block(
        &self,
        client: &Client,
        height: Height,
    ) -> Result<BlockReply> {
        let reply = client.block(height).await?;
        if height == 0 {
            ensure!(reply == self.genesis_block()?, "the node's genesis is not the trusted one");
            return Ok(reply);
        }
        let block = consistent_block(&reply, height)?;
        let certificate = reply
            .certificate
            .as_ref()
            .with_context(|| format!("block {height} came without a certificate"))?;
        let mut descendants = Vec::new();
        for above in (height + 1..=certificate.height).take(DEPTH + 1) {
            descendants.push(consistent_block(&client.block(above).await?, above)?);
        }
        let lineage = self.lineage(client, Epoch(certificate.epoch)).await?;
        lineage
            .check_committed(&block, &descendants, certificate)
            .with_context(|| format!("block {height}"))?;
        self.check_term(Epoch(certificate.epoch), &block)?;
        Ok(reply)
    }

    /// Validators who are known to have handed over can't speak for a later block, even if their
    /// keys have leaked since.
    fn check_term(&self, signed_in: Epoch, block: &Block) -> Result<()> {
        let latest = self.latest();
        let (known, start, height) =
            (latest.epoch().number, latest.epoch().start, block.header.height);
        ensure!(
            signed_in >= known || height < start.height || block.anchor() == start,
            "block {height} is signed in epoch {signed_in}, but epoch {known} began with another \
             block at height {}",
            start.height
        );
        Ok(())
    }

    /// The validators of `epoch`. For one that is past, it starts again from genesis.
    async fn lineage(&self, client: &Client, epoch: Epoch) -> Result<Lineage> {
        let latest = Some(self.latest().clone()).filter(|it| it.epoch().number <= epoch);
        let mut lineage = latest.unwrap_or_else(|| self.first.clone());
        for next in (lineage.epoch().number.0..epoch.0).map(|ending| ending + 1) {
            lineage.follow(&client.epoch(next).await?)?;
            let mut latest = self.latest();
            if latest.epoch().number < Epoch(next) {
                *latest = lineage.clone();
            }
        }
        Ok(lineage)
    }

    fn latest(&self) -> MutexGuard<'_, Lineage> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn genesis_block(&self) -> Result<BlockReply> {
        // Nobody certifies the first state, so it is built here.
        let state_root = self.genesis.state_root(&std::env::temp_dir())?;
        Ok(BlockReply::genesis(self.first.epoch().start, state_root))
    }
}

/// A node that is down or busy has not lied. One that withholds part of a proof may have.
pub(super) fn unproved(error: anyhow::Error) -> ClientError {
    match error.downcast_ref().is_some_and(ClientError::is_transient) {
        true => error.downcast().expect("its type has just been checked"),
        false => ClientError::Unproved(format!("{error:#}")),
    }
}

/// The header and result in `reply`, if all its other fields follow from them.
fn consistent_block(reply: &BlockReply, height: Height) -> Result<Block> {
    let block = reply.block().with_context(|| format!("block {height} came without a header"))?;
    let Block { header, result } = block;
    let consistent = (reply.height, header.height) == (height, height)
        && reply.hash == block.value()
        && reply.parent == Some(header.parent)
        && reply.time_ms == header.time_ms
        && reply.state_root == result.state_root
        && consistent_lanes(reply, &result.receipts_root);
    ensure!(consistent, "block {height} does not match its own hashes");
    Ok(block)
}

/// Whether the totals are the certified ones, and the ids are those of the lanes that are shown.
fn consistent_lanes(reply: &BlockReply, receipts_root: &Digest) -> bool {
    let Some(mut lanes) = reply.lanes.iter().map(LanePart::summary).collect::<Option<Vec<_>>>()
    else {
        return false;
    };
    let digests: Vec<_> = lanes.iter().map(LaneSummary::digest).collect();
    if join_receipts(&reply.transaction_receipts_root, &digests) != *receipts_root
        || reply.dataspaces != DataspacePart::all_of(&lanes)
    {
        return false;
    }
    lanes.retain(|summary| !reply.hidden_lanes.contains(&summary.lane));
    let has_its_ids = |lane: &LaneSummary| {
        let placed = reply.transactions.iter().zip(lane_of_each(&lanes));
        merkle_root(placed.filter(|(_, owner)| owner.lane == lane.lane).map(|(id, _)| *id))
            == lane.availability
    };
    lanes.iter().map(|lane| u64::from(lane.transactions)).sum::<u64>()
        == reply.transactions.len() as u64
        && lanes.iter().all(has_its_ids)
}
