//! Rillway runs Flink SQL over Kafka, and is reached as a Postgres database.
//!
//! ```text
//! cli → server → session → runtime → plan → catalog → connector → format
//!                                      └──→ operator → state
//! ```
//!
//! Imports point only to the right. `sql` (text to statements), `store` (files that last), `view` (the rows of
//! materialized views) and the other modules are under all of it, and the `rillway_udfs` crate has Flink's types and
//! functions. `docs/architecture.md` tells how they work.
//!
//! ```
//! use futures::TryStreamExt;
//! use rillway::session::{Engine, Outcome};
//! use rillway::settings::RuntimeMode;
//! use rillway::store::DataDir;
//!
//! # tokio::runtime::Runtime::new().unwrap().block_on(async {
//! let engine = Engine::open(DataDir::in_memory()).await?;
//! let mut session = engine.session(RuntimeMode::Automatic);
//! let statement = rillway::sql::parse("SELECT SUM(n) FROM (VALUES (1), (2)) AS t (n)")?.remove(0);
//! let Outcome::Rows(mut rows) = session.execute(statement).await? else { panic!("a query returns rows") };
//! assert_eq!(rows.batches.try_next().await?.map(|batch| batch.num_rows()), Some(1));
//! # Ok::<(), rillway::error::Error>(())
//! # }).unwrap();
//! ```
#![deny(unsafe_code)]

pub mod catalog;
pub mod change;
pub mod cli;
pub mod connector;
mod drill;
pub mod error;
pub mod format;
mod keystore;
pub mod operator;
pub mod options;
mod permits;
pub mod plan;
pub mod runtime;
pub mod server;
pub mod session;
pub mod settings;
pub mod sql;
pub mod state;
pub mod store;
mod unchanged;
pub mod view;

/// What it takes to write a function in Rust. `examples/custom_function` shows how.
pub mod udf {
    pub use arrow;
    pub use rillway_udfs::{Type, UserFunction};

    pub use crate::catalog::register_function;
}
