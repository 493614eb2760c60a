//! Flink's scalar functions. Each family declares its own in a table, which this module checks calls against.

pub(crate) mod calendar;
pub(crate) mod collection;
pub(crate) mod conditional;
pub(crate) mod encoding;
pub(crate) mod math;
pub(crate) mod pattern;
mod regexp;
pub(crate) mod string;
pub(crate) mod time;
mod time_text;
mod unbuilt;

use std::fmt;

use arrow::array::ArrayRef;
use chrono_tz::Tz;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;

use crate::aggregate::{self, is_aggregate};
use crate::binder::Binder;
use crate::error::{Fault, FaultKind, mismatch};
use crate::kernel::{Input, Notation, Operation};
use crate::types::Type;

const FAMILIES: [&[Function]; 9] = [
    calendar::FUNCTIONS,
    collection::FUNCTIONS,
    conditional::FUNCTIONS,
    encoding::FUNCTIONS,
    math::FUNCTIONS,
    regexp::FUNCTIONS,
    string::FUNCTIONS,
    time::FUNCTIONS,
    time_text::FUNCTIONS,
];

/// The names of the scalar and aggregate functions that are built, in order.
pub fn function_names() -> Vec<&'static str> {
    let scalar = functions().map(|function| function.name).filter(|name| name.starts_with(char::is_alphabetic));
    let mut names: Vec<_> = scalar.chain(aggregate::BUILT).chain(crate::over::BUILT).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// Refuses a function that Flink has and this crate has not, whatever its arguments are.
pub fn check_is_built(name: &str) -> Result<(), Fault> {
    if unbuilt::contains(name) { Err(absent(name)) } else { Ok(()) }
}

fn functions() -> impl Iterator<Item = &'static Function> {
    FAMILIES.into_iter().flatten()
}

impl Binder<'_> {
    /// Binds one of Flink's functions, whatever the dialect is.
    pub(crate) fn call_flink(&self, name: &str, args: Vec<Expr>) -> Result<Expr> {
        let forms = || functions().filter(|function| function.name == name);
        let types = self.types_of(&args)?;
        let Some(function) = forms().find(|function| function.accepts(&types)) else {
            let forms: Vec<_> = forms().map(Function::to_string).collect();
            let fault = if forms.is_empty() {
                absent(name)
            } else {
                mismatch(name, &types).hint(format!("use {}", forms.join(" or ")))
            };
            return Err(fault.into());
        };
        let types: Vec<_> =
            types.into_iter().zip(function.each_parameter()).map(|(of, parameter)| parameter.resolve(of)).collect();
        let args = args.into_iter().zip(&types).map(|(arg, of)| self.cast(arg, of)).collect::<Result<_>>()?;
        (function.bind)(Call { binder: self, name: function.name, args, types })
    }
}

/// Whether Flink has a function of this name, built or not.
pub(crate) fn is_flink_name(name: &str) -> bool {
    functions().any(|function| function.name == name) || unbuilt::contains(name)
}

pub(crate) fn has_flink_form(name: &str, types: &[Type]) -> bool {
    functions().any(|function| function.name == name && function.accepts(types))
}

fn absent(name: &str) -> Fault {
    if is_aggregate(name) {
        FaultKind::Unsupported.with(format!("the aggregate function {name} is not allowed here"))
    } else if unbuilt::contains(name) {
        FaultKind::Unsupported.with(format!("the function {name} is not supported yet"))
    } else {
        FaultKind::UnknownFunction.with(format!("the function {name} does not exist"))
    }
}

/// One form of a function. Of several with the same name, the first that accepts the arguments is taken.
pub(crate) struct Function<P: 'static = Parameter> {
    pub name: &'static str,
    parameters: &'static [P],
    /// How many of the last parameters may be left out.
    optional: usize,
    /// Whether the last parameter may be given many times.
    repeats: bool,
    pub bind: fn(Call) -> Result<Expr>,
}

pub(crate) const fn function<P>(
    name: &'static str,
    parameters: &'static [P],
    bind: fn(Call) -> Result<Expr>,
) -> Function<P> {
    Function { name, parameters, optional: 0, repeats: false, bind }
}

impl<P> Function<P> {
    pub const fn optional(self, optional: usize) -> Self {
        Function { optional, ..self }
    }

