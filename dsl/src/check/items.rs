//! What the files of a program declare, by name.

use cellc_ir::IntType;
use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::{FxHashMap, FxHashSet};

use super::error::Problem;
use super::load::Files;
use super::written::Scope;
use crate::diagnostic::Diagnostic;
use crate::source::{Sources, Span};
use crate::syntax::ast::{self, Flavour, Ident, ItemKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ModuleId(pub usize);

pub const ROOT: ModuleId = ModuleId(0);

/// A struct or an enum.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct AdtId(u32);
entity_impl!(AdtId, "adt");

/// A function as it is written, before any instantiation.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FnDefId(u32);
entity_impl!(FnDefId, "def");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ConstDefId(u32);
entity_impl!(ConstDefId, "def");

#[derive(Clone, Copy)]
pub enum Def<'a> {
    Std,
    Module(ModuleId),
    Adt(AdtId),
    Alias(ModuleId, &'a ast::Alias),
    Variant(AdtId, usize),
    Fn(FnDefId),
    Const(ConstDefId),
    Bool,
    Int(IntType),
    /// `tx` or `group`: the one value of an empty struct.
    Handle(AdtId),
    /// It has an error, which was reported.
    Broken,
}

#[derive(Clone, Copy)]
pub struct Binding<'a> {
    pub def: Def<'a>,
    pub public: bool,
    pub span: Span,
}

pub struct Module<'a> {
    /// As a path starts with it: empty, `util::` or `std::cell::`.
    pub prefix: String,
    pub library: bool,
    pub names: FxHashMap<&'a str, Binding<'a>>,
    /// An error may have hidden some of its names.
    pub incomplete: bool,
}

pub struct Adt<'a> {
    pub module: ModuleId,
    pub name: &'a Ident,
    /// Qualified if another type has its name.
    pub unique_name: String,
    pub generics: &'a [ast::Generic],
    pub flavour: Flavour,
    pub is_enum: bool,
    pub word: bool,
    /// A struct has one.
    pub variants: Vec<Variant<'a>>,
}

#[derive(Clone, Copy)]
pub struct Variant<'a> {
    pub name: &'a Ident,
    pub fields: &'a ast::Fields,
    pub number: Option<&'a ast::Expr>,
}

/// Where a function or a constant is declared.
#[derive(Clone)]
pub struct Home<'a> {
    pub scope: Scope<'a>,
    pub block: Option<&'a ast::Impl>,
}

impl<'a> Home<'a> {
    pub fn generics(&self) -> &'a [ast::Generic] {
        self.block.map_or(&[], |block| &block.generics)
    }
}

#[derive(Clone)]
pub struct FnDef<'a> {
    pub home: Home<'a>,
    pub ast: &'a ast::Function,
    pub attributes: &'a [ast::Attribute],
}

#[derive(Clone)]
pub struct ConstDef<'a> {
    pub home: Home<'a>,
    pub ast: &'a ast::Const,
}

/// What an `impl` block is for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Head {
    Adt(AdtId),
    Bool,
    Int(IntType),
    AnyInteger,
    Slice,
}

#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub binding: Binding<'a>,
    pub module: ModuleId,
    pub block: &'a ast::Impl,
}

/// The library's types that the language itself knows.
#[derive(Clone, Copy, PartialEq, Eq, strum::EnumIter, strum::IntoStaticStr)]
pub enum Lang {
    Option,
    Vec,
    Cell,
    Held,
    List,
    Vector,
    Transaction,
    Group,
    Hash,
    Address,
    ScriptHash,
    SighashAllDigest,
    Epoch,
    Since,
}

