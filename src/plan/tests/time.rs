//! When operators that wait for time emit, what they drop, and what they forget.

use super::harness::{Harness, plan};
use super::time_properties::spelt_out;
use crate::error::Code;
use crate::settings::RuntimeMode::Streaming;

fn stream(query: &str) -> Harness {
    Harness::new(&spelt_out(query))
}

#[test]
fn a_window_closes_once_and_stays_closed_after_a_restart() {
    let mut query =
        stream("SELECT window_end, SUM(v) FROM TUMBLE(TABLE e, DESCRIPTOR(ts), 10s) GROUP BY window_start, window_end");
    query.at(9).epoch("e +I a 1 3 | e +I a 2 12").emits("");
    query.at(10).epoch("e +I a 4 5").emits("+I 10 5");
    query.restart(3);
    query.epoch("e +I a 8 9").emits("");
    assert_eq!(query.late(), 1);
    query.end().emits("+I 20 2");
}

#[test]
fn overlapping_windows_keep_a_row_once_and_count_it_late_once() {
    let mut query = stream(
        "SELECT window_end, SUM(v) FROM HOP(TABLE e, DESCRIPTOR(ts), 1s, 20s) GROUP BY window_start, window_end",
    );
    query.epoch("e +I a 1 3").emits("");
    let for_one_row = query.state_rows();
    assert!(for_one_row < 5, "{for_one_row}");
    let _ = query.at(100).epoch("");
    query.epoch("e +I a 1 50").emits("");
    assert_eq!((query.late(), query.state_rows()), (1, 0));
}

#[test]
fn a_session_that_never_ends_holds_no_rows() {
    let mut query = stream("SELECT k, COUNT(*) FROM e GROUP BY k, SESSION(ts, 5s)");
    let sizes = (0..50).map(|second| {
        query.at(second).epoch(&format!("e +I a 1 {second}")).emits("");
        query.state_rows()
    });
    assert!(sizes.max() < Some(10));
    query.at(54).epoch("").emits("+I a 50");
}

#[test]
fn an_interval_join_pads_a_row_only_when_no_partner_can_come() {
    let mut query = stream("SELECT e.v, f.v FROM e LEFT JOIN f ON e.k = f.k AND f.ts BETWEEN e.ts AND e.ts + 5s");
    query.at(15).epoch("e +I a 1 10 | e +I b 2 10").emits("");
    query.epoch("f +I a 3 15").emits("+I 1 3");
    query.at(16).epoch("").emits("+I 2 NULL");
    assert_eq!(query.state_rows(), 0);
}

#[test]
fn a_temporal_join_forgets_versions_but_retracts_what_it_emitted() {
    let mut query = stream("SELECT c.v, h.v FROM c JOIN h FOR SYSTEM_TIME AS OF c.ts ON c.k = h.k");
    query.at(5).epoch("h +I a 10 1 | c +I a 1 4 | h +I a 20 6").emits("+I 1 10");
    query.at(9).epoch("h -D a 20 8").emits("");
    query.restart(2);
    query.epoch("c -D a 1 4").emits("-D 1 10");
    assert_eq!(query.state_rows(), 0);
}

#[test]
fn a_match_that_waits_behind_another_comes_when_that_runs_out_of_time() {
    let mut query = stream(
        "SELECT * FROM e MATCH_RECOGNIZE (ORDER BY ts MEASURES A.v AS a, C.v AS c PATTERN (A B*? C) WITHIN 10s DEFINE C AS C.v > A.v)",
    );
    query.at(4).epoch("e +I a 9 1 | e +I a 1 2 | e +I a 2 3").emits("");
    query.restart(2);
    query.at(11).epoch("").emits("+I 1 2");
    query.at(20).epoch("").emits("");
    assert_eq!(query.state_rows(), 0);
}

#[test]
fn a_group_that_has_had_no_row_for_its_time_to_live_starts_anew() {
    let mut query = stream("table.exec.state.ttl=10 s; SELECT k, SUM(v) FROM t GROUP BY k");
    query.at(0).epoch("t +I a 1 | t +I b 2").emits("+I a 1 | +I b 2");
    query.at(8).epoch("t +I b 2").emits("-U b 2 | +U b 4");
    query.restart(2);
    query.at(12).epoch("").emits("");
    query.epoch("t -D a 1").emits("");
    query.epoch("t +I a 5").emits("+I a 5");
    query.epoch("t +I b 1").emits("-U b 4 | +U b 5");
    query.at(30).epoch("").emits("");
    assert_eq!(query.state_rows(), 0);
}

#[test]
fn a_hint_gives_each_input_of_a_join_its_own_time_to_live() {
    let mut query = stream(
        "table.exec.state.ttl=1 s; SELECT /*+ STATE_TTL('l' = '10s', 'b' = '0') */ l.v, b.v FROM a l LEFT JOIN b ON l.k = b.k",
    );
    query.at(0).epoch("a +I x 1 | b +I y 2").emits("+I 1 NULL");
    query.at(5).epoch("a +I x 3").emits("+I 3 NULL");
    query.restart(2);
    query.at(12).epoch("").emits("");
    query.epoch("b +I x 4").emits("+I 3 4 | -D 3 NULL");
    query.at(1000).epoch("a +I y 5").emits("+I 5 2");
}

