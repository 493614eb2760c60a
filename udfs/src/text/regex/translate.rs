//! From Java's syntax to that of the `regex` and `fancy-regex` crates.
//!
//! No flag and no shorthand is passed on, since few mean the same: in Java, classes and letter case are ASCII's.
//! Word boundaries are Unicode's, as they are in Java 17.

use std::ops::RangeInclusive;

pub(super) enum Refusal {
    /// Java rejects the pattern too.
    Invalid,
    Unsupported(&'static str),
}

use Refusal::{Invalid, Unsupported};

type Result<T> = std::result::Result<T, Refusal>;

/// The `\p{Name}` that are ASCII's in Java, and that the crate has as `[:name:]`.
const POSIX_CLASSES: [&str; 13] = [
    "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank", "Cntrl", "XDigit",
    "Space",
];

#[derive(Clone, Copy, Default)]
struct Flags {
    ignores_case: bool,
    unicode_case: bool,
    multiline: bool,
    dot_matches_all: bool,
    has_comments: bool,
    unicode_classes: bool,
}

enum Token {
    /// A character that stands for itself.
    Literal(char),
    /// A character that may have a meaning.
    Plain(char),
    /// An escape for a class, translated.
    Class(String),
    /// An escape for something else, by its letter.
    Escape(char),
}

struct Translator<'a> {
    rest: &'a str,
    /// Between `\Q` and `\E`.
    is_quoted: bool,
    flags: Flags,
    /// The name of each group, which may be empty.
    groups: Vec<&'a str>,
    backtracks: bool,
    out: String,
}

/// The pattern, and whether it must backtrack. If not, the groups that stand for a `$` have names, and no others do.
pub(super) fn translate(pattern: &str) -> Result<(String, bool)> {
    let once = |backtracks| {
        let (flags, groups, out) = Default::default();
        let mut translator = Translator { rest: pattern, is_quoted: false, flags, groups, backtracks, out };
        translator.pattern().map(|()| (translator.out, translator.backtracks))
    };
    // What came before the need to backtrack was seen has to be spelled anew.
    once(false).and_then(|(translation, backtracks)| if backtracks { once(true) } else { Ok((translation, false)) })
}

impl<'a> Translator<'a> {
    fn pattern(&mut self) -> Result<()> {
        let (mut outer, mut is_repeatable) = (Vec::new(), false);
        while let Some(token) = self.token()? {
            let follows_atom = std::mem::replace(&mut is_repeatable, true);
            match token {
                Token::Plain('(') => {
                    let flags = self.flags;
                    outer.extend(self.open_group()?.then_some(flags));
                    is_repeatable = false;
                }
                Token::Plain(')') => {
                    self.flags = outer.pop().ok_or(Invalid)?;
                    self.out.push(')');
                }
                Token::Plain('|') => {
                    self.out.push('|');
                    is_repeatable = false;
                }
                Token::Plain(first @ ('*' | '+' | '?' | '{')) => {
                    self.quantifier(first, follows_atom)?;
                    is_repeatable = false;
                }
                Token::Plain('[') => self.class()?,
                Token::Plain('.') if self.flags.dot_matches_all => self.out += "(?s:.)",
                Token::Plain('.') => self.out += r"[^\n\r\x85\u2028\u2029]",
                Token::Plain('^') if self.flags.multiline && self.backtracks => {
                    self.out += r"(?<![^\n\r])(?!(?<=\r)\n)"
                }
                Token::Plain('$') if self.flags.multiline && self.backtracks => self.out += r"(?![^\n\r])(?!(?<=\r)\n)",
                Token::Plain('^') if self.flags.multiline => self.out += "(?Rm:^)",
                Token::Plain('$') if self.flags.multiline => self.out += "(?Rm:$)",
                Token::Plain('^') | Token::Escape('A') => self.out += r"\A",
                // It also matches before a last line break.
                Token::Plain('$') | Token::Escape('Z') if self.backtracks => {
                    self.out += r"(?=(?:\r\n|[\n\r\x85\u2028\u2029])?\z)(?!(?<=\r)\n)";
                }
                Token::Plain('$') | Token::Escape('Z') => {
                    let name = self.out.len();
                    self.out += &format!(r"(?:(?<end{name}>)(?:(?Rm:$)(?:\r\n?|\n)|[\x85\u2028\u2029])?\z)");
                }
                Token::Escape('z') => self.out += r"\z",
                Token::Escape('b') if !self.rest.starts_with("{g}") => self.out += r"\b",
                Token::Escape('B') => self.out += r"\B",
                Token::Escape('R') => self.out += r"(?:\r\n|[\n-\r\x85\u2028\u2029])",
                Token::Escape(first @ ('1'..='9' | 'k')) => self.back_reference(first)?,
                Token::Escape('b' | 'G' | 'X') => return Err(Unsupported(r"\G, \X or \b{g}")),
                Token::Escape(_) => return Err(Invalid),
                Token::Class(class) => self.out += &class,
                // `fancy-regex` hands every class to an engine of its own, but compares a character itself.
                Token::Plain(character) | Token::Literal(character) if !self.flags.ignores_case => {
                    self.out += &format!(r"\x{{{:x}}}", u32::from(character));
                }
                Token::Plain(character) | Token::Literal(character) => {
                    self.out += self.class_opening();
                    self.range(character..=character);
                    self.out += "])";
                }
            }
        }
        if outer.is_empty() { Ok(()) } else { Err(Invalid) }
    }

