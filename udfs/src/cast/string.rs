//! Casts to text and to bytes.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use chrono_tz::Tz;
use datafusion::error::Result;

use super::Cast;
use crate::kernel::{Operand, append, check_room, check_size};
use crate::map::Entries;
use crate::text::{Fraction, NANOS_PER_SECOND, write_date, write_decimal, write_double, write_float, write_time};
use crate::types::{MAX_LENGTH, Type};
use crate::value::{MILLIS_PER_DAY, Moment};

pub(super) fn to_text(cast: &Cast) -> Result<ArrayRef> {
    let length = cast.to.length().unwrap_or(MAX_LENGTH);
    let is_padded = matches!(cast.to, Type::Char(_));
    if cast.from.is_text() && !is_padded && cast.from.length() <= Some(length) {
        return Ok(Arc::clone(cast.value.array));
    }
    let write = writer(cast.value, cast.from, cast.zone);
    if *cast.to == Type::STRING {
        return cast.output().bytes(write);
    }
    cast.output().bytes(|row, out| {
        let start = out.len();
        write(row, out)?;
        let mut characters = (start..out.len()).filter(|&index| out[index] & 0xC0 != 0x80);
        let missing = length as usize - characters.by_ref().take(length as usize).count();
        if let Some(end) = characters.next() {
            out.truncate(end);
        }
        pad(out, if is_padded { missing } else { 0 }, b' ')
    })
}

pub(super) fn to_bytes(cast: &Cast) -> Result<ArrayRef> {
    let (bytes, length) = (cast.value.bytes(), cast.to.length().unwrap_or(MAX_LENGTH) as usize);
    cast.output().bytes(|row, out| {
        let kept = &bytes(row)[..length.min(bytes(row).len())];
        out.extend_from_slice(kept);
        pad(out, if matches!(cast.to, Type::Binary(_)) { length - kept.len() } else { 0 }, 0)
    })
}

fn pad(out: &mut Vec<u8>, count: usize, filler: u8) -> Result<()> {
    check_size(count, 1).and_then(|()| check_room(out, count))?;
    out.resize(out.len() + count, filler);
    Ok(())
}

/// A value for an error message.
pub(crate) fn describe(value: Operand, row: usize, of: &Type) -> String {
    const SHOWN: usize = 100;
    let mut text = Vec::new();
    let is_whole = writer(value, of, Tz::UTC)(row, &mut text).is_ok() && text.len() <= SHOWN;
    text.truncate(SHOWN);
    let quote = if of.is_text() { "'" } else { "" };
    format!("{quote}{}{}{quote}", String::from_utf8_lossy(&text), if is_whole { "" } else { "..." })
}

/// Appends `bytes` as UTF-8, with a replacement character for what is not.
pub(crate) fn write_lossy(out: &mut Vec<u8>, bytes: &[u8]) -> Result<()> {
    bytes.utf8_chunks().try_for_each(|chunk| {
        append(out, chunk.valid())?;
        append(out, if chunk.invalid().is_empty() { "" } else { "\u{FFFD}" })
    })
}

/// Appends the text of a row that is not NULL.
pub(crate) type Writer<'a> = Box<dyn Fn(usize, &mut Vec<u8>) -> Result<()> + 'a>;

pub(crate) fn writer<'a>(value: Operand<'a>, of: &'a Type, zone: Tz) -> Writer<'a> {
    match *of {
        Type::Null => Box::new(|_, _| Ok(())),
        Type::Boolean => {
            each(value.integers(), |out, bit| out.extend_from_slice(if bit == 0 { b"FALSE" } else { b"TRUE" }))
        }
        Type::TinyInt | Type::SmallInt | Type::Int | Type::BigInt => {
            each(value.integers(), |out, number| out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()))
        }
        Type::Float => each(value.doubles(), |out, number| write_float(out, number as f32)),
        Type::Double => each(value.doubles(), write_double),
        Type::Decimal(_, scale) => each(value.unscaled(), move |out, unscaled| write_decimal(out, unscaled, scale)),
        Type::Char(_) | Type::VarChar(_) => each(value.bytes(), |out, text| out.extend_from_slice(text)),
        Type::Binary(_) | Type::VarBinary(_) => {
            let bytes = value.bytes();
            Box::new(move |row, out| write_lossy(out, bytes(row)))
        }
        Type::Date | Type::Time(_) | Type::Timestamp(_) | Type::TimestampLtz(_) => {
            each(value.integers(), move |out, value| write_moment(out, Moment::of(value, of), of, zone))
        }
        Type::IntervalMonths | Type::IntervalMillis => {
            let amount = value.integers();
            Box::new(move |row, out| write_interval(out, amount(row), of))
        }
        Type::Array(_) | Type::Map(..) | Type::Row(_) | Type::Structured(..) => nested_writer(value, of, zone),
        Type::Postgres(_) => {
            let cell = crate::postgres::output::text(value.array, of, zone);
            Box::new(move |row, out| {
                cell(value.index(row), out);
                Ok(())
            })
        }
    }
}

