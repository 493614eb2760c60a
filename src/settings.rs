//! A session's settings, as `SET 'key' = 'value'` changes them.

use std::time::Duration;

use chrono_tz::Tz;
use rillway_udfs::Dialect;

use crate::error::{Code, Error, Result};
use crate::options::{OptionMap, invalid_value, parse_choice, parse_value};
use crate::state::key_group::KEY_GROUPS;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RuntimeMode {
    /// A `SELECT` ends, and an `INSERT` starts a job.
    Automatic,
    Streaming,
    Batch,
}

#[derive(Debug, Clone)]
pub struct Settings {
    pub mode: RuntimeMode,
    pub parallelism: usize,
    /// Whether `INSERT` waits for its job.
    pub dml_sync: bool,
    pub zone: Tz,
    pub job_name: Option<String>,
    /// Whether a changelog may repeat events, which only a table with a primary key can absorb.
    pub cdc_duplicates: bool,
    /// `None` turns checkpoints off.
    pub checkpoint_interval: Option<Duration>,
    /// For how long state that no watermark ends is kept. Zero is for ever.
    pub state_ttl: Duration,
    /// For the tables that have none of their own.
    pub idle_timeout: Duration,
    /// Where new jobs start from.
    pub savepoint: Option<String>,
    /// Of a `SELECT` that ends.
    pub dialect: Dialect,
    /// How many bytes a query that ends may hold.
    pub query_memory: Option<usize>,
    pub user: String,
    /// The connection's number, which PostgreSQL calls its process id.
    pub connection: i32,
    /// As the user wrote them.
    given: OptionMap,
}

struct Setting {
    key: &'static str,
    show: fn(&Settings) -> String,
    /// Takes the key and the value.
    set: fn(&mut Settings, &str, &str) -> Result<()>,
}

const MODES: [(&str, RuntimeMode); 3] =
    [("automatic", RuntimeMode::Automatic), ("streaming", RuntimeMode::Streaming), ("batch", RuntimeMode::Batch)];

pub const PARALLELISM: &str = "parallelism.default";
const SAVEPOINT: &str = "execution.state-recovery.path";

/// They say how a job is started, and not how it runs.
const OF_SESSION: [&str; 4] = ["execution.runtime-mode", SAVEPOINT, "pipeline.name", "table.dml-sync"];

const SETTINGS: &[Setting] = &[
    Setting {
        key: "execution.checkpointing.interval",
        show: |settings| format!("{} ms", settings.checkpoint_interval.unwrap_or_default().as_millis()),
        set: |settings, key, value| {
            let interval: Duration = parse_value(key, value)?;
            settings.checkpoint_interval = Some(interval).filter(|interval| !interval.is_zero());
            Ok(())
        },
    },
    Setting {
        key: SAVEPOINT,
        show: |settings| settings.savepoint.clone().unwrap_or_default(),
        set: |settings, _, value| {
            settings.savepoint = Some(value.trim().to_owned()).filter(|path| !path.is_empty());
            Ok(())
        },
    },
    Setting {
        key: "execution.runtime-mode",
        show: |settings| format!("{:?}", settings.mode).to_lowercase(),
        set: |settings, key, value| parse_choice(key, value, &MODES).map(|mode| settings.mode = mode),
    },
    Setting {
        key: PARALLELISM,
        show: |settings| settings.parallelism.to_string(),
        set: |settings, key, value| {
            let count = value.trim().parse().ok().filter(|count| (1..=KEY_GROUPS).contains(count));
            settings.parallelism = count.ok_or_else(|| invalid_value(key, value, &format!("1 to {KEY_GROUPS}")))?;
            Ok(())
        },
    },
    Setting {
        key: "pipeline.name",
        show: |settings| settings.job_name.clone().unwrap_or_default(),
        set: |settings, key, value| parse_value(key, value).map(|name| settings.job_name = Some(name)),
    },
    Setting {
        key: "table.dml-sync",
        show: |settings| settings.dml_sync.to_string(),
        set: |settings, key, value| parse_value(key, value).map(|sync| settings.dml_sync = sync),
    },
    Setting {
        key: "table.exec.source.cdc-events-duplicate",
        show: |settings| settings.cdc_duplicates.to_string(),
        set: |settings, key, value| parse_value(key, value).map(|repeats| settings.cdc_duplicates = repeats),
    },
    Setting {
        key: "table.exec.source.idle-timeout",
        show: |settings| format!("{} ms", settings.idle_timeout.as_millis()),
        set: |settings, key, value| parse_value(key, value).map(|timeout| settings.idle_timeout = timeout),
    },
    Setting {
        key: "table.exec.state.ttl",
        show: |settings| format!("{} ms", settings.state_ttl.as_millis()),
        set: |settings, key, value| parse_value(key, value).map(|ttl| settings.state_ttl = ttl),
    },
    Setting {
        key: "table.local-time-zone",
        show: |settings| settings.zone.to_string(),
        set: |settings, key, value| {
            let expected = || invalid_value(key, value, "a zone such as 'Europe/Paris', 'UTC' or 'GMT+08:00'");
            settings.zone = parse_zone(value.trim()).ok_or_else(expected)?;
            Ok(())
        },
    },
];

