//! `rillway run`: executes a script's statements in order, and then waits for its jobs.

use std::path::Path;
use std::time::Duration;

use super::printer;
use crate::error::{Code, Error, Result};
use crate::session::{Engine, Outcome, Session};
use crate::settings::RuntimeMode;
use crate::sql;

pub async fn run(file: &Path, engine: &Engine) -> Result<()> {
    let text = std::fs::read_to_string(file);
    let text = text.map_err(|cause| Code::External.with(format!("cannot read {}: {cause}", file.display())))?;
    let text = text.trim_start_matches('\u{feff}');
    let script = async {
        execute(text, &mut engine.session(RuntimeMode::Streaming)).await.map_err(|error| locate(error, file, text))?;
        for job in engine.jobs.list() {
            job.execution.wait().await?;
        }
        Ok(())
    };
    tokio::select! {
        outcome = script => outcome,
        failure = first_failure(engine) => Err(failure),
    }
}

/// Executes every statement, and prints the rows and notices.
pub async fn execute(text: &str, session: &mut Session) -> Result<()> {
    for statement in sql::parse(text)? {
        let outcome = match session.execute(statement).await {
            Ok(Outcome::Rows(rows)) => printer::table(rows, session).await,
            other => other.map(drop),
        };
        printer::notices(session);
        outcome?;
    }
    Ok(())
}

/// A job that fails ends the script, even while a later statement follows a stream for ever.
async fn first_failure(engine: &Engine) -> Error {
    loop {
        tokio::time::sleep(Duration::from_millis(250)).await;
        if let Some(error) = engine.jobs.list().iter().find_map(|job| job.execution.outcome()?.err()) {
            return error;
        }
    }
}

/// Adds the line that the error points at.
fn locate(error: Error, file: &Path, text: &str) -> Error {
    let Some(place) = error.place else { return error };
    let line = text.lines().nth(place.line as usize - 1).unwrap_or_default();
    let indent: String =
        line.chars().take(place.column as usize - 1).map(|c| if c == '\t' { c } else { ' ' }).collect();
    let cause = error.detail.iter().map(|detail| format!("{detail}\n")).collect::<String>();
    error.detail(format!("{cause}at {}:{}:{}\n{line}\n{indent}^", file.display(), place.line, place.column))
}
