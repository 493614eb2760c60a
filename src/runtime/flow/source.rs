//! Feeds one reader's rows into a worker's dataflow, and marks the end of each epoch.

use std::collections::VecDeque;

use super::control::Tick;
use super::dataflow::SourceInput;
use super::pace::Pace;
use super::packet::{Mark, Packet};
use super::watermarks::Position;
use super::worker::Shared;
use super::{Part, Reporter};
use crate::change::Op;
use crate::connector::{Counts, Fetched, Reader, Reading, Writer};
use crate::error::Result;
use crate::plan::Watermark;
use crate::state::FURTHEST;

/// One worker's part of a source.
pub struct SourceShare {
    pub reader: Box<dyn Reader>,
    pub dead_letters: Option<Box<dyn Writer>>,
}

pub struct OpenSource<'a> {
    shared: &'a Shared,
    /// Of the source, and of the worker.
    place: (usize, usize),
    share: SourceShare,
    input: SourceInput,
    watermark: Option<Watermark>,
    pace: Pace,
    position: Position,
    /// Read, and not yet sent.
    in_hand: VecDeque<Fetched>,
    /// How reading has ended, which counts once all in hand is sent.
    outcome: Option<Result<()>>,
    reporter: Option<Reporter>,
    counts: Counts,
    is_finished: bool,
    /// Whether a view waits for it to read what was there at the start.
    is_behind: bool,
}

impl<'a> OpenSource<'a> {
    pub fn new(
        shared: &'a Shared,
        place: (usize, usize),
        mut share: SourceShare,
        input: SourceInput,
        reporter: Option<Reporter>,
    ) -> Self {
        let watermark = shared.pipeline.reads()[place.0].watermark.clone();
        let mut pace = Pace::new(watermark.as_ref().map(|own| &own.options), shared.pipeline.aligned_with(place.0));
        let position = pace.position(&mut *share.reader, false, shared.control.completes());
        shared.control.report(place, position);
        let (in_hand, outcome, counts, is_finished) = Default::default();
        OpenSource {
            shared,
            place,
            share,
            input,
            watermark,
            pace,
            position,
            in_hand,
            outcome,
            reporter,
            counts,
            is_finished,
            is_behind: shared.pipeline.view.is_some() && shared.control.completes(),
        }
    }

    pub fn alarm(&self) -> Option<std::time::Instant> {
        self.pace.next_idle.filter(|_| !self.is_finished)
    }

    /// Puts what has arrived into `epoch`, which is open, and returns whether there was anything.
    pub fn read(&mut self, epoch: u64) -> Result<bool> {
        let (control, fetches) = (&self.shared.control, self.in_hand.is_empty());
        let is_exact = self.watermark.as_ref().is_some_and(|watermark| watermark.options.on_event);
        let is_paused = || fetches && !control.is_satisfied(self.place.0) && self.pace.is_ahead(self.position, control);
        if self.is_finished || is_paused() || is_exact && !control.is_settled(epoch, fetches) {
            self.pace.next_idle = None;
            return Ok(false);
        }
        let has_advanced = !fetches || self.fetch()?;
        self.send(is_exact)?;
        let (has_more, may_end) = (!self.in_hand.is_empty(), self.outcome.as_ref().is_none_or(Result::is_ok));
        let position = match control.is_satisfied(self.place.0) {
            true => Position::DONE,
            false => self.pace.position(&mut *self.share.reader, has_more, may_end && control.completes()),
        };
        if std::mem::replace(&mut self.position, position) != position {
            control.report(self.place, position);
        }
        if has_advanced {
            self.pace.note_read(position);
            if self.shared.pipeline.is_job {
                self.share.reader.splits().clone_into(self.shared.status.splits.lock().entry(self.place).or_default());
            }
        }
        if !has_more {
            is_exact.then(|| control.release());
            self.is_finished = self.outcome.is_some();
            match self.outcome.take() {
                Some(Err(error)) => {
                    self.is_behind = false;
                    control.fail_source(error);
                }
                Some(Ok(())) => control.finish_reader(),
                None => {}
            }
            if self.is_behind && (self.is_finished || self.share.reader.has_read_past()) {
                self.is_behind = false;
                control.reach_present();
            }
        }
        Ok(has_advanced)
    }

    fn fetch(&mut self) -> Result<bool> {
        let control = &self.shared.control;
        let mut reading = Reading { is_finished: control.is_satisfied(self.place.0), ..Reading::default() };
        let outcome = if reading.is_finished { Ok(()) } else { self.share.reader.read(&mut reading) };
        reading.report_to(&self.shared.status.counters);
        self.counts += reading.counts;
        self.in_hand.extend(reading.batches);
        if let Some(writer) = &mut self.share.dead_letters {
            reading.dead_letters.iter().try_for_each(|letters| writer.write(letters, &|| control.is_aborted()))?;
        }
        self.outcome = (outcome.is_err() || reading.is_finished).then_some(outcome);
        Ok(reading.has_advanced)
    }

    /// If it `is_exact`, it stops before a row that the rows before it make late, so that their watermark gets there first.
    fn send(&mut self, is_exact: bool) -> Result<()> {
        let mut has_risen = false;
        while let Some(mut fetched) = self.in_hand.pop_front() {
            if let Some(watermark) = &self.watermark {
                // Each stop evaluates the rest anew, so that must be short.
                if is_exact && fetched.splits.len() > 256 {
                    let keeps_update_whole = usize::from(fetched.changes.op(254) == Op::UpdateBefore);
                    self.in_hand.push_front(fetched.split_off(255 + keeps_update_whole));
                }
                let (watermarks, splits) = (watermark.of(&fetched.changes.rows)?, self.share.reader.splits());
                let times = is_exact.then(|| watermark.times(&fetched.changes.rows)).transpose()?;
                for (row, (watermark, split)) in watermarks.iter().zip(&fetched.splits).enumerate() {
                    let watermark = watermark.map(|watermark| watermark.clamp(-FURTHEST, FURTHEST));
                    let own = &mut splits[*split as usize].watermark;
                    if has_risen && times.as_ref().is_some_and(|times| Some(times.value(row)) <= *own) {
                        self.in_hand.push_front(fetched.split_off(row));
                        self.input.send_batch(&mut Packet::from_source(fetched.changes));
                        return Ok(());
                    }
                    (has_risen, *own) = (has_risen || watermark > *own, watermark.max(*own));
                }
            }
            self.input.send_batch(&mut Packet::from_source(fetched.changes));
        }
        Ok(())
    }

    /// Ends the open epoch.
    pub fn seal(&mut self, tick: &Tick) -> Result<()> {
        if let Some(barrier) = tick.barrier {
            if let Some(writer) = &mut self.share.dead_letters {
                writer.flush(&|| self.shared.control.is_aborted())?;
            }
            if let Some(reporter) = &mut self.reporter {
                let splits = self.share.reader.splits().to_vec();
                reporter.pass(barrier, self.counts, Part::Source { source: self.place.0, splits });
            }
        }
        let mark = Mark { barrier: tick.barrier, progress: tick.progress[self.place.0], now: tick.now };
        self.input.send_batch(&mut Packet::mark(mark, self.shared.pipeline.workers));
        self.input.advance_to(self.input.time() + 1);
        Ok(())
    }
}
