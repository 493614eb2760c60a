//! `SHOW`, `DESCRIBE` and `EXPLAIN`.

use rillway_udfs::function_names;

use super::{Rows, Session, system};
use crate::catalog::{Object, Table};
use crate::error::{Code, Result};
use crate::sql::ast::ObjectName;
use crate::sql::{ColumnDefinition, ColumnKind, Listing, ObjectKind, Statement};

impl Session {
    pub(super) fn show(&self, listing: &Listing) -> Result<Rows> {
        let names = |only: Option<ObjectKind>| {
            let objects = self.catalog.list().into_iter();
            objects
                .filter(move |(_, object)| only.is_none_or(|kind| object.kind() == kind))
                .map(|(name, _)| vec![Some(name)])
        };
        match listing {
            Listing::Tables => Rows::of_text(&["table name"], names(None)),
            Listing::Views => Rows::of_text(&["view name"], names(Some(ObjectKind::View))),
            Listing::MaterializedViews => {
                Rows::of_text(&["materialized view name"], names(Some(ObjectKind::MaterializedView)))
            }
            Listing::Definition(name) => match self.catalog.get(name)?.object {
                Object::Materialized(view) => {
                    Rows::of_text(&["result"], [vec![Some(view.definition.view.text.clone())]])
                }
                _ => Err(Code::WrongObjectType.with(format!("{name} is not a materialized view"))),
            },
            Listing::SystemTables => {
                Rows::of_text(&["table name"], self.catalog.system_names().map(|name| vec![Some(name.to_owned())]))
            }
            Listing::Functions | Listing::UserFunctions => {
                let built_in =
                    function_names().into_iter().filter(|_| *listing == Listing::Functions).map(String::from);
                Rows::of_text(
                    &["function name"],
                    built_in.chain(self.catalog.function_names()).map(|name| vec![Some(name)]),
                )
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
