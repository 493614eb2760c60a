//! Arrow's buffers for values of varying length. Unlike Arrow's builders, they can be cut back.

use arrow::buffer::{Buffer, OffsetBuffer};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::error::{Code, Result};

/// The room to make for a batch, given how much the last one used.
pub fn next_capacity(used: usize) -> usize {
    used + used / 8
}

fn take<T>(values: &mut Vec<T>) -> Vec<T> {
    std::mem::replace(values, Vec::with_capacity(next_capacity(values.len())))
}

/// Where each row's bytes or elements end.
pub struct Offsets {
    ends: Vec<i32>,
    end: usize,
}

impl Offsets {
    pub fn new() -> Self {
        Offsets { ends: vec![0], end: 0 }
    }

    /// Where the last row ends.
    #[inline]
    pub fn end(&self) -> usize {
        self.end
    }

    #[inline]
    pub fn push(&mut self, end: usize) {
        self.end = end;
        self.ends.push(end as i32);
    }

    /// Adds empty rows, or takes rows away.
    pub fn resize(&mut self, rows: usize) {
        self.ends.resize(rows + 1, self.end as i32);
        self.end = self.ends[rows] as u32 as usize;
    }

    pub fn finish(&mut self) -> Result<OffsetBuffer<i32>> {
        let (ends, end) = (take(&mut self.ends), self.end);
        self.push(0);
        if end > i32::MAX as usize {
            return Err(Code::LimitExceeded.with("one column of a batch of messages exceeds 2 GiB"));
        }
        Ok(OffsetBuffer::new(ends.into()))
    }
}

/// The values of a STRING or BYTES column.
pub struct Bytes {
    offsets: Offsets,
    /// The rows' bytes, then those of the row that is being written.
    pub data: Vec<u8>,
}

impl Bytes {
    pub fn new() -> Self {
        Bytes { offsets: Offsets::new(), data: Vec::new() }
    }

    #[inline]
    pub fn end_row(&mut self) {
        self.offsets.push(self.data.len());
    }

    #[inline]
    pub fn push(&mut self, value: &[u8]) {
        self.data.extend_from_slice(value);
        self.end_row();
    }

    /// Returns false, and adds nothing, if `text` is not base64.
    pub fn push_base64(&mut self, text: &[u8]) -> bool {
        let fits = BASE64_STANDARD.decode_vec(text, &mut self.data).is_ok();
        if fits {
            self.end_row();
        } else {
            self.drop_unended_row();
        }
        fits
    }

    fn drop_unended_row(&mut self) {
        self.data.truncate(self.offsets.end());
    }

    pub fn resize(&mut self, rows: usize) {
        self.offsets.resize(rows);
        self.drop_unended_row();
    }

    pub fn finish(&mut self) -> Result<(OffsetBuffer<i32>, Buffer)> {
        let data = Buffer::from_vec(take(&mut self.data));
        Ok((self.offsets.finish()?, data))
    }
}