    /// Reads what follows `(`. Gives `false` where that only sets flags.
    fn open_group(&mut self) -> Result<bool> {
        let mut name = "";
        if let Some(start) = ["?=", "?!", "?<=", "?<!", "?>"].into_iter().find(|start| self.skip(start)) {
            self.backtracks = true;
            self.out.extend(["(", start]);
            return Ok(true);
        } else if self.skip("?<") {
            name = self.until('>')?;
            if !name.starts_with(|c: char| c.is_ascii_alphabetic()) || !name.chars().all(|c| c.is_ascii_alphanumeric())
            {
                return Err(Invalid);
            }
        } else if self.skip("?") {
            return self.set_flags();
        }
        self.groups.push(name);
        self.out.push('(');
        Ok(true)
    }

    /// Reads what follows `first`, which is `k` or a digit. Further digits count while there is such a group.
    fn back_reference(&mut self, first: char) -> Result<()> {
        let mut group = match first.to_digit(10) {
            Some(digit) => digit as usize,
            None if self.skip("<") => {
                let name = self.until('>')?;
                1 + self.groups.iter().position(|own| *own == name && !name.is_empty()).ok_or(Invalid)?
            }
            None => return Err(Invalid),
        };
        while let Some(digit) = self.rest.chars().next().and_then(|next| next.to_digit(10))
            && first != 'k'
            && group * 10 + digit as usize <= self.groups.len()
        {
            (group, self.rest) = (group * 10 + digit as usize, &self.rest[1..]);
        }
        self.backtracks = true;
        self.out += &format!(r"(?{}:\{group})", if self.flags.ignores_case { "i" } else { "" });
        Ok(())
    }

    fn set_flags(&mut self) -> Result<bool> {
        let mut is_on = true;
        loop {
            match self.next()? {
                'i' => self.flags.ignores_case = is_on,
                'u' => self.flags.unicode_case = is_on,
                'm' => self.flags.multiline = is_on,
                's' => self.flags.dot_matches_all = is_on,
                'x' => self.flags.has_comments = is_on,
                'U' => (self.flags.unicode_classes, self.flags.unicode_case) = (is_on, is_on),
                'c' | 'd' => return Err(Unsupported("the flag c or d")),
                '-' if is_on => is_on = false,
                ')' => return Ok(false),
                ':' => {
                    self.out += "(?:";
                    return Ok(true);
                }
                _ => return Err(Invalid),
            }
        }
    }

