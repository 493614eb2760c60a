//! Prints results as tables on standard output, and everything else on standard error.

use std::io::{self, Write};
use std::process::ExitCode;

use arrow::array::RecordBatch;
use chrono_tz::Tz;
use futures::TryStreamExt;
use rillway_udfs::postgres::output;

use crate::error::{Code, Error, Result};
use crate::plan::Columns;
use crate::session::{Rows, Session};

pub fn line(text: &str) -> Result<()> {
    writeln!(io::stdout(), "{text}").map_err(|cause| Code::External.with(format!("cannot print: {cause}")))
}

pub fn notices(session: &Session) {
    session.notices.take().iter().for_each(|notice| eprintln!("NOTICE:  {notice}"));
}

pub fn report(error: &Error) -> ExitCode {
    eprintln!("ERROR:  {}", error.message);
    error.detail.iter().for_each(|detail| eprintln!("DETAIL:  {detail}"));
    error.hint.iter().for_each(|hint| eprintln!("HINT:  {hint}"));
    ExitCode::FAILURE
}

/// Prints rows as they come. The first ones set the columns' widths, which grow for later ones that need more.
pub async fn table(mut rows: Rows, session: &Session) -> Result<()> {
    let names: Vec<_> = rows.columns.iter().map(|(name, _)| name.clone()).collect();
    let mut widths: Vec<_> = names.iter().map(|name| name.chars().count()).collect();
    let header = |widths: &[usize]| line(&[rule(widths), row(&names, widths), rule(widths)].join("\n"));
    let mut count = 0;
    while let Some(batch) = rows.batches.try_next().await? {
        notices(session);
        let cells = cells(&batch, &rows.columns, session.settings.zone);
        for (width, cell) in cells.iter().flat_map(|cells| cells.iter().enumerate()) {
            widths[width] = widths[width].max(cell.chars().count());
        }
        if !cells.is_empty() {
            if count == 0 {
                header(&widths)?;
            }
            line(&cells.iter().map(|cells| row(cells, &widths)).collect::<Vec<_>>().join("\n"))?;
        }
        count += cells.len();
    }
    if count == 0 { header(&widths) } else { line(&rule(&widths)) }?;
    line(&format!("({count} {})\n", if count == 1 { "row" } else { "rows" }))
}

fn cells(batch: &RecordBatch, columns: &Columns, zone: Tz) -> Vec<Vec<String>> {
    let mut rows = vec![Vec::with_capacity(columns.len()); batch.num_rows()];
    for (array, (_, of)) in batch.columns().iter().zip(columns) {
        let (cell, is_valid) = (output::text(array, of, zone), output::validity(array));
        for (index, row) in rows.iter_mut().enumerate() {
            let mut text = Vec::new();
            if is_valid(index) {
                cell(index, &mut text)
            } else {
                text.extend_from_slice(b"<NULL>")
            }
            row.push(visible(&String::from_utf8_lossy(&text)));
        }
    }
    rows
}

/// Data must not break the table's lines, or drive the terminal.
fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    text.chars().for_each(|c| if c.is_control() { shown.extend(c.escape_default()) } else { shown.push(c) });
    shown
}

fn row(cells: &[String], widths: &[usize]) -> String {
    let mut text = String::from("|");
    for (cell, width) in cells.iter().zip(widths) {
        text.extend([" ", cell]);
        text.extend(std::iter::repeat_n(' ', width - cell.chars().count() + 1).chain(['|']));
    }
    text
}

fn rule(widths: &[usize]) -> String {
    widths.iter().fold("+".to_owned(), |rule, width| rule + &"-".repeat(width + 2) + "+")
}
