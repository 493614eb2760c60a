//! Scripts: those of `rillway run` and of `rillway serve --init`.

use std::path::Path;
use std::time::Duration;

use super::printer;
use crate::error::{Code, Error, Result};
use crate::session::{Engine, Outcome, Session};
use crate::settings::RuntimeMode;
use crate::sql::postgres::{UserChange, UserStatement};
use crate::sql::{self, PostgresStatement, Statement};

/// How many characters of a line are shown on each side of an error.
const CONTEXT: usize = 100;
/// A line with one of these is not shown, since errors end up in logs.
const SECRETS: [&str; 11] = [
    "auth",
    "credential",
    "jaas",
    "password",
    "secret",
    "ssl",
    "token",
    "create user",
    "alter user",
    "create role",
    "alter role",
];

/// Executes the statements in order, and then waits for the jobs.
pub async fn run(file: &Path, engine: &Engine) -> Result<()> {
    let script = async {
        apply(file, engine, |_, _| Ok(())).await?;
        engine.jobs.resume_all().await?;
        for job in engine.jobs.list() {
            job.settled().await;
        }
        Ok::<(), Error>(())
    };
    // A job that fails ends the script, even while a later statement follows a stream for ever.
    let (mut script, mut is_done) = (std::pin::pin!(script), false);
    while !is_done {
        is_done = tokio::time::timeout(Duration::from_millis(250), &mut script).await.ok().transpose()?.is_some();
        // One that failed in an earlier run, and that this one has not resumed, has no pipeline.
        let jobs = engine.jobs.list().into_iter().filter(|job| job.pipeline().is_some());
        jobs.filter_map(|job| job.phase().failure()).try_for_each(Err)?;
    }
    Ok(())
}

/// The server takes no clients until it is done, and runs it again at every start.
pub async fn init(file: &Path, engine: &Engine) -> Result<()> {
    let check = |statement: &Statement, session: &Session| {
        let what = match statement {
            Statement::Select(_) => "a query",
            Statement::Insert(_) | Statement::CreateTableAs(..) if session.settings.mode == RuntimeMode::Batch => {
                "an INSERT in batch mode"
            }
            Statement::Insert(_) | Statement::CreateTableAs(..) if session.settings.dml_sync => {
                "an INSERT under 'table.dml-sync'"
            }
            _ => return Ok(()),
        };
        Err(Code::InvalidQuery.with(format!("a script for --init cannot hold {what}")).hint("rillway run can"))
    };
    apply(file, engine, check).await
}

async fn apply(file: &Path, engine: &Engine, check: impl Fn(&Statement, &Session) -> Result<()>) -> Result<()> {
    let text = std::fs::read_to_string(file);
    let text = text.map_err(|cause| Code::External.with(format!("cannot read {}: {cause}", file.display())))?;
    let text = text.trim_start_matches('\u{feff}');
    // Where lines end in a bare carriage return, the first comment would run to the end.
    let text = &if text.contains('\n') { text.to_owned() } else { text.replace('\r', "\n") };
    let statements = sql::parse(text).map_err(|error| locate(error, file, text))?;
    if let Some(Statement::BeginSet(_)) = statements.last() {
        return Err(Code::Syntax.with(format!("a statement set in {} has no END", file.display())));
    }
    let mut session = engine.script_session(&statements);
    for statement in statements {
        check(&statement, &session)?;
        let outcome = match statement {
            Statement::Postgres(PostgresStatement::User(statement)) => change_user(statement, engine).await,
            other => execute(other, &mut session).await,
        };
        outcome.map_err(|error| locate(error, file, text))?;
    }
    Ok(())
}

/// A script may have run before, so its users replace those of the same name.
async fn change_user(UserStatement { name, change }: UserStatement, engine: &Engine) -> Result<()> {
    let users = &engine.catalog.users;
    let change = match change {
        UserChange::Create { password, is_read_only } if users.get(&name).is_some() => {
            UserChange::Alter { password: Some(password), is_read_only: Some(is_read_only) }
        }
        other => other,
    };
    users.apply(UserStatement { name, change }).await.map(drop)
}

/// Executes a statement, and prints its rows and notices.
pub async fn execute(statement: Statement, session: &mut Session) -> Result<()> {
    let outcome = match session.execute(statement).await {
        Ok(Outcome::Rows(rows)) => printer::table(rows, session).await,
        other => other.map(drop),
    };
    printer::notices(session);
    outcome
}

/// Adds the line that the error points at.
fn locate(error: Error, file: &Path, text: &str) -> Error {
    let Some(place) = error.place else { return error };
    let (line, column) = (text.lines().nth(place.line as usize - 1).unwrap_or_default(), place.column as usize - 1);
    let cause = error.detail.iter().map(|detail| format!("{detail}\n")).collect::<String>();
    let at = format!("{cause}at {}:{}:{}", file.display(), place.line, place.column);
    // A password may be on the line after its keyword.
    let earlier = text.lines().take(place.line as usize - 1).filter(|line| !line.trim().is_empty()).last();
    let follows_keyword = earlier.is_some_and(|line| line.trim_end().to_lowercase().ends_with("password"));
    if follows_keyword || SECRETS.iter().any(|word| line.to_lowercase().contains(word)) {
        return error.detail(at);
    }
    let line: String = line.chars().take(column + CONTEXT).skip(column.saturating_sub(CONTEXT)).collect();
    let indent: String = line.chars().take(column.min(CONTEXT)).map(|c| if c == '\t' { c } else { ' ' }).collect();
    error.detail(format!("{at}\n{line}\n{indent}^"))
}
