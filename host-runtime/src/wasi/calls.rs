//! WASI preview 1. A guest gets clocks, randomness, a captured standard error and its grants.
//! Every other call answers as on a system with no network and one folder that cannot be changed.
//!
//! The calls take the 32-bit numbers that the standard gives them. In memory, a pointer or a size has
//! 64 bits.

use super::errno::{WasiError, WasiResult, errno};
use super::transfer::{Direction, transfer};
use super::{Wasi, clock, environment, files, length, paths, pointer};
use crate::instance::Import;
use crate::{Context, Fault, FaultKind, Result};

/// The deadline is checked between pieces of this size.
const RANDOM_PIECE: usize = 1 << 20;

pub(crate) fn find(name: &str) -> Option<Import> {
    /// `|cx, a, b| answer` as an import that refuses any other number of arguments.
    macro_rules! import {
        ($description:expr, |$cx:pat_param, $($args:pat_param),*| $answer:expr) => {
            Import {
                description: $description,
                run: |$cx, args| errno(match *args {
                    [$($args),*] => $answer,
                    #[allow(unreachable_patterns)]
                    _ => Err(WasiError::INVALID),
                }),
            }
        };
    }
    const ENVIRONMENT: &str = "read the environment: empty unless the host grants variables";
    const READ: &str = "read a file or a stream: only one that the host grants";
    const WRITE: &str = "write to its captured standard error, and to what the host grants";
    const FILES: &str = "use an open file: only one that the host grants";
    const NAMES: &str = "find a file by name: only one that the host grants";
    const CHANGES: &str = "change folders, links, rights or times: always refused";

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
        "proc_raise" => import!("raise a signal: refused", |_, ..| Err(WasiError::NOT_IMPLEMENTED)),
        "args_get" => import!("read its arguments: there are none", |_, ..| Ok(())),
        "args_sizes_get" => import!("read its arguments: there are none", |cx, count, size| {
            [count, size].into_iter().try_for_each(|out| Ok(cx.set(pointer(out), 0u64)?))
        }),
        "environ_get" => import!(ENVIRONMENT, |cx, list, text| environment::copy(cx, list, text)),
        "environ_sizes_get" => import!(ENVIRONMENT, |cx, n, size| environment::sizes(cx, n, size)),
        "fd_read" => import!(READ, |cx, fd, vectors, n, out| {
            transfer(cx, Direction::Read, [fd, vectors, n, out], None)
        }),
        "fd_pread" => import!(READ, |cx, fd, vectors, n, at, out| {
            transfer(cx, Direction::Read, [fd, vectors, n, out], Some(at))
        }),
        "fd_write" => import!(WRITE, |cx, fd, vectors, n, out| {
            transfer(cx, Direction::Write, [fd, vectors, n, out], None)
        }),
        "fd_pwrite" => import!(FILES, |cx, fd, vectors, n, at, out| {
            transfer(cx, Direction::Write, [fd, vectors, n, out], Some(at))
        }),
        "fd_seek" => import!(FILES, |cx, fd, by, from, out| files::seek(cx, fd, by, from, out)),
        "fd_tell" => import!(FILES, |cx, fd, out| files::seek(cx, fd, 0, 1, out)),
        "fd_fdstat_get" => import!(FILES, |cx, fd, out| files::describe(cx, fd, out)),
        "fd_fdstat_set_flags" => import!(FILES, |cx, fd, flags| files::set_flags(cx, fd, flags)),
        "fd_filestat_get" => import!(FILES, |cx, fd, out| {
            files::open(cx, fd).cloned().and_then(|file| files::status(cx, &file, out))
        }),
        "fd_filestat_set_size" => import!(FILES, |cx, fd, size| {
            files::open(cx, fd).and_then(|file| files::set_size(file, size))
        }),
        "fd_allocate" => import!(FILES, |cx, fd, at, len| {
            files::open(cx, fd).and_then(|file| files::allocate(file, at, len))
        }),
        "fd_sync" | "fd_datasync" => {
            import!(FILES, |cx, fd| files::open(cx, fd).and_then(|file| files::sync(file)))
        }
        "fd_advise" => import!(FILES, |cx, fd, ..| files::open(cx, fd).map(drop)),
        "fd_close" => {
            import!(FILES, |cx, fd| Wasi::of(cx.state_mut()).descriptors.remove(fd).map(drop))
        }
        "fd_renumber" => {
            import!(FILES, |cx, from, to| Wasi::of(cx.state_mut()).descriptors.renumber(from, to))
        }
        "fd_prestat_get" => import!(NAMES, |cx, fd, out| paths::describe_folder(cx, fd, out)),
        "fd_prestat_dir_name" => import!(NAMES, |cx, fd, at, n| paths::folder_name(cx, fd, at, n)),
        "path_open" => import!(NAMES, |cx, fd, _, path, len, how, rights, _, flags, out| {
            paths::open(cx, [fd, path, len], [how, rights, flags, out])
        }),
        "path_filestat_get" => {
            import!(NAMES, |cx, fd, _, path, len, out| paths::status(cx, [fd, path, len], out))
        }
        "path_readlink" => import!(CHANGES, |cx, fd, path, len, ..| {
            paths::refuse(cx, [fd, path, len], WasiError::INVALID)
        }),
        "path_unlink_file" => import!(
            "remove a file: only one beside a file that the host grants by its path",
            |cx, fd, path, len| paths::remove(cx, [fd, path, len])
        ),
        "path_remove_directory" | "path_rename" => {
            import!(CHANGES, |cx, fd, path, len, ..| {
                paths::refuse(cx, [fd, path, len], WasiError::DENIED)
            })
        }
        "path_filestat_set_times" | "path_link" => import!(CHANGES, |cx, fd, _, path, len, ..| {
            paths::refuse(cx, [fd, path, len], WasiError::NOT_PERMITTED)
        }),
        "path_symlink" => import!(CHANGES, |cx, _, _, fd, ..| refuse(cx, fd, WasiError::DENIED)),
        "fd_readdir" => import!(
            "list a folder: only one that the host grants",
            |cx, fd, into, len, cookie, out| paths::list(cx, fd, [into, len, cookie, out])
        ),
        "path_create_directory" => import!(CHANGES, |cx, fd, ..| refuse(cx, fd, WasiError::DENIED)),
        "fd_filestat_set_times" | "fd_fdstat_set_rights" => {
            import!(CHANGES, |cx, fd, ..| refuse(cx, fd, WasiError::NOT_PERMITTED))
        }
        "sock_accept" | "sock_recv" | "sock_send" | "sock_shutdown" => {
            import!("use a socket: always refused", |cx, fd, ..| {
                refuse(cx, fd, WasiError::NOT_A_SOCKET)
            })
        }
        _ => return None,
    })
}

fn refuse(cx: &mut Context, fd: u64, error: WasiError) -> WasiResult {
    files::open(cx, fd).and(Err(error))
}

fn random(cx: &mut Context, out: u64, len: u64) -> WasiResult {
    let wasi = Wasi::of(cx.state_mut());
    (wasi.observed_host, wasi.drew_entropy) = (true, true);
    let span = pointer::<u8>(out).span(length(len));
    cx.view(span)?;
    for start in (0..span.len()).step_by(RANDOM_PIECE) {
        cx.state().check_deadline()?;
        let piece = span.slice(start..span.len().min(start + RANDOM_PIECE))?;
        getrandom::fill(cx.view_mut(piece)?).map_err(|_| WasiError::IO)?;
    }
    Ok(())
}

fn exit(_: &mut Context, args: &[u64]) -> Result<u64> {
    let status = args.first().map_or(0, |status| *status as i32);
    Err(Fault::new(FaultKind::Exit(status), format!("the guest called exit({status})")).into())
}
