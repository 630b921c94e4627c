//! Payouts and slashes. Each may concern every nominator, so they queue, and a block does a few.

use std::ops::Range;

use bincode::{Decode, Encode};
use quorate_core::PublicKey;
use quorate_core::codec::CodecError;

use super::BASIS_POINTS;
use super::store::{Books, Key, TermNumber, share};
use super::terms::{Backer, PAGE_BACKERS};
use crate::execution::Unreadable;
use crate::stored::Source;

/// About how many accounts one block slashes, and the most that it pays.
const MAX_PACE: usize = 128;
/// It pays no more than this, if that is enough to be done in half an epoch.
const MIN_PACE: usize = 16;
/// What taking up a duty counts for.
const DUTY_ACCOUNTS: usize = 4;

/// The nominators of one seat that a duty has yet to reach.
#[derive(Encode, Decode)]
pub(super) struct Round {
    pub term: TermNumber,
    pub backers: Range<u32>,
}

/// What one validator's nominators are owed. The queue has at most one for each seat of each kept
/// term, and a second for one of those terms.
#[derive(Encode, Decode)]
struct Payout {
    round: Round,
    /// The fees without the commission, which all of `backing` shares.
    shared: u64,
    backing: u64,
    /// The owner gets what the nominators leave: its commission, its own share and the roundings.
    owner: PublicKey,
    left: u64,
}

impl Books<'_, '_> {
    /// Empties the pots of the present term into the queue.
    pub fn queue_payouts(&mut self) -> Result<(), Unreadable> {
        let seats = self.present_term()?.seats;
        let work: usize = seats.iter().map(|seat| DUTY_ACCOUNTS + seat.backing.backers.len()).sum();
        let pace = match self.head.payouts.is_empty() {
            true => (2 * work).div_ceil(self.rules.epoch_blocks as usize).clamp(MIN_PACE, MAX_PACE),
            false => MAX_PACE,
        };
        self.head.payout_pace = pace as u32;
        for seat in seats {
            let Some(fees) = self.draft.find::<u64>(Key::Pot(seat.node))? else { continue };
            self.set(Key::Pot(seat.node), None);
            let payout = Payout {
                shared: fees - share(fees, seat.commission_bps.into(), BASIS_POINTS.into()),
                backing: seat.backing.total(),
                round: Round { term: self.head.term, backers: seat.backing.backers },
                owner: seat.owner,
                left: fees,
            };
            self.save(Key::Payout(self.head.payouts.end), &payout);
            self.head.payouts.end += 1;
            self.head.owed += fees;
        }
        Ok(())
    }

    /// The queue has at most one for each slash that a kept term records.
    pub fn queue_slash(&mut self, round: &Round) {
        self.save(Key::Slash(self.head.slashes.end), round);
        self.head.slashes.end += 1;
    }

    /// Whether a duty may still need the backers of `term`, which is the oldest.
    pub fn has_duties_in(&mut self, term: TermNumber) -> Result<bool, Unreadable> {
        let first: Option<Payout> = self.draft.find(Key::Payout(self.head.payouts.start))?;
        Ok(!self.head.slashes.is_empty() || first.is_some_and(|payout| payout.round.term <= term))
    }

    /// One block's part of the duties. Slashes go first, since withdrawals wait for them.
    pub fn do_duties(&mut self) -> Result<(), Unreadable> {
        let pace =
            if self.head.slashes.is_empty() { self.head.payout_pace as usize } else { MAX_PACE };
        let mut done = 0;
        while done < pace {
            done += DUTY_ACCOUNTS
                + match (self.head.slashes.is_empty(), self.head.payouts.is_empty()) {
                    (false, _) => self.slash_some(pace - done)?,
                    (true, false) => self.pay_some(pace - done)?,
                    (true, true) => break,
                };
        }
        Ok(())
    }

    /// Takes up to `most` backers off `round`, from one page.
    fn next_backers(&mut self, round: &mut Round, most: usize) -> Result<Vec<Backer>, Unreadable> {
        if round.backers.is_empty() {
            return Ok(Vec::new());
        }
        let first = round.backers.start;
        let page: Vec<Backer> = self.draft.load(Key::Backers(round.term, first / PAGE_BACKERS))?;
        let rest = page.into_iter().skip((first % PAGE_BACKERS) as usize);
        let backers: Vec<_> = rest.take(most.min(round.backers.len())).collect();
        round.backers.start += backers.len() as u32;
        Ok(backers)
    }

    fn pay_some(&mut self, most: usize) -> Result<usize, Unreadable> {
        let key = Key::Payout(self.head.payouts.start);
        let mut payout: Payout = self.draft.find(key)?.ok_or(CodecError::Malformed)?;
        let backers = self.next_backers(&mut payout.round, most)?;
        for Backer { account, amount } in &backers {
            let reward = share(payout.shared, *amount, payout.backing);
            self.credit(account, reward)?;
            payout.left -= reward;
            self.head.owed -= reward;
        }
        if payout.round.backers.is_empty() {
            self.credit(&payout.owner, payout.left)?;
            self.head.owed -= payout.left;
            self.set(key, None);
            self.head.payouts.start += 1;
        } else {
            self.save(key, &payout);
        }
        Ok(backers.len())
    }

    fn slash_some(&mut self, most: usize) -> Result<usize, Unreadable> {
        let key = Key::Slash(self.head.slashes.start);
        let mut round: Round = self.draft.find(key)?.ok_or(CodecError::Malformed)?;
        let backers = self.next_backers(&mut round, most)?;
        backers.iter().try_for_each(|&backer| self.slash(backer, round.term))?;
        if round.backers.is_empty() {
            self.set(key, None);
            self.head.slashes.start += 1;
        } else {
            self.save(key, &round);
        }
        Ok(backers.len())
    }
}
