//! Rillway with one more function, written in Rust. It has all the commands of the plain binary:
//!
//! ```sh
//! cargo run --example custom_function -- serve
//! psql -h 127.0.0.1 -p 5433 -U rillway -c "SELECT luhn_ok('4539 1488 0343 6467')"
//! ```

mod luhn;

/// Reading Kafka costs several times as much with the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    rillway::udf::register_function(luhn::function());
    rillway::cli::main()
}
