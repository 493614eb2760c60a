//! Finds the keys that conditions ask for.

use std::sync::Arc;

use arrow::array::{ArrayRef, new_empty_array};
use arrow::datatypes::{DataType, Schema};
use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use rillway_udfs::mark::as_cast;

use crate::change::batch;
use crate::operator::evaluate;
use crate::plan::stream::physical;
use crate::view::Shape;

/// More keys than this are found by a scan, so that a view's job never waits long for its index.
const MOST_KEYS: usize = 4096;

/// A condition that holds just if a column of the key has one of these values, which are of the column's type.
pub struct Choice {
    pub column: usize,
    values: Vec<ScalarValue>,
}

/// Which of the view's columns a name stands for.
pub type Resolve<'a> = &'a dyn Fn(&Column) -> Option<usize>;

impl Choice {
    pub fn of(condition: &Expr, shape: &Shape, resolve: Resolve) -> Option<Choice> {
        match condition {
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) => {
                let among = |column, value| Choice::among(column, std::slice::from_ref(value), shape, resolve);
                among(left, right).or_else(|| among(right, left))
            }
            Expr::InList(list) if !list.negated => Choice::among(&list.expr, &list.list, shape, resolve),
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
                let (mut left, right) = (Choice::of(left, shape, resolve)?, Choice::of(right, shape, resolve)?);
                left.values.extend(right.values);
                (left.column == right.column).then_some(left)
            }
            _ => None,
        }
    }

    fn among(subject: &Expr, constants: &[Expr], shape: &Shape, resolve: Resolve) -> Option<Choice> {
        let uncast = if let Expr::Cast(cast) = subject { Some(&*cast.expr) } else { as_cast(subject) };
        let column = resolve(uncast.unwrap_or(subject).try_as_col()?)?;
        let own = shape.schema.field(column).data_type();
        // The index compares bytes, which tell 0.0 from -0.0.
        if !shape.key.as_ref()?.contains(&column) || own.is_floating() || own.is_nested() {
            return None;
        }
        let mut values = Vec::new();
        for value in constants.iter().map(constant) {
            match value? {
                value if value.is_null() => {}
                value if uncast.is_none() && value.data_type() == *own => values.push(value),
                // A value that does not fit the column is in no row.
                value if is_wider(&value.data_type(), own) => values.extend(value.cast_to(own).ok()),
                _ => return None,
            }
        }
        Some(Choice { column, values })
    }
}

fn is_wider(wide: &DataType, narrow: &DataType) -> bool {
    wide.is_signed_integer() && narrow.is_signed_integer() && wide.primitive_width() > narrow.primitive_width()
}

/// The value of a literal, which may be under casts.
fn constant(expr: &Expr) -> Option<ScalarValue> {
    if let Expr::Literal(value, _) = expr {
        return Some(value.clone());
    }
    let mut inner = expr;
    while !matches!(inner, Expr::Literal(..)) {
        inner = if let Expr::Cast(cast) = inner { &cast.expr } else { as_cast(inner)? };
    }
    let one_row = batch(&Arc::new(Schema::empty()), Vec::new(), 1).ok()?;
    ScalarValue::try_from_array(&evaluate(&physical(expr, &DFSchema::empty()).ok()?, &one_row).ok()?, 0).ok()
}

/// As columns, every key that has a chosen value in each column. `None` if a column has no choice, or they are too many.
pub fn keys(choices: &[Choice], shape: &Shape) -> Option<Vec<ArrayRef>> {
    let key = shape.key.as_ref().filter(|key| !key.is_empty())?;
    let chosen = |column: &usize| choices.iter().find(|choice| choice.column == *column);
    let choices: Vec<_> = key.iter().map(chosen).collect::<Option<_>>()?;
    let count = choices.iter().try_fold(1_usize, |count, choice| count.checked_mul(choice.values.len()));
    let (count, mut period) = (count.filter(|count| *count <= MOST_KEYS)?, 1);
    let column = |Choice { column, values }: &Choice| {
        if count == 0 {
            return Some(new_empty_array(shape.schema.field(*column).data_type()));
        }
        let repeats = period;
        period *= values.len();
        ScalarValue::iter_to_array((0..count).map(|row| values[row / repeats % values.len()].clone())).ok()
    };
    choices.into_iter().map(column).collect()
}
