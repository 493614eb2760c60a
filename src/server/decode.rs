//! Parameters, from either of the protocol's forms to PostgreSQL's text form, which the planner reads.

use std::io::Write;

use bytes::Bytes;
use chrono_tz::Tz;
use rillway_udfs::Type;
use rillway_udfs::postgres::output::{quote, write};

use super::encode::{BINARY, EPOCH_DAYS, EPOCH_MICROS, JSONB_VERSION, check_formats, format_code};
use super::inbound::text;
use crate::error::{Code, Result};

const MAX_DIMENSIONS: i32 = 6;
/// The digits that one `numeric` may have on either side of its point. A few bytes can ask for 100,000 zeros.
const MAX_DIGITS: i32 = 1000;
const MICROS_PER_DAY: i64 = 86_400_000_000;

pub fn parameters(values: &[Option<Bytes>], formats: &[i16], types: &[u32]) -> Result<Vec<Option<String>>> {
    if values.len() != types.len() {
        let (given, wanted) = (values.len(), types.len());
        let message = format!("bind message supplies {given} parameters, but the statement requires {wanted}");
        return Err(Code::ProtocolViolation.with(message));
    }
    check_formats(formats, values.len(), "parameter")?;
    let read = |index: usize, bytes: &[u8]| {
        if format_code(formats, index) != BINARY {
            return text(bytes).map(String::from);
        }
        let (mut out, oid) = (Vec::new(), types[index]);
        let wrong = || {
            let error =
                Code::InvalidBinary.with(format!("incorrect binary data format in bind parameter {}", index + 1));
            error.detail(format!("its type has the OID {oid}"))
        };
        value(oid, bytes, &mut out).ok_or_else(wrong)?;
        text(&out).map(String::from)
    };
    values.iter().enumerate().map(|(index, bytes)| bytes.as_ref().map(|bytes| read(index, bytes)).transpose()).collect()
}

/// Takes a number from the front of `bytes`.
macro_rules! take {
    ($bytes:ident, $of:ty) => {
        <$of>::from_be_bytes($bytes.split_off(..size_of::<$of>())?.try_into().ok()?)
    };
}

/// `None` if the bytes are not one value of that type.
fn value(oid: u32, mut bytes: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let infinity = |sign: i64, out: &mut Vec<u8>| out.extend(if sign > 0 { &b"infinity"[..] } else { b"-infinity" });
    match oid {
        16 => out.push(if take!(bytes, u8) == 0 { b'f' } else { b't' }),
        21 => write::integer(take!(bytes, i16), out),
        23 => write::integer(take!(bytes, i32), out),
        20 => write::integer(take!(bytes, i64), out),
        // oid, xid, and the types that name an object by its oid.
        24 | 26 | 28 | 2202 | 2205 | 2206 | 4089 | 4096 => write::integer(take!(bytes, u32), out),
        700 => write::real(take!(bytes, f32), out),
        701 => write::double(take!(bytes, f64), out),
        1700 => numeric(&mut bytes, out)?,
        18 => out.extend(Some(take!(bytes, u8)).filter(|byte| *byte != 0)),
        // name, text, json, bpchar and varchar.
        19 | 25 | 114 | 1042 | 1043 => out.extend(std::mem::take(&mut bytes)),
        3802 => out.extend(std::mem::take(&mut bytes).strip_prefix(&[JSONB_VERSION])?),
        17 => write::bytes(std::mem::take(&mut bytes), out),
        2950 => write!(out, "{}", uuid::Uuid::from_u128(take!(bytes, u128))).ok()?,
        1082 => match take!(bytes, i32) {
            days @ (i32::MIN | i32::MAX) => infinity(days.into(), out),
            days => write::date(days.checked_add(EPOCH_DAYS)?, out),
        },
        // It prints as an interval of that length does.
        1083 => write::interval(0, 0, Some(take!(bytes, i64)).filter(|time| (0..=MICROS_PER_DAY).contains(time))?, out),
        1114 | 1184 => match take!(bytes, i64) {
            micros @ (i64::MIN | i64::MAX) => infinity(micros, out),
            micros => write::moment(micros.checked_add(EPOCH_MICROS)?, (oid == 1184).then_some(Tz::UTC), b' ', out),
        },
        1186 => {
            let (micros, days, months) = (take!(bytes, i64), take!(bytes, i32), take!(bytes, i32));
            write::interval(months, days.into(), micros, out);
        }
        // int2vector and oidvector are arrays that print with spaces.
        22 | 30 => {
            let start = out.len();
            array(&mut bytes, out)?;
            let numbers = out.split_off(start).into_iter().filter(|byte| !b"{}\"".contains(byte));
            out.extend(numbers.map(|byte| if byte == b',' { b' ' } else { byte }));
        }
        _ => is_array(oid).then(|| array(&mut bytes, out))??,
    }
    bytes.is_empty().then_some(())
}

fn is_array(oid: u32) -> bool {
    matches!(oid, 22 | 30) || matches!(Type::of_oid(oid), Some(Type::Array(_)))
}

