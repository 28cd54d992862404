//! The cost of crossing the boundary.

use std::hint::black_box;
use std::path::Path;
use std::time::Duration;

use calls_native_sandbox::Sandbox as Native;
use calls_sandbox::{Limits, Sandbox};
use wasmtime::{Func, Ref};

use crate::direct::{self, Direct};
use crate::timer::{Timer, Variant};

const CALLBACKS: i32 = 1000;

pub fn run(timer: &mut Timer, _: &Path) {
    let (mut ours, mut native) = (Sandbox::new().unwrap(), Native::new().unwrap());
    let mut guest = Direct::new(&direct::wasm("sandboxes/calls"));

    let empty = guest.function::<(), ()>("empty");
    timer.compare(
        "empty",
        1,
        vec![
            Variant::new("wasmtime", || guest.call(&empty, ())),
            Variant::new("cranelift", || ours.empty().unwrap()),
            Variant::new("native", || native.empty().unwrap()),
            Variant::new("unsandboxed", || calls_sys::empty()),
        ],
    );

    let limits = Limits::new().deadline(Duration::from_secs(10));
    let mut timed = Sandbox::with_limits(limits.clone()).unwrap();
    let mut timed_native = Native::with_limits(limits).unwrap();
    timer.compare(
        "empty, with a deadline",
        1,
        vec![
            Variant::new("cranelift", || timed.empty().unwrap()),
            Variant::new("native", || timed_native.empty().unwrap()),
        ],
    );

    let sizes = [("pass 16 bytes", 16), ("pass 16 MiB", 16 << 20)];
    timer.interleave(
        1,
        sizes
            .into_iter()
            .flat_map(|(name, len)| pass(len).map(|variant| (name, variant)))
            .collect(),
    );

    extern "C" fn increment(value: i32) -> i32 {
        value + 1
    }
    let call_back = guest.function::<_, i32>("call-back");
    let host = Ref::Func(Some(Func::wrap(&mut guest.store, |value: i32| value + 1)));
    let table = guest.instance.get_table(&mut guest.store, "__indirect_function_table").unwrap();
    let host = table.grow(&mut guest.store, 1, host).unwrap();
    timer.compare(
        "callback",
        CALLBACKS as u32,
        vec![
            Variant::new("wasmtime", || {
                assert_eq!(guest.call(&call_back, (host, CALLBACKS)), CALLBACKS)
            }),
            Variant::new("cranelift", || {
                assert_eq!(
                    ours.call_back(|_, (value,)| Ok(value + 1), CALLBACKS).unwrap(),
                    CALLBACKS
                )
            }),
            Variant::new("native", || {
                assert_eq!(
                    native.call_back(|_, (value,)| Ok(value + 1), CALLBACKS).unwrap(),
                    CALLBACKS
                )
            }),
            Variant::new("unsandboxed", || {
                assert_eq!(calls_sys::call_back(increment, CALLBACKS), CALLBACKS)
            }),
        ],
    );
}

/// A call that reads both ends of `len` bytes that are in the guest already.
fn pass(len: usize) -> [Variant<'static>; 3] {
    let (mut ours, mut native) = (Sandbox::new().unwrap(), Native::new().unwrap());
    let mut guest = Direct::new(&direct::wasm("sandboxes/calls"));
    let (data, ends) = (vec![1; len], guest.function::<_, i32>("ends"));
    let (buffer, address) = (ours.copy_in(&data).unwrap(), guest.copy_in(&data));
    let native_buffer = native.copy_in(&data).unwrap();
    assert_eq!([ours.ends(&buffer).unwrap(), native.ends(&native_buffer).unwrap()], [2, 2]);
    [
        Variant::new("wasmtime", move || guest.call(&ends, black_box((address, len as u64)))),
        Variant::new("cranelift", move || ours.ends(black_box(&buffer)).unwrap()),
        Variant::new("native", move || native.ends(black_box(&native_buffer)).unwrap()),
    ]
}
