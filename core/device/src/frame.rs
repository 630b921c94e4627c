//! What devices send each other: a version, a kind, and then its fields.

use quorate_core::codec::{self, CodecError};
use quorate_core::{Envelope, Header, Message, Signature, Subject};

use crate::Payload;
use crate::bytes::{Reader, Writer};

const VERSION: u8 = 1;

const MESSAGE: u8 = 0;
const TRANSACTIONS: u8 = 1;
const CHECKPOINT: u8 = 2;

pub enum Frame<'a> {
    /// The payload of the message's block, if it has one, and the encoded envelope.
    Message(Payload<'a>, &'a [u8]),
    /// Pending transactions.
    Transactions(Payload<'a>),
    /// A [`Final`](crate::record::Final) with the state after its block.
    Checkpoint(&'a [u8]),
}

impl<'a> Frame<'a> {
    pub fn decode(bytes: &'a [u8], payload_bytes: u16) -> Result<Self, CodecError> {
        match codec::strip_version(bytes, VERSION)? {
            [] => Err(CodecError::Truncated),
            [MESSAGE, body @ ..] => {
                let mut reader = Reader(body);
                Ok(Self::Message(Payload::decode(reader.sized()?, payload_bytes)?, reader.0))
            }
            [TRANSACTIONS, body @ ..] => {
                Ok(Self::Transactions(Payload::decode(body, payload_bytes)?))
            }
            [CHECKPOINT, body @ ..] => Ok(Self::Checkpoint(body)),
            _ => Err(CodecError::Malformed),
        }
    }
}

/// The block whose payload travels with `message`.
pub fn header_of<const N: usize>(message: &Message<Signature, N>) -> Option<&Header> {
    match message {
        Message::Proposal(justified) => match &justified.proposal.subject {
            Subject::Child(header) => Some(header),
            Subject::Again { .. } => None,
        },
        Message::Block(block) => Some(&block.header),
        _ => None,
    }
}

/// A message's frame has its payload here.
pub const PAYLOAD_AT: usize = 4;

/// The frame of `envelope`, in a `buffer` that has a payload of `payload_bytes` in its place.
pub fn message<'a, const N: usize>(
    buffer: &'a mut [u8],
    payload_bytes: usize,
    envelope: &Envelope<Signature, N>,
) -> Writer<'a> {
    let mut writer = Writer::new(buffer, 0);
    writer.bytes(&[VERSION, MESSAGE]).bytes(&(payload_bytes as u16).to_le_bytes());
    writer.skip(payload_bytes);
    writer.value(envelope);
    writer
}

/// The start of a frame of transactions.
pub fn transactions(buffer: &mut [u8]) -> Writer<'_> {
    let mut writer = Writer::new(buffer, 0);
    writer.bytes(&[VERSION, TRANSACTIONS]);
    writer
}

/// Makes a frame of the checkpoint that follows the first `head_bytes` of `record`.
pub fn checkpoint(record: &mut [u8], head_bytes: usize) -> &[u8] {
    let frame = &mut record[head_bytes - 2..];
    frame[..2].copy_from_slice(&[VERSION, CHECKPOINT]);
    frame
}
