//! Reads the text files that people edit, and writes them without overwriting.

use std::borrow::Cow;
use std::fs::{self, File, Permissions};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

/// The mode of a file that anyone may read.
pub(crate) const PUBLIC: u32 = 0o644;
/// The mode of a file that only its owner may read.
pub(super) const PRIVATE: u32 = 0o600;

/// Reads a text file of at most `max_bytes`: UTF-8, or whatever its byte-order mark says.
pub fn read_text(path: &Path, max_bytes: u64) -> Result<String> {
    let shown = path.display();
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(max_bytes + 1).read_to_end(&mut bytes))
        .with_context(|| format!("can't read {shown}"))?;
    ensure!(bytes.len() as u64 <= max_bytes, "{shown} is over its limit of {max_bytes} bytes");
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed && !text.contains('\0'), "{shown} is not UTF-8 text; save it as UTF-8");
    // A genesis or a dump may be large, and is not copied if it is plain UTF-8.
    match text {
        Cow::Borrowed(whole) if whole.len() == bytes.len() => Ok(String::from_utf8(bytes)?),
        other => Ok(other.into_owned()),
    }
}

/// Makes the creations, renames and removals in `folder` durable.
pub(crate) fn sync_folder(folder: &Path) -> std::io::Result<()> {
    File::open(folder)?.sync_all()
}

/// The names in `folder`, in order; none if it does not exist.
pub(crate) fn names_in(folder: &Path) -> Result<Vec<String>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
    let names = folder.read_dir().and_then(|entries| entries.map(|it| it.map(name)).collect());
    let mut names: Vec<_> = names.with_context(|| format!("can't list {}", folder.display()))?;
    // The root of a file system of its own has this.
    names.retain(|name| name != "lost+found");
    names.sort();
    Ok(names)
}

/// As [`write_new`], with the text and the mode of the file `from`.
pub(crate) fn copy_new(from: &Path, to: &Path) -> Result<()> {
    let read =
        || std::io::Result::Ok((fs::read_to_string(from)?, fs::metadata(from)?.permissions()));
    let (text, permissions) = read().with_context(|| format!("can't read {}", from.display()))?;
    write_new(to, &text, permissions.mode() & 0o777)
}

/// Writes a file that must not exist yet. After a crash it is either whole or absent.
pub(crate) fn write_new(path: &Path, text: &str, mode: u32) -> Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let folder = folder.unwrap_or(Path::new("."));
    let write = || {
        fs::create_dir_all(folder)?;
        let mut builder = tempfile::Builder::new();
        let mut file = builder.permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist_noclobber(path)?;
        sync_folder(folder)
    };
    match write() {
        Err(error) if error.kind() == ErrorKind::AlreadyExists && path.exists() => {
            bail!("{} exists already, and is never overwritten", path.display())
        }
        written => written.with_context(|| format!("can't write {}", path.display())),
    }
}
