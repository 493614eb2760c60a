//! A source of one batch of rows, as those of `VALUES` and of the `sys` tables are.

use std::fmt;

use arrow::array::RecordBatch;

use super::{Fetched, ReadContext, Reader, Reading, Scan, ScanColumn, Source, Split};
use crate::change::Changes;
use crate::error::Result;

const NAME: &str = "VALUES";

/// Makes the rows when a query opens it.
pub struct ValuesSource(pub Box<dyn Fn() -> Result<RecordBatch> + Send + Sync>);

struct ValuesReader {
    rows: RecordBatch,
    /// One, for the reader that has the rows.
    splits: Vec<Split>,
}

impl Source for ValuesSource {
    fn name(&self) -> String {
        NAME.to_owned()
    }

    fn open(&self, scan: &Scan, context: &ReadContext, stored: Option<&[Split]>) -> Result<Vec<Box<dyn Reader>>> {
        let position = |column: &ScanColumn| if let ScanColumn::Physical(at, _) = column { Some(*at) } else { None };
        let rows = self.0()?.project(&scan.columns.iter().filter_map(position).collect::<Vec<_>>())?;
        let mut split = Split {
            topic: NAME.to_owned(),
            partition: 0,
            cluster_id: None,
            next: 0,
            end: rows.num_rows() as i64,
            watermark: None,
        };
        if let Some([stored]) = stored {
            split.end = split.end.min(stored.end);
            split.next = split.end.min(stored.next);
        }
        let mut splits = vec![split];
        let reader = |_| Box::new(ValuesReader { rows: rows.clone(), splits: std::mem::take(&mut splits) }) as _;
        Ok((0..context.readers).map(reader).collect())
    }
}

impl Reader for ValuesReader {
    fn read(&mut self, out: &mut Reading) -> Result<()> {
        for split in self.splits.iter_mut().filter(|split| !split.is_done()) {
            let rows = self.rows.slice(split.next as usize, (split.end - split.next) as usize);
            out.batches.push(Fetched { splits: vec![0; rows.num_rows()], changes: Changes::inserts(rows) });
            out.counts.rows_in += (split.end - split.next) as u64;
            (split.next, out.has_advanced) = (split.end, true);
        }
        out.is_finished = true;
        Ok(())
    }

    fn splits(&mut self) -> &mut [Split] {
        &mut self.splits
    }
}

impl fmt::Debug for ValuesSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAME)
    }
}
