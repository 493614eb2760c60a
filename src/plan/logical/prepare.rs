//! Readies syntax for DataFusion's planner: marks each expression, and refuses what that planner would ignore.

use std::collections::HashSet;
use std::mem::{replace, take};
use std::ops::ControlFlow;

use datafusion::logical_expr::Expr as Bound;
use rillway_udfs::{Type, check_is_built, interval_literal, is_aggregate, needs_over, typed_literal};

use super::over::{self, Layout};
use super::{joins, row_in, sets, windows};
use crate::error::{Code, Error, Place, Result};
use crate::sql::ast::*;
use crate::sql::relation::{internal, is_internal};
use crate::sql::{function_call, parse_type, place};

const MARKER_NAME: &str = "marker";

/// What to make of a marker's arguments, once they are bound.
#[derive(Debug)]
pub enum Step {
    /// The argument is an operator as DataFusion builds it.
    Operator,
    Call(String),
    /// After the function's own arguments come its filter and its window's expressions.
    Aggregate {
        name: String,
        distinct: bool,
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
    Column(Vec<Ident>),
    Field(Ident),
    Item,
    Number(String),
    Constant(Box<Bound>),
}

#[derive(Debug, Default)]
pub struct Prepared {
    /// A marker's first argument is its position here.
    pub steps: Vec<(Step, Option<Place>)>,
    /// The WINDOW clause of each SELECT that is being prepared.
    named_windows: Vec<Vec<NamedWindowDefinition>>,
}

pub fn prepare(syntax: &mut impl VisitMut) -> Result<Prepared> {
    let mut prepared = Prepared::default();
    syntax.visit(&mut prepared).break_value().map_or(Ok(prepared), Err)
}

fn flow(result: Result<()>) -> ControlFlow<Error> {
    result.err().map_or(ControlFlow::Continue(()), ControlFlow::Break)
}

impl VisitorMut for Prepared {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        flow(check_query(query))
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        flow(sets::isolate(query))
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        name_columns(&mut select.projection);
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
        flow(select.selection.iter_mut().try_for_each(row_in::in_condition).and_then(|()| joins::isolate(select)))
    }

    fn post_visit_select(&mut self, _: &mut Select) -> ControlFlow<Error> {
        self.named_windows.pop();
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, relation: &mut TableFactor) -> ControlFlow<Error> {
        flow(windows::normalise(relation))
    }

