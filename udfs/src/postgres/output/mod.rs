//! Values as PostgreSQL prints them, which is how they reach a client and how they are cast to text.

mod json;
mod text;
pub mod write;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{ArrowPrimitiveType, DataType, TimeUnit};
pub use json::json;
pub use text::text;

/// Appends the value in a row that is not NULL. A column's type is looked at once, when this is made.
pub type Cell<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

/// In double quotes, with `escape` before each byte that is among `special`.
pub fn quote(value: &[u8], special: &[u8], escape: u8, out: &mut Vec<u8>) {
    out.push(b'"');
    for byte in value {
        out.extend(special.contains(byte).then_some(escape).into_iter().chain([*byte]));
    }
    out.push(b'"');
}

pub fn primitive<'a, T: ArrowPrimitiveType>(
    array: &'a ArrayRef,
    write: impl Fn(T::Native, &mut Vec<u8>) + 'a,
) -> Cell<'a> {
    let values = array.as_primitive::<T>().values();
    Box::new(move |row, out| write(values[row], out))
}

/// A timestamp column in microseconds since 1970, which is all that Postgres holds.
pub fn timestamp<'a>(array: &'a ArrayRef, write: impl Fn(i64, &mut Vec<u8>) + 'a) -> Cell<'a> {
    use arrow::datatypes::{
        TimestampMicrosecondType, TimestampMillisecondType, TimestampNanosecondType, TimestampSecondType,
    };
    match array.data_type() {
        DataType::Timestamp(TimeUnit::Second, _) => {
            primitive::<TimestampSecondType>(array, move |value, out| write(value.saturating_mul(1_000_000), out))
        }
        DataType::Timestamp(TimeUnit::Millisecond, _) => {
            primitive::<TimestampMillisecondType>(array, move |value, out| write(value.saturating_mul(1000), out))
        }
        DataType::Timestamp(TimeUnit::Microsecond, _) => primitive::<TimestampMicrosecondType>(array, write),
        _ => primitive::<TimestampNanosecondType>(array, move |value, out| write(value.div_euclid(1000), out)),
    }
}

/// The positions of a row's elements in an array's or a map's values.
pub fn elements(offsets: &[i32], row: usize) -> std::ops::Range<usize> {
    offsets[row] as usize..offsets[row + 1] as usize
}

/// Tells the rows that have a value. A column of the type NULL has none, though it has no mask.
pub fn validity(array: &ArrayRef) -> impl Fn(usize) -> bool + use<> {
    let nulls = array.logical_nulls();
    move |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
}
