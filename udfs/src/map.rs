//! How a MAP is held: as a list of entries. Arrow's own map type is of no use, since it forbids Flink's NULL keys.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use arrow::error::ArrowError;

pub use crate::kernel::nested::map_of_distinct as of_distinct;

/// The name of the list's element, by which a MAP differs from an ARRAY of rows.
const ENTRIES: &str = "entries";

/// The parts of an array of maps. Row `i` has the keys and values from `offsets[i]` up to `offsets[i + 1]`.
#[derive(Clone, Copy)]
pub struct Entries<'a> {
    pub offsets: &'a [i32],
    pub keys: &'a ArrayRef,
    pub values: &'a ArrayRef,
}

impl<'a> Entries<'a> {
    pub fn of(maps: &'a dyn Array) -> Self {
        let list = maps.as_list::<i32>();
        let entries = list.values().as_struct();
        Entries { offsets: list.value_offsets(), keys: entries.column(0), values: entries.column(1) }
    }
}

pub(crate) fn data_type(key: Field, value: Field) -> DataType {
    DataType::List(Arc::new(Field::new(ENTRIES, DataType::Struct(Fields::from(vec![key, value])), true)))
}

/// The key's field and the value's, if a list of `element` is a MAP.
pub fn entry_fields(element: &FieldRef) -> Option<&Fields> {
    match element.data_type() {
        DataType::Struct(entry) if element.name() == ENTRIES && entry.len() == 2 => Some(entry),
        _ => None,
    }
}

/// An array of maps, none of which may repeat a key.
pub fn build(
    data_type: &DataType,
    offsets: OffsetBuffer<i32>,
    keys: ArrayRef,
    values: ArrayRef,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef, ArrowError> {
    let not_a_map = || ArrowError::InvalidArgumentError(format!("{data_type} is no map"));
    let DataType::List(element) = data_type else { return Err(not_a_map()) };
    let entries = StructArray::try_new(entry_fields(element).ok_or_else(not_a_map)?.clone(), vec![keys, values], None)?;
    Ok(Arc::new(ListArray::try_new(Arc::clone(element), offsets, Arc::new(entries), nulls)?))
}
