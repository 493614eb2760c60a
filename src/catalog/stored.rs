//! An object as it is stored: as the SQL that made it, which every later release must read anyway.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Object, Table};
use crate::error::{Code, Result};
use crate::options::OptionMap;
use crate::sql::{self, Statement, TableDefinition, ViewDefinition};
use crate::view::{Views, dropped};

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredObject {
    pub name: String,
    pub is_temporary: bool,
    sql: String,
    /// A table's, which `ALTER TABLE` may have changed since.
    options: OptionMap,
    /// Of a materialized view, which a job that reads it shares and does not copy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    /// A view's [`ViewDefinition::database`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    database: Option<String>,
}

impl StoredObject {
    /// `None` for one of the server's own tables.
    pub fn of(name: &str, is_temporary: bool, object: &Object) -> Option<StoredObject> {
        let (sql, options, job) = match object {
            Object::Table(table) => (table.text.clone(), table.options.clone(), None),
            Object::View(view) => (view.text.clone(), OptionMap::new(), None),
            Object::Function(function) => (function.text.clone(), OptionMap::new(), None),
            Object::Materialized(view) => (String::new(), OptionMap::new(), Some(view.job.clone())),
            Object::Database(database) => (database.text.clone(), OptionMap::new(), None),
            Object::System(_) => return None,
        };
        let database = if let Object::View(view) = object { view.database.clone() } else { None };
        Some(StoredObject { name: name.to_owned(), is_temporary, sql, options, job, database })
    }

    pub fn revive(&self, views: &Views) -> Result<Object> {
        if let Some(job) = &self.job {
            return views.read().get(job).cloned().map(Object::Materialized).ok_or_else(|| dropped(&self.name));
        }
        match sql::parse(&self.sql).map_err(|error| error.without_place())?.pop() {
            Some(Statement::CreateTable(create)) => Ok(Object::Table(Arc::new(Table::new(TableDefinition {
                options: self.options.clone(),
                ..create.definition
            })?))),
            Some(Statement::CreateView(create)) => {
                Ok(Object::View(Arc::new(ViewDefinition { database: self.database.clone(), ..create.definition })))
            }
            Some(Statement::CreateDatabase(create)) => Ok(Object::Database(create.definition)),
            Some(Statement::CreateFunction(create)) => Ok(Object::Function(Arc::new(create.definition))),
            _ => Err(Code::Damaged.with(format!("what is stored of \"{}\" is no table, view or function", self.name))),
        }
    }
}

/// Leaves out the definition, which may hold secrets.
impl std::fmt::Debug for StoredObject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}
