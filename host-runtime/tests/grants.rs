//! Grants, as a guest that makes any WASI call with any arguments sees them.

#![cfg(all(feature = "grants", unix))]

mod guest;

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use guest::{UPPER_HALVES, address};
use wasmify_runtime::__private::{Module, builder, call, tool};
use wasmify_runtime::{Context, ErrorKind, FaultKind, Grants, Limits, Ptr, Result, Sandbox};

const EACCES: u32 = 2;
const EBADF: u32 = 8;
const EFAULT: u32 = 21;
const EFBIG: u32 = 22;
const EINVAL: u32 = 28;
const EIO: u32 = 29;
const EMFILE: u32 = 33;
const ENOENT: u32 = 44;
const EPERM: u32 = 63;
const ESPIPE: u32 = 70;
const READ: u64 = 1 << 1;
const WRITE: u64 = 1 << 6;
const CREATE: u64 = 1;
const TRUNCATE: u64 = 8;
const FOLDER: u64 = 3;
const FILE: u64 = 4;
/// Places in the guest's memory.
const OUT: u64 = address(64);
const VECTOR: u64 = address(256);
const DATA: u64 = address(1024);

/// With the width of each parameter: `i` for 32 bits and `l` for 64.
const CALLS: [(&str, &str); 18] = [
    ("args_sizes_get", "ii"),
    ("environ_get", "ii"),
    ("environ_sizes_get", "ii"),
    ("fd_allocate", "ill"),
    ("fd_close", "i"),
    ("fd_fdstat_set_flags", "ii"),
    ("fd_filestat_get", "ii"),
    ("fd_filestat_set_size", "il"),
    ("fd_filestat_set_times", "illi"),
    ("fd_prestat_get", "ii"),
    ("fd_pwrite", "iiili"),
    ("fd_read", "iiii"),
    ("fd_seek", "ilii"),
    ("fd_write", "iiii"),
    ("path_filestat_set_times", "iiiilli"),
    ("path_open", "iiiiillii"),
    ("path_unlink_file", "iii"),
    ("poll_oneoff", "iiii"),
];

