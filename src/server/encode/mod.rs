//! Results in Postgres's types and forms.

mod binary;
mod json;
mod text;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{ArrowPrimitiveType, DataType, TimeUnit};
use bytes::{BufMut, BytesMut};
use chrono_tz::Tz;
use pgwire::api::Type as PgType;
use pgwire::messages::PgWireBackendMessage;
use pgwire::messages::data::{FieldDescription, RowDescription};
use rillway_udfs::Type;
pub use text::text;

use crate::error::{Code, Result};
use crate::plan::Columns;

/// Appends the value in a row that is not NULL. A column's type is looked at once, when this is made.
pub type Cell<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

const BINARY: i16 = 1;

/// How rows are put into messages.
pub enum Framing {
    /// With the columns' format codes: none for all text, one for all, or one each.
    Rows(Vec<i16>),
    Copy {
        csv: bool,
    },
}

/// The type on the wire, and the type of an array of them.
fn scalar_types(of: &Type) -> Option<(PgType, PgType)> {
    Some(match of {
        Type::Boolean => (PgType::BOOL, PgType::BOOL_ARRAY),
        Type::TinyInt | Type::SmallInt => (PgType::INT2, PgType::INT2_ARRAY),
        Type::Int => (PgType::INT4, PgType::INT4_ARRAY),
        Type::BigInt => (PgType::INT8, PgType::INT8_ARRAY),
        Type::Float => (PgType::FLOAT4, PgType::FLOAT4_ARRAY),
        Type::Double => (PgType::FLOAT8, PgType::FLOAT8_ARRAY),
        Type::Decimal(..) => (PgType::NUMERIC, PgType::NUMERIC_ARRAY),
        Type::Null | Type::Char(_) | Type::VarChar(_) => (PgType::TEXT, PgType::TEXT_ARRAY),
        Type::Binary(_) | Type::VarBinary(_) => (PgType::BYTEA, PgType::BYTEA_ARRAY),
        Type::Date => (PgType::DATE, PgType::DATE_ARRAY),
        Type::Time(_) => (PgType::TIME, PgType::TIME_ARRAY),
        Type::Timestamp(_) => (PgType::TIMESTAMP, PgType::TIMESTAMP_ARRAY),
        Type::TimestampLtz(_) => (PgType::TIMESTAMPTZ, PgType::TIMESTAMPTZ_ARRAY),
        Type::IntervalMonths | Type::IntervalMillis => (PgType::INTERVAL, PgType::INTERVAL_ARRAY),
        Type::Array(_) | Type::Map(..) | Type::Row(_) => return None,
    })
}

fn wire_type(of: &Type) -> PgType {
    match of {
        Type::Array(element) => scalar_types(element).map(|(_, array)| array),
        other => scalar_types(other).map(|(scalar, _)| scalar),
    }
    .unwrap_or(PgType::JSONB)
}

fn format_code(formats: &[i16], column: usize) -> i16 {
    formats.get(column).or(formats.first()).copied().unwrap_or_default()
}

pub fn width(columns: &Columns) -> Result<i16> {
    columns
        .len()
        .try_into()
        .map_err(|_| Code::LimitExceeded.with(format!("a result can have at most {} columns", i16::MAX)))
}

pub fn describe(columns: &Columns, formats: &[i16]) -> Result<PgWireBackendMessage> {
    width(columns)?;
    let field = |(index, (name, of)): (usize, &(String, Type))| {
        let modifier = match of {
            Type::Decimal(precision, scale) => (i32::from(*precision) << 16 | i32::from(*scale)) + 4,
            _ => -1,
        };
        FieldDescription::new(
            name.replace('\0', ""),
            0,
            0,
            wire_type(of).oid(),
            -1,
            modifier,
            format_code(formats, index),
        )
    };
    Ok(PgWireBackendMessage::RowDescription(RowDescription::new(columns.iter().enumerate().map(field).collect())))
}

