//! Whole messages: their framing, their keys, and what a bad one does.

use rillway_udfs::Type;

use crate::error::Code;
use crate::format::Usage;
use crate::format::testing::{Columns, LENIENT, Reader, columns, format, request};

fn table() -> Columns {
    let row = Type::Row(columns(&[("a", Type::Int), ("list", Type::array(Type::Int))]));
    columns(&[("id", Type::Int), ("s", Type::STRING), ("r", row)])
}

fn reader(options: &[(&str, &str)]) -> Reader {
    Reader::new("json", options, &request(&table()))
}

#[test]
fn every_object_of_a_message_is_a_row() {
    let mut reader = reader(&[]);
    let messages = [
        ("", 0),
        ("[]", 0),
        (" [{}, {}] ", 2),
        ("{}\n{},{}\n[{}]", 4),
        ("{} trailing [words]", 1),
        ("\u{feff}{}", 1),
        ("\0\0\0\0\x07{}", 1),
    ];
    for (message, rows) in messages {
        assert_eq!(reader.read(message).unwrap(), rows, "{message}");
    }
    assert_eq!(reader.decode(None).unwrap(), 0);
    assert_eq!(reader.finish().len(), 9);
}

#[test]
fn the_last_of_equal_keys_wins() {
    let message = r#"{"id": 1, "s": "x", "r": {"a": 1}, "s": null, "r": {"list": [2]}, "i\u0064": 3}"#;
    assert_eq!(reader(&[]).read_all(&[message]).rows(), [r#"{"id":3,"r":{"list":[2]}}"#]);
}

#[test]
fn keys_beyond_those_remembered_are_skipped_too() {
    let others: String = (0..1100).map(|n| format!(r#""other{n}":{n},"#)).collect();
    let message = format!(r#"{{{others}"{}":0,"id":1}}"#, "long".repeat(100));
    assert_eq!(reader(&[]).read_all(&[&message, &message]).rows(), [r#"{"id":1}"#; 2]);
}

#[test]
fn a_failed_message_names_its_field_and_leaves_nothing() {
    let mut reader = reader(&[]);
    let error = reader.read(r#"[{"id": 1}, {"s": "x", "r": {"a": 1, "list": [1, "twelve"]}}]"#).unwrap_err();
    assert_eq!(error.message, r#"cannot read "twelve" as INT for column r.list[]"#);
    let hint = "to read such fields as NULL, set 'value.json.ignore-parse-errors' = 'true'";
    assert_eq!(error.hint.as_deref(), Some(hint));
    assert!(reader.read(format!(r#"{{"id": "{}"}}"#, "é".repeat(1000))).unwrap_err().message.len() < 200);
    assert!(reader.read(b"{\"s\": \"caf\xe9\"}").unwrap_err().message.contains("UTF-8"));
    assert_eq!(reader.read_all(&[r#"{"r": {"list": []}}"#]).rows(), [r#"{"r":{"list":[]}}"#]);
}

#[test]
fn what_is_skipped_or_nulled_is_counted() {
    let mut reader = reader(LENIENT);
    let messages = [r#"{"id": "x", "s": "kept"}"#, r#"{"id": "x", "s": "cut"#, "null", " ", r#"[{"id": 3}, 7, {}]"#];
    assert_eq!(reader.read_all(&messages).rows(), [r#"{"s":"kept"}"#, r#"{"id":3}"#]);
    assert_eq!(reader.dropped, (4, 1));
}

#[test]
fn what_is_not_read_cannot_fail() {
    let mut request = request(&table());
    request.projection = vec![(2, Usage::Fields([(0, Usage::Whole)].into()))];
    let mut reader = Reader::new("json", &[("fail-on-missing-field", "true")], &request);
    let messages = [r#"{"id": "x", "r": {"a": 1, "list": "x"}}"#, r#"{"r": {"a": null}}"#, r#"{"r": null}"#];
    assert_eq!(reader.read_all(&messages).rows(), [r#"{"r":{"a":1}}"#, r#"{"r":{}}"#, "{}"]);
    assert_eq!(reader.read(r#"{"r": {}}"#).unwrap_err().message, "the message has no field for column r.a");
}

#[test]
fn nesting_is_limited_whether_or_not_the_value_is_read() {
    for key in ["s", "id", "unknown"] {
        for (open, close) in [("[", "]"), (r#"{"k":"#, "}")] {
            let nested =
                |depth: usize| format!(r#"{{"{key}":{}1{}}}"#, open.repeat(depth - 1), close.repeat(depth - 1));
            assert_eq!(reader(LENIENT).read(nested(1000)).unwrap(), 1);
            assert_eq!(reader(LENIENT).read(nested(1001)).unwrap(), 0);
            assert_eq!(reader(&[]).read(nested(100_000)).unwrap_err().code, Code::LimitExceeded);
        }
    }
}

#[test]
fn contradictions_and_unfit_types_are_refused() {
    assert_eq!(format("json", &[("fail-on-missing-field", "true"), LENIENT[0]]).unwrap_err().code, Code::InvalidOption);
    let unfit = columns(&[("m", Type::array(Type::map(Type::Int, Type::STRING)))]);
    let error = format("json", &[]).unwrap().check(&unfit).unwrap_err();
    assert_eq!(error.message, "JSON cannot hold the type MAP<INT, STRING> of column m");
}
