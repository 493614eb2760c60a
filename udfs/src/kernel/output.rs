//! The loops that build a kernel's result.

use std::sync::Arc;

use arrow::array::{ArrayData, ArrayRef, BinaryArray, BooleanArray, BooleanBufferBuilder, StringArray, make_array};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};
use arrow::compute::interleave;
use arrow::datatypes::{ArrowNativeType, DataType};
use datafusion::error::Result;

use crate::error::FaultKind;

const MAX_ELEMENTS: usize = 1 << 26;
/// The most bytes that a count may ask for in one value.
const MAX_BYTES: usize = 1 << 28;

/// A result whose length, type and first NULLs are known.
///
/// Where `compute` gives `None` for a row that is not NULL, `failed` decides: an error, or with `Ok` a NULL. But for
/// [`Output::bytes`], `compute` also runs on the arbitrary values under NULLs, which keeps a branch out of the loop.
pub(crate) struct Output {
    rows: usize,
    nulls: Option<NullBuffer>,
    data_type: DataType,
}

/// The `failed` that makes the row NULL.
pub(crate) fn or_null(_row: usize) -> Result<()> {
    Ok(())
}

impl Output {
    pub fn new(rows: usize, nulls: Option<NullBuffer>, data_type: DataType) -> Self {
        Output { rows, nulls, data_type }
    }

    /// Builds any type that is held as `N`.
    pub fn values<N: ArrowNativeType>(
        mut self,
        mut compute: impl FnMut(usize) -> Option<N>,
        failed: impl Fn(usize) -> Result<()>,
    ) -> Result<ArrayRef> {
        let mut values = vec![N::default(); self.rows];
        let mut failures = Vec::new();
        for (row, slot) in values.iter_mut().enumerate() {
            match compute(row) {
                Some(value) => *slot = value,
                None => failures.push(row),
            }
        }
        failures.retain(|&row| self.is_valid(row));
        failures.iter().try_for_each(|&row| failed(row))?;
        self.set_null(&failures);
        self.holding(values)
    }

    fn holding<N: ArrowNativeType>(self, values: Vec<N>) -> Result<ArrayRef> {
        let data = ArrayData::builder(self.data_type).len(self.rows).nulls(self.nulls);
        Ok(make_array(data.add_buffer(Buffer::from_vec(values)).build()?))
    }

    /// Builds any type that is held as an integer. A result that it cannot hold has failed.
    pub fn integers(
        self,
        mut compute: impl FnMut(usize) -> Option<i64>,
        failed: impl Fn(usize) -> Result<()>,
    ) -> Result<ArrayRef> {
        match self.data_type.primitive_width() {
            Some(1) => self.values(|row| i8::try_from(compute(row)?).ok(), failed),
            Some(2) => self.values(|row| i16::try_from(compute(row)?).ok(), failed),
            Some(4) => self.values(|row| i32::try_from(compute(row)?).ok(), failed),
            _ => self.values(compute, failed),
        }
    }

    /// Builds any type that is held as `N`, from the rows that are not NULL. `None` makes one NULL.
    pub fn try_values<N: ArrowNativeType>(
        mut self,
        mut compute: impl FnMut(usize) -> Result<Option<N>>,
    ) -> Result<ArrayRef> {
        let (mut values, mut missing) = (vec![N::default(); self.rows], Vec::new());
        for (row, slot) in values.iter_mut().enumerate().filter(|(row, _)| self.is_valid(*row)) {
            match compute(row)? {
                Some(value) => *slot = value,
                None => missing.push(row),
            }
        }
        self.set_null(&missing);
        self.holding(values)
    }

    /// The same for BOOLEAN.
    pub fn try_booleans(self, mut compute: impl FnMut(usize) -> Result<Option<bool>>) -> Result<ArrayRef> {
        let values = (0..self.rows).map(|row| if self.is_valid(row) { compute(row) } else { Ok(None) });
        Ok(Arc::new(values.collect::<Result<BooleanArray>>()?))
    }

    /// Builds arrays whose elements `push` gathers, and `finish` then makes. Where `push` says no, the row is NULL.
    pub fn lists<T>(
        mut self,
        mut push: impl FnMut(usize, &mut Vec<T>) -> Result<bool>,
        finish: impl FnOnce(Vec<T>) -> Result<ArrayRef>,
    ) -> Result<ArrayRef> {
        let (mut elements, mut missing, mut offsets) = (Vec::new(), Vec::new(), vec![0]);
        for row in 0..self.rows {
            if self.is_valid(row) && !push(row, &mut elements)? {
                missing.push(row);
            }
            if elements.len() > MAX_ELEMENTS {
                let message = format!("the arrays of one batch of rows have more than {MAX_ELEMENTS} elements");
                return Err(FaultKind::TooLarge.with(message).into());
            }
            offsets.push(elements.len() as i32);
        }
        self.set_null(&missing);
        super::nested::list(&self.data_type, OffsetBuffer::new(offsets.into()), finish(elements)?, self.nulls)
    }

