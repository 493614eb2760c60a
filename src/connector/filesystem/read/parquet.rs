//! A Parquet file. Its split counts rows, and learns their number when the file is opened.

use arrow::array::ArrayRef;

use super::OpenFile;
use crate::connector::{Reading, Split};
use crate::error::{Code, Result};
use crate::format::parquet::ParquetFile;
use crate::format::{DecodeRequest, Decoded, Fetch};

pub struct Columns {
    file: ParquetFile,
    read: (Vec<ArrayRef>, usize),
}

impl Columns {
    pub fn open(request: &DecodeRequest, fetch: Fetch, size: u64, split: &mut Split) -> Result<Self> {
        let file = ParquetFile::open(size, fetch, request, split.next as usize)?;
        if split.next > 0 && split.end != file.rows {
            return Err(Code::External.with("a file that was being read has changed"));
        }
        split.end = file.rows;
        Ok(Columns { file, read: Default::default() })
    }
}

impl OpenFile for Columns {
    fn read(&mut self, split: &mut Split, _: &mut Reading) -> Result<bool> {
        self.read = self.file.read()?;
        split.next += self.read.1 as i64;
        Ok(false)
    }

    fn take(&mut self) -> Result<(Decoded, usize)> {
        let (columns, rows) = std::mem::take(&mut self.read);
        Ok((Decoded { columns, ops: None, skipped_messages: 0, nulled_fields: 0 }, rows))
    }

    fn place(&self, split: &Split) -> String {
        format!("from row {}", split.next + 1)
    }
}
