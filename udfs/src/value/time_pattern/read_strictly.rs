//! Reading text as `DateTimeFormatter` does: all of it must match, with each field in its width and its range.

use super::read::read_offset;
use super::{Field, Item, TimePattern};
use crate::text::{NANOS_PER_SECOND, POWERS_OF_TEN, days_from_civil, days_since_sunday, split_digits};
use crate::value::{Moment, Zone};

/// What has been read so far.
#[derive(Clone, Copy)]
struct Reading<'a> {
    rest: &'a [u8],
    values: [i32; Field::COUNT],
    /// A bit for each field that has a value.
    given: u32,
    zone: Option<Zone>,
}

impl TimePattern {
    /// What clocks show, and the zone if the text names one. A field that it lacks is that of the start of 1970.
    pub fn read_strictly(&self, text: &[u8]) -> Option<(Moment, Option<Zone>)> {
        let mut reading = Reading { rest: text, values: [0; Field::COUNT], given: 0, zone: None };
        reading.section(&self.items).filter(|()| reading.rest.is_empty())?;
        Some((reading.moment()?, reading.zone))
    }
}

/// The fewest and the most digits of a number.
fn widths(item: Item) -> Option<(usize, usize)> {
    Some(match item {
        Item::LastTwoDigits(_) => (2, 2),
        Item::Number(Field::DayOfYear, width @ 2) => (width, 3),
        Item::Number(Field::Year | Field::YearOfEra | Field::YearOfWeek | Field::Nano, width)
        | Item::Number(_, width @ 1) => (width, 9),
        Item::Number(_, width) | Item::Year(_, width) | Item::Fraction(width) => (width, width),
        _ => return None,
    })
}

