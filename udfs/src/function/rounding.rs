//! Functions that drop digits.

use std::io::Write;

use datafusion::error::Result;
use datafusion::logical_expr::{Expr, lit};

use super::Parameter::{Integer, Number};
use super::{Call, Function, function};
use crate::coercion::MAX_PRECISION;
use crate::error::overflow;
use crate::kernel::{integer_literal, or_null};
use crate::text::{POWERS_OF_TEN, parse_double, shortest_digits};
use crate::types::Type;
use crate::value::decimal;

pub(super) const FUNCTIONS: &[Function] = &[
    function("ROUND", &[Number, Integer], round::<false>)
        .optional(1)
        .about("The number to that many places, with a half going away from zero."),
    function("TRUNCATE", &[Number, Integer], round::<true>)
        .optional(1)
        .about("The number, cut off after that many places."),
    function("FLOOR", &[Number], whole::<false>).about("The next whole number below or above."),
    function("CEIL", &[Number], whole::<true>),
    function("CEILING", &[Number], whole::<true>),
];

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

/// Rounds half away from zero, or cuts. A DECIMAL loses the digits from its type, if their number is a constant.
pub(crate) fn round<const CUTS: bool>(mut call: Call) -> Result<Expr> {
    call.args.resize(2, lit(0));
    let (name, of, constant) = (call.name, call.types[0].clone(), integer_literal(&call.args[1]));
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
            return input.output().doubles(|row| round_double::<CUTS>(value(row), digits(row)));
        }
        let (value, scale) = (input[0].unscaled(), i32::from(scale));
        let rounded = |row, to: u8| {
            let digits = digits(row).clamp(scale - 40, scale);
            decimal::shift(without_last::<CUTS>(value(row), scale - digits)?, i32::from(to) - digits)
        };
        let failed = |_| Err(overflow(format!("the result of {name}"), &result).into());
        match result {
            Type::Decimal(precision, to) => {
                input.output().values(|row| decimal::within(rounded(row, to)?, precision), failed)
            }
            _ => input.output().integers(|row| rounded(row, 0)?.try_into().ok(), failed),
        }
    })
}

/// Drops up to 40 of the last digits.
#[inline]
fn without_last<const CUTS: bool>(digits: i128, count: i32) -> Option<i128> {
    match POWERS_OF_TEN.get(count as usize) {
        _ if !CUTS => decimal::shift(digits, -count),
        power => Some(power.map_or(0, |power| digits / power)),
    }
}

/// Rounds the number's shortest text, as Java does: 1.005 goes up, though the nearest double is below it.
#[inline]
fn round_double<const CUTS: bool>(value: f64, places: i32) -> f64 {
    if let 0..16 = places {
        let power = POWERS_OF_TEN[places as usize] as i64 as f64;
        let scaled = (value * power).abs() + if CUTS { 0.0 } else { 0.5 };
        let whole = scaled as i64 as f64;
        // Only near an edge can the text and the double disagree.
        if scaled < 1e12 && (1e-3..0.999).contains(&(scaled - whole)) {
            return (whole / power).copysign(value) + 0.0;
        }
        // It has no more places than those, as a price has.
        if scaled < 1e12 && (scaled + 0.5) as i64 as f64 / power == value.abs() {
            return value + 0.0;
        }
    }
    let exact = || {
        let (digits, scale) = value.is_finite().then(|| shortest_digits(value)).filter(|(_, scale)| *scale > places)?;
        let kept = without_last::<CUTS>(digits, (scale - places).min(30))?;
        let mut text = std::io::Cursor::new([0; 32]);
        write!(text, "{}e{}", kept as i64, -places).ok()?;
        parse_double(&text.get_ref()[..text.position() as usize])
    };
    exact().unwrap_or(value) + 0.0
}
