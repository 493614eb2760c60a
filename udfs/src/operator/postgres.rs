//! Arithmetic as PostgreSQL types it. The kernels are Flink's, but that no number can be divided by zero.

use arrow::array::ArrayRef;
use datafusion::error::Result;
use datafusion::logical_expr::Operator::{Divide, Modulo, Multiply};
use datafusion::logical_expr::{Expr, Operator};

use super::arithmetic::{Arithmetic, Kernel, decimals, floats, integers};
use crate::binder::Binder;
use crate::coercion::MAX_PRECISION;
use crate::error::no_operator;
use crate::kernel::{Input, Notation, Operation};
use crate::postgres::FREE_SCALE;
use crate::types::Type;

/// A DECIMAL with this scale or more has been given it on purpose, so a result takes no more, and keeps its whole digits.
const CHOSEN_SCALE: u8 = 10;

impl Binder<'_> {
    pub(super) fn postgres_arithmetic(&self, left: Expr, op: Operator, right: Expr) -> Result<Expr> {
        let is_time = |of: &Type| of.is_temporal() || of.is_interval() || *of == Type::INTERVAL;
        if self.types_of([&left, &right])?.iter().any(|of| is_time(of) || of.is_jsonb()) {
            let uniform = |operand: Expr| match self.type_of(&operand)?.is_interval() {
                true => self.cast(operand, &Type::INTERVAL),
                false => Ok(operand),
            };
            return self.call(&op.to_string(), vec![uniform(left)?, uniform(right)?]);
        }
        let mut operands = self.with_literals_typed(vec![left, right])?;
        let types = self.types_of(&operands)?;
        let [a, b] = [0, 1].map(|side| match (types[side].decayed(), types[1 - side].decayed()) {
            (Type::Null, Type::Null) => Type::Int,
            (Type::TinyInt, _) | (Type::Null, Type::TinyInt) => Type::SmallInt,
            (Type::Null, of) | (of, _) => of,
        });
        let Some(result) = result_type(&a, op, &b) else { return Err(no_operator(&op.to_string(), &types).into()) };
        let (kernel, a, b): (Kernel, _, _) = match result {
            Type::Float | Type::Double => (checked_floats, result.clone(), result.clone()),
            Type::Decimal(..) => (decimals, a, b),
            _ => (integers, a, b),
        };
        let args = vec![self.widen(operands.remove(0), &a)?, self.widen(operands.remove(0), &b)?];
        let arithmetic = Arithmetic { op, left: a, right: b, result: result.clone() };
        // A label of its own, since a view's operator beside it may have another type.
        let label = format!("pg_catalog.{op}");
        Ok(Operation::new(label, Notation::Infix, result, move |input| kernel(&arithmetic, input)).apply(args))
    }
}

fn result_type(left: &Type, op: Operator, right: &Type) -> Option<Type> {
    match (left, right) {
        _ if !left.is_number() || !right.is_number() => return None,
        (Type::Float, Type::Float) => return Some(Type::Float),
        _ if left.is_float() || right.is_float() => return Some(Type::Double),
        _ if left.is_integer() && right.is_integer() => return Some(left.max(right).clone()),
        _ => {}
    }
    let ((p1, s1), (p2, s2)) = (left.digits()?, right.digits()?);
    let (whole1, whole2, wider) = (p1 - s1, p2 - s2, s1.max(s2));
    let (whole, scale) = match op {
        Modulo => (whole1.min(whole2), wider),
        Multiply => (whole1 + whole2, s1 + s2),
        Divide => (whole1 + s2, wider.max(FREE_SCALE)),
        _ => (whole1.max(whole2) + 1, wider),
    };
    let least = if wider >= CHOSEN_SCALE { wider } else { FREE_SCALE };
    let scale = scale.min(MAX_PRECISION.saturating_sub(whole).max(least));
    Some(Type::Decimal((whole + scale).clamp(1, MAX_PRECISION), scale))
}

fn checked_floats(arithmetic: &Arithmetic, input: &Input) -> Result<ArrayRef> {
    let result = floats(arithmetic, input)?;
    let (a, b, outcome) = (input[0].doubles(), input[1].doubles(), crate::kernel::Operand::column(&result));
    let (value, is_valid) = (outcome.doubles(), outcome.validity());
    let has_failed =
        |row: &usize| !value(*row).is_finite() && a(*row).is_finite() && b(*row).is_finite() && is_valid(*row);
    (0..input.rows).filter(has_failed).try_for_each(|row| arithmetic.fail(input, row))?;
    drop((value, is_valid));
    Ok(result)
}
