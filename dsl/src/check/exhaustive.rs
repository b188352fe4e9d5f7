//! Whether patterns cover every value, and if not, one that they miss.
//!
//! The patterns are rows of a table. The first column is split by each shape that its values can have,
//! and the rows that admit a shape go on with that shape's parts as new columns.

use std::collections::BTreeSet;

use cellc_ir::{IntType, Type, TypeId, Types};
use ethnum::U256;

use super::error::{Checked, Problem};
use super::{Checker, deeper};
use crate::source::Span;
use crate::tree::{Arm, Expr, Pattern, PatternKind};

/// How many cells of the table may be looked at for one `match`.
const MAX_WORK: usize = 20_000_000;

/// The least and the greatest value of a type, as the tree writes them.
pub fn bounds(int: IntType) -> (U256, U256) {
    let most = U256::MAX >> (256 - u32::from(int.bits) + u32::from(int.signed));
    (if int.signed { !most } else { U256::ZERO }, most)
}

/// A value's distance from the least of its type.
pub fn rank(value: U256, int: IntType) -> U256 {
    value.wrapping_sub(bounds(int).0)
}

/// The first column is last. `None` matches anything.
type Row<'p> = Vec<Option<&'p PatternKind>>;

/// A value for each column, in the order of a [`Row`].
type Missed = Option<Vec<String>>;

struct TooComplex;

struct Search<'t> {
    types: &'t Types,
    work: usize,
}

impl Search<'_> {
    fn missed(&mut self, columns: &[TypeId], rows: Vec<Row>) -> Result<Missed, TooComplex> {
        self.work += (rows.len() + 1) * (columns.len() + 1);
        if self.work > MAX_WORK {
            return Err(TooComplex);
        }
        if rows.iter().any(|row| row.iter().all(Option::is_none)) {
            return Ok(None);
        }
        let Some((&ty, rest)) = columns.split_last() else { return Ok(Some(vec![])) };
        let mut split = vec![];
        for mut row in rows {
            let mut heads = vec![row.pop().flatten()];
            while let Some(head) = heads.pop() {
                match head {
                    Some(PatternKind::Or(all)) => heads.extend(all.iter().map(test)),
                    _ => split.push((head, row.clone())),
                }
            }
        }
        deeper(|| self.by_shape(ty, rest, &split))
    }

    fn by_shape(
        &mut self,
        ty: TypeId,
        rest: &[TypeId],
        rows: &[(Option<&PatternKind>, Row)],
    ) -> Result<Missed, TooComplex> {
        let types = self.types;
        let mut plain = |admits: &dyn Fn(&PatternKind) -> bool, shown: String| {
            self.work += rows.len();
            let rows = rows.iter().filter(|(head, _)| head.is_none_or(admits)).map(|(_, row)| row.clone());
            Ok(self.missed(rest, rows.collect())?.map(|missed| [missed, vec![shown]].concat()))
        };
        let heads = || rows.iter().filter_map(|(head, _)| *head);
        match &types[ty] {
            Type::Never => Ok(None),
            Type::Enum { variants, .. } if variants.is_empty() => Ok(None),
            _ if heads().next().is_none() => plain(&|_| true, "_".into()),
            Type::Bool => first([false, true].into_iter().map(|value| {
                plain(&|head| matches!(head, PatternKind::Bool(own) if *own == value), value.to_string())
            })),
            &Type::Int(int) => {
                let range = |head: &PatternKind| match *head {
                    PatternKind::Range(start, end) => Some(rank(start, int)..=rank(end, int)),
                    _ => None,
                };
                // Values between two neighbouring starts match the same rows.
                let (least, most) = bounds(int);
                let ends = heads()
                    .filter_map(range)
                    .flat_map(|range| [Some(*range.start()), range.end().checked_add(U256::ONE)]);
                let starts: BTreeSet<_> =
                    ends.flatten().chain([U256::ZERO]).filter(|&start| start <= rank(most, int)).collect();
                first(starts.into_iter().map(|start| {
                    let value = start.wrapping_add(least);
                    let shown = if int.signed { value.as_i256().to_string() } else { value.to_string() };
                    plain(&|head| range(head).is_some_and(|range| range.contains(&start)), shown)
                }))
            }
            Type::Enum { variants, .. } => {
                first((0..variants.len()).map(|variant| self.by_parts(ty, variant, rest, rows)))
            }
            _ => self.by_parts(ty, 0, rest, rows),
        }
    }

    /// Only the parts that some row tests become columns.
    fn by_parts(
        &mut self,
        ty: TypeId,
        variant: usize,
        rest: &[TypeId],
        rows: &[(Option<&PatternKind>, Row)],
    ) -> Result<Missed, TooComplex> {
        self.work += rows.len();
        let admitted = rows.iter().filter_map(|(head, row)| match head {
            Some(PatternKind::Record { variant: own, fields }) => (*own == variant)
                .then(|| (fields.iter().map(|(position, part)| (*position, part)).collect(), row)),
            Some(PatternKind::Deref(target)) => Some((vec![(0, &**target)], row)),
            _ => Some((vec![], row)),
        });
        let admitted: Vec<(Vec<(usize, &Pattern)>, _)> = admitted.collect();
        let tested = admitted.iter().flat_map(|(parts, _)| parts).filter(|(_, part)| test(part).is_some());
        let tested: BTreeSet<_> = tested.map(|&(position, part)| (position, part.ty)).collect();
        let tested: Vec<_> = tested.into_iter().rev().collect();
        let columns: Vec<_> = rest.iter().copied().chain(tested.iter().map(|&(_, ty)| ty)).collect();
        let mut wide_rows = vec![];
        for (parts, row) in &admitted {
            let mut wide = [row.as_slice(), &vec![None; tested.len()]].concat();
            for (position, part) in parts {
                if let Ok(column) = tested.binary_search_by(|(own, _)| position.cmp(own)) {
                    wide[row.len() + column] = test(part);
                }
            }
            wide_rows.push(wide);
        }
        Ok(self.missed(&columns, wide_rows)?.map(|mut missed| {
            let parts: Vec<_> =
                tested.iter().map(|&(position, _)| position).zip(missed.split_off(rest.len())).collect();
            missed.push(self.shown(ty, variant, &parts));
            missed
        }))
    }

    fn shown(&self, ty: TypeId, variant: usize, parts: &[(usize, String)]) -> String {
        let part = |position| parts.iter().find(|(own, _)| *own == position).map_or("_", |(_, shown)| shown);
        let all = |count: usize| {
            (0..count.min(32)).map(part).chain((count > 32).then_some("..")).collect::<Vec<_>>().join(", ")
        };
        let (name, fields) = match &self.types[ty] {
            Type::Tuple(fields) => return format!("({})", all(fields.len())),
            Type::Array { length, .. } => return format!("[{}]", all(*length as usize)),
            Type::Struct { name, fields, .. } => (name.clone(), fields),
            Type::Enum { name, variants } if name.starts_with("Option<") => {
                (variants[variant].name.clone(), &variants[variant].fields)
            }
            Type::Enum { name, variants } => {
                (format!("{name}::{}", variants[variant].name), &variants[variant].fields)
            }
            _ => return part(0).into(),
        };
        match fields.first() {
            None => name,
            Some(first) if first.name == "0" => format!("{name}({})", all(fields.len())),
            Some(_) => {
                let named = parts
                    .iter()
                    .rev()
                    .map(|(position, shown)| format!("{}: {shown}, ", fields[*position].name));
                format!("{name} {{ {}.. }}", named.collect::<String>())
            }
        }
    }
}