/// Settings of which only some values are built. The first is the default.
const FIXED: [(&str, &[&str]); 8] = [
    ("client_encoding", &["UTF8", "UTF-8", "UNICODE"]),
    ("datestyle", &["ISO, MDY", "ISO", "ISO,MDY"]),
    ("standard_conforming_strings", &["on"]),
    ("table.dynamic-table-options.enabled", &["true"]),
    ("table.exec.legacy-cast-behaviour", &["DISABLED"]),
    ("table.exec.sink.not-null-enforcer", &["ERROR"]),
    ("table.exec.sink.type-length-enforcer", &["IGNORE"]),
    ("table.sql-dialect", &["flink", "default"]),
];

/// What Postgres drivers set on connecting. Neither changes what they get.
const FOR_DRIVERS: [&str; 2] = ["application_name", "extra_float_digits"];

/// The starts of keys that cannot change a result here.
const NO_EFFECT: [&str; 17] = [
    "execution.buffer-timeout",
    "execution.checkpointing.",
    "execution.target",
    "jobmanager.",
    "pipeline.auto-watermark-interval",
    "pipeline.max-parallelism",
    "pipeline.object-reuse",
    "pipeline.operator-chaining",
    "rest.",
    "restart-strategy",
    "sql-client.",
    "state.backend",
    "table.exec.mini-batch.",
    "table.exec.resource.",
    "table.exec.sink.require-on-conflict",
    "table.optimizer.",
    "taskmanager.",
];

/// Flink's places for checkpoints and savepoints. Here the server's operator chooses them, and not SQL.
const DIRECTORIES: [&str; 4] = [
    "execution.checkpointing.dir",
    "execution.checkpointing.savepoint-dir",
    "state.checkpoints.",
    "state.savepoints.dir",
];

const NOT_BUILT: [&str; 4] = ["execution.savepoint.", "execution.state-recovery.", "pipeline.jars", "table.exec."];

impl Settings {
    pub fn new(mode: RuntimeMode) -> Self {
        let parallelism = std::thread::available_parallelism().map_or(1, usize::from).min(KEY_GROUPS);
        Settings {
            mode,
            parallelism,
            dml_sync: false,
            zone: Tz::UTC,
            job_name: None,
            cdc_duplicates: false,
            checkpoint_interval: Some(Duration::from_secs(1)),
            state_ttl: Duration::ZERO,
            idle_timeout: Duration::ZERO,
            savepoint: None,
            dialect: Dialect::Flink,
            query_memory: None,
            user: "rillway".to_owned(),
            connection: 0,
            given: OptionMap::new(),
        }
    }

    /// Those that were set and bear on how a job runs.
    pub fn of_job(&self) -> OptionMap {
        let bears = |key: &str| SETTINGS.iter().any(|setting| setting.key == key) && !OF_SESSION.contains(&key);
        self.given.clone().into_iter().filter(|(key, _)| bears(key)).collect()
    }

