//! Terms: who sat in each with whose stake, how one follows another, and when they are forgotten.

use std::ops::Range;

use bincode::{Decode, Encode};
use quorate_core::codec::CodecError;
use quorate_core::{Epoch, PublicKey};

use super::election::{Elected, Outcome, Snapshot};
use super::staker::{CandidateId, Staker};
use super::store::{Books, Head, Key, TermNumber};
use super::{MAX_NOMINATIONS, StakingRules};
use crate::Member;
use crate::execution::Unreadable;
use crate::stored::Source;

pub(super) const PAGE_BACKERS: u32 = 128;
/// `max_backings` holds at least this many of the largest terms. The pace of elections leaves one
/// such part free, for the term that lies across the start of the evidence horizon.
const MIN_KEPT_TERMS: u64 = 4;
/// What a term's own record counts for.
const TERM_PAGES: u64 = 4;
/// The most pages that one block forgets.
const FORGET_PAGES: u32 = 16;

#[derive(Default, Encode, Decode)]
pub(super) struct Term {
    pub first_epoch: u64,
    /// Whether its validators were kept for want of candidates.
    pub kept: bool,
    pub seats: Vec<Seat>,
    pub pages: u32,
}

#[derive(Clone, Encode, Decode)]
pub(super) struct Seat {
    pub id: CandidateId,
    pub owner: PublicKey,
    pub node: PublicKey,
    pub commission_bps: u16,
    pub backing: Backing,
    /// Until it is jailed.
    pub sitting: bool,
    /// The epochs for which it has been slashed.
    pub slashed_in: Vec<u64>,
}

#[derive(Clone, Encode, Decode)]
pub(super) struct Backing {
    pub own: u64,
    pub nominated: u64,
    /// Its nominators' positions in the term's pages.
    pub backers: Range<u32>,
}

#[derive(Clone, Copy, Encode, Decode)]
pub(super) struct Backer {
    pub account: PublicKey,
    pub amount: u64,
}

impl Term {
    pub fn sitting(&self) -> impl Iterator<Item = &Seat> {
        self.seats.iter().filter(|seat| seat.sitting)
    }
}

impl Backing {
    pub fn total(&self) -> u64 {
        self.own.saturating_add(self.nominated)
    }
}

impl StakingRules {
    /// The least `max_backings` under which elections never stop.
    pub(super) fn least_backings(&self) -> u64 {
        let largest = u64::from(self.max_nominators) * MAX_NOMINATIONS as u64;
        let page = u64::from(PAGE_BACKERS);
        MIN_KEPT_TERMS * (TERM_PAGES + largest.div_ceil(page)) * page
    }

    fn max_kept_pages(&self) -> u64 {
        (self.max_backings / PAGE_BACKERS).into()
    }

    /// A term lasts for the part of the horizon that it takes of the room. However fast blocks
    /// come, the terms of one horizon then fit.
    fn min_term_ms(&self, term: &Term) -> u64 {
        let room = self.max_kept_pages() * (MIN_KEPT_TERMS - 1) / MIN_KEPT_TERMS;
        (self.evidence_horizon_ms * (TERM_PAGES + u64::from(term.pages))).div_ceil(room)
    }
}

impl Head {
    /// The block time from which stake that backed nobody after `last_term` is free, if that term
    /// has ended. It is 0 if that was long ago.
    pub fn release_ms(
        &self,
        source: &mut impl Source,
        rules: &StakingRules,
        last_term: TermNumber,
    ) -> Result<Option<u64>, Unreadable> {
        if last_term < self.oldest_ended {
            return Ok(Some(0));
        }
        let ended_ms: Option<u64> = source.find(Key::Ended(last_term))?;
        Ok(ended_ms.map(|ended_ms| ended_ms.saturating_add(rules.unbonding_ms)))
    }
}

impl Books<'_, '_> {
    pub fn present_term(&mut self) -> Result<Term, Unreadable> {
        self.draft.load(Key::Term(self.head.term))
    }

    /// The term that `epoch` lay in, unless it is forgotten.
    pub fn term_of(&mut self, epoch: Epoch) -> Result<Option<(TermNumber, Term)>, Unreadable> {
        let (mut numbers, mut found) = (self.head.oldest_backed.0..self.head.term + 1, None);
        while !numbers.is_empty() {
            let middle = numbers.start.midpoint(numbers.end);
            let term: Term = self.draft.load(Key::Term(middle))?;
            if term.first_epoch <= epoch.0 {
                (numbers.start, found) = (middle + 1, Some((middle, term)));
            } else {
                numbers.end = middle;
            }
        }
        Ok(found)
    }

