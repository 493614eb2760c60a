//! Rows kept as growing columns, from which any of them can be gathered into an array.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayData, ArrayRef, AsArray, BooleanBufferBuilder, StringArray, make_array};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::{ArrowNativeType, DataType, SchemaRef};
use arrow::row::{RowConverter, Rows, SortField};

use crate::change::BATCH_ROWS;
use crate::error::{Code, Result};

/// Unlike a list of batches, it costs the same whether rows came one at a time or by the thousand.
pub struct ColumnStore {
    schema: SchemaRef,
    columns: Vec<Box<dyn Column>>,
    rows: usize,
}

trait Column: Send {
    fn append(&mut self, array: &ArrayRef) -> Result<()>;
    fn gather(&self, rows: &[u32]) -> Result<ArrayRef>;
}

impl ColumnStore {
    pub fn new(schema: &SchemaRef) -> Result<Self> {
        let column = |of: &DataType| -> Result<Box<dyn Column>> {
            Ok(match of.primitive_width() {
                Some(1) => Fixed::<i8>::boxed(of),
                Some(2) => Fixed::<i16>::boxed(of),
                Some(4) => Fixed::<i32>::boxed(of),
                Some(8) => Fixed::<i64>::boxed(of),
                Some(16) => Fixed::<i128>::boxed(of),
                _ if *of == DataType::Utf8 => {
                    Box::new(Text { ends: vec![(0, 0)], blocks: vec![Vec::new()], validity: Validity::new() })
                }
                _ => {
                    let converter = RowConverter::new(vec![SortField::new(of.clone())])?;
                    Box::new(Encoded { rows: converter.empty_rows(0, 0), converter })
                }
            })
        };
        let columns = schema.fields().iter().map(|field| column(field.data_type())).collect::<Result<_>>()?;
        Ok(ColumnStore { schema: schema.clone(), columns, rows: 0 })
    }

    pub fn count(&self) -> usize {
        self.rows
    }

    /// Returns the numbers that the rows get.
    pub fn append(&mut self, arrays: &[ArrayRef], rows: usize) -> Result<Range<u32>> {
        let start = self.rows as u32;
        self.rows += rows;
        let too_many = |_| Code::LimitExceeded.with("an operator cannot hold more than 4 billion rows on one worker");
        self.columns.iter_mut().zip(arrays).try_for_each(|(column, array)| column.append(array))?;
        Ok(start..self.rows.try_into().map_err(too_many)?)
    }

    /// Keeps only the `live` rows, and gives each its new number.
    pub fn compact<'a>(&mut self, live: impl Iterator<Item = &'a mut u32>) -> Result<()> {
        let kept: Vec<_> = live.zip(0..).map(|(row, new)| std::mem::replace(row, new)).collect();
        let old = std::mem::replace(self, ColumnStore::new(&self.schema)?);
        kept.chunks(BATCH_ROWS).try_for_each(|rows| self.append(&old.gather_all(rows)?, rows.len()).map(drop))
    }

    pub fn gather_all(&self, rows: &[u32]) -> Result<Vec<ArrayRef>> {
        self.columns.iter().map(|column| column.gather(rows)).collect()
    }

    pub fn gather(&self, column: usize, rows: &[u32]) -> Result<ArrayRef> {
        self.columns[column].gather(rows)
    }
}

struct Validity {
    bits: BooleanBufferBuilder,
    has_nulls: bool,
}

impl Validity {
    fn new() -> Self {
        Validity { bits: BooleanBufferBuilder::new(0), has_nulls: false }
    }

    fn append(&mut self, array: &ArrayRef) {
        self.has_nulls |= array.null_count() > 0;
        match array.nulls() {
            Some(nulls) => self.bits.append_buffer(nulls.inner()),
            None => self.bits.append_n(array.len(), true),
        }
    }

