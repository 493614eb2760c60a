use fastrand::Rng;
use rillway_udfs::Type;

use super::schema::Schema;
use crate::error::Code;
use crate::format::testing::{Columns, Reader, columns, format, request};

fn every_type() -> Columns {
    columns(&[
        ("flag", Type::Boolean),
        ("tiny", Type::TinyInt),
        ("big", Type::BigInt),
        ("f", Type::Float),
        ("d", Type::Double),
        ("amount", Type::Decimal(38, 2)),
        ("s", Type::STRING),
        ("bin", Type::BYTES),
        ("day", Type::Date),
        ("clock", Type::Time(3)),
        ("seconds", Type::Timestamp(0)),
        ("instant", Type::TimestampLtz(6)),
        ("lines", Type::array(Type::Row(columns(&[("n", Type::Int), ("tags", Type::map(Type::STRING, Type::Int))])))),
    ])
}

const ROWS: [&str; 3] = [
    r#"{"flag": true, "tiny": -8, "big": -9223372036854775808, "f": 0.1, "d": "NaN", "amount": -1.29, "s": "é川",
        "bin": "AAH/", "day": "1958-11-20", "clock": "07:08:09.120", "seconds": "1969-12-31 23:59:59",
        "instant": "2031-05-06 07:08:09.123456Z", "lines": [{"n": 1, "tags": {"a": 1, "b": null}}, null, {}]}"#,
    r#"{"amount": 999999999999999999999999999999999999.99, "s": "", "lines": []}"#,
    "{}",
];

fn messages() -> (crate::change::Changes, Vec<Vec<u8>>) {
    let rows = Reader::new("json", &[], &request(&every_type())).read_all(&ROWS).finish();
    let messages = format("avro", &[]).unwrap().encoder(&every_type()).unwrap().encode(&rows).unwrap();
    (rows, messages.iter().flatten().map(Vec::from).collect())
}

#[test]
fn what_is_written_reads_back_the_same() {
    let (rows, messages) = messages();
    assert_eq!(Reader::new("avro", &[], &request(&every_type())).read_all(&messages).finish().rows, rows.rows);
}

#[test]
fn a_damaged_message_is_read_or_leaves_nothing() {
    let ((rows, messages), random) = (messages(), &mut Rng::with_seed(1));
    let mut reader = Reader::new("avro", &[], &request(&every_type()));
    for _ in 0..5000 {
        let mut damaged = messages[random.usize(..2)].clone();
        for _ in 0..random.usize(1..3) {
            let at = random.usize(..damaged.len());
            damaged[at] = [0, 1, 2, 0xff, random.u8(..)][random.usize(..5)];
        }
        let kept = reader
            .read(&damaged)
            .unwrap_or_else(|error| if error.code == Code::BadData { 0 } else { panic!("{error}") });
        assert_eq!(reader.read_all(&messages).finish().rows.slice(kept, ROWS.len()), rows.rows);
    }
}

#[test]
fn a_schema_that_stands_for_a_vast_tree_is_refused() {
    let doubling = (1..40).map(|level| {
        let field = |name| format!(r#"{{"name": "{name}", "type": "r{}"}}"#, level - 1);
        format!(r#"{{"type": "record", "name": "r{level}", "fields": [{}, {}]}}"#, field("a"), field("b"))
    });
    let text = format!(r#"[{{"type": "record", "name": "r0", "fields": []}}, {}]"#, Vec::from_iter(doubling).join(","));
    assert!(Schema::parse(&text, &[]).unwrap_err().message.contains("more than 100000 types"));
}
