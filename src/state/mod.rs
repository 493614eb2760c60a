//! What operators remember.
//!
//! In memory, a key is arrow-row bytes that a [`KeyTable`] turns into a small number, its slot, and state is flat
//! vectors that slots index. Those bytes are not a stable format, so state leaves an operator only as Arrow columns,
//! in [`Record`]s. A key's [group](key_group) decides which worker holds it.

mod codec;
mod columns;
pub mod key_group;
mod key_table;
mod record;
mod time;
mod time_buffer;

pub use codec::RowCodec;
pub use columns::ColumnStore;
pub use key_table::KeyTable;
pub use record::{Record, StateBatch, read_batch, write_batch};
pub use time::{Clock, END, FURTHEST, START, Time, Timeline, Timers, checked_millis, millis, raw_millis};
pub use time_buffer::TimeBuffer;
