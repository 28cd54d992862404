//! Compiles what the file `files` lists, with the options in `flags`.
//!
//! Those that `whole` lists as well are always linked, and so are the archives in `built`. The others
//! supply only the symbols that are missing. Those that `spare` lists may fail.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs, thread};

const WHOLE: &str = "static:+whole-archive,-bundle";

fn main() -> Result<(), Box<dyn Error + Send + Sync>> {
    let target = env::var("TARGET")?.replace('-', "_");
    let tool = |name| env::var(format!("{name}_{target}"));
    let (compiler, archiver, out) = (tool("CC")?, tool("AR")?, env::var("OUT_DIR")?);
    let (flags, files, spare) = (list("flags")?, list("files")?, list("spare")?);
    let objects: Vec<String> = (0..files.len()).map(|at| format!("{out}/{at}.o")).collect();

    let next = AtomicUsize::new(0);
    let work = || loop {
        let at = next.fetch_add(1, Ordering::Relaxed);
        let Some(file) = files.get(at) else { return Ok::<(), String>(()) };
        let mut command = Command::new(&compiler);
        // C has no use for a C++ standard, nor C++ for one of C's.
        let fits = |flag: &&String| {
            !flag.starts_with("-std=") || flag.contains("++") != file.ends_with(".c")
        };
        command.args(flags.iter().filter(fits)).args(["-O3", "-c", file, "-o", &objects[at]]);
        if spare.contains(file) {
            let _ = command.output();
            continue;
        }
        run(&mut command).inspect_err(|_| next.store(files.len(), Ordering::Relaxed))?;
    };
    let jobs: usize = env::var("NUM_JOBS")?.parse()?;
    thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().unwrap_or(Err("a panic".into())))
    })?;

    println!("cargo:rerun-if-changed=files");
    println!("cargo:rustc-link-search=native={out}");
    for (at, archive) in list("built")?.iter().enumerate() {
        fs::copy(archive, format!("{out}/libwasmify_{at}.a"))?;
        println!("cargo:rustc-link-lib={WHOLE}=wasmify_{at}");
    }
    let whole = list("whole")?;
    for (name, kind) in [("wasmify_whole", WHOLE), ("wasmify_rest", "static:-bundle")] {
        let is_in = |file| whole.contains(file) == (kind == WHOLE);
        let own = files.iter().zip(&objects).filter(|it| is_in(it.0) && Path::new(it.1).exists());
        let library = format!("{out}/lib{name}.a");
        let _ = fs::remove_file(&library);
        run(Command::new(&archiver).args(["crsD", &library]).args(own.map(|it| it.1)))?;
        println!("cargo:rustc-link-lib={kind}={name}");
    }
    Ok(())
}

fn list(file: &str) -> std::io::Result<Vec<String>> {
    Ok(fs::read_to_string(file)?.split_terminator('\0').map(str::to_owned).collect())
}

fn run(command: &mut Command) -> Result<(), String> {
    let output = command.output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    if output.status.success() {
        return Ok(());
    }
    let log = String::from_utf8_lossy(&output.stderr);
    print!("{}", log.lines().map(|line| format!("cargo:warning={line}\n")).collect::<String>());
    Err(format!("{command:?} failed"))
}
