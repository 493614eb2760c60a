//! Constructors of arrays, maps and rows, and functions on them.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{Array, ArrayRef};
use datafusion::error::Result;
use datafusion::logical_expr::Expr;

use super::Parameter::{Any, Collection};
use super::{Call, Function, function};
use crate::error::FaultKind;
use crate::kernel::{Input, Operand, nested, or_null};
use crate::types::Type;

pub(super) const FUNCTIONS: &[Function] = &[
    function("ARRAY", &[Any], array).repeating(),
    function("MAP", &[Any, Any], map).repeating(),
    function("ROW", &[Any], row).repeating(),
    function("CARDINALITY", &[Collection], |call| call.returns(Type::Int, cardinality)),
];

fn array(call: Call) -> Result<Expr> {
    let (args, element) = call.binder.unify(call.name, call.args)?;
    Call { args, ..call }.returns(Type::array(element), |input| {
        let (offsets, elements) = nested::row_by_row(&input.operands, input.rows)?;
        nested::list(input.data_type, offsets, elements, None)
    })
}

fn map(call: Call) -> Result<Expr> {
    if call.args.len() % 2 == 1 {
        return Err(FaultKind::TypeMismatch.with("MAP needs an even number of arguments: a value for each key").into());
    }
    let (keys, key) = call.binder.unify(call.name, every_other(&call.args))?;
    let (values, value) = call.binder.unify(call.name, every_other(&call.args[1..]))?;
    let literals: HashSet<_> = keys.iter().filter_map(Expr::as_literal).collect();
    let constant_keys = (literals.len() == keys.len()).then(RepeatedKeys::default);
    let args = keys.into_iter().zip(values).flat_map(<[Expr; 2]>::from).collect();
    Call { args, ..call }.returns(Type::map(key, value), move |input| {
        let keys = every_other(&input.operands);
        let (offsets, values) = nested::row_by_row(&every_other(&input.operands[1..]), input.rows)?;
        match &constant_keys {
            Some(repeated) => {
                Ok(crate::map::build(input.data_type, offsets, repeated.get(&keys, input.rows)?, values, None)?)
            }
            None => nested::map_of_distinct(
                input.data_type,
                &offsets,
                &nested::row_by_row(&keys, input.rows)?.1,
                &values,
                None,
            ),
        }
    })
}

fn every_other<T: Clone>(items: &[T]) -> Vec<T> {
    items.iter().step_by(2).cloned().collect()
}

/// Distinct constant keys, laid out once for the longest batch so far. Every batch shares a slice of them.
#[derive(Default)]
struct RepeatedKeys(Mutex<Option<ArrayRef>>);

impl RepeatedKeys {
    fn get(&self, keys: &[Operand], rows: usize) -> Result<ArrayRef> {
        let count = keys.len() * rows;
        let mut cached = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let longest = match cached.take() {
            Some(longest) if longest.len() >= count => longest,
            _ => nested::row_by_row(keys, rows)?.1,
        };
        Ok(cached.insert(longest).slice(0, count))
    }
}

fn row(call: Call) -> Result<Expr> {
    let fields = call.types.iter().enumerate().map(|(position, of)| (format!("EXPR${position}"), of.clone())).collect();
    call.returns(Type::Row(fields), |input| {
        let fields = input.operands.iter().map(|&field| match field.is_constant() {
            true => Ok(nested::row_by_row(&[field], input.rows)?.1),
            false => Ok(Arc::clone(field.array)),
        });
        Ok(Arc::new(nested::row(input.data_type, input.rows, fields.collect::<Result<_>>()?, None)?))
    })
}

pub(crate) fn cardinality(input: &Input) -> Result<ArrayRef> {
    let range = input[0].ranges();
    input.output().values(|row| Some(range(row).len() as i32), or_null)
}
