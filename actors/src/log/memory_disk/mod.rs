//! A virtual disk that fails on demand, for tests and the simulator.

mod file;

use std::collections::BTreeMap;
use std::io::IoSlice;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use file::{Change, Dice, File};

use super::{Disk, FileEntry};
use crate::Fatal;

/// A deterministic [`Disk`] in memory. Clones share their files.
#[derive(Clone, Default)]
pub struct MemoryDisk(Arc<Mutex<State>>);

/// What a [`MemoryDisk`] has done, and holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DiskUsage {
    /// Calls that change or sync anything.
    pub steps: u64,
    /// Syncs of files and of the directory.
    pub syncs: u64,
    /// Bytes written.
    pub written: u64,
    /// Bytes read.
    pub read: u64,
    /// Bytes that count against the capacity: each file's, up to the last one written.
    pub stored: u64,
}

type FileId = u64;

#[derive(Clone, Default)]
struct State {
    files: BTreeMap<FileId, File>,
    names: BTreeMap<String, FileId>,
    durable_names: BTreeMap<String, FileId>,
    unsynced_names: Vec<NameChange>,
    capacity: Option<u64>,
    /// How many more steps of each kind succeed; `None` for all.
    steps_left: Option<u64>,
    writes_left: Option<u64>,
    syncs_left: Option<u64>,
    usage: DiskUsage,
}

/// A creation has no `from`, and a removal no `to`.
#[derive(Clone)]
struct NameChange {
    file: FileId,
    from: Option<String>,
    to: Option<String>,
}

impl NameChange {
    fn apply(&self, names: &mut BTreeMap<String, FileId>) {
        if self.from.is_some() {
            names.retain(|_, file| *file != self.file);
        }
        if let Some(to) = &self.to {
            names.insert(to.clone(), self.file);
        }
    }
}

/// Takes one from an allowance, and tells whether there was one.
fn spend(left: &mut Option<u64>) -> bool {
    let allowed = *left != Some(0);
    *left = left.map(|left| left.saturating_sub(1));
    allowed
}

fn failure(name: &str, cause: &str) -> Fatal {
    Fatal::during(format_args!("memory:{name}"), cause)
}

impl State {
    fn id(&self, name: &str) -> Result<FileId, Fatal> {
        self.names.get(name).copied().ok_or_else(|| failure(name, "no such file"))
    }

    fn file(&mut self, name: &str) -> Result<&mut File, Fatal> {
        let id = self.id(name)?;
        Ok(self.files.entry(id).or_default())
    }

    fn stored(&self) -> u64 {
        self.names.values().map(|id| self.files[id].visible.bytes.len() as u64).sum()
    }

    fn write_step(&mut self, name: &str) -> Result<(), Fatal> {
        self.usage.steps += 1;
        let allowed = spend(&mut self.steps_left) & spend(&mut self.writes_left);
        allowed.then_some(()).ok_or_else(|| failure(name, "injected write error"))
    }

    fn sync_step(&mut self, name: &str) -> Result<(), Fatal> {
        self.usage.steps += 1;
        self.usage.syncs += 1;
        let allowed = spend(&mut self.steps_left) & spend(&mut self.syncs_left);
        allowed.then_some(()).ok_or_else(|| failure(name, "injected sync error"))
    }

    fn change_name(&mut self, file: FileId, from: Option<&str>, to: Option<&str>) {
        let change = NameChange { file, from: from.map(Into::into), to: to.map(Into::into) };
        change.apply(&mut self.names);
        self.unsynced_names.push(change);
    }

    fn settle_names(&mut self) {
        self.unsynced_names.clear();
        self.durable_names = self.names.clone();
        let named = |id: &FileId| Some((*id, self.files.remove(id)?));
        self.files = self.names.values().filter_map(named).collect();
    }
}

