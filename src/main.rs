use std::process::ExitCode;

/// With its `override` feature it also replaces C's malloc. librdkafka allocates each message on one thread and frees
/// it on another, which is what the system's allocator is slowest at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    rillway::cli::main()
}
