//! Dates and times from strings, as Flink's formatters read them, and with numeric offsets.

use rillway_udfs::text::days_from_civil;

use crate::format::json::options::TimestampStandard;

const NANOS_PER_SECOND: i64 = 1_000_000_000;
pub const NANOS_PER_DAY: i64 = 86_400 * NANOS_PER_SECOND;

#[derive(Clone, Copy)]
pub struct Moment {
    /// Since 1970.
    pub days: i32,
    /// Since that day's midnight. An offset may take it into the day before or after.
    pub nanos: i64,
}

/// Java's resolver styles. Flink's own formatters are smart, and those that it takes from Java are strict.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Strict,
    /// Reads 24:00:00 as the next midnight, and a day up to 31 that its month lacks as the month's last.
    Smart,
}

pub fn date(mut text: &[u8]) -> Option<i32> {
    take_date(&mut text, Style::Strict).filter(|_| text.is_empty())
}

/// Nanoseconds since midnight.
pub fn time(mut text: &[u8]) -> Option<i64> {
    let nanos = take_time(&mut text, TimestampStandard::Sql, Style::Smart)?;
    text.is_empty().then_some(nanos % NANOS_PER_DAY)
}

fn timestamp(mut text: &[u8], standard: TimestampStandard) -> Option<Moment> {
    let style = if standard == TimestampStandard::Iso { Style::Strict } else { Style::Smart };
    take_moment(&mut text, standard, style).filter(|_| text.is_empty())
}

/// Remembers the last timestamp's minute, which the next one of a stream nearly always shares.
#[derive(Default)]
pub struct LastMinute(Option<([u8; 16], Moment)>);

impl LastMinute {
    /// What [`timestamp`] gives.
    #[inline(always)]
    pub fn timestamp(&mut self, text: &[u8], standard: TimestampStandard) -> Option<Moment> {
        if let (Some((known, start)), Some((minute, mut rest))) = (&self.0, text.split_first_chunk())
            && known == minute
            && let Some(second @ ..60) = take_pair_after(&mut rest, b':')
        {
            let nanos = start.nanos + i64::from(second) * NANOS_PER_SECOND + i64::from(take_fraction(&mut rest));
            return rest.is_empty().then_some(Moment { nanos, ..*start });
        }
        let moment = timestamp(text, standard)?;
        if let Some((minute, [b':', ..])) =
            text.split_first_chunk().filter(|_| text[4] == b'-' && moment.nanos < NANOS_PER_DAY)
        {
            self.0 = Some((*minute, Moment { nanos: moment.nanos - moment.nanos % (60 * NANOS_PER_SECOND), ..moment }));
        }
        Some(moment)
    }
}

pub fn instant(mut text: &[u8], standard: TimestampStandard) -> Option<Moment> {
    let Moment { days, nanos } = take_moment(&mut text, standard, Style::Smart)?;
    Some(Moment { days, nanos: nanos - offset_seconds(text)? * NANOS_PER_SECOND })
}

#[inline(always)]
fn take_moment(text: &mut &[u8], standard: TimestampStandard, style: Style) -> Option<Moment> {
    let days = take_date(text, style)?;
    // Of these formatters, only Java's own ignores letter case.
    let is_separated = eat(text, b' ') || eat(text, b'T') || style == Style::Strict && eat(text, b't');
    Some(Moment { days, nanos: take_time(text, standard, style).filter(|_| is_separated)? })
}

#[inline(always)]
fn take_date(text: &mut &[u8], style: Style) -> Option<i32> {
    let year = match text.first()? {
        b'+' | b'-' => take_signed_year(text)?,
        _ => (take_pair(text)? * 100 + take_pair(text)?) as i32,
    };
    let (month, day) = (take_pair_after(text, b'-')?, take_pair_after(text, b'-')?);
    days_from_civil(year, month, day).or_else(|| {
        let last_of_month = (28..day).rev().find_map(|day| days_from_civil(year, month, day));
        last_of_month.filter(|_| style == Style::Smart && day <= 31)
    })
}

