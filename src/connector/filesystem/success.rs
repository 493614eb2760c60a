//! When a partition is complete, and so gets its success file.

use std::collections::BTreeMap;

use chrono::format::{Parsed, StrftimeItems};
use chrono::{NaiveDateTime, Utc};
use chrono_tz::Tz;
use rillway_udfs::to_instant;
use serde::{Deserialize, Serialize};

use super::options::*;
use crate::error::{Code, Result};
use crate::options::{Options, invalid_value};

const LETTERS: [(&str, &str); 7] =
    [("yyyy", "%Y"), ("MM", "%m"), ("dd", "%d"), ("HH", "%H"), ("mm", "%M"), ("ss", "%S"), ("'T'", "T")];

#[derive(Debug)]
pub struct Trigger {
    pub file_name: String,
    delay: i64,
    /// With none, a partition's time is that of its first row by the clock.
    extractor: Option<Extractor>,
}

#[derive(Debug)]
struct Extractor {
    /// Such as `$day $hour:00:00`.
    pattern: String,
    names: Vec<String>,
    /// As chrono writes them.
    formats: Vec<String>,
    zone: Tz,
}

impl Trigger {
    pub fn read(options: &Options, names: &[String]) -> Result<Option<Trigger>> {
        let (is_wanted, file_name) = (options.get(&POLICY)?.is_some(), options.require(&SUCCESS_FILE)?);
        if !file_name.starts_with(['_', '.']) || file_name.contains('/') || file_name.trim_matches('.').is_empty() {
            return Err(invalid_value(SUCCESS_FILE.key, &file_name, "a name that starts with '_' or '.'"));
        }
        options.require(&EXTRACTOR)?;
        let formats = match options.get(&TIME_FORMAT)? {
            Some(given) => vec![chrono_format(&given)?],
            None => ["%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d"].map(String::from).into(),
        };
        let first = format!("${}", names.first().map_or("", String::as_str));
        let (pattern, zone) = (options.get(&TIME_PATTERN)?.unwrap_or(first), options.require(&ZONE)?);
        let extractor =
            options.require(&IS_BY_VALUE)?.then(|| Extractor { pattern, names: names.to_vec(), formats, zone });
        let trigger = Trigger { file_name, delay: options.require(&DELAY)?.as_millis() as i64, extractor };
        Ok((is_wanted && !names.is_empty()).then_some(trigger))
    }

    /// The time after which the partition of these values is complete.
    pub fn due(&self, texts: &[&str]) -> Result<i64> {
        let time = self.extractor.as_ref().map_or_else(|| Ok(Utc::now().timestamp_millis()), |own| own.time(texts))?;
        Ok(time.saturating_add(self.delay))
    }
}

fn chrono_format(given: &str) -> Result<String> {
    let rest = LETTERS.iter().fold(given.to_owned(), |rest, (java, _)| rest.replace(java, ""));
    if rest.contains(|character: char| character.is_alphabetic() || "%'".contains(character)) {
        return Err(invalid_value(TIME_FORMAT.key, given, "a pattern of yyyy, MM, dd, HH, mm and ss"));
    }
    Ok(LETTERS.iter().rev().fold(given.to_owned(), |format, (java, own)| format.replace(java, own)))
}

impl Extractor {
    fn time(&self, texts: &[&str]) -> Result<i64> {
        let mut values: Vec<_> = self.names.iter().zip(texts).collect();
        // One name may start another.
        values.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
        let text =
            values.iter().fold(self.pattern.clone(), |text, (name, value)| text.replace(&format!("${name}"), value));
        let read = |format: &String| -> Option<NaiveDateTime> {
            let mut parsed = Parsed::new();
            chrono::format::parse(&mut parsed, &text, StrftimeItems::new(format)).ok()?;
            // Each fails where the text has given it.
            let _ = (parsed.hour_mod_12().is_none().then(|| parsed.set_hour(0)), parsed.set_minute(0));
            parsed.to_naive_datetime_with_offset(0).ok()
        };
        let time = self.formats.iter().find_map(read).ok_or_else(|| {
            let error = Code::BadData.with(format!("cannot read '{text}' as the time of a partition"));
            error.hint(format!("see '{}' and '{}'", TIME_PATTERN.key, TIME_FORMAT.key))
        })?;
        Ok(to_instant(time.and_utc().timestamp_millis(), self.zone))
    }
}

/// Which partitions wait for their success files, by what has been committed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Progress {
    /// When each is due.
    waiting: BTreeMap<String, i64>,
    /// By worker. Each has written all its rows from before its own.
    watermarks: Vec<i64>,
}

impl Progress {
    pub fn note_rows(&mut self, folder: String, due: i64) {
        self.waiting.entry(folder).or_insert(due);
    }

    pub fn note_watermark(&mut self, (worker, workers): (usize, usize), watermark: i64) {
        if self.watermarks.len() != workers {
            self.watermarks = vec![i64::MIN; workers];
        }
        self.watermarks.get_mut(worker).into_iter().for_each(|own| *own = watermark);
    }

    /// The paths of the success files that are due now.
    pub fn take_due(&mut self, trigger: &Trigger) -> Vec<String> {
        let watermark = self.watermarks.iter().copied().min().unwrap_or(i64::MIN);
        let has_clock = trigger.extractor.is_none() && watermark != i64::MAX;
        let reached = if has_clock { Utc::now().timestamp_millis() + 1 } else { watermark };
        self.waiting.extract_if(.., |_, due| *due < reached).map(|(folder, _)| folder + &trigger.file_name).collect()
    }
}