/// Exports each call as a function of nine 64-bit numbers.
static MODULE: LazyLock<Module> = LazyLock::new(|| {
    let (mut imports, mut functions) = (String::new(), String::new());
    for (name, widths) in CALLS {
        let types = widths.replace('i', " i32").replace('l', " i64");
        imports += &format!(
            r#"(import "wasi_snapshot_preview1" "{name}" (func ${name} (param{types}) (result i32)))"#
        );
        let wrap = |width| if width == 'i' { "i32.wrap_i64" } else { "" };
        let args = widths.char_indices().map(|(at, it)| format!("local.get {at} {} ", wrap(it)));
        let (args, params) = (args.collect::<String>(), " i64".repeat(9));
        functions += &format!(
            r#"(func (export "{name}") (param{params}) (result i32) {args} call ${name})"#
        );
    }
    let text = format!(r#"(module {imports} (memory (export "memory") 32) {functions})"#);
    Module::new(guest::code(&text), CALLS.map(|it| it.0).to_vec().leak())
});

struct Guest(Sandbox<Context>);

fn at<T>(address: u64) -> Ptr<T> {
    Ptr::from_bits(address)
}

impl Guest {
    fn new(grants: Grants) -> Self {
        Self(builder(&MODULE).grants(grants).start().unwrap())
    }

    fn with_deadline(grants: Grants) -> Self {
        let limits = Limits::new().deadline(Duration::from_millis(500));
        Self(builder(&MODULE).limits(limits).grants(grants).start().unwrap())
    }

    fn attempt(&mut self, name: &str, args: &[u64]) -> Result<u32> {
        let index = CALLS.iter().position(|it| it.0 == name).unwrap() as u32;
        let arg = |at| args.get(at).copied().unwrap_or(0u64);
        let args = (arg(0), arg(1), arg(2), arg(3), arg(4), arg(5), arg(6), arg(7), arg(8));
        call(&mut self.0, index, args)
    }

    /// The number that the call left at `OUT`, or its errno.
    fn call(&mut self, name: &str, args: &[u64]) -> Result<u32, u32> {
        self.0.set(at(OUT), 0u32).unwrap();
        match self.attempt(name, args).unwrap() {
            0 => Ok(self.0.get(at(OUT)).unwrap()),
            errno => Err(errno),
        }
    }

    fn stage(&mut self, bytes: &[u8]) -> u64 {
        self.0.view_mut(at(DATA).span(bytes.len())).unwrap().copy_from_slice(bytes);
        self.0.set(at(VECTOR), [DATA, bytes.len() as u64]).unwrap();
        bytes.len() as u64
    }

    fn read(&mut self, fd: u64, len: usize) -> Result<String, u32> {
        self.stage(&vec![0; len]);
        let count = self.call("fd_read", &[fd, VECTOR, 1, OUT])?;
        Ok(String::from_utf8(self.0.copy_out(at(DATA).span(count as usize)).unwrap()).unwrap())
    }

    fn write(&mut self, fd: u64, text: &str) -> Result<u32, u32> {
        self.stage(text.as_bytes());
        self.call("fd_write", &[fd, VECTOR, 1, OUT])
    }

    fn open(&mut self, name: &str, how: u64, rights: u64) -> Result<u64, u32> {
        let len = self.stage(name.as_bytes());
        self.call("path_open", &[FOLDER, 0, DATA, len, how, rights, 0, 0, OUT]).map(u64::from)
    }

    fn times_out(&mut self, name: &str, args: &[u64]) {
        let error = self.attempt(name, args).unwrap_err();
        assert_eq!(error.fault().unwrap().kind(), FaultKind::Timeout);
        self.0.reset().unwrap();
    }
}

/// A file that the host has open for everything.
fn scratch(name: &str, text: &str) -> (PathBuf, File) {
    let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("grants-{name}"));
    fs::write(&path, text).unwrap();
    let file = File::options().read(true).write(true).open(&path).unwrap();
    (path, file)
}

#[test]
fn nothing_is_granted_by_default() {
    let mut guest = Guest::new(Grants::new());
    assert_eq!(guest.read(0, 1), Err(EBADF));
    assert_eq!(guest.write(1, "x"), Err(EBADF));
    assert_eq!(guest.read(FILE, 1), Err(EBADF));
    assert_eq!(guest.open("Cargo.toml", 0, READ), Err(ENOENT));
    assert_eq!(guest.open("new", CREATE, WRITE), Err(EACCES));
    assert_eq!(guest.call("environ_sizes_get", &[OUT, OUT + 8]), Ok(0));
}

#[test]
fn standard_streams_work_up_to_their_maximum() {
    for start in [Guest::new, Guest::with_deadline] {
        let ((out, out_end), (err, err_end)) = (io::pipe().unwrap(), io::pipe().unwrap());
        let grants = Grants::new().stdin(&b"input"[..]).stdout(out_end, 6).stderr(err_end, 9);
        let mut guest = start(grants);
        assert_eq!([3, 9, 9].map(|len| guest.read(0, len).unwrap()), ["inp", "ut", ""]);
        assert_eq!((guest.write(0, "x"), guest.read(1, 1)), (Err(EBADF), Err(EBADF)));
        assert_eq!(guest.call("fd_seek", &[0, 0, 0, OUT]), Err(ESPIPE));
        assert_eq!((guest.write(2, "oops"), guest.0.stderr()), (Ok(4), &b"oops"[..]));
        assert_eq!(guest.write(1, "four"), Ok(4));
        guest.0.reset().unwrap();
        assert_eq!([(); 2].map(|()| guest.write(1, "more")), [Ok(2), Err(EFBIG)]);
        drop(guest);
        assert_eq!([out, err].map(|end| io::read_to_string(end).unwrap()), ["fourmo", "oops"]);
    }
}

