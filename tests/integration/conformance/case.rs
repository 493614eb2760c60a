//! A case, as its file spells it.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::support::Message;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    pub name: String,
    #[serde(rename = "about")]
    _about: IgnoredAny,
    pub sql: String,
    pub topics: BTreeMap<String, Vec<Input>>,
    pub partitions: Option<i32>,
    pub select: Vec<String>,
    pub source: Option<String>,
    pub sink: Option<String>,
    pub compacted: bool,
    pub streaming_only: bool,
    pub ordered: bool,
    pub error: String,
}

impl Case {
    pub fn load(path: &Path) -> Vec<Self> {
        #[derive(Deserialize)]
        struct File {
            case: Vec<Case>,
        }
        toml::from_str::<File>(&super::read(path)).unwrap_or_else(|error| panic!("{}: {error}", path.display())).case
    }
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub enum Input {
    Value(String),
    Fields {
        key: Option<String>,
        value: Option<String>,
        key_hex: Option<String>,
        value_hex: Option<String>,
        timestamp: Option<i64>,
        #[serde(default)]
        partition: i32,
        #[serde(default)]
        headers: BTreeMap<String, String>,
    },
}

impl From<&Input> for Message {
    fn from(input: &Input) -> Self {
        let bytes = |text: &Option<String>, hex: &Option<String>| {
            hex.as_deref().map(from_hex).or_else(|| text.clone().map(String::into_bytes))
        };
        match input {
            Input::Value(value) => value.as_str().into(),
            Input::Fields { key, value, key_hex, value_hex, timestamp, partition, headers } => Self {
                key: bytes(key, key_hex),
                value: bytes(value, value_hex),
                partition: *partition,
                timestamp: *timestamp,
                headers: headers.iter().map(|(name, value)| (name.clone(), Some(value.as_bytes().into()))).collect(),
            },
        }
    }
}

fn from_hex(text: &str) -> Vec<u8> {
    let digits = text.replace(' ', "");
    let byte = |start| u8::from_str_radix(&digits[start..start + 2], 16).expect("hexadecimal digits");
    (0..digits.len()).step_by(2).map(byte).collect()
}
