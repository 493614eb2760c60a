//! Builds one worker's timely dataflow from a plan, and hosts each operator in it. The timestamp is the epoch.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::{DistributorPact, Pipeline};
use timely::dataflow::operators::Capability;
use timely::dataflow::operators::core::input::{Handle, Input};
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::dataflow::{Scope, Stream};

use super::packet::{Backlog, ByKey, Content, Mark, Packet};
use super::{Barrier, Control, Ending, Part, Reporter};
use crate::change::Changes;
use crate::connector::Counts;
use crate::error::Result;
use crate::operator::{Checked, Delta, Journal, Operator};
use crate::plan::{Node, Routing};

pub type SourceInput = Handle<u64, CapacityContainerBuilder<Packet>>;
pub type Packets<'scope> = Stream<'scope, u64, Packet>;

pub struct Builder<'a, 'scope> {
    pub scope: Scope<'scope, u64>,
    pub control: &'a Arc<Control>,
    /// The operators with state, numbered.
    pub journals: std::iter::Enumerate<std::vec::IntoIter<Journal>>,
    pub reporter: &'a Option<Reporter>,
    pub sources: Vec<SourceInput>,
}

/// An operator, and what it does for a checkpoint.
pub trait Hosted {
    fn operator(&mut self) -> &mut dyn Operator;

    /// Called when the epoch that is a barrier has closed.
    fn pass(&mut self, _barrier: Barrier) -> Result<()> {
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
    reporter: Option<Reporter>,
}

impl Hosted for Stateful {
    fn operator(&mut self) -> &mut dyn Operator {
        if self.reporter.is_some() { &mut self.journal } else { self.journal.unrecorded() }
    }

    fn pass(&mut self, barrier: Barrier) -> Result<()> {
        let Some(reporter) = &mut self.reporter else { return Ok(()) };
        let delta = match barrier {
            Barrier::Last(Ending::Complete) => Delta { is_snapshot: true, records: Vec::new() },
            _ => self.journal.checkpoint()?,
        };
        reporter.pass(barrier, Counts::default(), Part::State { operator: self.number, worker: self.worker, delta });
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
    /// The sources below the operator, until they have been told to stop.
    sources: Option<Range<usize>>,
}

impl<'scope> Builder<'_, 'scope> {
    pub fn node(&mut self, node: &Node) -> Result<Packets<'scope>> {
        let first_source = self.sources.len();
        let inputs =
            node.inputs().iter().map(|(input, routing)| Ok((self.node(input)?, routing))).collect::<Result<_>>()?;
        let hosted: Box<dyn Hosted> =
            if let Some((number, journal)) = node.state.as_ref().and_then(|_| self.journals.next()) {
                Box::new(Stateful { journal, number, worker: self.scope.index(), reporter: self.reporter.clone() })
            } else if let Some(operator) = node.instantiate()? {
                Box::new(operator)
            } else {
                let (input, stream) = self.scope.new_input();
                self.sources.push(input);
                return Ok(stream);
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
                Routing::ByKey(key) => {
                    let by_key = ByKey { key: key.clone(), control: self.control.clone() };
                    exchanged.push((port, builder.new_input(stream, DistributorPact(move |_| by_key))));
                }
            }
        }
        let (mut output, stream) = builder.new_output::<Packet>();
        let activator = self.scope.worker().sync_activator_for(builder.operator_info().address.to_vec());
        let mut host = Host {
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
            Content::Mark(mark, shares) => (epoch.mark, epoch.shares) = (Some(mark), epoch.shares + shares),
            _ => epoch.queue.push_back((port, packet)),
        }
    }

    /// Works until input runs out or the backlog fills.
    fn work(&mut self, mut send: impl FnMut(&Capability<u64>, Packet)) -> Result<()> {
        let mut out: Vec<Changes> = Vec::new();
        while let Some(epoch) = self.epochs.get_mut(&self.open) {
            if self.backlog.is_full() || self.control.is_aborted() {
                break;
            }
            let (operator, mut closed) = (self.hosted.operator(), None);
            if !operator.resume(&mut out)? {
                match epoch.queue.pop_front() {
                    Some((port, mut packet)) => {
                        if let Content::Changes(changes) = std::mem::take(&mut packet.content) {
                            operator.push(port, changes, &mut out)?;
                        }
                    }
                    None if epoch.shares == self.inputs * self.workers => {
                        operator.close_epoch(&mut out)?;
                        closed = epoch.mark;
                    }
                    None => break,
                }
            }
            out.drain(..).for_each(|changes| send(&epoch.capability, self.backlog.packet(changes)));
            if let Some(mark) = closed {
                mark.barrier.map_or(Ok(()), |barrier| self.hosted.pass(barrier))?;
                send(&epoch.capability, Packet::mark(mark, self.workers));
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