#[test]
fn the_environment_is_what_was_granted() {
    let mut guest = Guest::new(Grants::new().env("A", "old").env("AB", "é=").env("A", "1"));
    assert_eq!(guest.call("environ_sizes_get", &[OUT, OUT + 8]), Ok(2));
    assert_eq!(guest.0.get(at::<u64>(OUT + 8)).unwrap(), 11);
    guest.call("environ_get", &[VECTOR, DATA]).unwrap();
    let list: [Ptr<u8>; 2] = guest.0.get(at(VECTOR)).unwrap();
    assert_eq!(list.map(|text| guest.0.view_str(text).unwrap()), ["AB=é=", "A=1"]);
    assert_eq!(guest.call("environ_get", &[VECTOR, u32::MAX.into()]), Err(EFAULT));
}

#[test]
fn constructors_that_read_the_environment_do_not_run_at_build_time() {
    let text = r#"(module
        (import "wasi_snapshot_preview1" "environ_sizes_get" (func $f (param i32 i32) (result i32)))
        (memory (export "memory") 1)
        (func (export "_initialize") (drop (call $f (i32.const 0x1000008) (i32.const 0x1000010)))))"#;
    assert!(tool::snapshot(&wat::parse_str(text).unwrap()).unwrap().is_none());
}

#[test]
fn only_a_granted_name_opens() {
    let (path, file) = scratch("names", "abcdef");
    let grants = Grants::new().read_only("/data/in.txt", file);
    assert_eq!((grants.descriptor("/data/in.txt"), grants.descriptor("other")), (Some(4), None));
    let mut guest = Guest::new(grants);
    assert_eq!(guest.read(FILE, 2).unwrap(), "ab");
    for name in ["data/in.txt", "./data/in.txt"] {
        let fd = guest.open(name, 0, READ).unwrap();
        assert_eq!(guest.read(fd, 9).unwrap(), "abcdef");
    }
    for name in ["in.txt", "data/../data/in.txt", "..", "data/in.txt\0", path.to_str().unwrap()] {
        assert_eq!(guest.open(name, 0, READ), Err(ENOENT), "{name}");
    }
    assert_eq!(guest.read(FILE, 2).unwrap(), "cd");
    guest.call("fd_close", &[FILE]).unwrap();
    assert_eq!(guest.read(FILE, 2), Err(EBADF));
    guest.0.reset().unwrap();
    assert_eq!(guest.read(FILE, 2).unwrap(), "ab");
}

#[test]
fn a_read_only_file_cannot_be_changed() {
    let (path, file) = scratch("read-only", "kept");
    let before_1970 = SystemTime::UNIX_EPOCH - Duration::from_secs(86_400);
    file.set_modified(before_1970).unwrap();
    let mut guest = Guest::new(Grants::new().read_only("f", file));
    assert_eq!(guest.write(FILE, "x"), Err(EBADF));
    assert_eq!(guest.call("fd_pwrite", &[FILE, VECTOR, 1, 0, OUT]), Err(EBADF));
    assert_eq!(guest.call("fd_filestat_set_size", &[FILE, 0]), Err(EBADF));
    assert_eq!(guest.call("fd_allocate", &[FILE, 0, 99]), Err(EBADF));
    assert_eq!(guest.call("fd_filestat_set_times", &[FILE, 1, 1, 5]), Err(EPERM));
    assert_eq!(guest.open("f", 0, WRITE), Err(EACCES));
    assert_eq!(guest.open("f", TRUNCATE, READ), Err(EACCES));
    assert_eq!(guest.call("path_filestat_set_times", &[FOLDER, 0, DATA, 1, 1, 1, 5]), Err(EPERM));
    assert_eq!(guest.call("path_unlink_file", &[FOLDER, DATA, 1]), Err(EACCES));
    guest.call("fd_filestat_get", &[FILE, OUT]).unwrap();
    assert_eq!(guest.0.get(at::<[u64; 8]>(OUT)).unwrap()[4..], [4, 0, 0, 0]);
    assert_eq!(fs::read_to_string(&path).unwrap(), "kept");
    assert_eq!(fs::metadata(&path).unwrap().modified().unwrap(), before_1970);
}

