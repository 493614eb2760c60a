//! Functions that choose among their arguments. None fails on an argument that a row does not need.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, make_comparator};
use arrow::compute::SortOptions;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, Operator};

use super::Parameter::{Any, Boolean, Bytes, Integer, Text};
use super::{Call, Function, function};
use crate::error::mismatch;
use crate::kernel::{Input, Operand, nested};
use crate::operator::plannable;
use crate::types::Type;

pub(super) const FUNCTIONS: &[Function] = &[
    function("COALESCE", &[Any], coalesce).repeating().about("The first argument that is not NULL."),
    function("IFNULL", &[Any, Any], coalesce),
    function("IF", &[Boolean, Any, Any], if_else)
        .about("The second argument if the first is TRUE, and else the third."),
    function("NULLIF", &[Any, Any], null_if).about("NULL if the two are equal, and else the first."),
    function("GREATEST", &[Any], |call| extreme(call, Ordering::Greater))
        .repeating()
        .about("The largest or the smallest, or NULL if any is."),
    function("LEAST", &[Any], |call| extreme(call, Ordering::Less)).repeating(),
    function("ELT", &[Integer, Text], nth).repeating().about("The argument at that position after the first, or NULL."),
    function("ELT", &[Integer, Bytes], nth).repeating(),
    function("BETWEEN SYMMETRIC", &[Any, Any, Any], is_between)
        .written("any [NOT] BETWEEN SYMMETRIC any AND any")
        .about("As `BETWEEN`, with the bounds in either order."),
];

pub(crate) fn coalesce(call: Call) -> Result<Expr> {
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

pub(crate) fn null_if(mut call: Call) -> Result<Expr> {
    let [value, unwanted] = call.take();
    let is_unwanted = call.binder.compare(value.clone(), Operator::Eq, unwanted)?;
    call.binder.choose(call.name, vec![is_unwanted], vec![Expr::default()], Some(value))
}

fn nth(mut call: Call) -> Result<Expr> {
    let (choices, of) = call.binder.unify(call.name, call.args.split_off(1))?;
    call.args.extend(choices);
    call.returns(of, |input| {
        let (position, choices) = (input[0].integers(), &input.operands[1..]);
        let chosen = |row| (0..choices.len()).nth(usize::try_from(position(row)).ok()?.checked_sub(1)?);
        let values = nested::gather(choices, (0..input.rows).map(|row| (chosen(row).unwrap_or(0), row)))?;
        nested::with_nulls(&values, input.output_nulled_by(&[input[0]]).null_where(|row| chosen(row).is_none()).nulls())
    })
}

fn is_between(mut call: Call) -> Result<Expr> {
    let [value, first, second] = call.take();
    let rising = call.binder.operator(value.clone().between(first.clone(), second.clone()))?;
    plannable(rising.or(call.binder.operator(value.between(second, first))?))
}

/// The argument that is `wanted` to all others, or NULL if any is.
fn extreme(call: Call, wanted: Ordering) -> Result<Expr> {
    let (mut args, of) = call.binder.unify(call.name, call.args)?;
    let kernel = match of {
        Type::Null => return Ok(args.remove(0)),
        _ if of.is_nested() => return Err(mismatch(call.name, &call.types).into()),
        Type::Float | Type::Double => extreme_float,
        _ => extreme_value,
    };
    Call { args, ..call }.returns(of, move |input| kernel(input, wanted))
}

fn extreme_value(input: &Input, wanted: Ordering) -> Result<ArrayRef> {
    extreme_in_order(input, wanted, wanted.is_lt())
}

pub(crate) fn extreme_in_order(input: &Input, wanted: Ordering, nulls_first: bool) -> Result<ArrayRef> {
    let first = input[0];
    let better = |best: Operand, next: Operand| {
        let compare = make_comparator(next.array, best.array, SortOptions { descending: false, nulls_first })?;
        let cell = |row| (usize::from(compare(next.index(row), best.index(row)) == wanted), row);
        nested::gather(&[best, next], (0..input.rows).map(cell))
    };
    let [_, second, more @ ..] = &input.operands[..] else { return Ok(Arc::clone(first.array)) };
    more.iter().try_fold(better(first, *second)?, |best, next| better(Operand::column(&best), *next))
}

/// In Java's order, where -0 is below 0, and NaN of either sign is above all else.
fn extreme_float(input: &Input, wanted: Ordering) -> Result<ArrayRef> {
    let values: Vec<_> = input.operands.iter().map(|operand| operand.doubles()).collect();
    input.output().doubles(|row| {
        let values = values.iter().map(|value| if value(row).is_nan() { value(row).abs() } else { value(row) });
        values.reduce(|best, next| if next.total_cmp(&best) == wanted { next } else { best }).unwrap_or_default()
    })
}
