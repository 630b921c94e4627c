//! The one chain that all nodes must commit, apply and keep.

use quorate_actors::{Archive, BlockSummary, Commit, ExecutedBlock};
use quorate_core::{Block, Digest, Height, Phase, merkle_root};

use super::signatures::EpochRecord;
use super::{Checker, Verdict, demand};
use crate::HostId;
use crate::transaction::Head;

pub struct Committed {
    block: Block,
    transactions: Vec<Digest>,
}

fn ids(block: &ExecutedBlock) -> Vec<Digest> {
    block.payload.transactions().iter().map(|transaction| Digest::of(&transaction.bytes)).collect()
}

impl Checker {
    pub fn height(&self) -> Height {
        self.chain.len() as Height
    }

    pub fn block(&self, height: Height) -> Option<&Block> {
        self.chain.get(height.checked_sub(1)? as usize).map(|committed| &committed.block)
    }

    pub fn ran_at(&self, id: &Digest) -> Option<Height> {
        self.ran.get(id).copied()
    }

    pub fn transactions(&self) -> u64 {
        self.ran.len() as u64
    }

    pub(super) fn decide(&mut self, height: Height, value: Digest) -> Verdict {
        let first = *self.decided.entry(height).or_insert(value);
        demand!(first == value, Agreement, "height {height} is both {first:?} and {value:?}");
        Ok(())
    }

    pub fn wrote(&mut self, host: HostId, Commit { blocks, proof, .. }: &Commit) -> Verdict {
        let ballot = proof.certificate.ballot;
        let signed = |epoch: &EpochRecord| epoch.certifies(Phase::Commit, &ballot, &self.corrupt);
        demand!(
            self.epochs.get(proof.epoch.0 as usize).is_some_and(signed)
                && blocks.last().is_some_and(|last| last.block.value() == ballot.value),
            Agreement,
            "{host} commits by {ballot:?}, which no quorum signed for these blocks"
        );
        for block in blocks {
            self.decide(block.height(), block.block.value())?;
            demand!(
                merkle_root(ids(block)) == block.block.header.payload.root,
                Agreement,
                "{host} commits block {} with another's payload",
                block.height()
            );
            if block.height() > self.height() {
                self.extend(block)?;
            }
        }
        self.logs[host].written.height = ballot.height;
        Ok(())
    }

    fn extend(&mut self, executed: &ExecutedBlock) -> Verdict {
        let (header, height) = (executed.block.header, executed.height());
        let parent =
            self.chain.last().map_or(self.cast.genesis.start, |parent| parent.block.anchor());
        let follows = (height, header.parent) == (parent.height + 1, parent.value);
        demand!(follows, Agreement, "block {height} is no child of {parent:?}");
        demand!(header.time_ms >= parent.time_ms, Agreement, "time falls at height {height}");
        let transactions = ids(executed);
        for (id, transaction) in transactions.iter().zip(executed.payload.transactions()) {
            let expiry_ms = match self.runs_tally {
                false => Some(transaction.expiry_ms),
                true => Head::of(&transaction.bytes).map(|head| head.expiry_ms),
            };
            let lifetime = header.time_ms..=header.time_ms + self.max_lifetime_ms;
            demand!(
                self.is_genuine(&transaction.bytes)
                    && expiry_ms.is_some_and(|at| lifetime.contains(&at)),
                Transactions,
                "{id:?} runs at height {height}, and is forged or outside its lifetime"
            );
            let before = self.ran.insert(*id, height);
            demand!(before.is_none(), Transactions, "{id:?} runs at {before:?} and at {height}");
            demand!(!self.expired.contains(id), Answers, "{id:?} runs after it was called expired");
        }
        if self.runs_tally {
            self.check_lanes(executed)?;
        }
        if let Some(next) = &executed.next_validators {
            self.epochs
                .push(EpochRecord::new(next.nodes().map(|node| self.cast.owner(&node)).collect()));
        }
        self.chain.push(Committed { block: executed.block, transactions });
        Ok(())
    }

    /// Lanes take turns if the block is sorted by each transaction's rank in its lane, then by lane.
    fn check_lanes(&self, executed: &ExecutedBlock) -> Verdict {
        let (height, capacities) = (executed.height(), &self.lane_capacities);
        let validators = self.epochs.last().map_or(0, |epoch| epoch.members.len());
        let mut totals = vec![(0, 0); capacities.len()];
        let mut turns = Vec::new();
        for transaction in executed.payload.transactions() {
            let head = Head::of(&transaction.bytes).expect("it is genuine");
            let lane = usize::from(head.place(capacities.len(), validators).0);
            demand!(lane < capacities.len(), Transactions, "block {height} has lane {lane}");
            let (count, cost) = totals[lane];
            totals[lane] = (count + 1, cost + transaction.bytes.len() as u64);
            turns.push((count, lane));
        }
        let fits = totals
            .iter()
            .zip(capacities)
            .all(|((count, cost), capacity)| *count < 2 || cost <= capacity);
        demand!(
            fits && turns.is_sorted(),
            Transactions,
            "block {height} has {turns:?} at {totals:?}"
        );
        totals.retain(|(count, _)| *count > 0);
        let stated = executed.lanes.iter().map(|lane| (lane.transactions, lane.teu));
        demand!(stated.eq(totals), Transactions, "block {height} misstates {:?}", executed.lanes);
        Ok(())
    }

    pub fn applied(&mut self, host: HostId, height: Height, root: Digest) -> Verdict {
        let certified = self.block(height).map(|block| block.result.state_root);
        demand!(certified == Some(root), StateRoot, "{host} has another state at height {height}");
        self.acknowledged = self.acknowledged.max(height);
        Ok(())
    }

    /// Whether every block that was ever acknowledged can be read back from `archive`, as far
    /// as that has not given it up.
    pub fn audit(&self, host: HostId, archive: &dyn Archive) -> Verdict {
        let blocks = (1..=self.acknowledged).zip(&self.chain);
        for (height, committed) in blocks.skip(archive.first_summary() as usize - 1) {
            if height < archive.first_height() {
                let summary = archive.summary(height).ok().flatten();
                let same = |summary: BlockSummary| {
                    let ids = summary.outcomes.iter().map(|outcome| &outcome.id);
                    summary.block == committed.block && ids.eq(&committed.transactions)
                };
                demand!(summary.is_some_and(same), Durability, "{host} has lost summary {height}");
                continue;
            }
            let stored = archive.block(height);
            let same = |stored: &ExecutedBlock| {
                stored.block == committed.block && ids(stored) == committed.transactions
            };
            demand!(
                stored.as_ref().is_ok_and(|stored| stored.as_deref().is_some_and(same)),
                Durability,
                "{host} has lost block {height}: {:?}",
                stored.err()
            );
        }
        Ok(())
    }
}