#[test]
fn a_writable_file_never_outgrows_its_maximum() {
    let (path, file) = scratch("writable", "old text");
    let mut guest = Guest::new(Grants::new().writable("f", file, 6));
    let fd = guest.open("f", CREATE | TRUNCATE, WRITE).unwrap();
    assert_eq!([(); 3].map(|()| guest.write(fd, "abcd")), [Ok(4), Ok(2), Err(EFBIG)]);
    assert_eq!(guest.call("fd_pwrite", &[fd, VECTOR, 1, 1 << 40, OUT]), Err(EFBIG));
    assert_eq!(guest.call("fd_filestat_set_size", &[fd, 7]), Err(EFBIG));
    assert_eq!(guest.call("fd_allocate", &[fd, u64::MAX, 2]), Err(EFBIG));
    assert_eq!(guest.call("fd_seek", &[fd, (-7i64).cast_unsigned(), 2, OUT]), Err(EINVAL));
    assert_eq!(guest.read(fd, 1), Err(EBADF));
    assert_eq!(guest.read(FILE, 9).unwrap(), "abcdab");
    assert_eq!(fs::read_to_string(path).unwrap(), "abcdab");
}

#[test]
fn the_maximum_holds_for_a_file_that_the_host_opened_to_append() {
    let (path, _) = scratch("append", "12");
    let file = File::options().append(true).open(&path).unwrap();
    let mut guest = Guest::new(Grants::new().writable("f", file, 5));
    guest.call("fd_fdstat_set_flags", &[FILE, 0]).unwrap();
    guest.stage(b"ab");
    let results = [(); 3].map(|()| guest.call("fd_pwrite", &[FILE, VECTOR, 1, 0, OUT]));
    assert_eq!(results, [Ok(2), Ok(1), Err(EFBIG)]);
    assert_eq!(fs::read_to_string(path).unwrap(), "12aba");
}

#[test]
fn descriptors_are_bounded() {
    let mut guest = Guest::new(Grants::new().read_only("f", scratch("many", "").1));
    for expected in 5..1024 {
        assert_eq!(guest.open("f", 0, READ), Ok(expected));
    }
    assert_eq!(guest.open("f", 0, READ), Err(EMFILE));
    guest.call("fd_close", &[77]).unwrap();
    assert_eq!(guest.open("f", 0, READ), Ok(77));
}

#[test]
fn a_bad_address_moves_no_data() {
    let mut guest = Guest::new(Grants::new().stdin(&b"input"[..]));
    let wide = UPPER_HALVES.map(|upper| [[DATA | upper, 2], [DATA, 2 | upper]]);
    for bad in wide.into_iter().flatten().chain([[u32::MAX.into(), 2], [!0, 2], [1024, 2]]) {
        guest.0.set(at(VECTOR), [[DATA, 2], bad]).unwrap();
        assert_eq!(guest.call("fd_read", &[0, VECTOR, 2, OUT]), Err(EFAULT), "{bad:x?}");
        assert_eq!(guest.call("fd_write", &[2, VECTOR, 2, OUT]), Err(EFAULT), "{bad:x?}");
    }
    // The last place has room for only half of a size.
    for out in [0, 64, address((32 << 16) - 4)] {
        assert_eq!(guest.call("fd_read", &[0, VECTOR, 1, out]), Err(EFAULT));
    }
    assert_eq!(guest.call("fd_read", &[0, 256, 1, OUT]), Err(EFAULT));
    assert!(guest.0.stderr().is_empty());
    assert_eq!(guest.read(0, 9).unwrap(), "input");
}

