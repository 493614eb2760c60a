//! Runs a streaming plan by hand: epochs in, changes out, on any number of workers and across restarts.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, TimeUnit};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use fastrand::Rng;

use crate::catalog::{Catalog, Object, StoredObject, Table};
use crate::change::{Changes, Op, batch};
use crate::connector::ScanColumn;
use crate::error::Result;
use crate::operator::{Close, Journal, Operator};
use crate::plan::{Node, Plan, Planner, Routing};
use crate::settings::{RuntimeMode, Settings};
use crate::sql::{self, Statement};
use crate::state::{Record, Time, key_group};

/// `t` and `u` retract whole rows, `a` and `b` only append, and `p` has a primary key. With a time in seconds, `e` and `f`
/// append, `c` retracts, and `h` has a primary key. None is ever opened.
const TABLES: &str = "
    CREATE TABLE t (k STRING, v INT) WITH (KAFKA, 'format' = 'debezium-json');
    CREATE TABLE u (k STRING, v INT) WITH (KAFKA, 'format' = 'debezium-json');
    CREATE TABLE a (k STRING, v INT) WITH (KAFKA, 'format' = 'json');
    CREATE TABLE b (k STRING, v INT) WITH (KAFKA, 'format' = 'json');
    CREATE TABLE p (k STRING, v INT, PRIMARY KEY (k) NOT ENFORCED) WITH (KAFKA, 'format' = 'debezium-json');
    CREATE TABLE e (k STRING, v INT, TIMED) WITH (KAFKA, 'format' = 'json');
    CREATE TABLE f (k STRING, v INT, TIMED) WITH (KAFKA, 'format' = 'json');
    CREATE TABLE c (k STRING, v INT, TIMED) WITH (KAFKA, 'format' = 'debezium-json');
    CREATE TABLE h (k STRING, v INT, TIMED, PRIMARY KEY (k) NOT ENFORCED) WITH (KAFKA, 'format' = 'debezium-json');
    CREATE TABLE n (id INT, r ROW<x INT, y STRING, inner_row ROW<z INT, w INT>>) WITH (KAFKA, 'format' = 'json');
    CREATE TABLE keyed (k STRING, v BIGINT, PRIMARY KEY (k) NOT ENFORCED) WITH ('connector' = 'blackhole')";

/// `text` may start with settings, as in `key=value; `.
pub fn plan(text: &str, mode: RuntimeMode) -> Result<Plan> {
    let kafka = "'connector' = 'kafka', 'topic' = 't', 'properties.bootstrap.servers' = '127.0.0.1:1', \
                 'scan.startup.mode' = 'earliest-offset'";
    let mut tables = Vec::new();
    let timed = "ts TIMESTAMP(3), WATERMARK FOR ts AS ts";
    for statement in sql::parse(&TABLES.replace("KAFKA", kafka).replace("TIMED", timed))? {
        let Statement::CreateTable(create) = statement else { panic!("not a table") };
        tables.extend(StoredObject::of(
            &create.name.to_string(),
            false,
            &Object::Table(Arc::new(Table::new(create.definition)?)),
        ));
    }
    let (mut settings, mut text) = (Settings::new(mode), text);
    while let Some(((key, value), rest)) =
        text.split_once("; ").and_then(|(set, rest)| Some((set.split_once('=')?, rest)))
    {
        settings.set(key, value)?;
        text = rest;
    }
    let planner = Planner::new(&Catalog::of(&tables, &Default::default())?, &settings);
    match sql::parse(text)?.remove(0) {
        Statement::Select(select) => Ok(planner.select(&select)?.plan),
        Statement::Insert(inserts) => Ok(planner.insert(&inserts[0])?.0),
        _ => panic!("not a query"),
    }
}

/// Each row's values, with spaces between. A timestamp is in seconds.
pub fn text_rows(rows: &RecordBatch) -> Vec<String> {
    let options = FormatOptions::new()
        .with_null("NULL")
        .with_timestamp_format(Some("%s%.f"))
        .with_timestamp_tz_format(Some("%s%.f"));
    let columns: Vec<_> =
        rows.columns().iter().map(|column| ArrayFormatter::try_new(column, &options).unwrap()).collect();
    let row = |row| columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>().join(" ");
    (0..rows.num_rows()).map(row).collect()
}

pub struct Harness {
    pub plan: Node,
    root: Instance,
    /// If set, it deals input out to workers in random batches, and interleaves what they send.
    pub rng: Option<Rng>,
    /// How often each row is in the result.
    pub table: BTreeMap<String, i64>,
    /// At which the sources end each epoch.
    pub time: Time,
}

