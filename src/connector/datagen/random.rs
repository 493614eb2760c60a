//! The simple values of `datagen`, random or in sequence.

use std::str::FromStr;
use std::sync::Arc;

use arrow::array::{BooleanArray, Decimal128Array, Float64Array, Int64Array, StringArray, TimestampMillisecondArray};
use fastrand::Rng;
use rillway_udfs::Type;
use rillway_udfs::text::parse_decimal;
use rillway_udfs::types::MAX_LENGTH;

use super::generator::{Field, Make, Maker, Style, converted};
use super::options::field::*;
use crate::error::{Code, Result};
use crate::options::{Declaration, invalid_value};

pub const DATAGEN: Style = Style { name: "datagen", length: 3, element: Some("element."), whole };

fn whole(field: &Field, table_rows: &mut i64) -> Result<Option<Maker>> {
    Ok(Some(match field.of {
        _ if field.options.require(&IS_SEQUENCE)? => (field.sequence(table_rows)?, 16),
        Type::Char(length) | Type::VarChar(length) | Type::Binary(length) | Type::VarBinary(length) => {
            field.texts(*length)?
        }
        Type::Array(_) | Type::Map(..) | Type::Row(_) => return Ok(None),
        _ => (field.scalars()?, 16),
    }))
}

impl Field<'_> {
    fn value<T>(&self, option: &Declaration<String>, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let unfit =
            |text| invalid_value(&self.options.key(option), text, &format!("a value that suits the type {}", self.of));
        self.options.get(option)?.as_deref().map(|text| parse(text.trim()).ok_or_else(|| unfit(text))).transpose()
    }

    /// `min` and `max`, within `bounds`.
    fn range<T: PartialOrd + Copy>(&self, bounds: (T, T), parse: impl Fn(&str) -> Option<T>) -> Result<(T, T)> {
        let parse = |text: &str| parse(text).filter(|value| (bounds.0..=bounds.1).contains(value));
        match (self.value(&MIN, parse)?.unwrap_or(bounds.0), self.value(&MAX, parse)?.unwrap_or(bounds.1)) {
            (min, max) if min <= max => Ok((min, max)),
            _ => Err(Code::InvalidOption.with(format!(
                "'{}' is above '{}'",
                self.options.key(&MIN),
                self.options.key(&MAX)
            ))),
        }
    }

    /// It ends the table after its last value.
    fn sequence(&self, table_rows: &mut i64) -> Result<Make> {
        let bound = |option| self.value(option, number::<i64>)?.ok_or_else(|| self.options.missing(option));
        let (start, end) = (bound(&START)?, bound(&END)?);
        let fits = matches!(self.of, Type::Char(_) | Type::VarChar(_)) || self.of.data_type().is_numeric();
        if !fits
            || start > end
            || converted(Arc::new(Int64Array::from(vec![start, end])), &self.of.data_type()).is_err()
        {
            return Err(Code::InvalidOption.with(format!(
                "'{}' cannot count from {start} to {end} in the type {}",
                self.path(),
                self.of
            )));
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
                let past = self.options.require(&MAX_PAST)?.as_millis().min(1 << 42) as i64;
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
    fn texts(&self, declared: u32) -> Result<Maker> {
        let length = self.length(if declared == MAX_LENGTH { 100 } else { declared as usize }, declared as usize)?;
        let varies = self.options.require(&LENGTH_VARIES)?;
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
