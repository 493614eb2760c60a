//! The steps of a logical plan that DataFusion lacks.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use arrow::compute::SortOptions;
use arrow::datatypes::FieldRef;
use chrono_tz::Tz;
use datafusion::common::{DFSchema, DFSchemaRef};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore};

use crate::operator::{Quantifier, Shape, Skip, Term};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Reads the time, and then a session's keys. Adds the window's start, end and time.
    Windows { shape: Shape, zone: Tz },
    /// Reads the times of both inputs, whether a version is an end, and then the key, as pairs from both inputs.
    AsOf,
    /// Reads the columns that the pattern refers to by position. Its output is only what it adds.
    Match(Arc<Pattern>),
    /// Sets the time to live, in milliseconds, of the next state above it.
    Ttl(i64),
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Pattern {
    pub partition: Vec<usize>,
    /// It starts with the time.
    pub order: Vec<(usize, SortOptions)>,
    pub variables: Vec<(Quantifier, Definition)>,
    pub skip: Skip,
    pub within: Option<i64>,
    pub measures: Formula,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Definition {
    /// It depends on the row alone, and is in this column.
    Column(usize),
    Formula(Formula),
}

/// Expressions over a column for each term.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Formula {
    pub terms: Vec<(Term, FieldRef)>,
    pub exprs: Vec<Expr>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub kind: Kind,
    pub inputs: Vec<LogicalPlan>,
    pub exprs: Vec<Expr>,
    pub added: Vec<FieldRef>,
    pub schema: DFSchemaRef,
}

impl Step {
    /// Its columns are those of its inputs, and then the `added` ones.
    pub fn new(kind: Kind, inputs: Vec<LogicalPlan>, exprs: Vec<Expr>, added: Vec<FieldRef>) -> Result<Step> {
        let passed_on =
            inputs.iter().filter(|_| !matches!(kind, Kind::Match(_))).flat_map(|input| input.schema().iter());
        let fields =
            passed_on.map(|(table, field)| (table.cloned(), Arc::new(field.as_ref().clone().with_nullable(true))));
        let fields = fields.chain(added.iter().map(|field| (None, field.clone()))).collect();
        Ok(Step { schema: Arc::new(DFSchema::new_with_metadata(fields, HashMap::new())?), kind, inputs, exprs, added })
    }

    pub fn plan(self) -> LogicalPlan {
        LogicalPlan::Extension(Extension { node: Arc::new(self) })
    }

    pub fn of(plan: &LogicalPlan) -> Option<&Step> {
        if let LogicalPlan::Extension(extension) = plan { extension.node.as_any().downcast_ref() } else { None }
    }
}

impl PartialOrd for Step {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self == other).then_some(Ordering::Equal)
    }
}

impl UserDefinedLogicalNodeCore for Step {
    fn name(&self) -> &str {
        match self.kind {
            Kind::Windows { .. } => "Windows",
            Kind::AsOf => "Temporal join",
            Kind::Match(_) => "Match",
            Kind::Ttl(_) => "Time to live",
        }
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        self.inputs.iter().collect()
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        self.exprs.clone()
    }

    /// A row's fixed windows do not depend on other rows, but its session does.
    fn prevent_predicate_push_down_columns(&self) -> HashSet<String> {
        let own = match self.kind {
            Kind::Ttl(_) | Kind::Windows { shape: Shape::Hop { .. } | Shape::Cumulate { .. }, .. } => &self.added[..],
            _ => self.schema.fields(),
        };
        own.iter().map(|field| field.name().clone()).collect()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let exprs: Vec<_> = self.exprs.iter().map(|expr| expr.schema_name().to_string()).collect();
        write!(f, "{}: {}", UserDefinedLogicalNodeCore::name(self), exprs.join(", "))
    }

    fn with_exprs_and_inputs(&self, exprs: Vec<Expr>, inputs: Vec<LogicalPlan>) -> Result<Self> {
        Step::new(self.kind.clone(), inputs, exprs, self.added.clone())
    }

    fn necessary_children_exprs(&self, wanted: &[usize]) -> Option<Vec<Vec<usize>>> {
        let (wanted, mut start) = (if matches!(self.kind, Kind::Match(_)) { &[] } else { wanted }, 0);
        let of_input = |input: &LogicalPlan| {
            let own = start..start + input.schema().fields().len();
            start = own.end;
            wanted.iter().filter(|column| own.contains(column)).map(|column| column - own.start).collect()
        };
        Some(self.inputs.iter().map(of_input).collect())
    }
}
