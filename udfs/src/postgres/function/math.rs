//! Functions on numbers, and operators on the bits of integers.

use std::f64::consts::PI;

use datafusion::error::Result;
use datafusion::logical_expr::{Expr, Operator, binary_expr, lit};

use super::Function;
use super::Parameter::{Double, Integer, Number, Numeric};
use crate::coercion::MAX_PRECISION;
use crate::error::{Fault, FaultKind};
use crate::function::math::abs;
use crate::function::rounding::{round, whole};
use crate::function::{Call, function};
use crate::kernel::{Input, Notation, Operation, integer_literal, or_null};
use crate::text::{POWERS_OF_TEN, parse_decimal};
use crate::types::Type;
use crate::value::decimal;

/// An integer is as near to a double as to a `numeric`, and takes the form that comes first.
pub(super) const FUNCTIONS: &[Function] = &[
    function("abs", &[Number], abs),
    function("mod", &[Number, Number], modulo),
    function("div", &[Numeric, Numeric], quotient),
    function("round", &[Double], |call| of_one(call, |x| Ok(x.round_ties_even()))),
    function("round", &[Numeric, Integer], |call| to_digits(call, round::<false>)).optional(1),
    function("trunc", &[Double], |call| of_one(call, |x| Ok(x.trunc()))),
    function("trunc", &[Numeric, Integer], |call| to_digits(call, truncate)).optional(1),
    function("floor", &[Double], whole::<false>),
    function("floor", &[Numeric], whole::<false>),
    function("ceil", &[Double], whole::<true>),
    function("ceil", &[Numeric], whole::<true>),
    function("ceiling", &[Double], whole::<true>),
    function("ceiling", &[Numeric], whole::<true>),
    function("sign", &[Double], |call| of_one(call, |x| Ok(f64::from(i8::from(x > 0.0) - i8::from(x < 0.0))))),
    function("sign", &[Numeric], sign),
    function("sqrt", &[Double], |call| of_one(call, sqrt)),
    function("sqrt", &[Numeric], |call| approximate(call, 15, |call| of_one(call, sqrt))),
    function("cbrt", &[Double], |call| of_one(call, |x| Ok(x.cbrt()))),
    function("exp", &[Double], |call| of_one(call, exp)),
    function("exp", &[Numeric], |call| approximate(call, 16, |call| of_one(call, exp))),
    function("ln", &[Double], ln),
    function("ln", &[Numeric], |call| approximate(call, 16, ln)),
    function("log", &[Double], log),
    function("log", &[Numeric, Numeric], |call| approximate(call, 16, log)).optional(1),
    function("log10", &[Double], log),
    function("log10", &[Numeric], |call| approximate(call, 16, log)),
    function("power", &[Double, Double], |call| of_two(call, power)),
    function("power", &[Numeric, Numeric], exact_power),
    function("pow", &[Double, Double], |call| of_two(call, power)),
    function("pow", &[Numeric, Numeric], exact_power),
    function("^", &[Double, Double], |call| of_two(call, power)),
    function("^", &[Numeric, Numeric], exact_power),
    function("pi", &[], |_| Ok(lit(PI))),
    function("degrees", &[Double], |call| of_one(call, |x| Ok(x / (PI / 180.0)))),
    function("radians", &[Double], |call| of_one(call, |x| Ok(x.to_radians()))),
    function("sin", &[Double], |call| of_one(call, |x| defined(x, x.sin()))),
    function("cos", &[Double], |call| of_one(call, |x| defined(x, x.cos()))),
    function("tan", &[Double], |call| of_one(call, |x| defined(x, x.tan()))),
    function("cot", &[Double], |call| of_one(call, |x| defined(x, x.tan().recip()))),
    function("asin", &[Double], |call| of_one(call, |x| defined(x, x.asin()))),
    function("acos", &[Double], |call| of_one(call, |x| defined(x, x.acos()))),
    function("atan", &[Double], |call| of_one(call, |x| Ok(x.atan()))),
    function("atan2", &[Double, Double], |call| of_two(call, |y, x| Ok(y.atan2(x)))),
    function("sinh", &[Double], |call| of_one(call, |x| Ok(x.sinh()))),
    function("cosh", &[Double], |call| of_one(call, |x| Ok(x.cosh()))),
    function("tanh", &[Double], |call| of_one(call, |x| Ok(x.tanh()))),
    function("asinh", &[Double], |call| of_one(call, |x| Ok(x.asinh()))),
    function("acosh", &[Double], |call| of_one(call, |x| defined(x, x.acosh()))),
    function("atanh", &[Double], |call| of_one(call, |x| defined(x, x.atanh()))),
    function("width_bucket", &[Double, Double, Double, Integer], width_bucket),
    function("random", &[], random),
    function("gcd", &[Integer, Integer], |call| of_integers(call, |a, b| gcd(a, b).try_into().ok())),
    function("lcm", &[Integer, Integer], |call| of_integers(call, lcm)),
    function("&", &[Integer, Integer], |call| of_integers(call, |a, b| Some(a & b))),
    function("|", &[Integer, Integer], |call| of_integers(call, |a, b| Some(a | b))),
    function("#", &[Integer, Integer], |call| of_integers(call, |a, b| Some(a ^ b))),
    function("~", &[Integer], |call| of_integers(call, |a, _| Some(!a))),
    function("<<", &[Integer, Integer], shift::<true>),
    function(">>", &[Integer, Integer], shift::<false>),
];

