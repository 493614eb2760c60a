//! The options that say where reading starts and ends.

use std::collections::BTreeMap;

use super::options::*;
use crate::error::Result;
use crate::options::{Declaration, OptionValue, Options};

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
pub enum Mode {
    Earliest,
    Latest,
    Group,
    Timestamp,
    Specific,
    Unbounded,
}

impl Position {
    pub fn startup(options: &Options) -> Result<Position> {
        Ok(read(options, &START, &START_TIME, &START_OFFSETS)?.unwrap_or(Position::Group))
    }

    pub fn bound(options: &Options) -> Result<Option<Position>> {
        read(options, &BOUND, &BOUND_TIME, &BOUND_OFFSETS)
    }
}

fn read(
    options: &Options,
    mode: &Declaration<Mode>,
    time: &Declaration<i64>,
    offsets: &Declaration<Offsets>,
) -> Result<Option<Position>> {
    let (mode_key, mode, _, _) = (mode.key, options.require(mode)?, options.get(time)?, options.get(offsets)?);
    // A hint often changes the mode of a table that has one of these, so neither is an error.
    if !matches!(mode, Mode::Timestamp) {
        options.ignore_because(time, &format!("'{mode_key}' is not 'timestamp'"));
    }
    if !matches!(mode, Mode::Specific) {
        options.ignore_because(offsets, &format!("'{mode_key}' is not 'specific-offsets'"));
    }
    Ok(match mode {
        Mode::Unbounded => None,
        Mode::Earliest => Some(Position::Earliest),
        Mode::Latest => Some(Position::Latest),
        Mode::Group => Some(Position::Group),
        Mode::Timestamp => Some(Position::Timestamp(options.require(time)?)),
        Mode::Specific => Some(Position::Specific(options.require(offsets)?)),
    })
}

impl OptionValue for Offsets {
    const TAKES: &str = "a list such as 'partition:0,offset:42;partition:1,offset:300'";

    fn read(text: &str) -> Option<Self> {
        let entry = |entry: &str| {
            let (partition, offset) = entry.split_once(',')?;
            let partition: i32 = partition.trim().strip_prefix("partition:")?.trim().parse().ok()?;
            let offset: i64 = offset.trim().strip_prefix("offset:")?.trim().parse().ok()?;
            (partition >= 0 && offset >= 0).then_some((partition, offset))
        };
        let entries: Option<BTreeMap<_, _>> = text.split(';').filter(|e| !e.trim().is_empty()).map(entry).collect();
        entries.filter(|entries| !entries.is_empty()).map(Offsets)
    }
}
