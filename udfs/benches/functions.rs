//! Times each of Flink's scalar functions on batches of 8,192 rows. `benches/README.md` at the root has the method.

#[path = "../src/tests/harness.rs"]
#[expect(dead_code, reason = "the tests use more of it than the benchmark does")]
mod harness;

use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{ArrayRef, Int32Array, StringArray};
use harness::Table;
use rillway_udfs::*;

const ROWS: usize = 8192;
const PATIENCE: Duration = Duration::from_millis(50);
/// A paragraph for each family: its name, and then its calls.
const CALLS: &str = include_str!("calls.txt");

/// Each is made of those before it.
const DERIVED: &[(&str, &str)] = &[
    ("small", "MOD(n, 5)"),
    ("maybe", "NULLIF(small, 0)"),
    ("x", "RAND(1) * 1000"),
    ("y", "RAND(2)"),
    ("price", "CAST(x AS DECIMAL(10, 2))"),
    ("cents", "CAST(price AS DOUBLE)"),
    ("accented", "REPLACE(sentence, 'e', 'é')"),
    ("bytes", "CAST(sentence AS BYTES)"),
    ("base64", "TO_BASE64(sentence)"),
    ("hex", "MD5(word)"),
    ("url", "PRINTF('https://%s.example.org/items/%d?page=%d&id=%d#top', word, n, small, n)"),
    ("encoded", "URL_ENCODE(url)"),
    ("pairs", "PRINTF('name=%s,id=%d,size=%d', word, n, small)"),
    ("seconds", "1700000000 + RAND_INTEGER(3, 100000000)"),
    ("address", "INET_NTOA(seconds)"),
    ("instant", "TO_TIMESTAMP_LTZ(seconds, 0)"),
    ("ts", "CAST(instant AS TIMESTAMP(3))"),
    ("time_text", "FROM_UNIXTIME(seconds)"),
    ("numbers", "ARRAY[n, small, MOD(n, 7), 3, MOD(n, 11)]"),
    ("single", "ARRAY[small]"),
    ("words", "SPLIT(sentence, ' ')"),
    ("attributes", "STR_TO_MAP(pairs)"),
    ("item", "OBJECT_OF('Item', 'n', n, 'word', word)"),
    (
        "json",
        r#"PRINTF('{"id": %d, "text": "%s", "tags": %s, "user": {"name": "%s", "score": %s}}', n, sentence, numbers, word, price)"#,
    ),
    ("quoted", "JSON_QUOTE(sentence)"),
];

fn table() -> Table {
    let mut random = fastrand::Rng::with_seed(1);
    let numbers: ArrayRef = Arc::new(Int32Array::from_iter_values((0..ROWS).map(|_| random.i32(0..1000))));
    let mut texts = |words: usize| -> ArrayRef {
        let mut word = || String::from_iter((0..random.usize(4..12)).map(|_| random.lowercase()));
        Arc::new(StringArray::from_iter_values((0..ROWS).map(|_| Vec::from_iter((0..words).map(|_| word())).join(" "))))
    };
    let mut columns =
        vec![("n", Type::Int, numbers), ("word", Type::STRING, texts(1)), ("sentence", Type::STRING, texts(5))];
    for &(name, sql) in DERIVED {
        let table = Table::of(columns.clone(), ROWS);
        let expr = table.bind(sql).expect(sql);
        columns.push((name, table.binder().type_of(&expr).expect(sql), table.evaluate(&expr).expect(sql)));
    }
    Table::of(columns, ROWS)
}

/// Nanoseconds for a row, in the fastest run.
fn time(table: &Table, call: &str) -> f64 {
    let (expr, start, mut best) = (table.bind(call).expect(call), Instant::now(), Duration::MAX);
    while start.elapsed() < PATIENCE {
        let run = Instant::now();
        black_box(table.evaluate(&expr).expect(call));
        best = best.min(run.elapsed());
    }
    best.as_nanos() as f64 / ROWS as f64
}

fn main() {
    let is_timed = |name: &&str| {
        CALLS.lines().any(|call| call.split(['(', '[']).next().unwrap_or(call).trim_matches('`') == *name)
    };
    let untimed =
        function_names().into_iter().filter(|name| !is_aggregate(name) && !needs_over(name) && !is_timed(name));
    assert_eq!(Vec::from_iter(untimed), [""; 0], "calls.txt lacks these");
    // `cargo bench` passes this flag, and `cargo test` does not.
    let (flags, wanted): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|arg| arg == "--bench");
    if flags.is_empty() {
        return;
    }
    let table = table();
    for (family, calls) in CALLS.split("\n\n").filter_map(|paragraph| paragraph.split_once('\n')) {
        if !wanted.is_empty() && !wanted.iter().any(|own| family.contains(own.as_str())) {
            continue;
        }
        let mut times: Vec<_> = calls.lines().map(|call| (time(&table, call), call.replace('`', ""))).collect();
        times.sort_by(|a, b| b.0.total_cmp(&a.0));
        println!("\n| {family} | ns a row | Times the median |\n| --- | --: | --: |");
        for (nanos, call) in &times {
            println!("| `{call}` | {nanos:.1} | {:.1} |", nanos / times[times.len() / 2].0);
        }
    }
}
