//! What an expression is bound against. The modules above add the binder's other methods.

use chrono_tz::Tz;
use datafusion::common::DFSchema;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, ExprSchemable};

use crate::kernel::Operation;
use crate::types::Type;

/// Whose meaning a query has, where Flink and PostgreSQL differ.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Flink,
    Postgres,
}

/// What a query's values depend on besides its rows.
#[derive(Debug, Clone, Copy)]
pub struct Environment {
    /// The session's time zone.
    pub zone: Tz,
    /// Milliseconds since 1970 in a query that ends, whose clock functions are constants. With `None` they read the
    /// clock as each batch is processed.
    pub now: Option<i64>,
    pub dialect: Dialect,
}

/// Gives expressions Flink's types and values. Every method takes expressions that are already bound.
#[derive(Debug, Clone, Copy)]
pub struct Binder<'a> {
    /// The columns in scope.
    pub schema: &'a DFSchema,
    pub environment: Environment,
}

impl Binder<'_> {
    pub fn is_postgres(&self) -> bool {
        self.environment.dialect == Dialect::Postgres
    }

    /// The type of a bound expression.
    pub fn type_of(&self, expr: &Expr) -> Result<Type> {
        // DataFusion walks the whole tree to tell a type, so it is asked only where the node itself does not tell.
        match (expr, Operation::of(expr)) {
            (_, Some((operation, _))) => Ok(operation.output().clone()),
            (Expr::BinaryExpr(binary), _) if binary.op.is_logic_operator() => Ok(Type::Boolean),
            _ => Ok(Type::of(&expr.to_field(self.schema)?.1)?),
        }
    }

    pub(crate) fn types_of<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> Result<Vec<Type>> {
        exprs.into_iter().map(|expr| self.type_of(expr)).collect()
    }
}