fn first(mut results: impl Iterator<Item = Result<Missed, TooComplex>>) -> Result<Missed, TooComplex> {
    results.find_map(Result::transpose).transpose()
}

/// `None` for a pattern that matches anything.
fn test(pattern: &Pattern) -> Option<&PatternKind> {
    Some(&pattern.kind).filter(|kind| !matches!(kind, PatternKind::Any | PatternKind::Bind { .. }))
}

impl Checker<'_> {
    pub fn check_match(&mut self, subject: &Expr, arms: &[Arm]) -> Checked<()> {
        let patterns = arms.iter().filter(|arm| arm.guard.is_none()).map(|arm| &arm.pattern);
        let Some(missed) = self.missed(subject.ty, patterns, subject.span)? else { return Ok(()) };
        let error = Problem::NotExhaustive.at(subject.span, "this `match` does not cover every value");
        self.fail(
            error.label(format!("`{missed}` has no arm")).hint("add an arm for it, or end with `_ => …`"),
        )
    }

    pub fn check_irrefutable(&mut self, pattern: &Pattern) -> Checked<()> {
        let Some(missed) = self.missed(pattern.ty, [pattern], pattern.span)? else { return Ok(()) };
        let error = Problem::NotExhaustive.at(pattern.span, "this pattern can fail to match");
        self.fail(
            error.label(format!("`{missed}` does not match")).hint("use `let … else`, `if let` or `match`"),
        )
    }

    fn missed<'p>(
        &mut self,
        ty: TypeId,
        patterns: impl IntoIterator<Item = &'p Pattern>,
        span: Span,
    ) -> Checked<Option<String>> {
        let rows = patterns.into_iter().map(|pattern| vec![test(pattern)]).collect();
        match (Search { types: &self.module.types, work: 0 }).missed(&[ty], rows) {
            Ok(missed) => Ok(missed.and_then(|mut missed| missed.pop())),
            Err(TooComplex) => {
                let error = Problem::Limit.at(span, "this `match` has too many cases to check");
                self.fail(error.label("past the limit").hint("end it with `_ => …`, or split it"))
            }
        }
    }
}
