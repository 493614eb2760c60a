//! Definitions as SQL again.

use super::ast::Ident;
use super::statement::{ColumnDefinition, ColumnKind, TableDefinition, ViewDefinition};
use super::tokens::query_text;

pub fn quoted_name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

fn quoted_text(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn names(names: &[Ident]) -> String {
    format!("({})", names.iter().map(|name| quoted_name(&name.value)).collect::<Vec<_>>().join(", "))
}

fn comment(comment: Option<&str>, lead: char) -> String {
    comment.map(|text| format!("{lead}COMMENT {}", quoted_text(text))).unwrap_or_default()
}

impl ColumnDefinition {
    fn to_sql(&self) -> String {
        let not_null = if self.not_null { " NOT NULL" } else { "" };
        let kind = match &self.kind {
            ColumnKind::Physical(of) => self.strict_type.clone().unwrap_or_else(|| of.to_string()) + not_null,
            ColumnKind::Metadata { of, key, is_virtual } => {
                format!(
                    "{of}{not_null} METADATA FROM {}{}",
                    quoted_text(key),
                    if *is_virtual { " VIRTUAL" } else { "" }
                )
            }
            ColumnKind::Computed(expr) => format!("AS {}", expr.text),
        };
        format!("{} {kind}{}", quoted_name(&self.name.value), comment(self.comment.as_deref(), ' '))
    }
}

impl TableDefinition {
    /// What follows the table's name.
    pub fn to_sql(&self) -> String {
        let mut elements: Vec<_> = self.columns.iter().map(ColumnDefinition::to_sql).collect();
        if let Some(watermark) = &self.watermark {
            elements.push(format!("WATERMARK FOR {} AS {}", quoted_name(&watermark.column.value), watermark.expr.text));
        }
        if !self.primary_key.is_empty() {
            elements.push(format!("PRIMARY KEY {} NOT ENFORCED", names(&self.primary_key)));
        }
        let mut sql = format!("(\n  {}\n){}", elements.join(",\n  "), comment(self.comment.as_deref(), '\n'));
        if !self.partitioned_by.is_empty() {
            sql += &format!("\nPARTITIONED BY {}", names(&self.partitioned_by));
        }
        if !self.options.is_empty() {
            let options =
                self.options.iter().map(|(key, value)| format!("{} = {}", quoted_text(key), quoted_text(value)));
            sql += &format!("\nWITH (\n  {}\n)", options.collect::<Vec<_>>().join(",\n  "));
        }
        sql
    }
}

impl ViewDefinition {
    /// What follows the view's name, without hints, which may hold secrets.
    pub fn to_sql(&self, primary_key: &[Ident]) -> String {
        let mut elements: Vec<_> = self.columns.iter().map(|name| quoted_name(&name.value)).collect();
        elements.extend((!primary_key.is_empty()).then(|| format!("PRIMARY KEY {} NOT ENFORCED", names(primary_key))));
        let elements = if elements.is_empty() { String::new() } else { format!(" ({})", elements.join(", ")) };
        format!("{elements}{} AS\n{}", comment(self.comment.as_deref(), ' '), query_text(&self.text))
    }
}
