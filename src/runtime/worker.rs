//! One thread of a streaming query: it reads its share of the sources, and steps its dataflow.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use timely::dataflow::ProbeHandle;
use timely::dataflow::operators::Probe;
use timely::worker::Worker;

use super::control::Control;
use super::dataflow::{Builder, SourceInput};
use super::packet::Packet;
use crate::change::Changes;
use crate::connector::{Counters, Progress, Reader, TICK, Writer};
use crate::error::Result;
use crate::operator::{Operator, Output};
use crate::plan::{Node, Routing};

/// Sources wait while this many epochs have not reached the sink. That is the backpressure between epochs.
const EPOCHS_IN_FLIGHT: u64 = 2;
/// How long an aborted query still tries to deliver what it has written.
const GRACE: Duration = Duration::from_secs(2);

pub struct Assignment {
    pub plan: Arc<Node>,
    /// One for each of [`Node::sources`].
    pub readers: Vec<Box<dyn Reader>>,
    pub writer: Box<dyn Writer>,
    pub control: Arc<Control>,
    pub counters: Arc<Counters>,
}

/// The last operator of a dataflow.
struct Write {
    writer: Rc<RefCell<Box<dyn Writer>>>,
    control: Arc<Control>,
    counters: Arc<Counters>,
}

impl Operator for Write {
    fn push(&mut self, _: usize, changes: Changes, _: &mut Output) -> Result<()> {
        self.writer.borrow_mut().write(&changes, &|| self.control.is_aborted())?;
        self.counters.rows_out.fetch_add(changes.len() as u64, Relaxed);
        Ok(())
    }
}

struct OpenSource {
    number: usize,
    reader: Box<dyn Reader>,
    input: SourceInput,
}

pub fn run(worker: &mut Worker, Assignment { plan, readers, writer, control, counters }: Assignment) -> Result<()> {
    let writer = Rc::new(RefCell::new(writer));
    let probe = ProbeHandle::new();
    let inputs = worker.dataflow(|scope| -> Result<_> {
        let mut builder = Builder { scope, control: &control, sources: Vec::new() };
        let result = builder.node(&plan)?;
        let write = Write { writer: writer.clone(), control: control.clone(), counters };
        builder.host(Box::new(write), vec![(result, &Routing::Local)], 0..0).probe_with(&probe);
        Ok(builder.sources)
    })?;
    let open = |(number, (reader, input))| OpenSource { number, reader, input };
    let mut sources: Vec<_> = readers.into_iter().zip(inputs).enumerate().map(open).collect();

    let mut last_check = Instant::now();
    while !probe.done() && !control.is_aborted() {
        let epoch = control.epoch();
        sources.iter_mut().for_each(|source| source.input.advance_to(epoch));
        let has_room = !probe.less_than(&(epoch + 1).saturating_sub(EPOCHS_IN_FLIGHT));
        let mut has_read = false;
        // Dropping a source closes its input.
        sources
            .retain_mut(|source| control.wants(source.number) && (!has_room || source.read(&control, &mut has_read)));
        if has_read {
            control.end_epoch(epoch);
            sources.iter_mut().for_each(|source| source.input.advance_to(epoch + 1));
        }
        worker.step_or_park(Some(if has_read { Duration::ZERO } else { TICK }));
        if last_check.elapsed() >= TICK {
            writer.borrow_mut().check()?;
            last_check = Instant::now();
        }
    }
    let started = Instant::now();
    writer.borrow_mut().finish(&|| control.is_aborted() && started.elapsed() > GRACE)
}

impl OpenSource {
    /// Puts what has arrived into the current epoch, and returns whether more may come.
    fn read(&mut self, control: &Control, has_read: &mut bool) -> bool {
        let mut batches = Vec::new();
        let progress = self.reader.read(&mut batches);
        *has_read |= !batches.is_empty();
        batches.into_iter().for_each(|changes| self.input.send_batch(&mut Packet::from_source(changes)));
        progress.map_err(|error| control.fail_source(error)) == Ok(Progress::Open)
    }
}
