//! PostgreSQL's syntax, in terms of calls and of syntax that Flink has too.

use std::mem::replace;

use super::calls::function_name;
use super::names::folded;
use super::windows::plain_args;
use crate::error::{Error, Result};
use crate::sql::ast::*;
use crate::sql::function_call;
use crate::sql::relation::{all_of, internal};

const SESSION_VALUES: [&str; 6] =
    ["user", "current_user", "session_user", "current_role", "current_schema", "current_catalog"];

/// Whether it names a function that is called without brackets.
pub fn is_session_value(name: &Ident) -> bool {
    name.quote_style.is_none() && SESSION_VALUES.iter().any(|known| known.eq_ignore_ascii_case(&name.value))
}

fn call(name: &str, args: Vec<Expr>) -> Expr {
    function_call(Ident::new(name), args)
}

fn text(text: impl ToString) -> Expr {
    Expr::value(Value::SingleQuotedString(text.to_string()))
}

pub fn not_if(negated: bool, condition: Expr) -> Expr {
    if negated { Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(condition) } } else { condition }
}

pub fn cast(value: Expr, to: impl ToString) -> Expr {
    let to = text(to);
    call("CAST", vec![value, to.clone(), to])
}

/// Rewrites the top of `expr`, if only PostgreSQL has that syntax. Its operands are still as they were written.
pub fn respell(expr: Expr) -> Result<Expr> {
    use BinaryOperator::*;
    Ok(match expr {
        Expr::BinaryOp { left, op: op @ (PGLikeMatch | PGILikeMatch | PGNotLikeMatch | PGNotILikeMatch), right } => {
            let (negated, any, escape_char) = (matches!(op, PGNotLikeMatch | PGNotILikeMatch), false, None);
            match op {
                PGLikeMatch | PGNotLikeMatch => Expr::Like { negated, any, expr: left, pattern: right, escape_char },
                _ => Expr::ILike { negated, any, expr: left, pattern: right, escape_char },
            }
        }
        Expr::BinaryOp { left, op: Overlaps, right } => match (*left, *right) {
            (Expr::Tuple(first), Expr::Tuple(second)) if first.len() == 2 => call("OVERLAPS", [first, second].concat()),
            (left, right) => call("OVERLAPS", vec![left, right]),
        },
        Expr::BinaryOp { left, op, right } if !is_standard(&op) => call(&op.to_string(), vec![*left, *right]),
        Expr::AnyOp { left, compare_op, right, .. } if !matches!(*right, Expr::Subquery(_)) => {
            call("ANY", vec![text(compare_op), *left, *right])
        }
        Expr::AllOp { left, compare_op, right } if !matches!(*right, Expr::Subquery(_)) => {
            call("ALL", vec![text(compare_op), *left, *right])
        }
        Expr::Like { negated, any: true, expr, pattern, escape_char: None } => {
            call("ANY", vec![text(if negated { "!~~" } else { "~~" }), *expr, *pattern])
        }
        Expr::ILike { negated, any: true, expr, pattern, escape_char: None } => {
            call("ANY", vec![text(if negated { "!~~*" } else { "~~*" }), *expr, *pattern])
        }
        Expr::Like { negated, ref expr, ref pattern, escape_char: None, .. }
            if let Some(patterns) = within_all(pattern) =>
        {
            call("ALL", vec![text(if negated { "!~~" } else { "~~" }), *expr.clone(), patterns])
        }
        Expr::ILike { negated, ref expr, ref pattern, escape_char: None, .. }
            if let Some(patterns) = within_all(pattern) =>
        {
            call("ALL", vec![text(if negated { "!~~*" } else { "~~*" }), *expr.clone(), patterns])
        }
        Expr::UnaryOp { op: UnaryOperator::Minus, ref expr }
            if let Expr::BinaryOp { left, op: Custom(symbol), right } = &**expr
                && symbol == "^" =>
        {
            call("^", vec![Expr::UnaryOp { op: UnaryOperator::Minus, expr: left.clone() }, *right.clone()])
        }
        Expr::Function(function) if function_name(&function).0 == "MAKE_INTERVAL" => {
            Expr::Function(by_position(function))
        }
        Expr::UnaryOp { op: UnaryOperator::BitwiseNot, expr } => call("~", vec![*expr]),
        Expr::AtTimeZone { timestamp, time_zone } => call("TIMEZONE", vec![*time_zone, *timestamp]),
        Expr::Trim { expr, trim_characters: Some(characters), .. } => call("BTRIM", [vec![*expr], characters].concat()),
        Expr::Function(Function { args: FunctionArguments::Subquery(query), name, .. })
            if name.to_string().eq_ignore_ascii_case("ARRAY") =>
        {
            array_of(*query)?
        }
        other => other,
    })
}

