//! Changes that many passes make to a function.

use cranelift_entity::{PrimaryMap, SecondaryMap};

use crate::cfg::Cfg;
use crate::{BlockId, Builder, Edge, Function, Inst, Operand, Terminator, Value};

/// Values that are to be replaced by other operands.
#[derive(Default)]
pub struct Replacements {
    by: SecondaryMap<Value, Option<Operand>>,
    any: bool,
}

impl Replacements {
    pub fn set(&mut self, value: Value, by: Operand) {
        self.by[value] = Some(by);
        self.any = true;
    }

    pub fn is_empty(&self) -> bool {
        !self.any
    }

    /// Follows replacements to their end.
    pub fn resolve(&mut self, operand: Operand) -> Operand {
        let mut end = operand;
        while let Some(next) = end.value().and_then(|value| self.by[value]) {
            end = next;
        }
        let mut step = operand;
        while let Some(value) = step.value().filter(|_| step != end) {
            step = self.by[value].replace(end).unwrap_or(end);
        }
        end
    }

    pub fn apply(&mut self, function: &mut Function) {
        if self.any {
            for operand in function.blocks.values_mut().flat_map(|block| block.operands_mut()) {
                *operand = self.resolve(*operand);
            }
        }
    }
}

impl Function {
    /// Rebuilds every block. `each` is handed an instruction, with its operands brought up to date,
    /// and a builder at its place, where it may add blocks. It returns the operands that stand for
    /// the results, or `None` to have the instruction kept after whatever it added.
    pub fn rewrite(&mut self, mut each: impl FnMut(&mut Builder, &mut Inst) -> Option<Vec<Operand>>) {
        let mut replacements = Replacements::default();
        for block in Cfg::new(self).order {
            let old = &mut self.blocks[block];
            let (insts, end, site) = (std::mem::take(&mut old.insts), std::mem::take(&mut old.end), old.site);
            old.insts.reserve(insts.len());
            let mut builder = Builder::new(self, block);
            for mut inst in insts {
                builder.site = inst.site;
                inst.args.iter_mut().for_each(|arg| *arg = replacements.resolve(*arg));
                match each(&mut builder, &mut inst) {
                    Some(results) => {
                        inst.results.iter().zip(results).for_each(|(&v, by)| replacements.set(v, by))
                    }
                    None => builder.push(inst),
                }
            }
            builder.site = site;
            builder.end(end);
        }
        replacements.apply(self);
    }

    /// Replaces the operands for which `each` gives another. Its builder stands just before the use.
    pub fn map_operands(&mut self, mut each: impl FnMut(&mut Builder, Operand) -> Option<Operand>) {
        self.rewrite(|builder, inst| {
            inst.args.iter_mut().for_each(|arg| *arg = each(builder, *arg).unwrap_or(*arg));
            None
        });
        for block in Cfg::new(self).order {
            let (mut end, site) = (std::mem::take(&mut self.blocks[block].end), self.blocks[block].site);
            let mut builder = Builder { function: self, block, site };
            end.operands_mut()
                .for_each(|operand| *operand = each(&mut builder, *operand).unwrap_or(*operand));
            builder.end(end);
        }
    }

    /// Drops the blocks, values and slots that are not in use, and numbers the rest in order.
    pub fn compact(&mut self) {
        self.compact_in(Cfg::new(self).order);
    }

    /// For a caller that has the [`Cfg::order`] already.
    pub fn compact_in(&mut self, order: Vec<BlockId>) {
        let mut old_blocks = std::mem::take(&mut self.blocks);
        let old_values = std::mem::take(&mut self.values);
        let old_slots = std::mem::take(&mut self.slots);
        let mut block_ids = SecondaryMap::with_default(Function::ENTRY);
        let mut value_ids = SecondaryMap::<Value, Option<Value>>::with_capacity(old_values.len());
        let mut slot_ids = SecondaryMap::new();
        self.blocks = PrimaryMap::with_capacity(order.len());
        for old in order {
            let mut block = std::mem::take(&mut old_blocks[old]);
            for value in block.definitions_mut() {
                *value = *value_ids[*value].insert(self.values.push(old_values[*value]));
            }
            block_ids[old] = self.blocks.push(block);
        }
        for block in self.blocks.values_mut() {
            for operand in block.operands_mut() {
                match operand {
                    Operand::Value(value) => *value = value_ids[*value].expect("a value in use is defined"),
                    Operand::Slot(slot, _) => {
                        let id: &mut Option<_> = &mut slot_ids[*slot];
                        *slot = *id.get_or_insert_with(|| self.slots.push(old_slots[*slot].clone()));
                    }
                    Operand::Data(..) | Operand::Arena(_) | Operand::Word(_) => {}
                }
            }
            block.end.edges_mut().iter_mut().for_each(|edge| edge.to = block_ids[edge.to]);
        }
    }

    /// Gives each loop with `least_entries` or more a block that runs once, just before it. Says whether
    /// there is such a loop.
    pub fn add_preheaders(&mut self, least_entries: usize) -> bool {
        let cfg = Cfg::new(self);
        let mut changed = false;
        for &head in cfg.order.iter().filter(|&&block| cfg.is_loop_head(block)) {
            let entries = cfg.predecessors(head).iter().filter(|&&from| !cfg.in_loop(head, from));
            if entries.clone().count() < least_entries {
                continue;
            }
            let types: Vec<_> = self.blocks[head].params.iter().map(|&param| self.values[param]).collect();
            let mut builder = Builder { site: self.blocks[head].site, function: self, block: head };
            let before = builder.new_block(&types);
            builder.block = before;
            let mut args = builder.params(before);
            for (index, arg) in args.iter_mut().enumerate() {
                let edges = entries.clone().flat_map(|&from| builder.function.blocks[from].end.edges());
                let mut given = edges.filter(|edge| edge.to == head).map(|edge| edge.args[index]);
                *arg = given.next().filter(|&first| given.all(|other| other == first)).unwrap_or(*arg);
            }
            builder.jump(head, &args);
            let params = &mut self.blocks[before].params;
            let is_kept: Vec<_> =
                params.iter().zip(&args).map(|(&param, &arg)| arg == param.into()).collect();
            params.retain(|&param| args.contains(&param.into()));
            for &from in entries {
                for edge in self.blocks[from].end.edges_mut().iter_mut().filter(|edge| edge.to == head) {
                    let kept = edge.args.iter().zip(&is_kept).filter(|(_, is_kept)| **is_kept);
                    *edge = Edge { to: before, args: kept.map(|(&arg, _)| arg).collect() };
                }
            }
            changed = true;
        }
        changed
    }

    pub fn use_counts(&self) -> SecondaryMap<Value, u32> {
        let mut uses = SecondaryMap::with_capacity(self.values.len());
        let operands = self.blocks.values().flat_map(|block| block.operands());
        operands.filter_map(Operand::value).for_each(|value| uses[value] += 1);
        uses
    }

    pub fn returns(&self) -> bool {
        self.blocks.values().any(|block| matches!(block.end, Terminator::Return(_)))
    }
}
