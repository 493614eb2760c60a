//! What each operator emits.

use super::harness::Harness;
use crate::change::BATCH_ROWS;
use crate::error::Code;

#[test]
fn retracting_the_maximum_uncovers_the_next() {
    let mut query = Harness::new("SELECT k, MAX(v) FROM t GROUP BY k");
    query.epoch("t +I a 1 | t +I a 5").emits("+I a 5");
    query.restart(3);
    query.epoch("t -D a 5").emits("-U a 5 | +U a 1");
    query.epoch("t +I a 0").emits("");
    query.epoch("t -D a 1 | t -D a 0").emits("-D a 1");
    assert_eq!(query.state_rows(), 0);
}

#[test]
fn a_retraction_may_come_before_its_row() {
    let mut query = Harness::new("SELECT k, COUNT(*), SUM(v), MIN(v) FROM t GROUP BY k");
    query.epoch("t +I a 1 | t -D a 2").emits("");
    query.restart(2);
    query.epoch("t +I a 2").emits("+I a 1 1 1");
}

#[test]
fn a_sum_of_nulls_is_null_and_an_overflow_is_an_error() {
    let mut query = Harness::new("SELECT SUM(v), COUNT(v), AVG(v) FROM a");
    query.epoch("a +I x NULL").emits("+I NULL 0 NULL");
    query.epoch("a +I x 2147483647").emits("-U NULL 0 NULL | +U 2147483647 1 2147483647");
    assert_eq!(query.try_epoch("a +I x 1").err().unwrap().code, Code::Overflow);
}

#[test]
fn a_join_retracts_its_pairs_and_frees_their_rows() {
    let mut query = Harness::new("SELECT t.k, t.v, u.v FROM t JOIN u ON t.k = u.k AND t.v < u.v");
    query.epoch("t +I a 1 | t +I a 1 | t +I a 7 | t +I NULL 0").emits("");
    query.epoch("u +I a 5 | u +I NULL 5").emits("+I a 1 5 | +I a 1 5");
    query.restart(2);
    query.epoch("t -D a 1").emits("-D a 1 5");
    query.epoch("t -D a 1 | t -D a 7 | u -D a 5").emits("-D a 1 5");
    assert_eq!(query.state_rows(), 0);
}

#[test]
fn a_join_splits_a_large_fan_out() {
    let copies = BATCH_ROWS + 10;
    for table in ["a", "t"] {
        let mut query = Harness::new(&format!("SELECT COUNT(*) FROM {table} l JOIN b ON l.k = b.k"));
        query.epoch(&format!("{table} +I x 1|").repeat(copies)).emits("");
        query.epoch("b +I x 1 | b +I x 2").emits(&format!("+I {}", 2 * copies));
    }
}

#[test]
fn a_primary_key_absorbs_repeats_and_unseen_deletes() {
    let mut query = Harness::new("SELECT * FROM p");
    query.epoch("p +I a 1 | p +I a 1 | p -D b 9 | p -U c 1 | p +U c 2").emits("+I a 1 | +I c 2");
    query.restart(1);
    query.epoch("p +U a 3 | p -D c NULL").emits("-U a 1 | +U a 3 | -D c 2");
}

#[test]
fn a_limit_counts_across_a_restart() {
    let mut query = Harness::new("SELECT v FROM a LIMIT 2 OFFSET 1");
    query.epoch("a +I x 1 | a +I x 2").emits("+I 2");
    query.restart(4);
    query.epoch("a +I x 3 | a +I x 4").emits("+I 3");
}

#[test]
fn a_sink_key_shows_its_newest_row() {
    let mut query = Harness::new("INSERT INTO keyed SELECT * FROM t");
    query.epoch("t +I a 1 | t +I a 2 | t +I a 3").emits("+I a 3");
    query.restart(2);
    query.epoch("t -D a 2").emits("");
    query.epoch("t -D a 3").emits("-U a 3 | +U a 1");
    query.epoch("t -D a 1").emits("-D a 1");
    assert_eq!(query.state_rows(), 0);
}

#[test]
fn a_row_that_moves_between_join_keys_is_one_update_in_the_sink() {
    let mut query = Harness::new(
        "INSERT INTO keyed SELECT p.k, s.n FROM p JOIN (SELECT v, COUNT(*) AS n FROM a GROUP BY v) s ON p.v = s.v",
    );
    query.restart(4);
    query.epoch("a +I x 1 | a +I x 2 | a +I y 2 | p +I key 1").emits("+I key 1");
    query.epoch("p +U key 2").emits("-U key 1 | +U key 2");
}

#[test]
fn a_retraction_carries_the_time_that_its_row_got() {
    let mut query = Harness::new("SELECT k, CURRENT_TIMESTAMP FROM t");
    let added = query.epoch("t +I a 1").0.remove(0);
    std::thread::sleep(std::time::Duration::from_millis(3));
    query.restart(2);
    assert_ne!(query.epoch("t +I b 1").0.remove(0)[4..], added[4..]);
    query.epoch("t -D a 1").emits(&added.replace("+I", "-D"));
}
