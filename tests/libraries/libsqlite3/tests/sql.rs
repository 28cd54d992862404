use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::null_mut;

use libsqlite3_sandbox::{Database, ErrorKind, Grants, Result, Sandbox, raw};
use libsqlite3_sys as native;

type Rows = Vec<Vec<Option<String>>>;

const TABLE: &str = "
    create table t(id integer primary key, name text unique, score real);
    with recursive n(i) as (select 1 union all select i + 1 from n where i < 2000)
    insert into t select i, 'né' || (i * 7919 % 10007), nullif(i % 13, 0) / 7.0 from n;";

/// The rows of `sql` on `TABLE`, or SQLite's message.
fn native_rows(sql: &str) -> Result<Rows, String> {
    unsafe extern "C" fn row(
        rows: *mut c_void,
        len: c_int,
        values: *mut *mut c_char,
        _: *mut *mut c_char,
    ) -> c_int {
        // SAFETY: `rows` is ours, and SQLite passes `len` strings that may be null.
        unsafe {
            let text = |at: *const c_char| CStr::from_ptr(at).to_string_lossy().into_owned();
            let values = std::slice::from_raw_parts(values, len as usize).iter();
            let values = values.map(|value| (!value.is_null()).then(|| text(*value)));
            (*rows.cast::<Rows>()).push(values.collect());
        }
        0
    }
    let (mut db, mut rows) = (null_mut(), Rows::new());
    let sql = CString::new(format!("{TABLE}{sql}")).unwrap();
    // SAFETY: the strings end with NUL, and the database is closed after its last use.
    unsafe {
        native::sqlite3_open(c":memory:".as_ptr(), &mut db);
        let context = (&raw mut rows).cast();
        let status = native::sqlite3_exec(db, sql.as_ptr(), Some(row), context, null_mut());
        let message = CStr::from_ptr(native::sqlite3_errmsg(db)).to_str().unwrap().to_owned();
        native::sqlite3_close(db);
        if status == native::SQLITE_OK { Ok(rows) } else { Err(message) }
    }
}

fn open() -> Result<(Sandbox, Database)> {
    let mut sqlite = Sandbox::new()?;
    let db = sqlite.open(":memory:", raw::SQLITE_OPEN_READWRITE)?;
    sqlite.execute(&db, TABLE)?;
    Ok((sqlite, db))
}

fn rows(sqlite: &mut Sandbox, db: &Database, sql: &str) -> Result<Rows> {
    let mut rows = Vec::new();
    sqlite.query(db, sql, |_, values, _names| {
        rows.push(values);
        Ok(0)
    })?;
    Ok(rows)
}

#[test]
fn a_row_callback_sees_the_native_rows() -> Result<()> {
    let (mut sqlite, db) = open()?;
    assert_eq!((sqlite.changes(&db)?, sqlite.last_insert_rowid(&db)?), (2000, 2000));
    for sql in [
        "select * from t order by name desc",
        "select id % 5, count(score), avg(score), max(name) from t group by 1",
        "select id, rank() over (order by score), json_object('n', name) from t limit 40",
        "select date('2024-02-28', '+2 days'), printf('%.3f', 2.0 / 3), x'ff', 1 << 62",
    ] {
        assert_eq!(Ok(rows(&mut sqlite, &db, sql)?), native_rows(sql), "{sql}");
    }
    let stopped = sqlite.query(&db, "select id, name as n from t", |_, _, names| {
        assert_eq!(names, ["id", "n"]);
        Ok(1)
    });
    assert_eq!(stopped.unwrap_err().code(), Some(raw::SQLITE_ABORT.into()));
    Ok(())
}

#[test]
fn errors_have_the_native_message() -> Result<()> {
    let (mut sqlite, db) = open()?;
    for sql in ["selec 1", "select * from missing", "insert into t(id) values (1)"] {
        let expected = native_rows(sql).unwrap_err();
        let prepared = sqlite.prepare(&db, sql).and_then(|statement| sqlite.step(&statement));
        for error in [prepared.unwrap_err(), sqlite.execute(&db, sql).unwrap_err()] {
            assert_eq!(error.kind(), ErrorKind::Library);
            assert!(error.to_string().ends_with(&expected), "{error}");
        }
    }
    let error = sqlite.open("data.db", raw::SQLITE_OPEN_READWRITE).unwrap_err();
    assert!(error.to_string().ends_with("unable to open database file"), "{error}");
    Ok(())
}

