//! Arithmetic on unscaled decimals, rounding half away from zero. `None` is a result past 128 bits.
//!
//! Each function tries 128 bits first, and takes 256 only for an intermediate result that needs them.

use arrow::datatypes::i256;

use crate::text::POWERS_OF_TEN;

/// `value`, if it has at most `precision` digits.
#[inline]
pub(crate) fn within(value: i128, precision: u8) -> Option<i128> {
    (value.unsigned_abs() < POWERS_OF_TEN[usize::from(precision)].unsigned_abs()).then_some(value)
}

/// `value` times ten to the power of `digits`, which may be negative.
#[inline]
pub(crate) fn shift(value: i128, digits: i32) -> Option<i128> {
    match (digits, POWERS_OF_TEN.get(digits.unsigned_abs() as usize)) {
        (0, _) => Some(value),
        (1.., Some(&power)) => product(value, power),
        (_, Some(&power)) => quotient(value, power),
        (_, None) => wide_shift(wide(value), digits)?.to_i128(),
    }
}

/// The sum of two numbers, each given with the digits by which to shift it first, shifted by `digits`.
#[inline]
pub(crate) fn add((a, a_digits): (i128, i32), (b, b_digits): (i128, i32), digits: i32) -> Option<i128> {
    let narrow = || shift(shift(a, a_digits)?.checked_add(shift(b, b_digits)?)?, digits);
    narrow().or_else(|| {
        wide_shift(wide_shift(wide(a), a_digits)?.checked_add(wide_shift(wide(b), b_digits)?)?, digits)?.to_i128()
    })
}

/// The remainder of two numbers, each given with the digits by which to shift it first.
#[inline]
pub(crate) fn remainder((a, a_digits): (i128, i32), (b, b_digits): (i128, i32)) -> Option<i128> {
    let narrow = || shift(a, a_digits)?.checked_rem(shift(b, b_digits)?);
    narrow().or_else(|| wide_shift(wide(a), a_digits)?.checked_rem(wide_shift(wide(b), b_digits)?)?.to_i128())
}

/// The product, shifted by `digits`.
#[inline]
pub(crate) fn multiply(a: i128, b: i128, digits: i32) -> Option<i128> {
    match product(a, b) {
        Some(product) => shift(product, digits),
        None => wide_shift(wide(a).checked_mul(wide(b))?, digits)?.to_i128(),
    }
}

/// The quotient, shifted left by `digits`. Also `None` where `b` is zero.
#[inline]
pub(crate) fn divide(a: i128, b: i128, digits: i32) -> Option<i128> {
    match shift(a, digits) {
        Some(a) => quotient(a, b),
        None => wide_quotient(wide_shift(wide(a), digits)?, wide(b))?.to_i128(),
    }
}

#[inline]
fn product(a: i128, b: i128) -> Option<i128> {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => Some(i128::from(a) * i128::from(b)),
        _ => a.checked_mul(b),
    }
}

fn quotient(a: i128, b: i128) -> Option<i128> {
    let cut = a.checked_div(b)?;
    let rest = (a - cut * b).unsigned_abs();
    Some(if rest >= b.unsigned_abs() - rest { cut + a.signum() * b.signum() } else { cut })
}

fn wide(value: i128) -> i256 {
    i256::from_i128(value)
}

#[cold]
fn wide_shift(value: i256, digits: i32) -> Option<i256> {
    let power = wide(10).checked_pow(digits.unsigned_abs())?;
    if digits >= 0 { value.checked_mul(power) } else { wide_quotient(value, power) }
}

#[cold]
fn wide_quotient(a: i256, b: i256) -> Option<i256> {
    let (cut, rest) = (a.checked_div(b)?, a.checked_rem(b)?.wrapping_abs());
    Some(if rest >= b.wrapping_abs() - rest { cut + a.signum() * b.signum() } else { cut })
}
