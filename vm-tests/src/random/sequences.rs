//! Random uses of slices and vectors.

use super::types::Ty;
use super::{Generator, Mode};

/// No vector grows past this, so that none runs out of memory.
const LONGEST: u32 = 70;

impl Generator {
    /// The type of the elements of some sequence that is in scope.
    pub(super) fn element_type(&mut self) -> Ty {
        let places = self.places(false).into_iter();
        let elements: Vec<_> = places.filter_map(|place| place.ty.element().cloned()).collect();
        self.rng.choice(elements).filter(|ty| !self.holds_vector(ty)).unwrap_or(Ty::BYTE)
    }

    fn bound(&mut self, depth: u32) -> String {
        match self.rng.u8(..4) {
            0 => format!("({} % 9)", self.expression(&Ty::Int(64, true), depth)),
            1 => self.pick(&["i64::MIN", "i64::MAX", "0"]).into(),
            _ => self.rng.i8(-9..9).to_string(),
        }
    }

    /// A `&[element]`. What it borrows stays borrowed until the caller restores the variables.
    pub(super) fn slice(&mut self, element: &Ty, depth: u32) -> String {
        let inner = depth.saturating_sub(1);
        match self.rng.u8(..if depth == 0 { 1 } else { 8 }) {
            3 | 4 => {
                format!("{}.slice({}, {})", self.slice(element, inner), self.bound(inner), self.bound(inner))
            }
            5 => {
                let condition = self.expression(&Ty::Bool, inner);
                format!("either({condition}, {}, {})", self.slice(element, inner), self.slice(element, inner))
            }
            6 => {
                let [a, b] = [(); 2].map(|()| self.slice(element, inner));
                format!(
                    "either(true, longer({a}, {}).unwrap_or({b}), &[{}; 0])",
                    self.rng.u8(..4),
                    self.expression(element, 0)
                )
            }
            _ => match self.place(false, inner, |ty| ty.element() == Some(element)) {
                Some(place) => {
                    self.variables[place.root].shared += 1;
                    format!("(&{}[..])", place.text)
                }
                None => format!("(&[{}; 3][..])", self.expression(element, inner)),
            },
        }
    }

    /// Frees what `make` borrows, once its expression has ended.
    fn borrowing(&mut self, make: impl FnOnce(&mut Self) -> String) -> String {
        let before = self.variables.clone();
        let text = make(self);
        self.variables = before;
        text
    }

    fn closure(&mut self, element: &Ty, result: &Ty, depth: u32) -> String {
        let name = self.name('x');
        self.declare(&name, element, Mode::Value);
        self.loops += 1;
        let body = self.expression(result, depth);
        self.loops -= 1;
        self.variables.pop();
        format!("|{name}| {body}")
    }

    /// A `bool`, a `u64` or an element, from a sequence.
    pub(super) fn scan(&mut self, ty: &Ty, depth: u32) -> String {
        let is_summary = matches!(*ty, Ty::Bool | Ty::U64) && !self.one_in(4);
        let element = &if is_summary { self.element_type() } else { ty.clone() };
        self.borrowing(|this| {
            let (all, way) = (this.slice(element, depth), this.rng.u8(..4));
            match (ty, way) {
                (_, 0..2) if !is_summary => {
                    format!(
                        "{all}.get({} % 9).unwrap_or({})",
                        this.expression(&Ty::U64, depth),
                        this.expression(ty, depth)
                    )
                }
                _ if !is_summary => {
                    let (name, at) = (this.name('x'), this.rng.u8(..4));
                    format!("pointed({all}, {at}).map_or({}, |{name}| *{name})", this.expression(ty, depth))
                }
                (Ty::Bool, 0) => format!("{all}.any({})", this.closure(element, ty, depth)),
                (Ty::Bool, 1) => format!("({all} == either(true, {0}, {0}))", this.slice(element, 0)),
                (Ty::Bool, _) => {
                    format!(
                        "{all}.{}({})",
                        this.pick(&["starts_with", "ends_with", "contains"]),
                        this.slice(element, depth)
                    )
                }
                (_, 0) => format!("{all}.count({})", this.closure(element, &Ty::Bool, depth)),
                (_, 1) => format!(
                    "{all}.{}({}).unwrap_or(99)",
                    this.pick(&["find", "rfind"]),
                    this.slice(element, depth)
                ),
                _ => format!("{all}.len()"),
            }
        })
    }

