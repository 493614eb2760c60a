//! Tests that start the real server and use it as a client does. They are one binary, so that they are linked once.

mod bad_input;
mod commands;
mod conformance;
mod jobs;
mod protocol;
mod sources;
mod support;
