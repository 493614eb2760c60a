//! Arithmetic with intervals.

use arrow::array::ArrayRef;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::Operator::{Divide, Minus, Multiply, Plus};
use datafusion::logical_expr::{Expr, Operator};

use super::arithmetic::{Arithmetic, Kernel, integers};
use crate::binder::Binder;
use crate::kernel::Input;
use crate::types::Type;
use crate::value::{MAX_DAYS, MILLIS_PER_DAY, Moment};

impl Binder<'_> {
    /// One operand or both are intervals. Gives `None` if the operator does not take these types.
    pub(super) fn interval_arithmetic(
        &self,
        left: (Expr, Type),
        op: Operator,
        right: (Expr, Type),
    ) -> Result<Option<Expr>> {
        let swaps = (op == Plus && right.1.is_temporal()) || (op == Multiply && left.1.is_number());
        let ((first, left), (mut second, mut right)) = if swaps { (right, left) } else { (left, right) };
        let (kernel, result): (Kernel, _) = match op {
            Plus | Minus if left == right => (integers, left.clone()),
            Plus | Minus if matches!((&left, &right), (Type::Time(_), Type::IntervalMonths)) => return Ok(None),
            Plus | Minus if left.is_temporal() => (shift, shifted_type(&left, &second)),
            Multiply | Divide if right.is_integer() => (integers, left.clone()),
            Multiply | Divide if right.is_number() => {
                (second, right) = (self.cast(second, &Type::Double)?, Type::Double);
                (scale, left.clone())
            }
            _ => return Ok(None),
        };
        Ok(Some(Arithmetic { op, left, right, result }.apply(kernel, [first, second])))
    }
}

/// Flink keeps milliseconds in a value whatever its type says. To keep those of a literal interval, the type must grow.
fn shifted_type(of: &Type, interval: &Expr) -> Type {
    let has_fraction =
        matches!(interval.as_literal(), Some(ScalarValue::DurationMillisecond(Some(millis))) if millis % 1000 != 0);
    match of {
        Type::Time(..3) if has_fraction => Type::Time(3),
        Type::Timestamp(..3) if has_fraction => Type::Timestamp(3),
        Type::TimestampLtz(..3) if has_fraction => Type::TimestampLtz(3),
        _ => of.clone(),
    }
}

/// Moves a date, time or timestamp. Like Flink, it moves an instant on the calendar of UTC.
fn shift(arithmetic: &Arithmetic, input: &Input) -> Result<ArrayRef> {
    let (value, amount) = (input[0].integers(), input[1].integers());
    if let (Type::Timestamp(3) | Type::TimestampLtz(3), Type::IntervalMillis) = (&arithmetic.left, &arithmetic.right) {
        // As in nearly every watermark, which needs no calendar.
        let (sign, range) =
            (if arithmetic.op == Minus { -1 } else { 1 }, -MAX_DAYS * MILLIS_PER_DAY..(MAX_DAYS + 1) * MILLIS_PER_DAY);
        let moved = |row| value(row).checked_add(amount(row).checked_mul(sign)?).filter(|time| range.contains(time));
        return input.output().values(moved, |row| arithmetic.fail(input, row));
    }
    let shifted = |row| {
        let moment = Moment::of(value(row), &arithmetic.left);
        let amount = if arithmetic.op == Minus { amount(row).checked_neg()? } else { amount(row) };
        let moment = match (&arithmetic.left, &arithmetic.right) {
            (_, Type::IntervalMonths) => moment.plus_months(amount)?,
            (Type::Date, _) => moment.plus_millis(amount - amount % MILLIS_PER_DAY),
            _ => moment.plus_millis(amount),
        };
        moment.value(&arithmetic.result)
    };
    input.output().integers(shifted, |row| arithmetic.fail(input, row))
}

/// Multiplies or divides an interval by a DOUBLE.
fn scale(arithmetic: &Arithmetic, input: &Input) -> Result<ArrayRef> {
    let (amount, factor) = (input[0].integers(), input[1].doubles());
    let scaled = |row| {
        let scaled =
            if arithmetic.op == Multiply { amount(row) as f64 * factor(row) } else { amount(row) as f64 / factor(row) };
        (scaled.abs() < i64::MAX as f64).then_some(scaled as i64)
    };
    input.output().integers(scaled, |row| arithmetic.fail(input, row))
}
