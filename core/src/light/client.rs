//! Follows the validators, epoch by epoch, and checks what they have committed.

use bincode::{BorrowDecode, Decode, Encode};

use super::ledger::{self, Entry, Slot};
use super::trie::KeyHash;
use super::{
    Executed, LightError, NO_LIMIT, PortableVerifier, StateProof, TransactionProof, VERSION,
};
use crate::codec::{self, CodecError, List};
use crate::{
    Anchor, Block, Certificate, Chain, Committee, DEPTH, DataspaceId, Digest, Epoch, EpochInfo,
    Phase, PublicKey, ValidatorKey, ValidatorSet, Verifier,
};

/// Shows that a block is committed. After [`VERSION`], every proof begins with one.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct BlockProof<G, const N: usize> {
    /// The epoch whose validators signed.
    pub epoch: Epoch,
    /// Commits the last of the descendants, or the block itself if there are none.
    pub certificate: Certificate<G, N>,
    /// The block.
    pub block: Block,
    /// Its child, that block's child, and so on.
    pub descendants: List<Block, DEPTH>,
}

/// Something that is true as of a committed block. That need not be the latest one, so judge by
/// the block's height and time whether it is new enough.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Proved<T> {
    /// The block.
    pub block: Block,
    /// What was proved.
    pub value: T,
}

impl<T> Proved<T> {
    fn try_map<U>(
        self,
        decode: impl FnOnce(T) -> Result<U, CodecError>,
    ) -> Result<Proved<U>, LightError> {
        Ok(Proved { block: self.block, value: decode(self.value).map_err(LightError::Malformed)? })
    }
}

/// The validators of one epoch, at most `N`, known to descend from a trusted checkpoint.
///
/// The default verifier suits the chains of the `quorate` node.
#[derive(Clone, Debug)]
pub struct LightClient<const N: usize, V: Verifier = PortableVerifier> {
    verifier: V,
    committee: Committee<V::Key, N>,
}

impl<const N: usize, V: Verifier> LightClient<N, V> {
    /// Trusts that `epoch` is one of `chain`'s.
    pub fn new(verifier: V, chain: Chain, epoch: EpochInfo<V::Key, N>) -> Result<Self, LightError> {
        let committee = Committee::new(chain, epoch);
        let has_bls = committee.validators().keys().iter().any(|key| key.bls().is_some());
        if has_bls && committee.aggregator(&verifier).is_none() {
            return Err(LightError::NeedsBls);
        }
        Ok(Self { verifier, committee })
    }

    /// The chain.
    pub fn chain(&self) -> &Chain {
        &self.committee.context().chain
    }

    /// The epoch that it has reached.
    pub fn epoch(&self) -> &EpochInfo<V::Key, N> {
        self.committee.epoch()
    }

    /// All that it knows, to be [encoded](codec) and kept for [`Self::from_checkpoint`].
    pub fn checkpoint(&self) -> impl Encode {
        (VERSION, self.chain(), self.epoch())
    }

    /// Checks that a quorum of `epoch`, which must be the client's, cast these commit votes.
    pub fn check_certificate(
        &self,
        epoch: Epoch,
        certificate: &Certificate<V::Signature, N>,
    ) -> Result<(), LightError> {
        let (known, found) = (self.epoch().number, epoch);
        if found > known {
            return Err(LightError::LaterEpoch { known, found });
        }
        if found < known {
            return Err(LightError::EarlierEpoch { known, found });
        }
        if certificate.phase != Phase::Commit {
            return Err(LightError::NotCommit);
        }
        let verified = self.committee.certificate(&self.verifier, certificate);
        verified.map(drop).map_err(LightError::Certificate)
    }

    /// Checks that this epoch's validators have committed the block of `proof`.
    pub fn check_block(&self, proof: &BlockProof<V::Signature, N>) -> Result<(), LightError> {
        certified(proof)?;
        self.check_certificate(proof.epoch, &proof.certificate)
    }

    /// Moves on to the next epoch, if the block of `proof` ends this one and names `validators`.
    pub fn advance(
        &mut self,
        proof: &BlockProof<V::Signature, N>,
        validators: ValidatorSet<V::Key, N>,
    ) -> Result<(), LightError> {
        if proof.block.result.next_validators != Some(validators.digest()) {
            return Err(LightError::OtherValidators);
        }
        // An epoch ends with its last block's own certificate.
        if !proof.descendants.is_empty() {
            return Err(LightError::NotCertified);
        }
        self.check_block(proof)?;
        let epoch =
            EpochInfo { number: proof.epoch.next(), validators, start: proof.block.anchor() };
        self.committee = Committee::new(self.chain().clone(), epoch);
        Ok(())
    }
}

