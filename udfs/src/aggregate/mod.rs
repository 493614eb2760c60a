//! Flink's aggregates, written in terms of a few basic ones, which a stream has accumulators for too.
//!
//! DataFusion's `sum` wraps around. So it runs on a type too wide to wrap, and a checked step narrows its result.

mod collect;
mod finish;
mod json;
mod ordered_set;
mod postgres;

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::functions_aggregate::array_agg::array_agg_udaf;
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::functions_aggregate::first_last::{first_value_udaf, last_value_udaf};
use datafusion::functions_aggregate::grouping::grouping_udaf;
use datafusion::functions_aggregate::min_max::{max_udaf, min_udaf};
use datafusion::functions_aggregate::sum::sum_udaf;
use datafusion::functions_aggregate::variance::var_pop_udaf;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{AggregateUDF, Expr, Operator, SortExpr, cast, lit};

use self::collect::COLLECT;
use crate::binder::Binder;
use crate::coercion::MAX_PRECISION;
use crate::error::{FaultKind, mismatch, overflow};
use crate::kernel::{Notation, Operation, or_null};
use crate::types::Type;
use crate::value::decimal;

pub(crate) const BUILT: [&str; 22] = [
    "ARRAY_AGG",
    "AVG",
    "COLLECT",
    "COUNT",
    "FIRST_VALUE",
    "GROUPING",
    "GROUPING_ID",
    "JSON_ARRAYAGG",
    "JSON_OBJECTAGG",
    "LAST_VALUE",
    "LISTAGG",
    "MAX",
    "MIN",
    "PERCENTILE",
    "SINGLE_VALUE",
    "STDDEV",
    "STDDEV_POP",
    "STDDEV_SAMP",
    "SUM",
    "VARIANCE",
    "VAR_POP",
    "VAR_SAMP",
];

const UNBUILT: &str = "
    APPROX_COUNT_DISTINCT SUM0
    BITMAP_AND_AGG BITMAP_AND_CARDINALITY_AGG BITMAP_BUILD_AGG BITMAP_BUILD_CARDINALITY_AGG BITMAP_OR_AGG
    BITMAP_OR_CARDINALITY_AGG BITMAP_XOR_AGG BITMAP_XOR_CARDINALITY_AGG
";

/// Decimals with up to this many digits are summed in 128 bits, which then have room for 10^15 of them.
const NARROW_SUM_PRECISION: u8 = 23;

/// Whether Flink or PostgreSQL has an aggregate function of this upper-case name.
pub fn is_aggregate(name: &str) -> bool {
    BUILT
        .into_iter()
        .chain(UNBUILT.split_whitespace())
        .chain(postgres::NAMES.split_whitespace())
        .any(|known| known == name)
}

/// Which rows and values a call takes, and in which order.
#[derive(Clone, Default)]
pub struct Call {
    pub distinct: bool,
    pub filter: Option<Expr>,
    /// Of `ORDER BY` among the arguments, or of `WITHIN GROUP`.
    pub order: Vec<SortExpr>,
}

impl Call {
    fn of(&self, function: Arc<AggregateUDF>, value: Expr) -> Expr {
        self.of_all(function, vec![value])
    }

    fn of_all(&self, function: Arc<AggregateUDF>, values: Vec<Expr>) -> Expr {
        let filter = self.filter.clone().map(Box::new);
        let is_ordered = matches!(function.name(), "array_agg" | "first_value" | "last_value");
        let order = if is_ordered { self.order.clone() } else { Vec::new() };
        Expr::AggregateFunction(AggregateFunction::new_udf(function, values, self.distinct, filter, order, None))
    }

    fn only(&self, condition: Expr) -> Call {
        Call { filter: self.filter.iter().cloned().chain([condition]).reduce(Expr::and), ..self.clone() }
    }
}

fn constant(name: &str, argument: &Expr) -> Result<Expr> {
    match argument.as_literal() {
        Some(_) => Ok(argument.clone()),
        None => Err(FaultKind::InvalidValue.with(format!("the second argument of {name} must be a constant")).into()),
    }
}

