//! Appends one value in Postgres's text form.

use std::io::Write;

use chrono::{DateTime, Offset, TimeZone};
use chrono_tz::Tz;

use crate::text::{Civil, Fraction, write_date, write_time};

const MICROS_PER_DAY: i64 = 86_400_000_000;
/// The days of the years 1 to 9999, counted from 1970.
const FOUR_DIGIT_YEARS: std::ops::RangeInclusive<i32> = -719_162..=2_932_896;

pub fn integer(value: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

pub fn real(value: f32, out: &mut Vec<u8>) {
    float(value, 1e-4_f32.into()..1e6, out);
}

pub fn double(value: f64, out: &mut Vec<u8>) {
    float(value, 1e-4..1e15, out);
}

/// The shortest digits that read back the same, with an exponent unless its size is `plain`.
fn float(value: impl ryu::Float + std::fmt::LowerExp + Into<f64>, plain: std::ops::Range<f64>, out: &mut Vec<u8>) {
    let size = value.into().abs();
    if size == 0.0 || plain.contains(&size) {
        out.extend_from_slice(ryu::Buffer::new().format_finite(value).trim_end_matches(".0").as_bytes());
    } else if let Some((digits, exponent)) = format!("{value:e}").split_once('e') {
        let _ = write!(out, "{digits}e{:+03}", exponent.parse::<i32>().unwrap_or_default());
    } else {
        out.extend_from_slice(ryu::Buffer::new().format(value).replace("inf", "Infinity").as_bytes());
    }
}

pub fn bytes(value: &[u8], out: &mut Vec<u8>) {
    let digit = |half: u8| b"0123456789abcdef"[usize::from(half)];
    out.extend_from_slice(b"\\x");
    out.extend(value.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
}

pub fn date(days: i32, out: &mut Vec<u8>) {
    with_era(days, out, |_| {});
}

/// The date, `rest`, and `BC` if it is that.
fn with_era(days: i32, out: &mut Vec<u8>, rest: impl FnOnce(&mut Vec<u8>)) {
    if FOUR_DIGIT_YEARS.contains(&days) {
        write_date(out, days);
        return rest(out);
    }
    let Civil { year, month, day } = Civil::of(days.into());
    let _ = write!(out, "{:04}-{month:02}-{day:02}", if year > 0 { year } else { 1 - year });
    rest(out);
    out.extend_from_slice(if year > 0 { b"" } else { b" BC" });
}

/// In a `zone`, the local time and its offset. JSON has a `T` for its `separator`, and always the offset's minutes.
pub fn moment(micros: i64, zone: Option<Tz>, separator: u8, out: &mut Vec<u8>) {
    let offset_in = |zone: Tz| {
        let instant = (zone != Tz::UTC).then(|| DateTime::from_timestamp_micros(micros))??;
        Some(zone.offset_from_utc_datetime(&instant.naive_utc()).fix().local_minus_utc())
    };
    let offset = zone.map(|zone| offset_in(zone).unwrap_or_default());
    let local = micros.saturating_add(i64::from(offset.unwrap_or_default()) * 1_000_000);
    with_era(local.div_euclid(MICROS_PER_DAY) as i32, out, |out| {
        out.push(separator);
        write_time(out, local.rem_euclid(MICROS_PER_DAY) * 1000, Fraction::Trimmed);
        let Some(offset) = offset else { return };
        let mut part =
            |before: u8, count: i32| out.extend([before, b'0' + (count / 10) as u8, b'0' + (count % 10) as u8]);
        let seconds = offset.abs();
        part(if offset < 0 { b'-' } else { b'+' }, seconds / 3600);
        if seconds % 3600 != 0 || separator == b'T' {
            part(b':', seconds / 60 % 60);
        }
        if seconds % 60 != 0 {
            part(b':', seconds % 60);
        }
    });
}

/// A part after a negative one shows its plus.
pub fn interval(months: i32, days: i64, micros: i64, out: &mut Vec<u8>) {
    let (start, mut follows_negative) = (out.len(), false);
    for (count, unit) in [(i64::from(months / 12), "year"), (i64::from(months % 12), "mon"), (days, "day")] {
        if count != 0 {
            let (plus, plural) =
                (if follows_negative && count > 0 { "+" } else { "" }, if count == 1 { "" } else { "s" });
            let _ = write!(out, "{plus}{count} {unit}{plural} ");
            follows_negative = count < 0;
        }
    }
    if micros == 0 && out.len() > start {
        out.pop();
        return;
    }
    let (sign, micros) = (
        if micros < 0 {
            "-"
        } else if follows_negative {
            "+"
        } else {
            ""
        },
        micros.unsigned_abs(),
    );
    let _ = write!(
        out,
        "{sign}{:02}:{:02}:{:02}",
        micros / 3_600_000_000,
        micros / 60_000_000 % 60,
        micros / 1_000_000 % 60
    );
    if !micros.is_multiple_of(1_000_000) {
        out.extend_from_slice(format!(".{:06}", micros % 1_000_000).trim_end_matches('0').as_bytes());
    }
}

#[test]
fn rare_values_print_as_postgres_prints_them() {
    let written = |write: &dyn Fn(&mut Vec<u8>)| {
        let mut out = Vec::new();
        write(&mut out);
        String::from_utf8(out).unwrap()
    };
    assert_eq!(written(&|out| real(1e-4, out)), "0.0001");
    assert_eq!(written(&|out| real(1_234_567.0, out)), "1.234567e+06");
    assert_eq!(written(&|out| date(2_932_897, out)), "10000-01-01");
    let before_year_one = -719_162 * MICROS_PER_DAY - 500_000;
    assert_eq!(written(&|out| moment(before_year_one, Some(Tz::UTC), b' ', out)), "0001-12-31 23:59:59.5+00 BC");
    assert_eq!(written(&|out| moment(0, Some(Tz::Africa__Monrovia), b' ', out)), "1969-12-31 23:15:30-00:44:30");
    assert_eq!(written(&|out| interval(-12, 2, -500_000, out)), "-1 years +2 days -00:00:00.5");
}
