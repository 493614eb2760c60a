//! A table: its columns, and the options that lead to its connector.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use rillway_udfs::Type;

use crate::connector::{self, Connector, Layout, MetadataKey};
use crate::error::{Code, Result};
use crate::options::OptionMap;
use crate::sql::ast::Ident;
use crate::sql::{self, ColumnDefinition, ColumnKind, Statement, TableDefinition, Watermark};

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
        let TableDefinition { text, mut columns, primary_key, watermark, partitioned_by, options, comment, .. } =
            definition;
        let invalid = |name: &Ident, message| Code::InvalidDefinition.with(message).at(sql::place(name.span.start));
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
        let positions = |names: &[Ident], what: &str| {
            let mut positions = Vec::new();
            for name in names {
                let found = sql::resolve(name, stored.iter().enumerate().map(|(at, (name, _))| (name.as_str(), at)));
                let found = found.filter(|at| !positions.contains(at));
                let message = || format!("{what} must name physical columns, each once: see {}", name.value);
                positions.push(found.ok_or_else(|| invalid(name, message()))?);
            }
            Result::<_>::Ok(positions)
        };
        let (key, partition_key) =
            (positions(&primary_key, "the primary key")?, positions(&partitioned_by, "PARTITIONED BY")?);
        for column in &mut columns {
            column.not_null |= key.iter().any(|at| stored[*at].0 == column.name.value);
        }
        let is_physical = |column: &&ColumnDefinition| matches!(column.kind, ColumnKind::Physical(_));
        let required = columns.iter().filter(is_physical).enumerate().filter(|(_, column)| column.not_null);
        let not_null = required.map(|(at, _)| at).collect();
        let layout = Layout {
            columns: stored,
            primary_key: (!key.is_empty()).then_some(key),
            partition_key,
            has_inner_not_null: columns.iter().any(|column| column.strict_type.is_some()),
            not_null,
        };
        Ok(Table { text, columns, watermark, layout, options, comment })
    }

    /// For a definition that no statement spells out. What is stored is read back here, so that it always can be.
    pub fn derived(mut definition: TableDefinition) -> Result<Table> {
        let options = std::mem::take(&mut definition.options);
        if definition.columns.is_empty() {
            return Table::new(definition);
        }
        let table = match sql::parse(&format!("CREATE TABLE derived {}", definition.to_sql())).map(|mut all| all.pop())
        {
            Ok(Some(Statement::CreateTable(create))) => Table::new(TableDefinition { options, ..create.definition }),
            Ok(_) => Err(Code::Internal.with("a table's definition is no table")),
            Err(error) => Err(error),
        };
        table.map_err(|error| error.without_place())
    }

    pub fn definition(&self) -> TableDefinition {
        let names = |positions: &[usize]| {
            positions.iter().map(|at| Ident::with_quote('`', &self.layout.columns[*at].0)).collect()
        };
        let mut watermark = self.watermark.clone();
        if let Some(Watermark { column, .. }) = &mut watermark {
            let declared = sql::resolve(column, self.columns.iter().map(|own| (own.name.value.as_str(), &own.name)));
            *column = declared.unwrap_or(column).clone();
        }
        TableDefinition {
            columns: self.columns.clone(),
            primary_key: names(self.layout.primary_key.as_deref().unwrap_or_default()),
            watermark,
            partitioned_by: names(&self.layout.partition_key),
            options: self.options.clone(),
            comment: self.comment.clone(),
            ..TableDefinition::default()
        }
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