#[test]
fn a_key_that_keeps_coming_stays_in_the_state_further_on() {
    for right in ["(SELECT DISTINCT k FROM b)", "(SELECT k, MAX(v) FROM b GROUP BY k)", "p"] {
        for join in ["a.v FROM a JOIN $r r ON a.k = r.k", "v FROM a WHERE k IN (SELECT k FROM $r r)"] {
            let mut query = stream(&format!("table.exec.state.ttl=3 s; SELECT {}", join.replace("$r", right)));
            (0..10).for_each(|second| drop(query.at(second).epoch(&format!("a +I x {second} | b +I x 1 | p +I x 1"))));
            assert_eq!(query.table.len(), 10, "{join}, {right}");
        }
    }
}

#[test]
fn a_first_row_expires_though_duplicates_keep_coming() {
    let mut query =
        stream("table.exec.state.ttl=3 s; SELECT v FROM e QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts) = 1");
    (0..10).for_each(|second| drop(query.at(second).epoch(&format!("e +I x {second} {second}"))));
    assert_eq!(Vec::from_iter(query.table.keys()), ["0", "5"]);
}

#[test]
fn a_time_to_live_ends_every_kind_of_keyed_state() {
    let queries = [
        "SELECT * FROM p",
        "SELECT * FROM a QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY v) <= 2",
        "SELECT SUM(v) OVER w, LAG(v) OVER w FROM e WINDOW w AS (PARTITION BY k ORDER BY ts)",
        "SELECT SUM(v) OVER (PARTITION BY k ORDER BY v) FROM a",
        "INSERT INTO keyed SELECT k, COUNT(DISTINCT v) FROM a GROUP BY k, v",
    ];
    for text in queries {
        let mut query = stream(&format!("table.exec.state.ttl=5 s; {text}"));
        let _ = query.at(2).epoch("a +I x 1 | p +I x 1 | e +I x 1 1");
        assert!(query.state_rows() > 0, "{text}");
        query.restart(2);
        query.at(8).epoch("").emits("");
        assert_eq!(query.state_rows(), 0, "{text}");
    }
}

#[test]
fn explain_marks_the_state_that_grows() {
    let line =
        |query: &str, label: &str| stream(query).plan.explain().into_iter().find(|line| line.contains(label)).unwrap();
    assert!(
        line("SELECT k, COUNT(*) FROM e GROUP BY k", "Aggregate")
            .ends_with("[updating by k; state grows without a bound]")
    );
    assert!(
        line("table.exec.state.ttl=1 s; SELECT DISTINCT k FROM e", "Aggregate")
            .ends_with("[updating by k; state lives 1000 ms]")
    );
    assert!(!line("SELECT COUNT(*) FROM e GROUP BY TUMBLE(ts, 1s)", "Window aggregate").contains("state"));
    assert!(line("SELECT * FROM e l JOIN e r ON l.v = r.v + 1", ", shared").contains("Scan e"));
}

#[test]
fn misuses_of_time_are_named() {
    let cases = [
        (
            "SELECT * FROM TUMBLE((SELECT CAST(ts AS TIMESTAMP(3)) AS ts FROM e), DESCRIPTOR(ts), 1s)",
            "needs a time attribute",
        ),
        ("SELECT * FROM TUMBLE(TABLE e, DESCRIPTOR(ts))", "does not take these arguments"),
        ("SELECT * FROM TUMBLE(TABLE e, DESCRIPTOR(ts), INTERVAL '1' MONTH)", "constant intervals"),
        ("SELECT * FROM CUMULATE(TABLE e, DESCRIPTOR(ts), 2s, 5s)", "multiple"),
        ("SELECT TUMBLE_END(ts, 1s) FROM e", "same window in GROUP BY"),
        ("SELECT * FROM e JOIN f FOR SYSTEM_TIME AS OF e.ts ON e.k = f.k", "primary key"),
        ("SELECT * FROM e JOIN h FOR SYSTEM_TIME AS OF e.ts ON e.v = h.v", "equality with each column"),
        (
            "SELECT * FROM c MATCH_RECOGNIZE (ORDER BY ts MEASURES A.v AS v PATTERN (A) DEFINE A AS v > 1)",
            "only append",
        ),
        (
            "SELECT * FROM e MATCH_RECOGNIZE (ORDER BY ts MEASURES A.v AS v PATTERN (A*) DEFINE A AS v > 1)",
            "empty match",
        ),
        ("SELECT /*+ STATE_TTL('x' = '1d') */ COUNT(*) FROM e", "names x"),
    ];
    for (query, words) in cases {
        let error = plan(&spelt_out(query), Streaming).err().unwrap();
        assert!(error.code == Code::InvalidQuery && error.message.contains(words), "{query}: {error}");
    }
}
