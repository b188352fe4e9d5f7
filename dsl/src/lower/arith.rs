//! Operators and casts on integers, with the checks that make them reject.

use cellc_ir::Operand::Word;
use cellc_ir::{
    Arith, Binary, Class, Condition, Failure, IntType, Op, Operand, Relation, Scalar, Type, TypeId, Types,
};
use ethnum::U256;

use super::Flow;
use super::aliasing::Owner;
use super::function::Lowering;
use super::place::{Place, TEMPORARY};
use super::usage::divider;
use crate::tree::Expr;

/// The greatest value of a type.
pub fn greatest(int: IntType) -> U256 {
    U256::MAX >> (256 - u32::from(int.bits) + u32::from(int.signed))
}

/// The least value of a type, extended by its sign.
pub fn least(int: IntType) -> U256 {
    if int.signed { !greatest(int) } else { U256::ZERO }
}

pub fn less_than(int: IntType) -> Relation {
    if int.signed { Relation::Lt } else { Relation::Ltu }
}

impl<'a> Lowering<'a> {
    /// An integer type. A `bool` is ordered as a `u8` is.
    pub fn int(&self, ty: TypeId) -> IntType {
        if let Type::Int(int) = self.types()[ty] { int } else { IntType::U8 }
    }

    /// A number that is extended by its type's sign.
    ///
    /// A [`Word`] has no type, so a cast or a comparison could not tell what a set top bit means. A
    /// signed number with that bit is made by an instruction, and so every `Word` reads as a `u64`.
    pub fn constant(&mut self, number: U256, int: IntType) -> Operand {
        let ty = Scalar::Int(int);
        if number <= U256::from(u64::MAX >> u32::from(int.signed)) {
            Word(number.as_u64())
        } else if int.bits <= 64 {
            self.builder.value(Op::Arith(Arith::Or, int), &[Word(number.as_u64()), Word(0)], ty)
        } else {
            let limbs: Vec<_> =
                (0..int.limbs() as u32).map(|at| Word((number >> (64 * at)).as_u64())).collect();
            self.builder.value(Op::Join(int), &limbs, ty)
        }
    }

    /// The wrapped result, and whether it overflowed.
    pub fn overflowing(&mut self, op: Arith, int: IntType, a: Operand, b: Operand) -> [Operand; 2] {
        if op.can_overflow() {
            self.builder.emit(Op::Arith(op, int), &[a, b], [Scalar::Int(int), Scalar::Bool])
        } else {
            [self.builder.value(Op::Arith(op, int), &[a, b], Scalar::Int(int)), Word(0)]
        }
    }

    fn exact(&mut self, [value, overflowed]: [Operand; 2]) -> Flow<Operand> {
        self.check(Condition::is_true(overflowed).negated(), Failure::Overflow).map(|()| value)
    }

    /// `a` has the type `ty`, and `b` has `right`.
    pub fn arith(
        &mut self,
        op: Arith,
        ty: TypeId,
        a: Operand,
        mut b: Operand,
        right: TypeId,
    ) -> Flow<Operand> {
        let int = self.int(ty);
        match op {
            Arith::And if ty == Types::BOOL => return Ok(self.logic(Binary::And, a, b)),
            Arith::Or if ty == Types::BOOL => return Ok(self.logic(Binary::Or, a, b)),
            Arith::Xor if ty == Types::BOOL => return Ok(self.logic(Binary::Xor, a, b)),
            Arith::Shl | Arith::Shr => {
                // A negative amount wraps to one that is too large.
                let amount = self.convert(b, IntType::U64);
                b = if self.int(right).bits > 64 { self.exact(amount)? } else { amount[0] };
                self.check(Condition::new(Relation::Ltu, b, Word(int.bits.into())), Failure::Overflow)?;
            }
            Arith::Div | Arith::Rem => {
                self.check_division(int, a, b)?;
                if int.bits > 64 {
                    return self.divide_wide(op, ty, a, b);
                }
            }
            _ => {}
        }
        let results = self.overflowing(op, int, a, b);
        self.exact(results)
    }

    fn logic(&mut self, op: Binary, a: Operand, b: Operand) -> Operand {
        self.builder.value(Op::Binary(op), &[a, b], Scalar::Bool)
    }

    fn check_division(&mut self, int: IntType, a: Operand, b: Operand) -> Flow<()> {
        self.check(Condition::is_true(b), Failure::DivisionByZero)?;
        if !int.signed || a.word().is_some() || b.word().is_some() {
            return Ok(());
        }
        // The least value over -1 is the one quotient that does not fit.
        let [a, b] = [(a, least(int)), (b, U256::MAX)].map(|(operand, culprit)| {
            let culprit = self.constant(culprit, int);
            self.overflowing(Arith::Xor, int, operand, culprit)[0]
        });
        let [either, _] = self.overflowing(Arith::Or, int, a, b);
        self.check(Condition::is_true(either), Failure::Overflow)
    }

    fn divide_wide(&mut self, op: Arith, ty: TypeId, a: Operand, b: Operand) -> Flow<Operand> {
        if let (false, Some(power)) = (self.int(ty).signed, b.word().filter(|word| word.is_power_of_two())) {
            let (op, by) =
                if op == Arith::Div { (Arith::Shr, power.ilog2().into()) } else { (Arith::And, power - 1) };
            return Ok(self.overflowing(op, self.int(ty), a, Word(by))[0]);
        }
        let callee =
            divider(self.module, op, ty).expect("the type checker names a divider for each wide type");
        let both = self.slot(TEMPORARY, self.module.functions[callee].result, Owner::Fixed);
        self.call_function(callee, &[Place::of(ty, a), Place::of(ty, b)], Some(&both))?;
        let wanted = self.field(&both, 0, usize::from(op == Arith::Rem));
        Ok(self.read(&wanted).parts[0])
    }

    pub fn not(&mut self, operand: &'a Expr) -> Flow<Operand> {
        let value = self.scalar(operand)?;
        let int = self.int(operand.ty);
        let ones =
            if operand.ty == Types::BOOL { Word(1) } else { self.constant(least(int) | greatest(int), int) };
        self.arith(Arith::Xor, operand.ty, value, ones, operand.ty)
    }

    /// A number wrapped to a type, and whether that changed it.
    fn convert(&mut self, value: Operand, to: IntType) -> [Operand; 2] {
        let unchanged = match (value, self.builder.function.type_of(value)) {
            (Word(word), _) if U256::from(word) <= greatest(to) => {
                return [self.constant(word.into(), to), Word(0)];
            }
            (_, Some(Scalar::Int(from))) if from == to => return [value, Word(0)],
            (_, Some(Scalar::Int(from))) => from.bits < to.bits && (to.signed || !from.signed),
            (_, from) => from == Some(Scalar::Bool),
        };
        let [wrapped, changed] = self.builder.emit(Op::Cast(to), &[value], [Scalar::Int(to), Scalar::Bool]);
        [wrapped, if unchanged { Word(0) } else { changed }]
    }

    pub fn wrap(&mut self, value: Operand, to: IntType) -> Operand {
        self.convert(value, to)[0]
    }

    pub fn cast(&mut self, operand: &'a Expr, to: TypeId) -> Flow<Operand> {
        let place = self.place(operand)?;
        let value = match self.class(place.ty) {
            Class::Memory => self.tag(&place),
            _ => self.read(&place).parts[0],
        };
        let results = self.convert(value, self.int(to));
        self.exact(results)
    }
}
