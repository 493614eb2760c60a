//! `CREATE DATABASE`, `USE` and `DROP DATABASE`.

use super::Session;
use crate::catalog::{DEFAULT_DATABASE, Object};
use crate::error::{Code, Result};
use crate::sql::ast::{Ident, ObjectName};
use crate::sql::{Create, DatabaseDefinition};

impl Session {
    pub(super) async fn create_database(&mut self, create: Create<DatabaseDefinition>) -> Result<()> {
        match self.catalog.new_database_key(&create.name) {
            Err(taken) if create.if_not_exists && taken.code == Code::DuplicateTable => Ok(()),
            key => self.create(&key?, create, |_, database| Ok(Object::Database(database))).await.map(drop),
        }
    }

    pub(super) fn use_database(&mut self, name: &ObjectName) -> Result<()> {
        self.catalog.current = self.catalog.database(name)?;
        Ok(())
    }

    pub(super) async fn drop_database(&self, name: &ObjectName, cascade: bool) -> Result<()> {
        let database = self.catalog.database(name)?;
        let refused = |why: &str| {
            Code::InUse
                .with(format!("cannot drop database \"{}\", {why}", database.as_deref().unwrap_or(DEFAULT_DATABASE)))
        };
        let Some(own) = database.as_ref().filter(|_| database != self.catalog.current) else {
            return Err(refused("which is the default or the current one"));
        };
        for key in self.catalog.list().into_keys().filter(|key| self.catalog.split(key).0 == database) {
            let found = self.catalog.get_by_key(&Ident::with_quote('`', &key))?;
            match found.object {
                Object::Materialized(_) => {
                    return Err(refused(&format!("since it has the materialized view {key}")).hint("drop that first"));
                }
                _ if !cascade => {
                    return Err(refused(&format!("since it has {key}")).hint("CASCADE drops its tables and views too"));
                }
                _ => self.check_unused(&found, "drop")?,
            }
        }
        self.catalog.remove_database(own).await
    }
}
