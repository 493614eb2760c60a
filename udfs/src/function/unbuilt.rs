//! Flink's built-in functions that are not built yet. A call of one is unsupported, not unknown.

const NAMES: &str = "
    PARSE_JSON TRY_PARSE_JSON GROUP_ID

    BITMAP_AND BITMAP_ANDNOT BITMAP_BUILD BITMAP_CARDINALITY BITMAP_FROM_BYTES BITMAP_OR BITMAP_TO_ARRAY
    BITMAP_TO_BYTES BITMAP_TO_STRING BITMAP_XOR

    CUME_DIST NTILE PERCENT_RANK
";

pub(super) fn contains(name: &str) -> bool {
    NAMES.split_whitespace().any(|unbuilt| unbuilt == name)
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_function_is_both_built_and_unbuilt() {
        assert_eq!(crate::function_names().into_iter().find(|name| super::contains(name)), None);
    }
}
