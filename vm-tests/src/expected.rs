//! How a test says what a script must exit with.

use std::str::FromStr;

use cellc_driver::Script;
use cellc_ir::Failure;

#[derive(Clone, Debug)]
pub enum Expected {
    Code(u8),
    Failure(Failure),
    Message(String),
}

pub const ACCEPTED: Expected = Expected::Code(0);

impl Expected {
    pub fn matches(&self, code: u8, script: &Script) -> bool {
        match self {
            Self::Code(expected) => code == *expected,
            Self::Failure(failure) => code == failure.code(),
            Self::Message(message) => script.message(code) == Some(message),
        }
    }
}

impl From<Failure> for Expected {
    fn from(failure: Failure) -> Self {
        Self::Failure(failure)
    }
}

impl From<&str> for Expected {
    fn from(message: &str) -> Self {
        Self::Message(message.into())
    }
}

impl FromStr for Expected {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let message = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).map(Self::from);
        (message.or(text.parse().ok().map(Self::Code)).or(text.parse().ok().map(Self::Failure)))
            .ok_or_else(|| format!("`{text}` is not a number, a built-in failure or a quoted message"))
    }
}
