//! Types as inference sees them, with variables, and their unification.
//!
//! Types are interned, so two without variables are the same exactly when their ids are. A type
//! that holds [`Ty::ERROR`] stands for something already reported, and unifies with anything.

use std::rc::Rc;

use cellc_ir::IntType;
use rustc_hash::FxHashMap;

use super::items::AdtId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty(u32);

impl Ty {
    pub const ERROR: Self = Self(0);
    pub const NEVER: Self = Self(1);
    pub const UNIT: Self = Self(2);
    pub const BOOL: Self = Self(3);
    pub const U8: Self = Self(4);
    pub const U32: Self = Self(5);
    pub const U64: Self = Self(6);
}

/// What a type is, apart from its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Error,
    Never,
    Bool,
    Int(IntType),
    /// An array's length, or a const generic's value.
    Number(u64),
    Variable(usize),
    /// Of an element and a length.
    Array,
    /// `[T]`, which only a place can have.
    Slice,
    Ref {
        mutable: bool,
    },
    Tuple,
    Adt(AdtId),
}

pub type Args = Rc<[Ty]>;

struct Entry {
    kind: Kind,
    args: Args,
    has_variables: bool,
    /// How many names it takes to write.
    weight: u32,
}

#[derive(Clone, Copy)]
enum Variable {
    Free { integer: bool },
    Bound(Ty),
}

pub struct Table {
    entries: Vec<Entry>,
    ids: FxHashMap<(Kind, Args), Ty>,
    variables: Vec<Variable>,
    /// What the running unification has overwritten.
    trail: Vec<(usize, Variable)>,
}

impl Table {
    pub fn new() -> Self {
        let mut table = Self { entries: vec![], ids: FxHashMap::default(), variables: vec![], trail: vec![] };
        let integers = [IntType::U8, IntType::U32, IntType::U64].map(Kind::Int);
        for kind in [Kind::Error, Kind::Never, Kind::Tuple, Kind::Bool].into_iter().chain(integers) {
            table.make(kind, &[]);
        }
        table
    }

    pub fn make(&mut self, kind: Kind, args: &[Ty]) -> Ty {
        let entries = &mut self.entries;
        *self.ids.entry((kind, args.into())).or_insert_with_key(|(_, args)| {
            let parts = || args.iter().map(|arg| &entries[arg.0 as usize]);
            let has_variables = matches!(kind, Kind::Variable(_)) || parts().any(|part| part.has_variables);
            let weight = parts().fold(1, |total: u32, part| total.saturating_add(part.weight));
            entries.push(Entry { kind, args: args.clone(), has_variables, weight });
            Ty(entries.len() as u32 - 1)
        })
    }

    pub fn number(&mut self, value: u64) -> Ty {
        self.make(Kind::Number(value), &[])
    }

    pub fn array(&mut self, element: Ty, length: u64) -> Ty {
        let length = self.number(length);
        self.make(Kind::Array, &[element, length])
    }

    pub fn reference(&mut self, target: Ty, mutable: bool) -> Ty {
        self.make(Kind::Ref { mutable }, &[target])
    }

    /// `&[element]`
    pub fn slice_ref(&mut self, element: Ty, mutable: bool) -> Ty {
        let slice = self.make(Kind::Slice, &[element]);
        self.reference(slice, mutable)
    }

    pub fn fresh(&mut self) -> Ty {
        self.variable(false)
    }

    pub fn fresh_integer(&mut self) -> Ty {
        self.variable(true)
    }

    fn variable(&mut self, integer: bool) -> Ty {
        self.variables.push(Variable::Free { integer });
        self.make(Kind::Variable(self.variables.len() - 1), &[])
    }

    pub fn variable_count(&self) -> usize {
        self.variables.len()
    }

    /// Makes a `u64` of each unconstrained integer among the variables from `first` on.
    pub fn default_integers(&mut self, first: usize) {
        for variable in &mut self.variables[first..] {
            if let Variable::Free { integer: true } = variable {
                *variable = Variable::Bound(Ty::U64);
            }
        }
    }

    fn entry(&self, ty: Ty) -> &Entry {
        &self.entries[ty.0 as usize]
    }

    /// The type itself, or what the variable stands for.
    pub fn shallow(&self, mut ty: Ty) -> Ty {
        while let Kind::Variable(variable) = self.entry(ty).kind
            && let Variable::Bound(bound) = self.variables[variable]
        {
            ty = bound;
        }
        ty
    }

