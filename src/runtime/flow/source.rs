//! Feeds one reader's rows into a worker's dataflow, and marks the end of each epoch.

use super::dataflow::SourceInput;
use super::packet::{Mark, Packet};
use super::worker::Shared;
use super::{Barrier, Part, Reporter};
use crate::connector::{Counts, Fetched, Reader, Reading, Writer};
use crate::error::Result;
use crate::plan::Watermark;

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
    reporter: Option<Reporter>,
    counts: Counts,
    is_finished: bool,
}

impl<'a> OpenSource<'a> {
    pub fn new(
        shared: &'a Shared,
        place: (usize, usize),
        share: SourceShare,
        input: SourceInput,
        reporter: Option<Reporter>,
    ) -> Self {
        let watermark = shared.pipeline.reads()[place.0].watermark.clone();
        OpenSource { shared, place, share, input, watermark, reporter, counts: Counts::default(), is_finished: false }
    }

    /// Puts what has arrived into the open epoch, and returns whether there was anything.
    pub fn read(&mut self) -> Result<bool> {
        let (control, status) = (&self.shared.control, &self.shared.status);
        if self.is_finished {
            return Ok(false);
        }
        let mut reading = Reading { is_finished: control.is_satisfied(self.place.0), ..Reading::default() };
        let outcome = if reading.is_finished { Ok(()) } else { self.share.reader.read(&mut reading) };
        reading.report_to(&status.counters);
        self.counts += reading.counts;
        for fetched in reading.batches {
            self.raise_watermarks(&fetched)?;
            self.input.send_batch(&mut Packet::from_source(fetched.changes));
        }
        if let Some(writer) = &mut self.share.dead_letters {
            reading.dead_letters.iter().try_for_each(|letters| writer.write(letters, &|| control.is_aborted()))?;
        }
        if reading.has_advanced && self.shared.pipeline.is_job {
            self.share.reader.splits().clone_into(status.splits.lock().entry(self.place).or_default());
        }
        self.is_finished = outcome.is_err() || reading.is_finished;
        match outcome {
            Err(error) => control.fail_source(error),
            Ok(()) if self.is_finished => control.finish_reader(),
            Ok(()) => {}
        }
        Ok(reading.has_advanced)
    }

    fn raise_watermarks(&mut self, fetched: &Fetched) -> Result<()> {
        let Some(expr) = &self.watermark else { return Ok(()) };
        let (watermarks, splits) = (expr.of(&fetched.changes.rows)?, self.share.reader.splits());
        for (watermark, split) in watermarks.iter().zip(&fetched.splits) {
            let own = &mut splits[*split as usize].watermark;
            *own = watermark.max(*own);
        }
        Ok(())
    }

    /// Ends the open epoch.
    pub fn seal(&mut self, barrier: Option<Barrier>) -> Result<()> {
        if let Some(barrier) = barrier {
            if let Some(writer) = &mut self.share.dead_letters {
                writer.flush(&|| self.shared.control.is_aborted())?;
            }
            if let Some(reporter) = &mut self.reporter {
                let splits = self.share.reader.splits().to_vec();
                reporter.pass(barrier, self.counts, Part::Source { source: self.place.0, splits });
            }
        }
        self.input.send_batch(&mut Packet::mark(Mark { barrier }, self.shared.pipeline.workers));
        self.input.advance_to(self.input.time() + 1);
        Ok(())
    }
}
