//! A function's values as sums, and how they step round its loops.

use cellc_checker::proving::{Atom, Linear};
use cellc_ir::cfg::Cfg;
use cellc_ir::{Binary, BlockId, Condition, DataId, Function, Inst, Op, Operand, Terminator, Value};
use cranelift_entity::{EntityRef, SecondaryMap};

/// How many operations deep a value is opened up.
const DEPTH: u32 = 6;

#[derive(Clone, Copy)]
pub enum Origin<'a> {
    Parameter(usize),
    Result(&'a Inst),
}

/// A parameter of a loop head that starts at one operand, and gains a constant on every pass.
#[derive(Clone, Copy)]
pub struct Induction {
    pub first: Operand,
    pub step: i128,
}

pub struct Shape<'a> {
    pub function: &'a Function,
    pub cfg: Cfg,
    /// The constants in the order of the contract file.
    pub data: &'a [DataId],
    origins: SecondaryMap<Value, Option<(BlockId, Origin<'a>)>>,
    /// The tests that each value is in, with their blocks.
    tests: SecondaryMap<Value, Vec<(BlockId, Condition)>>,
    /// The values that are computed from each, and lead to a test or an edge.
    tested_users: SecondaryMap<Value, Vec<Value>>,
}

pub fn atom(value: Value) -> Atom {
    Atom::Value(value.as_u32())
}

pub fn value(atom: Atom) -> Option<Value> {
    match atom {
        Atom::Value(value) | Atom::Is(value, _) => Some(Value::from_u32(value)),
        _ => None,
    }
}

impl<'a> Shape<'a> {
    pub fn new(function: &'a Function, data: &'a [DataId]) -> Self {
        let (origins, tests, tested_users) = Default::default();
        let mut shape = Self { function, cfg: Cfg::new(function), data, origins, tests, tested_users };
        for (id, block) in &function.blocks {
            for (position, &param) in block.params.iter().enumerate() {
                shape.origins[param] = Some((id, Origin::Parameter(position)));
            }
            for inst in &block.insts {
                inst.results
                    .iter()
                    .for_each(|&result| shape.origins[result] = Some((id, Origin::Result(inst))));
            }
            let branch =
                if let Terminator::Branch(condition, _) = block.end { Some(condition) } else { None };
            for test in block.insts.iter().filter_map(Inst::check).map(|check| check.0).chain(branch) {
                test.args
                    .iter()
                    .filter_map(|arg| arg.value())
                    .for_each(|value| shape.tests[value].push((id, test)));
            }
        }
        for inst in function.insts().collect::<Vec<_>>().into_iter().rev() {
            let (
                Op::Offset | Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl | Binary::Shr),
                [result],
            ) = (inst.op, &inst.results[..])
            else {
                continue;
            };
            if !shape.tests[*result].is_empty() || !shape.tested_users[*result].is_empty() {
                inst.args
                    .iter()
                    .filter_map(|arg| arg.value())
                    .for_each(|arg| shape.tested_users[arg].push(*result));
            }
        }
        shape
    }

    pub fn origin(&self, value: Value) -> (BlockId, Origin<'a>) {
        self.origins[value].expect("a prepared function defines all its values")
    }

    pub fn tests(&self, value: Value) -> &[(BlockId, Condition)] {
        &self.tests[value]
    }

    /// Latest first.
    pub fn tested_users(&self, of: Atom) -> impl Iterator<Item = Atom> {
        value(of).into_iter().flat_map(|value| &self.tested_users[value]).map(|&user| atom(user))
    }

    /// Whether a claim of `block` may speak of all the atoms of `sum`.
    pub fn is_in_scope(&self, sum: &Linear, block: BlockId) -> bool {
        sum.atoms().filter_map(value).all(|value| match self.origin(value) {
            (home, Origin::Result(_)) if home == block => false,
            (home, _) => self.cfg.dominates(home, block),
        })
    }

    pub fn word(&self, operand: Operand) -> Linear {
        match operand {
            Operand::Value(value) => atom(value).into(),
            Operand::Word(word) => Linear::number(word),
            Operand::Slot(slot, offset) => Linear::from(Atom::Object(slot.as_u32())).plus(offset),
            Operand::Arena(offset) => Linear::from(Atom::Arena).plus(offset),
            Operand::Data(data, offset) => {
                let position =
                    self.data.iter().position(|&used| used == data).expect("a constant in use is listed");
                Linear::from(Atom::Constant(position as u32)).plus(offset)
            }
        }
    }

    /// What an operand is if no arithmetic on the way wraps.
    pub fn form(&self, operand: Operand) -> Linear {
        self.form_within(operand, DEPTH)
    }

    pub fn open(&self, sum: &Linear) -> Linear {
        sum.substitute(|atom| matches!(atom, Atom::Value(_)).then_some(self.form(value(atom)?.into())))
    }

    fn form_within(&self, operand: Operand, depth: u32) -> Linear {
        let origin = operand.value().filter(|_| depth > 0).map(|value| self.origin(value).1);
        let Some(Origin::Result(Inst { op, args, .. })) = origin else {
            return operand.word().map_or_else(|| self.word(operand), |word| Linear::number(word as i64));
        };
        let inner = |position: usize| self.form_within(args[position], depth - 1);
        let form = match (op, args.get(1)) {
            (Op::Offset | Op::Binary(Binary::Add), _) => &inner(0) + &inner(1),
            (Op::Binary(Binary::Sub), _) => &inner(0) - &inner(1),
            (Op::Binary(Binary::Mul), Some(&Operand::Word(factor @ ..0x40_0000))) => {
                inner(0).times(factor.into())
            }
            (Op::Binary(Binary::Shl), Some(&Operand::Word(bits @ ..22))) => inner(0).times(1 << bits),
            _ => return self.word(operand),
        };
        if form.is_modest() { form } else { self.word(operand) }
    }

    /// What each edge gives a parameter, and whether it is a loop's edge back.
    pub fn arguments(&self, param: Value) -> Vec<(Operand, bool)> {
        let (block, Origin::Parameter(position)) = self.origin(param) else { return vec![] };
        let from = |&from: &BlockId| {
            let edges = self.function.blocks[from].end.edges().iter().filter(move |edge| edge.to == block);
            edges.map(move |edge| (edge.args[position], self.cfg.dominates(block, from)))
        };
        self.cfg.predecessors(block).iter().flat_map(from).collect()
    }

    /// The one operand that a parameter has when its block is entered from before.
    pub fn first(&self, param: Value) -> Option<Operand> {
        only(self.arguments(param).into_iter().filter(|it| !it.1).map(|it| it.0))
    }

    pub fn induction(&self, param: Value) -> Option<Induction> {
        let again = self.arguments(param).into_iter().filter(|it| it.1);
        let step = only(again.map(|(argument, _)| self.form(argument).above(&atom(param).into())))??;
        (1..1 << 32).contains(&step.abs()).then_some(Induction { first: self.first(param)?, step })
    }

    /// The block and position of the instruction or terminator at each line of the contract file.
    pub fn lines(&self) -> Vec<(BlockId, Option<usize>)> {
        let lines = self.function.blocks.iter().flat_map(|(id, block)| {
            std::iter::once(None).chain((0..=block.insts.len()).map(Some)).map(move |position| (id, position))
        });
        lines.collect()
    }

    pub fn passes(&self, head: BlockId) -> Linear {
        Atom::Passes(head.index() as u32).into()
    }
}

/// The item that all are equal to.
fn only<T: PartialEq>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|first| items.all(|item| item == *first))
}
