//! `(a, b) IN (SELECT …)`, which DataFusion lacks, in terms of EXISTS.

use crate::error::Result;
use crate::sql::ast::*;
use crate::sql::function_call;
use crate::sql::relation::{all_of, internal};

fn and(left: Expr, right: Expr) -> Expr {
    Expr::BinaryOp { left: Box::new(left), op: BinaryOperator::And, right: Box::new(right) }
}

/// Whether the subquery has a row that equals `values`, or with `or_unknown` one that may.
fn exists(values: &[Expr], subquery: &Query, or_unknown: bool, negated: bool) -> Result<Expr> {
    let names: Vec<_> = (0..values.len()).map(|at| internal(&format!("$value{at}"))).collect();
    let columns = names.iter().map(|name| TableAliasColumnDef { name: name.clone(), data_type: None }).collect();
    let alias = Some(TableAlias { explicit: true, name: internal("$row"), columns, at: None });
    let mut rows =
        all_of(TableFactor::Derived { lateral: false, subquery: Box::new(subquery.clone()), alias, sample: None })?;
    let equalities = names.into_iter().zip(values).map(|(name, value)| Expr::BinaryOp {
        left: Box::new(Expr::Identifier(name)),
        op: BinaryOperator::Eq,
        right: Box::new(value.clone()),
    });
    if let SetExpr::Select(select) = &mut *rows.body {
        select.selection =
            equalities.reduce(and).map(|all| if or_unknown { Expr::IsNotFalse(Box::new(all)) } else { all });
    }
    Ok(Expr::Exists { subquery: rows, negated })
}

/// In WHERE, unknown is as good as false, and one EXISTS is enough.
pub fn in_condition(condition: &mut Expr) -> Result<()> {
    match condition {
        Expr::Nested(inner) => in_condition(inner)?,
        Expr::BinaryOp { left, op: BinaryOperator::And | BinaryOperator::Or, right } => {
            in_condition(left)?;
            in_condition(right)?;
        }
        Expr::InSubquery { expr, subquery, negated } if let Expr::Tuple(values) = &**expr => {
            *condition = exists(values, subquery, *negated, *negated)?;
        }
        _ => {}
    }
    Ok(())
}

pub fn as_value(values: &[Expr], subquery: &Query, negated: bool) -> Result<Expr> {
    let choose =
        |condition, then, otherwise| function_call(Ident::new("IF"), vec![condition, Expr::value(then), otherwise]);
    let unmatched = choose(exists(values, subquery, true, false)?, Value::Null, Expr::value(Value::Boolean(negated)));
    Ok(choose(exists(values, subquery, false, false)?, Value::Boolean(!negated), unmatched))
}
