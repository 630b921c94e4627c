//! One block's run: its start, each of its transactions, and its end.

use std::sync::Arc;

use quorate_core::{Chain, Header};
use quorate_state::{Draft, KeyHash};

use crate::evidence::Court;
use crate::execution::{self, Unreadable, Verdict};
use crate::layout::CATALOG_KEY;
use crate::membership::{ROSTER_KEY, Succession};
use crate::names::change_voters;
use crate::staking::StakingRun;
use crate::stored::to_value;
use crate::{Catalog, Conviction, Instruction, LedgerReceipt, LedgerTransaction, Proposal, Roster};

/// All that a block reads and changes.
pub(crate) struct BlockRun<'a> {
    pub chain: &'a Chain,
    pub header: &'a Header,
    pub draft: Draft<'a>,
    /// With this block's changes so far.
    pub catalog: Arc<Catalog>,
    pub roster: Succession,
    pub court: Court<'a>,
    /// Unless the chain is permissioned.
    pub staking: Option<StakingRun<'a>>,
}

/// What a block has changed.
pub(crate) struct BlockEnd<'a> {
    pub draft: Draft<'a>,
    /// The next epoch's catalog and roster, if the block ends its own.
    pub next: Option<(Arc<Catalog>, Roster)>,
    pub convictions: Vec<Conviction>,
}

impl<'a> BlockRun<'a> {
    /// What happens before the first transaction.
    pub fn begin(&mut self) -> Result<(), Unreadable> {
        self.court.open(&mut self.draft, self.roster.latest(), self.header)
    }

    /// Runs one transaction. One that fails leaves the draft as it was at its last checkpoint.
    pub fn transaction(
        &mut self,
        transaction: &LedgerTransaction,
    ) -> Result<LedgerReceipt, Unreadable> {
        // These instructions stand alone in their transactions.
        let verdict = match transaction.instructions.as_slice() {
            [Instruction::Govern(proposal)] => self.govern(proposal)?,
            [Instruction::Report(evidence)] => self.report(&transaction.signer, evidence)?,
            &[Instruction::Readmit { number }] => {
                self.roster.readmit(transaction.signer, number, self.header)
            }
            _ => {
                let staking = self.staking.as_mut();
                let (draft, catalog) = (&mut self.draft, &self.catalog);
                return execution::run(draft, catalog, self.header, staking, transaction);
            }
        };
        Ok(match verdict {
            Ok(()) => LedgerReceipt::Succeeded { versions: Vec::new() },
            Err(reason) => LedgerReceipt::Failed { instruction: 0, reason },
        })
    }

    /// What happens after the last transaction.
    pub fn end(mut self) -> Result<BlockEnd<'a>, Unreadable> {
        if let Some(staking) = &self.staking {
            staking.end(&mut self.draft, &mut self.roster)?;
        }
        let next = self.roster.finish(self.header);
        if let Some(roster) = &next {
            self.draft.set(KeyHash::of(ROSTER_KEY), Some(to_value(roster)));
            self.court.close(&mut self.draft, roster, self.header)?;
        }
        Ok(BlockEnd {
            draft: self.draft,
            next: next.map(|roster| (self.catalog, roster)),
            convictions: self.court.convictions,
        })
    }

    /// Routing changes only between epochs, so a proposal that takes effect ends this one.
    fn govern(&mut self, proposal: &Proposal) -> Verdict<()> {
        let (catalog, roster) =
            match proposal.enact(self.chain, &self.catalog, self.roster.latest()) {
                Ok(next) => next,
                Err(cause) => return Ok(Err(cause.into())),
            };
        if let Err(failure) = change_voters(&mut self.draft, &proposal.changes)? {
            return Ok(Err(failure));
        }
        self.draft.set(KeyHash::of(CATALOG_KEY), Some(to_value(&catalog)));
        self.catalog = Arc::new(catalog);
        *self.roster.end_epoch() = roster;
        Ok(Ok(()))
    }
}
