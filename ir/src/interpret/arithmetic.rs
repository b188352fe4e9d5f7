//! Typed integers of any width, computed in 256 bits.
//!
//! A value is held as a constant operand is: extended to 64 bits as its type is, and by zeros beyond
//! that or beyond a wider type. To compute, it is first extended by its sign to all 256 bits, where
//! every signed type leaves room to spare.

use ethnum::U256;

use super::FaultKind;
use crate::{Arith, IntType, Relation};

/// Little-endian, of at most 32 bytes.
pub fn from_bytes(bytes: &[u8]) -> U256 {
    let mut all = [0; 32];
    all[..bytes.len()].copy_from_slice(bytes);
    U256::from_le_bytes(all)
}

/// The low bits of `value`, read as an `int`, in 256 bits.
fn extend(value: U256, int: IntType) -> U256 {
    let spare = 256 - u32::from(int.bits);
    if int.signed { ((value << spare).as_i256() >> spare).as_u256() } else { value << spare >> spare }
}

/// The low bits of `value`, as an `int` is held.
pub fn wrap(value: U256, int: IntType) -> U256 {
    extend(extend(value, int), IntType::unsigned(int.bits.max(64)))
}

pub fn holds(relation: Relation, a: U256, b: U256, bits: u16) -> bool {
    let signed = |value| extend(value, IntType { bits, signed: true }).as_i256();
    match relation {
        Relation::Eq => a == b,
        Relation::Ne => a != b,
        Relation::Ltu => a < b,
        Relation::Geu => a >= b,
        Relation::Lt => signed(a) < signed(b),
        Relation::Ge => signed(a) >= signed(b),
    }
}

/// The wrapped value, and whether it is another number.
pub fn cast(value: U256, from: IntType, to: IntType) -> (U256, bool) {
    let (before, after) = (extend(value, from), extend(extend(value, from), to));
    let negative = |value: U256, int: IntType| int.signed && value.as_i256() < 0;
    (wrap(after, to), before != after || negative(before, from) != negative(after, to))
}

/// The wrapped result, and whether it overflowed.
pub fn apply(op: Arith, int: IntType, a: U256, b: U256) -> Result<(U256, bool), FaultKind> {
    let amount = || (b < u128::from(int.bits)).then(|| b.as_u32()).ok_or(FaultKind::Operand);
    let shift_right =
        |value: U256, by: u32| if int.signed { (value.as_i256() >> by).as_u256() } else { value >> by };
    let (a, b) = (extend(a, int), extend(b, int));
    let (exact, carried) = match op {
        Arith::Add => a.overflowing_add(b),
        Arith::Sub => a.overflowing_sub(b),
        Arith::Mul => a.overflowing_mul(b),
        Arith::Div | Arith::Rem => {
            let (a, b) = (a.as_i256(), b.as_i256());
            let quotient = a.checked_div(b).filter(|q| extend(q.as_u256(), int) == q.as_u256());
            let quotient = quotient.ok_or(FaultKind::Operand)?;
            ((if op == Arith::Div { quotient } else { a - quotient * b }).as_u256(), false)
        }
        Arith::And => (a & b, false),
        Arith::Or => (a | b, false),
        Arith::Xor => (a ^ b, false),
        Arith::Shl => (a << amount()?, shift_right(a << amount()?, amount()?) != a),
        Arith::Shr => (shift_right(a, amount()?), false),
    };
    Ok((wrap(exact, int), extend(exact, int) != exact || carried && !int.signed))
}
