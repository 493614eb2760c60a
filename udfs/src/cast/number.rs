//! Casts to numbers, and to BOOLEAN and intervals, which convert as integers do.

use arrow::array::ArrayRef;
use datafusion::error::Result;

use super::{Cast, parse};
use crate::kernel::or_null;
use crate::text::{NumberError, POWERS_OF_TEN, parse_decimal, parse_double, parse_float, write_decimal};
use crate::types::Type;
use crate::value::decimal;

pub(super) fn cast(cast: &Cast) -> Result<ArrayRef> {
    match *cast.from {
        Type::Char(_) | Type::VarChar(_) => from_text(cast),
        Type::Float | Type::Double => from_float(cast),
        Type::Decimal(precision, scale) => from_decimal(cast, precision, scale),
        _ => from_integer(cast),
    }
}

fn from_text(cast: &Cast) -> Result<ArrayRef> {
    let (text, output) = (cast.value.bytes(), cast.output());
    let failed =
        |row, error| if error == Some(NumberError::Malformed) { cast.invalid(row) } else { cast.overflowed(row) };
    match *cast.to {
        Type::Boolean => {
            let is_valid = cast.value.validity();
            let is_bad = |row| is_valid(row) && parse::boolean(text(row)).is_none();
            (0..cast.rows()).filter(|&row| is_bad(row)).try_for_each(|row| cast.invalid(row))?;
            output.null_where(is_bad).booleans(|row| parse::boolean(text(row)) == Some(true))
        }
        Type::Float => output.values(|row| parse_float(text(row)), |row| cast.invalid(row)),
        Type::Double => output.values(|row| parse_double(text(row)), |row| cast.invalid(row)),
        Type::Decimal(precision, scale) => {
            let parsed = |row| parse_decimal(text(row), precision, scale);
            output.values(|row| parsed(row).ok(), |row| failed(row, parsed(row).err()))
        }
        _ => output.integers(|row| parse::integer(text(row)).ok(), |row| failed(row, parse::integer(text(row)).err())),
    }
}

fn from_float(cast: &Cast) -> Result<ArrayRef> {
    let value = cast.value.doubles();
    match *cast.to {
        Type::Float | Type::Double => cast.output().doubles(value),
        // Java rounds the shortest text of the number, not its binary value.
        Type::Decimal(precision, scale) => cast.output().values(
            |row| parse_decimal(ryu::Buffer::new().format(value(row)).as_bytes(), precision, scale).ok(),
            |row| if value(row).is_nan() { cast.invalid(row) } else { cast.overflowed(row) },
        ),
        Type::BigInt => keep_low_bits(cast, |row| value(row) as i64),
        _ => keep_low_bits(cast, |row| (value(row) as i32).into()),
    }
}

fn from_decimal(cast: &Cast, precision: u8, scale: u8) -> Result<ArrayRef> {
    /// Up to this precision Flink holds a decimal in a long, and converts it by division.
    const COMPACT: u8 = 18;
    let (value, one) = (cast.value.unscaled(), POWERS_OF_TEN[usize::from(scale)]);
    match *cast.to {
        Type::Decimal(precision, to_scale) => rescale(cast, precision, i32::from(to_scale) - i32::from(scale)),
        Type::Float | Type::Double => {
            let (mut text, one) = (Vec::new(), one as f64);
            cast.output().doubles(|row| {
                let both_are_exact = value(row).unsigned_abs() < 1 << f64::MANTISSA_DIGITS && scale <= 22;
                if precision <= COMPACT || both_are_exact {
                    return value(row) as i64 as f64 / one;
                }
                text.clear();
                write_decimal(&mut text, value(row), scale);
                parse_double(&text).unwrap_or(f64::NAN)
            })
        }
        _ => keep_low_bits(cast, |row| (value(row) / one) as i64),
    }
}

fn from_integer(cast: &Cast) -> Result<ArrayRef> {
    if let Type::Decimal(precision, scale) = *cast.to {
        return rescale(cast, precision, scale.into());
    }
    let value = cast.value.integers();
    match *cast.to {
        Type::Boolean => cast.output().booleans(|row| value(row) != 0),
        Type::Float => cast.output().values(|row| Some(value(row) as f32), or_null),
        Type::Double => cast.output().doubles(|row| value(row) as f64),
        _ => keep_low_bits(cast, value),
    }
}

fn rescale(cast: &Cast, precision: u8, digits: i32) -> Result<ArrayRef> {
    let value = cast.value.unscaled();
    cast.output()
        .values(|row| decimal::within(decimal::shift(value(row), digits)?, precision), |row| cast.overflowed(row))
}

/// Narrows as Java does.
fn keep_low_bits(cast: &Cast, value: impl Fn(usize) -> i64) -> Result<ArrayRef> {
    let dropped = 64 - 8 * cast.to.data_type().primitive_width().unwrap_or(8);
    cast.output().integers(|row| Some(value(row) << dropped >> dropped), or_null)
}
