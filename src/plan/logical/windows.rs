//! The window table functions, and the older windows in GROUP BY.

use std::sync::Arc;

use chrono_tz::Tz;
use datafusion::common::Column;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::planner::RelationPlannerContext;
use datafusion::logical_expr::{Aggregate, Expr as Bound, LogicalPlan, LogicalPlanBuilder};
use rillway_udfs::Type;
use rillway_udfs::mark::{as_call, as_millis};

use super::time::{GROUP_WINDOWS, PARTS, group_window_part, in_millis};
use crate::error::{Code, Result};
use crate::operator::Shape;
use crate::plan::Planner;
use crate::plan::extension::{Kind, Step};
use crate::sql::ast::*;
use crate::sql::relation::{TABLE_ARGUMENT, internal, is_internal, table_function};
use crate::sql::{self, place};

/// Each function, and its parameters after the table and the time. An offset may be left out.
const FUNCTIONS: [(&str, &[&str]); 4] = [
    ("TUMBLE", &["SIZE", "OFFSET"]),
    ("HOP", &["SLIDE", "SIZE", "OFFSET"]),
    ("CUMULATE", &["STEP", "SIZE", "OFFSET"]),
    ("SESSION", &["GAP"]),
];
const MOST_WINDOWS_OF_A_ROW: i64 = 1_000_000;
/// Some 35,000 years, which keeps all sums of times and lengths from overflowing.
const LONGEST: i64 = 1 << 50;

pub fn plain_args(args: &[FunctionArg]) -> Vec<Expr> {
    let plain = |arg: &FunctionArg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr.clone()),
        _ => None,
    };
    args.iter().filter_map(plain).collect()
}

pub fn is_window_function(name: &str) -> bool {
    FUNCTIONS.iter().any(|(known, _)| *known == name)
}

fn as_function(expr: &Expr) -> Option<(&ObjectName, &[FunctionArg])> {
    let Expr::Function(Function { name, args: FunctionArguments::List(list), .. }) = expr else { return None };
    Some((name, &list.args))
}

/// Rewrites a call of a window function, however it is spelled, to one whose arguments are the rows as a subquery, the
/// time, the lengths and then a session's keys.
pub fn normalise(relation: &mut TableFactor) -> Result<()> {
    let (name, args, alias) = match &*relation {
        TableFactor::TableFunction { expr, alias } if let Some((name, args)) = as_function(expr) => (name, args, alias),
        TableFactor::Table { name, args: Some(args), alias, .. } => (name, &args.args[..], alias),
        _ => return Ok(()),
    };
    let Some((function, lengths)) =
        FUNCTIONS.into_iter().find(|(known, _)| name.to_string().eq_ignore_ascii_case(known))
    else {
        return Ok(());
    };
    let misuse = || {
        let lengths = lengths.join(", ").to_lowercase().replace(", offset", "[, offset]");
        let error = Code::InvalidQuery.with(format!("{function} does not take these arguments"));
        error.hint(format!("write {function}(TABLE name, DESCRIPTOR(column), {lengths})")).at(place(name.span().start))
    };
    let parameters = [&["DATA", "TIMECOL"], lengths].concat();
    let mut given = vec![None; parameters.len()];
    for (position, arg) in args.iter().enumerate() {
        let (position, value) = match arg {
            FunctionArg::Named { name, arg, .. } => {
                (parameters.iter().position(|own| name.value.eq_ignore_ascii_case(own)), arg)
            }
            FunctionArg::Unnamed(arg) => (Some(position), arg),
            FunctionArg::ExprNamed { .. } => return Err(misuse()),
        };
        match (position.and_then(|position| given.get_mut(position)), value) {
            (Some(slot @ None), FunctionArgExpr::Expr(value)) => *slot = Some(value.clone()),
            _ => return Err(misuse()),
        }
    }
    given.pop_if(|last| last.is_none() && function != "SESSION");
    let mut args: Vec<_> = given.into_iter().collect::<Option<_>>().ok_or_else(misuse)?;
    if let Some((_, table)) = as_function(&args[0]).filter(|(name, _)| is_internal(name, TABLE_ARGUMENT)) {
        let mut table = plain_args(table);
        args[0] = table.remove(0);
        if function != "SESSION" && !table.is_empty() {
            return Err(misuse());
        }
        args.extend(table);
    }
    let descriptor = as_function(&args[1]).filter(|(name, _)| name.to_string().eq_ignore_ascii_case("DESCRIPTOR"));
    args[1] = match (&args[0], descriptor.map(|(_, columns)| plain_args(columns)).as_deref()) {
        (Expr::Subquery(_), Some([time @ Expr::Identifier(_)])) => time.clone(),
        _ => return Err(misuse()),
    };
    *relation = table_function(Ident { span: name.span(), ..internal(function) }, args, alias.clone());
    Ok(())
}

/// `GROUP BY TUMBLE(…)` becomes `GROUP BY TUMBLE_START(…), TUMBLE_END(…), TUMBLE_ROWTIME(…)`, which the select list can
/// then use as it can any key.
pub fn spell_out_key(key: Expr) -> Vec<Expr> {
    let is_window = |name: &ObjectName, window: &str| name.to_string().eq_ignore_ascii_case(window);
    match as_function(&key) {
        Some((name, args)) if let Some(window) = GROUP_WINDOWS.into_iter().find(|window| is_window(name, window)) => {
            let part =
                |part| sql::function_call(Ident::with_span(name.span(), format!("{window}{part}")), plain_args(args));
            PARTS.map(part).into()
        }
        _ => vec![key],
    }
}

