//! From the patterns of Flink's SIMILAR TO to Java's regular expressions.

const SPECIAL: &str = r"[]()|^-+*_%?{}";
const CLASSES: [(&str, &str); 7] = [
    ("[:ALPHA:]", r"\p{Alpha}"),
    ("[:UPPER:]", r"\p{Upper}"),
    ("[:LOWER:]", r"\p{Lower}"),
    ("[:DIGIT:]", r"\d"),
    ("[:SPACE:]", " "),
    ("[:WHITESPACE:]", r"\s"),
    ("[:ALNUM:]", r"\p{Alnum}"),
];

/// `None` if `escape` comes before something that needs none. Unlike in the standard, a dot is any character.
pub(crate) fn similar_to_regex(pattern: &str, escape: Option<char>) -> Option<String> {
    let (mut out, mut rest, mut is_in_class) = (String::from(r"\A(?:"), pattern, false);
    while let Some(character) = rest.chars().next() {
        let is_next = |name: &str| rest.get(..name.len()).is_some_and(|next| next.eq_ignore_ascii_case(name));
        if let Some((name, class)) = CLASSES.iter().find(|(name, _)| is_in_class && is_next(name)) {
            out += class;
            rest = &rest[name.len()..];
            continue;
        }
        rest = &rest[character.len_utf8()..];
        match character {
            _ if Some(character) == escape => {
                let next = rest.chars().next().filter(|next| *next == character || SPECIAL.contains(*next))?;
                rest = &rest[next.len_utf8()..];
                out += &format!(r"\x{{{:x}}}", u32::from(next));
            }
            '\\' | '$' => out.extend(['\\', character]),
            '_' if !is_in_class => out.push('.'),
            '%' if !is_in_class => out += "(?s:.*)",
            _ => {
                is_in_class = character == '[' || is_in_class && character != ']';
                out.push(character);
            }
        }
    }
    Some(out + r")\z")
}
