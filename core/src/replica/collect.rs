//! Sending votes to collectors, and publishing certificates as one.

use super::{Out, Replica, Sig, To};
use crate::{
    Certificate, Collectors, Message, Phase, Scheme, Signed, Statement, ValidatorIndex,
    ValidatorKey, View,
};

impl<S: Scheme, const N: usize> Replica<S, N> {
    /// Among four they save nothing, and firmware for so few is spared their code.
    const HAS_COLLECTORS: bool = N > 4;

    /// Has votes go to `collectors` from now on, unless `N` is 4 or less. All validators should be
    /// given the same.
    pub fn collect_by(&mut self, collectors: Collectors) {
        self.collectors = collectors;
    }

    fn collectors_of(
        &self,
        view: View,
    ) -> impl Iterator<Item = ValidatorIndex> + Clone + use<S, N> {
        self.collectors.of(view, self.committee.validators().size())
    }

    /// Sends a vote for the first time.
    #[inline(never)]
    pub(super) fn submit_vote(&self, vote: &Signed<Sig<S>>, out: &mut Out<S, N>) {
        let Statement::Vote(phase, ballot) = vote.statement else {
            return self.send_vote(To::Everyone, vote, out);
        };
        let message = Message::Vote(phase, ballot, vote.signature.clone());
        self.send_to_collectors([ballot.view].into_iter(), &message, out);
    }

    /// Sends `message` once to each collector of `views`; if one has none in reach, to everyone.
    pub(super) fn send_to_collectors(
        &self,
        views: impl Iterator<Item = View> + Clone,
        message: &Message<Sig<S>, N>,
        out: &mut Out<S, N>,
    ) {
        let reachable = |view| self.collectors_of(view).filter(|it| self.is_present(*it));
        if !Self::HAS_COLLECTORS || views.clone().any(|view| reachable(view).next().is_none()) {
            return self.send(To::Everyone, message.clone(), out);
        }
        let collectors = views.flat_map(reachable).filter(|collector| Some(*collector) != self.me);
        for (nth, collector) in collectors.clone().enumerate() {
            if collectors.clone().take(nth).all(|earlier| earlier != collector) {
                let node = self.committee.validators().keys()[usize::from(collector)].node();
                self.send(To::Peer(node), message.clone(), out);
            }
        }
    }

    /// Shows the leader this node's prepare vote in a view that is failing. Otherwise only the
    /// collectors would see that validators disagree, and the leader would never look for the cause.
    pub(super) fn show_leader_own_vote(&self, me: ValidatorIndex, out: &mut Out<S, N>) {
        let validators = self.committee.validators();
        let leader = validators.leader(self.view);
        if Self::HAS_COLLECTORS
            && let Some(ballot) = self.last_vote.filter(|vote| vote.view == self.view)
            && leader != me
            && self.collectors_of(self.view).next().is_some()
            && let own = Statement::Vote(Phase::Prepare, ballot)
            && let Some(vote) = self.votes.of(me).find(|vote| vote.statement == own)
        {
            self.send_vote(To::Peer(validators.keys()[usize::from(leader)].node()), vote, out);
        }
    }

    /// Publishes a certificate that this node has made of votes, if it collects in that view.
    #[inline(never)]
    pub(super) fn publish(&self, certificate: &Certificate<Sig<S>, N>, out: &mut Out<S, N>) {
        let mut collectors = self.collectors_of(certificate.ballot.view);
        if Self::HAS_COLLECTORS && collectors.any(|collector| Some(collector) == self.me) {
            self.send(To::Everyone, Message::Certificate(certificate.clone()), out);
        }
    }
}
