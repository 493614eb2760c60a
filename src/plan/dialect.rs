//! Which dialect a text is planned in, and the table of what the two read differently.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use datafusion::logical_expr::LogicalPlan;
use rillway_udfs::{Dialect, Environment};

use super::logical::calls::function_name;
use super::logical::names::shown;
use super::{Columns, Planner, columns};
use crate::error::Result;
use crate::sql::Select;
use crate::sql::ast::{self, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, GroupByExpr, Query, Value, Visit};

/// Functions, a word that one of their arguments must have if that matters, and what Flink makes of them.
const DIFFERENCES: [(&str, &str, &str); 14] = [
    ("AVG STDDEV STDDEV_POP STDDEV_SAMP VARIANCE VAR_POP VAR_SAMP", "", "of integers is an integer"),
    ("CAST", "'TINYINT' 'SMALLINT' 'INT' 'BIGINT'", "to an integer cuts off the fraction"),
    ("CAST", "'FLOAT'", "to FLOAT has 4 bytes"),
    ("CAST", "'DECIMAL(10, 0)'", "to a bare DECIMAL drops the fraction"),
    ("CAST", "'STRING'", "to text writes TRUE and 1.0E10"),
    ("CONCAT GREATEST LEAST", "", "is NULL if any argument is"),
    ("EXTRACT", "'DOW'", "of DOW counts Sunday as 1"),
    ("EXTRACT", "'SECOND' 'MILLISECOND' 'EPOCH'", "of SECOND, MILLISECOND or EPOCH is a whole number"),
    ("FIRST_VALUE LAST_VALUE", "", "skips NULL"),
    ("LOG", "", "is the natural logarithm"),
    ("REGEXP_REPLACE", "", "replaces every match"),
    ("ROUND", "", "of a DOUBLE rounds a half away from zero"),
    ("TO_DATE TO_TIMESTAMP", "", "reads Java's patterns, such as yyyy-MM-dd"),
    ("ARRAY_POSITION", "", "is 0 for what it does not find"),
];

impl Planner {
    /// For the text of a table or a view, which always means Flink.
    pub(super) fn for_definition(&self) -> Planner {
        self.in_dialect(Dialect::Flink)
    }

    fn in_dialect(&self, dialect: Dialect) -> Planner {
        Planner { environment: Environment { dialect, ..self.environment }, ..self.clone() }
    }

    /// For a `SELECT` that ends.
    pub(super) fn for_ending(&self, select: &Select) -> Planner {
        let is_postgres = self.settings.dialect == Dialect::Postgres || self.reads_catalog(&select.query);
        let mut planner = self.at_this_moment();
        planner.environment.dialect = if is_postgres { Dialect::Postgres } else { Dialect::Flink };
        planner.parameters = select.parameters.as_slice().into();
        planner
    }

    /// A `SELECT` that ends, and its columns as the client sees them.
    pub(super) fn ending_query(&self, select: &Select) -> Result<(LogicalPlan, Columns)> {
        let planner = self.for_ending(select);
        let plan = planner.with_names_shown(planner.query(&select.query)?)?;
        let columns = columns(&plan)?.into_iter().map(|(name, of)| (shown(&name).to_owned(), of)).collect();
        Ok((plan, columns))
    }

    /// A notice for a view or job that holds something which means another thing in this session's queries.
    pub fn dialect_notice(&self, query: &Query) -> Option<String> {
        let mut found = Differences::default();
        let _ = query.visit(&mut found);
        let all = Vec::from_iter(found.0).join("; ");
        (self.settings.dialect == Dialect::Postgres && !all.is_empty())
            .then(|| format!("views and jobs are Flink SQL, unlike this connection's queries. In Flink: {all}"))
    }
}

#[derive(Default)]
struct Differences(BTreeSet<String>);

impl Differences {
    fn note_if(&mut self, differs: bool, what: &str) -> ControlFlow<()> {
        self.0.extend(differs.then(|| what.to_owned()));
        ControlFlow::Continue(())
    }
}

impl ast::Visitor for Differences {
    type Break = ();

    fn pre_visit_select(&mut self, select: &ast::Select) -> ControlFlow<()> {
        let is_number = |key: &Expr| matches!(key, Expr::Value(key) if matches!(key.value, Value::Number(..)));
        let by_number = matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.iter().any(is_number));
        self.note_if(by_number, "a number in GROUP BY is a constant")
    }

    fn pre_visit_order_by_expr(&mut self, key: &ast::OrderByExpr) -> ControlFlow<()> {
        self.note_if(key.options.nulls_first.is_none(), "ORDER BY takes NULL for the lowest value")
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        match expr {
            Expr::Like { pattern, escape_char: None, .. } => {
                self.note_if(pattern.to_string().contains('\\'), "a backslash in LIKE does not escape")
            }
            Expr::Substring { substring_from: Some(start), .. } => self.note_if(
                start.to_string().starts_with(['0', '-']),
                "SUBSTRING from 0 starts at 1, and below 0 from the end",
            ),
            Expr::Function(call) if let FunctionArguments::List(list) = &call.args => {
                let name = function_name(call).0;
                let is_given = |arg: &FunctionArg, words: &str| matches!(arg, FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Value(word))) if words.contains(&word.to_string()) && word.to_string().starts_with('\''));
                DIFFERENCES.iter().filter(|(names, ..)| names.split(' ').any(|own| own == name)).try_for_each(
                    |(_, words, meaning)| {
                        self.note_if(
                            words.is_empty() || list.args.iter().any(|arg| is_given(arg, words)),
                            &format!("{name} {meaning}"),
                        )
                    },
                )
            }
            _ => ControlFlow::Continue(()),
        }
    }
}
