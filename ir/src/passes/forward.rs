//! Reads a value from where it came from: a load takes the word that was stored or just loaded, and
//! whatever reads a copy reads the original. The stores and copies then often have no reader left.

use rustc_hash::FxHashMap;

use super::memory_map::{MemoryMap, Point, Region, SEARCH_LIMIT, Touch, during, may_overlap_any};
use crate::cfg::Cfg;
use crate::{Builder, Function, Inst, Op, Operand, Program, Scalar, Value};

pub fn run(function: &mut Function, program: &Program) -> bool {
    let cfg = Cfg::new(function);
    let map = MemoryMap::new(function, &cfg, program);
    let mut search = Search {
        function,
        program,
        cfg: &cfg,
        map: &map,
        origins: FxHashMap::default(),
        loads: FxHashMap::default(),
    };
    let mut found: FxHashMap<usize, Vec<(Touch, Origin)>> = FxHashMap::default();
    let mut count = 0;
    for &block in &cfg.order {
        for (index, inst) in function.blocks[block].insts.iter().enumerate() {
            let point = map.point(block, index);
            for touch in map.pointers.touches(inst, program).into_iter().filter(|touch| !touch.writes) {
                if let Some(origin) =
                    search.origin(inst, &touch, point).or_else(|| search.repeats(inst, &touch, point))
                {
                    found.entry(count).or_default().push((touch, origin));
                }
            }
            count += 1;
        }
    }
    if found.is_empty() {
        return false;
    }
    count = 0;
    function.rewrite(|builder, inst| {
        count += 1;
        found
            .remove(&(count - 1))?
            .into_iter()
            .find_map(|(touch, origin)| redirect(builder, inst, &touch, origin))
    });
    true
}

#[derive(Clone)]
enum Origin {
    /// The low bytes of this word.
    Word(Operand),
    Memory(Touch),
}

struct Search<'a> {
    function: &'a Function,
    program: &'a Program,
    cfg: &'a Cfg,
    map: &'a MemoryMap,
    /// Where the copy at each time now reads, so that a chain of copies collapses in one pass.
    origins: FxHashMap<usize, Touch>,
    /// The latest load from each address that had to stay, and its result.
    loads: FxHashMap<(Operand, i64, Scalar), (Point, Value)>,
}

/// How many reads back a load of another block is reused. A word that is kept for longer would only be spilled.
const RECENT_READS: usize = 8;

impl Search<'_> {
    /// Value numbering does this for memory that nothing can write.
    fn repeats(&mut self, inst: &Inst, read: &Touch, point: Point) -> Option<Origin> {
        let (Op::Load { ty, .. }, false) = (inst.op, read.region == Region::READ_ONLY) else { return None };
        let own = (point, inst.results[0]);
        let earlier = self.loads.entry((read.at.base, read.at.offset, ty)).or_insert(own);
        let (at, value) = *earlier;
        let is_near = at.block == point.block
            || during(self.map.reads(read.region), at.time..point.time).len() <= RECENT_READS;
        let is_same = value != own.1 && is_near && at.dominates(point, self.cfg) && {
            let since = self.map.between(at, point, self.function, self.cfg);
            !may_overlap_any(during(self.map.writes(read.region), since), read)
        };
        if !is_same {
            *earlier = own;
        }
        is_same.then_some(Origin::Word(value.into()))
    }

    fn origin(&mut self, inst: &Inst, read: &Touch, point: Point) -> Option<Origin> {
        if read.region == Region::READ_ONLY {
            return None;
        }
        let writes = self.map.writes(read.region);
        let earlier = during(writes, 0..point.time).iter().rev().take(SEARCH_LIMIT);
        let (written, write) = earlier.into_iter().find(|(_, write)| write.may_overlap(read))?;
        if !written.dominates(point, self.cfg) || !write.covers(read) {
            return None;
        }
        let since = self.map.between(*written, point, self.function, self.cfg);
        if may_overlap_any(during(writes, point.time..since.end), read) {
            return None;
        }
        let writer = &self.function.blocks[written.block].insts[written.index];
        match (writer.op, inst.op) {
            (Op::Store { .. }, Op::Load { .. }) if write.at == read.at => Some(Origin::Word(writer.args[1])),
            (Op::Zero, Op::Load { .. }) => Some(Origin::Word(Operand::Word(0))),
            (Op::Copy { .. }, _) => {
                let known = self.origins.get(&written.time).cloned();
                let mut source =
                    known.unwrap_or_else(|| self.map.pointers.touches(writer, self.program)[0].clone());
                source.at.offset += read.at.offset - write.at.offset;
                source.size = read.size;
                if may_overlap_any(during(self.map.writes(source.region), since), &source) {
                    return None;
                }
                if let Op::Copy { .. } = inst.op {
                    self.origins.insert(point.time, source.clone());
                }
                Some(Origin::Memory(source))
            }
            _ => None,
        }
    }
}

fn redirect(builder: &mut Builder, inst: &mut Inst, read: &Touch, origin: Origin) -> Option<Vec<Operand>> {
    match (origin, &mut inst.op) {
        (Origin::Word(word), &mut Op::Load { ty, .. }) => return Some(vec![builder.extend(word, ty)]),
        (Origin::Memory(source), op) => {
            inst.args[read.arg] = builder.offset(source.at.base, Operand::Word(source.at.offset as u64));
            if let Op::Load { offset, .. } = op {
                *offset = 0;
            }
        }
        (Origin::Word(_), _) => {}
    }
    None
}
