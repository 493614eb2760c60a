use rillway_udfs::Type;

use super::ast::{SetExpr, TableFactor};
use super::*;

fn one(text: &str) -> Statement {
    let mut statements = parse(text).unwrap();
    assert_eq!(statements.len(), 1);
    statements.remove(0)
}

const TABLE: &str = "CREATE TEMPORARY TABLE IF NOT EXISTS `t` (
    id BIGINT NOT NULL COMMENT 'it''s; here', m MAP<STRING, MAP<STRING, INT>>, r ROW(a INT ARRAY, `b c` DEC(5, 1)),
    ts TIMESTAMP(3) WITH LOCAL TIME ZONE NULL METADATA FROM 'timestamp' VIRTUAL, twice AS id * 2,
    WATERMARK FOR ts AS ts - INTERVAL '4' SECOND, CONSTRAINT k PRIMARY KEY (id) NOT ENFORCED
) WITH ('connector' = 'kafka')";

#[test]
fn reads_every_part_of_a_table() {
    let Statement::CreateTable(Create { temporary: true, if_not_exists: true, definition, .. }) = one(TABLE) else {
        panic!("not a table");
    };
    let describe = |column: &ColumnDefinition| match &column.kind {
        ColumnKind::Physical(of) => format!("{of}"),
        ColumnKind::Metadata { of, key, is_virtual } => format!("{of} {key} {is_virtual}"),
        ColumnKind::Computed(expr) => expr.text.clone(),
    };
    let expected = [
        "BIGINT",
        "MAP<STRING, MAP<STRING, INT>>",
        "ROW<`a` ARRAY<INT>, `b c` DECIMAL(5, 1)>",
        "TIMESTAMP_LTZ(3) timestamp true",
        "id * 2",
    ];
    assert_eq!(definition.columns.iter().map(describe).collect::<Vec<_>>(), expected);
    assert_eq!(definition.primary_key[0].value, "id");
    assert_eq!(definition.options["connector"], "kafka");
}

#[test]
fn a_type_reads_back_from_its_text() {
    let row = Type::Row(vec![("a`b".to_owned(), Type::array(Type::Char(3))), ("select".to_owned(), Type::Time(3))]);
    let nested = Type::map(Type::BYTES, Type::array(row));
    assert_eq!(parse_type(&nested.to_string(), rillway_udfs::Dialect::Flink).unwrap(), nested);
}

#[test]
fn emit_changes_is_no_alias() {
    for text in ["SELECT a FROM t EMIT CHANGES", "SELECT 1 emit changes;", "SELECT a FROM t EMIT CHANGES LIMIT 3"] {
        assert!(matches!(one(text), Statement::Select(Select { emit_changes: true, .. })), "{text}");
    }
    assert!(matches!(one("SELECT emit changes FROM t"), Statement::Select(Select { emit_changes: false, .. })));
}

#[test]
fn a_hint_belongs_to_the_table_before_it() {
    let Statement::Insert(mut inserts) =
        one("INSERT INTO a /*+ OPTIONS('x' = '1') */ (c) SELECT * FROM b /*+ OPTIONS('y' = '2') */ AS s")
    else {
        panic!("not an INSERT");
    };
    let insert = inserts.remove(0);
    let SetExpr::Select(select) = *insert.query.body else { panic!("not a SELECT") };
    let TableFactor::Table { with_hints, .. } = &select.from[0].relation else { panic!("not a table") };
    assert_eq!(insert.options["x"], "1");
    assert_eq!(options_hint(with_hints).unwrap()["y"], "2");
    assert_eq!(parse("SELECT * FROM b AS s /*+ OPTIONS('y' = '2') */").unwrap_err().code, Code::Syntax);
}

#[test]
fn each_insert_of_a_set_keeps_its_own_text() {
    let texts = [
        "INSERT INTO a\r\nSELECT 'é;' FROM b /*+ OPTIONS('y' = '2') */",
        "insert into c VALUES (CASE WHEN TRUE THEN 1 END)",
    ];
    let start = format!("-- é\nEXECUTE STATEMENT SET BEGIN {};\t{}", texts[0], texts[1]);
    let (Statement::Insert(whole), Statement::BeginSet(open)) = (one(&format!("{start}; END;")), one(&start)) else {
        panic!("not sets")
    };
    for inserts in [whole, open] {
        assert_eq!(inserts.iter().map(|insert| insert.text.as_str()).collect::<Vec<_>>(), texts);
    }
}

#[test]
fn a_setting_may_be_bare() {
    let Statement::Set { key, value } = one("SET execution.runtime-mode=streaming") else { panic!("not a SET") };
    assert_eq!((key.as_str(), value.as_str()), ("execution.runtime-mode", "streaming"));
}

#[test]
fn an_error_has_its_place() {
    let error = parse("SELECT 1;\nCREATE TABLE t (a INTT)").unwrap_err();
    assert_eq!(error.message, "syntax error: expected a data type, found INTT");
    assert_eq!(error.place, Some(Place { line: 2, column: 19 }));
}

#[test]
fn depth_is_limited_in_every_form() {
    let many = |part: &str| part.repeat(20_000);
    let forms = [
        format!("SELECT {}1{}", many("("), many(")")),
        format!("SELECT 1{}", many(" + 1")),
        format!("SELECT {}true", many("NOT ")),
        format!("SELECT a{}", many("[1]")),
        format!("SELECT 1, 2{}", many(" UNION ALL SELECT 1, 2")),
        format!("SELECT 1{}", many(" + CASE WHEN true THEN 1 END")),
        format!("CREATE TABLE t (a {}INT{})", "ARRAY<".repeat(100), ">".repeat(100)),
        format!("CREATE TABLE t (a INT{})", " ARRAY".repeat(100)),
    ];
    for text in forms {
        assert_eq!(parse(&text).unwrap_err().code, Code::LimitExceeded, "{}", &text[..40]);
    }
    parse(&format!("SELECT a IN (1{}), CASE {}END", many(", 1"), many("WHEN a = 1 THEN 2 "))).unwrap();
}

#[test]
fn shuffled_words_never_panic() {
    let words: Vec<_> = TABLE.split(' ').chain("SELECT ( ) [ ] MAP CAST :: /*+ */ FETCH COPY SET".split(' ')).collect();
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let mut text = words[..rng.usize(..words.len())].to_vec();
        for _ in 0..rng.usize(1..4) {
            text.insert(rng.usize(..=text.len()), words[rng.usize(..words.len())]);
        }
        if let Err(error) = parse(&text.join(" ")) {
            assert_ne!(error.code, Code::Internal);
        }
    }
}
