//! Whole queries, timed from sending one to its last row.

use std::pin::pin;
use std::time::Instant;

use futures::TryStreamExt;
use tokio_postgres::types::{FromSql, Type};
use tokio_postgres::{Client, SimpleQueryMessage};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{Args, Ports, Result, connect, print_titles};

pub const BY_REGION: &str = "SELECT region, COUNT(*), SUM(quantity), SUM(price) FROM orders GROUP BY region";
const BY_SHOP: &str = "SELECT shop, COUNT(*), SUM(quantity), MAX(price) FROM orders GROUP BY shop";
const ALL: &str = "SELECT * FROM orders";

const QUERIES: [(&str, &str, Form); 4] = [
    ("Every row, as text", ALL, Form::Text),
    ("Every row, in binary", ALL, Form::Binary),
    ("GROUP BY, 8 groups", BY_REGION, Form::Text),
    ("GROUP BY, 1,000 groups", BY_SHOP, Form::Text),
];

#[derive(Clone, Copy)]
pub enum Form {
    /// By the simple protocol.
    Text,
    /// By the extended protocol.
    Binary,
}

/// What tells two results apart, whatever the order of their rows.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct Answer {
    pub rows: u64,
    checksum: u64,
}

/// A value as it came.
struct Raw<'a>(&'a [u8]);

impl<'a> FromSql<'a> for Raw<'a> {
    fn from_sql(of: &Type, mut bytes: &'a [u8]) -> Result<Self> {
        // A numeric starts with how many groups of digits it has, and the last of those may be needless zeros.
        if *of == Type::NUMERIC {
            bytes = &bytes[2..];
            while bytes.len() > 6 && bytes.ends_with(&[0, 0]) {
                bytes = &bytes[..bytes.len() - 2];
            }
        }
        Ok(Raw(bytes))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

impl Answer {
    fn add<'a>(&mut self, values: impl Iterator<Item = Option<&'a [u8]>>) {
        let hash = values.fold(0, |hash, value| value.map_or(!hash, |bytes| xxh3_64_with_seed(bytes, hash)));
        (self.rows, self.checksum) = (self.rows + 1, self.checksum.wrapping_add(hash));
    }

    /// Unless it `looks` at the values, it only counts the rows. In binary, `key` is the parameter, if there is one.
    pub async fn of(client: &Client, sql: &str, form: Form, key: Option<i64>, looks: bool) -> Result<Answer> {
        let (mut answer, width) = (Answer::default(), |columns: usize| if looks { 0..columns } else { 0..0 });
        match form {
            Form::Text => {
                let mut messages = pin!(client.simple_query_raw(sql).await?);
                while let Some(message) = messages.try_next().await? {
                    if let SimpleQueryMessage::Row(row) = message {
                        answer.add(width(row.len()).map(|at| row.get(at).map(str::as_bytes)));
                    }
                }
            }
            Form::Binary => {
                let mut rows = pin!(client.query_raw(sql, key).await?);
                while let Some(row) = rows.try_next().await? {
                    answer.add(width(row.len()).map(|at| row.get::<_, Option<Raw>>(at).map(|raw| raw.0)));
                }
            }
        }
        Ok(answer)
    }

    /// The answer, which both servers must give.
    pub async fn agreed(clients: &[Client; 2], sql: &str, form: Form, key: Option<i64>) -> Result<Answer> {
        let ours = Answer::of(&clients[0], sql, form, key, true).await?;
        let theirs = Answer::of(&clients[1], sql, form, key, true).await?;
        if ours == theirs {
            Ok(ours)
        } else {
            Err(format!("{sql} gives {ours:?}, and {theirs:?} on PostgreSQL").into())
        }
    }
}

pub async fn run(ports: Ports, args: &Args) -> Result {
    let clients = [connect(ports[0]).await?, connect(ports[1]).await?];
    print_titles(&["Query", "Rillway", "PostgreSQL", "Ratio"]);
    for (name, sql, form) in QUERIES {
        let (expected, mut times) = (Answer::agreed(&clients, sql, form, None).await?, [Vec::new(), Vec::new()]);
        for (client, side) in (0..args.runs).flat_map(|_| clients.iter().zip(0..)) {
            let start = Instant::now();
            let rows = Answer::of(client, sql, form, None, false).await?.rows;
            times[side].push(start.elapsed());
            if rows != expected.rows {
                return Err(format!("{sql} gave {rows} rows, and {} before", expected.rows).into());
            }
        }
        let [ours, theirs] = times.map(|mut times| {
            times.sort();
            times[times.len() / 2].as_secs_f64() * 1e3
        });
        println!("| {name} | {ours:.1} ms | {theirs:.1} ms | {:.2} |", theirs / ours);
    }
    Ok(())
}