/// Appends a message for each row.
pub fn rows(batch: &RecordBatch, columns: &Columns, framing: &Framing, zone: Tz, out: &mut BytesMut) -> Result<()> {
    let is_binary = |column| matches!(framing, Framing::Rows(formats) if format_code(formats, column) == BINARY);
    let mut cells = Vec::new();
    for (index, (array, (_, of))) in batch.columns().iter().zip(columns).enumerate() {
        cells.push((
            if is_binary(index) { binary::binary(array, of, zone) } else { text(array, of, zone) },
            validity(array),
        ));
    }
    let (mut body, mut value) = (Vec::new(), Vec::new());
    for row in 0..batch.num_rows() {
        let values = cells.iter().map(|(cell, is_valid)| is_valid(row).then_some(cell));
        body.clear();
        let kind = match framing {
            Framing::Rows(_) => {
                body.put_i16(width(columns)?);
                values.for_each(|cell| with_length(cell, row, &mut body));
                b'D'
            }
            Framing::Copy { csv } => {
                for cell in values {
                    value.clear();
                    cell.inspect(|cell| cell(row, &mut value));
                    let field = if *csv { csv_field } else { copy_field };
                    field(cell.map(|_| value.as_slice()), &mut body);
                }
                body.pop();
                body.push(b'\n');
                b'd'
            }
        };
        let length = i32::try_from(body.len() + 4).map_err(|_| Code::LimitExceeded.with("a row is over 2 GiB"))?;
        out.put_u8(kind);
        out.put_i32(length);
        out.put_slice(&body);
    }
    Ok(())
}

/// A value after its length, which for NULL is -1.
fn with_length(cell: Option<&Cell>, row: usize, out: &mut Vec<u8>) {
    out.put_i32(-1);
    if let Some(cell) = cell {
        let start = out.len();
        cell(row, out);
        let length = (out.len() - start) as i32;
        out[start - 4..start].copy_from_slice(&length.to_be_bytes());
    }
}

fn copy_field(value: Option<&[u8]>, out: &mut Vec<u8>) {
    match value {
        None => out.extend_from_slice(b"\\N"),
        Some(value) => value.iter().for_each(|byte| match byte {
            b'\\' => out.extend_from_slice(b"\\\\"),
            b'\t' => out.extend_from_slice(b"\\t"),
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            _ => out.push(*byte),
        }),
    }
    out.push(b'\t');
}

fn csv_field(value: Option<&[u8]>, out: &mut Vec<u8>) {
    match value {
        Some(value) if value.is_empty() || value == b"\\." || value.iter().any(|byte| b",\"\n\r".contains(byte)) => {
            quote(value, b"\"", b'"', out);
        }
        _ => out.extend_from_slice(value.unwrap_or_default()),
    }
    out.push(b',');
}

/// In double quotes, with `escape` before each byte that is among `special`.
fn quote(value: &[u8], special: &[u8], escape: u8, out: &mut Vec<u8>) {
    out.push(b'"');
    for byte in value {
        out.extend(special.contains(byte).then_some(escape).into_iter().chain([*byte]));
    }
    out.push(b'"');
}

fn primitive<'a, T: ArrowPrimitiveType>(array: &'a ArrayRef, write: impl Fn(T::Native, &mut Vec<u8>) + 'a) -> Cell<'a> {
    let values = array.as_primitive::<T>().values();
    Box::new(move |row, out| write(values[row], out))
}

/// A timestamp column in microseconds since 1970, which is all that Postgres holds.
fn timestamp<'a>(array: &'a ArrayRef, write: impl Fn(i64, &mut Vec<u8>) + 'a) -> Cell<'a> {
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
fn elements(offsets: &[i32], row: usize) -> std::ops::Range<usize> {
    offsets[row] as usize..offsets[row + 1] as usize
}

/// Tells the rows that have a value. A column of the type NULL has none, though it has no mask.
pub fn validity(array: &ArrayRef) -> impl Fn(usize) -> bool + use<> {
    let nulls = array.logical_nulls();
    move |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
}
