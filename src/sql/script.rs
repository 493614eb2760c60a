//! Cuts statements' own text out of a script.

use datafusion::sql::sqlparser::tokenizer::Location;

/// It only moves forward, so a script is walked once.
pub struct Script<'a> {
    rest: &'a str,
    at: Location,
}

impl<'a> Script<'a> {
    pub fn new(text: &'a str) -> Self {
        Script { rest: text, at: Location::new(1, 1) }
    }

    /// The end of the text has no line.
    fn advance(&mut self, to: Location) -> &'a str {
        let mut length = 0;
        for character in self.rest.chars() {
            if to.line > 0 && self.at >= to {
                break;
            }
            length += character.len_utf8();
            self.at = if character == '\n' {
                Location::new(self.at.line + 1, 1)
            } else {
                Location::new(self.at.line, self.at.column + 1)
            };
        }
        let passed;
        (passed, self.rest) = self.rest.split_at(length);
        passed
    }

    pub fn between(&mut self, start: Location, end: Location) -> String {
        self.advance(start);
        self.advance(end).trim_end().to_owned()
    }
}
