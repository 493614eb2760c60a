//! Finds the column that a name means.

use datafusion::common::{Column, TableReference};
use datafusion::logical_expr::Expr;
use rillway_udfs::{Binder, Type};

use super::joins::MERGED;
use super::names::{folded, shown};
use crate::error::{Code, Result};
use crate::sql::ast::Ident;
use crate::sql::matching;

const SCHEMAS: [&str; 3] = ["public", "pg_catalog", "information_schema"];

/// The spellings of a name's start that DataFusion is asked to read, each with how many parts it takes. Only
/// DataFusion knows the columns of outer queries, and it matches them exactly.
pub fn spellings(names: &[Ident], folds: bool) -> Vec<(Vec<Ident>, usize)> {
    let mut all = Vec::new();
    for range in [1..3, 0..2, 0..1] {
        let is_table = range.start == 0 || SCHEMAS.iter().any(|schema| names[0].value.eq_ignore_ascii_case(schema));
        let Some(written) = names.get(range.clone()).filter(|_| is_table) else { continue };
        let with_folded = |count| {
            written.iter().enumerate().map(|(at, name)| if at < count { folded(name) } else { name.clone() }).collect()
        };
        all.extend((0..=if folds { written.len() } else { 0 }).map(|count| (with_folded(count), range.end)));
    }
    all.dedup();
    all
}

/// The column that `names` starts with, and how many of the names that takes. `readings` are of its [`spellings`].
pub fn resolve(names: &[Ident], readings: Vec<Expr>, prefers_input: bool, binder: &Binder) -> Result<(Expr, usize)> {
    let schema = binder.schema;
    for (reading, (_, used)) in readings.into_iter().zip(spellings(names, binder.is_postgres())) {
        match reading {
            Expr::OuterReferenceColumn(..) => return Ok((reading, used)),
            Expr::Column(local) if schema.has_column(&local) => break,
            _ => {}
        }
    }
    let in_table = |table| matching(table, schema.iter().filter_map(|column| Some((column.0?.table(), column))));
    // The column's name comes after a table's, first, or after a database's and a catalog's too.
    for at in [1, 0, 2, 3].into_iter().filter(|at| *at < names.len()) {
        let candidates = at.checked_sub(1).map_or_else(|| schema.iter().collect(), |table| in_table(&names[table]));
        let mut found = matching(&names[at], candidates.into_iter().map(|column| (shown(column.1.name()), column)));
        // In ORDER BY, a name from the select list, which has no table, hides an input column, or is hidden by it.
        if found.iter().any(|(table, _)| table.is_some() == prefers_input) {
            found.retain(|(table, _)| table.is_some() == prefers_input);
        }
        if binder.is_postgres() && !prefers_input && found.iter().all(|(table, _)| table.is_none()) {
            found.truncate(1);
        }
        let is_merged = |table: &Option<&TableReference>| table.is_some_and(|table| table.table() == MERGED);
        if found.iter().any(|(table, _)| is_merged(table)) {
            found.retain(|(table, _)| is_merged(table));
        }
        match found[..] {
            [] => {}
            [column] => return Ok((Expr::from(column), at + 1)),
            _ => {
                let error = Code::AmbiguousColumn.with(format!("column \"{}\" is ambiguous", names[at].value));
                let choices: Vec<_> = found.into_iter().map(|column| Column::from(column).flat_name()).collect();
                let choices: Vec<_> = choices.iter().map(|choice| shown(choice)).collect();
                return Err(error.hint(format!("write one of: {}", choices.join(", "))));
            }
        }
    }
    // A table's name stands for its row, and that of a function with one result for that result.
    match &in_table(&names[0])[..] {
        _ if names.len() > 1 => {}
        [only] if only.1.name() == "value" => return Ok((Expr::from(*only), 1)),
        columns @ [_, ..] if binder.is_postgres() => {
            let fields = columns.iter().map(|(_, field)| Ok((shown(field.name()).to_owned(), Type::of(field)?)));
            let row = binder.call("ROW", columns.iter().copied().map(Expr::from).collect())?;
            return Ok((binder.cast(row, &Type::Row(fields.collect::<Result<_>>()?))?, 1));
        }
        _ => {}
    }
    let parts: Vec<_> = names.iter().map(|name| name.value.as_str()).collect();
    let error = Code::UndefinedColumn.with(format!("column \"{}\" does not exist", parts.join(".")));
    Err(error.suggest(parts[parts.len() - 1], schema.fields().iter().map(|field| shown(field.name()))))
}
