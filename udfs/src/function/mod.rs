//! Flink's scalar functions. Each family declares its own in a table, which this module checks calls against.

mod calendar;
mod collection;
mod conditional;
mod encoding;
mod math;
mod pattern;
mod regexp;
mod string;
mod time;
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
    /// Binds a scalar function, or the constructor ARRAY, MAP or ROW, by its upper-case name.
    pub fn call(&self, name: &str, args: Vec<Expr>) -> Result<Expr> {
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
struct Function {
    name: &'static str,
    parameters: &'static [Parameter],
    /// How many of the last parameters may be left out.
    optional: usize,
    /// Whether the last parameter may be given many times.
    repeats: bool,
    bind: fn(Call) -> Result<Expr>,
}

const fn function(name: &'static str, parameters: &'static [Parameter], bind: fn(Call) -> Result<Expr>) -> Function {
    Function { name, parameters, optional: 0, repeats: false, bind }
}

impl Function {
    const fn optional(self, optional: usize) -> Self {
        Function { optional, ..self }
    }

    const fn repeating(self) -> Self {
        Function { repeats: true, ..self }
    }

    fn each_parameter(&self) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().chain(self.parameters.last().into_iter().cycle())
    }

    fn accepts(&self, types: &[Type]) -> bool {
        types.len() + self.optional >= self.parameters.len()
            && (self.repeats || types.len() <= self.parameters.len())
            && types.iter().zip(self.each_parameter()).all(|(of, parameter)| parameter.accepts(of))
    }
}

/// As in `SUBSTRING(text, integer[, integer])`.
impl fmt::Display for Function {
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
enum Parameter {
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
struct Call<'a> {
    binder: &'a Binder<'a>,
    name: &'static str,
    args: Vec<Expr>,
    types: Vec<Type>,
}

impl Call<'_> {
    /// The expression that runs `kernel` on the arguments.
    fn returns(self, of: Type, kernel: impl Fn(&Input) -> Result<ArrayRef> + Send + Sync + 'static) -> Result<Expr> {
        let notation = match self.name {
            "||" => Notation::Infix,
            "ARRAY" | "MAP" => Notation::Brackets,
            _ => Notation::Function,
        };
        Ok(Operation::new(self.name, notation, of, kernel).apply(self.args))
    }

    /// The same, for a kernel whose answers depend on `zone`.
    fn returns_in(
        self,
        zone: Tz,
        of: Type,
        kernel: impl Fn(&Input) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<Expr> {
        Ok(Operation::new(self.name, Notation::Function, of, kernel).in_zone(zone).apply(self.args))
    }

    /// Takes the arguments, which the declaration says are `N`.
    fn take<const N: usize>(&mut self) -> [Expr; N] {
        let mut args = self.args.drain(..);
        std::array::from_fn(|_| args.next().unwrap_or_default())
    }
}

/// The value of a literal text.
fn text_literal(expr: &Expr) -> Option<&str> {
    expr.as_literal()?.try_as_str()?
}