    pub fn kind(&self, ty: Ty) -> Kind {
        self.entry(self.shallow(ty)).kind
    }

    pub fn args(&self, ty: Ty) -> Args {
        self.entry(self.shallow(ty)).args.clone()
    }

    /// The element of an array or a slice, the target of a reference, or a type's first argument.
    pub fn inner(&self, ty: Ty) -> Ty {
        self.entry(self.shallow(ty)).args[0]
    }

    /// The length of an array, once it is known.
    pub fn length(&self, array: Ty) -> Option<u64> {
        match self.kind(self.args(array)[1]) {
            Kind::Number(length) => Some(length),
            _ => None,
        }
    }

    pub fn is_integer(&self, ty: Ty) -> bool {
        match self.kind(ty) {
            Kind::Variable(variable) => matches!(self.variables[variable], Variable::Free { integer: true }),
            kind => matches!(kind, Kind::Int(_)),
        }
    }

    /// Whether nothing at all is known of it.
    pub fn is_unknown(&self, ty: Ty) -> bool {
        matches!(self.kind(ty), Kind::Variable(_)) && !self.is_integer(ty)
    }

    /// With every bound variable replaced.
    pub fn resolve(&mut self, ty: Ty) -> Ty {
        self.resolve_shared(ty, &mut FxHashMap::default())
    }

    fn resolve_shared(&mut self, ty: Ty, done: &mut FxHashMap<Ty, Ty>) -> Ty {
        let ty = self.shallow(ty);
        let entry = self.entry(ty);
        if !entry.has_variables || entry.args.is_empty() {
            return ty;
        }
        if let Some(&resolved) = done.get(&ty) {
            return resolved;
        }
        let (kind, args) = (entry.kind, entry.args.clone());
        let args: Vec<_> = args.iter().map(|&arg| self.resolve_shared(arg, done)).collect();
        let resolved = self.make(kind, &args);
        done.insert(ty, resolved);
        resolved
    }

    /// Of a resolved type.
    pub fn has_variables(&self, ty: Ty) -> bool {
        self.entry(ty).has_variables
    }

    /// Of a resolved type.
    pub fn weight(&self, ty: Ty) -> u32 {
        self.entry(ty).weight
    }

    /// Makes two types the same. If it cannot, it changes nothing.
    pub fn unify(&mut self, a: Ty, b: Ty) -> bool {
        let unified = self.unify_parts(a, b);
        if !unified {
            for &(variable, before) in self.trail.iter().rev() {
                self.variables[variable] = before;
            }
        }
        self.trail.clear();
        unified
    }

    fn unify_parts(&mut self, a: Ty, b: Ty) -> bool {
        let (a, b) = (self.shallow(a), self.shallow(b));
        match (self.kind(a), self.kind(b)) {
            _ if a == b => true,
            // The younger variable points at the older, which keeps chains short.
            (Kind::Variable(x), Kind::Variable(y)) => {
                let (younger, older) = if x > y { (x, b) } else { (y, a) };
                if self.is_integer(a) || self.is_integer(b) {
                    self.set(x.min(y), Variable::Free { integer: true });
                }
                self.set(younger, Variable::Bound(older));
                true
            }
            (Kind::Variable(variable), _) => self.bind(variable, a, b),
            (_, Kind::Variable(variable)) => self.bind(variable, b, a),
            (Kind::Error, _) | (_, Kind::Error) => true,
            (x, y) => {
                let (a, b) = (self.args(a), self.args(b));
                x == y && a.len() == b.len() && a.iter().zip(&*b).all(|(&a, &b)| self.unify_parts(a, b))
            }
        }
    }

    fn bind(&mut self, variable: usize, free: Ty, to: Ty) -> bool {
        let fits = !self.is_integer(free) || self.is_integer(to) || to == Ty::ERROR;
        let allowed = fits && !self.occurs(free, to);
        if allowed {
            self.set(variable, Variable::Bound(to));
        }
        allowed
    }

    fn set(&mut self, variable: usize, value: Variable) {
        self.trail.push((variable, std::mem::replace(&mut self.variables[variable], value)));
    }

    fn occurs(&self, free: Ty, within: Ty) -> bool {
        let within = self.shallow(within);
        let entry = self.entry(within);
        within == free || entry.has_variables && entry.args.iter().any(|&arg| self.occurs(free, arg))
    }
}