impl Binder<'_> {
    /// Binds an aggregate function by its upper-case name. COUNT with no arguments is `COUNT(*)`.
    pub fn aggregate(&self, name: &str, args: Vec<Expr>, distinct: bool, filter: Option<Expr>) -> Result<Expr> {
        self.aggregate_of(name, args, Call { distinct, filter, order: Vec::new() })
    }

    /// The same, for a call that may have an order.
    pub fn aggregate_of(&self, name: &str, args: Vec<Expr>, call: Call) -> Result<Expr> {
        let call = Call { filter: call.filter.map(|filter| self.condition(filter)).transpose()?, ..call };
        if let Some(own) = self.postgres_aggregate(name, &args, &call)? {
            return Ok(own);
        }
        if !BUILT.contains(&name) {
            let (kind, problem) = if is_aggregate(name) {
                (FaultKind::Unsupported, "is not supported yet")
            } else {
                (FaultKind::UnknownFunction, "does not exist")
            };
            return Err(kind.with(format!("the aggregate function {name} {problem}")).into());
        }
        let distinct = call.distinct;
        match name {
            "COUNT" => return Ok(call.of(count_udaf(), self.counted(args)?)),
            "GROUPING" | "GROUPING_ID" if !args.is_empty() => {
                let bits = AggregateFunction::new_udf(grouping_udaf(), args, false, None, Vec::new(), None);
                return self
                    .cast(Expr::AggregateFunction(bits), if self.is_postgres() { &Type::Int } else { &Type::BigInt });
            }
            _ => {}
        }
        let types = self.types_of(&args)?;
        let refused = || Err(mismatch(name, &types).into());
        let Some((value, more)) = args.split_first() else { return refused() };
        let of = if types[0] == Type::Null { &Type::Int } else { &types[0] };
        let value = self.cast(value.clone(), of)?;
        let known = call.only(value.clone().is_not_null());
        match (name, more) {
            ("MIN", []) if !of.is_nested() => self.cast(call.of(min_udaf(), value), of),
            ("MAX", []) if !of.is_nested() => self.cast(call.of(max_udaf(), value), of),
            ("SUM", []) if of.is_number() => self.narrowed(call.of(sum_udaf(), self.summand(value, of)?), of),
            ("AVG", []) if of.is_number() => {
                self.average(call.of(sum_udaf(), self.summand(value.clone(), of)?), call.of(count_udaf(), value), of)
            }
            ("FIRST_VALUE", []) if !distinct => self.cast(known.of(first_value_udaf(), value), of),
            ("LAST_VALUE", []) if !distinct => self.cast(known.of(last_value_udaf(), value), of),
            ("ARRAY_AGG", []) => self.cast(call.of(array_agg_udaf(), value), &Type::array(of.clone())),
            ("SINGLE_VALUE", []) => Ok(finish::only_element(call.of(array_agg_udaf(), value), of)),
            ("COLLECT", []) => self.cast(call.of(COLLECT.clone(), value), &Type::map(of.clone(), Type::Int)),
            ("LISTAGG", []) if of.is_text() => Ok(finish::joined(known.of(array_agg_udaf(), value), lit(","))),
            ("LISTAGG", [separator]) if of.is_text() && types[1].is_text() => {
                Ok(finish::joined(known.of(array_agg_udaf(), value), constant(name, separator)?))
            }
            // The parser adds a last argument, which is TRUE for NULL ON NULL and FALSE for ABSENT ON NULL.
            ("JSON_ARRAYAGG", [keeps_nulls]) => {
                let call = if *keeps_nulls == lit(true) { call } else { known };
                Ok(json::array(call.of(array_agg_udaf(), json::text(value, of)?)))
            }
            ("JSON_OBJECTAGG", [member, keeps_nulls]) if of.is_text() => {
                let member = vec![self.cast(value, &Type::STRING)?, json::text(member.clone(), &types[1])?];
                Ok(json::object(call.of(array_agg_udaf(), self.call("ROW", member)?), *keeps_nulls == lit(true)))
            }
            ("PERCENTILE", [fractions, frequency @ ..]) if of.is_number() && frequency.len() < 2 => {
                match types.get(2).is_none_or(Type::is_integer) {
                    true => self.percentile(&known, value, constant(name, fractions)?, frequency.first().cloned()),
                    false => refused(),
                }
            }
            (_, []) if of.is_number() && (name.starts_with("VAR") || name.starts_with("STDDEV")) => {
                let value = self.cast(value, &Type::Double)?;
                let (variance, count) = (call.of(var_pop_udaf(), value.clone()), call.of(count_udaf(), value));
                let result = match *of {
                    Type::Decimal(_, scale) => Type::Decimal(MAX_PRECISION, scale.max(6)),
                    _ => of.clone(),
                };
                self.cast(finish::spread(name, variance, count, of.is_integer()), &result)
            }
            _ => refused(),
        }
    }

    fn percentile(&self, call: &Call, value: Expr, fractions: Expr, frequency: Option<Expr>) -> Result<Expr> {
        let frequency = self.cast(frequency.unwrap_or(lit(1_i64)), &Type::BigInt)?;
        let entry = self.call("ROW", vec![self.cast(value, &Type::Double)?, frequency.clone()])?;
        let counts = call.only(frequency.gt(lit(0_i64))).of(COLLECT.clone(), entry);
        let is_single = !matches!(self.type_of(&fractions)?, Type::Array(_));
        let fractions = if is_single { self.call("ARRAY", vec![fractions])? } else { fractions };
        let results = finish::percentiles(counts, self.cast(fractions, &Type::array(Type::Double))?);
        if is_single { self.item(results, lit(1)) } else { Ok(results) }
    }

    /// One value that is NULL where any of `args` is.
    fn counted(&self, mut args: Vec<Expr>) -> Result<Expr> {
        if args.len() <= 1 {
            let value = args.pop().unwrap_or(lit(1_i64));
            return if self.type_of(&value)? == Type::Null { self.cast(value, &Type::Int) } else { Ok(value) };
        }
        let is_whole = args.iter().cloned().map(Expr::is_not_null).reduce(Expr::and);
        self.choose("COUNT", is_whole.into_iter().collect(), vec![self.call("ROW", args)?], None)
    }

    fn summand(&self, value: Expr, of: &Type) -> Result<Expr> {
        match *of {
            Type::Float | Type::Double => self.cast(value, &Type::Double),
            Type::BigInt => self.cast(value, &Type::Decimal(MAX_PRECISION, 0)),
            Type::Decimal(..=NARROW_SUM_PRECISION, scale) => self.cast(value, &Type::Decimal(MAX_PRECISION, scale)),
            Type::Decimal(_, scale) => Ok(cast(value, DataType::Decimal256(76, scale as i8))),
            _ => self.cast(value, &Type::BigInt),
        }
    }

    /// Flink's SUM of values of type `of`, from the sum of their summands.
    fn narrowed(&self, sum: Expr, of: &Type) -> Result<Expr> {
        let result = match *of {
            Type::Float | Type::Double => return self.cast(sum, of),
            Type::Decimal(_, scale) => Type::Decimal(MAX_PRECISION, scale),
            _ => of.clone(),
        };
        let operation = Operation::new("CHECKED_CAST", Notation::Cast, result.clone(), move |input| {
            let sum = input[0].unscaled();
            let failed = |_| Err(overflow("a SUM", &result).hint("cast its argument to a wider type").into());
            match result {
                Type::Decimal(precision, _) => {
                    input.output().values(|row| decimal::within(sum(row), precision), failed)
                }
                _ => input.output().integers(|row| sum(row).try_into().ok(), failed),
            }
        });
        Ok(operation.apply(vec![sum]))
    }

    fn average(&self, sum: Expr, count: Expr, of: &Type) -> Result<Expr> {
        match of {
            Type::Decimal(..) => self.arithmetic(self.narrowed(sum, of)?, Operator::Divide, count),
            Type::BigInt => {
                // Dividing as DECIMAL would round, where Flink cuts.
                let operation = Operation::new("DIV", Notation::Infix, Type::BigInt, |input| {
                    let (sum, count) = (input[0].unscaled(), input[1].unscaled());
                    input.output().integers(|row| sum(row).checked_div(count(row))?.try_into().ok(), or_null)
                });
                Ok(operation.apply(vec![sum, count]))
            }
            _ => self.cast(self.arithmetic(sum, Operator::Divide, count)?, of),
        }
    }
}
