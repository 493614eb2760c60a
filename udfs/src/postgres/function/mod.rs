//! PostgreSQL's scalar functions and operators. Each family declares its own in a table, as Flink's do.

mod array;
mod calendar;
mod conditional;
mod encoding;
mod formatting;
mod json;
mod math;
mod parameter;
mod quantified;
mod quote;
mod regexp;
mod string;
mod system;
#[cfg(test)]
mod tests;
mod time;
mod time_arithmetic;
mod value;

use datafusion::error::Result;
use datafusion::logical_expr::Expr;
pub use quote::quote_identifier;
pub(crate) use value::interval_text::parse_interval;
pub(crate) use value::json::{Json, normalise_json};

use self::parameter::{Argument, Parameter};
use crate::binder::{Binder, Dialect, Environment};
use crate::error::{Fault, FaultKind};
use crate::function::{Call, has_flink_form, is_flink_name};
use crate::types::Type;

/// Of the forms with one name, that whose parameters are nearest to the arguments is taken, and of those the first.
type Function = crate::function::Function<Parameter>;

const FAMILIES: &[&[Function]] = &[
    // Before the arrays, as a nested array is `jsonb`.
    json::FUNCTIONS,
    array::FUNCTIONS,
    calendar::FUNCTIONS,
    conditional::FUNCTIONS,
    encoding::FUNCTIONS,
    formatting::FUNCTIONS,
    math::FUNCTIONS,
    quantified::FUNCTIONS,
    quote::FUNCTIONS,
    regexp::FUNCTIONS,
    string::FUNCTIONS,
    system::FUNCTIONS,
    time::FUNCTIONS,
    time_arithmetic::FUNCTIONS,
];

fn forms(name: &str) -> impl Iterator<Item = &'static Function> {
    FAMILIES.iter().copied().flatten().filter(move |function| function.name.eq_ignore_ascii_case(name))
}

/// Whether PostgreSQL has a scalar function of this name that is built.
pub fn has_function(name: &str) -> bool {
    forms(name).next().is_some()
}

impl Binder<'_> {
    /// Binds a scalar function, an operator or the constructor ARRAY, MAP or ROW, by its upper-case name or symbol.
    /// Each dialect also has the other's, where that changes the meaning of none of its own.
    pub fn call(&self, name: &str, args: Vec<Expr>) -> Result<Expr> {
        if !has_function(name) {
            return self.call_flink(name, args);
        }
        let types = self.types_of(&args)?;
        if self.environment.dialect == Dialect::Flink && is_flinks_to_answer(name, &types) {
            return self.call_flink(name, args);
        }
        let arguments: Vec<_> = args.iter().zip(&types).map(|(arg, of)| Argument::new(arg, of)).collect();
        let fitting = forms(name).filter_map(|form| Some((parameter::distance(form, &arguments)?, form)));
        let Some((_, form)) = fitting.min_by_key(|(distance, _)| *distance) else {
            let is_flinks = has_flink_form(name, &types);
            return if is_flinks { self.call_flink(name, args) } else { Err(no_form(name, &arguments).into()) };
        };
        let environment = Environment { dialect: Dialect::Postgres, ..self.environment };
        let binder = &Binder { environment, ..*self };
        let args = parameter::convert(binder, form, args, &arguments)?;
        (form.bind)(Call { binder, name: form.name, types: binder.types_of(&args)?, args })
    }
}

fn is_flinks_to_answer(name: &str, types: &[Type]) -> bool {
    let is_rejected = matches!((name, types), ("TO_TIMESTAMP", [seconds]) if seconds.is_number());
    is_flink_name(name) && !is_rejected && !types.iter().any(|of| matches!(of, Type::Postgres(_)))
}

fn no_form(name: &str, arguments: &[Argument]) -> Fault {
    let types: Vec<_> = arguments.iter().map(Argument::type_name).collect();
    let message = match &types[..] {
        _ if name.starts_with(char::is_alphabetic) => {
            format!("function {}({}) does not exist", name.to_lowercase(), types.join(", "))
        }
        [left, right] => format!("operator does not exist: {left} {name} {right}"),
        _ => format!("operator does not exist: {name} {}", types.join(" ")),
    };
    let forms: Vec<_> = forms(name).map(Function::to_string).collect();
    FaultKind::UnknownFunction.with(message).hint(format!("use {}", forms.join(" or ")))
}

/// The error for an argument that a function refuses.
fn invalid<T>(message: impl Into<String>) -> Result<T> {
    Err(FaultKind::InvalidArgument.with(message).into())
}
