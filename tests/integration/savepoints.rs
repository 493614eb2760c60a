//! Savepoints, and statement sets.

use crate::restarts::{COUNT, set_up};
use crate::support::{Server, files, ids};

#[tokio::test]
async fn a_savepoint_restores_into_an_edited_query_on_another_server() {
    let old = Server::start();
    let (kafka, client) = set_up(&old).await;
    let job = client.row(&format!("SET 'parallelism.default' = '3'; {COUNT}")).await;
    client.awaits("SELECT rows_in FROM sys.jobs", &["4"]).await;
    let path = client.row(&format!("STOP JOB '{job}' WITH SAVEPOINT WITH DRAIN")).await;
    assert_eq!(client.row("SELECT state, savepoint FROM sys.jobs").await, format!("CANCELED|{path}"));
    assert_eq!(client.sorted("SELECT * FROM counts").await, ["0|2", "1|2"]);
    assert!(files(&old.data_dir().join("checkpoints")).is_empty());

    let mut new = Server::start();
    let client = new.connect().await;
    client.run(&crate::restarts::tables(&kafka)).await;
    let wider = format!("(k INT PRIMARY KEY NOT ENFORCED, n BIGINT, twice BIGINT) WITH ({})", kafka.upsert("counts"));
    client.run(&format!("CREATE TABLE wider {wider}; SET 'execution.savepoint.path' = '{path}'")).await;
    let error = client.error(&COUNT.replace("COUNT(*)", "SUM(id)")).await;
    assert!(error.message().contains("Aggregate: count") && error.message().contains("Aggregate: sum"), "{error}");
    assert!(client.error("INSERT INTO copies SELECT * FROM t").await.message().contains("which the query lacks"));

    client.run("SET 'parallelism.default' = '2'").await;
    client.run("INSERT INTO wider SELECT MOD(x.id, 2), COUNT(*), 2 * COUNT(*) FROM t AS x WHERE id <> 5 GROUP BY MOD(x.id, 2)").await;
    drop(old);
    new.restart();
    kafka.send("in", ids(4..7));
    new.connect().await.awaits("SELECT * FROM wider", &["0|4|8", "1|2|NULL"]).await;
}

#[tokio::test]
async fn a_missing_savepoint_is_named() {
    let server = Server::start();
    let (_kafka, client) = set_up(&server).await;
    let path = server.data_dir().join("nothing");
    let error = client.error(&format!("SET 'execution.state-recovery.path' = '{}'; {COUNT}", path.display())).await;
    assert!(error.message().starts_with("there is no savepoint at"), "{error}");
    assert!(client.rows("SHOW JOBS").await.is_empty() && files(&server.data_dir().join("checkpoints")).is_empty());
}

#[tokio::test]
async fn a_statement_set_is_one_job_whole_or_in_pieces() {
    let copy = "INSERT INTO copies SELECT * FROM t";
    let ways = [
        vec![format!("EXECUTE STATEMENT SET BEGIN {copy}; {COUNT}; END;")],
        vec![format!("EXECUTE STATEMENT SET BEGIN {copy};"), format!("{COUNT};"), "END;".to_owned()],
        vec!["BEGIN STATEMENT SET;".to_owned(), format!("{copy};"), format!("{COUNT};"), "END;".to_owned()],
    ];
    for pieces in ways {
        let mut server = Server::start();
        let (_kafka, client) = set_up(&server).await;
        for piece in pieces {
            client.run(&piece).await;
        }
        server.restart();
        let client = server.connect().await;
        client.awaits("SELECT name, state FROM sys.jobs", &["insert-into_copies,counts|RUNNING"]).await;
        client.awaits("SELECT COUNT(*) FROM copies UNION ALL SELECT n FROM counts", &["2", "2", "4"]).await;
    }
}

#[tokio::test]
async fn a_set_with_a_failed_piece_runs_none_of_them() {
    let server = Server::start();
    let (_kafka, client) = set_up(&server).await;
    for first in ["INSERT INTO nowhere VALUES (1);", "INSERT INTO copies SELEKT 1;"] {
        client.error(&format!("EXECUTE STATEMENT SET BEGIN {first}")).await;
        client.error(COUNT).await;
        client.error("END").await;
        assert!(client.rows("SHOW JOBS").await.is_empty());
    }
}

#[tokio::test]
async fn a_statement_that_is_added_starts_afresh_beside_the_old() {
    let server = Server::start();
    let (kafka, client) = set_up(&server).await;
    let job = client.row(COUNT).await;
    client.awaits("SELECT rows_in FROM sys.jobs", &["4"]).await;
    // A savepoint that cannot be written costs nothing, even after a drain.
    let savepoints = server.data_dir().join("savepoints");
    std::fs::remove_dir(&savepoints).and_then(|()| std::fs::write(&savepoints, "")).unwrap();
    client.error(&format!("STOP JOB '{job}' WITH SAVEPOINT WITH DRAIN")).await;
    std::fs::remove_file(&savepoints).unwrap();
    let path = client.row(&format!("STOP JOB '{job}' WITH SAVEPOINT")).await;

    client.run(&format!("SET 'execution.savepoint.path' = '{path}'")).await;
    client.run(&format!("BEGIN STATEMENT SET; INSERT INTO copies SELECT * FROM t; {COUNT}; END")).await;
    kafka.send("in", ids(4..5));
    client.awaits("SELECT COUNT(*) FROM copies UNION ALL SELECT n FROM counts", &["2", "3", "5"]).await;
}

#[tokio::test]
async fn a_filter_on_a_changelog_may_not_change_under_state() {
    let server = Server::start();
    let (_kafka, client) = set_up(&server).await;
    let query = |least| {
        format!("INSERT INTO counts SELECT 9, SUM(n) FROM (SELECT COUNT(*) AS n FROM t GROUP BY id) WHERE n > {least}")
    };
    let job = client.row(&query(0)).await;
    let path = client.row(&format!("STOP JOB '{job}' WITH SAVEPOINT")).await;
    let error = client.error(&format!("SET 'execution.savepoint.path' = '{path}'; {}", query(1))).await;
    assert!(error.message().contains("after Filter"), "{error}");
}
