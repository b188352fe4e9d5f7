//! How many cells an action takes, which is what picks it.

use super::Checker;
use super::draft::Draft;
use super::entry::Plan;
use super::error::{Checked, Problem};
use super::ty::Ty;
use crate::source::Span;
use crate::tree::Count;

/// The sources that the syscalls know the running script's group by.
pub const GROUP_INPUT: u64 = 1 << 56 | 1;
pub const GROUP_OUTPUT: u64 = 1 << 56 | 2;

/// How many cells one side of an action takes.
#[derive(Clone, Copy, Default)]
pub struct Side {
    pub least: u64,
    /// Those that are named one by one, whether needed or optional.
    pub named: u64,
    pub has_list: bool,
}

#[derive(Clone, Copy, Default)]
pub struct GroupShape {
    pub inputs: Side,
    pub outputs: Side,
}

impl Side {
    /// Gives the parameter's position among the side's cells, unless an earlier one leaves it unclear.
    pub fn take(&mut self, count: Count) -> Option<u64> {
        let position = self.named;
        let is_clear = !self.has_list && (count != Count::One || self.least == self.named);
        match count {
            Count::One => (self.least, self.named) = (self.least + 1, position + 1),
            Count::Optional => self.named += 1,
            Count::List => self.has_list = true,
        }
        is_clear.then_some(position)
    }

    pub fn most(self) -> u64 {
        if self.has_list { u64::MAX } else { self.named }
    }

    /// The numbers of cells that both take.
    fn shared(self, other: Self) -> Option<(u64, u64)> {
        Some((self.least.max(other.least), self.most().min(other.most())))
            .filter(|(least, most)| least <= most)
    }
}

impl GroupShape {
    /// The smallest group that both match. A group is never empty.
    pub fn overlap(self, other: Self) -> Option<(u64, u64)> {
        match (self.inputs.shared(other.inputs)?, self.outputs.shared(other.outputs)?) {
            ((0, 0), (0, 0)) => None,
            ((0, 0), (0, _)) => Some((0, 1)),
            ((0, _), (0, _)) => Some((1, 0)),
            ((inputs, _), (outputs, _)) => Some((inputs, outputs)),
        }
    }
}

impl<'a> Checker<'a> {
    pub fn has_cell(&mut self, source: u64, position: u64, span: Span) -> Checked<Draft<'a>> {
        let args = [source, position].map(|number| Draft::number(Ty::U64, number, span));
        self.call_library("entry", "has_cell", &[], args.into(), span)
    }

    pub fn has_shape(&mut self, shape: GroupShape, span: Span) -> Checked<Draft<'a>> {
        let mut tests = vec![];
        let sides = [(GROUP_INPUT, shape.inputs, shape.outputs), (GROUP_OUTPUT, shape.outputs, shape.inputs)];
        for (source, side, _) in sides.into_iter().filter(|(_, side, _)| !side.has_list) {
            tests.push(self.has_cell(source, side.named, span)?.negated());
        }
        // With nothing on the other side, the group's one sure cell is on this one.
        for (source, side, _) in
            sides.into_iter().filter(|(_, side, other)| side.least > u64::from(other.most() == 0))
        {
            tests.push(self.has_cell(source, side.least - 1, span)?);
        }
        Ok(Draft::all(tests, span))
    }

    pub fn check_overlaps(&mut self, actions: &[Plan]) {
        for (index, &Plan { shape, span, tag, .. }) in actions.iter().enumerate() {
            if shape.overlap(shape).is_none() {
                let error = Problem::EntryParameter.at(span, "this action can never run");
                let error = error.label("it takes no cell, but a type script's group always has one");
                self.report(error.hint("give it an `input` or an `output`"));
            }
            let is_told_apart = |other: &Plan| tag.zip(other.tag).is_some_and(|(own, other)| own != other);
            let mut others = actions[..index].iter().filter(|other| !is_told_apart(other));
            if let Some(((inputs, outputs), other)) =
                others.find_map(|it| Some((shape.overlap(it.shape)?, it)))
            {
                let [inputs, outputs] = [(inputs, "input"), (outputs, "output")]
                    .map(|(count, noun)| super::error::counted(count as usize, noun));
                let error = Problem::OverlappingActions.at(span, "two actions match the same transactions");
                let error = error
                    .label(format!("this takes {inputs} and {outputs}"))
                    .also(other.span, "and so does this");
                self.report(error.hint(match (tag, other.tag) {
                    (Some(_), Some(_)) => "give them different tags",
                    (None, None) => "give each a `#[tag = N]`, or different numbers of cells",
                    _ => "give each a `#[tag = N]`: one without a tag matches whatever the witness holds",
                }));
            }
        }
    }
}
