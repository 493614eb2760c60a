//! The two executors agree: random changelogs, in random epochs and with restores between, fold to DataFusion's answer.

use std::collections::BTreeMap;

use datafusion::physical_plan::collect;
use fastrand::Rng;

use super::harness::{Harness, plan, text_rows};
use crate::plan::Plan;
use crate::settings::RuntimeMode;

const QUERIES: &[&str] = &[
    "SELECT k, v * 2 FROM t WHERE v > 1",
    "SELECT k, COUNT(*), COUNT(v), SUM(v), AVG(v), MIN(v), MAX(v) FROM t GROUP BY k",
    "SELECT v, MIN(k || ' is longer than sixteen bytes'), MAX(k), SUM(CAST(v AS DOUBLE)) FROM a GROUP BY v",
    "SELECT COUNT(DISTINCT v), SUM(DISTINCT v), MAX(k) FILTER (WHERE v < 3), SUM(v * 1.5) FROM t HAVING COUNT(*) > 0",
    "SELECT DISTINCT k, v FROM t",
    "SELECT k, COUNT(DISTINCT v), SUM(DISTINCT v) FILTER (WHERE v > 1), CARDINALITY(ARRAY_AGG(DISTINCT v)), COUNT(DISTINCT k) FROM a GROUP BY k",
    "SELECT n, COUNT(*) FROM (SELECT k, COUNT(*) AS n FROM a GROUP BY k) GROUP BY n",
    "SELECT * FROM a JOIN b ON a.k = b.k AND a.v <= b.v",
    "SELECT * FROM t JOIN u ON t.k = u.k AND t.v + 1 = u.v",
    "SELECT t.k, a.v FROM t JOIN a ON t.k IS NOT DISTINCT FROM a.k",
    "SELECT l.v, r.k FROM t l, t r WHERE l.v < r.v",
    "SELECT p.v, SUM(t.v), MAX(u.k) FROM p JOIN t ON p.k = t.k JOIN u ON t.v = u.v GROUP BY p.v",
    "SELECT k, v FROM t UNION ALL SELECT k, v FROM p UNION SELECT k, 1 FROM a",
    "SELECT s.m[1], s.r, s.is_big, u.v FROM (SELECT k, ARRAY[v] AS m, ROW(k, v) AS r, v > 2 AS is_big FROM t) s JOIN u ON s.k = u.k",
    "SELECT ROW(k, ARRAY[v]), COUNT(*) FROM u GROUP BY ROW(k, ARRAY[v])",
    "SELECT k, ROUND(VAR_POP(v * 1e0), 5), STDDEV(v), VARIANCE(v), VAR_POP(DISTINCT v) FROM t GROUP BY k",
    "SELECT k, COLLECT(v), COLLECT(DISTINCT v), PERCENTILE(v, ARRAY[0.25, 1], v), PERCENTILE(v, 0.5) FROM t GROUP BY k",
    "SELECT k, v, GROUPING(k, v), SUM(v), COUNT(DISTINCT k) FROM t GROUP BY CUBE (k, v) HAVING COUNT(*) > 0",
    "SELECT k, COUNT(v) FROM a GROUP BY GROUPING SETS ((k), (k), (k, v))",
    "SELECT k, w FROM (SELECT k, ARRAY_AGG(v) AS l, ARRAY_AGG(DISTINCT v) AS d FROM t GROUP BY k), UNNEST(l) AS e (w)",
    "SELECT k, CHAR_LENGTH(LISTAGG(k, '--')), CARDINALITY(ARRAY_AGG(DISTINCT v)), LAST_VALUE(k) FROM t GROUP BY k",
    "SELECT k, n, w FROM t LEFT JOIN UNNEST(IF(v > 1, ARRAY[v, 7], NULL)) WITH ORDINALITY AS e (w, n) ON TRUE",
    "SELECT id, pages FROM (SELECT k AS id, v AS pages FROM t) WHERE pages > (SELECT AVG(v) FROM u)",
    "SELECT k, (SELECT COUNT(*) FROM u WHERE u.k = t.k), (SELECT v FROM p WHERE k = 'x') FROM t",
    "SELECT k, v IN (SELECT v FROM u WHERE u.k = t.k), v NOT IN (SELECT v FROM p) FROM t",
    "SELECT * FROM t WHERE v >= ALL (SELECT v FROM p) OR k IN (SELECT k FROM u WHERE v = 1)",
    "SELECT * FROM t FULL JOIN u USING (k) NATURAL LEFT JOIN (SELECT k, v AS w FROM p)",
    "SELECT k, v FROM a ORDER BY v DESC, k LIMIT 5 OFFSET 2",
    "SELECT k, v, (SELECT COUNT(*) FROM u WHERE u.v > t.v), (SELECT v FROM p WHERE p.k = t.k) FROM t",
    "SELECT * FROM t LEFT JOIN LATERAL (SELECT v AS w FROM u WHERE u.k = t.k ORDER BY v DESC LIMIT 2) x ON w > v",
    "SELECT * FROM t WHERE EXISTS (SELECT 1 FROM u WHERE u.k = t.k AND NOT EXISTS (SELECT 1 FROM p WHERE p.k = u.k AND p.v = t.v))",
    "SELECT k, (k, v) IN (SELECT * FROM p) FROM t WHERE (k, v) NOT IN (SELECT * FROM p WHERE v > 3) OR v = 1",
    "SELECT k, AVG(n) OVER (PARTITION BY k ORDER BY v ROWS 1 PRECEDING) FROM (SELECT t.k, t.v, MAX(u.v) AS n FROM t JOIN u ON t.k = u.k GROUP BY t.k, t.v)",
];

