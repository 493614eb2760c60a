//! Comparisons. They become DataFusion's own wherever it has Flink's answer, so that it finds joins and pushes filters.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, IntervalMonthDayNanoType};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::Operator::{Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, NotEq, Or};
use datafusion::logical_expr::{Expr, Operator, binary_expr, cast, lit};

use super::access::row_constructor_fields;
use super::plannable;
use crate::binder::Binder;
use crate::coercion::common_of_two;
use crate::error::{mismatch, no_operator};
use crate::kernel::nested::Selection;
use crate::kernel::{Input, Notation, Operation, or_null};
use crate::map::{self, Entries};
use crate::postgres::Special;
use crate::text::{NANOS_PER_DAY, POWERS_OF_TEN};
use crate::types::{Type, timestamp_unit, unit_digits};

impl Binder<'_> {
    pub(crate) fn compare(&self, left: Expr, op: Operator, right: Expr) -> Result<Expr> {
        if matches!(op, Eq | NotEq)
            && let (Some(left), Some(right)) = (row_constructor_fields(&left)?, row_constructor_fields(&right)?)
            && left.len() == right.len()
        {
            // Rows that are written out compare field by field, so a NULL field makes the answer unknown.
            let fields = left.into_iter().zip(right).map(|(left, right)| self.compare(left, op, right));
            return Ok(balanced(fields.collect::<Result<_>>()?, if op == Eq { Operator::And } else { Or }));
        }
        let mut operands = self.with_literals_typed(vec![left, right])?;
        let (left, right) = (operands.remove(0), operands.remove(0));
        let of = self.comparison_type(&op.to_string(), [&left, &right])?;
        let (left, right) = (self.comparable(left, &of)?, self.comparable(right, &of)?);
        if !of.logical.is_float() || self.is_postgres() || matches!(op, IsDistinctFrom | IsNotDistinctFrom) {
            return Ok(binary_expr(left, op, right));
        }
        let ieee =
            Operation::new(op.to_string(), Notation::Infix, Type::Boolean, move |input| compare_floats(op, input));
        if op == Eq && left.as_literal().is_none() && right.as_literal().is_none() {
            // DataFusion's equality, which takes NaN for equal to itself, is there for a join to use.
            return plannable(left.clone().eq(right.clone()).and(ieee.apply(vec![left, right])));
        }
        Ok(ieee.apply(vec![left, right]))
    }

    pub(super) fn in_list(&self, value: Expr, mut list: Vec<Expr>, negated: bool) -> Result<Expr> {
        if !self.is_postgres() && self.type_of(&value)?.is_integer() {
            list.iter_mut().for_each(cut_fraction);
        }
        if let Some((value, list)) = self.plainly_comparable(&value, &list)? {
            return Ok(value.in_list(list, negated));
        }
        // Unlike `=`, Flink's IN reads a decimal literal as a FLOAT.
        let is_float = !self.is_postgres() && self.type_of(&value)? == Type::Float;
        let equalities = list.into_iter().map(|item| {
            let is_read = is_float && item.as_literal().is_some() && matches!(self.type_of(&item)?, Type::Decimal(..));
            self.compare(value.clone(), Eq, if is_read { self.cast(item, &Type::Float)? } else { item })
        });
        let any = plannable(balanced(equalities.collect::<Result<_>>()?, Or))?;
        Ok(if negated { !any } else { any })
    }

    /// `value` and `list` in one type, if there is one in which DataFusion's equality is Flink's.
    pub(super) fn plainly_comparable(&self, value: &Expr, list: &[Expr]) -> Result<Option<(Expr, Vec<Expr>)>> {
        let all = self.with_literals_typed([value].into_iter().chain(list).cloned().collect())?;
        let (value, list) = (&all[0], &all[1..]);
        match self.comparison_type("=", &all) {
            Ok(of) if !of.logical.is_float() && !of.logical.is_nested() => {
                let list = list.iter().map(|item| self.comparable(item.clone(), &of)).collect::<Result<_>>()?;
                Ok(Some((self.comparable(value.clone(), &of)?, list)))
            }
            _ => Ok(None),
        }
    }

    fn comparison_type<'e>(&self, name: &str, operands: impl IntoIterator<Item = &'e Expr>) -> Result<ComparisonType> {
        let types = self.types_of(operands)?;
        let flink = || types.iter().try_fold(Type::Null, |common, next| compared_as(&common, next));
        let exact = types.iter().all(|of| of.digits().is_some() || *of == Type::Null);
        let logical = match if self.follows_postgres(&types) && !exact { self.common_type(&types) } else { flink() } {
            None if self.is_postgres() => return Err(no_operator(name, &types).into()),
            None => return Err(mismatch(name, &types).into()),
            Some(Type::Null) if self.is_postgres() => Type::STRING,
            Some(Type::Null) => Type::Boolean,
            Some(Type::Float) if self.is_postgres() && types.iter().any(Type::is_integer) => Type::Double,
            Some(common) => common,
        };
        let scale = types.iter().filter_map(|of| Some(of.digits()?.1)).max();
        let wide_scale = scale.filter(|&scale| matches!(logical, Type::Decimal(_, common) if common < scale));
        Ok(ComparisonType { logical, wide_scale })
    }

    fn comparable(&self, operand: Expr, of: &ComparisonType) -> Result<Expr> {
        if let Some(scale) = of.wide_scale {
            let operand =
                if self.type_of(&operand)? == Type::Null { self.cast(operand, &of.logical)? } else { operand };
            return Ok(cast(operand, DataType::Decimal256(76, scale as i8)));
        }
        match (self.type_of(&operand)?, &of.logical) {
            (Type::Timestamp(from @ ..=6) | Type::TimestampLtz(from @ ..=6), Type::Timestamp(7..)) => {
                Ok(saturating_nanos(self.cast(operand, &Type::Timestamp(from))?, from, &of.logical))
            }
            (Type::TimestampLtz(from @ ..=6), Type::TimestampLtz(7..)) => {
                Ok(saturating_nanos(operand, from, &of.logical))
            }
            (Type::Date, Type::Timestamp(7..)) => {
                Ok(saturating_nanos(self.cast(operand, &Type::Timestamp(0))?, 0, &of.logical))
            }
            (_, Type::Postgres(Special::Interval)) => self.length_of_interval(self.cast(operand, &Type::INTERVAL)?),
            (_, Type::Map(..)) => {
                let sorted = Operation::new("SORT_BY_KEY", Notation::Function, of.logical.clone(), sort_by_key);
                Ok(sorted.apply(vec![self.widen(operand, &of.logical)?]))
            }
            _ => self.widen(operand, &of.logical),
        }
    }

    /// In nanoseconds, with 30 days to a month, so that `1 day` equals `24 hours`.
    pub fn length_of_interval(&self, interval: Expr) -> Result<Expr> {
        let operation = Operation::new("interval_length", Notation::Function, Type::Decimal(38, 0), |input| {
            let intervals = input[0].array.as_primitive::<IntervalMonthDayNanoType>();
            let length = |row| {
                let interval = intervals.value(input[0].index(row));
                let days = i128::from(interval.months) * 30 + i128::from(interval.days);
                Some(days * i128::from(NANOS_PER_DAY) + i128::from(interval.nanoseconds))
            };
            input.output().values(length, or_null)
        });
        Ok(operation.apply(vec![interval]))
    }
}