/// A node's operator on each worker.
struct Instance {
    operators: Vec<Journal>,
    /// What the checkpoints hold of each.
    stored: Vec<Vec<u8>>,
    inputs: Vec<Instance>,
    late: u64,
}

/// A table's name, a kind of change and a row.
type Input<'a> = (&'a str, Op, Vec<&'a str>);

#[must_use]
pub struct Emitted(pub Vec<String>);

impl Emitted {
    #[track_caller]
    pub fn emits(self, expected: &str) {
        assert_eq!(self.0.join(" | "), expected);
    }
}

impl Harness {
    pub fn new(query: &str) -> Self {
        let plan = plan(query, RuntimeMode::Streaming).unwrap_or_else(|error| panic!("{query}: {error}"));
        let Plan::Streaming(plan) = plan else { panic!("not a stream") };
        Harness {
            root: Instance::new(&plan, 1, None),
            plan: *plan,
            rng: None,
            table: BTreeMap::new(),
            time: Time::START,
        }
    }

    /// Moves the watermark, and with it the clock, to a second as of the end of the next epoch.
    pub fn at(&mut self, second: i64) -> &mut Self {
        self.time = Time { watermark: second * 1000, now: second * 1000 };
        self
    }

    pub fn end(&mut self) -> Emitted {
        self.time.watermark = Time::END.watermark;
        self.epoch("")
    }

    /// How many rows have come too late since the last restart.
    pub fn late(&self) -> u64 {
        self.root.late()
    }

    /// Takes a checkpoint, and restores it into new operators on `workers` workers.
    pub fn restart(&mut self, workers: usize) {
        self.root = Instance::new(&self.plan, workers, Some(&mut self.root));
    }

    /// How many rows of state all operators hold.
    pub fn state_rows(&self) -> usize {
        self.root.state_rows()
    }

    pub fn epoch(&mut self, changes: &str) -> Emitted {
        self.try_epoch(changes).unwrap()
    }

    /// `changes` is as in `t +I a 1 | u -D b 2`.
    pub fn try_epoch(&mut self, changes: &str) -> Result<Emitted> {
        let mut input = Vec::new();
        for change in changes.split('|').filter(|change| !change.is_empty()) {
            let words: Vec<_> = change.split_whitespace().collect();
            let ops = [Op::Insert, Op::UpdateBefore, Op::UpdateAfter, Op::Delete];
            input.push((words[0], ops.into_iter().find(|op| op.symbol() == words[1]).unwrap(), words[2..].to_vec()));
        }
        let workers = self.root.operators.len().max(1);
        let mut emitted = Vec::new();
        for changes in self.root.run(&self.plan, workers, (&input, self.time), &mut self.rng)?.0.into_iter().flatten() {
            for (index, row) in text_rows(&changes.rows).into_iter().enumerate() {
                emitted.push(format!("{} {row}", changes.op(index).symbol()));
                *self.table.entry(row).or_default() += changes.op(index).sign();
            }
        }
        self.table.retain(|_, count| *count != 0);
        Ok(Emitted(emitted))
    }
}

impl Instance {
    fn new(node: &Node, workers: usize, mut old: Option<&mut Instance>) -> Self {
        let blank = |count| -> Vec<_> {
            (0..count).filter_map(|_| Some(Journal::new(Box::new(node.instantiate().ok()?)))).collect()
        };
        let stored = old.as_mut().filter(|_| node.state.is_some()).map_or(Vec::new(), |old| old.checkpoint());
        let mut operators = blank(stored.len());
        for (operator, mut bytes) in operators.iter_mut().zip(stored.iter().map(Vec::as_slice)) {
            while !bytes.is_empty() {
                operator.load(Record::read(&mut bytes).unwrap()).unwrap();
            }
        }
        if operators.len() != workers {
            std::mem::replace(&mut operators, blank(workers))
                .into_iter()
                .for_each(|old| old.hand_over(&mut operators).unwrap());
        }
        let input = |(index, (input, _)): (usize, &(Node, Routing))| {
            Instance::new(input, workers, old.as_mut().map(|old| &mut old.inputs[index]))
        };
        Instance { operators, stored, inputs: node.inputs().iter().enumerate().map(input).collect(), late: 0 }
    }

    fn late(&self) -> u64 {
        self.late + self.inputs.iter().map(Instance::late).sum::<u64>()
    }

    fn checkpoint(&mut self) -> Vec<Vec<u8>> {
        self.stored.resize(self.operators.len(), Vec::new());
        for (operator, stored) in self.operators.iter_mut().zip(&mut self.stored) {
            let delta = operator.checkpoint().unwrap();
            if delta.is_snapshot {
                stored.clear();
            }
            delta.records.iter().for_each(|record| record.write(stored).unwrap());
        }
        self.stored.clone()
    }

