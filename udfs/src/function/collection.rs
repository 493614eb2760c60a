//! Constructors of arrays, maps and rows, and functions on them.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{Array as _, ArrayRef, AsArray};
use arrow::compute::concat;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;

use super::Parameter::{Any, Array, Map, Object, Text};
use super::{Call, Function, function, text_literal};
use crate::error::FaultKind;
use crate::kernel::nested::Selection;
use crate::kernel::{Input, Operand, nested, or_null};
use crate::map::Entries;
use crate::types::Type;

pub(super) const FUNCTIONS: &[Function] = &[
    function("ARRAY", &[Any], array)
        .repeating()
        .written("ARRAY[any, ...]")
        .about("An array, a map or a row. `a[1]`, `m['key']` and `r.field` read their parts."),
    function("MAP", &[Any, Any], map).repeating().written("MAP[key, value, ...]"),
    function("ROW", &[Any], row).repeating(),
    function("OBJECT_OF", &[Text, Any], object)
        .optional(1)
        .repeating()
        .written("OBJECT_OF(class[, name, value, ...])")
        .about("A structured value, which is a row with a class name, and the same with some fields changed."),
    function("OBJECT_UPDATE", &[Object, Text, Any], updated)
        .repeating()
        .written("OBJECT_UPDATE(object, name, value, ...)"),
    function("CARDINALITY", &[Array], |call| call.returns(Type::Int, cardinality))
        .about("The number of elements or entries."),
    function("CARDINALITY", &[Map], |call| call.returns(Type::Int, cardinality)),
    function("MAP_KEYS", &[Map], |call| parts(call, Some(0)))
        .about("An array of the keys, the values, or rows of `key` and `value`."),
    function("MAP_VALUES", &[Map], |call| parts(call, Some(1))),
    function("MAP_ENTRIES", &[Map], |call| parts(call, None)),
    function("MAP_FROM_ARRAYS", &[Array, Array], zipped)
        .about("A map from keys and values, or from maps. Of equal keys the last stays."),
    function("MAP_UNION", &[Map], |call| call.unified()?.returns_same(union)).repeating(),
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
    call.returns(Type::Row(fields), |input| row_of(input, &input.operands, &[]))
}

fn row_of(input: &Input, fields: &[Operand], nulled_by: &[Operand]) -> Result<ArrayRef> {
    let fields = fields.iter().map(|field| nested::as_column(*field, input.rows)).collect::<Result<_>>()?;
    let nulls = input.output_nulled_by(nulled_by).nulls().cloned();
    Ok(Arc::new(nested::row(input.data_type, input.rows, fields, nulls)?))
}

/// The fields that the arguments after the first give, as names and values in turn.
fn named_fields(call: &Call) -> Result<Vec<(String, Type)>> {
    let refuse = |needs: &str| FaultKind::TypeMismatch.with(format!("{} needs {needs}", call.name));
    let (pairs, []) = call.args[1..].as_chunks() else { return Err(refuse("a value for each name").into()) };
    let mut seen = HashSet::new();
    let field = |[name, value]: &[Expr; 2]| {
        let name = text_literal(name).filter(|name| seen.insert(name.to_string()));
        Ok((name.ok_or_else(|| refuse("names that are constant and differ"))?.to_owned(), call.binder.type_of(value)?))
    };
    pairs.iter().map(field).collect()
}

fn object(call: Call) -> Result<Expr> {
    let class = text_literal(&call.args[0]).ok_or_else(|| call.mismatch().hint("the class must be a constant"))?;
    let of = Type::Structured(class.to_owned(), named_fields(&call)?);
    call.returns(of, |input| row_of(input, &every_other(input.operands.get(2..).unwrap_or_default()), &[]))
}