    pub(super) fn vector(&mut self, element: &Ty, depth: u32) -> String {
        self.borrowing(|this| match this.rng.u8(..6) {
            0 => format!("Vec::<{element}>::new()"),
            1 => format!(
                "({} ++ {}).sub(0, {LONGEST})",
                this.slice(element, depth),
                this.slice(element, depth)
            ),
            2 => format!("{}.sub({}, {})", this.slice(element, depth), this.bound(depth), this.bound(depth)),
            3 if *element == Ty::BYTE => format!("{}.to_ascii_uppercase()", this.slice(element, depth)),
            _ => format!("{}.to_vec()", this.slice(element, depth)),
        })
    }

    /// Changes a sequence in place.
    pub(super) fn change(&mut self) {
        let Some(place) = self.place(true, 0, |ty| ty.element().is_some()) else { return };
        let (Some(element), all) = (place.ty.element(), &place.text) else { return };
        let (value, at) = (self.name('v'), self.name('v'));
        let lets = format!(
            "let {value} = {}; let {at} = {};",
            self.expression(element, 2),
            self.expression(&Ty::U64, 1)
        );
        let change = match self.rng.u8(..if matches!(place.ty, Ty::Vec(_)) { 14 } else { 5 }) {
            0 => format!("{all}.reverse();"),
            1 => format!("{all}[..{at} % ({all}.len() + 1)].fill({value});"),
            2 => format!(
                "if !{all}.is_empty() {{ let last = {all}.len() - 1; {all}.swap({at} % (last + 1), last); }}"
            ),
            3 | 4 => format!("if {at} % 8 < {all}.len() {{ {all}[{at} % 8] = {value}; }}"),
            5 => format!("let _ = {all}.pop();"),
            6 => format!("{all}.truncate({at} % 6);"),
            7 => format!("{all}.resize({at} % {LONGEST}, {value});"),
            8 => format!("if {at} % 4 < {all}.len() {{ let _ = {all}.remove({at} % 4); }}"),
            9 => format!("if {at} % 4 <= {all}.len() {{ {all}.insert({at} % 4, {value}); }}"),
            10 => format!(
                "let more = {}; {all}.extend(&more); {all}.truncate({LONGEST});",
                self.vector(element, 1)
            ),
            _ => format!("{all}.push({value});"),
        };
        self.line(format!("{{ {lets} {change} }}"));
    }

    /// A slice that is never empty, of sequences that stay borrowed to the end of the block.
    pub(super) fn borrow(&mut self, name: &str) {
        let Some(first) = self.place(false, 1, |ty| matches!(ty, Ty::Array(..))) else { return };
        let Some(element) = first.ty.element() else { return };
        self.variables[first.root].shared += 1;
        let second =
            self.place(false, 1, |ty| ty.element() == Some(element)).unwrap_or_else(|| first.clone());
        self.variables[second.root].shared += 1;
        let (a, b, condition) = (&first.text, &second.text, self.expression(&Ty::Bool, 1));
        let line = match self.rng.u8(..3) {
            0 => format!("let {name} = if {condition} {{ &{a}[..] }} else {{ &{a}[..1] }};"),
            1 => format!("let {name} = &{b}[..];"),
            _ => format!(
                "let mut {name} = Reader {{ rest: &{b}[..] }}; let _ = take(&mut {name}, seed % 3); let {name} = take(&mut {name}, 4);"
            ),
        };
        self.line(format!("{line} let {name} = either({name}.is_empty(), &{a}[..], {name});"));
        self.declare(name, &first.ty, Mode::Slice);
    }
}