impl Reading<'_> {
    fn section(&mut self, mut items: &[Item]) -> Option<()> {
        while let [item, later @ ..] = items {
            items = later;
            match *item {
                Item::Byte(byte) => self.rest = self.rest.strip_prefix(&[byte])?,
                Item::Number(field, _) | Item::Year(field, _) => {
                    self.number(*item, later).and_then(|value| self.set(field, value))?
                }
                Item::LastTwoDigits(field) => {
                    self.number(*item, later).and_then(|value| self.set(field, 2000 + value))?
                }
                Item::Fraction(width) => {
                    let digits = self.number(*item, later)?;
                    self.set(Field::Nano, digits * POWERS_OF_TEN[9 - width] as i32)?;
                }
                Item::Name(field, names, length) => {
                    let after = |name: &str| self.rest.strip_prefix(&name.as_bytes()[..length.min(name.len())]);
                    let (rest, value) = names.iter().zip(1..).find_map(|(name, value)| Some((after(name)?, value)))?;
                    self.rest = rest;
                    self.set(field, value)?;
                }
                Item::ZoneName => self.zone = Some(self.zone_name()?),
                Item::Offset | Item::IsoOffset(_) => self.zone = Some(self.offset(*item)?),
                Item::Open => {
                    let mut depth = 1;
                    let closes = |item: &Item| {
                        depth += i32::from(matches!(item, Item::Open)) - i32::from(matches!(item, Item::Close));
                        depth == 0
                    };
                    let (inner, before);
                    ((inner, items), before) =
                        (later.split_at(later.iter().position(closes).unwrap_or(later.len())), *self);
                    if self.section(inner).is_none() {
                        *self = before;
                    }
                }
                Item::Close => {}
            }
        }
        Some(())
    }

    /// It leaves their digits to the numbers of a fixed width that follow directly.
    fn number(&mut self, item: Item, later: &[Item]) -> Option<i32> {
        let ((fewest, most), available) = (widths(item)?, split_digits(self.rest).0.len());
        let reserved =
            || later.iter().map_while(|next| widths(*next).filter(|(a, b)| a == b)).map(|(width, _)| width).sum();
        let count = if fewest >= most { fewest } else { available.saturating_sub(reserved()).clamp(fewest, most) };
        let digits;
        (digits, self.rest) = self.rest.split_at_checked(count).filter(|_| count <= available)?;
        digits.iter().try_fold(0_i32, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()))
    }

    /// `X` takes minutes too, if they are there.
    fn offset(&mut self, item: Item) -> Option<Zone> {
        let has_minutes = self.rest.get(3).is_some_and(u8::is_ascii_digit);
        let item = if matches!(item, Item::IsoOffset(1)) && has_minutes { Item::IsoOffset(2) } else { item };
        read_offset(&mut self.rest, item).map(Zone::Fixed)
    }

    fn zone_name(&mut self) -> Option<Zone> {
        let length =
            self.rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"/_+-:".contains(byte)).count();
        let mut name;
        (name, self.rest) = self.rest.split_at(length);
        let named = Zone::named(str::from_utf8(name).ok()?);
        read_offset(&mut name, Item::ZoneName).filter(|_| name.is_empty()).map(Zone::Fixed).or(named)
    }

    /// A field that is there twice must agree with itself.
    fn set(&mut self, field: Field, value: i32) -> Option<()> {
        let agrees = self.get(field).is_none_or(|old| old == value);
        (self.values[field as usize], self.given) = (value, self.given | 1 << field as u32);
        agrees.then_some(())
    }

    fn get(&self, field: Field) -> Option<i32> {
        (self.given & 1 << field as u32 != 0).then_some(self.values[field as usize])
    }

    /// The outer `None` is a value outside these bounds.
    fn within(&self, field: Field, least: i32, most: i32) -> Option<Option<i32>> {
        Some(self.get(field)).filter(|value| value.is_none_or(|value| (least..=most).contains(&value)))
    }

    fn days(&self) -> Option<i64> {
        let year = self.within(Field::YearOfEra, 1, i32::MAX)?.or(self.get(Field::Year));
        let (month, day) = (self.within(Field::Month, 1, 12)?, self.within(Field::Day, 1, 31)?);
        let days = match (year, month, day, self.get(Field::DayOfYear)) {
            // A day that the month lacks becomes its last.
            (Some(year), Some(month), Some(day), _) => {
                (1..=day).rev().find_map(|day| days_from_civil(year, month as u32, day as u32))?
            }
            (Some(year), .., Some(day)) => {
                (days_from_civil(year, 1, 1)?..=days_from_civil(year, 12, 31)?).nth(usize::try_from(day - 1).ok()?)?
            }
            _ => {
                return days_from_civil(year.unwrap_or(1970), month.unwrap_or(1) as u32, day.unwrap_or(1) as u32)
                    .map(i64::from);
            }
        };
        let weekday = days_since_sunday(days.into()) as i32 + 1;
        self.within(Field::WeekdayFromSunday, weekday, weekday).map(|_| days.into())
    }

    fn moment(&self) -> Option<Moment> {
        let (minute, second) =
            (self.within(Field::Minute, 0, 59)?.unwrap_or(0), self.within(Field::Second, 0, 59)?.unwrap_or(0));
        let (nanos, half) = (self.get(Field::Nano).unwrap_or(0), self.get(Field::HalfOfDay).map(|half| half - 1));
        let of_half = self.within(Field::Hour1To12, 0, 12)?.or(self.within(Field::Hour0To11, 0, 11)?);
        let of_day =
            self.within(Field::Hour0To23, 0, 24)?.or(self.within(Field::Hour1To24, 0, 24)?.map(|hour| hour % 24));
        // Without AM or PM, an hour of twelve tells nothing.
        let hour = of_day.or(of_half.zip(half).map(|(hour, half)| hour % 12 + 12 * half)).unwrap_or(0);
        let is_past_midnight = hour == 24 && (minute, second, nanos) != (0, 0, 0);
        let is_in_other_half = of_day.zip(half).is_some_and(|(hour, half)| hour % 24 / 12 != half);
        let moment = Moment { days: self.days()?, nanos: nanos.into() };
        (!is_past_midnight && !is_in_other_half && moment.nanos < NANOS_PER_SECOND)
            .then(|| moment.plus_millis(i64::from((hour * 60 + minute) * 60 + second) * 1000))
    }
}