fn shape(function: &str, lengths: &[Bound]) -> Result<Shape> {
    let invalid = |problem: &str| Code::InvalidQuery.with(format!("{function} {problem}"));
    let lengths: Option<Vec<_>> =
        lengths.iter().map(|length| as_millis(length).filter(|ms| ms.abs() < LONGEST)).collect();
    let lengths = lengths.ok_or_else(|| invalid("takes constant intervals of days, hours, minutes or seconds"))?;
    let offset = |at: usize| lengths.get(at).copied().unwrap_or(0);
    let (shape, stride, size) = match (function, &lengths[..]) {
        ("TUMBLE", &[size] | &[size, _]) => (Shape::Hop { slide: size, size, offset: offset(1) }, size, size),
        ("HOP", &[slide, size] | &[slide, size, _]) => (Shape::Hop { slide, size, offset: offset(2) }, slide, size),
        ("CUMULATE", &[step, size] | &[step, size, _]) => {
            (Shape::Cumulate { step, size, offset: offset(2) }, step, size)
        }
        ("SESSION", &[gap]) => (Shape::Session { gap }, gap, gap),
        _ => return Err(invalid("does not take that many intervals")),
    };
    if stride <= 0 || size <= 0 {
        Err(invalid("needs intervals that are positive"))
    } else if function == "CUMULATE" && size % stride != 0 {
        Err(invalid("needs a size that is an integral multiple of its step"))
    } else if size / stride > MOST_WINDOWS_OF_A_ROW {
        Err(Code::LimitExceeded
            .with(format!("{function} would put each row into over {MOST_WINDOWS_OF_A_ROW} windows")))
    } else {
        Ok(shape)
    }
}

impl Planner {
    /// `function` and `args` are as [`normalise`] left them.
    pub(super) fn window_function(
        &self,
        function: &str,
        input: LogicalPlan,
        args: Vec<Expr>,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<LogicalPlan> {
        let bound = args.into_iter().map(|arg| context.sql_to_expr(arg, input.schema()));
        let mut exprs = bound.collect::<Result<Vec<_>, _>>()?;
        let lengths: Vec<_> = exprs.drain(1..if function == "SESSION" { 2 } else { exprs.len() }).collect();
        let names = ["window_start", "window_end", "window_time"].map(String::from);
        if let Some(name) = names.iter().find(|name| input.schema().has_column_with_unqualified_name(name)) {
            let error = Code::AmbiguousColumn.with(format!("the input of {function} already has a column {name}"));
            return Err(error.hint("give that column another name"));
        }
        self.windows(function, input, exprs, &lengths, names)
    }

    /// `exprs` are the time and a session's keys.
    fn windows(
        &self,
        function: &str,
        input: LogicalPlan,
        exprs: Vec<Bound>,
        lengths: &[Bound],
        names: [String; 3],
    ) -> Result<LogicalPlan> {
        let time = in_millis(&exprs[0], &self.binder(input.schema()), function)?;
        let zone = if let Type::TimestampLtz(_) = time { self.settings.zone } else { Tz::UTC };
        let added = [Type::Timestamp(3), Type::Timestamp(3), time].into_iter().zip(names);
        let added = added.map(|(of, name)| Arc::new(of.field(&name))).collect();
        Ok(Step::new(Kind::Windows { shape: shape(function, lengths)?, zone }, vec![input], exprs, added)?.plan())
    }

    /// Puts the windows that aggregates have among their keys below them.
    pub(super) fn with_group_windows(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let is_window = |key: &Bound| as_call(key).is_some_and(|(name, _)| group_window_part(name).is_some());
        let rewritten = plan.transform_up_with_subqueries(|node| match node {
            LogicalPlan::Aggregate(aggregate) if aggregate.group_expr.iter().any(is_window) => {
                let (parts, keys) = aggregate.group_expr.iter().cloned().partition(is_window);
                Ok(Transformed::yes(self.group_window(aggregate, parts, keys)?))
            }
            other => Ok(Transformed::no(other)),
        });
        Ok(rewritten?.data)
    }

    fn group_window(&self, aggregate: Aggregate, parts: Vec<Bound>, keys: Vec<Bound>) -> Result<LogicalPlan> {
        let name = |expr: &Bound| expr.schema_name().to_string();
        let column =
            |key: &Bound| Bound::Column(key.try_as_col().cloned().unwrap_or_else(|| Column::from_name(name(key))));
        let first = as_call(&parts[0]).and_then(|(name, args)| Some((group_window_part(name)?.0, args.split_first()?)));
        let (Some((function, (time, lengths))), [start, end, rowtime]) = (first, &parts[..]) else {
            return Err(Code::InvalidQuery.with("GROUP BY takes one window, written as TUMBLE, HOP or SESSION"));
        };
        if lengths.len() != if function == "HOP" { 2 } else { 1 } {
            return Err(Code::InvalidQuery.with(format!("in GROUP BY, {function} does not take these arguments")));
        }
        let computed = keys.iter().filter(|key| key.try_as_col().is_none()).map(|key| key.clone().alias(name(key)));
        let columns = aggregate.input.schema().columns().into_iter().map(Bound::Column).chain(computed);
        let input = LogicalPlanBuilder::from(aggregate.input.clone()).project(columns)?.build()?;
        let partition = keys.iter().filter(|_| function == "SESSION").map(column);
        let exprs = std::iter::once(time.clone()).chain(partition).collect();
        let windows = self.windows(function, input, exprs, lengths, [start, end, rowtime].map(name))?;
        let keys = aggregate.group_expr.iter().map(column).collect();
        Ok(LogicalPlan::Aggregate(Aggregate::try_new(Arc::new(windows), keys, aggregate.aggr_expr)?))
    }
}
