//! From a snapshot of the stake to the next validators and their backers.

use std::cmp::Reverse;

use bincode::{Decode, Encode};
use foldhash::HashMap;
use quorate_core::{Height, PublicKey};
use quorate_state::Value;

use super::staker::CandidateId;
use super::store::Key;
use super::table::{Index, PAGE_ROWS, Table};
use super::terms::{Backer, Backing, PAGE_BACKERS, Term};
use super::{Ballot, StakingRules, Winner, sequential_phragmen};
use crate::execution::Unreadable;
use crate::stored::{Source, to_value};

/// A seat takes the mean backing of the seated, divided by this.
const FLOOR_DIVISOR: u128 = 4;

/// All that an election depends on besides the rules and the tables' pages.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub(super) struct Snapshot {
    /// Without it, the pages are read as they are, which is good only for a forecast.
    pub height: Option<Height>,
    candidates: u32,
    nominators: u32,
    /// The validators, who stay if there are too few candidates.
    pub sitting: Vec<(CandidateId, PublicKey)>,
    /// Those jailed since it was taken.
    pub barred: Vec<CandidateId>,
}

/// An election's result.
pub(crate) struct Outcome {
    /// Whether there were too few candidates, so that the validators stay.
    pub(super) kept: bool,
    /// By ascending id, so that the same winners make the same set.
    pub(super) winners: Vec<Elected>,
    /// The nominators of one winner after another, ready to be stored.
    pub(super) pages: Vec<Value>,
    /// All the stake that approves each electable candidate.
    pub(super) approvals: HashMap<CandidateId, u64>,
}

pub(super) struct Elected {
    pub owner: PublicKey,
    /// `own` is 0 for a validator that is kept although it no longer stands.
    pub backing: Backing,
}

#[derive(Clone, Copy)]
struct Runner {
    id: CandidateId,
    owner: PublicKey,
    own: u64,
}

/// The votes for some runners, who are numbered by position.
struct Poll {
    /// Each runner's own, and then the nominators'.
    ballots: Vec<Ballot>,
    nominators: Vec<PublicKey>,
}

impl Poll {
    fn approvals(&self, runners: &[Runner]) -> HashMap<CandidateId, u64> {
        let mut sums = vec![0u64; runners.len()];
        for Ballot { stake, approves } in &self.ballots {
            for &number in approves.iter() {
                sums[number as usize] = sums[number as usize].saturating_add(*stake);
            }
        }
        runners.iter().map(|runner| runner.id).zip(sums).collect()
    }

    /// The longest run of first `winners` whose last reaches the floor that they set together.
    /// Without a floor, the least bond would buy a full vote whenever a seat is empty.
    fn above_floor<'a>(&self, winners: &'a [Winner]) -> &'a [Winner] {
        let mut uncounted: Vec<_> = self.ballots.iter().map(|ballot| ballot.stake).collect();
        let (mut total, mut seated) = (0, 0);
        for (count, winner) in (1..).zip(winners) {
            for &(ballot, _) in &winner.backers {
                total += u128::from(std::mem::take(&mut uncounted[ballot as usize]));
            }
            if winner.score * FLOOR_DIVISOR * count as u128 >= total {
                seated = count;
            }
        }
        &winners[..seated]
    }
}

impl Snapshot {
    pub fn take(
        source: &mut impl Source,
        term: &Term,
        height: Option<Height>,
    ) -> Result<Self, Unreadable> {
        let mut rows = |table| source.load(Key::Index(table)).map(|index: Index| index.rows);
        Ok(Self {
            height,
            candidates: rows(Table::Candidates)?,
            nominators: rows(Table::Nominators)?,
            sitting: term.sitting().map(|seat| (seat.id, seat.owner)).collect(),
            barred: Vec::new(),
        })
    }

    fn electable(&self, source: &mut impl Source) -> Result<Vec<Runner>, Unreadable> {
        let mut runners = Vec::with_capacity(self.candidates as usize);
        for number in 0..self.candidates.div_ceil(PAGE_ROWS) {
            for row in Table::Candidates.page(source, number, self.height)?.rows {
                let id =
                    row.approves.first().filter(|id| row.stake > 0 && !self.barred.contains(id));
                runners.extend(id.map(|&id| Runner { id, owner: row.account, own: row.stake }));
            }
        }
        runners.sort_unstable_by_key(|runner| runner.id);
        // A forecast may meet a row twice, if a commit moves it meanwhile.
        runners.dedup_by_key(|runner| runner.id);
        Ok(runners)
    }

