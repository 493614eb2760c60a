//! `MATCH_RECOGNIZE`: splits its expressions into values of single rows, which are computed below it, and formulas over
//! what a match reads of those.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow::compute::SortOptions;
use arrow::datatypes::FieldRef;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, TableReference};
use datafusion::logical_expr::planner::RelationPlannerContext;
use datafusion::logical_expr::{Expr as Bound, ExprSchemable, LogicalPlan, LogicalPlanBuilder, lit};
use rillway_udfs::Type;
use rillway_udfs::mark::{as_call, as_millis};

use super::joins::MERGED;
use super::over::sort_key;
use super::time::{MATCH_TIMES, in_millis};
use crate::error::{Code, Error, Result};
use crate::operator::{Quantifier, Skip, Term};
use crate::plan::Planner;
use crate::plan::extension::{Definition, Formula, Kind, Pattern, Step};
use crate::plan::wanted::Wanted;
use crate::sql::ast::*;
use crate::sql::relation::{WITHIN, internal};
use crate::sql::{self, place};

const MOST_VARIABLES: usize = 64;

fn invalid(problem: impl std::fmt::Display) -> Error {
    Code::InvalidQuery.with(format!("in MATCH_RECOGNIZE, {problem}"))
}

/// Flink's patterns are a sequence of variables, each with a quantifier.
fn sequence(pattern: &MatchRecognizePattern) -> Result<Vec<(Ident, Quantifier)>> {
    use MatchRecognizePattern::{Concat, Group, Repetition, Symbol};
    use RepetitionQuantifier::*;
    let (symbol, quantifier, is_greedy) = match pattern {
        Concat(parts) => return Ok(parts.iter().map(sequence).collect::<Result<Vec<_>>>()?.concat()),
        Group(inner) => return sequence(inner),
        Repetition(inner, AtMostOne) if let Repetition(symbol, quantifier) = &**inner => (&**symbol, quantifier, false),
        // Flink tries both ways for `A?`, and the shorter match is complete first.
        Repetition(symbol, quantifier) => (&**symbol, quantifier, *quantifier != AtMostOne),
        symbol => (symbol, &Exactly(1), true),
    };
    let (min, max) = match *quantifier {
        ZeroOrMore => (0, usize::MAX),
        OneOrMore => (1, usize::MAX),
        AtMostOne => (0, 1),
        Exactly(count) => (count as usize, count as usize),
        AtLeast(min) => (min as usize, usize::MAX),
        AtMost(max) => (0, max as usize),
        Range(min, max) => (min as usize, max as usize),
    };
    match symbol {
        Symbol(MatchRecognizeSymbol::Named(name)) if min <= max && max > 0 => {
            Ok(vec![(name.clone(), Quantifier { min, max, is_greedy })])
        }
        _ => Err(invalid(format!("a pattern is a sequence of variables with quantifiers, which {pattern} is not"))),
    }
}

/// Takes expressions apart. In them, a column's table is its variable.
struct Splitter<'a> {
    input: &'a DFSchema,
    scope: &'a DFSchema,
    variables: &'a [Ident],
    wanted: Wanted,
}

