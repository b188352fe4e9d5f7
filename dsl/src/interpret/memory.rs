//! Where values lie, so that references can name them.
//!
//! Every value is a string of bytes, a reference too. Each local and temporary has a slot of its own,
//! and slots are released in the reverse of their order. A pointer carries its slot's serial number,
//! so one that outlives the slot is caught and never reads a newer value.

use cellc_ir::tx::{Absent, Item, Transaction};
use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Fault, Reason};
use crate::tree::{ConstId, Module};

/// Many times what CKB-VM has, as the interpreter shares no storage between values.
pub const MEMORY_LIMIT: usize = 64 << 20;

pub type Bytes = SmallVec<[u8; 32]>;

#[derive(Clone, Copy)]
pub struct Pointer {
    region: Region,
    index: u32,
    serial: u32,
    offset: u64,
}

#[derive(Clone, Copy, PartialEq, strum::FromRepr)]
#[repr(u8)]
enum Region {
    Slot,
    Constant,
    /// An item of the transaction.
    Loaded,
    /// The elements of a vector.
    Buffer,
    Nowhere,
}

#[derive(Clone, Copy)]
pub struct Slice {
    pub start: Pointer,
    pub length: u64,
}

impl Pointer {
    pub const SIZE: usize = 17;

    /// No byte can be read through it.
    pub const NOWHERE: Self = Self::to(Region::Nowhere, 0);

    const fn to(region: Region, index: usize) -> Self {
        Self { region, index: index as u32, serial: 0, offset: 0 }
    }

    pub fn constant(id: ConstId) -> Self {
        Self::to(Region::Constant, id.index())
    }

    pub fn buffer(number: u64) -> Self {
        Self::to(Region::Buffer, number as usize)
    }

    pub fn advanced(self, bytes: u64) -> Self {
        Self { offset: self.offset.saturating_add(bytes), ..self }
    }

    pub fn encode(self) -> Bytes {
        let mut bytes = Bytes::from_slice(&[self.region as u8]);
        bytes.extend_from_slice(&self.index.to_le_bytes());
        bytes.extend_from_slice(&self.serial.to_le_bytes());
        bytes.extend_from_slice(&self.offset.to_le_bytes());
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Fault> {
        Ok(Self {
            region: Region::from_repr(u8::from_le_bytes(chunk(bytes, 0)?)).ok_or(Fault::IllTyped)?,
            index: u32::from_le_bytes(chunk(bytes, 1)?),
            serial: u32::from_le_bytes(chunk(bytes, 5)?),
            offset: u64::from_le_bytes(chunk(bytes, 9)?),
        })
    }
}

impl Slice {
    pub const SIZE: usize = Pointer::SIZE + 8;

    pub fn encode(self) -> Bytes {
        let mut bytes = self.start.encode();
        bytes.extend_from_slice(&self.length.to_le_bytes());
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Fault> {
        Ok(Self { start: Pointer::decode(bytes)?, length: u64::from_le_bytes(chunk(bytes, Pointer::SIZE)?) })
    }

    pub fn element(self, index: u64, size: usize) -> Pointer {
        self.start.advanced(index.saturating_mul(size as u64))
    }
}

/// `N` bytes of a value, from `start`.
pub fn chunk<const N: usize>(bytes: &[u8], start: usize) -> Result<[u8; N], Fault> {
    bytes.get(start..).and_then(<[u8]>::first_chunk).copied().ok_or(Fault::IllTyped)
}

struct Slot {
    bytes: Bytes,
    serial: u32,
}

/// How many slots were in use at some moment.
#[derive(Clone, Copy)]
pub struct Mark(usize);

impl Mark {
    pub fn is_before(self, slot: Pointer) -> bool {
        self.0 <= slot.index as usize
    }
}

pub struct Memory<'a> {
    module: &'a Module,
    slots: Vec<Slot>,
    serial: u32,
    /// By their serial numbers.
    buffers: FxHashMap<u32, Vec<u8>>,
    /// The bytes in `slots` and `buffers`.
    used: usize,
    /// Each item is kept whole and for good, as the transaction never changes.
    loaded: Vec<Vec<u8>>,
    loaded_at: FxHashMap<(Item, u64, u64), usize>,
}

impl<'a> Memory<'a> {
    pub fn new(module: &'a Module) -> Self {
        Self {
            module,
            slots: vec![],
            serial: 0,
            buffers: FxHashMap::default(),
            used: 0,
            loaded: vec![],
            loaded_at: FxHashMap::default(),
        }
    }

