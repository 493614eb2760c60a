//! Checkpoints, and exactly-once delivery on top of them.
//!
//! A commit has these steps, and a crash may come between any two:
//!
//! 1. The output since the last checkpoint, and what has changed of the state, are stored in new files.
//! 2. A manifest names them, with the sources' offsets. From now on a restart begins here.
//! 3. The server checks that it still owns the job.
//! 4. The output is published in a transaction, with a marker that counts the chunks published so far.
//! 5. The offsets are committed to the consumer group, and files that no later manifest names are removed.
//!
//! Nothing is lost: output stays stored, and named by every manifest, until its marker is committed. A transaction that
//! fails or times out is simply made again.
//!
//! Nothing is doubled: only output that a manifest names is published, and no restart computes that again. Before a
//! publisher goes on after a restart or an error, it fences all earlier ones, which settles their last transaction,
//! and only then reads the marker.
//!
//! A server that was given up for dead may wake at any step. Its successor raised the job's generation before it looked
//! for a manifest. So either the successor saw the sleeper's manifest, or the sleeper fails step 3, and that manifest,
//! being of an older generation, is never the latest. Output from manifests that passed step 3 is the same for both,
//! and the marker lets only one of them publish each chunk.

mod coordinator;
mod fit;
mod folder;
mod manifest;
mod publish;
mod savepoint;
mod state;

pub use coordinator::Coordinator;
pub use folder::Folder;
pub use manifest::{Manifest, SourceState};
pub use savepoint::{read_savepoint, write_savepoint};
pub use state::{restore, view_contents};
