//! `UNION ALL`: passes on the changes of every input.

use arrow::datatypes::SchemaRef;

use super::{Operator, Output};
use crate::change::{Changes, batch};
use crate::error::Result;

#[derive(Clone)]
pub struct Union {
    pub schema: SchemaRef,
}

impl Operator for Union {
    fn push(&mut self, _: usize, changes: Changes, out: &mut Output) -> Result<()> {
        out.push(Changes {
            rows: batch(&self.schema, changes.rows.columns().to_vec(), changes.len())?,
            ops: changes.ops,
        });
        Ok(())
    }
}
