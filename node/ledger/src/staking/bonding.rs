//! What each [`Stake`] does.

use quorate_actors::Validator;
use quorate_core::{ChainId, PublicKey};

use super::staker::{Candidacy, CandidateId, Staker};
use super::store::{Books, Key};
use super::table::{Row, Table};
use super::{Registration, Stake, StakeFailure};
use crate::execution::Unreadable;
use crate::stored::Source;
use crate::{Account, Failure};

pub(super) enum Stop {
    Failed(Failure),
    Unreadable(Unreadable),
}

impl From<StakeFailure> for Stop {
    fn from(failure: StakeFailure) -> Self {
        Self::Failed(Failure::Stake(failure))
    }
}

impl From<Unreadable> for Stop {
    fn from(cause: Unreadable) -> Self {
        Self::Unreadable(cause)
    }
}

fn require(holds: bool, otherwise: StakeFailure) -> Result<(), Stop> {
    holds.then_some(()).ok_or(otherwise.into())
}

impl Books<'_, '_> {
    pub fn apply(
        &mut self,
        chain: &ChainId,
        (signer, account): (PublicKey, &mut Account),
        step: &Stake,
    ) -> Result<(), Stop> {
        let mut staker: Staker = self.draft.load(Key::Staker(signer))?;
        match step {
            &Stake::Bond { amount } => {
                let balance = account.balance;
                let short = Stop::Failed(Failure::InsufficientFunds { balance, amount });
                account.balance = balance.checked_sub(amount).ok_or(short)?;
                staker.bonded += amount;
                self.head.bonded += amount;
            }
            &Stake::Unbond { amount } => self.unbond(&mut staker, amount)?,
            Stake::Withdraw => account.balance += self.withdraw(&mut staker)?,
            Stake::Nominate { candidates } => self.nominate(signer, &mut staker, candidates)?,
            Stake::Chill => self.retire(&mut staker)?,
            Stake::Register(entry) => self.register(chain, signer, &mut staker, entry)?,
            Stake::Stand => self.stand(signer, &mut staker)?,
        }
        Ok(self.store(signer, &staker)?)
    }

    fn check_bond(&self, table: Table, bonded: u64) -> Result<(), Stop> {
        let minimum = match table {
            Table::Candidates => self.rules.min_self_bond,
            Table::Nominators => self.rules.min_nominator_bond,
        };
        require(bonded >= minimum, StakeFailure::BondTooSmall { bonded, minimum })
    }

    fn unbond(&mut self, staker: &mut Staker, amount: u64) -> Result<(), Stop> {
        let bonded = staker.bonded;
        let left = bonded.checked_sub(amount).ok_or(StakeFailure::NotBonded { bonded, amount })?;
        match staker.table() {
            Some(_) if left == 0 => self.retire(staker)?,
            Some(table) => self.check_bond(table, left)?,
            None => {}
        }
        // A snapshot that has been taken still counts the amount, for the term that it elects.
        staker.start_unbonding(amount, self.head.term + u64::from(self.head.snapshot.is_some()));
        self.head.bonded -= amount;
        self.head.unbonding += amount;
        Ok(())
    }

    fn withdraw(&mut self, staker: &mut Staker) -> Result<u64, Stop> {
        require(self.head.slashes.is_empty(), StakeFailure::SlashUnderWay)?;
        let mut free = 0;
        for part in std::mem::take(&mut staker.unbonding) {
            match self.head.release_ms(self.draft, self.rules, part.last_term)? {
                Some(release_ms) if release_ms <= self.time_ms => free += part.amount,
                _ => staker.unbonding.push(part),
            }
        }
        require(free > 0, StakeFailure::NothingToWithdraw)?;
        self.head.unbonding -= free;
        Ok(free)
    }

    fn retire(&mut self, staker: &mut Staker) -> Result<(), Stop> {
        if staker.table() == Some(Table::Candidates) && staker.vote() > 0 {
            require(self.index(Table::Candidates)?.voting > 1, StakeFailure::LastValidator)?;
        }
        Ok(self.chill(staker)?)
    }

