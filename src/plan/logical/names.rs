//! Names the columns of a select list.

use std::collections::HashSet;
use std::mem::replace;
use std::ops::ControlFlow;

use rillway_udfs::Dialect;

use super::calls::function_name;
use crate::sql::ast::*;
use crate::sql::{parse_type, resolve};

/// PostgreSQL lets columns share a name, and DataFusion does not. What follows this in a name only tells them apart.
const APART: char = '\0';

/// A column's name as the client sees it.
pub fn shown(name: &str) -> &str {
    name.split(APART).next().unwrap_or(name)
}

/// As PostgreSQL keeps a name: in lower case, unless it is quoted.
pub fn folded(name: &Ident) -> Ident {
    let value = if name.quote_style.is_none() { name.value.to_ascii_lowercase() } else { name.value.clone() };
    Ident { value, ..*name }
}

pub fn fold_alias(alias: &mut TableAlias) {
    for name in alias.columns.iter_mut().map(|column| &mut column.name).chain([&mut alias.name]) {
        *name = folded(name);
    }
}

/// An expression is `EXPR$n`, and a repeated name gets a number.
pub fn as_flink(items: &mut [SelectItem]) {
    let mut taken = HashSet::new();
    for (position, item) in items.iter_mut().enumerate() {
        let (name, expr) = match item {
            SelectItem::ExprWithAlias { expr, alias } => (alias.value.clone(), expr),
            SelectItem::UnnamedExpr(expr) => {
                (own_name(expr).map_or(format!("EXPR${position}"), |name| name.value.clone()), expr)
            }
            _ => continue,
        };
        let mut candidates = std::iter::once(name.clone()).chain((0..).map(|number| format!("{name}{number}")));
        let alias = Ident::new(candidates.find(|candidate| taken.insert(candidate.clone())).unwrap_or_default());
        *item = SelectItem::ExprWithAlias { expr: replace(expr, Expr::value(Value::Null)), alias };
    }
}

/// A call takes its function's name, and most other expressions are `?column?`.
pub fn as_postgres(items: &mut [SelectItem], is_outermost: bool) {
    let is_star = |item: &SelectItem| matches!(item, SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..));
    let (mut taken, has_star) = (HashSet::new(), items.iter().any(is_star));
    let starred: Vec<_> =
        items.iter().filter(|item| is_star(item)).map(|star| star.to_string().to_lowercase()).collect();
    for (position, item) in items.iter_mut().enumerate() {
        let is_repeated = match item {
            SelectItem::UnnamedExpr(Expr::Identifier(_)) => starred.iter().any(|star| star == "*"),
            SelectItem::UnnamedExpr(Expr::CompoundIdentifier(names)) => {
                starred.iter().any(|star| star == "*" || *star == format!("{}.*", names[0]).to_lowercase())
            }
            _ => false,
        };
        let (name, expr) = match item {
            SelectItem::ExprWithAlias { expr, alias } => (folded(alias).value, expr),
            SelectItem::UnnamedExpr(expr) => {
                (postgres_name(expr).map_or("?column?".to_owned(), |(name, _)| name), expr)
            }
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), _) => {
                let name = table.0.last().and_then(|part| part.as_ident()).map(folded);
                *table = ObjectName::from(Vec::from_iter(name));
                continue;
            }
            _ => continue,
        };
        // Which names a `*` brings is not known yet.
        let is_plain = taken.insert(name.clone()) && !is_repeated && !(has_star && is_outermost);
        let alias = Ident::with_quote('"', if is_plain { name } else { format!("{name}{APART}{position}") });
        *item = SelectItem::ExprWithAlias { expr: replace(expr, Expr::value(Value::Null)), alias };
    }
}

/// `ORDER BY id` means the select list's `t.id`, whatever other tables have that name. DataFusion would not tell them apart.
pub fn qualify_order(query: &mut Query) {
    let (Some(OrderBy { kind: OrderByKind::Expressions(keys), .. }), SetExpr::Select(select)) =
        (&mut query.order_by, &*query.body)
    else {
        return;
    };
    let items = select.projection.iter().filter_map(|item| match item {
        SelectItem::UnnamedExpr(expr) => Some((own_name(expr)?.value.as_str(), expr)),
        SelectItem::ExprWithAlias { expr, alias } => Some((alias.value.as_str(), expr)),
        _ => None,
    });
    for key in keys {
        if let Expr::Identifier(name) = &key.expr
            && let Some(column @ Expr::CompoundIdentifier(_)) = resolve(name, items.clone())
        {
            key.expr = column.clone();
        } else if select.distinct == Some(Distinct::Distinct)
            && let Some(at) = select.projection.iter().map_while(expression_of).position(|own| *own == key.expr)
        {
            // DataFusion does not see that it is in the select list.
            key.expr = Expr::value(Value::Number((at + 1).to_string(), false));
        }
    }
}

fn expression_of(item: &SelectItem) -> Option<&Expr> {
    if let SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } = item { Some(expr) } else { None }
}

