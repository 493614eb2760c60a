//! `SELECT set_config(name, value, is_local)`. The planner changes nothing, so the connection makes these calls, and
//! the query is planned with their results in their places.

use rillway_udfs::Type;

use super::connection::Connection;
use super::reader::Reader;
use crate::error::{Code, Error, Result};
use crate::settings::read_flag;
use crate::sql::ast::{self, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, SelectItem, SetExpr, Value};
use crate::sql::{Parameter, Select, Statement};

const NAME: &str = "set_config";

/// The select list of a query that gives one row, from no table.
fn items(query: &ast::Query) -> &[SelectItem] {
    match &*query.body {
        SetExpr::Select(body)
            if body.from.is_empty()
                && body.selection.is_none()
                && body.having.is_none()
                && query.limit_clause.is_none()
                && query.fetch.is_none() =>
        {
            &body.projection
        }
        _ => &[],
    }
}

/// The arguments of `expr`, if it calls the function `name`.
fn call<'a>(expr: &'a Expr, name: &str) -> Option<Vec<&'a Expr>> {
    let Expr::Function(function) = expr else { return None };
    let is =
        |part: &ast::ObjectNamePart, name| part.as_ident().is_some_and(|part| part.value.eq_ignore_ascii_case(name));
    let FunctionArguments::List(list) = &function.args else { return None };
    let argument = |argument: &'a FunctionArg| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    };
    let (last, schema) = function.name.0.split_last()?;
    (is(last, name) && schema.iter().all(|part| is(part, "pg_catalog"))).then_some(())?;
    list.args.iter().map(argument).collect()
}

fn constant(expr: &Expr) -> Option<&Value> {
    match expr {
        Expr::Value(value) => Some(&value.value),
        Expr::Nested(inner) => constant(inner),
        other => constant(call(other, "CAST")?.first()?),
    }
}

/// The arguments of an item that calls `set_config` with constants and parameters.
fn arguments(item: &SelectItem) -> Option<[&Value; 3]> {
    let (SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. }) = item else { return None };
    call(expr, NAME)?.into_iter().map(constant).collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn parameter_index(value: &Value) -> Option<usize> {
    let Value::Placeholder(name) = value else { return None };
    usize::from(name.strip_prefix('$')?.parse::<u16>().ok()?).checked_sub(1)
}

fn text(value: &Value, parameters: &[Parameter]) -> Result<Option<String>> {
    Ok(match value {
        Value::Null => None,
        Value::Placeholder(name) => {
            let parameter = parameter_index(value).and_then(|index| parameters.get(index));
            parameter
                .ok_or_else(|| Code::UndefinedParameter.with(format!("there is no parameter {name}")))?
                .text
                .clone()
        }
        other => Some(other.clone().into_string().unwrap_or_else(|| other.to_string())),
    })
}

pub fn is_called(select: &Select) -> bool {
    items(&select.query).iter().any(|item| arguments(item).is_some())
}

/// The query with each call replaced by the next of `results`.
fn with_results(mut select: Select, mut results: impl Iterator<Item = String>) -> Select {
    if let SetExpr::Select(body) = &mut *select.query.body {
        for item in body.projection.iter_mut().filter(|item| arguments(item).is_some()) {
            let alias =
                if let SelectItem::ExprWithAlias { alias, .. } = item { alias.clone() } else { Ident::new(NAME) };
            let expr = Expr::value(Value::SingleQuotedString(results.next().unwrap_or_default()));
            *item = SelectItem::ExprWithAlias { expr, alias };
        }
    }
    select
}

/// If it calls `set_config`, a statement with the same columns that does not. The calls' parameters get their `types`.
pub fn without_calls(statement: &Statement, types: &mut Vec<u32>) -> Option<Statement> {
    let Statement::Select(select) = statement else { return None };
    for arguments in items(&select.query).iter().filter_map(arguments) {
        for (argument, of) in arguments.into_iter().zip([Type::STRING, Type::STRING, Type::Boolean]) {
            let Some(index) = parameter_index(argument) else { continue };
            types.resize(types.len().max(index + 1), 0);
            types[index] = if types[index] == 0 { of.oid() } else { types[index] };
        }
    }
    is_called(select).then(|| Statement::Select(with_results(select.clone(), std::iter::empty())))
}

impl Connection {
    pub(super) async fn set_config(&mut self, select: Select) -> Result<Reader> {
        let (all, before, mut results) = (items(&select.query), self.session.settings.clone(), Vec::new());
        let is_call = |item: &SelectItem| arguments(item).is_some();
        if all.chunk_by(|left, right| is_call(left) == is_call(right)).count() > 2 {
            return Err(Error::unsupported("set_config both before and after other items of a select list"));
        }
        for arguments in all.iter().filter_map(arguments) {
            let [name, value, is_local] = arguments.map(|argument| text(argument, &select.parameters));
            let name = name?.ok_or_else(|| Code::InvalidOption.with("set_config needs the name of a setting"))?;
            let is_local = is_local?.map_or(Some(false), |text| read_flag(&text));
            let is_local =
                is_local.ok_or_else(|| Code::InvalidText.with("set_config's last argument is no boolean"))?;
            self.change_setting(&name, value?.as_deref(), is_local)?;
            results.push(self.session.settings.get(&name).unwrap_or_default());
        }
        // The items are worked out in order, so those before the calls see the settings as they were.
        let after = all.first().is_some_and(|first| !is_call(first));
        let after = after.then(|| std::mem::replace(&mut self.session.settings, before));
        let reader = self.open(with_results(select, results.into_iter())).await;
        after.into_iter().for_each(|after| self.session.settings = after);
        reader
    }
}
