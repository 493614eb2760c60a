//! Computes new columns from each row.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;
use datafusion::physical_expr::PhysicalExprRef;

use super::{Operator, Output};
use crate::change::{Changes, batch};
use crate::error::Result;

#[derive(Clone)]
pub struct Project {
    pub exprs: Vec<PhysicalExprRef>,
    pub schema: SchemaRef,
}

impl Operator for Project {
    fn push(&mut self, _: usize, changes: Changes, out: &mut Output) -> Result<()> {
        let columns = self.exprs.iter().map(|expr| evaluate(expr, &changes.rows)).collect::<Result<_>>()?;
        out.push(Changes { rows: batch(&self.schema, columns, changes.len())?, ops: changes.ops });
        Ok(())
    }
}

pub fn evaluate(expr: &PhysicalExprRef, rows: &RecordBatch) -> Result<ArrayRef> {
    Ok(expr.evaluate(rows)?.into_array(rows.num_rows())?)
}
