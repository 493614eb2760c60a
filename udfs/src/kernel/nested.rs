//! Building arrays and maps from their children.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BooleanArray, DynComparator, ListArray, StructArray, UInt32Array, make_comparator,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{SortOptions, interleave, nullif, take};
use arrow::datatypes::DataType;
use datafusion::common::internal_err;
use datafusion::error::Result;

use super::Operand;
use crate::error::FaultKind;
use crate::map;

/// Up to here that is faster than sorting.
const MAX_COMPARED_IN_PAIRS: usize = 12;

/// Which of a child array's values each row has.
pub(crate) struct Selection {
    pub offsets: OffsetBuffer<i32>,
    indices: UInt32Array,
}

impl Selection {
    /// `choose` appends the indices of a row's values.
    pub fn new(rows: usize, mut choose: impl FnMut(usize, &mut Vec<u32>)) -> Self {
        let mut indices = Vec::new();
        let offsets = OffsetBuffer::from_lengths((0..rows).map(|row| {
            let start = indices.len();
            choose(row, &mut indices);
            indices.len() - start
        }));
        Selection { offsets, indices: indices.into() }
    }

    /// The entries of each row in the order of their keys.
    pub fn by_key(rows: usize, keys: &dyn Array, range: impl Fn(usize) -> Range<usize>) -> Result<Self> {
        let compare = make_comparator(keys, keys, SortOptions::default())?;
        Ok(Selection::new(rows, |row, indices| {
            let start = indices.len();
            indices.extend(range(row).map(|entry| entry as u32));
            indices[start..].sort_unstable_by(|&a, &b| compare(a as usize, b as usize));
        }))
    }

    /// Where a row's values lie in what [`Selection::of`] gives.
    pub fn range(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    pub fn of(&self, child: &dyn Array) -> Result<ArrayRef> {
        Ok(take(child, &self.indices, None)?)
    }
}

/// The values of `operands` at these pairs of an operand's position and a row.
pub(crate) fn gather(operands: &[Operand], cells: impl Iterator<Item = (usize, usize)>) -> Result<ArrayRef> {
    let arrays: Vec<_> = operands.iter().map(|operand| operand.array.as_ref()).collect();
    let mut indices = Vec::with_capacity(cells.size_hint().0);
    cells.for_each(|(position, row)| indices.push((position, operands[position].index(row))));
    Ok(interleave(&arrays, &indices)?)
}

/// The first row's value of each operand, then the second row's, and so on, with the offsets of the rows.
pub(crate) fn row_by_row(operands: &[Operand], rows: usize) -> Result<(OffsetBuffer<i32>, ArrayRef)> {
    let offsets = OffsetBuffer::try_from_repeated_length(operands.len(), rows)
        .map_err(|_| FaultKind::Overflow.with("overflow: one batch of rows has too many elements"))?;
    let cells = (0..rows).flat_map(|row| (0..operands.len()).map(move |position| (position, row)));
    Ok((offsets, gather(operands, cells)?))
}

/// An operand with a value for each row, even if it is a constant.
pub(crate) fn as_column(operand: Operand, rows: usize) -> Result<ArrayRef> {
    if operand.is_constant() { Ok(row_by_row(&[operand], rows)?.1) } else { Ok(Arc::clone(operand.array)) }
}

pub(crate) fn list(
    data_type: &DataType,
    offsets: OffsetBuffer<i32>,
    elements: ArrayRef,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let DataType::List(element) = data_type else { return internal_err!("{data_type} is no list") };
    Ok(Arc::new(ListArray::try_new(Arc::clone(element), offsets, elements, nulls)?))
}

pub(crate) fn row(
    data_type: &DataType,
    rows: usize,
    fields: Vec<ArrayRef>,
    nulls: Option<NullBuffer>,
) -> Result<StructArray> {
    let DataType::Struct(names) = data_type else { return internal_err!("{data_type} is no struct") };
    Ok(StructArray::try_new_with_length(names.clone(), fields, nulls, rows)?)
}

/// Leaves one of each value among ascending `indices`: the first, or the last. Those that `is_unique` all stay.
pub(crate) fn keep_one_of_each<const LAST: bool>(
    indices: &mut Vec<u32>,
    order: &DynComparator,
    is_unique: impl Fn(usize) -> bool,
) {
    let order = |a: u32, b: u32| order(a as usize, b as usize);
    let repeats = |own: u32, other: u32| order(own, other).is_eq() && !is_unique(own as usize);
    if indices.len() > MAX_COMPARED_IN_PAIRS {
        indices.sort_unstable_by(|a, b| order(*a, *b).then(if LAST { b.cmp(a) } else { a.cmp(b) }));
        indices.dedup_by(|a, b| repeats(*a, *b));
        return indices.sort_unstable();
    }
    let mut kept = 0;
    for at in 0..indices.len() {
        let (own, rivals) = (indices[at], if LAST { &indices[at + 1..] } else { &indices[..kept] });
        let is_new = !rivals.iter().any(|other| repeats(own, *other));
        indices[kept] = own;
        kept += usize::from(is_new);
    }
    indices.truncate(kept);
}

/// A map from the `entries` of each row, which ascend and may repeat a key. The last of those stays.
pub(crate) fn map_of_entries<I: Iterator<Item = usize>>(
    data_type: &DataType,
    rows: usize,
    entries: impl Fn(usize) -> I,
    [keys, values]: [&dyn Array; 2],
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let (order, mut own) = (make_comparator(keys, keys, SortOptions::default())?, Vec::new());
    let kept = Selection::new(rows, |row, indices| {
        if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
            entries(row).for_each(|entry| own.push(entry as u32));
            keep_one_of_each::<true>(&mut own, &order, |_| false);
            indices.append(&mut own);
        }
    });
    Ok(map::build(data_type, kept.offsets.clone(), kept.of(keys)?, kept.of(values)?, nulls)?)
}

/// A map from entries that `offsets` divide among the rows. Of a row's equal keys the last stays.
pub fn map_of_distinct(
    data_type: &DataType,
    offsets: &[i32],
    keys: &dyn Array,
    values: &dyn Array,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let entries = |row: usize| offsets[row] as usize..offsets[row + 1] as usize;
    map_of_entries(data_type, offsets.len() - 1, entries, [keys, values], nulls)
}

/// `array`, NULL also where `nulls` says. The values are not copied.
pub(crate) fn with_nulls(array: &ArrayRef, nulls: Option<&NullBuffer>) -> Result<ArrayRef> {
    match nulls {
        Some(nulls) if nulls.null_count() > 0 => Ok(nullif(array, &BooleanArray::new(!nulls.inner(), None))?),
        _ => Ok(Arc::clone(array)),
    }
}
