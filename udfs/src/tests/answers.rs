//! Flink's answers, but that overflow is an error. Backticks keep the parser from reading a name as special syntax.

use super::harness::Table;

fn numbers() -> Table {
    Table::new(&[
        ("i", "ARRAY[3, -7, NULL]"),
        ("z", "ARRAY[0, 1, NULL]"),
        ("b", "ARRAY[9223372036854775807, 5000000000, NULL]"),
        ("f", "ARRAY[CAST(1.1 AS FLOAT), -1, NULL]"),
        ("d", "ARRAY[CAST('NaN' AS DOUBLE), -0e0, NULL]"),
        ("m", "ARRAY[CAST(12.35 AS DECIMAL(10, 2)), -0.05, NULL]"),
        ("w", "ARRAY[CAST(1.123456789012345678 AS DECIMAL(38, 18)), -2.0000005, NULL]"),
    ])
}

#[test]
fn literals() {
    let lines = "
        2147483648 => BIGINT: 2147483648
        0.001 => DECIMAL(4, 3): 0.001
        .5 => DECIMAL(1, 1): 0.5
        1e999 => error: overflow
        1.0 / 3 => DECIMAL(13, 12): 0.333333333333
        TIME '01:02:03.45' => TIME(2): 01:02:03.45
        TIMESTAMP '2024-02-29 01:02:03.1' => TIMESTAMP(1): 2024-02-29 01:02:03.1
        DATE '2023-02-29' => error: not a valid DATE
        TIMESTAMP '2024-01-01 25:00:00' => error: not a valid TIMESTAMP
        INTERVAL '-1 02:03:04.5' DAY TO SECOND => INTERVAL DAY TO SECOND: -1 02:03:04.500
        INTERVAL '1-2' YEAR TO MONTH => INTERVAL YEAR TO MONTH: +1-02
        INTERVAL '1 day 2 hours' => INTERVAL DAY TO SECOND: +1 02:00:00.000
        INTERVAL '1:60' HOUR TO MINUTE => error: not a valid INTERVAL HOUR TO MINUTE
        LOCALTIMESTAMP => TIMESTAMP(3): 1969-12-31 19:00:00.000";
    Table::new(&[]).check(lines);
}

#[test]
fn arithmetic() {
    let lines = "
        i / 2 => INT: 1 | -3 | NULL
        b % 10 => INT: 7 | 0 | NULL
        b + 1 => error: overflow: 9223372036854775807 + 1 does not fit BIGINT
        b * 0.908 => DECIMAL(24, 3): 8374821809464136432.756 | 4540000000.000 | NULL
        i / z => error: division by zero
        i + NULL => INT: NULL | NULL | NULL
        i + 'a' => error: cannot apply + to (INT, STRING)
        i + f => FLOAT: 4.1 | -8.0 | NULL
        f * 1.5 => DOUBLE: 1.6500000357627869 | -1.5 | NULL
        m - i => DECIMAL(13, 2): 9.35 | 6.95 | NULL
        m / i => DECIMAL(21, 13): 4.1166666666667 | 0.0071428571429 | NULL
        MOD(m, 0.4) => DECIMAL(3, 2): 0.35 | -0.05 | NULL
        w + w => DECIMAL(38, 17): 2.24691357802469136 | -4.00000100000000000 | NULL
        w * w => DECIMAL(38, 6): 1.262155 | 4.000002 | NULL
        w / m => DECIMAL(38, 16): 0.0909681610536312 | 40.0000100000000000 | NULL
        ABS(-2147483647 - 1) => error: overflow";
    numbers().check(lines);
}

