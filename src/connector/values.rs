//! A source of rows that are already in memory, as those of `VALUES` are.

use arrow::array::RecordBatch;

use super::{Changelog, Progress, ReadContext, Reader, Scan, Source};
use crate::change::Changes;
use crate::error::Result;

#[derive(Debug)]
pub struct ValuesSource(pub RecordBatch);

struct ValuesReader(Option<RecordBatch>);

impl Source for ValuesSource {
    fn changelog(&self) -> Changelog {
        Changelog::Append
    }

    fn has_no_past(&self) -> bool {
        false
    }

    fn open(&self, _: &Scan, context: &ReadContext) -> Result<Vec<Box<dyn Reader>>> {
        Ok((0..context.readers)
            .map(|index| Box::new(ValuesReader((index == 0).then(|| self.0.clone()))) as _)
            .collect())
    }
}

impl Reader for ValuesReader {
    fn read(&mut self, out: &mut Vec<Changes>) -> Result<Progress> {
        out.extend(self.0.take().filter(|rows| rows.num_rows() > 0).map(Changes::inserts));
        Ok(Progress::Finished)
    }
}
