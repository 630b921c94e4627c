//! The ledger as an application.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use quorate_actors::snapshot::Snapshot;
use quorate_actors::{
    Admission, Application, Execution, Fatal, LaneId, Limits, Readmission, Routing, StateChunks,
    StateTip, Transaction,
};
use quorate_core::{Chain, Digest, Header, Height, PublicKey};
use quorate_state::{Budget, Changes, Draft, State};

use crate::admission::LedgerAdmission;
use crate::block_run::{BlockEnd, BlockRun};
use crate::evidence::{Court, EvidenceRules, ReportIntake};
use crate::execution::Unreadable;
use crate::hooks::{self, fatal};
use crate::membership::{ReadmissionIntake, Succession};
use crate::reader::Regime;
use crate::staking::Elector;
use crate::{
    BatchVerifier, Conviction, Failure, LedgerGenesis, LedgerReader, LedgerReceipt,
    LedgerTransaction, Roster, SettlementReceipt, UNIVERSAL, layout, settlement_commitment,
};

/// What one block changes in the ledger.
pub struct LedgerChanges {
    state: Changes,
    /// The catalog and roster after the block.
    regime: Regime,
    /// For the lanes that settled anything.
    settlements: BTreeMap<LaneId, Vec<SettlementReceipt>>,
    convictions: Vec<Conviction>,
}

/// Accounts, transfers and a key-value store, under an authenticated state root.
pub struct Ledger {
    state: State,
    admission: Arc<LedgerAdmission>,
    evidence: Arc<EvidenceRules>,
    /// Unless the chain is permissioned.
    elector: Option<Elector>,
}

impl Ledger {
    /// [`Self::open_with`] the default catalog for good, and accounts in the dataspace `universal`.
    pub fn open(
        folder: impl AsRef<Path>,
        chain: &Chain,
        genesis_accounts: &[(PublicKey, u64)],
    ) -> Result<Self, Fatal> {
        let accounts = genesis_accounts.iter().map(|&(id, balance)| (UNIVERSAL, id, balance));
        let genesis = LedgerGenesis { accounts: accounts.collect(), ..LedgerGenesis::default() };
        Self::open_with(folder, chain, &genesis)
    }

    /// Opens the state in `folder`, which is made from `genesis` if it is absent.
    ///
    /// The folder stays locked until the ledger, its readers and its admission are all dropped.
    pub fn open_with(
        folder: impl AsRef<Path>,
        chain: &Chain,
        genesis: &LedgerGenesis,
    ) -> Result<Self, Fatal> {
        genesis.check()?;
        let identity = layout::identity(chain);
        let write = |draft: &mut Draft<'_>| genesis.write(draft);
        let names = genesis.names.entries();
        let state =
            State::open_with_bulk(folder.as_ref(), identity, Budget::default(), write, names);
        let state = state.map_err(fatal)?;
        let first = Roster::first(genesis.validators.as_deref(), genesis.limits);
        let first = Roster { elected: genesis.staking.is_some(), ..first };
        let evidence = Arc::new(EvidenceRules {
            chain: chain.clone(),
            founders: first.members.iter().map(|member| member.validator).collect(),
            horizon_ms: genesis.evidence_horizon_ms(),
        });
        let rules = genesis.staking.as_ref().map(|staking| staking.rules);
        let reader = LedgerReader::new(state.reader(), first, rules)?;
        let mut elector = reader.staking().cloned().map(Elector::new);
        elector.iter_mut().try_for_each(|elector| elector.committed(state.tip().height))?;
        let admission = LedgerAdmission {
            chain: chain.clone(),
            verifier: BatchVerifier::default(),
            reports: ReportIntake::new(evidence.clone(), reader.clone()),
            readmissions: ReadmissionIntake::default(),
            reader,
        };
        Ok(Self { state, admission: Arc::new(admission), evidence, elector })
    }

    /// The catalog and roster `after` a block, or else in the committed state.
    fn regime(&self, after: Option<&LedgerChanges>) -> Regime {
        after.map_or_else(|| self.admission.reader.regime(), |changes| changes.regime.clone())
    }

    fn unreadable(&self, cause: Unreadable) -> Fatal {
        self.admission.reader.unreadable(cause)
    }

    /// Replaces the state in `folder`, which must not be open, by the one in `snapshot`.
    pub fn import(folder: &Path, chain: &Chain, snapshot: &Snapshot) -> Result<(), Fatal> {
        hooks::import(folder, layout::identity(chain), snapshot)
    }

    /// Its checks on transactions before they are ordered.
    pub fn admission(&self) -> Arc<dyn Admission> {
        self.admission.clone()
    }

    /// A reader of whatever is committed at the time of each read.
    pub fn reader(&self) -> LedgerReader {
        self.admission.reader.clone()
    }
}

impl Application for Ledger {
    type Changes = LedgerChanges;

    fn tip(&self) -> Option<StateTip> {
        Some(self.admission.reader.tip())
    }

