//! The one error type: a SQLSTATE, what is at fault, and the way out.

use std::fmt;

use arrow::error::ArrowError;
use datafusion::common::SchemaError;
use datafusion::error::DataFusionError;
use rillway_udfs::{Fault, FaultKind};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kinds of error, named after the Postgres conditions that carry them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Code {
    Syntax,
    /// Well-formed SQL that means nothing, or nothing that can run.
    InvalidQuery,
    InvalidDefinition,
    InvalidOption,
    /// Unlike other faults in options, a hint on the table can mend it.
    MissingOption,
    TypeMismatch,
    UndefinedTable,
    UndefinedColumn,
    UndefinedFunction,
    UndefinedObject,
    UndefinedCursor,
    UndefinedStatement,
    AmbiguousColumn,
    DuplicateTable,
    DuplicateFunction,
    DuplicateCursor,
    DuplicateStatement,
    WrongObjectType,
    Ungrouped,
    InvalidReference,
    UndefinedParameter,
    UndefinedSchema,
    DuplicateObject,
    InvalidText,
    InvalidMoment,
    InvalidPattern,
    InvalidEscape,
    InvalidSubstring,
    InvalidLogarithm,
    InvalidPower,
    InvalidBucket,
    NullArgument,
    MomentOverflow,
    IntervalOverflow,
    TooManyRows,
    Forbidden,
    /// A message or value that cannot be read or written.
    BadData,
    NotNullViolation,
    Overflow,
    DivisionByZero,
    LimitExceeded,
    OutOfResources,
    /// Kafka or another outside system failed or refused.
    External,
    /// The same, but it may pass: a job tries again.
    Unavailable,
    /// What was stored cannot be read back.
    Damaged,
    /// A job or another server has it.
    InUse,
    /// The job or the session is not in a state to do that.
    WrongState,
    Cancelled,
    NoTransaction,
    FailedTransaction,
    InTransaction,
    ReadOnlyTransaction,
    UndefinedSavepoint,
    FixedSetting,
    /// A prepared statement's result is no longer of the types that the client knows.
    StaleStatement,
    InvalidBinary,
    InvalidEncoding,
    OutOfMemory,
    ProtocolViolation,
    LoginRefused,
    WrongPassword,
    UndefinedDatabase,
    TooManyConnections,
    /// The server has ended the connection.
    Terminated,
    IdleTooLong,
    IdleInTransaction,
    /// Not built yet.
    Unsupported,
    /// A bug.
    Internal,
}

