//! `INSERT INTO`: binds a query's columns to a table's, by position.

use std::sync::Arc;

use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, ident, lit};
use datafusion::scalar::ScalarValue;
use rillway_udfs::{Type, is_assignable};

use super::Planner;
use crate::catalog::{Found, Object, Table};
use crate::change::Changes;
use crate::connector::{Connector, ExactlyOnce, GiveUp, Sink, Writer, Writers};
use crate::error::{Code, Result};
use crate::sql::ast::{Ident, Spanned};
use crate::sql::{self, ColumnDefinition, ColumnKind, Insert};

/// A table to be written. Its rows hold the stored columns, and then the metadata.
pub struct Target {
    pub name: String,
    /// Of the statement that writes it.
    pub digest: String,
    pub sink: Arc<dyn Sink>,
    pub primary_key: Option<Vec<usize>>,
    metadata: Vec<String>,
    /// The NOT NULL columns, with their names.
    required: Vec<(usize, String)>,
}

/// A column that an `INSERT` fills.
struct Slot<'a> {
    column: &'a ColumnDefinition,
    declared: &'a Type,
    /// For metadata, its key and the type that the connector takes.
    metadata: Option<(String, Type)>,
}

impl Planner {
    pub(super) fn bind_insert(&self, insert: &Insert) -> Result<(LogicalPlan, Target)> {
        let query = self.with_parameters(&insert.parameters).query(&insert.query)?;
        self.bind_to_table(insert, query).map_err(|error| error.at(sql::place(insert.table.span().start)))
    }

    fn bind_to_table(&self, insert: &Insert, query: LogicalPlan) -> Result<(LogicalPlan, Target)> {
        let Found { name, object: Object::Table(table), .. } = self.find(&insert.table)? else {
            return Err(Code::WrongObjectType.with(format!("{} can only be read", insert.table)));
        };
        let (connector, _) = table.connector(&insert.options)?;
        let slots = slots(&table, connector.as_ref())?;
        let sink = connector.sink()?;
        let order = fill_order(&slots, &insert.columns)?;
        let given = query.schema().columns();
        if given.len() != order.len() {
            let names: Vec<_> = order.iter().map(|slot| slots[*slot].column.name.value.as_str()).collect();
            let message =
                format!("the query gives {} columns, but the INSERT into {name} needs {}", given.len(), order.len());
            return Err(Code::InvalidQuery
                .with(message)
                .detail(format!("by position, they are: {}", names.join(", "))));
        }
        let mut values = vec![lit(ScalarValue::Null); slots.len()];
        order.into_iter().zip(given).for_each(|(slot, column)| values[slot] = Expr::Column(column));
        let mut filled: Vec<_> = slots.iter().zip(values).collect();
        filled.sort_by_key(|(slot, _)| slot.metadata.is_some());

        let binder = self.binder(query.schema());
        let (mut exprs, mut metadata, mut required) = (Vec::new(), Vec::new(), Vec::new());
        for (slot, value) in filled {
            let (column, from) = (&slot.column.name.value, binder.type_of(&value)?);
            if !is_assignable(&from, slot.declared) {
                let error = Code::TypeMismatch
                    .with(format!("column {column} is {}, but the query gives it {from}", slot.declared));
                return Err(error.hint("columns are bound by position, not by name; to convert a value, use CAST"));
            }
            // A cast to a value's own type does nothing, though a source may have given it any length.
            let value = match slot.declared {
                Type::Char(_) | Type::VarChar(_) if self.settings.fits_lengths => binder.cast(value, &Type::STRING)?,
                Type::Binary(_) | Type::VarBinary(_) if self.settings.fits_lengths => {
                    binder.cast(value, &Type::BYTES)?
                }
                _ => value,
            };
            let mut value = binder.cast(value, slot.declared)?;
            if let Some((key, of)) = &slot.metadata {
                value = binder.cast(value, of)?;
                metadata.push(key.clone());
            }
            if slot.column.not_null {
                required.push((exprs.len(), column.clone()));
            }
            exprs.push(if sink.takes_text() { binder.cast(value, &Type::STRING)? } else { value }.alias(column));
        }
        let mut plan = LogicalPlanBuilder::from(query.clone()).project(exprs)?;
        for (_, column) in required.iter().filter(|_| self.settings.drops_null_rows) {
            plan = plan.filter(ident(column).is_not_null())?;
        }
        let target = Target {
            name,
            digest: insert.digest(),
            sink,
            primary_key: table.layout.primary_key.clone(),
            metadata,
            required,
        };
        Ok((plan.build()?, target))
    }
}

