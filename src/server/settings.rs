//! A connection's settings: those it starts with, changes to them, and telling the client.

use pgwire::messages::startup::ParameterStatus;

use super::connection::Connection;
use super::login::Login;
use super::{Shared, access};
use crate::error::{Code, Error, Result};
use crate::settings::{DIALECT, OF_TRANSACTION, REPORTED, Settings, spelling};

/// The values of [`REPORTED`] that the client has been told.
#[derive(Default)]
pub struct Reported {
    values: [Option<String>; REPORTED.len()],
    is_stale: bool,
}

impl Connection {
    /// Applies the startup message. What it sets is what `RESET` goes back to.
    pub(super) fn start_settings(&mut self, login: &Login, id: i32, shared: &Shared) -> Result<()> {
        let mut settings = self.session.settings.clone();
        (settings.user, settings.connection) = (login.user.clone(), id);
        settings.query_memory = shared.limits.query_memory;
        let flag = |is_on| if is_on { "on" } else { "off" }.to_owned();
        settings.state("is_superuser", flag(!login.is_read_only));
        settings.state("ssl", flag(shared.tls.is_some()));
        settings.state("max_connections", shared.limits.connections.to_string());

        let mut given = login.parameters.clone();
        if given.remove("replication").is_some_and(|kind| !["false", "off", "no", "0"].contains(&kind.as_str())) {
            return Err(Error::unsupported("a replication connection"));
        }
        // BI tools can set nothing, and write PostgreSQL's SQL.
        let is_psql = given.get("application_name").is_some_and(|name| name == "psql");
        settings.set(DIALECT, if is_psql { "flink" } else { "postgres" })?;
        for (key, value) in options(&given.remove("options").unwrap_or_default())?.into_iter().chain(given) {
            let key = spelling(&key);
            let key = if OF_TRANSACTION.contains(&key.as_str()) { format!("default_{key}") } else { key };
            match settings.set(&key, &value) {
                // Clients take it from their locale, and go by what the server then reports.
                Err(_) if key == "client_encoding" => {
                    self.session.notices.extend([format!("the encoding is UTF8, and not {value}")]);
                }
                outcome => self.session.notices.extend(outcome?),
            }
        }
        self.check_settings(&settings)?;
        self.session.defaults = settings.clone();
        self.adopt(settings);
        Ok(())
    }

    fn check_settings(&self, settings: &Settings) -> Result<()> {
        if self.is_read_only { access::check_settings(settings, self.max_parallelism) } else { Ok(()) }
    }

    /// With no `value` it goes back to its default.
    pub(super) fn change_setting(&mut self, key: &str, value: Option<&str>, is_local: bool) -> Result<()> {
        let is_local = is_local || OF_TRANSACTION.contains(&spelling(key).as_str());
        self.edit_settings(is_local, |settings, defaults| match value {
            Some(value) => settings.set(key, value),
            None => settings.without(key, defaults).map(|reset| *settings = reset).map(|()| None),
        })
    }

    pub(super) fn reset_settings(&mut self) -> Result<()> {
        self.edit_settings(false, |settings, defaults| {
            let before = std::mem::replace(settings, defaults.clone());
            let modes = OF_TRANSACTION.into_iter().filter_map(|name| Some((name, before.changed(name)?)));
            modes.for_each(|(name, mode)| settings.state(name, mode.to_owned()));
            Ok(None)
        })
    }

    /// `edit` is also given the defaults, and may return a notice. A rollback undoes it, and if it `is_local` so does
    /// a commit.
    pub(super) fn edit_settings(
        &mut self,
        is_local: bool,
        edit: impl Fn(&mut Settings, &Settings) -> Result<Option<String>>,
    ) -> Result<()> {
        let mut changed = self.session.settings.clone();
        let notice = edit(&mut changed, &self.session.defaults)?;
        self.check_settings(&changed)?;
        self.transaction.initial.get_or_insert_with(|| self.session.settings.clone());
        match &mut self.transaction.lasting {
            lasting @ None if is_local => *lasting = Some(self.session.settings.clone()),
            Some(lasting) if !is_local => drop(edit(lasting, &self.session.defaults)?),
            _ => {}
        }
        self.session.notices.extend(notice);
        self.adopt(changed);
        Ok(())
    }

    pub(super) fn adopt(&mut self, settings: Settings) {
        let level = settings.changed("client_min_messages");
        self.wire.hides_warnings = level == Some("error");
        self.wire.hides_notices = self.wire.hides_warnings || level == Some("warning");
        (self.session.settings, self.reported.is_stale) = (settings, true);
    }

    pub(super) fn report_settings(&mut self) -> Result<()> {
        if std::mem::take(&mut self.reported.is_stale) {
            for (name, told) in REPORTED.iter().zip(&mut self.reported.values) {
                let value = self.session.settings.get(name)?;
                if told.as_ref() != Some(&value) {
                    self.wire.send(ParameterStatus::new((*name).to_owned(), told.insert(value).clone()))?;
                }
            }
        }
        Ok(())
    }
}

/// Reads `-c name=value --name=value`, in which a backslash takes the next character as it is.
fn options(text: &str) -> Result<Vec<(String, String)>> {
    let (mut words, mut word, mut characters) = (Vec::new(), String::new(), text.chars().chain([' ']));
    while let Some(character) = characters.next() {
        match character {
            '\\' => word.extend(characters.next()),
            space if space.is_ascii_whitespace() => words.push(std::mem::take(&mut word)),
            other => word.push(other),
        }
    }
    let (mut words, mut found) = (words.into_iter().chain([word]).filter(|word| !word.is_empty()), Vec::new());
    while let Some(word) = words.next() {
        let setting = match word.split_at_checked(2) {
            Some(("-c", "")) => words.next(),
            Some(("-c" | "--", setting)) => Some(setting.to_owned()),
            _ => None,
        };
        let invalid = || Code::Syntax.with(format!("invalid startup option {word}")).hint("write -c name=value");
        let (name, value) = setting.as_deref().and_then(|setting| setting.split_once('=')).ok_or_else(invalid)?;
        // Only Flink's names have dots, and dashes of their own.
        found.push((if name.contains('.') { name.to_owned() } else { name.replace('-', "_") }, value.to_owned()));
    }
    Ok(found)
}

#[test]
fn startup_options_are_read_as_postgres_reads_them() {
    let found = options(r" -c a=1\ 2  -cb=\\ --lock-timeout=3 -c table.sql-dialect=").unwrap();
    let found: Vec<_> = found.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
    assert_eq!(found, [("a", "1 2"), ("b", "\\"), ("lock_timeout", "3"), ("table.sql-dialect", "")]);
    assert!(["-c", "-c a", "a=1", "-é"].iter().all(|text| options(text).is_err()));
}
