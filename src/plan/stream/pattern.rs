//! Lowers `MATCH_RECOGNIZE`: a sort by time, and the matcher.

use datafusion::common::DFSchema;

use super::node::Retention;
use super::{Attribute, Node, Role, Routing, rowwise};
use crate::error::{Code, Result};
use crate::operator::{self, Matcher, PatternSpec, Project, Term, Test};
use crate::plan::extension::{Definition, Formula, Pattern, Step};

pub fn lower(step: &Step, pattern: &Pattern, input: Node) -> Result<Node> {
    if input.updating {
        return Err(Code::InvalidQuery
            .with("MATCH_RECOGNIZE cannot read a table that is updated: it needs rows that only append"));
    }
    let input = rowwise::project(input, step.inputs[0].schema(), &step.exprs)?;
    let time = input.required_instant(pattern.order[0].0, "the ORDER BY of MATCH_RECOGNIZE")?;
    let test = |(quantifier, definition): &(_, Definition)| match definition {
        Definition::Column(column) => Ok((*quantifier, Test::Column(*column))),
        Definition::Formula(formula) => Ok((*quantifier, Test::Formula(compile(formula, true)?))),
    };
    let mut spec = PatternSpec {
        input: input.schema.clone(),
        partition: pattern.partition.clone(),
        time: time.column,
        timeline: time.timeline,
        variables: pattern.variables.iter().map(test).collect::<Result<_>>()?,
        skip: pattern.skip,
        within: pattern.within,
        measures: compile(&pattern.measures, false)?,
    };
    let schema = rowwise::nullable(&step.added);
    spec.measures.project.schema = schema.clone();
    let is_time =
        |name: &String| pattern.measures.terms.iter().any(|(term, own)| *term == Term::Time && own.name() == name);
    let measures = pattern.measures.exprs.iter().enumerate();
    let stamped = measures.filter(|(_, expr)| expr.try_as_col().is_some_and(|column| is_time(&column.name)));
    let times = stamped.map(|(at, _)| (at, Attribute { role: Role::Row, timeline: time.timeline })).collect();

    // The state is only rows, which are matched anew after a restore, so it fits any pattern over the same columns.
    let state = Some(format!("Match of {}", input.rows_by(&pattern.partition)));
    let sorted = input.sorted(&pattern.partition, time, &pattern.order[1..]).punctual(vec![time], true);
    let label = format!("Match: {} variables", pattern.variables.len());
    let node = Node::operate(label, &schema, vec![(sorted, Routing::Local)], move || Matcher::new(&spec));
    let retention = if pattern.within.is_some() { Retention::Bounded } else { Retention::Lasting };
    Ok(Node { state, times, retention, ..node })
}

fn compile(formula: &Formula, is_test: bool) -> Result<operator::Formula> {
    let schema = rowwise::nullable(formula.terms.iter().map(|(_, field)| field));
    let logical = DFSchema::try_from(schema.clone())?;
    let exprs = formula.exprs.iter().map(|expr| rowwise::physical(expr, &logical)).collect::<Result<_>>()?;
    let fields =
        formula.exprs.iter().map(|expr| rowwise::field(expr, &logical, &schema)).collect::<Result<Vec<_>>>()?;
    let (terms, project) =
        (formula.terms.iter().map(|(term, _)| *term).collect(), Project { exprs, schema: rowwise::nullable(&fields) });
    Ok(operator::Formula { terms, schema, project, is_test })
}
