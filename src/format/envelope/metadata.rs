//! Columns that are filled from an envelope's members.

use arrow::array::{ArrayRef, AsArray, UInt32Array};
use arrow::compute::{cast, take};
use rillway_udfs::Type;

use crate::error::Result;
use crate::format::Usage;
use crate::format::json::read::{Column, Context};
use crate::format::json::syntax::Cursor;

pub struct Metadata {
    pub key: &'static str,
    /// A timestamp is sent as a count of its own unit.
    pub of: Type,
    /// The format's number for the member of the envelope that holds it.
    pub member: usize,
    /// The field of that member that holds it, unless the whole member does.
    pub field: Option<&'static str>,
}

/// Reads a member once for all the rows that it stands with, and for as long as later events repeat it.
pub struct MetadataColumn {
    pub metadata: Metadata,
    values: Column,
    value_count: usize,
    last_text: Vec<u8>,
    /// Each row's place in `values`.
    places: Vec<Option<u32>>,
}

impl MetadataColumn {
    pub fn new(metadata: Metadata) -> Self {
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
    pub fn push(&mut self, member: Option<&[u8]>, rows: usize, context: &mut Context) -> Result<()> {
        if let Some(text) = member.filter(|text| *text != self.last_text) {
            self.values.read(&mut Cursor::new(text), self.value_count, context)?;
            self.value_count += 1;
            text.clone_into(&mut self.last_text);
        }
        self.places.extend(std::iter::repeat_n(member.map(|_| self.value_count as u32 - 1), rows));
        Ok(())
    }

    pub fn truncate(&mut self, rows: usize) {
        self.places.truncate(rows);
        self.values.truncate(self.value_count);
    }

    pub fn finish(&mut self) -> Result<ArrayRef> {
        self.last_text.clear();
        let places: UInt32Array = self.places.drain(..).collect();
        let values = self.values.finish(std::mem::take(&mut self.value_count))?;
        let values = if self.metadata.field.is_some() { values.as_struct().column(0) } else { &values };
        Ok(take(&cast(values, &self.metadata.of.data_type())?, &places, None)?)
    }
}
