//! Which of a table's columns a message's key and value hold, and in what formats.

use std::sync::Arc;

use rillway_udfs::Type;

use super::options::*;
use super::topics::Topics;
use crate::connector::{Changelog, Layout};
use crate::error::{Code, Result};
use crate::format::{self, Format, Site};
use crate::options::Options;

#[derive(Debug)]
pub struct MessageLayout {
    pub key: Option<Part>,
    pub value: Part,
    pub table: Layout,
    /// Whether an absent value deletes its key's row.
    pub tombstones_delete: bool,
}

#[derive(Debug)]
pub struct Part {
    pub format: Arc<dyn Format>,
    /// Where the table has each of `fields`.
    pub columns: Vec<usize>,
    /// As the message names them.
    pub fields: Vec<(String, Type)>,
}

impl Part {
    fn new(format: Arc<dyn Format>, layout: &Layout, columns: Vec<usize>, prefix: &str) -> Result<Part> {
        let field = |column: &usize| {
            let (name, of) = &layout.columns[*column];
            let missing = || Code::InvalidOption.with(format!("the key column {name} must start with '{prefix}'"));
            Ok((name.strip_prefix(prefix).ok_or_else(missing)?.to_owned(), of.clone()))
        };
        let fields: Vec<_> = columns.iter().map(field).collect::<Result<_>>()?;
        format.check(&fields)?;
        Ok(Part { format, columns, fields })
    }

    /// Where this part has the table's column number `column`.
    pub fn position(&self, column: usize) -> Option<usize> {
        self.columns.iter().position(|own| *own == column)
    }
}

impl MessageLayout {
    pub fn plain(layout: &Layout, options: &Options, topics: &Topics) -> Result<Self> {
        let [of_key, of_value] = sites(layout, &options.get(&KEY_PREFIX)?.unwrap_or_default(), topics);
        let value = match (options.get(&FORMAT)?, options.get(&VALUE_FORMAT)?) {
            (Some(name), None) => format::create(&name, options, &of_value)?,
            (None, Some(name)) => format::create(&name, &options.under("value."), &of_value)?,
            (Some(_), Some(_)) => return Err(Code::InvalidOption.with("set 'format' or 'value.format', not both")),
            (None, None) => return Err(options.missing(&FORMAT)),
        };
        if layout.primary_key.is_some() && !value.is_changelog() {
            let error = Code::InvalidDefinition.with("a topic that only appends cannot have a primary key");
            return Err(error.hint("use the connector 'upsert-kafka', or a changelog format such as 'debezium-json'"));
        }
        let column = |name: &String| {
            layout.columns.iter().position(|(column, _)| column == name).ok_or_else(|| {
                let error = Code::InvalidOption.with(format!("'key.fields' names {name}, which is no physical column"));
                error.hint("semicolons separate the names")
            })
        };
        let key = match (options.get(&KEY_FORMAT)?, options.get(&KEY_FIELDS)?) {
            (None, None) => None,
            (Some(format), Some(names)) => Some((
                append_format(&format, "key.", options, &of_key)?,
                names.iter().map(column).collect::<Result<_>>()?,
            )),
            (Some(_), None) => return Err(options.missing(&KEY_FIELDS)),
            (None, Some(_)) => return Err(options.missing(&KEY_FORMAT)),
        };
        Self::new(layout, options, key, value)
    }

    pub fn upsert(layout: &Layout, options: &Options, topics: &Topics) -> Result<Self> {
        let [of_key, of_value] = sites(layout, &options.get(&KEY_PREFIX)?.unwrap_or_default(), topics);
        let Some(primary_key) = layout.primary_key.clone() else {
            let error = Code::InvalidDefinition.with("an 'upsert-kafka' table needs a primary key");
            return Err(error.hint("PRIMARY KEY (...) NOT ENFORCED names the columns of the message's key"));
        };
        let key = append_format(&options.require(&KEY_FORMAT)?, "key.", options, &of_key)?;
        let value = append_format(&options.require(&VALUE_FORMAT)?, "value.", options, &of_value)?;
        Ok(MessageLayout { tombstones_delete: true, ..Self::new(layout, options, Some((key, primary_key)), value)? })
    }

    fn new(
        layout: &Layout,
        options: &Options,
        key: Option<(Arc<dyn Format>, Vec<usize>)>,
        value: Arc<dyn Format>,
    ) -> Result<Self> {
        let (prefix, except_key) = (&options.get(&KEY_PREFIX)?.unwrap_or_default(), options.require(&VALUE_LACKS_KEY)?);
        if !prefix.is_empty() && !except_key {
            return Err(Code::InvalidOption.with("'key.fields-prefix' needs 'value.fields-include' = 'EXCEPT_KEY'"));
        }
        let key = key.map(|(format, columns)| Part::new(format, layout, columns, prefix)).transpose()?;
        let only_in_key = |column: &usize| except_key && key.as_ref().is_some_and(|key| key.columns.contains(column));
        let width = layout.columns.len();
        let value = Part::new(value, layout, (0..width).filter(|column| !only_in_key(column)).collect(), "")?;
        Ok(MessageLayout { key, value, table: layout.clone(), tombstones_delete: false })
    }

    pub fn refers_back(&self) -> bool {
        self.table.primary_key.is_some() && self.value.format.refers_back()
    }

    pub fn changelog(&self) -> Changelog {
        match (&self.table.primary_key, self.value.format.is_changelog()) {
            (Some(_), _) => Changelog::Upsert,
            (None, true) => Changelog::Retract,
            (None, false) => Changelog::Append,
        }
    }
}

/// For the key, and for the value.
fn sites(layout: &Layout, key_prefix: &str, topics: &Topics) -> [Site; 2] {
    [("key", key_prefix), ("value", "")].map(|(part, prefix)| {
        let required = layout.not_null.iter().filter_map(|column| layout.columns[*column].0.strip_prefix(prefix));
        Site {
            required: required.map(String::from).collect(),
            has_inner_not_null: layout.has_inner_not_null,
            subject: topics.only().map(|topic| format!("{topic}-{part}")),
            is_file: false,
        }
    })
}

fn append_format(name: &str, prefix: &str, options: &Options, site: &Site) -> Result<Arc<dyn Format>> {
    let format = format::create(name, &options.under(prefix), site)?;
    if format.is_changelog() {
        return Err(
            Code::InvalidOption.with(format!("'{prefix}format' must hold plain rows here, but '{name}' holds changes"))
        );
    }
    Ok(format)
}
