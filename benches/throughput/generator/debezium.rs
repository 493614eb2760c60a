//! A MySQL table's changes, as Debezium writes them.

use fastrand::Rng;

use super::clock::ORIGIN_EPOCH_MS;
use super::{Messages, routed};

/// The Kafka Connect schema that Debezium repeats in every message.
fn schema() -> String {
    let fields = |list: &[(&str, &str, bool)]| {
        let one = |&(name, kind, optional)| format!(r#"{{"type":"{kind}","optional":{optional},"field":"{name}"}}"#);
        list.iter().map(one).collect::<Vec<_>>().join(",")
    };
    let row = fields(&[
        ("trigger_id", "int64", false),
        ("trigger_source", "string", true),
        ("modify_time", "int64", false),
        ("enc_type", "int16", true),
    ]);
    let source = fields(&[
        ("version", "string", false),
        ("connector", "string", false),
        ("name", "string", false),
        ("ts_ms", "int64", false),
        ("snapshot", "string", true),
        ("db", "string", false),
        ("table", "string", true),
        ("server_id", "int64", false),
        ("gtid", "string", true),
        ("file", "string", false),
        ("pos", "int64", false),
        ("row", "int32", false),
        ("thread", "int64", true),
        ("query", "string", true),
    ]);
    let [before, after] = ["before", "after"].map(|side| {
        format!(
            r#"{{"type":"struct","fields":[{row}],"optional":true,"name":"dev.jobs.triggers.Value","field":"{side}"}}"#
        )
    });
    let rest = fields(&[("op", "string", false), ("ts_ms", "int64", true)]);
    format!(
        r#"{{"type":"struct","fields":[{before},{after},{{"type":"struct","fields":[{source}],"optional":false,"name":"io.debezium.connector.mysql.Source","field":"source"}},{rest}],"optional":false,"name":"dev.jobs.triggers.Envelope"}}"#
    )
}

/// 40% inserts, 50% updates, 10% deletes, partitioned by primary key.
pub fn changes(count: u64, seed: u64) -> Messages {
    let mut rng = Rng::with_seed(seed);
    let schema = schema();
    let mut live: Vec<(u64, String)> = Vec::new();
    Box::new((0..count).map(move |n| {
        let time = ORIGIN_EPOCH_MS + n;
        let dice = if live.is_empty() { 0 } else { rng.u8(..10) };
        let (op, (id, before)) = match dice {
            0..4 => ('c', (n, "null".to_owned())),
            4..9 => ('u', live.swap_remove(rng.usize(..live.len()))),
            _ => ('d', live.swap_remove(rng.usize(..live.len()))),
        };
        let mut after = "null".to_owned();
        if op != 'd' {
            let (source, encoding) = (rng.u32(..1000), rng.u8(1..=2));
            after = format!(
                r#"{{"trigger_id":{id},"trigger_source":"scheduler-{source}","modify_time":{time},"enc_type":{encoding}}}"#
            );
            live.push((id, after.clone()));
        }
        routed(id, format!(
            r#"{{"schema":{schema},"payload":{{"before":{before},"after":{after},"source":{{"version":"2.7.0.Final","connector":"mysql","name":"dev","ts_ms":{time},"snapshot":"false","db":"jobs","table":"triggers","server_id":1,"gtid":null,"file":"mysql-bin.000003","pos":{},"row":0,"thread":7,"query":null}},"op":"{op}","ts_ms":{time}}}}}"#,
            4 + n * 320,
        ))
    }))
}
