//! Flink's scalar functions. Each family declares its own in a table, which this module checks calls against.

pub(crate) mod array;
pub(crate) mod calendar;
pub(crate) mod collection;
pub(crate) mod conditional;
pub(crate) mod encoding;
mod inspect;
pub(crate) mod json;
pub(crate) mod math;
mod network;
pub(crate) mod pattern;
mod period;
mod printf;
mod random;
#[cfg(test)]
mod reference;
mod regexp;
pub(crate) mod rounding;
pub(crate) mod search;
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

/// Each with its heading in the reference.
const FAMILIES: &[(&str, &[&[Function]])] = &[
    ("Conditions", &[conditional::FUNCTIONS]),
    ("Numbers", &[math::FUNCTIONS, rounding::FUNCTIONS, random::FUNCTIONS]),
    ("Text", &[string::FUNCTIONS, search::FUNCTIONS, printf::FUNCTIONS]),
    ("Regular expressions", &[regexp::FUNCTIONS]),
    ("Encodings and hashes", &[encoding::FUNCTIONS]),
    ("URLs and addresses", &[network::FUNCTIONS]),
    ("Time", &[time::FUNCTIONS, calendar::FUNCTIONS, period::FUNCTIONS, time_text::FUNCTIONS]),
    ("Collections", &[collection::FUNCTIONS, array::FUNCTIONS]),
    ("JSON", &[json::read::FUNCTIONS, json::build::FUNCTIONS]),
    ("Types and values", &[inspect::FUNCTIONS]),
];

/// The names of the scalar and aggregate functions that are built, in order.
pub fn function_names() -> Vec<&'static str> {
    let is_word = |name: &&str| name.starts_with(char::is_alphabetic) && !name.contains(' ');
    let scalar = functions().map(|function| function.name).filter(is_word);
    let mut names: Vec<_> = scalar.chain(aggregate::BUILT).chain(crate::over::BUILT).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// Refuses a function that Flink has and this crate has not, whatever its arguments are.
pub fn check_is_built(name: &str) -> Result<(), Fault> {
    if unbuilt::contains(name) { Err(absent(name)) } else { Ok(()) }
}

pub(crate) fn functions() -> impl Iterator<Item = &'static Function> {
    FAMILIES.iter().flat_map(|(_, tables)| tables.iter().copied().flatten())
}

impl Binder<'_> {
    /// Binds one of Flink's functions, whatever the dialect is.
    pub(crate) fn call_flink(&self, name: &str, args: Vec<Expr>) -> Result<Expr> {
        let forms = || functions().filter(|function| function.name == name);
        let types = self.types_of(&args)?;
        let Some(function) = forms().find(|function| function.accepts(&types)) else {
            let mut forms: Vec<_> = forms().map(Function::to_string).collect();
            forms.dedup();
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

/// Whether Flink has a scalar function of this upper-case name, built or not.
pub fn is_flink_name(name: &str) -> bool {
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
    /// How a call is written, where that is not as a list of its parameters.
    syntax: &'static str,
    /// Its row in the reference, which the forms after it share until one has its own.
    #[cfg_attr(not(test), expect(dead_code, reason = "a test writes the reference"))]
    about: &'static str,
}

pub(crate) const fn function<P>(
    name: &'static str,
    parameters: &'static [P],
    bind: fn(Call) -> Result<Expr>,
) -> Function<P> {
    Function { name, parameters, optional: 0, repeats: false, bind, syntax: "", about: "" }
}

impl<P> Function<P> {
    pub const fn optional(self, optional: usize) -> Self {
        Function { optional, ..self }
    }

    pub const fn repeating(self) -> Self {
        Function { repeats: true, ..self }
    }

    const fn written(self, syntax: &'static str) -> Self {
        Function { syntax, ..self }
    }

    const fn about(self, about: &'static str) -> Self {
        Function { about, ..self }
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
        if !self.syntax.is_empty() {
            return f.write_str(self.syntax);
        }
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
    Array,
    Map,
    Object,
}

impl Parameter {
    pub fn accepts(self, of: &Type) -> bool {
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
                Parameter::Array => matches!(of, Type::Array(_)),
                Parameter::Map => matches!(of, Type::Map(..)),
                Parameter::Object => matches!(of, Type::Structured(..)),
            }
    }

    /// Gives a bare NULL a type of this family.
    fn resolve(self, of: Type) -> Type {
        match self {
            _ if of != Type::Null => of,
            Parameter::Any | Parameter::Object => of,
            Parameter::Boolean => Type::Boolean,
            Parameter::Integer | Parameter::Number => Type::Int,
            Parameter::Interval => Type::IntervalMillis,
            Parameter::Temporal | Parameter::Timestamp => Type::Timestamp(3),
            Parameter::Text | Parameter::Unit => Type::STRING,
            Parameter::Bytes => Type::BYTES,
            Parameter::Array => Type::array(Type::Null),
            Parameter::Map => Type::map(Type::Null, Type::Null),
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

    /// The error for arguments that suit the declaration, and not each other.
    pub fn mismatch(&self) -> Fault {
        mismatch(self.name, &self.types)
    }

    /// An argument that the parser has made of a clause. One that is left out is empty.
    pub fn word(&self, position: usize) -> Result<String, Fault> {
        let word = self.args.get(position).map_or(Some(""), text_literal);
        word.map(String::from).ok_or_else(|| self.mismatch())
    }

    /// The result has the type of the first argument.
    pub fn returns_same(self, kernel: impl Fn(&Input) -> Result<ArrayRef> + Send + Sync + 'static) -> Result<Expr> {
        let of = self.types[0].clone();
        self.returns(of, kernel)
    }

    /// Casts every argument.
    pub fn cast_to(self, of: &Type) -> Result<Self> {
        let args: Vec<_> = self.args.into_iter().map(|arg| self.binder.cast(arg, of)).collect::<Result<_>>()?;
        Ok(Call { types: vec![of.clone(); args.len()], args, ..self })
    }

    /// Widens every argument to the type that they have in common.
    pub fn unified(self) -> Result<Self> {
        let (args, of) = self.binder.unify(self.name, self.args)?;
        Ok(Call { types: vec![of; args.len()], args, ..self })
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
