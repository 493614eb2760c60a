//! The catalog's objects as plans.

use datafusion::common::TableReference;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};

use crate::catalog::{Found, Object};
use crate::error::{Code, Error, Result};
use crate::options::OptionMap;
use crate::plan::{Columns, Planner, columns};
use crate::sql::ast::ObjectName;
use crate::sql::{MAX_NESTING, ViewDefinition};

/// What `pg_catalog` shows of an object, besides its columns' names and types.
#[derive(Default)]
pub struct Outline {
    pub comment: Option<String>,
    /// For each of the first columns, whether it is NOT NULL, and its comment.
    pub columns: Vec<(bool, Option<String>)>,
    /// The names of the columns that tell rows apart.
    pub key: Vec<String>,
    /// The text that made a view.
    pub statement: Option<String>,
    /// How many rows it holds, where that is known without reading them.
    pub rows: Option<usize>,
}

impl Outline {
    pub fn of(object: &Object) -> Outline {
        match object {
            Object::Table(table) => Outline {
                comment: table.comment.clone(),
                columns: table.columns.iter().map(|column| (column.not_null, column.comment.clone())).collect(),
                key: table.layout.primary_key.iter().flatten().map(|at| table.layout.columns[*at].0.clone()).collect(),
                ..Outline::default()
            },
            Object::View(view) => {
                Outline { comment: view.comment.clone(), statement: Some(view.text.clone()), ..Outline::default() }
            }
            Object::Materialized(view) => Outline {
                comment: view.definition.view.comment.clone(),
                key: view.key_names(),
                statement: Some(view.definition.view.text.clone()),
                rows: view.count(),
                ..Outline::default()
            },
            Object::System(_) | Object::Function(_) | Object::Database(_) => Outline::default(),
        }
    }
}

pub fn refuse_hints(name: &ObjectName, hints: &OptionMap) -> Result<()> {
    match hints.is_empty() {
        true => Ok(()),
        false => Err(Code::WrongObjectType.with(format!("an OPTIONS hint works on a table, and {name} is not one"))),
    }
}

impl Planner {
    pub(super) fn object(&self, name: &ObjectName, hints: &OptionMap) -> Result<LogicalPlan> {
        let no_hints = || refuse_hints(name, hints);
        let Found { name, object, .. } = self.find(name)?;
        let plan = match &object {
            Object::Table(table) => self.for_definition().scan(&name, table, hints),
            Object::View(view) => no_hints().and_then(|()| self.view(view)),
            Object::Materialized(view) => no_hints().and_then(|()| self.view_scan(view)),
            Object::System(table) => no_hints().and_then(|()| super::table::system(&name, table)),
            Object::Function(_) | Object::Database(_) => {
                Err(Code::WrongObjectType.with(format!("{name} is a {}", object.kind().noun())))
            }
        };
        let in_definition = |error: Error| match error.detail {
            Some(_) => error.without_place(),
            None => error.without_place().detail(format!("in {} {name}", object.kind().noun())),
        };
        Ok(LogicalPlanBuilder::from(plan.map_err(in_definition)?)
            .alias(TableReference::bare(self.catalog.split(&name).1))?
            .build()?)
    }

    pub(in crate::plan) fn view(&self, view: &ViewDefinition) -> Result<LogicalPlan> {
        if self.view_depth >= MAX_NESTING {
            let message = format!("views are nested more than {MAX_NESTING} deep, or a view reads itself");
            return Err(Code::LimitExceeded.with(message));
        }
        let catalog = self.catalog.using(&view.database);
        let plan = Planner { catalog, view_depth: self.view_depth + 1, ..self.for_definition() }.query(&view.query)?;
        let (given, needed) = (view.columns.len(), plan.schema().fields().len());
        if given == 0 {
            return Ok(plan);
        }
        if given != needed {
            return Err(
                Code::InvalidDefinition.with(format!("the view names {given} columns, but its query has {needed}"))
            );
        }
        let renamed = plan.schema().columns().into_iter().zip(&view.columns);
        Ok(LogicalPlanBuilder::from(plan)
            .project(renamed.map(|(column, name)| Expr::Column(column).alias(&name.value)))?
            .build()?)
    }

    /// An object's columns. Finding them checks its definition.
    pub fn describe(&self, object: &Object) -> Result<Columns> {
        match object {
            Object::Table(table) => self.for_definition().table_columns(table),
            Object::View(view) => columns(&self.view(view)?),
            Object::Materialized(view) => columns(&self.view_scan(view)?),
            Object::System(table) => Ok(table.columns.clone()),
            Object::Function(function) => self.function(function).map(|_| Vec::new()),
            Object::Database(_) => Ok(Vec::new()),
        }
    }
}
