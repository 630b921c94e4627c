//! Every start: the state that follows from what is on disk.

use super::{BlockTable, Journal, Leading, Member, Replica, VoteTable};
use crate::{
    Block, Certificate, Chain, Collectors, Committee, Epoch, EpochInfo, Safety, Scheme, Verified,
    View,
};

/// What a replica starts from: genesis, and what its host has stored for it.
#[derive(Clone, Debug)]
pub struct Restore<'a, K, G, const N: usize> {
    /// The chain.
    pub chain: Chain,
    /// How far a block's time may lie ahead of this node's clock.
    pub max_clock_drift_ms: u64,
    /// The epoch that follows the last commit.
    pub epoch: EpochInfo<K, N>,
    /// The last committed block, with its certificate and the epoch of that.
    pub last_commit: Option<(Block, Epoch, &'a Certificate<G, N>)>,
    /// The last write. Without one the lease is lost.
    pub safety: Option<&'a Safety<G, N>>,
    /// The blocks of the last write, oldest first.
    pub uncommitted: &'a [Block],
    /// Vote although the lease is lost. The key may then contradict what it signed before.
    pub override_lost_lease: bool,
}

/// Stored state that no run of the protocol leaves behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum RestoreError {
    /// The last commit does not belong to the epoch, and did not begin it.
    #[error("the stored epoch does not follow from the last commit")]
    WrongEpoch,
    /// `high` was stored without its blocks.
    #[error("the stored prepared certificate lacks its blocks")]
    MissingBlocks,
}

impl<S: Scheme, const N: usize> Replica<S, N> {
    /// A replica that signs with `scheme`. Give it [`Input::Start`](crate::Input::Start) next.
    pub fn new(
        scheme: S,
        restore: Restore<'_, S::Key, S::Signature, N>,
    ) -> Result<Self, RestoreError> {
        let mut replica = Self::at_start_of_epoch(scheme, &restore);
        replica.restore(&restore)?;
        Ok(replica)
    }

    /// As [`Self::new`], but built where it will stay: a small stack has no room for a copy.
    pub fn new_in(
        place: &mut Option<Self>,
        scheme: S,
        restore: &Restore<'_, S::Key, S::Signature, N>,
    ) -> Result<(), RestoreError> {
        let restored = Self::put_in(place, scheme, restore).restore(restore);
        restored.inspect_err(|_| *place = None)
    }

    #[inline(never)]
    fn put_in<'a>(
        place: &'a mut Option<Self>,
        scheme: S,
        restore: &Restore<'_, S::Key, S::Signature, N>,
    ) -> &'a mut Self {
        place.insert(Self::at_start_of_epoch(scheme, restore))
    }

    #[inline(never)]
    fn restore(
        &mut self,
        restore: &Restore<'_, S::Key, S::Signature, N>,
    ) -> Result<(), RestoreError> {
        let epoch = &restore.epoch;
        match &restore.last_commit {
            Some((block, number, certificate))
                if *number == epoch.number && block.result.next_validators.is_none() =>
            {
                self.committed = block.anchor();
                self.high = Verified::trusted((*certificate).clone());
            }
            Some((block, ..)) if block.anchor() != epoch.start => {
                return Err(RestoreError::WrongEpoch);
            }
            _ => {}
        }
        let written_high = restore
            .safety
            .filter(|safety| safety.epoch == epoch.number)
            .and_then(|safety| safety.high.as_ref());
        if let Some(high) = written_high.filter(|high| high.ballot.view > self.high.ballot.view) {
            self.high = Verified::trusted(high.clone());
        }
        restore.uncommitted.iter().for_each(|block| self.blocks.certify(block));
        if !self.blocks.reaches(&self.high.ballot, &self.committed) {
            return Err(RestoreError::MissingBlocks);
        }
        self.view = self.high.ballot.view.next();
        self.votes.reset(epoch.validators.size());
        self.members.extend(epoch.validators.keys().iter().map(|_| Member::default()));
        Ok(())
    }

    /// With its tables still empty. They are constants of all zeros, so they are cleared in place.
    #[inline(always)]
    fn at_start_of_epoch(scheme: S, restore: &Restore<'_, S::Key, S::Signature, N>) -> Self {
        let epoch = &restore.epoch;
        let lease = restore.safety.and_then(|safety| safety.lease);
        Self {
            me: epoch.validators.seat_of(&scheme.public_key()),
            scheme,
            committee: Committee::new(restore.chain.clone(), epoch.clone()),
            max_clock_drift_ms: restore.max_clock_drift_ms,
            collectors: Collectors::NONE,
            now_ms: 0,
            view: View(1),
            high: Verified::trusted(Certificate::of_start(&epoch.start)),
            voted: View(0),
            gave_up: View(0),
            committed: epoch.start,
            journal: Journal::load(lease, restore.override_lost_lease),
            votes: const { VoteTable::new() },
            members: heapless::Vec::new(),
            blocks: const { BlockTable::new() },
            current: None,
            last_vote: None,
            pending_prepared: None,
            pending_commits: [const { None }; _],
            asked: heapless::Vec::new(),
            ahead: None,
            leading: Leading::default(),
            has_transactions: false,
            timed_out: View(0),
            block_due: 0,
            heartbeat_due: 0,
            repeated: None,
            pulse: None,
            next_validators: None,
            divergence: None,
        }
    }
}
