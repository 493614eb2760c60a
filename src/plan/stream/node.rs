//! The plan of a query that follows: a tree of operators, each of which runs on every worker.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, TimestampMillisecondArray};
use arrow::datatypes::SchemaRef;
use datafusion::physical_expr::PhysicalExprRef;

use super::attribute::Attribute;
use crate::connector::{Scan, Source, WatermarkOptions};
use crate::error::{Code, Result};
use crate::operator::{Checked, Deadline, Expiring, Keyed, Lifetime, Operator, Project, Punctual, evaluate};
use crate::state::Clock;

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
    /// Its time attributes, by column.
    pub times: BTreeMap<usize, Attribute>,
    /// The one that it waits for, if any.
    pub clock: Option<Clock>,
    pub retention: Retention,
    /// For each input, the time to live of its state, in milliseconds.
    pub ttl: [Option<i64>; 2],
    /// The time to live that a hint asks of the next state above it. Zero is for ever.
    pub ttl_hint: Option<i64>,
    /// Whether state above it may get a time to live.
    pub may_expire: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Retention {
    /// Any state is of a fixed size, or ends as time passes.
    Bounded,
    /// It grows with the input, unless it has a time to live.
    Growing,
    /// It is of a fixed size, but a time to live ends it too.
    Small,
    /// It grows even with a time to live.
    Lasting,
    /// It is a LIMIT, which stops its sources once it has its rows.
    Counted,
}

pub enum Work {
    Read(Box<Read>),
    Operate { build: Build, inputs: Vec<(Node, Routing)> },
}

#[derive(Clone)]
pub struct Read {
    pub table: String,
    /// Reads with the same one give the same rows.
    pub identity: Option<u64>,
    /// Among the sources of its statement. Reads that share a scan have the same.
    pub number: usize,
    pub source: Arc<dyn Source>,
    pub scan: Scan,
    pub watermark: Option<Watermark>,
}

/// Gives each of a scan's rows its watermark, in milliseconds.
#[derive(Clone)]
pub struct Watermark {
    pub options: WatermarkOptions,
    /// Where the columns that it was compiled for are in the scan.
    pub(super) columns: Vec<usize>,
    /// The columns and nested fields that it reads. A CASE copies its input, which must not be whole rows.
    pub(super) inputs: Project,
    pub(super) time: PhysicalExprRef,
    pub(super) expr: PhysicalExprRef,
}

impl Watermark {
    pub fn of(&self, rows: &RecordBatch) -> Result<TimestampMillisecondArray> {
        self.evaluate(&self.expr, rows)
    }

    pub fn times(&self, rows: &RecordBatch) -> Result<TimestampMillisecondArray> {
        self.evaluate(&self.time, rows)
    }

    fn evaluate(&self, expr: &PhysicalExprRef, rows: &RecordBatch) -> Result<TimestampMillisecondArray> {
        Ok(evaluate(expr, &self.inputs.apply(&rows.project(&self.columns)?)?)?.as_primitive().clone())
    }
}

/// Makes one worker's instance of an operator, given [`Node::ttl`].
pub type Build = Box<dyn Fn([Option<i64>; 2]) -> Result<Box<dyn Operator>> + Send + Sync>;

/// Which worker's instance of an operator gets a row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Routing {
    /// The one that has it. If the operator has state, an exchange further below has split the rows by its key.
    Local,
    /// The owner of these columns' key group. With no columns, one worker gets every row.
    ByKey(Vec<usize>),
    /// The same, but every worker gets a truncate.
    Upserts(Vec<usize>),
}

impl Node {
    pub(super) fn new(label: String, schema: &SchemaRef, work: Work) -> Node {
        let mut node = Node {
            work,
            label,
            schema: schema.clone(),
            updating: false,
            key: None,
            state: None,
            selects: false,
            times: BTreeMap::new(),
            clock: None,
            retention: Retention::Bounded,
            ttl: [None; 2],
            ttl_hint: None,
            may_expire: false,
        };
        node.updating = node.inputs().iter().any(|(input, _)| input.updating);
        node.may_expire = node.inputs().iter().any(|(input, _)| input.may_expire);
        node
    }