/// Unlike `=`, Flink's IN reads a literal as a whole number where it looks for one.
fn cut_fraction(item: &mut Expr) {
    match item {
        Expr::Literal(ScalarValue::Decimal128(Some(unscaled), _, scale), _) => {
            *unscaled -= *unscaled % POWERS_OF_TEN[*scale as usize];
        }
        Expr::Literal(ScalarValue::Float64(Some(number)), _) => *number = number.trunc(),
        _ => {}
    }
}

struct ComparisonType {
    logical: Type,
    /// The scale at which to compare decimals in 256 bits, where 38 digits would round one of them.
    wide_scale: Option<u8>,
}

/// Text takes the other side's type, and an instant meets a timestamp on the wall clock.
fn compared_as(a: &Type, b: &Type) -> Option<Type> {
    match (a, b) {
        (Type::Timestamp(p), Type::TimestampLtz(q)) | (Type::TimestampLtz(p), Type::Timestamp(q)) => {
            Some(Type::Timestamp(*p.max(q)))
        }
        (text, other) | (other, text) if text.is_text() && matches!(other, Type::Decimal(..)) => Some(Type::Double),
        (text, other) | (other, text)
            if text.is_text() && (other.is_number() || other.is_temporal() || *other == Type::Boolean) =>
        {
            Some(other.clone())
        }
        _ => common_of_two(a, b),
    }
}

/// Joins conditions with AND or OR in a tree of the least depth.
pub(super) fn balanced(mut conditions: Vec<Expr>, op: Operator) -> Expr {
    if conditions.len() <= 1 {
        return conditions.pop().unwrap_or(lit(op != Or));
    }
    let second_half = conditions.split_off(conditions.len() / 2);
    binary_expr(balanced(conditions, op), op, balanced(second_half, op))
}

fn compare_floats(op: Operator, input: &Input) -> Result<ArrayRef> {
    let (a, b, output) = (input[0].doubles(), input[1].doubles(), input.output());
    match op {
        Lt => output.booleans(|row| a(row) < b(row)),
        LtEq => output.booleans(|row| a(row) <= b(row)),
        Gt => output.booleans(|row| a(row) > b(row)),
        GtEq => output.booleans(|row| a(row) >= b(row)),
        NotEq => output.booleans(|row| a(row) != b(row)),
        _ => output.booleans(|row| a(row) == b(row)),
    }
}

/// A timestamp that nanoseconds cannot reach, such as one in the year 9999, still compares as it should.
fn saturating_nanos(timestamp: Expr, precision: u8, to: &Type) -> Expr {
    let factor = POWERS_OF_TEN[usize::from(9 - unit_digits(timestamp_unit(precision)))] as i64;
    let operation = Operation::new("SATURATING_CAST", Notation::Cast, to.clone(), move |input| {
        let value = input[0].integers();
        input.output().values(|row| Some(value(row).saturating_mul(factor)), or_null)
    });
    operation.apply(vec![timestamp])
}

/// Maps are equal whatever the order of their entries.
fn sort_by_key(input: &Input) -> Result<ArrayRef> {
    let Entries { keys, values, .. } = Entries::of(input[0].array);
    let (sorted, nulls) = (Selection::by_key(input.rows, keys, input[0].ranges())?, input[0].array.nulls().cloned());
    Ok(map::build(input.data_type, sorted.offsets.clone(), sorted.of(keys)?, sorted.of(values)?, nulls)?)
}
