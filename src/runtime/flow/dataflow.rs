//! Builds one worker's timely dataflow from a plan, and hosts each operator in it. The timestamp is the epoch.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::{DistributorPact, Pipeline};
use timely::dataflow::operators::Capability;
use timely::dataflow::operators::core::input::{Handle, Input};
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::dataflow::{Scope, Stream};

use super::packet::{Backlog, ByKey, Content, Mark, Packet};
use super::watermarks::Progress;
use super::{Barrier, Control, Ending, Part, Reporter};
use crate::change::Changes;
use crate::connector::{Counters, Counts, TICK};
use crate::error::Result;
use crate::operator::{Checked, Close, Delta, Journal, Operator};
use crate::plan::{Node, Routing};
use crate::state::{START, Time};

pub type SourceInput = Handle<u64, CapacityContainerBuilder<Packet>>;
pub type Packets<'scope> = Stream<'scope, u64, Packet>;

pub struct Builder<'a, 'scope> {
    pub scope: Scope<'scope, u64>,
    pub control: &'a Arc<Control>,
    /// The operators with state, numbered.
    pub journals: std::iter::Enumerate<std::vec::IntoIter<Journal>>,
    pub reporter: &'a Option<Reporter>,
    pub counters: &'a Arc<Counters>,
    pub sources: Vec<SourceInput>,
    /// The statement's sources so far, by their numbers in it.
    pub streams: Vec<Packets<'scope>>,
    /// Whether state is stored even when the input has ended, as a view's must be.
    pub outlives_input: bool,
}

/// An operator, and what it does for a checkpoint.
pub trait Hosted {
    fn operator(&mut self) -> &mut dyn Operator;

    /// The watermark that it had reached before a restart.
    fn watermark(&self) -> i64 {
        START
    }

    /// Called when the epoch that is a barrier has closed. `counts` are since the attempt began.
    fn pass(&mut self, _barrier: Barrier, _counts: Counts) -> Result<()> {
        Ok(())
    }
}

impl Hosted for Checked {
    fn operator(&mut self) -> &mut dyn Operator {
        self
    }
}

struct Stateful {
    journal: Journal,
    number: usize,
    worker: usize,
    outlives_input: bool,
    reporter: Option<Reporter>,
}

impl Hosted for Stateful {
    fn operator(&mut self) -> &mut dyn Operator {
        if self.reporter.is_some() { &mut self.journal } else { self.journal.unrecorded() }
    }

    fn watermark(&self) -> i64 {
        self.journal.watermark()
    }

    fn pass(&mut self, barrier: Barrier, counts: Counts) -> Result<()> {
        let Some(reporter) = &mut self.reporter else { return Ok(()) };
        let delta = match barrier {
            Barrier::Last(Ending::Complete) if !self.outlives_input => Delta { is_snapshot: true, records: Vec::new() },
            _ => self.journal.checkpoint()?,
        };
        reporter.pass(barrier, counts, Part::State { operator: self.number, worker: self.worker, delta });
        Ok(())
    }
}

/// What has come for one epoch.
struct Epoch {
    capability: Capability<u64>,
    /// Each with its input.
    queue: VecDeque<(usize, Packet)>,
    shares: usize,
    mark: Option<Mark>,
}

struct Host {
    hosted: Box<dyn Hosted>,
    epochs: BTreeMap<u64, Epoch>,
    /// Later epochs wait until this one has closed.
    open: u64,
    inputs: usize,
    workers: usize,
    backlog: Arc<Backlog>,
    control: Arc<Control>,
    watermark: i64,
    counts: Counts,
    counters: Arc<Counters>,
    /// The sources below the operator, until they have been told to stop.
    sources: Option<Range<usize>>,
}

