//! The signers of an aggregate, as a bitmap.

use bincode::Encode;

use crate::ValidatorIndex;
use crate::codec::List;

/// Positions below `N`. Validator i is bit i % 8 of byte i / 8, and no zero byte comes last.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Encode)]
pub struct Signers<const N: usize>(List<u8, N>);

impl<const N: usize> Signers<N> {
    /// The set of `signers`, in any order; `None` if one is `N` or more.
    pub fn new(signers: impl IntoIterator<Item = ValidatorIndex>) -> Option<Self> {
        let mut bitmap = List::default();
        for signer in signers.into_iter().map(usize::from) {
            if signer >= N {
                return None;
            }
            let length = bitmap.len().max(signer / 8 + 1);
            bitmap.resize(length, 0).ok()?;
            bitmap[signer / 8] |= 1 << (signer % 8);
        }
        Some(Self(bitmap))
    }

    /// The set whose one encoding is `bitmap`.
    pub fn from_bitmap(bitmap: &[u8]) -> Option<Self> {
        let bits = 8 * bitmap.len() - bitmap.last().map_or(0, |last| last.leading_zeros() as usize);
        (bits <= N && bitmap.last() != Some(&0)).then(|| Self(bitmap.iter().copied().collect()))
    }

    pub(crate) fn widen<const WIDE: usize>(self) -> Signers<WIDE> {
        Signers(self.0.0.into_iter().collect())
    }

    /// Its bytes.
    pub fn bitmap(&self) -> &[u8] {
        &self.0
    }

    /// The positions, in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = ValidatorIndex> + Clone {
        let positions = (0..8 * self.0.len()).filter(|at| self.0[at / 8] >> (at % 8) & 1 == 1);
        positions.map(|position| position as ValidatorIndex)
    }
}
