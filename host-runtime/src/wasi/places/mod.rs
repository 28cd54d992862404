//! Files that a guest opens by their paths: single ones with those that belong to them, and all
//! that a folder holds.
//!
//! A path of the guest's is compared with the granted ones. Only the part below a granted folder
//! reaches the host's file system, and that through cap-std, which keeps it below. A guest can make
//! no link and rename nothing.

mod file;
mod listing;

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf, absolute};
use std::sync::{Arc, Mutex};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt};
use cap_std::ambient_authority;
use cap_std::fs::{Dir, Metadata, MetadataExt, OpenOptions, OpenOptionsExt};

use self::file::OpenFiles;
use super::descriptors::{Access, Descriptor, Entry, FileSystem, Opening, Status};
use super::errno::WasiError;
use super::{FileGrant, Wasi};
use crate::instance::Extension;
use crate::poison::lock;
use crate::{Context, Error, Result};

/// A file that a guest makes in this folder has no name on the host, and ends when it is closed.
const TEMPORARY: &str = "/.temporary";
const USUAL_MODE: u32 = 0o644;

#[derive(Default)]
struct Places {
    files: Mutex<Vec<FileGrant>>,
    folders: Vec<Folder>,
    open: Mutex<OpenFiles>,
    /// Only the last is kept, so that a guest cannot fill the host's memory with them.
    listing: Mutex<Option<(PathBuf, Arc<[Entry]>)>>,
}

#[derive(Clone)]
pub(super) struct Folder {
    /// Its path as it was given, and its real one.
    names: [PathBuf; 2],
    writes: bool,
}

impl Folder {
    pub fn new(path: &Path, writes: bool) -> io::Result<Self> {
        Dir::open_ambient_dir(path, ambient_authority())?;
        Ok(Self { names: [absolute(path)?, path.canonicalize()?], writes })
    }

    fn real(&self) -> &Path {
        &self.names[1]
    }
}

/// The file system of one instance. Its locks hold against those of every other.
#[cfg(feature = "grants")]
pub(super) fn file_system(files: &[FileGrant], folders: &[Folder]) -> Arc<dyn FileSystem> {
    Arc::new(Places {
        files: files.to_vec().into(),
        folders: folders.to_vec(),
        ..Places::default()
    })
}

impl Extension for Arc<Places> {}

/// A granted file, and what the guest may do with it.
struct Place {
    folder: Dir,
    name: PathBuf,
    writes: bool,
    creates: bool,
    /// The file that it belongs to.
    main: Option<PathBuf>,
}

/// Lets a guest use a file, temporary files, and all that is in these folders.
pub(crate) fn grant_files(
    cx: &mut Context,
    file: Option<FileGrant>,
    folders: &[&str],
) -> Result<()> {
    if cx.state().extensions.get::<Arc<Places>>().is_none() {
        let folders = folders.iter().map(|folder| {
            let refused =
                |error| Error::invalid(format_args!("cannot grant the folder `{folder}`: {error}"));
            Folder::new(Path::new(folder), true).map_err(refused)
        });
        let folders = folders.collect::<Result<_>>()?;
        let places = Arc::new(Places { folders, ..Places::default() });
        Wasi::of(cx.state_mut()).file_system = Some(places.clone());
        cx.state_mut().extensions.insert(places);
    }
    let mut files = lock(&cx.state_mut().extensions.get_or_default::<Arc<Places>>().files);
    let new = file.filter(|it| !files.contains(it));
    files.extend(new);
    Ok(())
}

