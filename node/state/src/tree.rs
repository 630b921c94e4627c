//! Reads, proves and updates the trie, page by page.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use quorate_core::Digest;

use crate::committed::{Committed, Shared};
use crate::hashing::{Content, Held};
use crate::page::{
    BRANCH_BITS, BUCKET_LEAVES, Branch, FANOUT, Leaf, Page, PageMap, Place, subtree_hash, top_fork,
};
use crate::proof::{Ending, Step};
use crate::{Cause, Changes, KeyHash, Proof, Value};

/// A key's new value, or `None` to remove it.
pub(crate) type Write = (KeyHash, Option<Value>);

/// The committed trie with the changes of uncommitted blocks, oldest first, laid over it.
pub(crate) struct Tree<'a> {
    pub shared: &'a Shared,
    pub committed: &'a Committed,
    pub ancestors: &'a [&'a Changes],
}

impl Tree<'_> {
    pub fn root(&self) -> Digest {
        self.ancestors.last().map_or(self.committed.tip.root, |changes| changes.root)
    }

    /// The newest change at `place` that the disk lacks.
    fn unwritten_page(&self, place: &Place) -> Option<&Option<Page>> {
        let changed = self.ancestors.iter().rev().find_map(|changes| changes.pages.get(place));
        changed.or_else(|| self.committed.unwritten_page(place))
    }

    /// The page that its parent knows by `hash`.
    pub fn page(&self, place: &Place, hash: &Digest) -> Result<Cow<'_, Page>, Cause> {
        match self.unwritten_page(place) {
            Some(page) => page.as_ref().map(Cow::Borrowed).ok_or_else(|| misplaced(place)),
            None => self.shared.written_page(place, hash).map(Cow::Owned),
        }
    }

    pub fn value(&self, leaf: &Leaf) -> Result<Value, Cause> {
        value_of(leaf, |place, hash| self.page(place, hash).map(Cow::into_owned))
    }

    /// A page on the path of `key` that is in memory, as near to its likely end as there is one.
    /// It needs no parent to vouch for it: it has been checked, and every removal leaves a mark.
    fn shortcut(&self, key: &KeyHash, likely_depth: u8) -> Option<(Place, Cow<'_, Page>)> {
        (0..=likely_depth / BRANCH_BITS).rev().find_map(|branches| {
            let place = Place::above(key, branches * BRANCH_BITS);
            let page = match self.unwritten_page(&place) {
                Some(page) => Cow::Borrowed(page.as_ref()?),
                None => Cow::Owned(self.shared.cached_page(&place)?),
            };
            Some((place, page))
        })
    }

    pub fn get(&self, key: &KeyHash) -> Result<Option<Value>, Cause> {
        let likely_depth = self.shared.likely_depth.load(Relaxed);
        let (mut place, mut page) = match self.shortcut(key, likely_depth) {
            Some(start) => start,
            None if self.root() == Digest::ZERO => return Ok(None),
            None => (Place::ROOT, self.page(&Place::ROOT, &self.root())?),
        };
        while let Page::Branch(branch) = &*page {
            let slot = place.slot(key);
            let hash = *branch.child(slot);
            if hash == Digest::ZERO {
                return Ok(None);
            }
            place = place.child(slot);
            page = self.page(&place, &hash)?;
        }
        let Page::Bucket(leaves) = &*page else { return Err(misplaced(&place)) };
        if place.depth != likely_depth {
            self.shared.likely_depth.store(place.depth, Relaxed);
        }
        find(leaves, place.depth, key).map(|leaf| self.value(leaf)).transpose()
    }

    /// Follows the key's bit at every fork. That ends at the key's leaf if it has one.
    pub fn prove(&self, key: &KeyHash) -> Result<Proof, Cause> {
        let (mut place, mut hash) = (Place::ROOT, self.root());
        let mut steps = Vec::new();
        while hash != Digest::ZERO {
            match &*self.page(&place, &hash)? {
                Page::Branch(branch) => {
                    let slot = cross_branch(branch, place.depth, key, &mut steps);
                    (place, hash) = (place.child(slot), *branch.child(slot));
                }
                Page::Bucket(leaves) => {
                    let ending = match cross_bucket(leaves, key, &mut steps) {
                        leaf if leaf.key == *key => Ending::Present(self.value(leaf)?),
                        leaf => Ending::Other(leaf.key, leaf.content),
                    };
                    return Ok(Proof { steps, ending });
                }
                Page::Value(_) => return Err(misplaced(&place)),
            }
        }
        Ok(Proof { steps, ending: Ending::Empty })
    }

    /// Applies `writes`, which are in the order of their keys, to the subtree at `place` that has
    /// `hash`. Adds the pages that change to `out`, and returns the new hash.
    pub fn update(
        &self,
        place: Place,
        hash: &Digest,
        writes: &[Write],
        out: &mut PageMap,
    ) -> Result<Digest, Cause> {
        let page = (*hash != Digest::ZERO).then(|| self.page(&place, hash)).transpose()?;
        match page.as_deref() {
            None => Ok(build(place, merge(&[], writes, out), out)),
            Some(Page::Bucket(leaves)) => Ok(build(place, merge(leaves, writes, out), out)),
            Some(Page::Branch(branch)) => {
                let mut children = [None; FANOUT];
                for writes in writes.chunk_by(|a, b| place.slot(&a.0) == place.slot(&b.0)) {
                    let slot = place.slot(&writes[0].0);
                    let hash = self.update(place.child(slot), branch.child(slot), writes, out)?;
                    children[slot] = Some(hash);
                }
                Ok(put_branch(place, branch, children, out))
            }
            Some(Page::Value(_)) => Err(misplaced(&place)),
        }
    }
}

