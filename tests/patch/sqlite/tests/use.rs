//! What rusqlite's own tests leave out.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::ptr::null_mut;
use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;
use std::{fs, thread};

use patched_sqlite::{native_row, number, place};
use rusqlite::backup::{Backup, StepResult};
use rusqlite::functions::FunctionFlags;
use rusqlite::{Connection, ErrorCode, OpenFlags, ffi};

const ROWS: &str =
    "CREATE TABLE t AS WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n LIMIT 5000)
    SELECT x, randomblob(500) AS y FROM n";

fn memory() -> Connection {
    Connection::open_in_memory().unwrap()
}

#[test]
fn a_freed_handle_is_an_error_and_a_copied_value_outlives_its_connection() {
    let (db, mut statement) = (memory(), null_mut());
    unsafe {
        let handle = db.handle();
        ffi::sqlite3_prepare_v2(handle, c"SELECT 7".as_ptr(), -1, &mut statement, null_mut());
        assert_eq!(
            (ffi::sqlite3_step(statement), ffi::sqlite3_db_handle(statement)),
            (ffi::SQLITE_ROW, handle)
        );
        let borrowed = ffi::sqlite3_column_value(statement, 0);
        let copy = ffi::sqlite3_value_dup(borrowed);
        ffi::sqlite3_reset(statement);
        assert!(ffi::sqlite3_value_dup(borrowed).is_null());
        ffi::sqlite3_finalize(statement);
        db.close().unwrap();
        let _next = memory();
        assert_eq!(
            [ffi::sqlite3_step(statement), ffi::sqlite3_busy_timeout(handle, 1)],
            [ffi::SQLITE_INTERNAL; 2]
        );
        assert_eq!(ffi::sqlite3_value_int(copy), 7);
        ffi::sqlite3_value_free(copy);
    }
}

#[test]
fn connections_run_in_parallel_and_move_between_threads() {
    let barrier = Arc::new(Barrier::new(2));
    let threads = [memory(), memory()].map(|db| {
        let barrier = barrier.clone();
        let meet = move |_: &mut rusqlite::functions::Context| Ok(barrier.wait().is_leader());
        db.create_scalar_function("meet", 0, FunctionFlags::empty(), meet).unwrap();
        thread::spawn(move || number(&db, "SELECT meet()").unwrap())
    });
    assert_eq!(threads.map(|it| it.join().unwrap()).iter().sum::<i64>(), 1);
}

#[test]
fn each_connection_has_random_numbers_of_its_own() {
    assert_ne!(number(&memory(), "SELECT random()"), number(&memory(), "SELECT random()"));
}

#[test]
fn more_connections_than_slots_keep_their_data_and_their_functions() {
    let all: Vec<_> = (0..2500)
        .map(|index| {
            let db = memory();
            db.create_scalar_function("own", 0, FunctionFlags::empty(), move |_| Ok(index))
                .unwrap();
            db.execute_batch("CREATE TABLE t AS SELECT own() AS x").unwrap();
            (index, db)
        })
        .collect();
    all.iter()
        .for_each(|(index, db)| assert_eq!(number(db, "SELECT x + own() FROM t"), Ok(2 * index)));
}

#[test]
fn another_thread_interrupts_a_query() {
    let (db, (done, is_done)) = (memory(), mpsc::channel::<()>());
    let handle = db.get_interrupt_handle();
    thread::spawn(move || {
        while is_done.recv_timeout(Duration::from_millis(20))
            == Err(mpsc::RecvTimeoutError::Timeout)
        {
            handle.interrupt();
        }
    });
    let long = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n LIMIT 5e8) SELECT sum(x) FROM n";
    assert_eq!(
        number(&db, long).unwrap_err().sqlite_error_code(),
        Some(ErrorCode::OperationInterrupted)
    );
    drop(done);
}

#[test]
fn connections_share_a_cache_or_a_database_in_memory_by_its_name() {
    for name in
        ["file:one?mode=memory&cache=shared", "file::memory:?cache=shared", "file:/two?vfs=memdb"]
    {
        let [first, second] = [(); 2].map(|()| Connection::open(name).unwrap());
        first.execute_batch("CREATE TABLE t AS SELECT 5 AS x").unwrap();
        drop(first);
        assert_eq!(number(&second, "SELECT x FROM t"), Ok(5), "{name}");
        drop(second);
        assert!(number(&Connection::open(name).unwrap(), "SELECT x FROM t").is_err(), "{name}");
    }
}

