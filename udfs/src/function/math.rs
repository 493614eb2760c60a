//! Functions on numbers.

use std::f64::consts::{E, LN_2, PI};

use datafusion::error::Result;
use datafusion::logical_expr::{Expr, Operator, lit};

use super::Parameter::{Integer, Interval, Number};
use super::{Call, Function, function};
use crate::error::overflow;
use crate::kernel::or_null;
use crate::operator::Sign;
use crate::text::POWERS_OF_TEN;
use crate::types::Type;
use crate::value::decimal;

pub(super) const FUNCTIONS: &[Function] = &[
    function("ABS", &[Number], abs).about("The value without its sign."),
    function("ABS", &[Interval], abs),
    function("SIGN", &[Number], sign).about("-1, 0 or 1, in the number's type."),
    function("MOD", &[Number, Number], modulo).about("The remainder, with the sign of the first."),
    function("POWER", &[Number, Number], |call| of_two(call, power)).about("A power or a root, as a DOUBLE."),
    function("SQRT", &[Number], |call| of_one(call, |x| if x.is_infinite() { x.abs() } else { x.sqrt() + 0.0 })),
    function("EXP", &[Number], |call| of_one(call, f64::exp)),
    function("LN", &[Number], |call| of_one(call, f64::ln)).about("The natural logarithm."),
    function("LOG", &[Number], |call| of_one(call, f64::ln)),
    function("LOG", &[Number, Number], |call| of_two(call, |base, x| x.ln() / base.ln()))
        .about("A logarithm to another base, which comes first."),
    function("LOG2", &[Number], |call| of_one(call, |x| x.ln() / LN_2)),
    function("LOG10", &[Number], |call| of_one(call, f64::log10)),
    function("SIN", &[Number], |call| of_one(call, f64::sin)).about("Trigonometry, in radians."),
    function("COS", &[Number], |call| of_one(call, f64::cos)),
    function("TAN", &[Number], |call| of_one(call, f64::tan)),
    function("COT", &[Number], |call| of_one(call, |x| x.tan().recip())),
    function("ASIN", &[Number], |call| of_one(call, f64::asin)),
    function("ACOS", &[Number], |call| of_one(call, f64::acos)),
    function("ATAN", &[Number], |call| of_one(call, f64::atan)),
    function("ATAN2", &[Number, Number], |call| of_two(call, f64::atan2)),
    function("SINH", &[Number], |call| of_one(call, f64::sinh)).about("The hyperbolic functions."),
    function("COSH", &[Number], |call| of_one(call, f64::cosh)),
    function("TANH", &[Number], |call| of_one(call, f64::tanh)),
    function("DEGREES", &[Number], |call| of_one(call, f64::to_degrees)).about("An angle in the other unit."),
    function("RADIANS", &[Number], |call| of_one(call, f64::to_radians)),
    function("PI", &[], |_| Ok(lit(PI))).about("The constants. `PI` needs no brackets."),
    function("E", &[], |_| Ok(lit(E))),
    function("BIN", &[Integer], in_base::<1>)
        .about("The 64 bits of the number, in base 2 or 16, without leading zeros."),
    function("HEX", &[Integer], in_base::<4>),
];

pub(crate) fn abs(mut call: Call) -> Result<Expr> {
    let [value] = call.take();
    call.binder.change_sign(Sign::Drop, value)
}

fn modulo(mut call: Call) -> Result<Expr> {
    let [dividend, divisor] = call.take();
    call.binder.arithmetic(dividend, Operator::Modulo, divisor)
}

fn of_one(call: Call, compute: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Result<Expr> {
    call.cast_to(&Type::Double)?.returns_same(move |input| {
        let x = input[0].doubles();
        input.output().doubles(|row| compute(x(row)))
    })
}

fn of_two(call: Call, compute: impl Fn(f64, f64) -> f64 + Send + Sync + 'static) -> Result<Expr> {
    call.cast_to(&Type::Double)?.returns_same(move |input| {
        let (x, y) = (input[0].doubles(), input[1].doubles());
        input.output().doubles(|row| compute(x(row), y(row)))
    })
}

/// Unlike C's, Java's has no value for 1 to a power that is not finite.
fn power(base: f64, exponent: f64) -> f64 {
    match exponent {
        2.0 => base * base,
        _ if base.abs() == 1.0 && !exponent.is_finite() => f64::NAN,
        _ => base.powf(exponent),
    }
}

fn sign(call: Call) -> Result<Expr> {
    let of = call.types[0].clone();
    call.returns_same(move |input| match of {
        Type::Float | Type::Double => {
            let value = input[0].doubles();
            input.output().doubles(|row| if value(row) == 0.0 { value(row) } else { value(row).signum() })
        }
        Type::Decimal(precision, scale) => {
            let (value, one) = (input[0].unscaled(), POWERS_OF_TEN[usize::from(scale)]);
            let failed = |_| Err(overflow("the result of SIGN", &of).into());
            input.output().values(|row| decimal::within(value(row).signum() * one, precision), failed)
        }
        _ => {
            let value = input[0].integers();
            input.output().integers(|row| Some(value(row).signum()), or_null)
        }
    })
}

/// A digit has this many bits.
fn in_base<const BITS: u32>(call: Call) -> Result<Expr> {
    call.returns(Type::STRING, |input| {
        let value = input[0].integers();
        input.output().bytes(|row, out| {
            let bits = value(row) as u64;
            let digit = |place: u32| b"0123456789ABCDEF"[(bits >> (place * BITS)) as usize & ((1 << BITS) - 1)];
            out.extend((0..(bits | 1).ilog2() / BITS + 1).rev().map(digit));
            Ok(())
        })
    })
}
