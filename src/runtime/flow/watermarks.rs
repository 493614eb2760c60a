//! Each source's watermark, from those of its readers. All workers get the same, so lateness does not depend on which
//! of them reads a partition.

use crate::state::{END, START};

/// How far a partition, a reader, a source or an operator's input has come in event time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    At(i64),
    /// It holds nothing else back.
    Idle(i64),
}

impl Progress {
    pub const DONE: Progress = Progress::At(END);

    pub fn watermark(self) -> i64 {
        let (Progress::At(watermark) | Progress::Idle(watermark)) = self;
        watermark
    }

    /// That of two streams together. [`Progress::DONE`] changes nothing.
    pub fn with(self, other: Progress) -> Progress {
        use Progress::*;
        match (self, other) {
            (At(a), At(b)) => At(a.min(b)),
            (Idle(a), Idle(b)) => Idle(a.max(b)),
            (Progress::DONE, idle) | (idle, Progress::DONE) => idle,
            (At(active), _) | (_, At(active)) => At(active),
        }
    }

    /// A stream that wakes from idleness may be behind what has been passed on.
    pub fn at_least(self, floor: i64) -> Progress {
        match self {
            Progress::At(watermark) => Progress::At(watermark.max(floor)),
            Progress::Idle(watermark) => Progress::Idle(watermark.max(floor)),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Position {
    pub progress: Progress,
    /// The watermark of its slowest partition that has more to read.
    pub backlog_at: i64,
}

impl Position {
    pub const UNKNOWN: Position = Position { progress: Progress::At(START), backlog_at: START };
}

pub struct Watermarks {
    /// By source and worker.
    readers: Vec<Vec<Position>>,
    sources: Vec<Progress>,
}

impl Watermarks {
    pub fn new(sources: usize, workers: usize) -> Self {
        Watermarks {
            readers: vec![vec![Position::UNKNOWN; workers]; sources],
            sources: vec![Progress::At(START); sources],
        }
    }

    pub fn of_sources(&self) -> &[Progress] {
        &self.sources
    }

    /// Returns whether the source's progress has changed.
    pub fn report(&mut self, (source, worker): (usize, usize), position: Position) -> bool {
        self.readers[source][worker] = position;
        let all = self.readers[source].iter().fold(Progress::DONE, |all, reader| all.with(reader.progress));
        let old = self.sources[source];
        self.sources[source] = all.at_least(old.watermark());
        self.sources[source] != old
    }

    /// The watermark of the slowest partition of `sources` that has more to read.
    pub fn slowest(&self, sources: &[usize]) -> i64 {
        sources.iter().flat_map(|source| &self.readers[*source]).map(|reader| reader.backlog_at).min().unwrap_or(END)
    }
}

#[test]
fn an_idle_or_finished_stream_holds_no_other_back() {
    use Progress::*;
    assert_eq!([At(3).with(At(5)), Idle(3).with(At(5)), At(3).with(Idle(5))], [At(3), At(5), At(3)]);
    assert_eq!(
        [Idle(3).with(Idle(5)), Progress::DONE.with(Idle(5)), At(3).with(Progress::DONE)],
        [Idle(5), Idle(5), At(3)]
    );
}
