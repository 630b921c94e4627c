//! The parts of an [`Application`](quorate_actors::Application) that are the same for all that keep
//! a [`State`].

use std::path::Path;

use quorate_actors::snapshot::Snapshot;
use quorate_actors::{Fatal, StateChunks, StateTip};
use quorate_core::Digest;
use quorate_state::{Identity, State, StateError, Tip};

/// Any failure of the state stops the node.
pub fn fatal(error: StateError) -> Fatal {
    Fatal(error.to_string())
}

/// The state's tip, as the actors know it.
pub fn tip(Tip { height, root }: Tip) -> StateTip {
    StateTip { height, state_root: root }
}

/// The committed state, for a snapshot.
pub fn export(state: &mut State) -> StateChunks {
    // The log is pruned no further than the state is written.
    state.write_soon();
    Box::new(state.export().map(|chunk| chunk.map_err(fatal)))
}

/// Checks a chunk of an [`export`], and gives the names of those that it leads to.
pub fn check_chunk(name: &Digest, chunk: &[u8]) -> Result<Vec<Digest>, String> {
    quorate_state::check_chunk(name, chunk).map_err(|cause| cause.to_string())
}

/// Replaces the state in `folder`, which must not be open, by the one in `snapshot`.
pub fn import(folder: &Path, identity: Identity, snapshot: &Snapshot) -> Result<(), Fatal> {
    let StateTip { height, state_root: root } = snapshot.tip();
    quorate_state::import(folder, identity, Tip { height, root }, |name| snapshot.chunk(name))
        .map_err(fatal)
}
