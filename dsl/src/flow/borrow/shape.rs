//! The references within a type, in a row.
//!
//! Fields lie in order, and so do an enum's variants. A reference to a view is followed by the
//! references within that view.

use cellc_ir::{Type, TypeId, Types};
use cranelift_entity::SecondaryMap;

/// One reference within a type.
#[derive(Clone, Copy, Default)]
pub struct Leaf {
    pub mutable: bool,
    /// What it points at holds references too.
    pub to_view: bool,
    pub behind: Behind,
}

/// The references on the way to a leaf.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Behind {
    #[default]
    Nothing,
    OnlyMutable,
    Shared,
}

pub struct Shapes<'a> {
    types: &'a Types,
    counts: SecondaryMap<TypeId, usize>,
}

impl<'a> Shapes<'a> {
    pub fn new(types: &'a Types) -> Self {
        let mut counts = SecondaryMap::<TypeId, usize>::new();
        for (id, ty) in types.iter() {
            let own = usize::from(matches!(ty, Type::Ref { .. } | Type::Slice { .. }));
            counts[id] = ty.children().into_iter().fold(own, |sum, child| sum.saturating_add(counts[child]));
        }
        Self { types, counts }
    }

    pub fn count(&self, ty: TypeId) -> usize {
        self.counts[ty]
    }

    pub fn leaves(&self, ty: TypeId) -> Vec<Leaf> {
        let (mut leaves, mut pending) = (vec![], vec![]);
        if self.counts[ty] > 0 {
            pending.push((ty, Behind::Nothing));
        }
        while let Some((ty, mut behind)) = pending.pop() {
            if let Type::Ref { mutable, .. } | Type::Slice { mutable, .. } = self.types[ty] {
                leaves.push(Leaf { mutable, to_view: self.counts[ty] > 1, behind });
                behind = behind.max(if mutable { Behind::OnlyMutable } else { Behind::Shared });
            }
            let views = self.types[ty].children().into_iter().filter(|&child| self.counts[child] > 0);
            pending.extend(views.rev().map(|child| (child, behind)));
        }
        leaves
    }

    /// How many leaves come before those of a field.
    pub fn offset(&self, ty: TypeId, variant: usize, field: usize) -> usize {
        if self.counts[ty] == 0 {
            return 0;
        }
        let earlier = match &self.types[ty] {
            Type::Enum { variants, .. } => variants[..variant].iter().map(|each| each.fields.len()).sum(),
            _ => 0,
        };
        self.types[ty].children()[..earlier + field].iter().map(|&child| self.counts[child]).sum()
    }
}
