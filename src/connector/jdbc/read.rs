//! Reads a table once, through a cursor. Its one split counts rows.

use std::sync::Arc;

use rillway_udfs::Type;
use tokio_postgres::Client;

use super::lookup::JdbcLookup;
use super::{JdbcTable, statements};
use crate::change::{BATCH_ROWS, Changes, batch};
use crate::connector::{Fetched, Lookup, ReadContext, Reader, Reading, Scan, ScanColumn, Source, Split};
use crate::error::Result;
use crate::format::{DecodeRequest, Decoder, Usage};

#[derive(Debug)]
pub struct JdbcSource(pub Arc<JdbcTable>);

impl JdbcTable {
    pub fn decoder(&self, columns: Vec<(String, Type)>) -> Result<Box<dyn Decoder>> {
        let projection = (0..columns.len()).map(|at| (at, Usage::Whole)).collect();
        self.json.decoder(&DecodeRequest { columns, projection, metadata: Vec::new(), primary_key: None })
    }

    pub fn decode(&self, decoder: &mut dyn Decoder, object: &str) -> Result<()> {
        let advice = "declare the column with the type that it has in the database";
        decoder
            .decode(Some(object.as_bytes()))
            .map(drop)
            .map_err(|error| error.detail(format!("in {}", self.name)).hint(advice))
    }
}

impl Source for JdbcSource {
    fn name(&self) -> String {
        format!("jdbc {}", self.0.name)
    }

    fn open(&self, scan: &Scan, context: &ReadContext, stored: Option<&[Split]>) -> Result<Vec<Box<dyn Reader>>> {
        let table = &self.0;
        let position = |column: &ScanColumn| if let ScanColumn::Physical(at, _) = column { Some(*at) } else { None };
        let columns = table.columns(&Vec::from_iter(scan.columns.iter().filter_map(position)));
        let (topic, end) = (table.name.clone(), Split::UNBOUNDED);
        let new = Split { topic, partition: 0, cluster_id: None, next: 0, end, watermark: None };
        let (split, mut client) = (stored.and_then(<[Split]>::first).cloned().unwrap_or(new), None);
        if !split.is_done() {
            // A job goes on after the rows that it has counted, so they need an order.
            let order = if context.ending { String::new() } else { format!("ORDER BY 1 OFFSET {}", split.next) };
            let query =
                format!("SELECT {} COLLATE \"C\" FROM {} AS t {order}", statements::object(&columns), table.name);
            let own = client.insert(table.database.connect(false)?);
            table.database.wait(own.batch_execute("BEGIN READ ONLY"))?;
            table.database.wait(own.execute(&format!("DECLARE scan NO SCROLL CURSOR FOR {query}"), &[]))?;
        }
        let mut splits = vec![split];
        let reader =
            |_| {
                let (decoder, splits) = (table.decoder(columns.clone())?, std::mem::take(&mut splits));
                Ok(Box::new(JdbcReader {
                    table: table.clone(),
                    scan: scan.clone(),
                    client: client.take(),
                    decoder,
                    splits,
                }) as _)
            };
        (0..context.readers).map(reader).collect()
    }

    fn lag(&self, splits: &[Split]) -> Result<Vec<i64>> {
        Ok(vec![0; splits.len()])
    }

    fn lookup(&self, key: &[usize]) -> Option<Box<dyn Lookup>> {
        Some(Box::new(JdbcLookup::new(&self.0, key)))
    }
}

struct JdbcReader {
    table: Arc<JdbcTable>,
    scan: Scan,
    /// While there are rows for this reader.
    client: Option<Client>,
    decoder: Box<dyn Decoder>,
    splits: Vec<Split>,
}

impl Reader for JdbcReader {
    fn read(&mut self, out: &mut Reading) -> Result<()> {
        if let Some((client, split)) = self.client.as_ref().zip(self.splits.first_mut()) {
            let rows = self.table.database.wait(client.query(&format!("FETCH {BATCH_ROWS} FROM scan"), &[]))?;
            rows.iter().try_for_each(|row| self.table.decode(&mut *self.decoder, row.get(0)))?;
            let changes = Changes::inserts(batch(&self.scan.schema, self.decoder.finish()?.columns, rows.len())?);
            out.batches.extend((!rows.is_empty()).then(|| Fetched { changes, splits: vec![0; rows.len()] }));
            out.counts.rows_in += rows.len() as u64;
            (split.next, out.has_advanced) = (split.next + rows.len() as i64, true);
            if rows.len() < BATCH_ROWS {
                (split.end, self.client) = (split.next, None);
            }
        }
        out.is_finished = self.client.is_none();
        Ok(())
    }

    fn splits(&mut self) -> &mut [Split] {
        &mut self.splits
    }
}
