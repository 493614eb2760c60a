//! Computes a row's new columns.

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

impl Project {
    pub fn apply(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let columns = self.exprs.iter().map(|expr| evaluate(expr, rows)).collect::<Result<_>>()?;
        batch(&self.schema, columns, rows.num_rows())
    }
}

impl Operator for Project {
    fn push(&mut self, _: usize, changes: Changes, out: &mut Output) -> Result<()> {
        out.push(Changes { rows: self.apply(&changes.rows)?, ops: changes.ops });
        Ok(())
    }
}

pub fn evaluate(expr: &PhysicalExprRef, rows: &RecordBatch) -> Result<ArrayRef> {
    Ok(expr.evaluate(rows)?.into_array(rows.num_rows())?)
}
