//! Values as the text that JSON and CSV both write.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::ArrowNativeType;
use base64::prelude::{BASE64_STANDARD, Engine};
use rillway_udfs::Type;
use rillway_udfs::text::{Fraction, write_date, write_decimal, write_double, write_float, write_time, write_timestamp};
use rillway_udfs::types::timestamp_unit;

use super::json::syntax::{write_number_or_word, write_stripped};
use crate::error::Result;

/// Writes the value of a row that is not NULL.
pub type WriteValue<'a> = Box<dyn Fn(&mut Vec<u8>, usize) -> Result<()> + 'a>;

#[derive(Clone, Copy)]
pub struct Style {
    /// Whether what is neither a number nor a boolean goes in double quotes.
    pub quotes: bool,
    /// Between a date and a time.
    pub separator: u8,
    pub plain_decimals: bool,
}

/// `None` for text, and for what holds other values.
pub fn scalars<'a>(of: &Type, array: &'a ArrayRef, style: Style) -> Option<WriteValue<'a>> {
    Some(match *of {
        Type::Boolean => {
            let array = array.as_boolean();
            infallible(|out, row| out.extend_from_slice(if array.value(row) { b"true" } else { b"false" }))
        }
        Type::TinyInt => integers::<i8>(array),
        Type::SmallInt => integers::<i16>(array),
        Type::Int | Type::IntervalMonths => integers::<i32>(array),
        Type::BigInt | Type::IntervalMillis => integers::<i64>(array),
        Type::Float => floats(array, style, write_float),
        Type::Double => floats(array, style, write_double),
        Type::Decimal(_, scale) if style.plain_decimals => {
            natives(array, move |out, value| write_decimal(out, value, scale))
        }
        Type::Decimal(_, scale) => natives(array, move |out, value: i128| {
            write_stripped(out, itoa::Buffer::new().format(value).as_bytes(), -i64::from(scale));
        }),
        Type::Binary(_) | Type::VarBinary(_) => {
            let array = array.as_binary::<i32>();
            infallible(move |out, row| style.quote(out, |out| write_base64(out, array.value(row))))
        }
        Type::Date => natives(array, move |out, days| style.quote(out, |out| write_date(out, days))),
        Type::Time(_) => natives(array, move |out, millis: i32| {
            style.quote(out, |out| write_time(out, i64::from(millis) * 1_000_000, Fraction::Trimmed));
        }),
        Type::Timestamp(precision) | Type::TimestampLtz(precision) => {
            let zone = matches!(of, Type::TimestampLtz(_)).then_some(b'Z');
            natives(array, move |out, value| {
                style.quote(out, |out| {
                    write_timestamp(out, value, timestamp_unit(precision), style.separator, Fraction::Trimmed);
                    out.extend(zone);
                });
            })
        }
        _ => return None,
    })
}

impl Style {
    #[inline]
    pub fn quote(self, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
        if self.quotes {
            out.push(b'"');
        }
        write(out);
        if self.quotes {
            out.push(b'"');
        }
    }
}

pub fn infallible<'a>(write: impl Fn(&mut Vec<u8>, usize) + 'a) -> WriteValue<'a> {
    Box::new(move |out, row| {
        write(out, row);
        Ok(())
    })
}

fn write_base64(out: &mut Vec<u8>, bytes: &[u8]) {
    let start = out.len();
    out.resize(start + bytes.len().div_ceil(3) * 4, 0);
    let _ = BASE64_STANDARD.encode_slice(bytes, &mut out[start..]); // It fails only for lack of room.
}

/// For an array of any type whose values are held as `T`.
fn natives<'a, T: ArrowNativeType>(array: &ArrayRef, write: impl Fn(&mut Vec<u8>, T) + 'a) -> WriteValue<'a> {
    let data = array.to_data();
    let values = ScalarBuffer::<T>::new(data.buffers()[0].clone(), data.offset(), data.len());
    infallible(move |out, row| write(out, values[row]))
}

fn integers<'a, T: ArrowNativeType + itoa::Integer>(array: &ArrayRef) -> WriteValue<'a> {
    natives(array, |out, value: T| out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()))
}

fn floats<'a, T: ArrowNativeType>(
    array: &ArrayRef,
    style: Style,
    write: impl Fn(&mut Vec<u8>, T) + 'a,
) -> WriteValue<'a> {
    match style.quotes {
        true => natives(array, move |out, value| write_number_or_word(out, |out| write(out, value))),
        false => natives(array, write),
    }
}
