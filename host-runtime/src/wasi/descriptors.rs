//! A guest's descriptors, and what the host has granted it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::errno::WasiError;
use crate::cancel::WaitLimit;

const STDERR: usize = 2;
/// The folder in which a guest opens files by name. It is there with or without grants, because
/// the C library looks for it once, in a constructor, and that runs at build time.
pub(super) const FOLDER: usize = 3;
/// The descriptor of the first granted file. Opening a file never gives a lower one, so that
/// output for a standard stream that was not granted cannot end up in a file.
pub(super) const FIRST_FILE: usize = FOLDER + 1;
pub(super) const MAX_DESCRIPTORS: usize = 1024;

/// A file or a stream that the host has granted. A stream ignores positions. An operation fails if
/// it is still waiting when `wait_limit` ends.
pub(super) trait GrantedIo: Send + Sync {
    /// The most that a guest may do with it.
    fn access(&self) -> Access;
    /// All zeros for a stream.
    fn status(&self) -> Result<Status, WasiError>;
    fn read(&self, into: &mut [u8], at: u64, wait_limit: WaitLimit<'_>)
    -> Result<usize, WasiError>;
    fn write(&self, bytes: &[u8], at: u64, wait_limit: WaitLimit<'_>) -> Result<usize, WasiError>;
    fn set_size(&self, size: u64) -> Result<(), WasiError>;
    fn sync(&self) -> Result<(), WasiError>;
    /// Locks `len` bytes without waiting. If it `only_asks`, it gives a lock that is in the way.
    fn lock(
        &self,
        _kind: Lock,
        _start: i64,
        _len: i64,
        _only_asks: bool,
    ) -> Result<Lock, WasiError> {
        Err(WasiError::NOT_IMPLEMENTED)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lock {
    Shared,
    Exclusive,
    None,
}

/// The host's files that a guest may open by their absolute paths.
pub(super) trait FileSystem: Send + Sync {
    fn open(&self, path: &Path, how: Opening) -> Result<Descriptor, WasiError>;
    /// Gives the inode too.
    fn status(&self, path: &Path) -> Result<(Status, u64), WasiError>;
    fn remove(&self, path: &Path) -> Result<(), WasiError>;
    fn real_path(&self, name: &[u8]) -> Option<PathBuf>;
    /// A folder's entries, in the order of their cookies. Unless it `is_start`, that may be the list
    /// of the last call.
    fn list(&self, path: &Path, is_start: bool) -> Result<Arc<[Entry]>, WasiError>;
}

/// A name in a folder.
pub(super) struct Entry {
    /// It comes from the name, so a listing goes on at the right place after the folder has changed.
    pub cookie: u64,
    pub name: Vec<u8>,
    pub inode: u64,
    /// WASI's number for its type.
    pub kind: u8,
}

#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "files"), expect(dead_code))]
pub(super) struct Opening {
    pub read: bool,
    pub write: bool,
    pub create: bool,
    pub exclusive: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Access {
    pub read: bool,
    pub write: bool,
    pub seek: bool,
    pub append: bool,
}

#[derive(Default)]
pub(super) struct Status {
    pub size: u64,
    /// In nanoseconds since 1970.
    pub modified: u64,
    pub is_folder: bool,
}

/// The grants that every instance of a sandbox starts with.
#[derive(Clone, Default)]
pub(crate) struct Granted {
    /// Each is `NAME=value`.
    pub(super) environment: Vec<Vec<u8>>,
    /// The variables whose values the guest may ask for, as they are on the host at that time.
    pub(super) variables: &'static [&'static str],
    pub(super) standard: [Option<Arc<dyn GrantedIo>>; 3],
    pub(super) files: Vec<(String, Arc<dyn GrantedIo>)>,
    /// Makes an instance's view of the files and the folders that are granted by their paths.
    pub(super) file_system: Option<Arc<dyn Fn() -> Arc<dyn FileSystem> + Send + Sync>>,
}

impl Granted {
    /// The position in `files` of the one with this name.
    pub(super) fn find(&self, name: &[u8]) -> Option<usize> {
        self.files.iter().position(|(other, _)| bare(other.as_bytes()) == bare(name))
    }
}

/// Whether this is a name of the folder itself.
pub(super) fn is_folder_name(name: &[u8]) -> bool {
    matches!(bare(name), b"" | b".")
}

/// A name without the leading `/` or `./`, which the C library may add or drop.
fn bare(mut name: &[u8]) -> &[u8] {
    while let [b'/', rest @ ..] | [b'.', b'/', rest @ ..] = name {
        name = rest;
    }
    name
}

#[derive(Clone, Default)]
pub(super) struct Descriptor {
    /// `None` for the folder, and for a standard error that is only captured.
    pub io: Option<Arc<dyn GrantedIo>>,
    pub access: Access,
    pub position: u64,
    /// Tells files apart, in place of the host's own inode number.
    pub inode: u64,
    pub is_folder: bool,
    /// The path of a folder that the guest has opened in its [`FileSystem`].
    pub path: Option<Arc<Path>>,
    /// Whether what is written to it is kept for `Context::stderr`.
    pub is_captured: bool,
}

impl Descriptor {
    fn of(io: &Arc<dyn GrantedIo>, number: usize) -> Self {
        let (access, inode) = (io.access(), number as u64 + 1);
        Self { io: Some(io.clone()), access, inode, ..Self::default() }
    }

    /// For the granted file at `index`.
    pub fn of_file(granted: &Granted, index: usize) -> Self {
        Self::of(&granted.files[index].1, FIRST_FILE + index)
    }

    pub fn status(&self) -> Result<Status, WasiError> {
        self.io.as_ref().map_or(Ok(Status::default()), |io| io.status())
    }
}

#[derive(Clone)]
pub(super) struct Descriptors(Vec<Option<Descriptor>>);

impl Descriptors {
    pub fn new(granted: &Granted) -> Self {
        let mut table = Vec::with_capacity(FIRST_FILE + granted.files.len());
        for (number, stream) in granted.standard.iter().enumerate() {
            table.push(stream.as_ref().map(|stream| Descriptor::of(stream, number)));
        }
        let stderr = table[STDERR].get_or_insert_with(Descriptor::default);
        (stderr.access.write, stderr.is_captured) = (true, true);
        table.push(Some(Descriptor { is_folder: true, ..Descriptor::default() }));
        table.extend((0..granted.files.len()).map(|at| Some(Descriptor::of_file(granted, at))));
        Self(table)
    }

    pub fn get(&mut self, fd: u64) -> Result<&mut Descriptor, WasiError> {
        self.slot(fd)?.as_mut().ok_or(WasiError::BAD_DESCRIPTOR)
    }

    pub fn remove(&mut self, fd: u64) -> Result<Descriptor, WasiError> {
        self.slot(fd)?.take().ok_or(WasiError::BAD_DESCRIPTOR)
    }

    /// Moves a descriptor over another that is open, as `freopen` does.
    pub fn renumber(&mut self, from: u64, to: u64) -> Result<(), WasiError> {
        self.get(to)?;
        *self.slot(to)? = Some(self.remove(from)?);
        Ok(())
    }

    /// The number that the next open file gets, and the entry of the table to store it in.
    pub fn vacancy(&mut self) -> Result<(u32, &mut Option<Descriptor>), WasiError> {
        let fd = match self.0[FIRST_FILE..].iter().position(Option::is_none) {
            Some(index) => FIRST_FILE + index,
            None if self.0.len() < MAX_DESCRIPTORS => {
                self.0.push(None);
                self.0.len() - 1
            }
            None => return Err(WasiError::TOO_MANY_FILES),
        };
        Ok((fd as u32, &mut self.0[fd]))
    }

    fn slot(&mut self, fd: u64) -> Result<&mut Option<Descriptor>, WasiError> {
        let slot = usize::try_from(fd).ok().and_then(|fd| self.0.get_mut(fd));
        slot.ok_or(WasiError::BAD_DESCRIPTOR)
    }
}