impl Places {
    fn find(&self, path: &Path) -> Result<Place, WasiError> {
        let files = lock(&self.files);
        let granted = files.iter().filter_map(|it| Some((it, it.ending_of(path)?)));
        let granted = granted.max_by_key(|(it, _)| (it.writes, it.creates));
        let in_folder = self
            .folders
            .iter()
            .filter_map(|it| Some(((it.real(), path.strip_prefix(it.real()).ok()?), it.writes)));
        let in_folder = in_folder.max_by_key(|it| it.1);
        let ((folder, name), writes, creates) = match (in_folder, granted) {
            // A file that the caller has opened only for reading stays so in a granted folder.
            (_, Some((grant, ending))) => {
                let always = grant.always_written.iter().any(|it| it.as_bytes() == ending);
                let split = path.parent().zip(path.file_name().map(Path::new));
                let creates = grant.creates || !ending.is_empty();
                (split.ok_or(WasiError::NOT_FOUND)?, grant.writes || always, creates)
            }
            (Some((inside, writes)), None) => (inside, writes, writes),
            (None, None) => return Err(WasiError::NOT_FOUND),
        };
        let main = granted.filter(|(_, ending)| !ending.is_empty()).map(|it| it.0.path.clone());
        let folder = Dir::open_ambient_dir(folder, ambient_authority())?;
        // Under another name, a file that may only be read would pass for one of the folder's.
        let parent = name.parent().filter(|it| !it.as_os_str().is_empty());
        let mut parts = path.as_os_str().as_bytes().split(|it| *it == b'/').skip(1);
        if parts.any(|it| matches!(it, b"" | b"." | b".."))
            || parent.is_some_and(|parent| folder.canonicalize(parent).is_ok_and(|it| it != parent))
        {
            return Err(WasiError::DENIED);
        }
        let name = if name.as_os_str().is_empty() { Path::new(".") } else { name };
        Ok(Place { folder, name: name.to_owned(), writes, creates, main })
    }

    fn is_in_folder(&self, path: &Path) -> bool {
        self.folders.iter().any(|it| path.starts_with(it.real()))
    }

    /// A folder that holds granted files. A guest may open one to make its entries durable.
    fn open_folder(&self, path: &Path) -> Option<io::Result<File>> {
        let is_parent = lock(&self.files).iter().any(|it| it.path.parent() == Some(path));
        let is_granted = self.folders.iter().any(|it| it.real() == path);
        (is_parent || is_granted).then(|| File::open(path))
    }
}

impl FileSystem for Places {
    fn open(&self, path: &Path, how: Opening) -> Result<Descriptor, WasiError> {
        let mut open = lock(&self.open);
        open.check_room()?;
        let (file, writes) = match self.open_folder(path) {
            Some(_) if how.write => return Err(WasiError::DENIED),
            Some(folder) => (folder?, false),
            None if how.create && path.parent() == Some(Path::new(TEMPORARY)) => {
                (tempfile::tempfile()?, true)
            }
            None => self.find(path)?.open(how)?,
        };
        let is_folder = self.is_in_folder(path) && file.metadata()?.is_dir();
        let (io, inode) = open.share(file, writes)?;
        let access =
            Access { read: how.read, write: how.write && writes, seek: true, append: false };
        let path = is_folder.then(|| path.into());
        Ok(Descriptor { io: Some(io), access, inode, is_folder, path, ..Descriptor::default() })
    }

    fn status(&self, path: &Path) -> Result<(Status, u64), WasiError> {
        // A guest follows a path one name at a time, and learns nothing new from these.
        if !self.is_in_folder(path) && self.folders.iter().any(|it| it.real().starts_with(path)) {
            return Ok((Status { is_folder: true, ..Status::default() }, 0));
        }
        let place = self.find(path)?;
        let metadata = place.folder.symlink_metadata(place.name)?;
        let is_shown = metadata.is_file() || metadata.is_dir() && self.is_in_folder(path);
        if is_shown { Ok(describe(&metadata)) } else { Err(WasiError::DENIED) }
    }

    fn list(&self, path: &Path, is_start: bool) -> Result<Arc<[Entry]>, WasiError> {
        let mut last = lock(&self.listing);
        if let Some((_, entries)) = last.as_ref().filter(|it| !is_start && it.0 == path) {
            return Ok(entries.clone());
        }
        let place = self.find(path)?;
        let entries = listing::read(&place.folder.open_dir_nofollow(place.name)?)?;
        Ok(last.insert((path.to_owned(), entries.into())).1.clone())
    }

    fn remove(&self, path: &Path) -> Result<(), WasiError> {
        if path.parent() == Some(Path::new(TEMPORARY)) {
            return Ok(());
        }
        let is_main = lock(&self.files).iter().any(|it| it.path == path);
        match self.find(path)? {
            Place { folder, name, writes: true, .. } if !is_main => Ok(folder.remove_file(name)?),
            Place { folder, name, .. } => {
                folder.symlink_metadata(name).map_err(Into::into).and(Err(WasiError::DENIED))
            }
        }
    }

