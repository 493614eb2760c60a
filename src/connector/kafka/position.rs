//! The options that say where reading starts and ends.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::options::{OptionValue, Options};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Position {
    Earliest,
    Latest,
    /// The offsets that `properties.group.id` has committed.
    Group,
    /// The first message at or after this time, in milliseconds.
    Timestamp(i64),
    Specific(Offsets),
}

/// By partition.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Offsets(pub BTreeMap<i32, i64>);

#[derive(Clone, Copy)]
enum Mode {
    Earliest,
    Latest,
    Group,
    Timestamp,
    Specific,
    Unbounded,
}

const SHARED_MODES: [(&str, Mode); 4] = [
    ("latest-offset", Mode::Latest),
    ("group-offsets", Mode::Group),
    ("timestamp", Mode::Timestamp),
    ("specific-offsets", Mode::Specific),
];

impl Position {
    pub fn startup(options: &Options) -> Result<Position> {
        Ok(read(options, "scan.startup", ("earliest-offset", Mode::Earliest))?.unwrap_or(Position::Group))
    }

    pub fn bound(options: &Options) -> Result<Option<Position>> {
        read(options, "scan.bounded", ("unbounded", Mode::Unbounded))
    }
}

fn read(options: &Options, prefix: &str, own_mode: (&str, Mode)) -> Result<Option<Position>> {
    let [mode_key, time_key, offsets_key] =
        ["mode", "timestamp-millis", "specific-offsets"].map(|k| format!("{prefix}.{k}"));
    let (time, offsets) = (options.get(&time_key)?, options.get(&offsets_key)?);
    let mode = options.choice(&mode_key, &[&[own_mode][..], &SHARED_MODES].concat())?;
    // A hint often changes the mode of a table that has one of these, so neither is an error.
    if !matches!(mode, Some(Mode::Timestamp)) {
        options.ignore(&time_key, &format!("'{mode_key}' is not 'timestamp'"));
    }
    if !matches!(mode, Some(Mode::Specific)) {
        options.ignore(&offsets_key, &format!("'{mode_key}' is not 'specific-offsets'"));
    }
    Ok(match mode {
        None | Some(Mode::Unbounded) => None,
        Some(Mode::Earliest) => Some(Position::Earliest),
        Some(Mode::Latest) => Some(Position::Latest),
        Some(Mode::Group) => Some(Position::Group),
        Some(Mode::Timestamp) => Some(Position::Timestamp(time.ok_or_else(|| options.missing(&time_key))?)),
        Some(Mode::Specific) => Some(Position::Specific(offsets.ok_or_else(|| options.missing(&offsets_key))?)),
    })
}

impl OptionValue for Offsets {
    fn parse(text: &str) -> Result<Self, String> {
        let entry = |entry: &str| {
            let (partition, offset) = entry.split_once(',')?;
            let partition: i32 = partition.trim().strip_prefix("partition:")?.trim().parse().ok()?;
            let offset: i64 = offset.trim().strip_prefix("offset:")?.trim().parse().ok()?;
            (partition >= 0 && offset >= 0).then_some((partition, offset))
        };
        let entries: Option<BTreeMap<_, _>> = text.split(';').filter(|e| !e.trim().is_empty()).map(entry).collect();
        let expected = "a list such as 'partition:0,offset:42;partition:1,offset:300'";
        entries.filter(|entries| !entries.is_empty()).map(Offsets).ok_or(expected.to_owned())
    }
}
