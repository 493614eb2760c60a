//! The options of the Avro formats.

use crate::options::{choice, declare, idle, option};

declare! {
    /// The schema that a sink writes, and that `avro` reads. By default it is derived as Flink derives it. A table with
    /// NOT NULL inside a type needs it for those.
    SCHEMA: String = option("schema").also(&["schema-registry.schema"]);
    /// `false` derives `local-timestamp-*` for a TIMESTAMP.
    LEGACY_TIMESTAMPS: bool = option("timestamp_mapping.legacy").or("true");
    /// Only for `avro`. Its JSON encoding is not supported yet.
    IS_JSON: bool = choice("encoding", &[("binary", false), ("json", true)]).or("binary");
    /// The schema registry's address. Several, with commas between, are tried in turn. This and the rest are for the two
    /// formats that have a registry.
    URL: String = option("url").also(&["schema-registry.url"]);
    /// Where a sink registers its schema: by default `TOPIC-key` or `TOPIC-value`.
    SUBJECT: String = option("subject").also(&["schema-registry.subject"]);
    /// `user:password`, or [a reference to a variable](security.md#secrets).
    LOGIN: String = option("basic-auth.user-info");
    /// A login is taken from either place.
    LOGIN_SOURCE: () = choice("basic-auth.credentials-source", &[("USER_INFO", ()), ("URL", ())]);
    /// A token, or such a reference.
    TOKEN: String = option("bearer-auth.token");
    /// No token is fetched from elsewhere.
    TOKEN_SOURCE: () = choice("bearer-auth.credentials-source", &[("STATIC_TOKEN", ())]);
    /// it compresses only files
    CODEC: () = idle(&["codec"]);
}
