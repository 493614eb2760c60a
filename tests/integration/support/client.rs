//! A Postgres connection whose results are text, for short assertions.

use std::future::poll_fn;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_postgres::error::DbError;
use tokio_postgres::{AsyncMessage, Config, Error, NoTls, SimpleQueryMessage};

use super::follower::Follower;
use super::{PATIENCE, in_time, row_text};

/// Its own queries, except for [`Self::follow`], use the simple protocol, as psql does.
pub struct Client {
    inner: tokio_postgres::Client,
    notices: Arc<Mutex<Vec<String>>>,
}

impl Client {
    pub async fn connect(config: &Config) -> Self {
        let (inner, mut connection) = succeed("logging in", config.connect(NoTls)).await;
        let notices = Arc::new(Mutex::new(Vec::new()));
        let inbox = notices.clone();
        tokio::spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await {
                if let AsyncMessage::Notice(notice) = message {
                    inbox.lock().push(notice.message().to_owned());
                }
            }
        });
        Self { inner, notices }
    }

    /// Runs one or more statements.
    pub async fn run(&self, sql: &str) {
        succeed(sql, self.batch_execute(sql)).await;
    }

    /// The rows that `sql` returns, each as `1|NULL|text`.
    pub async fn rows(&self, sql: &str) -> Vec<String> {
        let messages = succeed(sql, self.simple_query(sql)).await;
        let rows = messages.iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => Some(row_text((0..row.len()).map(|column| row.get(column)))),
            _ => None,
        });
        rows.collect()
    }

    /// [`Self::rows`], sorted as text.
    pub async fn sorted(&self, sql: &str) -> Vec<String> {
        let mut rows = self.rows(sql).await;
        rows.sort();
        rows
    }

    /// The one row that `sql` returns.
    pub async fn row(&self, sql: &str) -> String {
        let rows = self.rows(sql).await;
        assert_eq!(rows.len(), 1, "{sql}: {rows:?}");
        rows.concat()
    }

    /// Waits until the rows of `sql`, sorted, are `expected`.
    pub async fn awaits(&self, sql: &str, expected: &[&str]) {
        let start = Instant::now();
        loop {
            let rows = self.sorted(sql).await;
            if rows == expected || start.elapsed() > PATIENCE {
                return assert_eq!(rows, expected, "{sql}\njobs: {:?}", self.rows("SHOW JOBS").await);
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// The error with which the server refuses `sql`.
    pub async fn error(&self, sql: &str) -> DbError {
        let Err(error) = in_time(sql, self.batch_execute(sql)).await else { panic!("no error from: {sql}") };
        error.as_db_error().unwrap_or_else(|| panic!("{}\nfrom: {sql}", describe(&error))).clone()
    }

    /// The messages of the notices that have come since the last call.
    pub fn notices(&self) -> Vec<String> {
        std::mem::take(&mut self.notices.lock())
    }

    /// Starts `query`, whose rows arrive as they are made. The connection is busy until the query ends.
    pub async fn follow(&self, query: &str) -> Follower {
        let sql = format!("COPY ({query}) TO STDOUT");
        Follower::new(succeed(&sql, self.copy_out(&sql)).await)
    }
}

impl Deref for Client {
    type Target = tokio_postgres::Client;

    fn deref(&self) -> &Self::Target {
        &self.inner
    }
}

impl DerefMut for Client {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.inner
    }
}

/// An error with its cause, which tokio-postgres's `Display` leaves out.
pub fn describe(error: &Error) -> String {
    std::error::Error::source(error).map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"))
}

pub(super) async fn succeed<T>(what: &str, request: impl Future<Output = Result<T, Error>>) -> T {
    in_time(what, request).await.unwrap_or_else(|error| panic!("{}\nfrom: {what}", describe(&error)))
}
