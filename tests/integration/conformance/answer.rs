//! What the server answers to a script.

use serde_json::Value;
use tokio_postgres::error::DbError;
use tokio_postgres::{Column, SimpleQueryMessage};

use super::wire;
use crate::support::{Client, describe};

pub type Row = Vec<Value>;

/// The last statement's result, or the sink's messages, which have no types.
#[derive(Debug, Default)]
pub struct Answer {
    pub types: Vec<String>,
    pub rows: Vec<Row>,
}

#[derive(Debug)]
pub enum Failure {
    /// The server refused a statement.
    Refused(Box<DbError>),
    /// Anything else, which no case expects.
    Broken(String),
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        error.as_db_error().map_or_else(|| Self::Broken(describe(&error)), |error| Self::Refused(error.clone().into()))
    }
}

/// Runs `statements` up to the first error. If the result is a `changelog`, the answer is the table that it leaves.
pub async fn ask(client: &Client, statements: &[String], changelog: bool) -> Result<Answer, Failure> {
    let Some((last, earlier)) = statements.split_last() else { return Ok(Answer::default()) };
    for statement in earlier {
        client.batch_execute(statement).await?;
    }
    let messages = client.simple_query(last).await?;
    let Some(SimpleQueryMessage::RowDescription(names)) = messages.first() else { return Ok(Answer::default()) };

    // tokio-postgres shows types only for a prepared statement.
    let prepared = client.prepare(last).await;
    let prepared = prepared.map_err(|error| Failure::Broken(format!("cannot be prepared: {}", describe(&error))))?;
    let columns = prepared.columns();
    if !columns.iter().map(Column::name).eq(names.iter().map(|column| column.name())) {
        return Err(Failure::Broken(format!("has the columns {names:?}, but {columns:?} when it is prepared")));
    }
    table(columns, &messages, changelog).map_err(Failure::Broken)
}

fn table(mut columns: &[Column], messages: &[SimpleQueryMessage], changelog: bool) -> Result<Answer, String> {
    let mut rows = Vec::new();
    for message in messages {
        if let SimpleQueryMessage::Row(row) = message {
            let values = columns.iter().enumerate().map(|(index, column)| wire::decode(row.get(index), column.type_()));
            rows.push(values.collect::<Result<Row, _>>()?);
        }
    }
    if changelog {
        if columns.first().map(Column::name) != Some("op") {
            return Err("the first column of a changelog must be op".to_owned());
        }
        (columns, rows) = (&columns[1..], fold(rows)?);
    }
    Ok(Answer { types: columns.iter().map(|column| wire::type_name(column.type_())).collect(), rows })
}

fn fold(changes: Vec<Row>) -> Result<Vec<Row>, String> {
    let mut rows = Vec::new();
    for mut row in changes {
        let op = row.remove(0);
        match op.as_str() {
            Some("+I" | "+U") => rows.push(row),
            Some("-U" | "-D") => match rows.iter().position(|added| *added == row) {
                Some(index) => _ = rows.remove(index),
                None => return Err(format!("{op} retracts {}, which is not in the result", Value::from(row))),
            },
            _ => return Err(format!("{op} is no kind of change")),
        }
    }
    Ok(rows)
}

#[test]
fn a_changelog_may_retract_only_what_it_added() {
    let change = |op: &str, value: i32| vec![op.into(), value.into()];
    assert_eq!(fold(vec![change("+I", 1), change("-U", 1), change("+U", 2)]), Ok(vec![vec![2.into()]]));
    assert!(fold(vec![change("+I", 1), change("-D", 2)]).is_err());
}
