//! The light client. It keeps nothing here: each input begins with a checkpoint.

use quorate_core::light::ledger::ReceiptParts;
use quorate_core::light::{BlockProof, LightClient, PortableVerifier, Proved, VERSION};
use quorate_core::{Block, VoteSignature, codec};

use crate::host::{Refused, export, give_value, split};

/// As many as a node takes.
const MAX_VALIDATORS: usize = 128;

export!(
    light_describe,
    light_epoch_of,
    light_follow,
    light_block,
    light_transaction,
    light_entry,
    light_balance,
);

fn open(input: &[u8]) -> Result<(LightClient<MAX_VALIDATORS>, &[u8]), Refused> {
    let (checkpoint, rest) = split(input)?;
    Ok((LightClient::from_checkpoint(PortableVerifier, checkpoint)?, rest))
}

/// What `readBlock` reads.
pub fn block_summary(block: &Block) -> impl codec::Encode {
    let Block { header, result } = *block;
    (header.height, block.value(), header.parent, header.time_ms, result.state_root)
}

fn light_describe(input: &[u8]) -> Result<(), Refused> {
    let (client, _) = open(input)?;
    give_value(&(client.chain(), client.epoch().number, client.epoch().start.height));
    client.epoch().validators.nodes().for_each(|key| give_value(&key));
    Ok(())
}

fn light_epoch_of(proof: &[u8]) -> Result<(), Refused> {
    let (proof, _): (BlockProof<VoteSignature, MAX_VALIDATORS>, _) =
        split(codec::strip_version(proof, VERSION)?)?;
    give_value(&proof.epoch);
    Ok(())
}

fn light_follow(input: &[u8]) -> Result<(), Refused> {
    let (mut client, proof) = open(input)?;
    client.follow(proof)?;
    give_value(&client.checkpoint());
    Ok(())
}

fn light_block(input: &[u8]) -> Result<(), Refused> {
    let (client, proof) = open(input)?;
    give_value(&block_summary(&client.block(proof)?));
    Ok(())
}

fn light_transaction(input: &[u8]) -> Result<(), Refused> {
    let (client, rest) = open(input)?;
    let (id, proof) = split(rest)?;
    let Proved { block, value } = client.transaction(&id, proof)?;
    let parts = ReceiptParts::of(value.receipt);
    let outcome = (parts.succeeded(), parts.fee, value.receipt);
    give_value(&(block_summary(&block), value.lane, value.position, outcome));
    Ok(())
}

fn light_entry(input: &[u8]) -> Result<(), Refused> {
    let (client, rest) = open(input)?;
    let ((dataspace, key), proof) = split(rest)?;
    let Proved { block, value } = client.entry(dataspace, key, proof)?;
    let entry = value.map(|entry| (entry.owner, entry.version, entry.value));
    give_value(&(block_summary(&block), entry));
    Ok(())
}

fn light_balance(input: &[u8]) -> Result<(), Refused> {
    let (client, rest) = open(input)?;
    let ((dataspace, id), proof) = split(rest)?;
    let Proved { block, value } = client.balance(dataspace, &id, proof)?;
    give_value(&(block_summary(&block), value));
    Ok(())
}
