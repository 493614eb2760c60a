//! Time as operators see it, and their timers. All of it is in milliseconds since 1970.

use std::collections::BTreeMap;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{DataType, TimeUnit};
use chrono_tz::Tz;
use rillway_udfs::{to_instant, to_wall_clock};

use crate::error::{Code, Result};

/// The watermark before any row.
pub const START: i64 = i64::MIN;
/// The watermark once the input has ended.
pub const END: i64 = i64::MAX;

/// How far from 1970 a row may lie, so that no sum of times and lengths overflows.
pub const FURTHEST: i64 = 1 << 53;

const HOUR: i64 = 3_600_000;

/// How far both clocks have come at the end of an epoch. Later rows that are on time lie after it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Time {
    pub watermark: i64,
    pub now: i64,
}

impl Time {
    pub const START: Time = Time { watermark: START, now: START };
    pub const END: Time = Time { watermark: END, now: START };
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    Event,
    Processing,
}

/// What a column's values are measured against: a clock, as it is shown in a zone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Timeline {
    pub clock: Clock,
    pub zone: Tz,
}

impl Timeline {
    pub fn of(clock: Clock) -> Self {
        Timeline { clock, zone: Tz::UTC }
    }

    /// The value that no later row will have. An hour that the zone repeats is over only after its second pass.
    pub fn reached(self, time: Time) -> i64 {
        match if self.clock == Clock::Event || time.watermark == END { time.watermark } else { time.now } {
            limit @ (START | END) => limit,
            instant => to_wall_clock(instant, self.zone).min(to_wall_clock(instant + HOUR, self.zone) - HOUR),
        }
    }

    /// When the zone first shows `value`.
    pub fn instant(self, value: i64) -> i64 {
        to_instant(value, self.zone)
    }
}

/// The values of a timestamp column. Under a NULL there is an arbitrary one.
pub fn raw_millis(column: &ArrayRef) -> ScalarBuffer<i64> {
    let data = column.to_data();
    let values = ScalarBuffer::<i64>::new(data.buffers()[0].clone(), data.offset(), data.len());
    match column.data_type() {
        DataType::Timestamp(TimeUnit::Second, _) => values.iter().map(|value| value.saturating_mul(1000)).collect(),
        DataType::Timestamp(TimeUnit::Microsecond, _) => values.iter().map(|value| value.div_euclid(1000)).collect(),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => values.iter().map(|v| v.div_euclid(1_000_000)).collect(),
        _ => values,
    }
}

/// The values of a column by which rows are placed in time.
pub fn millis(rows: &RecordBatch, column: usize) -> Result<ScalarBuffer<i64>> {
    checked_millis(rows.column(column), rows.schema_ref().field(column).name())
}

pub fn checked_millis(column: &ArrayRef, name: &str) -> Result<ScalarBuffer<i64>> {
    if column.null_count() > 0 {
        return Err(Code::NotNullViolation
            .with(format!("the time attribute {name} is NULL in a row, which so has no place in a window or an order"))
            .hint("leave such rows out with WHERE ... IS NOT NULL, or compute the time column with COALESCE"));
    }
    let times = raw_millis(column);
    match times.iter().find(|time| time.unsigned_abs() > FURTHEST as u64) {
        Some(time) => Err(Code::Overflow.with(format!("overflow: a row's {name} lies {time} ms from 1970"))),
        None => Ok(times),
    }
}

/// At most one timer for each slot.
#[derive(Default)]
pub struct Timers {
    /// By slot. [`START`] is no timer.
    due: Vec<i64>,
    /// The slots of each time, which many tend to share. A timer that is put off keeps its entry until that comes up.
    queue: BTreeMap<i64, Vec<u32>>,
}

impl Timers {
    pub fn get(&self, slot: u32) -> Option<i64> {
        self.due.get(slot as usize).copied().filter(|due| *due != START)
    }

    pub fn set(&mut self, slot: u32, due: i64) {
        if self.get(slot).is_none_or(|old| due < old) {
            self.enqueue(slot, due);
            self.due.resize(self.due.len().max(slot as usize + 1), START);
        }
        self.due[slot as usize] = due;
    }

    fn enqueue(&mut self, slot: u32, due: i64) {
        match self.queue.last_entry().filter(|last| *last.key() == due) {
            Some(last) => last.into_mut().push(slot),
            None => self.queue.entry(due).or_default().push(slot),
        }
    }

    /// No timer is due before this.
    pub fn next(&self) -> Option<i64> {
        self.queue.first_key_value().map(|(due, _)| *due)
    }

    /// Removes the timers up to `reached`, and returns their slots, the earliest first.
    pub fn take_due(&mut self, reached: i64) -> Vec<u32> {
        let mut slots = Vec::new();
        while let Some(first) = self.queue.first_entry().filter(|first| *first.key() <= reached) {
            let (queued, mut waiting) = first.remove_entry();
            waiting.sort_unstable();
            for slot in waiting {
                match self.get(slot) {
                    Some(due) if due > queued => self.enqueue(slot, due),
                    Some(_) => self.due[*slots.push_mut(slot) as usize] = START,
                    None => {}
                }
            }
        }
        slots
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_timer_fires_once_when_it_is_due() {
        let (mut timers, mut model, mut rng) = (Timers::default(), BTreeMap::new(), fastrand::Rng::with_seed(3));
        for now in 0..2000 {
            let (slot, due) = (rng.u32(..20), now + rng.i64(0..40));
            timers.set(slot, due);
            model.insert(slot, due);
            let mut fired = timers.take_due(now);
            fired.sort_unstable();
            assert_eq!(fired, model.extract_if(.., |_, due| *due <= now).map(|(slot, _)| slot).collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_repeated_hour_is_reached_only_in_its_second_pass() {
        let timeline = Timeline { clock: Clock::Event, zone: Tz::America__New_York };
        let (midnight, turn) = (1_762_041_600_000, 1_762_063_200_000); // 2025-11-02, and 06:00 UTC on that day.
        let reached = |watermark| timeline.reached(Time { watermark, now: 0 }) - midnight;
        assert_eq!([reached(turn - 1), reached(turn), reached(turn + HOUR)], [HOUR - 1, HOUR, 2 * HOUR]);
    }
}
