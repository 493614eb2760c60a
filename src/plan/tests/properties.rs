//! The two executors agree: random changelogs, in random epochs and with restores between, fold to DataFusion's answer.

use std::collections::BTreeMap;

use datafusion::physical_plan::collect;
use fastrand::Rng;

use super::harness::{Harness, plan, text_rows};
use crate::plan::Plan;
use crate::settings::RuntimeMode;

const QUERIES: [&str; 14] = [
    "SELECT k, v * 2 FROM t WHERE v > 1",
    "SELECT k, COUNT(*), COUNT(v), SUM(v), AVG(v), MIN(v), MAX(v) FROM t GROUP BY k",
    "SELECT v, MIN(k || ' is longer than sixteen bytes'), MAX(k), SUM(CAST(v AS DOUBLE)) FROM a GROUP BY v",
    "SELECT COUNT(DISTINCT v), SUM(DISTINCT v), MAX(k) FILTER (WHERE v < 3), SUM(v * 1.5) FROM t HAVING COUNT(*) > 0",
    "SELECT DISTINCT k, v FROM t",
    "SELECT n, COUNT(*) FROM (SELECT k, COUNT(*) AS n FROM a GROUP BY k) GROUP BY n",
    "SELECT * FROM a JOIN b ON a.k = b.k AND a.v <= b.v",
    "SELECT * FROM t JOIN u ON t.k = u.k AND t.v + 1 = u.v",
    "SELECT t.k, a.v FROM t JOIN a ON t.k IS NOT DISTINCT FROM a.k",
    "SELECT l.v, r.k FROM t l, t r WHERE l.v < r.v",
    "SELECT p.v, SUM(t.v), MAX(u.k) FROM p JOIN t ON p.k = t.k JOIN u ON t.v = u.v GROUP BY p.v",
    "SELECT k, v FROM t UNION ALL SELECT k, v FROM p UNION SELECT k, 1 FROM a",
    "SELECT s.m[1], s.r, s.is_big, u.v FROM (SELECT k, ARRAY[v] AS m, ROW(k, v) AS r, v > 2 AS is_big FROM t) s JOIN u ON s.k = u.k",
    "SELECT ROW(k, ARRAY[v]), COUNT(*) FROM u GROUP BY ROW(k, ARRAY[v])",
];

/// The rows of each table.
type Tables = BTreeMap<&'static str, Vec<(&'static str, &'static str)>>;

fn random_epoch(tables: &mut Tables, rng: &mut Rng) -> String {
    let mut changes = Vec::new();
    for (name, rows) in tables {
        for _ in 0..rng.usize(..8) {
            let key = ["x", "y", "z", "NULL"][rng.usize(..if *name == "p" { 3 } else { 4 })];
            let value = ["1", "2", "3", "4", "NULL"][rng.usize(..5)];
            if !["a", "b"].contains(name) && !rows.is_empty() && rng.u8(..5) < 2 {
                let (key, value) = rows.swap_remove(rng.usize(..rows.len()));
                changes.push(format!("{name} -D {key} {value}"));
            } else {
                rows.retain(|(other, _)| *name != "p" || *other != key);
                rows.push((key, value));
                changes.push(format!("{name} +I {key} {value}"));
            }
        }
    }
    changes.join("|")
}

async fn batch_answer(query: &str, tables: &Tables) -> BTreeMap<String, i64> {
    let table = |(name, rows): (&&str, &Vec<(&str, &str)>)| {
        let values: String = rows
            .iter()
            .map(|(k, v)| format!(", (TRUE, {}, {v})", format!("'{k}'").replace("'NULL'", "NULL")))
            .collect();
        format!("{name} AS (SELECT k, v FROM (VALUES (FALSE, '', 0){values}) AS r (is_row, k, v) WHERE is_row)")
    };
    let text = format!("WITH {} {query}", tables.iter().map(table).collect::<Vec<_>>().join(", "));
    let Plan::Ending(plan) = plan(&text, RuntimeMode::Batch).unwrap() else { panic!("not a query that ends") };
    let physical = plan.state.create_physical_plan(&plan.logical).await.unwrap();
    let mut answer = BTreeMap::new();
    for row in collect(physical, plan.state.task_ctx()).await.unwrap().iter().flat_map(text_rows) {
        *answer.entry(row).or_default() += 1;
    }
    answer
}

#[tokio::test]
async fn a_folded_changelog_equals_the_batch_answer() {
    for (query, seed) in QUERIES.iter().flat_map(|query| (0..3).map(move |seed| (query, seed))) {
        let mut rng = Rng::with_seed(seed);
        let mut tables: Tables = ["a", "b", "p", "t", "u"].map(|name| (name, Vec::new())).into();
        let mut stream = Harness::new(query);
        stream.rng = Some(rng.fork());
        for epoch in 1..=20 {
            if rng.u8(..3) == 0 {
                stream.restart(rng.usize(1..=4));
            }
            let _ = stream.epoch(&random_epoch(&mut tables, &mut rng));
            if epoch % 10 == 0 {
                assert_eq!(stream.table, batch_answer(query, &tables).await, "{query}, seed {seed}, epoch {epoch}");
            }
        }
    }
}