impl Code {
    pub fn sqlstate(self) -> &'static str {
        match self {
            Code::Syntax => "42601",
            Code::InvalidQuery => "42000",
            Code::InvalidDefinition => "42P16",
            Code::InvalidOption | Code::MissingOption => "22023",
            Code::TypeMismatch => "42804",
            Code::UndefinedTable => "42P01",
            Code::UndefinedColumn => "42703",
            Code::UndefinedFunction => "42883",
            Code::UndefinedObject => "42704",
            Code::UndefinedCursor => "34000",
            Code::UndefinedStatement => "26000",
            Code::AmbiguousColumn => "42702",
            Code::DuplicateTable => "42P07",
            Code::DuplicateFunction => "42723",
            Code::DuplicateCursor => "42P03",
            Code::DuplicateStatement => "42P05",
            Code::WrongObjectType => "42809",
            Code::Ungrouped => "42803",
            Code::InvalidReference => "42P10",
            Code::UndefinedParameter => "42P02",
            Code::UndefinedSchema => "3F000",
            Code::DuplicateObject => "42710",
            Code::InvalidText => "22P02",
            Code::InvalidMoment => "22007",
            Code::InvalidPattern => "2201B",
            Code::InvalidEscape => "22025",
            Code::InvalidSubstring => "22011",
            Code::InvalidLogarithm => "2201E",
            Code::InvalidPower => "2201F",
            Code::InvalidBucket => "2201G",
            Code::NullArgument => "22004",
            Code::MomentOverflow => "22008",
            Code::IntervalOverflow => "22015",
            Code::TooManyRows => "21000",
            Code::Forbidden => "42501",
            Code::BadData => "22000",
            Code::NotNullViolation => "23502",
            Code::Overflow => "22003",
            Code::DivisionByZero => "22012",
            Code::LimitExceeded => "54000",
            Code::OutOfResources => "53000",
            Code::External | Code::Unavailable => "58000",
            Code::Damaged => "XX001",
            Code::InUse => "55006",
            Code::WrongState => "55000",
            Code::Cancelled => "57014",
            Code::NoTransaction => "25P01",
            Code::FailedTransaction => "25P02",
            Code::InTransaction => "25001",
            Code::ReadOnlyTransaction => "25006",
            Code::UndefinedSavepoint => "3B001",
            Code::FixedSetting => "55P02",
            Code::InvalidBinary => "22P03",
            Code::InvalidEncoding => "22021",
            Code::OutOfMemory => "53200",
            Code::ProtocolViolation => "08P01",
            Code::LoginRefused => "28000",
            Code::WrongPassword => "28P01",
            Code::UndefinedDatabase => "3D000",
            Code::TooManyConnections => "53300",
            Code::Terminated => "57P01",
            Code::IdleTooLong => "57P05",
            Code::IdleInTransaction => "25P03",
            Code::Unsupported | Code::StaleStatement => "0A000",
            Code::Internal => "XX000",
        }
    }

    /// An error of this kind. Messages are short and start in lower case, as Postgres's do.
    pub fn with(self, message: impl Into<String>) -> Error {
        Error(Box::new(Report { code: self, message: message.into(), detail: None, hint: None, place: None }))
    }
}

/// A place in SQL text. Both numbers count from 1, and columns count characters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place {
    pub line: u64,
    pub column: u64,
}

#[derive(Debug, Clone)]
pub struct Report {
    pub code: Code,
    pub message: String,
    pub detail: Option<String>,
    pub hint: Option<String>,
    pub place: Option<Place>,
}

/// Boxed, so that a `Result` on a hot path stays small.
#[derive(Debug, Clone)]
pub struct Error(Box<Report>);

impl Error {
    /// `what` is something that Flink has and Rillway has not.
    pub fn unsupported(what: impl fmt::Display) -> Error {
        Code::Unsupported.with(format!("{what} is not supported yet"))
    }

    pub fn no_thread(cause: impl fmt::Display) -> Error {
        Code::OutOfResources.with(format!("cannot start a thread: {cause}"))
    }

    /// The error for a panic that was caught, so that it fails one query and no more.
    pub fn from_panic(panic: &(dyn std::any::Any + Send)) -> Error {
        let text = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
        Code::Internal.with(format!("internal error: {}", text.unwrap_or("a panic")))
    }

    /// Whether it is the fault of one message, which may be skipped without harm to the others.
    pub fn is_bad_message(&self) -> bool {
        matches!(self.code, Code::BadData | Code::LimitExceeded | Code::NotNullViolation)
    }

    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        self.0.detail = Some(detail.into());
        self
    }

    /// Says first what it is about.
    pub fn about(mut self, subject: &str) -> Self {
        self.0.message = format!("{subject}: {}", self.0.message);
        self
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// Hints at the name among `known` that `name` is most likely a slip for, if any is close.
    pub fn suggest<'a>(self, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let name = name.to_lowercase();
        let likeness = |other: &str| strsim::normalized_damerau_levenshtein(&name, &other.to_lowercase());
        match known.into_iter().map(|other| (likeness(other), other)).max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((likeness, nearest)) if likeness >= 0.5 => self.hint(format!("did you mean \"{nearest}\"?")),
            _ => self,
        }
    }

    /// Points at `place`, unless the error already points somewhere more exact.
    pub fn at(mut self, place: impl Into<Option<Place>>) -> Self {
        self.0.place = self.0.place.or(place.into());
        self
    }

    /// Forgets the place, for an error in text that the user did not just send, such as a view's body.
    pub fn without_place(mut self) -> Self {
        self.0.place = None;
        self
    }
}

