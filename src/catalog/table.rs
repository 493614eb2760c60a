//! A table: its columns, and the options that lead to its connector.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use rillway_udfs::Type;

use crate::connector::{self, Connector, Layout, MetadataKey};
use crate::error::{Code, Result};
use crate::options::OptionMap;
use crate::sql::{self, ColumnDefinition, ColumnKind, TableDefinition, Watermark};

#[derive(Clone)]
pub struct Table {
    /// The statement that made it.
    pub text: String,
    pub columns: Vec<ColumnDefinition>,
    pub watermark: Option<Watermark>,
    pub layout: Layout,
    pub options: OptionMap,
    pub comment: Option<String>,
}

impl Table {
    pub fn new(definition: TableDefinition) -> Result<Table> {
        let TableDefinition { text, mut columns, primary_key, watermark, options, comment } = definition;
        let invalid =
            |name: &sql::ast::Ident, message| Code::InvalidDefinition.with(message).at(sql::place(name.span.start));
        let mut names = HashSet::new();
        if let Some(repeated) = columns.iter().map(|column| &column.name).find(|name| !names.insert(&name.value)) {
            return Err(invalid(repeated, format!("the column {} is declared twice", repeated.value)));
        }
        // Flink keeps an event time's milliseconds, whatever its type says.
        let time = watermark.as_ref().and_then(|own| {
            sql::resolve(&own.column, columns.iter().map(|column| column.name.value.as_str()).zip(0..))
        });
        if let Some(ColumnKind::Physical(of) | ColumnKind::Metadata { of, .. }) =
            time.map(|at: usize| &mut columns[at].kind)
            && let Type::Timestamp(digits @ ..3) | Type::TimestampLtz(digits @ ..3) = of
        {
            *digits = 3;
        }
        let physical = |column: &ColumnDefinition| match &column.kind {
            ColumnKind::Physical(of) => Some((column.name.value.clone(), of.clone())),
            _ => None,
        };
        let stored: Vec<_> = columns.iter().filter_map(physical).collect();
        if columns.is_empty() {
            return Err(Code::InvalidDefinition.with("a table needs at least one column"));
        }
        let mut key = Vec::new();
        for name in &primary_key {
            let found = sql::resolve(name, stored.iter().enumerate().map(|(at, (name, _))| (name.as_str(), at)));
            let found = found.filter(|at| !key.contains(at));
            let message = || format!("the primary key must name physical columns, each once: see {}", name.value);
            key.push(found.ok_or_else(|| invalid(name, message()))?);
        }
        for column in &mut columns {
            column.not_null |= key.iter().any(|at| stored[*at].0 == column.name.value);
        }
        let is_physical = |column: &&ColumnDefinition| matches!(column.kind, ColumnKind::Physical(_));
        let required = columns.iter().filter(is_physical).enumerate().filter(|(_, column)| column.not_null);
        let not_null = required.map(|(at, _)| at).collect();
        let layout = Layout { columns: stored, primary_key: (!key.is_empty()).then_some(key), not_null };
        Ok(Table { text, columns, watermark, layout, options, comment })
    }

    /// The connector, with `hints` laid over the table's options, and notices about options that have no effect.
    pub fn connector(&self, hints: &OptionMap) -> Result<(Arc<dyn Connector>, Vec<String>)> {
        let mut options = self.options.clone();
        options.extend(hints.clone());
        connector::create(&self.layout, &options)
    }

    /// Each metadata column, with what `connector` says of its key.
    pub fn metadata(&self, connector: &dyn Connector) -> Result<Vec<(&ColumnDefinition, MetadataKey)>> {
        let known = connector.metadata();
        let keys = self.columns.iter().filter_map(|column| match &column.kind {
            ColumnKind::Metadata { key, .. } => Some((column, key)),
            _ => None,
        });
        keys.map(|(column, key)| match known.iter().find(|known| known.key == *key) {
            Some(found) => Ok((column, found.clone())),
            None => {
                let error = Code::InvalidDefinition
                    .with(format!("unknown metadata key '{key}' in column {}", column.name.value));
                let names: Vec<_> = known.iter().map(|known| known.key.as_str()).collect();
                Err(error
                    .hint(format!("this table's keys are: {}", names.join(", ")))
                    .at(sql::place(column.name.span.start)))
            }
        })
        .collect()
    }
}

/// Leaves out the options, which may hold secrets.
impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table").field("layout", &self.layout).finish_non_exhaustive()
    }
}
