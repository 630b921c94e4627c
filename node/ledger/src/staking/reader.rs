//! Reads of the committed stake, and the elections that are worked out from it.
//!
//! A read of several keys may span a commit. Only an election must not, and its snapshot sees to that.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use foldhash::HashMap;
use quorate_actors::Fatal;
use quorate_core::{Height, PublicKey};
use quorate_state::Reader;

use super::election::{Elected, Snapshot};
use super::elector::Prepared;
use super::staker::{CandidateId, Staker};
use super::store::{Head, Key};
use super::table::{Index, PAGE_ROWS, Table};
use super::terms::{Backing, Term};
use super::{
    AccountStake, CandidatePage, CandidateStatus, CandidateView, SeatView, SetView,
    StakingOverview, StakingRules, UnbondingView,
};
use crate::execution::Unreadable;
use crate::stored::Source;

/// After a forecast, none is made for this many times as long as it took.
const FORECAST_REST: u32 = 20;

struct Forecast {
    /// The head's term, snapshot and revision that it is for.
    made_for: (u64, Option<Height>, u64),
    fresh_until: Instant,
    set: Arc<SetView>,
    approvals: HashMap<CandidateId, u64>,
}

struct Shared {
    state: Reader,
    rules: StakingRules,
    /// Each is locked while it is worked out, so that nobody does the same work beside it.
    prepared: Mutex<Option<Prepared>>,
    forecast: Mutex<Option<Arc<Forecast>>>,
}

/// Reads the committed stake from any thread. A read may wait for the disk or for an election.
#[derive(Clone)]
pub struct StakingReader(Arc<Shared>);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl StakingReader {
    pub(crate) fn new(state: Reader, rules: StakingRules) -> Self {
        Self(Arc::new(Shared {
            state,
            rules,
            prepared: Mutex::default(),
            forecast: Mutex::default(),
        }))
    }

    /// The chain's rules.
    pub fn rules(&self) -> &StakingRules {
        &self.0.rules
    }

    fn read<T>(
        &self,
        read: impl FnOnce(&mut &Reader, Height) -> Result<T, Unreadable>,
    ) -> Result<T, Fatal> {
        let mut state = &self.0.state;
        read(&mut state, self.0.state.tip().height).map_err(|cause| cause.fatal(&self.0.state))
    }

    pub(super) fn waiting_snapshot(&self) -> Result<Option<Snapshot>, Fatal> {
        self.read(|state, _| state.find(Key::Snapshot))
    }

    /// The outcome of a snapshot that was read from the committed state.
    pub(super) fn prepare(&self, snapshot: Snapshot) -> Result<Prepared, Fatal> {
        let mut prepared = lock(&self.0.prepared);
        if let Some(known) = prepared.as_ref().filter(|known| known.snapshot == snapshot) {
            return Ok(known.clone());
        }
        let outcome = self.read(|state, _| snapshot.elect(state, self.rules()))?.into();
        Ok(prepared.insert(Prepared { snapshot, outcome }).clone())
    }

    /// The rules and the totals.
    pub fn overview(&self) -> Result<StakingOverview, Fatal> {
        self.read(|state, height| {
            let (head, term) = present(state)?;
            let mut rewards_due = head.owed;
            for seat in term.seats {
                rewards_due = rewards_due.saturating_add(state.load(Key::Pot(seat.node))?);
            }
            let next_election = self.rules().next_election(height);
            Ok(StakingOverview {
                height,
                next_election,
                next_snapshot: self.rules().snapshot_for(next_election),
                candidates: state.load::<Index>(Key::Index(Table::Candidates))?.rows,
                nominators: state.load::<Index>(Key::Index(Table::Nominators))?.rows,
                bonded: head.bonded,
                unbonding: head.unbonding,
                rewards_due,
                burnt: head.burnt,
                rules: *self.rules(),
            })
        })
    }

    /// Up to `limit` candidates, from position `from` on.
    pub fn candidates(&self, from: u32, limit: u32) -> Result<CandidatePage, Fatal> {
        let forecast = self.forecast()?;
        self.read(|state, height| {
            let (_, term) = present(state)?;
            let total = state.load::<Index>(Key::Index(Table::Candidates))?.rows;
            let wanted = from..total.min(from.saturating_add(limit));
            let mut candidates = Vec::new();
            for number in from / PAGE_ROWS..wanted.end.div_ceil(PAGE_ROWS) {
                let rows =
                    (number * PAGE_ROWS..).zip(Table::Candidates.page(state, number, None)?.rows);
                for (_, row) in rows.filter(|(slot, _)| wanted.contains(slot)) {
                    let staker = state.load(Key::Staker(row.account))?;
                    candidates.extend(candidate(row.account, &staker, &term, &forecast));
                }
            }
            let next = (wanted.end < total).then_some(wanted.end);
            Ok(CandidatePage { height, total, next, candidates })
        })
    }

