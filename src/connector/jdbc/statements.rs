//! The pieces of SQL by which rows become JSON and back. In them the table is `t`, and the rows that are sent are `r`.

use regex::Regex;
use rillway_udfs::Type;
use tokio_postgres::Client;

use super::{JdbcTable, is_bytes};
use crate::error::Result;
use crate::options::invalid_value;

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Flink does not quote a name, so PostgreSQL folds it.
pub fn name(name: &str) -> String {
    quoted(&if name.chars().all(|own| own.is_alphanumeric() || own == '_') {
        name.to_ascii_lowercase()
    } else {
        name.to_owned()
    })
}

/// A name, or a schema's and a name. Either may have quotes.
pub fn table_name(given: &str) -> Result<String> {
    let part = r#"("(?:[^"]|"")+"|[^."]+)"#;
    let parts = Regex::new(&format!(r"^(?:{part}\.)?{part}$")).ok().and_then(|pattern| pattern.captures(given));
    let parts = parts.ok_or_else(|| invalid_value("table-name", given, "a name, or schema.name"))?;
    let spelled = |part: &str| if part.starts_with('"') { part.to_owned() } else { name(part) };
    Ok(Vec::from_iter(parts.iter().skip(1).flatten().map(|part| spelled(part.as_str()))).join("."))
}

pub fn list(items: impl Iterator<Item = String>, separator: &str) -> String {
    Vec::from_iter(items).join(separator)
}

/// These columns of a row of `t`, as the text of a JSON object.
pub fn object(columns: &[(String, Type)]) -> String {
    let member = |(own, of): &(String, Type)| {
        let value = match (format!("t.{}", name(own)), of) {
            (column, _) if is_bytes(of) => format!("encode({column}, 'base64')"),
            (column, Type::Char(_) | Type::VarChar(_)) => format!("{column}::text"),
            (column, Type::Date) => format!("{column}::date"),
            (column, Type::Timestamp(_)) => format!("{column}::timestamp"),
            (column, Type::TimestampLtz(_)) => format!("{column}::timestamptz"),
            (column, _) => column,
        };
        format!("{value} AS {}", quoted(own))
    };
    format!("(SELECT row_to_json(members.*)::text FROM (SELECT {}) AS members)", list(columns.iter().map(member), ", "))
}

/// Rows that are sent in a parameter, as a JSON array.
pub struct Sent {
    /// For a FROM clause. The column `$n` counts the rows from 1.
    pub relation: String,
    /// Each column's name in the table, and its value in the type that it has there.
    pub values: Vec<(String, String)>,
}

impl Sent {
    pub fn new(table: &JdbcTable, client: &Client, columns: &[(String, Type)], parameter: usize) -> Result<Sent> {
        let names = list(columns.iter().map(|(own, _)| name(own)), ", ");
        let described = table.database.wait(client.prepare(&format!("SELECT {names} FROM {}", table.name)))?;
        let (mut declared, mut values) = (Vec::new(), Vec::new());
        for ((own, of), column) in columns.iter().zip(described.columns()) {
            let (sent, there) =
                (quoted(own), format!("{}.{}", quoted(column.type_().schema()), quoted(column.type_().name())));
            declared.push(format!("{sent} {}", if let Type::Array(_) = of { &there } else { "text" }));
            values.push((
                name(own),
                if is_bytes(of) { format!("decode(r.{sent}, 'base64')") } else { format!("r.{sent}::{there}") },
            ));
        }
        let names = list(columns.iter().map(|(own, _)| quoted(own)), ", ");
        let rows = format!("json_to_recordset(${parameter}::text::json) AS ({})", declared.join(", "));
        Ok(Sent { relation: format!("ROWS FROM ({rows}) WITH ORDINALITY AS r ({names}, \"$n\")"), values })
    }

    /// The condition that `t` has these values.
    pub fn equality(&self) -> String {
        list(self.values.iter().map(|(name, value)| format!("t.{name} = {value}")), " AND ")
    }
}

/// The parameter that holds these objects.
pub fn array<'a>(objects: impl Iterator<Item = &'a [u8]>) -> String {
    format!("[{}]", String::from_utf8_lossy(&Vec::from_iter(objects).join(&b',')))
}
