//! No committed row is lost. `RUNS` is the number of crashes for each journal mode.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use patched_sqlite::{native, native_row, number, place, trick};
use rusqlite::{Connection, Result};

const MODES: [&str; 4] = ["delete", "truncate", "persist", "wal"];
const TABLE: &str = "CREATE TABLE t(id INTEGER PRIMARY KEY, data); CREATE INDEX i ON t(data)";
/// A transaction with three rows, whose first number depends on all earlier ones.
const ROW: &str =
    "INSERT INTO t SELECT coalesce(max(id), 0) + 1, randomblob(abs(random() % 3000)) FROM t;";

fn open(path: &Path, mode: &str) -> Result<Connection> {
    let db = Connection::open(path)?;
    db.busy_timeout(Duration::from_secs(60))?;
    db.execute_batch(&format!(
        "PRAGMA journal_mode = {mode}; PRAGMA cache_size = 4; PRAGMA wal_autocheckpoint = 50"
    ))?;
    Ok(db)
}

fn commit(db: &Connection) -> Result<i64> {
    db.execute_batch(&format!("BEGIN IMMEDIATE; {} COMMIT", ROW.repeat(3)))?;
    Ok(db.last_insert_rowid())
}

/// This program again, as the test `writer`.
fn writer_process(shell: &str, path: &Path, mode: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-ec", &format!("{shell}; exec \"$@\""), "sh"]).arg(env::current_exe().unwrap());
    command.args(["--exact", "writer", "--ignored", "--nocapture", "--quiet"]);
    command.env("DATABASE", path).env("MODE", mode).stdout(Stdio::piped());
    command
}

#[test]
#[ignore = "the other tests run it in a process of its own"]
fn writer() {
    let db = open(env::var("DATABASE").unwrap().as_ref(), &env::var("MODE").unwrap()).unwrap();
    let error = (0..2000).find_map(|_| commit(&db).inspect(|id| println!("{id}")).err());
    println!("error: {error:?}");
}

/// The last row that a writer has committed before it is killed.
fn killed(path: &Path, mode: &str, random: &mut fastrand::Rng) -> i64 {
    let mut child = writer_process(":", path, mode).spawn().unwrap();
    let mut ids =
        BufReader::new(child.stdout.take().unwrap()).lines().filter_map(|it| it.ok()?.parse().ok());
    let first = ids.next().unwrap();
    thread::sleep(Duration::from_micros(random.u64(..8000)));
    child.kill().unwrap();
    child.wait().unwrap();
    ids.last().unwrap_or(first)
}

/// The same for a guest that traps. Its connection stays open, and must hold no lock.
fn faulted(path: &Path, mode: &str, random: &mut fastrand::Rng) -> (i64, Connection) {
    let db = open(path, mode).unwrap();
    let first = commit(&db).unwrap();
    trick(&db, 'w', random.u32(..150));
    ((0..1000).map_while(|_| commit(&db).ok()).last().unwrap_or(first), db)
}

#[test]
fn a_crash_loses_no_commit_and_leaves_no_half_of_one() {
    let runs = env::var("RUNS").map_or(30, |it| it.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    for mode in MODES {
        for start in (0..runs).step_by(10) {
            let (_folder, path) = place();
            let other = open(&path, mode).unwrap();
            other.execute_batch(TABLE).unwrap();
            // With another connection open, the log's index outlives the writer.
            let other = random.bool().then_some(other);
            for run in start..runs.min(start + 10) {
                let (last, _dead) = match run % 2 {
                    0 => (killed(&path, mode, &mut random), None),
                    _ => Some(faulted(&path, mode, &mut random))
                        .map(|it| (it.0, Some(it.1)))
                        .unwrap(),
                };
                let ours = other
                    .as_ref()
                    .filter(|_| random.bool())
                    .map(|it| number(it, "SELECT max(id) FROM t").unwrap());
                let row = native_row(&path, "SELECT count(*), max(id) FROM t");
                let is_whole =
                    |id: i64| row == format!("{id} {id}") && ours.is_none_or(|it| it == id);
                assert!(
                    is_whole(last) || is_whole(last + 3),
                    "{mode}, run {run}: {last}, {row}, {ours:?}"
                );
            }
        }
    }
}

#[test]
fn two_connections_and_a_native_process_write_at_once() {
    for mode in ["delete", "wal"] {
        let (_folder, path) = place();
        open(&path, mode).unwrap().execute_batch(TABLE).unwrap();
        let script = format!(
            "for _ in range(300): db.executescript('BEGIN IMMEDIATE; {} COMMIT')",
            ROW.repeat(3)
        );
        let mut process = native(&path, &script).spawn().unwrap();
        let write = || {
            let db = open(&path, mode).unwrap();
            for _ in 0..300 {
                let last = commit(&db).unwrap();
                let seen = number(
                    &db,
                    "SELECT (SELECT count(*) FROM t INDEXED BY i) FROM t WHERE id = (SELECT count(*) FROM t NOT INDEXED)",
                );
                assert!(seen.as_ref().is_ok_and(|it| *it >= last && it % 3 == 0), "{seen:?}");
            }
        };
        thread::scope(|scope| (0..2).for_each(|_| drop(scope.spawn(write))));
        assert!(process.wait().unwrap().success());
        assert_eq!(native_row(&path, "SELECT count(*), max(id) FROM t"), "2700 2700");
    }
}

#[test]
fn a_file_that_cannot_grow_is_an_error() {
    for mode in MODES {
        let (_folder, path) = place();
        open(&path, mode).unwrap().execute_batch(TABLE).unwrap();
        let output = writer_process("ulimit -f 1000", &path, mode).output().unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        let last: i64 = text.lines().filter_map(|it| it.parse().ok()).next_back().unwrap();
        assert!(output.status.success() && text.contains("disk I/O error"), "{mode}: {text}");
        assert_eq!(native_row(&path, "SELECT max(id) FROM t"), last.to_string());
    }
}

#[test]
fn files_that_another_process_cuts_short_do_not_crash_the_host() {
    let (folder, path) = place();
    let db = open(&path, "wal").unwrap();
    db.execute_batch(&format!("PRAGMA mmap_size = 1000000; {TABLE}")).unwrap();
    (0..50).for_each(|_| assert!(commit(&db).is_ok()));
    fs::read_dir(&folder).unwrap().for_each(|it| fs::write(it.unwrap().path(), "").unwrap());
    assert!(number(&db, "SELECT sum(length(data)) FROM t").is_err());
}
