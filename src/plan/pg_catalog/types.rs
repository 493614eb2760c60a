//! The rows of `pg_type`, and the functions that they name. Drivers look for more types than a column here can have.

use std::sync::LazyLock;

use rillway_udfs::{Dialect, Type};

use crate::sql::parse_type;

/// OID, name, its array's OID, length and category. A name ends in `_` if its functions are spelled `name_in`.
const SCALARS: &str = "
    16 bool 1000 1 B; 17 bytea 1001 -1 U; 18 char 1002 1 Z; 19 name 1003 64 S; 20 int8 1016 8 N; 21 int2 1005 2 N;
    22 int2vector 1006 -1 A; 23 int4 1007 4 N; 24 regproc 1008 4 N; 25 text 1009 -1 S; 26 oid 1028 4 N;
    27 tid 1010 6 U; 28 xid 1011 4 U; 29 cid 1012 4 U; 30 oidvector 1013 -1 A; 114 json_ 199 -1 U; 142 xml_ 143 -1 U;
    650 cidr_ 651 -1 I; 700 float4 1021 4 N; 701 float8 1022 8 N; 705 unknown 0 -2 X; 829 macaddr_ 1040 6 U;
    869 inet_ 1041 -1 I; 1042 bpchar 1014 -1 S; 1043 varchar 1015 -1 S; 1082 date_ 1182 4 D; 1083 time_ 1183 8 D;
    1114 timestamp_ 1115 8 D; 1184 timestamptz_ 1185 8 D; 1186 interval_ 1187 16 T; 1266 timetz_ 1270 12 D;
    1560 bit_ 1561 -1 V; 1562 varbit_ 1563 -1 V; 1700 numeric_ 1231 -1 N; 2202 regprocedure 2207 4 N;
    2205 regclass 2210 4 N; 2206 regtype 2211 4 N; 2249 record_ 2287 -1 P; 2278 void_ 0 4 P; 2950 uuid_ 2951 16 U;
    3802 jsonb_ 3807 -1 U; 4089 regnamespace 4090 4 N; 4096 regrole 4097 4 N; 3904 int4range 3905 -1 R;
    3906 numrange 3907 -1 R; 3908 tsrange 3909 -1 R; 3910 tstzrange 3911 -1 R; 3912 daterange 3913 -1 R;
    3926 int8range 3927 -1 R";

/// Each range type, and the type of its ends.
pub const RANGES: [(u32, u32); 6] = [(3904, 23), (3906, 1700), (3908, 1114), (3910, 1184), (3912, 1082), (3926, 20)];

const FIRST_FUNCTION: u32 = 8000;
const DEFAULT_COLLATION: u32 = 100;

pub struct PgType {
    pub oid: u32,
    pub name: String,
    pub array: u32,
    pub element: u32,
    pub length: i32,
    pub category: char,
    pub collation: u32,
    /// What the names of its functions start with.
    prefix: &'static str,
}

pub static ALL: LazyLock<Vec<PgType>> = LazyLock::new(|| {
    let read = |entry: &'static str| {
        let [oid, prefix, array, length, category] = entry.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        let (oid, name, category) =
            (oid.parse().ok()?, prefix.trim_end_matches('_').to_owned(), category.parse().ok()?);
        let element =
            [("int2vector", 21), ("oidvector", 26)].iter().find(|(own, _)| *own == name).map_or(0, |own| own.1);
        let prefix = if category == 'R' { "range_" } else { prefix };
        let collation = if category == 'S' { DEFAULT_COLLATION } else { 0 };
        Some(PgType {
            oid,
            name,
            array: array.parse().ok()?,
            element,
            length: length.parse().ok()?,
            category,
            collation,
            prefix,
        })
    };
    let scalars: Vec<_> = SCALARS.split(';').map(read).collect::<Option<_>>().expect("the types are well formed");
    let array = |of: &PgType| {
        let (name, category) = (format!("_{}", of.name), if of.category == 'P' { 'P' } else { 'A' });
        PgType { oid: of.array, name, array: 0, element: of.oid, length: -1, category, prefix: "array_", ..*of }
    };
    let arrays: Vec<_> = scalars.iter().filter(|of| of.array != 0).map(array).collect();
    scalars.into_iter().chain(arrays).collect()
});

/// The names in `pg_proc`, in order, with their OIDs.
pub static FUNCTIONS: LazyLock<Vec<(String, u32)>> = LazyLock::new(|| {
    let of_types = ALL.iter().flat_map(|of| ["in", "out", "recv", "send"].map(|end| format!("{}{end}", of.prefix)));
    let mut names: Vec<_> = of_types.chain(rillway_udfs::function_names().into_iter().map(str::to_lowercase)).collect();
    names.sort_unstable();
    names.dedup();
    names.into_iter().zip(FIRST_FUNCTION..).collect()
});

pub fn function_oid(name: &str) -> Option<u32> {
    FUNCTIONS.binary_search_by(|(own, _)| own.as_str().cmp(name)).ok().map(|at| FUNCTIONS[at].1)
}

pub fn by_oid(oid: u32) -> Option<&'static PgType> {
    ALL.iter().find(|of| of.oid == oid)
}

pub fn by_name(name: &str) -> Option<u32> {
    let name = name.trim().strip_prefix("pg_catalog.").unwrap_or(name.trim()).to_lowercase();
    let (base, is_array) = name.strip_suffix("[]").map_or((name.as_str(), false), |base| (base, true));
    let bare = base.split('(').next().unwrap_or(base).trim_matches('"');
    let known = ALL.iter().find(|of| of.name == bare || written(of.oid, -1).is_some_and(|written| written == bare));
    let known = known.or_else(|| by_oid(parse_type(base, Dialect::Postgres).ok()?.oid()))?;
    Some(if is_array { known.array } else { known.oid })
}

impl PgType {
    /// `end` is `in`, `out`, `recv` or `send`.
    pub fn function(&self, end: &str) -> Option<u32> {
        function_oid(&format!("{}{end}", self.prefix))
    }

    pub fn is_array(&self) -> bool {
        self.name.starts_with('_')
    }
}

/// PostgreSQL's code for a column's precision, or -1.
pub fn modifier(of: &Type) -> i32 {
    match of {
        Type::Time(precision @ ..6) | Type::Timestamp(precision @ ..6) | Type::TimestampLtz(precision @ ..6) => {
            i32::from(*precision)
        }
        other => other.modifier(),
    }
}

/// As `format_type` writes it.
pub fn written(oid: u32, modifier: i32) -> Option<String> {
    let of = by_oid(oid)?;
    if of.is_array() {
        return Some(written(of.element, modifier)? + "[]");
    }
    let name = match (of.name.as_str(), Type::of_oid(oid).filter(|own| own.oid() == oid)) {
        ("varchar", _) => "character varying".to_owned(),
        ("bpchar", _) => "character".to_owned(),
        ("timetz", _) => "time with time zone".to_owned(),
        (_, Some(own)) => own.postgres_name(),
        (name, None) => name.to_owned(),
    };
    Some(match of.name.as_str() {
        "numeric" if modifier >= 4 => format!("{name}({},{})", (modifier - 4) >> 16, (modifier - 4) & 0xffff),
        "varchar" | "bpchar" if modifier >= 4 => format!("{name}({})", modifier - 4),
        _ if modifier >= 0 && name.starts_with("time") => name.replacen(' ', &format!("({modifier}) "), 1),
        _ => name,
    })
}
