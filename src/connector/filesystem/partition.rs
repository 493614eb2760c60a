//! The values of partition columns as folders, such as `day=2031-05-06/shop=a%2Fb/`.

use std::fmt::Write;

use crate::connector::Layout;
use crate::error::{Code, Result};

/// Most file systems take no longer name.
const MAX_NAME_BYTES: usize = 255;

/// How Hive, Spark and others spell NULL.
const HIVE_NULL: &str = "__HIVE_DEFAULT_PARTITION__";

#[derive(Debug)]
pub struct Partitioning {
    pub names: Vec<String>,
    /// Stands for NULL, and for an empty text.
    null_name: String,
}

/// Escapes what Hive does, so that a value is never more than one name.
fn escape(text: &str, out: &mut String) {
    for character in text.chars() {
        match character {
            _ if character.is_ascii_control() || "\"#%'*/:=?\\{}[]^".contains(character) => {
                let _ = write!(out, "%{:02X}", u32::from(character));
            }
            _ => out.push(character),
        }
    }
}

fn unescape(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}

impl Partitioning {
    pub fn new(layout: &Layout, null_name: String) -> Self {
        let names = layout.partition_key.iter().map(|column| layout.columns[*column].0.clone()).collect();
        Partitioning { names, null_name }
    }

    pub fn check(&self, layout: &Layout) -> Result<()> {
        for (name, of) in layout.partition_key.iter().map(|column| &layout.columns[*column]) {
            let held = of.data_type();
            if held.is_nested() || held == arrow::datatypes::DataType::Binary || name.starts_with(['.', '_']) {
                return Err(Code::InvalidDefinition.with(format!("cannot partition by {name} {of}")).hint(
                    "its values must be simple, and its name must not start with '.' or '_', which hide a folder",
                ));
            }
        }
        Ok(())
    }

    /// The texts that folders have for these values.
    pub fn texts<'a>(&'a self, values: impl Iterator<Item = Option<&'a str>>) -> impl Iterator<Item = &'a str> {
        values.map(|value| value.filter(|text| !text.is_empty()).unwrap_or(&self.null_name))
    }

    /// It is empty, or ends in `/`.
    pub fn folder(&self, texts: &[&str]) -> Result<String> {
        let mut folder = String::new();
        for (name, text) in self.names.iter().zip(texts) {
            let start = folder.len();
            escape(name, &mut folder);
            folder.push('=');
            escape(text, &mut folder);
            if folder.len() - start > MAX_NAME_BYTES {
                return Err(Code::LimitExceeded.with(format!("a value of {name} is too long for the name of a folder")));
            }
            folder.push('/');
        }
        Ok(folder)
    }

    /// The values that a file's path gives.
    pub fn values(&self, path: &str) -> Result<Vec<Option<String>>> {
        let value = |name: &String| {
            let mut folders = path.rsplit('/').skip(1).filter_map(|folder| folder.split_once('='));
            let found = folders.find(|(own, _)| unescape(own) == *name);
            let (_, text) = found.ok_or_else(|| Code::BadData.with(format!("the file is in no folder {name}=…")))?;
            Ok(Some(unescape(text)).filter(|text| *text != self.null_name && text != HIVE_NULL))
        };
        self.names.iter().map(value).collect()
    }
}

#[test]
fn any_value_is_one_name_and_comes_back() {
    let partitioning = Partitioning { names: vec!["a/b".to_owned()], null_name: "none".to_owned() };
    let (random, pieces) = (&mut fastrand::Rng::with_seed(1), ["/", "..", "%", "2F", "=", "\0", "\n", "é", "\\", " "]);
    for _ in 0..1000 {
        let value: String = (0..random.usize(1..6)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let folder = partitioning.folder(&[&value]).unwrap();
        assert_eq!(folder.matches('/').count(), 1);
        assert_eq!(partitioning.values(&format!("{folder}file")).unwrap(), [Some(value)]);
    }
}
