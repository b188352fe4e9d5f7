//! Names and types: from the syntax tree to the typed tree.
//!
//! Generics have no traits, so a function is checked once for each instantiation, with its type
//! parameters known. Within a body, types are found by unification, and may be settled only by a later
//! line. So each form is checked into a [`Draft`](draft::Draft): its type, and a closure that builds its
//! tree. The closures run once the whole body is inferred, and only if that found no error.
//!
//! - Whatever builds tree sees no type variable.
//! - A call only declares its callee. Bodies are checked from a work list, so that the depth of the
//!   program's calls is not the depth of this code's.
//! - A constant is computed when it is first needed, after all that it calls has been found sound.

mod assign;
mod body;
mod call;
mod coerce;
mod constant;
mod control;
mod create;
mod data;
mod declare;
mod decode;
mod draft;
mod encoding;
mod entry;
mod equality;
mod error;
mod exhaustive;
mod exit_code;
mod expr;
mod imports;
mod instance;
mod intrinsic;
mod items;
mod layout;
mod load;
mod loops;
mod method;
mod operator;
mod parameters;
mod path;
mod pattern;
mod place;
mod range;
mod record;
mod sequence;
mod shape;
mod ty;
mod written;

use rustc_hash::FxHashSet;

pub use self::error::Problem;
pub use self::load::{Loader, ModuleFile};
use crate::diagnostic::{Code, Diagnostic};
use crate::source::{FileId, Sources, Span};
use crate::tree::{Module, Program};

struct Checker<'a> {
    sources: &'a Sources,
    /// All of the library's text.
    library: Span,
    items: items::Items<'a>,
    table: ty::Table,
    layouts: layout::Layouts,
    instances: instance::Instances,
    constants: constant::Constants,
    exit_codes: exit_code::ExitCodes,
    module: Module,
    body: body::Body<'a>,
    diagnostics: Vec<Diagnostic>,
    reported: FxHashSet<(Code, Span)>,
}

pub(crate) fn program(
    sources: &mut Sources,
    root: FileId,
    loader: &mut Loader,
) -> Result<Program, Vec<Diagnostic>> {
    let mut diagnostics = vec![];
    let files = load::load(sources, root, loader, &mut diagnostics);
    if files.library == Span::default() {
        return Err(diagnostics);
    }
    let items = items::Items::collect(&files, sources, &mut diagnostics);
    let mut checker = Checker {
        sources,
        library: files.library,
        items,
        table: ty::Table::new(),
        layouts: layout::Layouts::default(),
        instances: instance::Instances::default(),
        constants: constant::Constants::default(),
        exit_codes: exit_code::ExitCodes::default(),
        module: Module::default(),
        body: body::Body::new(written::Scope::of(items::ROOT), None, 0),
        diagnostics,
        reported: FxHashSet::default(),
    };
    checker.check_declarations();
    let script = checker.script(files.root);
    checker.settle_all();
    let exit_codes = checker.number_exit_codes();
    match script {
        Ok((kind, main, entries)) if checker.diagnostics.is_empty() => {
            Ok(Program { module: checker.module, kind, main, entries, exit_codes })
        }
        _ => {
            checker.diagnostics.sort_by_key(|diagnostic| diagnostic.primary.span.start);
            Err(checker.diagnostics)
        }
    }
}

/// Runs one level of a recursion whose depth the program decides.
fn deeper<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 8 << 20, level)
}
