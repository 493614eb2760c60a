//! Operators that wait for time agree with DataFusion too, when rows come out of order but never late, and when the
//! watermark moves in random steps between restores. Once the input ends, only unbounded operators have state left.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::harness::Harness;
use super::properties::{answer_of, rounds};

/// Each query, and the same in SQL that needs none of our operators. `s` has the multiples of 2 seconds as `ts`.
const QUERIES: &[(&str, &str)] = &[
    (
        "SELECT window_start, k, COUNT(*), SUM(v), MIN(v) FROM HOP(TABLE f, DESCRIPTOR(ts), 4s, 10s) GROUP BY window_start, window_end, k",
        "SELECT s.ts, k, COUNT(*), SUM(v), MIN(v) FROM f JOIN s ON MOD(n, 4) = 0 AND f.ts >= s.ts AND f.ts < s.ts + 10s GROUP BY s.ts, k",
    ),
    (
        "SELECT window_end, COUNT(DISTINCT v), MAX(k) FROM HOP(TABLE c, DESCRIPTOR(ts), 2s, 6s) GROUP BY window_start, window_end",
        "SELECT s.ts + 6s, COUNT(DISTINCT v), MAX(k) FROM c JOIN s ON c.ts >= s.ts AND c.ts < s.ts + 6s GROUP BY s.ts",
    ),
    (
        "SELECT window_end, k, AVG(v) FROM CUMULATE(TABLE f, DESCRIPTOR(ts), 2s, 8s) GROUP BY k, window_end, window_start",
        "SELECT s.ts + 2s, k, AVG(v) FROM f JOIN s ON f.ts < s.ts + 2s AND f.ts >= s.ts - MOD(n, 8) * 1s AND n >= 0 GROUP BY s.ts, k",
    ),
    (
        "SELECT k, SESSION_START(ts, 3s), SESSION_END(ts, 3s), SUM(v) FROM f GROUP BY k, SESSION(ts, 3s)",
        "SELECT k, MIN(ts), MAX(ts) + 3s, SUM(v) FROM (SESSIONS) GROUP BY k, number",
    ),
    (
        "SELECT k, v, window_start FROM SESSION(TABLE f PARTITION BY k, DESCRIPTOR(ts), 3s)",
        "SELECT k, v, MIN(ts) OVER (PARTITION BY k, number) FROM (SESSIONS)",
    ),
    (
        "SELECT e.v, h.v FROM e LEFT JOIN h FOR SYSTEM_TIME AS OF e.ts ON e.k = h.k",
        "SELECT v, found FROM (SELECT e.v, h.v AS found, ROW_NUMBER() OVER (PARTITION BY e.ts ORDER BY h.ts DESC) AS n \
         FROM e LEFT JOIN h ON e.k = h.k AND h.ts <= e.ts) WHERE n = 1",
    ),
    (
        "SELECT * FROM e MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES A.ts AS a, C.v + SUM(B.v) AS c \
         PATTERN (A B C) WITHIN 20s DEFINE B AS B.v >= A.v, C AS C.v < 3)",
        "SELECT k, ts, c + b FROM (SELECT *, LEAD(v) OVER w AS b, LEAD(v, 2) OVER w AS c, LEAD(ts, 2) OVER w AS done FROM e \
         WINDOW w AS (PARTITION BY k ORDER BY ts)) WHERE b >= v AND c < 3 AND done < ts + 20s",
    ),
    (
        "SELECT k, COUNT(DISTINCT v) OVER w, CARDINALITY(ARRAY_AGG(v) OVER w) FROM f WINDOW w AS (PARTITION BY k ORDER BY ts RANGE 5s PRECEDING)",
        "SELECT l.k, COUNT(DISTINCT r.v), COUNT(*) FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY ts) AS id FROM f) l JOIN f r \
         ON l.k IS NOT DISTINCT FROM r.k AND r.ts BETWEEN l.ts - 5s AND l.ts GROUP BY id, l.k",
    ),
    (
        "SELECT SUM(v) OVER w, MAX(v) OVER w, LAG(v, 2, v) OVER w, LEAD(k) OVER w FROM e WINDOW w AS (ORDER BY ts ROWS 3 PRECEDING)",
        "",
    ),
    ("SELECT k, v FROM e QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts) = 1", ""),
    (
        "SELECT * FROM e l JOIN (SELECT window_end AS w, MAX(v) AS v FROM TUMBLE(TABLE e, DESCRIPTOR(ts), 5s) GROUP BY window_start, window_end) r \
      ON l.v = r.v AND l.ts BETWEEN w - 5s AND w",
        "",
    ),
    (
        "SELECT l.ts, r.ts FROM e l FULL JOIN f r ON l.k = r.k AND r.ts > l.ts - 3s AND r.ts <= l.ts + 4s AND l.v <> r.v",
        "",
    ),
    ("SELECT l.ts, r.ts FROM e l RIGHT JOIN f r ON r.ts BETWEEN l.ts + 2s AND l.ts + 3s", ""),
];

