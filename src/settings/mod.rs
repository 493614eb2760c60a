//! A session's settings, as `SET 'key' = 'value'` changes them.

mod flink;
mod postgres;
mod value;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use chrono_tz::Tz;
pub use flink::{DIALECT, PARALLELISM, SAVEPOINT};
use flink::{DIRECTORIES, FIXED, NO_EFFECT, NOT_BUILT, OF_SESSION, SETTINGS, ZONE};
pub use postgres::{DEFERRABLE, ISOLATION, OF_TRANSACTION, READ_ONLY, REPORTED};
use postgres::{TIME_ZONE, VARIABLES, Variable};
use rillway_udfs::Dialect;
pub use value::read_flag;

use crate::error::{Code, Error, Result};
use crate::options::OptionMap;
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
    /// Whether a sink drops a row with a NULL in a NOT NULL column, and does not fail.
    pub drops_null_rows: bool,
    /// Whether a sink cuts and pads text and bytes to their columns' lengths.
    pub fits_lengths: bool,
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
    /// Flink's, as the user wrote them.
    given: Arc<OptionMap>,
    /// Those of PostgreSQL's that have been set, as `SHOW` spells them.
    variables: Arc<BTreeMap<&'static str, String>>,
}

/// Any key under some prefixes is taken, so they need a bound.
const MAX_GIVEN: usize = 1000;
const MAX_SETTING_BYTES: usize = 16 << 10;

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
            drops_null_rows: false,
            fits_lengths: false,
            checkpoint_interval: Some(Duration::from_secs(1)),
            state_ttl: Duration::ZERO,
            idle_timeout: Duration::ZERO,
            savepoint: None,
            dialect: Dialect::Flink,
            query_memory: None,
            user: "rillway".to_owned(),
            connection: 0,
            given: Arc::default(),
            variables: Arc::default(),
        }
    }

    /// Those that were set and bear on how a job runs.
    pub fn of_job(&self) -> OptionMap {
        let bears = |key: &str| SETTINGS.iter().any(|setting| setting.key == key) && !OF_SESSION.contains(&key);
        (*self.given).clone().into_iter().filter(|(key, _)| bears(key)).collect()
    }

    /// Returns a notice if the setting has no effect.
    pub fn set(&mut self, key: &str, value: &str) -> Result<Option<String>> {
        if key.len() + value.len() > MAX_SETTING_BYTES {
            return Err(Code::LimitExceeded.with(format!("a setting can have at most {MAX_SETTING_BYTES} bytes")));
        }
        let key = canonical(key);
        if let Some(variable) = postgres::find(&key) {
            let value = variable.kind.read(variable.name, value, &self.user)?;
            if variable.name == TIME_ZONE {
                return self.set(ZONE, &value);
            }
            let is_promised = variable.name.ends_with(ISOLATION) && !value.starts_with("read");
            let notice =
                is_promised.then(|| format!("even at {value}, each statement reads the data as of its own start"));
            self.state(variable.name, value);
            return Ok(notice);
        }
        if self.given.len() >= MAX_GIVEN && !self.given.contains_key(&key) {
            return Err(Code::LimitExceeded.with(format!("a session can set at most {MAX_GIVEN} settings")));
        }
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
        } else {
            return Err(unknown(&key));
        }
        Arc::make_mut(&mut self.given).insert(key, value.to_owned());
        Ok(notice)
    }

    /// Gives one of PostgreSQL's settings a value that is not checked, as only the server may.
    pub fn state(&mut self, name: &'static str, value: String) {
        Arc::make_mut(&mut self.variables).insert(name, value);
    }

    /// These settings as they would be had `key` never been set on top of `defaults`.
    pub fn without(&self, key: &str, defaults: &Settings) -> Result<Settings> {
        let key = match postgres::find(&canonical(key)) {
            Some(variable) if variable.name == TIME_ZONE => ZONE.to_owned(),
            Some(variable) => {
                let mut settings = self.clone();
                return settings.set(variable.name, defaults.value(variable)).map(|_| settings);
            }
            None if key.contains('.') => canonical(key),
            None => return Err(unknown(key)),
        };
        let mut settings = Settings { variables: self.variables.clone(), ..defaults.clone() };
        for (key, value) in self.given.iter().filter(|(given, _)| **given != key) {
            settings.set(key, value)?;
        }
        Ok(settings)
    }

    /// Flink's.
    pub fn list(&self) -> OptionMap {
        let mut all: OptionMap = FIXED.iter().map(|(key, built)| ((*key).to_owned(), built[0].to_owned())).collect();
        all.extend((*self.given).clone());
        all.extend(SETTINGS.iter().map(|setting| (setting.key.to_owned(), (setting.show)(self))));
        all
    }

    /// The rows of `pg_settings`: each name as PostgreSQL spells it, its value, and what it is for.
    pub fn for_postgres(&self) -> Vec<(String, String, &'static str)> {
        let own = VARIABLES.iter().map(|one| (one.name.to_owned(), self.value(one).to_owned(), one.about));
        let flinks = self.list().into_iter().map(|(key, value)| (key, value, "One of Flink's settings."));
        let mut all: Vec<_> = own.chain(flinks).collect();
        all.sort_by_cached_key(|(name, ..)| name.to_lowercase());
        all
    }

    /// A setting of either kind, by its name in any letter case.
    pub fn get(&self, key: &str) -> Result<String> {
        match postgres::find(key.trim()) {
            Some(variable) => Ok(self.value(variable).to_owned()),
            None => self.list().remove(&canonical(key)).ok_or_else(|| unknown(key)),
        }
    }

    /// One of PostgreSQL's, by its exact name, if it has been set.
    pub fn changed(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    /// One of PostgreSQL's timeouts, unless it is off.
    pub fn timeout(&self, name: &str) -> Option<Duration> {
        self.changed(name).and_then(value::timeout).filter(|timeout| !timeout.is_zero())
    }

    fn value(&self, variable: &Variable) -> &str {
        let own = self.changed(variable.name);
        match variable.name {
            TIME_ZONE => self.zone.name(),
            "session_authorization" => &self.user,
            name if OF_TRANSACTION.contains(&name) => {
                own.or_else(|| self.changed(&format!("default_{name}"))).unwrap_or(variable.default)
            }
            _ => own.unwrap_or(variable.default),
        }
    }
}