    /// Builds FLOAT or DOUBLE.
    pub fn doubles(self, mut compute: impl FnMut(usize) -> f64) -> Result<ArrayRef> {
        match self.data_type {
            DataType::Float32 => self.values(|row| Some(compute(row) as f32), or_null),
            _ => self.values(|row| Some(compute(row)), or_null),
        }
    }

    pub fn booleans(self, compute: impl FnMut(usize) -> bool) -> Result<ArrayRef> {
        Ok(Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(self.rows, compute), self.nulls)))
    }

    /// Builds text or bytes from what `write` appends for each row that is not NULL.
    pub fn bytes(self, mut write: impl FnMut(usize, &mut Vec<u8>) -> Result<()>) -> Result<ArrayRef> {
        let mut out = Vec::with_capacity(self.rows * 16);
        let mut offsets = Vec::with_capacity(self.rows + 1);
        offsets.push(0);
        for row in 0..self.rows {
            if self.is_valid(row) {
                write(row, &mut out)?;
                check_room(&out, 0)?;
            }
            offsets.push(out.len() as i32);
        }
        let (offsets, out) = (OffsetBuffer::new(offsets.into()), Buffer::from_vec(out));
        Ok(match self.data_type {
            DataType::Utf8 => Arc::new(StringArray::try_new(offsets, out, self.nulls)?),
            _ => Arc::new(BinaryArray::try_new(offsets, out, self.nulls)?),
        })
    }

    /// The same, but that `None` makes the row NULL, and drops what was written for it.
    pub fn optional_bytes(self, mut write: impl FnMut(usize, &mut Vec<u8>) -> Result<Option<()>>) -> Result<ArrayRef> {
        let mut is_written = BooleanBufferBuilder::new(self.rows);
        is_written.append_n(self.rows, true);
        let written = self.bytes(|row, out| {
            let start = out.len();
            if write(row, out)?.is_none() {
                out.truncate(start);
                is_written.set_bit(row, false);
            }
            Ok(())
        })?;
        super::nested::with_nulls(&written, Some(&is_written.finish().into()))
    }

    /// Builds arrays of text. Where `push` says no, the row is NULL.
    pub fn texts<'a>(self, push: impl FnMut(usize, &mut Vec<Option<&'a str>>) -> Result<bool>) -> Result<ArrayRef> {
        self.lists(push, text_array)
    }

    /// Builds arrays from pairs of a source's position and an index in it.
    pub fn picked(
        self,
        sources: &[&ArrayRef],
        push: impl FnMut(usize, &mut Vec<(usize, usize)>) -> Result<bool>,
    ) -> Result<ArrayRef> {
        let sources: Vec<_> = sources.iter().map(|source| source.as_ref()).collect();
        self.lists(push, |cells| Ok(interleave(&sources, &cells)?))
    }

    /// Makes the result NULL also where `is_null` holds.
    pub fn null_where(mut self, is_null: impl Fn(usize) -> bool) -> Self {
        self.set_null(&(0..self.rows).filter(|&row| is_null(row)).collect::<Vec<_>>());
        self
    }

    /// The same rows and NULLs, for an intermediate result.
    pub fn typed(self, data_type: DataType) -> Self {
        Output { data_type, ..self }
    }

    pub fn nulls(&self) -> Option<&NullBuffer> {
        self.nulls.as_ref()
    }

    pub fn is_valid(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }

    fn set_null(&mut self, rows: &[usize]) {
        if rows.is_empty() {
            return;
        }
        let mut valid = BooleanBufferBuilder::new(self.rows);
        valid.append_n(self.rows, true);
        rows.iter().for_each(|&row| valid.set_bit(row, false));
        self.nulls = NullBuffer::union(self.nulls.as_ref(), Some(&valid.finish().into()));
    }
}

pub(crate) fn text_array(texts: Vec<Option<&str>>) -> Result<ArrayRef> {
    check_room(&[], texts.iter().flatten().map(|text| text.len()).sum())?;
    Ok(Arc::new(StringArray::from(texts)))
}

/// Refuses a count that asks for too long a value.
pub(crate) fn check_size(count: usize, each: usize) -> Result<()> {
    if count.saturating_mul(each) > MAX_BYTES {
        let fault = FaultKind::TooLarge.with("requested length too large");
        return Err(fault.hint(format!("a value may have {} MiB", MAX_BYTES >> 20)).into());
    }
    Ok(())
}

/// Appends where the result may be far longer than any operand.
#[inline]
pub(crate) fn append(out: &mut Vec<u8>, bytes: impl AsRef<[u8]>) -> Result<()> {
    check_room(out, bytes.as_ref().len())?;
    out.extend_from_slice(bytes.as_ref());
    Ok(())
}

/// Fails unless a batch may have `out` and `more` bytes. A buffer doubles as it grows, so this is half of Arrow's limit.
#[inline]
pub(crate) fn check_room(out: &[u8], more: usize) -> Result<()> {
    if out.len().saturating_add(more) > 1 << 30 {
        return Err(FaultKind::TooLarge.with("a function's results for one batch of rows exceed 1 GiB").into());
    }
    Ok(())
}
