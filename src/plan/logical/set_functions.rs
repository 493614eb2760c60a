//! UNNEST and the other functions that return rows, in FROM and in a select list.

use std::ops::ControlFlow;

use datafusion::common::TableReference;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::planner::RelationPlannerContext;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use rillway_udfs::mark::as_call;
use rillway_udfs::postgres::{SetColumns, set_columns};
use rillway_udfs::{Binder, Dialect, Type};

use super::joins::each_element;
use super::windows::{is_window_function, plain_args};
use crate::error::{Code, Result};
use crate::plan::{Planner, pg_catalog};
use crate::sql::ast::{self, Ident, ObjectName, TableAlias, TableFactor, TableWithJoins};
use crate::sql::function_call;
use crate::sql::relation::internal;

/// A call of this is the array of the rows that its argument gives.
pub const ROWS: &str = "rows";
/// The label of what stands for each element of its argument in turn.
const ELEMENT: &str = "a function that returns a set";
const UNNAMED: &str = "EXPR$0";

/// Makes an UNNEST of each call in FROM. sqlparser knows that only in some dialects of its own.
pub fn find_in(from: &mut TableWithJoins, dialect: Dialect) {
    for relation in from.joins.iter_mut().map(|join| &mut join.relation).chain([&mut from.relation]) {
        match relation {
            TableFactor::NestedJoin { table_with_joins, .. } => find_in(table_with_joins, dialect),
            TableFactor::Table {
                name,
                args: Some(ast::TableFunctionArgs { args, .. }),
                alias,
                with_ordinality,
                ..
            }
            | TableFactor::Function { name, args, alias, with_ordinality, .. } => {
                let Some(own) = name.0.last().and_then(|part| part.as_ident()) else { continue };
                let (upper, values) = (own.value.to_uppercase(), plain_args(args));
                if pg_catalog::is_table_function(&upper) || !returns_rows(name, &upper, dialect) {
                    continue;
                }
                let is_flinks = upper == "UNNEST" && dialect == Dialect::Flink && values.len() == 1;
                let is_constant = !is_flinks && ast::visit_expressions(&values, reads_column).is_continue();
                let mut alias = alias.take();
                if !is_flinks {
                    let name = Ident::with_quote('"', upper.to_lowercase());
                    let alias = alias.get_or_insert(TableAlias { explicit: true, name, columns: Vec::new(), at: None });
                    if let (Some(SetColumns::Named([only])), []) = (set_columns(&upper), &alias.columns[..]) {
                        alias.columns.push(ast::TableAliasColumnDef::from_name(*only));
                    }
                }
                let rows = |values| vec![function_call(internal(ROWS), vec![function_call(own.clone(), values)])];
                *relation = TableFactor::UNNEST {
                    array_exprs: if is_flinks { values } else { rows(values) },
                    alias,
                    with_ordinality: *with_ordinality,
                    // Neither dialect has WITH OFFSET, so these are free to say that the call is PostgreSQL's, and
                    // that it reads no column.
                    with_offset: !is_flinks,
                    with_offset_alias: is_constant.then(|| internal("constant")),
                };
            }
            _ => {}
        }
    }
}

/// In PostgreSQL, any function can stand there for its one row.
fn returns_rows(name: &ObjectName, upper: &str, dialect: Dialect) -> bool {
    let is_internal = name.0[0].as_ident().is_some_and(|first| *first == internal(&first.value));
    set_columns(upper).is_some()
        || dialect == Dialect::Postgres && !is_internal && upper != "TABLE" && !is_window_function(upper)
}

fn reads_column(expr: &ast::Expr) -> ControlFlow<()> {
    match expr {
        ast::Expr::Identifier(_) | ast::Expr::CompoundIdentifier(_) => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    }
}

pub fn may_read_left(relation: &TableFactor) -> bool {
    matches!(relation, TableFactor::UNNEST { with_offset_alias: None, .. })
}

pub fn element_of(array: Expr, binder: &Binder) -> Result<Expr> {
    let of = match binder.type_of(&array)? {
        Type::Array(element) => *element,
        _ => Type::Null,
    };
    Ok(binder.placeholder(ELEMENT, vec![array], of))
}

