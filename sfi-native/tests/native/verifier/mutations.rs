//! Code with random changes stays confined if the verifier still accepts it.
//! `WASMIFY_MUTANTS` is the number of those that run.

use std::path::Path;
use std::process::{Command, Output};
use std::time::Duration;
use std::{env, fs};

use object::{Object, ObjectSection, SectionKind};
use wasmify_sfi::Translation;
use wasmify_sfi_runtime::Level;
use wasmify_sfi_testing::{Loaded, link};
use wasmify_sfi_verifier::verify;

use super::{compiled_with, read, sample, tracer};
use crate::guest::{Guest, levels};

/// A child has the folder of the libraries that it runs in this variable.
const LIBRARIES: &str = "WASMIFY_TEST_LIBRARIES";
const NAME: &str = "verifier::mutations::what_is_still_accepted_stays_in_the_reservation";

#[test]
fn what_is_still_accepted_stays_in_the_reservation() {
    if let Some(folder) = env::var_os(LIBRARIES) {
        return run_all(Path::new(&folder));
    }
    let wanted = env::var("WASMIFY_MUTANTS").map_or(150, |count| count.parse().unwrap());
    let [scratch, libraries] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let mut paths = compiled_with("", scratch.path());
    let (originals, level) = (read(&paths), *levels().last().unwrap() as usize);
    let file = object::File::parse(&*originals[level]).unwrap();
    let code = file.sections().find(|it| it.kind() == SectionKind::Text && it.size() > 0).unwrap();
    let (start, len) = code.file_range().unwrap();
    paths[level] = scratch.path().join("mutant.o");

    let (mut random, mut accepted, mut refused) = (fastrand::Rng::with_seed(22), 0, 0);
    while accepted < wanted {
        let mut objects = originals.clone();
        let at = random.u64(start..start + len - 3) as usize;
        for byte in &mut objects[level][at..at + random.usize(1..=3)] {
            *byte ^= if random.bool() { 1 << random.u8(..8) } else { random.u8(1..) };
        }
        if verify(&objects).is_err() {
            refused += 1;
            continue;
        }
        accepted += 1;
        fs::write(&paths[level], &objects[level]).unwrap();
        link(&paths, &libraries.path().join(format!("{accepted}.so"))).unwrap();
    }
    let output = in_child(libraries.path());
    println!("{refused} mutants were refused. {}", String::from_utf8_lossy(&output.stdout));
    assert!(
        output.status.success(),
        "{}: {}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
}

#[test]
fn the_tracer_finds_an_access_that_raises_no_fault() {
    let [scratch, libraries] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let bug = r"s/mov [0-9]+\(%rbp\), \$0/mov 200(%rsp), $0/";
    link(&compiled_with(bug, scratch.path()), &libraries.path().join("bug.so")).unwrap();
    assert_eq!(in_child(libraries.path()).status.code(), Some(tracer::OUTSIDE));
}

fn in_child(libraries: &Path) -> Output {
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", NAME, "--nocapture"]).env(LIBRARIES, libraries).output().unwrap()
}

fn run_all(folder: &Path) {
    // SAFETY: it only limits this process.
    unsafe { libc::alarm(1200) };
    let (symbol, mut counts) = (Translation::new(&sample()).unwrap().symbol(), [0; 2]);
    for library in fs::read_dir(folder).unwrap() {
        // SAFETY: this process is there to find out, and the guest is dropped before the library.
        let loaded = unsafe { Loaded::open(&library.unwrap().path(), &symbol) };
        let module = unsafe { loaded.module() };
        let mut guest = Guest::start(module, Level::best().unwrap(), Vec::new()).unwrap();
        guest.deadline = Some(Duration::from_millis(100));
        // The first call of a thread blocks signals for a moment, which would end a trace.
        _ = guest.call("copy", &[0]);
        counts[0] += 1;
        counts[1] += [40, u32::MAX.into()]
            .map(|at| tracer::call(&mut guest, "run", &[at]))
            .iter()
            .sum::<usize>();
    }
    println!("{} ran, for {} steps", counts[0], counts[1]);
    assert!(counts[1] > 100 * counts[0]);
}