    /// Fails unless a value of `size` bytes can be made.
    pub fn reserve(&self, size: usize) -> Result<(), Reason> {
        if size > MEMORY_LIMIT - self.used { Err(Reason::MemoryLimit(MEMORY_LIMIT)) } else { Ok(()) }
    }

    pub fn store(&mut self, bytes: Bytes) -> Result<Pointer, Reason> {
        self.reserve(bytes.len())?;
        self.used += bytes.len();
        self.serial = self.serial.wrapping_add(1);
        self.slots.push(Slot { bytes, serial: self.serial });
        Ok(Pointer { serial: self.serial, ..Pointer::to(Region::Slot, self.slots.len() - 1) })
    }

    /// Gives its number, which is never 0.
    pub fn new_buffer(&mut self, bytes: Vec<u8>) -> u64 {
        self.used += bytes.len();
        self.serial = self.serial.wrapping_add(1).max(1);
        self.buffers.insert(self.serial, bytes);
        self.serial.into()
    }

    pub fn end_buffer(&mut self, number: u64) {
        self.used -= self.buffers.remove(&(number as u32)).map_or(0, |bytes| bytes.len());
    }

    pub fn mark(&self) -> Mark {
        Mark(self.slots.len())
    }

    /// Releases what was stored since `mark`.
    pub fn release(&mut self, mark: Mark) {
        self.used -= self.slots[mark.0..].iter().map(|slot| slot.bytes.len()).sum::<usize>();
        self.slots.truncate(mark.0);
    }

    /// All the bytes of an item of the transaction.
    pub fn load(
        &mut self,
        from: &dyn Transaction,
        item: Item,
        index: u64,
        source: u64,
    ) -> Result<Slice, Absent> {
        let key = (item, index, source);
        let at = match self.loaded_at.get(&key) {
            Some(&at) => at,
            None => {
                self.loaded.push(from.load(item, index, source)?);
                self.loaded_at.insert(key, self.loaded.len() - 1);
                self.loaded.len() - 1
            }
        };
        Ok(Slice { start: Pointer::to(Region::Loaded, at), length: self.loaded[at].len() as u64 })
    }

    pub fn read(&self, at: Pointer, size: usize) -> Result<&[u8], Fault> {
        if size == 0 {
            return Ok(&[]);
        }
        let index = at.index as usize;
        let whole: &[u8] = match at.region {
            Region::Slot => &self.slots[self.live_slot(at)?].bytes,
            Region::Constant => &self.module.constants[ConstId::new(index)].bytes,
            Region::Loaded => &self.loaded[index],
            Region::Buffer => self.buffers.get(&at.index).ok_or(Fault::Dangling)?,
            Region::Nowhere => &[],
        };
        whole.get(at.offset as usize..).and_then(|rest| rest.get(..size)).ok_or(Fault::UndefinedByte)
    }

    pub fn write(&mut self, at: Pointer, bytes: &[u8]) -> Result<(), Fault> {
        let whole: &mut [u8] = match at.region {
            _ if bytes.is_empty() => return Ok(()),
            Region::Slot => self.live_slot(at).map(|slot| &mut self.slots[slot].bytes)?,
            Region::Buffer => self.buffers.get_mut(&at.index).ok_or(Fault::Dangling)?,
            _ => return Err(Fault::IllTyped),
        };
        let rest = whole.get_mut(at.offset as usize..);
        rest.and_then(|rest| rest.get_mut(..bytes.len())).ok_or(Fault::IllTyped)?.copy_from_slice(bytes);
        Ok(())
    }

    fn live_slot(&self, at: Pointer) -> Result<usize, Fault> {
        let index = at.index as usize;
        self.slots.get(index).filter(|slot| slot.serial == at.serial).map(|_| index).ok_or(Fault::Dangling)
    }
}
