//! The payloads and executions of the blocks in the core's table.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use quorate_core::{Block, Digest, Header, PayloadCommitment};

use crate::messages::{Contents, Run};
use crate::{ExecutedBlock, Payload};

/// Runs are kept for this many recent proposals, since a block may be wanted after its view.
const MAX_HINTS: usize = 16;

pub(super) struct Body {
    pub header: Header,
    pub contents: Option<Contents>,
    pub step: Step,
}

pub(super) enum Step {
    /// The core has not asked for its execution.
    Idle,
    /// It has, and the payload is missing or its signatures are being checked.
    Wanted {
        check: bool,
        authenticating: bool,
    },
    Running {
        job: u64,
    },
    Done(Arc<ExecutedBlock>),
}

impl Body {
    pub fn payload(&self) -> Option<&Arc<Payload>> {
        self.contents.as_ref()?.payload()
    }
}

#[derive(Default)]
pub(super) struct Bodies {
    /// By header digest; the same blocks as in the core's table.
    pub table: BTreeMap<Digest, Body>,
    /// Blocks of `high` from before the restart, until they commit or lose.
    pub recovered: Vec<Arc<ExecutedBlock>>,
    /// Committed blocks that Executor has yet to apply, oldest first.
    pub unapplied: VecDeque<Arc<ExecutedBlock>>,
    /// Payloads that came with the input that the core is handling.
    pub offered: Vec<Contents>,
    hints: VecDeque<(PayloadCommitment, Arc<[Run]>)>,
}

impl Bodies {
    pub fn hint(&mut self, commitment: PayloadCommitment, runs: Arc<[Run]>) {
        if !runs.is_empty() && self.runs(&commitment).is_none() {
            self.hints.truncate(MAX_HINTS - 1);
            self.hints.push_front((commitment, runs));
        }
    }

    pub fn runs(&self, commitment: &PayloadCommitment) -> Option<&Arc<[Run]>> {
        self.hints.iter().find(|(hinted, _)| hinted == commitment).map(|(_, runs)| runs)
    }

    /// A payload that is here already, as when a failed view's transactions are proposed anew.
    pub fn at_hand(&self, commitment: &PayloadCommitment) -> Option<Contents> {
        if *commitment == PayloadCommitment::EMPTY {
            return Some(Contents::Authentic(Arc::new(Payload::new(Vec::new()))));
        }
        let offered = self.offered.iter().find(|contents| {
            matches!(contents, Contents::Authentic(payload) | Contents::Unchecked(payload) if payload.commitment() == *commitment)
        });
        let kept =
            || self.find(&commitment.root).filter(|payload| payload.commitment() == *commitment);
        offered.cloned().or_else(|| kept().map(Contents::Unchecked))
    }

    pub fn find(&self, root: &Digest) -> Option<Arc<Payload>> {
        let executed = self.unapplied.iter().chain(&self.recovered).map(|block| &block.payload);
        let mut payloads = self.table.values().filter_map(Body::payload).chain(executed);
        payloads.find(|payload| payload.commitment().root == *root).cloned()
    }

    /// The executions of `chain`, which the core holds or loaded from disk.
    pub fn executions(&self, chain: &[Block]) -> Vec<Arc<ExecutedBlock>> {
        let done = self.table.values().filter_map(|body| match &body.step {
            Step::Done(executed) => Some(executed),
            _ => None,
        });
        let all = done.chain(&self.recovered);
        let execution =
            |block: &Block| all.clone().find(|executed| executed.block == *block).cloned();
        chain
            .iter()
            .map(|block| execution(block).expect("the core names only blocks that it holds"))
            .collect()
    }
}
