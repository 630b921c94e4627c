//! What an event, or a change of the voters, does to a block's draft.

use quorate_core::{Header, PublicKey};
use quorate_state::{Draft, KeyHash};

use super::records::{COUNTS_KEY, Claim, Kept, Records};
use super::{
    ClaimDetails, ELECTORATE_KEY, Electorate, NameCounts, NameEvent, NameVote, decode, encode,
};
use crate::execution::{Unreadable, Verdict};
use crate::{Change, Failure};

fn electorate(draft: &mut Draft<'_>) -> Result<Electorate, Unreadable> {
    Ok(decode(draft.get(&KeyHash::of(ELECTORATE_KEY))?)?)
}

/// Applies an event whose signer and limits have been checked.
pub(crate) fn apply(draft: &mut Draft<'_>, header: &Header, event: &NameEvent) -> Verdict<()> {
    let domain = event.domain();
    let details_key =
        |claimant: &PublicKey| KeyHash::of(&ClaimDetails::state_key(domain, claimant));
    let key = KeyHash::of(&Records::state_key(domain));
    let mut records = Records::from_value(domain, draft.get(&key)?)?;
    let before = records.counts();
    let (height, timestamp) = (header.height, header.time_ms);
    let done = match *event {
        NameEvent::ClaimUpsert { claimant, ref hash, ssl, ref clients, .. } => {
            let details = ClaimDetails { hash: hash.clone(), ssl, clients: clients.clone() };
            let claim = Claim { claimant, height, timestamp, details: Kept::of(&details) };
            let (is_apart, was_apart) = (claim.details.is_apart(), records.has_apart(&claimant));
            records.upsert_claim(claim, &electorate(draft)?).map(|displaced| {
                displaced.iter().for_each(|claimant| draft.set(details_key(claimant), None));
                if is_apart || was_apart {
                    draft.set(details_key(&claimant), encode(&details).filter(|_| is_apart));
                }
            })
        }
        NameEvent::ClaimRemove { claimant, .. } => {
            if records.has_apart(&claimant) {
                draft.set(details_key(&claimant), None);
            }
            records.remove_claim(&claimant);
            Ok(())
        }
        NameEvent::VoteUpsert { claimant, voter, .. } => {
            records.upsert_vote(NameVote { voter, claimant, timestamp }, &electorate(draft)?)
        }
        NameEvent::VoteRemove { claimant, voter, .. } => {
            records.remove_vote(&voter, &claimant);
            Ok(())
        }
    };
    if let Err(failure) = done {
        return Ok(Err(Failure::Name(failure)));
    }
    draft.set(key, records.to_value());
    if records.counts() != before {
        let key = KeyHash::of(COUNTS_KEY);
        let counts: NameCounts = decode(draft.get(&key)?)?;
        draft.set(key, encode(&counts.changed(before, records.counts())));
    }
    Ok(Ok(()))
}

/// Makes those of a proposal's `changes` that concern the voters.
pub(crate) fn change_voters(draft: &mut Draft<'_>, changes: &[Change]) -> Verdict<()> {
    let next = electorate(draft)?.changed_by(changes).map_err(Failure::from);
    Ok(next.map(|next| draft.set(KeyHash::of(ELECTORATE_KEY), encode(&next))))
}