impl Splitter<'_> {
    /// The variable that `expr` reads, if any, and the same expression over the input.
    fn of_one_row(&self, expr: &Bound) -> Result<(Option<usize>, Bound)> {
        // An aggregate is the one call that may be there.
        let (mut read, mut has_call) = (BTreeSet::new(), !matches!(expr, Bound::AggregateFunction(_)));
        let plain = expr.clone().transform_up(|part| match &part {
            Bound::Column(column) if !is_match_time(column) => {
                let table = column.relation.as_ref().map(TableReference::table);
                read.insert(self.variables.iter().position(|variable| Some(variable.value.as_str()) == table));
                Ok(Transformed::yes(self.input.qualified_field_with_unqualified_name(&column.name)?.into()))
            }
            _ if reads_rows(&part) && std::mem::replace(&mut has_call, true) => {
                Err(invalid("FIRST, LAST and aggregates cannot be nested").into())
            }
            _ => Ok(Transformed::no(part)),
        });
        let plain = plain?.data;
        match read.len() {
            0 | 1 => Ok((read.pop_first().flatten(), plain)),
            _ => Err(invalid("FIRST, LAST and aggregates must read a single pattern variable")),
        }
    }

    fn term(&mut self, expr: &Bound) -> Result<Term> {
        let (from_last, value, offset) = match (expr, as_call(expr)) {
            (Bound::Column(column), _) if is_match_time(column) => return Ok(Term::Time),
            (Bound::AggregateFunction(_), _) => {
                let (variable, call) = self.of_one_row(expr)?;
                return Ok(Term::Aggregate { variable, call: self.wanted.call(&call)? });
            }
            (_, Some((name, [value, offset @ ..]))) => (name == "LAST", value, offset.first()),
            _ => (true, expr, None),
        };
        let constant =
            |offset: &Bound| offset.as_literal().filter(|own| own.data_type().is_integer())?.to_string().parse().ok();
        let offset =
            offset.map_or(Some(0), constant).ok_or_else(|| invalid("an offset is a constant number of rows"))?;
        let (variable, value) = self.of_one_row(value)?;
        Ok(Term::Row { variable, from_last, offset, column: self.wanted.place(&value) })
    }

    fn formula(&mut self, exprs: Vec<Bound>) -> Result<Formula> {
        let mut formula = Formula::default();
        for expr in exprs {
            let split = expr.transform_down(|part| {
                if !matches!(part, Bound::Column(_)) && !reads_rows(&part) {
                    return Ok(Transformed::no(part));
                }
                let (term, field) =
                    (self.term(&part)?, part.to_field(self.scope)?.1.as_ref().clone().with_nullable(true));
                let is_other =
                    |(known, own): &&(Term, FieldRef)| *known != term || own.data_type() != field.data_type();
                let at = formula.terms.iter().take_while(is_other).count();
                if at == formula.terms.len() {
                    formula.terms.push((term, Arc::new(field.with_name(at.to_string()))));
                }
                Ok(Transformed::new(Bound::Column(Column::from_name(at.to_string())), true, TreeNodeRecursion::Jump))
            });
            formula.exprs.push(split?.data);
        }
        Ok(formula)
    }

    fn definition(&mut self, variable: usize, condition: Bound) -> Result<Definition> {
        let is_own = |column: &&Column| {
            let table = column.relation.as_ref().map_or(MERGED, TableReference::table);
            !is_match_time(column) && (table == MERGED || table == self.variables[variable].value)
        };
        if condition.exists(|part| Ok(reads_rows(part)))? || !condition.column_refs().iter().all(is_own) {
            return self.formula(vec![condition]).map(Definition::Formula);
        }
        let plain = condition.transform_up(|part| match part {
            Bound::Column(_) => Ok(Transformed::yes(self.of_one_row(&part)?.1)),
            other => Ok(Transformed::no(other)),
        });
        Ok(Definition::Column(self.wanted.place(&plain?.data)))
    }
}

fn is_match_time(column: &Column) -> bool {
    MATCH_TIMES.contains(&column.name.as_str())
}

fn reads_rows(expr: &Bound) -> bool {
    matches!(expr, Bound::AggregateFunction(_)) || matches!(as_call(expr), Some(("FIRST" | "LAST", _)))
}

