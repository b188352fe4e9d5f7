//! That memory is used as the type that it has, wherever an address is known.
//!
//! An address is known if it is a fixed distance into a slot, a constant or what a parameter points
//! at. Anything may be seen as bytes. An address outside its object is not judged, since constant
//! folding leaves those behind checks that fail.

use cranelift_entity::SecondaryMap;

use super::{Rule, ensure};
use crate::{Class, Function, Inst, Op, Operand, Program, Signature, Type, TypeId, Types, Value};

/// What a pointer points into: one `ty`, or a run of them.
#[derive(Clone, Copy)]
struct Origin {
    ty: TypeId,
    repeats: bool,
    offset: i64,
}

pub struct Origins<'a> {
    program: &'a Program,
    function: &'a Function,
    known: SecondaryMap<Value, Option<Origin>>,
}

impl<'a> Origins<'a> {
    pub fn new(program: &'a Program, function: &'a Function) -> Self {
        let mut known = SecondaryMap::new();
        for (&param, origin) in
            function.blocks[Function::ENTRY].params.iter().zip(pointees(program, function))
        {
            known[param] = origin;
        }
        Self { program, function, known }
    }

    /// To be called in an order in which definitions come before their uses.
    pub fn visit(&mut self, inst: &Inst) -> Rule {
        match (inst.op, &inst.args[..]) {
            (Op::Offset, &[pointer, Operand::Word(bytes)]) => {
                let moved =
                    |origin: Origin| Origin { offset: origin.offset.wrapping_add(bytes as i64), ..origin };
                self.known[inst.results[0]] = self.origin(pointer).map(moved);
                Ok(())
            }
            (Op::Copy { ty } | Op::Equal { ty }, &[a, b, _]) => self.agree(a, ty).and(self.agree(b, ty)),
            (Op::Convert { from, to }, &[destination, source]) => {
                self.agree(destination, to).and(self.agree(source, from))
            }
            (Op::Call(callee), args) => {
                let wanted = pointees(self.program, &self.program.functions[callee]);
                // An empty slice may point past its array, at a value of another type.
                let may_be_empty = |at: usize| !matches!(args.get(at + 1), Some(Operand::Word(1..)));
                args.iter().zip(wanted).enumerate().try_for_each(|(at, (&arg, wanted))| match wanted {
                    Some(wanted) if !(wanted.repeats && may_be_empty(at)) => self.agree(arg, wanted.ty),
                    _ => Ok(()),
                })
            }
            _ => Ok(()),
        }
    }

    fn origin(&self, address: Operand) -> Option<Origin> {
        let (ty, offset) = match address {
            Operand::Value(value) => return self.known[value],
            Operand::Arena(_) | Operand::Word(_) => return None,
            Operand::Slot(slot, offset) => (self.function.slots[slot].ty, offset),
            Operand::Data(data, offset) => (self.program.data[data].ty, offset),
        };
        Some(Origin { ty, repeats: false, offset: offset.into() })
    }

    fn agree(&self, address: Operand, wanted: TypeId) -> Rule {
        let types = &self.program.types;
        let Some(Origin { ty, repeats, offset }) = self.origin(address) else { return Ok(()) };
        let size = types.size(ty);
        let Some(offset) = u32::try_from(offset).ok().filter(|&at| size > 0 && (repeats || at < size)) else {
            return Ok(());
        };
        // An array lies wherever its first element does, as it may be a part of a longer one.
        let mut first = wanted;
        while let Type::Array { element, .. } = types[first] {
            first = element;
        }
        ensure(
            first == Types::U8
                || types.size(wanted) == 0
                || types.holds(ty, offset % size, first, &|_| false),
            || {
                format!(
                    "{address} is {offset} bytes into a `{}`, where no `{}` lies",
                    types.name(ty),
                    types.name(wanted)
                )
            },
        )
    }
}

/// What each input points at, as long as the inputs are those of the signature.
fn pointees(program: &Program, function: &Function) -> Vec<Option<Origin>> {
    let (types, Signature { parameters, result }) = (&program.types, &function.signature);
    let mut pointees = vec![];
    if program.level > crate::Level::Typed || function.inputs != function.signature.inputs(types) {
        return pointees;
    }
    let destination = Some(*result).filter(|&result| types.class(result) == Class::Memory);
    for ty in parameters.iter().map(|parameter| parameter.ty).chain(destination) {
        match types.class(ty) {
            Class::Memory => pointees.push(Some(Origin { ty, repeats: false, offset: 0 })),
            _ => scalar_pointees(types, ty, &mut pointees),
        }
    }
    pointees
}

fn scalar_pointees(types: &Types, ty: TypeId, pointees: &mut Vec<Option<Origin>>) {
    let origin = |ty, repeats| Some(Origin { ty, repeats, offset: 0 });
    match types[ty] {
        _ if types.class(ty) != Class::View => pointees.extend(types.scalars(ty).iter().map(|_| None)),
        Type::Ref { target, .. } if types.class(target) != Class::View => {
            pointees.push(origin(target, false))
        }
        Type::Slice { element, .. } => pointees.extend([origin(element, true), None]),
        ref view => {
            pointees.extend(matches!(view, Type::Enum { .. }).then_some(None));
            view.children().into_iter().for_each(|child| scalar_pointees(types, child, pointees));
        }
    }
}
