//! A SQLite that lies, under the unchanged rusqlite. wasmify.toml has the tricks.

use std::fs;
use std::os::unix::fs::symlink;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use patched_sqlite::{number, place, trick};
use rusqlite::functions::{Aggregate, Context, FunctionFlags};
use rusqlite::{Connection, OpenFlags, Result, ffi};
use wasmify_runtime::Fault;

fn memory() -> Connection {
    Connection::open_in_memory().unwrap()
}

fn is_dead(db: Connection) -> bool {
    let error = db.execute_batch("SELECT 1").unwrap_err();
    error.to_string().contains("sandbox fault") && db.close().is_ok()
}

#[test]
fn a_length_cannot_grow_after_its_copy_and_impossible_answers_are_faults() {
    let text = |db: &Connection| db.query_row("SELECT 'hello'", [], |row| row.get::<_, String>(0));
    let db = memory();
    trick(&db, 'l', 0);
    assert_eq!(text(&db).unwrap(), "he");
    for name in ['L', 'n', 't'] {
        let db = memory();
        trick(&db, name, 0);
        assert!(catch_unwind(AssertUnwindSafe(|| text(&db))).unwrap_err().is::<Fault>(), "{name}");
        assert!(is_dead(db));
    }
    trick(&db, 'T', 0);
    assert!(is_dead(db));
}

#[test]
fn a_hook_that_has_been_replaced_cannot_be_called() {
    let (mut db, owned) = (memory(), vec![1u8; 100]);
    db.commit_hook(Some(move || owned[0] == 0)).unwrap();
    trick(&db, 'h', 0);
    assert_eq!(trick(&db, 'H', 0), ffi::SQLITE_OK);
    db.commit_hook(None::<fn() -> bool>).unwrap();
    assert_eq!(trick(&db, 'H', 0), ffi::SQLITE_INTERNAL);
    assert!(is_dead(db));
}

#[test]
fn a_destructor_runs_once_and_ends_its_function() {
    for name in ['d', 'a'] {
        let (db, owned) = (memory(), Arc::new(1));
        let held = owned.clone();
        let function = move |cx: &mut Context| Ok(cx.get_aux::<i32>(0)?.map_or(*held, |it| *it));
        db.create_scalar_function("f", 1, FunctionFlags::empty(), function).unwrap();
        assert_eq!(number(&db, "SELECT f(0)"), Ok(1));
        trick(&db, name, 0);
        assert!(number(&db, "SELECT f(0)").is_err() && is_dead(db));
        assert_eq!(Arc::strong_count(&owned), 1);
    }
}

#[test]
fn an_aggregate_is_given_its_state_for_the_last_time_only_once() {
    struct Count;
    impl Aggregate<Vec<u8>, i64> for Count {
        fn init(&self, _: &mut Context) -> Result<Vec<u8>> {
            Ok(Vec::new())
        }

        fn step(&self, _: &mut Context, state: &mut Vec<u8>) -> Result<()> {
            state.push(0);
            Ok(())
        }

        fn finalize(&self, _: &mut Context, state: Option<Vec<u8>>) -> Result<i64> {
            Ok(state.map_or(-1, |it| it.len() as i64))
        }
    }
    let db = memory();
    db.create_aggregate_function("f", 1, FunctionFlags::empty(), Count).unwrap();
    assert_eq!(number(&db, "SELECT f(0)"), Ok(1));
    trick(&db, 'f', 0);
    assert_eq!(number(&db, "SELECT f(0)"), Ok(-1));
}

#[test]
fn a_virtual_table_and_its_cursors_cannot_be_confused_or_freed_out_of_turn() {
    for name in ['k', 'K', 'D'] {
        let db = memory();
        rusqlite::vtab::series::load_module(&db).unwrap();
        assert_eq!(number(&db, "SELECT sum(value) FROM generate_series(1, 4)"), Ok(10));
        assert_eq!(trick(&db, name, 0), ffi::SQLITE_INTERNAL, "{name}");
        assert!(is_dead(db));
    }
}

