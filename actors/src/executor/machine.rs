//! The application with its committed tip and its speculative blocks.

use std::sync::Arc;

use foldhash::HashSet;
use quorate_core::{Anchor, Block, BlockResult, Digest, Header};

use super::replay_window::{Fingerprint, ReplayWindow, UNKNOWN_EXPIRY, fingerprint};
use crate::lanes::summarise;
use crate::messages::Sequel;
use crate::{
    Application, Archive, ExecutedBlock, Fatal, Limits, Payload, Routing, Tip, Transaction,
    receipts_root,
};

struct Speculative<C> {
    /// The header's digest.
    id: Digest,
    block: Arc<ExecutedBlock>,
    changes: C,
    fingerprints: HashSet<Fingerprint>,
    /// For its children, as the next.
    routing: Arc<dyn Routing>,
    limits: Limits,
}

pub(crate) struct Machine<A: Application> {
    pub(super) application: A,
    /// No later epoch allows a longer lifetime, so the replay window reaches back by this one's.
    genesis_limits: Limits,
    limits: Limits,
    tip: Tip,
    routing: Arc<dyn Routing>,
    window: ReplayWindow,
    /// Bounded by the core's block table and the Executor's limit on running ahead.
    speculative: Vec<Speculative<A::Changes>>,
}

impl<A: Application> Machine<A> {
    /// Brings `application` up to the archive's last block.
    pub fn recover(
        application: A,
        limits: Limits,
        genesis: Anchor,
        archive: &dyn Archive,
    ) -> Result<Self, Fatal> {
        let logged = archive.height();
        let state = application.tip();
        let height = state.map_or(logged, |state| state.height);
        if height > logged {
            return Err(Fatal(format!(
                "the state is at height {height} and the log only at {logged}, so the log is lost or is an \
                 older copy; put the newer log back, or remove the state folder to rebuild it from this log"
            )));
        }
        let tip = match archive.summary(height)?.filter(|_| height > 0) {
            Some(summary) => Tip::after(&summary.block),
            None => {
                let state_root = state.map_or(Digest::ZERO, |state| state.state_root);
                Tip { height: 0, value: genesis.value, time_ms: genesis.time_ms, state_root }
            }
        };
        if let Some(state) = state.filter(|state| state.state_root != tip.state_root) {
            return Err(mismatch(height, &tip.state_root, &state.state_root));
        }

        let (window, routing) = (ReplayWindow::default(), application.routing(None));
        let (genesis_limits, limits) = (limits, application.limits(None).unwrap_or(limits));
        let mut machine = Self {
            application,
            genesis_limits,
            limits,
            tip,
            routing,
            window,
            speculative: Vec::new(),
        };
        machine.refill_window(archive)?;
        for height in height + 1..=logged {
            let stored = archive
                .block(height)?
                .ok_or_else(|| Fatal(format!("the log lacks block {height}")))?;
            let again = machine.execute(&stored.block.header, &stored.payload, false)?;
            let result = again.map(|again| again.block.result);
            if result != Some(stored.block.result) {
                let computed = result.map_or(Digest::ZERO, |result| result.state_root);
                return Err(mismatch(height, &stored.block.result.state_root, &computed));
            }
            machine.commit(&stored)?;
            machine.application.durable(height)?;
        }
        Ok(machine)
    }

    fn refill_window(&mut self, archive: &dyn Archive) -> Result<(), Fatal> {
        let now = self.tip.time_ms;
        let reach_ms = self.genesis_limits.max_lifetime_ms;
        for height in (1..=self.tip.height).rev() {
            let summary = archive.summary(height)?;
            let recent = |time_ms: u64| time_ms.saturating_add(reach_ms) >= now;
            let Some(summary) = summary.filter(|summary| recent(summary.block.header.time_ms))
            else {
                break;
            };
            let latest_ms = summary.block.header.time_ms.saturating_add(reach_ms);
            for outcome in summary.outcomes.iter().filter(|outcome| outcome.expiry_ms >= now) {
                match outcome.expiry_ms {
                    UNKNOWN_EXPIRY => self.window.insert_undated(&outcome.id, latest_ms),
                    expiry_ms => self.window.insert(&outcome.id, expiry_ms),
                }
            }
        }
        Ok(())
    }

    pub fn tip(&self) -> Tip {
        self.tip
    }

