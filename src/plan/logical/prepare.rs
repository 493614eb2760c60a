//! Readies syntax for DataFusion's planner: marks each expression, and refuses what that planner would ignore.

use std::mem::{replace, take};
use std::ops::ControlFlow;

use datafusion::logical_expr::Expr as Bound;
use rillway_udfs::{Dialect, Environment, Type, check_is_built, interval_literal, typed_literal};

use super::calls::{self, function_name};
use super::over::{self, Layout};
use super::postgres_syntax::not_if;
use super::{column, joins, names, postgres_syntax, row_in, set_functions, sets, windows};
use crate::error::{Code, Error, Place, Result};
use crate::sql::ast::*;
use crate::sql::relation::{internal, is_internal};
use crate::sql::{function_call, place};

const MARKER_NAME: &str = "marker";

/// What to make of a marker's arguments, once they are bound.
#[derive(Debug)]
pub enum Step {
    /// The argument is an operator as DataFusion builds it.
    Operator,
    /// DataFusion would refuse it for an interval of days.
    Negate,
    Call(String),
    /// After the function's own arguments come the keys of its order, its filter and its window's expressions.
    Aggregate {
        name: String,
        distinct: bool,
        order: Vec<OrderByOptions>,
        filtered: bool,
        over: Option<Layout>,
    },
    /// A function that needs OVER.
    Navigate {
        name: String,
        over: Layout,
    },
    Cast {
        to: Type,
        lenient: bool,
    },
    /// The arguments are DataFusion's readings of the name's start, which tell if it belongs to an outer query.
    Column {
        names: Vec<Ident>,
        /// Over a column of the select list with the same name.
        prefers_input: bool,
    },
    /// Counted from 1.
    Parameter(usize),
    /// The argument is a call in FROM, and this is the array of its rows.
    Rows,
    /// The argument is that of LIMIT or OFFSET.
    RowCount,
    Field(Ident),
    Item,
    Number(String),
    Constant(Box<Bound>),
}

#[derive(Debug)]
pub struct Prepared {
    /// A marker's first argument is its position here.
    pub steps: Vec<(Step, Option<Place>)>,
    /// The WINDOW clause of each SELECT that is being prepared.
    named_windows: Vec<Vec<NamedWindowDefinition>>,
    /// For each query that is being prepared, how many of its WITH queries are still to come, if they are recursive.
    queries: Vec<usize>,
    environment: Environment,
}

pub fn prepare(syntax: &mut impl VisitMut, environment: Environment) -> Result<Prepared> {
    let mut prepared = Prepared { steps: Vec::new(), named_windows: Vec::new(), queries: Vec::new(), environment };
    syntax.visit(&mut prepared).break_value().map_or(Ok(prepared), Err)
}

fn flow(result: Result<()>) -> ControlFlow<Error> {
    result.err().map_or(ControlFlow::Continue(()), ControlFlow::Break)
}