#[test]
fn a_backup_has_the_changes_that_its_source_gets_meanwhile() {
    for (mode, size) in [("memory", 8192), ("delete", 512), ("wal", 1024), ("delete", 4096)] {
        let ((_a, from), (_b, to)) = (place(), place());
        let source = if mode == "memory" { memory() } else { Connection::open(from).unwrap() };
        source
            .execute_batch(&format!(
                "PRAGMA page_size = {size}; PRAGMA journal_mode = {mode}; {ROWS}"
            ))
            .unwrap();
        let mut copy = Connection::open(&to).unwrap();
        assert!(Backup::new_with_names(&source, "other", &mut copy, "main").is_err());
        let backup = Backup::new(&source, &mut copy).unwrap();
        assert_eq!(backup.step(50), Ok(StepResult::More));
        source.execute_batch("BEGIN; UPDATE t SET x = 0 WHERE x = 1").unwrap();
        assert_eq!(backup.step(50), Ok(StepResult::Busy));
        source.execute_batch("COMMIT").unwrap();
        backup.run_to_completion(50, Duration::ZERO, None).unwrap();
        drop(backup);
        assert_eq!(native_row(&to, "SELECT count(*), min(x) FROM t"), "5000 0", "{mode}");
        assert_eq!(native_row(&to, "PRAGMA journal_mode"), mode.replace("memory", "delete"));
    }
}

#[test]
fn a_path_may_be_a_link_or_a_uri_and_the_files_beside_it_get_its_mode() {
    let (_folder, path) = place();
    symlink("a.db", path.with_file_name("a link")).unwrap();
    let db = Connection::open(format!(
        "file:{}/../a%20link?mode=rwc",
        path.with_file_name("sub").display()
    ));
    assert!(db.is_err(), "the folder `sub` does not exist");
    let db =
        Connection::open(format!("file:{}?mode=rwc", path.with_file_name("a%20link").display()))
            .unwrap();
    assert_eq!(db.path(), path.to_str());
    fs::set_permissions(&path, PermissionsExt::from_mode(0o660)).unwrap();
    db.execute_batch("PRAGMA journal_mode = wal; CREATE TABLE t AS SELECT 5 AS x").unwrap();
    assert_eq!(
        path.with_file_name("a.db-wal").metadata().unwrap().permissions().mode() & 0o777,
        0o660
    );
    let read = || {
        number(
            &Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_ONLY)?,
            "SELECT x FROM t",
        )
    };
    assert_eq!(read(), Ok(5));
    drop(db);
    assert_eq!(read(), Ok(5));
}

#[test]
fn temporary_files_leave_nothing() {
    let (folder, path) = place();
    let db = Connection::open(&path).unwrap();
    let sql = "CREATE TEMP TABLE u AS SELECT * FROM t ORDER BY y; CREATE INDEX i ON t(y); VACUUM";
    db.execute_batch(&format!(
        "PRAGMA temp_store = file; PRAGMA cache_size = 5; PRAGMA temp.cache_size = 5; {ROWS}; {sql}"
    ))
    .unwrap();
    assert_eq!(number(&db, "SELECT count(*) FROM u"), Ok(5000));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn sql_reaches_other_files_only_in_a_granted_folder() {
    let ((_folder, path), granted) = (place(), tempfile::tempdir_in("granted").unwrap());
    let (db, other) = (Connection::open(&path).unwrap(), path.with_file_name("b.db"));
    let inside = fs::canonicalize(&granted).unwrap();
    symlink(&other, inside.join("link")).unwrap();
    symlink(path.parent().unwrap(), inside.join("folder")).unwrap();
    for refused in
        [other.clone(), inside.join("link"), inside.join("folder/b.db"), inside.join("../../b.db")]
    {
        for sql in ["ATTACH ? AS b", "VACUUM INTO ?"] {
            assert!(db.execute(sql, [refused.to_str()]).is_err(), "{sql} {refused:?}");
        }
    }
    assert!(!other.exists());
    let relative = format!("granted/{}/b.db", inside.file_name().unwrap().display());
    db.execute("ATTACH ? AS b", [&relative]).unwrap();
    db.execute_batch(
        "BEGIN; CREATE TABLE t AS SELECT 1 AS x; CREATE TABLE b.t AS SELECT 2 AS x; COMMIT",
    )
    .unwrap();
    assert_eq!(
        [&path, &inside.join("b.db")].map(|it| native_row(it, "SELECT x FROM t")),
        ["1", "2"]
    );
}
