//! Flink's settings: those that are built, and what becomes of the others.

use std::time::Duration;

use rillway_udfs::Dialect;

use super::value::flink_zone;
use super::{RuntimeMode, Settings};
use crate::error::Result;
use crate::options::{invalid_value, parse_choice, parse_value};
use crate::state::key_group::KEY_GROUPS;

pub struct Setting {
    pub key: &'static str,
    pub show: fn(&Settings) -> String,
    /// Takes the key and the value.
    pub set: fn(&mut Settings, &str, &str) -> Result<()>,
}

const MODES: [(&str, RuntimeMode); 3] =
    [("automatic", RuntimeMode::Automatic), ("streaming", RuntimeMode::Streaming), ("batch", RuntimeMode::Batch)];

const DIALECTS: [(&str, Dialect); 3] =
    [("flink", Dialect::Flink), ("default", Dialect::Flink), ("postgres", Dialect::Postgres)];

pub const PARALLELISM: &str = "parallelism.default";
pub const SAVEPOINT: &str = "execution.state-recovery.path";
pub const DIALECT: &str = "table.sql-dialect";
pub const ZONE: &str = "table.local-time-zone";

/// They say how a job is started, and not how it runs.
pub const OF_SESSION: [&str; 5] = ["execution.runtime-mode", SAVEPOINT, "pipeline.name", "table.dml-sync", DIALECT];

pub const SETTINGS: &[Setting] = &[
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
        key: "table.exec.sink.not-null-enforcer",
        show: |settings| if settings.drops_null_rows { "DROP" } else { "ERROR" }.to_owned(),
        set: |settings, key, value| {
            parse_choice(key, value, &[("ERROR", false), ("DROP", true)]).map(|drops| settings.drops_null_rows = drops)
        },
    },
    Setting {
        key: "table.exec.sink.type-length-enforcer",
        show: |settings| if settings.fits_lengths { "TRIM_PAD" } else { "IGNORE" }.to_owned(),
        set: |settings, key, value| {
            parse_choice(key, value, &[("IGNORE", false), ("TRIM_PAD", true)]).map(|fits| settings.fits_lengths = fits)
        },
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
        key: ZONE,
        show: |settings| settings.zone.to_string(),
        set: |settings, key, value| {
            let expected = || invalid_value(key, value, "a zone such as 'Europe/Paris', 'UTC' or 'GMT+08:00'");
            settings.zone = flink_zone(value.trim()).ok_or_else(expected)?;
            Ok(())
        },
    },
    Setting {
        key: DIALECT,
        show: |settings| format!("{:?}", settings.dialect).to_lowercase(),
        set: |settings, key, value| parse_choice(key, value, &DIALECTS).map(|dialect| settings.dialect = dialect),
    },
];

/// Settings of which only some values are built. The first is the default.
pub const FIXED: [(&str, &[&str]); 2] =
    [("table.dynamic-table-options.enabled", &["true"]), ("table.exec.legacy-cast-behaviour", &["DISABLED"])];

/// The starts of keys that cannot change a result here.
pub const NO_EFFECT: [&str; 17] = [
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
pub const DIRECTORIES: [&str; 4] = [
    "execution.checkpointing.dir",
    "execution.checkpointing.savepoint-dir",
    "state.checkpoints.",
    "state.savepoints.dir",
];

pub const NOT_BUILT: [&str; 4] = ["execution.savepoint.", "execution.state-recovery.", "pipeline.jars", "table.exec."];
