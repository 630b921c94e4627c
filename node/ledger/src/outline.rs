//! Reads a transaction in place, for routing, which the codec would make several times slower.
//!
//! It is for bytes that [`LedgerTransaction::decode`](crate::LedgerTransaction::decode) accepts.
//! Others may give nonsense, but never a panic.

use quorate_actors::{DataspaceId, Rejection};
use quorate_core::PublicKey;

use crate::envelope::{malformed, take};
use crate::{NameEvent, Stake, Target};

/// What routing asks of an [`Instruction`](crate::Instruction).
pub(crate) enum Step<'a> {
    Transfer,
    Put {
        key: &'a [u8],
        value: &'a [u8],
    },
    Delete {
        key: &'a [u8],
    },
    Settle {
        dataspace: DataspaceId,
        to: &'a [u8; 32],
    },
    Stake {
        teu: usize,
    },
    Name {
        bytes: usize,
    },
    /// With the size of the rest of the transaction, which is left unread.
    Govern {
        bytes: usize,
    },
    /// Likewise.
    Report {
        bytes: usize,
    },
}

pub(crate) struct Outline<'a> {
    pub signer: PublicKey,
    pub target: Target,
    pub instructions: u16,
    rest: Fields<'a>,
}

impl<'a> Outline<'a> {
    #[inline]
    pub fn of(transaction: &'a [u8]) -> Result<Self, Rejection> {
        let mut rest = Fields(transaction);
        let mut head = || {
            let [_version, chain_bytes] = *rest.fixed()?;
            // The chain id, the expiry and the nonce.
            rest.0.split_off(..usize::from(chain_bytes) + 16)?;
            let (signer, dataspace) = (PublicKey(*rest.fixed()?), rest.short()?);
            let lane = rest.optional()?.copied().map(u16::from_le_bytes);
            let fee = u64::from_le_bytes(*rest.fixed()?);
            Some((signer, Target { dataspace, lane, fee }, rest.short()?))
        };
        let (signer, target, instructions) = head().ok_or_else(unreadable)?;
        Ok(Self { signer, target, instructions, rest })
    }

    /// Whether the signer's account pays a fee. What governs the chain is free, since validators'
    /// keys have no funds. Ask before the first step.
    #[inline]
    pub fn pays(&self) -> bool {
        matches!(self.rest.0.first_chunk().copied().map(u32::from_le_bytes), Some(0..=3 | 7 | 8))
    }

    /// Whether it is one `Unbond` or `Withdraw` and no more, for which the signer's stake pays what
    /// its balance can't. Ask before the first step.
    pub fn releases_stake(&self) -> bool {
        self.instructions == 1 && matches!(self.rest.0, [7, 0, 0, 0, 1 | 2, 0, 0, 0, ..])
    }

    /// The next instruction.
    #[inline]
    pub fn step(&mut self) -> Result<Step<'a>, Rejection> {
        self.rest.step().ok_or_else(unreadable)
    }
}

#[cold]
fn unreadable() -> Rejection {
    malformed("it is not a ledger transaction")
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    #[inline]
    fn step(&mut self) -> Option<Step<'a>> {
        match u32::from_le_bytes(*self.fixed()?) {
            0 => self.fixed::<{ 32 + 8 }>().map(|_| Step::Transfer),
            1 => {
                let (key, value) = (self.sized()?, self.sized()?);
                self.optional::<8>().map(|_| Step::Put { key, value })
            }
            2 => {
                let key = self.sized()?;
                self.optional::<8>().map(|_| Step::Delete { key })
            }
            3 => {
                let (dataspace, to) = (self.short()?, self.fixed()?);
                self.fixed::<8>().map(|_| Step::Settle { dataspace, to })
            }
            4 | 6 => Some(Step::Govern { bytes: self.0.len() }),
            5 => Some(Step::Report { bytes: self.0.len() }),
            7 => self.stake(),
            8 => self.name(),
            _ => None,
        }
    }

    #[cold]
    fn stake(&mut self) -> Option<Step<'a>> {
        take::<Stake>(&mut self.0).ok().map(|step| Step::Stake { teu: step.teu() })
    }

    #[cold]
    fn name(&mut self) -> Option<Step<'a>> {
        let before = self.0.len();
        take::<NameEvent>(&mut self.0).ok().map(|_| Step::Name { bytes: before - self.0.len() })
    }

    fn fixed<const BYTES: usize>(&mut self) -> Option<&'a [u8; BYTES]> {
        let (field, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(field)
    }

    fn optional<const BYTES: usize>(&mut self) -> Option<Option<&'a [u8; BYTES]>> {
        match self.fixed()? {
            [0] => Some(None),
            _ => self.fixed().map(Some),
        }
    }

    fn short(&mut self) -> Option<u16> {
        self.fixed().copied().map(u16::from_le_bytes)
    }

    fn sized(&mut self) -> Option<&'a [u8]> {
        let bytes = usize::try_from(u64::from_le_bytes(*self.fixed()?)).ok()?;
        self.0.split_off(..bytes)
    }
}
