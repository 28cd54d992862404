//! SQLite through rusqlite, with prepared statements.

use std::path::Path;
use std::sync::Mutex;

use rusqlite::{Connection, Result};

use crate::work::Work;

pub const NAME: &str = "sqlite";
const ROWS: i64 = 10_000;

pub fn all(data: &Path) -> [Work; 4] {
    let memory = || Connection::open_in_memory().unwrap();
    let program = std::env::current_exe().unwrap();
    let file = data.join(program.with_extension("db").file_name().unwrap());
    let on_disk = Connection::open(file).unwrap();
    // With a sync for each commit, this would measure the disk.
    on_disk.execute_batch("PRAGMA journal_mode = wal; PRAGMA synchronous = normal").unwrap();
    [
        work("bulk inserts", memory(), fill),
        work("point queries", memory(), |db| (0..ROWS).map(|turn| look_up(db, turn)).sum()),
        work("scan", memory(), scan),
        work("mix on disk", on_disk, mix),
    ]
}

fn work(name: &str, db: Connection, run: fn(&Connection) -> Result<usize>) -> Work {
    fill(&db).unwrap();
    let db = Mutex::new(db);
    Work::new(format!("{NAME} {name}"), move || run(&db.lock().unwrap()).unwrap())
}

fn fill(db: &Connection) -> Result<usize> {
    db.execute_batch(
        "BEGIN; DROP TABLE IF EXISTS t; CREATE TABLE t(id INTEGER PRIMARY KEY, name TEXT, score REAL);
         CREATE INDEX by_name ON t(name)",
    )?;
    let mut insert = db.prepare_cached("INSERT INTO t VALUES (?, ?, ?)")?;
    let row =
        |id: i64| insert.execute((id, format!("customer {}", scattered(id)), id as f64 / 7.0));
    let count = (0..ROWS).map(row).sum();
    db.execute_batch("COMMIT").and(count)
}

fn look_up(db: &Connection, turn: i64) -> Result<usize> {
    let mut query = db.prepare_cached("SELECT name, score FROM t WHERE id = ?")?;
    query.query_row([scattered(turn)], |row| {
        Ok(row.get::<_, String>(0)?.len() + row.get::<_, f64>(1)? as usize)
    })
}

fn scan(db: &Connection) -> Result<usize> {
    let mut query = db.prepare_cached("SELECT id, name, score FROM t")?;
    let rows = query.query_map([], |row| <(i64, String, f64)>::try_from(row))?;
    rows.map(|row| Ok(row?.1.len())).sum()
}

/// Each update and each query is a transaction of its own.
fn mix(db: &Connection) -> Result<usize> {
    let mut update = db.prepare_cached("UPDATE t SET score = score + 1 WHERE id = ?")?;
    let step =
        |turn| if turn % 5 == 0 { update.execute([scattered(turn)]) } else { look_up(db, turn) };
    (0..1000).map(step).sum()
}

fn scattered(turn: i64) -> i64 {
    turn * 7919 % ROWS
}