const SESSIONS: &str = "SELECT *, SUM(is_first) OVER (PARTITION BY k ORDER BY ts) AS number FROM \
    (SELECT *, IF(LAG(ts) OVER (PARTITION BY k ORDER BY ts) + 3s >= ts, 0, 1) AS is_first FROM f)";

/// Steps from relations of `(k, v, ts)` to another, whose `ts` is a time attribute again.
const STEPS: &[&str] = &[
    "SELECT k, CAST(COUNT(*) AS INT) AS v, window_time AS ts FROM TUMBLE($l, DESCRIPTOR(ts), 4s, 1s) GROUP BY window_start, window_end, window_time, k",
    "SELECT k, MAX(v) AS v, HOP_ROWTIME(ts, 2s, 5s) AS ts FROM $l l GROUP BY k, HOP(ts, 2s, 5s)",
    "SELECT k, MIN(v) AS v, SESSION_ROWTIME(ts, 2s) AS ts FROM $l l GROUP BY SESSION(ts, 2s), k",
    "SELECT k, v, window_time AS ts FROM SESSION($l, DESCRIPTOR(ts), 1s)",
    "SELECT k, v, window_time AS ts FROM HOP($l, DESCRIPTOR(ts), 3s, 6s) \
     QUALIFY ROW_NUMBER() OVER (PARTITION BY window_start, window_end, k ORDER BY v DESC) <= 2",
    "SELECT l.k, r.v, l.window_time AS ts FROM TUMBLE($l, DESCRIPTOR(ts), 4s) l LEFT JOIN TUMBLE($r, DESCRIPTOR(ts), 4s) r \
     ON l.window_start = r.window_start AND l.window_end = r.window_end AND l.k = r.k AND l.v < r.v",
    "SELECT k, v, window_time AS ts FROM TUMBLE($l, DESCRIPTOR(ts), 4s) l WHERE EXISTS (SELECT 1 FROM TUMBLE($r, DESCRIPTOR(ts), 4s) r \
     WHERE l.window_start = r.window_start AND l.window_end = r.window_end AND l.k = r.k)",
    "SELECT l.k, r.v, r.ts FROM $l l JOIN $r r ON l.k = r.k AND r.ts BETWEEN l.ts - 2s AND l.ts + 1s",
    "SELECT l.k, r.v, l.ts FROM $l l LEFT JOIN $r r ON l.v = r.v AND r.ts > l.ts AND r.ts < l.ts + 3s",
    "SELECT k, CAST(COUNT(v) OVER (PARTITION BY k ORDER BY ts RANGE 4s PRECEDING) AS INT) AS v, ts FROM $l l",
    "SELECT k, CAST(RANK() OVER w + DENSE_RANK() OVER w AS INT) + MAX(v) OVER w AS v, ts FROM $l l WINDOW w AS (PARTITION BY k ORDER BY ts)",
    "SELECT * FROM $l MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts, v MEASURES CAST(COUNT(B.v) AS INT) AS v, MATCH_ROWTIME() AS ts \
     AFTER MATCH SKIP PAST LAST ROW PATTERN (A B{1,2}? C) DEFINE C AS C.v > A.v OR C.v IS NULL)",
    "SELECT k, v, ts FROM $l l WHERE v > 1 UNION ALL SELECT k, v, ts FROM $r r",
];

fn compose(step: &str, depth: usize, rng: &mut Rng) -> String {
    let mut relation = || match depth > 0 && rng.u8(..4) > 0 {
        true => format!("({})", compose(STEPS[rng.usize(..STEPS.len())], depth - 1, rng)),
        false => format!("(SELECT * FROM {})", ["e", "f"][rng.usize(..2)]),
    };
    step.replace("$l", &relation()).replace("$r", &relation())
}

