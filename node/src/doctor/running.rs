//! What a running node can tell of itself and its peers.

use quorate_actors::{ConsensusStatus, NotReady, PeerStatus, Role};
use quorate_core::PublicKey;
use quorate_net::PeerStats;

use super::{CLOCK_REMEDY, DIVERGED_REMEDY, disk, links, skew};
use crate::api::json::{Finding, Trouble};
use crate::storage::DiskSpace;

/// Fewer failed views in a row than this are a slow leader, and no stall.
const STALLED_VIEWS: usize = 3;

/// All that a diagnosis is made from.
pub struct Symptoms {
    pub key: PublicKey,
    pub status: ConsensusStatus,
    pub quorum: usize,
    pub max_clock_drift_ms: u64,
    pub links: Vec<PeerStats>,
    pub pending: usize,
    /// Views since the last commit that ended although their leader was in reach.
    pub fruitless_views: usize,
    pub disk: Option<DiskSpace>,
}

impl Symptoms {
    /// Errors come first.
    pub fn diagnose(&self) -> Vec<Finding> {
        let mut findings: Vec<_> = (self.readiness().into_iter())
            .chain(self.lease())
            .chain(self.disk.and_then(disk::examine))
            .chain(self.clocks())
            .chain(self.links.iter().filter_map(|link| self.link(link)))
            .chain(self.status.peers.iter().filter_map(|peer| self.absence(peer)))
            .chain(self.misbehaviour())
            .collect();
        findings.sort_by_key(|finding| finding.severity);
        findings
    }

    pub fn has_diverged(&self) -> bool {
        matches!(self.status.ready, Err(NotReady::Diverged { .. }))
    }

    /// How many validators vote, of this node and those that it has links to.
    pub fn voting(&self) -> usize {
        let peers = self.status.peers.iter().filter(|it| it.voting && self.validates(&it.key));
        peers.count() + usize::from(self.status.role == Role::Validator && !self.has_diverged())
    }

    fn validates(&self, key: &PublicKey) -> bool {
        self.status.validators.contains(key)
    }

    fn name(&self, key: &PublicKey) -> String {
        format!("{} {key:?}", if self.validates(key) { "Validator" } else { "Peer" })
    }

    fn readiness(&self) -> Option<Finding> {
        Some(match self.status.ready {
            Ok(()) => return self.stall(),
            Err(NotReady::Diverged { height, certified, computed }) => {
                let cause = format!(
                    "This node's state has diverged, and it commits no more. After block {height} \
                     the network has the state root {certified}, and this node {computed}."
                );
                Finding::error(Trouble::Diverged, cause, DIVERGED_REMEDY)
            }
            Err(NotReady::NoQuorum { voting, .. } | NotReady::MuteWithoutQuorum { voting, .. }) => {
                self.too_few(voting)
            }
            // Validators that are starting don't vote yet, and wait only for links.
            Err(NotReady::Starting) if self.linked_validators() < self.quorum => {
                self.too_few(self.linked_validators())
            }
            Err(NotReady::CutOff) => Finding::error(
                Trouble::TooFewValidators,
                "Too few validators: this observer reaches no quorum of them, not even through \
                 its peers.",
                "Mend the links that are down, or list a node under [[peers]] in config.toml. If \
                 its links are up, run `quorate doctor` on a validator.",
            ),
            Err(reason) => Finding::error(
                Trouble::NotReady,
                format!("This node is not ready ({reason})."),
                "Wait, and run `quorate doctor` again. If it gets no further, its log says why.",
            ),
        })
    }

    fn linked_validators(&self) -> usize {
        let is_linked = |key| self.status.peers.iter().any(|peer| peer.key == key);
        self.status.validators.iter().filter(|&&key| key == self.key || is_linked(key)).count()
    }

    fn too_few(&self, present: usize) -> Finding {
        let (all, quorum) = (self.status.validators.len(), self.quorum);
        let cause = format!(
            "Too few validators: {present} of {all} can vote as far as this node sees, and a \
             block needs a quorum of {quorum}."
        );
        let remedy = format!(
            "Bring back at least {} of those that the other findings name. The chain then goes on \
             by itself, and has lost nothing.",
            quorum.saturating_sub(present)
        );
        Finding::error(Trouble::TooFewValidators, cause, remedy)
    }

