//! From source text to the typed IR.

use std::collections::{BTreeMap, BTreeSet};

use cellc_dsl::interpret::{self, Outcome, Reason, Stop};
use cellc_dsl::source::{Location, Sources, Span};
use cellc_dsl::tree;
use cellc_ir::Failure;
use cellc_ir::tx::Transaction;

use crate::{Error, SourceFile, on_large_stack};

/// Gives the file beside the source that holds a module, or the reason why it cannot be read.
pub type Loader<'a> = dyn FnMut(&str) -> Result<SourceFile, String> + Send + 'a;

/// A program that keeps every rule of the language.
pub struct Script {
    pub sources: Sources,
    pub tree: tree::Program,
    /// Typed, and not yet optimised.
    pub ir: cellc_ir::Program,
    /// CKB's hash over the user's files, as `0x` and hex.
    pub source_hash: String,
    /// The file name of each of the user's modules. The root's own name is empty.
    modules: BTreeMap<String, String>,
}

pub fn analyse(source: &SourceFile, loader: &mut Loader) -> Result<Script, Error> {
    on_large_stack(|| {
        let mut sources = Sources::default();
        let root = sources.add(&source.name, &source.text)?;
        let mut modules = BTreeMap::from([(String::new(), source.name.clone())]);
        let mut noting = |module: &str| {
            loader(module).inspect(|file| {
                modules.insert(module.into(), file.name.clone());
            })
        };
        let lowered = cellc_dsl::analyse(&mut sources, root, &mut noting)
            .and_then(|tree| Ok((cellc_dsl::lower(&tree).map_err(|diagnostic| vec![diagnostic])?, tree)));
        match lowered {
            Ok((ir, tree)) => {
                Ok(Script { source_hash: source_hash(&sources, &modules), sources, tree, ir, modules })
            }
            Err(diagnostics) => Err(Error::Source { diagnostics, sources }),
        }
    })?
}

/// `modules` gives each module's file name. Those depend on the folder, so only module names are hashed.
fn source_hash(sources: &Sources, modules: &BTreeMap<String, String>) -> String {
    let mut bytes = vec![];
    for (module, name) in modules {
        let text = sources.files().iter().find(|file| file.name() == name).map_or("", |file| file.text());
        for part in [module, text] {
            bytes.extend((part.len() as u64).to_le_bytes());
            bytes.extend(part.as_bytes());
        }
    }
    cellc_checker::data_hash(&bytes)
}

impl Script {
    /// The names of the user's own functions that the script can reach.
    pub fn user_functions(&self) -> impl Iterator<Item = &str> {
        let reached: BTreeSet<_> = self.ir.functions.values().map(|function| &function.name).collect();
        let own =
            self.tree.module.functions.values().filter(|function| function.origin == tree::Origin::User);
        own.filter(move |f| f.closures > 0 || reached.contains(&f.name))
            .map(|function| function.name.as_str())
    }

    /// Runs the reference interpreter, for at most `steps`.
    pub fn interpret(&self, transaction: &(dyn Transaction + Sync), steps: u64) -> Result<Outcome, Error> {
        on_large_stack(|| interpret::run(&self.tree, transaction, steps))
    }

    /// Where the script rejects a transaction with `code`, and the text of that line. There is no such
    /// place if it takes more than `steps` to get there, or if no code of the user's own is running.
    pub fn rejection(
        &self,
        transaction: &(dyn Transaction + Sync),
        code: u8,
        steps: u64,
    ) -> Result<Option<(Location<'_>, &str)>, Error> {
        match self.interpret(transaction, steps)? {
            outcome if outcome.exit_code().is_some_and(|own| own != code) => {
                // When memory runs out depends on how the vectors are laid out in it.
                if [Some(code), outcome.exit_code()].contains(&Some(Failure::OutOfMemory.code())) {
                    return Ok(None);
                }
                let message =
                    format!("the compiled script and the reference interpreter disagree on exit code {code}");
                Err(Error::Internal { message, listings: None })
            }
            Outcome::Stopped(Stop { reason: Reason::Rejected(_), span, .. }) => Ok(self.user_line(span)),
            _ => Ok(None),
        }
    }

    /// Where a span starts and the text of that line, unless it is in the library.
    pub(crate) fn user_line(&self, span: Span) -> Option<(Location<'_>, &str)> {
        let at = self.sources.locate(span).filter(|at| self.modules.values().any(|name| name == at.file))?;
        let file = self.sources.file(self.sources.file_of(span)?);
        let (before, after) = file.text().split_at(file.range(span).start);
        let start = before.rfind('\n').map_or(0, |at| at + 1);
        Some((at, &file.text()[start..before.len() + after.find('\n').unwrap_or(after.len())]))
    }
}
