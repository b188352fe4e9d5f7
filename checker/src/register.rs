//! The integer registers.

use std::fmt;

use ckb_vm::registers::{self, REGISTER_ABI_NAMES};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register(u8);

impl Register {
    pub const COUNT: usize = 32;
    pub const ZERO: Self = Self::new(registers::ZERO);
    pub const RA: Self = Self::new(registers::RA);
    pub const SP: Self = Self::new(registers::SP);
    pub const A0: Self = Self::new(registers::A0);
    pub const A7: Self = Self::new(registers::A7);

    /// The register that a five-bit field of an instruction names.
    pub const fn new(number: usize) -> Self {
        Self((number % Self::COUNT) as u8)
    }

    /// Every register but `zero`.
    pub fn writable() -> impl Iterator<Item = Self> {
        (1..Self::COUNT).map(Self::new)
    }

    /// `a0` to `a7`.
    pub fn arguments() -> impl Iterator<Item = Self> {
        (registers::A0..=registers::A7).map(Self::new)
    }

    pub fn index(self) -> usize {
        self.0.into()
    }

    pub fn name(self) -> &'static str {
        REGISTER_ABI_NAMES[self.index()]
    }
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
