//! The plan of a query that follows: a tree of operators, each of which runs on every worker.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, TimestampMillisecondArray};
use arrow::datatypes::SchemaRef;
use datafusion::physical_expr::PhysicalExprRef;

use crate::connector::{Scan, Source};
use crate::error::Result;
use crate::operator::{Checked, Operator, Project, evaluate};

pub struct Node {
    pub work: Work,
    pub label: String,
    pub schema: SchemaRef,
    /// Whether it can retract rows.
    pub updating: bool,
    /// Columns in which no two rows agree at the end of an epoch, if any are known.
    pub key: Option<Vec<usize>>,
    /// If it keeps anything between epochs: a description that changes whenever that would not fit.
    pub state: Option<String>,
    /// Whether its label holds a condition that rows must meet.
    pub selects: bool,
}

pub enum Work {
    Read(Read),
    Operate { build: Build, inputs: Vec<(Node, Routing)> },
}

pub struct Read {
    pub table: String,
    pub source: Arc<dyn Source>,
    pub scan: Scan,
    pub watermark: Option<Watermark>,
}

/// Gives each of a scan's rows its watermark, in milliseconds.
#[derive(Clone)]
pub struct Watermark {
    /// The columns and nested fields that it reads. A CASE copies its input, which must not be whole rows.
    pub(super) inputs: Project,
    pub(super) expr: PhysicalExprRef,
}

impl Watermark {
    pub fn of(&self, rows: &RecordBatch) -> Result<TimestampMillisecondArray> {
        Ok(evaluate(&self.expr, &self.inputs.apply(rows)?)?.as_primitive().clone())
    }
}

/// Makes one worker's instance of an operator.
pub type Build = Box<dyn Fn() -> Result<Box<dyn Operator>> + Send + Sync>;

/// Which worker's instance of an operator gets a row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Routing {
    /// The one that has it. An operator whose inputs are all local keeps no state.
    Local,
    /// The owner of these columns' key group. With no columns, one worker gets every row.
    ByKey(Vec<usize>),
}

impl Node {
    /// A node that updates if an input does, and has no key.
    pub(super) fn operate<O: Operator + 'static>(
        label: String,
        schema: &SchemaRef,
        inputs: Vec<(Node, Routing)>,
        build: impl Fn() -> Result<O> + Send + Sync + 'static,
    ) -> Node {
        let updating = inputs.iter().any(|(input, _)| input.updating);
        let build: Build = Box::new(move || Ok(Box::new(build()?)));
        Node {
            work: Work::Operate { build, inputs },
            label,
            schema: schema.clone(),
            updating,
            key: None,
            state: None,
            selects: false,
        }
    }

    pub fn inputs(&self) -> &[(Node, Routing)] {
        match &self.work {
            Work::Read(_) => &[],
            Work::Operate { inputs, .. } => inputs,
        }
    }

    /// A new instance of the node's operator, or `None` for a source.
    pub fn instantiate(&self) -> Result<Option<Checked>> {
        let Work::Operate { build, .. } = &self.work else { return Ok(None) };
        Ok(Some(Checked { inner: build()?, schema: self.schema.clone(), updating: self.updating }))
    }

    pub fn read(&self) -> Option<&Read> {
        if let Work::Read(read) = &self.work { Some(read) } else { None }
    }

    /// This one and all below it, each after its inputs.
    pub fn nodes(&self) -> Vec<&Node> {
        self.inputs().iter().flat_map(|(input, _)| input.nodes()).chain([self]).collect()
    }

    /// The sources below it, from left to right.
    pub fn reads(&self) -> Vec<&Read> {
        self.nodes().into_iter().filter_map(Node::read).collect()
    }

    /// If it has state: a text that is the same in another query only if the state fits there.
    ///
    /// Conditions on a changelog below it count. Were one changed, a row could be retracted that was never let in.
    pub fn state_name(&self) -> Option<String> {
        let (state, sources) = (self.state.as_ref()?, self.reads().into_iter().map(|read| read.source.name()));
        let below = self.inputs().iter().flat_map(|(input, _)| input.nodes());
        let conditions: String =
            below.filter(|node| node.updating && node.selects).map(|node| format!(", after {}", node.label)).collect();
        Some(format!("{state}, over {}{conditions}", sources.collect::<Vec<_>>().join(" and ")))
    }

    /// Its columns and a key among them, as a description of state.
    pub(super) fn rows_by(&self, key: &[usize]) -> String {
        let changes = if self.updating { "changes" } else { "rows" };
        format!("{changes} ({}) by ({})", super::names::typed(&self.schema), self.names(key))
    }

    pub(super) fn names(&self, columns: &[usize]) -> String {
        columns.iter().map(|column| self.schema.field(*column).name().as_str()).collect::<Vec<_>>().join(", ")
    }

    pub fn explain(&self) -> Vec<String> {
        let mode = match (self.updating, &self.key) {
            (false, _) => "append".to_owned(),
            (true, Some(key)) if !key.is_empty() => format!("updating by {}", self.names(key)),
            (true, _) => "updating".to_owned(),
        };
        let mut lines = vec![format!("{} [{mode}]", self.label)];
        for (input, routing) in self.inputs() {
            let mut indent = "  ";
            if let Routing::ByKey(key) = routing {
                lines.push(if key.is_empty() {
                    "  Gather".to_owned()
                } else {
                    format!("  Exchange: {}", input.names(key))
                });
                indent = "    ";
            }
            lines.extend(input.explain().into_iter().map(|line| format!("{indent}{line}")));
        }
        lines
    }
}
