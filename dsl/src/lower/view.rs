//! References to views. A view has no address, so such a reference names its place while the function
//! is lowered. A callee gets the view's words, and hands them back if it may change them.

use cellc_ir::cfg::Cfg;
use cellc_ir::{self as ir, Class, Operand, Scalar, Terminator, Type, TypeId, Types, Value};
use cranelift_entity::EntitySet;

use super::function::Lowering;
use super::place::{At, Place, Scalars, TEMPORARY};
use super::usage::Use;
use super::{Flow, Limit};

/// Whether a function may return a pointer into its copy of a view that it was lent. The caller's own
/// view is meant, so such a function has to be inlined.
pub fn returns_part_of_view(function: &ir::Function, types: &Types) -> bool {
    let lends_view = |ty| matches!(types[ty], Type::Ref { target, .. } if types.class(target) == Class::View);
    if !function.signature.parameters.iter().any(|parameter| lends_view(parameter.ty)) {
        return false;
    }
    let (order, mut inward) = (Cfg::new(function).order, EntitySet::<Value>::new());
    let is_inward = |inward: &EntitySet<Value>, operand: &Operand| match *operand {
        Operand::Value(value) => inward.contains(value),
        other => matches!(other, Operand::Slot(..)),
    };
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for block in order.iter().map(|&block| &function.blocks[block]) {
            for inst in &block.insts {
                if inst.args.iter().any(|arg| is_inward(&inward, arg)) {
                    inward.extend(
                        inst.results.iter().copied().filter(|&v| function.values[v] == Scalar::Pointer),
                    );
                }
            }
            for edge in block.end.edges() {
                for (arg, &param) in edge.args.iter().zip(&function.blocks[edge.to].params) {
                    changed |= is_inward(&inward, arg) && inward.insert(param);
                }
            }
            if matches!(&block.end, Terminator::Return(words) if words.iter().any(|word| is_inward(&inward, word)))
            {
                return true;
            }
        }
    }
    false
}

impl Lowering<'_> {
    /// A reference to a place.
    pub fn borrow(&mut self, place: Place, reference: TypeId) -> Place {
        let mutable = matches!(self.types()[reference], Type::Ref { mutable: true, .. });
        if self.class(place.ty) != Class::View {
            let place = if mutable { self.writable(place) } else { place };
            return Place::of(reference, Scalars { reach: place.owner, ..self.address(&place).into() });
        }
        let is_fixed = matches!(place.at, At::Values { .. });
        let place = if mutable && is_fixed { self.changeable(&place, TEMPORARY) } else { place };
        let owner = place.owner;
        Place::new(reference, At::Lent(place.into()), owner)
    }

    /// A copy of a view, each part of which can be written and borrowed.
    pub fn changeable(&mut self, view: &Place, name: &str) -> Place {
        let owner = self.accesses.new_owner(true);
        let own = self.storage(name, view.ty, Use { written: true, borrowed: true }, owner);
        self.copy(&own, view);
        own
    }

    /// What a reference points at.
    pub fn referent(&mut self, ty: TypeId, reference: &Place) -> Flow<Place> {
        if let At::Lent(view) = &reference.at {
            return Ok(Place { is_spare: false, ..Place::clone(view) });
        }
        if self.types().handed_back(reference.ty).is_some() {
            return self.refuse(
                Limit::ViewByReference,
                "a `&mut` of a view must come straight from a parameter or a borrow",
                "it cannot be chosen by an `if`, reassigned, returned or put in another view",
            );
        }
        let value = self.read(reference);
        Ok(match self.class(ty) {
            Class::View => Place::of(ty, value),
            _ => Place::memory(ty, value.parts[0], value.reach),
        })
    }
}
