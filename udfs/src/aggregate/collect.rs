//! The aggregate under COLLECT and PERCENTILE, which DataFusion lacks: a map from each value to its count.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, AsArray, Int32Array, UInt32Array, make_comparator, new_empty_array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{SortOptions, take};
use arrow::datatypes::{DataType, Field, FieldRef, Int32Type};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, Signature, Volatility};

use crate::map::{self, Entries};
use crate::types::Type;

pub(super) static COLLECT: LazyLock<Arc<AggregateUDF>> =
    LazyLock::new(|| Arc::new(Collect(Signature::any(1, Volatility::Immutable)).into()));

#[derive(Debug, PartialEq, Eq, Hash)]
struct Collect(Signature);

impl AggregateUDFImpl for Collect {
    fn name(&self) -> &str {
        "collect"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(map::data_type(Field::new("key", arguments[0].clone(), true), Type::Int.field("value")))
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        Ok(vec![Arc::new(Field::new(args.name, args.return_type().clone(), true))])
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let (of, result) = (args.expr_fields[0].data_type().clone(), args.return_type().clone());
        Ok(Box::new(Counts { of, result, most: if args.is_distinct { 1 } else { i32::MAX }, counts: HashMap::new() }))
    }
}

#[derive(Debug)]
struct Counts {
    of: DataType,
    result: DataType,
    most: i32,
    counts: HashMap<ScalarValue, i32>,
}

impl Counts {
    fn add(&mut self, values: &ArrayRef, row: usize, count: i32) -> Result<()> {
        let value = ScalarValue::try_from_array(values, row)?;
        if !value.is_null() {
            let total = self.counts.entry(value.compacted()).or_default();
            *total = total.saturating_add(count).min(self.most);
        }
        Ok(())
    }
}

impl Accumulator for Counts {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        (0..values[0].len()).try_for_each(|row| self.add(&values[0], row, 1))
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        let Entries { offsets, keys, values } = Entries::of(&states[0]);
        let mut entries = offsets[0] as usize..offsets[offsets.len() - 1] as usize;
        entries.try_for_each(|entry| self.add(keys, entry, values.as_primitive::<Int32Type>().value(entry)))
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.evaluate()?])
    }

    /// In the order of the values, as on a stream.
    fn evaluate(&mut self) -> Result<ScalarValue> {
        let keys = match self.counts.is_empty() {
            true => new_empty_array(&self.of),
            false => ScalarValue::iter_to_array(self.counts.keys().cloned())?,
        };
        let compare = make_comparator(&keys, &keys, SortOptions::default())?;
        let mut order: Vec<u32> = (0..keys.len() as u32).collect();
        order.sort_unstable_by(|a, b| compare(*a as usize, *b as usize));
        let (order, counts) = (UInt32Array::from(order), Int32Array::from_iter_values(self.counts.values().copied()));
        let offsets = OffsetBuffer::from_lengths([keys.len()]);
        let map = map::build(&self.result, offsets, take(&keys, &order, None)?, take(&counts, &order, None)?, None)?;
        ScalarValue::try_from_array(&map, 0)
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.counts.capacity() * size_of::<(ScalarValue, i32)>()
    }
}