/// A setting's name as it heads a column, and as it is compared.
pub fn spelling(key: &str) -> String {
    postgres::find(key.trim()).map_or_else(|| canonical(key), |variable| variable.name.to_owned())
}

fn canonical(key: &str) -> String {
    match key.trim().to_lowercase() {
        old if old == "execution.savepoint.path" => SAVEPOINT.to_owned(),
        key => key,
    }
}

fn unknown(key: &str) -> Error {
    let flinks = SETTINGS.iter().map(|setting| setting.key).chain(FIXED.map(|(key, _)| key));
    let known = flinks.chain(VARIABLES.iter().map(|variable| variable.name));
    Code::UndefinedObject.with(format!("unknown setting '{key}'")).suggest(&key[..key.floor_char_boundary(200)], known)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_applied_noticed_or_refused() {
        let defaults = Settings::new(RuntimeMode::Automatic);
        let mut settings = defaults.clone();
        assert_eq!(settings.set("execution.runtime-mode", "BATCH").unwrap(), None);
        assert_eq!(settings.set("table.local-time-zone", "GMT+08:00").unwrap(), None);
        assert_eq!(settings.set("execution.checkpointing.interval", "0 s").unwrap(), None);
        assert!(settings.set("table.exec.mini-batch.enabled", "true").unwrap().is_some());
        assert_eq!(settings.set("table.exec.legacy-cast-behaviour", "ENABLED").unwrap_err().code, Code::Unsupported);
        assert_eq!(settings.set("parallelism.default", "0").unwrap_err().code, Code::InvalidOption);
        assert!(settings.set("table.dml-synch", "true").unwrap_err().hint.as_ref().unwrap().contains("table.dml-sync"));

        let reset = settings.without("execution.runtime-mode", &defaults).unwrap();
        assert_eq!((settings.mode, reset.mode), (RuntimeMode::Batch, RuntimeMode::Automatic));
        assert_eq!(reset.zone, Tz::Etc__GMTMinus8);
    }

    #[test]
    fn postgres_settings_show_as_postgres_spells_them() {
        let defaults = Settings::new(RuntimeMode::Automatic);
        let cases = [
            ("STATEMENT_TIMEOUT", "120000", "2min"),
            ("statement_timeout", "1.5 s", "1500ms"),
            ("client_encoding", "'utf-8'", "UTF8"),
            ("datestyle", "iso", "ISO, MDY"),
            ("jit", "TRUE", "on"),
            ("application_name", "é\n", "???"),
            ("timezone", "asia/tokyo", "Asia/Tokyo"),
            ("timezone", "8", "Etc/GMT-8"),
            ("timezone", "GMT-08:00", "Etc/GMT-8"),
        ];
        for (key, value, shown) in cases {
            let mut settings = defaults.clone();
            settings.set(key, value).unwrap();
            assert_eq!(settings.get(key).unwrap(), shown);
            assert_eq!(settings.without(key, &defaults).unwrap().for_postgres(), defaults.for_postgres());
        }
        let refusals = [
            ("server_version", "9", "55P02"),
            ("statement_timeout", "-1", "22023"),
            ("DateStyle", "German", "0A000"),
            ("role", "other", "42501"),
            ("nothing", "1", "42704"),
        ];
        for (key, value, sqlstate) in refusals {
            assert_eq!(defaults.clone().set(key, value).unwrap_err().code.sqlstate(), sqlstate);
        }
    }
}
