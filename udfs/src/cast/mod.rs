//! CAST and TRY_CAST.

mod nested;
mod number;
pub(crate) mod parse;
mod postgres;
mod string;
mod temporal;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StringArray, new_null_array};
use chrono_tz::Tz;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;
pub(crate) use string::{Writer, describe, write_lossy, writer};

use crate::binder::{Binder, Environment};
use crate::coercion::is_castable;
use crate::error::{Fault, FaultKind, overflow};
use crate::kernel::{Notation, Operand, Operation, Output};
use crate::postgres::numeric_for;
use crate::types::Type;

impl Binder<'_> {
    /// `CAST(expr AS to)`, or `expr` itself if it has that type.
    pub fn cast(&self, expr: Expr, to: &Type) -> Result<Expr> {
        self.convert(expr, to, false)
    }

    /// `TRY_CAST(expr AS to)`, which is NULL where CAST fails.
    pub fn try_cast(&self, expr: Expr, to: &Type) -> Result<Expr> {
        self.convert(expr, to, true)
    }

    /// Casts to a wider type, unless Arrow holds both alike. A column then stays a column, as joins need it to.
    pub(crate) fn widen(&self, expr: Expr, to: &Type) -> Result<Expr> {
        if self.type_of(&expr)?.data_type() == to.data_type() { Ok(expr) } else { self.cast(expr, to) }
    }

    fn convert(&self, expr: Expr, to: &Type, is_try: bool) -> Result<Expr> {
        let from = self.type_of(&expr)?;
        let to = &if *to == Type::NUMERIC { numeric_for(&expr, &from) } else { to.clone() };
        if from == *to {
            return Ok(expr);
        }
        let is_postgres = self.is_postgres() || from.has_special() || to.has_special();
        if !if is_postgres { postgres::allows(&from, to) } else { is_castable(&from, to) } {
            return Err(refusal(&from, to).into());
        }
        let label = match (is_postgres, is_try) {
            (false, false) => "CAST",
            (false, true) => "TRY_CAST",
            (true, false) => "cast",
            (true, true) => "try_cast",
        };
        let (Environment { zone, now, .. }, target) = (self.environment, to.clone());
        let operation = Operation::new(label, Notation::Cast, to.clone(), move |input| {
            Cast { value: input[0], from: &from, to: &target, zone, now, is_try, is_postgres }.run()
        });
        Ok(operation.in_zone(zone).apply(vec![expr]))
    }
}

/// A column of values that are given in PostgreSQL's text form.
pub fn from_postgres_text(texts: StringArray, to: &Type) -> Result<ArrayRef> {
    let (texts, from): (ArrayRef, _) = (Arc::new(texts), &Type::STRING);
    Cast { value: Operand::column(&texts), from, to, zone: Tz::UTC, now: None, is_try: false, is_postgres: true }.run()
}

/// `TRY_CAST` of a column of text.
pub(crate) fn try_from_text(texts: &ArrayRef, to: &Type, zone: Tz) -> Result<ArrayRef> {
    Cast { value: Operand::column(texts), from: &Type::STRING, to, zone, now: None, is_try: true, is_postgres: false }
        .run()
}

fn refusal(from: &Type, to: &Type) -> Fault {
    let fault = FaultKind::TypeMismatch.with(format!("cannot cast {from} to {to}"));
    if from.is_number() && to.is_timestamp() {
        fault.hint(
            "use TO_TIMESTAMP_LTZ(number, 0) for seconds since 1970, or TO_TIMESTAMP_LTZ(number, 3) for milliseconds",
        )
    } else {
        fault
    }
}

/// The cast of one array, between types that [`is_castable`] allows.
#[derive(Clone, Copy)]
struct Cast<'a> {
    value: Operand<'a>,
    from: &'a Type,
    to: &'a Type,
    zone: Tz,
    now: Option<i64>,
    is_try: bool,
    is_postgres: bool,
}

impl Cast<'_> {
    fn run(&self) -> Result<ArrayRef> {
        match (self.from, self.to) {
            _ if self.is_postgres
                && let Some(result) = postgres::cast(self) =>
            {
                result
            }
            (from, to) if from == to => Ok(Arc::clone(self.value.array)),
            (Type::Null, to) => Ok(new_null_array(&to.data_type(), self.rows())),
            (_, to) if to.is_text() => string::to_text(self),
            (_, to) if to.is_bytes() => string::to_bytes(self),
            (_, to) if to.is_temporal() => temporal::cast(self),
            (_, to) if to.is_nested() => nested::cast(self),
            _ => number::cast(self),
        }
    }

    fn rows(&self) -> usize {
        self.value.array.len()
    }

    fn output(&self) -> Output {
        Output::new(self.rows(), self.value.array.logical_nulls(), self.to.data_type())
    }

    /// What becomes of a row that is out of range.
    fn overflowed(&self, row: usize) -> Result<()> {
        self.fail(|| overflow(describe(self.value, row, self.from), self.to))
    }

    /// What becomes of a row that means nothing in the new type.
    fn invalid(&self, row: usize) -> Result<()> {
        self.fail(|| {
            FaultKind::InvalidValue.with(format!("cannot cast {} to {}", describe(self.value, row, self.from), self.to))
        })
    }

    fn fail(&self, fault: impl FnOnce() -> Fault) -> Result<()> {
        if self.is_try { Ok(()) } else { Err(fault().hint("TRY_CAST gives NULL for such values").into()) }
    }
}
