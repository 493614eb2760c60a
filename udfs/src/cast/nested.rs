//! Casts of arrays, maps and rows, part by part. Under TRY_CAST a part that fails makes the whole value NULL.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use datafusion::common::internal_err;
use datafusion::error::Result;

use super::Cast;
use crate::kernel::Operand;
use crate::kernel::nested::{self, Selection};
use crate::map::{self, Entries};
use crate::types::Type;

pub(super) fn cast(cast: &Cast) -> Result<ArrayRef> {
    let (array, data_type) = (cast.value.array, cast.to.data_type());
    let mut parts = Parts { cast, nulls: array.logical_nulls() };
    match (cast.from, cast.to) {
        (Type::Array(from), Type::Array(to)) => {
            let visible = visible(cast);
            let elements =
                parts.cast(&visible.of(array.as_list::<i32>().values())?, from, to, |row| visible.range(row))?;
            nested::list(&data_type, visible.offsets, elements, parts.nulls)
        }
        (Type::Map(from_key, from), Type::Map(to_key, to)) => {
            let (visible, map) = (visible(cast), Entries::of(array));
            let keys = parts.cast(&visible.of(map.keys)?, from_key, to_key, |row| visible.range(row))?;
            let values = parts.cast(&visible.of(map.values)?, from, to, |row| visible.range(row))?;
            if from_key == to_key {
                Ok(map::build(&data_type, visible.offsets, keys, values, parts.nulls)?)
            } else {
                nested::map_of_distinct(&data_type, &visible.offsets, &keys, &values, parts.nulls)
            }
        }
        (Type::Row(from) | Type::Structured(_, from), Type::Row(to)) => {
            let fields = array.as_struct().columns().iter().zip(from.iter().zip(to)).map(|(field, (from, to))| {
                parts.cast(&nested::with_nulls(field, array.nulls())?, &from.1, &to.1, |row| row..row + 1)
            });
            let fields = fields.collect::<Result<_>>()?;
            Ok(Arc::new(nested::row(&data_type, cast.rows(), fields, parts.nulls)?))
        }
        (from, to) => internal_err!("no cast from {from} to {to}"),
    }
}

/// The children that belong to a value. Others, outside a slice or under a NULL, must not fail the cast.
fn visible(cast: &Cast) -> Selection {
    let (range, is_valid) = (cast.value.ranges(), cast.value.validity());
    Selection::new(cast.rows(), |row, indices| {
        if is_valid(row) {
            indices.extend(range(row).map(|index| index as u32));
        }
    })
}

struct Parts<'a> {
    cast: &'a Cast<'a>,
    /// The rows that are NULL, or in which a part has failed.
    nulls: Option<NullBuffer>,
}

impl Parts<'_> {
    /// Casts a child array, of which `range` tells each row's share.
    fn cast(
        &mut self,
        part: &ArrayRef,
        from: &Type,
        to: &Type,
        range: impl Fn(usize) -> Range<usize>,
    ) -> Result<ArrayRef> {
        let value = Operand::column(part);
        let result = Cast { value, from, to, ..*self.cast }.run()?;
        if result.logical_null_count() > part.logical_null_count() {
            let is_kept = |index| result.is_valid(index) || part.is_null(index);
            let kept = BooleanBuffer::collect_bool(self.cast.rows(), |row| range(row).all(is_kept));
            self.nulls = NullBuffer::union(self.nulls.as_ref(), Some(&kept.into()));
        }
        Ok(result)
    }
}
