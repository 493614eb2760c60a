//! Decides whether an answer is the expected one.

use serde_json::{Number, Value, json};
use tokio_postgres::error::{DbError, SqlState};

use super::answer::{Answer, Failure, Row};
use super::case::Case;
use super::moment::Moment;
use super::recording::Expected;
use super::wire;

/// The error says why `got` is wrong.
pub fn judge(case: &Case, want: &Expected, got: Result<Answer, Failure>) -> Result<(), String> {
    match (want, got) {
        (_, Err(Failure::Broken(why))) => Err(why),
        (Expected::Refusal { must_say, .. }, Err(Failure::Refused(error))) => {
            judge_refusal(&error, must_say.as_ref().unwrap_or(&case.error))
        }
        (_, Err(Failure::Refused(error))) => Err(format!("refused: {error}")),
        (Expected::Refusal { error, .. }, Ok(got)) => {
            Err(format!("expected a refusal ({error}), got {}", json!(got.rows)))
        }
        (Expected::Messages { messages }, Ok(got)) => {
            match_rows(messages, got.rows, &[const { String::new() }; 3], false)
        }
        (Expected::Table { types, rows }, Ok(got)) => {
            let carried = got.types.iter().zip(types).all(|(got, want)| wire::carries(got, want));
            if !carried || got.types.len() != types.len() {
                return Err(format!("column types: expected {types:?}, got {:?}", got.types));
            }
            match_rows(rows, got.rows, types, case.ordered)
        }
    }
}

fn judge_refusal(error: &DbError, must_say: &str) -> Result<(), String> {
    if [SqlState::INTERNAL_ERROR, SqlState::FEATURE_NOT_SUPPORTED].contains(error.code()) {
        return Err(format!("expected a refusal of the input, got an internal error or a missing feature: {error}"));
    }
    let mut parts = [Some(error.message()), error.detail(), error.hint()].into_iter().flatten();
    if !parts.any(|part| part.to_lowercase().contains(&must_say.to_lowercase())) {
        return Err(format!("the error does not say {must_say:?}: {error}"));
    }
    Ok(())
}

fn match_rows(want: &[Row], mut unmatched: Vec<Row>, types: &[String], ordered: bool) -> Result<(), String> {
    for row in want {
        let is_twin = |other: &Row| row.iter().zip(other).zip(types).all(|((want, got), kind)| same(want, got, kind));
        match unmatched.iter().position(is_twin) {
            Some(index) if index == 0 || !ordered => _ = unmatched.remove(index),
            _ => return Err(format!("missing {}; unmatched {}", json!(row), json!(unmatched))),
        }
    }
    if unmatched.is_empty() { Ok(()) } else { Err(format!("extra {}", json!(unmatched))) }
}

/// `flink_type` is that of the whole column, also for a value nested in it.
fn same(want: &Value, got: &Value, flink_type: &str) -> bool {
    match (want, got) {
        (Value::Array(want), Value::Array(got)) => {
            want.len() == got.len() && want.iter().zip(got).all(|(want, got)| same(want, got, flink_type))
        }
        (Value::Object(want), Value::Object(got)) => {
            want.len() == got.len()
                && want.iter().all(|(key, want)| got.get(key).is_some_and(|got| same(want, got, flink_type)))
        }
        (Value::Number(want), Value::Number(got)) => same_number(want, got, flink_type),
        // A decimal inside jsonb.
        (Value::String(want), Value::Number(got)) if flink_type.contains("DECIMAL") => {
            !want.contains(['e', 'E']) && want.parse::<Number>().is_ok_and(|want| want.as_f64() == got.as_f64())
        }
        (Value::String(want), Value::String(got)) if flink_type.contains("TIME") => {
            match (Moment::parse(want), Moment::parse(got)) {
                (Some(want), Some(got)) => got == want || got == want.cut_to_microseconds(),
                _ => want == got,
            }
        }
        _ => want == got,
    }
}

fn same_number(want: &Number, got: &Number, flink_type: &str) -> bool {
    let [wanted, gotten] = [want, got].map(|number| number.as_f64().expect("a finite number"));
    if !want.is_f64() {
        want == got || (got.is_f64() && want.as_i128() == Some(gotten as i128) && gotten.fract() == 0.0)
    } else if flink_type.contains("FLOAT") {
        close(f64::from(wanted as f32), f64::from(gotten as f32), 1e-6)
    } else {
        close(wanted, gotten, 1e-12)
    }
}

fn close(a: f64, b: f64, tolerance: f64) -> bool {
    a == b || (a - b).abs() / a.abs().max(b.abs()) <= tolerance
}

#[test]
fn values_may_differ_in_spelling_only() {
    let examples = [
        ("TIME(9)", json!("07:08:09.123456789"), json!("07:08:09.123456"), json!("07:08:09.123")),
        ("TIME(3)", json!("07:08:09.500"), json!("07:08:09.5"), json!("7:08:09.5")),
        ("TIMESTAMP_LTZ", json!("2031-05-06T07:08Z"), json!("2031-05-06 01:38-05:30"), json!("2031-05-06 07:08")),
        ("DECIMAL(3, 2)", json!("1.50"), json!("1.50"), json!("1.5")),
        ("ROW<`d` DECIMAL(3, 2)>", json!({"d": "1.50"}), json!({"d": 1.5}), json!({"d": 1.5, "e": null})),
        ("BIGINT", json!(i64::MAX), json!(i64::MAX), json!(i64::MAX - 1)),
        ("FLOAT", json!(0.1), json!(0.100_000_001), json!(0.100_001)),
        ("DOUBLE", json!(2.0), json!(2), json!(2.000_000_001)),
    ];
    for (flink_type, want, right, wrong) in examples {
        assert!(same(&want, &right, flink_type), "{want} is {right}");
        assert!(!same(&want, &wrong, flink_type), "{want} is not {wrong}");
    }
}