type Answer = Result<f64, Fault>;

fn too_large<T>() -> Result<T> {
    Err(FaultKind::Overflow.with("value out of range: overflow").into())
}

fn of_one(call: Call, compute: fn(f64) -> Answer) -> Result<Expr> {
    call.returns(Type::Double, move |input| {
        let x = input[0].doubles();
        input.output().try_values(|row| Ok(Some(compute(x(row))?)))
    })
}

fn of_two(call: Call, compute: fn(f64, f64) -> Answer) -> Result<Expr> {
    call.returns(Type::Double, move |input| {
        let (x, y) = (input[0].doubles(), input[1].doubles());
        input.output().try_values(|row| Ok(Some(compute(x(row), y(row))?)))
    })
}

/// The result has the widest of the arguments' types.
fn of_integers(call: Call, compute: fn(i64, i64) -> Option<i64>) -> Result<Expr> {
    let of = call.types.iter().max().cloned().unwrap_or(Type::Int);
    call.returns(of, move |input| {
        let (a, b) = (input[0].integers(), input[input.operands.len() - 1].integers());
        input.output().integers(|row| compute(a(row), b(row)), |_| too_large())
    })
}

/// A `numeric` result that is computed as a double, and has its digits.
fn approximate(call: Call, scale: u8, of_doubles: fn(Call) -> Result<Expr>) -> Result<Expr> {
    let args = call.args.into_iter().map(|arg| call.binder.cast(arg, &Type::Double)).collect::<Result<_>>()?;
    let double = of_doubles(Call { args, ..call })?;
    let operation = Operation::new("numeric", Notation::Cast, Type::Decimal(MAX_PRECISION, scale), move |input| {
        let (value, mut buffer) = (input[0].doubles(), ryu::Buffer::new());
        let digits = |row| parse_decimal(buffer.format(value(row)).as_bytes(), MAX_PRECISION, scale).ok();
        input.output().values(digits, |_| too_large())
    });
    Ok(operation.apply(vec![double]))
}

fn scale_of(of: &Type) -> u8 {
    of.digits().map_or(0, |(_, scale)| scale)
}

fn modulo(mut call: Call) -> Result<Expr> {
    let [dividend, divisor] = call.take();
    call.binder.operator(binary_expr(dividend, Operator::Modulo, divisor))
}