#[test]
fn every_size_is_stored_in_64_bits() {
    let mut guest = Guest::new(Grants::new().stdin(&b"input"[..]).env("A", "1"));
    guest.stage(b"abc");
    for (name, args, stored) in [
        ("args_sizes_get", &[OUT, OUT + 8][..], [0, 0]),
        ("environ_sizes_get", &[OUT, OUT + 8], [1, 4]),
        ("environ_get", &[OUT, DATA], [DATA, !0]),
        ("fd_prestat_get", &[FOLDER, OUT], [0, 1]),
        ("fd_read", &[0, VECTOR, 1, OUT], [3, !0]),
        ("fd_write", &[2, VECTOR, 1, OUT], [3, !0]),
        ("poll_oneoff", &[address(4096), DATA, 1, OUT], [1, !0]),
    ] {
        guest.0.set(at(OUT), [u64::MAX; 2]).unwrap();
        assert_eq!(guest.attempt(name, args).unwrap(), 0, "{name}");
        assert_eq!(guest.0.get(at::<[u64; 2]>(OUT)).unwrap(), stored, "{name}");
    }
}

#[test]
fn a_guest_that_waits_to_read_meets_its_deadline_and_loses_nothing() {
    let ((stdin, to_stdin), (pipe, to_pipe)) = (io::pipe().unwrap(), io::pipe().unwrap());
    let grants = Grants::new().stdin(stdin).read_only("pipe", OwnedFd::from(pipe).into());
    let mut guest = Guest::with_deadline(grants);
    for (fd, mut writer) in [(0, to_stdin), (FILE, to_pipe)] {
        guest.stage(&[0; 8]);
        guest.times_out("fd_read", &[fd, VECTOR, 1, OUT]);
        writer.write_all(b"late").unwrap();
        assert_eq!([3, 3].map(|len| guest.read(fd, len).unwrap()), ["lat", "e"]);
    }
}

#[test]
fn a_guest_that_waits_to_write_or_sleeps_meets_its_deadline() {
    let (_never_read, writer) = io::pipe().unwrap();
    let mut guest = Guest::with_deadline(Grants::new().stdout(writer, u64::MAX));
    guest.stage(&vec![0; 1536 << 10]);
    guest.times_out("fd_write", &[1, VECTOR, 1, OUT]);
    guest.0.set(at(VECTOR), [0, 0, 1, u64::MAX, 0, 0]).unwrap();
    guest.times_out("poll_oneoff", &[VECTOR, DATA, 1, OUT]);
}

#[test]
fn poll_reports_every_descriptor_and_no_clock_that_is_not_due() {
    let mut guest = Guest::new(Grants::new().stdin(io::empty()).stdout(io::sink(), 1));
    let (clock, read, write) = (0, 1, 2);
    let wanted = [[7, read, 0, 0], [8, clock, 1, u64::MAX], [9, write, 1, 0], [10, read, 99, 0]];
    let wanted = wanted.map(|[user, tag, subject, wait]| [user, tag, subject, wait, 0, 0]);
    guest.0.set(at(VECTOR), wanted).unwrap();
    assert_eq!(guest.call("poll_oneoff", &[VECTOR, DATA, 4, OUT]), Ok(3));
    let events = guest.0.get::<[[u64; 4]; 3]>(at(DATA)).unwrap().map(|it| (it[0], it[1]));
    assert_eq!(events, [(7, read << 16), (9, write << 16), (10, read << 16 | u64::from(EBADF))]);
}

#[test]
fn a_reader_that_panics_is_an_error_for_the_guest() {
    struct Broken;
    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            panic!("broken reader")
        }
    }
    assert_eq!(Guest::new(Grants::new().stdin(Broken)).read(0, 1), Err(EIO));
}

#[test]
fn a_mistake_in_the_grants_is_named() {
    let file = || scratch("mistakes", "").1;
    let folder = File::open(env!("CARGO_TARGET_TMPDIR")).unwrap();
    for (grants, reason) in [
        (Grants::new().read_only("d", folder), "it is a folder"),
        (Grants::new().read_only("f", file()).read_only("./f", file()), "has that name"),
        (Grants::new().read_only("/", file()), "needs a name"),
        (Grants::new().env("A=B", ""), "name cannot"),
        (Grants::new().env("A", "\0"), "value cannot"),
    ] {
        let error = builder::<Context>(&MODULE).grants(grants).start().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Setup);
        assert!(error.to_string().contains(reason), "{error}");
    }
}