    fn stall(&self) -> Option<Finding> {
        let Self { pending, fruitless_views, .. } = *self;
        (pending > 0 && fruitless_views >= STALLED_VIEWS).then(|| {
            let cause = format!(
                "There is a quorum and {pending} transactions wait, but {fruitless_views} views \
                 have ended without a block."
            );
            let remedy = "Mend any clock that is named here. Otherwise see whether validators \
                are short of CPU or have slow disks, lack links to each other, or run different \
                releases: give `quorate doctor` each one's --node.";
            Finding::error(Trouble::Stalled, cause, remedy)
        })
    }

    fn lease(&self) -> Option<Finding> {
        let remedy = match self.status.ready {
            Err(NotReady::MuteWithoutQuorum { .. }) => {
                "Start the other validators, then run `quorate validators readmit`. Only if they \
                 make no quorum without this one, restart it with --override-lost-lease, at the \
                 risk of a fork."
            }
            _ => "Make sure that its key runs nowhere else, then run `quorate validators readmit`.",
        };
        let cause = "This validator casts no votes, because the record of its earlier votes (its \
            lease) is lost.";
        (self.status.role == Role::Mute)
            .then(|| Finding::warning(Trouble::LeaseLost, cause, remedy))
    }

    fn clocks(&self) -> Vec<Finding> {
        let peers = &self.status.peers;
        let is_off = |it: &&PeerStatus| it.clock_offset_ms.unsigned_abs() > self.max_clock_drift_ms;
        let (ahead, behind): (Vec<_>, Vec<_>) =
            peers.iter().filter(is_off).partition(|peer| peer.clock_offset_ms > 0);
        let finding = |whose: String| {
            let cause = format!(
                "{whose}. Validators refuse a block that is dated over {:.1} s ahead of their \
                 own clocks.",
                self.max_clock_drift_ms as f64 / 1e3
            );
            Finding::warning(Trouble::ClockSkew, cause, CLOCK_REMEDY)
        };
        // If most of all the clocks are off to one side, it is this node's that is wrong.
        let is_most = |side: &&Vec<&PeerStatus>| 2 * side.len() > peers.len() + 1;
        if let Some(most) = [&ahead, &behind].into_iter().find(is_most) {
            let mut offsets: Vec<_> = most.iter().map(|peer| peer.clock_offset_ms).collect();
            offsets.sort_unstable();
            let skew = skew(offsets[offsets.len() / 2].saturating_neg());
            return vec![finding(format!("This node's clock is {skew} those of most peers"))];
        }
        let of_peer = |peer: &PeerStatus| {
            let (who, skew) = (self.name(&peer.key), skew(peer.clock_offset_ms));
            finding(format!("{who} has a clock that is {skew} this node's")).about(peer.key)
        };
        ahead.into_iter().chain(behind).map(of_peer).collect()
    }

    fn link(&self, link: &PeerStats) -> Option<Finding> {
        // Only validators must link to each other. Of the rest, this node may never dial some.
        let needed = self.validates(&self.key) && self.validates(&link.key);
        (!link.up && (needed || link.failure.is_some()))
            .then(|| links::explain(&self.name(&link.key), link.failure.as_ref()).about(link.key))
    }

    fn absence(&self, peer: &PeerStatus) -> Option<Finding> {
        let what = match (peer.voting, peer.caught_up) {
            (false, _) => {
                "casts no votes: it is starting, has lost its lease, or has diverged".to_owned()
            }
            (true, false) => format!("is far behind, at height {}", peer.height),
            (true, true) => return None,
        };
        self.validates(&peer.key).then(|| {
            let cause = format!("{} is linked, but {what}.", self.name(&peer.key));
            let remedy = "Run `quorate doctor` on that node, which knows why.";
            Finding::warning(Trouble::ValidatorAbsent, cause, remedy).about(peer.key)
        })
    }

    fn misbehaviour(&self) -> impl Iterator<Item = Finding> {
        let seated = self.status.evidence.iter().filter(|proof| self.validates(&proof.offender));
        seated.map(|proof| {
            let (who, offence) = (self.name(&proof.offender), proof.offence.name());
            let cause = format!("{who} has provably misbehaved ({offence}).");
            let remedy = "Ask its operator whether the key runs twice or was stolen, and replace \
                the validator. `quorate ops evidence` has the proof.";
            Finding::warning(Trouble::Misbehaviour, cause, remedy).about(proof.offender)
        })
    }
}
