//! Turns variables into SSA values, after Braun et al., "Simple and Efficient Construction of Static
//! Single Assignment Form". The front end, scalar replacement and the passes that copy blocks all
//! write `get` and `set`, and leave the rest to this.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use crate::cfg::Cfg;
use crate::edit::Replacements;
use crate::{BlockId, Function, Op, Operand, Scalar, Value, Variable};

/// Removes every `get` and `set`, and compacts the function. A variable that was never set is 0.
pub fn construct(function: &mut Function, variables: &PrimaryMap<Variable, Scalar>) {
    let cfg = Cfg::new(function);
    let mut search =
        Search { cfg: &cfg, at_end: FxHashMap::default(), at_start: FxHashMap::default(), open: vec![] };
    let mut replacements = Replacements::default();
    let mut exposed = vec![];
    for &block in &cfg.order {
        function.blocks[block].insts.retain(|inst| {
            match inst.op {
                Op::Set(variable) => {
                    search.at_end.insert((block, variable), inst.args[0]);
                }
                Op::Get(variable) => match search.at_end.get(&(block, variable)) {
                    Some(&value) => replacements.set(inst.results[0], value),
                    None => exposed.push((block, variable, inst.results[0])),
                },
                _ => return true,
            }
            false
        });
    }
    for (block, variable, result) in exposed {
        replacements.set(result, search.value_at_start(function, block, variable, variables[variable]));
    }
    // Parameters get their arguments in the order in which they were made, so the two line up.
    let mut next = 0;
    while let Some(&(block, variable)) = search.open.get(next) {
        next += 1;
        let mut predecessors = cfg.predecessors(block).to_vec();
        predecessors.dedup();
        for from in predecessors {
            let value = match search.at_end.get(&(from, variable)) {
                Some(&value) => value,
                None => search.value_at_start(function, from, variable, variables[variable]),
            };
            for edge in function.blocks[from].end.edges_mut().iter_mut().filter(|edge| edge.to == block) {
                edge.args.push(value);
            }
        }
    }
    replacements.apply(function);
    remove_trivial_params(function, &cfg);
    function.compact();
}

struct Search<'a> {
    cfg: &'a Cfg,
    at_end: FxHashMap<(BlockId, Variable), Operand>,
    at_start: FxHashMap<(BlockId, Variable), Operand>,
    /// The block parameters made so far.
    open: Vec<(BlockId, Variable)>,
}

impl Search<'_> {
    fn value_at_start(
        &mut self,
        function: &mut Function,
        start: BlockId,
        variable: Variable,
        ty: Scalar,
    ) -> Operand {
        let mut passed = vec![];
        let mut block = start;
        let value = loop {
            if let Some(&value) = self.at_start.get(&(block, variable)) {
                break value;
            }
            passed.push(block);
            match *self.cfg.predecessors(block) {
                [] => break Operand::Word(0),
                [only] => match self.at_end.get(&(only, variable)) {
                    Some(&value) => break value,
                    None => block = only,
                },
                _ => {
                    let param = function.values.push(ty);
                    function.blocks[block].params.push(param);
                    self.open.push((block, variable));
                    break param.into();
                }
            }
        };
        self.at_start.extend(passed.into_iter().map(|block| ((block, variable), value)));
        value
    }
}

/// Replaces each block parameter that is given only one value, besides itself. Says whether there was one.
pub fn remove_trivial_params(function: &mut Function, cfg: &Cfg) -> bool {
    let mut replacements = Replacements::default();
    let mut removed = SecondaryMap::<Value, bool>::new();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &cfg.order[1..] {
            for (index, &param) in function.blocks[block].params.iter().enumerate() {
                if removed[param] {
                    continue;
                }
                let edges =
                    cfg.predecessors(block).iter().flat_map(|&from| function.blocks[from].end.edges());
                let only = {
                    let args =
                        edges.filter(|edge| edge.to == block).map(|e| replacements.resolve(e.args[index]));
                    let mut others = args.filter(|&arg| arg != param.into());
                    others.next().filter(|&first| others.all(|arg| arg == first))
                };
                if let Some(only) = only {
                    replacements.set(param, only);
                    removed[param] = true;
                    changed = true;
                }
            }
        }
    }
    if replacements.is_empty() {
        return false;
    }
    remove_params(function, cfg, |param| removed[param]);
    replacements.apply(function);
    true
}

/// Takes parameters, and their arguments, from every block but the entry.
pub fn remove_params(function: &mut Function, cfg: &Cfg, doomed: impl Fn(Value) -> bool) {
    for &block in &cfg.order {
        let mut end = std::mem::take(&mut function.blocks[block].end);
        for edge in end.edges_mut() {
            let mut params = function.blocks[edge.to].params.iter();
            edge.args.retain(|_| params.next().is_some_and(|&param| !doomed(param)));
        }
        function.blocks[block].end = end;
    }
    for &block in &cfg.order[1..] {
        function.blocks[block].params.retain(|&param| !doomed(param));
    }
}
