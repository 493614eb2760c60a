//! Reads a call's clauses, and tells which kind of function it is.

use rillway_udfs::{Dialect, Environment, is_aggregate, needs_over};

use super::over::Layout;
use super::prepare::Step;
use crate::error::{Code, Error, Place, Result};
use crate::sql::ast::*;
use crate::sql::{parse_type, place};

/// In upper case, and without the schema of PostgreSQL's own functions.
pub fn function_name(function: &Function) -> (String, Option<Place>) {
    let parts: Vec<_> = function.name.0.iter().filter_map(|part| Some(part.as_ident()?.value.to_uppercase())).collect();
    let name = match &parts[..] {
        [schema, name] if ["PG_CATALOG", "INFORMATION_SCHEMA"].contains(&schema.as_str()) => name.clone(),
        _ => parts.join("."),
    };
    (name, place(function.name.span().start))
}

/// What to make of a call, and of which expressions.
pub fn step(mut function: Function, environment: Environment) -> Result<(Step, Vec<Expr>)> {
    let (name, is_postgres) = (function_name(&function).0, environment.dialect == Dialect::Postgres);
    let refuse = |what: &str| Err(Error::unsupported(format!("{name} with {what}")));
    let (written, distinct, clauses) = match function.args {
        _ if function.null_treatment.is_some() => return refuse("this clause"),
        FunctionArguments::None => (Vec::new(), false, Vec::new()),
        FunctionArguments::List(list) => {
            (list.args, list.duplicate_treatment == Some(DuplicateTreatment::Distinct), list.clauses)
        }
        FunctionArguments::Subquery(_) => return refuse("these arguments"),
    };
    let mut args = Vec::new();
    for arg in written {
        match arg {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(arg)) => args.push(arg),
            FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if name == "COUNT" && !distinct => {}
            _ => return refuse("these arguments"),
        }
    }
    let mut keys = function.within_group;
    for clause in clauses {
        match (clause, &args[..]) {
            (FunctionArgumentClause::OrderBy(more), _) => keys.extend(more),
            (FunctionArgumentClause::IgnoreOrRespectNulls(NullTreatment::RespectNulls), _) if name == "ARRAY_AGG" => {}
            (FunctionArgumentClause::IgnoreOrRespectNulls(_), [value]) if name == "ARRAY_AGG" => {
                let is_value = Expr::IsNotNull(Box::new(value.clone()));
                function.filter = Some(Box::new(function.filter.into_iter().fold(is_value, |left, right| {
                    Expr::BinaryOp { left: Box::new(left), op: BinaryOperator::And, right }
                })));
            }
            _ => return refuse("these arguments"),
        }
    }
    if !keys.is_empty() && environment.now.is_none() {
        return refuse("an order, on a stream,");
    }
    let (keys, order): (Vec<_>, Vec<_>) = keys.into_iter().map(|key| (key.expr, key.options)).unzip();
    let filtered = function.filter.is_some();
    args.extend(keys.into_iter().chain(function.filter.map(|filter| *filter)));
    let over = match function.over {
        Some(WindowType::WindowSpec(spec)) => Some(Layout::of(spec, &mut args)),
        _ => None,
    };
    let navigates =
        needs_over(&name) || is_postgres && over.is_some() && matches!(&*name, "FIRST_VALUE" | "LAST_VALUE");
    let step = match (name.as_str(), &args[..]) {
        _ if is_aggregate(&name) && !navigates => Step::Aggregate { name, distinct, order, filtered, over },
        _ if distinct || filtered || !order.is_empty() || over.is_some() && !navigates => {
            return Err(Code::Syntax.with(format!("{name} is not an aggregate function")));
        }
        _ if let Some(over) = over => Step::Navigate { name, over },
        _ if navigates => return Err(Code::Syntax.with(format!("{name} needs OVER (...)"))),
        ("CAST" | "TRY_CAST", [_, Expr::Value(in_flink), more @ ..]) => {
            let (target, reading) = match more {
                [Expr::Value(written)] if is_postgres => (written, Dialect::Postgres),
                _ => (in_flink, Dialect::Flink),
            };
            let to = parse_type(&target.value.clone().into_string().unwrap_or_default(), reading)?;
            args.truncate(1);
            Step::Cast { to, lenient: name == "TRY_CAST" }
        }
        // A type's name is also the function that casts to it.
        ("DATE" | "TEXT" | "INT4" | "INT8" | "FLOAT8", [_]) => {
            Step::Cast { to: parse_type(&name, Dialect::Postgres)?, lenient: false }
        }
        _ => Step::Call(name),
    };
    Ok((step, args))
}