/// The leaf of `key` in a bucket at `depth`. Keys are spread evenly, so the next bits tell nearly
/// where it lies, and few of the bucket's lines are fetched from memory.
fn find<'a>(leaves: &'a [Leaf], depth: u8, key: &KeyHash) -> Option<&'a Leaf> {
    let next_bits = (0..5).map(|level| key.bit(depth.saturating_add(level)));
    let share = next_bits.fold(0, |share, bit| 2 * share + usize::from(bit));
    let (before, from) = leaves.split_at((2 * share + 1) * leaves.len() / 64);
    let nearest = match from.first()?.key <= *key {
        true => from.iter().find(|leaf| leaf.key >= *key),
        false => before.iter().rfind(|leaf| leaf.key <= *key),
    };
    nearest.filter(|leaf| leaf.key == *key)
}

/// A leaf's value. A long one is in a page of its own, which `read` gives.
pub(crate) fn value_of(
    leaf: &Leaf,
    read: impl FnOnce(&Place, &Digest) -> Result<Page, Cause>,
) -> Result<Value, Cause> {
    let place = Place::of_value(&leaf.key);
    match &leaf.content {
        Content::Short(value) => Ok(Value(Held::Short(*value))),
        Content::Long(hash) => match read(&place, hash)? {
            Page::Value(value) => Ok(Value(Held::Long(value))),
            _ => Err(misplaced(&place)),
        },
    }
}

pub(crate) fn misplaced(place: &Place) -> Cause {
    Cause::Damaged(format!("a page at depth {} is not of the kind expected", place.depth))
}

fn cross_branch(branch: &Branch, depth: u8, key: &KeyHash, steps: &mut Vec<Step>) -> usize {
    let mut node = 1;
    while node < FANOUT {
        let bit = depth + node.ilog2() as u8;
        node = 2 * node + usize::from(key.bit(bit));
        match (branch.0[node], branch.0[node ^ 1]) {
            (Digest::ZERO, _) => node ^= 1,
            (_, Digest::ZERO) => {}
            (_, sibling) => steps.push(Step { bit, sibling }),
        }
    }
    node - FANOUT
}

fn cross_bucket<'a>(mut leaves: &'a [Leaf], key: &KeyHash, steps: &mut Vec<Step>) -> &'a Leaf {
    while let Some((bit, split)) = top_fork(leaves) {
        let (left, right) = leaves.split_at(split);
        let (taken, other) = if key.bit(bit) { (right, left) } else { (left, right) };
        steps.push(Step { bit, sibling: subtree_hash(other) });
        leaves = taken;
    }
    &leaves[0]
}

/// A bucket's leaves after `writes`. Long values come and go in `out`.
fn merge(mut old: &[Leaf], writes: &[Write], out: &mut PageMap) -> Arc<[Leaf]> {
    let mut leaves = Vec::with_capacity(old.len() + writes.len());
    let mut removed = false;
    for (key, value) in writes {
        let (before, rest) = old.split_at(old.iter().take_while(|leaf| leaf.key < *key).count());
        leaves.extend_from_slice(before);
        let replaced = rest.first().filter(|leaf| leaf.key == *key);
        old = &rest[usize::from(replaced.is_some())..];
        if let Some(Value(Held::Long(value))) = value {
            out.insert(Place::of_value(key), Some(Page::Value(value.clone())));
        } else if replaced.is_some_and(|leaf| matches!(leaf.content, Content::Long(_))) {
            out.insert(Place::of_value(key), None);
        }
        match value {
            Some(value) => leaves.push(Leaf::new(*key, value.content())),
            None => removed |= replaced.is_some(),
        }
    }
    leaves.extend_from_slice(old);
    if removed {
        // No leaf is left to mark the forks that were above it.
        leaves.iter_mut().for_each(|leaf| leaf.stale = true);
    }
    leaves.into()
}

/// Makes the pages for a subtree that had no branch.
fn build(place: Place, leaves: Arc<[Leaf]>, out: &mut PageMap) -> Digest {
    if leaves.is_empty() {
        out.insert(place, None);
        return Digest::ZERO;
    }
    if leaves.len() <= BUCKET_LEAVES {
        let (page, hash) = Page::bucket(leaves);
        out.insert(place, Some(page));
        return hash;
    }
    let mut children = [None; FANOUT];
    for leaves in leaves.chunk_by(|a, b| place.slot(&a.key) == place.slot(&b.key)) {
        let slot = place.slot(&leaves[0].key);
        children[slot] = Some(build(place.child(slot), leaves.into(), out));
    }
    put_branch(place, &Branch::EMPTY, children, out)
}

fn put_branch(
    place: Place,
    old: &Branch,
    children: [Option<Digest>; FANOUT],
    out: &mut PageMap,
) -> Digest {
    let mut branch = old.clone();
    branch.update(place.depth, children);
    let hash = branch.0[1];
    out.insert(place, (hash != Digest::ZERO).then(|| Page::Branch(Arc::new(branch))));
    hash
}
