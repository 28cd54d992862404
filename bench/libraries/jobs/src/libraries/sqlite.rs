//! SQLite, with a log in a database in memory.

use rusqlite::{Connection, params_from_iter, types::Value};

const TABLE: &str = "CREATE TABLE hits (id INTEGER PRIMARY KEY, address TEXT, user TEXT,
    time INTEGER, method TEXT, path TEXT, status INTEGER, bytes INTEGER, agent TEXT)";

const QUERIES: [&str; 6] = [
    "SELECT user, count(*), sum(bytes) FROM hits GROUP BY user ORDER BY 3 DESC, 1 LIMIT 20",
    "SELECT strftime('%d %H', time, 'unixepoch'), status, avg(bytes) FROM hits GROUP BY 1, 2",
    "SELECT a.user, count(*) FROM hits a JOIN hits b ON b.address = a.address AND b.time > a.time
        WHERE a.status >= 400 GROUP BY 1",
    "SELECT max(total) FROM (SELECT sum(bytes) OVER
        (PARTITION BY method ORDER BY id ROWS 20 PRECEDING) AS total FROM hits)",
    "SELECT count(DISTINCT substr(path, 1, instr(path, '?'))) FROM hits WHERE agent LIKE '%linux%'",
    "SELECT json_group_array(json_object('path', path, 'bytes', bytes))
        FROM (SELECT * FROM hits WHERE method <> 'GET' ORDER BY bytes DESC, id LIMIT 100)",
];

fn load(log: &[u8]) -> Connection {
    let mut database = Connection::open_in_memory().unwrap();
    database.execute_batch(TABLE).unwrap();
    let transaction = database.transaction().unwrap();
    let mut insert =
        transaction.prepare("INSERT INTO hits VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)").unwrap();
    for line in str::from_utf8(log).unwrap().lines() {
        insert.execute(params_from_iter(line.splitn(8, ' '))).unwrap();
    }
    drop(insert);
    transaction.commit().unwrap();
    database
}

fn answer(database: &Connection, query: &str) -> Vec<u8> {
    let mut statement = database.prepare(query).unwrap();
    let columns = statement.column_count();
    let rows = statement.query_map([], |row| (0..columns).map(|index| row.get(index)).collect());
    let rows: Vec<Vec<Value>> = rows.unwrap().map(Result::unwrap).collect();
    format!("{rows:?}\n").into()
}

pub fn load_and_index(log: &[u8]) -> Vec<u8> {
    let database = load(log);
    let indexes = "CREATE INDEX by_path ON hits (path); CREATE INDEX by_user ON hits (user, time)";
    database.execute_batch(indexes).unwrap();
    answer(&database, "SELECT * FROM hits WHERE path > '/m' ORDER BY path, id LIMIT 20")
}

pub fn load_and_query(log: &[u8]) -> Vec<u8> {
    let database = load(log);
    QUERIES.iter().flat_map(|query| answer(&database, query)).collect()
}
