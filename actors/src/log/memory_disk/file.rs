//! One file of the virtual disk, and what a power cut leaves of it.

#[derive(Clone, Default)]
pub(super) struct File {
    pub visible: Content,
    pub durable: Content,
    pub unsynced: Vec<Change>,
}

/// Zeros follow `bytes` up to `length`.
#[derive(Clone, Default)]
pub(super) struct Content {
    pub bytes: Vec<u8>,
    pub length: usize,
}

#[derive(Clone)]
pub(super) enum Change {
    Write(usize, Vec<u8>),
    SetLength(usize),
}

pub(super) struct Dice(blake3::OutputReader);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof())
    }

    pub fn below(&mut self, bound: usize) -> usize {
        let mut bytes = [0; 8];
        self.0.fill(&mut bytes);
        (u64::from_le_bytes(bytes) % bound as u64) as usize
    }
}

impl Content {
    pub fn span(&mut self, offset: usize, count: usize) -> &mut [u8] {
        let end = offset + count;
        if let Some(missing) = end.checked_sub(self.bytes.len()) {
            self.bytes.append(&mut vec![0; missing]);
        }
        self.length = self.length.max(end);
        &mut self.bytes[offset..end]
    }

    pub fn apply(&mut self, change: &Change) {
        match change {
            Change::Write(offset, bytes) => self.span(*offset, bytes.len()).copy_from_slice(bytes),
            Change::SetLength(length) => {
                self.bytes.truncate(*length);
                self.length = *length;
            }
        }
    }

    /// Applies a write but for one stretch, which keeps its old bytes (zeros, in new space) or gets
    /// noise in those that were to change.
    fn tear(&mut self, offset: usize, bytes: &[u8], dice: &mut Dice) {
        let start = dice.below(bytes.len() + 1);
        let end = [bytes.len(), start + dice.below(bytes.len() - start + 1)][dice.below(2)];
        let span = self.span(offset, bytes.len());
        span[..start].copy_from_slice(&bytes[..start]);
        span[end..].copy_from_slice(&bytes[end..]);
        if dice.below(2) == 0 {
            for at in (start..end).take(64) {
                if span[at] != bytes[at] {
                    span[at] = dice.below(256) as u8;
                }
            }
        }
    }
}

impl File {
    pub fn change(&mut self, change: Change) {
        self.visible.apply(&change);
        self.unsynced.push(change);
    }

    pub fn crash(&mut self, dice: &mut Dice) {
        let whole = dice.below(self.unsynced.len() + 1);
        let reorders = dice.below(3) > 0;
        for (index, change) in self.unsynced.drain(..).enumerate() {
            match (dice.below(3), &change) {
                _ if index < whole => self.durable.apply(&change),
                _ if index > whole && !reorders => {}
                (0, _) => self.durable.apply(&change),
                (1, Change::Write(offset, bytes)) => self.durable.tear(*offset, bytes, dice),
                _ => {}
            }
        }
        self.visible = self.durable.clone();
    }
}
