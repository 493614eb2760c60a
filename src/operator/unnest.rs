//! `UNNEST`: gives a row once for each element of one of its columns, with the element in that column's place.

use arrow::array::{Array, AsArray, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::SchemaRef;

use super::{Operator, Output};
use crate::change::{BATCH_ROWS, Changes, batch};
use crate::error::Result;

pub struct Unnest {
    schema: SchemaRef,
    list: usize,
    /// Whether a row without elements shows once, with NULL.
    keeps_empty: bool,
    open: Option<Changes>,
    /// How far the open batch has come: a row, and an element of it.
    next: (usize, usize),
}

impl Unnest {
    pub fn new(schema: &SchemaRef, list: usize, keeps_empty: bool) -> Self {
        Unnest { schema: schema.clone(), list, keeps_empty, open: None, next: (0, 0) }
    }
}

impl Operator for Unnest {
    fn push(&mut self, _: usize, changes: Changes, _: &mut Output) -> Result<()> {
        (self.open, self.next) = (Some(changes), (0, 0));
        Ok(())
    }

    fn resume(&mut self, out: &mut Output) -> Result<bool> {
        let (row, done) = &mut self.next;
        self.open.take_if(|changes| *row == changes.len());
        let Some(changes) = &self.open else { return Ok(false) };
        let lists = changes.rows.column(self.list).as_list::<i32>();
        let (mut rows, mut elements) = (Vec::new(), Vec::new());
        while *row < changes.len() && rows.len() < BATCH_ROWS {
            let length = if lists.is_valid(*row) { lists.value_length(*row) as usize } else { 0 };
            let (start, count) = (lists.value_offsets()[*row] as usize + *done, (length - *done).min(BATCH_ROWS));
            elements.extend((start..start + count).map(|element| Some(element as u32)));
            elements.extend((length == 0 && self.keeps_empty).then_some(None));
            rows.resize(elements.len(), *row as u32);
            (*row, *done) = if *done + count == length { (*row + 1, 0) } else { (*row, *done + count) };
        }
        let ops = changes.ops.as_ref().map(|ops| rows.iter().map(|row| ops[*row as usize]).collect());
        let (rows, elements) = (UInt32Array::from(rows), UInt32Array::from(elements));
        let columns = changes.rows.columns().iter().enumerate().map(|(at, column)| match at == self.list {
            true => take(lists.values(), &elements, None),
            false => take(column, &rows, None),
        });
        out.push(Changes { rows: batch(&self.schema, columns.collect::<Result<_, _>>()?, rows.len())?, ops });
        Ok(true)
    }
}
