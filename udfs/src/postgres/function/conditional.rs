//! Functions that choose among their arguments, or count them.

use std::cmp::Ordering;

use datafusion::error::Result;
use datafusion::logical_expr::Expr;

use super::Function;
use super::Parameter::{Any, Element};
use crate::function::conditional::{coalesce, extreme_in_order, null_if};
use crate::function::{Call, function};
use crate::kernel::or_null;
use crate::types::Type;

pub(super) const FUNCTIONS: &[Function] = &[
    function("coalesce", &[Element], coalesce).repeating(),
    function("nullif", &[Element, Element], null_if),
    function("greatest", &[Element], |call| extreme(call, Ordering::Greater)).repeating(),
    function("least", &[Element], |call| extreme(call, Ordering::Less)).repeating(),
    function("num_nulls", &[Any], |call| count(call, false)).repeating(),
    function("num_nonnulls", &[Any], |call| count(call, true)).repeating(),
];

/// NULL loses to any value.
fn extreme(call: Call, wanted: Ordering) -> Result<Expr> {
    let (args, of) = call.binder.unify(call.name, call.args)?;
    Call { args, ..call }.returns(of, move |input| extreme_in_order(input, wanted, wanted.is_gt()))
}

fn count(call: Call, are_valid: bool) -> Result<Expr> {
    call.returns(Type::Int, move |input| {
        let validities: Vec<_> = input.operands.iter().map(|operand| operand.validity()).collect();
        let count = |row| validities.iter().filter(|is_valid| is_valid(row) == are_valid).count();
        input.output_nulled_by(&[]).values(|row| Some(count(row) as i32), or_null)
    })
}
