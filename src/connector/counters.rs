//! What a query has read, written and dropped.

use std::collections::VecDeque;
use std::ops::AddAssign;

use chrono::Utc;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Split;
use crate::error::Error;

/// How many bad messages are remembered, and how many bytes of each one and of its reason.
const RECENT: usize = 100;
const EXCERPT_BYTES: usize = 1024;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub rows_in: u64,
    pub rows_out: u64,
    pub skipped_messages: u64,
    pub nulled_fields: u64,
    pub late_rows: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, more: Counts) {
        self.rows_in += more.rows_in;
        self.rows_out += more.rows_out;
        self.skipped_messages += more.skipped_messages;
        self.nulled_fields += more.nulled_fields;
        self.late_rows += more.late_rows;
    }
}

impl Counts {
    /// What has been dropped, if anything.
    pub fn describe_losses(&self) -> Option<String> {
        let losses = [
            (self.skipped_messages, "skipped", "bad message", ""),
            (self.nulled_fields, "read", "bad field", " as NULL"),
            (self.late_rows, "dropped", "late row", ""),
        ];
        let tell = |(count, verb, noun, rest)| {
            (count > 0).then(|| format!("{verb} {count} {noun}{}{rest}", if count == 1 { "" } else { "s" }))
        };
        let told: Vec<_> = losses.into_iter().filter_map(tell).collect();
        (!told.is_empty()).then(|| told.join(", and "))
    }
}

/// A bad message.
#[derive(Debug, Clone)]
pub struct Rejection {
    pub seen_at: i64,
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
    /// What became of it.
    pub action: &'static str,
    pub reason: String,
    pub excerpt: Option<String>,
}

#[derive(Debug, Default)]
pub struct Rejections(VecDeque<Rejection>);

impl Rejections {
    pub fn note(&mut self, split: &Split, offset: i64, value: Option<&[u8]>, action: &'static str, error: &Error) {
        let excerpt =
            |bytes: &[u8]| String::from_utf8_lossy(&bytes[..bytes.len().min(EXCERPT_BYTES)]).replace('\0', "\\0");
        self.push(Rejection {
            seen_at: Utc::now().timestamp_millis(),
            topic: split.topic.clone(),
            partition: split.partition,
            offset,
            action,
            reason: excerpt(error.message.as_bytes()),
            excerpt: value.map(excerpt),
        });
    }

    fn push(&mut self, rejection: Rejection) {
        if self.0.len() == RECENT {
            self.0.pop_front();
        }
        self.0.push_back(rejection);
    }
}

/// Shared by all the threads of a query.
#[derive(Debug, Default)]
pub struct Counters {
    counts: Mutex<Counts>,
    rejections: Mutex<Rejections>,
}

impl Counters {
    pub fn get(&self) -> Counts {
        *self.counts.lock()
    }

    pub fn set(&self, counts: Counts) {
        *self.counts.lock() = counts;
    }

    pub fn add(&self, counts: Counts) {
        *self.counts.lock() += counts;
    }

    pub fn reject(&self, rejections: Rejections) {
        rejections.0.into_iter().for_each(|rejection| self.rejections.lock().push(rejection));
    }

    /// The latest, oldest first.
    pub fn rejections(&self) -> Vec<Rejection> {
        self.rejections.lock().0.iter().cloned().collect()
    }
}
