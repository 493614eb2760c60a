//! `CURRENT_WATERMARK`: adds the watermark as a last column, which is NULL until there is one.

use arrow::array::{ArrayRef, new_null_array};
use arrow::datatypes::SchemaRef;

use super::window::timestamps;
use super::{Close, Operator, Output};
use crate::change::{Changes, batch};
use crate::error::Result;
use crate::state::{END, START};

pub struct Stamp {
    schema: SchemaRef,
    watermark: i64,
}

impl Stamp {
    pub fn new(schema: &SchemaRef) -> Self {
        Stamp { schema: schema.clone(), watermark: START }
    }
}

impl Operator for Stamp {
    fn push(&mut self, _: usize, changes: Changes, out: &mut Output) -> Result<()> {
        let of = self.schema.field(changes.rows.num_columns()).data_type();
        let stamp: ArrayRef = match self.watermark {
            START | END => new_null_array(of, changes.len()),
            watermark => timestamps(vec![watermark; changes.len()], of),
        };
        let columns = [changes.rows.columns(), &[stamp]].concat();
        out.push(Changes { rows: batch(&self.schema, columns, changes.len())?, ops: changes.ops });
        Ok(())
    }

    fn close_epoch(&mut self, close: &mut Close, _: &mut Output) -> Result<()> {
        self.watermark = close.time.watermark;
        Ok(())
    }
}
