//! Dates, times and timestamps: ISO 8601, month first with slashes, a month's name, and words such as `today`.

use std::sync::LazyLock;

use chrono_tz::{TZ_VARIANTS, Tz};
use regex::{Captures, Regex};

use crate::cast::parse;
use crate::text::{NANOS_PER_SECOND, days_from_civil};
use crate::types::Type;
use crate::value::Moment;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// Abbreviations that stand for one offset, in hours.
const ABBREVIATIONS: [(&str, i64); 15] = [
    ("Z", 0),
    ("UTC", 0),
    ("GMT", 0),
    ("BST", 1),
    ("CET", 1),
    ("CEST", 2),
    ("JST", 9),
    ("EST", -5),
    ("EDT", -4),
    ("CST", -6),
    ("CDT", -5),
    ("MST", -7),
    ("MDT", -6),
    ("PST", -8),
    ("PDT", -7),
];

static FORM: LazyLock<Regex> = LazyLock::new(|| {
    let form = r"(?xi-u) ^
        (?: (?<y1>\d{4,6}) [-/.] (?<m1>\d\d?|[a-z]{3,9}) [-/.] (?<d1>\d\d?)
          | (?<y2>\d{4}) (?<m2>\d\d) (?<d2>\d\d)
          | (?<m3>\d\d?|[a-z]{3,9}) [-/.\x20] (?<d3>\d\d?) (?:[-/.]|,?\x20+) (?<y3>\d{4})
          | (?<d4>\d\d?) [-\x20] (?<m4>[a-z]{3,9}) [-\x20] (?<y4>\d{4})
        )?
        (?: (?:^|T|\s+) (?<hour>\d\d?) : (?<minute>\d\d?) (?: : (?<second>\d\d?) (?: \. (?<fraction>\d*) )? )?
            \s* (?<half>[ap]m\b)? )?
        \s* (?: (?<sign>[-+]) (?<hours>\d\d?) (?: :? (?<minutes>\d\d) (?: : (?<seconds>\d\d) )? )?
              | (?<zone>[a-z][a-z0-9/_+-]*) )?
        (?<bc>\s+bc)? $";
    Regex::new(form).expect("the pattern is valid")
});

/// What the text is read as, and against.
#[derive(Clone, Copy)]
pub(crate) struct Reading<'a> {
    pub to: &'a Type,
    pub zone: Tz,
    /// In milliseconds since 1970.
    pub now: Option<i64>,
}

/// An instant for a TIMESTAMP_LTZ. For any other type it is what the text says, whatever zone that names.
pub(crate) fn moment(text: &str, Reading { to, zone, now }: Reading) -> Option<Moment> {
    let (text, is_instant) = (text.trim(), matches!(to, Type::TimestampLtz(_)));
    let shown = |moment: Moment| Some(if is_instant { moment.to_last_instant(zone) } else { moment });
    // Unlike Flink's reader, this one must not take 30 February.
    if let Some(plain) = parse::timestamp(text.as_bytes()).filter(|_| parse::date(text.as_bytes()).is_some()) {
        return shown(plain);
    }
    let now = now.map(|now| Moment::of(now, &Type::TimestampLtz(3)));
    let midnight = |ahead: i64| shown(Moment { days: now?.to_wall_clock(zone).days + ahead, nanos: 0 });
    match text.to_ascii_lowercase().as_str() {
        "epoch" => return Some(Moment { days: 0, nanos: 0 }),
        "now" => return now.map(|now| if is_instant { now } else { now.to_wall_clock(zone) }),
        "today" => return midnight(0),
        "tomorrow" => return midnight(1),
        "yesterday" => return midnight(-1),
        _ => {}
    }
    let parts = FORM.captures(text)?;
    let is_bc = parts.name("bc").is_some() || parts.name("zone").is_some_and(|era| era.as_str() == "BC");
    let days = if matches!(to, Type::Time(_)) { parts.name("hour").map(|_| 0)? } else { days(&parts, is_bc)? };
    let nanos = nanos(&parts)?;
    let moment = match to {
        Type::Date => Moment { days, nanos: 0 },
        _ => Moment { days, nanos: nanos % 1_000_000 }.plus_millis(nanos / 1_000_000),
    };
    let instant = match (parts.name("sign"), parts.name("zone").map(|name| name.as_str())) {
        (Some(sign), _) => {
            let seconds = number(&parts, "hours", 15)? * 3600 + number(&parts, "minutes", 59)? * 60;
            let millis = (seconds + number(&parts, "seconds", 59)?) * 1000;
            moment.plus_millis(if sign.as_str() == "-" { millis } else { -millis })
        }
        (_, None | Some("BC")) => return shown(moment),
        (_, Some(name)) => match ABBREVIATIONS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
            Some((_, hours)) => moment.plus_millis(-hours * 3_600_000),
            None => moment.to_last_instant(*TZ_VARIANTS.iter().find(|zone| zone.name().eq_ignore_ascii_case(name))?),
        },
    };
    Some(if is_instant { instant } else { moment })
}

/// Zero if it is left out.
fn number(parts: &Captures, name: &str, most: i64) -> Option<i64> {
    parts.name(name).map_or(Some(0), |digits| digits.as_str().parse().ok()).filter(|number| *number <= most)
}

fn days(parts: &Captures, is_bc: bool) -> Option<i64> {
    let part = |letter: char| (1..=4).find_map(|form| parts.name(&format!("{letter}{form}"))).map(|part| part.as_str());
    let (year, month) = (part('y')?.parse::<i32>().ok()?, part('m')?.to_ascii_lowercase());
    let named = || Some(MONTHS.iter().position(|name| name.starts_with(&month))? as u32 + 1);
    let year = if is_bc { 1 - year } else { year };
    days_from_civil(year, month.parse().ok().or_else(named)?, part('d')?.parse().ok()?).map(i64::from)
}

fn nanos(parts: &Captures) -> Option<i64> {
    let hour = match parts.name("half") {
        Some(half) => number(parts, "hour", 12)? % 12 + if half.as_str().eq_ignore_ascii_case("pm") { 12 } else { 0 },
        None => number(parts, "hour", 24)?,
    };
    let seconds = hour * 3600 + number(parts, "minute", 59)? * 60 + number(parts, "second", 60)?;
    let fraction = parts.name("fraction").map_or("", |digits| digits.as_str());
    Some(seconds * NANOS_PER_SECOND + format!("{fraction:0<9.9}").parse::<i64>().ok()?)
        .filter(|nanos| *nanos <= 86_400 * NANOS_PER_SECOND)
}