fn array_of(element: &Expr) -> Option<&Expr> {
    as_call(element).filter(|(label, _)| *label == ELEMENT)?.1.first()
}

pub fn array_in_from(call: Expr, binder: &Binder) -> Result<Expr> {
    match array_of(&call) {
        Some(array) => Ok(array.clone()),
        None => Ok(binder.call("ARRAY", vec![binder.call("ROW", vec![call])?])?),
    }
}

impl Planner {
    /// Each row of `input` beside each element of the collection that `unnest` names.
    pub(super) fn unnest(
        &self,
        input: LogicalPlan,
        unnest: &TableFactor,
        keeps_empty: bool,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<LogicalPlan> {
        let TableFactor::UNNEST { alias, array_exprs, with_ordinality, with_offset: is_postgres, .. } = unnest else {
            return Err(Code::Internal.with("a relation is no UNNEST"));
        };
        let (binder, kept) = (self.binder(input.schema()), input.schema().columns().into_iter().map(Expr::Column));
        let list = binder.elements(context.sql_to_expr(array_exprs[0].clone(), input.schema())?, *with_ordinality)?;
        let (plan, element) = each_element(input, list, keeps_empty)?;
        let binder = self.binder(plan.schema());
        let Type::Row(fields) = binder.type_of(&element)? else {
            return Err(Code::Internal.with("an element is no row"));
        };
        let table = alias.as_ref().map_or("UNNEST", |alias| &alias.name.value);
        let given = alias.as_ref().map_or(&[][..], |alias| &alias.columns);
        if given.len() > fields.len() || !is_postgres && ![0, fields.len()].contains(&given.len()) {
            return Err(Code::InvalidQuery.with(format!("UNNEST gives {} columns, not {}", fields.len(), given.len())));
        }
        let column = |(position, (field, _)): (usize, &(String, Type))| {
            let value = binder.field(element.clone(), field)?;
            let (value, name) = match field.as_str() {
                UNNAMED if *is_postgres => (value, table),
                "ORDINALITY" if *is_postgres => (binder.cast(value, &Type::BigInt)?, "ordinality"),
                other => (value, other),
            };
            let name = given.get(position).map_or(name, |column| &column.name.value);
            Ok(value.alias_qualified(Some(TableReference::bare(table)), name))
        };
        let columns: Vec<_> = fields.iter().enumerate().map(column).collect::<Result<_>>()?;
        Ok(LogicalPlanBuilder::from(plan).project(kept.chain(columns))?.build()?)
    }

    /// The sets in one select list, or in the keys of one GROUP BY, run side by side.
    pub(super) fn with_sets_expanded(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let expand = |node: LogicalPlan| {
            let exprs = match &node {
                LogicalPlan::Projection(projection) => &projection.expr,
                LogicalPlan::Aggregate(aggregate) => &aggregate.group_expr,
                _ => return Ok(Transformed::no(node)),
            };
            let mut arrays = Vec::new();
            for expr in exprs {
                expr.apply(|part| {
                    arrays.extend(array_of(part).filter(|array| !arrays.contains(*array)).cloned());
                    Ok(datafusion::common::tree_node::TreeNodeRecursion::Continue)
                })?;
            }
            if arrays.is_empty() {
                return Ok(Transformed::no(node));
            }
            let input = node.inputs()[0].clone();
            let rows = self.binder(input.schema()).side_by_side(arrays.clone())?;
            let (input, row) = each_element(input, rows, false)?;
            let binder = self.binder(input.schema());
            let element =
                |part: Expr| match array_of(&part).and_then(|array| arrays.iter().position(|own| own == array)) {
                    Some(position) => binder.field(row.clone(), &format!("unnest{position}")).map(Transformed::yes),
                    None => Ok(Transformed::no(part)),
                };
            let expanded = |expr: Expr| {
                let name = expr.schema_name().to_string();
                let new = expr.transform_down(element)?;
                Ok(if new.transformed && !matches!(new.data, Expr::Alias(_)) { new.data.alias(name) } else { new.data })
            };
            let exprs = node.expressions().into_iter().map(expanded).collect::<datafusion::error::Result<_>>()?;
            node.with_new_exprs(exprs, vec![input.clone()]).map(Transformed::yes)
        };
        Ok(plan.transform_up_with_subqueries(expand)?.data)
    }
}
