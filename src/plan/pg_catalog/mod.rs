//! `pg_catalog` and `information_schema`.

#[derive(Debug, Default)]
pub struct Scope {}