    /// A node that updates if an input does, and has no key and no time attribute.
    pub(super) fn operate<O: Operator + 'static>(
        label: String,
        schema: &SchemaRef,
        inputs: Vec<(Node, Routing)>,
        build: impl Fn() -> Result<O> + Send + Sync + 'static,
    ) -> Node {
        Node::new(label, schema, Work::Operate { build: Box::new(move |_| Ok(Box::new(build()?))), inputs })
    }

    /// The same, for an operator that keeps the input's columns in their places, and so its time attributes.
    pub(super) fn extend<O: Operator + 'static>(
        self,
        label: String,
        schema: &SchemaRef,
        routing: Routing,
        build: impl Fn() -> Result<O> + Send + Sync + 'static,
    ) -> Node {
        Node { times: self.times.clone(), ..Node::operate(label, schema, vec![(self, routing)], build) }
    }

    /// A node whose state is split by key. A key ends by `closing` or else by its time to live, and `build` is told
    /// if it has one.
    pub(super) fn keyed<K: Keyed + 'static>(
        self,
        label: String,
        schema: &SchemaRef,
        mut routing: Routing,
        closing: Option<Deadline>,
        build: impl Fn(bool) -> Result<K> + Send + Sync + 'static,
    ) -> Node {
        let lifetime = move |ttl: Option<i64>| closing.map(Lifetime::Until).or(ttl.map(Lifetime::Idle));
        let mut parts = None;
        if let (Routing::ByKey(key), Some(_)) = (&mut routing, closing) {
            let kept = parts.insert(self.beside_windows(key));
            *key = kept.iter().map(|part| key[*part]).collect();
        }
        let build: Build =
            Box::new(move |[ttl, _]| Ok(Expiring::boxed(build(ttl.is_some())?, lifetime(ttl), parts.clone())));
        let retention = if closing.is_some() { Retention::Bounded } else { Retention::Growing };
        let node = Node::new(label, schema, Work::Operate { build, inputs: vec![(self, routing)] });
        Node { retention, clock: closing.map(|closing| closing.timeline.clock), ..node }
    }

    /// The same node, which drops the rows whose deadlines have passed, one for each input.
    pub(super) fn punctual(mut self, deadlines: Vec<Deadline>, counts: bool) -> Node {
        if let Work::Operate { build: inner, inputs } = self.work {
            let build: Build = Box::new(move |ttl| Ok(Box::new(Punctual::new(inner(ttl)?, &deadlines, counts))));
            self.work = Work::Operate { build, inputs };
        }
        self
    }

    pub(super) fn map_inputs(mut self, mut change: impl FnMut(Node) -> Result<Node>) -> Result<Node> {
        if let Work::Operate { inputs, .. } = &mut self.work {
            *inputs = inputs.drain(..).map(|(input, routing)| Ok((change(input)?, routing))).collect::<Result<_>>()?;
        }
        Ok(self)
    }

    pub fn inputs(&self) -> &[(Node, Routing)] {
        match &self.work {
            Work::Read(_) => &[],
            Work::Operate { inputs, .. } => inputs,
        }
    }

    /// A new instance of the node's operator.
    pub fn instantiate(&self) -> Result<Checked> {
        let Work::Operate { build, .. } = &self.work else {
            return Err(Code::Internal.with("a source is no operator"));
        };
        Ok(Checked { inner: build(self.ttl)?, schema: self.schema.clone(), updating: self.updating })
    }

    pub fn read(&self) -> Option<&Read> {
        if let Work::Read(read) = &self.work { Some(read) } else { None }
    }

    /// This one and all below it, each after its inputs.
    pub fn nodes(&self) -> Vec<&Node> {
        self.inputs().iter().flat_map(|(input, _)| input.nodes()).chain([self]).collect()
    }

    /// The sources below it, from left to right. One that is shared is there once.
    pub fn reads(&self) -> Vec<&Read> {
        let mut seen = BTreeSet::new();
        self.nodes().into_iter().filter_map(Node::read).filter(|read| seen.insert(read.number)).collect()
    }

    /// If it has state: a text that is the same in another query only if the state fits there.
    ///
    /// Conditions on a changelog below it count. Were one changed, a row could be retracted that was never let in.
    pub fn state_name(&self) -> Option<String> {
        let (state, sources) = (self.state.as_ref()?, self.reads().into_iter().map(|read| read.source.name()));
        let below = self.inputs().iter().flat_map(|(input, _)| input.nodes());
        let conditions: String =
            below.filter(|node| node.updating && node.selects).map(|node| format!(", after {}", node.label)).collect();
        let expiring = if self.ttl == [None; 2] {
            String::new()
        } else {
            format!(", expiring {:?}", self.ttl.map(|ttl| ttl.is_some()))
        };
        Some(format!("{state}{expiring}, over {}{conditions}", sources.collect::<Vec<_>>().join(" and ")))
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
        let mode = if self.updating { "updating" } else { "append" };
        let key = self
            .key
            .as_ref()
            .filter(|key| !key.is_empty())
            .map_or(String::new(), |key| format!(" by {}", self.names(key)));
        let ttls: Option<Vec<_>> =
            self.ttl.iter().take(self.inputs().len()).map(|ttl| Some(format!("{} ms", (*ttl)?))).collect();
        let state = match (self.retention, ttls) {
            (Retention::Bounded | Retention::Counted, _) => String::new(),
            (_, Some(ttls)) => format!("; state lives {}", ttls.join(" and ")),
            (Retention::Small, None) => String::new(),
            (_, None) => "; state grows without a bound".to_owned(),
        };
        let mut lines = vec![format!("{} [{mode}{key}{state}]", self.label)];
        for (input, routing) in self.inputs() {
            let mut indent = "  ";
            if let Routing::ByKey(key) | Routing::Upserts(key) = routing {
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
