//! Postgres's binary forms, which many drivers ask for.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::*;
use bytes::BufMut;
use chrono_tz::Tz;
use rillway_udfs::Type;
use rillway_udfs::postgres::Special;
use rillway_udfs::postgres::output::{Cell, elements, primitive, text, timestamp, validity};

use super::with_length;

/// Postgres counts from the start of 2000.
pub const EPOCH_DAYS: i32 = 10_957;
pub const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * 86_400_000_000;
pub const JSONB_VERSION: u8 = 1;
const MILLIS_PER_DAY: i64 = 86_400_000;

pub fn binary<'a>(array: &'a ArrayRef, of: &Type, zone: Tz) -> Cell<'a> {
    match of {
        Type::Null | Type::Char(_) | Type::VarChar(_) => text(array, of, zone),
        Type::Boolean => {
            let values = array.as_boolean();
            Box::new(|row, out| out.push(values.value(row).into()))
        }
        Type::TinyInt => primitive::<Int8Type>(array, |value, out| out.put_i16(value.into())),
        Type::SmallInt => primitive::<Int16Type>(array, |value, out| out.put_i16(value)),
        Type::Int => primitive::<Int32Type>(array, |value, out| out.put_i32(value)),
        Type::BigInt => primitive::<Int64Type>(array, |value, out| out.put_i64(value)),
        Type::Float => primitive::<Float32Type>(array, |value, out| out.put_f32(value)),
        Type::Double => primitive::<Float64Type>(array, |value, out| out.put_f64(value)),
        &Type::Decimal(_, scale) => primitive::<Decimal128Type>(array, move |value, out| numeric(value, scale, out)),
        Type::Binary(_) | Type::VarBinary(_) => {
            let values = array.as_binary::<i32>();
            Box::new(|row, out| out.extend_from_slice(values.value(row)))
        }
        Type::Date => primitive::<Date32Type>(array, |days, out| out.put_i32(days.saturating_sub(EPOCH_DAYS))),
        Type::Time(_) => primitive::<Time32MillisecondType>(array, |millis, out| out.put_i64(i64::from(millis) * 1000)),
        Type::Timestamp(_) | Type::TimestampLtz(_) => {
            timestamp(array, |micros, out| out.put_i64(micros.saturating_sub(EPOCH_MICROS)))
        }
        Type::IntervalMonths => primitive::<IntervalYearMonthType>(array, |months, out| interval(0, months, out)),
        Type::IntervalMillis => primitive::<DurationMillisecondType>(array, |millis, out| interval(millis, 0, out)),
        Type::Postgres(Special::Interval) => primitive::<IntervalMonthDayNanoType>(array, |value, out| {
            out.put_i64(value.nanoseconds / 1000);
            out.put_i32(value.days);
            out.put_i32(value.months);
        }),
        Type::Postgres(special) if *special == Special::Oid || special.is_named_oid() => {
            primitive::<Int64Type>(array, |value, out| out.put_u32(value as u32))
        }
        Type::Postgres(Special::Char) => {
            let values = array.as_string::<i32>();
            Box::new(|row, out| out.push(values.value(row).bytes().next().unwrap_or_default()))
        }
        Type::Postgres(Special::Int2Vector) => list(array, &Type::SmallInt, 0, zone),
        Type::Postgres(Special::OidVector) => list(array, &Type::OID, 0, zone),
        Type::Postgres(special) if let Some(plain) = special.plain().filter(|_| !of.is_jsonb()) => {
            binary(array, &plain, zone)
        }
        Type::Array(element) if !of.is_jsonb() => list(array, element, 1, zone),
        Type::Array(_) | Type::Map(..) | Type::Row(_) | Type::Structured(..) | Type::Postgres(_) => {
            let json = text(array, of, zone);
            Box::new(move |row, out| {
                out.push(JSONB_VERSION);
                json(row, out);
            })
        }
    }
}

fn interval(millis: i64, months: i32, out: &mut Vec<u8>) {
    out.put_i64(millis % MILLIS_PER_DAY * 1000);
    out.put_i32((millis / MILLIS_PER_DAY).clamp(i32::MIN.into(), i32::MAX.into()) as i32);
    out.put_i32(months);
}

/// Digits in base 10,000, which are aligned at the decimal point.
fn numeric(unscaled: i128, scale: u8, out: &mut Vec<u8>) {
    let padding = u32::from(scale.next_multiple_of(4) - scale);
    let (mut rest, last) = (unscaled.unsigned_abs(), 10_u64.pow(4 - padding));
    let (mut digits, mut count) = ([0_u16; 12], 0);
    while rest > 0 {
        let (base, fill) = if count == 0 { (last, 10_u16.pow(padding)) } else { (10_000, 1) };
        // Most values fit 64 bits, which divide far faster.
        let higher = u64::try_from(rest).map_or_else(|_| rest / u128::from(base), |rest| (rest / base).into());
        (digits[count], rest) = ((rest - higher * u128::from(base)) as u16 * fill, higher);
        count += 1;
    }
    let zeros = digits[..count].iter().take_while(|digit| **digit == 0).count();
    out.put_i16((count - zeros) as i16);
    out.put_i16(if count == 0 { 0 } else { count as i16 - 1 - i16::from(scale.div_ceil(4)) });
    out.put_u16(if unscaled < 0 { 0x4000 } else { 0 });
    out.put_u16(scale.into());
    digits[zeros..count].iter().rev().for_each(|digit| out.put_u16(*digit));
}

fn list<'a>(array: &'a ArrayRef, element: &Type, first_index: i32, zone: Tz) -> Cell<'a> {
    let (list, element_oid) = (array.as_list::<i32>(), element.oid());
    let (cell, is_valid) = (binary(list.values(), element, zone), validity(list.values()));
    Box::new(move |row, out| {
        let indices = elements(list.value_offsets(), row);
        out.put_i32((!indices.is_empty()).into()); // Dimensions.
        out.put_i32(indices.clone().any(|index| !is_valid(index)).into());
        out.put_u32(element_oid);
        if !indices.is_empty() {
            out.put_i32(indices.len() as i32);
            out.put_i32(first_index);
        }
        indices.for_each(|index| with_length(is_valid(index).then_some(&cell), index, out));
    })
}
