//! The options of a `filesystem` table.

use std::time::Duration;

use chrono_tz::Tz;

use crate::options::{OptionValue, Size, choice, declare, idle, option};

declare! {
    /// A path, `file:///…`, or `s3://…`, which [the server's variables](commands.md#s3) set up.
    PATH: String = option("path");
    /// The [format](formats.md) of the files: `parquet`, `csv`, `json`, or one of the JSON changelogs.
    FORMAT: String = option("format");
    /// A folder's value for NULL, and for an empty text. Hive's spelling is read as NULL too.
    NULL_NAME: String = option("partition.default-name").or("__DEFAULT_PARTITION__");
    /// A file ends once it has this much before compression. All of a writer's open files together end at 64 MiB.
    FILE_SIZE: Size = option("sink.rolling-policy.file-size");
    /// How often rows are committed when checkpoints are off.
    ROLLOVER: Duration = option("sink.rolling-policy.rollover-interval").or("30 min");
    /// It marks each partition that is complete, and all of them when the input ends.
    POLICY: () = choice("sink.partition-commit.policy.kind", &[("success-file", ())]);
    /// It starts with `_` or `.`.
    SUCCESS_FILE: String = option("sink.partition-commit.success-file.name").or("_SUCCESS");
    /// The clock must pass the partition's first row. With `partition-time`, the watermark must pass its time. It is
    /// checked at each commit.
    IS_BY_VALUE: bool = choice("sink.partition-commit.trigger", &[("process-time", false), ("partition-time", true)])
        .or("process-time");
    /// By how much it must pass.
    DELAY: Duration = option("sink.partition-commit.delay").or("0");
    /// The zone of a partition's time, for a watermark on TIMESTAMP_LTZ.
    ZONE: Tz = option("sink.partition-commit.watermark-time-zone").or("UTC");
    /// A partition's time, as in `$day $hour:00:00`. By default it is the first partition column.
    TIME_PATTERN: String = option("partition.time-extractor.timestamp-pattern");
    /// How that time is spelled, in the letters of `yyyy-MM-dd HH:mm:ss`. By default it is spelled so, or is a date.
    TIME_FORMAT: String = option("partition.time-extractor.timestamp-formatter");
    /// A class of Java's cannot be used.
    EXTRACTOR: () = choice("partition.time-extractor.kind", &[("default", ())]).or("default");
    /// each checkpoint gives a file to each partition that has new rows
    ROLLING: () = idle(&[
        "auto-compaction",
        "compaction.file-size",
        "sink.shuffle-by-partition.enable",
        "sink.rolling-policy.check-interval",
        "sink.rolling-policy.inactivity-interval",
    ]);
}

pub const NOT_BUILT: [&str; 2] = ["source.monitor-interval", "source.path.regex-pattern"];

impl OptionValue for Tz {
    const TAKES: &str = "a zone such as 'Europe/Paris'";

    fn read(text: &str) -> Option<Self> {
        text.parse().ok()
    }
}
