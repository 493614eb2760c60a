//! `rillway demo`: the server, with sample pipelines over an in-process Kafka.

mod feed;

pub use feed::Feed;

use super::{printer, script};
use crate::catalog::users::OWNER;
use crate::error::Result;
use crate::server::Server;
use crate::session::Engine;
use crate::settings::RuntimeMode;
use crate::sql;

const PIPELINES: &str = include_str!("pipelines.sql");

const FIRST_RESULTS: [&str; 4] = [
    "SELECT `user`['city'] AS city, `event`, `action` FROM viewers_nested LIMIT 3 EMIT CHANGES",
    "SELECT * FROM customer_bytes ORDER BY customer",
    "SELECT * FROM rides_seen LIMIT 3 EMIT CHANGES",
    "SELECT status, COUNT(*) AS orders, SUM(total) AS total FROM orders GROUP BY status ORDER BY status",
];

pub async fn run(server: Server, engine: &Engine, feed: &Feed) -> Result<()> {
    let mut session = engine.session(RuntimeMode::Automatic);
    for statement in sql::parse(&PIPELINES.replace("${brokers}", &feed.brokers))? {
        session.execute(statement).await?;
    }
    // Waits for the join's first result, so that the table below is not empty.
    if let Some(wait) = sql::parse("SELECT * FROM customer_bytes EMIT CHANGES")?.pop()
        && let crate::session::Outcome::Rows(mut changes) = session.execute(wait).await?
    {
        futures::TryStreamExt::try_next(&mut changes.batches).await?;
    }
    printer::line("")?;
    for query in FIRST_RESULTS {
        printer::line(&format!("{query};"))?;
        script::execute(sql::parse(query)?.remove(0), &mut session).await?;
    }
    let (host, port) = (server.address.ip(), server.address.port());
    printer::line(&format!(
        "Events keep coming, and three jobs keep running, until you press Ctrl-C. In another terminal:

    psql -h {host} -p {port} -U {OWNER}

    SHOW TABLES;
    SHOW JOBS;
    COPY (SELECT city, COUNT(*) FROM viewers GROUP BY city EMIT CHANGES) TO STDOUT;
"
    ))?;
    server.serve().await
}
