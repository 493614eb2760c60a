//! Faults in a user's expression or values, as opposed to bugs.

use std::fmt;

use datafusion::error::DataFusionError;

use crate::types::Type;

/// What kind of fault it is. A server maps each to its own error code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FaultKind {
    /// An operator, function or cast does not take these types.
    TypeMismatch,
    UnknownFunction,
    UnknownField,
    /// A value or literal that the operation cannot take.
    InvalidValue,
    /// Text that is no value of the type that it is read as.
    InvalidText,
    /// The same, for a date, a time or an interval.
    InvalidMoment,
    /// An argument that PostgreSQL's function refuses, such as an unknown unit.
    InvalidArgument,
    InvalidPattern,
    /// Arguments outside the domain of one of PostgreSQL's functions, for which it has codes of their own.
    InvalidEscape,
    InvalidSubstring,
    InvalidLogarithm,
    InvalidPower,
    InvalidBucket,
    NullArgument,
    /// A date, a time or a computed interval, or a field of one, is out of range.
    MomentOverflow,
    /// A field in the text of an interval is.
    IntervalOverflow,
    /// A value is past a stated limit of size or depth.
    TooLarge,
    /// A subquery that is a value has more than one row.
    TooManyRows,
    Overflow,
    DivisionByZero,
    /// Flink has it, and this crate does not yet.
    Unsupported,
}

/// Travels through DataFusion as [`DataFusionError::External`].
#[derive(Debug, Clone)]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
    pub hint: Option<String>,
}

impl FaultKind {
    pub fn with(self, message: impl Into<String>) -> Fault {
        Fault { kind: self, message: message.into(), hint: None }
    }
}

impl Fault {
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Fault {}

impl From<Fault> for DataFusionError {
    fn from(fault: Fault) -> Self {
        DataFusionError::External(Box::new(fault))
    }
}

/// An operator or function does not take arguments of these types.
pub(crate) fn mismatch(name: &str, types: &[Type]) -> Fault {
    let types: Vec<_> = types.iter().map(Type::to_string).collect();
    FaultKind::TypeMismatch.with(format!("cannot apply {name} to ({})", types.join(", ")))
}

/// The same, as PostgreSQL tells it.
pub(crate) fn no_operator(name: &str, types: &[Type]) -> Fault {
    let types: Vec<_> = types.iter().map(Type::postgres_name).collect();
    let fault =
        FaultKind::UnknownFunction.with(format!("operator does not exist: {}", types.join(&format!(" {name} "))));
    fault.hint("cast one side to the other's type")
}

/// `what` has a result that its type cannot hold.
pub(crate) fn overflow(what: impl fmt::Display, of: &Type) -> Fault {
    FaultKind::Overflow.with(format!("overflow: {what} does not fit {of}"))
}
