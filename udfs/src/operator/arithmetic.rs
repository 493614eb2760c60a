//! Arithmetic on numbers. Exact ones fail on overflow and on division by zero; floats follow IEEE 754.

use arrow::array::ArrayRef;
use datafusion::error::Result;
use datafusion::logical_expr::Operator::{Divide, Minus, Modulo, Multiply, Plus};
use datafusion::logical_expr::{Expr, Operator};

use crate::binder::Binder;
use crate::cast::describe;
use crate::coercion::{MAX_PRECISION, common_of_two};
use crate::error::{FaultKind, mismatch, overflow};
use crate::kernel::{Input, Notation, Operation};
use crate::types::Type;
use crate::value::decimal;

/// An arithmetic operator with its types.
pub(super) struct Arithmetic {
    pub op: Operator,
    pub left: Type,
    pub right: Type,
    pub result: Type,
}

/// An operation on one number's sign.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sign {
    Negate,
    Drop,
}

impl Binder<'_> {
    pub(crate) fn arithmetic(&self, left: Expr, op: Operator, right: Expr) -> Result<Expr> {
        let types = [self.type_of(&left)?, self.type_of(&right)?];
        if self.follows_postgres(&types) {
            return self.postgres_arithmetic(left, op, right);
        }
        let refused = || mismatch(&op.to_string(), &types).into();
        // A bare NULL stands for whatever suits the other operand.
        let partner = |of: &Type| match of {
            _ if of.is_temporal() => Type::IntervalMillis,
            _ if *of == Type::Null || (of.is_interval() && matches!(op, Multiply | Divide)) => Type::Int,
            _ => of.clone(),
        };
        let [a, b] =
            [0, 1].map(|side| if types[side] == Type::Null { partner(&types[1 - side]) } else { types[side].clone() });
        let (left, right) = (self.cast(left, &a)?, self.cast(right, &b)?);
        if a.is_interval() || b.is_interval() {
            return self.interval_arithmetic((left, a), op, (right, b))?.ok_or_else(refused);
        }
        let Some(result) = result_type(&a, op, &b) else { return Err(refused()) };
        let (kernel, args): (Kernel, _) = match result {
            Type::Float | Type::Double => (floats, [self.cast(left, &result)?, self.cast(right, &result)?]),
            Type::Decimal(..) => (decimals, [left, right]),
            _ if a.is_integer() && b.is_integer() => (integers, [left, right]),
            _ => (whole_remainder, [left, right]),
        };
        Ok(Arithmetic { op, left: a, right: b, result }.apply(kernel, args))
    }

    pub(crate) fn change_sign(&self, sign: Sign, operand: Expr) -> Result<Expr> {
        let label = if sign == Sign::Negate { "-" } else { "ABS" };
        let of = match self.type_of(&operand)? {
            Type::Null => Type::Int,
            Type::TinyInt if self.is_postgres() => Type::SmallInt,
            of if of.is_number() || of.is_interval() => of,
            other => return Err(mismatch(label, &[other]).into()),
        };
        let operand = self.cast(operand, &of)?;
        let operation = Operation::new(label, Notation::Function, of.clone(), move |input| {
            let failed = |row| Err(overflow(format!("{label}({})", describe(input[0], row, &of)), &of).into());
            let negates = sign == Sign::Negate;
            match of {
                Type::Float | Type::Double => {
                    let value = input[0].doubles();
                    input.output().doubles(|row| if negates { -value(row) } else { value(row).abs() })
                }
                Type::Decimal(..) => {
                    let (value, change) =
                        (input[0].unscaled(), if negates { i128::checked_neg } else { i128::checked_abs });
                    input.output().values(|row| change(value(row)), failed)
                }
                _ => {
                    let (value, change) =
                        (input[0].integers(), if negates { i64::checked_neg } else { i64::checked_abs });
                    input.output().integers(|row| change(value(row)), failed)
                }
            }
        });
        Ok(operation.apply(vec![operand]))
    }
}

pub(super) type Kernel = fn(&Arithmetic, &Input) -> Result<ArrayRef>;

impl Arithmetic {
    pub fn apply(self, kernel: Kernel, args: [Expr; 2]) -> Expr {
        Operation::new(self.op.to_string(), Notation::Infix, self.result.clone(), move |input| kernel(&self, input))
            .apply(args.into())
    }