#[test]
fn comparisons_and_choices() {
    let lines = "
        d = d => BOOLEAN: FALSE | TRUE | NULL
        d >= 0 => BOOLEAN: FALSE | TRUE | NULL
        d = z * 0e0 => BOOLEAN: FALSE | TRUE | NULL
        w > CAST(z + 1 AS DECIMAL(38, 0)) => BOOLEAN: TRUE | FALSE | NULL
        i NOT IN ('3', NULL) => BOOLEAN: FALSE | NULL | NULL
        i BETWEEN '-1' AND 3.5 => BOOLEAN: TRUE | FALSE | NULL
        (i, z) IN ((3, 0), (-7, NULL)) => BOOLEAN: TRUE | NULL | NULL
        z <> 0 AND i / z < 0 => BOOLEAN: FALSE | TRUE | NULL
        IF(z = 0, -1, i / z) => INT: -1 | -7 | NULL
        IF(z = 5, 1 / 0, i) => INT: 3 | -7 | NULL
        COALESCE(i, i / z, 0.5) => DECIMAL(11, 1): 3.0 | -7.0 | 0.5
        COALESCE(NULL, m, 0) => DECIMAL(12, 2): 12.35 | -0.05 | 0.00
        NULLIF(m, -0.05) => DECIMAL(10, 2): 12.35 | NULL | NULL
        CASE i WHEN 3 THEN TIME '01:02:03' END => TIME(0): 01:02:03 | NULL | NULL
        CASE WHEN i > 0 THEN NULL END => NULL: NULL | NULL | NULL
        CASE WHEN i > 0 THEN i ELSE 'a' END => error: INT and STRING";
    numbers().check(lines);
}

#[test]
fn casts() {
    let lines = "
        CAST(b AS INT) => INT: -1 | 705032704 | NULL
        CAST(m AS INT) => INT: 12 | 0 | NULL
        CAST(w AS DOUBLE) => DOUBLE: 1.1234567890123457 | -2.0000005 | NULL
        CAST(f AS DECIMAL(5, 2)) => DECIMAL(5, 2): 1.10 | -1.00 | NULL
        CAST(b AS DECIMAL(5, 2)) => error: overflow
        CAST(i AS CHAR(4)) || '|' => STRING: 3   | | -7  | | NULL
        CAST(i AS DATE) => error: cannot cast INT to DATE
        CAST(' -3.99 ' AS TINYINT) => TINYINT: -3 | -3 | -3
        CAST('1e2' AS INT) => error: cannot cast '1e2' to INT
        TRY_CAST(CAST(z AS STRING) AS BOOLEAN) => BOOLEAN: FALSE | TRUE | NULL
        TRY_CAST(ARRAY[IF(z = 0, 'x', '1'), NULL] AS ARRAY<INT>) => ARRAY<INT>: NULL | [1, NULL] | [1, NULL]";
    numbers().check(lines);
}

#[test]
fn times() {
    let table = Table::new(&[
        ("s", "ARRAY['2024-03-10 02:30:00.1239', '2023-2-30', '2024-02-29T13:05:09']"),
        (
            "t",
            "ARRAY[TIMESTAMP '2024-01-31 00:00:00', TIMESTAMP '2024-11-03 01:30:00', TIMESTAMP '9999-12-31 00:00:00']",
        ),
    ]);
    let lines = "
        TO_TIMESTAMP(s) => TIMESTAMP(3): 2024-03-10 02:30:00.123 | 2023-02-28 00:00:00.000 | NULL
        TO_TIMESTAMP_LTZ(s) => TIMESTAMP_LTZ(3): 2024-03-09 21:30:00.123 | 2023-02-27 19:00:00.000 | NULL
        TO_TIMESTAMP(s, 'yyyy ww') => error: not supported
        TRY_CAST(s AS DATE) => DATE: 2024-03-10 | NULL | NULL
        CAST(t + INTERVAL '1' MONTH AS DATE) => DATE: 2024-02-29 | 2024-12-03 | +10000-01-31
        CAST(t AS TIME(0)) - 2 * INTERVAL '1' HOUR => TIME(0): 22:00:00 | 23:30:00 | 22:00:00
        t > TIMESTAMP '2024-02-01 00:00:00.123456789' => BOOLEAN: FALSE | TRUE | TRUE
        t = TO_TIMESTAMP_LTZ(1730615400, 0) => BOOLEAN: FALSE | TRUE | FALSE
        t = TO_TIMESTAMP_LTZ(1706677200000.0) => BOOLEAN: TRUE | FALSE | FALSE
        t < '2024-02-01' => BOOLEAN: TRUE | FALSE | FALSE";
    table.check(lines);
}

