//! The functions of time attributes, group windows and patterns, which only the planner can give a meaning.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, ScalarValue};
use datafusion::logical_expr::{Expr, LogicalPlan, lit};
use rillway_udfs::mark::{PLAIN_TIME, PROCTIME, as_call};
use rillway_udfs::{Binder, Type};

use super::arrival;
use super::joins::MERGED;
use crate::error::{Code, Result};

pub const GROUP_WINDOWS: [&str; 3] = ["TUMBLE", "HOP", "SESSION"];
/// What follows a group window's name in the names of its start, end and time.
pub const PARTS: [&str; 3] = ["_START", "_END", "_ROWTIME"];
/// The columns that stand for a match's time while its expressions are bound: in the type of the attribute, and as the
/// TIMESTAMP in UTC that `MATCH_ROWTIME()` gives without an argument.
pub const MATCH_TIMES: [&str; 2] = ["$time", "$utc"];

/// The type of a window's or a match's time, if `time` is a timestamp.
pub fn in_millis(time: &Expr, binder: &Binder, user: &str) -> Result<Type> {
    match binder.type_of(time)? {
        Type::Timestamp(_) => Ok(Type::Timestamp(3)),
        Type::TimestampLtz(_) => Ok(Type::TimestampLtz(3)),
        of => {
            Err(Code::TypeMismatch.with(format!("{user} needs a time attribute, but {} is {of}", time.schema_name())))
        }
    }
}

/// A cast makes a time attribute an ordinary value, even if it changes no type.
pub fn cast(value: Expr, to: &Type, binder: &Binder) -> Result<Expr> {
    match to.is_timestamp() && binder.environment.now.is_none() && binder.type_of(&value)? == *to {
        true => Ok(binder.labelled(PLAIN_TIME, value)?),
        false => Ok(binder.cast(value, to)?),
    }
}

/// The window and the part of it that a name such as `HOP_END` means.
pub fn group_window_part(name: &str) -> Option<(&'static str, usize)> {
    let window = GROUP_WINDOWS.into_iter().find(|window| name.starts_with(window))?;
    Some((window, PARTS.iter().position(|part| name[window.len()..].replace("PROC", "ROW") == *part)?))
}

pub fn is_function(name: &str) -> bool {
    let names = [
        "PROCTIME",
        "SOURCE_WATERMARK",
        "CURRENT_WATERMARK",
        "FIRST",
        "LAST",
        "MATCH_ROWTIME",
        "MATCH_PROCTIME",
        "PREV",
        "NEXT",
    ];
    names.contains(&name) || GROUP_WINDOWS.contains(&name) || group_window_part(name).is_some()
}

/// `None` if `name` is none of these functions.
pub fn call(name: &str, args: &[Expr], binder: &Binder) -> Result<Option<Expr>> {
    let (ends, kept) =
        (binder.environment.now.is_some(), |label: &str, of| binder.placeholder(label, args.to_vec(), of));
    Ok(Some(match (name, args) {
        ("PROCTIME", []) if ends => arrival::marked(binder.call("CURRENT_TIMESTAMP", Vec::new())?),
        ("PROCTIME", []) => binder.labelled(PROCTIME, binder.call("CURRENT_TIMESTAMP", Vec::new())?)?,
        ("SOURCE_WATERMARK", []) => kept(name, Type::Timestamp(3)),
        ("CURRENT_WATERMARK", [time]) if ends => {
            binder.cast(lit(ScalarValue::Null), &in_millis(time, binder, name)?)?
        }
        ("CURRENT_WATERMARK", [time]) => kept(name, in_millis(time, binder, name)?),
        ("FIRST" | "LAST", [value] | [value, _]) => kept(name, binder.type_of(value)?),
        ("MATCH_ROWTIME" | "MATCH_PROCTIME", [] | [_]) => {
            match Column::new(Some(MERGED), MATCH_TIMES[usize::from(name == "MATCH_ROWTIME" && args.is_empty())]) {
                time if binder.schema.has_column(&time) => Expr::Column(time),
                _ => return Err(Code::InvalidQuery.with(format!("{name} can be used only in MATCH_RECOGNIZE"))),
            }
        }
        ("PREV" | "NEXT", _) => {
            let error = Code::InvalidQuery.with(format!("Flink's patterns have no physical offsets, such as {name}"));
            return Err(error.hint("LAST(A.price, 1) reads the row of A before its last"));
        }
        (_, [time, ..]) if let Some((window, part)) = group_window_part(name) => {
            let of = in_millis(time, binder, window)?;
            kept(&format!("{window}{}", PARTS[part]), if part == 2 { of } else { Type::Timestamp(3) })
        }
        _ if GROUP_WINDOWS.contains(&name) => {
            return Err(Code::InvalidQuery.with(format!("{name} can be used only in FROM or as a key of GROUP BY")));
        }
        _ => return Ok(None),
    }))
}

/// Refuses the calls that nothing has given a meaning.
pub fn check_all_placed(plan: &LogicalPlan) -> Result<()> {
    let check = |expr: &Expr| {
        let (name, place) = match as_call(expr) {
            Some((name @ ("FIRST" | "LAST"), _)) => (name, "in MATCH_RECOGNIZE"),
            Some((name @ "SOURCE_WATERMARK", _)) => (name, "as the whole of a WATERMARK"),
            Some((name, _)) if group_window_part(name).is_some() => (name, "with the same window in GROUP BY"),
            _ => return Ok(TreeNodeRecursion::Continue),
        };
        Err(Code::InvalidQuery.with(format!("{name} can be used only {place}")).into())
    };
    plan.apply_with_subqueries(|node| node.apply_expressions(|expr| expr.apply(check)))?;
    Ok(())
}
