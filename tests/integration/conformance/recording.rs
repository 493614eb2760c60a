//! The answers to expect: what Flink gave, with the deviations from it applied.

use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::Row;
use super::{directory, read};

/// The recorded answers of one file of cases.
pub struct Recording(Value);

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Expected {
    Refusal { error: String, must_say: Option<String> },
    Messages { messages: Vec<Row> },
    Table { types: Vec<String>, rows: Vec<Row> },
}

#[derive(Deserialize)]
struct Deviations {
    #[serde(default)]
    deviation: Vec<Deviation>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Deviation {
    file: String,
    case: String,
    expression: Option<String>,
    why: String,
    error: Option<String>,
    messages: Option<String>,
    rows: Option<String>,
    types: Option<Vec<String>>,
}

impl Recording {
    pub fn load(file: &str) -> Self {
        let mut answers = parse(&read(&directory().join(format!("cases/{file}.flink.json"))));
        let deviations: Deviations = toml::from_str(&read(&directory().join("deviations.toml"))).expect("deviations");
        for deviation in deviations.deviation.iter().filter(|deviation| deviation.file == file) {
            deviation.apply(&mut answers);
        }
        Self(answers)
    }

    /// A case's answer, or for a `select` case `{"select": {EXPRESSION: answer}}`.
    pub fn of(&self, case: &str) -> Value {
        self.0[case].clone()
    }
}

impl Deviation {
    fn apply(&self, answers: &mut Value) {
        let mut answer = &mut answers[&self.case];
        if let Some(expression) = &self.expression {
            answer = &mut answer["select"][expression];
        }
        assert!(!answer.is_null(), "a deviation of {}/{} has no recording", self.file, self.case);
        *answer = match (&self.error, &self.messages, &self.rows) {
            (Some(text), None, None) => json!({"error": self.why, "must_say": text}),
            (None, Some(messages), None) => json!({"messages": parse(messages)}),
            (None, None, Some(rows)) => {
                let types = self.types.as_ref().map_or_else(|| answer["types"].take(), |types| json!(types));
                json!({"rows": parse(rows), "types": types})
            }
            _ => panic!("a deviation of {}/{} needs one of error, messages and rows", self.file, self.case),
        };
    }
}

impl Expected {
    /// A recorded answer, for a run whose topics' names start with `prefix`.
    pub fn new(recorded: &Value, prefix: &str) -> Self {
        serde_json::from_str(&recorded.to_string().replace("${prefix}", prefix)).expect("a recorded answer")
    }

    /// An expression's answer, with the offset of each row's message beside it.
    pub fn with_offsets(mut self) -> Self {
        if let Self::Table { types, rows } = &mut self {
            types.push("BIGINT".to_owned());
            rows.iter_mut().enumerate().for_each(|(offset, row)| row.push(offset.into()));
        }
        self
    }
}

fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_else(|error| panic!("an expected answer is not JSON: {error}"))
}
