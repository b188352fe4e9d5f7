//! What each register holds at one point.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use crate::isa::{PerReg, Reg, RegSet};
use crate::machine::VReg;

#[derive(Clone, Copy, Default)]
pub struct Contents {
    values: PerReg<PackedOption<VReg>>,
    pub occupied: RegSet,
    /// The registers whose value is also in its home on the stack.
    pub stored: RegSet,
}

impl Contents {
    pub fn get(&self, reg: Reg) -> Option<VReg> {
        self.values[reg].expand()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Reg, VReg)> {
        self.occupied.iter().filter_map(|reg| Some((reg, self.get(reg)?)))
    }

    pub fn find(&self, value: VReg) -> RegSet {
        self.values.positions(value.into())
    }

    /// Whether the value's home holds it, given that it is live.
    pub fn is_stored(&self, value: VReg) -> bool {
        let holders = self.find(value);
        holders.is_empty() || !(holders & self.stored).is_empty()
    }
}

/// [`Contents`] that change, with a quick way from a value to its registers.
#[derive(Default)]
pub struct Registers {
    contents: Contents,
    holders: SecondaryMap<VReg, RegSet>,
}

impl Registers {
    pub fn contents(&self) -> Contents {
        self.contents
    }

    pub fn reset(&mut self, contents: Contents) {
        self.contents.iter().for_each(|(_, value)| self.holders[value] = RegSet::EMPTY);
        contents.iter().for_each(|(reg, value)| self.holders[value] |= reg);
        self.contents = contents;
    }

    pub fn get(&self, reg: Reg) -> Option<VReg> {
        self.contents.get(reg)
    }

    pub fn holders(&self, value: VReg) -> RegSet {
        self.holders[value]
    }

    pub fn is_stored(&self, value: VReg) -> bool {
        !(self.holders[value] & self.contents.stored).is_empty()
    }

    pub fn put(&mut self, reg: Reg, value: VReg, stored: bool) {
        self.clear(reg);
        self.contents.values[reg] = value.into();
        self.contents.occupied |= reg;
        self.holders[value] |= reg;
        if stored {
            self.contents.stored |= reg;
        }
    }

    pub fn clear(&mut self, reg: Reg) {
        if let Some(value) = self.contents.values[reg].take() {
            self.holders[value] = self.holders[value] - reg;
            self.contents.occupied = self.contents.occupied - reg;
            self.contents.stored = self.contents.stored - reg;
        }
    }

    pub fn forget(&mut self, value: VReg) {
        self.holders[value].iter().for_each(|reg| self.clear(reg));
    }
}
