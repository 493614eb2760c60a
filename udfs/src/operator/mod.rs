//! Operators and special syntax.

mod access;
mod arithmetic;
mod comparison;
mod conditional;
mod interval;
mod like;
mod postgres;

pub use access::as_field_access;
pub(crate) use access::{pick, row_constructor_fields};
pub(crate) use arithmetic::Sign;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::{Between, BinaryExpr, Expr, Operator, binary_expr};

use crate::binder::Binder;
use crate::error::{FaultKind, mismatch};
use crate::postgres::is_untyped_text;
use crate::types::Type;

impl Binder<'_> {
    /// Binds an operator as DataFusion's SQL planner builds it. Columns, literals, aliases and subqueries pass through.
    pub fn operator(&self, expr: Expr) -> Result<Expr> {
        let condition = |operand: Box<Expr>| self.condition(*operand).map(Box::new);
        Ok(match expr {
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => self.binary(*left, op, *right)?,
            Expr::Negative(operand) if self.type_of(&operand)? == Type::INTERVAL => self.call("-", vec![*operand])?,
            Expr::Negative(operand) => self.change_sign(Sign::Negate, *operand)?,
            Expr::Not(operand) => Expr::Not(condition(operand)?),
            Expr::IsTrue(operand) => Expr::IsTrue(condition(operand)?),
            Expr::IsFalse(operand) => Expr::IsFalse(condition(operand)?),
            Expr::IsNotTrue(operand) => Expr::IsNotTrue(condition(operand)?),
            Expr::IsNotFalse(operand) => Expr::IsNotFalse(condition(operand)?),
            Expr::IsUnknown(operand) => Expr::IsNull(condition(operand)?),
            Expr::IsNotUnknown(operand) => Expr::IsNotNull(condition(operand)?),
            Expr::Between(Between { expr, negated, low, high }) => {
                let above = self.compare((*expr).clone(), Operator::GtEq, *low)?;
                let within = plannable(above.and(self.compare(*expr, Operator::LtEq, *high)?))?;
                if negated { !within } else { within }
            }
            Expr::InList(list) => self.in_list(*list.expr, list.list, list.negated)?,
            Expr::Like(like) => self.like(like)?,
            Expr::Case(case) => self.case(case)?,
            // In PostgreSQL a row is NULL if all its fields are, and not NULL if none is.
            Expr::IsNull(ref row) | Expr::IsNotNull(ref row)
                if self.is_postgres()
                    && let Some(fields) = row_constructor_fields(row)? =>
            {
                let test = if matches!(expr, Expr::IsNull(_)) { Expr::is_null } else { Expr::is_not_null };
                comparison::balanced(fields.into_iter().map(test).collect(), Operator::And)
            }
            Expr::IsNull(_)
            | Expr::IsNotNull(_)
            | Expr::Column(_)
            | Expr::OuterReferenceColumn(..)
            | Expr::Literal(..)
            | Expr::Placeholder(_)
            | Expr::Alias(_)
            | Expr::Exists(_)
            | Expr::InSubquery(_)
            | Expr::SetComparison(_)
            | Expr::ScalarSubquery(_) => expr,
            _ => return Err(FaultKind::Unsupported.with(format!("{} is not supported", expr.human_display())).into()),
        })
    }

    /// Checks that `expr` is BOOLEAN, and gives that type to a bare NULL.
    pub fn condition(&self, expr: Expr) -> Result<Expr> {
        match self.type_of(&expr)? {
            Type::Boolean => Ok(expr),
            Type::Null => self.cast(expr, &Type::Boolean),
            _ if self.is_postgres() && is_untyped_text(&expr) => self.cast(expr, &Type::Boolean),
            other => Err(FaultKind::TypeMismatch.with(format!("a condition must be BOOLEAN, not {other}")).into()),
        }
    }

    fn binary(&self, left: Expr, op: Operator, right: Expr) -> Result<Expr> {
        use Operator::*;
        match op {
            Plus | Minus | Multiply | Divide | Modulo => self.arithmetic(left, op, right),
            Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom => self.compare(left, op, right),
            StringConcat => self.call("||", vec![left, right]),
            And | Or => {
                let types = self.types_of([&left, &right])?;
                if !types.iter().all(|of| matches!(of, Type::Boolean | Type::Null)) {
                    return Err(mismatch(&op.to_string(), &types).into());
                }
                Ok(binary_expr(self.condition(left)?, op, self.condition(right)?))
            }
            _ => Err(FaultKind::Unsupported.with(format!("the operator {op} is not supported")).into()),
        }
    }
}

/// Refuses an expression that would take exponential time to plan. Some forms repeat an operand, and DataFusion walks
/// a CASE's children twice to type it, so the work doubles with each level at which they nest.
pub(crate) fn plannable(expr: Expr) -> Result<Expr> {
    const MAX_STEPS: u64 = 200_000;
    let (mut steps, mut pending) = (0, vec![(&expr, 1)]);
    while let Some((node, visits)) = pending.pop() {
        steps += visits;
        if steps > MAX_STEPS {
            let fault = FaultKind::Unsupported.with("the expression is too deeply nested");
            return Err(fault.hint("compute its inner parts in a subquery or a view").into());
        }
        node.apply_children(|child| {
            let doubles = matches!(node, Expr::Case(_)) && !matches!(child, Expr::Case(_));
            pending.push((child, visits << u8::from(doubles)));
            Ok(TreeNodeRecursion::Continue)
        })?;
    }
    Ok(expr)
}
