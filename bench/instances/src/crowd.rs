//! The memory of many live instances.

use libz_sandbox::runtime::{ErrorKind, Library, Pool, Result, Sandbox};

use crate::timer::Timer;

const COUNT: usize = 10_000;
/// The run stops here, so that a regression cannot take the machine down.
const CAP: u64 = 6 << 30;
const TEXT: &[u8] = include_bytes!("crowd.rs");

pub fn run(timer: &mut Timer) {
    let pool = libz_sandbox::Sandbox::builder().pool(COUNT).unwrap();
    let bytes = fill(pool, |zlib| zlib.compress(TEXT, 6).map(drop));
    timer.sizes.extend(bytes.map(|bytes| ("10,000 live zlib instances, cranelift", bytes)));

    let pool = libz_native_sandbox::Sandbox::builder().pool(COUNT).unwrap();
    let bytes = fill(pool, |zlib| zlib.compress(TEXT, 6).map(drop));
    timer.sizes.extend(bytes.map(|bytes| ("10,000 live zlib instances, native", bytes)));
}

fn fill<L: Library + ?Sized>(
    pool: Pool<L>,
    call: fn(&mut Sandbox<L>) -> Result<()>,
) -> Option<u64> {
    let (before, mut live) = (resident()?, Vec::new());
    while live.len() < COUNT {
        let mut zlib = pool.try_get().unwrap();
        call(&mut zlib).unwrap();
        live.push(zlib);
        assert!(
            live.len() % 250 != 0 || resident()? < CAP,
            "{} instances are too large",
            live.len()
        );
    }
    assert_eq!(pool.try_get().unwrap_err().kind(), ErrorKind::Full);
    Some(resident()? - before)
}

/// Resident memory and page tables, in bytes. Only Linux says.
pub fn resident() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kib = |key| {
        status.lines().find_map(|line| {
            line.strip_prefix(key)?.trim_end_matches("kB").trim().parse::<u64>().ok()
        })
    };
    Some((kib("VmRSS:")? + kib("VmPTE:")?) << 10)
}
