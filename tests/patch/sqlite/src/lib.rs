//! What the tests share.

use std::path::{Path, PathBuf};
use std::process::Command;

use rusqlite::{Connection, ffi};
use tempfile::TempDir;

/// A new folder, and the path of a database in it.
pub fn place() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().canonicalize().unwrap().join("a.db");
    (folder, path)
}

pub fn number(db: &Connection, sql: &str) -> rusqlite::Result<i64> {
    db.query_row(sql, [], |row| row.get(0))
}

/// Makes the hostile build play a trick, and gives the code that it returns.
pub fn trick(db: &Connection, name: char, number: u32) -> i32 {
    unsafe { ffi::sqlite3_busy_timeout(db.handle(), ((name as u32) << 24 | number) as i32) }
}

/// A process with a native SQLite, which runs this Python with the connection `db`.
pub fn native(path: &Path, script: &str) -> Command {
    let start = "import sqlite3, sys; db = sqlite3.connect(sys.argv[1], 60, isolation_level=None)";
    let mut command = Command::new("python3");
    command.args(["-IS", "-c", &format!("{start}\n{script}")]).arg(path);
    command
}

/// What a native SQLite gives for a query of one row, after it has found the database whole.
pub fn native_row(path: &Path, sql: &str) -> String {
    let check = "assert db.execute('PRAGMA integrity_check').fetchall() == [('ok',)]";
    let script = format!("{check}\nprint(*db.execute('{sql}').fetchone(), end='')");
    let output = native(path, &script).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
