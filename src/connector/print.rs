//! The `print` sink, which writes each change to the process's output as `+I[1, alder]`.

use std::io::{self, Write};
use std::sync::Arc;

use arrow::array::{Array, AsArray};

use super::{Connector, GiveUp, Layout, Sink, Writer};
use crate::change::Changes;
use crate::error::{Code, Result};
use crate::options::{Options, declare, option};

declare! {
    /// What each line starts with.
    IDENTIFIER: String = option("print-identifier");
    /// Whether lines go to the standard error, and not the standard output.
    STANDARD_ERROR: bool = option("standard-error").or("false");
}

#[derive(Debug, Clone)]
struct Print {
    prefix: String,
    standard_error: bool,
}

pub fn create(_: &Layout, options: &Options) -> Result<Arc<dyn Connector>> {
    Ok(Arc::new(Print {
        prefix: options.get(&IDENTIFIER)?.map(|name| format!("{name}> ")).unwrap_or_default(),
        standard_error: options.require(&STANDARD_ERROR)?,
    }))
}

impl Connector for Print {
    fn sink(self: Arc<Self>) -> Result<Arc<dyn Sink>> {
        Ok(self)
    }
}

impl Sink for Print {
    fn takes_updates(&self) -> bool {
        true
    }

    fn takes_text(&self) -> bool {
        true
    }

    fn open(&self, _: &[String], writers: usize) -> Result<Vec<Box<dyn Writer>>> {
        Ok((0..writers).map(|_| Box::new(self.clone()) as _).collect())
    }
}

impl Writer for Print {
    fn write(&mut self, changes: &Changes, _: GiveUp) -> Result<()> {
        let columns: Vec<_> = changes.rows.columns().iter().map(|column| column.as_string::<i32>()).collect();
        let mut text = String::new();
        for row in 0..changes.len() {
            text.extend([&self.prefix, changes.op(row).symbol(), "["]);
            for (index, column) in columns.iter().enumerate() {
                let value = if column.is_null(row) { "null" } else { column.value(row) };
                text.extend([if index == 0 { "" } else { ", " }, value]);
            }
            text.push_str("]\n");
        }
        let written = match self.standard_error {
            true => io::stderr().write_all(text.as_bytes()),
            false => io::stdout().write_all(text.as_bytes()),
        };
        written.map_err(|error| Code::External.with(format!("the print sink cannot write: {error}")))
    }
}
