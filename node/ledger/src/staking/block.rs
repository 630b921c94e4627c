//! Staking's part in genesis and in each block.

use foldhash::HashMap;
use quorate_actors::{Transaction, ValidatorSet};
use quorate_core::codec::CodecError;
use quorate_core::{ChainId, Epoch, Header, PublicKey};
use quorate_state::{Draft, KeyHash};

use super::bonding::Stop;
use super::election::Snapshot;
use super::elector::Prepared;
use super::fees::charge;
use super::staker::Staker;
use super::store::{Books, Key};
use super::terms::Term;
use super::{Charge, Stake, StakeFailure, StakingGenesis, StakingRules};
use crate::execution::{Unreadable, Verdict};
use crate::lanes::Router;
use crate::membership::Succession;
use crate::outline::Outline;
use crate::stored::Source;
use crate::{Account, Failure, Roster, UNIVERSAL};

/// The most steps with stake in one block. Further ones fail, so that no block takes long.
const MAX_STEPS: usize = 4_096;
/// What a registration counts for, with its pairing.
const REGISTRATION_STEPS: usize = 64;

/// Staking while one block runs.
pub(crate) struct StakingRun<'a> {
    rules: &'a StakingRules,
    chain: &'a ChainId,
    header: &'a Header,
    /// The election that was worked out ahead, if the block holds one.
    prepared: Option<Prepared>,
    steps_left: usize,
    /// What fees have taken from each bond. It counts towards the amount that the signer unbonds.
    bond_fees: HashMap<PublicKey, u64>,
}

impl<'a> StakingRun<'a> {
    pub(super) fn new(
        rules: &'a StakingRules,
        chain: &'a ChainId,
        header: &'a Header,
        prepared: Option<Prepared>,
    ) -> Self {
        Self {
            rules,
            chain,
            header,
            prepared,
            steps_left: MAX_STEPS,
            bond_fees: HashMap::default(),
        }
    }

    fn books<'b, 'd>(&self, draft: &'b mut Draft<'d>) -> Result<Books<'b, 'd>, Unreadable>
    where
        'a: 'b,
    {
        Books::open(draft, self.rules, (self.header.height, self.header.time_ms))
    }

    /// Takes every transaction's fee before any runs. Otherwise one could move its signer's funds
    /// away, and the rest would have bought their places for nothing.
    pub fn charge_all(
        &mut self,
        draft: &mut Draft<'_>,
        (router, roster): (&Router, &Roster),
        transactions: &[Transaction],
    ) -> Result<Vec<Charge>, Unreadable> {
        let (mut charges, mut earned) = (Vec::with_capacity(transactions.len()), 0);
        // More than these could not run, and each takes as long as a step.
        let mut stake_charges = 0..MAX_STEPS;
        for transaction in transactions {
            let (mut charge, reward) = charge(draft, router, transaction)?;
            if charge.shortfall() > 0
                && let Ok(outline) = Outline::of(&transaction.bytes)
                && outline.releases_stake()
                && stake_charges.next().is_some()
            {
                let mut books = self.books(draft)?;
                let from_bond = books.charge_stake(outline.signer, &mut charge)?;
                books.close();
                *self.bond_fees.entry(outline.signer).or_default() += from_bond;
            }
            charges.push(charge);
            earned += reward;
        }
        if earned > 0 {
            let proposer = roster.members.get(usize::from(self.header.proposer));
            let key = Key::Pot(proposer.ok_or(CodecError::Malformed)?.node());
            let pot = draft.load::<u64>(key)? + earned;
            self.books(draft)?.save(key, &pot);
        }
        Ok(charges)
    }

    /// Runs one step. If it fails, the caller rolls the draft back.
    pub fn step(
        &mut self,
        draft: &mut Draft<'_>,
        signer: (PublicKey, &mut Account),
        step: &Stake,
    ) -> Verdict<()> {
        let cost = if matches!(step, Stake::Register(_)) { REGISTRATION_STEPS } else { 1 };
        let Some(left) = self.steps_left.checked_sub(cost) else {
            return Ok(Err(Failure::Stake(StakeFailure::Busy)));
        };
        self.steps_left = left;
        let step = match *step {
            Stake::Unbond { amount } => {
                let paid = self.bond_fees.remove(&signer.0).unwrap_or(0);
                &Stake::Unbond { amount: amount.saturating_sub(paid) }
            }
            _ => step,
        };
        let mut books = self.books(draft)?;
        match books.apply(self.chain, signer, step) {
            Ok(()) => {
                books.close();
                Ok(Ok(()))
            }
            Err(Stop::Failed(failure)) => Ok(Err(failure)),
            Err(Stop::Unreadable(cause)) => Err(cause),
        }
    }