    /// Fixes the stake for the coming election, unless that would give the present term again, or
    /// end it too soon.
    pub fn take_snapshot(&mut self) -> Result<(), Unreadable> {
        // At this pace the room is full only while expired terms wait to be forgotten.
        if !self.head.changed || self.head.kept_pages > self.rules.max_kept_pages() {
            return Ok(());
        }
        let term = self.present_term()?;
        // There is none before the first term, or if it was long ago.
        let began_ms: Option<u64> = match self.head.term.checked_sub(1) {
            Some(previous) => self.draft.find(Key::Ended(previous))?,
            None => None,
        };
        let min_ms = self.rules.min_term_ms(&term);
        if began_ms.is_none_or(|began_ms| began_ms.saturating_add(min_ms) <= self.time_ms) {
            let snapshot = Snapshot::take(self.draft, &term, Some(self.height))?;
            self.save(Key::Snapshot, &snapshot);
            (self.head.snapshot, self.head.changed) = (snapshot.height, false);
        }
        Ok(())
    }

    /// Ends the present term and begins that of `outcome`. It gives the validators.
    pub fn change_term(
        &mut self,
        outcome: &Outcome,
        first_epoch: Epoch,
    ) -> Result<Vec<Member>, Unreadable> {
        let ended_ms = self.time_ms;
        self.save(Key::Ended(self.head.term), &ended_ms);
        self.set(Key::Snapshot, None);
        self.head.snapshot = None;
        self.head.term += 1;
        self.begin_term(outcome, first_epoch)
    }

    pub fn begin_term(
        &mut self,
        outcome: &Outcome,
        first_epoch: Epoch,
    ) -> Result<Vec<Member>, Unreadable> {
        let (mut seats, mut members) = (Vec::new(), Vec::new());
        for &Elected { owner, ref backing } in &outcome.winners {
            let mut staker: Staker = self.draft.load(Key::Staker(owner))?;
            let mut backing = backing.clone();
            if backing.own == 0 {
                backing.own = self.hold_over(owner, &mut staker);
            }
            let candidacy = staker.candidacy.ok_or(CodecError::Malformed)?;
            seats.push(Seat {
                id: candidacy.id,
                owner,
                node: candidacy.validator.node,
                commission_bps: candidacy.commission_bps,
                backing,
                sitting: true,
                slashed_in: Vec::new(),
            });
            members.push(Member { validator: candidacy.validator, address: candidacy.address });
        }
        let (number, pages) = (self.head.term, outcome.pages.len() as u32);
        for (page, backers) in (0..).zip(&outcome.pages) {
            self.set(Key::Backers(number, page), Some(backers.clone()));
        }
        let term = Term { first_epoch: first_epoch.0, kept: outcome.kept, seats, pages };
        self.save(Key::Term(number), &term);
        self.head.kept_pages += TERM_PAGES + u64::from(pages);
        Ok(members)
    }

    /// A validator that has retired, but is kept, goes on signing. So what it has begun to unbond
    /// stays at stake for this term too. This gives all that it has at stake.
    fn hold_over(&mut self, owner: PublicKey, staker: &mut Staker) -> u64 {
        let (term, mut at_stake) = (self.head.term, staker.bonded);
        for part in staker.unbonding_since(term.saturating_sub(1)) {
            part.last_term = term;
            at_stake += part.amount;
        }
        self.save(Key::Staker(owner), &*staker);
        at_stake
    }

    /// Takes a step in dropping the terms that nothing can refer to any more.
    pub fn forget_old_terms(&mut self) -> Result<(), Unreadable> {
        let (number, gone) = self.head.oldest_backed;
        if self.ended_before(number, self.rules.evidence_horizon_ms)?
            && !self.has_duties_in(number)?
        {
            let pages = self.draft.load::<Term>(Key::Term(number))?.pages;
            let until = pages.min(gone + FORGET_PAGES);
            (gone..until).for_each(|page| self.set(Key::Backers(number, page), None));
            self.head.oldest_backed = (number, until);
            if until == pages {
                self.set(Key::Term(number), None);
                self.head.oldest_backed = (number + 1, 0);
                self.head.kept_pages -= TERM_PAGES + u64::from(pages);
            }
        }
        let number = self.head.oldest_ended;
        if number < self.head.oldest_backed.0
            && self.ended_before(number, self.rules.unbonding_ms)?
        {
            self.set(Key::Ended(number), None);
            self.head.oldest_ended += 1;
        }
        Ok(())
    }

    fn ended_before(&mut self, term: TermNumber, age_ms: u64) -> Result<bool, Unreadable> {
        Ok(term < self.head.term
            && self.draft.load::<u64>(Key::Ended(term))?.saturating_add(age_ms) < self.time_ms)
    }
}