fn moments() -> Table {
    Table::new(&[
        ("t", "ARRAY[TIMESTAMP '2021-01-03 13:05:09.678', TIMESTAMP '1969-12-31 00:30:00', NULL]"),
        // Just before New York skips an hour, and within the second of its two hours that read the same.
        ("l", "ARRAY[TO_TIMESTAMP_LTZ(1710053999, 0), TO_TIMESTAMP_LTZ(1730615400, 0), NULL]"),
        ("s", "ARRAY['2023-02-30 24:00:00.5', '2024-11-03 01:30:00', 'soon']"),
        ("p", "ARRAY['yyyy', 'MM', 'T']"),
    ])
}

#[test]
fn units_of_time() {
    let lines = "
        YEAR(t) => BIGINT: 2021 | 1969 | NULL
        WEEK(t) => BIGINT: 53 | 1 | NULL
        DAYOFWEEK(t) => BIGINT: 1 | 4 | NULL
        HOUR(l) => BIGINT: 1 | 1 | NULL
        `EXTRACT`('ISOYEAR', t) => BIGINT: 2020 | 1970 | NULL
        `EXTRACT`('EPOCH', l) => BIGINT: 1710053999 | 1730615400 | NULL
        `EXTRACT`('MONTH', INTERVAL '-2-11' YEAR TO MONTH) => BIGINT: -11 | -11 | -11
        `EXTRACT`('YEAR', TIME '01:02:03') => error: cannot apply EXTRACT with the unit YEAR to TIME(0)
        `EXTRACT`('FORTNIGHT', t) => error: FORTNIGHT is not a unit
        `FLOOR`(t, 'WEEK') => TIMESTAMP(3): 2021-01-03 00:00:00.000 | 1969-12-28 00:00:00.000 | NULL
        `FLOOR`(t, 'CENTURY') => TIMESTAMP(3): 2001-01-01 00:00:00.000 | 1901-01-01 00:00:00.000 | NULL
        `CEIL`(t, 'MINUTE') => TIMESTAMP(3): 2021-01-03 13:06:00.000 | 1969-12-31 00:30:00.000 | NULL
        `CEIL`(CAST(t AS DATE), 'QUARTER') => DATE: 2021-04-01 | 1970-01-01 | NULL
        `EXTRACT`('EPOCH', `FLOOR`(l, 'HOUR')) => BIGINT: 1710050400 | 1730613600 | NULL
        `FLOOR`(l, 'DAY') => TIMESTAMP_LTZ(3): 2024-03-10 00:00:00.000 | 2024-11-03 00:00:00.000 | NULL
        TIMESTAMPADD('MONTH', 2, CAST(t AS DATE)) => DATE: 2021-03-03 | 1970-02-28 | NULL
        TIMESTAMPADD('HOUR', 1, l) => TIMESTAMP_LTZ(3): 2024-03-10 03:59:59.000 | 2024-11-03 02:30:00.000 | NULL
        TIMESTAMPDIFF('MONTH', t, DATE '1970-02-28') => INT: -610 | 1 | NULL
        TIMESTAMPDIFF('DAY', t, DATE '2021-01-02') => INT: -1 | 18629 | NULL
        TIMESTAMPDIFF('SECOND', t, DATE '2100-01-01') => error: overflow
        TIMESTAMPDIFF('DAY', t, l) => error: cannot apply TIMESTAMPDIFF";
    moments().check(lines);
}

