//! An object's members into the columns of the same names.

use std::sync::Arc;

use arrow::array::{ArrayRef, StructArray, new_null_array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::Fields;
use rillway_udfs::Type;

use super::Context;
use super::column::Column;
use crate::error::{Code, Error, Result};
use crate::format::json::options::FAIL_ON_MISSING_FIELD;
use crate::format::json::syntax::{Cursor, Keys};
use crate::format::{DecodeRequest, Usage};

/// The columns that are read of a table, or of a ROW.
pub struct Row {
    keys: Keys,
    pub names: Vec<String>,
    pub columns: Vec<Column>,
    /// Which columns the current object has had a key for. Empty unless a missing key is an error.
    seen: Vec<bool>,
}

impl Row {
    pub fn requested(request: &DecodeRequest) -> Self {
        Row::new("", &request.columns, &request.projection)
    }

    fn new(prefix: &str, fields: &[(String, Type)], projection: &[(usize, Usage)]) -> Self {
        let read = projection.iter().map(|(position, usage)| {
            let (name, of) = &fields[*position];
            (name.clone(), Column::new(format!("{prefix}{name}"), of, usage))
        });
        let (names, columns): (Vec<_>, _) = read.unzip();
        Row { keys: Keys::new(names.iter().map(String::as_str)), names, columns, seen: Vec::new() }
    }

    /// Reads the object whose brace was just peeked at.
    #[inline(never)]
    pub fn read(&mut self, cursor: &mut Cursor, row: usize, context: &mut Context) -> Result<()> {
        if context.options.fail_on_missing_field {
            self.seen.clear();
            self.seen.resize(self.columns.len(), false);
        }
        let mut key = self.keys.open(cursor)?;
        while self.keys.advance(cursor, &mut key)? {
            match self.columns.get_mut(key) {
                Some(column) => column.read(cursor, row, context)?,
                None => cursor.skip_value()?,
            }
            if let Some(seen) = self.seen.get_mut(key) {
                *seen = true;
            }
        }
        match self.seen.iter().position(|seen| !seen) {
            Some(unseen) => Err(missing(&self.columns[unseen], context)),
            None => Ok(()),
        }
    }

    pub fn truncate(&mut self, rows: usize) {
        self.columns.iter_mut().for_each(|column| column.truncate(rows));
    }

    pub fn finish(&mut self, rows: usize) -> Result<Vec<ArrayRef>> {
        self.columns.iter_mut().map(|column| column.finish(rows)).collect()
    }
}

#[cold]
fn missing(column: &Column, context: &Context) -> Error {
    Code::BadData.with(format!("the message has no field for column {}", column.path)).hint(context.options.advice(
        "read such fields as NULL",
        &FAIL_ON_MISSING_FIELD,
        "false",
    ))
}

/// A ROW column, of whose fields only some may be read.
pub struct NestedRow {
    pub row: Row,
    fields: Fields,
    /// Where each column of `row` is among `fields`, ascending.
    positions: Vec<usize>,
}

impl NestedRow {
    pub fn new(path: &str, fields: &[(String, Type)], usage: &Usage) -> Self {
        let projection: Vec<_> = match usage {
            Usage::Whole => (0..fields.len()).map(|position| (position, Usage::Whole)).collect(),
            Usage::Fields(used) => used.clone().into_iter().collect(),
        };
        NestedRow {
            row: Row::new(&format!("{path}."), fields, &projection),
            fields: fields.iter().map(|(name, of)| of.field(name)).collect(),
            positions: projection.iter().map(|(position, _)| *position).collect(),
        }
    }

    pub fn finish(&mut self, rows: usize, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let read = self.row.finish(rows)?;
        let arrays = self.fields.iter().enumerate().map(|(position, field)| {
            let index = self.positions.binary_search(&position);
            index.map_or_else(|_| new_null_array(field.data_type(), rows), |index| read[index].clone())
        });
        Ok(Arc::new(StructArray::try_new_with_length(self.fields.clone(), arrays.collect(), nulls, rows)?))
    }
}
