//! The names with which a chain starts.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use base64::Engine;
use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;
use bincode::{Decode, Encode};
use quorate_actors::to_bytes;
use quorate_core::codec::{self, CodecError};
use quorate_core::{Digest, Domain, PublicKey};
use quorate_state::{Draft, KeyHash, Value};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::records::{COUNTS_KEY, Claim, Kept, Records};
use super::{
    ClaimDetails, DomainName, ELECTORATE_KEY, Electorate, ListedClaim, Listing, MAX_CLAIMS,
    MAX_VOTERS, MAX_VOTES, NameCounts, NameLimit, NamePolicy, NameVote, encode,
};

const VERSION: u8 = 1;
const HASH: Domain = Domain::new("quorate genesis names 1");
/// The most memory that one decoded domain may claim.
const DOMAIN_BYTES: usize = 4 << 20;

/// The `names` of a genesis.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NamesGenesis {
    /// How votes decide.
    pub policy: NamePolicy,
    /// The first voters, in any order.
    pub voters: Vec<PublicKey>,
    /// The first claims and votes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imported: Option<ImportedNames>,
}

impl NamesGenesis {
    /// The first electorate.
    pub fn electorate(&self) -> Electorate {
        let mut voters = self.voters.clone();
        voters.sort_unstable();
        Electorate { policy: self.policy, voters }
    }

    /// Checks the voters.
    pub fn check(&self) -> Result<(), String> {
        let voters = self.electorate().voters;
        if voters.len() > MAX_VOTERS {
            return Err(format!("there are {} voters, and at most {MAX_VOTERS}", voters.len()));
        }
        let twice = voters.windows(2).find(|pair| pair[0] == pair[1]);
        twice.map_or(Ok(()), |pair| Err(format!("voter {} is listed twice", pair[0])))
    }

    /// Stands for all of it in the genesis hash. It takes no longer for a million names.
    pub fn digest(&self) -> Digest {
        HASH.hash(&(self.electorate(), self.imported.as_ref().map(|names| names.0.digest)))
    }

    /// How many names it starts with.
    pub fn counts(&self) -> NameCounts {
        self.imported.as_ref().map(|names| names.0.counts).unwrap_or_default()
    }

    pub(crate) fn write(&self, draft: &mut Draft<'_>) {
        draft.set(KeyHash::of(ELECTORATE_KEY), encode(&self.electorate()));
        draft.set(KeyHash::of(COUNTS_KEY), encode(&self.counts()));
    }

    /// The imported entries of the state, by ascending key. Each is made only when it is wanted.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (KeyHash, Value)> {
        self.imported.iter().flat_map(|names| names.0.entries())
    }
}

