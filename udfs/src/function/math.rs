//! Functions on numbers.

use datafusion::error::Result;
use datafusion::logical_expr::{Expr, Operator};

use super::Parameter::{Interval, Number};
use super::{Call, Function, function};
use crate::operator::Sign;

pub(super) const FUNCTIONS: &[Function] =
    &[function("ABS", &[Number], abs), function("ABS", &[Interval], abs), function("MOD", &[Number, Number], modulo)];

fn abs(mut call: Call) -> Result<Expr> {
    let [value] = call.take();
    call.binder.change_sign(Sign::Drop, value)
}

fn modulo(mut call: Call) -> Result<Expr> {
    let [dividend, divisor] = call.take();
    call.binder.arithmetic(dividend, Operator::Modulo, divisor)
}
