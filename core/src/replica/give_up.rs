//! Rule 4, give up.

use super::prepare::Verdict;
use super::{Out, Output, REACH, Replica};
use crate::{Reason, Scheme, Standing, Statement, ValidatorIndex, View, ViewChange};

impl<S: Scheme, const N: usize> Replica<S, N> {
    #[inline(never)]
    pub(super) fn give_up(&mut self, out: &mut Out<S, N>) -> bool {
        if self.may_vote()
            && let Some((view, reason)) = self.view_to_give_up()
            && let change = (ViewChange { view, report: self.high.ballot.view, reason })
            && let Some(vote) = self.sign(Statement::GiveUp(change), out)
        {
            self.gave_up = view;
            self.journal.owes_restart_vote = false;
            out(Output::GaveUp(change));
            self.show_leader_own_vote(vote.0, out);
            self.cast(vote, out);
            return true;
        }
        false
    }

    fn view_to_give_up(&self) -> Option<(View, Reason)> {
        let joined = self.votes.given_up_by(self.committee.validators().max_faulty() + 1);
        if joined > self.gave_up {
            return Some((joined, Reason::Joined));
        }
        if self.view > self.gave_up
            && let Some(reason) = self.reason_against_view()
        {
            return Some((self.view, reason));
        }
        self.journal.owes_restart_vote.then_some((self.gave_up, Reason::Restart))
    }

    fn reason_against_view(&self) -> Option<Reason> {
        let validators = self.committee.validators();
        let leader = validators.leader(self.view);
        let everyone = 0..validators.size() as ValidatorIndex;
        if self.timed_out == self.view {
            Some(Reason::Timeout)
        } else if self.view > self.voted && self.verdict() == Verdict::Invalid {
            Some(Reason::InvalidProposal)
        } else if self.votes_are_split() {
            Some(Reason::NoQuorum)
        } else if self.me == Some(leader) && self.is_far_behind() {
            Some(Reason::LeaderGone)
        } else if !self.has_work() {
            None
        } else if self.is_gone(leader)
            || self.members[usize::from(leader)].silent
            || self.standing_of(leader) == Standing::Diverged
        {
            Some(Reason::LeaderGone)
        } else {
            // A diverged validator is not counted here. It joins every view change, so with f
            // others gone the views would race for ever.
            let gone = everyone.filter(|validator| self.is_gone(*validator)).count();
            (gone > validators.max_faulty()).then_some(Reason::NoQuorum)
        }
    }

    /// A link takes seconds to notice a dead peer, which could lead again meanwhile. One that lives
    /// is cleared by its next message, and it sends several before its next turn.
    pub(super) fn note_silent_leader(&mut self) {
        let leader = self.committee.validators().leader(self.view);
        self.members[usize::from(leader)].silent = self.me != Some(leader);
    }

    /// Whether no value can be prepared in this view. Waiting for the timer would double it at
    /// each step of the search for a nondeterministic transaction. This node votes first, since
    /// the leader counts the votes.
    fn votes_are_split(&self) -> bool {
        let max_faulty = self.committee.validators().max_faulty();
        let outvoted = |ballot| self.votes.rivals(ballot) > max_faulty;
        self.last_vote.is_some_and(|vote| vote.view == self.view && outvoted(vote))
            && self.votes.prepare_votes(self.view).all(outvoted)
    }

    /// Such a leader can't propose, and the others need not wait a whole timeout to learn it.
    fn is_far_behind(&self) -> bool {
        let reach = self.committed.height.saturating_add(REACH as u64);
        self.pending_prepared.as_ref().is_some_and(|pending| pending.ballot.height > reach)
    }

    fn standing_of(&self, validator: ValidatorIndex) -> Standing {
        let member = &self.members[usize::from(validator)];
        match self.me {
            Some(me) if me == validator => self.standing(),
            _ if member.linked => member.standing,
            _ => Standing::Mute,
        }
    }

    /// Whether `validator` can be reached, and takes full part.
    pub(super) fn is_present(&self, validator: ValidatorIndex) -> bool {
        self.standing_of(validator) == Standing::Voting
    }

    /// Whether `validator` has given this view up, or can't be reached to vote in it.
    fn is_gone(&self, validator: ValidatorIndex) -> bool {
        !matches!(self.standing_of(validator), Standing::Voting | Standing::Diverged)
            || self.votes.has_given_up(validator, self.view)
    }

    pub(super) fn leave_abandoned_view(&mut self, out: &mut Out<S, N>) -> bool {
        let next = self.votes.given_up_by(self.committee.validators().quorum()).next();
        let behind = next > self.view;
        self.enter(next, out);
        behind
    }
}