#[test]
fn time_patterns() {
    let lines = "
        DATE_FORMAT(t, 'yyyy-MM-dd') => STRING: 2021-01-03 | 1969-12-31 | NULL
        DATE_FORMAT(l, 'HH:mm') => STRING: 01:59 | 01:30 | NULL
        DATE_FORMAT(t, 'EEE d MMMM yy, h a ''at'' SS') => STRING: Sun 3 January 21, 1 PM at 67 | Wed 31 December 69, 12 AM at 00 | NULL
        DATE_FORMAT(t, 'YYYY-ww QQQ') => STRING: 2021-02 Q1 | 1970-01 Q4 | NULL
        DATE_FORMAT(t, p) => STRING: 2021 | 12 | NULL
        DATE_FORMAT(s, 'dd.MM. HH u') => STRING: 03.03. 00 5 | 03.11. 01 7 | NULL
        DATE_FORMAT(t, 'ddTHH') => error: unknown field T
        DATE_FORMAT(l, 'HH XXX') => error: XXX in the time pattern 'HH XXX' is not supported
        FROM_UNIXTIME(`EXTRACT`('EPOCH', l), 'HH:mm z XXX') => STRING: 01:59 EST -05:00 | 01:30 EST -05:00 | NULL
        UNIX_TIMESTAMP(s) => BIGINT: 1677819600 | 1730615400 | -9223372036854775808
        UNIX_TIMESTAMP('19700102 1 pm +0100', 'yyyyMMdd h a Z') => BIGINT: 129600 | 129600 | 129600
        UNIX_TIMESTAMP(s, 'yyyy W') => error: not supported
        UNIX_TIMESTAMP() => BIGINT: 0 | 0 | 0";
    moments().check(lines);
}

#[test]
fn whole_and_extreme_numbers() {
    let lines = "
        `FLOOR`(m) => DECIMAL(10, 0): 12 | -1 | NULL
        CEILING(m) => DECIMAL(10, 0): 13 | 0 | NULL
        `CEIL`(f) => FLOAT: 2.0 | -1.0 | NULL
        `FLOOR`(b) => BIGINT: 9223372036854775807 | 5000000000 | NULL
        GREATEST(i, z, m) => DECIMAL(12, 2): 12.35 | 1.00 | NULL
        LEAST(0, i) => INT: 0 | -7 | NULL
        GREATEST(-d, 0) => DOUBLE: NaN | 0.0 | NULL
        LEAST(d, 0) => DOUBLE: 0.0 | -0.0 | NULL
        GREATEST(i, NULL) => INT: NULL | NULL | NULL
        LEAST(ARRAY[i], ARRAY[z]) => error: cannot apply LEAST";
    numbers().check(lines);
}

#[test]
fn regular_expressions_and_pieces() {
    let table = Table::new(&[("s", "ARRAY['a=1&id=٣7', 'Üxé\n', '']"), ("p", r"ARRAY['\d+', '(', NULL]")]);
    let lines = r"
        REGEXP(s, '(?i)ID|ü') => BOOLEAN: TRUE | FALSE | FALSE
        REGEXP(s, '(?iu)ü') => BOOLEAN: FALSE | TRUE | FALSE
        REGEXP(s, p) => BOOLEAN: TRUE | FALSE | NULL
        REGEXP_EXTRACT(s, p) => STRING: 1 | NULL | NULL
        REGEXP_EXTRACT(s, '(&|^)id=([^&]*)', 2) => STRING: ٣7 | NULL | NULL
        REGEXP_EXTRACT(s, '(?<last>.$)|(z)', 1) => STRING: 7 | é | NULL
        REGEXP_EXTRACT(s, '\b\w\b') => STRING: a | NULL | NULL
        REGEXP_EXTRACT(s, '(a)', 2) => STRING: NULL | NULL | NULL
        REGEXP_REPLACE(s, '[\s\p{Punct}&&[^&]]|\Qid\E|^\z', '$1') => STRING: a$11&$1$1٣7 | Üxé$1 | $1
        REGEXP_REPLACE('axé', 'x*', '-') => STRING: -a--é- | -a--é- | -a--é-
        REGEXP(s, '(?m)^a(?==)|é$(?!x)') => BOOLEAN: TRUE | TRUE | FALSE
        REGEXP(s, '\G') => error: is not supported
        REGEXP(REPEAT('a', 99), '^(a|aa)+\1b') => error: backtracked more than
        REGEXP(REPEAT('a', 99), '^(a|aa)+b') => BOOLEAN: FALSE | FALSE | FALSE
        REGEXP(s, '((a{999}){999}){999}') => error: so much repetition
        SPLIT_INDEX(s, '=', 1) => STRING: 1&id | NULL | NULL
        SPLIT_INDEX(s, 'é', 0) => STRING: a=1&id=٣7 | Üx | NULL
        SPLIT_INDEX(s, '', 0) => STRING: a=1&id=٣7 | Üxé | NULL
        SPLIT_INDEX(s, 38, 1) => STRING: id=٣7 | NULL | NULL
        SPLIT_INDEX(s, '=', -1) => STRING: NULL | NULL | NULL";
    table.check(lines);
}

