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
    pub const DONE: Position = Position { progress: Progress::DONE, backlog_at: END };
    const UNKNOWN: Position = Position { progress: Progress::At(START), backlog_at: START };
}

pub struct Watermarks {
    /// By source and worker.
    readers: Vec<Vec<Option<Position>>>,
    sources: Vec<Progress>,
}

impl Watermarks {
    pub fn new(sources: usize, workers: usize) -> Self {
        Watermarks { readers: vec![vec![None; workers]; sources], sources: vec![Progress::At(START); sources] }
    }

    pub fn of_sources(&self) -> &[Progress] {
        &self.sources
    }

    pub fn has_heard_from_all(&self) -> bool {
        self.readers.iter().flatten().all(Option::is_some)
    }

    fn positions(&self, source: usize) -> impl Iterator<Item = Position> {
        self.readers[source].iter().map(|reader| reader.unwrap_or(Position::UNKNOWN))
    }

    /// Returns whether it is the reader's first report, and whether the source's progress has changed.
    pub fn report(&mut self, (source, worker): (usize, usize), position: Position) -> (bool, bool) {
        let (is_first, old) = (self.readers[source][worker].replace(position).is_none(), self.sources[source]);
        let all = self.positions(source).fold(Progress::DONE, |all, reader| all.with(reader.progress));
        self.sources[source] = all.at_least(old.watermark());
        (is_first, self.sources[source] != old)
    }

    /// The watermark of the slowest partition of `sources` that has more to read.
    pub fn slowest(&self, sources: &[usize]) -> i64 {
        sources.iter().flat_map(|source| self.positions(*source)).map(|reader| reader.backlog_at).min().unwrap_or(END)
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
