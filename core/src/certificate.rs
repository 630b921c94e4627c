//! Quorums of votes.

use bincode::de::{BorrowDecoder, Decoder};
use bincode::enc::Encoder;
use bincode::error::{DecodeError, EncodeError};
use bincode::{BorrowDecode, Decode, Encode};

use crate::codec::List;
use crate::{
    Aggregator, Anchor, Ballot, Phase, Signed, Signers, Statement, ValidatorIndex, View, ViewChange,
};

/// q prepare votes, or q commit votes, for one ballot.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Certificate<G, const N: usize> {
    /// The kind of the votes. A commit certificate also serves as a prepared certificate.
    pub phase: Phase,
    /// What they are for.
    pub ballot: Ballot,
    /// The signatures.
    pub votes: Votes<G, N>,
}

impl<G, const N: usize> Certificate<G, N> {
    /// An epoch's starting value, which counts as committed in view 0 and needs no votes.
    pub fn of_start(start: &Anchor) -> Self {
        let ballot = Ballot { view: View(0), height: start.height, value: start.value };
        Self { phase: Phase::Commit, ballot, votes: Votes::Each(List::default()) }
    }

    pub(crate) fn widen<const WIDE: usize>(self) -> Certificate<G, WIDE> {
        let votes = match self.votes {
            Votes::Each(votes) => votes.0.into_iter().collect(),
            Votes::Aggregate(signers, sum) => Votes::Aggregate(signers.widen(), sum),
        };
        Certificate { phase: self.phase, ballot: self.ballot, votes }
    }
}

impl<G: Clone, const N: usize> Certificate<G, N> {
    /// Each vote on its own, with its signer. An aggregate yields none.
    pub fn signed_votes(&self) -> impl Iterator<Item = (ValidatorIndex, Signed<G>)> {
        let statement = Statement::Vote(self.phase, self.ballot);
        self.votes
            .each()
            .iter()
            .cloned()
            .map(move |(signer, signature)| (signer, Signed { statement, signature }))
    }
}

/// A certificate's signatures. Its set's [`Verifier`](crate::Verifier) allows only one form.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Votes<G, const N: usize> {
    /// One for each signer, by strictly ascending signer.
    Each(List<(ValidatorIndex, G), N>),
    /// The sum of one for each signer.
    Aggregate(Signers<N>, G),
}

/// Stands where the count of single votes would.
const AGGREGATE: u16 = u16::MAX;

impl<G, const N: usize> Votes<G, N> {
    /// The aggregate of `votes`, unchecked; `None` if one is malformed.
    pub fn aggregate<'a, K>(
        aggregator: &dyn Aggregator<K, G>,
        votes: impl Iterator<Item = (ValidatorIndex, &'a G)> + Clone,
    ) -> Option<Self>
    where
        G: 'a,
    {
        let signers = Signers::new(votes.clone().map(|(signer, _)| signer))?;
        Some(Self::Aggregate(signers, aggregator.sum(&mut votes.map(|(_, signature)| signature))?))
    }

    /// The single votes, of which an aggregate has none.
    pub fn each(&self) -> &[(ValidatorIndex, G)] {
        match self {
            Self::Each(votes) => votes,
            Self::Aggregate(..) => &[],
        }
    }

    /// Who has signed.
    pub fn signers(&self) -> impl Iterator<Item = ValidatorIndex> + Clone {
        let aggregated = match self {
            Self::Each(_) => None,
            Self::Aggregate(signers, _) => Some(signers.iter()),
        };
        self.each().iter().map(|(signer, _)| *signer).chain(aggregated.into_iter().flatten())
    }

    /// Decodes either form, with `signature` for each signature.
    fn decode_with<D: Decoder>(
        decoder: &mut D,
        signature: fn(&mut D) -> Result<G, DecodeError>,
    ) -> Result<Self, DecodeError> {
        const { assert!(N < AGGREGATE as usize) };
        match u16::decode(decoder)? {
            AGGREGATE => {
                let signers = Signers::from_bitmap(&List::<u8, N>::decode(decoder)?)
                    .ok_or(DecodeError::Other("not a bitmap of signers"))?;
                Ok(Self::Aggregate(signers, signature(decoder)?))
            }
            count if usize::from(count) > N => Err(DecodeError::LimitExceeded),
            count => (0..count).map(|_| Ok((u16::decode(decoder)?, signature(decoder)?))).collect(),
        }
    }
}

/// Takes the first `N` as single votes.
impl<G, const N: usize> FromIterator<(ValidatorIndex, G)> for Votes<G, N> {
    fn from_iter<I: IntoIterator<Item = (ValidatorIndex, G)>>(votes: I) -> Self {
        Self::Each(votes.into_iter().collect())
    }
}

impl<G: Encode, const N: usize> Encode for Votes<G, N> {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        match self {
            Self::Each(votes) => votes.encode(encoder),
            Self::Aggregate(signers, sum) => (AGGREGATE, signers, sum).encode(encoder),
        }
    }
}

impl<C, G: Decode<C>, const N: usize> Decode<C> for Votes<G, N> {
    fn decode<D: Decoder<Context = C>>(decoder: &mut D) -> Result<Self, DecodeError> {
        Self::decode_with(decoder, G::decode)
    }
}

impl<'a, C, G: BorrowDecode<'a, C>, const N: usize> BorrowDecode<'a, C> for Votes<G, N> {
    fn borrow_decode<D: BorrowDecoder<'a, Context = C>>(
        decoder: &mut D,
    ) -> Result<Self, DecodeError> {
        Self::decode_with(decoder, G::borrow_decode)
    }
}

/// q view-change votes, by strictly ascending signer, that justify a proposal.
pub type ViewChangeCertificate<G, const N: usize> = List<(ValidatorIndex, (ViewChange, G)), N>;

/// Whether `votes` is in its one allowed order, which also counts each signer once.
pub(crate) fn ascending<T>(votes: &[(ValidatorIndex, T)]) -> bool {
    votes.is_sorted_by(|left, right| left.0 < right.0)
}