    fn real_path(&self, name: &[u8]) -> Option<PathBuf> {
        let path = Path::new(OsStr::from_bytes(name));
        if let Some(grant) = lock(&self.files).iter().rfind(|it| it.name == name || it.path == path)
        {
            return Some(grant.path.clone());
        }
        let path = absolute(path).ok()?;
        self.folders.iter().find_map(|Folder { names: names @ [_, real], .. }| {
            let rest = names.iter().find_map(|it| path.strip_prefix(it).ok())?;
            let folder = Dir::open_ambient_dir(real, ambient_authority()).ok()?;
            let of_new_file = || {
                let parent = folder.canonicalize(Path::new(".").join(rest.parent()?)).ok()?;
                Some(parent.join(rest.file_name()?))
            };
            Some(
                real.join(folder.canonicalize(rest).ok().or_else(of_new_file)?)
                    .components()
                    .collect(),
            )
        })
    }
}

impl Place {
    /// Gives the file, and whether it is open for writing. It is if the grant and the system allow
    /// that, so that all of a guest's descriptors for it can share it.
    fn open(&self, how: Opening) -> Result<(File, bool), WasiError> {
        // A reader may make an empty file beside its own, which some formats need.
        if how.write && !self.writes && self.main.is_none() {
            return Err(WasiError::DENIED);
        }
        let open = |write: bool, mode: Option<u32>| {
            let mut options = OpenOptions::new();
            // A pipe would otherwise block the host.
            options
                .read(true)
                .write(write)
                .follow(FollowSymlinks::No)
                .custom_flags(libc::O_NONBLOCK);
            mode.inspect(|mode| _ = options.create_new(true).mode(*mode));
            self.folder.open_with(&self.name, &options).map(cap_std::fs::File::into_std)
        };
        if how.create && self.creates {
            let main = self.main.as_ref().and_then(|it| it.metadata().ok());
            let mode = main.map(|it| it.permissions().mode() & 0o777);
            match open(true, Some(mode.unwrap_or(USUAL_MODE))) {
                Ok(file) => {
                    mode.inspect(|mode| _ = file.set_permissions(PermissionsExt::from_mode(*mode)));
                    return Ok((file, self.writes));
                }
                Err(error) if how.exclusive || error.kind() != io::ErrorKind::AlreadyExists => {
                    return Err(error.into());
                }
                Err(_) => {}
            }
        }
        let (file, writes) = match open(self.writes, None) {
            Err(_) if self.writes && !how.write => (open(false, None)?, false),
            opened => (opened?, self.writes),
        };
        let kind = file.metadata()?.file_type();
        if kind.is_file() || kind.is_dir() { Ok((file, writes)) } else { Err(WasiError::DENIED) }
    }
}

impl FileGrant {
    /// What `path` has after this file's own, if it is this file or one that belongs to it. An
    /// ending with `*` stands for all that go on with letters and digits.
    fn ending_of<'a>(&self, path: &'a Path) -> Option<&'a [u8]> {
        let ending = path.as_os_str().as_bytes().strip_prefix(self.path.as_os_str().as_bytes())?;
        let fits = |pattern: &&str| match pattern.strip_suffix('*') {
            Some(start) => (ending.strip_prefix(start.as_bytes()))
                .is_some_and(|rest| self.writes && rest.iter().all(u8::is_ascii_alphanumeric)),
            None => pattern.as_bytes() == ending,
        };
        (ending.is_empty() || self.beside.iter().any(fits)).then_some(ending)
    }
}

/// A file's status, and a number that tells it from others.
fn describe(metadata: &Metadata) -> (Status, u64) {
    let nanoseconds = (metadata.mtime().max(0) as u64).saturating_mul(1_000_000_000);
    let modified = nanoseconds.saturating_add(metadata.mtime_nsec() as u64);
    (
        Status { size: metadata.len(), modified, is_folder: metadata.is_dir() },
        metadata.ino() ^ metadata.dev().rotate_right(24),
    )
}