    pub const fn repeating(self) -> Self {
        Function { repeats: true, ..self }
    }

    pub fn each_parameter(&self) -> impl Iterator<Item = &P> {
        self.parameters.iter().chain(self.parameters.last().into_iter().cycle())
    }

    pub fn takes(&self, count: usize) -> bool {
        count + self.optional >= self.parameters.len() && (self.repeats || count <= self.parameters.len())
    }
}

impl Function {
    fn accepts(&self, types: &[Type]) -> bool {
        self.takes(types.len()) && types.iter().zip(self.each_parameter()).all(|(of, parameter)| parameter.accepts(of))
    }
}

/// As in `SUBSTRING(text, integer[, integer])`.
impl<P: fmt::Debug> fmt::Display for Function<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}(", self.name)?;
        for (position, parameter) in self.parameters.iter().enumerate() {
            let bracket = if position + self.optional >= self.parameters.len() { "[" } else { "" };
            write!(f, "{bracket}{}{}", if position == 0 { "" } else { ", " }, format!("{parameter:?}").to_lowercase())?;
        }
        write!(f, "{}{})", if self.repeats { ", ..." } else { "" }, "]".repeat(self.optional))
    }
}

/// A family of types that a function takes.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Parameter {
    Any,
    Boolean,
    Integer,
    Number,
    Interval,
    /// A date, time or timestamp.
    Temporal,
    Timestamp,
    /// The name of a unit of time.
    Unit,
    Text,
    Bytes,
    /// An array or a map.
    Collection,
}

impl Parameter {
    fn accepts(self, of: &Type) -> bool {
        *of == Type::Null
            || match self {
                Parameter::Any => true,
                Parameter::Boolean => *of == Type::Boolean,
                Parameter::Integer => of.is_integer(),
                Parameter::Number => of.is_number(),
                Parameter::Interval => of.is_interval(),
                Parameter::Temporal => of.is_temporal(),
                Parameter::Timestamp => of.is_timestamp(),
                Parameter::Text | Parameter::Unit => of.is_text(),
                Parameter::Bytes => of.is_bytes(),
                Parameter::Collection => matches!(of, Type::Array(_) | Type::Map(..)),
            }
    }

    /// Gives a bare NULL a type of this family.
    fn resolve(self, of: Type) -> Type {
        match self {
            _ if of != Type::Null => of,
            Parameter::Any => of,
            Parameter::Boolean => Type::Boolean,
            Parameter::Integer | Parameter::Number => Type::Int,
            Parameter::Interval => Type::IntervalMillis,
            Parameter::Temporal | Parameter::Timestamp => Type::Timestamp(3),
            Parameter::Text | Parameter::Unit => Type::STRING,
            Parameter::Bytes => Type::BYTES,
            Parameter::Collection => Type::array(Type::Int),
        }
    }
}

/// A call whose arguments suit the function's parameters.
pub(crate) struct Call<'a> {
    pub binder: &'a Binder<'a>,
    pub name: &'static str,
    pub args: Vec<Expr>,
    pub types: Vec<Type>,
}

impl Call<'_> {
    /// The expression that runs `kernel` on the arguments.
    pub fn returns(
        self,
        of: Type,
        kernel: impl Fn(&Input) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<Expr> {
        Ok(Operation::new(self.name, self.notation(), of, kernel).apply(self.args))
    }

    /// The same, for a kernel whose answers depend on `zone`.
    pub fn returns_in(
        self,
        zone: Tz,
        of: Type,
        kernel: impl Fn(&Input) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<Expr> {
        Ok(Operation::new(self.name, self.notation(), of, kernel).in_zone(zone).apply(self.args))
    }

    fn notation(&self) -> Notation {
        match self.name {
            "ARRAY" | "MAP" => Notation::Brackets,
            name if name.starts_with(char::is_alphabetic) => Notation::Function,
            _ => Notation::Infix,
        }
    }

    /// Takes the arguments, which the declaration says are `N`.
    pub fn take<const N: usize>(&mut self) -> [Expr; N] {
        let mut args = self.args.drain(..);
        std::array::from_fn(|_| args.next().unwrap_or_default())
    }
}

/// The value of a literal text.
pub(crate) fn text_literal(expr: &Expr) -> Option<&str> {
    expr.as_literal()?.try_as_str()?
}