    /// The error for a row that has no result.
    pub fn fail(&self, input: &Input, row: usize) -> Result<()> {
        let what =
            format!("{} {} {}", describe(input[0], row, &self.left), self.op, describe(input[1], row, &self.right));
        let by_zero = matches!(self.op, Divide | Modulo)
            && if self.right.is_float() { input[1].doubles()(row) == 0.0 } else { input[1].unscaled()(row) == 0 };
        if by_zero {
            let fault = FaultKind::DivisionByZero.with(format!("division by zero: {what}"));
            return Err(fault.hint("to get NULL instead, divide by NULLIF(divisor, 0)").into());
        }
        Err(overflow(what, &self.result).into())
    }
}

fn result_type(left: &Type, op: Operator, right: &Type) -> Option<Type> {
    if left.is_float() && right.is_float() {
        return Some(if op == Modulo { right } else { left }.clone());
    }
    if left.is_float() || right.is_float() || (left.is_integer() && right.is_integer() && op != Modulo) {
        return common_of_two(left, right);
    }
    let ((p1, s1), (p2, s2)) = (left.digits()?, right.digits()?);
    let (whole1, whole2) = (p1.saturating_sub(s1), p2.saturating_sub(s2));
    let (whole, scale) = match op {
        Modulo if s1 == 0 && s2 == 0 => return Some(right.clone()),
        Modulo => (whole1.min(whole2), s1.max(s2)),
        Multiply => (whole1 + whole2 + 1, s1 + s2),
        Divide => (whole1 + s2, (s1 + p2 + 1).max(6)),
        _ => (whole1.max(whole2) + 1, s1.max(s2)),
    };
    // Past 38 digits the scale gives way, but not below six.
    let scale = scale.min(MAX_PRECISION.saturating_sub(whole).max(6));
    Some(Type::Decimal((whole + scale).min(MAX_PRECISION), scale))
}

pub(super) fn integers(arithmetic: &Arithmetic, input: &Input) -> Result<ArrayRef> {
    let (a, b, output) = (input[0].integers(), input[1].integers(), input.output());
    let failed = |row| arithmetic.fail(input, row);
    match arithmetic.op {
        Plus => output.integers(|row| a(row).checked_add(b(row)), failed),
        Minus => output.integers(|row| a(row).checked_sub(b(row)), failed),
        Multiply => output.integers(|row| a(row).checked_mul(b(row)), failed),
        Divide => output.integers(|row| a(row).checked_div(b(row)), failed),
        _ => output.integers(|row| (b(row) != 0).then(|| a(row).wrapping_rem(b(row))), failed),
    }
}

/// A FLOAT result is computed as DOUBLE and rounded, which for these operators gives the same bits.
pub(super) fn floats(arithmetic: &Arithmetic, input: &Input) -> Result<ArrayRef> {
    let (a, b, output) = (input[0].doubles(), input[1].doubles(), input.output());
    match arithmetic.op {
        Plus => output.doubles(|row| a(row) + b(row)),
        Minus => output.doubles(|row| a(row) - b(row)),
        Multiply => output.doubles(|row| a(row) * b(row)),
        Divide => output.doubles(|row| a(row) / b(row)),
        _ => output.doubles(|row| a(row) % b(row)),
    }
}

pub(super) fn decimals(arithmetic: &Arithmetic, input: &Input) -> Result<ArrayRef> {
    let digits = |of: &Type| of.digits().map_or((0, 0), |(precision, scale)| (precision, i32::from(scale)));
    let ((_, s1), (_, s2), (precision, scale)) =
        (digits(&arithmetic.left), digits(&arithmetic.right), digits(&arithmetic.result));
    let (a, b, output) = (input[0].unscaled(), input[1].unscaled(), input.output());
    let failed = |row| arithmetic.fail(input, row);
    let fit = |result: Option<i128>| decimal::within(result?, precision);
    let common = s1.max(s2);
    let add = |a, b| fit(decimal::add((a, common - s1), (b, common - s2), scale - common));
    match arithmetic.op {
        Plus => output.values(|row| add(a(row), b(row)), failed),
        Minus => output.values(|row| add(a(row), b(row).checked_neg()?), failed),
        Multiply => output.values(|row| fit(decimal::multiply(a(row), b(row), scale - s1 - s2)), failed),
        Divide => output.values(|row| fit(decimal::divide(a(row), b(row), scale + s2 - s1)), failed),
        _ => output.values(|row| fit(decimal::remainder((a(row), common - s1), (b(row), common - s2))), failed),
    }
}

/// The remainder of a DECIMAL with no fraction by an integer, which has the integer's type.
fn whole_remainder(arithmetic: &Arithmetic, input: &Input) -> Result<ArrayRef> {
    let (a, b) = (input[0].unscaled(), input[1].unscaled());
    input.output().integers(|row| a(row).checked_rem(b(row))?.try_into().ok(), |row| arithmetic.fail(input, row))
}
