//! The rows that both servers hold, under the name `orders`.

use std::pin::pin;

use bytes::Bytes;
use chrono::DateTime;
use futures::SinkExt;

use crate::support::{Kafka, Message};
use crate::{Ports, Result, Topic, connect};

const COLUMNS: &str =
    "id BIGINT, shop INT, region VARCHAR(20), quantity INT, price DECIMAL(10, 2), placed TIMESTAMP(3)";
const REGIONS: [&str; 8] = ["north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west"];

/// The values of an order, as text.
fn order(id: u64) -> [String; 6] {
    let mut rng = fastrand::Rng::with_seed(id);
    let placed = DateTime::from_timestamp_millis(1_700_000_000_000 + rng.i64(0..30_000_000_000)).unwrap_or_default();
    [
        id.to_string(),
        rng.u32(..1000).to_string(),
        REGIONS[rng.usize(..REGIONS.len())].to_owned(),
        rng.u32(1..20).to_string(),
        format!("{}.{:02}", rng.u32(..2000), rng.u32(..100)),
        placed.format("%Y-%m-%d %H:%M:%S%.3f").to_string(),
    ]
}

fn message(id: u64) -> Message {
    let partition = (id % Topic::PARTITIONS as u64) as i32;
    let [id, shop, region, quantity, price, placed] = order(id);
    let json = format!(
        r#"{{"id":{id},"shop":{shop},"region":"{region}","quantity":{quantity},"price":{price},"placed":"{placed}"}}"#
    );
    Message { partition, ..json.into() }
}

/// The ids count from 1. The view's job runs on, over a topic that has gone quiet.
pub async fn load([rillway, postgres]: Ports, rows: u64) -> Result<Topic> {
    eprintln!("loading {rows} rows");
    let (topic, client) = (Topic::new(), connect(rillway).await?);
    Kafka::shared().send(&topic.0, (1..=rows).map(message));
    let script = format!(
        "CREATE TABLE order_events ({COLUMNS}) WITH ({});
         CREATE MATERIALIZED VIEW orders (PRIMARY KEY (id) NOT ENFORCED) AS SELECT * FROM order_events;
         SELECT COUNT(*) FROM orders",
        Kafka::shared().json(&topic.0)
    );
    client.batch_execute(&script).await?;

    let client = connect(postgres).await?;
    client.batch_execute(&format!("CREATE TABLE orders ({COLUMNS}, PRIMARY KEY (id))")).await?;
    let mut copy = pin!(client.copy_in::<_, Bytes>("COPY orders FROM STDIN").await?);
    for first in (1..=rows).step_by(1000) {
        let lines: String = (first..=rows.min(first + 999)).map(|id| order(id).join("\t") + "\n").collect();
        copy.send(lines.into()).await?;
    }
    copy.finish().await?;
    client.batch_execute("VACUUM (FREEZE, ANALYZE) orders").await?;
    client.batch_execute("CHECKPOINT").await?;
    Ok(topic)
}
