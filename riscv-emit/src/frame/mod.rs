//! The frame planner.
//!
//! From `sp` upward a frame holds the callees' stack words, then its buffers. A buffer serves slots,
//! or spilled values, one after another. Those with the most accesses for their size come first, where
//! compressed instructions reach them.
//!
//! Invariants: a spill word is 8-aligned, the frame is a multiple of 16, and a slot never shares with
//! a spill word, which the checker takes the IR not to reach.

mod lives;

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::ops::RangeInclusive;

use cellc_ir::cfg::Cfg;
use cellc_ir::{Function, Program};
use rustc_hash::FxHashMap;

use crate::Error;
use crate::allocate::{Allocated, Step};
use crate::isa::{Reg, Width};
use crate::machine::{Area, StackPlace};

/// Far more than the VM has, which the checker then reports with the chain of calls.
const MOST_BYTES: u64 = 1 << 30;
/// A slot up to this size does not move into a larger one's buffer, which may be out of easy reach.
const SMALL_BYTES: u64 = 256;
const PAGE: u64 = 4096;
const COMPRESSED_REACH: u64 = 512;

pub struct Frame {
    pub size: u32,
    pub outgoing_bytes: u32,
    /// In the order of their offsets.
    pub buffers: Vec<Buffer>,
    offsets: FxHashMap<Area, u32>,
}

#[derive(Default)]
pub struct Buffer {
    pub offset: u32,
    pub size: u64,
    pub tenants: Vec<Area>,
    accesses: u64,
}

struct Tenant {
    area: Area,
    size: u64,
    life: RangeInclusive<u32>,
}

impl Frame {
    pub fn plan(
        program: &Program,
        function: &Function,
        cfg: &Cfg,
        code: &Allocated,
        outgoing_bytes: u32,
        shared_storage: bool,
    ) -> Result<Self, Error> {
        let mut accesses = FxHashMap::<Area, u64>::default();
        let mut words_at = FxHashMap::<Area, [u32; 8]>::default();
        for &(step, _) in code.blocks.values().flat_map(|block| &block.steps) {
            if let Step::Load(Width::D, _, Reg::SP, place) | Step::Store(Width::D, _, Reg::SP, place) = step {
                words_at.entry(place.area).or_default()[(-place.offset & 7) as usize] += 1;
            }
            if let Step::Load(.., place) | Step::Store(.., place) | Step::Address(_, place) = step {
                *accesses.entry(place.area).or_default() += 1;
            }
        }
        let lives =
            (shared_storage && function.slots.len() > 1).then(|| lives::lives(program, function, cfg));
        let slots = function.slots.iter().map(|(id, slot)| Tenant {
            area: Area::Slot(id),
            size: u64::from(program.types.size(slot.ty)).max(1).next_multiple_of(8),
            life: lives.as_ref().map_or(0..=u32::MAX, |lives| lives[id].clone().unwrap_or(0..=0)),
        });
        let (small, large) = slots.partition(|tenant| tenant.size <= SMALL_BYTES);
        let word = |area, life| Tenant { area, size: 8, life };
        let spills = code.spills.iter().map(|spill| word(Area::Spill(spill.value), spill.life.clone()));
        let scratch = [0, 1].map(Area::Scratch).into_iter().filter(|area| accesses.contains_key(area));
        let words = spills.chain(scratch.map(|area| word(area, 0..=u32::MAX))).collect();

        let mut buffers: Vec<_> = [small, words, large].into_iter().flat_map(share).collect();
        for buffer in &mut buffers {
            buffer.accesses = buffer.tenants.iter().filter_map(|area| accesses.get(area)).sum();
        }
        buffers.sort_by_key(|buffer| {
            (buffer.size > SMALL_BYTES, Reverse((buffer.accesses << 32) / buffer.size))
        });
        let (mut end, mut offsets) = (u64::from(outgoing_bytes), FxHashMap::default());
        for buffer in &mut buffers {
            // The VM takes any alignment, but a compressed access needs a multiple of 8.
            let aligned = |skew: &usize| -> u32 {
                buffer.tenants.iter().filter_map(|area| Some(words_at.get(area)?[*skew])).sum()
            };
            let skew =
                (0..8).rev().max_by_key(aligned).filter(|_| end < COMPRESSED_REACH).unwrap_or(0) as u64;
            buffer.offset = (end + skew) as u32;
            offsets.extend(buffer.tenants.iter().map(|&area| (area, buffer.offset)));
            end += buffer.size + skew.next_multiple_of(8);
        }
        if end > MOST_BYTES {
            return Err(Error::FrameTooLarge { function: function.name.clone(), bytes: end });
        }
        // One `lui` makes a whole number of pages, and in a frame this large the rest of one is little.
        let size = end.next_multiple_of(if end > 16 * PAGE { PAGE } else { 16 }) as u32;
        offsets.extend([(Area::Outgoing, 0), (Area::Incoming, size)]);
        Ok(Self { size, outgoing_bytes, buffers, offsets })
    }

    /// From `sp` as it is while the function runs.
    pub fn offset(&self, place: StackPlace) -> i64 {
        i64::from(self.offsets[&place.area]) + place.offset
    }

    /// From `sp` as it was on entry.
    pub fn offset_on_entry(&self, place: StackPlace) -> i64 {
        self.offset(place) - i64::from(self.size)
    }
}

/// Each tenant takes the smallest vacant buffer that it fits, or else enlarges the largest.
fn share(mut tenants: Vec<Tenant>) -> Vec<Buffer> {
    tenants.sort_by_key(|tenant| *tenant.life.start());
    let mut buffers = Vec::<Buffer>::new();
    let mut vacant = BTreeSet::<(u64, usize)>::new();
    let mut occupied = BinaryHeap::<Reverse<(u32, usize)>>::new();
    for tenant in tenants {
        while let Some(&Reverse((_, index))) =
            occupied.peek().filter(|Reverse((end, _))| end < tenant.life.start())
        {
            occupied.pop();
            vacant.insert((buffers[index].size, index));
        }
        let found = vacant.range((tenant.size, 0)..).next().or(vacant.last()).copied();
        let index = found.and_then(|found| vacant.take(&found)).map_or(buffers.len(), |(_, index)| index);
        if index == buffers.len() {
            buffers.push(Buffer::default());
        }
        buffers[index].size = buffers[index].size.max(tenant.size);
        buffers[index].tenants.push(tenant.area);
        occupied.push(Reverse((*tenant.life.end(), index)));
    }
    buffers
}
