//! One column's values, random or in sequence, as its `fields.NAME.*` options ask.

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{
    ArrayRef, BooleanArray, Decimal128Array, Float64Array, Int64Array, ListArray, StringArray, StructArray,
    TimestampMillisecondArray, make_comparator,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{CastOptions, cast_with_options, filter, nullif};
use arrow::datatypes::DataType;
use fastrand::Rng;
use rillway_udfs::Type;
use rillway_udfs::text::parse_decimal;
use rillway_udfs::types::MAX_LENGTH;

use crate::error::{Code, Result};
use crate::options::{Options, invalid_value};

const MAX_VALUE_BYTES: usize = 16 << 20;
const MAX_ENTRIES: usize = 1000;

/// Takes the number of the first row, and how many are wanted. Its result is cast to the column's type.
type Make = Box<dyn Fn(i64, usize, &mut Rng) -> Result<ArrayRef> + Send + Sync>;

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

/// The options of one column, or of a part of one.
struct Field<'a> {
    path: &'a str,
    of: &'a Type,
    options: &'a Options<'a>,
}

impl Field<'_> {
    fn key(&self, name: &str) -> String {
        format!("{}.{name}", self.path)
    }

    fn value<T>(&self, name: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let unfit = |text| invalid_value(&self.key(name), text, &format!("a value that suits the type {}", self.of));
        self.options.text(&self.key(name)).map(|text| parse(text.trim()).ok_or_else(|| unfit(text))).transpose()
    }

    /// `min` and `max`, within `bounds`.
    fn range<T: PartialOrd + Copy>(&self, bounds: (T, T), parse: impl Fn(&str) -> Option<T>) -> Result<(T, T)> {
        let parse = |text: &str| parse(text).filter(|value| (bounds.0..=bounds.1).contains(value));
        match (self.value("min", parse)?.unwrap_or(bounds.0), self.value("max", parse)?.unwrap_or(bounds.1)) {
            (min, max) if min <= max => Ok((min, max)),
            _ => Err(Code::InvalidOption.with(format!("'{}' is above '{}'", self.key("min"), self.key("max")))),
        }
    }

    fn length(&self, default: usize, most: usize) -> Result<usize> {
        Ok(self.value("length", |text| number(text).filter(|length| *length <= most))?.unwrap_or(default))
    }

    /// It ends the table after its last value.
    fn sequence(&self, table_rows: &mut i64) -> Result<Make> {
        let bound = |name| self.value(name, number::<i64>)?.ok_or_else(|| self.options.missing(&self.key(name)));
        let (start, end) = (bound("start")?, bound("end")?);
        let fits = matches!(self.of, Type::Char(_) | Type::VarChar(_)) || self.of.data_type().is_numeric();
        if !fits
            || start > end
            || converted(Arc::new(Int64Array::from(vec![start, end])), &self.of.data_type()).is_err()
        {
            return Err(Code::InvalidOption
                .with(format!("'{}' cannot count from {start} to {end} in the type {}", self.path, self.of)));
        }
        *table_rows = end.saturating_sub(start).saturating_add(1).min(*table_rows);
        Ok(Box::new(move |first, rows, _| {
            Ok(Arc::new(Int64Array::from_iter_values((first..).take(rows).map(|row| start.wrapping_add(row)))))
        }))
    }

    fn scalars(&self) -> Result<Make> {
        Ok(match *self.of {
            Type::Boolean => random::<BooleanArray, _>(Rng::bool),
            Type::TinyInt | Type::SmallInt | Type::Int | Type::BigInt => {
                let max = i64::MAX >> (64 - 8 * self.of.data_type().primitive_width().unwrap_or(8));
                let (min, max) = self.range((-max - 1, max), number)?;
                random::<Int64Array, _>(move |random| random.i64(min..=max))
            }
            Type::Float | Type::Double => {
                let most = if *self.of == Type::Float { f32::MAX.into() } else { f64::MAX };
                let (min, max) = self.range((-most, most), number)?;
                // As in Flink, they are positive unless an option says otherwise.
                let min = if min == -most && max > 0.0 { 0.0 } else { min };
                random::<Float64Array, _>(move |random| {
                    let share = random.f64();
                    (min * (1.0 - share) + max * share).clamp(min, max)
                })
            }
            Type::Decimal(precision, scale) => {
                let most = 10_i128.pow(precision.into()) - 1;
                let (min, max) =
                    self.range((-most, most), |text| parse_decimal(text.as_bytes(), precision, scale).ok())?;
                let min = if min == -most && max > 0 { 0 } else { min };
                Box::new(move |_, rows, random| {
                    let values = Decimal128Array::from_iter_values((0..rows).map(|_| random.i128(min..=max)));
                    Ok(Arc::new(values.with_precision_and_scale(precision, scale as i8)?))
                })
            }
            _ => {
                let past: Duration = self.options.get(&self.key("max-past"))?.unwrap_or_default();
                let past = past.as_millis().min(1 << 42) as i64;
                Box::new(move |_, rows, random| {
                    let now = chrono::Utc::now().timestamp_millis();
                    Ok(Arc::new(TimestampMillisecondArray::from_iter_values(
                        (0..rows).map(|_| now - random.i64(0..=past)),
                    )))
                })
            }
        })
    }

    /// Hexadecimal digits, and their most for a value.
    fn texts(&self, declared: u32) -> Result<(Make, usize)> {
        let length = self.length(if declared == MAX_LENGTH { 100 } else { declared as usize }, declared as usize)?;
        let varies = self.options.get(&self.key("var-len"))?.unwrap_or(false);
        let make = random::<StringArray, _>(move |random| {
            let length = if varies { random.usize(length.min(1)..=length) } else { length };
            String::from_iter((0..length).map(|_| random.digit(16)))
        });
        Ok((make, length))
    }
}

