//! Replaces each marker with the expression that Flink means, and resolves names.

use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, Field};
use datafusion::common::{Column, DFSchema, TableReference, internal_err};
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawScalarExpr};
use datafusion::logical_expr::{Expr, ScalarUDF, Volatility, create_udf};
use rillway_udfs::{Binder, Environment, Type, function_names, number_literal};

use super::joins::MERGED;
use super::prepare::{Prepared, Step};
use super::time;
use crate::error::{Code, Error, Result};
use crate::sql::ast::Ident;
use crate::sql::{self, matching};

/// DataFusion calls back only for a function that it has found.
pub static MARKER: LazyLock<Arc<ScalarUDF>> = LazyLock::new(|| {
    let unbound = Arc::new(|_: &[_]| internal_err!("a marker was not bound"));
    Arc::new(create_udf("marker", Vec::new(), DataType::Null, Volatility::Volatile, unbound))
});

#[derive(Debug)]
pub struct Bind {
    pub prepared: Prepared,
    pub environment: Environment,
}

impl ExprPlanner for Bind {
    fn plan_scalar(&self, marker: RawScalarExpr, schema: &DFSchema) -> DataFusionResult<PlannerResult<RawScalarExpr>> {
        let mut args = marker.args.into_iter();
        let number = args.next().and_then(|first| first.as_literal()?.try_as_str()??.parse::<usize>().ok());
        let Some((step, place)) = number.and_then(|number| self.prepared.steps.get(number)) else {
            return internal_err!("a function call was not marked");
        };
        let binder = Binder { schema, environment: self.environment };
        Ok(PlannerResult::Planned(self.bind(step, args.collect(), &binder).map_err(|error| error.at(*place))?))
    }

    /// Only a reading of a name's start comes here, and [`Bind::column`] has no use for one that is local.
    fn plan_compound_identifier(
        &self,
        field: &Field,
        qualifier: Option<&TableReference>,
        _: &[String],
    ) -> DataFusionResult<PlannerResult<Vec<Expr>>> {
        Ok(PlannerResult::Planned(Expr::Column(Column::from((qualifier, field)))))
    }
}

impl Bind {
    fn bind(&self, step: &Step, mut args: Vec<Expr>, binder: &Binder) -> Result<Expr> {
        let last = |args: &mut Vec<Expr>| args.pop().ok_or_else(|| Code::Internal.with("a marker lacks an argument"));
        Ok(match step {
            Step::Operator => binder.operator(last(&mut args)?)?,
            Step::Call(name) if let Some(call) = time::call(name, &args, binder)? => call,
            Step::Call(name) => binder.call(name, args).map_err(|error| match Error::from(error) {
                unknown if unknown.code == Code::UndefinedFunction => unknown.suggest(name, function_names()),
                other => other,
            })?,
            Step::Aggregate { name, distinct, filtered, over } => {
                let over = over.as_ref().map(|over| over.bind(&mut args, binder)).transpose()?;
                let filter = filtered.then(|| last(&mut args)).transpose()?;
                let aggregate = binder.aggregate(name, args, *distinct, filter)?;
                if let Some(over) = over { over.aggregate(aggregate)? } else { aggregate }
            }
            Step::Navigate { name, over } => {
                let over = over.bind(&mut args, binder)?;
                binder.navigate(name, args, &over)?
            }
            Step::Cast { to, lenient: false } => time::cast(last(&mut args)?, to, binder)?,
            Step::Cast { to, lenient: true } => binder.try_cast(last(&mut args)?, to)?,
            Step::Column(names) => {
                let (column, used) = self.column(names, args, binder.schema)?;
                names[used..].iter().try_fold(column, |row, name| field(binder, row, name))?
            }
            Step::Field(name) => field(binder, last(&mut args)?, name)?,
            Step::Item => {
                let index = last(&mut args)?;
                binder.item(last(&mut args)?, index)?
            }
            Step::Number(digits) => number_literal(digits)?,
            Step::Constant(value) => Expr::clone(value),
        })
    }

    /// The column that `names` starts with, and how many of the names that takes.
    fn column(&self, names: &[Ident], readings: Vec<Expr>, schema: &DFSchema) -> Result<(Expr, usize)> {
        let is_outer = |(reading, _): &(Expr, usize)| matches!(reading, Expr::OuterReferenceColumn(..));
        if let Some(outer) = readings.into_iter().zip(1..3).rev().find(is_outer) {
            return Ok(outer);
        }
        // The column's name comes after a table's, first, or after a database's and a catalog's too.
        for at in [1, 0, 2, 3].into_iter().filter(|at| *at < names.len()) {
            let table = at.checked_sub(1).map(|table| &names[table]);
            let candidates = match table {
                Some(table) => matching(table, schema.iter().filter_map(|column| Some((column.0?.table(), column)))),
                None => schema.iter().collect(),
            };
            let mut found =
                matching(&names[at], candidates.into_iter().map(|column| (column.1.name().as_str(), column)));
            // In ORDER BY, a name from the select list, which has no table, hides an input column.
            if found.iter().any(|(table, _)| table.is_none()) {
                found.retain(|(table, _)| table.is_none());
            }
            let is_merged = |table: &Option<&TableReference>| table.is_some_and(|table| table.table() == MERGED);
            if found.iter().any(|(table, _)| is_merged(table)) {
                found.retain(|(table, _)| is_merged(table));
            }
            match found[..] {
                [] => {}
                [column] => return Ok((Expr::from(column), at + 1)),
                _ => {
                    let error = Code::AmbiguousColumn.with(format!("column \"{}\" is ambiguous", names[at].value));
                    let choices: Vec<_> = found.into_iter().map(|column| Column::from(column).flat_name()).collect();
                    return Err(error.hint(format!("write one of: {}", choices.join(", "))));
                }
            }
        }
        let parts: Vec<_> = names.iter().map(|name| name.value.as_str()).collect();
        let error = Code::UndefinedColumn.with(format!("column \"{}\" does not exist", parts.join(".")));
        Err(error.suggest(parts[parts.len() - 1], schema.fields().iter().map(|field| field.name().as_str())))
    }
}

fn field(binder: &Binder, row: Expr, name: &Ident) -> Result<Expr> {
    let fields = match binder.type_of(&row)? {
        Type::Row(fields) => fields,
        _ => Vec::new(),
    };
    let names = || fields.iter().map(|(name, _)| name.as_str());
    let exact = sql::resolve(name, names().map(|name| (name, name))).unwrap_or(&name.value);
    binder.field(row, exact).map_err(|error| Error::from(error).suggest(exact, names()).at(sql::place(name.span.start)))
}
