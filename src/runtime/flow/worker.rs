//! One thread of a streaming query: it reads its share of the sources, and steps its dataflow.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use timely::dataflow::ProbeHandle;
use timely::dataflow::operators::Probe;
use timely::worker::Worker;

use super::control::Tick;
use super::dataflow::{Builder, Hosted};
use super::source::{OpenSource, SourceShare};
use super::{Barrier, Control, Part, Reporter};
use crate::change::Changes;
use crate::connector::{Counts, TICK, Writer, Writers};
use crate::error::Result;
use crate::operator::{Close, Journal, Operator, Output};
use crate::plan::Routing;
use crate::runtime::Pipeline;
use crate::runtime::status::Status;

/// Sources wait while this many epochs have not reached the sinks. That is the backpressure between epochs.
const EPOCHS_IN_FLIGHT: u64 = 2;

pub struct Shared {
    pub pipeline: Pipeline,
    pub control: Arc<Control>,
    pub status: Arc<Status>,
}

/// One worker's part of each source, operator with state and sink, in the pipeline's order.
pub struct Assignment {
    pub sources: Vec<SourceShare>,
    pub journals: Vec<Journal>,
    pub writers: Writers,
    /// `None` if there are no checkpoints.
    pub reporter: Option<Reporter>,
}

impl Assignment {
    pub fn new(reporter: Option<Reporter>) -> Self {
        Assignment { sources: Vec::new(), journals: Vec::new(), writers: Vec::new(), reporter }
    }
}

pub fn run(worker: &mut Worker, assignment: Assignment, shared: &Shared) -> Result<()> {
    let (Assignment { sources, journals, writers, reporter }, control) = (assignment, &shared.control);
    let writers: Vec<_> = writers.into_iter().map(|writer| Arc::new(Mutex::new(writer))).collect();
    let (probe, index) = (ProbeHandle::new(), worker.index());
    let inputs = worker.dataflow(|scope| -> Result<_> {
        let journals = journals.into_iter().enumerate();
        let (counters, sources, streams) = (&shared.status.counters, Vec::new(), Vec::new());
        let mut builder = Builder {
            scope,
            control,
            journals,
            reporter: &reporter,
            counters,
            sources,
            streams,
            outlives_input: shared.pipeline.view.is_some(),
        };
        for ((root, _), writer) in shared.pipeline.outputs.iter().zip(&writers) {
            let (control, status) = (control.clone(), shared.status.clone());
            let write = Write { writer: writer.clone(), control, status, reporter: reporter.clone(), rows: 0 };
            let result = builder.node(root)?;
            builder.streams.clear();
            builder.host(Box::new(write), vec![(result, &Routing::Local)], 0..0).probe_with(&probe);
        }
        Ok(builder.sources)
    })?;
    let open = |(number, (share, input))| OpenSource::new(shared, (number, index), share, input, reporter.clone());
    let mut sources: Vec<_> = sources.into_iter().zip(inputs).enumerate().map(open).collect();

    let (mut epoch, mut last_check) = (0, Instant::now());
    let mut is_behind = index == 0 && shared.pipeline.view.is_some();
    while !probe.done() && !control.is_aborted() {
        catch_up(&mut epoch, &mut sources, control.take_ticks(index))?;
        let mut wait = TICK;
        if !probe.less_than(&(epoch + 1).saturating_sub(EPOCHS_IN_FLIGHT)) {
            let mut has_read = false;
            for source in &mut sources {
                has_read |= source.read(epoch)?;
            }
            let alarms = sources.iter().filter_map(OpenSource::alarm).chain(control.alarm());
            wait = alarms.map(|alarm| alarm.saturating_duration_since(Instant::now())).fold(wait, Duration::min);
            if control.end_epoch(epoch, has_read) {
                catch_up(&mut epoch, &mut sources, control.take_ticks(index))?;
                wait = Duration::ZERO;
            }
        }
        worker.step_or_park(Some(if sources.is_empty() { TICK } else { wait }));
        if is_behind && control.present().is_some_and(|epoch| !probe.less_equal(&epoch)) && !control.is_aborted() {
            is_behind = false;
            control.caught_up.notify_one();
        }
        if last_check.elapsed() >= TICK {
            writers.iter().try_for_each(|writer| writer.lock().check())?;
            last_check = Instant::now();
        }
    }
    Ok(())
}

/// Ends each epoch that the clock has ended. After the last, dropping the sources closes their inputs.
fn catch_up(epoch: &mut u64, sources: &mut Vec<OpenSource>, ticks: Vec<Tick>) -> Result<()> {
    for tick in ticks {
        *epoch += 1;
        sources.iter_mut().try_for_each(|source| source.seal(&tick))?;
        if let Some(Barrier::Last(_)) = tick.barrier {
            sources.clear();
        }
    }
    Ok(())
}

/// The last operator of a plan.
struct Write {
    writer: Arc<Mutex<Box<dyn Writer>>>,
    control: Arc<Control>,
    status: Arc<Status>,
    reporter: Option<Reporter>,
    rows: u64,
}

impl Operator for Write {
    fn push(&mut self, _: usize, changes: Changes, _: &mut Output) -> Result<()> {
        self.writer.lock().write(&changes, &|| self.control.is_aborted())?;
        self.rows += changes.len() as u64;
        self.status.counters.add(Counts { rows_out: changes.len() as u64, ..Counts::default() });
        Ok(())
    }

    fn close_epoch(&mut self, close: &mut Close, _: &mut Output) -> Result<()> {
        self.writer.lock().advance(close.time.watermark);
        Ok(())
    }
}

impl Hosted for Write {
    fn operator(&mut self) -> &mut dyn Operator {
        self
    }

    fn pass(&mut self, barrier: Barrier, _: Counts) -> Result<()> {
        self.writer.lock().flush(&|| self.control.is_aborted())?;
        if let Some(reporter) = &mut self.reporter {
            reporter.pass(barrier, Counts { rows_out: self.rows, ..Counts::default() }, Part::Sink);
        }
        Ok(())
    }
}
