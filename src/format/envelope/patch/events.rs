//! The envelope of Canal and Maxwell, and the changes that each type of event makes.

use arrow::array::ArrayRef;

use super::{Patches, Producer};
use crate::change::Op;
use crate::error::{Code, Result};
use crate::format::DecodeRequest;
use crate::format::envelope::images::Images;
use crate::format::envelope::metadata::{Metadata, MetadataColumns};
use crate::format::json::read::{Context, Records};
use crate::format::json::syntax::{Cursor, Keys, Node, excerpt};
use crate::options::NamePattern;

const MEMBERS: [&str; 10] =
    ["data", "old", "type", "database", "table", "ts", "es", "sqlType", "pkNames", "primary_key_columns"];
const DATA: usize = 0;
const OLD: usize = 1;
const TYPE: usize = 2;
pub const DATABASE: usize = 3;
pub const TABLE: usize = 4;

impl Producer {
    pub fn metadata(&self) -> impl Iterator<Item = Metadata> {
        (self.metadata)().into_iter().filter_map(|(key, of, member)| {
            Some(Metadata { key, of, member: MEMBERS.iter().position(|own| *own == member)?, field: None })
        })
    }

    /// The rows' objects in `data` or `old`. `None` if the member is absent, or of another shape.
    fn rows<'a>(&self, member: Option<&'a [u8]>) -> Option<impl Iterator<Item = Node<'a>> + use<'a>> {
        let member = Node(member.filter(|text| text[0] == if self.has_several_rows { b'[' } else { b'{' })?);
        Some(member.elements().chain((!self.has_several_rows).then_some(member)))
    }
}

pub struct Events {
    producer: &'static Producer,
    filters: Vec<(usize, NamePattern)>,
    keys: Keys,
    images: Images,
    metadata: MetadataColumns,
}

impl Events {
    pub fn new(format: &Patches, request: &DecodeRequest) -> Result<Self> {
        Ok(Events {
            producer: format.producer,
            filters: format.filters.clone(),
            keys: Keys::new(MEMBERS),
            images: Images::new(request),
            metadata: MetadataColumns::new(request, format.producer.metadata())?,
        })
    }

    /// Turns the event's rows into changes.
    fn apply(&mut self, members: &[Option<&[u8]>], context: &mut Context) -> Result<()> {
        let producer = self.producer;
        let lacks = |what: &str| Code::BadData.with(format!("the {} event has no {what}", producer.name));
        let kind = members[TYPE].ok_or_else(|| lacks("\"type\""))?;
        let name = Node(kind).text(&mut context.scratch).unwrap_or_default();
        let op = match producer.types.iter().position(|known| known.as_bytes() == name) {
            Some(known) => [Op::Insert, Op::UpdateAfter, Op::Delete][known],
            None if producer.idle_types.iter().any(|idle| idle.as_bytes() == name) => return Ok(()),
            None => return Err(Code::BadData.with(format!("unknown {} event type {}", producer.name, excerpt(kind)))),
        };
        let mut olds = producer.rows(members[OLD]).into_iter().flatten();
        for row in producer.rows(members[DATA]).ok_or_else(|| lacks("rows in \"data\""))? {
            match (op == Op::UpdateAfter).then(|| olds.next()) {
                Some(Some(old)) => self.images.add(Op::UpdateBefore, &[row, old], context)?,
                Some(None) if !self.images.has_primary_key() => return Err(lacks("\"old\" values for an updated row")),
                _ => {}
            }
            self.images.add(op, &[row], context)?;
        }
        Ok(())
    }
}

impl Records for Events {
    /// The rows wait for the other members: those of a table that is filtered out need not fit the columns.
    fn read(&mut self, cursor: &mut Cursor, row: usize, context: &mut Context) -> Result<usize> {
        let (mut members, mut key) = ([None; MEMBERS.len()], self.keys.open(cursor)?);
        while self.keys.advance(cursor, &mut key)? {
            let text = cursor.value()?;
            members.get_mut(key).into_iter().for_each(|member| *member = Some(text));
        }
        for (member, pattern) in &self.filters {
            let name = Node(members[*member].unwrap_or_default()).text(&mut context.scratch).unwrap_or_default();
            if !pattern.matches(&String::from_utf8_lossy(name))? {
                return Ok(0);
            }
        }
        self.apply(&members, context)?;
        let rows = self.images.count() - row;
        self.metadata.push(&members, rows, context).map(|()| rows)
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
