//! The Merkle root of an ordered list, and proofs of its members.

use core::ops::Range;

use crate::{Digest, Domain};

const NODE: Domain = Domain::new("quorate merkle node 1");

/// Leaves that are hashed side by side. A small processor has neither the vectors nor the stack.
const GROUP: usize = if usize::BITS < 64 { 1 } else { 256 };

/// The root over a power of two of `nodes`.
fn fold(mut nodes: &mut [[u8; 32]]) -> Digest {
    while GROUP > 1 && nodes.len() > 1 {
        NODE.fold_pairs(nodes);
        let half = nodes.len() / 2;
        nodes = &mut nodes[..half];
    }
    Digest(nodes[0])
}

/// The root over `leaves`, each of which is a [`Digest::of`].
///
/// A list splits after the largest power of two below its length. One leaf is its own root, and
/// no leaves give [`Digest::ZERO`].
pub fn merkle_root(leaves: impl IntoIterator<Item = Digest>) -> Digest {
    // As in a binary counter, `full[level]` is a finished subtree of 2^level leaves.
    let mut full = [None; usize::BITS as usize];
    let mut add = |level: u32, mut carry: Digest| {
        for slot in &mut full[level as usize..] {
            let Some(left) = slot.take() else { return *slot = Some(carry) };
            carry = NODE.hash_pair(&left, &carry);
        }
    };
    let mut group = heapless::Vec::<[u8; 32], GROUP>::new();
    for leaf in leaves {
        group.extend([leaf.0]);
        if group.is_full() {
            add(GROUP.ilog2(), fold(&mut group));
            group.clear();
        }
    }
    let mut rest = &mut group[..];
    while let Some(level) = rest.len().checked_ilog2() {
        let subtree;
        (subtree, rest) = rest.split_at_mut(1 << level);
        add(level, fold(subtree));
    }
    let subtrees = full.iter().flatten().copied();
    subtrees.reduce(|right, left| NODE.hash_pair(&left, &right)).unwrap_or(Digest::ZERO)
}

/// The subtrees beside the path from leaf `index` of `count` up to the root, as ranges of leaves.
fn siblings(index: usize, count: usize) -> impl Iterator<Item = Range<usize>> {
    let widths = (0..usize::BITS).map(|level| 1 << level).take_while(move |width| *width < count);
    widths.filter_map(move |width: usize| {
        let start = ((index / width) ^ 1) * width;
        (start < count).then(|| start..count.min(start.saturating_add(width)))
    })
}

/// The proof that the leaf at `index` is among `leaves`: its siblings, from the bottom up.
pub fn merkle_proof(leaves: &[Digest], index: usize) -> impl Iterator<Item = Digest> {
    siblings(index, leaves.len()).map(|range| merkle_root(leaves[range].iter().copied()))
}

/// The root that `proof` leads to from `leaf`, at `index` of `count` leaves; `None` if there is no
/// such place, or the proof has not the length for it.
pub fn merkle_root_by_proof(
    leaf: Digest,
    index: usize,
    count: usize,
    proof: &[Digest],
) -> Option<Digest> {
    root_by_siblings(leaf, index, count, proof.iter().copied())
}

/// [`merkle_root_by_proof`], for a proof that is read where it lies.
pub(crate) fn root_by_siblings(
    leaf: Digest,
    index: usize,
    count: usize,
    proof: impl ExactSizeIterator<Item = Digest>,
) -> Option<Digest> {
    let join = |node, (range, sibling): (Range<usize>, Digest)| match range.start < index {
        true => NODE.hash_pair(&sibling, &node),
        false => NODE.hash_pair(&node, &sibling),
    };
    (index < count && siblings(index, count).count() == proof.len())
        .then(|| siblings(index, count).zip(proof).fold(leaf, join))
}