impl VisitorMut for Prepared {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        let recursive = query.with.as_ref().filter(|with| with.recursive);
        if recursive.is_some() && self.environment.now.is_none() {
            return ControlFlow::Break(Error::unsupported("on a stream, WITH RECURSIVE"));
        }
        self.queries.push(recursive.map_or(0, |with| with.cte_tables.len()));
        if self.is_postgres() {
            query
                .with
                .iter_mut()
                .flat_map(|with| &mut with.cte_tables)
                .for_each(|cte| names::fold_alias(&mut cte.alias));
        }
        // On a stream the keys stay as they are written, since a job's state goes by their names.
        if self.environment.now.is_some() {
            names::qualify_order(query);
        }
        if self.is_postgres() {
            names::set_apart_from_order(query);
        }
        flow(check_query(query))
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        self.queries.pop();
        if let Some(LimitClause::LimitOffset { limit, offset, .. }) = &mut query.limit_clause {
            for count in limit.iter_mut().chain(offset.iter_mut().map(|offset| &mut offset.value)) {
                if !matches!(self.step_of(count), Some(Step::Number(_))) {
                    *count = self.mark(Step::RowCount, None, vec![count.clone()]);
                }
            }
        }
        match self.queries.last_mut() {
            Some(to_come @ 1..) => {
                *to_come -= 1;
                flow(sets::isolate_terms(query))
            }
            _ => flow(sets::isolate(query)),
        }
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        match self.environment.dialect {
            Dialect::Flink => names::as_flink(&mut select.projection),
            Dialect::Postgres => {
                names::as_postgres(&mut select.projection, self.queries.len() == 1);
                names::spell_out_positions(select);
            }
        }
        if let GroupByExpr::Expressions(keys, _) = &mut select.group_by {
            *keys = take(keys)
                .into_iter()
                .flat_map(|key| if let Expr::Tuple(keys) = key { keys } else { vec![key] })
                .flat_map(windows::spell_out_key)
                .collect();
        }
        if select.into.is_some() {
            return ControlFlow::Break(Code::Syntax.with("SELECT ... INTO is not Flink SQL").hint("use INSERT INTO"));
        }
        self.named_windows.push(take(&mut select.named_window));
        select.from.iter_mut().for_each(|from| set_functions::find_in(from, self.environment.dialect));
        flow(select.selection.iter_mut().try_for_each(row_in::in_condition).and_then(|()| joins::isolate(select)))
    }

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        self.named_windows.pop();
        if let (GroupByExpr::Expressions(keys, _), true) = (&mut select.group_by, self.is_postgres()) {
            keys.iter_mut().for_each(|key| self.keep_position(key));
        }
        if let Some(Distinct::On(keys)) = &mut select.distinct {
            keys.iter_mut().for_each(|key| self.prefer_output(key));
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, relation: &mut TableFactor) -> ControlFlow<Error> {
        if let TableFactor::Table { alias: Some(alias), .. }
        | TableFactor::Derived { alias: Some(alias), .. }
        | TableFactor::UNNEST { alias: Some(alias), .. } = relation
            && self.is_postgres()
        {
            names::fold_alias(alias);
        }
        flow(windows::normalise(relation))
    }

    fn post_visit_order_by(&mut self, order: &mut OrderBy) -> ControlFlow<Error> {
        if let OrderByKind::Expressions(keys) = &mut order.kind {
            for OrderByExpr { expr, .. } in keys {
                self.prefer_output(expr);
                self.keep_position(expr);
            }
        }
        ControlFlow::Continue(())
    }

    fn post_visit_order_by_expr(&mut self, order: &mut OrderByExpr) -> ControlFlow<Error> {
        // A job's state goes by the names of its expressions, so the type of such a constant must stay as it is.
        if !self.is_postgres() {
            self.keep_position(&mut order.expr);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        flow(self.before_operands(replace(expr, Expr::value(Value::Null))).map(|marked| *expr = marked))
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        flow(self.after_operands(replace(expr, Expr::value(Value::Null))).map(|marked| *expr = marked))
    }
}

impl Prepared {
    fn is_postgres(&self) -> bool {
        self.environment.dialect == Dialect::Postgres
    }