#[derive(Default)]
pub struct Items<'a> {
    pub modules: Vec<Module<'a>>,
    pub siblings: FxHashMap<&'a str, ModuleId>,
    pub std: FxHashMap<&'a str, ModuleId>,
    pub prelude: FxHashMap<&'a str, Def<'a>>,
    pub adts: PrimaryMap<AdtId, Adt<'a>>,
    pub variants: FxHashMap<(AdtId, &'a str), usize>,
    pub functions: PrimaryMap<FnDefId, FnDef<'a>>,
    pub constants: PrimaryMap<ConstDefId, ConstDef<'a>>,
    pub members: FxHashMap<(Head, &'a str), Vec<Member<'a>>>,
    /// By [`Lang`].
    lang: Vec<AdtId>,
    type_names: FxHashSet<String>,
}

impl<'a> Items<'a> {
    pub fn collect(files: &'a Files, sources: &Sources, errors: &mut Vec<Diagnostic>) -> Self {
        let mut items = Self::default();
        items.siblings.extend(files.root_names.iter().map(|name| (name.as_str(), ROOT)));
        for (index, parsed) in files.modules.iter().enumerate() {
            let (id, name, library) = (ModuleId(index), parsed.name.as_str(), parsed.library);
            let prefix = match id {
                ROOT => String::new(),
                _ => format!("{}{name}::", if library { "std::" } else { "" }),
            };
            if library { &mut items.std } else { &mut items.siblings }.insert(name, id);
            items.modules.push(Module { prefix, library, names: FxHashMap::default(), incomplete: false });
            for item in &parsed.file.items {
                items.declare(id, item, errors);
            }
        }
        items.fill_prelude();
        items.import_all(files, errors);
        for (index, parsed) in files.modules.iter().enumerate() {
            for item in &parsed.file.items {
                if let ItemKind::Impl(block) = &item.kind {
                    items.declare_members(ModuleId(index), block, sources, errors);
                }
            }
        }
        items
    }

    fn declare(&mut self, module: ModuleId, item: &'a ast::Item, errors: &mut Vec<Diagnostic>) {
        let home = Home { scope: Scope::of(module), block: None };
        if let Some((name, def)) = self.define(home, item, errors) {
            self.bind(module, name, def, item.public, errors);
        }
    }

    fn define(
        &mut self,
        home: Home<'a>,
        item: &'a ast::Item,
        errors: &mut Vec<Diagnostic>,
    ) -> Option<(&'a Ident, Def<'a>)> {
        let module = home.scope.module;
        let word = item.attributes.iter().any(|attribute| matches!(attribute.kind, ast::AttributeKind::Word));
        let adt = |name, generics, flavour, is_enum, variants| Adt {
            module,
            name,
            unique_name: String::new(),
            generics,
            flavour,
            is_enum,
            word,
            variants,
        };
        Some(match &item.kind {
            ItemKind::Const(ast) => (&ast.name, Def::Const(self.constants.push(ConstDef { home, ast }))),
            ItemKind::Alias(alias) => (&alias.name, Def::Alias(module, alias)),
            ItemKind::Function(ast) => {
                (&ast.name, Def::Fn(self.functions.push(FnDef { home, ast, attributes: &item.attributes })))
            }
            ItemKind::Struct(ast::Struct { flavour, name, generics, fields }) => {
                let variants = vec![Variant { name, fields, number: None }];
                (name, self.define_adt(adt(name, generics, *flavour, false, variants), errors))
            }
            ItemKind::Enum(ast::Enum { flavour, name, generics, variants }) => {
                let variant = |v: &'a ast::Variant| Variant {
                    name: &v.name,
                    fields: &v.fields,
                    number: v.number.as_ref(),
                };
                let variants = variants.iter().map(variant).collect();
                (name, self.define_adt(adt(name, generics, *flavour, true, variants), errors))
            }
            ItemKind::Broken { name: Some(name) } => (name, Def::Broken),
            ItemKind::Broken { name: None } => {
                self.modules[module.0].incomplete = true;
                return None;
            }
            ItemKind::Test { body, .. } => {
                let error = Problem::NotBuilt
                    .at(Span { start: item.span.start, end: body.start }, "`test` is not built yet");
                errors.push(
                    error
                        .label("this version of cellc cannot run it")
                        .hint("use `cellc run` with a transaction file"),
                );
                return None;
            }
            ItemKind::Use(_) | ItemKind::Impl(_) => return None,
        })
    }

    fn define_adt(&mut self, mut adt: Adt<'a>, errors: &mut Vec<Diagnostic>) -> Def<'a> {
        let Ident { name, span } = adt.name;
        let module = &self.modules[adt.module.0];
        if adt.word && !module.library {
            let error = Problem::Private.at(*span, "`#[word]` belongs to the standard library");
            errors.push(error.label("declared with it").hint("remove the attribute"));
        }
        adt.unique_name = if builtin(name).is_none() && self.type_names.insert(name.clone()) {
            name.clone()
        } else {
            format!("{}{name}", if adt.module == ROOT { "self::" } else { &module.prefix })
        };
        let id = self.adts.next_key();
        duplicates(adt.variants.iter().map(|variant| variant.name), errors);
        for (position, variant) in adt.variants.iter().enumerate() {
            duplicates(variant.fields.list.iter().map(|field| &field.name), errors);
            if adt.is_enum {
                self.variants.entry((id, &variant.name.name)).or_insert(position);
            }
        }
        Def::Adt(self.adts.push(adt))
    }

    pub fn bind(
        &mut self,
        module: ModuleId,
        name: &'a Ident,
        def: Def<'a>,
        public: bool,
        errors: &mut Vec<Diagnostic>,
    ) {
        let binding = Binding { def, public, span: name.span };
        let first = self.modules[module.0].names.entry(&name.name).or_insert(binding);
        if first.span != name.span {
            errors.push(duplicate(name, first.span));
        }
    }

    fn fill_prelude(&mut self) {
        for lang in <Lang as strum::IntoEnumIterator>::iter() {
            let name: &str = lang.into();
            let mut adts = self.adts.iter();
            let found = adts.find(|(_, adt)| self.modules[adt.module.0].library && adt.name.name == name);
            let (id, _) = found.expect("the library declares the language's own types");
            self.lang.push(id);
            match lang {
                Lang::Held | Lang::List | Lang::Vector => None,
                Lang::Transaction => self.prelude.insert("tx", Def::Handle(id)),
                Lang::Group => self.prelude.insert("group", Def::Handle(id)),
                _ => self.prelude.insert(name, Def::Adt(id)),
            };
        }
        for name in ["Some", "None"] {
            self.prelude.insert(name, Def::Variant(self.lang(Lang::Option), self.option_variant(name)));
        }
        for name in ["spawn", "try_spawn", "exec"] {
            self.prelude.insert(name, Def::Fn(self.library_function("launch", name)));
        }
        self.prelude.insert("std", Def::Std);
    }

    fn declare_members(
        &mut self,
        module: ModuleId,
        block: &'a ast::Impl,
        sources: &Sources,
        errors: &mut Vec<Diagnostic>,
    ) {
        let head = match self.head(module, block) {
            Ok(head) => head,
            Err(error) => {
                self.modules[module.0].incomplete = true;
                return errors.extend(error.map(|error| *error));
            }
        };
        for item in &block.items {
            let home = Home { scope: Scope::of(module), block: Some(block) };
            let Some((name, def)) = self.define(home, item, errors) else { continue };
            let members = self.members.entry((head, &name.name)).or_default();
            let overlaps = |other: &&Member| {
                let generic = !block.generics.is_empty() || !other.block.generics.is_empty();
                generic || sources.text(other.block.ty.span) == sources.text(block.ty.span)
            };
            errors.extend(members.iter().find(overlaps).map(|first| duplicate(name, first.binding.span)));
            members.push(Member {
                binding: Binding { def, public: item.public, span: name.span },
                module,
                block,
            });
        }
    }

    fn head(&self, module: ModuleId, block: &'a ast::Impl) -> Result<Head, Option<Box<Diagnostic>>> {
        let library = self.modules[module.0].library;
        let head = match &block.ty.kind {
            ast::TypeKind::Slice(_) => Some(Head::Slice),
            ast::TypeKind::Path(path) => {
                let first = &path.segments[0].name;
                if block.generics.iter().any(|generic| generic.name.name == first.name) {
                    Some(Head::AnyInteger)
                } else {
                    let start =
                        self.lookup(module, &first.name).ok_or_else(|| self.unknown(module, first, []));
                    let mut rest = path.segments[1..].iter();
                    match rest.try_fold(start?, |def, segment| self.step(module, def, &segment.name))? {
                        Def::Adt(id) if !self.is_library(id) => return Ok(Head::Adt(id)),
                        Def::Adt(id) => Some(Head::Adt(id)),
                        Def::Int(int) => Some(Head::Int(int)),
                        Def::Bool => Some(Head::Bool),
                        Def::Broken => return Err(None),
                        _ => None,
                    }
                }
            }
            _ => None,
        };
        head.filter(|_| library).ok_or_else(|| {
            let error =
                Problem::ForeignImpl.at(block.ty.span, "an `impl` is for one of the program's own types");
            let error = error.label("not a struct or an enum that this program declares");
            Some(error.hint("write a plain function, or wrap the type in a struct").into())
        })
    }

    /// A name as the top level of a module sees it.
    pub fn lookup(&self, module: ModuleId, name: &str) -> Option<Def<'a>> {
        let own = self.modules[module.0].names.get(name).map(|binding| binding.def);
        own.or_else(|| self.prelude.get(name).copied()).or_else(|| builtin(name))
    }

    /// Whether code in `from` may use what is private to `owner`.
    pub fn sees(&self, from: ModuleId, owner: ModuleId) -> bool {
        from == owner || self.modules[from.0].library && self.modules[owner.0].library
    }

    pub fn is_library(&self, adt: AdtId) -> bool {
        self.modules[self.adts[adt].module.0].library
    }

    pub fn lang(&self, lang: Lang) -> AdtId {
        self.lang[lang as usize]
    }

    /// The position of `Some` or `None`.
    pub fn option_variant(&self, name: &'a str) -> usize {
        self.variants[&(self.lang(Lang::Option), name)]
    }

    /// A function that the compiler itself calls.
    pub fn library_function(&self, module: &str, name: &str) -> FnDefId {
        match self.lookup(self.std[module], name) {
            Some(Def::Fn(id)) => id,
            _ => panic!("the library has no function `{module}::{name}`"),
        }
    }
}

fn builtin(name: &str) -> Option<Def<'static>> {
    match name {
        "bool" => Some(Def::Bool),
        _ => IntType::from_name(name).map(Def::Int),
    }
}

pub fn duplicate(name: &Ident, first: Span) -> Diagnostic {
    Problem::DuplicateName
        .at(name.span, format!("`{}` is declared twice", name.name))
        .label("declared again here")
        .also(first, "first declared here")
        .hint("rename one of them")
}

pub fn duplicates<'n>(names: impl IntoIterator<Item = &'n Ident>, errors: &mut Vec<Diagnostic>) {
    let mut seen = FxHashMap::default();
    for name in names {
        errors.extend(seen.insert(&name.name, name.span).map(|first| duplicate(name, first)));
    }
}