    /// Returns a notice if the setting has no effect.
    pub fn set(&mut self, key: &str, value: &str) -> Result<Option<String>> {
        let key = canonical(key);
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| key.starts_with(prefix));
        let mut notice = None;
        if let Some(setting) = SETTINGS.iter().find(|setting| setting.key == key) {
            (setting.set)(self, &key, value)?;
        } else if let Some((_, built)) = FIXED.iter().find(|(fixed, _)| *fixed == key) {
            if !built.iter().any(|built| built.eq_ignore_ascii_case(value.trim())) {
                return Err(
                    Error::unsupported(format!("'{key}' = '{value}'")).hint(format!("it can be '{}'", built[0]))
                );
            }
        } else if starts(&DIRECTORIES) {
            notice =
                Some(format!("the setting '{key}' has no effect: the server's --checkpoint-url says where they go"));
        } else if starts(&NO_EFFECT) {
            notice = Some(format!("the setting '{key}' has no effect: it tunes Flink's runtime"));
        } else if starts(&NOT_BUILT) {
            return Err(Error::unsupported(format!("the setting '{key}'")));
        } else if !FOR_DRIVERS.contains(&key.as_str()) {
            return Err(unknown(&key));
        }
        self.given.insert(key, value.to_owned());
        Ok(notice)
    }

    /// These settings as they would be had `key` never been set on top of `defaults`.
    pub fn without(&self, key: &str, defaults: &Settings) -> Result<Settings> {
        let (key, mut settings) = (canonical(key), defaults.clone());
        for (key, value) in self.given.iter().filter(|(given, _)| **given != key) {
            settings.set(key, value)?;
        }
        Ok(settings)
    }

    pub fn list(&self) -> OptionMap {
        let mut all: OptionMap = FIXED.iter().map(|(key, built)| ((*key).to_owned(), built[0].to_owned())).collect();
        all.extend(self.given.clone());
        all.extend(SETTINGS.iter().map(|setting| (setting.key.to_owned(), (setting.show)(self))));
        all
    }

    /// The rows of `pg_settings`: each name as PostgreSQL spells it, its value, and what it is for.
    pub fn for_postgres(&self) -> Vec<(String, String, &'static str)> {
        self.list().into_iter().map(|(key, value)| (key, value, "")).collect()
    }

    pub fn get(&self, key: &str) -> Result<String> {
        self.list().remove(&canonical(key)).ok_or_else(|| unknown(key))
    }
}

fn canonical(key: &str) -> String {
    match key.trim().to_lowercase() {
        postgres if postgres == "timezone" => "table.local-time-zone".to_owned(),
        old if old == "execution.savepoint.path" => SAVEPOINT.to_owned(),
        key => key,
    }
}

fn unknown(key: &str) -> Error {
    let known = SETTINGS.iter().map(|setting| setting.key).chain(FIXED.map(|(key, _)| key));
    Code::UndefinedObject.with(format!("unknown setting '{key}'")).suggest(key, known)
}

/// A zone's name, or Java's `GMT+08:00` in whole hours. The zone database names those with the opposite sign.
fn parse_zone(name: &str) -> Option<Tz> {
    match name.strip_prefix("GMT").and_then(|offset| offset.trim_end_matches(":00").parse::<i8>().ok()) {
        Some(hours) => format!("Etc/GMT{:+}", -i32::from(hours)).parse().ok(),
        None => chrono_tz::TZ_VARIANTS.into_iter().find(|zone| zone.name().eq_ignore_ascii_case(name)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_applied_noticed_or_refused() {
        let defaults = Settings::new(RuntimeMode::Automatic);
        let mut settings = defaults.clone();
        assert_eq!(settings.set("execution.runtime-mode", "BATCH").unwrap(), None);
        assert_eq!(settings.set("TimeZone", "GMT+08:00").unwrap(), None);
        assert_eq!(settings.set("execution.checkpointing.interval", "0 s").unwrap(), None);
        assert!(settings.set("table.exec.mini-batch.enabled", "true").unwrap().is_some());
        assert_eq!(settings.set("table.exec.sink.not-null-enforcer", "DROP").unwrap_err().code, Code::Unsupported);
        assert_eq!(settings.set("parallelism.default", "0").unwrap_err().code, Code::InvalidOption);
        assert!(settings.set("table.dml-synch", "true").unwrap_err().hint.as_ref().unwrap().contains("table.dml-sync"));

        let reset = settings.without("execution.runtime-mode", &defaults).unwrap();
        assert_eq!((settings.mode, reset.mode), (RuntimeMode::Batch, RuntimeMode::Automatic));
        assert_eq!(reset.zone, Tz::Etc__GMTMinus8);
    }
}
