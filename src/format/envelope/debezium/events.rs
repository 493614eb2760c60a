//! Debezium's envelope in JSON.

use std::sync::LazyLock;

use arrow::array::ArrayRef;
use base64::prelude::{BASE64_STANDARD, Engine};
use rillway_udfs::Type;

use super::effect::{Effect, effect};
use super::schema::Schema;
use crate::change::Op;
use crate::error::Result;
use crate::format::DecodeRequest;
use crate::format::envelope::images::{Image, Images};
use crate::format::envelope::metadata::{Metadata, MetadataColumns};
use crate::format::json::read::{Context, Records};
use crate::format::json::syntax::{Cursor, Keys, Node, Pattern};
use crate::unchanged;

const MEMBERS: [&str; 7] = ["before", "after", "op", "ts_ms", "source", "schema", "payload"];
const BEFORE: usize = 0;
const AFTER: usize = 1;
const OP: usize = 2;
const TS_MS: usize = 3;
const SOURCE: usize = 4;
const SCHEMA: usize = 5;
const PAYLOAD: usize = 6;

pub fn metadata() -> impl Iterator<Item = Metadata> {
    let declared = [
        ("schema", Type::STRING, SCHEMA, None),
        ("ingestion-timestamp", Type::TimestampLtz(3), TS_MS, None),
        ("source.timestamp", Type::TimestampLtz(3), SOURCE, Some("ts_ms")),
        ("source.database", Type::STRING, SOURCE, Some("db")),
        ("source.schema", Type::STRING, SOURCE, Some("schema")),
        ("source.table", Type::STRING, SOURCE, Some("table")),
        ("source.properties", Type::map(Type::STRING, Type::STRING), SOURCE, None),
    ];
    declared.into_iter().map(|(key, of, member, field)| Metadata { key, of, member, field })
}

/// What stands for a large value that an update left alone: in text, in bytes, and in an array of integers.
static PLACEHOLDERS: LazyLock<[Pattern; 3]> = LazyLock::new(|| {
    let text = unchanged::PLACEHOLDER;
    let integers = format!("{:?}", text.as_bytes()).replace(' ', "");
    [format!("\"{text}\""), format!("\"{}\"", BASE64_STANDARD.encode(text)), integers]
        .map(|json| Pattern::new(json.as_bytes()))
});

pub struct Events {
    /// For a message's own object, and for its payload.
    keys: [Keys; 2],
    schema: Schema,
    images: Images,
    metadata: MetadataColumns,
}

#[derive(Default)]
struct Event<'a> {
    before: Option<Image<'a>>,
    after: Option<Image<'a>>,
    /// The texts of the other members.
    members: [Option<&'a [u8]>; MEMBERS.len()],
}

impl Events {
    pub fn new(request: &DecodeRequest) -> Result<Self> {
        let (metadata, mut images) = (MetadataColumns::new(request, metadata())?, Images::new(request));
        images.take_placeholders();
        let schema = Schema::absent(&mut images.row);
        Ok(Events { keys: [Keys::new(MEMBERS), Keys::new(MEMBERS)], schema, images, metadata })
    }

    fn read_members<'a>(
        &mut self,
        cursor: &mut Cursor<'a>,
        in_payload: bool,
        event: &mut Event<'a>,
        context: &mut Context,
    ) -> Result<()> {
        let level = usize::from(in_payload);
        let mut key = self.keys[level].open(cursor)?;
        while self.keys[level].advance(cursor, &mut key)? {
            let has_schema = event.members[SCHEMA].is_some();
            match key {
                BEFORE | AFTER => {
                    if !has_schema {
                        self.schema.forget(&mut self.images.row);
                    }
                    // Under a primary key, only the key of an old row matters.
                    let is_whole = key == AFTER || !self.images.has_primary_key();
                    context.placeholders = if is_whole { &*PLACEHOLDERS } else { &[] };
                    let image = self.images.read(cursor, context);
                    context.placeholders = &[];
                    *(if key == AFTER { &mut event.after } else { &mut event.before }) = image?;
                }
                SCHEMA if !in_payload => event.members[key] = Some(self.schema.read(cursor, &mut self.images.row)?),
                PAYLOAD if !in_payload && has_schema && cursor.peek() == b'{' => {
                    self.read_members(cursor, true, event, context)?;
                }
                OP | TS_MS | SOURCE | PAYLOAD => event.members[key] = Some(cursor.value()?),
                _ => cursor.skip_value()?,
            }
        }
        Ok(())
    }

    /// Turns the event's images into changes, and returns their number.
    fn apply(&mut self, event: &Event, context: &mut Context) -> Result<usize> {
        let op = event.members[OP].map(Node).unwrap_or_default();
        let op = op.text(&mut context.scratch).unwrap_or(op.0);
        match effect(op, event.before.filter(|image| !image.lacks_key), event.after, self.images.has_primary_key())? {
            Effect::Changes(changes) => self.images.settle(changes.into_iter().flatten(), context),
            Effect::Truncate => {
                context.truncates = true;
                self.images.settle(std::iter::empty(), context)
            }
        }
    }
}

impl Records for Events {
    fn read(&mut self, cursor: &mut Cursor, _row: usize, context: &mut Context) -> Result<usize> {
        let mut event = Event::default();
        self.read_members(cursor, false, &mut event, context)?;
        // A payload that came first has waited for its schema.
        if let (Some(payload @ [b'{', ..]), None) = (event.members[PAYLOAD], event.members[OP]) {
            self.read_members(&mut Cursor::new(payload), true, &mut event, context)?;
        }
        let rows = self.apply(&event, context)?;
        self.metadata.push(&event.members, rows, context).map(|()| rows)
    }

    fn truncate(&mut self, rows: usize) {
        self.images.truncate(rows);
        self.metadata.truncate(rows);
    }

    fn finish(&mut self, rows: usize) -> Result<(Vec<ArrayRef>, Option<Vec<Op>>)> {
        let (columns, ops) = self.images.finish(rows)?;
        Ok(([columns, self.metadata.finish()?].concat(), Some(ops)))
    }
}
