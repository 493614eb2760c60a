//! Row images into changes.
//!
//! An envelope tends to name its operation last. So images are read into the columns as they come, and read again only
//! if they turn out to be the wrong ones, or in the wrong order.

use arrow::array::ArrayRef;

use crate::change::Op;
use crate::error::Result;
use crate::format::DecodeRequest;
use crate::format::json::read::{Context, Row};
use crate::format::json::syntax::{Cursor, Node};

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
    pub fn settle(&mut self, changes: &[(Op, Image)], context: &mut Context) -> Result<usize> {
        for (op, image) in changes {
            let row = self.ops.len();
            if image.row != row || row >= self.end {
                self.truncate(row);
                self.read(&mut Cursor::new(image.text), context)?;
            }
            self.ops.push(*op);
            context.nulled_fields += image.nulled_fields;
        }
        if self.end > self.ops.len() {
            self.truncate(self.ops.len());
        }
        Ok(changes.len())
    }

    /// Adds a change at once. Each of `layers` replaces values of those before it.
    pub fn add(&mut self, op: Op, layers: &[Node], context: &mut Context) -> Result<()> {
        for layer in layers {
            let cursor = &mut Cursor::new(layer.0);
            if cursor.peek() != b'{' {
                return Err(cursor.expected("a row's object"));
            }
            self.row.read(cursor, self.end, context)?;
        }
        self.ops.push(op);
        self.end += 1;
        Ok(())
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
