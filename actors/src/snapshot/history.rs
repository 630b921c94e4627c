//! The blocks before a snapshot whose transactions may not have expired, so that none runs twice.

use bytes::Bytes;
use quorate_core::codec::{self, CodecError};
use quorate_core::{Block, Digest, Height};

use crate::executor::UNKNOWN_EXPIRY;
use crate::{Archive, BlockSummary, Fatal, LaneSummary, Outcome};

/// A part ends with the block that brings it to this size.
const ENOUGH_BYTES: usize = 512 << 10;
const DECODE_LIMIT: usize = 64 << 20;
/// The most memory that a decoded block may claim for each byte of it.
const CLAIM_PER_BYTE: usize = 4;

/// A block, its lanes, and each transaction's id and receipt. No header covers expiries.
type Entry<'a> = (Block, Vec<LaneSummary>, Vec<(Digest, &'a [u8])>);

/// How far back a snapshot's history goes.
#[derive(Clone, Copy)]
pub(super) struct Span {
    /// The time of the snapshot's block.
    pub time_ms: u64,
    pub max_lifetime_ms: u64,
}

impl Span {
    /// The oldest block is the first whose transactions have all expired, which shows that no
    /// older one is needed.
    fn ends_with(&self, Block { header, .. }: &Block) -> bool {
        header.height <= 1 || header.time_ms.saturating_add(self.max_lifetime_ms) < self.time_ms
    }

    /// The part that goes back from `height`, with its name and the height of the next part.
    pub fn read_part(
        &self,
        archive: &dyn Archive,
        mut height: Height,
    ) -> Result<(Digest, Vec<u8>, Option<Height>), Fatal> {
        let (mut name, mut bytes) = (None, Vec::new());
        loop {
            let BlockSummary { block, outcomes, lanes } =
                archive.summary(height)?.ok_or_else(|| Fatal(format!("block {height} is gone")))?;
            let name = *name.get_or_insert_with(|| block.value());
            let rows = outcomes.iter().map(|outcome| (outcome.id, &*outcome.receipt)).collect();
            let entry: Entry = (block, lanes, rows);
            codec::encode(&entry, |piece| bytes.extend_from_slice(piece));
            height -= 1;
            if self.ends_with(&block) || bytes.len() >= ENOUGH_BYTES {
                return Ok((name, bytes, (!self.ends_with(&block)).then_some(height)));
            }
        }
    }

    /// Checks the part that goes back from the block with the value `name`. Gives its blocks,
    /// newest first, and the name of the next part.
    pub fn check_part(
        &self,
        mut name: Digest,
        bytes: &Bytes,
    ) -> Result<(Vec<BlockSummary>, Option<Digest>), String> {
        let (mut summaries, mut rest) = (Vec::new(), &bytes[..]);
        loop {
            let summary;
            (summary, rest) = decode(bytes, rest).map_err(|cause| cause.to_string())?;
            let block = summary.block;
            if block.value() != name || !summary.is_whole() {
                return Err(format!("its block {} is not the certified one", block.header.height));
            }
            summaries.push(summary);
            name = block.header.parent;
            if self.ends_with(&block) || bytes.len() - rest.len() >= ENOUGH_BYTES {
                return match rest.len() {
                    0 => Ok((summaries, (!self.ends_with(&block)).then_some(name))),
                    left => Err(CodecError::Trailing(left).to_string()),
                };
            }
        }
    }
}

fn decode<'a>(part: &Bytes, at: &'a [u8]) -> Result<(BlockSummary, &'a [u8]), CodecError> {
    let allowance = CLAIM_PER_BYTE * at.len();
    let ((block, lanes, rows), rest) =
        codec::decode_prefix_within::<Entry, DECODE_LIMIT>(at, allowance)?;
    let outcome =
        |(id, receipt)| Outcome { id, expiry_ms: UNKNOWN_EXPIRY, receipt: part.slice_ref(receipt) };
    Ok((BlockSummary { block, outcomes: rows.into_iter().map(outcome).collect(), lanes }, rest))
}
