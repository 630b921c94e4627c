//! The ledger's transactions: their bytes, limits and signatures.

use bincode::{Decode, Encode};
use quorate_actors::{DataspaceId, Evidence, LaneId, Rejection, to_bytes};
use quorate_core::{ChainId, PublicKey, Signature, codec};

use crate::envelope::{Envelope, malformed, take, take_last};
use crate::signatures::Claim;
use crate::{NameEvent, NameLimit, Proposal, Signer, Stake, StakeLimit, UNIVERSAL};

/// The most instructions in a transaction.
pub const MAX_INSTRUCTIONS: usize = 1024;
/// The longest key, in bytes of UTF-8.
pub const MAX_KEY_BYTES: usize = 256;
/// The longest value.
pub const MAX_VALUE_BYTES: usize = 64 << 10;

/// Comes first in what is signed, so that no transaction's signature is a vote's.
const SIGNED_PREFIX: [u8; 16] = *b"quorate tx 1\0\0\0\0";

/// Where a transaction acts, and what it bids there. The default is the dataspace `universal`,
/// with no fee.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Target {
    /// The dataspace of its signer's balance, and of its keys.
    pub dataspace: DataspaceId,
    /// The lane that it must take; otherwise the policy chooses.
    pub lane: Option<LaneId>,
    /// What it pays for each TEU; 0 on a permissioned chain.
    pub fee: u64,
}

/// One step of a transaction.
// `Outline` reads the same bytes, and must follow any change here.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Instruction {
    /// Moves funds from the signer to an account, which is made if it does not exist.
    Transfer {
        /// The recipient.
        to: PublicKey,
        /// How much. It may be 0.
        amount: u64,
    },
    /// Sets a key that is absent or belongs to the signer.
    Put {
        /// The key.
        key: String,
        /// Its new value.
        value: Vec<u8>,
        /// The version that the key must have; 0 means that it must be absent.
        if_version: Option<u64>,
    },
    /// Removes a key that belongs to the signer.
    Delete {
        /// The key.
        key: String,
        /// The version that the key must have.
        if_version: Option<u64>,
    },
    /// Moves funds from the signer to an account in another dataspace, and makes a settlement
    /// receipt. In the transaction's own dataspace, it is a plain transfer.
    Settle {
        /// The recipient's dataspace.
        dataspace: DataspaceId,
        /// The recipient.
        to: PublicKey,
        /// How much. It may be 0.
        amount: u64,
    },
    /// Changes the lanes, the validators or the limits. It stands alone in a transaction that a
    /// validator's key signs.
    Govern(Box<Proposal>),
    /// Puts proof of a validator's offence on record. It stands alone in a transaction that a
    /// validator's key signs.
    Report(Box<Evidence>),
    /// Ends the epoch, so that the signer, a mute validator, may vote in the next. It stands alone.
    Readmit {
        /// The random number that its node has drawn.
        number: quorate_core::Digest,
    },
    /// Acts on the signer's stake, in the dataspace `universal` of a chain under stake.
    Stake(Stake),
    /// Claims a domain name or votes on one, in the dataspace `universal`.
    Name(Box<NameEvent>),
}

/// What lies between a transaction's envelope and its instructions.
#[derive(Encode, Decode)]
struct Head {
    signer: PublicKey,
    target: Target,
    instructions: u16,
}