    /// Slashes and jails the validator `node` of `epoch` and its backers, once for each epoch.
    /// Unless it is the last validator, it leaves the set with this block. The result is what they
    /// lose together, before each one's part is rounded down.
    pub fn punish(
        &self,
        draft: &mut Draft<'_>,
        roster: &mut Succession,
        epoch: Epoch,
        node: &PublicKey,
    ) -> Result<u64, Unreadable> {
        let mut books = self.books(draft)?;
        let Some((owner, slashed)) = books.slash_seat(epoch, node)? else { return Ok(0) };
        if let Some(leaver) = books.jail(owner)? {
            roster.end_epoch().members.retain(|member| member.node() != leaver);
        }
        books.close();
        Ok(slashed)
    }

    /// What happens after the block's last transaction.
    pub fn end(&self, draft: &mut Draft<'_>, roster: &mut Succession) -> Result<(), Unreadable> {
        let (mut books, height) = (self.books(draft)?, self.header.height);
        if height.is_multiple_of(self.rules.epoch_blocks) {
            self.hold_election(&mut books, roster)?;
        }
        books.do_duties()?;
        books.forget_old_terms()?;
        // Last, so that no page changes at the snapshot's height after it.
        if height == self.rules.snapshot_for(self.rules.next_election(height)) {
            books.take_snapshot()?;
        }
        books.close();
        Ok(())
    }

    fn hold_election(&self, books: &mut Books, roster: &mut Succession) -> Result<(), Unreadable> {
        let snapshot: Option<Snapshot> = books.draft.find(Key::Snapshot)?;
        // While its term goes on, a pot can wait for the queue to drain.
        if snapshot.is_some() || books.head.payouts.is_empty() {
            books.queue_payouts()?;
        }
        let next_epoch = roster.end_epoch().epoch.next();
        let Some(snapshot) = snapshot else { return Ok(()) };
        let outcome = match &self.prepared {
            Some(prepared) if prepared.snapshot == snapshot => prepared.outcome.clone(),
            // The snapshot, or a jailing since, is not committed yet.
            _ => snapshot.elect(books.draft, self.rules)?.into(),
        };
        let members = books.change_term(&outcome, next_epoch)?;
        Ok(roster.replace_members(members).or(Err(CodecError::Malformed))?)
    }
}

impl StakingGenesis {
    /// Writes the first state, in which the `validators` stand and sit on their own bonds.
    ///
    /// # Panics
    /// Unless it has passed [`Self::check`].
    pub(crate) fn write(&self, draft: &mut Draft<'_>, validators: &ValidatorSet) {
        let written = (|| {
            let mut books = Books::open(draft, &self.rules, (0, 0))?;
            for &validator in validators.keys() {
                let bond = self.bonds.iter().find(|bond| bond.validator == validator.node);
                let bond = bond.expect("every validator has a bond");
                let mut staker = Staker { bonded: bond.amount, ..Staker::default() };
                books.record_candidacy(
                    bond.owner,
                    &mut staker,
                    validator,
                    None,
                    bond.commission_bps,
                );
                books.stand(bond.owner, &mut staker)?;
                books.store(bond.owner, &staker)?;
                books.head.bonded += bond.amount;
                // Only an account can sign, and so unbond.
                let key = KeyHash::of(&Account::state_key(UNIVERSAL, &bond.owner));
                if books.draft.get(&key).map_err(Unreadable::from)?.is_none() {
                    books.draft.set(key, Some(Account { balance: 0 }.encode()));
                }
            }
            let snapshot = Snapshot::take(books.draft, &Term::default(), None)?;
            let outcome = snapshot.elect(books.draft, &self.rules)?;
            books.begin_term(&outcome, Epoch(0))?;
            books.head.changed = false;
            books.close();
            Ok::<_, Stop>(())
        })();
        assert!(written.is_ok(), "the state is in memory, and every bond is enough");
    }
}
