//! Flink's aggregates, written in terms of DataFusion's `count`, `sum`, `min` and `max`.
//!
//! DataFusion's `sum` wraps around. So it runs on a type too wide to wrap, and a checked step narrows its result.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::functions_aggregate::min_max::{max_udaf, min_udaf};
use datafusion::functions_aggregate::sum::sum_udaf;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{AggregateUDF, Expr, Operator, cast, lit};

use crate::binder::Binder;
use crate::coercion::MAX_PRECISION;
use crate::error::{FaultKind, mismatch, overflow};
use crate::kernel::{Notation, Operation, or_null};
use crate::types::Type;
use crate::value::decimal;

pub(crate) const BUILT: [&str; 5] = ["AVG", "COUNT", "MAX", "MIN", "SUM"];

const UNBUILT: &str = "
    APPROX_COUNT_DISTINCT ARRAY_AGG COLLECT FIRST_VALUE JSON_ARRAYAGG JSON_OBJECTAGG LAST_VALUE LISTAGG PERCENTILE
    SINGLE_VALUE STDDEV STDDEV_POP STDDEV_SAMP SUM0 VARIANCE VAR_POP VAR_SAMP
    BITMAP_AND_AGG BITMAP_AND_CARDINALITY_AGG BITMAP_BUILD_AGG BITMAP_BUILD_CARDINALITY_AGG BITMAP_OR_AGG
    BITMAP_OR_CARDINALITY_AGG BITMAP_XOR_AGG BITMAP_XOR_CARDINALITY_AGG
";

/// Decimals with up to this many digits are summed in 128 bits, which then have room for 10^15 of them.
const NARROW_SUM_PRECISION: u8 = 23;

/// Whether Flink has an aggregate function of this upper-case name.
pub fn is_aggregate(name: &str) -> bool {
    BUILT.into_iter().chain(UNBUILT.split_whitespace()).any(|known| known == name)
}

impl Binder<'_> {
    /// Binds an aggregate function by its upper-case name. COUNT with no arguments is `COUNT(*)`.
    pub fn aggregate(&self, name: &str, args: Vec<Expr>, distinct: bool, filter: Option<Expr>) -> Result<Expr> {
        if !BUILT.contains(&name) {
            let (kind, problem) = if is_aggregate(name) {
                (FaultKind::Unsupported, "is not supported yet")
            } else {
                (FaultKind::UnknownFunction, "does not exist")
            };
            return Err(kind.with(format!("the aggregate function {name} {problem}")).into());
        }
        let filter = filter.map(|filter| self.condition(filter).map(Box::new)).transpose()?;
        let over = |function: Arc<AggregateUDF>, value: Expr| {
            Expr::AggregateFunction(AggregateFunction::new_udf(
                function,
                vec![value],
                distinct,
                filter.clone(),
                vec![],
                None,
            ))
        };
        if name == "COUNT" {
            return Ok(over(count_udaf(), self.counted(args)?));
        }
        let types = self.types_of(&args)?;
        let refused = || Err(mismatch(name, &types).into());
        let Ok([value]) = <[Expr; 1]>::try_from(args) else { return refused() };
        let of = if types[0] == Type::Null { &Type::Int } else { &types[0] };
        let value = self.cast(value, of)?;
        match name {
            "MIN" if !of.is_nested() => self.cast(over(min_udaf(), value), of),
            "MAX" if !of.is_nested() => self.cast(over(max_udaf(), value), of),
            "SUM" if of.is_number() => self.narrowed(over(sum_udaf(), self.summand(value, of)?), of),
            "AVG" if of.is_number() => {
                self.average(over(sum_udaf(), self.summand(value.clone(), of)?), over(count_udaf(), value), of)
            }
            _ => refused(),
        }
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
