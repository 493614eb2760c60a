//! Replaces each marker with the expression that its dialect means.

use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, Field};
use datafusion::common::{Column, DFSchema, TableReference, internal_err};
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawScalarExpr};
use datafusion::logical_expr::{Expr, ScalarUDF, Volatility, create_udf, lit};
use rillway_udfs::mark::ANY_OF;
use rillway_udfs::postgres::set_columns;
use rillway_udfs::{AggregateCall, Binder, Type, function_names, is_flink_name, number_literal};

use super::over::sort_key;
use super::postgres_syntax::is_session_value;
use super::prepare::{Prepared, Step};
use super::{column, set_functions, time};
use crate::error::{Code, Error, Result};
use crate::plan::Planner;
use crate::sql;
use crate::sql::ast::Ident;

/// DataFusion calls back only for a function that it has found.
pub static MARKER: LazyLock<Arc<ScalarUDF>> = LazyLock::new(|| {
    let unbound = Arc::new(|_: &[_]| internal_err!("a marker was not bound"));
    Arc::new(create_udf("marker", Vec::new(), DataType::Null, Volatility::Volatile, unbound))
});

#[derive(Debug)]
pub struct Bind {
    pub prepared: Prepared,
    pub planner: Arc<Planner>,
}

impl ExprPlanner for Bind {
    fn plan_scalar(&self, marker: RawScalarExpr, schema: &DFSchema) -> DataFusionResult<PlannerResult<RawScalarExpr>> {
        let mut args = marker.args.into_iter();
        let number = args.next().and_then(|first| first.as_literal()?.try_as_str()??.parse::<usize>().ok());
        let Some((step, place)) = number.and_then(|number| self.prepared.steps.get(number)) else {
            return internal_err!("a function call was not marked");
        };
        let binder = self.planner.binder(schema);
        Ok(PlannerResult::Planned(self.bind(step, args.collect(), &binder).map_err(|error| error.at(*place))?))
    }

    /// Only a reading of a name's start comes here, and [`column::resolve`] has no use for one that is local.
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
            Step::Negate => binder.operator(-last(&mut args)?)?,
            Step::Call(name) => self.call(name, args, binder)?,
            Step::Aggregate { name, distinct, order, filtered, over } => {
                let over = over.as_ref().map(|over| over.bind(&mut args, binder)).transpose()?;
                let filter = filtered.then(|| last(&mut args)).transpose()?;
                let keys = args.split_off(args.len() - order.len()).into_iter().zip(order);
                let mut order: Vec<_> = keys.map(|(key, options)| sort_key(key, options, binder)).collect();
                // PostgreSQL finds distinct values by sorting them, and that shows.
                if *distinct
                    && order.is_empty()
                    && binder.is_postgres()
                    && matches!(&**name, "ARRAY_AGG" | "STRING_AGG")
                {
                    order.extend(args.first().map(|value| value.clone().sort(true, false)));
                }
                let aggregate =
                    binder.aggregate_of(name, args, AggregateCall { distinct: *distinct, filter, order })?;
                if let Some(over) = over { over.aggregate(aggregate)? } else { aggregate }
            }
            Step::Navigate { name, over } => {
                let over = over.bind(&mut args, binder)?;
                binder.navigate(name, args, &over)?
            }
            Step::Cast { to, lenient: false } => self.cast(last(&mut args)?, to, binder)?,
            Step::Cast { to, lenient: true } => binder.try_cast(last(&mut args)?, to)?,
            Step::Column { names, prefers_input } => match column::resolve(names, args, *prefers_input, binder) {
                Ok((column, used)) => names[used..].iter().try_fold(column, |row, name| field(binder, row, name))?,
                Err(error) => match &names[..] {
                    [name] if is_keyword(name, "UNKNOWN") => binder.cast(Expr::default(), &Type::Boolean)?,
                    [name] if is_session_value(name) || is_keyword(name, "PI") => {
                        self.call(&name.value.to_uppercase(), Vec::new(), binder)?
                    }
                    _ => return Err(error),
                },
            },
            Step::Parameter(number) => self.planner.parameter(*number, binder)?,
            Step::Rows => set_functions::array_in_from(last(&mut args)?, binder)?,
            Step::RowCount => binder.cast(last(&mut args)?, &Type::BigInt)?,
            Step::Field(name) => field(binder, last(&mut args)?, name)?,
            Step::Item => {
                let index = last(&mut args)?;
                binder.item(last(&mut args)?, index)?
            }
            Step::Number(digits) if binder.is_postgres() && has_small_exponent(digits) => {
                binder.cast(lit(digits.as_str()), &Type::NUMERIC)?
            }
            Step::Number(digits) => number_literal(digits)?,
            Step::Constant(value) => Expr::clone(value),
        })
    }

    fn call(&self, name: &str, args: Vec<Expr>, binder: &Binder) -> Result<Expr> {
        if let Some(call) = time::call(name, &args, binder)? {
            return Ok(call);
        }
        if let ("CURRENT_DATABASE", [], false, Some(database)) =
            (name, &args[..], binder.is_postgres(), &self.planner.catalog.current)
        {
            return Ok(binder.cast(lit(database), &Type::STRING)?);
        }
        if name == ANY_OF {
            return Ok(binder.placeholder(name, args, Type::Null));
        }
        if let Some(function) = self.planner.user_function(name, binder)? {
            return Ok(binder.call_user(&function, args)?);
        }
        if (binder.is_postgres() || !is_flink_name(name))
            && let Some(call) = self.planner.catalog_function(name, &args, binder)?
        {
            return Ok(call);
        }
        if set_columns(name).is_some() {
            return set_functions::element_of(binder.set(name, args)?, binder);
        }
        let args = args.into_iter().map(|arg| self.planner.with_name_for(name, arg, binder)).collect::<Result<_>>()?;
        binder.call(name, args).map_err(|error| match Error::from(error) {
            unknown if unknown.code == Code::UndefinedFunction && unknown.hint.is_none() => {
                let own = self.planner.catalog.function_names();
                unknown.suggest(
                    name,
                    own.iter().map(String::as_str).chain(function_names().into_iter().map(|name| name as &str)),
                )
            }
            other => other,
        })
    }

    fn cast(&self, value: Expr, to: &Type, binder: &Binder) -> Result<Expr> {
        match self.planner.catalog_cast(&value, to, binder)? {
            Some(cast) => Ok(cast),
            None => time::cast(value, to, binder),
        }
    }
}

fn is_keyword(name: &Ident, word: &str) -> bool {
    name.quote_style.is_none() && name.value.eq_ignore_ascii_case(word)
}

/// PostgreSQL takes `1e6` for exact. A number too far from 1 for a DECIMAL stays a DOUBLE.
fn has_small_exponent(number: &str) -> bool {
    number.split_once(['e', 'E']).is_some_and(|(digits, exponent)| {
        digits.len() < 18 && exponent.parse().is_ok_and(|exponent: i8| (-18..=18).contains(&exponent))
    })
}

fn field(binder: &Binder, row: Expr, name: &Ident) -> Result<Expr> {
    let of = binder.type_of(&row)?;
    let names = || of.fields().unwrap_or_default().iter().map(|(name, _)| name.as_str());
    let exact = sql::resolve(name, names().map(|name| (name, name))).unwrap_or(&name.value);
    binder.field(row, exact).map_err(|error| Error::from(error).suggest(exact, names()).at(sql::place(name.span.start)))
}
