//! Starting up, and what an instance holds.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use crate::crowd::resident;
use crate::direct::{self, Direct};
use crate::timer::{Timer, Variant};

const STARTS: usize = 9;
const IDLE_SANDBOXES: u64 = 500;

pub fn run(timer: &mut Timer, data: &Path) {
    for (library, folder) in [("zlib", "sandboxes/libz"), ("zstd", "sandboxes/zstd")] {
        let wasm = direct::wasm(folder);
        let compile = median(
            (0..3)
                .map(|_| {
                    let start = Instant::now();
                    Direct::new(&wasm);
                    start.elapsed().as_nanos() as f64
                })
                .collect(),
        );
        for build in ["release", "debug"] {
            // Cranelift is an optimised build in both rows.
            let name = format!("first {library} call of a {build} program");
            timer.record(&name, "wasmtime", compile);
            let starts =
                (0..STARTS).map(|_| first_call(&data.join(format!("first-call-{build}")), library));
            timer.record(&name, "cranelift", median(starts.collect()));
        }
    }

    let fresh = || {
        let mut zlib = libz_sandbox::Sandbox::new().unwrap();
        zlib.crc32(0, "one call").unwrap();
        zlib
    };
    let native = || libz_native_sandbox::Sandbox::new().unwrap().crc32(0, "one call").unwrap();
    let variants = vec![Variant::new("cranelift", fresh), Variant::new("native", native)];
    timer.compare("zlib instance with no pool, call and drop", 1, variants);
    if let Some(before) = resident() {
        let _idle: Vec<_> = (0..IDLE_SANDBOXES).map(|_| fresh()).collect();
        timer.sizes.extend(
            resident().map(|after| ("idle zlib sandbox", (after - before) / IDLE_SANDBOXES)),
        );
    }
}

/// From before the process starts until it has ended, with no environment.
fn first_call(program: &Path, library: &str) -> f64 {
    let start = Instant::now();
    assert!(
        Command::new(program).arg(library).env_clear().current_dir("/").status().unwrap().success()
    );
    start.elapsed().as_nanos() as f64
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