/// Digits in base 10,000, the first of which counts 10,000 to the power of the weight.
fn numeric(rest: &mut &[u8], out: &mut Vec<u8>) -> Option<()> {
    let (count, weight, sign, scale) = (take!(rest, u16), take!(rest, i16), take!(rest, u16), take!(rest, u16));
    let digits = (0..count).map(|_| Some(take!(rest, u16)).filter(|digit| *digit < 10_000));
    let (digits, weight, scale) = (digits.collect::<Option<Vec<_>>>()?, i32::from(weight), i32::from(scale));
    match sign {
        0 => {}
        0x4000 => out.push(b'-'),
        0xC000 => return out.write_all(b"NaN").ok(),
        0xD000 => return out.write_all(b"Infinity").ok(),
        0xF000 => return out.write_all(b"-Infinity").ok(),
        _ => return None,
    }
    (scale.max(4 * weight) <= MAX_DIGITS).then_some(())?;
    let digit = |power: i32| usize::try_from(weight - power).ok().and_then(|at| digits.get(at)).copied().unwrap_or(0);
    write::integer(digit(weight.max(0)), out);
    (0..weight).rev().try_for_each(|power| write!(out, "{:04}", digit(power))).ok()?;
    if scale > 0 {
        out.push(b'.');
        let end = out.len() + scale as usize;
        (1..=(scale + 3) / 4).try_for_each(|place| write!(out, "{:04}", digit(-place))).ok()?;
        out.truncate(end);
    }
    Some(())
}

fn array(rest: &mut &[u8], out: &mut Vec<u8>) -> Option<()> {
    let (dimensions, _has_nulls, element) = (take!(rest, i32), take!(rest, i32), take!(rest, u32));
    ((0..=MAX_DIMENSIONS).contains(&dimensions) && !is_array(element)).then_some(())?;
    // Each length is followed by the first index, which here is always 1.
    let lengths = (0..dimensions).map(|_| Some((take!(rest, u32), take!(rest, i32)).0)).collect::<Option<Vec<_>>>()?;
    if lengths.is_empty() || lengths.contains(&0) {
        out.write_all(b"{}").ok()
    } else {
        elements(element, &lengths, rest, out)
    }
}

fn elements(oid: u32, lengths: &[u32], rest: &mut &[u8], out: &mut Vec<u8>) -> Option<()> {
    let Some((length, inner)) = lengths.split_first() else {
        let Ok(size) = usize::try_from(take!(rest, i32)) else { return out.write_all(b"NULL").ok() };
        let start = out.len();
        value(oid, rest.split_off(..size)?, out)?;
        quote(&out.split_off(start), b"\"\\", b'\\', out);
        return Some(());
    };
    for index in 0..*length {
        out.push(if index == 0 { b'{' } else { b',' });
        elements(oid, inner, rest, out)?;
    }
    out.write_all(b"}").ok()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::*;
    use arrow::datatypes::{Int64Type, IntervalMonthDayNano};
    use rillway_udfs::postgres::output;

    use super::*;
    use crate::server::encode::binary;

    fn decoded(oid: u32, bytes: &[u8]) -> Option<String> {
        let mut out = Vec::new();
        value(oid, bytes, &mut out).map(|()| String::from_utf8_lossy(&out).into_owned())
    }

    #[test]
    fn a_binary_value_reads_back_as_its_text() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (scale, bound) = (random.u8(0..=38), 10_i128.pow(random.u32(0..=38)));
            let unscaled = random.i128(1 - bound..bound);
            let unscaled = unscaled - unscaled % 10_i128.pow(random.u32(0..9));
            let span = IntervalMonthDayNano::new(random.i32(..), random.i32(..), random.i64(..) / 1000 * 1000);
            let numbers = [Some([Some(random.i64(..)), None])];
            let cases: [(Type, ArrayRef); 8] = [
                (Type::Decimal(38, scale), Arc::new(Decimal128Array::from(vec![unscaled]))),
                (Type::Double, Arc::new(Float64Array::from(vec![f64::from_bits(random.u64(..))]))),
                (Type::Date, Arc::new(Date32Array::from(vec![random.i32(-2_000_000..9_000_000)]))),
                (Type::Time(3), Arc::new(Time32MillisecondArray::from(vec![random.i32(0..86_400_000)]))),
                (Type::TimestampLtz(6), Arc::new(TimestampMicrosecondArray::from(vec![random.i64(..) / 64]))),
                (Type::IntervalMillis, Arc::new(DurationMillisecondArray::from(vec![random.i64(..) >> 20]))),
                (Type::INTERVAL, Arc::new(IntervalMonthDayNanoArray::from(vec![span]))),
                (Type::array(Type::BigInt), Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(numbers))),
            ];
            for (of, array) in &cases {
                let (mut bytes, mut text) = (Vec::new(), Vec::new());
                binary(array, of, Tz::UTC)(0, &mut bytes);
                output::text(array, of, Tz::UTC)(0, &mut text);
                assert_eq!(decoded(of.oid(), &bytes).unwrap().replace('"', ""), String::from_utf8(text).unwrap());

                assert_eq!(decoded(of.oid(), &bytes[..random.usize(..bytes.len())]), None);
                // Whatever a changed byte makes of it, it must not panic.
                let at = random.usize(..bytes.len());
                bytes[at] = random.u8(..);
                decoded(of.oid(), &bytes);
            }
        }
    }
}
