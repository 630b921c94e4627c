//! Dumps of domain names, in the keys of the P2NS name service. `docs/names.md` gives the form.

mod entry;
mod items;
mod write;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use quorate_ledger::{ImportedNames, ListedClaim, Listing, MAX_CLAIMS, MAX_VOTES, NameVote};

use entry::{Entry, Record};
pub(crate) use items::{for_each_item, line_of, without_position};
pub use write::{DumpFormat, DumpWriter};

use crate::backup::Progress;
use crate::home::{check_public_key, read_text};

/// The largest dump that is read.
const MAX_FILE_BYTES: u64 = 4 << 30;
/// How many bad entries an error lists. It counts the rest.
const FAULTS_SHOWN: usize = 20;
/// How many bytes are read between two reports of progress.
const PROGRESS_STEP: usize = 1 << 20;

/// Reads a whole dump. Any order of its entries gives the same bytes, and one bad entry nothing.
pub fn read(path: &Path, progress: &mut impl Progress) -> Result<ImportedNames> {
    progress.stage(&format!("Reading {}", path.display()));
    let text = read_text(path, MAX_FILE_BYTES)?;
    let listings = parse(&text, progress).and_then(|entries| {
        progress.stage(&format!("Replaying {} entries", entries.len()));
        replay(entries, &text)
    });
    let listings =
        listings.with_context(|| format!("nothing was imported from {}", path.display()))?;
    drop(text);
    Ok(ImportedNames::pack(&listings)?)
}

fn parse(text: &str, progress: &mut impl Progress) -> Result<Vec<Entry>> {
    let (mut entries, mut faults, mut fault_count) = (Vec::new(), Vec::new(), 0);
    let (mut usable_keys, mut reported) = (HashSet::new(), 0);
    for_each_item(text, |item| {
        entry::for_each_in(text, item, |offset, entry| {
            let checked = entry.and_then(|entry| {
                let author = entry.record.author();
                if !usable_keys.contains(&author) {
                    check_public_key(&author).map_err(|_| anyhow!("{author} is no public key"))?;
                    usable_keys.insert(author);
                }
                Ok(entry)
            });
            match checked {
                Ok(entry) => entries.push(entry),
                Err(cause) => {
                    fault_count += 1;
                    if faults.len() < FAULTS_SHOWN {
                        faults.push(format!("line {}: {cause:#}", line_of(text, offset)));
                    }
                }
            }
            if offset >= reported + PROGRESS_STEP {
                reported = offset;
                progress.bytes(offset as u64, text.len() as u64);
            }
        });
        Ok(())
    })?;
    match fault_count {
        0 => ensure!(!entries.is_empty(), "it has no entries"),
        1 => bail!("{}", faults[0]),
        _ => bail!("{fault_count} entries are bad, beginning with\n{}", faults.join("\n")),
    }
    Ok(entries)
}

/// Domains do not affect each other, so sorting by them first gives what (type, domain, timestamp,
/// claimant, voter) gives. What a claim says comes last, so that no two different entries tie.
fn replay(mut entries: Vec<Entry>, text: &str) -> Result<Vec<Listing>> {
    entries.sort_unstable_by(|a, b| (&a.domain, &a.record).cmp(&(&b.domain, &b.record)));
    let mut entries = entries.into_iter().peekable();
    let mut listings = Vec::new();
    while let Some(domain) = entries.peek().map(|entry| entry.domain.clone()) {
        let (mut claims, mut votes) = (BTreeMap::<_, ListedClaim>::new(), BTreeMap::new());
        while let Some(entry) = entries.next_if(|entry| entry.domain == domain) {
            match entry.record {
                Record::Claim { timestamp, claimant, details } => {
                    let timestamp =
                        claims.get(&claimant).map_or(timestamp, |first| first.timestamp);
                    claims.insert(claimant, ListedClaim { claimant, timestamp, details });
                }
                Record::Vote { timestamp, claimant, voter } => {
                    votes.insert(voter, NameVote { voter, claimant, timestamp });
                }
            }
            ensure!(
                claims.len() <= MAX_CLAIMS && votes.len() <= MAX_VOTES,
                "line {}: {domain} has more than {MAX_CLAIMS} claims or {MAX_VOTES} votes; remove some",
                line_of(text, entry.offset)
            );
        }
        let (claims, votes) = (exactly(claims.into_values()), exactly(votes.into_values()));
        listings.push(Listing { domain, claims, votes });
    }
    Ok(listings)
}

/// `collect` would reserve room for four, and most domains have one claim.
fn exactly<T>(items: impl ExactSizeIterator<Item = T>) -> Vec<T> {
    let mut list = Vec::with_capacity(items.len());
    list.extend(items);
    list
}
