//! Checks each part of a snapshot against those before it, from this node's own epoch on.

use std::sync::Arc;

use bytes::Bytes;
use quorate_core::{Block, Chain, Committee, Digest, Phase};

use crate::keys::NodeKeys;
use crate::snapshot::history::Span;
use crate::snapshot::part::epoch_ends;
use crate::snapshot::{Head, Offer, Part, TrustedBlock};
use crate::{CommitProof, EpochEnd, EpochInfo, Keys, ValidatorSet};

/// [`Application::check_chunk`](crate::Application::check_chunk).
pub(crate) type CheckChunk = fn(&Digest, &[u8]) -> Result<Vec<Digest>, String>;

/// What a node checks any snapshot by.
#[derive(Clone)]
pub(crate) struct Grounds {
    pub chain: Chain,
    pub keys: Arc<Keys>,
    pub check_chunk: CheckChunk,
    pub max_lifetime_ms: u64,
    /// The latest epoch that is known to be the chain's.
    pub epoch: Arc<EpochInfo>,
    /// A block that the chain has yet to be seen to have.
    pub trusted: Option<TrustedBlock>,
}

/// What is known of one snapshot. Only its head and its epochs add to that, one after another.
#[derive(Clone)]
pub(super) struct Verifier {
    grounds: Grounds,
    offer: Offer,
    head: Option<Arc<Head>>,
    is_certified: bool,
}

impl Verifier {
    pub fn new(grounds: Grounds, offer: Offer) -> Self {
        Self { grounds, offer, head: None, is_certified: false }
    }

    /// Whether its block is known to be committed.
    pub fn is_certified(&self) -> bool {
        self.is_certified
    }

    /// Checks a part that was named before, and gives those that it names.
    pub fn check(&mut self, part: Part, bytes: &Bytes) -> Result<Vec<Part>, String> {
        let head = match &self.head {
            Some(head) => head.clone(),
            None => Arc::new(Head::from_bytes(bytes).map_err(|cause| cause.to_string())?),
        };
        match part {
            Part::Head => {
                let anchor = head.block.anchor();
                if (anchor.height, anchor.value) != (self.offer.height, self.offer.value) {
                    return Err("it is not the block that was offered".into());
                }
                self.head = Some(head.clone());
                self.approach(&head)
            }
            Part::Epochs(from) => {
                let mut ends = epoch_ends(bytes);
                for epoch in head.epochs_from(from) {
                    let end = ends.next().ok_or_else(|| format!("epoch {epoch} is left out"))?;
                    let end = end.map_err(|cause| cause.to_string())?;
                    self.check_commit(&end.block, &end.proof, Some(&end.next_validators))?;
                    self.enter(&end)?;
                }
                match ends.next() {
                    None => self.approach(&head),
                    Some(_) => Err("it has more epochs than it should".into()),
                }
            }
            Part::History(name) => {
                let (time_ms, max_lifetime_ms) =
                    (head.block.header.time_ms, self.grounds.max_lifetime_ms);
                let (_, next) = Span { time_ms, max_lifetime_ms }.check_part(name, bytes)?;
                Ok(next.into_iter().map(Part::History).collect())
            }
            Part::State(name) => {
                Ok((self.grounds.check_chunk)(&name, bytes)?.into_iter().map(Part::State).collect())
            }
        }
    }

    /// Names the next epochs or, in the head's own, checks its certificate.
    fn approach(&mut self, head: &Head) -> Result<Vec<Part>, String> {
        let epoch = self.grounds.epoch.number;
        if epoch < head.proof.epoch {
            return Ok(vec![Part::Epochs(epoch)]);
        }
        self.check_commit(&head.block, &head.proof, head.next_validators.as_deref())?;
        self.grounds.trusted.as_ref().map_or(Ok(()), |trusted| Err(untrusted(trusted)))?;
        self.is_certified = true;
        let root = Some(head.block.result.state_root).filter(|root| *root != Digest::ZERO);
        Ok(root.map(Part::State).into_iter().chain([Part::History(self.offer.value)]).collect())
    }

    fn check_commit(
        &self,
        block: &Block,
        CommitProof { epoch, certificate }: &CommitProof,
        next_validators: Option<&ValidatorSet>,
    ) -> Result<(), String> {
        let Grounds { chain, keys, epoch: known, .. } = &self.grounds;
        let (height, ballot) = (block.header.height, certificate.ballot);
        if (*epoch, certificate.phase) != (known.number, Phase::Commit)
            || (ballot.height, ballot.value) != (height, block.value())
            || block.result.next_validators != next_validators.map(ValidatorSet::digest)
        {
            return Err(format!("block {height} has a certificate or validators of another block"));
        }
        let committee = Committee::new(chain.clone(), (**known).clone());
        match committee.certificate(&NodeKeys(keys.clone()), certificate) {
            Ok(_) => Ok(()),
            Err(refusal) => Err(format!("the certificate of block {height}: {refusal}")),
        }
    }

    /// Validators who have left can sign any chain. Only the hash of an epoch's last block fixes
    /// who signs after it, so the trusted block has to be one of those.
    fn enter(&mut self, end: &EpochEnd) -> Result<(), String> {
        let start = end.block.anchor();
        if let Some(trusted) = self.grounds.trusted.take_if(|it| it.height <= start.height)
            && (trusted.height, trusted.value) != (start.height, start.value)
        {
            return Err(untrusted(&trusted));
        }
        self.grounds.epoch = end.next_epoch().into();
        Ok(())
    }
}

fn untrusted(trusted: &TrustedBlock) -> String {
    format!(
        "none of its epochs ends with the trusted block {trusted}; if the peer is honest, set \
         snapshots.trusted to what `quorate ops snapshots` shows on a node that you trust"
    )
}