    fn nominate(
        &mut self,
        signer: PublicKey,
        staker: &mut Staker,
        owners: &[PublicKey],
    ) -> Result<(), Stop> {
        let mut ids = Vec::with_capacity(owners.len());
        for &owner in owners {
            let other: Staker = self.draft.load(Key::Staker(owner))?;
            let stands = other.table() == Some(Table::Candidates);
            let candidacy = other.candidacy.filter(|_| stands);
            ids.push(candidacy.ok_or(StakeFailure::NotCandidate(owner))?.id);
        }
        staker.nominates = owners.to_vec();
        self.enter(Table::Nominators, signer, staker, ids)
    }

    fn register(
        &mut self,
        chain: &ChainId,
        owner: PublicKey,
        staker: &mut Staker,
        entry: &Registration,
    ) -> Result<(), Stop> {
        let Registration { node, bls, possession, commission_bps, .. } = *entry;
        for key in [Key::NodeOwner(node), Key::BlsOwner(bls)] {
            let holder = self.draft.find(key)?.unwrap_or(owner);
            require(holder == owner, StakeFailure::KeyTaken(holder))?;
        }
        let validator = Validator { node, bls: Some(bls) };
        self.record_candidacy(owner, staker, validator, entry.address.clone(), commission_bps);
        self.stand(owner, staker)?;
        // Last, since they cost the most.
        require(entry.has_consent(chain, &owner), StakeFailure::NoConsent)?;
        require(possession.verify(&node, &bls), StakeFailure::BadPossession)
    }

    pub fn record_candidacy(
        &mut self,
        owner: PublicKey,
        staker: &mut Staker,
        validator: Validator,
        address: Option<String>,
        commission_bps: u16,
    ) {
        self.save(Key::NodeOwner(validator.node), &owner);
        validator.bls.into_iter().for_each(|bls| self.save(Key::BlsOwner(bls), &owner));
        let id = staker.candidacy.as_ref().map_or(self.head.registered, |earlier| earlier.id);
        self.head.registered = self.head.registered.max(id + 1);
        let jailed_until_ms = staker.jailed_until_ms();
        staker.candidacy =
            Some(Candidacy { id, validator, address, commission_bps, jailed_until_ms });
    }

    pub fn stand(&mut self, owner: PublicKey, staker: &mut Staker) -> Result<(), Stop> {
        let candidacy = staker.candidacy.as_mut().ok_or(StakeFailure::NotRegistered)?;
        let until_ms = candidacy.jailed_until_ms.take().unwrap_or(0);
        require(until_ms <= self.time_ms, StakeFailure::Jailed { until_ms })?;
        let id = candidacy.id;
        self.enter(Table::Candidates, owner, staker, vec![id])
    }

    fn enter(
        &mut self,
        table: Table,
        account: PublicKey,
        staker: &mut Staker,
        approves: Vec<CandidateId>,
    ) -> Result<(), Stop> {
        require(staker.table().is_none_or(|own| own == table), StakeFailure::OtherRole)?;
        self.check_bond(table, staker.bonded)?;
        let place = match staker.place {
            Some(place) => place,
            None => (table, self.make_room(table, staker.bonded)?),
        };
        staker.place = Some(place);
        let row = Row { account, stake: staker.bonded, approves: approves.into_iter().collect() };
        Ok(self.put_row(place, row)?)
    }

    /// A slot for a newcomer. In a full table it is the weakest's, so that locking someone out takes
    /// their bond for every slot. Validators are spared, or self-bonds alone could take the chain.
    fn make_room(&mut self, table: Table, bonded: u64) -> Result<u32, Stop> {
        let rows = self.index(table)?.rows;
        let spared = match table {
            Table::Candidates if rows >= self.rules.max_candidates => {
                self.present_term()?.sitting().map(|seat| seat.owner).collect()
            }
            Table::Nominators if rows >= self.rules.max_nominators => Vec::new(),
            _ => return Ok(rows),
        };
        let outbid = |weakest| StakeFailure::Outbid { weakest };
        let (slot, row) = self.weakest(table, &spared)?.ok_or(outbid(u64::MAX))?;
        require(bonded > row.stake, outbid(row.stake))?;
        let key = Key::Staker(row.account);
        let displaced = Staker { place: None, nominates: Vec::new(), ..self.draft.load(key)? };
        self.save(key, &displaced);
        Ok(slot)
    }
}
