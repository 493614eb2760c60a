//! Writes the tables of `docs/options.md` from the declarations.

use super::{datagen, filesystem, jdbc, kafka, options, print};
use crate::options::Row;

const MARK: &str = "<!-- The rest is written from the declarations: UPDATE_DOCS=1 cargo test reference -->\n";

fn section((heading, rows): (&str, Vec<Row>)) -> String {
    let keys = |row: &Row, between| Vec::from_iter(row.keys.iter().map(|key| format!("`{key}`"))).join(between);
    let (working, idle): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.takes.is_some());
    let mut out = format!("\n## {heading}\n\n| Option | Takes | Default | Meaning |\n| --- | --- | --- | --- |\n");
    for row in working {
        let takes = row.takes.as_deref().unwrap_or_default().trim_start_matches("one of ").replace('\'', "`");
        let default = row.default.map(|default| format!("`{default}`")).unwrap_or_default();
        out += &format!("| {} | {takes} | {default} | {} |\n", keys(row, "<br>"), row.about);
    }
    if !idle.is_empty() {
        out += "\n| Has no effect | Since |\n| --- | --- |\n";
    }
    idle.into_iter().fold(out, |out, row| out + &format!("| {} | {} |\n", keys(row, ", "), row.about))
}

#[test]
fn the_reference_lists_every_option() {
    let connectors = [
        ("Several connectors", options::reference()),
        ("kafka and upsert-kafka", kafka::reference()),
        ("TLS and SASL", kafka::security_reference()),
        ("filesystem", filesystem::reference()),
        ("jdbc", jdbc::reference()),
        ("datagen and faker", datagen::reference()),
        ("print", print::reference()),
    ];
    let tables: String = connectors.into_iter().chain(crate::format::reference()).map(section).collect();
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/options.md");
    let page = std::fs::read_to_string(path).unwrap();
    let expected = [page.split_once(MARK).expect("the page has its mark").0, MARK, &tables].concat();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(path, expected).unwrap();
    }
    assert!(page == expected, "docs/options.md is out of date: run UPDATE_DOCS=1 cargo test reference");
}
