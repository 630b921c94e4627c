//! Reads of the committed names, and the check of their proofs.

use quorate_actors::Fatal;
use quorate_core::codec::CodecError;
use quorate_core::{Digest, Height};
use quorate_state::{Proof, ProofError, Reader, View};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::records::{COUNTS_KEY, Claim, Kept, Records};
use super::{
    ClaimDetails, DomainName, ELECTORATE_KEY, Electorate, ListedClaim, Listing, NameCounts,
    Resolution, decode,
};
use crate::execution::Unreadable;

/// A page ends once it has this many claims and votes, or has taken this many scans.
const PAGE_RECORDS: usize = 2_000;
const PAGE_SCANS: usize = 64;

/// Shows all of a domain's records, and the policy and voters, under one state root.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NameProof {
    /// The root that it leads to. Trust it only once it matches a certified block's.
    pub state_root: Digest,
    /// The state proof of the domain's records, or of their absence.
    #[serde(with = "hex")]
    #[schemars(with = "String")]
    pub records: Vec<u8>,
    /// The state proof of the policy and the voters.
    #[serde(with = "hex")]
    #[schemars(with = "String")]
    pub voters: Vec<u8>,
}

/// A domain's owner at one height.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NameReading {
    /// The owner, with all that decided it.
    #[serde(flatten)]
    pub resolution: Resolution,
    /// The height that the read reflects.
    pub height: Height,
    /// The proof, if one was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<NameProof>,
}

/// Some of the domains, in the order of the state. It may be empty and not be the last.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NamePage {
    /// Each domain is whole, as it was at this height or a later one.
    pub height: Height,
    /// The domains.
    pub domains: Vec<Listing>,
    /// The `from` of the next page, unless this is the last.
    pub next: Option<String>,
}

/// Reads the committed names from any thread. A read may wait for the disk or for a commit.
#[derive(Clone, Copy)]
pub struct NamesReader<'a>(pub(crate) &'a Reader);

impl NamesReader<'_> {
    fn read<T>(&self, read: impl FnOnce(&View) -> Result<T, Unreadable>) -> Result<T, Fatal> {
        let found = read(&self.0.view());
        found.map_err(|cause| cause.fatal(self.0))
    }

    /// The policy and the voters, with the height of the read.
    pub fn electorate(&self) -> Result<(Electorate, Height), Fatal> {
        self.read(|view| Ok((decode(view.read(ELECTORATE_KEY, false)?.value)?, view.tip().height)))
    }

    /// How many domains, claims and votes there are.
    pub fn counts(&self) -> Result<NameCounts, Fatal> {
        self.read(|view| Ok(decode(view.read(COUNTS_KEY, false)?.value)?))
    }

    /// Resolves `domain`. It reads two values, and one more for each long claim.
    pub fn resolve(&self, domain: &DomainName, with_proof: bool) -> Result<NameReading, Fatal> {
        self.read(|view| {
            let stored = view.read(&Records::state_key(domain), with_proof)?;
            let electorate = view.read(ELECTORATE_KEY, with_proof)?;
            let records = Records::from_value(domain, stored.value)?;
            let details = details(view, &records)?;
            Ok(NameReading {
                resolution: records.resolve(details, &decode(electorate.value)?),
                height: view.tip().height,
                proof: stored.proof.zip(electorate.proof).map(|(records, voters)| NameProof {
                    state_root: view.tip().root,
                    records: records.to_bytes(),
                    voters: voters.to_bytes(),
                }),
            })
        })
    }

    /// The domains from position `from` on; 0 is the start. Blocks commit meanwhile.
    pub fn page(&self, from: u64) -> Result<NamePage, Fatal> {
        let height = self.0.tip().height;
        let (mut domains, mut next, mut records) = (Vec::new(), Some(from), 0);
        for _ in 0..PAGE_SCANS {
            let Some(from) = next.filter(|_| records < PAGE_RECORDS) else { break };
            let scan = self.read(|view| Ok(view.scan(from)?))?;
            for (key, value) in &scan.entries {
                let Some(Records { domain, .. }) = Records::in_entry(key, value) else { continue };
                let listing = self.read(|view| listing(view, domain))?;
                records += listing.claims.len() + listing.votes.len();
                domains.push(listing);
            }
            next = scan.next;
        }
        Ok(NamePage { height, domains, next: next.map(|position| position.to_string()) })
    }
}

fn details(view: &View, records: &Records) -> Result<Vec<ClaimDetails>, Unreadable> {
    let read = |claim: &Claim| {
        if let Kept::Inline(details) = &claim.details {
            return Ok(details.clone());
        }
        let key = ClaimDetails::state_key(&records.domain, &claim.claimant);
        let stored = view.read(&key, false)?.value.ok_or(CodecError::Truncated)?;
        Ok(decode(Some(stored))?)
    };
    records.claims.iter().map(read).collect()
}

fn listing(view: &View, domain: DomainName) -> Result<Listing, Unreadable> {
    let records =
        Records::from_value(&domain, view.read(&Records::state_key(&domain), false)?.value)?;
    let claims = records.claims.iter().zip(details(view, &records)?);
    let claims = claims.map(|(&Claim { claimant, timestamp, .. }, details)| ListedClaim {
        claimant,
        timestamp,
        details,
    });
    Ok(Listing { domain, claims: claims.collect(), votes: records.votes })
}

/// Resolves `domain` afresh from what `proof` shows under `state_root`, and checks that this gives
/// `answer`, in every field.
pub fn verify_name(
    state_root: &Digest,
    domain: &DomainName,
    proof: &NameProof,
    answer: &Resolution,
) -> Result<(), ProofError> {
    let proved = |proof: &[u8], key: &[u8]| Proof::decode(proof)?.verify(state_root, key);
    let records =
        Records::from_value(domain, proved(&proof.records, &Records::state_key(domain))?)?;
    let electorate: Electorate = decode(proved(&proof.voters, ELECTORATE_KEY)?)?;
    let details_of = |claim: &Claim| {
        let shown = answer.claims.iter().find(|shown| shown.claimant == claim.claimant)?;
        (Kept::of(&shown.details) == claim.details).then(|| shown.details.clone())
    };
    let details: Option<Vec<_>> = records.claims.iter().map(details_of).collect();
    let resolution = details.map(|details| records.resolve(details, &electorate));
    (resolution.as_ref() == Some(answer)).then_some(()).ok_or(ProofError::Mismatch)
}