impl std::ops::Deref for Error {
    type Target = Report;

    fn deref(&self) -> &Report {
        &self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.detail.iter().try_for_each(|detail| write!(f, " ({detail})"))
    }
}

impl std::error::Error for Error {}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let code = match fault.kind {
            FaultKind::TypeMismatch => Code::TypeMismatch,
            FaultKind::UnknownFunction => Code::UndefinedFunction,
            FaultKind::UnknownField => Code::UndefinedColumn,
            FaultKind::InvalidValue => Code::BadData,
            FaultKind::InvalidText => Code::InvalidText,
            FaultKind::InvalidMoment => Code::InvalidMoment,
            FaultKind::InvalidArgument => Code::InvalidOption,
            FaultKind::InvalidPattern => Code::InvalidPattern,
            FaultKind::InvalidEscape => Code::InvalidEscape,
            FaultKind::InvalidSubstring => Code::InvalidSubstring,
            FaultKind::InvalidLogarithm => Code::InvalidLogarithm,
            FaultKind::InvalidPower => Code::InvalidPower,
            FaultKind::InvalidBucket => Code::InvalidBucket,
            FaultKind::NullArgument => Code::NullArgument,
            FaultKind::MomentOverflow => Code::MomentOverflow,
            FaultKind::IntervalOverflow => Code::IntervalOverflow,
            FaultKind::TooLarge => Code::LimitExceeded,
            FaultKind::TooManyRows => Code::TooManyRows,
            FaultKind::Overflow => Code::Overflow,
            FaultKind::DivisionByZero => Code::DivisionByZero,
            FaultKind::Unsupported => Code::Unsupported,
        };
        let mut error = code.with(fault.message);
        error.0.hint = fault.hint;
        error
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        DataFusionError::External(Box::new(error))
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        DataFusionError::from(error).into()
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        let mut chain = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
        let ours = chain.find_map(|cause| {
            cause.downcast_ref::<Error>().cloned().or_else(|| cause.downcast_ref::<Fault>().cloned().map(Error::from))
        });
        if let Some(ours) = ours {
            return ours;
        }
        let root = error.find_root();
        let code = match root {
            DataFusionError::SQL(..) => Code::Syntax,
            DataFusionError::Plan(_) => Code::InvalidQuery,
            DataFusionError::NotImplemented(_) => Code::Unsupported,
            DataFusionError::ResourcesExhausted(cause) => {
                let error = Code::OutOfMemory.with("the query needs more memory than its limit").detail(cause);
                return error.hint("the server's --query-memory sets the limit");
            }
            DataFusionError::Execution(why) if why.contains("more than one row") => Code::TooManyRows,
            DataFusionError::Execution(_) => Code::BadData,
            DataFusionError::SchemaError(cause, _) => match **cause {
                SchemaError::FieldNotFound { .. } => Code::UndefinedColumn,
                _ => Code::AmbiguousColumn,
            },
            DataFusionError::ArrowError(cause, _) => match **cause {
                ArrowError::DivideByZero => Code::DivisionByZero,
                ArrowError::ArithmeticOverflow(_) => Code::Overflow,
                ArrowError::CastError(_) | ArrowError::ParseError(_) => Code::BadData,
                ArrowError::OffsetOverflowError(_) => Code::LimitExceeded,
                ArrowError::NotYetImplemented(_) => Code::Unsupported,
                _ => Code::Internal,
            },
            _ => Code::Internal,
        };
        let place = error.diagnostic().and_then(|diagnostic| diagnostic.span);
        code.with(root.message()).at(place.map(|span| Place { line: span.start.line, column: span.start.column }))
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        match error.try_into_panic() {
            Ok(panic) => Error::from_panic(&*panic),
            Err(_) => Code::Cancelled.with("the server is shutting down"),
        }
    }
}