    fn poll(&self, source: &mut impl Source, runners: &[Runner]) -> Result<Poll, Unreadable> {
        let numbers: HashMap<_, _> = runners.iter().map(|runner| runner.id).zip(0u32..).collect();
        let self_vote = |(runner, number): (&Runner, u32)| Ballot {
            stake: runner.own,
            approves: [number].into_iter().collect(),
        };
        let mut ballots: Vec<_> = runners.iter().zip(0..).map(self_vote).collect();
        let mut nominators = Vec::with_capacity(self.nominators as usize);
        for number in 0..self.nominators.div_ceil(PAGE_ROWS) {
            for row in Table::Nominators.page(source, number, self.height)?.rows {
                let approves = row.approves.iter().filter_map(|id| numbers.get(id).copied());
                ballots.push(Ballot { stake: row.stake, approves: approves.collect() });
                nominators.push(row.account);
            }
        }
        Ok(Poll { ballots, nominators })
    }

    /// Adds the most approved validators that still stand until `seated` has the minimum, and two
    /// at least. Otherwise one large bond could raise the floor above everyone else.
    fn fill_up(
        &self,
        seated: &mut Vec<Runner>,
        runners: &[Runner],
        approvals: &HashMap<CandidateId, u64>,
        rules: &StakingRules,
    ) {
        let least = self.sitting.len().min(rules.min_validators.max(2).into());
        let mut spare = runners.to_vec();
        spare.retain(|it| self.sitting.iter().any(|(id, _)| *id == it.id));
        spare.retain(|it| seated.iter().all(|other| other.id != it.id));
        spare.sort_unstable_by_key(|it| (Reverse(approvals.get(&it.id)), it.id));
        spare.truncate(least.saturating_sub(seated.len()));
        seated.extend(spare);
    }

    pub fn elect(
        &self,
        source: &mut impl Source,
        rules: &StakingRules,
    ) -> Result<Outcome, Unreadable> {
        let mut runners = self.electable(source)?;
        let mut poll = self.poll(source, &runners)?;
        let approvals = poll.approvals(&runners);
        let mut ranked = sequential_phragmen(runners.len(), &poll.ballots, rules.seats.into());
        // Nobody sits before genesis, whose validators are all seated.
        let strong = if self.sitting.is_empty() { &ranked[..] } else { poll.above_floor(&ranked) };
        let mut seated: Vec<_> = strong.iter().map(|it| runners[it.candidate as usize]).collect();
        self.fill_up(&mut seated, &runners, &approvals, rules);

        // A set that is below the minimum already may grow towards it, and never shrinks.
        let kept = seated.len() < self.sitting.len().min(rules.min_validators.into());
        if kept {
            let own = |id| runners.iter().find(|it| it.id == id).map_or(0, |it| it.own);
            let stays = |&(id, owner): &(_, _)| Runner { id, owner, own: own(id) };
            seated = self.sitting.iter().map(stays).collect();
        }
        // Nominations are divided afresh among those who do sit.
        if kept || strong.len() < ranked.len() {
            seated.sort_unstable_by_key(|runner| runner.id);
            runners = seated;
            poll = self.poll(source, &runners)?;
            ranked = sequential_phragmen(runners.len(), &poll.ballots, runners.len());
        }

        let mut backers_of = vec![kept.then(Vec::new); runners.len()];
        for winner in ranked {
            backers_of[winner.candidate as usize] = Some(winner.backers);
        }
        let (mut winners, mut backers) = (Vec::new(), Vec::new());
        for (&Runner { id: _, owner, own }, parts) in runners.iter().zip(backers_of) {
            let Some(parts) = parts else { continue };
            let first = backers.len();
            backers.extend(parts.into_iter().filter_map(|(ballot, amount)| {
                let account = poll.nominators[(ballot as usize).checked_sub(runners.len())?];
                Some(Backer { account, amount })
            }));
            let amounts = backers[first..].iter().map(|backer| backer.amount);
            let nominated = amounts.fold(0, u64::saturating_add);
            let backing = Backing { own, nominated, backers: first as u32..backers.len() as u32 };
            winners.push(Elected { owner, backing });
        }
        let pages = backers.chunks(PAGE_BACKERS as usize).map(|page| to_value(&page)).collect();
        Ok(Outcome { kept, winners, pages, approvals })
    }
}
