//! ARRAY and MAP columns.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ListArray, StringArray, UInt32Array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::take_arrays;
use arrow::datatypes::DataType;
use rillway_udfs::Type;

use super::Context;
use super::buffer::{Bytes, Offsets};
use super::column::Column;
use crate::error::Result;
use crate::format::Usage;
use crate::format::json::syntax::{Cursor, last_of_each_key};

pub struct List {
    offsets: Offsets,
    pub elements: Column,
}

impl List {
    pub fn new(path: &str, element: &Type) -> Self {
        List { offsets: Offsets::new(), elements: Column::new(format!("{path}[]"), element, &Usage::Whole) }
    }

    #[inline(never)]
    pub fn read(&mut self, cursor: &mut Cursor, context: &mut Context) -> Result<()> {
        self.read_items(cursor, b']', context, |_| Ok(()))
    }

    /// Reads a container's values, each after `read_key` has read what leads it.
    fn read_items(
        &mut self,
        cursor: &mut Cursor,
        close: u8,
        context: &mut Context,
        mut read_key: impl FnMut(&mut Cursor) -> Result<()>,
    ) -> Result<()> {
        cursor.open()?;
        let start = self.offsets.end();
        let mut end = start;
        while cursor.next_item(close, end == start)? {
            read_key(cursor)?;
            self.elements.read(cursor, end, context)?;
            end += 1;
        }
        self.offsets.push(end);
        Ok(())
    }

    /// Adds a row. `put` takes the elements and their count, and raises that for each that it reads into them.
    pub fn push(&mut self, put: impl FnOnce(&mut Column, &mut usize) -> Result<()>) -> Result<()> {
        let mut end = self.offsets.end();
        put(&mut self.elements, &mut end)?;
        self.offsets.push(end);
        Ok(())
    }

    /// Adds empty rows, or takes rows away.
    pub fn resize(&mut self, rows: usize) {
        self.offsets.resize(rows);
        self.elements.truncate(self.offsets.end());
    }

    pub fn finish(&mut self, data_type: DataType, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let DataType::List(field) = data_type else { unreachable!("an ARRAY is a list") };
        let (offsets, elements) = self.take()?;
        Ok(Arc::new(ListArray::try_new(field, offsets, elements, nulls)?))
    }

    fn take(&mut self) -> Result<(OffsetBuffer<i32>, ArrayRef)> {
        let elements = self.elements.finish(self.offsets.end())?;
        Ok((self.offsets.finish()?, elements))
    }
}

pub struct Map {
    pub keys: Bytes,
    pub values: List,
}

impl Map {
    pub fn new(path: &str, value: &Type) -> Self {
        Map { keys: Bytes::new(), values: List::new(path, value) }
    }

    #[inline(never)]
    pub fn read(&mut self, cursor: &mut Cursor, context: &mut Context) -> Result<()> {
        self.values.read_items(cursor, b'}', context, |cursor| {
            cursor.key()?.append_to(&mut self.keys.data);
            self.keys.end_row();
            Ok(())
        })
    }

    pub fn resize(&mut self, rows: usize) {
        self.values.resize(rows);
        self.keys.resize(self.values.offsets.end());
    }

    pub fn finish(&mut self, data_type: DataType, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let (key_offsets, key_data) = self.keys.finish()?;
        let keys = StringArray::try_new(key_offsets, key_data, None)?;
        let (offsets, values) = self.values.take()?;
        let (offsets, columns) = drop_repeated_keys(offsets, keys, values)?;
        Ok(rillway_udfs::map::build(&data_type, offsets, columns[0].clone(), columns[1].clone(), nulls)?)
    }
}

/// Done once for a batch, since an entry cannot be taken out of the middle of a column that is being filled.
fn drop_repeated_keys(
    offsets: OffsetBuffer<i32>,
    keys: StringArray,
    values: ArrayRef,
) -> Result<(OffsetBuffer<i32>, Vec<ArrayRef>)> {
    let maps = || offsets.windows(2).map(|ends| ends[0] as usize..ends[1] as usize);
    let survivors = |entries| last_of_each_key(entries, |entry| keys.value(entry).as_bytes());
    if maps().all(|entries| survivors(entries).is_none()) {
        return Ok((offsets, vec![Arc::new(keys), values]));
    }
    let mut kept = Vec::with_capacity(keys.len());
    let offsets = OffsetBuffer::from_lengths(maps().map(|entries| {
        let entries = survivors(entries.clone()).unwrap_or_else(|| entries.collect());
        kept.extend(entries.iter().map(|entry| *entry as u32));
        entries.len()
    }));
    Ok((offsets, take_arrays(&[Arc::new(keys), values], &UInt32Array::from(kept), None)?))
}
