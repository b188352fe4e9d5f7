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
    /// The values that are computed from each and may tell of it, latest first.
    users: SecondaryMap<Value, Vec<Value>>,
    inductions: SecondaryMap<Value, Option<Induction>>,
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
        let (origins, tests, users, inductions) = Default::default();
        let mut shape = Self { function, cfg: Cfg::new(function), data, origins, tests, users, inductions };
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
        for &param in function.blocks.values().flat_map(|block| &block.params) {
            shape.inductions[param] = shape.find_induction(param);
        }
        // Only what is tested, or steps with a loop, has facts beyond its definition.
        let mut has_facts = SecondaryMap::<Value, bool>::new();
        for value in function.values.keys().rev() {
            use Binary::*;
            let operands = match (shape.origin(value).1, shape.inductions[value]) {
                (Origin::Parameter(_), Some(induction)) => vec![induction.first],
                (Origin::Result(inst), _) => match inst.op {
                    Op::Offset
                    | Op::MulWide
                    | Op::Binary(Add | Sub | Mul | Shl | Shr | Divu | Minu | Maxu | And | Or)
                        if has_facts[value] || !shape.tests[value].is_empty() =>
                    {
                        inst.args.to_vec()
                    }
                    _ => continue,
                },
                _ => continue,
            };
            for operand in operands.into_iter().filter_map(Operand::value) {
                has_facts[operand] = true;
                shape.users[operand].push(value);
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

    /// Greater for an atom that is defined later. Values are numbered in that order.
    pub fn age(&self, atom: Atom) -> u64 {
        let of = |value: u32| 4 * (u64::from(value) + 1);
        match atom {
            Atom::Object(_) | Atom::Constant(_) | Atom::Arena => 0,
            Atom::Passes(head) => {
                let params = &self.function.blocks[BlockId::from_u32(head)].params;
                params.first().map_or(0, |first| of(first.as_u32()) - 1)
            }
            Atom::Value(value) => of(value),
            Atom::Size(value) | Atom::Is(value, _) => of(value) + 1,
            Atom::Filled(value) => of(value) + 2,
            Atom::Lack(a, b, _) => of(a.max(b)) + 2,
        }
    }

    /// Whether the atom is one of two sums, and bounded from this side only as both of them are.
    pub fn needs_cases(&self, atom: Atom, from_below: bool) -> bool {
        let op = |value| match self.origin(Value::from_u32(value)).1 {
            Origin::Result(&Inst { op: Op::Binary(op), .. }) => Some(op),
            _ => None,
        };
        match atom {
            Atom::Filled(_) => from_below,
            Atom::Lack(..) => !from_below,
            Atom::Value(value) => match op(value) {
                Some(Binary::Minu) => from_below,
                Some(Binary::Maxu) => !from_below,
                op => matches!(op, Some(Binary::Min | Binary::Max)),
            },
            _ => false,
        }
    }

    pub fn users(&self, of: Atom) -> impl Iterator<Item = Atom> {
        let users: &[Value] = match of {
            Atom::Value(value) => &self.users[Value::from_u32(value)],
            Atom::Passes(head) => &self.function.blocks[BlockId::from_u32(head)].params,
            _ => &[],
        };
        users.iter().map(|&user| atom(user))
    }

    /// What an atom is in terms of its operands, if that is a sum and does not wrap.
    pub fn arithmetic(&self, atom: Atom) -> Option<Linear> {
        let Atom::Value(value) = atom else { return None };
        let Origin::Result(Inst { op, args, results, .. }) = self.origin(Value::from_u32(value)).1 else {
            return None;
        };
        let term = |at: usize| {
            args[at].word().map_or_else(|| self.word(args[at]), |word| Linear::number(word as i64))
        };
        Some(match (op, args.get(1)) {
            (Op::Offset | Op::Binary(Binary::Add), _) => &term(0) + &term(1),
            (Op::Binary(Binary::Sub), _) => &term(0) - &term(1),
            _ if results[0].as_u32() != value => return None,
            (Op::Binary(Binary::Mul) | Op::MulWide, Some(&Operand::Word(factor @ ..0x40_0000))) => {
                term(0).times(factor.into())
            }
            (Op::Binary(Binary::Shl), Some(&Operand::Word(bits @ ..22))) => term(0).times(1 << bits),
            _ => return None,
        })
    }

    /// What a loop's counter is, if it does not wrap.
    pub fn count(&self, atom: Atom) -> Option<Linear> {
        let Atom::Value(value) = atom else { return None };
        let value = Value::from_u32(value);
        let Induction { first, step } = self.inductions[value]?;
        Some(&self.word(first) + &self.passes(self.origin(value).0).times(step))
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
        let own = operand.word().map_or_else(|| self.word(operand), |word| Linear::number(word as i64));
        let sum = operand.value().filter(|_| depth > 0).and_then(|value| self.arithmetic(atom(value)));
        let form =
            sum.map(|sum| sum.substitute(|atom| Some(self.form_within(value(atom)?.into(), depth - 1))));
        form.filter(Linear::is_modest).unwrap_or(own)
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
        self.inductions[param]
    }

    fn find_induction(&self, param: Value) -> Option<Induction> {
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
