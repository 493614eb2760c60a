//! What the planner makes of a statement, and what it refuses.

use super::harness::{Harness, plan};
use crate::error::{Code, Place};
use crate::settings::RuntimeMode::{Automatic, Streaming};

fn explain(query: &str) -> Vec<String> {
    plan(query, Streaming).unwrap().explain().iter().map(|line| line.trim().to_owned()).collect()
}

#[test]
fn a_scan_reads_only_the_nested_fields_in_use() {
    let scan = |query| explain(query).into_iter().find(|line| line.starts_with("Scan n")).unwrap();
    assert_eq!(scan("SELECT r.inner_row.z FROM n WHERE r.x > 0"), "Scan n: r.x, r.inner_row.z [append]");
    assert_eq!(
        scan("SELECT s.q.w FROM (SELECT id, r.inner_row AS q FROM n) s JOIN a ON id = v"),
        "Scan n: id, r.inner_row.w [append]"
    );
    assert_eq!(scan("SELECT r.x, r.inner_row FROM n"), "Scan n: r.x, r.inner_row [append]");
    assert_eq!(scan("SELECT r.x FROM n WHERE r IS NOT NULL"), "Scan n: r [append]");
}

#[test]
fn a_sink_keeps_state_only_if_its_key_is_not_the_querys() {
    assert_eq!(explain("INSERT INTO keyed SELECT k, COUNT(*) FROM a GROUP BY k")[0], "Consolidate [updating by k]");
    assert_eq!(
        explain("INSERT INTO keyed SELECT k, COUNT(*) FROM a GROUP BY k, v")[0],
        "Materialize [updating by k; state grows without a bound]"
    );
    assert!(explain("INSERT INTO keyed SELECT DISTINCT k, v FROM a")[0].ends_with("[append]"));
}

#[test]
fn a_filter_stays_above_the_rows_of_a_primary_key() {
    let steps: Vec<_> = explain("SELECT * FROM p WHERE v > 1").iter().map(|line| line[..4].to_owned()).collect();
    assert_eq!(steps, ["Filt", "Upse", "Exch", "Scan"]);
}

#[test]
fn mistakes_are_named_and_placed() {
    let cases = [
        ("SELECT k, vv FROM a", Code::UndefinedColumn, 11),
        ("SELECT `K` FROM a", Code::UndefinedColumn, 8),
        ("SELECT r.nope FROM n", Code::UndefinedColumn, 10),
        ("SELECT k FROM a JOIN b ON a.v = b.v", Code::AmbiguousColumn, 8),
        ("SELECT * FROM nowhere", Code::UndefinedTable, 15),
        ("SELECT UPER(k) FROM a", Code::UndefinedFunction, 8),
        ("SELECT MAP['a', k, 'b', v] FROM a", Code::TypeMismatch, 8),
        ("SELECT * FROM keyed", Code::WrongObjectType, 15),
        ("INSERT INTO a SELECT v, k FROM b", Code::TypeMismatch, 13),
        ("SELECT * FROM a /*+ OPTIONS('fromat' = 'json') */", Code::InvalidOption, 15),
    ];
    for (query, code, column) in cases {
        let error = plan(query, Automatic).err().unwrap();
        assert_eq!((error.code, error.place), (code, Some(Place { line: 1, column })), "{query}: {error}");
    }
}

#[test]
fn what_a_stream_lacks_is_refused_and_not_ignored() {
    let batch_only = [
        "SELECT * FROM a ORDER BY v",
        "SELECT * FROM t OFFSET 1",
        "SELECT SUM(v) OVER (ORDER BY v ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) FROM a",
    ];
    for query in batch_only {
        assert_eq!(plan(query, Streaming).err().unwrap().code, Code::Unsupported, "{query}");
        plan(query, Automatic).unwrap();
    }
}

#[test]
fn a_few_lines_cannot_ask_for_a_vast_plan() {
    let doubled = |level: usize| format!("w{} AS (SELECT * FROM w{level} UNION ALL SELECT * FROM w{level})", level + 1);
    let query = format!(
        "WITH w0 AS (SELECT * FROM a), {} SELECT * FROM w40",
        (0..40).map(doubled).collect::<Vec<_>>().join(", ")
    );
    assert_eq!(plan(&query, Automatic).err().unwrap().code, Code::LimitExceeded);
}

#[test]
fn a_joins_state_outlives_a_new_filter_or_order_of_columns() {
    let state = |query: &str| {
        let root = Harness::new(&query.replace("both", "n JOIN a ON id = v")).plan;
        root.nodes().into_iter().filter_map(|node| node.state_name()).collect::<Vec<_>>()
    };
    let edits = [
        "SELECT k, r.x FROM both",
        "SELECT r.x, k FROM both WHERE r.x > 5",
        "SELECT r.x, k FROM both WHERE r.inner_row.z > 5",
        "SELECT r.x, r.x + 1, k FROM both WHERE r.x <> CHAR_LENGTH(k)",
    ];
    for edited in edits {
        assert_eq!(state(edited), state("SELECT r.x, k FROM both"), "{edited}");
    }
}