    /// An account's stake, which is empty if it has none.
    pub fn account(&self, id: &PublicKey) -> Result<AccountStake, Fatal> {
        let forecast = self.forecast()?;
        self.read(|state, height| {
            let (head, term) = present(state)?;
            let staker: Staker = state.load(Key::Staker(*id))?;
            let mut unbonding = Vec::new();
            for part in &staker.unbonding {
                let free_at_ms = head.release_ms(state, self.rules(), part.last_term)?;
                unbonding.push(UnbondingView { amount: part.amount, free_at_ms });
            }
            let candidate = candidate(*id, &staker, &term, &forecast);
            let Staker { bonded, nominates, .. } = staker;
            Ok(AccountStake { id: *id, height, bonded, unbonding, nominates, candidate })
        })
    }

    /// All that an account has bonded or is unbonding.
    pub(crate) fn locked(&self, id: &PublicKey) -> Result<u64, Fatal> {
        self.read(|state, _| Ok(state.load::<Staker>(Key::Staker(*id))?.locked()))
    }

    /// The validators, with their backing as it was elected.
    pub fn validators(&self) -> Result<SetView, Fatal> {
        self.read(|state, height| {
            let (_, term) = present(state)?;
            let mut validators = Vec::new();
            for seat in term.sitting() {
                let (node, commission_bps) = (seat.node, seat.commission_bps);
                let view = seat_view(state, seat.owner, &seat.backing)?;
                validators.extend(view.map(|view| SeatView { node, commission_bps, ..view }));
            }
            Ok(SetView { height, kept: term.kept, validators })
        })
    }

    /// Whom the next election will choose, unless stake changes before its snapshot. However often
    /// it is asked for, working it out takes about a twentieth of a core at most.
    pub fn likely_next(&self) -> Result<Arc<SetView>, Fatal> {
        Ok(self.forecast()?.set.clone())
    }

    fn forecast(&self) -> Result<Arc<Forecast>, Fatal> {
        let mut forecast = lock(&self.0.forecast);
        let start = Instant::now();
        let (head, height) =
            self.read(|state, height| Ok((state.load::<Head>(Key::Head)?, height)))?;
        let made_for = (head.term, head.snapshot, head.revision);
        let serves =
            |known: &&Arc<Forecast>| known.made_for == made_for || start < known.fresh_until;
        if let Some(known) = forecast.as_ref().filter(serves) {
            return Ok(known.clone());
        }
        let outcome = match self.waiting_snapshot()? {
            Some(snapshot) => self.prepare(snapshot)?.outcome,
            None => self.read(|state, _| {
                let (_, term) = present(state)?;
                Ok(Snapshot::take(state, &term, None)?.elect(state, self.rules())?.into())
            })?,
        };
        let mut validators = Vec::new();
        for Elected { owner, backing } in &outcome.winners {
            validators.extend(self.read(|state, _| seat_view(state, *owner, backing))?);
        }
        let made = Forecast {
            made_for,
            fresh_until: start + start.elapsed() * (1 + FORECAST_REST),
            set: Arc::new(SetView { height, kept: outcome.kept, validators }),
            approvals: outcome.approvals.clone(),
        };
        Ok(forecast.insert(Arc::new(made)).clone())
    }
}

fn present(state: &mut &Reader) -> Result<(Head, Term), Unreadable> {
    let head: Head = state.load(Key::Head)?;
    let term = state.load(Key::Term(head.term))?;
    Ok((head, term))
}

fn seat_view(
    state: &mut &Reader,
    owner: PublicKey,
    backing: &Backing,
) -> Result<Option<SeatView>, Unreadable> {
    Ok(state.load::<Staker>(Key::Staker(owner))?.candidacy.map(|candidacy| SeatView {
        owner,
        node: candidacy.validator.node,
        address: candidacy.address,
        commission_bps: candidacy.commission_bps,
        backing: backing.total(),
        self_bond: backing.own,
        nominators: backing.backers.len() as u32,
    }))
}

fn candidate(
    owner: PublicKey,
    staker: &Staker,
    term: &Term,
    forecast: &Forecast,
) -> Option<CandidateView> {
    let candidacy = staker.candidacy.as_ref()?;
    Some(CandidateView {
        owner,
        node: candidacy.validator.node,
        bls_key: candidacy.validator.bls,
        address: candidacy.address.clone(),
        status: match (candidacy.jailed_until_ms, staker.table()) {
            (Some(_), _) => CandidateStatus::Jailed,
            (None, Some(Table::Candidates)) => CandidateStatus::Standing,
            (None, _) => CandidateStatus::Chilled,
        },
        jailed_until_ms: candidacy.jailed_until_ms,
        validator: term.sitting().any(|seat| seat.owner == owner),
        commission_bps: candidacy.commission_bps,
        self_bond: staker.bonded,
        approval: forecast.approvals.get(&candidacy.id).copied().unwrap_or(0),
    })
}