fn number<T: FromStr>(text: &str) -> Option<T> {
    text.parse().ok()
}

fn random<A: FromIterator<Option<T>> + arrow::array::Array + 'static, T>(
    value: impl Fn(&mut Rng) -> T + Send + Sync + 'static,
) -> Make {
    Box::new(move |_, rows, random| Ok(Arc::new((0..rows).map(|_| Some(value(random))).collect::<A>())))
}

fn converted(values: ArrayRef, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(&values, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}

impl Generator {
    /// A sequence lowers `table_rows` to its own length.
    pub fn new(path: &str, of: &Type, options: &Options, table_rows: &mut i64) -> Result<Generator> {
        let (field, data_type) = (Field { path, of, options }, of.data_type());
        let null_rate = field.value("null-rate", |text| number(text).filter(|rate| (0.0..=1.0).contains(rate)))?;
        let is_sequence =
            options.choice(&field.key("kind"), &[("random", false), ("sequence", true)])?.unwrap_or(false);
        let mut part = |name: &str, of: &Type| Generator::new(&field.key(name), of, options, table_rows);
        let (make, bytes) = match (of, data_type.clone()) {
            _ if is_sequence => (field.sequence(table_rows)?, 16),
            (Type::Char(length) | Type::VarChar(length) | Type::Binary(length) | Type::VarBinary(length), _) => {
                field.texts(*length)?
            }
            (Type::Array(element), DataType::List(item)) => {
                let (length, elements) = (field.length(3, MAX_VALUE_BYTES)?, part("element", element)?);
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
                let (length, keys, values) = (field.length(3, MAX_ENTRIES)?, part("key", key)?, part("value", value)?);
                let bytes = length * (keys.bytes + values.bytes);
                let make: Make = Box::new(move |first, rows, random| {
                    let (keys, values) =
                        (keys.make(first, rows * length, random)?, values.make(first, rows * length, random)?);
                    maps(&of, &keys, &values, rows)
                });
                (make, bytes)
            }
            (Type::Row(fields), DataType::Struct(held)) => {
                let parts: Vec<_> = fields.iter().map(|(name, of)| part(name, of)).collect::<Result<_>>()?;
                let bytes = parts.iter().map(|part| part.bytes).sum();
                let make: Make = Box::new(move |first, rows, random| {
                    let columns = parts.iter().map(|part| part.make(first, rows, random)).collect::<Result<_>>()?;
                    Ok(Arc::new(StructArray::try_new(held.clone(), columns, None)?))
                });
                (make, bytes)
            }
            _ => (field.scalars()?, 16),
        };
        if bytes > MAX_VALUE_BYTES {
            return Err(Code::LimitExceeded
                .with(format!("a value of '{path}' would have more than {} MiB", MAX_VALUE_BYTES >> 20)));
        }
        Ok(Generator { make, of: data_type, null_rate: null_rate.unwrap_or(0.0), bytes: bytes.max(4) })
    }

    pub fn make(&self, first: i64, rows: usize, random: &mut Rng) -> Result<ArrayRef> {
        let values = converted((self.make)(first, rows, random)?, &self.of)?;
        if self.null_rate == 0.0 {
            return Ok(values);
        }
        Ok(nullif(&values, &(0..rows).map(|_| Some(random.f64() < self.null_rate)).collect())?)
    }
}

/// Deals the entries out evenly, and drops each whose key its map already has.
fn maps(of: &DataType, keys: &ArrayRef, values: &ArrayRef, rows: usize) -> Result<ArrayRef> {
    let (compare, length) = (make_comparator(keys, keys, Default::default())?, keys.len() / rows.max(1));
    let is_new = |entry: usize| (entry - entry % length..entry).all(|earlier| compare(earlier, entry).is_ne());
    let kept: BooleanArray = (0..keys.len()).map(|entry| Some(is_new(entry))).collect();
    let offsets = OffsetBuffer::from_lengths((0..rows).map(|row| kept.slice(row * length, length).true_count()));
    Ok(rillway_udfs::map::build(of, offsets, filter(keys, &kept)?, filter(values, &kept)?, None)?)
}
