//! Writes each batch in one statement: as upserts and deletes by the primary key, or without one as inserts.

use std::sync::Arc;

use hashbrown::HashMap;
use tokio_postgres::{Client, Statement};

use super::JdbcTable;
use super::statements::{Sent, array, list};
use crate::change::Changes;
use crate::connector::{GiveUp, Sink, Writer, Writers};
use crate::error::Result;
use crate::format::Encoder;

#[derive(Debug)]
pub struct JdbcSink(pub Arc<JdbcTable>);

impl Sink for JdbcSink {
    fn takes_updates(&self) -> bool {
        self.0.layout.primary_key.is_some()
    }

    fn open(&self, _: &[String], writers: usize) -> Result<Writers> {
        (0..writers).map(|_| Ok(Box::new(JdbcWriter::new(&self.0)?) as _)).collect()
    }
}

struct JdbcWriter {
    table: Arc<JdbcTable>,
    client: Client,
    /// It takes the rows to add, and under a primary key the keys to delete.
    statement: Statement,
    rows: Box<dyn Encoder>,
    keys: Box<dyn Encoder>,
}

impl JdbcWriter {
    fn new(table: &Arc<JdbcTable>) -> Result<Self> {
        let (client, name) = (table.database.connect(true)?, &table.name);
        let (added, key) = (Sent::new(table, &client, &table.layout.columns, 1)?, table.layout.primary_key.as_deref());
        let names = |sent: &Sent| list(sent.values.iter().map(|(name, _)| name.clone()), ", ");
        let values = list(added.values.iter().map(|(_, value)| value.clone()), ", ");
        let mut sql = format!("INSERT INTO {name} ({}) SELECT {values} FROM {}", names(&added), added.relation);
        let key = table.columns(key.unwrap_or_default());
        if !key.is_empty() {
            let gone = Sent::new(table, &client, &key, 2)?;
            let updates = list(added.values.iter().map(|(name, _)| format!("{name} = EXCLUDED.{name}")), ", ");
            let delete = format!("DELETE FROM {name} AS t USING {} WHERE {}", gone.relation, gone.equality());
            // Reading its count makes the delete come first, which frees the values of any other unique index.
            let after_delete = "WHERE (SELECT count(*) FROM \"$gone\") >= 0";
            let upsert = format!("{sql} {after_delete} ON CONFLICT ({}) DO UPDATE SET {updates}", names(&gone));
            sql = format!("WITH \"$gone\" AS ({delete} RETURNING 1) {upsert}");
        }
        Ok(JdbcWriter {
            statement: table.database.wait(client.prepare(&sql))?,
            rows: table.json.encoder(&table.layout.columns)?,
            keys: table.json.encoder(&key)?,
            table: table.clone(),
            client,
        })
    }
}

impl Writer for JdbcWriter {
    fn write(&mut self, changes: &Changes, _: GiveUp) -> Result<()> {
        let (rows, database) = (self.rows.encode(changes)?, &self.table.database);
        let Some(key) = &self.table.layout.primary_key else {
            return database.wait(self.client.execute(&self.statement, &[&array(rows.iter().flatten())])).map(drop);
        };
        let keys = self.keys.encode(&Changes::inserts(changes.rows.project(key)?))?;
        // One statement may touch a row only once, so each key has its last change.
        let last: HashMap<_, _> = keys.iter().flatten().zip(0..).collect();
        let last = (0..changes.len()).filter(|row| last[keys.value(*row)] == *row);
        let (added, gone): (Vec<_>, Vec<_>) = last.partition(|row| changes.op(*row).adds());
        let (added, gone) =
            (array(added.iter().map(|row| rows.value(*row))), array(gone.iter().map(|row| keys.value(*row))));
        database.wait(self.client.execute(&self.statement, &[&added, &gone])).map(drop)
    }
}
