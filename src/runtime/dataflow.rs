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

use super::control::Control;
use super::packet::{Backlog, ByKey, Packet};
use crate::change::Changes;
use crate::error::Result;
use crate::operator::Operator;
use crate::plan::{Node, Routing};

pub type SourceInput = Handle<u64, CapacityContainerBuilder<Packet>>;
pub type Packets<'scope> = Stream<'scope, u64, Packet>;

pub struct Builder<'a, 'scope> {
    pub scope: Scope<'scope, u64>,
    pub control: &'a Arc<Control>,
    /// In the order of [`Node::sources`].
    pub sources: Vec<SourceInput>,
}

/// What has come for one epoch, by input.
struct Epoch {
    capability: Capability<u64>,
    queue: VecDeque<(usize, Packet)>,
}

struct Host {
    operator: Box<dyn Operator>,
    epochs: BTreeMap<u64, Epoch>,
    /// An operator with state takes an epoch only once the one before has closed. The others need not wait.
    is_stateful: bool,
    backlog: Arc<Backlog>,
    control: Arc<Control>,
    /// The sources below the operator, until they have been told to stop.
    sources: Option<Range<usize>>,
}

impl<'scope> Builder<'_, 'scope> {
    pub fn node(&mut self, node: &Node) -> Result<Packets<'scope>> {
        let Some(operator) = node.instantiate()? else {
            let (input, stream) = self.scope.new_input();
            self.sources.push(input);
            return Ok(stream);
        };
        let first_source = self.sources.len();
        let inputs =
            node.inputs().iter().map(|(input, routing)| Ok((self.node(input)?, routing))).collect::<Result<_>>()?;
        Ok(self.host(Box::new(operator), inputs, first_source..self.sources.len()))
    }

    pub fn host(
        &self,
        operator: Box<dyn Operator>,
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
            operator,
            epochs: BTreeMap::new(),
            is_stateful: !exchanged.is_empty(),
            backlog: Backlog::new(activator),
            control: self.control.clone(),
            sources: Some(sources),
        };
        builder.build(|_| {
            move |frontiers| {
                for (port, input) in &mut local {
                    input.for_each(|at, packet| host.receive(at.retain_least(0), *port, packet));
                }
                for (port, input) in &mut exchanged {
                    input.for_each(|at, packet| host.receive(at.retain_least(0), *port, packet));
                }
                let open = frontiers.iter().filter_map(|frontier| frontier.frontier().first().copied()).min();
                let mut session = output.activate();
                if let Err(error) = host.work(open, |capability, mut packet| session.give(capability, &mut packet)) {
                    host.control.fail(error);
                }
            }
        });
        stream
    }
}

impl Host {
    fn receive(&mut self, capability: Option<Capability<u64>>, port: usize, packet: &mut Packet) {
        if let Some(capability) = capability {
            let epoch = self.epochs.entry(*capability.time()).or_insert(Epoch { capability, queue: VecDeque::new() });
            epoch.queue.push_back((port, std::mem::take(packet)));
        }
    }

    /// Works until input runs out or the backlog fills. `open` is the earliest epoch that may still get input.
    fn work(&mut self, open: Option<u64>, mut send: impl FnMut(&Capability<u64>, Packet)) -> Result<()> {
        let open = open.filter(|_| self.is_stateful).unwrap_or(u64::MAX);
        let mut out: Vec<Changes> = Vec::new();
        while let Some(mut entry) = self.epochs.first_entry().filter(|entry| *entry.key() <= open) {
            if self.backlog.is_full() || self.control.is_aborted() {
                break;
            }
            let (is_complete, epoch, mut closed) = (*entry.key() < open, entry.get_mut(), false);
            if !self.operator.resume(&mut out)? {
                match epoch.queue.pop_front() {
                    Some((port, mut packet)) => {
                        packet.changes.take().map_or(Ok(()), |changes| self.operator.push(port, changes, &mut out))?;
                    }
                    None if is_complete => {
                        self.operator.close_epoch(&mut out)?;
                        closed = true;
                    }
                    None => break,
                }
            }
            out.drain(..).for_each(|changes| send(&epoch.capability, self.backlog.packet(changes)));
            if closed {
                entry.remove();
            }
        }
        if let Some(sources) = self.sources.take_if(|_| self.operator.is_satisfied()) {
            self.control.satisfy(sources);
        }
        Ok(())
    }
}
