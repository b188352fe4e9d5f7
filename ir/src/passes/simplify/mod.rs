//! Constant folding and value numbering, in one walk of the dominator tree. It also knows what the
//! branches and checks above an instruction have established, and so drops the tests that they settle.
//!
//! Reads of the transaction, loads from memory that never changes, and calls that take and give only
//! words are numbered as arithmetic is.

mod borrows;
mod conditions;
mod counters;
mod division;
mod facts;
mod fold;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::division::Divisions;
use self::facts::{Facts, Range};
use super::memory_map::{Pointers, Region};
use crate::cfg::{Cfg, Visit};
use crate::edit::Replacements;
use crate::{
    Binary, BlockId, Function, Input, Inst, Op, Operand, Operands, Program, Scalar, Site, Terminator, Value,
};

type Results = SmallVec<[Operand; 3]>;

pub fn run(function: &mut Function, program: &Program) -> bool {
    simplify(function, program, None)
}

/// Also replaces divisions by constants. The range of a remainder no longer shows after that.
pub fn with_reciprocals(function: &mut Function, program: &Program) {
    let divides = |inst: &Inst| {
        matches!(inst.op, Op::Binary(Binary::Div | Binary::Divu | Binary::Rem | Binary::Remu))
            && inst.args[1].word().is_some()
    };
    if function.insts().any(divides) {
        simplify(function, program, Some(division::in_addresses(function)));
    }
}

fn simplify(function: &mut Function, program: &Program, divisions: Option<Divisions>) -> bool {
    let cfg = Cfg::new(function);
    let pointers = Pointers::new(function, &cfg);
    let mut pass = Simplifier {
        program,
        pointers,
        facts: Facts::default(),
        numbers: FxHashMap::default(),
        numbered: vec![],
        replacements: Replacements::default(),
        arrivals: SecondaryMap::new(),
        capacities: FxHashMap::default(),
        insts: vec![],
        site: Site::CALLER,
        changed: false,
        divisions,
        function,
    };
    let mut scopes = vec![];
    for visit in cfg.dominator_walk() {
        match visit {
            Visit::Enter(block) => {
                scopes.push((pass.facts.mark(), pass.numbered.len()));
                if block == Function::ENTRY || !pass.arrivals[block].is_empty() {
                    pass.enter(block, &cfg);
                    pass.block(block);
                }
            }
            Visit::Leave(_) => {
                let Some((facts, numbered)) = scopes.pop() else { continue };
                pass.facts.forget_since(facts);
                for key in pass.numbered.drain(numbered..) {
                    pass.numbers.remove(&key);
                }
            }
        }
    }
    for inst in pass.function.blocks.values_mut().flat_map(|block| &mut block.insts) {
        if let Op::Read { capacity, .. } = &mut inst.op {
            *capacity = pass.capacities.get(&inst.results[0].into()).copied().unwrap_or(*capacity);
        }
    }
    pass.changed
}

/// An edge that can still be taken.
#[derive(Clone)]
struct Arrival {
    from: BlockId,
    edge: usize,
    ranges: Vec<Range>,
}

struct Simplifier<'a> {
    function: &'a mut Function,
    program: &'a Program,
    pointers: Pointers,
    facts: Facts,
    numbers: FxHashMap<(Op, Operands), Results>,
    numbered: Vec<(Op, Operands)>,
    replacements: Replacements,
    arrivals: SecondaryMap<BlockId, Vec<Arrival>>,
    /// For the status of a read, the most bytes that any equal read asks for.
    capacities: FxHashMap<Operand, u32>,
    /// The new instructions of the current block.
    insts: Vec<Inst>,
    site: Site,
    changed: bool,
    /// Only if constants are to be divided by with their reciprocals: the divisions that give indexes.
    divisions: Option<Divisions>,
}