    fn state_rows(&self) -> usize {
        let own =
            self.operators.iter().flat_map(|operator| operator.snapshot().unwrap()).map(|state| state.columns[0].len());
        own.chain(self.inputs.iter().map(Instance::state_rows)).sum()
    }

    /// Each worker's output for one epoch, and the time that they pass on.
    fn run(
        &mut self,
        node: &Node,
        workers: usize,
        input: (&[Input], Time),
        rng: &mut Option<Rng>,
    ) -> Result<(Vec<Vec<Changes>>, Time)> {
        if node.read().is_some() {
            return Ok((read(node, workers, input.0, rng), input.1));
        }
        let mut time = input.1;
        // For each worker, a queue from each input and sender. Only within a queue is the order certain.
        let mut queues: Vec<Vec<Vec<(usize, Changes)>>> = vec![Vec::new(); workers];
        for (port, ((child, routing), instance)) in node.inputs().iter().zip(&mut self.inputs).enumerate() {
            let (outputs, own) = instance.run(child, workers, input, rng)?;
            time = Time { watermark: time.watermark.min(own.watermark), now: time.now.min(own.now) };
            for (sender, batches) in outputs.into_iter().enumerate() {
                let mut sent = vec![Vec::new(); workers];
                for changes in batches.into_iter().rev() {
                    let (Routing::ByKey(key) | Routing::Upserts(key)) = routing else {
                        sent[sender].push((port, changes));
                        continue;
                    };
                    let pieces = key_group::split(&changes, key, workers)?.into_iter().zip(&mut sent);
                    pieces.filter(|(piece, _)| !piece.is_empty()).for_each(|(piece, queue)| queue.push((port, piece)));
                }
                queues.iter_mut().zip(sent).for_each(|(queues, queue)| queues.push(queue));
            }
        }
        let mut close = Close::at(time);
        let work = |(operator, mut queues): (&mut Journal, Vec<Vec<(usize, Changes)>>)| {
            let mut out = Vec::new();
            while !queues.is_empty() {
                let queue = rng.as_mut().map_or(0, |rng| rng.usize(..queues.len()));
                match queues[queue].pop() {
                    Some((port, changes)) => operator.push(port, changes, &mut out)?,
                    None => drop(queues.remove(queue)),
                }
                while operator.resume(&mut out)? {}
            }
            operator.close_epoch(&mut close, &mut out).map(|()| out)
        };
        let outputs = self.operators.iter_mut().zip(queues).map(work).collect::<Result<_>>()?;
        self.late += close.late;
        Ok((outputs, close.passed_on))
    }
}

fn read(node: &Node, workers: usize, input: &[Input], rng: &mut Option<Rng>) -> Vec<Vec<Changes>> {
    let (scan, table) = node.read().map(|read| (&read.scan, read.table.as_str())).unwrap();
    let mut rows: Vec<_> = input.iter().filter(|(name, ..)| *name == table).collect();
    let mut out = vec![Vec::new(); workers];
    while !rows.is_empty() {
        let taken: Vec<_> = rows.drain(..rng.as_mut().map_or(rows.len(), |rng| rng.usize(1..=rows.len()))).collect();
        let column = |(column, field): (&ScanColumn, &arrow::datatypes::FieldRef)| -> ArrayRef {
            let ScanColumn::Physical(at, _) = column else {
                return Arc::new(taken.iter().map(|(_, op, _)| Some(*op == Op::Delete)).collect::<BooleanArray>());
            };
            let text: StringArray =
                taken.iter().map(|(.., values)| Some(values[*at]).filter(|v| *v != "NULL")).collect();
            let seconds = [DataType::Int64, DataType::Timestamp(TimeUnit::Second, None)];
            let steps = seconds.iter().filter(|_| field.name() == "ts").chain([field.data_type()]);
            steps.fold(Arc::new(text), |values, to| cast(&values, to).unwrap())
        };
        let columns = scan.columns.iter().zip(scan.schema.fields()).map(column).collect();
        let ops = node.updating.then(|| taken.iter().map(|(_, op, _)| *op).collect());
        // The changes of a table with a primary key keep their order, as they do in a partition.
        let worker = rng.as_mut().filter(|_| !["h", "p"].contains(&table)).map_or(0, |rng| rng.usize(..workers));
        out[worker].push(Changes { rows: batch(&scan.schema, columns, taken.len()).unwrap(), ops });
    }
    out
}
