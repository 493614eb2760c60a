//! The options of a `jdbc` table.

use std::time::Duration;

use crate::options::{choice, declare, idle, option};

declare! {
    /// `jdbc:postgresql://HOST:PORT/DATABASE`, with any of the parameters `user`, `password`, `currentSchema`,
    /// `ApplicationName`, `ssl`, `sslmode` and `sslrootcert`. With the last, a server's certificate is checked under any mode.
    URL: String = option("url");
    /// The database's table, as `name` or `schema.name`. Double quotes keep a part's letter case.
    TABLE_NAME: String = option("table-name");
    /// The database's user.
    USERNAME: String = option("username");
    /// It may be [a reference to a variable](security.md#secrets).
    PASSWORD: String = option("password");
    /// Whether a lookup join remembers rows. By default it does only if `lookup.cache.max-rows` is set.
    HAS_CACHE: bool = choice("lookup.cache", &[("NONE", false), ("PARTIAL", true)]);
    /// A full cache is emptied.
    CACHE_ROWS: i64 = option("lookup.partial-cache.max-rows").also(&[OLD_CACHE_ROWS]).or("1000000");
    /// For how long a row is remembered, by default for ever. It always counts from when the row was fetched.
    CACHE_TIME: Duration = option("lookup.partial-cache.expire-after-write")
        .also(&["lookup.cache.ttl", "lookup.partial-cache.expire-after-access"]);
    /// Whether to remember that a key has no row.
    CACHES_MISSES: bool =
        option("lookup.partial-cache.cache-missing-key").also(&["lookup.cache.caching-missing-key"]).or("true");
    /// the driver is built in
    DRIVER: () = idle(&["driver"]);
    /// rows are read and written a batch at a time, as they come
    BATCHING: () = idle(&[
        "scan.fetch-size",
        "scan.auto-commit",
        "sink.buffer-flush.max-rows",
        "sink.buffer-flush.interval",
        "lookup.async",
    ]);
    /// a job tries again for as long as the database is away
    RETRIES: () = idle(&["sink.max-retries", "lookup.max-retries", "connection.max-retry-timeout"]);
}

pub const OLD_CACHE_ROWS: &str = "lookup.cache.max-rows";
