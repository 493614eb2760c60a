//! Literals that keep their Flink type.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use datafusion::common::ScalarValue;
use datafusion::common::metadata::FieldMetadata;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;

use super::{Operand, Output, or_null};
use crate::types::Type;

/// The literal that Arrow holds as `value`: a number of days, months or units of time.
pub(crate) fn constant(value: i64, of: &Type) -> Result<Expr> {
    let array = Output::new(1, None, of.data_type()).integers(|_| Some(value), or_null)?;
    Ok(literal(scalar(&array)?, of))
}

/// The value of a literal integer.
pub(crate) fn integer_literal(expr: &Expr) -> Option<i64> {
    let literal = expr.as_literal().filter(|literal| literal.data_type().is_signed_integer() && !literal.is_null())?;
    Some(Operand::constant(&literal.to_array().ok()?).integers()(0))
}

pub(crate) fn literal(value: ScalarValue, of: &Type) -> Expr {
    Expr::Literal(value, Some(FieldMetadata::from(&of.field(""))).filter(|metadata| !metadata.is_empty()))
}

/// The value of an array of one row.
pub(crate) fn scalar(array: &ArrayRef) -> Result<ScalarValue> {
    match array.as_list_opt() {
        // DataFusion would rebuild the list, and may lose its element's metadata.
        Some(list) => Ok(ScalarValue::List(Arc::new(list.clone()))),
        None => ScalarValue::try_from_array(array, 0),
    }
}
