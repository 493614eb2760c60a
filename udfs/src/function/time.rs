//! The clock, and functions that make timestamps.

use std::ops::Range;

use datafusion::error::Result;
use datafusion::logical_expr::{Expr, lit};

use super::Parameter::{Integer, Number};
use super::{Call, Function, function};
use crate::error::FaultKind;
use crate::kernel::{Notation, Operand, Operation, constant, integer_literal, or_null};
use crate::text::{NANOS_PER_DAY, POWERS_OF_TEN};
use crate::types::Type;
use crate::value::{Moment, decimal};

const INSTANT: Type = Type::TimestampLtz(3);

pub(super) const FUNCTIONS: &[Function] = &[
    function("CURRENT_TIMESTAMP", &[], |call| clock(call, INSTANT))
        .written("CURRENT_TIMESTAMP")
        .about("The clock. A query that follows reads it as rows come, and one that ends reads it once."),
    function("CURRENT_ROW_TIMESTAMP", &[], |call| clock(call, INSTANT)),
    function("NOW", &[], |call| clock(call, INSTANT)),
    function("LOCALTIMESTAMP", &[], |call| clock(call, Type::Timestamp(3))).written("LOCALTIMESTAMP"),
    function("CURRENT_DATE", &[], |call| clock(call, Type::Date)).written("CURRENT_DATE"),
    function("CURRENT_TIME", &[], |call| clock(call, Type::Time(0))).written("CURRENT_TIME"),
    function("LOCALTIME", &[], |call| clock(call, Type::Time(0))).written("LOCALTIME"),
    function("TO_TIMESTAMP_LTZ", &[Number, Integer], from_epoch)
        .optional(1)
        .about("The instant that many seconds after 1970, with a precision of 0, or by default milliseconds."),
];

pub(crate) fn clock(call: Call, of: Type) -> Result<Expr> {
    let now = match call.binder.environment.now {
        Some(millis) => constant(millis, &INSTANT)?,
        None => Operation::new("CURRENT_TIMESTAMP", Notation::Function, INSTANT, |input| {
            input.output().values(|_| Some(chrono::Utc::now().timestamp_millis()), or_null)
        })
        .volatile(),
    };
    call.binder.cast(now, &of)
}

/// A number of seconds since 1970, or with a precision of their thousandths and so on. Outside the years 0 to 9999 it
/// is NULL.
fn from_epoch(mut call: Call) -> Result<Expr> {
    const DAYS: Range<i64> = -719_528..2_932_897;
    if call.args.len() == 1 {
        call.args.push(lit(3));
    }
    let digits = integer_literal(&call.args[1]).map_or(Ok(3), checked_precision)?.max(3);
    let (from, to) = (call.types[0].clone(), Type::TimestampLtz(digits));
    call.returns(to.clone(), move |input| {
        let (ticks, precision) = (scaled_reader(input[0], &from), input[1].integers());
        let instant = |row| {
            let precision @ 0..=9 = precision(row) else { return None };
            let ticks = ticks(row, i32::from(digits) - precision as i32)?;
            let nanos = decimal::shift(ticks, 9 - i32::from(digits))?;
            let days = nanos.div_euclid(NANOS_PER_DAY.into()).try_into().ok().filter(|days| DAYS.contains(days))?;
            Moment { days, nanos: nanos.rem_euclid(NANOS_PER_DAY.into()) as i64 }.value(&to)
        };
        input.output().values(instant, |row| checked_precision(precision(row)).map(drop))
    })
}

/// Reads a row's number times a power of ten, without its fraction.
fn scaled_reader<'a>(number: Operand<'a>, of: &Type) -> Box<dyn Fn(usize, i32) -> Option<i128> + 'a> {
    let Some((_, scale)) = of.digits() else {
        let number = number.doubles();
        return Box::new(move |row, power| number(row).is_finite().then(|| (number(row) * 10_f64.powi(power)) as i128));
    };
    let number = number.unscaled();
    Box::new(move |row, power| match power - i32::from(scale) {
        power @ 0.. => decimal::shift(number(row), power),
        power => Some(number(row).div_euclid(POWERS_OF_TEN[power.unsigned_abs().min(38) as usize])),
    })
}

fn checked_precision(precision: i64) -> Result<u8> {
    match precision {
        0..=9 => Ok(precision as u8),
        _ => Err(FaultKind::InvalidValue
            .with(format!("the precision of TO_TIMESTAMP_LTZ must be from 0 to 9, not {precision}"))
            .into()),
    }
}
