//! WASI preview 1. A guest gets clocks, randomness and a captured standard error. Every other
//! call answers as on a system with no files, no network and no environment.

use std::time::Instant;

use super::{Import, clock, pointer, streams};
use crate::{Context, Error, Fault, FaultKind, Result};

/// The most standard error that is kept.
const STDERR_SIZE: usize = 16 << 10;
/// The deadline is checked between pieces of this size.
const RANDOM_PIECE: usize = 1 << 20;

pub(crate) struct Wasi {
    stderr: Vec<u8>,
    /// The monotonic clock counts from here. At build time it stands at 0.
    pub(super) started: Option<Instant>,
    pub(super) saw_the_world: bool,
}

impl Wasi {
    pub fn new() -> Self {
        Self { started: Some(Instant::now()), ..Self::frozen() }
    }

    /// For running constructors at build time.
    pub fn frozen() -> Self {
        Self { stderr: Vec::new(), started: None, saw_the_world: false }
    }

    /// Whether the guest has read the time of day or drawn entropy.
    pub fn saw_the_world(&self) -> bool {
        self.saw_the_world
    }

    pub fn stderr(&self) -> &[u8] {
        tail(&self.stderr)
    }

    pub(super) fn write_stderr(&mut self, bytes: &[u8]) {
        self.stderr.extend_from_slice(tail(bytes));
        if self.stderr.len() > 2 * STDERR_SIZE {
            self.stderr.drain(..self.stderr.len() - STDERR_SIZE);
        }
    }
}

fn tail(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.len().saturating_sub(STDERR_SIZE)..]
}

/// How a call fails: with an `errno` for the guest, or with a fault that ends it.
pub(super) enum Failure {
    Errno(u16),
    Stop(Error),
}

pub(super) type Answer = Result<(), Failure>;

impl Failure {
    pub const BAD_DESCRIPTOR: Self = Self::Errno(8);
    pub const BAD_ADDRESS: Self = Self::Errno(21);
    pub const INVALID: Self = Self::Errno(28);
    pub const IO: Self = Self::Errno(29);
    pub const NOT_IMPLEMENTED: Self = Self::Errno(52);
    pub const NOT_SEEKABLE: Self = Self::Errno(70);
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        if error.fault().is_some() { Self::Stop(error) } else { Self::BAD_ADDRESS }
    }
}

fn errno(answer: Answer) -> Result<u64> {
    match answer {
        Ok(()) => Ok(0),
        Err(Failure::Errno(errno)) => Ok(errno.into()),
        Err(Failure::Stop(error)) => Err(error),
    }
}

pub(super) fn find(name: &str) -> Option<Import> {
    /// `|cx, a, b| answer` as an import that refuses any other number of arguments.
    macro_rules! import {
        ($description:expr, |$cx:pat_param, $($args:pat_param),*| $answer:expr) => {
            Import {
                description: $description,
                run: |$cx, args| errno(match *args {
                    [$($args),*] => $answer,
                    #[allow(unreachable_patterns)]
                    _ => Err(Failure::INVALID),
                }),
            }
        };
    }
    const FILES: &str = "use an open file: refused, as it has none";

    Some(match name {
        "clock_time_get" => import!("read the clock", |cx, id, _, out| clock::time(cx, id, out)),
        "clock_res_get" => import!("read the clock", |cx, id, out| clock::resolution(cx, id, out)),
        "poll_oneoff" => {
            import!("sleep, until the deadline at most", |cx, wanted, events, n, out| {
                clock::poll(cx, wanted, events, n, out)
            })
        }
        "sched_yield" => import!("yield: does nothing", |_, ..| Ok(())),
        "random_get" => import!("draw random bytes", |cx, out, len| random(cx, out, len)),
        "proc_exit" => Import { description: "exit, which is a fault", run: exit },
        "proc_raise" => import!("raise a signal: refused", |_, ..| Err(Failure::NOT_IMPLEMENTED)),
        "args_get" | "environ_get" => {
            import!("read arguments or environment: they are empty", |_, ..| Ok(()))
        }
        "args_sizes_get" | "environ_sizes_get" => {
            import!("read arguments or environment: they are empty", |cx, count, size| {
                [count, size].into_iter().try_for_each(|out| Ok(cx.set(pointer(out), 0u32)?))
            })
        }
        "fd_write" => import!("write to its captured standard error", |cx, fd, pieces, n, out| {
            streams::write(cx, fd, pieces, n, out)
        }),
        "fd_fdstat_get" => import!(FILES, |cx, fd, out| streams::describe(cx, fd, out)),
        "fd_seek" | "fd_tell" => import!(FILES, |_, fd, ..| streams::seek(fd)),
        "fd_advise"
        | "fd_allocate"
        | "fd_close"
        | "fd_datasync"
        | "fd_fdstat_set_flags"
        | "fd_fdstat_set_rights"
        | "fd_filestat_get"
        | "fd_filestat_set_size"
        | "fd_filestat_set_times"
        | "fd_pread"
        | "fd_pwrite"
        | "fd_read"
        | "fd_renumber"
        | "fd_sync" => import!(FILES, |_, ..| Err(Failure::BAD_DESCRIPTOR)),
        "fd_prestat_get"
        | "fd_prestat_dir_name"
        | "fd_readdir"
        | "path_create_directory"
        | "path_filestat_get"
        | "path_filestat_set_times"
        | "path_link"
        | "path_open"
        | "path_readlink"
        | "path_remove_directory"
        | "path_rename"
        | "path_symlink"
        | "path_unlink_file" => {
            import!("use a folder or a path: always refused", |_, ..| Err(Failure::BAD_DESCRIPTOR))
        }
        "sock_accept" | "sock_recv" | "sock_send" | "sock_shutdown" => {
            import!("use a socket: always refused", |_, ..| Err(Failure::BAD_DESCRIPTOR))
        }
        _ => return None,
    })
}

fn random(cx: &mut Context, out: u64, len: u64) -> Answer {
    cx.state_mut().wasi.saw_the_world = true;
    let span = pointer::<u8>(out).span(len as usize);
    cx.view(span)?;
    for start in (0..span.len()).step_by(RANDOM_PIECE) {
        cx.state().check_deadline()?;
        let piece = span.slice(start..span.len().min(start + RANDOM_PIECE))?;
        getrandom::fill(cx.view_mut(piece)?).map_err(|_| Failure::IO)?;
    }
    Ok(())
}

fn exit(_: &mut Context, args: &[u64]) -> Result<u64> {
    let status = args.first().map_or(0, |status| *status as i32);
    Err(Fault::new(FaultKind::Exit(status), format!("the guest called exit({status})")).into())
}
