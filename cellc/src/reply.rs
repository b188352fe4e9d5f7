//! What a command has to say, for people and for tools. Nothing else prints.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use cellc_driver::{Error, Location, Style};
use serde_json::{Value, json};

#[derive(Clone, Copy)]
pub enum Status {
    Success = 0,
    /// An error in the source, a failed check or a rejected transaction.
    Refusal = 1,
    /// Also a file that cannot be read or written.
    Misuse = 2,
}

pub struct Reply {
    pub status: Status,
    pub stdout: String,
    pub stderr: String,
    /// An object, which takes the place of both texts.
    pub json: Value,
}

/// The error is the reply of a command that could not do its work.
pub type Fallible<T> = Result<T, Box<Reply>>;

pub fn misuse(message: impl Display) -> Box<Reply> {
    Box::new(Reply::error(Status::Misuse, message))
}

pub fn refusal(message: impl Display) -> Box<Reply> {
    Box::new(Reply::error(Status::Refusal, message))
}

pub fn location_json(location: Location) -> Value {
    json!({ "file": location.file, "line": location.line, "column": location.column })
}

impl Reply {
    pub fn new(success: bool, stdout: String, json: Value) -> Self {
        let status = if success { Status::Success } else { Status::Refusal };
        Self { status, stdout, stderr: String::new(), json }
    }

    fn error(status: Status, message: impl Display) -> Self {
        let json = json!({ "error": message.to_string() });
        Self { status, stdout: String::new(), stderr: format!("error: {message}\n"), json }
    }

    /// A wrong command line, or a request for help or the version.
    pub fn usage(error: &clap::Error) -> Self {
        let (styled, plain) = (error.render().ansi().to_string(), error.render().to_string());
        if error.use_stderr() {
            Self {
                stderr: styled,
                ..Self::error(Status::Misuse, plain.trim_start_matches("error: ").trim_end())
            }
        } else {
            Self::new(true, styled, json!({ "text": plain }))
        }
    }

    pub fn send(self, json: bool) -> ExitCode {
        let (stdout, stderr) =
            if json { (format!("{:#}\n", self.json), String::new()) } else { (self.stdout, self.stderr) };
        let printed = anstream::stdout().write_all(stdout.as_bytes()).and_then(|()| io::stdout().flush());
        let (status, stderr) = match printed {
            // A reader that has seen enough changes no verdict.
            Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
                (Status::Misuse, format!("{stderr}error: cannot write to standard output: {cause}\n"))
            }
            _ => (self.status, stderr),
        };
        // There is nowhere left to report a failure of this.
        let _ = anstream::stderr().write_all(stderr.as_bytes());
        ExitCode::from(status as u8)
    }
}

impl From<Error> for Box<Reply> {
    fn from(error: Error) -> Self {
        let mut reply = Reply::error(Status::Refusal, &error);
        if let Error::Source { diagnostics, sources } = &error {
            let rendered: Vec<_> =
                diagnostics.iter().map(|each| each.render(sources, Style::Coloured)).collect();
            reply.stderr = rendered.join("\n\n") + "\n";
            let described = diagnostics.iter().map(|each| {
                json!({
                    "code": each.code.to_string(),
                    "message": each.message,
                    "label": each.primary.text,
                    "hint": each.hint,
                    "location": sources.locate(each.primary.span).map(location_json),
                })
            });
            reply.json["diagnostics"] = described.collect();
        }
        Box::new(reply)
    }
}
