//! Cuts each read of the transaction to the bytes that are used.
//!
//! A syscall costs as much as loading 2,000 bytes, so parts that lie further apart than that get reads
//! of their own. A part whose place is known only at run time is taken from the first 2,000 bytes if it
//! lies there, and is read alone if not.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::memory_map::{Pointers, Touch};
use crate::Operand::Word;
use crate::cfg::Cfg;
use crate::tx::WHOLE;
use crate::{
    Binary, BlockId, Builder, Condition, Function, Goal, Inst, Op, Operand, Program, Relation, Scalar, Type,
    TypeId, Types, Value,
};

/// As many bytes as cost what a syscall does.
const WINDOW: i64 = 2000;
/// Skipping fewer bytes than this does not pay for setting the offset.
const LEAST_SKIP: i64 = 32;
/// With more parts at unknown places, the tests and syscalls cost more than a usual item's bytes.
const MOST_MOVING: usize = 4;

pub fn run(function: &mut Function, program: &Program, goal: Goal) {
    if !function.insts().any(|inst| matches!(inst.op, Op::Read { .. })) {
        return;
    }
    let cfg = Cfg::new(function);
    let pointers = Pointers::new(function, &cfg);
    let uses = Uses::new(function, program, &pointers, &cfg);
    let mut plans = FxHashMap::<Value, Plan>::default();
    let mut moving = FxHashMap::default();
    for &block in &cfg.order {
        for inst in &function.blocks[block].insts {
            let Op::Read { capacity, .. } = inst.op else { continue };
            let Some(plan) = uses.plan(inst, capacity, block, goal, &cfg) else { continue };
            moving.extend(plan.moving.iter().map(|(pointer, span)| (*pointer, (inst.clone(), span.clone()))));
            plans.insert(inst.results[2], plan);
        }
    }
    // For each read's pointer, the parts that have reads of their own.
    let mut parts = FxHashMap::<Operand, Vec<(Range<i64>, Operand)>>::default();
    function.rewrite(|builder, inst| {
        if let Some((read, span)) = inst.results.first().and_then(|result| moving.get(result)) {
            let start = Word((pointers.address(inst.args[0]).offset + span.start) as u64);
            let start = builder.binary(Binary::Add, inst.args[1], start);
            let part = near_or_far(builder, read, start, span.end - span.start);
            return Some(vec![builder.offset(part, Word(-span.start as u64))]);
        }
        if let Some(plan) = inst.results.get(2).and_then(|pointer| plans.get(pointer)) {
            let mut status = None;
            for span in &plan.far {
                let [own, _, pointer] =
                    read_part(builder, inst, Word(span.start as u64), span.end - span.start);
                parts.entry(inst.results[2].into()).or_default().push((span.clone(), pointer));
                status = status.or(Some(own));
            }
            if let Op::Read { capacity, .. } = &mut inst.op {
                *capacity = plan.near;
            }
            // Nothing else of the first read is then used.
            return status
                .filter(|_| plan.near == 0 && !uses.used.contains(&inst.results[1]))
                .map(|s| vec![s]);
        }
        for touch in pointers.touches(inst, program) {
            let mut own = parts.get(&touch.at.base).into_iter().flatten();
            if let Some((span, pointer)) = own.find(|(span, _)| span.contains(&touch.at.offset)) {
                let distance = pointers.address(inst.args[touch.arg]).offset - span.start;
                inst.args[touch.arg] = builder.offset(*pointer, Word(distance as u64));
            }
        }
        None
    });
}

fn read_part(builder: &mut Builder, read: &Inst, start: Operand, size: i64) -> [Operand; 3] {
    let Op::Read { item, .. } = read.op else { unreachable!("only reads are planned") };
    let args = [read.args[0], read.args[1], builder.binary(Binary::Add, read.args[2], start)];
    builder.emit(
        Op::Read { item, capacity: size as u32 },
        &args,
        [Scalar::WORD, Scalar::WORD, Scalar::Pointer],
    )
}

fn near_or_far(builder: &mut Builder, read: &Inst, start: Operand, size: i64) -> Operand {
    if size > WINDOW {
        return read_part(builder, read, start, size)[2];
    }
    let [near, far, after] = [&[][..], &[], &[Scalar::Pointer]].map(|params| builder.new_block(params));
    builder.branch(Condition::new(Relation::Ltu, start, Word((WINDOW - size + 1) as u64)), near, far);
    builder.block = near;
    let pointer = builder.offset(read.results[2].into(), start);
    builder.jump(after, &[pointer]);
    builder.block = far;
    let pointer = read_part(builder, read, start, size)[2];
    builder.jump(after, &[pointer]);
    builder.block = after;
    builder.params(after)[0]
}

