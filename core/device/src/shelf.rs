//! The payloads of uncommitted blocks. A header reaches the replica only after its payload is here,
//! so no payload is ever missing.

use quorate_core::{FEW_BLOCKS, Header, PayloadCommitment};

use crate::Payload;
use crate::bytes::{Reader, Writer};

/// One for each block that the replica keeps, its proposal, this node's own draft, and the next.
const PLACES: usize = (FEW_BLOCKS - 1) + 3;
/// A place begins with its payload's root and length.
const LABEL_BYTES: usize = 32 + 2;

pub const fn bytes(payload_bytes: usize) -> usize {
    PLACES * (LABEL_BYTES + payload_bytes)
}

/// All zeros is a shelf of empty payloads.
pub struct Shelf<'a>(pub &'a mut [u8]);

impl Shelf<'_> {
    pub fn get(&self, commitment: &PayloadCommitment) -> Option<Payload<'_>> {
        if commitment.count == 0 {
            return Some(Payload::default());
        }
        let mut places = self.0.chunks_exact(self.0.len() / PLACES);
        let sized = places.find_map(|place| place.strip_prefix(&commitment.root.0[..]))?;
        Reader(sized).sized().ok().map(Payload)
    }

    /// The payload of a block that the replica keeps.
    pub fn of(&self, header: &Header) -> Payload<'_> {
        let payload = self.get(&header.payload);
        assert!(payload.is_some(), "a payload stays for as long as its block");
        payload.unwrap_or_default()
    }

    /// Keeps `payload` in the place of one whose root is not `needed`.
    pub fn put(
        &mut self,
        commitment: &PayloadCommitment,
        payload: Payload<'_>,
        needed: &dyn Fn(&[u8]) -> bool,
    ) {
        if self.get(commitment).is_some() {
            return;
        }
        let root = &commitment.root.0;
        let free = self.0.chunks_exact_mut(self.0.len() / PLACES).find(|place| {
            let label = &place[..root.len()];
            label.iter().all(|byte| *byte == 0) || !needed(label)
        });
        debug_assert!(free.is_some(), "there is a place for all that can be needed");
        if let Some(place) = free {
            Writer::new(place, 0).bytes(root).sized(payload.0);
        }
    }
}
