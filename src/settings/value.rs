//! Reads the values of PostgreSQL's settings, and spells them as `SHOW` does.

use std::time::Duration;

use chrono_tz::Tz;

use crate::error::{Code, Error, Result};
use crate::options::invalid_value;

const MAX_LABEL_BYTES: usize = 63;
/// In milliseconds, from the largest down.
const UNITS: [(&str, u64); 5] = [("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1000), ("ms", 1)];

#[derive(Clone, Copy)]
pub enum Kind {
    /// The server states it, and no client can change it.
    Fact,
    Flag,
    Choice(&'static [&'static str]),
    /// PostgreSQL has other values too, which are not built.
    Only(&'static [&'static str]),
    /// Any text, of which a short, printable form is kept.
    Label,
    Text,
    Timeout,
    Encoding,
    DateStyle,
    FloatDigits,
    Zone,
    /// It can only name the user who has logged in.
    User,
}

impl Kind {
    pub fn read(self, name: &str, text: &str, user: &str) -> Result<String> {
        let invalid = |expected: &str| invalid_value(name, text, expected);
        let not_built =
            |built: &str| Error::unsupported(format!("'{name}' = '{text}'")).hint(format!("it can be {built}"));
        let among = |all: &[&'static str], text: &str| all.iter().copied().find(|one| one.eq_ignore_ascii_case(text));
        let word = text.trim();
        Ok(match self {
            Kind::Fact => return Err(Code::FixedSetting.with(format!("parameter \"{name}\" cannot be changed"))),
            Kind::Flag => flag(word).ok_or_else(|| invalid("on or off"))?.to_owned(),
            Kind::Choice(all) => among(all, word).ok_or_else(|| invalid(&all.join(", ")))?.to_owned(),
            Kind::Only(built) => {
                among(built, flag(word).unwrap_or(word)).ok_or_else(|| not_built(built[0]))?.to_owned()
            }
            Kind::Label => {
                let printable = |byte| if (b' '..=b'~').contains(&byte) { char::from(byte) } else { '?' };
                text.bytes().take(MAX_LABEL_BYTES).map(printable).collect()
            }
            Kind::Text => text.to_owned(),
            Kind::Timeout => {
                let millis = timeout(word).ok_or_else(|| invalid("milliseconds, or a time such as '5s'"))?.as_millis();
                let unit = UNITS.iter().find(|(_, size)| millis > 0 && millis.is_multiple_of((*size).into()));
                unit.map_or("0".to_owned(), |(unit, size)| format!("{}{unit}", millis / u128::from(*size)))
            }
            Kind::Encoding => match word.replace(|c: char| !c.is_ascii_alphanumeric(), "").to_uppercase().as_str() {
                "UTF8" | "UNICODE" => "UTF8".to_owned(),
                // It asks for no conversion.
                "SQLASCII" => "SQL_ASCII".to_owned(),
                _ => return Err(not_built("UTF8")),
            },
            Kind::DateStyle => {
                let is_built = |part: &str| among(&["ISO", "MDY", "US", "NONEUROPEAN"], part.trim()).is_some();
                word.split(',').all(is_built).then(|| "ISO, MDY".to_owned()).ok_or_else(|| not_built("'ISO, MDY'"))?
            }
            Kind::FloatDigits => match word.parse::<i8>() {
                Ok(digits @ 1..=3) => digits.to_string(),
                Ok(-15..=0) => return Err(not_built("1 to 3")),
                _ => return Err(invalid("1 to 3")),
            },
            Kind::Zone => {
                postgres_zone(word).ok_or_else(|| invalid("a zone such as 'Asia/Kolkata', or whole hours"))?.to_string()
            }
            Kind::User if text == user || (name == "role" && word.eq_ignore_ascii_case("none")) => text.to_owned(),
            Kind::User => {
                let error = Code::Forbidden.with(format!("permission denied to set {name} to \"{text}\""));
                return Err(error.hint("log in as that user"));
            }
        })
    }
}

fn flag(word: &str) -> Option<&'static str> {
    read_flag(word).map(|is_on| if is_on { "on" } else { "off" })
}

pub fn read_flag(word: &str) -> Option<bool> {
    match word.to_ascii_lowercase().as_str() {
        "on" | "true" | "t" | "yes" | "y" | "1" => Some(true),
        "off" | "false" | "f" | "no" | "n" | "0" => Some(false),
        _ => None,
    }
}

pub fn timeout(text: &str) -> Option<Duration> {
    let (number, unit) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len()));
    let size = match unit {
        "" => 1.0,
        "us" => 0.001,
        _ => UNITS.iter().find(|(name, _)| *name == unit)?.1 as f64,
    };
    let millis = (number.trim().parse::<f64>().ok()? * size).round();
    (0.0..=f64::from(i32::MAX)).contains(&millis).then(|| Duration::from_millis(millis as u64))
}

/// A zone's name, or Java's `GMT+08:00`, which is east of Greenwich.
pub fn flink_zone(name: &str) -> Option<Tz> {
    name.strip_prefix("GMT").and_then(minutes).map_or_else(|| named_zone(name), east_by)
}

/// A bare number is hours to the east. `UTC+8` and `+08:00` are POSIX's, and so are to the west.
fn postgres_zone(name: &str) -> Option<Tz> {
    let west = || minutes(name.trim_start_matches(char::is_alphabetic)).and_then(|minutes| east_by(-minutes));
    name.parse::<i8>().map_or_else(|_| named_zone(name).or_else(west), |hours| east_by(i32::from(hours) * 60))
}

fn minutes(offset: &str) -> Option<i32> {
    let (hours, minutes) = offset.split_once(':').unwrap_or((offset, "0"));
    let size = i32::from(hours.parse::<i8>().ok()?).abs() * 60
        + i32::from(minutes.parse::<u8>().ok().filter(|own| *own < 60)?);
    Some(if hours.starts_with('-') { -size } else { size })
}

/// The zone database has only whole hours, with POSIX's sign. Others take a zone that has kept that offset since 2000.
fn east_by(minutes: i32) -> Option<Tz> {
    match minutes {
        -570 => Some(Tz::Pacific__Marquesas),
        270 => Some(Tz::Asia__Kabul),
        330 => Some(Tz::Asia__Kolkata),
        345 => Some(Tz::Asia__Kathmandu),
        390 => Some(Tz::Asia__Yangon),
        570 => Some(Tz::Australia__Darwin),
        _ => format!("Etc/GMT{:+}", -minutes / 60).parse().ok().filter(|_| minutes % 60 == 0),
    }
}

fn named_zone(name: &str) -> Option<Tz> {
    chrono_tz::TZ_VARIANTS.into_iter().find(|zone| zone.name().eq_ignore_ascii_case(name))
}
