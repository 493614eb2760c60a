//! Arrays of one dimension, such as `{1,NULL,"a b"}`.

/// Appends each element's text. `None` if the array is malformed.
pub(crate) fn elements(text: &str, out: &mut Vec<Option<String>>) -> Option<()> {
    let inner = text.trim().strip_prefix('{')?.strip_suffix('}')?.trim_start();
    let mut characters = inner.chars().peekable();
    while characters.peek().is_some() {
        // Spaces at the end count only up to the last character that was quoted or escaped.
        let (mut element, mut protected, mut in_quotes, mut has_more) = (String::new(), None, false, false);
        while let Some(character) = characters.next() {
            match character {
                '"' => (in_quotes, protected) = (!in_quotes, Some(element.len())),
                '\\' => {
                    element.push(characters.next()?);
                    protected = Some(element.len());
                }
                _ if in_quotes => element.push(character),
                ',' => {
                    has_more = true;
                    break;
                }
                '{' | '}' => return None,
                _ if character.is_ascii_whitespace() && element.is_empty() => {}
                _ => element.push(character),
            }
        }
        element.truncate(element.trim_ascii_end().len().max(protected.unwrap_or(0)));
        if in_quotes || (protected.is_none() && element.is_empty()) || (has_more && characters.peek().is_none()) {
            return None;
        }
        out.push((protected.is_some() || !element.eq_ignore_ascii_case("NULL")).then_some(element));
    }
    Some(())
}

/// The same for the catalog's vectors, which are numbers with spaces between.
pub(crate) fn vector_elements(text: &str, out: &mut Vec<Option<String>>) -> Option<()> {
    out.extend(text.split_whitespace().map(|number| Some(number.to_owned())));
    Some(())
}
