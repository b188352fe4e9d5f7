//! Guesses what may hold at joins and loop heads, for the values that an unproved access depends on.
//! A wrong guess costs only time: it is dropped when an edge fails to show it.

use std::collections::{BTreeMap, BTreeSet};

use cellc_checker::proving::{Atom, Claim, Gap, Linear, Run};
use cellc_ir::{
    Access, BlockId, Class, Function, Input, Inst, Op, Operand, Program, Relation, Scalar, Terminator, Type,
    Value,
};
use cranelift_entity::EntityRef;
use rustc_hash::FxHashSet;

use super::shape::{Induction, Origin, Shape, atom, value};

/// How many values around an access are looked at.
const MOST_VALUES: usize = 48;
/// How many of a value's tests, of the words that may be a length, and of the joins above an access.
const FEW: usize = 6;

/// How unlikely a guess may be. Each one that is made slows the proof of all the others.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Effort {
    Usual,
    Wide,
    Utmost,
}

impl Effort {
    /// How many goals the search may try for one inequality.
    pub fn allowance(self) -> u32 {
        match self {
            Self::Usual => 120,
            Self::Wide => 400,
            Self::Utmost => 1500,
        }
    }
}

pub struct Guesses<'a> {
    shape: &'a Shape<'a>,
    program: &'a Program,
    /// By the position of their block.
    pub claims: BTreeMap<usize, Vec<Claim>>,
    made: FxHashSet<(BlockId, Claim)>,
    /// The parameters and regions that have had their guesses.
    bounded: FxHashSet<Value>,
    filled: FxHashSet<Atom>,
}

impl<'a> Guesses<'a> {
    pub fn new(shape: &'a Shape<'a>, program: &'a Program) -> Self {
        let (claims, made, bounded, filled) = Default::default();
        Self { shape, program, claims, made, bounded, filled }
    }

    /// For the pointers that a repair has given their limits, in pairs of parameters after them.
    pub fn add_limits(&mut self) {
        for (id, block) in self.shape.function.blocks.iter().skip(1) {
            let runs = block.params.split(|&param| !self.is_pointer(param)).collect::<Vec<_>>();
            for rest in runs.into_iter().flat_map(|run| (0..run.len()).map(move |first| &run[first..])) {
                for limits in rest[1..].as_chunks::<2>().0.iter().take(FEW) {
                    let [start, end] = limits.map(|limit| atom(limit).into());
                    self.guess(id, Claim::Written { pointer: atom(rest[0]), start, end });
                }
            }
        }
    }

    pub fn count(&self) -> usize {
        self.made.len()
    }

    /// For a gap in `block`.
    pub fn add(&mut self, block: BlockId, gap: &Gap, effort: Effort) {
        let runs = match gap {
            Gap::Bytes(shortfall) => std::slice::from_ref(&shortfall.run),
            Gap::Overlap(runs) => runs,
            Gap::Claim { .. } => return,
        };
        let related = self.related(runs.iter().flat_map(|run| run.end.atoms()).filter_map(value));
        self.bound_all(&related);
        if effort > Effort::Usual {
            self.orders_at_joins(block, &related);
        }
        let Gap::Bytes(shortfall) = gap else { return };
        shortfall.blank.iter().for_each(|&region| self.fills(region));
        for &param in &related {
            let is_slice =
                self.is_joined(param) && self.is_pointer(param) && self.shape.induction(param).is_none();
            if is_slice && (effort > Effort::Usual || shortfall.merged.is_some() || !shortfall.is_inside) {
                self.extents(param, &shortfall.run, &related, effort);
            }
            if is_slice && effort > Effort::Usual {
                self.window_or_reload(param);
                self.extent_tested_later(param, &shortfall.run, block);
            }
        }
    }

    fn guess(&mut self, block: BlockId, claim: Claim) {
        let fits =
            |sum: &Linear| sum.is_modest() && !sum.terms().is_empty() && self.shape.is_in_scope(sum, block);
        let is_sensible = match &claim {
            Claim::Holds(sum) => fits(sum) && (sum.constant < 0 || sum.terms().iter().any(|term| term.1 < 0)),
            Claim::Written { start, end, .. } => {
                fits(start) && fits(end) && end.above(start).is_none_or(|bytes| bytes >= 0)
            }
        };
        if is_sensible && self.made.insert((block, claim.clone())) {
            self.claims.entry(block.index()).or_default().push(claim);
        }
    }

    fn at_most(&mut self, block: BlockId, low: &Linear, high: &Linear) {
        self.guess(block, Claim::Holds(high - low));
    }

    fn is_pointer(&self, value: Value) -> bool {
        self.shape.function.values[value] == Scalar::Pointer
    }

