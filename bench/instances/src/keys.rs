//! What protection keys cost, where the CPU has them.

use pages_sandbox::runtime::{Mpk, PoolOptions};
use wasmify_mpk::{Access, Key};

use crate::timer::{Timer, Variant};

pub fn run(timer: &mut Timer) {
    let key = match Key::new() {
        Ok(key) => key,
        Err(why) => return eprintln!("the speed of protection keys is not measured: {why}"),
    };
    let there_and_back = || key.with_access(Access::None, || ());
    timer.compare("key switch", 2, vec![Variant::new("unsandboxed", there_and_back)]);

    let mut rows = Vec::new();
    for (mpk, call, request) in [
        (Mpk::Off, "call, with guard regions", None),
        (
            Mpk::Required,
            "call, with stripes",
            Some("acquire, call and release, 4 dirty pages, with stripes"),
        ),
    ] {
        let options = PoolOptions::new(64).mpk(mpk);
        let cranelift = pages_sandbox::Sandbox::builder().pool(options.clone()).ok();
        let native = pages_native_sandbox::Sandbox::builder().pool(options).ok();
        if let Some(mut held) = cranelift.as_ref().map(|pool| pool.get().unwrap()) {
            rows.push((call, Variant::new("cranelift", move || held.raw().touch(0).unwrap())));
        }
        if let Some(mut held) = native.as_ref().map(|pool| pool.get().unwrap()) {
            rows.push((call, Variant::new("native", move || held.raw().touch(0).unwrap())));
        }
        if let Some((name, pool)) = request.zip(cranelift) {
            rows.push((
                name,
                Variant::new("cranelift", move || pool.get().unwrap().raw().touch(4).unwrap()),
            ));
        }
        if let Some((name, pool)) = request.zip(native) {
            rows.push((
                name,
                Variant::new("native", move || pool.get().unwrap().raw().touch(4).unwrap()),
            ));
        }
    }
    timer.interleave(1, rows);
}
