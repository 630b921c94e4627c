//! The vote tables. Each validator has a row of its own, so none can push out another's votes.
//!
//! A vote may be kept with its check deferred. Only the methods that say so show such a vote.

use core::ops::Range;

use crate::{
    Ballot, Certificate, Offence, Phase, Signed, Statement, ValidatorIndex, Verified, View,
    ViewChange, ViewChangeCertificate,
};

/// Proposals and votes are kept for this many views either side of the present one.
const SPREAD: u64 = 2;
const WINDOW: usize = 2 * SPREAD as usize + 1;
/// A proposal, a prepare vote and a commit vote for each view of the window, and the latest
/// view-change vote.
const CELLS: usize = 3 * WINDOW + 1;
const VIEW_CHANGE_CELL: usize = 2 * WINDOW;
/// The cells from here on are for proposals. Only a view's leader has one, so all rows share them.
const OWN_CELLS: usize = VIEW_CHANGE_CELL + 1;

type Row<G> = [Option<Signed<G>>; OWN_CELLS];
/// A bit for each cell of a row.
type Cells = u16;
const _: () = assert!(CELLS <= Cells::BITS as usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct VoteTable<G, const N: usize> {
    rows: heapless::Vec<Row<G>, N>,
    proposals: heapless::Vec<Option<Signed<G>>, WINDOW>,
    proposers: [ValidatorIndex; WINDOW],
    /// For each row, the cells whose signatures have not been checked.
    deferred: heapless::Vec<Cells, N>,
    /// The views of the view-change votes, highest first; view 0 where there is none.
    given_up: heapless::Vec<View, N>,
}

fn place_in_window(view: View) -> usize {
    (view.0 % WINDOW as u64) as usize
}

fn cell(statement: &Statement) -> usize {
    let place = place_in_window(statement.view());
    match statement {
        Statement::Propose(_) => OWN_CELLS + place,
        Statement::Vote(Phase::Prepare, _) => 2 * place,
        Statement::Vote(Phase::Commit, _) => 2 * place + 1,
        Statement::GiveUp(_) => VIEW_CHANGE_CELL,
    }
}

impl<G: Clone + Eq, const N: usize> VoteTable<G, N> {
    /// A table with no rows.
    pub const fn new() -> Self {
        Self {
            rows: heapless::Vec::new(),
            proposals: heapless::Vec::new(),
            proposers: [0; _],
            deferred: heapless::Vec::new(),
            given_up: heapless::Vec::new(),
        }
    }

    /// Leaves an empty row for each validator. A small stack has no room for a second table.
    #[inline(never)]
    pub fn reset(&mut self, validators: usize) {
        self.rows.clear();
        self.rows.extend((0..validators).map(|_| [const { None }; _]));
        self.proposals.clear();
        self.proposals.extend((0..WINDOW).map(|_| None));
        self.deferred = (0..validators).map(|_| 0).collect();
        self.given_up = (0..validators).map(|_| View(0)).collect();
    }

    /// All that is kept of `signer`.
    pub fn of(&self, signer: ValidatorIndex) -> impl Iterator<Item = &Signed<G>> + Clone {
        (0..CELLS).filter_map(move |cell| self.occupant(signer, cell))
    }

    /// What is in a cell, checked or not.
    fn kept(&self, signer: ValidatorIndex, cell: usize) -> Option<&Signed<G>> {
        match cell.checked_sub(OWN_CELLS) {
            Some(place) => {
                self.proposals[place].as_ref().filter(|_| self.proposers[place] == signer)
            }
            None => self.rows.get(usize::from(signer))?[cell].as_ref(),
        }
    }

    fn is_deferred(&self, signer: ValidatorIndex, cell: usize) -> bool {
        self.deferred[usize::from(signer)] >> cell & 1 == 1
    }

    fn occupant(&self, signer: ValidatorIndex, cell: usize) -> Option<&Signed<G>> {
        self.kept(signer, cell).filter(|_| !self.is_deferred(signer, cell))
    }

    fn signers(&self) -> Range<ValidatorIndex> {
        0..self.rows.len() as ValidatorIndex
    }

    fn column(&self, cell: usize) -> impl Iterator<Item = (ValidatorIndex, &Signed<G>)> {
        self.signers().filter_map(move |signer| Some((signer, self.occupant(signer, cell)?)))
    }

    fn put(&mut self, signer: ValidatorIndex, cell: usize, vote: Option<Signed<G>>, defer: bool) {
        let row = usize::from(signer);
        match cell.checked_sub(OWN_CELLS) {
            Some(place) => (self.proposals[place], self.proposers[place]) = (vote, signer),
            None => self.rows[row][cell] = vote,
        }
        self.deferred[row] = self.deferred[row] & !(1 << cell) | Cells::from(defer) << cell;
    }

    /// Keeps a prepare or commit vote unchecked, if there is room, and says whether there was.
    pub fn defer(&mut self, signer: ValidatorIndex, vote: &Signed<G>, view: View) -> bool {
        let fits = self.has_room(signer, &vote.statement, view);
        if fits {
            self.put(signer, cell(&vote.statement), Some(vote.clone()), true);
        }
        fits
    }

    /// The unchecked votes of `signer`.
    pub fn deferred(&self, signer: ValidatorIndex) -> impl Iterator<Item = &Signed<G>> {
        let cells = (0..CELLS).filter(move |cell| self.is_deferred(signer, *cell));
        cells.filter_map(move |cell| self.kept(signer, cell))
    }

    /// Puts the outcome of its check in the place of the unchecked vote that says `statement`.
    pub fn settle(
        &mut self,
        signer: ValidatorIndex,
        statement: &Statement,
        valid: Option<Verified<Signed<G>>>,
    ) {
        self.put(signer, cell(statement), valid.as_deref().cloned(), false);
    }

    /// The signatures on `statement`, checked or not, each with whether it is.
    pub fn offered(
        &self,
        statement: Statement,
    ) -> impl Iterator<Item = (ValidatorIndex, &G, bool)> + Clone {
        let cell = cell(&statement);
        self.signers().filter_map(move |signer| {
            let vote = self.kept(signer, cell).filter(|vote| vote.statement == statement)?;
            Some((signer, &vote.signature, !self.is_deferred(signer, cell)))
        })
    }

    /// Whether a vote of the same kind and view as `vote`, checked or not, is for something else.
    pub fn is_disputed(&self, vote: &Statement) -> bool {
        let mut kept = self.signers().filter_map(|signer| self.kept(signer, cell(vote)));
        kept.any(|other| other.statement.view() == vote.view() && other.statement != *vote)
    }

    /// Whether this very signature is kept, and so has been checked.
    pub fn contains(&self, signer: ValidatorIndex, signed: &Signed<G>) -> bool {
        self.occupant(signer, cell(&signed.statement)) == Some(signed)
    }

    /// Whether `statement` would be kept while the node is in `view`.
    pub fn has_room(&self, signer: ValidatorIndex, statement: &Statement, view: View) -> bool {
        let kept = self.kept(signer, cell(statement)).map(|kept| &kept.statement);
        match (statement, kept) {
            // After a crash the lower report is the one whose block the voter still has.
            (Statement::GiveUp(new), Some(Statement::GiveUp(old))) => {
                new.view > old.view || (new.view == old.view && new.report < old.report)
            }
            (Statement::GiveUp(_), _) => true,
            _ => {
                statement.view().0.abs_diff(view.0) <= SPREAD
                    && kept.is_none_or(|kept| kept.view() < statement.view())
            }
        }
    }

    /// Keeps `signed` if there is room for it, and says whether there was.
    pub fn insert(
        &mut self,
        signer: ValidatorIndex,
        signed: Verified<Signed<G>>,
        view: View,
    ) -> bool {
        if !self.has_room(signer, &signed.statement, view) {
            return false;
        }
        let cell = cell(&signed.statement);
        if cell == VIEW_CHANGE_CELL {
            let before = self.kept(signer, cell).map_or(View(0), |kept| kept.statement.view());
            self.raise_given_up(before, signed.statement.view());
        }
        self.put(signer, cell, Some((*signed).clone()), false);
        true
    }

    fn raise_given_up(&mut self, before: View, after: View) {
        let Some(mut at) = self.given_up.iter().position(|view| *view == before) else { return };
        self.given_up[at] = after;
        while at > 0 && self.given_up[at - 1] < after {
            self.given_up.swap(at - 1, at);
            at -= 1;
        }
    }

    /// A kept statement of `signer` that it is an offence to sign along with `statement`.
    pub fn conflict(
        &self,
        signer: ValidatorIndex,
        statement: &Statement,
    ) -> Option<(Offence, &Signed<G>)> {
        self.of(signer).find_map(|kept| Some((Offence::between(&kept.statement, statement)?, kept)))
    }

    /// A certificate for `ballot`, once `quorum` validators have voted for it.
    pub fn certificate(
        &self,
        phase: Phase,
        ballot: Ballot,
        quorum: usize,
    ) -> Option<Verified<Certificate<G, N>>> {
        let statement = Statement::Vote(phase, ballot);
        let votes =
            || self.column(cell(&statement)).filter(|(_, vote)| vote.statement == statement);
        (votes().count() >= quorum).then(|| {
            let votes = votes().take(quorum).map(|(signer, vote)| (signer, vote.signature.clone()));
            Verified::trusted(Certificate { phase, ballot, votes: votes.collect() })
        })
    }

    /// How many have cast a prepare vote in `ballot`'s view for something else.
    pub fn rivals(&self, ballot: Ballot) -> usize {
        self.prepare_votes(ballot.view).filter(|other| *other != ballot).count()
    }

    /// What each prepare vote in `view` is for.
    pub fn prepare_votes(&self, view: View) -> impl Iterator<Item = Ballot> {
        self.column(2 * place_in_window(view)).filter_map(move |(_, vote)| match vote.statement {
            Statement::Vote(_, ballot) if ballot.view == view => Some(ballot),
            _ => None,
        })
    }

    fn view_changes(&self) -> impl Iterator<Item = (ValidatorIndex, ViewChange, &G)> {
        self.column(VIEW_CHANGE_CELL).filter_map(|(signer, vote)| match vote.statement {
            Statement::GiveUp(change) => Some((signer, change, &vote.signature)),
            _ => None,
        })
    }

    /// The view-change vote of `signer` that is kept.
    pub fn view_change_of(&self, signer: ValidatorIndex) -> Option<&Signed<G>> {
        self.occupant(signer, VIEW_CHANGE_CELL)
    }

    /// Whether `signer` has given up `view` or a later one.
    pub fn has_given_up(&self, signer: ValidatorIndex, view: View) -> bool {
        self.occupant(signer, VIEW_CHANGE_CELL).is_some_and(|vote| vote.statement.view() >= view)
    }

    /// The highest view that `count` validators have given up, or view 0.
    pub fn given_up_by(&self, count: usize) -> View {
        self.given_up.get(count - 1).copied().unwrap_or_default()
    }

    /// Votes that justify a proposal in `view` on a `high` from `high_view`, if there are enough.
    /// Those that report more are passed over, so that no one can make a leader wait for a block.
    pub fn justification(
        &self,
        view: View,
        high_view: View,
        quorum: usize,
    ) -> Option<ViewChangeCertificate<G, N>> {
        let votes =
            || self.view_changes().filter(|(_, change, _)| change.justifies(view, high_view));
        (votes().count() >= quorum).then(|| {
            let votes = votes().take(quorum);
            votes.map(|(signer, change, signature)| (signer, (change, signature.clone()))).collect()
        })
    }
}
