//! The tables' names and columns, which are those of PostgreSQL 15.
//!
//! Each is a paragraph in a file beside this one: its name, its OID, and its columns as `name[:type][=default]`. The
//! type is text unless given. The default is NULL if it is `?`, and unless given, zero or false for a type that has that.

use std::sync::{Arc, LazyLock};

use arrow::array::RecordBatch;
use rillway_udfs::postgres::{Special, from_postgres_text};
use rillway_udfs::{Dialect, Type};

use crate::error::Result;
use crate::sql::parse_type;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Schema {
    Catalog,
    Information,
    Public,
    /// With its OID.
    Database(String, u32),
}

impl Schema {
    /// One of PostgreSQL's own two.
    pub fn named(name: &str) -> Option<Schema> {
        [Schema::Catalog, Schema::Information].into_iter().find(|schema| schema.name() == name)
    }

    pub fn name(&self) -> &str {
        match self {
            Schema::Catalog => "pg_catalog",
            Schema::Information => "information_schema",
            Schema::Public => "public",
            Schema::Database(name, _) => name,
        }
    }

    pub fn oid(&self) -> u32 {
        match self {
            Schema::Catalog => 11,
            Schema::Information => 13000,
            Schema::Public => 2200,
            Schema::Database(_, oid) => *oid,
        }
    }

    pub fn holds_users_objects(&self) -> bool {
        matches!(self, Schema::Public | Schema::Database(..))
    }

    /// Whether a name is found in it without a schema.
    pub fn is_searched(&self) -> bool {
        matches!(self, Schema::Public | Schema::Catalog)
    }
}

pub struct Table {
    pub schema: Schema,
    pub name: &'static str,
    pub oid: u32,
    pub columns: Vec<Column>,
}

pub struct Column {
    pub name: &'static str,
    pub of: Type,
    default: Option<&'static str>,
}

/// The cells that are not their column's default, in PostgreSQL's text form.
pub type Row = Vec<(&'static str, Option<String>)>;

/// `row!(name: value, ...)`, where a value that may be NULL is an `Option`.
macro_rules! row {
    ($($column:ident: $value:expr),* $(,)?) => {
        vec![$((stringify!($column), $crate::plan::pg_catalog::tables::Cell::text(&$value))),*]
    };
}
pub(super) use row;

pub trait Cell {
    fn text(&self) -> Option<String>;
}

macro_rules! cells {
    ($($of:ty),*) => {
        $(impl Cell for $of {
            fn text(&self) -> Option<String> {
                Some(self.to_string())
            }
        })*
    };
}
cells!(&str, String, char, bool, u8, i32, u32, usize);

impl<T: Cell> Cell for Option<T> {
    fn text(&self) -> Option<String> {
        self.as_ref()?.text()
    }
}

pub static ALL: LazyLock<Vec<Table>> = LazyLock::new(|| {
    let files = [
        (Schema::Catalog, include_str!("pg_catalog.txt")),
        (Schema::Information, include_str!("information_schema.txt")),
    ];
    let tables = files
        .into_iter()
        .flat_map(|(schema, text)| text.split("\n\n").map(move |table| Table::read(schema.clone(), table)));
    tables.collect::<Option<_>>().expect("the tables are well formed")
});

pub fn find(schema: &Schema, name: &str) -> Option<&'static Table> {
    // Most names are a user's, and need not wait for the files to be read.
    (*schema != Schema::Catalog || name.starts_with("pg_")).then_some(())?;
    ALL.iter().find(|table| table.schema == *schema && table.name == name)
}

impl Table {
    fn read(schema: Schema, text: &'static str) -> Option<Table> {
        let mut words = text.split_whitespace();
        let (name, oid) = (words.next()?, words.next()?.parse().ok()?);
        Some(Table { schema, name, oid, columns: words.map(Column::read).collect::<Option<_>>()? })
    }

    pub fn batch(&self, rows: &[Row]) -> Result<RecordBatch> {
        debug_assert!(rows.iter().flatten().all(|(name, _)| self.columns.iter().any(|column| column.name == *name)));
        let values = |column: &Column| {
            let given = |row: &Row| row.iter().position(|(name, _)| *name == column.name);
            let cells = rows.iter().map(|row| given(row).map_or(column.default, |at| row[at].1.as_deref()));
            from_postgres_text(cells.collect(), &column.of)
        };
        let fields: Vec<_> = self.columns.iter().map(|column| column.of.field(column.name)).collect();
        let columns = self.columns.iter().map(values).collect::<Result<_, _>>()?;
        Ok(RecordBatch::try_new(Arc::new(arrow::datatypes::Schema::new(fields)), columns)?)
    }
}

impl Column {
    fn read(text: &'static str) -> Option<Column> {
        let (text, default) = text.split_once('=').map_or((text, None), |(text, default)| (text, Some(default)));
        let (name, of) = text.split_once(':').unwrap_or((text, "text"));
        let of = parse_type(&format!("\"{of}\""), Dialect::Postgres).ok()?;
        let zero = match &of {
            Type::Postgres(Special::Char) => Some(""),
            Type::Postgres(special) => (special.plain() == Some(Type::BigInt)).then_some("0"),
            _ => (of.is_number() || of == Type::Boolean).then_some("0"),
        };
        Some(Column { name, of, default: default.or(zero).filter(|default| *default != "?") })
    }
}
