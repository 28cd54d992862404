//! What a host can give a guest beyond the default. This file has `Grants`, which collects and
//! checks it.
//!
//! | File | Its job |
//! |---|---|
//! | `file.rs` | A regular file, with a bound on its size. |
//! | `stream.rs` | A reader, a writer or a pipe, whose waits end at the deadline. |

mod file;
mod stream;

use std::fmt;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use self::file::Regular;
use self::stream::Stream;
use super::descriptors::{FIRST_FILE, Granted, GrantedIo, MAX_DESCRIPTORS, is_folder_name};
use super::errno::WasiError;
use super::places::{self, Folder};
use super::{FileGrant, real_path};
use crate::{Error, Result};

/// Standard streams, environment variables, files and folders for one sandbox.
///
/// A mistake, such as a name that is given twice, is an error when the sandbox starts.
///
/// ```no_run
/// # use {std::fs::File, wasmify_runtime::Grants};
/// let grants = Grants::new()
///     .env("LANG", "C")
///     .stdout(std::io::stdout(), 1 << 20)
///     .read_only("in.txt", File::open("/srv/upload/1234")?)
///     .writable("out.txt", File::create("/srv/result/1234")?, 8 << 20);
/// # std::io::Result::Ok(())
/// ```
#[derive(Default)]
#[must_use]
pub struct Grants {
    granted: Granted,
    paths: Vec<FileGrant>,
    folders: Vec<Folder>,
    mistake: Option<String>,
}

impl Grants {
    /// Nothing beyond the default: clocks, randomness and a captured standard error.
    pub fn new() -> Self {
        Self::default()
    }

    /// The guest's standard input.
    pub fn stdin(mut self, reader: impl Read + Send + Sync + 'static) -> Self {
        self.granted.standard[0] = Some(Arc::new(Stream::reader(reader)));
        self
    }

    /// The guest's standard output, which takes `max` bytes in all.
    pub fn stdout(mut self, writer: impl Write + Send + Sync + 'static, max: u64) -> Self {
        self.granted.standard[1] = Some(Arc::new(Stream::writer(writer, max)));
        self
    }

    /// The guest's standard error, which takes `max` bytes in all. They are captured as well.
    pub fn stderr(mut self, writer: impl Write + Send + Sync + 'static, max: u64) -> Self {
        self.granted.standard[2] = Some(Arc::new(Stream::writer(writer, max)));
        self
    }

    /// An environment variable. It replaces an earlier one of the same name.
    pub fn env(mut self, name: &str, value: impl AsRef<[u8]>) -> Self {
        let (prefix, value) = (format!("{name}=").into_bytes(), value.as_ref());
        if name.is_empty() || name.contains(['=', '\0']) {
            return self.refuse(name, "a variable's name cannot be empty or hold `=` or NUL");
        } else if value.contains(&0) {
            return self.refuse(name, "a variable's value cannot hold NUL");
        }
        self.granted.environment.retain(|other| !other.starts_with(&prefix));
        self.granted.environment.push([&prefix, value].concat());
        self
    }

    /// A file or a pipe that the guest can read and cannot change, however the host opened it.
    /// The guest opens it by `name`, or uses its [`descriptor`](Self::descriptor).
    pub fn read_only(self, name: &str, file: File) -> Self {
        self.file(name, file, None)
    }

    /// A file that the guest can read, and can change within its first `max` bytes. A pipe is for
    /// writing only, and takes `max` bytes in all.
    pub fn writable(self, name: &str, file: File, max: u64) -> Self {
        self.file(name, file, Some(max))
    }

