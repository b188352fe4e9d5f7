//! Turns each read of the transaction into a syscall with a buffer, which ends the word level.

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

use super::{launch, loaded};
use crate::Operand::Word;
use crate::tx::{Item, WHOLE};
use crate::{
    Binary, Builder, Condition, Failure, Inst, Level, Op, Operand, Program, Relation, Scalar, Type, Types,
    Value, Variable, ssa,
};

pub fn syscalls(program: &mut Program) {
    let plans = loaded::plan(program);
    for (id, function) in program.functions.iter_mut() {
        let (plan, mut variables, mut ends) = (&plans[id], PrimaryMap::new(), FxHashMap::default());
        for &read in plan.held.values().flatten().collect::<std::collections::BTreeSet<_>>() {
            ends.insert(read, variables.push(Scalar::WORD));
        }
        let mut loads = Loads { types: &mut program.types, plan, ends, length: None, loaded: None };
        function.rewrite(|builder, inst| loads.lower(builder, inst));
        if !variables.is_empty() {
            ssa::construct(function, &variables);
        }
    }
    program.level = Level::Machine;
}

struct Loads<'a> {
    types: &'a mut Types,
    plan: &'a loaded::Plan,
    /// Where in `loaded` each item ends that another must lie after.
    ends: FxHashMap<Value, Variable>,
    length: Option<Operand>,
    loaded: Option<Operand>,
}

impl Loads<'_> {
    fn lower(&mut self, builder: &mut Builder, inst: &Inst) -> Option<Vec<Operand>> {
        Some(match inst.op {
            Op::Read { item, capacity: WHOLE } => self.whole(builder, inst, item),
            Op::Read { item, capacity } => {
                let buffer = match capacity {
                    0 => self.length(builder),
                    _ => self.buffer(builder, &format!("({item})"), capacity),
                };
                let status = self.call(builder, inst, item, buffer, Word(capacity.into()));
                vec![status, self.size(builder), buffer]
            }
            // The same syscall as most reads nearby, so its number is often in place.
            Op::CellExists => {
                let buffer = self.length(builder);
                let status = self.call(builder, inst, Item::CellData, buffer, Word(0));
                vec![builder.compare(Relation::Eq, status, Word(0))]
            }
            Op::Launch(kind) => vec![launch::lower(builder, self.types, kind, &inst.args)],
            _ => return None,
        })
    }

    fn whole(&mut self, builder: &mut Builder, read: &Inst, item: Item) -> Vec<Operand> {
        let (name, room) = (read.results[2], Word(self.plan.room.into()));
        let loaded = self.loaded.unwrap_or_else(|| self.buffer(builder, "(loaded)", self.plan.room));
        self.loaded = Some(loaded);
        let mut last = None;
        for other in &self.plan.held[&name] {
            let end = builder.value(Op::Get(self.ends[other]), &[], Scalar::WORD);
            last = Some(last.map_or(end, |last| builder.binary(Binary::Maxu, last, end)));
        }
        // No end lies past the room, and this shows it.
        let start = last.map_or(Word(0), |last| builder.binary(Binary::Minu, last, room));
        let (buffer, capacity) = (builder.offset(loaded, start), builder.binary(Binary::Sub, room, start));
        let status = self.call(builder, read, item, buffer, capacity);
        let size = self.size(builder);
        builder.check(Condition::new(Relation::Geu, capacity, size), Failure::OutOfMemory.code());
        if let Some(&end) = self.ends.get(&name) {
            let mut taken = size;
            // A load that fails leaves its capacity as the size.
            if item.is_indexed() {
                let has_failed = builder.compare(Relation::Ne, status, Word(0));
                let mask = builder.binary(Binary::Add, has_failed, Word(u64::MAX));
                taken = builder.binary(Binary::And, size, mask);
            }
            let end_here = builder.binary(Binary::Add, start, taken);
            builder.effect(Op::Set(end), &[end_here]);
        }
        vec![status, size, buffer]
    }

    fn buffer(&mut self, builder: &mut Builder, owner: &str, length: u32) -> Operand {
        builder.new_slot(owner, self.types.intern(Type::Array { element: Types::U8, length }))
    }

    fn length(&mut self, builder: &mut Builder) -> Operand {
        *self.length.get_or_insert_with(|| builder.new_slot("(length)", Types::U64))
    }

    fn size(&mut self, builder: &mut Builder) -> Operand {
        let length = self.length(builder);
        builder.value(Op::Load { ty: Scalar::WORD, offset: 0 }, &[length], Scalar::WORD)
    }

    fn call(
        &mut self,
        builder: &mut Builder,
        read: &Inst,
        item: Item,
        buffer: Operand,
        capacity: Operand,
    ) -> Operand {
        let (length, (number, field)) = (self.length(builder), item.syscall());
        builder.effect(Op::Store { ty: Scalar::WORD, offset: 0 }, &[length, capacity]);
        let mut args = vec![buffer, length, read.args.get(2).copied().unwrap_or(Word(0))];
        if item.is_indexed() {
            args.extend(&read.args[..2]);
        }
        args.extend(field.map(|field| Word(field.into())));
        builder.value(Op::Syscall(number), &args, Scalar::WORD)
    }
}
