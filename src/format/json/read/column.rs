//! One column, of any type: its NULLs, its bad fields, and the choice of reader for its values.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, NullBufferBuilder, StringArray};
use rillway_udfs::Type;

use super::Context;
use super::buffer::Bytes;
use super::collection::{List, Map};
use super::fixed::Fixed;
use super::row::NestedRow;
use crate::error::{Code, Error, Result};
use crate::format::json::options::IGNORE_PARSE_ERRORS;
use crate::format::json::syntax::{Cursor, Number, excerpt, write_compact};
use crate::format::{Tolerated, Usage};
use crate::unchanged;

pub struct Column {
    pub values: Values,
    pub of: Type,
    /// The name in errors, such as `order.lines[].price`.
    pub(super) path: String,
    /// Whether a later step puts the real value in place of a placeholder.
    pub takes_placeholder: bool,
    /// How many rows `values` holds. All later rows are NULL so far.
    len: usize,
    /// Reaches only to the last NULL, so that a value costs nothing here.
    nulls: NullBufferBuilder,
}

pub enum Values {
    Fixed(Fixed),
    Text(Bytes),
    Binary(Bytes),
    List(Box<List>),
    Map(Box<Map>),
    Row(Box<NestedRow>),
}

impl Column {
    pub fn new(path: String, of: &Type, usage: &Usage) -> Self {
        let values = match of {
            Type::Char(_) | Type::VarChar(_) => Values::Text(Bytes::new()),
            Type::Binary(_) | Type::VarBinary(_) => Values::Binary(Bytes::new()),
            Type::Array(element) => Values::List(Box::new(List::new(&path, element))),
            Type::Map(_, value) => Values::Map(Box::new(Map::new(&path, value))),
            Type::Row(fields) => Values::Row(Box::new(NestedRow::new(&path, fields, usage))),
            _ => Values::Fixed(Fixed::new(of)),
        };
        Column { values, of: of.clone(), path, takes_placeholder: false, len: 0, nulls: NullBufferBuilder::new(0) }
    }

    /// Reads the value at the cursor into `row`, which becomes the last. After an error, the column must be truncated.
    #[inline(always)]
    pub fn read(&mut self, cursor: &mut Cursor, row: usize, context: &mut Context) -> Result<()> {
        if self.len > row {
            self.truncate(row);
        }
        let first = cursor.peek();
        if first == b'n' {
            return cursor.word(b"null");
        }
        if self.len < row {
            self.pad(row);
        }
        if !context.placeholders.is_empty() && self.is_at_unfilled_placeholder(cursor, context) {
            return Err(self.unavailable());
        }
        let start = cursor.position();
        let fits = match &mut self.values {
            Values::Fixed(values) => values.read(cursor, first, context)?,
            Values::Text(values) => read_text(values, cursor, first, context).map(|()| true)?,
            Values::Binary(values) if first == b'"' => read_base64(values, cursor, context)?,
            Values::List(list) if first == b'[' => list.read(cursor, context).map(|()| true)?,
            Values::Map(map) if first == b'{' => map.read(cursor, context).map(|()| true)?,
            Values::Row(nested) if first == b'{' => nested.row.read(cursor, row, context).map(|()| true)?,
            _ => cursor.value().map(|_| false)?,
        };
        if !fits {
            return self.reject(cursor.since(start), context);
        }
        self.len = row + 1;
        Ok(())
    }

    fn is_at_unfilled_placeholder(&self, cursor: &Cursor, context: &Context) -> bool {
        !self.takes_placeholder && context.placeholders.iter().any(|placeholder| cursor.is_at(placeholder))
    }

    /// Has `push` add the value of `row`, which is past the last. It returns whether it did.
    #[inline(always)]
    pub fn fill(&mut self, row: usize, push: impl FnOnce(&mut Values) -> Result<bool>) -> Result<bool> {
        if self.len < row {
            self.pad(row);
        }
        let fits = push(&mut self.values)?;
        self.len = row + usize::from(fits);
        Ok(fits)
    }

    #[cold]
    pub fn unavailable(&self) -> Error {
        unchanged::unknown(&self.path, "which only a primary key can fill in, and only in text, bytes or an array")
    }