impl MemoryDisk {
    /// An empty disk with no limit.
    pub fn new() -> Self {
        Self::default()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A disk that shares nothing with this one, and is in the same state, unsynced changes too.
    pub fn deep_copy(&self) -> Self {
        Self(Arc::new(Mutex::new(self.state().clone())))
    }

    /// A power cut: each unsynced change, to a file or the directory, is kept, lost or torn, as
    /// `seed` decides. Injected errors end. Drop whatever was using the disk.
    pub fn crash(&self, seed: u64) {
        self.heal();
        let mut dice = Dice::new(seed);
        let state = &mut *self.state();
        state.names = state.durable_names.clone();
        for change in state.unsynced_names.iter().filter(|_| dice.below(2) == 0) {
            change.apply(&mut state.names);
        }
        state.settle_names();
        state.files.values_mut().for_each(|file| file.crash(&mut dice));
    }

    /// Limits [`DiskUsage::stored`]. A write that would pass it writes what fits, and fails.
    pub fn set_capacity(&self, bytes: Option<u64>) {
        self.state().capacity = bytes;
    }

    /// Lets `steps` more changes and syncs succeed, and fails all later ones.
    pub fn fail_after(&self, steps: u64) {
        self.state().steps_left = Some(steps);
    }

    /// Lets `writes` more changes succeed, and fails all later ones.
    pub fn fail_writes_after(&self, writes: u64) {
        self.state().writes_left = Some(writes);
    }

    /// Lets `syncs` more syncs succeed, and fails all later ones. As on Linux, what a failed sync
    /// should have written stays readable until a crash, and no later sync writes it.
    pub fn fail_syncs_after(&self, syncs: u64) {
        self.state().syncs_left = Some(syncs);
    }

    /// Ends injected errors.
    pub fn heal(&self) {
        let state = &mut *self.state();
        (state.steps_left, state.writes_left, state.syncs_left) = (None, None, None);
    }

    /// Inverts one byte, durably.
    pub fn flip(&self, name: &str, offset: u64) -> Result<(), Fatal> {
        let mut state = self.state();
        let file = state.file(name)?;
        let offset = offset as usize;
        if offset >= file.visible.length {
            return Err(failure(name, "the offset is past the end"));
        }
        for content in [&mut file.visible, &mut file.durable] {
            if offset < content.length {
                content.span(offset, 1)[0] ^= 0xff;
            }
        }
        Ok(())
    }

    /// The counts so far.
    pub fn usage(&self) -> DiskUsage {
        let state = self.state();
        DiskUsage { stored: state.stored(), ..state.usage }
    }
}

impl Disk for MemoryDisk {
    fn list(&self) -> Result<Vec<FileEntry>, Fatal> {
        let state = self.state();
        let entry = |(name, id): (&String, &FileId)| FileEntry {
            name: name.clone(),
            length: state.files[id].visible.length as u64,
        };
        Ok(state.names.iter().map(entry).collect())
    }

    fn create(&self, name: &str) -> Result<(), Fatal> {
        let mut state = self.state();
        state.write_step(name)?;
        if state.names.contains_key(name) {
            return Err(failure(name, "the file exists"));
        }
        let id = state.usage.steps;
        state.files.insert(id, File::default());
        state.change_name(id, None, Some(name));
        Ok(())
    }

    fn read(&self, name: &str, offset: u64, buffer: &mut [u8]) -> Result<usize, Fatal> {
        let mut state = self.state();
        let content = &state.file(name)?.visible;
        let count = buffer.len().min(content.length.saturating_sub(offset as usize));
        let bytes = content.bytes.get(offset as usize..).unwrap_or_default();
        let (filled, hole) = buffer[..count].split_at_mut(count.min(bytes.len()));
        filled.copy_from_slice(&bytes[..filled.len()]);
        // Unoptimised, this is many times faster than `fill`.
        hole.copy_from_slice(&vec![0; hole.len()]);
        state.usage.read += count as u64;
        Ok(count)
    }

    fn write(&self, name: &str, offset: u64, pieces: &[IoSlice<'_>]) -> Result<(), Fatal> {
        let mut state = self.state();
        state.write_step(name)?;
        let mut bytes = Vec::new();
        pieces.iter().for_each(|piece| bytes.extend_from_slice(piece));
        let free = state.capacity.map_or(u64::MAX, |bytes| bytes.saturating_sub(state.stored()));
        let file = state.file(name)?;
        let room = free.saturating_add(file.visible.bytes.len() as u64).saturating_sub(offset);
        let fits = bytes.len() as u64 <= room;
        let count = room.min(bytes.len() as u64);
        bytes.truncate(count as usize);
        if count > 0 {
            file.change(Change::Write(offset as usize, bytes));
        }
        state.usage.written += count;
        fits.then_some(()).ok_or_else(|| failure(name, "no space left on the disk"))
    }

    fn set_length(&self, name: &str, length: u64) -> Result<(), Fatal> {
        let mut state = self.state();
        state.write_step(name)?;
        state.file(name)?.change(Change::SetLength(length as usize));
        Ok(())
    }

    fn discard(&self, name: &str, length: u64) -> Result<(), Fatal> {
        let mut state = self.state();
        state.write_step(name)?;
        let file = state.file(name)?;
        file.change(Change::Write(0, vec![0; file.visible.bytes.len().min(length as usize)]));
        Ok(())
    }

    fn rename(&self, from: &str, to: &str) -> Result<(), Fatal> {
        let mut state = self.state();
        state.write_step(from)?;
        let id = state.id(from)?;
        state.change_name(id, Some(from), Some(to));
        Ok(())
    }

    fn remove(&self, name: &str) -> Result<(), Fatal> {
        let mut state = self.state();
        state.write_step(name)?;
        let id = state.id(name)?;
        state.change_name(id, Some(name), None);
        Ok(())
    }

    fn sync(&self, name: &str) -> Result<(), Fatal> {
        let mut state = self.state();
        // A sync that `fail_after` refuses never began, so a crash may still keep its changes.
        let began = state.steps_left != Some(0);
        let outcome = state.sync_step(name);
        let file = state.file(name)?;
        if outcome.is_ok() {
            file.unsynced.iter().for_each(|change| file.durable.apply(change));
        }
        if began {
            file.unsynced.clear();
        }
        outcome
    }

    fn sync_directory(&self) -> Result<(), Fatal> {
        let mut state = self.state();
        state.sync_step(".")?;
        state.settle_names();
        Ok(())
    }

    fn path(&self, name: &str) -> String {
        format!("memory:{name}")
    }

    fn new_salt(&self) -> [u8; 16] {
        *b"a virtual disk\0\0"
    }
}