    fn quantifier(&mut self, first: char, follows_atom: bool) -> Result<()> {
        self.out.push(first);
        if first == '{' {
            let counts = self.until('}')?;
            let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
            let count = |digits: &str| digits.parse::<u32>().ok().filter(|_| !digits.starts_with('+')).ok_or(Invalid);
            if count(least)? > if most.is_empty() { u32::MAX } else { count(most)? } {
                return Err(Invalid);
            }
            self.out.extend([counts, "}"]);
        }
        if !follows_atom {
            return Err(if first == '{' { Unsupported("a count that follows nothing") } else { Invalid });
        }
        if self.skip("+") {
            self.backtracks = true;
            self.out.push('+');
        } else if self.skip("?") {
            self.out.push('?');
        }
        Ok(())
    }

    /// Reads what follows `[`, up to the bracket that closes it.
    fn class(&mut self) -> Result<()> {
        self.out += self.class_opening();
        let (mut depth, mut is_first) = (1, true);
        while depth > 0 {
            if is_first && self.skip("^") {
                self.out.push('^');
            }
            let token = self.token()?.ok_or(Invalid)?;
            let opens = matches!(token, Token::Plain('['));
            match token {
                Token::Plain('[') => {
                    self.out.push('[');
                    depth += 1;
                }
                Token::Plain(']') if !is_first => {
                    self.out.push(']');
                    depth -= 1;
                }
                Token::Plain('&') if self.skip("&") => {
                    if is_first || self.rest.starts_with([']', '&']) {
                        return Err(Unsupported("an empty side of &&"));
                    }
                    self.out += "&&";
                }
                Token::Class(class) => self.out += &class,
                Token::Escape(_) => return Err(Invalid),
                Token::Plain(low) | Token::Literal(low) => {
                    let is_range = !self.rest.starts_with("-]") && !self.rest.starts_with("-[") && self.skip("-");
                    match if is_range { self.token()? } else { Some(Token::Literal(low)) } {
                        Some(Token::Plain(high) | Token::Literal(high)) if low <= high => self.range(low..=high),
                        _ => return Err(Invalid),
                    }
                }
            }
            is_first = opens;
        }
        self.out.push(')');
        Ok(())
    }