fn quotient(call: Call) -> Result<Expr> {
    let digits = i32::from(scale_of(&call.types[1])) - i32::from(scale_of(&call.types[0]));
    call.returns(Type::Decimal(MAX_PRECISION, 0), move |input| {
        let (a, b) = (input[0].unscaled(), input[1].unscaled());
        let cut = |row| decimal::shift(a(row), digits.max(0))?.checked_div(decimal::shift(b(row), -digits.min(0))?);
        let failed = |row| match b(row) {
            0 => Err(FaultKind::DivisionByZero.with("division by zero").into()),
            _ => too_large(),
        };
        input.output().values(|row| decimal::within(cut(row)?, MAX_PRECISION), failed)
    })
}

/// A constant number of digits is the result's scale, even where the value has fewer.
fn to_digits(mut call: Call, cut: fn(Call) -> Result<Expr>) -> Result<Expr> {
    call.args.resize(2, lit(0));
    let (binder, (precision, scale)) = (call.binder, call.types[0].digits().unwrap_or_default());
    let Some(digits) = integer_literal(&call.args[1]) else { return cut(call) };
    let whole = precision - scale + u8::from(digits < scale.into());
    // A type with room for any number of whole digits seldom needs it, so some give way.
    let kept = digits.clamp(0, MAX_PRECISION.saturating_sub(whole).max(scale).max(6).into()) as u8;
    binder.cast(cut(call)?, &Type::Decimal((whole + kept).clamp(1, MAX_PRECISION), kept))
}

fn truncate(call: Call) -> Result<Expr> {
    let (of, scale) = (call.types[0].clone(), i64::from(scale_of(&call.types[0])));
    call.returns(of, move |input| {
        let (value, digits) = (input[0].unscaled(), input[1].integers());
        let step = |row| POWERS_OF_TEN[scale.saturating_sub(digits(row)).clamp(0, MAX_PRECISION.into()) as usize];
        input.output().values(|row| Some(value(row) - value(row) % step(row)), or_null)
    })
}

fn sign(call: Call) -> Result<Expr> {
    call.returns(Type::Decimal(1, 0), |input| {
        let value = input[0].unscaled();
        input.output().values(|row| Some(value(row).signum()), or_null)
    })
}

/// Refuses an argument for which the function has no value.
fn defined(argument: f64, result: f64) -> Answer {
    if result.is_nan() && !argument.is_nan() {
        Err(FaultKind::Overflow.with("input is out of range"))
    } else {
        Ok(result)
    }
}

/// Refuses a result that has run to infinity or to zero, unless `may` says that the arguments explain it.
fn representable(result: f64, may: bool) -> Answer {
    match result {
        0.0 if !may => Err(FaultKind::Overflow.with("value out of range: underflow")),
        _ if result.is_infinite() && !may => Err(FaultKind::Overflow.with("value out of range: overflow")),
        _ => Ok(result),
    }
}

fn sqrt(x: f64) -> Answer {
    if x < 0.0 {
        Err(FaultKind::InvalidPower.with("cannot take square root of a negative number"))
    } else {
        Ok(x.sqrt())
    }
}

fn exp(x: f64) -> Answer {
    representable(x.exp(), x.is_infinite())
}

fn positive(x: f64) -> Answer {
    match x {
        0.0 => Err(FaultKind::InvalidLogarithm.with("cannot take logarithm of zero")),
        ..0.0 => Err(FaultKind::InvalidLogarithm.with("cannot take logarithm of a negative number")),
        _ => Ok(x),
    }
}

fn ln(call: Call) -> Result<Expr> {
    of_one(call, |x| Ok(positive(x)?.ln()))
}

/// To the base 10, or to that of a first argument.
fn log(call: Call) -> Result<Expr> {
    if call.args.len() == 1 {
        return of_one(call, |x| Ok(positive(x)?.log10()));
    }
    of_two(call, |base, x| match (positive(base)?, positive(x)?) {
        (1.0, _) => Err(FaultKind::DivisionByZero.with("division by zero")),
        (2.0, x) => Ok(x.log2()),
        (base, x) => Ok(x.log10() / base.log10()),
    })
}

