//! Writing a moment by a pattern.

use chrono_tz::{OffsetName, Tz};

use super::{Field, Item, TimePattern};
use crate::text::{Civil, NANOS_PER_SECOND, POWERS_OF_TEN, days_since_sunday};
use crate::value::Moment;

impl TimePattern {
    /// Writes what clocks in `zone` show at `instant`.
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>, instant: Moment, zone: Tz) {
        let shown = instant.to_wall_clock(zone);
        let date = Civil::of(shown.days);
        let value = |field| value_of(field, shown, date);
        let offset = || instant.offset_at_instant(zone) / 60_000;
        for item in self.items.iter() {
            match *item {
                Item::Byte(byte) => out.push(byte),
                Item::Number(field, width) => write_number(out, value(field), width),
                Item::Year(field, width) => {
                    let year = value(field);
                    if i128::from(year) >= POWERS_OF_TEN[width] {
                        out.push(b'+');
                    }
                    write_number(out, year, width);
                }
                Item::LastTwoDigits(field) => write_number(out, value(field).abs() % 100, 2),
                Item::Fraction(width) => write_number(out, value(Field::Nano) / POWERS_OF_TEN[9 - width] as i64, width),
                Item::Name(field, names, length) => out.extend(names[value(field) as usize - 1].bytes().take(length)),
                Item::IsoOffset(_) if offset() == 0 => out.push(b'Z'),
                Item::IsoOffset(count) => write_offset(out, offset(), count),
                // A timestamp has every field that is built, so a section is always written.
                Item::Open | Item::Close => {}
                Item::Offset => write_offset(out, offset(), 2),
                Item::ZoneName => match instant.rule_at_instant(zone).abbreviation() {
                    Some(name) => out.extend_from_slice(name.as_bytes()),
                    None => {
                        out.extend_from_slice(b"GMT");
                        write_offset(out, offset(), 3);
                    }
                },
            }
        }
    }
}

/// A week starts on Sunday, and belongs to the year that it ends in.
#[inline]
fn value_of(field: Field, Moment { days, nanos }: Moment, date: Civil) -> i64 {
    let saturday = || Civil::of(days - days_since_sunday(days) + 6);
    let seconds = || nanos / NANOS_PER_SECOND;
    match field {
        Field::Era => 1 + i64::from(date.year > 0),
        Field::Year => date.year,
        Field::YearOfEra => date.year.max(1 - date.year),
        Field::YearOfWeek => saturday().year,
        Field::Quarter => date.quarter(),
        Field::Month => date.month,
        Field::WeekOfYear => (saturday().day_of_year() + 6) / 7,
        Field::WeekOfMonth => (date.day - days_since_sunday(days) + 12) / 7,
        Field::DayOfYear => date.day_of_year(),
        Field::Day => date.day,
        Field::WeekdayInMonth => (date.day + 6) / 7,
        Field::WeekdayFromSunday => days_since_sunday(days) + 1,
        Field::WeekdayFromMonday => days_since_sunday(days - 1) + 1,
        Field::HalfOfDay => seconds() / 43_200 + 1,
        Field::Hour0To23 => seconds() / 3600,
        Field::Hour1To24 => (seconds() / 3600 + 23) % 24 + 1,
        Field::Hour0To11 => seconds() / 3600 % 12,
        Field::Hour1To12 => (seconds() / 3600 + 11) % 12 + 1,
        Field::Minute => seconds() / 60 % 60,
        Field::Second => seconds() % 60,
        Field::Milli => nanos / 1_000_000 % 1000,
        Field::Nano => nanos % NANOS_PER_SECOND,
        Field::MilliOfDay => nanos / 1_000_000,
        Field::NanoOfDay => nanos,
    }
}

#[inline]
fn write_number(out: &mut Vec<u8>, number: i64, width: usize) {
    let pair = |number: i64| [b'0' + number as u8 / 10, b'0' + number as u8 % 10];
    match (width, number) {
        (2, 0..100) => out.extend_from_slice(&pair(number)),
        (4, 0..10_000) => out.extend_from_slice([pair(number / 100), pair(number % 100)].as_flattened()),
        _ => {
            let mut buffer = itoa::Buffer::new();
            let digits = buffer.format(number.unsigned_abs());
            out.extend((number < 0).then_some(b'-'));
            out.resize(out.len() + width.saturating_sub(digits.len()), b'0');
            out.extend_from_slice(digits.as_bytes());
        }
    }
}

/// `count` is that of [`Item::IsoOffset`].
fn write_offset(out: &mut Vec<u8>, minutes: i64, count: usize) {
    out.push(if minutes < 0 { b'-' } else { b'+' });
    write_number(out, minutes.abs() / 60, 2);
    out.extend((count == 3).then_some(b':'));
    if count > 1 {
        write_number(out, minutes.abs() % 60, 2);
    }
}