    fn is_joined(&self, value: Value) -> bool {
        matches!(self.shape.origin(value), (block, Origin::Parameter(_)) if block != Function::ENTRY)
    }

    /// The values that these are computed from or compared with, nearest first.
    fn related(&self, start: impl Iterator<Item = Value>) -> Vec<Value> {
        let mut found: Vec<_> = start.collect();
        let mut next = 0;
        while let Some(&current) = found.get(next).filter(|_| next < MOST_VALUES) {
            next += 1;
            let mut more: Vec<Operand> = match self.shape.origin(current).1 {
                Origin::Result(inst) if inst.op.is_pure() => inst.args.to_vec(),
                Origin::Result(_) => vec![],
                Origin::Parameter(_) => self.shape.arguments(current).into_iter().map(|it| it.0).collect(),
            };
            more.extend(self.shape.tests(current).iter().take(FEW).flat_map(|test| test.1.args));
            // What counts the passes of a loop bounds all that steps with it.
            if self.shape.induction(current).is_some() {
                let params = &self.shape.function.blocks[self.shape.origin(current).0].params;
                let counters = params.iter().filter(|&&param| self.shape.induction(param).is_some());
                more.extend(counters.map(|&param| Operand::Value(param)));
            }
            for value in more.into_iter().filter_map(Operand::value) {
                found.extend((!found.contains(&value)).then_some(value));
            }
        }
        found
    }

    fn bound_all(&mut self, values: &[Value]) {
        for &param in values {
            if self.is_joined(param) && self.bounded.insert(param) {
                self.bounds(param);
            }
        }
    }

    fn bounds(&mut self, param: Value) {
        let shape = self.shape;
        let (block, own, arguments) =
            (shape.origin(param).0, Linear::from(atom(param)), shape.arguments(param));
        let induction = shape.induction(param);
        if let Some(exact) = shape.count(atom(param)) {
            self.at_most(block, &own, &exact);
            self.at_most(block, &exact, &own);
        } else {
            for &(argument, _) in arguments.iter().filter(|it| !it.1).take(FEW) {
                let start = if self.is_pointer(param) { shape.form(argument) } else { shape.word(argument) };
                self.at_most(block, &own, &start);
                self.at_most(block, &start, &own);
            }
        }
        let is_loop = shape.cfg.is_loop_head(block);
        let sources = arguments.iter().filter(|it| it.1 || !is_loop).filter_map(|it| it.0.value());
        for tested in sources.chain(is_loop.then_some(param)).take(FEW) {
            for (_, test) in shape
                .tests(tested)
                .iter()
                .filter(|test| !is_loop || shape.cfg.in_loop(block, test.0))
                .take(FEW)
            {
                let limit = shape.word(test.args[usize::from(test.args[0] == tested.into())]);
                let step = induction.map(|it| it.step);
                let stride = step
                    .filter(|_| matches!(test.relation, Relation::Eq | Relation::Ne))
                    .map_or(1, i128::abs);
                // A test of the parameter itself comes too late to keep it from the limit.
                for gap in [0, if tested == param { 0 } else { stride }] {
                    if step.is_none_or(|step| step > 0) {
                        self.at_most(block, &own.plus(gap), &limit);
                    }
                    if step.is_none_or(|step| step < 0) {
                        self.at_most(block, &limit.plus(gap), &own);
                    }
                }
            }
        }
    }

    /// Both arms of a test may order its operands in the same way.
    fn orders_at_joins(&mut self, block: BlockId, related: &[Value]) {
        let shape = self.shape;
        let above = std::iter::successors(Some(block), |&block| shape.cfg.dominator(block));
        for join in above.take(MOST_VALUES).filter(|&join| shape.cfg.predecessors(join).len() > 1).take(FEW) {
            let fork = shape.cfg.dominator(join).map(|fork| &shape.function.blocks[fork].end);
            let Some(Terminator::Branch(test, _)) = fork else { continue };
            let is_size = |value| matches!(shape.origin(value).1, Origin::Result(inst) if matches!(inst.op, Op::Load { .. }));
            if test
                .args
                .iter()
                .filter_map(|arg| arg.value())
                .any(|value| related.contains(&value) || is_size(value))
            {
                let [a, b] = test.args.map(|arg| shape.word(arg));
                self.at_most(join, &a, &b);
                self.at_most(join, &b, &a);
            }
        }
    }

