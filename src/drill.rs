//! Faults on request, so that tests can make the rare happen. Only a debug build has them.
//!
//! `RILLWAY_DRILL=STEP:N` ends the process, as a crash would, when it passes that step of a commit for the Nth time.
//! `RILLWAY_DRILL=restore` moves every bounded streaming query to another parallelism, halfway through its input.

use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

fn requested() -> &'static str {
    static DRILL: LazyLock<String> = LazyLock::new(|| std::env::var("RILLWAY_DRILL").unwrap_or_default());
    if cfg!(debug_assertions) { &DRILL } else { "" }
}

pub fn step(name: &str) {
    static PASSES: AtomicUsize = AtomicUsize::new(0);
    if let Some((step, passes)) = requested().split_once(':')
        && step == name
        && passes.parse() == Ok(PASSES.fetch_add(1, SeqCst) + 1)
    {
        std::process::exit(137);
    }
}

pub fn restores_halfway() -> bool {
    requested() == "restore"
}
