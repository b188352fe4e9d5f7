//! Removes a copy by making its two ends one buffer.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use super::memory_map::{Address, MemoryMap, Point, Region, SEARCH_LIMIT, Touch, during, may_overlap_any};
use crate::cfg::Cfg;
use crate::{Access, Conversion, Function, Input, Op, Operand, Program, SlotId};

/// `into_result` allows a slot to become part of the caller's destination.
pub fn run(function: &mut Function, program: &Program, into_result: bool) -> bool {
    let cfg = Cfg::new(function);
    let map = MemoryMap::new(function, &cfg, program);
    let search = Search { function, program, cfg: &cfg, map: &map, mentions: mentions(function, &cfg, &map) };
    let mut moved = SecondaryMap::<SlotId, Option<Address>>::new();
    let mut removed = FxHashSet::default();
    // What one merge changes, the map no longer describes.
    let mut changed = FxHashSet::<Region>::default();
    let mut conversions = vec![];
    let mut count = 0;
    for &block in &cfg.order {
        for (index, inst) in function.blocks[block].insts.iter().enumerate() {
            count += 1;
            let Op::Copy { .. } = inst.op else { continue };
            let [from, to] = &map.pointers.touches(inst, program)[..] else { continue };
            if from.region == to.region || changed.contains(&from.region) || changed.contains(&to.region) {
                continue;
            }
            let copy = map.point(block, index);
            let merge = search.is_alias(copy, from, to).map(|slot| (slot, from.at));
            let merge = merge.or_else(|| Some((search.is_draft(copy, from, to, into_result)?, to.at)));
            if let Some((slot, home)) = merge {
                conversions.extend(search.read_back(copy, slot, from, to));
                moved[slot] = Some(home);
                removed.insert(count);
                changed.extend([from.region, to.region].into_iter().filter(|&r| r != Region::READ_ONLY));
            }
        }
    }
    if removed.is_empty() {
        return false;
    }
    conversions.into_iter().for_each(|conversion| function.converts(&program.types, conversion));
    count = 0;
    function.rewrite(|_, _| {
        count += 1;
        removed.contains(&count).then(Vec::new)
    });
    function.map_operands(|builder, operand| match operand {
        Operand::Slot(slot, offset) => moved[slot]
            .map(|home| builder.offset(home.base, Operand::Word((home.offset + i64::from(offset)) as u64))),
        _ => None,
    });
    true
}

/// Every place where a slot's address is an operand.
fn mentions(function: &Function, cfg: &Cfg, map: &MemoryMap) -> SecondaryMap<SlotId, Vec<Point>> {
    let mut mentions = SecondaryMap::<SlotId, Vec<Point>>::new();
    for &id in &cfg.order {
        let block = &function.blocks[id];
        let inside =
            block.insts.iter().enumerate().flat_map(|(i, inst)| inst.args.iter().map(move |&arg| (i, arg)));
        for (index, operand) in inside.chain(block.end.operands().map(|operand| (block.insts.len(), operand)))
        {
            if let Operand::Slot(slot, _) = operand {
                mentions[slot].push(map.point(id, index));
            }
        }
    }
    mentions
}

struct Search<'a> {
    function: &'a Function,
    program: &'a Program,
    cfg: &'a Cfg,
    map: &'a MemoryMap,
    mentions: SecondaryMap<SlotId, Vec<Point>>,
}

impl Search<'_> {
    fn whole_slot(&self, touch: &Touch) -> Option<SlotId> {
        let Operand::Slot(slot, _) = touch.at.base else { return None };
        let size = self.program.types.size(self.function.slots[slot].ty);
        (touch.at.offset == 0 && touch.size == Some(size)).then_some(slot)
    }

    /// What is read from a draft will come out of its destination, which may have another type.
    fn read_back(&self, copy: Point, slot: SlotId, from: &Touch, to: &Touch) -> Option<Conversion> {
        let (types, draft) = (&self.program.types, self.function.slots[slot].ty);
        let home = match to.at.base {
            Operand::Slot(home, _) => self.function.slots[home].ty,
            _ => self.function.signature.result,
        };
        let is_read = self.map.reads(from.region).iter().any(|(at, _)| *at != copy);
        let is_alike = types.holds(home, to.at.offset as u32, draft, &|ty| types.is_nominal(ty));
        (self.whole_slot(from) == Some(slot) && is_read && !is_alike)
            .then_some(Conversion { from: home, to: draft })
    }

    /// The destination is a slot that only ever holds this copy, of something that stays as it is
    /// while the slot is read.
    fn is_alias(&self, copy: Point, from: &Touch, to: &Touch) -> Option<SlotId> {
        let slot = self.whole_slot(to)?;
        let writes = self.map.writes(to.region);
        let alone =
            writes.len() <= SEARCH_LIMIT && writes.iter().all(|(at, w)| *at == copy || !w.may_overlap(to));
        if !alone || !self.mentions[slot].iter().all(|&at| at == copy || copy.dominates(at, self.cfg)) {
            return None;
        }
        let mut end = copy.time;
        for (at, _) in self.map.reads(to.region).iter().filter(|(_, read)| read.may_overlap(to)) {
            if !copy.dominates(*at, self.cfg) {
                return None;
            }
            end = end.max(self.map.between(copy, *at, self.function, self.cfg).end);
        }
        (!may_overlap_any(during(self.map.writes(from.region), copy.time..end), from)).then_some(slot)
    }

    /// The source is a slot that ends with this copy, and the destination holds nothing until then.
    fn is_draft(&self, copy: Point, from: &Touch, to: &Touch, into_result: bool) -> Option<SlotId> {
        let slot = self.whole_slot(from)?;
        let params = self.function.blocks[Function::ENTRY].params.iter().zip(&self.function.inputs);
        let is_result = params.into_iter().any(|(&param, input)| {
            to.at.base == param.into() && matches!(input, Input::Pointer { access: Access::Fill, .. })
        });
        if !(matches!(to.at.base, Operand::Slot(..)) || is_result && into_result) {
            return None;
        }
        let lists = |region| [self.map.reads(region), self.map.writes(region)];
        let finished = lists(from.region)
            .iter()
            .all(|all| !may_overlap_any(during(all, copy.time + 1..usize::MAX), from));
        let unused = lists(to.region).iter().all(|all| !may_overlap_any(during(all, 0..copy.time), to));
        // A copy in a loop must not take its source from outside, as it would need it again.
        let first = self.mentions[slot].first()?;
        let repeats =
            self.cfg.loops_around(copy.block).next().is_some_and(|head| !self.cfg.in_loop(head, first.block));
        (finished && unused && !repeats).then_some(slot)
    }
}