/// sqlparser takes the ALL after LIKE for a function.
fn within_all(pattern: &Expr) -> Option<Expr> {
    let Expr::Function(function @ Function { args: FunctionArguments::List(list), .. }) = pattern else { return None };
    (function_name(function).0 == "ALL" && list.args.len() == 1).then(|| plain_args(&list.args).pop())?
}

/// `make_interval(days => 1)`, which ODBC's date arithmetic becomes.
fn by_position(mut function: Function) -> Function {
    const PARAMETERS: [&str; 7] = ["years", "months", "weeks", "days", "hours", "mins", "secs"];
    let FunctionArguments::List(list) = &mut function.args else { return function };
    let mut args =
        vec![FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::value(Value::Number("0".to_owned(), false)))); 7];
    for (position, arg) in list.args.iter().enumerate() {
        let (at, value) = match arg {
            FunctionArg::Named { name, arg, .. } => (PARAMETERS.iter().position(|own| *own == folded(name).value), arg),
            FunctionArg::Unnamed(arg) => (Some(position), arg),
            _ => return function,
        };
        let Some(slot) = at.and_then(|at| args.get_mut(at)) else { return function };
        *slot = FunctionArg::Unnamed(value.clone());
    }
    list.args = args;
    function
}

/// The same, for syntax that Flink has too, with a meaning of its own.
pub fn respell_in_dialect(expr: Expr) -> Expr {
    match expr {
        Expr::Identifier(name) if is_session_value(&name) => function_call(name, Vec::new()),
        Expr::SimilarTo { negated, expr, pattern, escape_char } => {
            let pattern =
                call("SIMILAR_TO_ESCAPE", [*pattern].into_iter().chain(escape_char.map(|escape| *escape)).collect());
            not_if(negated, call("~", vec![*expr, pattern]))
        }
        Expr::Substring { expr, substring_from: None, substring_for: Some(length), .. } => {
            call("SUBSTRING", vec![*expr, Expr::value(Value::Number("1".to_owned(), false)), *length])
        }
        Expr::Substring { expr, substring_from: Some(start), substring_for, shorthand: true, .. } => {
            call("SUBSTR", [expr, start].into_iter().chain(substring_for).map(|arg| *arg).collect())
        }
        Expr::TypedString(typed) => cast(Expr::Value(typed.value), typed.data_type),
        Expr::Interval(Interval { value, leading_field, last_field: None, .. })
            if let Expr::Value(written) = &*value
                && let Some(written) = written.value.clone().into_string() =>
        {
            let unit = leading_field.filter(|_| written.trim().parse::<f64>().is_ok());
            cast(text(unit.map_or(written.clone(), |unit| format!("{written} {unit}"))), "interval")
        }
        chain @ Expr::BinaryOp { .. } if binding(&chain).is_some() => with_looser_concatenation(chain),
        other => other,
    }
}

fn is_standard(op: &BinaryOperator) -> bool {
    use BinaryOperator::*;
    matches!(
        op,
        Plus | Minus | Multiply | Divide | Modulo | StringConcat | Gt | Lt | GtEq | LtEq | Eq | NotEq | And | Or
    )
}

