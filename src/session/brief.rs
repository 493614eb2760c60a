//! Plans a SELECT with as little work as it needs: most that a dashboard sends are brief.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::Session;
use crate::catalog::{Catalog, Object};
use crate::error::{Error, Result};
use crate::plan::{Keyed, Planner, SelectPlan};
use crate::sql::Select;
use crate::sql::ast::{BinaryOperator, Expr, Query, SetExpr, TableFactor, Visit, Visitor};

const MOST_EXPRESSIONS: usize = 64;

impl Session {
    pub(super) async fn plan_select(&self, select: Select) -> Result<SelectPlan> {
        let keyed = Keyed::of(&select, &self.catalog, &self.settings);
        if let Some(planned) = keyed.as_ref().and_then(|keyed| self.repeats.recall(keyed)) {
            return Ok(planned);
        }
        let planned = if is_brief(&select.query, &self.catalog) {
            // Handing it to another thread would cost as much again.
            let plan = AssertUnwindSafe(|| Planner::new(&self.catalog, &self.settings).select(&select));
            catch_unwind(plan).unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))?
        } else {
            self.plan(move |planner| planner.select(&select)).await?
        };
        keyed.into_iter().for_each(|keyed| self.repeats.note(keyed, &planned));
        Ok(planned)
    }
}

/// Whether it is one short SELECT of names and constants, from at most one materialized view.
fn is_brief(query: &Query, catalog: &Catalog) -> bool {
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