/// The last argument is whether NULLs are kept.
#[test]
fn json_aggregates() {
    let lines = r#"
        JSON_ARRAYAGG(i, FALSE) => VARCHAR(2000): [3,-7]
        JSON_ARRAYAGG(d, TRUE) => VARCHAR(2000): ["NaN",0.0,null]
        JSON_ARRAYAGG(NULL, FALSE) => VARCHAR(2000): []
        JSON_ARRAYAGG(ARRAY[z * 1e10, i * 1e-9] , FALSE) => VARCHAR(2000): [[0.0,3.0000000000000004E-9],[1.0E+10,-7.000000000000001E-9],[null,null]]
        JSON_ARRAYAGG(IF(i > 0, (ENCODE('é"a', 'UTF-8'), `MAP`('z', m, '"', 0)), NULL), FALSE) => VARCHAR(2000): [{"EXPR$0":"w6kiYQ==","EXPR$1":{"\"":0.00,"z":12.35}}]
        JSON_ARRAYAGG(DATE '2024-01-01', FALSE) => error: cannot write DATE as JSON
        JSON_OBJECTAGG(CAST(COALESCE(i, 0) AS STRING), m, TRUE) => VARCHAR(2000): {"-7":-0.05,"0":null,"3":12.35}
        JSON_OBJECTAGG(CAST(COALESCE(i, 0) AS STRING), z > 0, FALSE) => VARCHAR(2000): {"-7":true,"3":false}
        JSON_OBJECTAGG('k', i, TRUE) => error: duplicate key 'k'
        JSON_OBJECTAGG(CAST(i AS STRING), 1, TRUE) => error: cannot be NULL"#;
    numbers().check(lines);
}

