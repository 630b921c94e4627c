//! Gives the core's light client what a node's files and JSON hold.

use std::ops::Deref;

use anyhow::{Context, Result, ensure};
use quorate_actors::{Archive, CommitProof, EpochEnd, MAX_VALIDATORS, ValidatorSet, VoteSignature};
use quorate_core::light::{BlockProof, LightClient};
use quorate_core::{Block, DEPTH, Epoch};
use quorate_ledger::VoteVerifier;

use crate::api::json::{CommitCertificate, EpochChange};
use crate::home::Genesis;

type Light = LightClient<MAX_VALIDATORS, VoteVerifier>;

/// The validators of one epoch, known to descend from a trusted genesis.
#[derive(Clone, Debug)]
pub(crate) struct Lineage(Box<Light>);

/// The proof of `block`, which `proof` commits through the `descendants` that lead up to it.
pub(crate) fn block_proof(
    block: Block,
    descendants: &[Block],
    proof: CommitProof,
) -> Result<BlockProof<VoteSignature, MAX_VALIDATORS>> {
    ensure!(descendants.len() <= DEPTH, "its certificate lies too far above it");
    let descendants = descendants.iter().copied().collect();
    Ok(BlockProof { epoch: proof.epoch, certificate: *proof.certificate, block, descendants })
}

impl Lineage {
    pub fn new(genesis: &Genesis) -> Result<Self> {
        Ok(Self(Box::new(Light::new(VoteVerifier, genesis.chain(), genesis.epoch()?)?)))
    }

    /// The validators of `epoch`, by the ends of the earlier ones that `archive` holds.
    pub fn at(genesis: &Genesis, archive: &dyn Archive, epoch: Epoch) -> Result<Self> {
        let mut lineage = Self::new(genesis)?;
        for ending in (0..epoch.0).map(Epoch) {
            let mut follow = || lineage.enter(archive.epoch_end(ending)?.context("it is missing")?);
            follow().with_context(|| format!("the last block of epoch {ending}"))?;
        }
        Ok(lineage)
    }

    /// Checks that a quorum of this epoch cast the commit votes of `proof`.
    pub fn check_proof(&self, proof: &CommitProof) -> Result<()> {
        Ok(self.0.check_certificate(proof.epoch, &proof.certificate)?)
    }

    /// Checks that `certificate` commits `block`, through the `descendants` that lead up to it.
    pub fn check_committed(
        &self,
        block: &Block,
        descendants: &[Block],
        certificate: &CommitCertificate,
    ) -> Result<()> {
        Ok(self.0.check_block(&block_proof(*block, descendants, decode(certificate)?)?)?)
    }

    /// Checks `end`, and moves on to the next epoch.
    pub fn enter(&mut self, end: EpochEnd) -> Result<()> {
        Ok(self.0.advance(&block_proof(end.block, &[], end.proof)?, *end.next_validators)?)
    }

    /// Checks `change`, and moves on to the epoch that it begins.
    pub fn follow(&mut self, change: &EpochChange) -> Result<()> {
        let ending = self.epoch().number;
        let mut follow = || {
            let (block, proof) = (change.block.into(), decode(&change.certificate)?);
            let validators = ValidatorSet::new(change.validators.iter().copied().map(Into::into))?;
            self.enter(EpochEnd { block, proof, next_validators: Box::new(validators) })
        };
        follow().with_context(|| format!("the last block of epoch {ending}"))
    }
}

impl Deref for Lineage {
    type Target = Light;

    fn deref(&self) -> &Light {
        &self.0
    }
}

fn decode(certificate: &CommitCertificate) -> Result<CommitProof> {
    certificate.to_proof().context("its certificate's votes are malformed")
}