/// Why names can't be imported.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ImportError {
    /// A domain has more records than any may.
    #[error("{0} has more than {MAX_CLAIMS} claims or {MAX_VOTES} votes; remove some")]
    Crowded(DomainName),
    /// A record breaks a limit.
    #[error(transparent)]
    Limit(#[from] NameLimit),
    /// The bytes are not what an import makes.
    #[error("the imported names are damaged ({0}); import them again")]
    Damaged(#[from] CodecError),
}

/// A domain, with each key as its position in the table of keys.
#[derive(Encode, Decode)]
struct PackedDomain {
    domain: DomainName,
    /// Claimant, timestamp, details.
    claims: Vec<(u32, u64, ClaimDetails)>,
    /// Voter, claimant, timestamp.
    votes: Vec<(u32, u32, u64)>,
}

struct Packed {
    /// The version, the count of keys, the keys, and then the domains.
    bytes: Vec<u8>,
    keys: Vec<PublicKey>,
    first_domain: usize,
    digest: Digest,
    counts: NameCounts,
}

/// Claims and votes, packed and checked. Clones share the bytes. In JSON it is base64.
#[derive(Clone)]
pub struct ImportedNames(Arc<Packed>);

impl ImportedNames {
    /// Packs `listings`, which must ascend by domain.
    pub fn pack(listings: &[Listing]) -> Result<Self, ImportError> {
        let mut keys = BTreeSet::new();
        for Listing { claims, votes, .. } in listings {
            keys.extend(claims.iter().map(|claim| claim.claimant));
            keys.extend(votes.iter().flat_map(|vote| [vote.voter, vote.claimant]));
        }
        let keys = Vec::from_iter(keys);
        let place = |key: &PublicKey| keys.partition_point(|other| other < key) as u32;
        let mut bytes = to_bytes(&(VERSION, &keys));
        for Listing { domain, claims, votes } in listings {
            let claim = |it: &ListedClaim| (place(&it.claimant), it.timestamp, it.details.clone());
            let vote = |it: &NameVote| (place(&it.voter), place(&it.claimant), it.timestamp);
            let packed = PackedDomain {
                domain: domain.clone(),
                claims: claims.iter().map(claim).collect(),
                votes: votes.iter().map(vote).collect(),
            };
            codec::encode(&packed, |piece| bytes.extend_from_slice(piece));
        }
        Self::open(bytes)
    }

    fn open(bytes: Vec<u8>) -> Result<Self, ImportError> {
        let (count, rest) = codec::decode_prefix::<u64, 8>(codec::strip_version(&bytes, VERSION)?)?;
        let keys = usize::try_from(count).ok().and_then(|count| rest.as_chunks().0.get(..count));
        let keys: Vec<_> =
            keys.ok_or(CodecError::Truncated)?.iter().map(|it| PublicKey(*it)).collect();
        let first_domain = bytes.len() - rest.len() + size_of_val(keys.as_slice());
        let (digest, counts) = (Digest::of(&bytes), NameCounts::default());
        let mut packed = Packed { bytes, keys, first_domain, digest, counts };
        packed.counts = packed.check()?;
        Ok(Self(Arc::new(packed)))
    }

    /// Each domain, in ascending order.
    pub fn listings(&self) -> impl Iterator<Item = Listing> {
        self.0.listings().map(|(_, listing)| listing)
    }
}

impl Packed {
    /// The domain that starts at `offset`, and where it ends.
    fn unpack(&self, offset: usize) -> Result<(Listing, usize), CodecError> {
        let (PackedDomain { domain, claims, votes }, rest) =
            codec::decode_prefix::<_, DOMAIN_BYTES>(&self.bytes[offset..])?;
        let key = |place: u32| self.keys.get(place as usize).copied().ok_or(CodecError::Malformed);
        let claim = |(claimant, timestamp, details)| {
            Ok(ListedClaim { claimant: key(claimant)?, timestamp, details })
        };
        let vote = |(voter, claimant, timestamp)| {
            Ok(NameVote { voter: key(voter)?, claimant: key(claimant)?, timestamp })
        };
        let claims = claims.into_iter().map(claim).collect::<Result<_, CodecError>>()?;
        let votes = votes.into_iter().map(vote).collect::<Result<_, CodecError>>()?;
        Ok((Listing { domain, claims, votes }, self.bytes.len() - rest.len()))
    }

    fn check(&self) -> Result<NameCounts, ImportError> {
        let (mut offset, mut last, mut counts) = (self.first_domain, None, NameCounts::default());
        while offset < self.bytes.len() {
            let (Listing { domain, claims, votes }, end) = self.unpack(offset)?;
            domain.check().map_err(NameLimit::from)?;
            claims.iter().try_for_each(|claim| claim.details.check())?;
            if claims.len() > MAX_CLAIMS || votes.len() > MAX_VOTES {
                return Err(ImportError::Crowded(domain));
            }
            let own = NameCounts::of_domain(claims.len(), votes.len());
            let in_order = last.as_ref() < Some(&domain)
                && claims.is_sorted_by(|a, b| a.claimant < b.claimant)
                && votes.is_sorted_by(|a, b| a.voter < b.voter);
            if !in_order || own.domains == 0 {
                return Err(CodecError::Malformed.into());
            }
            (offset, last, counts) =
                (end, Some(domain), counts.changed(NameCounts::default(), own));
        }
        Ok(counts)
    }

    /// Each domain, with its offset.
    fn listings(&self) -> impl Iterator<Item = (usize, Listing)> {
        let mut offset = self.first_domain;
        std::iter::from_fn(move || {
            // All has been checked, so this fails only at the end.
            let (listing, end) = self.unpack(offset).ok()?;
            Some((std::mem::replace(&mut offset, end), listing))
        })
    }

    fn entries(&self) -> impl Iterator<Item = (KeyHash, Value)> {
        // For each entry, its domain's offset and, for the details of a long claim, which one.
        let mut sources = Vec::with_capacity(self.counts.domains as usize);
        for (offset, Listing { domain, claims, .. }) in self.listings() {
            sources.push((KeyHash::of(&Records::state_key(&domain)), offset, None));
            for (position, claim) in
                (0u16..).zip(&claims).filter(|(_, it)| Kept::of(&it.details).is_apart())
            {
                let key = ClaimDetails::state_key(&domain, &claim.claimant);
                sources.push((KeyHash::of(&key), offset, Some(position)));
            }
        }
        sources.sort_unstable_by_key(|(key, ..)| *key);
        sources.into_iter().filter_map(|(key, offset, claim)| {
            let (listing, _) = self.unpack(offset).ok()?;
            let value = match claim {
                Some(position) => encode(&listing.claims[usize::from(position)].details),
                None => records_of(listing).to_value(),
            };
            Some((key, value?))
        })
    }
}

fn records_of(Listing { domain, claims, votes }: Listing) -> Records {
    let claims = claims.into_iter().map(|ListedClaim { claimant, timestamp, details }| Claim {
        claimant,
        height: 0,
        timestamp,
        details: Kept::of(&details),
    });
    Records { domain, claims: claims.collect(), votes }
}

impl PartialEq for ImportedNames {
    fn eq(&self, other: &Self) -> bool {
        self.0.digest == other.0.digest
    }
}

impl Eq for ImportedNames {}

impl fmt::Debug for ImportedNames {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?} with hash {:?}", self.0.counts, self.0.digest)
    }
}

impl Serialize for ImportedNames {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&Base64Display::new(&self.0.bytes, &STANDARD))
    }
}

impl<'de> Deserialize<'de> for ImportedNames {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // A visitor, so that the text is not copied.
        struct Text;
        impl de::Visitor<'_> for Text {
            type Value = ImportedNames;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("the text that `quorate name import` writes")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<ImportedNames, E> {
                let bytes = STANDARD.decode(text).map_err(|_| CodecError::Malformed.into());
                bytes.and_then(ImportedNames::open).map_err(E::custom)
            }
        }
        deserializer.deserialize_str(Text)
    }
}