fn each<'a, V>(read: impl Fn(usize) -> V + 'a, write: impl Fn(&mut Vec<u8>, V) + 'a) -> Writer<'a> {
    Box::new(move |row, out| {
        write(out, read(row));
        Ok(())
    })
}

fn write_moment(out: &mut Vec<u8>, moment: Moment, of: &Type, zone: Tz) {
    let Moment { days, nanos } = if matches!(of, Type::TimestampLtz(_)) { moment.to_wall_clock(zone) } else { moment };
    if !matches!(of, Type::Time(_)) {
        write_date(out, days as i32);
    }
    match *of {
        // Flink drops a TIME's trailing zeros, but for one.
        Type::Time(1..) if nanos % NANOS_PER_SECOND == 0 => write_time(out, nanos, Fraction::Digits(1)),
        Type::Time(_) => write_time(out, nanos, Fraction::Trimmed),
        Type::Timestamp(precision) | Type::TimestampLtz(precision) => {
            out.push(b' ');
            write_time(out, nanos, Fraction::Digits(precision));
        }
        _ => {}
    }
}

fn write_interval(out: &mut Vec<u8>, amount: i64, of: &Type) -> Result<()> {
    let (sign, size) = (if amount < 0 { '-' } else { '+' }, amount.unsigned_abs());
    if *of == Type::IntervalMonths {
        return Ok(write!(out, "{sign}{}-{:02}", size / 12, size % 12)?);
    }
    write!(out, "{sign}{} ", size / MILLIS_PER_DAY as u64)?;
    write_time(out, (size % MILLIS_PER_DAY as u64) as i64 * 1_000_000, Fraction::Digits(3));
    Ok(())
}

/// `[a, b]`, `{k=v}`, `(a, b)` or `(name=a)`.
fn nested_writer<'a>(value: Operand<'a>, of: &'a Type, zone: Tz) -> Writer<'a> {
    let part = move |array: &'a ArrayRef, of: &'a Type| -> Writer<'a> {
        let value = Operand::column(array);
        let (is_valid, write) = (value.validity(), writer(value, of, zone));
        Box::new(move |row, out| if is_valid(row) { write(row, out) } else { append(out, "NULL") })
    };
    match of {
        Type::Array(element) => {
            let (range, element) = (value.ranges(), part(value.array.as_list::<i32>().values(), element));
            Box::new(move |row, out| write_all(out, *b"[]", range(row), &element))
        }
        Type::Map(key, of) => {
            let (range, map) = (value.ranges(), Entries::of(value.array));
            let (key, value) = (part(map.keys, key), part(map.values, of));
            Box::new(move |row, out| {
                write_all(out, *b"{}", range(row), |entry, out| {
                    key(entry, out)?;
                    out.push(b'=');
                    value(entry, out)
                })
            })
        }
        Type::Row(fields) | Type::Structured(_, fields) => {
            let columns = value.array.as_struct().columns();
            let values: Vec<_> = columns.iter().zip(fields).map(|(column, (_, of))| part(column, of)).collect();
            Box::new(move |row, out| {
                write_all(out, *b"()", 0..fields.len(), |field, out| {
                    if matches!(of, Type::Structured(..)) {
                        write!(out, "{}=", fields[field].0)?;
                    }
                    values[field](value.index(row), out)
                })
            })
        }
        _ => writer(value, of, zone),
    }
}

fn write_all(
    out: &mut Vec<u8>,
    [open, close]: [u8; 2],
    parts: Range<usize>,
    write: impl Fn(usize, &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    out.push(open);
    for part in parts.clone() {
        append(out, if part == parts.start { "" } else { ", " })?;
        write(part, out)?;
    }
    out.push(close);
    Ok(())
}
