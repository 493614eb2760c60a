//! `SHOW`, `DESCRIBE` and `EXPLAIN`.

use arrow::array::{RecordBatch, StringArray};
use arrow::compute::filter_record_batch;
use arrow::compute::kernels::comparison::{like, nlike};
use futures::StreamExt;
use rillway_udfs::function_names;

use super::{Rows, Session, system};
use crate::catalog::{DEFAULT_CATALOG, DEFAULT_DATABASE, Object, Table, function_entry, is_system};
use crate::error::{Code, Result};
use crate::options::hide_secrets;
use crate::sql::ast::ObjectName;
use crate::sql::{ColumnDefinition, ColumnKind, Listing, ObjectKind, Statement};

fn names<T: Into<String>>(heading: &str, names: impl IntoIterator<Item = T>) -> Result<Rows> {
    Rows::of_text(&[heading], names.into_iter().map(|name| vec![Some(name.into())]))
}

impl Session {
    pub(super) fn show(&self, listing: &Listing) -> Result<Rows> {
        match listing {
            Listing::Objects(ObjectKind::Table, Some(database)) if is_system(database) => {
                names("table name", self.catalog.system_names())
            }
            Listing::Objects(kind, database) => {
                let current = || Ok(self.catalog.current.clone());
                let database = database.as_ref().map_or_else(current, |name| self.catalog.database(name))?;
                let objects = self.catalog.list();
                let keys = objects.iter().filter(|(_, object)| [ObjectKind::Table, object.kind()].contains(kind));
                let own = keys.map(|(key, _)| self.catalog.split(key)).filter(|(own, _)| *own == database);
                names(&format!("{} name", kind.noun()), own.map(|(_, name)| name))
            }
            Listing::Databases => {
                names("database name", [vec![DEFAULT_DATABASE.into()], self.catalog.databases()].concat())
            }
            Listing::CurrentDatabase => {
                names("current database name", [self.catalog.current.as_deref().unwrap_or(DEFAULT_DATABASE)])
            }
            Listing::Catalogs => names("catalog name", [DEFAULT_CATALOG]),
            Listing::CurrentCatalog => names("current catalog name", [DEFAULT_CATALOG]),
            Listing::Like { listing, pattern, is_negated } => {
                let (Rows { columns, batches }, pattern) = (self.show(listing)?, StringArray::new_scalar(pattern));
                let matches = if *is_negated { nlike } else { like };
                let filter =
                    move |rows: RecordBatch| Ok(filter_record_batch(&rows, &matches(rows.column(0), &pattern)?)?);
                Ok(Rows { columns, batches: batches.map(move |rows| rows.and_then(&filter)).boxed() })
            }
            Listing::Definition(kind, name) => names("result", [self.definition(*kind, name)?]),
            Listing::Functions | Listing::UserFunctions => {
                let built_in =
                    function_names().into_iter().filter(|_| *listing == Listing::Functions).map(String::from);
                names("function name", built_in.chain(self.catalog.function_names()))
            }
            Listing::Jobs => Rows::of_columns(system::show_jobs(&self.jobs)),
            Listing::Settings => Rows::of_text(
                &["key", "value"],
                self.settings.list().into_iter().map(|(key, value)| vec![Some(key), Some(value)]),
            ),
            Listing::Setting(key) if key.eq_ignore_ascii_case("all") => {
                let row = |(name, value, about): (_, _, &str)| vec![Some(name), Some(value), Some(about.to_owned())];
                Rows::of_text(&["name", "setting", "description"], self.settings.for_postgres().into_iter().map(row))
            }
            Listing::Setting(key) => {
                Rows::of_text(&[&crate::settings::spelling(key)], [vec![Some(self.settings.get(key)?)]])
            }
        }
    }