#[test]
fn a_statement_binds_and_reads_every_type_and_keeps_its_database() -> Result<()> {
    let (mut sqlite, db) = open()?;
    let select = sqlite.prepare(&db, "select name, ?2, ?3, ?4 * 2, ?5 from t where id = ?1")?;
    drop(db);
    sqlite.bind_text(&select, 2, "a\0b")?;
    sqlite.bind_blob(&select, 3, &[0xff, 0])?;
    sqlite.bind_double(&select, 4, 0.25)?;
    sqlite.bind_null(&select, 5)?;
    for (id, expected) in (1..).zip(native_rows("select name from t order by id limit 9").unwrap())
    {
        sqlite.bind_int64(&select, 1, id)?;
        assert_eq!(sqlite.step(&select)?, raw::SQLITE_ROW);
        assert_eq!(sqlite.column_text(&select, 0)?, expected[0]);
        assert_eq!(sqlite.column_text(&select, 1)?.unwrap(), "a\0b");
        assert_eq!(sqlite.column_blob(&select, 2)?, [0xff, 0]);
        assert_eq!(sqlite.column_double(&select, 3)?, 0.5);
        assert_eq!(sqlite.column_text(&select, 4)?, None);
        assert_eq!(sqlite.column_blob(&select, 4)?, []);
        assert_eq!(sqlite.step(&select)?, raw::SQLITE_DONE);
        sqlite.reset_statement(&select)?;
    }
    assert_eq!(
        (sqlite.column_count(&select)?, sqlite.column_name(&select, 0)?),
        (5, "name".into())
    );
    Ok(())
}

#[test]
fn a_closure_is_a_scalar_function() -> Result<()> {
    let (mut sqlite, db) = open()?;
    sqlite.create_function(&db, "tag", 2, raw::SQLITE_UTF8, |cx, call, args| {
        match (cx.value_text(args[0])?, cx.value_int64(args[1])?) {
            (Some(text), number) => cx.result_text(call, &*format!("{text}#{}", number * 2)),
            (None, _) => cx.result_error(call, "tag needs text"),
        }
    })?;
    let tagged = rows(&mut sqlite, &db, "select tag(name, id) from t order by 1")?;
    assert_eq!(Ok(tagged), native_rows("select name || '#' || (id * 2) from t order by 1"));
    let error = sqlite.execute(&db, "select tag(null, 1)").unwrap_err();
    assert_eq!(error.to_string(), "sqlite3_exec failed: tag needs text");
    Ok(())
}

#[test]
fn two_sandboxes_share_a_granted_database_and_its_locks_in_each_kind_of_journal() -> Result<()> {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("sqlite-files");
    _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder)?;
    for mode in ["delete", "wal"] {
        let path = folder.join(mode).display().to_string();
        let open = |grants| -> Result<_> {
            let mut sqlite = Sandbox::builder().grants(grants).start()?;
            let db = sqlite.open(&path, raw::SQLITE_OPEN_READWRITE | raw::SQLITE_OPEN_CREATE)?;
            Ok((sqlite, db))
        };
        let (mut one, first) = open(Grants::new().path(&path, &["-journal", "-wal", "-shm"]))?;
        let (mut other, second) = open(Grants::new().folder(&folder))?;
        one.execute(&first, format!("pragma journal_mode = {mode}; begin immediate; {TABLE}"))?;
        let refused = other.execute(&second, "begin immediate").unwrap_err();
        assert_eq!(refused.code(), Some(raw::SQLITE_BUSY.into()));
        one.execute(&first, "commit")?;
        assert_eq!(
            Ok(rows(&mut other, &second, "select * from t")?),
            native_rows("select * from t")
        );
        let attach = format!("attach '{path}.other' as other");
        assert!(one.execute(&first, &attach).is_err() && other.execute(&second, &attach).is_ok());
    }
    Ok(())
}
