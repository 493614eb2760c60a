//! A time zone as Java names one.

use chrono_tz::Tz;

use super::Moment;

/// The old names of three letters that Java still knows, and the zone database does not.
const SHORT_NAMES: [(&str, Tz); 25] = [
    ("ACT", Tz::Australia__Darwin),
    ("AET", Tz::Australia__Sydney),
    ("AGT", Tz::America__Argentina__Buenos_Aires),
    ("ART", Tz::Africa__Cairo),
    ("AST", Tz::America__Anchorage),
    ("BET", Tz::America__Sao_Paulo),
    ("BST", Tz::Asia__Dhaka),
    ("CAT", Tz::Africa__Harare),
    ("CNT", Tz::America__St_Johns),
    ("CST", Tz::America__Chicago),
    ("CTT", Tz::Asia__Shanghai),
    ("EAT", Tz::Africa__Addis_Ababa),
    ("ECT", Tz::Europe__Paris),
    ("IET", Tz::America__Indiana__Indianapolis),
    ("IST", Tz::Asia__Kolkata),
    ("JST", Tz::Asia__Tokyo),
    ("MIT", Tz::Pacific__Apia),
    ("NET", Tz::Asia__Yerevan),
    ("NST", Tz::Pacific__Auckland),
    ("PLT", Tz::Asia__Karachi),
    ("PNT", Tz::America__Phoenix),
    ("PRT", Tz::America__Puerto_Rico),
    ("PST", Tz::America__Los_Angeles),
    ("SST", Tz::Pacific__Guadalcanal),
    ("VST", Tz::Asia__Ho_Chi_Minh),
];

#[derive(Debug, Clone, Copy)]
pub(crate) enum Zone {
    Named(Tz),
    /// This many minutes east of Greenwich.
    Fixed(i64),
}

impl Zone {
    /// By a name, or by an offset such as `+05:30`, `GMT+8` or `UTC-0330`.
    pub fn named(name: &str) -> Option<Zone> {
        let short = || SHORT_NAMES.iter().find(|(own, _)| *own == name).map(|(_, zone)| *zone);
        let offset = ["GMT", "UTC", "UT"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
        let (sign, digits) = match offset.split_at_checked(1) {
            Some(("+", digits)) => (1, digits),
            Some(("-", digits)) => (-1, digits),
            _ if name == "Z" => return Some(Zone::Fixed(0)),
            _ => return name.parse().ok().or_else(short).map(Zone::Named),
        };
        let (hours, minutes) = match digits.split_once(':') {
            None if digits.len() > 2 => digits.split_at_checked(digits.len() - 2)?,
            parts => parts.unwrap_or((digits, "0")),
        };
        let (hours @ ..24, minutes @ ..60) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?) else {
            return None;
        };
        Some(Zone::Fixed(sign * (i64::from(hours) * 60 + i64::from(minutes))))
    }

    /// When clocks here show this. `in_named` decides where they do so twice.
    pub fn instant(self, shown: Moment, in_named: fn(Moment, Tz) -> Moment) -> Moment {
        match self {
            Zone::Named(zone) => in_named(shown, zone),
            Zone::Fixed(minutes) => shown.plus_millis(-minutes * 60_000),
        }
    }

    pub fn wall_clock(self, instant: Moment) -> Moment {
        match self {
            Zone::Named(zone) => instant.to_wall_clock(zone),
            Zone::Fixed(minutes) => instant.plus_millis(minutes * 60_000),
        }
    }
}
