//! The exact text that is written.

use std::sync::Arc;

use arrow::array::{Int32Array, StringArray};
use arrow::buffer::OffsetBuffer;
use rillway_udfs::Type;

use crate::change::Changes;
use crate::format::testing::{Reader, columns, encode, format, request};

fn rewritten(options: &[(&str, &str)], of: Type, value: &str) -> String {
    let columns = columns(&[("v", of)]);
    let changes = Reader::new("json", &[], &request(&columns)).read_all(&[format!(r#"{{"v":{value}}}"#)]).finish();
    let message = encode(&*format("json", options).unwrap(), &columns, &changes).unwrap().concat();
    message.strip_prefix(r#"{"v":"#).unwrap().strip_suffix('}').unwrap().to_owned()
}

#[test]
fn decimals_lose_their_trailing_zeros() {
    let written = rewritten(&[], Type::array(Type::Decimal(38, 12)), "[100, -1250, 0, 7, 12.5, 0.25, 1e-6, -12e-8]");
    assert_eq!(written, "[1E+2,-1.25E+3,0,7,12.5,0.25,0.000001,-1.2E-7]");
}

#[test]
fn the_iso_standard_puts_a_t_between_date_and_time() {
    let options = [("timestamp-format.standard", "ISO-8601")];
    assert_eq!(
        rewritten(&options, Type::TimestampLtz(6), r#""2031-05-06 07:08:00.120Z""#),
        r#""2031-05-06T07:08:00.12Z""#
    );
}

#[test]
fn null_fields_are_written_unless_ignored() {
    let of = Type::Row(columns(&[("a \"b\"", Type::Int), ("m", Type::map(Type::STRING, Type::Int))]));
    let value = r#"{"m":{"k":null}}"#;
    assert_eq!(rewritten(&[], of.clone(), value), r#"{"a \"b\"":null,"m":{"k":null}}"#);
    assert_eq!(rewritten(&[("encode.ignore-null-fields", "true")], of, value), value);
}

#[test]
fn null_map_keys_follow_the_mode() {
    let columns = columns(&[("m", Type::map(Type::STRING, Type::Int))]);
    let (keys, values) = (Arc::new(StringArray::from(vec![None, Some("k")])), Arc::new(Int32Array::from(vec![1, 2])));
    let map = rillway_udfs::map::build(&columns[0].1.data_type(), OffsetBuffer::from_lengths([2]), keys, values, None);
    let changes = Changes::inserts(arrow::array::RecordBatch::try_from_iter([("m", map.unwrap())]).unwrap());
    let write = |options: &[(&str, &str)]| encode(&*format("json", options).unwrap(), &columns, &changes);

    assert!(write(&[]).unwrap_err().hint.as_ref().unwrap().contains("value.json.map-null-key.mode"));
    assert_eq!(write(&[("map-null-key.mode", "DROP")]).unwrap(), [r#"{"m":{"k":2}}"#]);
    assert_eq!(write(&[("map-null-key.mode", "literal")]).unwrap(), [r#"{"m":{"null":1,"k":2}}"#]);
}
