//! Kafka Connect's schema, whose logical types say how each field's values are spelled.

use hashbrown::HashMap;
use rillway_udfs::Type;

use crate::error::Result;
use crate::format::json::read::{Column, NANOS_PER_DAY, Row, Spelling, Values};
use crate::format::json::syntax::{Cursor, Node};

const MILLI: i64 = 1_000_000;
const MICRO: i64 = 1000;
const NANO: i64 = 1;

const LOGICAL_TYPES: [(&str, Spelling); 14] = [
    ("io.debezium.time.Date", Spelling::SinceEpoch(NANOS_PER_DAY)),
    ("io.debezium.time.Timestamp", Spelling::SinceEpoch(MILLI)),
    ("io.debezium.time.MicroTimestamp", Spelling::SinceEpoch(MICRO)),
    ("io.debezium.time.NanoTimestamp", Spelling::SinceEpoch(NANO)),
    ("io.debezium.time.Time", Spelling::SinceMidnight(MILLI)),
    ("io.debezium.time.MicroTime", Spelling::SinceMidnight(MICRO)),
    ("io.debezium.time.NanoTime", Spelling::SinceMidnight(NANO)),
    ("io.debezium.time.IsoDate", Spelling::TrailingZ),
    ("io.debezium.time.IsoTime", Spelling::TrailingZ),
    ("io.debezium.time.IsoTimestamp", Spelling::TrailingZ),
    ("io.debezium.data.VariableScaleDecimal", Spelling::ScaleAndValue),
    ("org.apache.kafka.connect.data.Date", Spelling::SinceEpoch(NANOS_PER_DAY)),
    ("org.apache.kafka.connect.data.Time", Spelling::SinceMidnight(MILLI)),
    ("org.apache.kafka.connect.data.Timestamp", Spelling::SinceEpoch(MILLI)),
];

/// Its spelling depends on a parameter.
const DECIMAL: &[u8] = b"org.apache.kafka.connect.data.Decimal";

/// The text of the schema that the columns follow, or nothing.
pub struct Schema(Vec<u8>);

impl Schema {
    pub fn absent(row: &mut Row) -> Self {
        follow_row(row, Node::default());
        Schema(Vec::new())
    }

    /// Reads a message's schema, and has `row` follow it. A repeat of the last one takes one comparison.
    pub fn read<'a>(&mut self, cursor: &mut Cursor<'a>, row: &mut Row) -> Result<&'a [u8]> {
        let is_object = cursor.peek() == b'{';
        let start = cursor.position();
        if !(is_object && self.0.starts_with(b"{") && cursor.eat(&self.0)) {
            let text = cursor.value()?;
            let fields = fields(Node(text));
            let image = [&b"after"[..], b"before"].into_iter().find_map(|image| fields.get(image));
            follow_row(row, image.copied().unwrap_or_default());
            text.clone_into(&mut self.0);
        }
        Ok(cursor.since(start))
    }

    /// Prepares `row` for a message that has no schema.
    pub fn forget(&mut self, row: &mut Row) {
        if !self.0.is_empty() {
            *self = Schema::absent(row);
        }
    }
}

/// The schemas of a struct's fields, by name.
fn fields(schema: Node) -> HashMap<Vec<u8>, Node> {
    let named = schema.get("fields").elements();
    named.filter_map(|field| Some((field.get("field").text(&mut Vec::new())?.to_vec(), field))).collect()
}

fn follow_row(row: &mut Row, schema: Node) {
    let fields = fields(schema);
    for (name, column) in row.names.iter().zip(&mut row.columns) {
        follow(column, fields.get(name.as_bytes()).copied().unwrap_or_default());
    }
}

fn follow(column: &mut Column, schema: Node) {
    match &mut column.values {
        Values::Fixed(values) => {
            // Debezium counts a date in days under every setting, so that unit needs no schema.
            let usual = if column.of == Type::Date { Spelling::SinceEpoch(NANOS_PER_DAY) } else { Spelling::Usual };
            values.spelling = spelling(schema).unwrap_or(usual);
        }
        Values::List(list) => follow(&mut list.elements, schema.get("items")),
        Values::Map(map) => follow(&mut map.values.elements, schema.get("values")),
        Values::Row(nested) => follow_row(&mut nested.row, schema),
        Values::Text(_) | Values::Binary(_) => {}
    }
}

fn spelling(schema: Node) -> Option<Spelling> {
    match schema.get("name").text(&mut Vec::new())? {
        DECIMAL => Some(Spelling::Base64Decimal { scale: schema.get("parameters").get("scale").integer()? }),
        name => logical_spelling(name),
    }
}

pub fn logical_spelling(name: &[u8]) -> Option<Spelling> {
    LOGICAL_TYPES.iter().find(|(known, _)| known.as_bytes() == name).map(|(_, spelling)| *spelling)
}
