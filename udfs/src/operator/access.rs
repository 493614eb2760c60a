//! A row's field, an array's element and a map's value.

use arrow::array::{Array, ArrayRef, AsArray, make_comparator, new_null_array};
use arrow::compute::{SortOptions, take};
use arrow::datatypes::DataType;
use datafusion::common::{ScalarValue, internal_datafusion_err};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, ScalarUDFImpl, lit};

use crate::binder::Binder;
use crate::coercion::common_of_two;
use crate::error::{FaultKind, mismatch};
use crate::kernel::{Input, Notation, Operation, integer_literal, nested, or_null};
use crate::map::Entries;
use crate::types::Type;

impl Binder<'_> {
    /// `base.name`, which is NULL where `base` is. The name must match exactly.
    pub fn field(&self, base: Expr, name: &str) -> Result<Expr> {
        let of = self.type_of(&base)?;
        let missing = |kind: FaultKind| kind.with(format!("{of} has no field {name}")).into();
        let Some(fields) = of.fields() else { return Err(missing(FaultKind::TypeMismatch)) };
        let Some(position) = fields.iter().position(|field| field.0 == name) else {
            return Err(missing(FaultKind::UnknownField));
        };
        let (name, of) = fields[position].clone();
        let operation = Operation::new(name.clone(), Notation::Field(position), of, move |input| {
            // By name, so that it still works once unread fields are pruned from the row.
            let row = input[0].array.as_struct();
            let field =
                row.column_by_name(&name).ok_or_else(|| internal_datafusion_err!("the row lost its field {name}"))?;
            nested::with_nulls(field, row.nulls())
        });
        Ok(operation.apply(vec![base]))
    }

    /// `base[index]`: an array's element, counted from 1, a map's value or a row's field. What is absent is NULL.
    pub fn item(&self, base: Expr, index: Expr) -> Result<Expr> {
        let types = [self.type_of(&base)?, self.type_of(&index)?];
        let refused = || mismatch("[]", &types);
        match (&types[0], &types[1]) {
            (Type::Postgres(_), _) => self.call("SUBSCRIPT", vec![base, index]),
            (Type::Array(_), _) if self.is_postgres() => self.call("SUBSCRIPT", vec![base, index]),
            (Type::Array(element), of) if of.is_integer() || *of == Type::Null => {
                if let Some(position @ ..1) = integer_literal(&index) {
                    let message = format!("an array's index starts at 1, but this one is {position}");
                    return Err(FaultKind::InvalidValue.with(message).into());
                }
                let index = if *of == Type::Null { self.cast(index, &Type::Int)? } else { index };
                Ok(Operation::new("ITEM", Notation::Item, (**element).clone(), array_element).apply(vec![base, index]))
            }
            (Type::Map(key, value), of) => {
                let common = common_of_two(key, of).ok_or_else(refused)?;
                let is_held_alike = common.data_type() == key.data_type();
                let base =
                    if is_held_alike { base } else { self.cast(base, &Type::map(common.clone(), (**value).clone()))? };
                let operation = Operation::new("ITEM", Notation::Item, (**value).clone(), map_value);
                Ok(operation.apply(vec![base, self.widen(index, &common)?]))
            }
            (Type::Row(_) | Type::Structured(..), _) => match index.as_literal() {
                Some(ScalarValue::Utf8(Some(name))) => self.field(base, name),
                _ => Err(refused().hint("name a row's field with a string literal").into()),
            },
            _ => Err(refused().into()),
        }
    }
}

/// The row and the field's position in it, if `expr` reads a row's field.
pub fn as_field_access(expr: &Expr) -> Option<(&Expr, usize)> {
    let (operation, args) = Operation::of(expr)?;
    let Notation::Field(position) = operation.notation() else { return None };
    Some((args.first()?, position))
}

/// The fields of `ROW(…)`, also after it was folded to a literal.
pub(crate) fn row_constructor_fields(expr: &Expr) -> Result<Option<Vec<Expr>>> {
    match (expr.as_literal(), Operation::of(expr)) {
        (Some(ScalarValue::Struct(row)), _) if row.is_valid(0) => {
            row.columns().iter().map(|field| Ok(Some(lit(ScalarValue::try_from_array(field, 0)?)))).collect()
        }
        (_, Some((operation, args))) if operation.name() == "ROW" => Ok(Some(args.to_vec())),
        _ => Ok(None),
    }
}

fn array_element(input: &Input) -> Result<ArrayRef> {
    let (range, position) = (input[0].ranges(), input[1].integers());
    pick(input, input[0].array.as_list::<i32>().values(), |row| {
        range(row).nth(usize::try_from(position(row)).ok()?.checked_sub(1)?)
    })
}

fn map_value(input: &Input) -> Result<ArrayRef> {
    let (map, range) = (Entries::of(input[0].array), input[0].ranges());
    let compare = make_comparator(map.keys, input[1].array, SortOptions::default())?;
    pick(input, map.values, |row| range(row).rfind(|&entry| compare(entry, input[1].index(row)).is_eq()))
}

/// The value of `child` that `find` gives for each row.
pub(crate) fn pick(input: &Input, child: &ArrayRef, find: impl Fn(usize) -> Option<usize>) -> Result<ArrayRef> {
    if child.is_empty() {
        return Ok(new_null_array(input.data_type, input.rows));
    }
    let indices = input.output().typed(DataType::UInt32).values(|row| Some(find(row)? as u32), or_null)?;
    Ok(take(child, &indices, None)?)
}