/// A limit that instructions break.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OverLimit {
    /// There are this many instructions.
    #[error("a transaction has 1 to {MAX_INSTRUCTIONS} instructions, and this one has {0}")]
    Instructions(usize),
    /// A key has this many bytes.
    #[error("a key has 1 to {MAX_KEY_BYTES} bytes, and this one has {0}")]
    Key(usize),
    /// A value has this many bytes.
    #[error("a value has at most {MAX_VALUE_BYTES} bytes, and this one has {0}")]
    Value(usize),
    /// A key is `.` or `..`.
    #[error("a key can't be `.` or `..`, which URLs can't carry")]
    DotKey,
    /// A proposal is among other instructions.
    #[error("a proposal or a request for readmission must be its transaction's only instruction")]
    ProposalNotAlone,
    /// A report is among other instructions.
    #[error("a report of evidence must be its transaction's only instruction")]
    ReportNotAlone,
    /// A step with stake breaks a limit.
    #[error(transparent)]
    Stake(#[from] StakeLimit),
    /// An event of a domain name breaks a limit.
    #[error(transparent)]
    Name(#[from] NameLimit),
}

/// Checks that the ledger could hold `key`.
pub fn check_key(key: &str) -> Result<(), OverLimit> {
    match key.len() {
        _ if matches!(key, "." | "..") => Err(OverLimit::DotKey),
        1..=MAX_KEY_BYTES => Ok(()),
        bytes => Err(OverLimit::Key(bytes)),
    }
}

/// Checks the limits by which nodes refuse a transaction, so that a client can before it signs.
pub fn check_instructions(instructions: &[Instruction]) -> Result<(), OverLimit> {
    check_count(instructions.len())?;
    instructions.iter().try_for_each(|instruction| match instruction {
        Instruction::Report(_) if instructions.len() > 1 => Err(OverLimit::ReportNotAlone),
        Instruction::Report(_) => Ok(()),
        Instruction::Stake(step) => Ok(step.check()?),
        Instruction::Name(event) => Ok(event.check()?),
        Instruction::Govern(_) | Instruction::Readmit { .. } if instructions.len() > 1 => {
            Err(OverLimit::ProposalNotAlone)
        }
        Instruction::Transfer { .. }
        | Instruction::Settle { .. }
        | Instruction::Govern(_)
        | Instruction::Readmit { .. } => Ok(()),
        Instruction::Put { value, .. } if value.len() > MAX_VALUE_BYTES => {
            Err(OverLimit::Value(value.len()))
        }
        Instruction::Put { key, .. } | Instruction::Delete { key, .. } => check_key(key),
    })
}

fn check_count(count: usize) -> Result<(), OverLimit> {
    match count {
        1..=MAX_INSTRUCTIONS => Ok(()),
        _ => Err(OverLimit::Instructions(count)),
    }
}

/// Makes a transaction, whose id is [`Digest::of`](quorate_core::Digest::of) the result.
///
/// `nonce` should be random: it tells apart transactions that are otherwise the same. Nodes
/// refuse the result if [`check_instructions`] does.
pub fn sign_transaction(
    signer: &Signer,
    chain: &ChainId,
    expiry_ms: u64,
    nonce: u64,
    instructions: &[Instruction],
) -> Vec<u8> {
    sign_transaction_for(Target::default(), signer, chain, expiry_ms, nonce, instructions)
}

/// As [`sign_transaction`], in any dataspace or lane, and with a fee.
pub fn sign_transaction_for(
    target: Target,
    signer: &Signer,
    chain: &ChainId,
    expiry_ms: u64,
    nonce: u64,
    instructions: &[Instruction],
) -> Vec<u8> {
    let signer = (signer.public_key(), |bytes: &[u8]| signer.sign(bytes));
    sign_transaction_by(target, signer, chain, expiry_ms, nonce, instructions)
}

/// As [`sign_transaction_for`], with a key and a way to sign by it.
pub(crate) fn sign_transaction_by(
    target: Target,
    (signer, sign): (PublicKey, impl FnOnce(&[u8]) -> Signature),
    chain: &ChainId,
    expiry_ms: u64,
    nonce: u64,
    instructions: &[Instruction],
) -> Vec<u8> {
    let envelope = Envelope::encode(chain, expiry_ms, nonce);
    let count = u16::try_from(instructions.len()).unwrap_or(u16::MAX);
    let head = Head { signer, target, instructions: count };
    let mut bytes = to_bytes(&(SIGNED_PREFIX, envelope, head));
    for instruction in instructions {
        codec::encode(instruction, |piece| bytes.extend_from_slice(piece));
    }
    let signature = sign(&bytes);
    bytes.drain(..SIGNED_PREFIX.len());
    bytes.extend_from_slice(&signature.0);
    bytes
}

/// A decoded transaction. Its signature has not been checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LedgerTransaction {
    /// The last block time, in milliseconds since 1970, at which it may run.
    pub expiry_ms: u64,
    /// Tells it from others that are otherwise the same.
    pub nonce: u64,
    /// The account that acts.
    pub signer: PublicKey,
    /// Where it acts.
    pub target: Target,
    /// They succeed or fail together.
    pub instructions: Vec<Instruction>,
    /// The signer's, over all the rest.
    pub signature: Signature,
}

impl LedgerTransaction {
    /// Its bytes on `chain`, with the signature that it has.
    pub fn to_bytes(&self, chain: &ChainId) -> Vec<u8> {
        let signer = (self.signer, |_: &[u8]| self.signature);
        sign_transaction_by(
            self.target,
            signer,
            chain,
            self.expiry_ms,
            self.nonce,
            &self.instructions,
        )
    }

    /// Decodes a transaction for `chain`, and checks its limits.
    pub fn decode(bytes: &[u8], chain: &ChainId) -> Result<Self, Rejection> {
        let (envelope, mut rest) = Envelope::decode(bytes)?;
        envelope.check_chain(chain)?;
        let Head { signer, target, instructions: count } = take(&mut rest)?;
        let encoded = rest;
        check_count(count.into()).map_err(malformed)?;
        let mut instructions = Vec::with_capacity(count.into());
        for _ in 0..count {
            instructions.push(take(&mut rest)?);
        }
        check_instructions(&instructions).map_err(malformed)?;
        if target.dataspace != UNIVERSAL && stakes(&instructions) {
            return Err(malformed("stake is held in the dataspace `universal` only"));
        }
        for instruction in &instructions {
            if let Instruction::Name(event) = instruction {
                event.check_signer(&signer).map_err(malformed)?;
                if target.dataspace != UNIVERSAL {
                    return Err(malformed("names are held in the dataspace `universal` only"));
                }
            }
        }
        // The decoder takes a lane's metadata in any order.
        if let [proposal @ Instruction::Govern(_)] = instructions.as_slice()
            && !encoded.starts_with(&to_bytes(proposal))
        {
            return Err(malformed("metadata keys must ascend"));
        }
        let Envelope { expiry_ms, nonce, .. } = envelope;
        Ok(Self { expiry_ms, nonce, signer, target, instructions, signature: take_last(rest)? })
    }
}

pub(crate) fn stakes(instructions: &[Instruction]) -> bool {
    instructions.iter().any(|instruction| matches!(instruction, Instruction::Stake(_)))
}

/// Reads the signer without decoding the instructions.
fn signer_of(bytes: &[u8]) -> Result<PublicKey, Rejection> {
    take(&mut Envelope::decode(bytes)?.1)
}

/// What the transaction's signature claims, unless it is plainly false.
pub(crate) fn claim_of(bytes: &[u8]) -> Option<Claim> {
    let (body, signature) = bytes.split_last_chunk()?;
    Claim::new(&signer_of(body).ok()?, &[&SIGNED_PREFIX, body], &Signature(*signature))
}