    pub fn routing(&self) -> Arc<dyn Routing> {
        self.routing.clone()
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// What follows an uncommitted `block`, if it ends its epoch.
    pub(super) fn sequel(&self, block: &ExecutedBlock) -> Option<Sequel> {
        block.next_validators.as_ref()?;
        let executed = self.speculative.iter().find(|known| known.block.value == block.value)?;
        let readmissions = self.application.readmissions(&executed.changes);
        Some(Sequel { limits: executed.limits, readmissions })
    }

    pub(super) fn has_run(&self, transaction: &Transaction) -> bool {
        self.window.contains(&transaction.id, transaction.expiry_ms)
    }

    /// Runs a block. It gives `None` if `check` finds a fault, or if its branch has lost.
    pub(super) fn execute(
        &mut self,
        header: &Header,
        payload: &Arc<Payload>,
        check: bool,
    ) -> Result<Option<Arc<ExecutedBlock>>, Fatal> {
        let find = |value: Digest| self.speculative.iter().find(|block| block.block.value == value);
        let parent_of = |child: &&Speculative<A::Changes>| find(child.block.block.header.parent);
        let mut ancestors: Vec<_> = std::iter::successors(find(header.parent), parent_of).collect();
        ancestors.reverse();
        if ancestors.first().map_or(header, |oldest| &oldest.block.block.header).parent
            != self.tip.value
        {
            return Ok(None);
        }

        let transactions = payload.transactions();
        let fingerprints: HashSet<_> =
            transactions.iter().map(|transaction| fingerprint(&transaction.id)).collect();
        let limits = ancestors.last().map_or(self.limits, |parent| parent.limits);
        let may_run = |transaction: &Transaction| {
            let print = fingerprint(&transaction.id);
            limits.admits(transaction, header.time_ms)
                && !ancestors.iter().any(|ancestor| ancestor.fingerprints.contains(&print))
                && !self.has_run(transaction)
        };
        let routing = ancestors.last().map_or(&self.routing, |parent| &parent.routing).clone();
        let (mut lanes, keeps_lanes) = summarise(&*routing, payload);
        if check
            && (!keeps_lanes
                || fingerprints.len() < transactions.len()
                || !transactions.iter().all(may_run))
        {
            return Ok(None);
        }

        let changes: Vec<_> = ancestors.iter().map(|ancestor| &ancestor.changes).collect();
        let execution = self.application.execute(header, transactions, &changes)?;
        if execution.receipts.len() != transactions.len() {
            return Err(Fatal("the application must give one receipt for each transaction".into()));
        }
        for summary in &mut lanes {
            summary.settlement = self.application.settlement(&execution.changes, summary.lane);
        }
        let (routing, limits) = match execution.next_validators {
            Some(_) => {
                let after = Some(&execution.changes);
                let limits = self.application.limits(after).unwrap_or(limits);
                let checked = limits.check_after(&self.genesis_limits);
                checked.map_err(|cause| Fatal::during("taking the application's limits", cause))?;
                (self.application.routing(after), limits)
            }
            None => (routing, limits),
        };
        let result = BlockResult {
            state_root: execution.state_root,
            receipts_root: receipts_root(&execution.receipts, &lanes),
            next_validators: execution
                .next_validators
                .as_ref()
                .map(|validators| validators.digest()),
        };
        let block = Block { header: *header, result };
        let block = Arc::new(ExecutedBlock {
            block,
            value: block.value(),
            payload: payload.clone(),
            receipts: execution.receipts,
            lanes,
            next_validators: execution.next_validators,
        });
        let (id, changes) = (header.digest(), execution.changes);
        self.speculative.push(Speculative {
            id,
            block: block.clone(),
            changes,
            fingerprints,
            routing,
            limits,
        });
        Ok(Some(block))
    }

    pub(super) fn discard(&mut self, id: &Digest) {
        self.speculative.retain(|block| block.id != *id);
    }

    pub(super) fn commit(&mut self, block: &ExecutedBlock) -> Result<(), Fatal> {
        let height = block.height();
        let position =
            self.speculative.iter().position(|executed| executed.block.value == block.value);
        let position = position
            .ok_or_else(|| Fatal(format!("block {height} committed without being executed")))?;
        let Speculative { changes, routing, limits, .. } = self.speculative.swap_remove(position);
        self.application.commit(height, changes)?;
        (self.routing, self.limits) = (routing, limits);
        for transaction in block.payload.transactions() {
            self.window.insert(&transaction.id, transaction.expiry_ms);
        }
        self.tip = Tip::after(&block.block);
        self.window.prune(self.tip.time_ms);
        Ok(())
    }
}

fn mismatch(height: u64, logged: &Digest, computed: &Digest) -> Fatal {
    Fatal(format!(
        "the application does not reproduce block {height}: the log's state root is {logged} and the \
         application's is {computed}; run the same build as the other nodes, and remove the state \
         folder to rebuild it from the log"
    ))
}