    /// A statement that would make the object again, but for its secrets.
    fn definition(&self, kind: ObjectKind, name: &ObjectName) -> Result<String> {
        let key = if kind == ObjectKind::Function { function_entry(name)? } else { self.catalog.key(name)? };
        let found = self.catalog.get_by_key(&key)?;
        let body = match &found.object {
            Object::Table(table) if kind == ObjectKind::Table => {
                let mut definition = table.definition();
                hide_secrets(&mut definition.options);
                format!(" {}", definition.to_sql())
            }
            Object::View(view) if kind == ObjectKind::View => view.to_sql(&[]),
            Object::Materialized(own) if kind == ObjectKind::MaterializedView => {
                // Only a hint can hold a secret.
                if !own.definition.view.text.contains("/*+") {
                    return Ok(own.definition.view.text.clone());
                }
                own.definition.view.to_sql(&own.definition.primary_key)
            }
            Object::Function(function) => return Ok(function.text.clone()),
            _ => return Err(Code::WrongObjectType.with(format!("{name} is not a {}", kind.noun()))),
        };
        let temporary = if found.is_temporary { "TEMPORARY " } else { "" };
        Ok(format!("CREATE {temporary}{} {}{body}", kind.noun().to_uppercase(), self.catalog.full_name(&found.name)))
    }

    pub(super) async fn describe_object(&self, name: &ObjectName) -> Result<Rows> {
        let object = self.catalog.get(name)?.object;
        let described = object.clone();
        let columns =
            self.plan(move |planner| planner.describe(&described).map_err(|error| error.without_place())).await?;
        let rows = columns.into_iter().enumerate().map(|(index, (name, of))| {
            let declared = match &object {
                Object::Table(table) => declaration(table, &table.columns[index]),
                Object::Materialized(view) => [Some(true.to_string()), key_of(&view.key_names(), &name), None, None],
                _ => [Some(true.to_string()), None, None, None],
            };
            [Some(name), Some(of.to_string())].into_iter().chain(declared).collect()
        });
        Rows::of_text(&["name", "type", "null", "key", "extras", "watermark"], rows)
    }

    pub(super) async fn explain(&self, statement: Statement) -> Result<Rows> {
        let lines = self.plan(move |planner| match statement {
            Statement::Select(select) => Ok(planner.select(&select)?.plan.explain()),
            Statement::Insert(inserts) => {
                let mut lines = Vec::new();
                for insert in inserts {
                    let (plan, target) = planner.for_next_statement().insert(&insert)?;
                    lines.push(format!("Insert into {}", target.name));
                    lines.extend(plan.explain().into_iter().map(|line| format!("  {line}")));
                }
                Ok(lines)
            }
            _ => Err(Code::Syntax.with("only a query or an INSERT can be explained")),
        });
        Rows::of_text(&["QUERY PLAN"], lines.await?.into_iter().map(|line| vec![Some(line)]))
    }
}

/// Whether a column takes NULL, and its key, extras and watermark.
fn declaration(table: &Table, column: &ColumnDefinition) -> [Option<String>; 4] {
    let key: Vec<_> = table.layout.primary_key.iter().flatten().map(|at| table.layout.columns[*at].0.clone()).collect();
    let name = column.name.value.as_str();
    let extras = match &column.kind {
        ColumnKind::Physical(_) => None,
        ColumnKind::Metadata { key, is_virtual, .. } => {
            Some(format!("METADATA FROM '{key}'{}", if *is_virtual { " VIRTUAL" } else { "" }))
        }
        ColumnKind::Computed(expr) => Some(format!("AS {}", expr.text)),
    };
    let watermark = table.watermark.as_ref().filter(|watermark| watermark.column.value.eq_ignore_ascii_case(name));
    [
        Some((!column.not_null).to_string()),
        key_of(&key, name),
        extras,
        watermark.map(|watermark| watermark.expr.text.clone()),
    ]
}

fn key_of(key: &[String], column: &str) -> Option<String> {
    key.iter().any(|name| name == column).then(|| format!("PRI({})", key.join(", ")))
}
