//! The options that several connectors have.

use std::time::Duration;

use crate::error::Result;
use crate::options::{Options, choice, declare, idle, option};

declare! {
    /// Where the table's rows are: the name of a [connector](connectors.md).
    CONNECTOR: String = option("connector");
    /// This and the rest are for the sources but `jdbc`. With `on-periodic`, a row is judged by the [watermark](streaming.md#watermarks) of the reads before its own. With
    /// `on-event`, by that of the rows before it, so that which rows are late does not depend on timing. That is slower if
    /// many rows are late.
    IS_ON_EVENT: bool =
        choice("scan.watermark.emit.strategy", &[("on-periodic", false), ("on-event", true)]).or("on-periodic");
    /// A partition that has caught up and has had no message for this long holds no watermark back. The setting
    /// `table.exec.source.idle-timeout` gives the default, which is never.
    IDLE_TIMEOUT: Duration = option("scan.watermark.idle-timeout");
    /// The sources of one job that have the same group keep pace with each other.
    GROUP: String = option("scan.watermark.alignment.group");
    /// A reader pauses while it is this far ahead of the slowest in its group.
    MAX_DRIFT: Duration = option("scan.watermark.alignment.max-drift");
    /// readers compare their watermarks at every read
    ALIGNMENT_INTERVAL: () = idle(&["scan.watermark.alignment.update-interval"]);
    /// every part of a job runs on all of its workers, as 'parallelism.default' sets them
    PARALLELISM: () = idle(&["scan.parallelism", "sink.parallelism"]);
}

#[derive(Debug, Clone, Default)]
pub struct WatermarkOptions {
    /// Whether each row is judged by the watermark that the rows just before it left.
    pub on_event: bool,
    /// After how long a partition that has caught up holds no watermark back. Zero is never.
    pub idle_timeout: Option<Duration>,
    /// The sources of a group keep pace with each other.
    pub group: Option<String>,
    pub max_drift: Option<Duration>,
}

impl WatermarkOptions {
    pub fn read(options: &Options) -> Result<Self> {
        options.ignore([&ALIGNMENT_INTERVAL]);
        Ok(WatermarkOptions {
            on_event: options.require(&IS_ON_EVENT)?,
            idle_timeout: options.get(&IDLE_TIMEOUT)?,
            group: options.get(&GROUP)?,
            max_drift: options.get(&MAX_DRIFT)?,
        })
    }
}