    /// How far a pointer that several edges bring can be read: a constant, a length, or a variant's field.
    fn extents(&mut self, pointer: Value, wanted: &Run, related: &[Value], effort: Effort) {
        let (shape, types) = (self.shape, &self.program.types);
        let (block, Origin::Parameter(position)) = shape.origin(pointer) else { return };
        let start = Linear::from(atom(pointer));
        let (mut elements, mut referents) = (BTreeSet::from([1]), BTreeSet::new());
        for (_, ty) in types.iter() {
            match *ty {
                Type::Slice { element, .. } => elements.insert(i128::from(types.size(element))),
                Type::Ref { target, .. } => referents.insert(i128::from(types.size(target))),
                _ => false,
            };
        }
        let reach = &shape.open(&wanted.end) - &start;
        let mut lengths = vec![&wanted.end - &wanted.start, Linear::number(reach.constant), reach.clone()];
        if reach.as_number().is_none() && effort > Effort::Usual {
            let limits = related.iter().flat_map(|&value| shape.tests(value)).flat_map(|test| test.1.args);
            let limits: BTreeSet<_> =
                limits.filter_map(Operand::word).filter(|&limit| limit < 1 << 22).collect();
            let counts = limits
                .into_iter()
                .flat_map(|limit| elements.iter().map(move |size| size * i128::from(limit)));
            lengths.extend(counts.chain(referents.iter().copied()).map(Linear::number));
        }
        let arguments = shape.arguments(pointer);
        for &(argument, _) in arguments.iter().take(FEW) {
            let (ty, offset) = match argument {
                Operand::Slot(slot, offset) => (shape.function.slots[slot].ty, offset),
                Operand::Data(data, offset) => (self.program.data[data].ty, offset),
                _ => continue,
            };
            lengths.push(Linear::number(i128::from(types.size(ty)) - i128::from(offset)));
        }
        let mut params: Vec<_> = shape.function.blocks[block].params.iter().copied().enumerate().collect();
        params.retain(|&(_, param)| !self.is_pointer(param));
        params.sort_by_key(|&(at, param)| (!related.contains(&param), at.abs_diff(position + 1)));
        let most = if effort == Effort::Usual { 2 } else { FEW };
        let params =
            params.into_iter().map(|it| it.1).take(if effort == Effort::Utmost { 2 * FEW } else { most });
        let earlier = related.iter().copied().filter(|&value| {
            !self.is_pointer(value)
                && shape.origin(value).0 != block
                && shape.is_in_scope(&atom(value).into(), block)
        });
        for count in params.clone().chain(earlier.take(most)) {
            lengths.extend(elements.iter().map(|&size| Linear::from(atom(count)).times(size)));
        }
        // An absent reference is the word 0, beside the number of another variant.
        let may_be_absent = arguments.iter().any(|(argument, _)| argument.word().is_some());
        if self.has_optional_references()
            && (effort == Effort::Utmost || effort == Effort::Wide && may_be_absent)
        {
            referents.extend(reach.as_number());
            for tag in params {
                let given = shape.arguments(tag).into_iter().map(|it| it.0);
                let numbers = given
                    .chain(shape.tests(tag).iter().flat_map(|test| test.1.args))
                    .filter_map(Operand::word);
                for number in numbers
                    .filter_map(|number| u32::try_from(number).ok())
                    .chain([1])
                    .collect::<BTreeSet<_>>()
                {
                    let is = Linear::from(Atom::Is(tag.as_u32(), number));
                    lengths.extend(referents.iter().map(|&size| is.times(size)));
                }
            }
        }
        for length in lengths {
            self.guess(
                block,
                Claim::Written { pointer: atom(pointer), start: start.clone(), end: &start + &length },
            );
        }
    }

    /// A part of an item lies in a window that is loaded already, or else gets a buffer of its own. Either
    /// way it is loaded as far as the item goes.
    fn window_or_reload(&mut self, pointer: Value) {
        let (shape, start) = (self.shape, Linear::from(atom(pointer)));
        let &[(inside, _), (Operand::Slot(own, 0), _)] = &shape.arguments(pointer)[..] else { return };
        let Some(Origin::Result(Inst { op: Op::Offset, args, .. })) =
            inside.value().map(|it| shape.origin(it).1)
        else {
            return;
        };
        let (Some(at), bytes) = (args[1].value(), self.program.types.size(shape.function.slots[own].ty))
        else {
            return;
        };
        for size in shape
            .tests(at)
            .iter()
            .filter_map(|(_, test)| test.args[0].value())
            .filter(|&size| size != at)
            .take(FEW)
        {
            let end = &start.plus(bytes) - &Atom::Lack(size.as_u32(), at.as_u32(), bytes).into();
            self.guess(
                shape.origin(pointer).0,
                Claim::Written { pointer: atom(pointer), start: start.clone(), end },
            );
        }
    }