fn power(base: f64, exponent: f64) -> Answer {
    if base == 0.0 && exponent < 0.0 {
        return Err(FaultKind::InvalidPower.with("zero raised to a negative power is undefined"));
    }
    if base < 0.0 && exponent.fract().abs() > 0.0 {
        return Err(FaultKind::InvalidPower.with("a negative number raised to a non-integer power is complex"));
    }
    representable(base.powf(exponent), base == 0.0 || base.is_infinite() || exponent.is_infinite())
}

/// A small whole power is multiplied out, and any other computed as a double.
fn exact_power(call: Call) -> Result<Expr> {
    const SCALE: i32 = 16;
    let [base_scale, exponent_scale] = [0, 1].map(|position| scale_of(&call.types[position]));
    call.returns(Type::Decimal(MAX_PRECISION, SCALE as u8), move |input| {
        let (base, exponent) = (input[0].unscaled(), input[1].unscaled());
        let [base_one, exponent_one] = [base_scale, exponent_scale].map(|scale| POWERS_OF_TEN[usize::from(scale)]);
        input.output().try_values(|row| {
            let (base, exponent) = (base(row), exponent(row));
            let times = u8::try_from(exponent / exponent_one).ok().filter(|_| exponent % exponent_one == 0);
            let exact = times.and_then(|times| {
                decimal::shift(base.checked_pow(times.into())?, SCALE - i32::from(times) * i32::from(base_scale))
            });
            let double = power(base as f64 / base_one as f64, exponent as f64 / exponent_one as f64)?;
            let near = || parse_decimal(ryu::Buffer::new().format(double).as_bytes(), MAX_PRECISION, SCALE as u8).ok();
            let result = exact.or_else(near).and_then(|result| decimal::within(result, MAX_PRECISION));
            result.map_or_else(too_large, |result| Ok(Some(result)))
        })
    })
}

fn width_bucket(call: Call) -> Result<Expr> {
    call.returns(Type::Int, |input| {
        let ([value, first, last], count) = ([0, 1, 2].map(|position| input[position].doubles()), input[3].integers());
        let refuse = |why: &str| Err(FaultKind::InvalidBucket.with(why).into());
        input.output().try_values(|row| {
            let (value, first, last, count) = (value(row), first(row), last(row), count(row) as f64);
            match count * (value - first) / (last - first) {
                _ if count < 1.0 => refuse("count must be greater than zero"),
                _ if first == last => refuse("lower bound cannot equal upper bound"),
                _ if value.is_nan() || !(first - last).is_finite() => {
                    refuse("the bounds must be finite, and no value NaN")
                }
                // A value that is on an edge as a decimal may lie just below it as a double.
                before => {
                    let bucket = (before * (1.0 + 4.0 * f64::EPSILON)).floor().clamp(-1.0, count) + 1.0;
                    i32::try_from(bucket as i64).map_or_else(|_| too_large(), |bucket| Ok(Some(bucket)))
                }
            }
        })
    })
}

fn random(call: Call) -> Result<Expr> {
    let kernel = |input: &Input| input.output().doubles(|_| fastrand::f64());
    Ok(Operation::new(call.name, Notation::Function, Type::Double, kernel).volatile_by_row(Vec::new()))
}

fn gcd(a: i64, b: i64) -> u64 {
    let (mut a, mut b) = (a.unsigned_abs(), b.unsigned_abs());
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

fn lcm(a: i64, b: i64) -> Option<i64> {
    (a.unsigned_abs() / gcd(a, b).max(1)).checked_mul(b.unsigned_abs())?.try_into().ok()
}

/// Bits that leave the first argument's type are lost.
fn shift<const LEFT: bool>(call: Call) -> Result<Expr> {
    let of = call.types[0].clone().max(Type::SmallInt);
    let bits = of.data_type().primitive_width().unwrap_or(8) as u32 * 8;
    call.returns(of, move |input| {
        let (value, count) = (input[0].integers(), input[1].integers());
        let shifted = |row| {
            let count = count(row) as u32 % bits.max(32);
            Some(if LEFT { value(row) << count << (64 - bits) >> (64 - bits) } else { value(row) >> count })
        };
        input.output().integers(shifted, or_null)
    })
}
