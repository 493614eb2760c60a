//! Columns of fixed width, and which JSON values fit each.

use std::sync::Arc;

use arrow::array::{ArrayData, ArrayRef, BooleanArray, make_array};
use arrow::buffer::{BooleanBuffer, MutableBuffer, NullBuffer};
use arrow::datatypes::{ArrowNativeType, i256};
use base64::prelude::{BASE64_STANDARD, Engine};
use rillway_udfs::Type;
use rillway_udfs::text::{parse_decimal, parse_double, parse_float, timestamp_value};
use rillway_udfs::types::timestamp_unit;

use super::Context;
use super::buffer::next_capacity;
use super::time::{self, LastMinute, Moment, NANOS_PER_DAY};
use crate::error::Result;
use crate::format::json::options::TimestampStandard;
use crate::format::json::syntax::{Cursor, Node, Number};

/// How a producer has declared that it spells a column's values, beside the usual ways.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spelling {
    Usual,
    /// An integer counts units of this many nanoseconds from 1970.
    SinceEpoch(i64),
    /// An integer counts units of this many nanoseconds from midnight.
    SinceMidnight(i64),
    /// A date or time ends in a `Z`, though it has no zone.
    TrailingZ,
    /// A string is the base64 of a decimal's digits, as a big-endian two's-complement integer.
    Base64Decimal {
        scale: i32,
    },
    /// An object holds such a string as `value`, and its `scale`.
    ScaleAndValue,
}

/// Each `push` method returns `None`, and adds nothing, if the value does not fit.
pub struct Fixed {
    of: Type,
    pub spelling: Spelling,
    /// In bytes. A BOOLEAN takes a whole one until the batch ends.
    width: usize,
    values: MutableBuffer,
    last_minute: LastMinute,
}

impl Fixed {
    pub fn new(of: &Type) -> Self {
        let width = of.data_type().primitive_width().unwrap_or(1);
        Fixed {
            of: of.clone(),
            spelling: Spelling::Usual,
            width,
            values: MutableBuffer::new(0),
            last_minute: LastMinute::default(),
        }
    }

    /// Reads the value that starts with `first`, and returns whether it fits.
    #[inline(always)]
    pub fn read(&mut self, cursor: &mut Cursor, first: u8, context: &mut Context) -> Result<bool> {
        let pushed = if Number::starts_with(first) {
            self.push_number(cursor.number()?)
        } else if first == b'"' {
            self.push_text(cursor.string()?.text(&mut context.scratch), context.options.timestamps)
        } else {
            self.push_other(cursor.value()?, &mut context.scratch)
        };
        Ok(pushed.is_some())
    }

    pub fn resize(&mut self, rows: usize) {
        self.values.resize(rows * self.width, 0);
    }

