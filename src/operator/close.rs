//! The end of an epoch: what an operator is told, and what it tells its host.

use crate::state::{Clock, END, START, Time, Timeline};

pub struct Close {
    /// Of its input.
    pub time: Time,
    /// Of its output.
    pub passed_on: Time,
    /// When it needs another epoch, even without input.
    pub alarm: Option<i64>,
    /// How many rows came too late in this epoch.
    pub late: u64,
}

impl Close {
    pub fn at(time: Time) -> Self {
        Close { time, passed_on: time, alarm: None, late: 0 }
    }

    /// The operator may yet emit rows that lie up to `delay` behind its input.
    pub fn hold_back(&mut self, timeline: Timeline, delay: i64) {
        let reached = timeline.reached(self.time);
        if reached != START && reached != END {
            let Time { watermark, now } = &mut self.passed_on;
            let own = if timeline.clock == Clock::Event { watermark } else { now };
            *own = timeline.instant(reached - delay).min(*own);
        }
    }

    /// Only processing time moves by itself.
    pub fn wake_at(&mut self, timeline: Timeline, due: Option<i64>) {
        let due = due.filter(|_| timeline.clock == Clock::Processing).map(|due| timeline.instant(due));
        self.alarm = self.alarm.into_iter().chain(due).min();
    }
}
