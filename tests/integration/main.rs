//! Tests that start the real server and use it as a client does. They are one binary, so that they are linked once.

mod avro;
mod bad_input;
mod commands;
mod conformance;
mod datagen;
mod ddl;
mod failures;
mod faults;
mod files;
mod functions;
mod jdbc;
mod jobs;
mod kafka_security;
mod postgres;
mod postgres_functions;
mod protocol;
mod restarts;
mod s3;
mod savepoints;
mod security;
mod sources;
mod stored_formats;
mod support;
mod time;
mod upserts;
mod views;
