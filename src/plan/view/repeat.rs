//! Skips planning for a lookup that differs from an earlier one only in its key.
//!
//! Planning costs many times what the index does. Only whole numbers and text are put in directly, whose meaning is the
//! same in both dialects and does not depend on their value.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::ArrayRef;
use datafusion::common::ScalarValue;
use parking_lot::Mutex;
use rillway_udfs::{Dialect, Type};

use super::Lookup;
use crate::catalog::{Catalog, Object};
use crate::plan::{Columns, Plan, SelectPlan};
use crate::settings::{RuntimeMode, Settings};
use crate::sql::ast::{BinaryOperator, Expr, Query, SetExpr, TableFactor, Value};
use crate::sql::{self, Parameter, Select};
use crate::view::MaterializedView;

const MOST_REMEMBERED: usize = 32;

/// A session's last lookups, newest first.
#[derive(Default)]
pub struct Repeats(Mutex<VecDeque<Remembered>>);

struct Remembered {
    form: Form,
    picked: Vec<usize>,
    columns: Columns,
}

/// All that planning depends on, but for the key.
#[derive(PartialEq)]
struct Form {
    /// That of the view.
    job: String,
    dialect: Dialect,
    /// With NULL for each constant of its condition.
    query: Box<Query>,
}

/// A query of one view, whose condition sets each column of the key to a constant.
pub struct Keyed {
    form: Form,
    view: Arc<MaterializedView>,
    keys: Vec<ArrayRef>,
}

impl Keyed {
    pub fn of(select: &Select, catalog: &Catalog, settings: &Settings) -> Option<Keyed> {
        let SetExpr::Select(body) = &*select.query.body else { return None };
        let ([from], Some(_)) = (&body.from[..], &body.selection) else { return None };
        let TableFactor::Table { name, alias, .. } = &from.relation else { return None };
        let is_renamed = select.query.with.is_some() || alias.as_ref().is_some_and(|alias| !alias.columns.is_empty());
        if is_renamed || select.emit_changes || settings.mode == RuntimeMode::Streaming {
            return None;
        }
        let Object::Materialized(view) = catalog.get(name).ok()?.object else { return None };
        let mut query = select.query.clone();
        let SetExpr::Select(body) = &mut *query.body else { return None };
        let mut keys = vec![None; view.shape.key.as_ref()?.len()];
        take_keys(body.selection.as_mut()?, &view, &select.parameters, &mut keys)?;
        let form = Form { job: view.job.clone(), dialect: settings.dialect, query };
        Some(Keyed { form, view, keys: keys.into_iter().collect::<Option<_>>()? })
    }
}

impl Repeats {
    pub fn recall(&self, keyed: &Keyed) -> Option<SelectPlan> {
        let all = self.0.lock();
        let Remembered { picked, columns, .. } = all.iter().find(|earlier| earlier.form == keyed.form)?;
        let lookup = Lookup { view: keyed.view.clone(), keys: keyed.keys.clone(), columns: picked.clone() };
        Some(SelectPlan { plan: Plan::Lookup(lookup), columns: columns.clone(), is_changelog: false })
    }

    /// Remembers it if the planner has read it in the same way.
    pub fn note(&self, keyed: Keyed, planned: &SelectPlan) {
        if let Plan::Lookup(lookup) = &planned.plan
            && Arc::ptr_eq(&lookup.view, &keyed.view)
            && lookup.keys == keyed.keys
        {
            let mut all = self.0.lock();
            all.truncate(MOST_REMEMBERED - 1);
            all.push_front(Remembered {
                form: keyed.form,
                picked: lookup.columns.clone(),
                columns: planned.columns.clone(),
            });
        }
    }
}

/// Moves the constants of `condition` into `keys`, which has a place for each column of the view's key.
fn take_keys(
    condition: &mut Expr,
    view: &MaterializedView,
    parameters: &[Parameter],
    keys: &mut [Option<ArrayRef>],
) -> Option<()> {
    match condition {
        Expr::Nested(inner) => take_keys(inner, view, parameters, keys),
        Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
            take_keys(left, view, parameters, keys)?;
            take_keys(right, view, parameters, keys)
        }
        Expr::BinaryOp { left, op: BinaryOperator::Eq, right } => {
            let (name, constant) = match (&**left, &mut **right) {
                (Expr::Identifier(name), Expr::Value(constant)) => (name, constant),
                (Expr::CompoundIdentifier(names), Expr::Value(constant)) => (names.last()?, constant),
                _ => return None,
            };
            let fields = view.shape.schema.fields();
            let column = sql::resolve(name, fields.iter().map(|field| field.name().as_str()).zip(0..))?;
            let place = view.shape.key.as_ref()?.iter().position(|own| *own == column)?;
            let constant = std::mem::replace(&mut constant.value, Value::Null);
            let value = value_of(constant, &Type::of(&fields[column]).ok()?, parameters)?;
            keys[place].replace(value.to_array().ok()?).is_none().then_some(())
        }
        _ => None,
    }
}

fn value_of(constant: Value, column: &Type, parameters: &[Parameter]) -> Option<ScalarValue> {
    let (own, text) = match constant {
        Value::Number(digits, false) => (Type::BigInt, digits),
        Value::SingleQuotedString(text) => (Type::STRING, text),
        Value::Placeholder(name) => {
            let parameter = parameters.get(name.strip_prefix('$')?.parse::<usize>().ok()?.checked_sub(1)?)?;
            (Type::of_oid(parameter.oid)?, parameter.text.clone()?)
        }
        _ => return None,
    };
    match (&own, column) {
        (Type::VarChar(_), Type::VarChar(_)) => Some(ScalarValue::Utf8(Some(text))),
        _ => integer(&text, &own).and(integer(&text, column)),
    }
}

fn integer(text: &str, of: &Type) -> Option<ScalarValue> {
    match of {
        Type::TinyInt => text.parse::<i8>().ok().map(Into::into),
        Type::SmallInt => text.parse::<i16>().ok().map(Into::into),
        Type::Int => text.parse::<i32>().ok().map(Into::into),
        Type::BigInt => text.parse::<i64>().ok().map(Into::into),
        _ => None,
    }
}
