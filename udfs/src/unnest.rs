//! The lists that a planner turns into rows.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray, Int32Array};
use arrow::buffer::OffsetBuffer;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;

use crate::binder::Binder;
use crate::error::{FaultKind, mismatch};
use crate::kernel::{Input, Notation, Operation, nested};
use crate::types::Type;

impl Binder<'_> {
    /// An array with a ROW for each row that UNNEST makes of an array or a map.
    pub fn elements(&self, collection: Expr, with_ordinality: bool) -> Result<Expr> {
        let mut fields = match self.type_of(&collection)? {
            Type::Array(element) => match *element {
                Type::Row(fields) | Type::Structured(_, fields) => fields,
                other => vec![("EXPR$0".to_owned(), other)],
            },
            Type::Map(key, value) => vec![("KEY".to_owned(), *key), ("VALUE".to_owned(), *value)],
            other => return Err(mismatch("UNNEST", &[other]).into()),
        };
        fields.extend(with_ordinality.then(|| ("ORDINALITY".to_owned(), Type::Int)));
        let row = Type::Row(fields);
        let row_type = row.data_type();
        let kernel = move |input: &Input| {
            let lists = input[0].array.as_list::<i32>();
            let (offsets, elements) = (lists.offsets(), lists.values());
            let mut columns = match elements.as_struct_opt() {
                Some(rows) => rows.columns().iter().map(|field| nested::with_nulls(field, rows.nulls())).collect(),
                None => Ok(vec![Arc::clone(elements)]),
            }?;
            if with_ordinality {
                let mut positions = vec![0; offsets[0] as usize];
                positions.extend(offsets.lengths().flat_map(|length| 1..=length as i32));
                positions.resize(elements.len(), 0);
                columns.push(Arc::new(Int32Array::from(positions)));
            }
            let rows = Arc::new(nested::row(&row_type, elements.len(), columns, None)?);
            nested::list(input.data_type, offsets.clone(), rows, lists.nulls().cloned())
        };
        Ok(Operation::new("UNNEST", Notation::Function, Type::array(row), kernel).apply(vec![collection]))
    }

    /// An array with as many elements as a BIGINT says, or with none if that is negative.
    pub fn list_of_length(&self, length: Expr) -> Expr {
        let kernel = |input: &Input| {
            let length = input[0].integers();
            let offsets = OffsetBuffer::try_from_lengths((0..input.rows).map(|row| length(row).max(0) as usize))
                .map_err(|_| FaultKind::Overflow.with("overflow: one batch of rows has too many copies"))?;
            let elements = BooleanArray::new_null(offsets[input.rows] as usize);
            nested::list(input.data_type, offsets, Arc::new(elements), None)
        };
        Operation::new("COPIES", Notation::Function, Type::array(Type::Boolean), kernel).apply(vec![length])
    }
}
