//! PostgreSQL's settings: those that drivers and BI tools set or ask for.

use super::value::Kind::{self, *};

pub struct Variable {
    /// As PostgreSQL spells it.
    pub name: &'static str,
    pub default: &'static str,
    pub kind: Kind,
    pub about: &'static str,
}

const fn variable(name: &'static str, default: &'static str, kind: Kind, about: &'static str) -> Variable {
    Variable { name, default, kind, about }
}

pub const TIME_ZONE: &str = "TimeZone";
pub const ISOLATION: &str = "transaction_isolation";
pub const READ_ONLY: &str = "transaction_read_only";
pub const DEFERRABLE: &str = "transaction_deferrable";

/// Each lasts to the end of its transaction, and starts as the setting whose name has `default_` before it.
pub const OF_TRANSACTION: [&str; 3] = [ISOLATION, READ_ONLY, DEFERRABLE];

/// The client is told of these as it logs in, and whenever they change.
pub const REPORTED: [&str; 13] = [
    "application_name",
    "client_encoding",
    "DateStyle",
    "default_transaction_read_only",
    "in_hot_standby",
    "integer_datetimes",
    "IntervalStyle",
    "is_superuser",
    "server_encoding",
    "server_version",
    "session_authorization",
    "standard_conforming_strings",
    TIME_ZONE,
];

/// Clients choose features by the number, and psql warns of one that is above its own.
const VERSION: &str = concat!("15.0 (Rillway ", env!("CARGO_PKG_VERSION"), ")");

const LEVELS: Kind = Choice(&["read committed", "read uncommitted", "repeatable read", "serializable"]);
const MESSAGES: Kind = Choice(&["debug5", "debug4", "debug3", "debug2", "debug1", "log", "notice", "warning", "error"]);
const LOCALES: Kind = Only(&["C", "POSIX", "C.UTF-8"]);
const TUNING: &str = "Has no effect: it tunes PostgreSQL.";

pub static VARIABLES: &[Variable] = &[
    variable("application_name", "", Label, "What the client calls itself."),
    variable("array_nulls", "on", Only(&["on"]), "Whether NULL in an array's text is a null."),
    variable("backslash_quote", "safe_encoding", Only(&["safe_encoding", "on"]), "Whether E'\\'' is a quote."),
    variable("block_size", "8192", Fact, "PostgreSQL's page size, by which clients size their buffers."),
    variable("bytea_output", "hex", Only(&["hex"]), "How bytes are printed."),
    variable("check_function_bodies", "on", Flag, TUNING),
    variable("client_encoding", "UTF8", Encoding, "The encoding of the client's text."),
    variable("client_min_messages", "notice", MESSAGES, "The least severe messages that the client is sent."),
    variable("cursor_tuple_fraction", "0.1", Label, TUNING),
    variable("DateStyle", "ISO, MDY", DateStyle, "How dates are printed and read."),
    variable("default_table_access_method", "heap", Label, TUNING),
    variable("default_tablespace", "", Label, TUNING),
    variable("default_transaction_deferrable", "off", Flag, TUNING),
    variable("default_transaction_isolation", "read committed", LEVELS, "The level that a transaction starts with."),
    variable("default_transaction_read_only", "off", Flag, "Whether a transaction starts as read-only."),
    variable("enable_hashagg", "on", Flag, TUNING),
    variable("enable_hashjoin", "on", Flag, TUNING),
    variable("enable_indexscan", "on", Flag, TUNING),
    variable("enable_mergejoin", "on", Flag, TUNING),
    variable("enable_nestloop", "on", Flag, TUNING),
    variable("enable_seqscan", "on", Flag, TUNING),
    variable("escape_string_warning", "on", Flag, TUNING),
    variable("extra_float_digits", "1", FloatDigits, "Above 0, a float has the fewest digits that read back the same."),
    variable("geqo", "on", Flag, TUNING),
    variable("idle_in_transaction_session_timeout", "0", Timeout, "How long a client may idle in a transaction."),
    variable("idle_session_timeout", "0", Timeout, "How long a client may idle outside a transaction."),
    variable("in_hot_standby", "off", Fact, "Whether the server is a replica."),
    variable("integer_datetimes", "on", Fact, "Whether binary timestamps are integers."),
    variable("IntervalStyle", "postgres", Only(&["postgres"]), "How intervals are printed."),
    variable("is_superuser", "on", Fact, "Whether the user may do more than read."),
    variable("jit", "off", Flag, TUNING),
    variable("lc_collate", "C", Fact, "How text is ordered."),
    variable("lc_ctype", "C.UTF-8", Fact, "Which characters are letters."),
    variable("lc_messages", "C", Label, "Has no effect: messages are in English."),
    variable("lc_monetary", "C", LOCALES, "How amounts of money are printed."),
    variable("lc_numeric", "C", LOCALES, "How numbers are printed."),
    variable("lc_time", "C", LOCALES, "The language of the names of days and months."),
    variable("lock_timeout", "0", Timeout, "Has no effect: no statement waits for a lock."),
    variable("max_connections", "0", Fact, "How many clients may be logged in at once."),
    variable("max_function_args", "100", Fact, "PostgreSQL's limit, by which clients size their buffers."),
    variable("max_identifier_length", "63", Fact, "PostgreSQL's limit. Longer names are kept whole."),
    variable("max_index_keys", "32", Fact, "PostgreSQL's limit, by which clients size their buffers."),
    variable("max_parallel_workers_per_gather", "2", Label, TUNING),
    variable("max_prepared_transactions", "0", Fact, "There is no two-phase commit."),
    variable("password_encryption", "scram-sha-256", Only(&["scram-sha-256"]), "How passwords are stored."),
    variable("plan_cache_mode", "auto", Choice(&["auto", "force_generic_plan", "force_custom_plan"]), TUNING),
    variable("quote_all_identifiers", "off", Only(&["off"]), "Whether the catalog quotes every name."),
    variable("random_page_cost", "4", Label, TUNING),
    variable("role", "none", User, "The role that the user has taken on."),
    variable("row_security", "on", Flag, TUNING),
    variable("search_path", "\"$user\", public", Text, "Has no effect: pg_catalog and public are always searched."),
    variable("server_encoding", "UTF8", Fact, "The encoding of the server's text."),
    variable("server_version", VERSION, Fact, "The release of PostgreSQL that the server behaves as."),
    variable("server_version_num", "150000", Fact, "The same, as a number."),
    variable("session_authorization", "", User, "The user who logged in."),
    variable("ssl", "off", Fact, "Whether the server has a certificate."),
    variable("standard_conforming_strings", "on", Only(&["on"]), "Whether a backslash in '...' is a plain character."),
    variable("statement_timeout", "0", Timeout, "How long a statement may run."),
    variable("synchronize_seqscans", "on", Flag, TUNING),
    variable("synchronous_commit", "on", Label, TUNING),
    variable(TIME_ZONE, "UTC", Zone, "The session's time zone, which is also table.local-time-zone."),
    variable(DEFERRABLE, "off", Flag, TUNING),
    variable(ISOLATION, "read committed", LEVELS, "At any level, each statement reads the data as of its own start."),
    variable(READ_ONLY, "off", Flag, "Whether the transaction refuses to change anything."),
    variable("work_mem", "4MB", Label, "Has no effect: the server's --query-memory is the limit."),
    variable("xmloption", "content", Choice(&["content", "document"]), TUNING),
];

pub fn find(name: &str) -> Option<&'static Variable> {
    VARIABLES.iter().find(|variable| variable.name.eq_ignore_ascii_case(name))
}
