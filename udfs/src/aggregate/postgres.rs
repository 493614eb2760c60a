//! The aggregates that only PostgreSQL has, and those to which it gives another type.

use datafusion::error::Result;
use datafusion::functions_aggregate::array_agg::array_agg_udaf;
use datafusion::functions_aggregate::bit_and_or_xor::{bit_and_udaf, bit_or_udaf, bit_xor_udaf};
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::functions_aggregate::min_max::{max_udaf, min_udaf};
use datafusion::functions_aggregate::sum::sum_udaf;
use datafusion::functions_aggregate::variance::var_pop_udaf;
use datafusion::functions_aggregate::{correlation, covariance, regr};
use datafusion::logical_expr::{Expr, Operator, lit};

use super::{Call, constant, finish};
use crate::binder::Binder;
use crate::coercion::MAX_PRECISION;
use crate::error::{FaultKind, mismatch};
use crate::types::Type;

pub(super) const NAMES: &str = "
    BIT_AND BIT_OR BIT_XOR BOOL_AND BOOL_OR EVERY STRING_AGG JSON_AGG JSONB_AGG JSON_OBJECT_AGG JSONB_OBJECT_AGG
    MODE PERCENTILE_CONT PERCENTILE_DISC CORR COVAR_POP COVAR_SAMP
    REGR_AVGX REGR_AVGY REGR_INTERCEPT REGR_R2 REGR_SLOPE REGR_SXX REGR_SXY REGR_SYY REGR_COUNT
";

impl Binder<'_> {
    /// `None` where Flink's aggregate gives the answer.
    pub(super) fn postgres_aggregate(&self, name: &str, args: &[Expr], call: &Call) -> Result<Option<Expr>> {
        let (types, is_own) = (self.types_of(args)?, NAMES.split_whitespace().any(|own| own == name));
        let cast = |at: usize, to: &Type| self.cast(args[at].clone(), to);
        let known = || call.only(args[0].clone().is_not_null());
        Ok(Some(match (name, &types[..]) {
            _ if !is_own && !self.follows_postgres(&types) => return Ok(None),
            ("MODE" | "PERCENTILE_CONT" | "PERCENTILE_DISC", _) => self.ordered_set(name, args, call)?,
            ("SUM" | "AVG" | "MIN" | "MAX", [Type::Postgres(_)]) if types[0] == Type::INTERVAL => {
                self.of_intervals(name, &args[0], call)?
            }
            ("SUM", [of]) if of.is_integer() => {
                let sum = call.of(sum_udaf(), self.summand(args[0].clone(), of)?);
                if *of == Type::BigInt { sum } else { self.cast(sum, &Type::BigInt)? }
            }
            ("AVG", [of]) if of.is_number() => {
                let sum = call.of(sum_udaf(), self.summand(args[0].clone(), of)?);
                let sum = match of {
                    Type::Decimal(..) => self.narrowed(sum, of)?,
                    Type::Float | Type::Double => sum,
                    _ => self.cast(sum, &Type::Decimal(MAX_PRECISION, 0))?,
                };
                self.arithmetic(sum, Operator::Divide, call.of(count_udaf(), args[0].clone()))?
            }
            (_, [of]) if of.is_number() && (name.starts_with("VAR") || name.starts_with("STDDEV")) => {
                let value = cast(0, &Type::Double)?;
                let spread =
                    finish::spread(name, call.of(var_pop_udaf(), value.clone()), call.of(count_udaf(), value), false);
                if of.is_float() { spread } else { self.cast(spread, &Type::NUMERIC)? }
            }
            ("BOOL_AND" | "EVERY", [_]) => call.of(min_udaf(), self.condition(args[0].clone())?),
            ("BOOL_OR", [_]) => call.of(max_udaf(), self.condition(args[0].clone())?),
            ("BIT_AND", [of]) if of.is_integer() => call.of(bit_and_udaf(), args[0].clone()),
            ("BIT_OR", [of]) if of.is_integer() => call.of(bit_or_udaf(), args[0].clone()),
            ("BIT_XOR", [of]) if of.is_integer() => call.of(bit_xor_udaf(), args[0].clone()),
            ("STRING_AGG", [of, _]) if of.decayed().is_text() || *of == Type::Null => {
                let separator = constant(name, &self.call("COALESCE", vec![cast(1, &Type::STRING)?, lit("")])?)?;
                finish::joined(known().of(array_agg_udaf(), self.widen(args[0].clone(), &Type::STRING)?), separator)
            }
            ("JSON_AGG" | "JSONB_AGG", [_]) => {
                self.cast(self.aggregate_of("ARRAY_AGG", args.to_vec(), call.clone())?, &Type::JSONB)?
            }
            ("JSON_OBJECT_AGG" | "JSONB_OBJECT_AGG", [_, _]) => {
                let key = self.call("TO_JSONB", vec![cast(0, &Type::STRING)?])?;
                let value = self.call("TO_JSONB", vec![args[1].clone()])?;
                let value = self.call("COALESCE", vec![self.cast(value, &Type::STRING)?, lit("null")])?;
                let member = self.call("CONCAT", vec![self.cast(key, &Type::STRING)?, lit(":"), value])?;
                let members = finish::joined(call.of(array_agg_udaf(), member), lit(","));
                let object = self.call("||", vec![self.call("||", vec![lit("{"), members])?, lit("}")])?;
                self.cast(object, &Type::JSONB)?
            }
            (_, [y, x]) if is_own && y.is_number() && x.is_number() => {
                let function = match name {
                    "CORR" => correlation::corr_udaf(),
                    "COVAR_POP" => covariance::covar_pop_udaf(),
                    "COVAR_SAMP" => covariance::covar_samp_udaf(),
                    "REGR_AVGX" => regr::regr_avgx_udaf(),
                    "REGR_AVGY" => regr::regr_avgy_udaf(),
                    "REGR_INTERCEPT" => regr::regr_intercept_udaf(),
                    "REGR_R2" => regr::regr_r2_udaf(),
                    "REGR_SLOPE" => regr::regr_slope_udaf(),
                    "REGR_SXX" => regr::regr_sxx_udaf(),
                    "REGR_SXY" => regr::regr_sxy_udaf(),
                    "REGR_SYY" => regr::regr_syy_udaf(),
                    "REGR_COUNT" => {
                        return Ok(Some(known().only(args[1].clone().is_not_null()).of(count_udaf(), lit(1))));
                    }
                    _ => return Err(mismatch(name, &types).into()),
                };
                call.of_all(function, vec![cast(0, &Type::Double)?, cast(1, &Type::Double)?])
            }
            _ if is_own => return Err(mismatch(name, &types).into()),
            _ => return Ok(None),
        }))
    }

    fn of_intervals(&self, name: &str, value: &Expr, call: &Call) -> Result<Expr> {
        if call.distinct {
            return Err(FaultKind::Unsupported.with(format!("{name} of DISTINCT intervals is not supported")).into());
        }
        if let "MIN" | "MAX" = name {
            let order = vec![self.length_of_interval(value.clone())?.sort(name == "MIN", false)];
            return self.aggregate_of("FIRST_VALUE", vec![value.clone()], Call { order, ..call.clone() });
        }
        let parts = finish::interval_parts(value).map(|part| call.of(sum_udaf(), part));
        let sum = finish::interval_of(parts);
        if name == "SUM" {
            Ok(sum)
        } else {
            self.arithmetic(sum, Operator::Divide, call.of(count_udaf(), value.clone()))
        }
    }
}
