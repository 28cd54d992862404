//! Compiles what the file `files` lists, with the options in `flags`, into one library.
//! Those that `spare` lists as well may fail.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs, thread};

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
        command.args(&flags).args(["-O3", "-c", file, "-o", &objects[at]]);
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

    let objects = objects.iter().filter(|object| Path::new(object).exists());
    let library = format!("{out}/libwasmify_c.a");
    let _ = fs::remove_file(&library);
    run(Command::new(archiver).args(["crsD", &library]).args(objects))?;
    println!("cargo:rerun-if-changed=files");
    println!("cargo:rustc-link-search=native={out}");
    println!("cargo:rustc-link-lib=static=wasmify_c");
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
