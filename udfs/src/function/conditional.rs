//! Functions that choose among their arguments, and never fail on one that a row does not take.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, Operator};

use super::Parameter::{Any, Boolean};
use super::{Call, Function, function};
use crate::kernel::{Input, nested};

pub(super) const FUNCTIONS: &[Function] = &[
    function("COALESCE", &[Any], coalesce).repeating(),
    function("IFNULL", &[Any, Any], coalesce),
    function("IF", &[Boolean, Any, Any], if_else),
    function("NULLIF", &[Any, Any], null_if),
];

fn coalesce(call: Call) -> Result<Expr> {
    let (mut args, of) = call.binder.unify(call.name, call.args)?;
    // Fallbacks that cannot fail need no CASE, which would compute the first argument twice.
    if args[1..].iter().all(|arg| matches!(arg, Expr::Column(_) | Expr::Literal(..))) {
        return Call { args, ..call }.returns(of, first_valid);
    }
    let last = args.pop();
    let conditions = args.iter().cloned().map(Expr::is_not_null).collect();
    call.binder.choose(call.name, conditions, args, last)
}

fn first_valid(input: &Input) -> Result<ArrayRef> {
    if input[0].array.len() == input.rows && input[0].array.logical_null_count() == 0 {
        return Ok(Arc::clone(input[0].array));
    }
    let validities: Vec<_> = input.operands.iter().map(|operand| operand.validity()).collect();
    let first = |row| validities.iter().position(|is_valid| is_valid(row)).unwrap_or(0);
    nested::gather(&input.operands, (0..input.rows).map(|row| (first(row), row)))
}

fn if_else(mut call: Call) -> Result<Expr> {
    let [condition, then, otherwise] = call.take();
    call.binder.choose(call.name, vec![condition], vec![then], Some(otherwise))
}

fn null_if(mut call: Call) -> Result<Expr> {
    let [value, unwanted] = call.take();
    let is_unwanted = call.binder.compare(value.clone(), Operator::Eq, unwanted)?;
    call.binder.choose(call.name, vec![is_unwanted], vec![Expr::default()], Some(value))
}
