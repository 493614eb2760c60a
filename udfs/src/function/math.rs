//! Functions on numbers.

use datafusion::error::Result;
use datafusion::logical_expr::{Expr, Operator, lit};

use super::Parameter::{Integer, Interval, Number};
use super::{Call, Function, function};
use crate::coercion::MAX_PRECISION;
use crate::error::overflow;
use crate::kernel::{integer_literal, or_null};
use crate::operator::Sign;
use crate::text::POWERS_OF_TEN;
use crate::types::Type;
use crate::value::decimal;

pub(super) const FUNCTIONS: &[Function] = &[
    function("ABS", &[Number], abs),
    function("ABS", &[Interval], abs),
    function("MOD", &[Number, Number], modulo),
    function("ROUND", &[Number, Integer], round).optional(1),
    function("FLOOR", &[Number], whole::<false>),
    function("CEIL", &[Number], whole::<true>),
    function("CEILING", &[Number], whole::<true>),
];

pub(crate) fn abs(mut call: Call) -> Result<Expr> {
    let [value] = call.take();
    call.binder.change_sign(Sign::Drop, value)
}

fn modulo(mut call: Call) -> Result<Expr> {
    let [dividend, divisor] = call.take();
    call.binder.arithmetic(dividend, Operator::Modulo, divisor)
}

/// The next whole number below or above. A DECIMAL keeps its precision.
pub(crate) fn whole<const UP: bool>(mut call: Call) -> Result<Expr> {
    match call.types[0].clone() {
        Type::Decimal(precision, scale @ 1..) => call.returns(Type::Decimal(precision, 0), move |input| {
            let (value, one) = (input[0].unscaled(), POWERS_OF_TEN[usize::from(scale)]);
            let whole = |row| value(row).div_euclid(one) + i128::from(UP && value(row) % one != 0);
            input.output().values(|row| Some(whole(row)), or_null)
        }),
        of if of.is_float() => call.returns(of, |input| {
            let value = input[0].doubles();
            input.output().doubles(|row| if UP { value(row).ceil() } else { value(row).floor() })
        }),
        _ => Ok(call.args.remove(0)),
    }
}

/// Rounds half away from zero. A DECIMAL loses the digits from its type, if their number is a constant.
pub(crate) fn round(mut call: Call) -> Result<Expr> {
    call.args.resize(2, lit(0));
    let (of, constant) = (call.types[0].clone(), integer_literal(&call.args[1]));
    let (scale, result) = match (of, constant) {
        (Type::Decimal(precision, scale), Some(digits)) if digits < scale.into() => {
            let kept = digits.max(0) as u8;
            (scale, Type::Decimal((precision - scale + kept + 1).min(MAX_PRECISION), kept))
        }
        (Type::Decimal(precision, scale), _) => (scale, Type::Decimal(precision, scale)),
        (of, _) => (0, of),
    };
    call.returns(result.clone(), move |input| {
        let digits = input[1].integers();
        let digits = |row| digits(row).clamp(-400, 400) as i32;
        if matches!(result, Type::Float | Type::Double) {
            let value = input[0].doubles();
            return input.output().doubles(|row| round_double(value(row), digits(row), result == Type::Float));
        }
        let (value, scale) = (input[0].unscaled(), i32::from(scale));
        let rounded = |row, to: u8| {
            let digits = digits(row).clamp(scale - 40, scale);
            decimal::shift(decimal::shift(value(row), digits - scale)?, i32::from(to) - digits)
        };
        let failed = |_| Err(overflow("the result of ROUND", &result).into());
        match result {
            Type::Decimal(precision, to) => {
                input.output().values(|row| decimal::within(rounded(row, to)?, precision), failed)
            }
            _ => input.output().integers(|row| rounded(row, 0)?.try_into().ok(), failed),
        }
    })
}

/// Rounds the number's shortest text, as Java does: 1.005 goes up, though the nearest double is below it.
fn round_double(value: f64, digits: i32, is_float: bool) -> f64 {
    let power = 10_f64.powi(digits);
    let scaled = value * power;
    if (0..16).contains(&digits) && scaled.abs() < 1e12 && !is_float && (scaled.abs().fract() - 0.5).abs() > 1e-3 {
        return scaled.round() / power + 0.0;
    }
    let text = if is_float { format!("{:e}", value as f32) } else { format!("{value:e}") };
    let exact = || {
        let (mantissa, exponent) = text.split_once('e')?;
        let scale =
            mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32) - exponent.parse::<i32>().ok()?;
        let dropped = (scale - digits).clamp(0, 30);
        let kept = decimal::shift(mantissa.replace('.', "").parse().ok()?, -dropped)?;
        format!("{kept}e{}", dropped - scale).parse().ok()
    };
    exact().unwrap_or(value)
}