/// How one read is cut.
struct Plan {
    /// Its own new capacity.
    near: u32,
    far: Vec<Range<i64>>,
    /// Pointers at a distance that is not known, with what is used around each.
    moving: Vec<(Value, Range<i64>)>,
}

#[derive(Default)]
struct Uses {
    /// What is read at fixed distances from each pointer.
    spans: FxHashMap<Value, Vec<Range<i64>>>,
    /// The pointers that are made from each by a distance that is not known.
    derived: FxHashMap<Value, Vec<(Value, BlockId)>>,
    /// Those from which any number of bytes may be read.
    unbounded: FxHashSet<Value>,
    used: FxHashSet<Value>,
}

impl Uses {
    fn new(function: &Function, program: &Program, pointers: &Pointers, cfg: &Cfg) -> Self {
        let mut uses = Self::default();
        let base = |pointer| pointers.address(pointer).base.value();
        for &id in &cfg.order {
            let block = &function.blocks[id];
            for inst in &block.insts {
                for touch in pointers.touches(inst, program) {
                    let Some(base) = touch.at.base.value() else { continue };
                    match touch.bytes().or_else(|| slice_bytes(inst, &touch, program)) {
                        Some(span) => uses.spans.entry(base).or_default().push(span),
                        None => _ = uses.unbounded.insert(base),
                    }
                }
                if inst.op == Op::Offset
                    && base(inst.results[0].into()) == Some(inst.results[0])
                    && let Some(from) = base(inst.args[0])
                {
                    uses.derived.entry(from).or_default().push((inst.results[0], id));
                }
            }
            uses.unbounded.extend(block.end.operands().filter_map(base));
            uses.used.extend(block.operands().filter_map(Operand::value));
        }
        uses
    }

    /// `None` if the read must stay as it is.
    fn plan(&self, read: &Inst, capacity: u32, block: BlockId, goal: Goal, cfg: &Cfg) -> Option<Plan> {
        let pointer = read.results[2];
        let derived = self.derived.get(&pointer).map_or(&[][..], |derived| derived);
        let may_move = capacity == WHOLE && goal == Goal::Cycles && derived.len() <= MOST_MOVING;
        if self.unbounded.contains(&pointer) || !derived.is_empty() && !may_move {
            return None;
        }
        let moving = derived.iter().map(|&(pointer, at)| {
            let is_bounded = !self.unbounded.contains(&pointer) && !self.derived.contains_key(&pointer);
            let runs_once = cfg.loops_around(at).all(|head| cfg.in_loop(head, block));
            let spans = self.spans.get(&pointer).filter(|_| is_bounded && runs_once)?;
            let whole = spans.iter().cloned().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))?;
            (whole.end - whole.start < i32::MAX.into()).then_some((pointer, whole))
        });
        let moving: Vec<_> = moving.collect::<Option<_>>()?;

        // What lies outside the read is behind a check that fails.
        let end = i64::from(capacity).min(i32::MAX.into());
        let spans = self.spans.get(&pointer).into_iter().flatten().filter(|span| span.start < end);
        let mut spans: Vec<_> = spans.map(|span| span.start.max(0)..span.end.clamp(0, end)).collect();
        spans.extend((!moving.is_empty()).then_some(0..WINDOW));
        spans.sort_by_key(|span| span.start);
        let mut far: Vec<Range<i64>> = vec![];
        for span in spans.into_iter().filter(|span| !span.is_empty()) {
            match far.last_mut() {
                Some(last) if span.start < last.end + WINDOW => last.end = last.end.max(span.end),
                _ => far.push(span),
            }
        }
        // A read from further on would not tell the item's size.
        let reach = if self.used.contains(&read.results[1]) { WINDOW } else { LEAST_SKIP };
        let is_near = far.first().is_some_and(|first| first.start < reach);
        let near = if is_near { far.remove(0).end as u32 } else { 0 };
        Some(Plan { near, far, moving })
    }
}

/// For a slice of a known length that is lent to a callee, at least the bytes that it has.
fn slice_bytes(call: &Inst, touch: &Touch, program: &Program) -> Option<Range<i64>> {
    let Op::Call(callee) = call.op else { return None };
    let callee = Some(&program.functions[callee]).filter(|it| !it.outputs.contains(&Scalar::Pointer))?;
    let length = u32::try_from(call.args.get(touch.arg + 1)?.word()?).ok()?;
    let widest = callee.signature.parameters.iter().map(|it| widest_element(&program.types, it.ty)).max()?;
    Some(touch.at.offset..touch.at.offset + i64::from(length) * i64::from(widest))
}

fn widest_element(types: &Types, ty: TypeId) -> u32 {
    match &types[ty] {
        _ if types.class(ty) != crate::Class::View => 1,
        Type::Slice { element, .. } => types.size(*element).max(1),
        view => view.children().into_iter().map(|child| widest_element(types, child)).max().unwrap_or(1),
    }
}
