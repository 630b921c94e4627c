//! The candidates and the nominators, each as a dense list in pages.
//!
//! A snapshot costs nothing to take: a page is copied when it first changes afterwards.

use bincode::{Decode, Encode};
use quorate_core::codec::{CodecError, List};
use quorate_core::{Height, PublicKey};

use super::MAX_NOMINATIONS;
use super::staker::{CandidateId, Staker};
use super::store::{Books, Key};
use crate::execution::Unreadable;
use crate::stored::Source;

pub(super) const PAGE_ROWS: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(super) enum Table {
    Candidates,
    Nominators,
}

/// A voter. A candidate votes for itself, with no stake while it is jailed.
#[derive(Clone, Debug, Encode, Decode)]
pub(super) struct Row {
    pub account: PublicKey,
    pub stake: u64,
    pub approves: List<CandidateId, MAX_NOMINATIONS>,
}

#[derive(Default, Encode, Decode)]
pub(super) struct Page {
    written_at: Height,
    pub rows: Vec<Row>,
}

#[derive(Default, Encode, Decode)]
pub(super) struct Index {
    pub rows: u32,
    /// How many rows have any stake.
    pub voting: u32,
    /// The least stake in each page, to find the weakest row by.
    floors: Vec<u64>,
}

impl Table {
    /// A page as it was at the `snapshot`, which must still wait for its election, or else as it is.
    pub fn page(
        self,
        source: &mut impl Source,
        number: u32,
        snapshot: Option<Height>,
    ) -> Result<Page, Unreadable> {
        let page: Page = source.load(Key::Page(self, number))?;
        match snapshot.is_some_and(|height| page.written_at > height) {
            true => source.load(Key::FrozenPage(self, number)),
            false => Ok(page),
        }
    }
}

impl Books<'_, '_> {
    pub fn index(&mut self, table: Table) -> Result<Index, Unreadable> {
        self.draft.load(Key::Index(table))
    }

    /// Changes the page of `slot`, and keeps the snapshot and the index right. `change` gets the
    /// slot's position in the page, and gives `None` if that is not there.
    fn edit<T>(
        &mut self,
        (table, slot): (Table, u32),
        change: impl FnOnce(&mut Vec<Row>, usize) -> Option<T>,
    ) -> Result<T, Unreadable> {
        let number = slot / PAGE_ROWS;
        let mut page = table.page(self.draft, number, None)?;
        if self.head.snapshot.is_some_and(|height| page.written_at <= height) {
            self.save(Key::FrozenPage(table, number), &page);
        }
        let totals = |rows: &[Row]| {
            let stakes = rows.iter().map(|row| row.stake);
            (
                rows.len() as u32,
                stakes.clone().filter(|stake| *stake > 0).count() as u32,
                stakes.min(),
            )
        };
        let before = totals(&page.rows);
        let result = change(&mut page.rows, (slot % PAGE_ROWS) as usize);
        let result = result.ok_or(CodecError::Malformed)?;
        page.written_at = self.height;
        self.save(Key::Page(table, number), &page);

        let after @ (rows, voting, floor) = totals(&page.rows);
        if after != before {
            let mut index = self.index(table)?;
            index.rows = index.rows + rows - before.0;
            index.voting = index.voting + voting - before.1;
            index.floors.resize(index.rows.div_ceil(PAGE_ROWS) as usize, 0);
            if let Some((kept, floor)) = index.floors.get_mut(number as usize).zip(floor) {
                *kept = floor;
            }
            self.save(Key::Index(table), &index);
        }
        Ok(result)
    }

    /// Sets the row at `place`, which may be the one after the last.
    pub fn put_row(&mut self, place: (Table, u32), row: Row) -> Result<(), Unreadable> {
        self.edit(place, |rows, at| match at == rows.len() {
            true => {
                rows.push(row);
                Some(())
            }
            false => rows.get_mut(at).map(|old| *old = row),
        })
    }

    /// Takes a staker's row away. The last row fills the gap.
    pub fn chill(&mut self, staker: &mut Staker) -> Result<(), Unreadable> {
        staker.nominates.clear();
        let Some(place @ (table, slot)) = staker.place.take() else { return Ok(()) };
        let last = self.index(table)?.rows.saturating_sub(1);
        let moved = self.edit((table, last), |rows, _| rows.pop())?;
        if slot != last {
            let key = Key::Staker(moved.account);
            let staker = Staker { place: Some(place), ..self.draft.load(key)? };
            self.save(key, &staker);
            self.put_row(place, moved)?;
        }
        Ok(())
    }

    /// Stores a staker, and gives its row its present stake.
    pub fn store(&mut self, account: PublicKey, staker: &Staker) -> Result<(), Unreadable> {
        if let Some(place) = staker.place {
            self.edit(place, |rows, at| rows.get_mut(at).map(|row| row.stake = staker.vote()))?;
        }
        match *staker == Staker::default() {
            true => self.set(Key::Staker(account), None),
            false => self.save(Key::Staker(account), staker),
        }
        self.note_change();
        Ok(())
    }

    /// A row of the least stake among those that are not `spared`, with its slot.
    pub fn weakest(
        &mut self,
        table: Table,
        spared: &[PublicKey],
    ) -> Result<Option<(u32, Row)>, Unreadable> {
        let mut floors = self.index(table)?.floors;
        let mut weakest: Option<(u32, Row)> = None;
        // Only a spared row can make a page's floor mislead.
        for _ in 0..=spared.len() {
            let Some((&floor, number)) = floors.iter().zip(0u32..).min() else { break };
            if weakest.as_ref().is_some_and(|(_, row)| row.stake <= floor) {
                break;
            }
            floors[number as usize] = u64::MAX;
            let rows = (number * PAGE_ROWS..).zip(table.page(self.draft, number, None)?.rows);
            let rows = rows.filter(|(_, row)| !spared.contains(&row.account));
            weakest = weakest.into_iter().chain(rows).min_by_key(|(_, row)| row.stake);
        }
        Ok(weakest)
    }
}
