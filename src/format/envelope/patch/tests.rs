use rillway_udfs::Type;

use crate::format::DecodeRequest;
use crate::format::testing::{LENIENT, Reader, columns, request};

fn table() -> DecodeRequest {
    request(&columns(&[("id", Type::Int), ("place", Type::Row(columns(&[("x", Type::Int), ("y", Type::Int)])))]))
}

#[test]
fn an_old_value_replaces_its_whole_column() {
    let event = r#"{"old": {"place": {"y": 1}}, "type": "update", "data": {"id": 7, "place": {"x": 2, "y": 3}}}"#;
    assert_eq!(
        Reader::new("maxwell-json", &[], &table()).read_all(&[event]).rows(),
        [r#"-U {"id":7,"place":{"y":1}}"#, r#"+U {"id":7,"place":{"x":2,"y":3}}"#]
    );
}

#[test]
fn an_update_without_old_values_needs_a_primary_key() {
    let event = r#"{"type": "UPDATE", "data": [{"id": 7}], "old": null}"#;
    let error = Reader::new("canal-json", &[], &table()).read(event).unwrap_err();
    assert_eq!(error.message, r#"the Canal event has no "old" values for an updated row"#);
    let keyed = DecodeRequest { primary_key: Some(vec![0]), ..table() };
    assert_eq!(Reader::new("canal-json", &[], &keyed).read_all(&[event]).rows(), [r#"+U {"id":7}"#]);
}

#[test]
fn a_bad_event_leaves_none_of_its_rows() {
    let mut reader = Reader::new("canal-json", LENIENT, &DecodeRequest { metadata: vec!["table"], ..table() });
    reader.read_all(&[
        r#"{"type": "INSERT", "data": [{"id": 1}, 2], "table": "a"}"#,
        r#"{"type": "INSERT", "data": {"id": 3}}"#,
        r#"{"type": "DELETE", "data": [{"id": 4}], "table": "b"}"#,
    ]);
    assert_eq!(reader.rows(), [r#"-D {"id":4,"table":"b"}"#]);
    assert_eq!(reader.dropped, (2, 0));
}
