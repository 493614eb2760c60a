//! Columns that are filled from an envelope's members.

use arrow::array::{ArrayRef, AsArray, UInt32Array};
use arrow::compute::{cast, take};
use rillway_udfs::Type;

use crate::error::{Code, Result};
use crate::format::json::read::{Column, Context};
use crate::format::json::syntax::Cursor;
use crate::format::{DecodeRequest, Usage};

#[derive(Clone)]
pub struct Metadata {
    pub key: &'static str,
    /// A timestamp is sent as a count of its own unit.
    pub of: Type,
    /// The format's number for the member of the envelope that holds it.
    pub member: usize,
    /// The field of that member that holds it, unless the whole member does.
    pub field: Option<&'static str>,
}

pub struct MetadataColumns(Vec<MetadataColumn>);

impl MetadataColumns {
    pub fn new(request: &DecodeRequest, known: impl Iterator<Item = Metadata>) -> Result<Self> {
        let known: Vec<_> = known.collect();
        let column = |key: &&str| {
            let found = known.iter().find(|metadata| metadata.key == *key).cloned().map(MetadataColumn::new);
            found.ok_or_else(|| Code::Internal.with(format!("the format has no metadata '{key}'")))
        };
        request.metadata.iter().map(column).collect::<Result<_>>().map(MetadataColumns)
    }

    /// Adds `rows` rows, from the texts of an event's members.
    pub fn push(&mut self, members: &[Option<&[u8]>], rows: usize, context: &mut Context) -> Result<()> {
        self.0.iter_mut().try_for_each(|column| column.push(members[column.metadata.member], rows, context))
    }

    pub fn truncate(&mut self, rows: usize) {
        self.0.iter_mut().for_each(|column| column.truncate(rows));
    }

    pub fn finish(&mut self) -> Result<Vec<ArrayRef>> {
        self.0.iter_mut().map(MetadataColumn::finish).collect()
    }
}

/// Reads a member once for all the rows that it stands with, and for as long as later events repeat it.
struct MetadataColumn {
    metadata: Metadata,
    values: Column,
    value_count: usize,
    last_text: Vec<u8>,
    /// Each row's place in `values`.
    places: Vec<Option<u32>>,
}

impl MetadataColumn {
    fn new(metadata: Metadata) -> Self {
        let mut sent = if matches!(metadata.of, Type::TimestampLtz(_)) { Type::BigInt } else { metadata.of.clone() };
        let mut path = metadata.key;
        if let Some(field) = metadata.field {
            sent = Type::Row(vec![(field.to_owned(), sent)]);
            path = path.split_once('.').map_or(path, |(member, _)| member);
        }
        let values = Column::new(path.to_owned(), &sent, &Usage::Whole);
        MetadataColumn { metadata, values, value_count: 0, last_text: Vec::new(), places: Vec::new() }
    }

    /// Adds `rows` rows, whose member has the given text.
    fn push(&mut self, member: Option<&[u8]>, rows: usize, context: &mut Context) -> Result<()> {
        if let Some(text) = member.filter(|text| *text != self.last_text) {
            self.values.read(&mut Cursor::new(text), self.value_count, context)?;
            self.value_count += 1;
            text.clone_into(&mut self.last_text);
        }
        self.places.extend(std::iter::repeat_n(member.map(|_| self.value_count as u32 - 1), rows));
        Ok(())
    }

    fn truncate(&mut self, rows: usize) {
        self.places.truncate(rows);
        self.values.truncate(self.value_count);
    }

    fn finish(&mut self) -> Result<ArrayRef> {
        self.last_text.clear();
        let places: UInt32Array = self.places.drain(..).collect();
        let values = self.values.finish(std::mem::take(&mut self.value_count))?;
        let values = if self.metadata.field.is_some() { values.as_struct().column(0) } else { &values };
        Ok(take(&cast(values, &self.metadata.of.data_type())?, &places, None)?)
    }
}
