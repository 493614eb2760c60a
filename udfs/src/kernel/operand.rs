//! A kernel's arguments, and readers for them.

use std::ops::{Index, Range};

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, DataType, IntervalMonthDayNano, i256};

use super::Output;

/// The arguments for one batch.
pub(crate) struct Input<'a> {
    pub operands: Vec<Operand<'a>>,
    pub rows: usize,
    /// The result's type.
    pub data_type: &'a DataType,
}

impl Input<'_> {
    /// A result that is NULL wherever any operand is.
    pub fn output(&self) -> Output {
        self.output_nulled_by(&self.operands)
    }

    /// A result that is NULL wherever one of these operands is.
    pub fn output_nulled_by(&self, operands: &[Operand]) -> Output {
        let nulls = operands
            .iter()
            .fold(None, |nulls, operand| NullBuffer::union(nulls.as_ref(), operand.nulls(self.rows).as_ref()));
        Output::new(self.rows, nulls, self.data_type.clone())
    }
}

impl<'a> Index<usize> for Input<'a> {
    type Output = Operand<'a>;

    fn index(&self, position: usize) -> &Operand<'a> {
        &self.operands[position]
    }
}

/// A column, or a constant that is held once and read at every row.
///
/// A reader is a function from a row's number to its value. At a NULL it gives an arbitrary value.
#[derive(Clone, Copy)]
pub(crate) struct Operand<'a> {
    pub array: &'a ArrayRef,
    /// Turns a row into an index without a branch: all ones for a column, and zero for a constant.
    mask: usize,
}

impl<'a> Operand<'a> {
    /// `array` has one row.
    pub fn constant(array: &'a ArrayRef) -> Self {
        Operand { array, mask: 0 }
    }

    pub fn column(array: &'a ArrayRef) -> Self {
        Operand { array, mask: usize::MAX }
    }

    pub fn is_constant(self) -> bool {
        self.mask == 0
    }

    /// Where in the array this row's value is.
    #[inline]
    pub fn index(self, row: usize) -> usize {
        row & self.mask
    }

    fn nulls(self, rows: usize) -> Option<NullBuffer> {
        let nulls = self.array.logical_nulls().filter(|nulls| nulls.null_count() > 0)?;
        Some(if self.is_constant() { NullBuffer::new_null(rows) } else { nulls })
    }

    /// Reads whether there is a value.
    pub fn validity(self) -> impl Fn(usize) -> bool {
        let (nulls, mask) = (self.array.logical_nulls(), self.mask);
        move |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row & mask))
    }

    /// Reads BOOLEAN as 0 or 1, and any type that is held as an integer: times and intervals too.
    pub fn integers(self) -> impl Fn(usize) -> i64 {
        self.reader(self.as_i64())
    }

    /// Reads the digits of a DECIMAL or integer. A sum that is past 128 bits reads as the largest number.
    pub fn unscaled(self) -> impl Fn(usize) -> i128 {
        self.reader(match self.array.data_type() {
            DataType::Decimal128(..) => self.native(),
            DataType::Decimal256(..) => {
                self.native::<i256>().iter().map(|sum| sum.to_i128().unwrap_or(i128::MAX)).collect()
            }
            _ => widen(&self.as_i64()),
        })
    }

    /// Reads FLOAT or DOUBLE.
    pub fn doubles(self) -> impl Fn(usize) -> f64 {
        self.reader(if *self.array.data_type() == DataType::Float32 {
            widen(&self.native::<f32>())
        } else {
            self.native()
        })
    }

    /// Reads PostgreSQL's `interval`.
    pub fn intervals(self) -> impl Fn(usize) -> IntervalMonthDayNano {
        self.reader(self.native())
    }

    pub fn text(self) -> impl Fn(usize) -> &'a str {
        let (array, mask) = (self.array.as_string::<i32>(), self.mask);
        move |row| array.value(row & mask)
    }

    /// Reads bytes, or text as UTF-8.
    pub fn bytes(self) -> impl Fn(usize) -> &'a [u8] {
        let (offsets, bytes) = match self.array.as_string_opt::<i32>() {
            Some(text) => (text.value_offsets(), text.value_data()),
            None => {
                let binary: &BinaryArray = self.array.as_binary();
                (binary.value_offsets(), binary.value_data())
            }
        };
        let range = self.ranges_by(offsets);
        move |row| &bytes[range(row)]
    }

    /// Reads where an array's elements or a map's entries lie in its children.
    pub fn ranges(self) -> impl Fn(usize) -> Range<usize> {
        self.ranges_by(self.array.as_list::<i32>().value_offsets())
    }

    /// The elements of all its arrays, or the entries of all its maps.
    pub fn elements(self) -> &'a ArrayRef {
        self.array.as_list::<i32>().values()
    }

    fn ranges_by(self, offsets: &'a [i32]) -> impl Fn(usize) -> Range<usize> {
        let mask = self.mask;
        move |row| offsets[row & mask] as usize..offsets[(row & mask) + 1] as usize
    }

    fn reader<N: ArrowNativeType>(self, values: ScalarBuffer<N>) -> impl Fn(usize) -> N {
        let mask = self.mask;
        move |row| values[row & mask]
    }

    fn as_i64(self) -> ScalarBuffer<i64> {
        match self.array.data_type().primitive_width() {
            None => self.array.as_boolean().values().iter().map(i64::from).collect(),
            Some(1) => widen(&self.native::<i8>()),
            Some(2) => widen(&self.native::<i16>()),
            Some(4) => widen(&self.native::<i32>()),
            _ => self.native(),
        }
    }

    fn native<N: ArrowNativeType>(self) -> ScalarBuffer<N> {
        let data = self.array.to_data();
        ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
    }
}

fn widen<N: Copy, W: ArrowNativeType + From<N>>(values: &[N]) -> ScalarBuffer<W> {
    values.iter().map(|&value| W::from(value)).collect::<Vec<_>>().into()
}
