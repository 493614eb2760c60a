//! The options of every format that is made of JSON.

use crate::error::{Code, Result};
use crate::options::Options;

#[derive(Debug, Clone)]
pub struct JsonOptions {
    /// What the options' keys start with, such as `value.json.`.
    pub prefix: String,
    pub ignore_parse_errors: bool,
    pub fail_on_missing_field: bool,
    /// Whether a number in a STRING column keeps its text. Flink's tree parser respells it.
    pub keep_number_text: bool,
    pub timestamps: TimestampStandard,
    pub null_keys: NullKeys,
    pub null_key_literal: String,
    pub plain_decimals: bool,
    pub ignore_null_fields: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimestampStandard {
    Sql,
    Iso,
}

/// What to write for a map entry whose key is NULL.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NullKeys {
    Fail,
    Drop,
    Literal,
}

impl JsonOptions {
    /// The options that the formats of change events share with `json`.
    pub fn for_events(prefix: &str, options: &Options) -> Result<Self> {
        let key = |name: &str| format!("{prefix}{name}");
        let flag = |name: &str| options.get(&key(name)).map(|flag| flag.unwrap_or(false));
        let standards = [("SQL", TimestampStandard::Sql), ("ISO-8601", TimestampStandard::Iso)];
        let modes = [("FAIL", NullKeys::Fail), ("DROP", NullKeys::Drop), ("LITERAL", NullKeys::Literal)];
        Ok(JsonOptions {
            prefix: prefix.to_owned(),
            ignore_parse_errors: flag("ignore-parse-errors")?,
            fail_on_missing_field: false,
            keep_number_text: false,
            timestamps: options
                .choice(&key("timestamp-format.standard"), &standards)?
                .unwrap_or(TimestampStandard::Sql),
            null_keys: options.choice(&key("map-null-key.mode"), &modes)?.unwrap_or(NullKeys::Fail),
            null_key_literal: options.text(&key("map-null-key.literal")).unwrap_or("null").to_owned(),
            plain_decimals: flag("encode.decimal-as-plain-number")?,
            ignore_null_fields: flag("encode.ignore-null-fields")?,
        })
    }

    /// The options of `json` itself.
    pub fn for_rows(prefix: &str, options: &Options) -> Result<Self> {
        let read = JsonOptions {
            fail_on_missing_field: options.get(&format!("{prefix}fail-on-missing-field"))?.unwrap_or(false),
            keep_number_text: options.get(&format!("{prefix}decode.json-parser.enabled"))?.unwrap_or(true),
            ..Self::for_events(prefix, options)?
        };
        if read.fail_on_missing_field && read.ignore_parse_errors {
            let message =
                format!("'{prefix}fail-on-missing-field' and '{prefix}ignore-parse-errors' cannot both be true");
            return Err(Code::InvalidOption.with(message));
        }
        Ok(read)
    }

    /// A hint that, to reach `goal`, an option should be set to `value`.
    pub fn advice(&self, goal: &str, option: &str, value: &str) -> String {
        format!("to {goal}, set '{}{option}' = '{value}'", self.prefix)
    }
}