    /// A pointer into what a syscall has loaded may be joined before the test of how much that was.
    fn extent_tested_later(&mut self, pointer: Value, wanted: &Run, block: BlockId) {
        let (shape, start) = (self.shape, Linear::from(atom(pointer)));
        let (join, end) = (shape.origin(pointer).0, shape.open(&wanted.end));
        let between =
            std::iter::successors(Some(block), |&block| shape.cfg.dominator(block).filter(|_| block != join));
        for id in between.take(FEW).filter(|_| end.above(&start).is_some()) {
            for test in shape.function.blocks[id].insts.iter().filter_map(Inst::check).take(FEW) {
                let (Relation::Geu, [high, low]) = (test.0.relation, test.0.args) else { continue };
                let slack = &shape.form(high) - &shape.form(low);
                let (&[(Atom::Value(a), 1), (Atom::Value(b), -1)]
                | &[(Atom::Value(b), -1), (Atom::Value(a), 1)]) = slack.terms()
                else {
                    continue;
                };
                let Ok(more) = u32::try_from(-slack.constant) else { continue };
                let end = &end - &Atom::Lack(a, b, more).into();
                self.guess(join, Claim::Written { pointer: atom(pointer), start: start.clone(), end });
            }
        }
    }

    fn has_optional_references(&self) -> bool {
        let types = &self.program.types;
        types.iter().any(|(id, ty)| matches!(ty, Type::Enum { .. }) && types.class(id) == Class::View)
    }

    /// For each loop that writes a region from the bottom up: how far it has come, and how far in the end.
    fn fills(&mut self, region: Atom) {
        if !self.filled.insert(region) {
            return;
        }
        let shape = self.shape;
        // For each loop, the lowest address of each kind that a pass writes.
        let mut lowest: BTreeMap<BlockId, Vec<Linear>> = BTreeMap::new();
        for (id, block) in shape.function.blocks.iter().filter(|(id, _)| shape.cfg.loop_depth(*id) > 0) {
            for inst in &block.insts {
                let mut address = match inst.op {
                    Op::Store { offset, .. } => shape.form(inst.args[0]).plus(offset),
                    Op::Call(callee) => match self.program.functions[callee].inputs.last() {
                        Some(Input::Pointer { access: Access::Fill, .. }) => {
                            shape.form(inst.args[inst.args.len() - 1])
                        }
                        _ => continue,
                    },
                    _ => continue,
                };
                let mut trail = vec![];
                for head in shape.cfg.loops_around(id) {
                    let first = self.on_first_pass(&address, head);
                    trail.extend((first != address).then_some((head, address)));
                    address = shape.open(&first);
                }
                for (head, own) in trail.into_iter().filter(|_| address.atoms().any(|atom| atom == region)) {
                    let known = lowest.entry(head).or_default();
                    match known.iter_mut().find(|other| other.above(&own).is_some()) {
                        Some(other) => other.constant = other.constant.min(own.constant),
                        None => known.push(own),
                    }
                }
            }
        }
        for (head, end) in
            lowest.into_iter().flat_map(|(head, all)| all.into_iter().map(move |end| (head, end)))
        {
            self.fill(region, head, end);
        }
    }

    fn fill(&mut self, pointer: Atom, head: BlockId, end: Linear) {
        let shape = self.shape;
        self.bound_all(&self.related(end.atoms().filter_map(value)));
        let start = self.on_first_pass(&end, head);
        let stride =
            end.terms().iter().filter_map(|&(atom, count)| Some(count * self.counter(atom, head)?.step));
        let stride: i128 = stride.sum();
        self.guess(head, Claim::Written { pointer, start: start.clone(), end });
        let start = shape.open(&start);
        for &block in shape.cfg.loop_blocks(head) {
            let Terminator::Branch(test, edges) = &shape.function.blocks[block].end else { continue };
            let Some(exit) = edges.iter().find(|edge| !shape.cfg.in_loop(head, edge.to)) else { continue };
            for [tested, limit] in [test.args, [test.args[1], test.args[0]]] {
                let &[(counter, 1)] = shape.form(tested).terms() else { continue };
                let Some(Induction { first, step }) = self.counter(counter, head) else { continue };
                let Some(distance) = shape.form(limit).above(&shape.form(first)) else { continue };
                let passes = distance.unsigned_abs().div_ceil(step.unsigned_abs()).min(1 << 32) as i128;
                self.guess(
                    exit.to,
                    Claim::Written { pointer, start: start.clone(), end: start.plus(stride * passes) },
                );
            }
        }
    }

    fn counter(&self, atom: Atom, head: BlockId) -> Option<Induction> {
        self.shape.induction(value(atom).filter(|&value| self.shape.origin(value).0 == head)?)
    }

    fn on_first_pass(&self, sum: &Linear, head: BlockId) -> Linear {
        sum.substitute(|atom| Some(self.shape.word(self.counter(atom, head)?.first)))
    }
}