impl Planner {
    pub(super) fn pattern(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<LogicalPlan> {
        let TableFactor::MatchRecognize {
            table,
            partition_by,
            order_by,
            measures,
            rows_per_match,
            after_match_skip,
            pattern,
            mut symbols,
            ..
        } = relation
        else {
            return Err(Code::Internal.with("a relation is no MATCH_RECOGNIZE"));
        };
        if let Some(RowsPerMatch::AllRows(_)) = rows_per_match {
            return Err(invalid("Flink has only ONE ROW PER MATCH, and not ALL ROWS PER MATCH"));
        }
        let (names, quantifiers): (Vec<_>, Vec<_>) = sequence(&pattern)?.into_iter().unzip();
        check_variables(&names, &quantifiers)?;
        let variable = |name: &Ident| {
            let unknown = || invalid(format!("the pattern has no variable {}", name.value)).at(place(name.span.start));
            sql::resolve(name, names.iter().map(|known| known.value.as_str()).zip(0..)).ok_or_else(unknown)
        };
        let skip = match &after_match_skip {
            None | Some(AfterMatchSkip::ToNextRow) => Skip::ToNextRow,
            Some(AfterMatchSkip::PastLastRow) => Skip::PastLastRow,
            Some(AfterMatchSkip::ToFirst(name)) => Skip::ToFirst(variable(name)?),
            Some(AfterMatchSkip::ToLast(name)) => Skip::ToLast(variable(name)?),
        };

        let input = context.plan(*table)?;
        let (schema, mut bind) = (input.schema().clone(), |expr, schema: &DFSchema| context.sql_to_expr(expr, schema));
        let keys = partition_by.into_iter().map(|key| bind(key, &schema)).collect::<Result<Vec<_>, _>>()?;
        let order =
            order_by.into_iter().map(|key| Ok(sort_key(bind(key.expr, &schema)?, &key.options, &self.binder(&schema))));
        let order = order.collect::<Result<Vec<_>>>()?;
        let first = order.first().filter(|first| first.asc);
        let first = first.ok_or_else(|| invalid("ORDER BY must start with a time attribute, in ascending order"))?;
        let time = in_millis(&first.expr, &self.binder(&schema), "the ORDER BY of MATCH_RECOGNIZE")?;
        let within = symbols.extract_if(.., |symbol| symbol.symbol == internal(WITHIN)).next();
        let within = within.map(|within| bind(within.definition, &schema)).transpose()?.map(|within| {
            as_millis(&within)
                .filter(|millis| (1..1 << 50).contains(millis))
                .ok_or_else(|| invalid("WITHIN takes a positive interval of days to seconds"))
        });

        let tables = names.iter().map(|name| name.value.as_str()).chain([MERGED]).map(TableReference::bare);
        let fields =
            tables.flat_map(|table| schema.fields().iter().map(move |field| (Some(table.clone()), field.clone())));
        let times = [time, Type::Timestamp(3)].into_iter().zip(MATCH_TIMES);
        let times = times.map(|(of, name)| (Some(TableReference::bare(MERGED)), Arc::new(of.field(name))));
        let scope = DFSchema::new_with_metadata(fields.chain(times).collect(), HashMap::new())?;
        let mut splitter = Splitter { input: &schema, scope: &scope, variables: &names, wanted: Wanted::default() };
        let mut conditions = vec![None; names.len()];
        for SymbolDefinition { symbol, definition } in symbols {
            if conditions[variable(&symbol)?]
                .replace(self.binder(&scope).condition(bind(definition, &scope)?)?)
                .is_some()
            {
                return Err(invalid(format!("{} is defined twice", symbol.value)).at(place(symbol.span.start)));
            }
        }
        let (mut results, mut added) = (Vec::new(), Vec::new());
        for key in &keys {
            let name = &key.try_as_col().ok_or_else(|| invalid("PARTITION BY takes columns"))?.name;
            added.push(Arc::new(self.binder(&schema).type_of(key)?.field(name)));
            results.push(Bound::Column(Column::new(Some(MERGED), name)));
        }
        for Measure { expr, alias } in measures {
            added.push(Arc::new(
                self.binder(&scope).type_of(results.push_mut(bind(expr, &scope)?))?.field(&alias.value),
            ));
        }

        let options = order.iter().map(|key| SortOptions { descending: !key.asc, nulls_first: key.nulls_first });
        let (partition, sorted) =
            (splitter.wanted.places(&keys), splitter.wanted.places(order.iter().map(|key| &key.expr)));
        let definition = |(at, condition): (usize, Option<Bound>)| {
            Ok((quantifiers[at], splitter.definition(at, condition.unwrap_or(lit(true)))?))
        };
        let pattern = Pattern {
            partition,
            order: sorted.into_iter().zip(options).collect(),
            variables: conditions.into_iter().enumerate().map(definition).collect::<Result<_>>()?,
            skip,
            within: within.transpose()?,
            measures: splitter.formula(results)?,
        };
        let values = splitter.wanted.exprs.into_iter().enumerate().map(|(at, value)| value.alias(format!("${at}")));
        let input = LogicalPlanBuilder::from(input).project(values)?.build()?;
        let exprs = input.schema().columns().into_iter().map(Bound::Column).collect();
        Ok(Step::new(Kind::Match(Arc::new(pattern)), vec![input], exprs, added)?.plan())
    }
}

fn check_variables(names: &[Ident], quantifiers: &[Quantifier]) -> Result<()> {
    if names.len() > MOST_VARIABLES {
        Err(Code::LimitExceeded.with(format!("a pattern can have up to {MOST_VARIABLES} variables")))
    } else if let Some(at) = (0..names.len()).find(|at| names[..*at].iter().any(|name| name.value == names[*at].value))
    {
        Err(invalid(format!("pattern variables must be unique, but {} stands twice", names[at].value)))
    } else if quantifiers.iter().all(|quantifier| quantifier.min == 0) {
        Err(invalid("a pattern must not allow an empty match"))
    } else {
        Ok(())
    }
}