    /// A plain number there is a column's position, which DataFusion must see as written.
    fn post_visit_order_by_expr(&mut self, order: &mut OrderByExpr) -> ControlFlow<Error> {
        if let Some((Step::Number(digits), _)) = self.steps.last().filter(|_| is_marker(&order.expr)) {
            order.expr = Expr::value(Value::Number(digits.clone(), false));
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
        Ok(match expr {
            Expr::UnaryOp { op: UnaryOperator::Minus, ref expr }
                if let Expr::Value(ValueWithSpan { value: Value::Number(digits, _), span }) = &**expr =>
            {
                self.mark(Step::Number(format!("-{digits}")), place(span.start), Vec::new())
            }
            Expr::InSubquery { ref expr, ref subquery, negated } if let Expr::Tuple(values) = &**expr => {
                row_in::as_value(values, subquery, negated)?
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
                check_is_built(&name).map_err(|fault| Error::from(fault).at(at))?;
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
                Value::UnicodeStringLiteral(text) => Expr::value(Value::SingleQuotedString(text)),
                Value::HexStringLiteral(digits) if digits.len() % 2 == 1 => {
                    return Err(Code::Syntax
                        .with("a binary literal needs an even number of digits")
                        .at(place(span.start)));
                }
                Value::Placeholder(_) => return Err(Error::unsupported("a query parameter").at(place(span.start))),
                value => Expr::value(value),
            },
            Expr::TypedString(TypedString { data_type, value, .. }) => {
                let (kind, at) = (data_type.to_string().to_uppercase(), place(value.span.start));
                match (kind.as_str(), value.into_string()) {
                    ("DATE" | "TIME" | "TIMESTAMP", Some(text)) => self.constant(typed_literal(&kind, &text), at)?,
                    _ => return Err(Error::unsupported(format!("a literal of type {kind}")).hint("use CAST").at(at)),
                }
            }
            Expr::Function(function) => self.function(function)?,
            Expr::Tuple(fields) => self.mark(call("ROW"), near, fields),
            Expr::Position { expr, r#in } => self.mark(call("POSITION"), near, vec![*expr, *r#in]),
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
            operator @ (Expr::BinaryOp { .. }
            | Expr::UnaryOp { .. }
            | Expr::Between { .. }
            | Expr::InList { .. }
            | Expr::Like { any: false, .. }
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
            other => return Err(Error::unsupported(syntax_name(&other)).at(near)),
        })
    }

    fn column(&mut self, names: Vec<Ident>) -> Expr {
        let mut readings = vec![Expr::Identifier(names[0].clone())];
        readings.extend(names.get(..2).map(|start| Expr::CompoundIdentifier(start.to_vec())));
        let at = place(names[0].span.start);
        self.mark(Step::Column(names), at, readings)
    }

    fn function(&mut self, mut function: Function) -> Result<Expr> {
        let (name, at) = function_name(&function);
        let refuse = |what: &str| Err(Error::unsupported(format!("{name} with {what}")).at(at));
        let nulls = match &mut function.args {
            FunctionArguments::List(list) if name == "ARRAY_AGG" => {
                list.clauses.pop_if(|clause| matches!(clause, FunctionArgumentClause::IgnoreOrRespectNulls(_)))
            }
            _ => None,
        };
        let skips_nulls = nulls == Some(FunctionArgumentClause::IgnoreOrRespectNulls(NullTreatment::IgnoreNulls));
        let (written, distinct) = match function.args {
            _ if !function.within_group.is_empty() || function.null_treatment.is_some() => {
                return refuse("this clause");
            }
            FunctionArguments::None => (Vec::new(), false),
            FunctionArguments::List(list) if list.clauses.is_empty() => {
                (list.args, list.duplicate_treatment == Some(DuplicateTreatment::Distinct))
            }
            _ => return refuse("these arguments"),
        };
        let mut args = Vec::new();
        for arg in written {
            match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(arg)) => args.push(arg),
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if name == "COUNT" && !distinct => {}
                _ => return refuse("these arguments"),
            }
        }
        if let (true, [value]) = (skips_nulls, &args[..]) {
            let is_value = Expr::IsNotNull(Box::new(value.clone()));
            function.filter = Some(Box::new(function.filter.into_iter().fold(is_value, |left, right| {
                Expr::BinaryOp { left: Box::new(left), op: BinaryOperator::And, right }
            })));
        }
        let filtered = function.filter.is_some();
        args.extend(function.filter.map(|filter| *filter));
        let over = match function.over {
            Some(WindowType::WindowSpec(spec)) => Some(Layout::of(spec, &mut args)),
            _ => None,
        };
        let step = match (name.as_str(), &args[..]) {
            _ if is_aggregate(&name) => Step::Aggregate { name, distinct, filtered, over },
            _ if distinct || filtered || over.is_some() && !needs_over(&name) => {
                return Err(Code::Syntax.with(format!("{name} is not an aggregate function")).at(at));
            }
            _ if let Some(over) = over => Step::Navigate { name, over },
            _ if needs_over(&name) => return Err(Code::Syntax.with(format!("{name} needs OVER (...)")).at(at)),
            ("CAST" | "TRY_CAST", [_, Expr::Value(target)]) => {
                let to = parse_type(&target.value.clone().into_string().unwrap_or_default())?;
                args.pop();
                Step::Cast { to, lenient: name == "TRY_CAST" }
            }
            _ => Step::Call(name),
        };
        Ok(self.mark(step, at, args))
    }
}

fn function_name(function: &Function) -> (String, Option<Place>) {
    (function.name.to_string().trim_matches(['`', '"']).to_uppercase(), place(function.name.span().start))
}

fn is_marker(expr: &Expr) -> bool {
    let Expr::Function(function) = expr else { return false };
    is_internal(&function.name, MARKER_NAME)
}

fn syntax_name(expr: &Expr) -> &'static str {
    match expr {
        Expr::Extract { .. } => "EXTRACT",
        Expr::Ceil { .. } => "CEIL",
        Expr::Floor { .. } => "FLOOR",
        Expr::Overlay { .. } => "OVERLAY",
        Expr::ILike { .. } => "ILIKE",
        Expr::SimilarTo { .. } => "SIMILAR TO",
        Expr::IsJson { .. } => "IS JSON",
        Expr::AtTimeZone { .. } => "AT TIME ZONE",
        Expr::AnyOp { .. } | Expr::AllOp { .. } => "ANY or ALL without a subquery",
        _ => "this kind of expression",
    }
}

fn check_query(query: &mut Query) -> Result<()> {
    if !query.locks.is_empty() || query.for_clause.is_some() || query.with.as_ref().is_some_and(|with| with.recursive) {
        return Err(Error::unsupported("a query with FOR or WITH RECURSIVE"));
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

/// Names columns as Flink does: an expression is `EXPR$n`, and a repeated name gets a number.
fn name_columns(items: &mut [SelectItem]) {
    let mut taken = HashSet::new();
    for (position, item) in items.iter_mut().enumerate() {
        let (name, expr) = match item {
            SelectItem::ExprWithAlias { expr, alias } => (alias.value.clone(), expr),
            SelectItem::UnnamedExpr(expr) => (own_name(expr).map_or(format!("EXPR${position}"), String::from), expr),
            _ => continue,
        };
        let mut candidates = std::iter::once(name.clone()).chain((0..).map(|number| format!("{name}{number}")));
        let alias = Ident::new(candidates.find(|candidate| taken.insert(candidate.clone())).unwrap_or_default());
        *item = SelectItem::ExprWithAlias { expr: replace(expr, Expr::value(Value::Null)), alias };
    }
}

fn own_name(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Identifier(name) => Some(&name.value),
        Expr::CompoundIdentifier(names) => names.last().map(|name| name.value.as_str()),
        Expr::CompoundFieldAccess { access_chain, .. } if let Some(AccessExpr::Dot(last)) = access_chain.last() => {
            own_name(last)
        }
        Expr::Function(Function { name, args: FunctionArguments::None, .. }) => Some(&name.0.last()?.as_ident()?.value),
        _ => None,
    }
}
