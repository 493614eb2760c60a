//! One column's values: their NULLs, and how collections and rows are made of simple values.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, ListArray, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{CastOptions, cast_with_options, nullif};
use arrow::datatypes::DataType;
use fastrand::Rng;
use rillway_udfs::Type;

use super::options::field::{EXPRESSION, LENGTH, NULL_RATE};
use crate::error::{Code, Error, Result};
use crate::options::{Options, invalid_value};

pub const MAX_VALUE_BYTES: usize = 16 << 20;
const MAX_ENTRIES: usize = 1000;

/// Takes the number of the first row, and how many are wanted. Its result is cast to the column's type.
pub type Make = Box<dyn Fn(i64, usize, &mut Rng) -> Result<ArrayRef> + Send + Sync>;

/// What makes a value, and about the most bytes that one takes.
pub type Maker = (Make, usize);

/// What tells `datagen` and `faker` apart.
pub struct Style {
    pub name: &'static str,
    /// That of a collection, unless an option gives one.
    pub length: usize,
    /// What the keys of an element's options go on with. With none, they are the array's own.
    pub element: Option<&'static str>,
    /// `None` for a value that is made of its parts.
    pub whole: fn(&Field, &mut i64) -> Result<Option<Maker>>,
}

pub struct Generator {
    make: Make,
    of: DataType,
    pub null_rate: f64,
    /// About the most that one value takes.
    pub bytes: usize,
}

impl std::fmt::Debug for Generator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.of.fmt(f)
    }
}

/// A column, or a part of one.
pub struct Field<'a> {
    pub of: &'a Type,
    pub options: Options<'a>,
}

impl Field<'_> {
    pub fn path(&self) -> &str {
        self.options.prefix.trim_end_matches('.')
    }

    pub fn length(&self, default: usize, most: usize) -> Result<usize> {
        match self.options.get(&LENGTH)?.map_or(default, |length| length as usize) {
            length if length <= most => Ok(length),
            length => Err(invalid_value(&self.options.key(&LENGTH), &length.to_string(), &format!("at most {most}"))),
        }
    }
}

pub fn converted(values: ArrayRef, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(&values, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}

impl Generator {
    /// `options` are those under the column's own prefix. A sequence lowers `table_rows` to its own length.
    pub fn new(style: &Style, of: &Type, options: Options, table_rows: &mut i64) -> Result<Generator> {
        let (field, data_type) = (Field { of, options }, of.data_type());
        let (null_rate, whole) = (field.options.require(&NULL_RATE)?.0, (style.whole)(&field, table_rows)?);
        let mut part = |prefix: &str, of: &Type| Generator::new(style, of, field.options.under(prefix), table_rows);
        let (make, bytes) = match (of, data_type.clone()) {
            _ if let Some(whole) = whole => whole,
            (Type::Array(element), DataType::List(item)) => {
                let length = field.length(style.length, MAX_VALUE_BYTES)?;
                let elements = match style.element {
                    Some(prefix) => part(prefix, element)?,
                    None => Generator { null_rate: 0.0, ..part("", element)? },
                };
                let bytes = length.saturating_mul(elements.bytes);
                let make: Make = Box::new(move |first, rows, random| {
                    let offsets = OffsetBuffer::from_repeated_length(length, rows);
                    Ok(Arc::new(ListArray::try_new(
                        item.clone(),
                        offsets,
                        elements.make(first, rows * length, random)?,
                        None,
                    )?))
                });
                (make, bytes)
            }
            (Type::Map(key, value), of) => {
                let length = field.length(style.length, MAX_ENTRIES)?;
                let (keys, values) = match style.element {
                    // A multiset.
                    None if **value == Type::Int && field.options.has(&EXPRESSION) => {
                        let make: Make = Box::new(|_, rows, _| Ok(Arc::new(Int32Array::from_value(1, rows))));
                        let once = Generator { make, of: DataType::Int32, null_rate: 0.0, bytes: 4 };
                        (Generator { null_rate: 0.0, ..part("", key)? }, once)
                    }
                    _ => (part("key.", key)?, part("value.", value)?),
                };
                let bytes = length * (keys.bytes + values.bytes);
                let make: Make = Box::new(move |first, rows, random| {
                    let (keys, values) =
                        (keys.make(first, rows * length, random)?, values.make(first, rows * length, random)?);
                    let offsets = OffsetBuffer::from_repeated_length(length, rows);
                    Ok(rillway_udfs::map::of_distinct(&of, &offsets, &keys, &values, None)?)
                });
                (make, bytes)
            }
            (Type::Row(fields), DataType::Struct(held)) => {
                let parts: Vec<_> =
                    fields.iter().map(|(name, of)| part(&format!("{name}."), of)).collect::<Result<_>>()?;
                let bytes = parts.iter().map(|part| part.bytes).sum();
                let make: Make = Box::new(move |first, rows, random| {
                    let columns = parts.iter().map(|part| part.make(first, rows, random)).collect::<Result<_>>()?;
                    Ok(Arc::new(StructArray::try_new(held.clone(), columns, None)?))
                });
                (make, bytes)
            }
            _ => return Err(Error::unsupported(format!("making up values of the type {of}"))),
        };
        if bytes > MAX_VALUE_BYTES {
            return Err(Code::LimitExceeded.with(format!(
                "a value of '{}' would have more than {} MiB",
                field.path(),
                MAX_VALUE_BYTES >> 20
            )));
        }
        Ok(Generator { make, of: data_type, null_rate, bytes: bytes.max(4) })
    }

    pub fn make(&self, first: i64, rows: usize, random: &mut Rng) -> Result<ArrayRef> {
        let values = converted((self.make)(first, rows, random)?, &self.of)?;
        if self.null_rate == 0.0 {
            return Ok(values);
        }
        Ok(nullif(&values, &(0..rows).map(|_| Some(random.f64() < self.null_rate)).collect())?)
    }
}
