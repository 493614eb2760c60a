//! Keeps the changes whose rows meet a condition.

use arrow::array::AsArray;
use datafusion::physical_expr::PhysicalExprRef;

use super::{Operator, Output, evaluate};
use crate::change::Changes;
use crate::error::Result;

#[derive(Clone)]
pub struct Filter {
    pub condition: PhysicalExprRef,
}

impl Operator for Filter {
    fn push(&mut self, _: usize, changes: Changes, out: &mut Output) -> Result<()> {
        out.push(changes.filter(evaluate(&self.condition, &changes.rows)?.as_boolean())?);
        Ok(())
    }
}
