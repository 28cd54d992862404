//! An indirect call gives the same result or trap, whether or not the module writes to its table.

use wasmify_sfi_runtime::Trap;

use crate::guest::{Guest, levels, load};

/// Entries 1 and 3 have the right type, 2 has another, and 0, 4 and 5 are null. The later segments
/// replace entries of the first.
fn module(more: &str) -> String {
    format!(
        r#"(module (table 6 funcref)
            (elem (i32.const 1) $one $other $one $one) (elem (i32.const 3) $two)
            (elem (i32.const 4) funcref (ref.null func)) (elem $spare func $two)
            (func $one (result i64) (i64.const 1)) (func $two (result i64) (i64.const 2)) (func $other)
            (func (export "call") (param i32) (result i64) (call_indirect (result i64) (local.get 0)))
            (func (export "change") {more}))"#
    )
}

#[test]
fn each_entry_is_called_or_gives_its_trap() {
    let changes = [
        ("", 1),
        ("(drop (table.grow (ref.null func) (i32.const 0)))", 1),
        ("(table.set (i32.const 1) (ref.func $two))", 2),
        ("(table.fill (i32.const 1) (ref.func $two) (i32.const 1))", 2),
        ("(table.copy (i32.const 1) (i32.const 3) (i32.const 1))", 2),
        ("(table.init $spare (i32.const 1) (i32.const 0) (i32.const 1))", 2),
    ];
    for (change, first) in changes {
        let module = load(&module(change));
        for level in levels() {
            let mut guest = Guest::start(module, level, Vec::new()).unwrap();
            guest.call("change", &[]).unwrap();
            let mut call = |index| guest.call("call", &[index]).map_err(|stop| stop.trap);
            assert_eq!([call(1), call(3)], [Ok(vec![first]), Ok(vec![2])], "{change}");
            assert_eq!(call(2), Err(Trap::BadSignature));
            [0, 4, 5].into_iter().for_each(|index| assert_eq!(call(index), Err(Trap::NullCall)));
            for index in [6, 1 << 28, u32::MAX.into()] {
                assert_eq!(call(index), Err(Trap::TableOutOfBounds));
            }
        }
    }
}
