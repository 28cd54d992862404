//! Patched libraries in processes that do unusual things, or run under limits. Each test runs
//! itself again in a process of its own.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use flate2::write::GzEncoder;
use flate2::{Compression, Decompress, FlushDecompress};
use patched_app::{gunzip, gzip, read, text, trick};
use wasmify_runtime::drop_in::{Settings, on_failure};

/// Runs `scenario` in a new process, after this command of the shell. Gives its standard error,
/// or `None` in that process.
fn alone(command: &str, scenario: fn()) -> Option<String> {
    if std::env::var_os("IS_ALONE").is_some() {
        scenario();
        return None;
    }
    let output = Command::new("sh")
        .args(["-ec", &format!("{command}; exec timeout 120 \"$@\""), "sh"])
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap(), "--nocapture"])
        .env("IS_ALONE", "1")
        .output()
        .unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(stdout.contains(" 1 passed"), "{}: {stdout}{stderr}", output.status);
    Some(stderr)
}

/// Whether `check` holds in a forked child, within 20 seconds.
fn in_child(check: impl FnOnce() -> bool) -> bool {
    let (child, mut status) = (unsafe { libc::fork() }, 0);
    if child == 0 {
        unsafe { libc::alarm(20) };
        unsafe { libc::_exit((!check()).into()) };
    }
    unsafe { libc::waitpid(child, &mut status, 0) == child && status == 0 }
}

/// Has several streams of two libraries open at once.
fn interleave_streams() {
    let plain = text(3000);
    let mut gzips = [(); 6].map(|()| GzEncoder::new(Vec::new(), Compression::fast()));
    let mut frames = [(); 2].map(|()| lz4::EncoderBuilder::new().build(Vec::new()).unwrap());
    for piece in plain.chunks(1000) {
        gzips.iter_mut().for_each(|it| it.write_all(piece).unwrap());
        frames.iter_mut().for_each(|it| it.write_all(piece).unwrap());
    }
    for encoder in gzips {
        assert_eq!(gunzip(&encoder.finish().unwrap()).unwrap(), plain);
    }
    for encoder in frames {
        assert_eq!(read(lz4::Decoder::new(&encoder.finish().0[..]).unwrap()).unwrap(), plain);
    }
}

fn interleave_on_threads() {
    thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(interleave_streams))));
}

#[test]
fn streams_take_turns_when_address_space_is_short() {
    alone("ulimit -v 16000000", interleave_on_threads).inspect(|it| assert_eq!(it, ""));
}

#[test]
fn streams_take_turns_when_writable_memory_is_limited() {
    alone("ulimit -d 400000", interleave_on_threads).inspect(|it| assert_eq!(it, ""));
}

#[test]
fn reuse_keeps_no_slot_that_a_stream_needs() {
    alone("ulimit -v 16000000", || {
        Settings::new().reuse(true).apply();
        (0..3).for_each(|_| interleave_streams());
    });
}

#[test]
fn no_file_needs_to_be_written() {
    alone("ulimit -f 0", || (0..3).for_each(|_| interleave_streams()));
}

#[test]
fn a_thread_needs_little_stack() {
    let small = thread::Builder::new().stack_size(128 << 10);
    small.spawn(|| (0..3).for_each(|_| interleave_streams())).unwrap().join().unwrap();
}

#[test]
fn no_file_needs_to_be_opened() {
    alone(":", || {
        let none = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &none) }, 0);
        assert!(File::open("/proc/self/maps").is_err());
        interleave_on_threads();
    });
}

#[test]
fn a_daemon_may_close_its_descriptors() {
    alone(":", || {
        gzip(b"before").unwrap();
        (3..256).for_each(|fd| _ = unsafe { libc::close(fd) });
        let mut own = [(); 8].map(|()| File::open("/dev/zero").unwrap());
        interleave_streams();
        // New settings drop the old pools, which must not close what is no longer theirs.
        Settings::new().apply();
        interleave_streams();
        let mut are_ours = || own.iter_mut().all(|file| file.read_exact(&mut [1]).is_ok());
        assert!(in_child(&mut are_ours) && are_ours());
    });
}

#[test]
fn the_child_of_a_busy_parent_does_not_hang() {
    fn works() -> bool {
        Decompress::new(false).decompress(&[3, 0], &mut [0; 8], FlushDecompress::None).is_ok()
    }
    alone(":", || {
        let is_done = AtomicBool::new(false);
        let all_work = thread::scope(|scope| {
            let busy = || (0..10_000_000).take_while(|_| !is_done.load(Ordering::Relaxed));
            (0..3).for_each(|_| drop(scope.spawn(move || busy().for_each(|_| assert!(works())))));
            let all_work = (0..500).all(|_| in_child(works));
            is_done.store(true, Ordering::Relaxed);
            all_work
        });
        assert!(all_work);
    });
}

fn run_into_limits() {
    let packed = gzip(b"valid").unwrap();
    for _ in 0..2 {
        let grown = Decompress::new(false).decompress(&trick('g'), &mut [0], FlushDecompress::None);
        assert!(grown.is_err());
    }
    Settings::new().instances(0).apply();
    assert!(gunzip(&packed).is_err() && gunzip(&packed).is_err());
}

#[test]
fn each_limit_is_explained_once() {
    let Some(stderr) = alone(":", run_into_limits) else { return };
    let counts = ["`memory-mib`", "`instances`", "[patches.libz-sys]"];
    assert_eq!(counts.map(|it| stderr.matches(it).count()), [1, 1, 2], "{stderr}");
}

#[test]
fn a_hook_takes_the_place_of_the_explanation() {
    let scenario = || {
        on_failure(|_| {});
        run_into_limits();
    };
    alone(":", scenario).inspect(|stderr| assert_eq!(stderr, ""));
}