impl<const N: usize, V> LightClient<N, V>
where
    V: Verifier<Key: Decode<()>, Signature: for<'a> BorrowDecode<'a, ()>>,
{
    /// Trusts a [checkpoint](Self::checkpoint). It must not come from the node that is checked.
    pub fn from_checkpoint(verifier: V, bytes: &[u8]) -> Result<Self, LightError> {
        let (chain, epoch) = codec::decode::<_, NO_LIMIT>(codec::strip_version(bytes, VERSION)?)?;
        Self::new(verifier, chain, epoch)
    }

    /// Checks how the next epoch began, and moves on to it.
    pub fn follow(&mut self, bytes: &[u8]) -> Result<(), LightError> {
        let (proof, rest) = Self::split(bytes)?;
        self.advance(&proof, codec::decode::<_, NO_LIMIT>(rest)?)
    }

    /// The committed block that `bytes` prove. Its header gives its height.
    pub fn block(&self, bytes: &[u8]) -> Result<Block, LightError> {
        let proved = self.prove(bytes, |_, rest| Ok(codec::decode::<(), NO_LIMIT>(rest)?))?;
        Ok(proved.block)
    }

    /// The block, the place and the receipt of transaction `id`.
    pub fn transaction<'a>(
        &self,
        id: &Digest,
        bytes: &'a [u8],
    ) -> Result<Proved<Executed<'a>>, LightError> {
        self.prove(bytes, |block, rest| {
            TransactionProof::decode(rest).map_err(LightError::Malformed)?.verify(block, id)
        })
    }

    /// The bytes that the state holds for `key`, or `None` if it is proved to hold none.
    pub fn state<'a>(
        &self,
        key: &KeyHash,
        bytes: &'a [u8],
    ) -> Result<Proved<Option<&'a [u8]>>, LightError> {
        self.prove(bytes, |block, rest| {
            Ok(StateProof::decode(rest)?.verify(&block.result.state_root, key)?)
        })
    }

    /// What `key` holds in the ledger's key-value store, or `None` if it is proved absent.
    pub fn entry<'a>(
        &self,
        dataspace: DataspaceId,
        key: &str,
        bytes: &'a [u8],
    ) -> Result<Proved<Option<Entry<'a>>>, LightError> {
        let key = KeyHash::of_parts(&ledger::entry_prefix(dataspace), key.as_bytes());
        self.state(&key, bytes)?.try_map(|stored| Slot::decode(stored).map(Slot::entry))
    }

    /// The balance of the ledger's account `id`, or `None` if it is proved absent.
    pub fn balance(
        &self,
        dataspace: DataspaceId,
        id: &PublicKey,
        bytes: &[u8],
    ) -> Result<Proved<Option<u64>>, LightError> {
        let key = KeyHash::of(&ledger::account_key(dataspace, id));
        self.state(&key, bytes)?.try_map(|stored| stored.map(ledger::decode_balance).transpose())
    }

    /// Runs `check` on what follows the block's proof. Signatures cost the most, so they come last.
    fn prove<'a, T>(
        &self,
        bytes: &'a [u8],
        check: impl FnOnce(&Block, &'a [u8]) -> Result<T, LightError>,
    ) -> Result<Proved<T>, LightError> {
        let (proof, rest) = Self::split(bytes)?;
        let value = check(&proof.block, rest)?;
        // The block that began this epoch is known already. On an idle chain it stays the latest.
        if certified(&proof)? != self.epoch().start {
            self.check_certificate(proof.epoch, &proof.certificate)?;
        }
        Ok(Proved { block: proof.block, value })
    }

    fn split(bytes: &[u8]) -> Result<(BlockProof<V::Signature, N>, &[u8]), CodecError> {
        codec::decode_prefix::<_, NO_LIMIT>(codec::strip_version(bytes, VERSION)?)
    }
}

/// The block that the certificate of `proof` is for, if the blocks lead up to it.
fn certified<G, const N: usize>(proof: &BlockProof<G, N>) -> Result<Anchor, LightError> {
    let mut top = proof.block.anchor();
    for child in proof.descendants.iter() {
        if child.header.parent != top.value {
            return Err(LightError::OtherParent(child.header.height));
        }
        top = child.anchor();
    }
    let ballot = proof.certificate.ballot;
    let matches = (top.height, top.value) == (ballot.height, ballot.value);
    matches.then_some(top).ok_or(LightError::NotCertified)
}