fn slots<'a>(table: &'a Table, connector: &dyn Connector) -> Result<Vec<Slot<'a>>> {
    let keys = table.metadata(connector)?;
    let mut slots = Vec::new();
    for column in &table.columns {
        let key = keys.iter().find(|(of, _)| of.name == column.name).map(|(_, key)| key);
        match (&column.kind, key) {
            (ColumnKind::Physical(declared), _) => slots.push(Slot { column, declared, metadata: None }),
            (ColumnKind::Metadata { of, is_virtual: false, .. }, Some(key)) if key.writable => {
                slots.push(Slot { column, declared: of, metadata: Some((key.key.clone(), key.of.clone())) });
            }
            (ColumnKind::Metadata { key, is_virtual: false, .. }, _) => {
                let error = Code::InvalidDefinition.with(format!("the metadata '{key}' cannot be written"));
                return Err(error.hint(format!("declare the column {} as VIRTUAL", column.name.value)));
            }
            _ => {}
        }
    }
    Ok(slots)
}

/// The slot that each of the query's columns fills.
fn fill_order(slots: &[Slot], listed: &[Ident]) -> Result<Vec<usize>> {
    if listed.is_empty() {
        return Ok((0..slots.len()).collect());
    }
    let names = || slots.iter().map(|slot| slot.column.name.value.as_str());
    let mut order = Vec::new();
    for name in listed {
        let error = match sql::resolve(name, names().zip(0..)) {
            Some(slot) if order.contains(&slot) => {
                Code::InvalidQuery.with(format!("column {} is listed twice", name.value))
            }
            Some(slot) => {
                order.push(slot);
                continue;
            }
            None => Code::UndefinedColumn
                .with(format!("there is no column {} to write", name.value))
                .suggest(&name.value, names()),
        };
        return Err(error.at(sql::place(name.span.start)));
    }
    Ok(order)
}

impl Target {
    /// One that no table describes.
    pub fn unchecked(name: &str, sink: Arc<dyn Sink>) -> Self {
        Target {
            name: name.to_owned(),
            digest: String::new(),
            sink,
            primary_key: None,
            metadata: Vec::new(),
            required: Vec::new(),
        }
    }

    /// It may wait on the network.
    pub fn open(&self, writers: usize) -> Result<Writers> {
        self.sink.open(&self.metadata, writers).map(|writers| self.enforce(writers))
    }

    /// `sink` is this target's own.
    pub fn open_staged(&self, sink: &dyn ExactlyOnce, stages: Writers) -> Result<Writers> {
        sink.open_staged(&self.metadata, stages).map(|writers| self.enforce(writers))
    }

    fn enforce(&self, writers: Writers) -> Writers {
        let enforce =
            |inner| Box::new(NotNull { inner, table: self.name.clone(), required: self.required.clone() }) as _;
        writers.into_iter().map(enforce).collect()
    }
}

/// Refuses a NULL for a NOT NULL column.
struct NotNull {
    inner: Box<dyn Writer>,
    table: String,
    required: Vec<(usize, String)>,
}

impl Writer for NotNull {
    fn write(&mut self, changes: &Changes, give_up: GiveUp) -> Result<()> {
        match self.required.iter().find(|(column, _)| changes.rows.column(*column).null_count() > 0) {
            Some((_, column)) => Err(Code::NotNullViolation
                .with(format!("column {column} of table {} is NOT NULL, but the query gave it a NULL", self.table))
                .hint("filter such rows out, or give them a value with COALESCE")),
            None => self.inner.write(changes, give_up),
        }
    }

    fn advance(&mut self, watermark: i64) {
        self.inner.advance(watermark);
    }

    fn check(&mut self) -> Result<()> {
        self.inner.check()
    }

    fn flush(&mut self, give_up: GiveUp) -> Result<()> {
        self.inner.flush(give_up)
    }
}
