//! Writes the tables of `docs/functions.md` from the declarations.

use super::FAMILIES;

const MARK: &str = "<!-- The rest is written from the declarations: UPDATE_DOCS=1 cargo test reference -->\n";

fn tables() -> String {
    let mut out = String::new();
    for (heading, tables) in FAMILIES {
        out += &format!("\n## {heading}\n\n| Function | Gives |\n| --- | --- |\n");
        for row in tables.iter().flat_map(|table| table.chunk_by(|_, next| next.about.is_empty())) {
            assert!(!row[0].about.is_empty(), "{} has no description", row[0].name);
            let mut forms: Vec<_> = row.iter().map(|form| format!("`{form}`")).collect();
            forms.dedup();
            out += &format!("| {} | {} |\n", forms.join("<br>").replace('|', "\\|"), row[0].about);
        }
    }
    out
}

#[test]
fn the_reference_shows_every_declaration() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/functions.md");
    let page = std::fs::read_to_string(path).unwrap();
    let expected = [page.split_once(MARK).expect("the page has its mark").0, MARK, &tables()].concat();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(path, expected).unwrap();
    }
    assert!(page == expected, "docs/functions.md is out of date: run UPDATE_DOCS=1 cargo test reference");
}
