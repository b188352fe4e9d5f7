//! What each operator means: its exact result, if that is a value of the type.
//!
//! A `bool` takes part as the number 0 or 1.

use cellc_ir::{Arith, Failure, IntType};

use super::Number;
use crate::tree::Order;

/// `left op right`, where `left` and the result are of type `ty`.
pub fn arith(op: Arith, ty: IntType, left: &Number, right: &Number) -> Result<Number, Failure> {
    cast(exact(op, ty, left, right)?, ty)
}

/// The result wrapped to `ty`, and whether that changed it.
pub fn overflowing(op: Arith, ty: IntType, left: &Number, right: &Number) -> Result<(Number, bool), Failure> {
    let result = exact(op, ty, left, right)?;
    Ok(if result.fits(ty) { (result, false) } else { (result.wrapped(ty), true) })
}

pub fn negate(ty: IntType, operand: &Number) -> Result<Number, Failure> {
    cast(Number::ZERO.minus(operand), ty)
}

/// `!` of an integer.
pub fn complement(ty: IntType, operand: &Number) -> Number {
    Number::MINUS_ONE.minus(operand).wrapped(ty)
}

/// `number as ty`
pub fn cast(number: Number, ty: IntType) -> Result<Number, Failure> {
    if number.fits(ty) { Ok(number) } else { Err(Failure::Overflow) }
}

pub fn order(op: Order, left: &Number, right: &Number) -> bool {
    match op {
        Order::Less => left < right,
        Order::LessOrEqual => left <= right,
        Order::Greater => left > right,
        Order::GreaterOrEqual => left >= right,
    }
}

fn exact(op: Arith, ty: IntType, left: &Number, right: &Number) -> Result<Number, Failure> {
    let quotient = || left.over(right).ok_or(Failure::DivisionByZero);
    let amount = || match right.to_u64() {
        Some(amount) if amount < ty.bits.into() => Ok(amount as u16),
        _ => Err(Failure::Overflow),
    };
    Ok(match op {
        Arith::Add => left.plus(right),
        Arith::Sub => left.minus(right),
        Arith::Mul => left.times(right),
        Arith::Div => quotient()?,
        // As in Rust, a division whose quotient overflows has no remainder either.
        Arith::Rem => left.minus(&cast(quotient()?, ty)?.times(right)),
        Arith::And => left.and(right),
        Arith::Or => left.or(right),
        Arith::Xor => left.xor(right),
        Arith::Shl => left.shifted_left(amount()?),
        Arith::Shr => left.shifted_right(amount()?),
    })
}
