//! The constant part of the image, and the cheapest way to get a number into a register.
//!
//! Constants lie from address 0, where an offset from `zero` reaches them: first the program's data,
//! then a pool of the numbers that are cheaper to load than to compute.

use std::collections::BTreeSet;

use cellc_ir::{DataId, Function, Operand, Program};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::Error;
use crate::isa::{Alu, AluImm, Imm12, Inst, Reg, Width};
use crate::price::{Cost, Price};

/// Code and constants must leave this much of the VM's memory, or less, to the stack.
const MEMORY_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Constants {
    pub bytes: Vec<u8>,
    /// The data in use, in the order of their addresses.
    pub data: Vec<DataId>,
    addresses: SecondaryMap<DataId, u32>,
    /// Each pooled number's address.
    pool: FxHashMap<u64, u32>,
}

impl Constants {
    pub fn new<'a>(program: &Program, functions: impl Iterator<Item = &'a Function>) -> Result<Self, Error> {
        let operands =
            functions.flat_map(|function| function.blocks.values()).flat_map(|block| block.operands());
        let used: BTreeSet<_> = operands
            .filter_map(|operand| if let Operand::Data(id, _) = operand { Some(id) } else { None })
            .map(|id| (program.data[id].bytes.len(), id))
            .collect();
        let mut constants = Self::default();
        for (size, id) in used {
            if constants.bytes.len() + size > MEMORY_BYTES {
                return Err(Error::ProgramTooLarge);
            }
            constants.addresses[id] = constants.bytes.len() as u32;
            constants.data.push(id);
            constants.bytes.extend(&program.data[id].bytes);
        }
        Ok(constants)
    }

    pub fn address(&self, id: DataId) -> u32 {
        self.addresses[id]
    }

    /// The addresses of the pooled numbers, in order.
    pub fn pooled(&self) -> impl Iterator<Item = u32> {
        (self.bytes.len() as u32 - 8 * self.pool.len() as u32..self.bytes.len() as u32).step_by(8)
    }

    /// Instructions that put `value` in `rd` and change nothing else. `known` is what registers hold now.
    pub fn set(
        &mut self,
        rd: Reg,
        value: u64,
        known: impl Iterator<Item = (Reg, u64)>,
        price: Price,
    ) -> Recipe {
        let mut best = Recipe::direct(rd, value);
        let mut consider = |recipe: Option<Recipe>| keep_cheaper(&mut best, recipe, price);
        if Imm12::new(value as i64).is_none() && i32::try_from(value as i64).is_err() {
            consider(Recipe::computed(rd, value, 2, price));
        }
        for (reg, held) in known {
            consider(from_neighbour(rd, value, reg, held).map(Recipe::single));
        }
        let pooled = self.pool.get(&value).copied();
        let address = pooled.unwrap_or(self.bytes.len() as u32);
        let load = Recipe::load(rd, address);
        let load_cost = load.cost(price) + if pooled.is_some() { 0 } else { price.of(8, 0) };
        best.filter(|best| best.cost(price) <= load_cost).unwrap_or_else(|| {
            if self.pool.insert(value, address).is_none() {
                self.bytes.extend(value.to_le_bytes());
            }
            load
        })
    }
}

/// One instruction that makes `value` from a register that holds `held`.
pub fn from_neighbour(rd: Reg, value: u64, reg: Reg, held: u64) -> Option<Inst> {
    if value == held {
        Some(Inst::copy(rd, reg))
    } else if let Some(step) = Imm12::new(value.wrapping_sub(held) as i64) {
        Some(Inst::AluImm(AluImm::Addi, rd, reg, step))
    } else {
        let (op, bit) = single_bit(value ^ held).map(|bit| (AluImm::Binvi, bit))?;
        Some(Inst::AluImm(op, rd, reg, bit))
    }
}

pub fn single_bit(word: u64) -> Option<Imm12> {
    word.is_power_of_two().then(|| Imm12::shift(word.trailing_zeros().into()))
}

/// The bytes that a number takes to make from nothing, roughly.
pub fn rough_size(value: u64) -> u32 {
    Recipe::direct(Reg::A0, value).map_or(8, |recipe| recipe.size())
}

pub struct Recipe {
    pub insts: SmallVec<[Inst; 4]>,
    cycles: u32,
}

fn keep_cheaper(best: &mut Option<Recipe>, other: Option<Recipe>, price: Price) {
    if let Some(other) = other
        && best.as_ref().is_none_or(|best| other.cost(price) < best.cost(price))
    {
        *best = Some(other);
    }
}

impl Recipe {
    fn single(inst: Inst) -> Self {
        Self { insts: smallvec![inst], cycles: 1 }
    }

    fn size(&self) -> u32 {
        self.insts.iter().map(|inst| inst.size()).sum()
    }

    fn cost(&self, price: Price) -> Cost {
        price.of(self.size(), self.cycles)
    }

    fn load(rd: Reg, address: u32) -> Self {
        match Imm12::split(address.into()) {
            (0, low) => Self { insts: smallvec![Inst::Load(Width::D, rd, Reg::ZERO, low)], cycles: 2 },
            (high, low) => Self {
                insts: smallvec![Inst::Lui(rd, high as i32), Inst::Load(Width::D, rd, rd, low)],
                cycles: 3,
            },
        }
    }

    /// In one cycle, as CKB-VM fuses `lui` with `addiw`.
    fn direct(rd: Reg, value: u64) -> Option<Self> {
        let (high, low) = Imm12::split(value as i64);
        let fits_word = i32::try_from(value as i64).is_ok();
        let upper = Inst::Lui(rd, high as i32);
        Some(match single_bit(value) {
            _ if high == 0 => Self::single(Inst::small(rd, low)),
            _ if fits_word && low == Imm12::ZERO => Self::single(upper),
            Some(bit) => Self::single(Inst::AluImm(AluImm::Bseti, rd, Reg::ZERO, bit)),
            None if fits_word => {
                Self { insts: smallvec![upper, Inst::AluImm(AluImm::Addiw, rd, rd, low)], cycles: 1 }
            }
            None => return None,
        })
    }

    /// A direct number and at most `steps` instructions more. Beyond two, the pool is cheaper.
    fn computed(rd: Reg, value: u64, steps: u32, price: Price) -> Option<Self> {
        let mut best = Self::direct(rd, value);
        if best.is_some() || steps == 0 {
            return best;
        }
        let (leading, trailing) = (value.leading_zeros(), value.trailing_zeros());
        let by = |op, amount: u32| Inst::AluImm(op, rd, rd, Imm12::shift(amount.into()));
        let (high, low) = Imm12::split(value as i64);
        let last_steps = [
            ((value as i64 >> trailing) as u64, by(AluImm::Slli, trailing)),
            (!(!value << leading), by(AluImm::Srli, leading)),
            (value << leading, by(AluImm::Srli, leading)),
            (value ^ 1 << (63 - leading), by(AluImm::Bseti, 63 - leading)),
            (high as u64, Inst::AluImm(AluImm::Addi, rd, rd, low)),
            (
                if leading == 32 { value as i32 as u64 } else { value },
                Inst::Alu(Alu::AddUw, rd, rd, Reg::ZERO),
            ),
        ];
        for (before, last) in last_steps.into_iter().filter(|&(before, _)| before != value) {
            let recipe = Self::computed(rd, before, steps - 1, price).map(|mut recipe| {
                recipe.insts.push(last);
                recipe.cycles += 1;
                recipe
            });
            keep_cheaper(&mut best, recipe, price);
        }
        best
    }
}
