//! Finds and parses the files of a program.

use rustc_hash::FxHashSet;

use super::error::Problem;
use crate::diagnostic::Diagnostic;
use crate::source::{FileId, Sources, Span};
use crate::syntax::ast::{self, Ident, ItemKind};
use crate::syntax::{Bodies, parse_file};

/// The file of a module that a program uses.
#[derive(Clone, Debug)]
pub struct ModuleFile {
    /// The file's name in messages.
    pub name: String,
    pub text: String,
}

/// Gives the file beside the root file that holds a module (`util` for `util.cell`), or the reason
/// why it cannot be read.
pub type Loader<'a> = dyn FnMut(&str) -> Result<ModuleFile, String> + 'a;

macro_rules! library {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../std/", $name, ".cell")))),*]
    };
}

/// Names and texts.
type Modules = &'static [(&'static str, &'static str)];

const LIBRARY: Modules = &library![
    "arena",
    "ascii",
    "bytes",
    "cell",
    "ckb",
    "derive",
    "entry",
    "int",
    "int_derived",
    "launch",
    "lifted",
    "molecule",
    "option",
    "parts",
    "range",
    "slice",
    "types",
    "vec",
    "wide",
    "witness"
];

/// Modules that are read only if the program, or another of these, has one of the words beside them.
/// A module comes before those that it uses.
const ON_REQUEST: &[(&[&str], Modules)] = &[
    (&["secp256k1"], &library!["secp256k1", "secp256k1_field", "secp256k1_inverse", "secp256k1_limbs"]),
    (&["secp256k1"], &library!["secp256k1_multiply", "secp256k1_point", "secp256k1_scalar"]),
    (&["hash", "type_id"], &library!["hash", "hash_keccak256", "hash_ripemd160"]),
    (&["sighash_all", "sighash_all_keeping"], &library!["sighash"]),
    (&["hash_blake2b"], &library!["hash_blake2b"]),
    (&["hash_sha256"], &library!["hash_sha256", "hash_blocks"]),
];

pub struct Parsed {
    pub name: String,
    pub library: bool,
    pub file: ast::File,
}

pub struct Files {
    /// The root, the user's other modules, then the library.
    pub modules: Vec<Parsed>,
    /// The names by which modules use the root file.
    pub root_names: Vec<String>,
    pub root: Span,
    pub library: Span,
}

/// A module that cannot be read is left out, with an error.
pub fn load(sources: &mut Sources, root: FileId, loader: &mut Loader, errors: &mut Vec<Diagnostic>) -> Files {
    let file = parse_file(sources, root, Bodies::Now, errors);
    let modules = vec![Parsed { name: String::new(), library: false, file }];
    let root_span = sources.file(root).span();
    let mut files = Files { modules, root_names: vec![], root: root_span, library: Span::default() };

    let mut asked = FxHashSet::default();
    let mut next = 0;
    while let Some(module) = files.modules.get(next) {
        next += 1;
        for Ident { name, span } in siblings(&module.file) {
            if !asked.insert(name.clone()) {
                continue;
            }
            let added = match loader(&name) {
                Ok(found) if found.name == sources.file(root).name() => {
                    files.root_names.push(name);
                    continue;
                }
                Ok(found) => sources.add(found.name, &found.text).map_err(|error| error.to_string()),
                Err(reason) => Err(reason),
            };
            match added {
                Ok(id) => {
                    let file = parse_file(sources, id, Bodies::Now, errors);
                    files.modules.push(Parsed { name, library: false, file });
                }
                Err(reason) => errors.push(
                    Problem::MissingModule
                        .at(span, format!("cannot read the module `{name}`"))
                        .label(reason)
                        .hint(format!("`use` names `std`, or a file `{name}.cell` beside this one")),
                ),
            }
        }
    }

    for (name, text) in library_for(sources) {
        match sources.add(format!("std/{name}.cell"), text) {
            Ok(id) => {
                let span = sources.file(id).span();
                files.library = if files.library == Span::default() { span } else { files.library.to(span) };
                let file = parse_file(sources, id, Bodies::OnDemand, errors);
                files.modules.push(Parsed { name: name.into(), library: true, file });
            }
            Err(error) => {
                let error = Problem::Limit.at(root_span.last_byte(), error.to_string());
                errors.push(error.hint("make the program smaller"));
                files.library = Span::default();
                break;
            }
        }
    }
    files
}

/// The modules of the library that the files read so far can need.
fn library_for(sources: &Sources) -> Vec<(&'static str, &'static str)> {
    let mut modules = LIBRARY.to_vec();
    let mut texts: Vec<_> = sources.files().iter().map(|file| file.text()).collect();
    for &(words, group) in ON_REQUEST {
        if texts.iter().any(|text| words.iter().any(|word| has_word(text, word))) {
            modules.extend(group);
            texts.extend(group.iter().map(|&(_, text)| text));
        }
    }
    modules
}

fn has_word(text: &str, word: &str) -> bool {
    let is_inside = |c: char| c.is_alphanumeric() || c == '_';
    let stands_alone =
        |at| !text[..at].ends_with(is_inside) && !text[at + word.len()..].starts_with(is_inside);
    text.match_indices(word).any(|(at, _)| stands_alone(at))
}

/// The first names of a file's `use` paths that can only be other files.
fn siblings(file: &ast::File) -> Vec<Ident> {
    let mut own = FxHashSet::from_iter(["std", "self", "Option"]);
    let mut firsts = vec![];
    for item in &file.items {
        match &item.kind {
            ItemKind::Enum(declared) => own.extend([declared.name.name.as_str()]),
            ItemKind::Use(imports) => {
                for import in imports {
                    let (first, bound) = (&import.path[0], bound_name(import));
                    firsts.push(first);
                    own.extend((!import.glob && bound.name != first.name).then_some(bound.name.as_str()));
                }
            }
            _ => {}
        }
    }
    firsts.into_iter().filter(|first| !own.contains(first.name.as_str())).cloned().collect()
}

/// The name that an import declares, unless it is a glob.
pub fn bound_name(import: &ast::Import) -> &Ident {
    import.rename.as_ref().unwrap_or(&import.path[import.path.len() - 1])
}