/// `3s` is short for an interval.
pub fn spelt_out(query: &str) -> String {
    let query = query.replace("SESSIONS", SESSIONS);
    (1..=20).rev().fold(query, |query, n| query.replace(&format!(" {n}s"), &format!(" INTERVAL '{n}' SECOND")))
}

type Tables = BTreeMap<&'static str, Vec<(&'static str, &'static str, i64)>>;

/// In `e` and `h` no two rows have the same time.
fn random_epoch(tables: &mut Tables, watermark: i64, rng: &mut Rng) -> String {
    let mut changes = Vec::new();
    for (name, rows) in tables {
        for _ in 0..rng.usize(..5) {
            let key = ["x", "y", "z", "NULL"][rng.usize(..if *name == "h" { 2 } else { 4 })];
            let (value, time) = (["1", "2", "3", "4", "NULL"][rng.usize(..5)], watermark + rng.i64(1..9));
            let taken = rows.iter().position(|row| row.2 == time);
            if let ("c", Some(taken)) = (*name, taken) {
                let (key, value, time) = rows.swap_remove(taken);
                changes.push(format!("c -D {key} {value} {time}"));
            } else if taken.is_none() || *name == "f" {
                rows.push((key, value, time));
                changes.push(format!("{name} +I {key} {value} {time}"));
            }
        }
    }
    changes.join("|")
}

fn with_tables(query: &str, tables: &Tables) -> String {
    let time = "CAST(TO_TIMESTAMP_LTZ(n, 0) AS TIMESTAMP(3)) AS ts";
    let table = |(name, rows): (&&str, &Vec<(&str, &str, i64)>)| {
        let values: Vec<_> = rows
            .iter()
            .map(|(k, v, n)| format!("({}, {v}, {n})", format!("'{k}'").replace("'NULL'", "NULL")))
            .collect();
        format!(
            "{name} AS (SELECT CAST(k AS STRING) AS k, v, {time} FROM (VALUES {}) AS r (k, v, n)), ",
            values.join(", ")
        )
    };
    let steps: Vec<_> = (-10..50).map(|step| format!("({})", 2 * step)).collect();
    let steps = format!("s AS (SELECT n, {time} FROM (VALUES {}) AS r (n))", steps.join(", "));
    format!("WITH {}{steps} {query}", tables.iter().map(table).collect::<String>())
}

async fn check(query: &str, reference: &str, seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let mut tables: Tables = ["c", "e", "f", "h"].map(|name| (name, Vec::new())).into();
    let (mut stream, mut watermark) = (Harness::new(&spelt_out(query)), 0);
    stream.rng = Some(rng.fork());
    for _ in 0..25 {
        if rng.u8(..3) == 0 {
            assert_eq!(stream.late(), 0, "{query}, seed {seed}");
            stream.restart(rng.usize(1..=4));
        }
        let changes = random_epoch(&mut tables, watermark, &mut rng);
        watermark += rng.i64(0..4);
        let _ = stream.at(watermark).epoch(&changes);
    }
    let _ = stream.end();
    assert!(!stream.plan.updating, "{query}");
    assert_eq!(stream.table, answer_of(&with_tables(&spelt_out(reference), &tables)).await, "{query}, seed {seed}");
    let is_bounded = !stream.plan.explain().iter().any(|line| line.contains("without a bound"));
    assert!(!is_bounded || stream.state_rows() == 0, "{query}, seed {seed}");
}

#[tokio::test]
async fn each_operator_gives_the_answer_of_plain_sql() {
    for ((query, reference), seed) in
        QUERIES.iter().flat_map(|query| (0..rounds() as u64).map(move |seed| (query, seed)))
    {
        check(query, if reference.is_empty() { query } else { reference }, seed).await;
    }
}

#[tokio::test]
async fn random_compositions_give_the_answer_of_a_query_that_ends() {
    for (seed, step) in (0..).zip(STEPS.iter().cycle().take(rounds() * STEPS.len())) {
        let query = compose(step, seed as usize / STEPS.len() % 3, &mut Rng::with_seed(seed));
        check(&query, &query, seed).await;
    }
}