    fn step_of(&mut self, marker: &Expr) -> Option<&mut Step> {
        let Expr::Function(Function { args: FunctionArguments::List(list), .. }) = marker else { return None };
        let FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Value(number))) = list.args.first()? else { return None };
        let number: usize = number.value.clone().into_string().filter(|_| is_marker(marker))?.parse().ok()?;
        Some(&mut self.steps.get_mut(number)?.0)
    }

    /// A plain number there is a column's position, which DataFusion must see as written.
    fn keep_position(&mut self, key: &mut Expr) {
        if let Some(Step::Number(digits)) = self.step_of(key) {
            *key = Expr::value(Value::Number(digits.clone(), false));
        }
    }

    /// A name alone there is first one of the select list.
    fn prefer_output(&mut self, key: &Expr) {
        if let Some(Step::Column { prefers_input, .. }) = self.step_of(key) {
            *prefers_input = false;
        }
    }

    fn mark(&mut self, step: Step, at: Option<Place>, mut args: Vec<Expr>) -> Expr {
        args.insert(0, Expr::value(Value::SingleQuotedString(self.steps.len().to_string())));
        self.steps.push((step, at));
        function_call(internal(MARKER_NAME), args)
    }

    /// Where the last expression that was marked is, which is near whatever holds it.
    fn near(&self) -> Option<Place> {
        self.steps.last().and_then(|(_, at)| *at)
    }

    /// Marks the syntax whose parts look like expressions and are not.
    fn before_operands(&mut self, expr: Expr) -> Result<Expr> {
        let expr = if self.is_postgres() { postgres_syntax::respell_in_dialect(expr) } else { expr };
        Ok(match postgres_syntax::respell(expr)? {
            Expr::TypedString(TypedString { data_type, value, .. })
                if !matches!(data_type.to_string().to_uppercase().as_str(), "DATE" | "TIME" | "TIMESTAMP") =>
            {
                postgres_syntax::cast(Expr::Value(value), data_type)
            }
            Expr::UnaryOp { op: UnaryOperator::Minus, ref expr }
                if let Expr::Value(ValueWithSpan { value: Value::Number(digits, _), span }) = &**expr =>
            {
                self.mark(Step::Number(format!("-{digits}")), place(span.start), Vec::new())
            }
            Expr::InSubquery { ref expr, ref subquery, negated } if let Expr::Tuple(values) = &**expr => {
                row_in::as_value(values, subquery, negated)?
            }
            Expr::Interval(mut interval)
                if !matches!(
                    *interval.value,
                    Expr::Value(ValueWithSpan { value: Value::SingleQuotedString(_) | Value::Number(..), .. })
                ) =>
            {
                let left =
                    match *replace(&mut interval.value, Box::new(Expr::value(Value::Number("1".to_owned(), false)))) {
                        // The sign of a literal may stand outside its quotes.
                        Expr::UnaryOp { op, expr } if matches!(*expr, Expr::Value(_)) => {
                            return Ok(Expr::UnaryOp {
                                op,
                                expr: Box::new(Expr::Interval(Interval { value: expr, ..interval })),
                            });
                        }
                        count => Box::new(count),
                    };
                Expr::BinaryOp { left, op: BinaryOperator::Multiply, right: Box::new(Expr::Interval(interval)) }
            }
            Expr::Interval(interval) => {
                let at = place(interval.value.span().start);
                let unit = |unit: &DateTimeField| unit.to_string().to_uppercase().trim_end_matches('S').to_owned();
                let (leading, trailing) =
                    (interval.leading_field.as_ref().map(unit), interval.last_field.as_ref().map(unit));
                let text = interval.value.to_string();
                let constant =
                    interval_literal(text.trim_matches('\''), &leading.unwrap_or_default(), trailing.as_deref());
                self.constant(constant, at)?
            }
            // Before its arguments, among which a word such as DAY would be taken for a column.
            Expr::Function(mut function) => {
                let (name, at) = function_name(&function);
                if !self.is_postgres() && !crate::plan::pg_catalog::has_function(&name) {
                    check_is_built(&name).map_err(|fault| Error::from(fault).at(at))?;
                }
                let named = self.named_windows.last().map_or(&[][..], Vec::as_slice);
                function.over =
                    function.over.map(|over| over::resolve(over, named).map(WindowType::WindowSpec)).transpose()?;
                Expr::Function(function)
            }
            Expr::CompoundFieldAccess { root, access_chain } => {
                access_chain.into_iter().try_fold(*root, |base, access| self.access(base, access))?
            }
            other => other,
        })
    }

    fn constant(&mut self, value: datafusion::error::Result<Bound>, at: Option<Place>) -> Result<Expr> {
        Ok(self.mark(Step::Constant(Box::new(value.map_err(|error| Error::from(error).at(at))?)), at, Vec::new()))
    }

    fn access(&mut self, base: Expr, access: AccessExpr) -> Result<Expr> {
        Ok(match (base, access) {
            (Expr::Identifier(first), AccessExpr::Dot(Expr::Identifier(next))) => {
                Expr::CompoundIdentifier(vec![first, next])
            }
            (Expr::CompoundIdentifier(mut names), AccessExpr::Dot(Expr::Identifier(next))) => {
                names.push(next);
                Expr::CompoundIdentifier(names)
            }
            (base, AccessExpr::Dot(Expr::Identifier(name))) => {
                self.mark(Step::Field(name.clone()), place(name.span.start), vec![base])
            }
            (base, AccessExpr::Subscript(Subscript::Index { index })) => {
                self.mark(Step::Item, place(index.span().start), vec![base, index])
            }
            (base, AccessExpr::Subscript(Subscript::Slice { lower_bound, upper_bound, stride: None })) => {
                let bound =
                    |given: Option<Expr>, end: i32| given.unwrap_or(Expr::value(Value::Number(end.to_string(), false)));
                self.mark(
                    Step::Call("SLICE".to_owned()),
                    None,
                    vec![base, bound(lower_bound, 1), bound(upper_bound, i32::MAX)],
                )
            }
            (_, other) => return Err(Code::Syntax.with(format!("syntax error: cannot select {other} from a value"))),
        })
    }

    fn after_operands(&mut self, expr: Expr) -> Result<Expr> {
        let near = self.near();
        let call = |name: &str| Step::Call(name.to_owned());
        Ok(match expr {
            marker if is_marker(&marker) => marker,
            Expr::Nested(inner) => *inner,
            Expr::Identifier(name) => self.column(vec![name]),
            Expr::CompoundIdentifier(names) => self.column(names),
            Expr::Value(ValueWithSpan { value, span }) => match value {
                Value::Number(digits, _) => self.mark(Step::Number(digits), place(span.start), Vec::new()),
                Value::UnicodeStringLiteral(text)
                | Value::NationalStringLiteral(text)
                | Value::DollarQuotedString(DollarQuotedString { value: text, .. }) => {
                    Expr::value(Value::SingleQuotedString(text))
                }
                Value::HexStringLiteral(digits) if digits.len() % 2 == 1 => {
                    return Err(Code::Syntax
                        .with("a binary literal needs an even number of digits")
                        .at(place(span.start)));
                }
                Value::Placeholder(name) => match name.strip_prefix('$').and_then(|number| number.parse().ok()) {
                    Some(number) => self.mark(Step::Parameter(number), place(span.start), Vec::new()),
                    None => {
                        return Err(Code::Syntax
                            .with(format!("syntax error at {name}"))
                            .hint("write a parameter as $1")
                            .at(place(span.start)));
                    }
                },
                value => Expr::value(value),
            },
            Expr::TypedString(TypedString { data_type, value, .. }) => {
                let (kind, at) = (data_type.to_string().to_uppercase(), place(value.span.start));
                self.constant(typed_literal(&kind, &value.into_string().unwrap_or_default()), at)?
            }
            Expr::Function(Function { name, args: FunctionArguments::List(list), .. })
                if is_internal(&name, set_functions::ROWS) =>
            {
                self.mark(Step::Rows, near, windows::plain_args(&list.args))
            }
            Expr::Function(function) => {
                let at = function_name(&function).1;
                let (step, args) = calls::step(function, self.environment).map_err(|error| error.at(at))?;
                self.mark(step, at.or(near), args)
            }
            Expr::Tuple(fields) => self.mark(call("ROW"), near, fields),
            Expr::Position { expr, r#in } => self.mark(call("POSITION"), near, vec![*expr, *r#in]),
            Expr::Overlay { expr, overlay_what, overlay_from, overlay_for } => {
                let args = [expr, overlay_what, overlay_from].into_iter().chain(overlay_for);
                self.mark(call("OVERLAY"), near, args.map(|arg| *arg).collect())
            }
            Expr::SimilarTo { negated, expr, pattern, escape_char } => {
                let args = [expr, pattern].into_iter().chain(escape_char);
                let test = self.mark(call("SIMILAR TO"), near, args.map(|arg| *arg).collect());
                not_if(negated, test)
            }
            Expr::IsJson { expr, kind, unique_keys: None, negated } => {
                let kind = Value::SingleQuotedString(kind.map(|kind| kind.to_string()).unwrap_or_default());
                not_if(negated, self.mark(call("IS JSON"), near, vec![*expr, Expr::value(kind)]))
            }
            Expr::Substring { expr, substring_from, substring_for, .. } => {
                if substring_from.is_none() {
                    return Err(Code::Syntax.with("SUBSTRING needs a position to start from").at(near));
                }
                let args = [Some(expr), substring_from, substring_for].into_iter().flatten().map(|arg| *arg).collect();
                self.mark(call("SUBSTRING"), near, args)
            }
            Expr::Trim { expr, trim_where, trim_what, trim_characters: None } => {
                let name = match trim_where {
                    Some(TrimWhereField::Leading) => "LTRIM",
                    Some(TrimWhereField::Trailing) => "RTRIM",
                    _ => "TRIM",
                };
                self.mark(call(name), near, [Some(expr), trim_what].into_iter().flatten().map(|arg| *arg).collect())
            }
            Expr::UnaryOp { op: UnaryOperator::Minus, expr } => self.mark(Step::Negate, near, vec![*expr]),
            operator @ (Expr::BinaryOp { .. }
            | Expr::UnaryOp { .. }
            | Expr::Between { .. }
            | Expr::InList { .. }
            | Expr::Like { any: false, .. }
            | Expr::ILike { any: false, .. }
            | Expr::Case { .. }
            | Expr::IsNull(_)
            | Expr::IsNotNull(_)
            | Expr::IsTrue(_)
            | Expr::IsNotTrue(_)
            | Expr::IsFalse(_)
            | Expr::IsNotFalse(_)
            | Expr::IsUnknown(_)
            | Expr::IsNotUnknown(_)
            | Expr::IsDistinctFrom(..)
            | Expr::IsNotDistinctFrom(..)) => self.mark(Step::Operator, near, vec![operator]),
            Expr::AnyOp { ref right, .. } | Expr::AllOp { ref right, .. } if matches!(**right, Expr::Subquery(_)) => {
                expr
            }
            relational @ (Expr::Subquery(_)
            | Expr::Exists { .. }
            | Expr::InSubquery { .. }
            | Expr::GroupingSets(_)
            | Expr::Cube(_)
            | Expr::Rollup(_)) => relational,
            _ => return Err(Error::unsupported("this kind of expression").at(near)),
        })
    }

    fn column(&mut self, names: Vec<Ident>) -> Expr {
        let spellings = column::spellings(&names, self.is_postgres()).into_iter();
        let readings = spellings.map(|(mut parts, _)| match parts.len() {
            1 => Expr::Identifier(parts.remove(0)),
            _ => Expr::CompoundIdentifier(parts),
        });
        let at = place(names[0].span.start);
        self.mark(Step::Column { names, prefers_input: self.is_postgres() }, at, readings.collect())
    }
}

fn is_marker(expr: &Expr) -> bool {
    let Expr::Function(function) = expr else { return false };
    is_internal(&function.name, MARKER_NAME)
}

fn check_query(query: &mut Query) -> Result<()> {
    if !query.locks.is_empty() || query.for_clause.is_some() {
        return Err(Error::unsupported("a query with FOR"));
    }
    if let Some(fetch) = query.fetch.take() {
        let (None | Some(LimitClause::LimitOffset { limit: None, .. }), false) =
            (&query.limit_clause, fetch.with_ties || fetch.percent)
        else {
            return Err(Error::unsupported("this form of FETCH"));
        };
        let offset = match query.limit_clause.take() {
            Some(LimitClause::LimitOffset { offset, .. }) => offset,
            _ => None,
        };
        let limit = fetch.quantity.or(Some(Expr::value(Value::Number("1".to_owned(), false))));
        query.limit_clause = Some(LimitClause::LimitOffset { limit, offset, limit_by: Vec::new() });
    }
    Ok(())
}