    pub fn finish(&mut self, rows: usize, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let values = std::mem::replace(&mut self.values, MutableBuffer::new(next_capacity(rows * self.width)));
        if self.of == Type::Boolean {
            return Ok(Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(rows, |row| values[row] != 0), nulls)));
        }
        Ok(make_array(
            ArrayData::builder(self.of.data_type()).len(rows).add_buffer(values.into()).nulls(nulls).build()?,
        ))
    }

    #[inline(always)]
    pub fn push<T: ArrowNativeType>(&mut self, value: Option<T>) -> Option<()> {
        value.map(|value| self.values.push(value))
    }

    #[inline(always)]
    fn push_number(&mut self, number: Number) -> Option<()> {
        match self.of {
            Type::BigInt | Type::IntervalMillis => self.push(number.integer().or_else(|| cut(number, i64::MAX))),
            Type::Int | Type::IntervalMonths => {
                self.push_integer(number.integer().or_else(|| cut(number, i32::MAX.into()))?)
            }
            Type::TinyInt | Type::SmallInt => self.push_integer(number.integer()?),
            Type::Double => self.push(number.short_double().or_else(|| double(number.text))),
            Type::Float => self.push(number.short_float().or_else(|| float(number.text))),
            Type::Decimal(precision, scale) => self.push(parse_decimal(number.text, precision, scale).ok()),
            Type::Boolean => self.push(boolean(number.text)),
            _ => self.push_count(number.integer()?),
        }
    }

    #[inline(never)]
    pub fn push_text(&mut self, mut text: &[u8], standard: TimestampStandard) -> Option<()> {
        match self.spelling {
            Spelling::Base64Decimal { scale } => return self.push_base64_decimal(text, scale),
            Spelling::TrailingZ if !matches!(self.of, Type::TimestampLtz(_)) => text = text.strip_suffix(b"Z")?,
            _ => {}
        }
        match self.of {
            Type::Timestamp(_) => {
                self.last_minute.timestamp(text, standard).and_then(|moment| self.push_moment(moment))
            }
            Type::TimestampLtz(_) => self.push_moment(time::instant(text, standard)?),
            Type::Date => self.push(time::date(text)),
            Type::Time(_) => self.push_time(time::time(text)?),
            Type::Double => self.push(double(text)),
            Type::Float => self.push(float(text)),
            Type::Decimal(precision, scale) => self.push(parse_decimal(text, precision, scale).ok()),
            Type::Boolean => self.push(boolean(text)),
            _ => self.push_integer(str::from_utf8(text.trim_ascii()).ok()?.parse().ok()?),
        }
    }

    /// `value` is the text of a boolean, an object or an array.
    #[inline(never)]
    fn push_other(&mut self, value: &[u8], scratch: &mut Vec<u8>) -> Option<()> {
        if self.spelling == Spelling::ScaleAndValue {
            let decimal = Node(value);
            return self.push_base64_decimal(decimal.get("value").text(scratch)?, decimal.get("scale").integer()?);
        }
        self.push(boolean(value).filter(|_| matches!(self.of, Type::Boolean)))
    }

    #[inline(always)]
    pub fn push_integer(&mut self, value: i64) -> Option<()> {
        match self.width {
            1 => self.push(i8::try_from(value).ok()),
            2 => self.push(i16::try_from(value).ok()),
            4 => self.push(i32::try_from(value).ok()),
            _ => self.push(Some(value)),
        }
    }

    /// An integer is a date or a time only where its unit is known.
    #[inline(never)]
    pub fn push_count(&mut self, count: i64) -> Option<()> {
        match (self.spelling, &self.of) {
            (Spelling::SinceMidnight(unit), Type::Time(_)) => self.push_time(count.checked_mul(unit)?),
            (Spelling::SinceEpoch(unit), _) => {
                let per_day = NANOS_PER_DAY / unit;
                let days = count.div_euclid(per_day).try_into().ok()?;
                self.push_moment(Moment { days, nanos: count.rem_euclid(per_day) * unit })
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn push_moment(&mut self, Moment { days, nanos }: Moment) -> Option<()> {
        match self.of {
            Type::Timestamp(precision) | Type::TimestampLtz(precision) => {
                self.push(timestamp_value(days, nanos, timestamp_unit(precision)))
            }
            Type::Date => self.push(Some(days)),
            _ => None,
        }
    }

    fn push_time(&mut self, nanos: i64) -> Option<()> {
        self.push((0..NANOS_PER_DAY).contains(&nanos).then_some((nanos / 1_000_000) as i32))
    }

    #[inline(never)]
    fn push_base64_decimal(&mut self, text: &[u8], scale: i32) -> Option<()> {
        let mut bytes = [0; 32];
        let length = BASE64_STANDARD.decode_slice(text, &mut bytes).ok()?;
        self.push_unscaled(&bytes[..length], scale)
    }

    /// Takes a big-endian two's-complement integer. It fits a column exactly when the number's text would.
    pub fn push_unscaled(&mut self, integer: &[u8], scale: i32) -> Option<()> {
        let mut bytes = [if *integer.first()? < 0x80 { 0 } else { 0xff }; 32];
        bytes[32_usize.checked_sub(integer.len())?..].copy_from_slice(integer);
        let digits = i256::from_be_bytes(bytes);
        if let Type::Decimal(precision, own) = self.of
            && i32::from(own) == scale
        {
            return self.push(digits.to_i128().filter(|digits| digits.unsigned_abs() < 10_u128.pow(precision.into())));
        }
        let mut text = digits.to_i128().map_or_else(|| digits.to_string(), |digits| digits.to_string());
        if scale != 0 {
            text.extend(["e", itoa::Buffer::new().format(-i64::from(scale))]);
        }
        self.push_number(Cursor::new(text.as_bytes()).number().ok()?)
    }
}

/// Cuts a fraction toward zero. As in Flink, it passes through a double, which must lie within the column's range.
#[cold]
fn cut(number: Number, max: i64) -> Option<i64> {
    let value = parse_double(number.text).filter(|_| !number.is_integer())?;
    // The largest BIGINT rounds up as a double, to a value that no longer fits.
    ((-max - 1) as f64 <= value && value <= max as f64 && value < i64::MAX as f64).then_some(value as i64)
}

fn double(text: &[u8]) -> Option<f64> {
    parse_double(text).filter(|value| !value.is_infinite() || names_infinity(text))
}

fn float(text: &[u8]) -> Option<f32> {
    parse_float(text).filter(|value| !value.is_infinite() || names_infinity(text))
}

/// Any other text that gives an infinity has overflowed.
fn names_infinity(text: &[u8]) -> bool {
    text.contains(&b'I')
}

fn boolean(text: &[u8]) -> Option<u8> {
    match text.trim_ascii() {
        word if word == b"1" || word.eq_ignore_ascii_case(b"true") => Some(1),
        word if word == b"0" || word.eq_ignore_ascii_case(b"false") => Some(0),
        _ => None,
    }
}
