//! What a proved offence costs.

use quorate_core::{Epoch, PublicKey};

use super::BASIS_POINTS;
use super::duties::Round;
use super::election::Snapshot;
use super::staker::Staker;
use super::store::{Books, Key, TermNumber, share};
use super::terms::{Backer, Seat};
use crate::execution::Unreadable;
use crate::stored::Source;

/// The most epochs of one term for which a seat is slashed. Further offences only jail.
const MAX_SLASHES: usize = 256;

impl Books<'_, '_> {
    /// Slashes whoever sat with the key `node` in `epoch` and queues its nominators, unless that has
    /// been done. It gives the owner, and what they all lose.
    pub fn slash_seat(
        &mut self,
        epoch: Epoch,
        node: &PublicKey,
    ) -> Result<Option<(PublicKey, u64)>, Unreadable> {
        let Some((number, mut term)) = self.term_of(epoch)? else { return Ok(None) };
        let unpunished =
            |seat: &&mut Seat| seat.node == *node && !seat.slashed_in.contains(&epoch.0);
        let Some(seat) = term.seats.iter_mut().find(unpunished) else { return Ok(None) };
        let owner = seat.owner;
        if seat.slashed_in.len() == MAX_SLASHES {
            return Ok(Some((owner, 0)));
        }
        seat.slashed_in.push(epoch.0);
        let backing = seat.backing.clone();
        self.save(Key::Term(number), &term);
        self.slash(Backer { account: owner, amount: backing.own }, number)?;
        self.queue_slash(&Round { term: number, backers: backing.backers.clone() });
        Ok(Some((owner, self.penalty(backing.total()))))
    }

    fn penalty(&self, backing: u64) -> u64 {
        share(backing, self.rules.slash_bps.into(), BASIS_POINTS.into())
    }

    /// Burns the chain's fraction of what `backer` put behind an offender in `term`: from its
    /// bond, and then from what it has unbonded since.
    pub fn slash(&mut self, backer: Backer, term: TermNumber) -> Result<(), Unreadable> {
        let mut staker: Staker = self.draft.load(Key::Staker(backer.account))?;
        let mut due = self.penalty(backer.amount);
        let mut take = |from: &mut u64| {
            let taken = due.min(*from);
            (due, *from) = (due - taken, *from - taken);
            taken
        };
        let bonded = take(&mut staker.bonded);
        let unbonding: u64 = staker.unbonding_since(term).map(|part| take(&mut part.amount)).sum();
        staker.unbonding.retain(|part| part.amount > 0);
        self.head.bonded -= bonded;
        self.head.unbonding -= unbonding;
        self.head.burnt += bonded + unbonding;
        self.store(backer.account, &staker)
    }

    /// Gives the node that must leave the validators, which need not have the offender's key any more.
    pub fn jail(&mut self, owner: PublicKey) -> Result<Option<PublicKey>, Unreadable> {
        let mut staker: Staker = self.draft.load(Key::Staker(owner))?;
        let Some(candidacy) = &mut staker.candidacy else { return Ok(None) };
        candidacy.jailed_until_ms = Some(self.time_ms.saturating_add(self.rules.jail_ms));
        let id = candidacy.id;
        self.store(owner, &staker)?;

        let mut term = self.present_term()?;
        let is_last = term.sitting().count() == 1;
        let seat = term.seats.iter_mut().find(|seat| seat.id == id && seat.sitting && !is_last);
        let leaver = seat.map(|seat| {
            seat.sitting = false;
            seat.node
        });
        self.save(Key::Term(self.head.term), &term);
        if let Some(mut snapshot) = self.draft.find::<Snapshot>(Key::Snapshot)? {
            snapshot.sitting.retain(|(other, _)| *other != id || leaver.is_none());
            if !snapshot.barred.contains(&id) {
                snapshot.barred.push(id);
            }
            self.save(Key::Snapshot, &snapshot);
        }
        Ok(leaver)
    }
}
