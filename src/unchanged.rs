//! The placeholder that Debezium sends for a large value which an update left alone.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, Int64Array, StringArray};
use arrow::datatypes::DataType;

use crate::change::Changes;
use crate::error::{Code, Error};

pub const PLACEHOLDER: &str = "__debezium_unavailable_value";

/// Whether a placeholder in a column of this type is found by [`cells`].
pub fn can_hold(of: &DataType) -> bool {
    match of {
        DataType::List(element) => elements(element.data_type()).is_some(),
        other => matches!(other, DataType::Utf8 | DataType::Binary),
    }
}

/// Those of an array that is a placeholder.
fn elements(of: &DataType) -> Option<ArrayRef> {
    Some(match of {
        DataType::Utf8 => Arc::new(StringArray::from(vec![PLACEHOLDER])),
        DataType::Int32 => Arc::new(Int32Array::from_iter_values(PLACEHOLDER.bytes().map(i32::from))),
        DataType::Int64 => Arc::new(Int64Array::from_iter_values(PLACEHOLDER.bytes().map(i64::from))),
        _ => return None,
    })
}

/// The row and the column of each placeholder in a row that is added, in order.
pub fn cells(changes: &Changes) -> Vec<(usize, usize)> {
    let mut cells = Vec::new();
    for (column, array) in changes.rows.columns().iter().enumerate() {
        let mut gather = |is_placeholder: &dyn Fn(usize) -> bool| {
            let rows = (0..array.len()).filter(|row| is_placeholder(*row) && array.is_valid(*row));
            cells.extend(rows.filter(|row| changes.op(*row).adds()).map(|row| (row, column)));
        };
        if let Some(texts) = array.as_string_opt::<i32>() {
            gather(&|row| texts.value(row) == PLACEHOLDER);
        } else if let Some(bytes) = array.as_binary_opt::<i32>() {
            gather(&|row| bytes.value(row) == PLACEHOLDER.as_bytes());
        } else if let Some(lists) = array.as_list_opt::<i32>()
            && let Some(wanted) = elements(&lists.value_type())
        {
            gather(&|row| lists.value_length(row) as usize == wanted.len() && *lists.value(row) == *wanted);
        }
    }
    cells.sort_unstable();
    cells
}

/// `why` says why the value is not known. It is no bad message: to skip it would leave a wrong row.
pub fn unknown(column: &str, why: &str) -> Error {
    Code::External
        .with(format!("column {column} holds Debezium's placeholder for an unchanged value, {why}"))
        .hint("have the database log whole rows: in Postgres, ALTER TABLE … REPLICA IDENTITY FULL")
}
