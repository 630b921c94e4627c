//! Watches a validator's frames for two signatures that contradict each other.

use quorate_device::Signature;
use quorate_device::quorate_core::{Envelope, Message, Offence, Statement};

/// What stands before the envelope in a frame, and the envelope, if the frame has one.
pub fn open<const N: usize>(frame: &[u8]) -> Option<(&[u8], Envelope<Signature, N>)> {
    let [_version, 0, low, high, ..] = *frame else { return None };
    let (front, envelope) =
        frame.split_at_checked(4 + usize::from(u16::from_le_bytes([low, high])))?;
    Some((front, Envelope::decode(envelope).ok()?))
}

/// All that one validator has signed and sent.
#[derive(Default)]
pub struct Watch(Vec<Statement>);

impl Watch {
    /// Notes a frame from the validator at `position` of that many `validators`, and returns what
    /// it has signed there for the first time.
    pub fn note<const N: usize>(
        &mut self,
        (position, validators): (usize, usize),
        frame: &[u8],
    ) -> Result<Option<Statement>, String> {
        let statement = match open::<N>(frame).map(|(_, envelope)| envelope.message) {
            Some(Message::Vote(phase, ballot, _)) => Statement::Vote(phase, ballot),
            Some(Message::GiveUp(change, _)) => Statement::GiveUp(change),
            Some(Message::Proposal(it)) if it.proposal.view.0 as usize % validators == position => {
                Statement::Propose(it.proposal.ballot())
            }
            _ => return Ok(None),
        };
        if self.0.contains(&statement) {
            return Ok(None);
        }
        if let Some(earlier) = self.0.iter().find(|it| Offence::between(it, &statement).is_some()) {
            return Err(format!("validator {position} signed {earlier:?} and {statement:?}"));
        }
        self.0.push(statement);
        Ok(Some(statement))
    }
}