#[test]
fn an_array_lasts_as_long_as_the_cursor_that_reads_it() {
    let db = memory();
    rusqlite::vtab::array::load_module(&db).unwrap();
    let mut query = db.prepare("SELECT value FROM rarray(?)").unwrap();
    let array = std::rc::Rc::new((1..4).map(rusqlite::types::Value::from).collect::<Vec<_>>());
    let weak = std::rc::Rc::downgrade(&array);
    let mut rows = query.query_map([array], |row| row.get::<_, i64>(0)).unwrap();
    assert_eq!(rows.next(), Some(Ok(1)));
    trick(&db, 'x', 0);
    assert_eq!((weak.strong_count(), rows.collect::<Result<Vec<_>>>()), (1, Ok(vec![2, 3])));
    assert_eq!(weak.strong_count(), 0);
}

#[test]
fn a_collation_that_is_reported_as_refused_cannot_be_called() {
    let (db, owned) = (memory(), vec![0u8; 100]);
    trick(&db, 'c', 0);
    assert!(db.create_collation("c", move |_, _| owned[0].cmp(&0)).is_err());
    assert!(number(&db, "SELECT 'a' < 'b' COLLATE c").is_err() && is_dead(db));
}

#[test]
fn a_connection_that_refuses_to_close_keeps_no_lock() {
    let (_folder, path) = place();
    let db = Connection::open(&path).unwrap();
    db.execute_batch("BEGIN EXCLUSIVE").unwrap();
    trick(&db, 'b', 0);
    drop(db);
    Connection::open(&path).unwrap().execute_batch("BEGIN EXCLUSIVE").unwrap();
}

#[test]
fn a_guest_reaches_only_its_own_files() {
    let (_folder, path) = place();
    let secret = path.with_file_name("a.db.secret");
    fs::write(&secret, "secret").unwrap();
    symlink(&secret, path.with_file_name("a.db-wal")).unwrap();
    let db = Connection::open(&path).unwrap();
    assert_eq!(trick(&db, 'p', 0), 0);
    assert_eq!(fs::read_to_string(&secret).unwrap(), "secret");

    // This trick opens the path that is the connection's message.
    let granted = tempfile::tempdir_in("granted").unwrap();
    let inside = fs::canonicalize(&granted).unwrap();
    let opens = |name: String| {
        db.set_errmsg(
            1,
            Some(&std::ffi::CString::new(format!("{}/{name}", inside.display())).unwrap()),
        )
        .unwrap();
        trick(&db, 'o', 0) == 1
    };
    fs::write(inside.join("own"), "").unwrap();
    symlink(&secret, inside.join("link")).unwrap();
    fs::write(inside.join("a.db"), "").unwrap();
    symlink(".", inside.join("here")).unwrap();
    let reader =
        Connection::open_with_flags(inside.join("a.db"), OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap();
    for name in ["a.db", "./a.db", "/a.db", "here/a.db", "own"] {
        reader
            .set_errmsg(
                1,
                Some(&std::ffi::CString::new(format!("{}/{name}", inside.display())).unwrap()),
            )
            .unwrap();
        assert_eq!(trick(&reader, 'R', 0) == 1, name == "own", "{name}");
    }
    assert!(opens("own".into()) && !opens("link".into()) && !opens("../../Cargo.toml".into()));
}

#[test]
fn a_reader_cannot_write() {
    let (_folder, path) = place();
    fs::write(&path, "").unwrap();
    let by_flags = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_ONLY);
    for db in [by_flags, Connection::open(format!("file:{}?mode=ro", path.display()))] {
        assert_eq!(trick(&db.unwrap(), 'r', 0), 0);
    }
    assert_eq!(trick(&Connection::open(&path).unwrap(), 'r', 0), 0b111);
}