/// How tightly PostgreSQL binds the top of `expr`, if that is `||` or arithmetic.
fn binding(expr: &Expr) -> Option<u8> {
    match expr {
        Expr::BinaryOp { op: BinaryOperator::StringConcat, .. } => Some(0),
        Expr::BinaryOp { op: BinaryOperator::Plus | BinaryOperator::Minus, .. } => Some(1),
        Expr::BinaryOp { op: BinaryOperator::Multiply | BinaryOperator::Divide | BinaryOperator::Modulo, .. } => {
            Some(2)
        }
        _ => None,
    }
}

/// The parser binds `||` as tightly as `*`, as Flink does. In PostgreSQL `'n' || 1 + 2` is `n3`.
fn with_looser_concatenation(chain: Expr) -> Expr {
    // Each operand, with the operator before it and how tightly that binds.
    let (mut links, mut pending) = (Vec::new(), vec![(None, chain)]);
    while let Some((before, expr)) = pending.pop() {
        match (binding(&expr), expr) {
            (Some(level), Expr::BinaryOp { left, op, right }) => {
                pending.extend([(Some((op, level)), *right), (before, *left)])
            }
            (_, operand) => links.push((before, operand)),
        }
    }
    let mut open: Vec<(Option<(BinaryOperator, u8)>, Expr)> = Vec::new();
    for link in links.into_iter().map(Some).chain([None]) {
        let level = link.as_ref().and_then(|(before, _)| Some(before.as_ref()?.1)).unwrap_or(0);
        while let Some((Some((op, _)), right)) =
            open.pop_if(|(before, _)| before.as_ref().is_some_and(|own| own.1 >= level))
            && let Some((_, left)) = open.last_mut()
        {
            // In brackets, so that each part of the chain is not taken apart again.
            let [first, second] = [replace(left, text("")), right].map(|side| match binding(&side) {
                Some(_) => Box::new(Expr::Nested(Box::new(side))),
                None => Box::new(side),
            });
            *left = Expr::BinaryOp { left: first, op, right: second };
        }
        open.extend(link);
    }
    open.remove(0).1
}

/// `ARRAY(query)` is an ARRAY_AGG over its rows, in their order, but that no rows give an empty array.
fn array_of(mut query: Query) -> Result<Expr> {
    let column = |at: usize| internal(&format!("$element{at}"));
    let mut order = match &query.order_by {
        Some(OrderBy { kind: OrderByKind::Expressions(keys), .. }) => keys.clone(),
        _ => Vec::new(),
    };
    let mut width = 1;
    for key in &mut order {
        let written = replace(&mut key.expr, Expr::Identifier(column(0)));
        if let SetExpr::Select(select) = &mut *query.body
            && !is_only_column(&written, select)
        {
            select.projection.push(SelectItem::ExprWithAlias { expr: written, alias: column(width) });
            (key.expr, width) = (Expr::Identifier(column(width)), width + 1);
        }
    }
    let columns = (0..width).map(|at| TableAliasColumnDef { name: column(at), data_type: None }).collect();
    let alias = Some(TableAlias { explicit: true, name: internal("$array"), columns, at: None });
    let mut rows = all_of(TableFactor::Derived { lateral: false, subquery: Box::new(query), alias, sample: None })?;
    let mut gathered = call("ARRAY_AGG", vec![Expr::Identifier(column(0))]);
    let (Expr::Function(Function { args: FunctionArguments::List(list), .. }), SetExpr::Select(select)) =
        (&mut gathered, &mut *rows.body)
    else {
        return Err(Error::unsupported("this form of ARRAY"));
    };
    list.clauses.extend((!order.is_empty()).then_some(FunctionArgumentClause::OrderBy(order)));
    select.projection = vec![SelectItem::UnnamedExpr(gathered)];
    Ok(call("COALESCE", vec![Expr::Subquery(rows), call("ARRAY", Vec::new())]))
}

fn is_only_column(key: &Expr, select: &Select) -> bool {
    match (key, select.projection.first()) {
        (Expr::Value(_), _) => true,
        (Expr::Identifier(name), Some(SelectItem::ExprWithAlias { alias, .. })) => {
            folded(name).value == folded(alias).value
        }
        (_, Some(SelectItem::UnnamedExpr(only))) => key == only,
        _ => false,
    }
}
