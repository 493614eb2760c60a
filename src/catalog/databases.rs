//! Databases, and the keys under which objects are kept.
//!
//! An object of the default database is kept under its name, and any other under `database.name`. A database is itself
//! an object, under `database.`, so that jobs copy it as they copy the rest.

use super::{Catalog, Found, Object, SYSTEM};
use crate::error::{Code, Result};
use crate::sql::ast::{Ident, ObjectName};
use crate::sql::{self, ObjectKind};

pub const DEFAULT_CATALOG: &str = "default_catalog";
pub const DEFAULT_DATABASE: &str = "default_database";

/// `None` is the default one.
pub type Database = Option<String>;

fn is_one_of(part: &Ident, names: &[&str]) -> bool {
    names.iter().any(|name| sql::resolve(part, [(*name, ())]).is_some())
}

/// The default database and its catalog go by Flink's names and by Postgres's.
pub(super) fn is_default(database: &Ident) -> bool {
    is_one_of(database, &[DEFAULT_DATABASE, "public"])
}

pub fn check_catalog(name: &Ident) -> Result<()> {
    match is_one_of(name, &[DEFAULT_CATALOG, "rillway"]) {
        true => Ok(()),
        false => Err(Code::UndefinedTable
            .with(format!("catalog \"{}\" does not exist", name.value))
            .hint(format!("the only catalog is {DEFAULT_CATALOG}"))
            .at(sql::place(name.span.start))),
    }
}

/// The parts of a name that has at most `length` after its catalog.
pub(super) fn parts(name: &ObjectName, length: usize) -> Result<Vec<&Ident>> {
    let mut parts: Vec<_> = name.0.iter().filter_map(|part| part.as_ident()).collect();
    if parts.len() == length + 1 {
        check_catalog(parts.remove(0))?;
    }
    match (1..=length).contains(&parts.len()) {
        true => Ok(parts),
        false => Err(Code::Syntax.with(format!("the name {name} has too many parts"))),
    }
}

pub fn is_system(database: &ObjectName) -> bool {
    matches!(parts(database, 1).as_deref(), Ok([name]) if is_one_of(name, &[SYSTEM]))
}

fn key(database: &Database, name: &str) -> String {
    database.as_ref().map_or_else(|| name.to_owned(), |database| format!("{database}.{name}"))
}

impl Catalog {
    /// The same catalog, in which a name without a database is found in this one.
    pub fn using(&self, database: &Database) -> Catalog {
        Catalog { current: database.clone(), ..self.clone() }
    }

    /// All but the default one.
    pub fn databases(&self) -> Vec<String> {
        let objects = self.permanent.read();
        let databases = objects.iter().filter(|(_, object)| object.kind() == ObjectKind::Database);
        databases.map(|(key, _)| key.trim_end_matches('.').to_owned()).collect()
    }

    pub fn database(&self, name: &ObjectName) -> Result<Database> {
        self.database_called(parts(name, 1)?[0])
    }

    fn database_called(&self, name: &Ident) -> Result<Database> {
        if is_default(name) {
            return Ok(None);
        }
        if is_one_of(name, &[SYSTEM]) {
            return Err(Code::WrongObjectType.with("the tables in sys can only be read"));
        }
        let all = self.databases();
        let missing = || super::not_found("database", name).suggest(&name.value, all.iter().map(String::as_str));
        Ok(Some(sql::resolve(name, all.iter().map(|own| (own.as_str(), own))).ok_or_else(missing)?.clone()))
    }

    /// The database as an object.
    pub fn database_entry(&self, database: &Database) -> Option<Found> {
        let name = format!("{}.", database.as_ref()?);
        let object = self.permanent.read().get(&name).filter(|object| matches!(object, Object::Database(_)))?.clone();
        Some(Found { name, is_temporary: false, object })
    }

    /// The key of the object that `name` names, or would name.
    pub fn key(&self, name: &ObjectName) -> Result<Ident> {
        let parts = parts(name, 2)?;
        let (local, database) = (parts[parts.len() - 1], parts[..parts.len() - 1].first());
        let database = database.map_or_else(|| Ok(self.current.clone()), |name| self.database_called(name))?;
        Ok(Ident { value: key(&database, &local.value), ..*local })
    }

    /// The key for a new object.
    pub fn new_key(&self, name: &ObjectName) -> Result<Ident> {
        let key = self.key(name)?;
        match (parts(name, 2)?.pop(), self.split(&key.value)) {
            (Some(local), (_, own)) if own == local.value && !own.is_empty() => Ok(key),
            _ => Err(Code::InvalidDefinition.with(format!(
                "cannot create {name}: its name is empty or starts with a database's, or its database is gone"
            ))),
        }
    }

    /// The key for a new database.
    pub fn new_database_key(&self, name: &ObjectName) -> Result<Ident> {
        let name = parts(name, 1)?[0];
        let key = format!("{}.", name.value);
        let is_taken = is_default(name) || is_one_of(name, &[SYSTEM, "pg_catalog", "information_schema"]);
        let would_take = |own: &String| own.starts_with(&key) && self.split(own).0.is_none();
        if is_taken {
            return Err(Code::DuplicateTable.with(format!("database \"{}\" already exists", name.value)));
        }
        if name.value.is_empty() || name.value.contains('.') || self.entries().keys().any(would_take) {
            return Err(Code::InvalidDefinition
                .with("a database's name must not be empty, hold a dot, or stand before a dot in a table's name"));
        }
        Ok(Ident { value: key, ..*name })
    }

    /// The database and the name that a key stands for.
    pub fn split<'a>(&self, key: &'a str) -> (Database, &'a str) {
        match key.split_once('.').map(|(database, name)| (Some(database.to_owned()), name)) {
            Some((database, name)) if self.database_entry(&database).is_some() => (database, name),
            _ => (None, key),
        }
    }

    /// A key as SQL that finds it from any database.
    pub fn full_name(&self, key: &str) -> String {
        let (database, name) = self.split(key);
        [DEFAULT_CATALOG, database.as_deref().unwrap_or(DEFAULT_DATABASE), name].map(sql::quoted_name).join(".")
    }
}
