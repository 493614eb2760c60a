//! Where a reader stands in event time: which of its partitions are idle, and whether it has run too far ahead.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::Control;
use super::watermarks::{Position, Progress};
use crate::connector::{Reader, TICK, WatermarkOptions};
use crate::state::{END, START};

/// By how many reads a reader may lead the slowest. Counting reads bounds the rows that wait in windows, whatever
/// span of time they cover.
const LEAD: usize = 3;

pub struct Pace {
    idle_timeout: Option<Duration>,
    max_drift: Option<Duration>,
    /// The sources that it keeps pace with, its own included.
    peers: Vec<usize>,
    /// Its watermarks after its last reads.
    recent: VecDeque<i64>,
    /// By split: its offset, and since when it has had that.
    moved: Vec<(i64, Instant)>,
    listened: Instant,
    /// When a partition will next become idle, if nothing comes.
    pub next_idle: Option<Instant>,
}

impl Pace {
    pub fn new(options: Option<&WatermarkOptions>, peers: Vec<usize>) -> Self {
        let (idle_timeout, max_drift) = options.map_or((None, None), |own| (own.idle_timeout, own.max_drift));
        let idle_timeout = idle_timeout.filter(|timeout| !timeout.is_zero());
        Pace {
            idle_timeout,
            max_drift,
            peers,
            recent: VecDeque::new(),
            moved: Vec::new(),
            listened: Instant::now(),
            next_idle: None,
        }
    }

    /// With `has_more`, rows have been read that are not yet sent. Only if it `may_end` does a finished partition stop counting.
    pub fn position(&mut self, reader: &mut dyn Reader, has_more: bool, may_end: bool) -> Position {
        let (now, mut position) = (Instant::now(), Position::DONE);
        self.moved.resize(reader.splits().len(), (-1, now));
        // Time in which the reader was not listening says nothing of its partitions.
        if now - std::mem::replace(&mut self.listened, now) > TICK * 3 / 2 {
            self.moved.iter_mut().for_each(|(_, since)| *since = now);
        }
        self.next_idle = None;
        for (at, moved) in self.moved.iter_mut().enumerate() {
            let (is_caught_up, split) = (reader.is_caught_up(at), &reader.splits()[at]);
            let (is_done, watermark) = (split.is_done() && !has_more, split.watermark.unwrap_or(START));
            if moved.0 != split.next {
                *moved = (split.next, now);
            }
            let has_backlog = !is_done && (has_more || !is_caught_up);
            let idle_at = self.idle_timeout.filter(|_| !has_backlog).and_then(|timeout| moved.1.checked_add(timeout));
            self.next_idle = self.next_idle.into_iter().chain(idle_at.filter(|idle_at| *idle_at > now)).min();
            position.progress = position.progress.with(match idle_at {
                _ if is_done && may_end => Progress::DONE,
                Some(idle_at) if idle_at <= now => Progress::Idle(watermark),
                _ => Progress::At(watermark),
            });
            position.backlog_at = position.backlog_at.min(if has_backlog { watermark } else { END });
        }
        position
    }

    pub fn note_read(&mut self, position: Position) {
        if self.recent.len() == LEAD {
            self.recent.pop_front();
        }
        self.recent.push_back(position.backlog_at.min(position.progress.watermark()));
    }

    /// The slowest reader never is, and neither is one that has caught up.
    pub fn is_ahead(&self, own: Position, control: &Control) -> bool {
        if self.peers.is_empty() || own.backlog_at == END {
            return false;
        }
        let slowest = control.slowest(&self.peers);
        let has_drifted = |most: Duration| u128::from(own.backlog_at.abs_diff(slowest)) > most.as_millis();
        own.backlog_at > slowest
            && (self.recent.len() == LEAD && self.recent[0] > slowest || self.max_drift.is_some_and(has_drifted))
    }
}
