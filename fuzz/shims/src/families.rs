//! The wrappers of libraries whose handles live in families. Those of five are in tests/patch/stateful.

use std::panic::{catch_unwind, set_hook, take_hook};

use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use stateful::lies::{self, Outcome};

/// The places are a function's context and its argument, a table's plan and its first constraint, its
/// cursor, a value that is compared, and a column.
fn sqlite(script: &str) -> Outcome {
    let db = Connection::open_in_memory()?;
    rusqlite::vtab::series::load_module(&db)?;
    db.create_scalar_function("twice", 1, FunctionFlags::empty(), |cx| {
        Ok(cx.get::<String>(0)?.repeat(2))
    })?;
    db.create_collation("reverse", |one, other| other.cmp(one))?;
    let sql = format!(
        "-- {script}\nSELECT twice('é' || value) FROM generate_series(1, 3) ORDER BY 1 COLLATE reverse"
    );
    for row in db.prepare(&sql)?.query_map([], |row| row.get::<_, String>(0))?.take(9) {
        crate::touch(row?.as_bytes());
    }
    Ok(())
}

/// A wrapper may panic at a lie, and the fuzzer would take that for a crash.
pub fn exercise(choice: u8, script: &[u8]) {
    let exercise = lies::ALL.get(usize::from(choice % 6)).copied().unwrap_or(sqlite);
    let hook = take_hook();
    set_hook(Box::new(|_| {}));
    let outcome = catch_unwind(|| exercise(&lies::spelled(script)).is_ok());
    set_hook(hook);
    assert!(
        outcome
            .err()
            .is_none_or(|it| it.downcast_ref::<String>().is_none_or(|it| it != lies::BROKEN))
    );
}