fn updated(mut call: Call) -> Result<Expr> {
    let (changes, binder) = (named_fields(&call)?, call.binder);
    let Type::Structured(class, mut fields) = call.types[0].clone() else { return Err(call.mismatch().into()) };
    let mut places = Vec::new();
    for (name, of) in changes {
        let unknown = || FaultKind::UnknownField.with(format!("{} has no field {name}", call.types[0]));
        let at = fields.iter().position(|field| field.0 == name).ok_or_else(unknown)?;
        places.push(at);
        match of {
            Type::Null => call.args[2 * places.len()] = binder.cast(Expr::default(), &fields[at].1)?,
            of => fields[at].1 = of,
        }
    }
    call.returns(Type::Structured(class, fields), move |input| {
        let old = nested::as_column(input[0], input.rows)?;
        let mut fields: Vec<_> = old.as_struct().columns().iter().map(Operand::column).collect();
        places.iter().zip(1..).for_each(|(at, pair)| fields[*at] = input[2 * pair]);
        row_of(input, &fields, &[input[0]])
    })
}

/// The array of a map's keys, its values, or its whole entries. Nothing is copied.
fn parts(call: Call, column: Option<usize>) -> Result<Expr> {
    let Type::Map(key, value) = call.types[0].clone() else { return Err(call.mismatch().into()) };
    let mut fields = vec![("key".to_owned(), *key), ("value".to_owned(), *value)];
    let element = match column {
        Some(column) => fields.remove(column).1,
        None => Type::Row(fields),
    };
    call.returns(Type::array(element), move |input| {
        let maps = input[0].array.as_list::<i32>();
        let elements = column.map_or(maps.values(), |column| maps.values().as_struct().column(column));
        nested::list(input.data_type, maps.offsets().clone(), Arc::clone(elements), maps.nulls().cloned())
    })
}

fn zipped(call: Call) -> Result<Expr> {
    let [Type::Array(key), Type::Array(value)] = &call.types[..] else { return Err(call.mismatch().into()) };
    let of = Type::Map(key.clone(), value.clone());
    call.returns(of, |input| {
        let (output, [keys, values]) = (input.output(), [input[0].ranges(), input[1].ranges()]);
        let is_uneven = |row: &usize| output.is_valid(*row) && keys(*row).len() != values(*row).len();
        if let Some(row) = (0..input.rows).find(is_uneven) {
            let message = format!("MAP_FROM_ARRAYS has {} keys and {} values", keys(row).len(), values(row).len());
            return Err(FaultKind::InvalidValue.with(message).into());
        }
        let [of_keys, of_values] = [&keys, &values].map(|range| {
            Selection::new(input.rows, |row, all| {
                all.extend(if output.is_valid(row) { range(row) } else { 0..0 }.map(|at| at as u32))
            })
        });
        let (keys, values) = (of_keys.of(input[0].elements())?, of_values.of(input[1].elements())?);
        nested::map_of_distinct(input.data_type, &of_keys.offsets, &keys, &values, output.nulls().cloned())
    })
}

/// Lays the operands' entries end to end, which is a plain copy, and then picks each row's from among them.
fn union(input: &Input) -> Result<ArrayRef> {
    let (mut parts, mut ranges, mut length) = (Vec::new(), Vec::new(), 0);
    for maps in &input.operands {
        let offsets = Entries::of(maps.array).offsets;
        let (first, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
        let (range, start) = (maps.ranges(), length);
        parts.push(maps.elements().slice(first, end - first));
        ranges.push(move |row| range(row).start - first + start..range(row).end - first + start);
        length += end - first;
    }
    let all = concat(&Vec::from_iter(parts.iter().map(AsRef::as_ref)))?;
    let (entries, nulls) = (|row| ranges.iter().flat_map(move |range| range(row)), input.output().nulls().cloned());
    let parts = [0, 1].map(|part| all.as_struct().column(part).as_ref());
    nested::map_of_entries(input.data_type, input.rows, entries, parts, nulls)
}

pub(crate) fn cardinality(input: &Input) -> Result<ArrayRef> {
    let range = input[0].ranges();
    input.output().values(|row| Some(range(row).len() as i32), or_null)
}