    fn execute(
        &mut self,
        header: &Header,
        transactions: &[Transaction],
        ancestors: &[&LedgerChanges],
    ) -> Result<Execution<LedgerChanges>, Fatal> {
        // The whole block was routed by its parent's catalog, whatever its proposals change.
        let before = self.regime(ancestors.last().copied());
        let ancestors: Vec<_> = ancestors.iter().map(|ancestor| &ancestor.state).collect();
        let staking = self.elector.as_ref().map(|it| it.run(&self.admission.chain.id, header));
        let staking = staking.transpose()?;
        let mut run = BlockRun {
            chain: &self.admission.chain,
            header,
            draft: self.state.draft(&ancestors).map_err(fatal)?,
            catalog: before.router.catalog.clone(),
            roster: Succession::new(before.roster.clone()),
            court: Court::new(&self.evidence),
            staking,
        };
        run.begin().map_err(|why| self.unreadable(why))?;
        let charged = run.staking.as_mut().map(|staking| {
            staking.charge_all(&mut run.draft, (&before.router, &before.roster), transactions)
        });
        let mut charges =
            charged.transpose().map_err(|why| self.unreadable(why))?.into_iter().flatten();
        let mut receipts = Vec::with_capacity(transactions.len());
        let mut settlements = BTreeMap::<_, Vec<_>>::new();
        for Transaction { id, bytes, .. } in transactions {
            let transaction = LedgerTransaction::decode(bytes, &self.admission.chain.id)
                .map_err(|cause| Fatal::during(format!("running unchecked {id}"), cause))?;
            run.draft.checkpoint(bytes.len());
            let charge = charges.next().unwrap_or_default();
            let mut receipt = match charge.failure() {
                Some(reason) => LedgerReceipt::Failed { instruction: 0, reason },
                None => run.transaction(&transaction).map_err(|why| self.unreadable(why))?,
            };
            let restricted = run.catalog.dataspace_is_restricted(transaction.target.dataspace);
            let encode = |receipt: &LedgerReceipt| match restricted {
                true => receipt.to_salted_bytes(charge.paid, &transaction.signature),
                false => receipt.to_paid_bytes(charge.paid),
            };
            if !receipt.settlements().is_empty() {
                if let Ok(route) = before.router.route(bytes) {
                    let made = SettlementReceipt::all_in(*id, &encode(&receipt))
                        .map_err(|cause| Fatal::during(format!("settling {id}"), cause))?;
                    settlements.entry(route.lane).or_default().extend(made);
                } else {
                    run.draft.roll_back();
                    receipt = LedgerReceipt::Failed { instruction: 0, reason: Failure::Unroutable };
                }
            }
            receipts.push(encode(&receipt));
        }
        let BlockEnd { draft, next, convictions } =
            run.end().map_err(|why| self.unreadable(why))?;
        let state = draft.finish().map_err(fatal)?;
        let next_validators = next.as_ref().and_then(|(_, roster)| roster.validators());
        let regime =
            next.map_or(before, |(catalog, roster)| Regime::new((*catalog).clone(), roster));
        Ok(Execution {
            state_root: state.root(),
            next_validators: next_validators.map(Box::new),
            changes: LedgerChanges { state, regime, settlements, convictions },
            receipts,
        })
    }

    fn routing(&self, after: Option<&LedgerChanges>) -> Arc<dyn Routing> {
        self.regime(after).router
    }

    fn limits(&self, after: Option<&LedgerChanges>) -> Option<Limits> {
        let roster = self.regime(after).roster;
        (!roster.members.is_empty()).then_some(roster.limits)
    }

    fn readmissions(&self, changes: &LedgerChanges) -> Vec<Readmission> {
        let roster = &changes.regime.roster;
        let fresh = roster.readmitted.iter().filter(|it| it.epoch == roster.epoch);
        fresh.map(|it| Readmission { validator: it.validator, number: it.number }).collect()
    }

    fn settlement(&self, changes: &LedgerChanges, lane: LaneId) -> Digest {
        settlement_commitment(changes.settlements.get(&lane).map_or(&[], Vec::as_slice))
    }

    fn commit(&mut self, height: Height, changes: LedgerChanges) -> Result<(), Fatal> {
        // First, so that whoever has read the new state also finds what it restricts.
        self.admission.reader.set_regime(changes.regime);
        changes.convictions.iter().for_each(Conviction::log);
        self.state.commit(height, changes.state).map_err(fatal)?;
        self.elector.iter_mut().try_for_each(|elector| elector.committed(height))
    }

    fn durable(&mut self, height: Height) -> Result<(), Fatal> {
        self.state.durable(height).map_err(fatal)
    }

    fn export(&mut self) -> StateChunks {
        hooks::export(&mut self.state)
    }

    fn check_chunk(name: &Digest, chunk: &[u8]) -> Result<Vec<Digest>, String> {
        hooks::check_chunk(name, chunk)
    }

    fn close(&mut self) -> Result<(), Fatal> {
        self.state.flush().map_err(fatal)
    }
}
