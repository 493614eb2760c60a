//! What operators remember.
//!
//! In memory, a key is arrow-row bytes that a [`KeyTable`] turns into a small number, its slot, and state is flat
//! vectors that slots index. Those bytes are not a stable format, so state leaves an operator only as Arrow columns,
//! which a [`Snapshot`] files by [key group](key_group).

mod codec;
mod columns;
pub mod key_group;
mod key_table;
mod snapshot;

pub use codec::RowCodec;
pub use columns::ColumnStore;
pub use key_table::KeyTable;
pub use snapshot::{Snapshot, StateBatch};