    pub fn unfit(&self, value: &str) -> Error {
        Code::BadData.with(format!("cannot read {value} as {} for column {}", self.of, self.path))
    }

    /// Whether `row`, after which nothing has been read, is NULL.
    pub fn ends_in_null(&self, row: usize) -> bool {
        self.len <= row
    }

    /// Forgets all but the first `rows` rows, and whatever a failed read left behind.
    pub fn truncate(&mut self, rows: usize) {
        self.len = self.len.min(rows);
        self.nulls.truncate(self.len);
        self.resize_values();
        if let Values::Row(nested) = &mut self.values {
            nested.row.truncate(self.len);
        }
    }

    /// Takes an array of `rows` rows, and starts the next.
    pub fn finish(&mut self, rows: usize) -> Result<ArrayRef> {
        if self.len < rows {
            self.pad(rows);
        }
        self.nulls.append_n_non_nulls(rows - self.nulls.len());
        let nulls = self.nulls.finish();
        self.len = 0;
        match &mut self.values {
            Values::Fixed(values) => values.finish(rows, nulls),
            Values::Text(values) => {
                let (offsets, data) = values.finish()?;
                Ok(Arc::new(StringArray::try_new(offsets, data, nulls)?))
            }
            Values::Binary(values) => {
                let (offsets, data) = values.finish()?;
                Ok(Arc::new(BinaryArray::try_new(offsets, data, nulls)?))
            }
            Values::List(list) => list.finish(self.of.data_type(), nulls),
            Values::Map(map) => map.finish(self.of.data_type(), nulls),
            Values::Row(nested) => nested.finish(rows, nulls),
        }
    }

    /// Adds NULLs until there are `rows` rows.
    #[inline(never)]
    fn pad(&mut self, rows: usize) {
        self.nulls.append_n_non_nulls(self.len - self.nulls.len());
        self.nulls.append_n_nulls(rows - self.len);
        self.len = rows;
        self.resize_values();
    }

    fn resize_values(&mut self) {
        match &mut self.values {
            Values::Fixed(values) => values.resize(self.len),
            Values::Text(values) | Values::Binary(values) => values.resize(self.len),
            Values::List(list) => list.resize(self.len),
            Values::Map(map) => map.resize(self.len),
            // Its fields pad themselves.
            Values::Row(_) => {}
        }
    }

    #[cold]
    fn reject(&self, value: &[u8], context: &mut Context) -> Result<()> {
        let error = || self.unfit(&excerpt(value));
        if context.options.ignore_parse_errors {
            context.nulled_fields += 1;
            context.fault.get_or_insert_with(|| Tolerated::Nulled(error()));
            return Ok(());
        }
        Err(error().hint(context.options.advice("read such fields as NULL", &IGNORE_PARSE_ERRORS, "true")))
    }
}

#[inline(always)]
fn read_text(values: &mut Bytes, cursor: &mut Cursor, first: u8, context: &mut Context) -> Result<()> {
    if first == b'"' {
        cursor.string()?.append_to(&mut values.data);
    } else {
        spell_out(cursor, first, &mut values.data, context)?;
    }
    values.end_row();
    Ok(())
}

/// Any value can fill a STRING.
#[inline(never)]
fn spell_out(cursor: &mut Cursor, first: u8, out: &mut Vec<u8>, context: &mut Context) -> Result<()> {
    if matches!(first, b'{' | b'[') {
        write_compact(cursor, out, context.fractions, &mut context.scratch)?;
    } else if Number::starts_with(first) && !context.options.keep_number_text {
        cursor.number()?.write_respelled(out, context.fractions);
    } else {
        out.extend_from_slice(cursor.value()?);
    }
    Ok(())
}

#[inline(never)]
fn read_base64(values: &mut Bytes, cursor: &mut Cursor, context: &mut Context) -> Result<bool> {
    context.scratch.clear();
    cursor.string()?.append_to(&mut context.scratch);
    // MIME encoders break their lines.
    context.scratch.retain(|byte| *byte > b' ');
    Ok(values.push_base64(&context.scratch))
}
