use fastrand::Rng;
use rillway_udfs::Type;

use crate::error::Code;
use crate::format::DecodeRequest;
use crate::format::testing::{Columns, LENIENT, Reader, columns, encode, format, request};

fn table() -> Columns {
    columns(&[("id", Type::Int), ("s", Type::STRING)])
}

fn reader(options: &[(&str, &str)], primary_key: Option<Vec<usize>>) -> Reader {
    Reader::new("debezium-json", options, &DecodeRequest { primary_key, ..request(&table()) })
}

#[test]
fn members_come_in_any_order_wrapped_or_not() {
    let (old, new) = (r#"{"id":1,"s":"old"}"#, r#"{"id":2}"#);
    let operations = [
        ("c", vec![format!("+I {new}")]),
        ("r", vec![format!("+I {new}")]),
        ("u", vec![format!("-U {old}"), format!("+U {new}")]),
        ("d", vec![format!("-D {old}")]),
    ];
    let (rng, mut reader, mut expected) = (&mut Rng::with_seed(1), reader(LENIENT, None), Vec::new());
    for _ in 0..300 {
        let (op, rows) = rng.choice(&operations).unwrap();
        let mut members = [format!(r#""before":{old}"#), format!(r#""after":{new}"#), format!(r#""op":"{op}""#)];
        rng.shuffle(&mut members);
        let mut message = format!("{{{}}}", members.join(","));
        if rng.bool() {
            let schema = rng.choice(["{}", r#"{"type":"struct"}"#, "null"]).unwrap();
            let mut members = [format!(r#""schema":{schema}"#), format!(r#""payload":{message}"#)];
            rng.shuffle(&mut members);
            message = format!("{{{}}}", members.join(","));
        }
        reader.read_all(&[&message[..rng.usize(..message.len())], &message]);
        expected.extend_from_slice(rows);
    }
    assert_eq!(reader.rows(), expected);
}

#[test]
fn a_primary_key_stands_in_for_the_old_row() {
    let messages = [
        r#"{"before": null, "after": {"id": 1, "s": "a"}, "op": "u"}"#,
        r#"{"before": {"s": "a"}, "after": {"id": 1}, "op": "u"}"#,
        r#"{"before": {"id": 1}, "after": null, "op": "d"}"#,
    ];
    let mut keyed = reader(&[], Some(vec![0]));
    assert_eq!(keyed.read_all(&messages).rows(), [r#"+U {"id":1,"s":"a"}"#, r#"+U {"id":1}"#, r#"-D {"id":1}"#]);
    assert!(keyed.read(r#"{"before": {}, "op": "d"}"#).unwrap_err().message.contains("primary key"));
    assert!(reader(&[], None).read(messages[0]).unwrap_err().hint.as_ref().unwrap().contains("REPLICA IDENTITY"));
}

#[test]
fn bad_events_are_skipped_and_counted() {
    let messages = [
        r#"{"op": "u", "after": {"id": "x"}}"#,
        r#"{"op": "t"}"#,
        r#"{"op": "C", "after": {}}"#,
        r#"{"op": "c", "after": null}"#,
        r#"{"id": 3}"#,
        r#"{"op": "c", "before": {"id": "x"}, "after": {"id": "x"}}"#,
    ];
    let mut reader = reader(LENIENT, None);
    assert_eq!(reader.read_all(&messages).rows(), ["+I {}"]);
    assert_eq!(reader.dropped, (5, 1));
}

#[test]
fn what_would_leave_a_wrong_table_is_never_skipped() {
    let update = r#"{"op": "u", "before": {"id": 1}, "after": {"id": 1, "s": "__debezium_unavailable_value"}}"#;
    assert!(reader(LENIENT, None).read(update).unwrap_err().message.contains("placeholder"));
    let mut keyed = reader(LENIENT, Some(vec![0]));
    assert_eq!(keyed.read(update).unwrap(), 2);
    assert_eq!(keyed.read(r#"{"op": "c", "after": {"id": 2}} {"op": "t"}"#).unwrap_err().code, Code::Unsupported);
}

#[test]
fn logical_types_hold_for_their_own_message_only() {
    let time = |name: &str| format!(r#""name":"io.debezium.time.{name}""#);
    let decimal = r#""name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}"#.to_owned();
    let variable = r#""name":"io.debezium.data.VariableScaleDecimal""#.to_owned();
    let cases = [
        (Type::Timestamp(6), time("MicroTimestamp"), "-1500000", r#""1969-12-31 23:59:58.5""#),
        (Type::TimestampLtz(3), time("Timestamp"), "253402214400000", r#""9999-12-31 00:00:00Z""#),
        (Type::Timestamp(3), time("IsoTimestamp"), r#""2019-07-09T02:28:57Z""#, r#""2019-07-09 02:28:57""#),
        (Type::Date, time("Timestamp"), "1714979289120", r#""2024-05-06""#),
        (Type::Time(3), time("MicroTime"), "3600500000", r#""01:00:00.5""#),
        (Type::Decimal(24, 3), decimal.clone(), r#""Ap1Ctk52cUJEyw==""#, "123456789012345678901.230"),
        (Type::Double, decimal, r#""7H0=""#, "-49.95"),
        (Type::Decimal(5, 2), variable, r#"{"scale":1,"value":"AIA="}"#, "12.80"),
    ];
    for (of, logical, value, expected) in cases {
        let fields = format!(r#"[{{"field":"v","type":"array","items":{{{logical}}}}}]"#);
        let schema = format!(r#""schema":{{"fields":[{{"field":"after","fields":{fields}}}]}}"#);
        let event = format!(r#"{{"after":{{"v":[{value}]}},"op":"c"}}"#);
        let messages = [format!(r#"{{{schema},"payload":{event}}}"#), format!(r#"{{"payload":{event},{schema}}}"#)];
        let mut reader = Reader::new("debezium-json", &[], &request(&columns(&[("v", Type::array(of))])));
        assert_eq!(reader.read_all(&messages).rows(), vec![format!(r#"+I {{"v":[{expected}]}}"#); 2]);
        assert_eq!(reader.read(&event).unwrap_err().code, Code::BadData);
    }
}

#[test]
fn every_row_of_an_event_has_its_metadata() {
    let metadata = format("debezium-json", &[]).unwrap().metadata().into_iter().map(|(key, _)| key).collect();
    let mut reader = Reader::new("debezium-json", &[], &DecodeRequest { metadata, ..request(&[]) });
    let update = r#"{"schema": {"type": "struct"}, "payload":
        {"before": {}, "after": {}, "source": {"db": "d", "table": "t", "ts_ms": 1000}, "op": "u", "ts_ms": 7}}"#;
    let all = concat!(
        r#"{"schema":"{\"type\":\"struct\"}","ingestion-timestamp":"1970-01-01 00:00:00.007Z","#,
        r#""source.timestamp":"1970-01-01 00:00:01Z","source.database":"d","source.table":"t","#,
        r#""source.properties":{"db":"d","table":"t","ts_ms":"1000"}}"#
    );
    for _batch in 0..2 {
        reader.read(r#"{"op": "c", "after": {}, "ts_ms": 1, "source": {"db": "x", "ts_ms": "soon"}}"#).unwrap_err();
        let rows = reader.read_all(&[r#"{"op": "c", "after": {}}"#, update]).rows();
        assert_eq!(rows, ["+I {}".to_owned(), format!("-U {all}"), format!("+U {all}")]);
    }
}

#[test]
fn an_update_is_written_as_a_delete_and_a_create() {
    let changes = reader(&[], None).read_all(&[r#"{"before": {"id": 1}, "after": {"id": 2}, "op": "u"}"#]).finish();
    let write = |options: &[(&str, &str)]| encode(&*format("debezium-json", options).unwrap(), &table(), &changes);
    assert_eq!(
        write(&[]).unwrap(),
        [
            r#"{"before":{"id":1,"s":null},"after":null,"op":"d"}"#,
            r#"{"before":null,"after":{"id":2,"s":null},"op":"c"}"#
        ]
    );
    assert_eq!(write(&[("encode.ignore-null-fields", "true")]).unwrap()[0], r#"{"before":{"id":1},"op":"d"}"#);
    assert_eq!(write(&[("schema-include", "true")]).unwrap_err().code, Code::InvalidOption);
}
