//! The C stack is free up to 8 MiB, and the memory limit holds exactly for all the rest.

mod guest;

use guest::{address, fault};
use wasmify_runtime::__private::{Module, builder};
use wasmify_runtime::{Builder, Context, FaultKind, Limits, Result, Sandbox};

const PAGE: u32 = 1 << 16;
const MIB: u32 = 1 << 20;

guest::functions! {
    trait Guest;
    0 grow(pages: u32) -> u32;
    1 fill() -> ();
    2 move_stack(to: u64) -> ();
}

/// It has a stack of this size, then a page of data, and no table to count.
fn module(stack: u32) -> &'static Module {
    let (pages, top) = (stack / PAGE + 1, address(stack));
    let wat = format!(
        r#"(module (memory (export "memory") {pages})
            (global $sp (export "__stack_pointer") (mut i64) (i64.const {top}))
            (func (export "grow") (param i32) (result i32) (memory.grow (local.get 0)))
            (func (export "fill") (memory.fill (i32.const 0) (i32.const 1) (i32.shl (memory.size) (i32.const 16))))
            (func (export "move_stack") (param i64) (global.set $sp (local.get 0))))"#
    );
    Box::leak(Box::new(Module::new(guest::code(&wat), EXPORTS)))
}

/// Gives `check` each way to get an instance under this limit.
fn each_way(
    module: &'static Module,
    limit: u32,
    check: impl Fn(&dyn Fn() -> Result<Sandbox<Context>>),
) {
    let limits = |bytes| Limits::new().memory(bytes as usize);
    let guests = |bytes| -> Builder<Context> { builder(module).limits(limits(bytes)) };
    let prepared = |bytes| guests(bytes).pool_with(1, |_| Ok(())).map(|(pool, ())| pool);
    check(&|| guests(limit).start());
    check(&|| guests(limit).pool(1)?.get());
    check(&|| prepared(limit)?.get());
    for roomy in [guests(64 * MIB).pool(1), prepared(64 * MIB)] {
        let strict = roomy.unwrap().with_limits(limits(limit)).unwrap();
        check(&|| strict.get());
    }
}

#[test]
fn the_heap_gets_all_of_the_limit_and_no_more() {
    for stack in [0, MIB, 8 * MIB, 9 * MIB] {
        let (module, counted) = (module(stack), stack.saturating_sub(8 * MIB) + PAGE);
        for (limit, room) in
            [(counted, 0), (counted + 16 * PAGE - 1, 15), (counted + 16 * PAGE, 16)]
        {
            each_way(module, limit, |start| {
                let mut sandbox = start().unwrap();
                for _ in 0..2 {
                    assert_eq!(sandbox.grow(room).unwrap(), stack / PAGE + 1, "{stack} {limit}");
                    sandbox.fill().unwrap();
                    assert_eq!(fault(sandbox.grow(1)), FaultKind::MemoryLimit, "{stack} {limit}");
                    sandbox.reset().unwrap();
                }
            });
        }
        each_way(module, counted - 1, |start| assert_eq!(fault(start()), FaultKind::MemoryLimit));
    }
}

#[test]
fn a_guest_gains_nothing_by_moving_its_stack_pointer() {
    each_way(module(MIB), PAGE, |start| {
        for to in [address(8 * MIB), 0, u64::MAX] {
            let mut sandbox = start().unwrap();
            sandbox.move_stack(to).unwrap();
            sandbox.grow(0).unwrap();
            assert_eq!(fault(sandbox.grow(1)), FaultKind::MemoryLimit);
        }
    });
}
