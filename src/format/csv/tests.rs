use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, StringArray};
use fastrand::Rng;
use rillway_udfs::Type;

use crate::format::testing::{Columns, LENIENT, Reader, changes, columns, encode, format, request};

const DIALECTS: [&[(&str, &str)]; 5] = [
    &[],
    &[("field-delimiter", r"\t"), ("allow-comments", "true")],
    &[("field-delimiter", "§"), ("quote-character", "'")],
    &[("escape-character", r"\"), ("trim-spaces", "true")],
    &[("field-delimiter", "-")],
];

fn table() -> Columns {
    columns(&[("a", Type::STRING), ("n", Type::Int), ("b", Type::STRING)])
}

fn random_text(random: &mut Rng, length: usize) -> String {
    let pieces = [",", "\"", "'", "\\", "\n", "\r", "\t", " ", "#", "§", "¢", "n", "1", "-", ";", "\u{feff}", "😀"];
    (0..random.usize(..length)).map(|_| pieces[random.usize(..pieces.len())]).collect()
}

#[test]
fn what_is_written_reads_back_the_same_as_messages_and_as_lines() {
    let random = &mut Rng::with_seed(1);
    for options in DIALECTS {
        let mut texts =
            || Arc::new(StringArray::from_iter_values((0..300).map(|_| random_text(random, 9)))) as ArrayRef;
        let rows =
            changes(&table(), vec![texts(), Arc::new(Int32Array::from_iter_values(-150..150)), texts()], 300, None);
        let format = format("csv", options).unwrap();
        let lines = encode(&*format, &table(), &rows).unwrap();
        let mut reader = Reader::new("csv", options, &request(&table()));
        assert_eq!(reader.read_all(&lines).finish().rows, rows.rows, "{options:?}");
        assert_eq!(reader.read_all(&[lines.join("\r\n")]).finish().rows, rows.rows, "{options:?}");
        for line in lines {
            let file = format!("{line}\nnext\n");
            assert_eq!(format.lines().unwrap().length(file.as_bytes(), false), Some(line.len()), "{line:?}");
        }
    }
}

#[test]
fn any_text_is_read_or_refused_whole() {
    let random = &mut Rng::with_seed(2);
    let nested = columns(&[("a", Type::array(Type::Int)), ("r", Type::Row(table())), ("b", Type::BYTES)]);
    for (options, columns) in DIALECTS.iter().flat_map(|options| [(options, table()), (options, nested.clone())]) {
        for lenient in [&[][..], LENIENT] {
            let mut reader = Reader::new("csv", &[options, lenient].concat(), &request(&columns));
            let mut rows = 0;
            for _ in 0..2000 {
                let outcome = reader.read(random_text(random, 14));
                assert!(outcome.is_ok() || lenient.is_empty());
                rows += outcome.unwrap_or(0);
            }
            assert_eq!(reader.finish().len(), rows);
        }
    }
}

#[test]
fn an_error_names_the_cause() {
    let mut reader = Reader::new("csv", &[], &request(&table()));
    let mut fault = |line: &str| {
        let error = reader.read(line).unwrap_err();
        format!("{}; {}", error.message, error.hint.as_deref().unwrap())
    };
    assert_eq!(
        fault("x;1;y"),
        "the CSV line x;1;y has 1 field, but the table has 3; \
         if ';' separates its fields, set 'value.csv.field-delimiter' = ';'"
    );
    assert_eq!(
        fault("x,1,y\nx,,y"),
        "cannot read '' as INT for column n; to read such fields as NULL, set 'value.csv.null-literal' = ''"
    );
    assert!(fault("x,1,\"y").starts_with("cannot read CSV: a quote is never closed"));
    assert_eq!(reader.rows(), [""; 0]);
}