impl<'scope> Builder<'_, 'scope> {
    pub fn node(&mut self, node: &Node) -> Result<Packets<'scope>> {
        if let Some(read) = node.read() {
            if read.number == self.streams.len() {
                let (input, stream) = self.scope.new_input();
                self.sources.push(input);
                self.streams.push(stream);
            }
            return Ok(self.streams[read.number].clone());
        }
        let first_source = self.sources.len();
        let inputs =
            node.inputs().iter().map(|(input, routing)| Ok((self.node(input)?, routing))).collect::<Result<_>>()?;
        let hosted: Box<dyn Hosted> =
            if let Some((number, journal)) = node.state.as_ref().and_then(|_| self.journals.next()) {
                Box::new(Stateful {
                    journal,
                    number,
                    worker: self.scope.index(),
                    outlives_input: self.outlives_input,
                    reporter: self.reporter.clone(),
                })
            } else {
                Box::new(node.instantiate()?)
            };
        Ok(self.host(hosted, inputs, first_source..self.sources.len()))
    }

    pub fn host(
        &self,
        hosted: Box<dyn Hosted>,
        inputs: Vec<(Packets<'scope>, &Routing)>,
        sources: Range<usize>,
    ) -> Packets<'scope> {
        let mut builder = OperatorBuilder::new("operator".to_owned(), self.scope);
        let (mut local, mut exchanged) = (Vec::new(), Vec::new());
        for (port, (stream, routing)) in inputs.into_iter().enumerate() {
            match routing {
                Routing::Local => local.push((port, builder.new_input(stream, Pipeline))),
                Routing::ByKey(key) | Routing::Upserts(key) => {
                    let has_truncates = matches!(routing, Routing::Upserts(_));
                    let by_key = ByKey { key: key.clone(), has_truncates, control: self.control.clone() };
                    exchanged.push((port, builder.new_input(stream, DistributorPact(move |_| by_key))));
                }
            }
        }
        let (mut output, stream) = builder.new_output::<Packet>();
        let activator = self.scope.worker().sync_activator_for(builder.operator_info().address.to_vec());
        let mut host = Host {
            watermark: hosted.watermark(),
            counts: Counts::default(),
            counters: self.counters.clone(),
            hosted,
            epochs: BTreeMap::new(),
            open: 0,
            inputs: local.len() + exchanged.len(),
            workers: self.scope.peers(),
            backlog: Backlog::new(activator),
            control: self.control.clone(),
            sources: Some(sources),
        };
        builder.build(|_| {
            move |_| {
                for (port, input) in &mut local {
                    input.for_each(|at, packet| host.receive(at.retain_least(0), *port, packet));
                }
                for (port, input) in &mut exchanged {
                    input.for_each(|at, packet| host.receive(at.retain_least(0), *port, packet));
                }
                let mut session = output.activate();
                if let Err(error) = host.work(|capability, mut packet| session.give(capability, &mut packet)) {
                    host.control.fail(error);
                }
            }
        });
        stream
    }
}

impl Host {
    fn receive(&mut self, capability: Option<Capability<u64>>, port: usize, packet: &mut Packet) {
        let Some(capability) = capability else { return };
        let epoch = self.epochs.entry(*capability.time());
        let epoch = epoch.or_insert(Epoch { capability, queue: VecDeque::new(), shares: 0, mark: None });
        let packet = std::mem::take(packet);
        match packet.content {
            Content::Mark(mark, shares) => {
                epoch.mark = Some(epoch.mark.map_or(mark, |others| others.with(mark)));
                epoch.shares += shares;
            }
            _ => epoch.queue.push_back((port, packet)),
        }
    }

    /// Returns the mark to pass on.
    fn close(&mut self, mark: Mark, out: &mut Vec<Changes>) -> Result<Mark> {
        self.watermark = self.watermark.max(mark.progress.watermark());
        let mut close = Close::at(Time { watermark: self.watermark, now: mark.now });
        self.hosted.operator().close_epoch(&mut close, out)?;
        if close.late > 0 {
            self.counts.late_rows += close.late;
            self.counters.add(Counts { late_rows: close.late, ..Counts::default() });
        }
        if let Some(alarm) = close.alarm {
            // One that is overdue waits for a repeated hour to pass.
            let wait = u64::try_from(alarm.saturating_sub(mark.now)).ok().filter(|wait| *wait > 0);
            self.control.wake_in(wait.map_or(TICK, Duration::from_millis).min(Duration::from_hours(1)));
        }
        let Time { watermark, now } = close.passed_on;
        let progress = if let Progress::Idle(_) = mark.progress { Progress::Idle } else { Progress::At };
        Ok(Mark { progress: progress(watermark), now, ..mark })
    }

    /// Works until input runs out or the backlog fills.
    fn work(&mut self, mut send: impl FnMut(&Capability<u64>, Packet)) -> Result<()> {
        let mut out: Vec<Changes> = Vec::new();
        while let Some(epoch) = self.epochs.get_mut(&self.open) {
            if self.backlog.is_full() || self.control.is_aborted() {
                break;
            }
            let (operator, capability, mut closed) = (self.hosted.operator(), epoch.capability.clone(), None);
            if !operator.resume(&mut out)? {
                match (epoch.queue.pop_front(), epoch.mark) {
                    (Some((port, mut packet)), _) => {
                        if let Content::Changes(changes, _) = std::mem::take(&mut packet.content) {
                            operator.push(port, changes, &mut out)?;
                        }
                    }
                    (None, Some(mark)) if epoch.shares == self.inputs * self.workers => {
                        closed = Some(self.close(mark, &mut out)?);
                    }
                    (None, _) => break,
                }
            }
            out.drain(..).for_each(|changes| send(&capability, self.backlog.packet(changes)));
            if let Some(mark) = closed {
                mark.barrier.map_or(Ok(()), |barrier| self.hosted.pass(barrier, self.counts))?;
                send(&capability, Packet::mark(mark, self.workers));
                self.epochs.remove(&self.open);
                self.open += 1;
            }
        }
        if let Some(sources) = self.sources.take_if(|_| self.hosted.operator().is_satisfied()) {
            self.control.satisfy(sources);
        }
        Ok(())
    }
}