#[test]
fn strings() {
    let table = Table::new(&[("s", r"ARRAY['größe Σ', 'a\b%', NULL]")]);
    let lines = r"
        UPPER(s) => STRING: GRÖSSE Σ | A\B% | NULL
        `SUBSTRING`(s, -5, 2) => STRING: öß |  | NULL
        `SUBSTRING`(s, 0, 3) => STRING: grö | a\b | NULL
        `TRIM`(s, 'Σga% ') => STRING: röße | \b | NULL
        `POSITION`('e', s) => INT: 5 | 0 | NULL
        CONCAT_WS('-', s, NULL, 'x') => STRING: größe Σ-x | a\b%-x | x
        REPLACE(s, '', '.') => STRING: .g.r.ö.ß.e. .Σ. | .a.\.b.%. | NULL
        TRANSLATE(s, 'ööaß', 'o_A') => STRING: groe Σ | A\b% | NULL
        DECODE(ENCODE(s, 'latin1'), 'US-ASCII') => STRING: gr��e ? | a\b% | NULL
        `SUBSTRING`(MD5('rill'), 1, 4) => VARCHAR(32): 4736 | 4736 | 4736
        s LIKE 'a\b_' => BOOLEAN: FALSE | TRUE | NULL
        s || '' LIKE 'a\b!%' ESCAPE '!' => BOOLEAN: FALSE | TRUE | NULL
        REPLACE(s, '%', '') LIKE 'a\b' => BOOLEAN: FALSE | TRUE | NULL
        s LIKE s => BOOLEAN: TRUE | TRUE | NULL
        UPPER(1) => error: cannot apply UPPER to (INT)
        PARSE_JSON(s) => error: not supported yet
        REPEAT(s, 2147483647) => error: too large
        LPAD(s, 2147483647, 'x') => error: too large
        PRINTF('%2000000000s', s) => error: too large
        CHAR_LENGTH(REPEAT('', 9223372036854775807)) => INT: 0 | 0 | 0
        IF(s = '', SHA2(s, 1), COALESCE(s, FROM_BASE64(s))) = s => BOOLEAN: TRUE | TRUE | NULL
        JSON_EXISTS(REPEAT('[', 500) || REPEAT(']', 500), '$..*..*..*') => error: too many times
        JSON_EXISTS(REPEAT('[', 99999), '$') => BOOLEAN: FALSE | FALSE | FALSE
        NO_SUCH(s) => error: does not exist";
    table.check(lines);
}

#[test]
fn collections() {
    let lines = "
        ITEM(ARRAY[10, 20, 30], i) => INT: 30 | NULL | NULL
        ITEM(ARRAY[i], 0) => error: index
        ARRAY[CAST('abc' AS VARCHAR(2))] => ARRAY<VARCHAR(2)>: [ab] | [ab] | [ab]
        `MAP`('a', i, 'b', 0) => MAP<STRING, INT>: {a=3, b=0} | {a=-7, b=0} | {a=NULL, b=0}
        `MAP`('k', i, 'k', 0) => MAP<STRING, INT>: {k=0} | {k=0} | {k=0}
        `MAP`('a', 'x', 'b', d) => error: parameters must be of the same type, but STRING and DOUBLE
        `MAP`(i, 1) => MAP<INT, INT>: {3=1} | {-7=1} | {NULL=1}
        `MAP`('a', i, 'b', 0) = `MAP`('b', 0, 'a', 3) => BOOLEAN: TRUE | FALSE | FALSE
        ITEM(`MAP`(3, 'three'), i) => STRING: three | NULL | NULL
        ITEM(IF(i > 0, (i, 'a'), NULL), 'EXPR$1') => STRING: a | NULL | NULL
        IF(i > 0, `MAP`(TIME '01:00:00', i), NULL) => MAP<TIME(0), INT>: {01:00:00=3} | NULL | NULL
        IF(i > 0, ARRAY[TIME '01:00:00'], ARRAY[NULL]) => ARRAY<TIME(0)>: [01:00:00] | [NULL] | [NULL]
        ARRAY[i] = ARRAY[3.0] => BOOLEAN: TRUE | FALSE | FALSE";
    numbers().check(lines);
}

#[test]
fn aggregates() {
    let lines = "
        COUNT(*) => BIGINT: 3
        COUNT(DISTINCT i, z) => BIGINT: 2
        SUM(i) => INT: -4
        SUM(DISTINCT m) => DECIMAL(38, 2): 12.30
        SUM(w) => DECIMAL(38, 18): -0.876543710987654322
        SUM(b) => error: overflow
        SUM(i + 2147483640) => error: overflow
        SUM(99999999999999999999999999999999999999) => error: overflow
        AVG(z - 1) => INT: 0
        AVG(b) => BIGINT: 4611686020927387903
        AVG(m) => DECIMAL(38, 6): 6.150000
        AVG(NULL) => INT: NULL
        MAX(CAST(i AS VARCHAR(2))) => VARCHAR(2): 3
        SUM('a') => error: cannot apply SUM";
    numbers().check(lines);
}
