//! A keyed table's versions as rows that only append, for a temporal join.

use std::sync::Arc;

use arrow::array::BooleanArray;
use arrow::datatypes::SchemaRef;

use super::{Bookmark, Fetched, ReadContext, Reader, Reading, Scan, ScanColumn, Sink, Source, Split, WatermarkOptions};
use crate::change::{Changes, Op, batch};
use crate::error::{Error, Result};
use crate::unchanged;

/// The metadata that is true where a key is deleted.
pub const IS_GONE: &str = "$gone";

#[derive(Debug)]
pub struct History(pub Arc<dyn Source>);

struct HistoryReader {
    inner: Box<dyn Reader>,
    schema: SchemaRef,
    is_gone: usize,
    refers_back: bool,
}

impl Source for History {
    fn name(&self) -> String {
        self.0.name()
    }

    fn has_no_past(&self) -> bool {
        self.0.has_no_past()
    }

    fn watermark_options(&self) -> WatermarkOptions {
        self.0.watermark_options()
    }

    fn open(&self, scan: &Scan, context: &ReadContext, stored: Option<&[Split]>) -> Result<Vec<Box<dyn Reader>>> {
        let (is_gone, refers_back) = (scan.schema.index_of(IS_GONE)?, self.0.refers_back());
        let own: Vec<_> = (0..scan.columns.len()).filter(|at| *at != is_gone).collect();
        let columns: Vec<ScanColumn> = own.iter().map(|at| scan.columns[*at].clone()).collect();
        let readers = self.0.open(&Scan { columns, schema: Arc::new(scan.schema.project(&own)?) }, context, stored)?;
        Ok(readers
            .into_iter()
            .map(|inner| Box::new(HistoryReader { inner, schema: scan.schema.clone(), is_gone, refers_back }) as _)
            .collect())
    }

    fn dead_letters(&self) -> Option<Arc<dyn Sink>> {
        self.0.dead_letters()
    }

    fn lag(&self, splits: &[Split]) -> Result<Vec<i64>> {
        self.0.lag(splits)
    }

    fn bookmark(&self) -> Result<Option<Box<dyn Bookmark>>> {
        self.0.bookmark()
    }
}

fn refusal(changes: &Changes) -> Option<Error> {
    if changes.is_truncate() {
        return Some(Error::unsupported("a truncate event in the versioned table of a temporal join"));
    }
    let (_, column) = *unchanged::cells(changes).first()?;
    Some(unchanged::unknown(changes.rows.schema().field(column).name(), "which a temporal join cannot fill in"))
}

impl Reader for HistoryReader {
    /// The image before an update is no version: the next one ends it.
    fn read(&mut self, out: &mut Reading) -> Result<()> {
        let outcome = self.inner.read(out);
        if self.refers_back
            && let Some(error) = out.batches.iter().find_map(|fetched| refusal(&fetched.changes))
        {
            return Err(error);
        }
        for Fetched { changes, splits } in &mut out.batches {
            let is = |op| (0..changes.len()).map(|row| Some(changes.op(row) == op)).collect::<BooleanArray>();
            let (mut columns, is_version) = (changes.rows.columns().to_vec(), !is(Op::UpdateBefore).values());
            columns.insert(self.is_gone, Arc::new(is(Op::Delete)));
            *splits = is_version.set_indices().map(|row| splits[row]).collect();
            *changes = Changes::inserts(batch(&self.schema, columns, changes.len())?).filter(&is_version.into())?;
        }
        outcome
    }

    fn splits(&mut self) -> &mut [Split] {
        self.inner.splits()
    }

    fn is_caught_up(&self, split: usize) -> bool {
        self.inner.is_caught_up(split)
    }

    fn has_read_past(&self) -> bool {
        self.inner.has_read_past()
    }
}
