//! A table's definition from another's: by `LIKE`, by `ALTER TABLE`, and from the columns of a query.

use rillway_udfs::Type;

use crate::error::{Code, Error, Result};
use crate::sql::ast::Ident;
use crate::sql::{
    self, Alteration, ColumnDefinition, ColumnKind, ColumnPosition, Elements, Feature, Like, Merge, TableDefinition,
};

fn invalid(message: String) -> Error {
    Code::InvalidDefinition.with(message)
}

fn position(table: &TableDefinition, name: &Ident) -> Result<usize> {
    let names = || table.columns.iter().map(|column| column.name.value.as_str());
    sql::resolve(name, names().zip(0..)).ok_or_else(|| {
        let error = Code::UndefinedColumn.with(format!("column \"{}\" does not exist", name.value));
        error.suggest(&name.value, names()).at(sql::place(name.span.start))
    })
}

fn feature_of(column: &ColumnDefinition) -> Option<Feature> {
    match column.kind {
        ColumnKind::Physical(_) => None,
        ColumnKind::Metadata { .. } => Some(Feature::Metadata),
        ColumnKind::Computed(_) => Some(Feature::Generated),
    }
}

impl Like {
    fn strategy(&self, feature: Feature) -> Merge {
        self.strategies[feature as usize]
    }

    /// The part that the new table gets, where it may have its `own` and may have one from `base`.
    fn merge<T>(&self, feature: Feature, what: &str, base: Option<T>, own: Option<T>) -> Result<Option<T>> {
        match (self.strategy(feature), base, own) {
            (Merge::Including, Some(_), Some(_)) => {
                let verb = if matches!(feature, Feature::Constraints | Feature::Partitions) {
                    "EXCLUDING"
                } else {
                    "OVERWRITING"
                };
                let clause = format!("{verb} {}", format!("{feature:?}").to_uppercase());
                Err(invalid(format!("{} already has {what}", self.table))
                    .hint(format!("to replace it, add ({clause})")))
            }
            (Merge::Excluding, _, own) => Ok(own),
            (_, base, own) => Ok(own.or(base)),
        }
    }

    pub fn apply(&self, mut base: TableDefinition, own: TableDefinition) -> Result<TableDefinition> {
        base.columns
            .retain(|column| feature_of(column).is_none_or(|feature| self.strategy(feature) != Merge::Excluding));
        for column in own.columns {
            let same = base.columns.iter_mut().find(|old| old.name.value == column.name.value);
            match same.and_then(|old| Some((feature_of(old).filter(|_| feature_of(&column).is_some())?, old))) {
                Some((feature, old)) => {
                    self.merge(feature, &format!("the column {}", column.name.value), Some(()), Some(()))?;
                    *old = column;
                }
                // A physical column that is declared twice is refused with the table.
                None => base.columns.push(column),
            }
        }
        base.options.retain(|_, _| self.strategy(Feature::Options) != Merge::Excluding);
        for (key, value) in own.options {
            self.merge(
                Feature::Options,
                &format!("the option '{key}'"),
                base.options.insert(key, value).map(drop),
                Some(()),
            )?;
        }
        let names = |feature, what, base: Vec<Ident>, own: Vec<Ident>| {
            let [base, own] = [base, own].map(|names| Some(names).filter(|names| !names.is_empty()));
            self.merge(feature, what, base, own).map(Option::unwrap_or_default)
        };
        Ok(TableDefinition {
            primary_key: names(Feature::Constraints, "a primary key", base.primary_key, own.primary_key)?,
            partitioned_by: names(Feature::Partitions, "partitions", base.partitioned_by, own.partitioned_by)?,
            watermark: self.merge(Feature::Watermarks, "a watermark", base.watermark, own.watermark)?,
            comment: own.comment,
            ..base
        })
    }
}

impl TableDefinition {
    /// Adds a query's columns after those that only the table declares. A column of both keeps its declaration.
    pub fn take_columns(&mut self, columns: &[(String, Type)]) -> Result<()> {
        for (name, of) in columns {
            let column = match self.columns.iter().position(|column| column.name.value == *name) {
                Some(declared) => self.columns.remove(declared),
                None if *of == Type::Null || matches!(of, Type::IntervalMonths | Type::IntervalMillis) => {
                    return Err(invalid(format!("a table cannot have the type {of} of column {name}")).hint("CAST it"));
                }
                None => {
                    let (name, kind) = (Ident::with_quote('`', name), ColumnKind::Physical(of.clone()));
                    ColumnDefinition { name, kind, not_null: false, strict_type: None, comment: None }
                }
            };
            self.columns.push(column);
        }
        Ok(())
    }

    /// Whatever then names a column that is gone is refused with the table.
    pub fn alter(&mut self, change: Alteration) -> Result<()> {
        let lacks = |what: &str| invalid(format!("the table has no {what}"));
        match change {
            Alteration::Set(options) => self.options.extend(options),
            Alteration::Reset(keys) => self.options.retain(|key, _| !keys.contains(key)),
            Alteration::Rename(_) => {}
            Alteration::RenameColumn(old, new) => {
                let at = position(self, &old)?;
                let old = std::mem::replace(&mut self.columns[at].name, new.clone());
                let keys = self.primary_key.iter_mut().chain(&mut self.partitioned_by);
                keys.filter(|name| name.value == old.value).for_each(|name| *name = new.clone());
            }
            Alteration::Add(elements) => self.take_elements(elements, false)?,
            Alteration::Modify(elements) => self.take_elements(elements, true)?,
            Alteration::DropColumns(names) => {
                for name in names {
                    self.columns.remove(position(self, &name)?);
                }
            }
            Alteration::DropPrimaryKey if self.primary_key.is_empty() => return Err(lacks("primary key")),
            Alteration::DropPrimaryKey => self.primary_key.clear(),
            Alteration::DropWatermark => self.watermark.take().map(drop).ok_or_else(|| lacks("watermark"))?,
        }
        Ok(())
    }

    fn take_elements(&mut self, Elements { table, positions }: Elements, replaces: bool) -> Result<()> {
        let check = |what: &str, is_there: bool| match (is_there, replaces) {
            (true, false) => Err(invalid(format!("the table already has a {what}")).hint("MODIFY changes it")),
            (false, true) => Err(invalid(format!("the table has no {what}")).hint("ADD gives it one")),
            _ => Ok(()),
        };
        for (column, wanted) in table.columns.into_iter().zip(positions) {
            let old = replaces.then(|| position(self, &column.name)).transpose()?;
            let comment = old.and_then(|old| self.columns.remove(old).comment);
            let at = match wanted {
                Some(ColumnPosition::First) => 0,
                Some(ColumnPosition::After(name)) => position(self, &name)? + 1,
                None => old.unwrap_or(self.columns.len()),
            };
            self.columns.insert(at, ColumnDefinition { comment: column.comment.or(comment), ..column });
        }
        if !table.primary_key.is_empty() {
            check("primary key", !std::mem::replace(&mut self.primary_key, table.primary_key).is_empty())?;
        }
        table.watermark.map_or(Ok(()), |watermark| check("watermark", self.watermark.replace(watermark).is_some()))
    }
}
