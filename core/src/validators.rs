//! The ordered validator set, and the epoch that it rules.

use bincode::de::{BorrowDecoder, Decoder};
use bincode::error::DecodeError;
use bincode::{BorrowDecode, Decode, Encode};

use crate::codec::List;
use crate::{Anchor, Digest, Domain, Epoch, PublicKey, ValidatorKey, View};

const SET: Domain = Domain::new("quorate validator set 1");
const EPOCH: Domain = Domain::new("quorate epoch 1");

/// A validator's position in its set.
pub type ValidatorIndex = u16;

/// Why a validator set can't be made or changed so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SetError {
    /// It would have no members.
    #[error("a validator set needs at least one validator")]
    Empty,
    /// It would have more members than this build's capacity.
    #[error("a validator set holds at most {0} validators")]
    Full(usize),
    /// It would hold a node twice.
    #[error("validator {0} is in the set already")]
    Duplicate(PublicKey),
    /// It would hold a BLS key twice, the second time for this node.
    #[error("the BLS key of validator {0} is in the set already")]
    DuplicateBlsKey(PublicKey),
    /// This node has a BLS key and the others have none, or the reverse.
    #[error("either every validator has a BLS key or none has, and {0} differs from the first")]
    Mixed(PublicKey),
    /// The node to remove is not a member.
    #[error("{0} is not a validator")]
    Absent(PublicKey),
}

/// From 1 to `N` distinct validators in a fixed order, each with one vote.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode)]
pub struct ValidatorSet<K, const N: usize> {
    keys: List<K, N>,
}

impl<K: ValidatorKey, const N: usize> ValidatorSet<K, N> {
    /// The set of `keys`, in their order.
    pub fn new(keys: impl IntoIterator<Item = K>) -> Result<Self, SetError> {
        let mut set = Self { keys: List::default() };
        keys.into_iter().try_for_each(|key| set.add(key))?;
        if set.keys.is_empty() {
            return Err(SetError::Empty);
        }
        Ok(set)
    }

    /// The set of `nodes`, which vote with their nodes' keys.
    pub fn of_nodes(nodes: impl IntoIterator<Item = PublicKey>) -> Result<Self, SetError>
    where
        K: From<PublicKey>,
    {
        Self::new(nodes.into_iter().map(K::from))
    }

    /// Adds `key` at the end.
    pub fn add(&mut self, key: K) -> Result<(), SetError> {
        if self.index_of(&key.node()).is_some() {
            return Err(SetError::Duplicate(key.node()));
        }
        if self.keys.first().is_some_and(|first| first.bls().is_some() != key.bls().is_some()) {
            return Err(SetError::Mixed(key.node()));
        }
        if key.bls().is_some() && self.keys.iter().any(|other| other.bls() == key.bls()) {
            return Err(SetError::DuplicateBlsKey(key.node()));
        }
        self.keys.push(key).map_err(|_| SetError::Full(N))
    }

    /// Removes `node`. The others keep their order.
    pub fn remove(&mut self, node: &PublicKey) -> Result<(), SetError> {
        let index = self.index_of(node).ok_or(SetError::Absent(*node))?;
        if self.size() == 1 {
            return Err(SetError::Empty);
        }
        self.keys.remove(index.into());
        Ok(())
    }

    /// The keys, in order.
    pub fn keys(&self) -> &[K] {
        &self.keys
    }

    /// The nodes' keys, in order.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = PublicKey> + DoubleEndedIterator + Clone {
        self.keys.iter().map(K::node)
    }

    /// The key at `index`.
    pub fn get(&self, index: ValidatorIndex) -> Option<&K> {
        self.keys.get(usize::from(index))
    }

    /// The position of `node`, if it is a member.
    pub fn index_of(&self, node: &PublicKey) -> Option<ValidatorIndex> {
        let position = self.keys.iter().position(|key| key.node() == *node)?;
        Some(position as ValidatorIndex)
    }

    /// The position of the member with all of `key`, whose votes are therefore valid.
    pub(crate) fn seat_of(&self, key: &K) -> Option<ValidatorIndex> {
        self.index_of(&key.node()).filter(|index| self.get(*index) == Some(key))
    }

    /// n, the number of validators.
    pub fn size(&self) -> usize {
        self.keys.len()
    }

    /// f, the most Byzantine validators that the set tolerates.
    pub fn max_faulty(&self) -> usize {
        (self.size() - 1) / 3
    }

    /// q = n - f. The better-known 2f + 1 is safe only when n = 3f + 1.
    pub fn quorum(&self) -> usize {
        self.size() - self.max_faulty()
    }

    /// The leader of `view`.
    pub fn leader(&self, view: View) -> ValidatorIndex {
        (view.0 % self.size() as u64) as ValidatorIndex
    }

    /// Covers the keys and their order.
    pub fn digest(&self) -> Digest {
        if size_of::<[K; N]>() <= 128 { SET.hash_short(self) } else { SET.hash(self) }
    }
}

impl<C, K: ValidatorKey + Decode<C>, const N: usize> Decode<C> for ValidatorSet<K, N> {
    fn decode<D: Decoder<Context = C>>(decoder: &mut D) -> Result<Self, DecodeError> {
        let keys = List::<K, N>::decode(decoder)?;
        Self::new(keys.0).map_err(|_| DecodeError::Other("not a validator set"))
    }
}

impl<'a, C, K: ValidatorKey + Decode<C>, const N: usize> BorrowDecode<'a, C>
    for ValidatorSet<K, N>
{
    fn borrow_decode<D: BorrowDecoder<'a, Context = C>>(
        decoder: &mut D,
    ) -> Result<Self, DecodeError> {
        Self::decode(decoder)
    }
}

/// An epoch: who validates, and from which block on.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
#[bincode(
    decode_bounds = "K: ValidatorKey + Decode<__Context>",
    borrow_decode_bounds = "K: ValidatorKey + Decode<__Context>"
)]
pub struct EpochInfo<K, const N: usize> {
    /// Its number.
    pub number: Epoch,
    /// Its validators.
    pub validators: ValidatorSet<K, N>,
    /// The last block of the epoch before, or genesis.
    pub start: Anchor,
}

impl<K: ValidatorKey, const N: usize> EpochInfo<K, N> {
    /// Covers the set and the starting value, so no vote counts when a set returns later.
    pub fn digest(&self) -> Digest {
        EPOCH.hash_pair(&self.validators.digest(), &self.start.value)
    }
}
