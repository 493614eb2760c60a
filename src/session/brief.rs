//! Tells the queries that take only microseconds to plan.

use std::ops::ControlFlow;

use crate::catalog::{Catalog, Object};
use crate::sql::ast::{BinaryOperator, Expr, Query, SetExpr, TableFactor, Visit, Visitor};

const MOST_EXPRESSIONS: usize = 64;

/// Whether it is one short SELECT of names and constants, from at most one materialized view.
pub fn is_brief(query: &Query, catalog: &Catalog) -> bool {
    matches!(*query.body, SetExpr::Select(_))
        && query.visit(&mut Tally { catalog, queries: 0, relations: 0, expressions: 0 }).is_continue()
}

struct Tally<'a> {
    catalog: &'a Catalog,
    queries: usize,
    relations: usize,
    expressions: usize,
}

fn go_on_if(condition: bool) -> ControlFlow<()> {
    if condition { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
}

impl Visitor for Tally<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.queries += 1;
        go_on_if(self.queries == 1)
    }

    fn pre_visit_table_factor(&mut self, relation: &TableFactor) -> ControlFlow<()> {
        self.relations += 1;
        let is_kept = |name| self.catalog.get(name).is_ok_and(|found| matches!(found.object, Object::Materialized(_)));
        go_on_if(self.relations == 1 && matches!(relation, TableFactor::Table { name, .. } if is_kept(name)))
    }

    /// The planner works out calls on constants, which may take any time.
    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        self.expressions += 1;
        let is_plain = match expr {
            Expr::Identifier(_) | Expr::CompoundIdentifier(_) | Expr::Value(_) | Expr::TypedString(_) => true,
            Expr::Nested(_) | Expr::UnaryOp { .. } | Expr::InList { .. } => true,
            Expr::BinaryOp { op, .. } => matches!(op, BinaryOperator::Eq | BinaryOperator::And | BinaryOperator::Or),
            _ => false,
        };
        go_on_if(is_plain && self.expressions <= MOST_EXPRESSIONS)
    }
}
