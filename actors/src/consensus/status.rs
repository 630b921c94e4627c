//! What Consensus tells the operator: where it stands, and what needs looking into.

use actix::Context;
use quorate_core::{PublicKey, Standing};

use super::Consensus;
use crate::messages::AskStatus;
use crate::{ConsensusStatus, Role};

pub(super) const MUTE_WARNING: &str = "this validator's lease is lost, so it follows the chain but casts no \
    vote; make sure that its key runs nowhere else, then run `quorate validators readmit`";

impl Consensus {
    fn skew_warnings(&self) -> impl Iterator<Item = (PublicKey, String)> {
        let drift_ms = self.host.limits.max_clock_drift_ms;
        self.host.peers.skewed(drift_ms).map(move |(peer, offset_ms)| {
            let warning = format!(
                "the clock of peer {peer} is {offset_ms:+} ms from this node's, and blocks may be only \
                 {drift_ms} ms ahead; set the wrong clock"
            );
            (peer, warning)
        })
    }

    pub(super) fn log_new_skew(&mut self) {
        let (peers, warnings): (Vec<_>, Vec<_>) = self.skew_warnings().unzip();
        for (_, warning) in
            peers.iter().zip(warnings).filter(|(peer, _)| !self.skewed.contains(peer))
        {
            tracing::warn!("{warning}");
        }
        self.skewed = peers;
    }

    pub(super) fn status(&mut self, AskStatus { reply }: AskStatus, _: &mut Context<Self>) {
        let status = self.core.status();
        let validators = self.core.committee().validators();
        let role = match status.standing {
            Standing::Observer => Role::Observer,
            Standing::Mute => Role::Mute,
            Standing::Voting | Standing::Starting | Standing::Diverged => Role::Validator,
        };
        let mute = (role == Role::Mute).then(|| MUTE_WARNING.to_owned());
        let _ = reply.send(ConsensusStatus {
            role,
            ready: self.host.peers.readiness(&self.core),
            has_quorum: self.host.peers.has_quorum(&self.core),
            epoch: self.core.epoch(),
            handed_over: self.is_handed_over(),
            view: status.view,
            leader: validators.keys()[usize::from(validators.leader(status.view))].node,
            high_view: status.high_view,
            view_timeout_ms: self.view_timeout.as_millis() as u64,
            validators: validators.nodes().collect(),
            peers: self.host.peers.report(),
            evidence: self.host.accusations.clone(),
            warnings: mute
                .into_iter()
                .chain(self.skew_warnings().map(|(_, warning)| warning))
                .collect(),
        });
    }
}