/// An expression in ORDER BY reads input columns. DataFusion cannot keep one beside a result of the same name.
pub fn set_apart_from_order(query: &mut Query) {
    let (Some(OrderBy { kind: OrderByKind::Expressions(keys), .. }), SetExpr::Select(select)) =
        (&query.order_by, &mut *query.body)
    else {
        return;
    };
    let mut read = HashSet::new();
    for key in keys.iter().filter(|key| !matches!(key.expr, Expr::Identifier(_))) {
        let _ = visit_expressions(&key.expr, |part| {
            read.extend(own_name(part).map(|name| folded(name).value));
            ControlFlow::<()>::Continue(())
        });
    }
    for item in &mut select.projection {
        let (name, expr) = match item {
            SelectItem::ExprWithAlias { expr, alias } => (folded(alias).value, expr),
            SelectItem::UnnamedExpr(expr) if let Some((name, _)) = postgres_name(expr) => (name, expr),
            _ => continue,
        };
        if read.contains(&name) && own_name(expr).is_none_or(|own| folded(own).value != name) {
            let alias = Ident::with_quote('"', format!("{name}{APART}"));
            *item = SelectItem::ExprWithAlias { expr: replace(expr, Expr::value(Value::Null)), alias };
        }
    }
}

/// DataFusion reads a number as a position in the select list only where it is a whole key.
pub fn spell_out_positions(select: &mut Select) {
    let GroupByExpr::Expressions(keys, _) = &mut select.group_by else { return };
    for key in keys {
        let (Expr::Rollup(sets) | Expr::Cube(sets) | Expr::GroupingSets(sets)) = key else { continue };
        for part in sets.iter_mut().flatten() {
            if let Expr::Value(ValueWithSpan { value: Value::Number(digits, _), .. }) = part
                && let Ok(position @ 1..) = digits.parse::<usize>()
                && let Some(SelectItem::ExprWithAlias { expr, .. }) = select.projection.get(position - 1)
            {
                *part = expr.clone();
            }
        }
    }
}

fn own_name(expr: &Expr) -> Option<&Ident> {
    match expr {
        Expr::Identifier(name) => Some(name),
        Expr::CompoundIdentifier(names) => names.last(),
        Expr::CompoundFieldAccess { access_chain, .. } if let Some(AccessExpr::Dot(last)) = access_chain.last() => {
            own_name(last)
        }
        Expr::Function(Function { name, args: FunctionArguments::None, .. }) => name.0.last()?.as_ident(),
        _ => None,
    }
}

/// With whether the name is strong: a cast or a CASE around it keeps it.
fn postgres_name(expr: &Expr) -> Option<(String, bool)> {
    let strong = |name: &str| Some((name.to_owned(), true));
    let or_weak = |inner: Option<&Expr>, name: String| {
        Some(inner.and_then(postgres_name).filter(|(_, is_strong)| *is_strong).unwrap_or((name, false)))
    };
    let type_name = |written: &str| Some(parse_type(written, Dialect::Postgres).ok()?.postgres_short_name().to_owned());
    match expr {
        _ if let Some(name) = own_name(expr) => strong(&folded(name).value),
        Expr::Nested(inner) => postgres_name(inner),
        Expr::CompoundFieldAccess { root, access_chain } => {
            let mut fields = access_chain
                .iter()
                .filter_map(|access| if let AccessExpr::Dot(name) = access { Some(name) } else { None });
            postgres_name(fields.next_back().unwrap_or(root))
        }
        Expr::Function(function) => match (function_name(function).0.as_str(), &function.args) {
            ("CAST", FunctionArguments::List(list)) => match &super::windows::plain_args(&list.args)[..] {
                [value, .., Expr::Value(to)] => or_weak(Some(value), type_name(&to.value.clone().into_string()?)?),
                _ => None,
            },
            // The parser makes these of operators.
            (name, _) if name.contains(' ') => None,
            (name, _) => strong(&name.to_lowercase()),
        },
        Expr::Subquery(query) if let Some(select) = query.body.as_select() => match select.projection.first()? {
            SelectItem::ExprWithAlias { alias, .. } => strong(&folded(alias).value),
            SelectItem::UnnamedExpr(only) => strong(&postgres_name(only)?.0),
            _ => None,
        },
        Expr::Case { else_result, .. } => or_weak(else_result.as_deref(), "case".to_owned()),
        Expr::TypedString(typed) => or_weak(None, type_name(&typed.data_type.to_string())?),
        Expr::Interval(_) => or_weak(None, "interval".to_owned()),
        Expr::Exists { negated: false, .. } => strong("exists"),
        Expr::Substring { shorthand, .. } => strong(if *shorthand { "substr" } else { "substring" }),
        Expr::Trim { trim_where: Some(TrimWhereField::Leading), .. } => strong("ltrim"),
        Expr::Trim { trim_where: Some(TrimWhereField::Trailing), .. } => strong("rtrim"),
        Expr::Trim { .. } => strong("btrim"),
        Expr::Position { .. } => strong("position"),
        Expr::Overlay { .. } => strong("overlay"),
        Expr::AtTimeZone { .. } => strong("timezone"),
        Expr::BinaryOp { op: BinaryOperator::Overlaps, .. } => strong("overlaps"),
        Expr::Tuple(_) => strong("row"),
        _ => None,
    }
}
