//! The library's functions that are lifted: a call of one is a single operation, and never a call.
//!
//! Their bodies in `std/lifted.cell` say what they mean. Each entry has the fingerprint of the body that
//! its operation stands for, so cellc does not build if a body changes or goes. The error gives the new
//! number, and `vm-tests` then shows whether the operation still computes the same.

use crate::tree::Intrinsic;

pub const SOURCE: &str = include_str!("../std/lifted.cell");

#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Len,
    IsEmpty,
    Word(Intrinsic),
}

macro_rules! table {
    ($($name:ident $fingerprint:literal => $operation:expr,)*) => {
        pub const TABLE: &[(&str, Operation)] = &[$((stringify!($name), $operation)),*];
        $(const _: [(); $fingerprint] = [(); fingerprint(concat!("\nfn ", stringify!($name)))];)*
    };
}

table! {
    len 449969324 => Operation::Len,
    is_empty 815752961 => Operation::IsEmpty,
    carrying_add 656230252 => Operation::Word(Intrinsic::CarryingAdd),
    borrowing_sub 35285947 => Operation::Word(Intrinsic::BorrowingSub),
    widening_mul 687591575 => Operation::Word(Intrinsic::WideningMul),
    rotate_right 974330861 => Operation::Word(Intrinsic::RotateRight),
    rotate_right32 447607219 => Operation::Word(Intrinsic::RotateRight32),
    leading_zeros 199144644 => Operation::Word(Intrinsic::LeadingZeros),
    trailing_zeros 666202929 => Operation::Word(Intrinsic::TrailingZeros),
    count_ones 658788365 => Operation::Word(Intrinsic::CountOnes),
    swap_bytes 724242978 => Operation::Word(Intrinsic::SwapBytes),
}

pub fn operation(name: &str) -> Option<Operation> {
    TABLE.iter().find(|&&(own, _)| own == name).map(|&(_, operation)| operation)
}

/// A hash of the function that starts with `head`, spaces left out, or 0 if there is none.
const fn fingerprint(head: &str) -> usize {
    let mut rest = SOURCE.as_bytes();
    while !matches!(after(rest, head.as_bytes()), Some([b'(' | b'<', ..])) {
        let [_, later @ ..] = rest else { return 0 };
        rest = later;
    }
    let mut hash = 1;
    while let ([byte, later @ ..], None) = (rest, after(rest, b"\n}")) {
        if !byte.is_ascii_whitespace() {
            hash = (hash * 257 + *byte as u64) % 999_999_937;
        }
        rest = later;
    }
    hash as usize
}

const fn after<'a>(text: &'a [u8], prefix: &[u8]) -> Option<&'a [u8]> {
    match (text, prefix) {
        (_, []) => Some(text),
        ([first, text @ ..], [wanted, prefix @ ..]) if *first == *wanted => after(text, prefix),
        _ => None,
    }
}