impl Simplifier<'_> {
    fn enter(&mut self, block: BlockId, cfg: &Cfg) {
        if block == Function::ENTRY {
            return;
        }
        if cfg.is_loop_head(block) {
            return self.bound_counters(block, cfg);
        }
        let arrivals = std::mem::take(&mut self.arrivals[block]);
        let blocks = &self.function.blocks;
        for (index, &param) in blocks[block].params.iter().enumerate() {
            let mut args =
                arrivals.iter().map(|arrival| blocks[arrival.from].end.edges()[arrival.edge].args[index]);
            match args.next().filter(|&first| args.all(|arg| arg == first)) {
                Some(only) => self.replacements.set(param, only),
                None => {
                    let range = arrivals.iter().map(|arrival| arrival.ranges[index]).reduce(Range::union);
                    self.facts.narrow(param.into(), range.unwrap_or(Range::ANY));
                }
            }
        }
        if let [only] = &arrivals[..]
            && let Terminator::Branch(condition, _) = blocks[only.from].end
        {
            self.facts.assume(if only.edge == 0 { condition } else { condition.negated() });
        }
    }

    fn block(&mut self, id: BlockId) {
        let block = &mut self.function.blocks[id];
        let (insts, mut end, mut site) =
            (std::mem::take(&mut block.insts), std::mem::take(&mut block.end), block.site);
        self.insts = Vec::with_capacity(insts.len());
        for mut inst in insts {
            self.site = inst.site;
            inst.args.iter_mut().for_each(|arg| *arg = self.current(*arg));
            match inst.check() {
                Some((condition, code)) if !self.check(condition, code) => {
                    (end, site) = (Terminator::Exit(code), inst.site);
                    break;
                }
                Some(_) => {}
                None => self.instruction(inst),
            }
        }
        self.site = site;
        let end = self.terminator(id, end);
        let block = &mut self.function.blocks[id];
        (block.insts, block.end, block.site) = (std::mem::take(&mut self.insts), end, site);
    }

    fn current(&mut self, operand: Operand) -> Operand {
        let operand = self.replacements.resolve(operand);
        self.facts.constant(operand).map_or(operand, Operand::Word)
    }

    /// Says whether the check can pass.
    fn check(&mut self, condition: crate::Condition, code: u8) -> bool {
        let simpler = self.condition(condition);
        self.changed |= simpler != Ok(condition);
        let condition = match simpler {
            Ok(condition) => condition,
            Err(holds) => return holds,
        };
        self.facts.assume(condition);
        self.insts.push(Inst::new_check(condition, code, self.site));
        true
    }

    fn terminator(&mut self, from: BlockId, mut end: Terminator) -> Terminator {
        end.operands_mut().for_each(|operand| *operand = self.current(*operand));
        if let Terminator::Branch(condition, edges) = &mut end {
            let simpler = self.condition(*condition);
            self.changed |= simpler != Ok(*condition);
            match simpler {
                Ok(simpler) => *condition = simpler,
                Err(holds) => end = Terminator::Jump(edges[usize::from(!holds)].clone()),
            }
        }
        for (index, edge) in end.edges().iter().enumerate() {
            let mark = self.facts.mark();
            if let (Terminator::Branch(condition, _), false) = (&end, edge.args.is_empty()) {
                self.facts.assume(if index == 0 { *condition } else { condition.negated() });
            }
            let ranges = edge.args.iter().map(|&arg| self.facts.range(arg)).collect();
            self.facts.forget_since(mark);
            self.arrivals[edge.to].push(Arrival { from, edge: index, ranges });
        }
        end
    }

    fn instruction(&mut self, mut inst: Inst) {
        self.canonicalise(&mut inst.op, &mut inst.args);
        let known = self.fold(inst.op, &inst.args).or_else(|| self.lookup(inst.op, &inst.args));
        match known {
            Some(results) => {
                inst.results.iter().zip(results).for_each(|(&result, by)| self.replacements.set(result, by));
                self.changed = true;
            }
            None => self.keep(inst),
        }
    }

    /// The result of a pure operation: folded, reused, or else newly computed.
    fn make(&mut self, mut op: Op, args: &[Operand]) -> Operand {
        let mut args = Operands::from(args);
        self.canonicalise(&mut op, &mut args);
        if let Some(results) = self.fold(op, &args).or_else(|| self.lookup(op, &args)) {
            return results[0];
        }
        let result: Value =
            self.function.values.push(if op == Op::Offset { Scalar::Pointer } else { Scalar::WORD });
        if op == Op::Offset {
            self.pointers.derive(result, args[0]);
        }
        self.keep(Inst { op, args, results: [result].into_iter().collect(), site: self.site });
        result.into()
    }

    fn keep(&mut self, inst: Inst) {
        self.facts.define(&inst);
        if let Some(key) = self.key(inst.op, &inst.args) {
            self.numbered.push(key.clone());
            self.numbers.insert(key, inst.results.iter().map(|&result| result.into()).collect());
        }
        if let Op::Read { capacity, .. } = inst.op {
            self.capacities.insert(inst.results[0].into(), capacity);
        }
        self.insts.push(inst);
    }

    fn lookup(&mut self, op: Op, args: &Operands) -> Option<Results> {
        let results = self.numbers.get(&self.key(op, args)?)?;
        if let Op::Read { capacity, .. } = op {
            self.capacities.entry(results[0]).and_modify(|most| *most = capacity.max(*most));
        }
        Some(results.clone())
    }

    /// What two instructions share if they must give the same results.
    fn key(&self, op: Op, args: &Operands) -> Option<(Op, Operands)> {
        let is_fixed = |pointer: &Operand| self.pointers.region(*pointer) == Region::READ_ONLY;
        let mut args = args.clone();
        let op = match op {
            Op::Read { item, .. } => Op::Read { item, capacity: 0 },
            Op::Binary(binary) if binary.is_commutative() => {
                args.sort();
                op
            }
            Op::Load { .. } | Op::Equal { .. } if args.iter().all(is_fixed) => op,
            Op::Call(callee) if self.program.functions[callee].is_repeatable() => {
                let inputs = &self.program.functions[callee].inputs;
                inputs
                    .iter()
                    .zip(&args)
                    .all(|(input, arg)| matches!(input, Input::Value(_)) || is_fixed(arg))
                    .then_some(op)?
            }
            _ => op.is_pure().then_some(op)?,
        };
        Some((op, args))
    }
}