    fn class_opening(&self) -> &'static str {
        if self.flags.ignores_case && self.flags.unicode_case { "(?i:[" } else { "(?:[" }
    }

    /// Writes these characters within a class, and where case is ignored their ASCII partners.
    fn range(&mut self, range: RangeInclusive<char>) {
        self.out += &format!(r"\x{{{:x}}}-\x{{{:x}}}", u32::from(*range.start()), u32::from(*range.end()));
        if self.flags.ignores_case {
            let letters = ('A'..='Z').chain('a'..='z').filter(|letter| range.contains(letter));
            self.out.extend(letters.map(|letter| char::from(letter as u8 ^ 0x20)));
        }
    }

    fn token(&mut self) -> Result<Option<Token>> {
        while self.flags.has_comments && !self.is_quoted {
            self.rest = self.rest.trim_ascii_start();
            let Some(comment) = self.rest.strip_prefix('#') else { break };
            self.rest = comment.trim_start_matches(|next| !matches!(next, '\n' | '\r'));
        }
        while !self.is_quoted && self.skip(r"\Q") {
            self.is_quoted = true;
            self.close_quote();
        }
        let Ok(character) = self.next() else { return Ok(None) };
        Ok(Some(match character {
            _ if self.is_quoted => {
                self.close_quote();
                Token::Literal(character)
            }
            '\\' => self.escape()?,
            _ => Token::Plain(character),
        }))
    }

    fn close_quote(&mut self) {
        if let Some(rest) = self.rest.strip_prefix(r"\E") {
            (self.rest, self.is_quoted) = (rest, false);
        }
    }

    fn escape(&mut self) -> Result<Token> {
        let letter = self.next()?;
        let class =
            |members: &str| Token::Class(format!("[{}{members}]", if letter.is_uppercase() { "^" } else { "" }));
        Ok(match letter {
            'd' | 'D' | 'w' | 'W' | 's' | 'S' if self.flags.unicode_classes => {
                class(&format!(r"\{}", letter.to_ascii_lowercase()))
            }
            'd' | 'D' => class("0-9"),
            'w' | 'W' => class("0-9A-Za-z_"),
            's' | 'S' => class(r"\t-\r "),
            'h' | 'H' => class(r" \t\xA0\u1680\u180E\u2000-\u200A\u202F\u205F\u3000"),
            'v' | 'V' => class(r"\n-\r\x85\u2028\u2029"),
            'p' | 'P' => class(&self.property()?),
            't' => Token::Literal('\t'),
            'n' => Token::Literal('\n'),
            'r' => Token::Literal('\r'),
            'f' => Token::Literal('\x0C'),
            'a' => Token::Literal('\x07'),
            'e' => Token::Literal('\x1B'),
            'c' => code_point(u32::from(self.next()?) ^ 64)?,
            '0' => {
                let most = if self.rest.starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
                let count = self.rest.bytes().take(most).take_while(|digit| (b'0'..=b'7').contains(digit)).count();
                code_point(number(self.take(count)?, 8)?)?
            }
            'x' if self.skip("{") => code_point(number(self.until('}')?, 16)?)?,
            'x' => code_point(number(self.take(2)?, 16)?)?,
            'u' => match number(self.take(4)?, 16)? {
                high @ 0xD800..0xDC00 if self.skip(r"\u") => match number(self.take(4)?, 16)? {
                    low @ 0xDC00..0xE000 => code_point(0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00))?,
                    _ => code_point(high)?,
                },
                code => code_point(code)?,
            },
            'N' => return Err(Unsupported("a character's name")),
            _ if letter.is_ascii_alphanumeric() => Token::Escape(letter),
            _ => Token::Literal(letter),
        })
    }

    /// The members of the class that is named after `\p`.
    fn property(&mut self) -> Result<String> {
        let name = if self.skip("{") { self.until('}')? } else { self.take(1)? };
        let (is_prefixed, bare) = name.strip_prefix("Is").map_or((false, name), |bare| (true, bare));
        let is_category = bare.len() <= 2 && bare.starts_with(['C', 'L', 'M', 'N', 'P', 'S', 'Z']);
        Ok(match bare {
            "Lower" | "Upper" if self.flags.ignores_case && !is_prefixed => "[:alpha:]".to_owned(),
            "Ll" | "Lu" | "Lt" if self.flags.ignores_case => r"\p{LC}".to_owned(),
            _ if POSIX_CLASSES.contains(&name) => format!("[:{}:]", name.to_lowercase()),
            _ if (is_category || is_prefixed) && bare.chars().all(|c| c.is_ascii_alphabetic() || c == '_') => {
                format!(r"\p{{{bare}}}")
            }
            _ => return Err(Unsupported("a block or a property of that name")),
        })
    }

    fn next(&mut self) -> Result<char> {
        let mut characters = self.rest.chars();
        let next = characters.next().ok_or(Invalid)?;
        self.rest = characters.as_str();
        Ok(next)
    }

    /// Whether this syntax comes next. Within quotes nothing is syntax.
    fn skip(&mut self, syntax: &str) -> bool {
        self.rest.strip_prefix(syntax).filter(|_| !self.is_quoted).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, bytes: usize) -> Result<&'a str> {
        let taken;
        (taken, self.rest) = self.rest.split_at_checked(bytes).ok_or(Invalid)?;
        Ok(taken)
    }

    fn until(&mut self, end: char) -> Result<&'a str> {
        let taken;
        (taken, self.rest) = self.rest.split_once(end).ok_or(Invalid)?;
        Ok(taken)
    }
}

fn number(digits: &str, radix: u32) -> Result<u32> {
    u32::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+')).ok_or(Invalid)
}

fn code_point(code: u32) -> Result<Token> {
    let refusal = if code > char::MAX.into() { Invalid } else { Unsupported("half of a surrogate pair") };
    char::from_u32(code).map(Token::Literal).ok_or(refusal)
}