    /// A file that the guest can make, read, change and lock under this path, and the files whose paths
    /// are this one and one of the `endings`, such as a database's journal. It can remove only those.
    pub fn path(mut self, path: impl AsRef<Path>, endings: &'static [&'static str]) -> Self {
        let name = path.as_ref().as_os_str().as_encoded_bytes().to_vec();
        let shown = path.as_ref().to_string_lossy();
        match real_path(&name) {
            _ if endings.iter().any(|it| it.contains('/')) => {
                self.refuse(&shown, "an ending cannot hold `/`")
            }
            Some(path) => {
                self.paths.push(FileGrant {
                    name,
                    path,
                    writes: true,
                    creates: true,
                    beside: endings,
                    always_written: &[],
                });
                self
            }
            None => self.refuse(&shown, "its folder does not exist"),
        }
    }

    /// A folder in which the guest can list, make, read, change, lock and remove files, at any depth. It
    /// opens them by their absolute paths, which must be free of links.
    pub fn folder(self, path: impl AsRef<Path>) -> Self {
        self.with_folder(path.as_ref(), true)
    }

    /// A folder whose files the guest can only list and read.
    pub fn read_only_folder(self, path: impl AsRef<Path>) -> Self {
        self.with_folder(path.as_ref(), false)
    }

    /// The descriptor under which every new instance has the file `name` open.
    pub fn descriptor(&self, name: &str) -> Option<i32> {
        self.granted.find(name.as_bytes()).map(|index| (FIRST_FILE + index) as i32)
    }

    pub(crate) fn check(self) -> Result<Arc<Granted>> {
        let Self { mut granted, paths, folders, mistake } = self;
        if !paths.is_empty() || !folders.is_empty() {
            granted.file_system = Some(Arc::new(move || places::file_system(&paths, &folders)));
        }
        mistake.map_or(Ok(Arc::new(granted)), |mistake| Err(Error::setup(mistake)))
    }

    fn with_folder(mut self, path: &Path, writes: bool) -> Self {
        match Folder::new(path, writes) {
            Ok(folder) => self.folders.push(folder),
            Err(error) => return self.refuse(&path.to_string_lossy(), error),
        }
        self
    }

    fn file(mut self, name: &str, file: File, max: Option<u64>) -> Self {
        if is_folder_name(name.as_bytes()) || name.contains('\0') {
            return self.refuse(name, "a file needs a name, without NUL");
        } else if self.descriptor(name).is_some() {
            return self.refuse(name, "another file has that name");
        } else if FIRST_FILE + self.granted.files.len() >= MAX_DESCRIPTORS {
            return self.refuse(name, format_args!("a guest has {MAX_DESCRIPTORS} descriptors"));
        }
        let io: Arc<dyn GrantedIo> = match (file.metadata(), max) {
            (Err(error), _) => return self.refuse(name, error),
            (Ok(kind), _) if kind.is_dir() => {
                return self.refuse(name, "it is a folder: grant it with `folder`");
            }
            (Ok(kind), _) if kind.is_file() => Arc::new(Regular::new(file, max)),
            (Ok(_), None) => Arc::new(Stream::reader(file)),
            (Ok(_), Some(max)) => Arc::new(Stream::writer(file, max)),
        };
        self.granted.files.push((name.to_owned(), io));
        self
    }

    fn refuse(mut self, name: &str, reason: impl fmt::Display) -> Self {
        self.mistake.get_or_insert_with(|| format!("{name:?} cannot be granted: {reason}"));
        self
    }
}

/// The environment is left out, since it may hold secrets.
impl fmt::Debug for Grants {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let files: Vec<_> = self.granted.files.iter().map(|(name, _)| name).collect();
        f.debug_struct("Grants").field("files", &files).finish_non_exhaustive()
    }
}

/// As much of `bytes` as a grant with this much room left takes.
fn fitting(bytes: &[u8], room: u64) -> Result<&[u8], WasiError> {
    match room {
        0 => Err(WasiError::TOO_LARGE),
        room => Ok(&bytes[..room.min(bytes.len() as u64) as usize]),
    }
}

/// Makes a call to wasi-common, whose synchronous files finish on the first poll.
fn forward<T>(call: impl Future<Output = Result<T, wasi_common::Error>>) -> Result<T, WasiError> {
    match pin!(call).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(Ok(value)) => Ok(value),
        Poll::Ready(Err(error)) => {
            Err(error.downcast().map_or(WasiError::IO, |errno| WasiError::Errno(errno as u16)))
        }
        Poll::Pending => Err(WasiError::IO),
    }
}