    fn gather(&self, rows: &[u32]) -> Option<NullBuffer> {
        let valid = |index: usize| self.bits.get_bit(rows[index] as usize);
        self.has_nulls.then(|| BooleanBuffer::collect_bool(rows.len(), valid).into())
    }
}

/// Any type whose values are as wide as `T`.
struct Fixed<T> {
    of: DataType,
    values: Vec<T>,
    validity: Validity,
}

impl<T: ArrowNativeType> Fixed<T> {
    fn boxed(of: &DataType) -> Box<dyn Column> {
        Box::new(Fixed::<T> { of: of.clone(), values: Vec::new(), validity: Validity::new() })
    }
}

impl<T: ArrowNativeType> Column for Fixed<T> {
    fn append(&mut self, array: &ArrayRef) -> Result<()> {
        self.values.extend_from_slice(&array.to_data().buffer::<T>(0)[..array.len()]);
        self.validity.append(array);
        Ok(())
    }

    fn gather(&self, rows: &[u32]) -> Result<ArrayRef> {
        let values: Vec<T> = rows.iter().map(|row| self.values[*row as usize]).collect();
        let data = ArrayData::builder(self.of.clone()).len(rows.len()).add_buffer(Buffer::from_vec(values));
        Ok(make_array(data.nulls(self.validity.gather(rows)).build()?))
    }
}

/// Blocks grow to this, and are then never moved, so a large store is written only once.
const BLOCK_BYTES: usize = 16 << 20;

struct Text {
    /// Where each row ends: a block, and a place in it. Before the first row is `(0, 0)`.
    ends: Vec<(u32, u32)>,
    blocks: Vec<Vec<u8>>,
    validity: Validity,
}

impl Text {
    #[inline]
    fn value(&self, row: u32) -> &[u8] {
        let ((earlier_block, start), (block, end)) = (self.ends[row as usize], self.ends[row as usize + 1]);
        &self.blocks[block as usize][if earlier_block == block { start as usize } else { 0 }..end as usize]
    }
}

impl Column for Text {
    fn append(&mut self, array: &ArrayRef) -> Result<()> {
        let text = array.as_string::<i32>();
        let offsets = text.value_offsets();
        let bytes = &text.value_data()[offsets[0] as usize..offsets[text.len()] as usize];
        if let Some(full) = self.blocks.last().filter(|last| last.capacity() - last.len() < bytes.len()) {
            self.blocks.push(Vec::with_capacity((2 * full.capacity()).min(BLOCK_BYTES).max(bytes.len())));
        }
        let number = self.blocks.len() - 1;
        let block = &mut self.blocks[number];
        self.ends
            .extend(offsets[1..].iter().map(|end| (number as u32, block.len() as u32 + (end - offsets[0]) as u32)));
        block.extend_from_slice(bytes);
        self.validity.append(array);
        Ok(())
    }

    fn gather(&self, rows: &[u32]) -> Result<ArrayRef> {
        let values = Vec::from_iter(rows.iter().map(|row| self.value(*row)));
        if values.iter().map(|value| value.len()).sum::<usize>() > i32::MAX as usize {
            return Err(Code::LimitExceeded.with("one batch holds over 2 GiB of text in a column"));
        }
        let offsets = OffsetBuffer::from_lengths(values.iter().map(|value| value.len()));
        Ok(Arc::new(StringArray::try_new(offsets, values.concat().into(), self.validity.gather(rows))?))
    }
}

/// Every other type, as arrow-row bytes.
struct Encoded {
    converter: RowConverter,
    rows: Rows,
}

impl Column for Encoded {
    fn append(&mut self, array: &ArrayRef) -> Result<()> {
        Ok(self.converter.append(&mut self.rows, std::slice::from_ref(array))?)
    }

    fn gather(&self, rows: &[u32]) -> Result<ArrayRef> {
        Ok(self.converter.convert_rows(rows.iter().map(|row| self.rows.row(*row as usize)))?.remove(0))
    }
}