/// A year before 0 or after 9999.
#[cold]
fn take_signed_year(text: &mut &[u8]) -> Option<i32> {
    let digits = text[1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let year: i32 = str::from_utf8(text.split_off(..=digits)?).ok()?.parse().ok()?;
    (digits >= 4 && !(0..=9999).contains(&year)).then_some(year)
}

#[inline(always)]
fn take_time(text: &mut &[u8], standard: TimestampStandard, style: Style) -> Option<i64> {
    let (hour, minute) = (take_pair(text)?, take_pair_after(text, b':')?);
    let (second, fraction) = match standard {
        TimestampStandard::Iso if text.first() != Some(&b':') => (0, 0),
        _ => (take_pair_after(text, b':')?, take_fraction(text)),
    };
    let nanos = i64::from(hour * 3600 + minute * 60 + second) * NANOS_PER_SECOND + i64::from(fraction);
    (minute < 60 && second < 60 && (hour < 24 || style == Style::Smart && nanos == NANOS_PER_DAY)).then_some(nanos)
}

/// The nanoseconds of a point and up to nine digits, if the point is there.
#[inline(always)]
fn take_fraction(text: &mut &[u8]) -> u32 {
    let mut nanos = 0;
    if eat(text, b'.') {
        for unit in [100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1000, 100, 10, 1] {
            let [digit @ b'0'..=b'9', rest @ ..] = *text else { break };
            nanos += u32::from(digit - b'0') * unit;
            *text = rest;
        }
    }
    nanos
}

/// `Z`, or a sign and hours, then perhaps minutes and seconds, with or without colons.
fn offset_seconds(text: &[u8]) -> Option<i64> {
    let (sign, mut text) = match text {
        b"Z" => return Some(0),
        [b'+', rest @ ..] => (1, rest),
        [b'-', rest @ ..] => (-1, rest),
        _ => return None,
    };
    let mut seconds = take_pair(&mut text)? * 3600;
    for unit in [60, 1] {
        if !text.is_empty() {
            eat(&mut text, b':');
            seconds += take_pair(&mut text).filter(|count| *count < 60)? * unit;
        }
    }
    (text.is_empty() && seconds <= 18 * 3600).then_some(sign * i64::from(seconds))
}

#[inline(always)]
fn take_pair_after(text: &mut &[u8], separator: u8) -> Option<u32> {
    if eat(text, separator) { take_pair(text) } else { None }
}

/// Two digits.
#[inline(always)]
fn take_pair(text: &mut &[u8]) -> Option<u32> {
    let [tens @ b'0'..=b'9', ones @ b'0'..=b'9', rest @ ..] = *text else { return None };
    *text = rest;
    Some(u32::from(tens - b'0') * 10 + u32::from(ones - b'0'))
}

#[inline(always)]
fn eat(text: &mut &[u8], byte: u8) -> bool {
    let found = text.first() == Some(&byte);
    if found {
        *text = &text[1..];
    }
    found
}

#[test]
fn remembering_the_minute_changes_nothing() {
    let mut random = fastrand::Rng::with_seed(1);
    for standard in [TimestampStandard::Sql, TimestampStandard::Iso] {
        let mut last = LastMinute::default();
        for _ in 0..20_000 {
            let minute =
                random.choice(["2031-04-31 07:08", "2031-05-06T24:00", "2031-05-06T07:08", "+12031-05-06 07:08"]);
            let rest = random.choice(["", ":00", ":09.5", ":60", ":59.1234567891", ":09.", ":09Z", ":9"]);
            let text = [minute, rest].map(Option::unwrap).concat().into_bytes();
            let parts = |moment: Option<Moment>| moment.map(|own| (own.days, own.nanos));
            assert_eq!(parts(last.timestamp(&text, standard)), parts(timestamp(&text, standard)));
        }
    }
}
