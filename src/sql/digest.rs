//! Tells whether two `INSERT`s are the same.

use super::statement::Insert;

impl Insert {
    /// The same for statements that differ only in comments, layout and the quotes around names. Jobs store it.
    pub fn digest(&self) -> String {
        let columns: Vec<_> = self.columns.iter().map(ToString::to_string).collect();
        let text = format!("{} {:?} ({}) {}", self.table, self.options, columns.join(", "), self.query);
        format!("{:032x}", xxhash_rust::xxh3::xxh3_128(text.replace(['`', '"'], "").as_bytes()))
    }
}
