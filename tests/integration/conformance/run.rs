//! Runs one case, in each mode on a new server and new topics.

use serde_json::Value;

use super::answer::{self, Answer, Failure};
use super::case::Case;
use super::judge::judge;
use super::recording::Expected;
use super::topics::Topics;
use crate::support::{Client, PATIENCE, Server};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    /// A query returns its changelog.
    Streaming,
    /// The same, across a checkpoint and a change of parallelism halfway through the input.
    Restored,
    /// A query returns its final table.
    Snapshot,
}

/// What is wrong with the answers to `case`.
pub async fn faults(case: &Case, recorded: &Value) -> Vec<String> {
    let streaming_only = case.streaming_only || case.sink.is_some();
    let has_drills = cfg!(debug_assertions);
    let modes =
        [Some(Mode::Streaming), has_drills.then_some(Mode::Restored), (!streaming_only).then_some(Mode::Snapshot)];
    let mut faults = Vec::new();
    for mode in modes.into_iter().flatten() {
        let mut run = Run::start(case, mode).await;
        let found = if case.select.is_empty() {
            Vec::from_iter(run.check_script(recorded).await.err())
        } else {
            run.check_expressions(&recorded["select"]).await
        };
        faults.extend(found.iter().map(|fault| format!("[{mode:?}] {fault}")));
    }
    faults
}

struct Run<'a> {
    case: &'a Case,
    mode: Mode,
    client: Client,
    server: Server,
    topics: Topics,
}

impl<'a> Run<'a> {
    async fn start(case: &'a Case, mode: Mode) -> Self {
        let drill = if mode == Mode::Restored { "restore" } else { "" };
        let (topics, server) = (Topics::create(case), Server::start_with(&[], &[("RILLWAY_DRILL", drill)]));
        let client = server.connect().await;
        client.run("SET 'table.sql-dialect' = 'flink'").await;
        if mode != Mode::Snapshot {
            client.run("SET 'execution.runtime-mode' = 'streaming'").await;
            client.run("SET 'table.dml-sync' = 'true'").await;
        }
        Self { case, mode, client, server, topics }
    }

    async fn check_script(&mut self, recorded: &Value) -> Result<(), String> {
        let case = self.case;
        let mut got = self.ask(&case.sql, self.mode != Mode::Snapshot && case.sink.is_none()).await;
        if let (Some(sink), Ok(answer)) = (&case.sink, &mut got) {
            *answer = Answer { types: Vec::new(), rows: self.topics.messages(sink, case.compacted) };
        }
        judge(case, &Expected::new(recorded, &self.topics.prefix), got)
    }

    async fn check_expressions(&mut self, recorded: &Value) -> Vec<String> {
        let case = self.case;
        // Row order is free, so only the offset ties a value to its input.
        let table = format!("CREATE TABLE {} (", case.source.as_deref().unwrap_or_default());
        let numbered = case.sql.contains(&table);
        let set_up = case.sql.replace(&table, &format!("{table}`offset` BIGINT METADATA VIRTUAL, "));
        if let Err(failure) = self.ask(&set_up, false).await {
            return vec![format!("the set-up failed: {failure:?}")];
        }

        let offset = if numbered { ", `offset` AS c1" } else { "" };
        let from = case.source.as_ref().map(|source| format!(" FROM {source}")).unwrap_or_default();
        let mut faults = Vec::new();
        for expression in &case.select {
            let want = Expected::new(&recorded[expression], &self.topics.prefix);
            let want = if numbered { want.with_offsets() } else { want };
            let got = self.ask(&format!("SELECT {expression} AS c0{offset}{from}"), self.mode != Mode::Snapshot).await;
            faults.extend(judge(case, &want, got).err().map(|fault| format!("{expression}: {fault}")));
        }
        faults
    }

    /// A server that takes too long is killed, so that later questions fail at once.
    async fn ask(&mut self, script: &str, changelog: bool) -> Result<Answer, Failure> {
        let statements = self.topics.statements(script);
        let answer = tokio::time::timeout(PATIENCE, answer::ask(&self.client, &statements, changelog)).await;
        answer.unwrap_or_else(|_| {
            self.server.kill();
            Err(Failure::Broken(format!("no answer in {PATIENCE:?}")))
        })
    }
}
