//! The `jdbc` connector, for PostgreSQL.
//!
//! Rows travel both ways as JSON, which the `json` format reads and writes. So a value is only ever a parameter.

mod database;
mod lookup;
mod options;
mod read;
mod statements;
mod write;

use std::sync::Arc;

use rillway_udfs::Type;

use self::database::Database;
use self::lookup::CacheOptions;
#[cfg(test)]
pub use self::options::reference;
use self::options::{BATCHING, DRIVER, RETRIES, TABLE_NAME};
use super::{Connector, Layout, Sink, Source};
use crate::error::{Code, Result};
use crate::format::{self, Format, Site};
use crate::options::{OptionMap, Options};

#[derive(Debug)]
struct JdbcTable {
    database: Database,
    /// As SQL.
    name: String,
    layout: Layout,
    json: Arc<dyn Format>,
    cache: Option<CacheOptions>,
}

pub fn create(layout: &Layout, options: &Options) -> Result<Arc<dyn Connector>> {
    options.ignore([&DRIVER, &BATCHING, &RETRIES]);
    let is_simple = |of: &Type| !of.data_type().is_nested();
    let fits = |of: &Type| {
        if let Type::Array(element) = of { is_simple(element) && !is_bytes(element) } else { is_simple(of) }
    };
    if let Some((name, of)) = layout.columns.iter().find(|(_, of)| !fits(of)) {
        return Err(Code::InvalidDefinition.with(format!("a 'jdbc' table cannot hold the type {of} of column {name}")));
    }
    let plain_numbers = OptionMap::from([("json.encode.decimal-as-plain-number".to_owned(), "true".to_owned())]);
    Ok(Arc::new(JdbcTable {
        database: Database::read(options)?,
        name: statements::table_name(&options.require(&TABLE_NAME)?)?,
        layout: layout.clone(),
        json: format::create("json", &Options::new(&plain_numbers), &Site::default())?,
        cache: CacheOptions::read(options)?,
    }))
}

fn is_bytes(of: &Type) -> bool {
    matches!(of, Type::Binary(_) | Type::VarBinary(_))
}

impl JdbcTable {
    fn columns(&self, positions: &[usize]) -> Vec<(String, Type)> {
        positions.iter().map(|at| self.layout.columns[*at].clone()).collect()
    }
}

impl Connector for JdbcTable {
    fn source(self: Arc<Self>) -> Result<Option<Arc<dyn Source>>> {
        Ok(Some(Arc::new(read::JdbcSource(self))))
    }

    fn sink(self: Arc<Self>) -> Result<Arc<dyn Sink>> {
        Ok(Arc::new(write::JdbcSink(self)))
    }
}