/// Steps from relations of `(k, v)` to another, which compose in any order. Where ties would decide, the rows are equal.
const STEPS: &[&str] = &[
    "SELECT k, v FROM $l l WHERE v <> 2 OR k = 'x'",
    "SELECT k, CAST(COUNT(*) AS INT) AS v FROM $l l GROUP BY k",
    "SELECT MAX(k) AS k, v FROM $l l GROUP BY v",
    "SELECT DISTINCT k, v FROM $l l",
    "SELECT l.k, r.v FROM $l l JOIN $r r ON l.k = r.k AND l.v > r.v",
    "SELECT l.k, r.v FROM $l l LEFT JOIN $r r ON l.k = r.k AND l.v > r.v",
    "SELECT l.k, r.v FROM $l l RIGHT JOIN $r r ON l.v = r.v AND l.k IS NOT DISTINCT FROM r.k",
    "SELECT r.k, l.v FROM $l l FULL JOIN $r r ON l.k = r.k AND l.v < r.v",
    "SELECT k, v FROM $l l WHERE EXISTS (SELECT 1 FROM $r r WHERE l.k = r.k AND l.v < r.v)",
    "SELECT k, v FROM $l l WHERE NOT EXISTS (SELECT 1 FROM $r r WHERE l.k = r.k AND l.v = r.v)",
    "SELECT k, v FROM $l l WHERE v NOT IN (SELECT v FROM $r r WHERE l.k = r.k)",
    "SELECT k, v FROM $l l UNION ALL SELECT k, v FROM $r r",
    "SELECT k, v FROM $l l INTERSECT SELECT k, v FROM $r r",
    "SELECT k, v FROM $l l EXCEPT SELECT k, v FROM $r r",
    "SELECT k, v FROM $l l INTERSECT ALL SELECT k, v FROM $r r",
    "SELECT k, v FROM $l l EXCEPT ALL SELECT k, v FROM $r r",
    "SELECT k, v FROM $l l QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY v DESC) = 1",
    "SELECT k, v FROM $l l QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY v NULLS LAST) <= 3",
    "SELECT k, CAST(n AS INT) + v AS v FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY v) AS n FROM $l l) WHERE n BETWEEN 2 AND 4",
    "SELECT k, CAST(n AS INT) AS v FROM (SELECT *, RANK() OVER (ORDER BY v DESC) AS n FROM $l l) WHERE n < 9",
    "SELECT k, v FROM $l l QUALIFY DENSE_RANK() OVER (PARTITION BY k ORDER BY -v) <= 2",
    "SELECT k, v FROM $l l ORDER BY v DESC, k LIMIT 6",
    "SELECT k, CAST(COUNT(v) OVER (PARTITION BY k ORDER BY v) + RANK() OVER (ORDER BY v DESC) AS INT) AS v FROM $l l",
    "SELECT k, COALESCE(LAG(v) OVER w, MAX(v) OVER (PARTITION BY k)) AS v FROM $l l WINDOW w AS (PARTITION BY k ORDER BY v)",
    "SELECT LEAD(k, 2, k) OVER w AS k, MIN(v) OVER (w ROWS 2 PRECEDING) AS v FROM $l l WINDOW w AS (ORDER BY v, k)",
];

/// `step` over random tables, or over random steps up to `depth` deep.
fn compose(step: &str, depth: usize, rng: &mut Rng) -> String {
    let mut relation = || match depth > 0 && rng.u8(..3) > 0 {
        true => format!("({})", compose(STEPS[rng.usize(..STEPS.len())], depth - 1, rng)),
        false => ["a", "b", "p", "t", "u"][rng.usize(..5)].to_owned(),
    };
    step.replace("$l", &relation()).replace("$r", &relation())
}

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
    answer_of(&format!("WITH {} {query}", tables.iter().map(table).collect::<Vec<_>>().join(", "))).await
}

/// How often each row is in the result of a query that ends.
pub async fn answer_of(text: &str) -> BTreeMap<String, i64> {
    let plan = plan(text, RuntimeMode::Batch).unwrap_or_else(|error| panic!("{text}: {error}"));
    let Plan::Ending(plan) = plan else { panic!("not a query that ends") };
    let physical = plan.physical().await.unwrap();
    let mut answer = BTreeMap::new();
    for row in collect(physical, plan.state.task_ctx()).await.unwrap().iter().flat_map(text_rows) {
        *answer.entry(row).or_default() += 1;
    }
    answer
}

#[tokio::test]
async fn a_folded_changelog_equals_the_batch_answer() {
    for (query, seed) in QUERIES.iter().flat_map(|query| (0..2).map(move |seed| (query, seed))) {
        check(query, seed).await;
    }
}

/// `PROPERTY_ROUNDS` asks for a longer run.
pub fn rounds() -> usize {
    std::env::var("PROPERTY_ROUNDS").map_or(4, |rounds| rounds.parse().unwrap())
}

#[tokio::test]
async fn so_do_random_compositions() {
    for (seed, step) in (0..).zip(STEPS.iter().cycle().take(rounds() * STEPS.len())) {
        let depth = seed as usize / STEPS.len() % 4;
        check(&compose(step, depth.saturating_sub(1), &mut Rng::with_seed(seed)), seed).await;
    }
}

async fn check(query: &str, seed: u64) {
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
