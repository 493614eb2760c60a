//! Row images into changes.
//!
//! An envelope tends to name its operation last. So images are read into the columns as they come, and read again only
//! if they turn out to be the wrong ones, or in the wrong order.

use arrow::array::ArrayRef;

use crate::change::Op;
use crate::error::Result;
use crate::format::DecodeRequest;
use crate::format::json::read::{Context, Row, Values};
use crate::format::json::syntax::{Cursor, Node};
use crate::unchanged;

pub struct Images {
    pub row: Row,
    /// The primary key, among the columns of `row`.
    key: Option<Vec<usize>>,
    /// One for each settled row.
    ops: Vec<Op>,
    /// The rows from `ops.len()` to here hold the images of the current event.
    end: usize,
}

#[derive(Clone, Copy)]
pub struct Image<'a> {
    text: &'a [u8],
    row: usize,
    nulled_fields: u64,
    /// Whether part of the primary key is NULL.
    pub lacks_key: bool,
}

impl Images {
    pub fn new(request: &DecodeRequest) -> Self {
        let is_key = |key: &[usize], column: usize| key.contains(&request.projection[column].0);
        let key = request.primary_key.as_ref();
        let key = key.map(|key| (0..request.projection.len()).filter(|column| is_key(key, *column)).collect());
        Images { row: Row::requested(request), key, ops: Vec::new(), end: 0 }
    }

    pub fn has_primary_key(&self) -> bool {
        self.key.is_some()
    }

    /// Reads an image, or `null`.
    pub fn read<'a>(&mut self, cursor: &mut Cursor<'a>, context: &mut Context) -> Result<Option<Image<'a>>> {
        if cursor.peek() != b'{' {
            return if cursor.eat(b"null") { Ok(None) } else { Err(cursor.expected("a row's object or null")) };
        }
        let (start, row, nulled_before) = (cursor.position(), self.end, context.nulled_fields);
        self.row.read(cursor, row, context)?;
        self.end += 1;
        // Bad fields count only once the image is known to be wanted.
        let nulled_fields = std::mem::replace(&mut context.nulled_fields, nulled_before) - nulled_before;
        let lacks_key = self.key.iter().flatten().any(|column| self.row.columns[*column].ends_in_null(row));
        Ok(Some(Image { text: cursor.since(start), row, nulled_fields, lacks_key }))
    }

    /// Makes `changes` the current event's rows, and returns their number.
    pub fn settle<'a>(
        &mut self,
        changes: impl Iterator<Item = (Op, Image<'a>)>,
        context: &mut Context,
    ) -> Result<usize> {
        let before = self.ops.len();
        for (op, image) in changes {
            let row = self.ops.len();
            if image.row != row || row >= self.end {
                self.truncate(row);
                self.read(&mut Cursor::new(image.text), context)?;
            }
            self.ops.push(op);
            context.nulled_fields += image.nulled_fields;
        }
        if self.end > self.ops.len() {
            self.truncate(self.ops.len());
        }
        Ok(self.ops.len() - before)
    }

    /// Adds a change at once. Each of `layers` replaces values of those before it.
    pub fn add(&mut self, op: Op, layers: &[Node], context: &mut Context) -> Result<()> {
        self.push(op, |row, at| {
            layers.iter().map(|layer| Cursor::new(layer.0)).try_for_each(|mut cursor| match cursor.peek() {
                b'{' => row.read(&mut cursor, at, context),
                _ => Err(cursor.expected("a row's object")),
            })
        })
    }

    /// Adds a change, which `read` puts at the row that it is given.
    #[inline]
    pub fn push(&mut self, op: Op, read: impl FnOnce(&mut Row, usize) -> Result<()>) -> Result<()> {
        read(&mut self.row, self.end)?;
        self.ops.push(op);
        self.end += 1;
        Ok(())
    }

    /// Under a primary key, lets those placeholders pass that a later step can fill in.
    pub fn take_placeholders(&mut self) {
        let is_keyed = self.has_primary_key();
        for column in self.row.columns.iter_mut().filter(|own| is_keyed && unchanged::can_hold(&own.of.data_type())) {
            column.takes_placeholder = true;
            if let Values::List(list) = &mut column.values {
                list.elements.takes_placeholder = true;
            }
        }
    }

    pub fn count(&self) -> usize {
        self.ops.len()
    }

    pub fn truncate(&mut self, rows: usize) {
        self.row.truncate(rows);
        self.ops.truncate(rows);
        self.end = rows;
    }

    pub fn finish(&mut self, rows: usize) -> Result<(Vec<ArrayRef>, Vec<Op>)> {
        self.end = 0;
        let ops = std::mem::replace(&mut self.ops, Vec::with_capacity(rows));
        Ok((self.row.finish(rows)?, ops))
    }
}
