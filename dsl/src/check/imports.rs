//! `use`, and the steps of a path through modules.

use super::error::{Problem, suggest};
use super::items::{Binding, Def, Items, ModuleId};
use super::load::{Files, bound_name};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::ast::{Ident, Import, ItemKind};

/// Why a name was not found. `None` if an error that was already reported explains it.
pub type NotFound = Option<Box<Diagnostic>>;

impl<'a> Items<'a> {
    /// Imports may rely on each other in any order, so they are tried until none gets further.
    pub fn import_all(&mut self, files: &'a Files, errors: &mut Vec<Diagnostic>) {
        let mut waiting = vec![];
        for (index, parsed) in files.modules.iter().enumerate() {
            for item in &parsed.file.items {
                if let ItemKind::Use(imports) = &item.kind {
                    waiting.extend(imports.iter().map(|import| (ModuleId(index), import, item.public)));
                }
            }
        }
        // What a module declares or imports by name wins over what a glob brings.
        let named = waiting.iter().filter(|(_, import, _)| !import.glob);
        let named: rustc_hash::FxHashSet<_> =
            named.map(|&(module, import, _)| (module, bound_name(import).name.as_str())).collect();
        let mut progress = true;
        while std::mem::take(&mut progress) {
            waiting.retain(|&(module, import, public)| {
                let Ok(def) = self.imported(module, import) else { return true };
                if !import.glob {
                    self.bind(module, bound_name(import), def, public, errors);
                    progress = true;
                    return false;
                }
                for (name, binding) in self.contents(module, def) {
                    let names = &mut self.modules[module.0].names;
                    if !names.contains_key(name) && !named.contains(&(module, name)) {
                        names.insert(name, Binding { public, ..binding });
                        progress = true;
                    }
                }
                true
            });
        }
        for (module, import, public) in waiting {
            let Err(error) = self.imported(module, import) else { continue };
            errors.extend(error.map(|error| *error).filter(|error| errors.last() != Some(error)));
            if import.glob {
                self.modules[module.0].incomplete = true;
            } else {
                self.bind(module, bound_name(import), Def::Broken, public, errors);
            }
        }
    }

    fn imported(&self, module: ModuleId, import: &'a Import) -> Result<Def<'a>, NotFound> {
        let first = import.path[0].name.as_str();
        let start = match (self.lookup(module, first), self.siblings.get(first)) {
            _ if first == "self" => Def::Module(module),
            (Some(def @ (Def::Std | Def::Module(_) | Def::Adt(_))), _) => def,
            (_, Some(&sibling)) => Def::Module(sibling),
            (found, None) => found.ok_or(None)?,
        };
        let def = import.path[1..].iter().try_fold(start, |def, name| self.step(module, def, name))?;
        match def {
            Def::Broken if import.glob => Err(None),
            Def::Module(_) | Def::Adt(_) => Ok(def),
            _ if import.glob => Err(no_contents(import.path[import.path.len() - 1].span)),
            _ => Ok(def),
        }
    }

    /// The names inside a module or an enum that `from` may use.
    fn contents(&self, from: ModuleId, def: Def<'a>) -> Vec<(&'a str, Binding<'a>)> {
        match def {
            Def::Module(id) => {
                let names = self.modules[id.0].names.iter().map(|(&name, &binding)| (name, binding));
                names.filter(|(_, binding)| binding.public || self.sees(from, id)).collect()
            }
            Def::Adt(id) if self.adts[id].is_enum => {
                let variants = self.adts[id].variants.iter().map(|variant| variant.name).enumerate();
                let binding =
                    |position, span| Binding { def: Def::Variant(id, position), public: true, span };
                variants.map(|(position, name)| (name.name.as_str(), binding(position, name.span))).collect()
            }
            _ => vec![],
        }
    }

    /// `outer::name`, where `outer` is a module or an enum.
    pub fn step(&self, from: ModuleId, outer: Def<'a>, name: &'a Ident) -> Result<Def<'a>, NotFound> {
        let text = name.name.as_str();
        let place = match outer {
            Def::Broken => return Ok(Def::Broken),
            Def::Std => match self.std.get(text) {
                Some(&id) => return Ok(Def::Module(id)),
                None => "std",
            },
            Def::Module(id) => match self.modules[id.0].names.get(text) {
                Some(binding) if binding.public || self.sees(from, id) => return Ok(binding.def),
                Some(binding) => return Err(Some(self.private(name, binding.span, id).into())),
                None if self.modules[id.0].incomplete => return Err(None),
                None => self.modules[id.0].prefix.strip_suffix("::").unwrap_or("self"),
            },
            Def::Adt(id) => match self.variants.get(&(id, text)) {
                Some(&position) => return Ok(Def::Variant(id, position)),
                None => self.adts[id].name.name.as_str(),
            },
            _ => return Err(no_contents(name.span)),
        };
        let mut names: Vec<_> = self.contents(from, outer).into_iter().map(|(name, _)| name).collect();
        names.extend(self.std.keys().filter(|_| matches!(outer, Def::Std)));
        let error = Problem::UnknownName
            .at(name.span, format!("cannot find `{text}` in `{place}`"))
            .label("not found")
            .hint(suggest(text, names, &format!("check what `{place}` declares")));
        Err(Some(error.into()))
    }

    pub fn private(&self, name: &Ident, declared: Span, owner: ModuleId) -> Diagnostic {
        let error = Problem::Private.at(name.span, format!("`{}` is private", name.name));
        let error = error.label("used outside its module");
        if self.modules[owner.0].library {
            error.hint("only the standard library may use it")
        } else {
            error.also(declared, "declared here").hint("declare it with `pub`")
        }
    }

    /// For a name that neither the module nor the `nearby` locals have.
    pub fn unknown(
        &self,
        module: ModuleId,
        name: &Ident,
        nearby: impl IntoIterator<Item = &'a str>,
    ) -> NotFound {
        let (text, module) = (name.name.as_str(), &self.modules[module.0]);
        let hint = match text {
            "usize" | "isize" => "lengths and indexes are `u64`".into(),
            "str" | "String" => "text is its UTF-8 bytes: `&[u8]`".into(),
            "self" => "only a method, whose first parameter is `self`, has it".into(),
            "Self" => "only an `impl` block has it".into(),
            _ => {
                let names = module.names.keys().chain(self.prelude.keys()).copied().chain(nearby);
                let builtin = ["bool", "u8", "u16", "u32", "u64", "u128"];
                suggest(text, names.chain(builtin), "declare it, or bring it in with `use`")
            }
        };
        let error = Problem::UnknownName.at(name.span, format!("cannot find `{text}`"));
        (!module.incomplete).then(|| error.label("not found here").hint(hint).into())
    }
}

fn no_contents(span: Span) -> NotFound {
    let error = Problem::WrongKind.at(span, "only a module or an enum has names inside it");
    Some(error.label("the path cannot go on here").hint("end the path earlier").into())
}
