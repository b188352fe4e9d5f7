//! Buffers that know which of their bytes are written, and pointers that know their buffer.

use std::ops::Range;

use ethnum::U256;

use super::FaultKind;

/// What an SSA value holds.
#[derive(Clone, Copy, Debug)]
pub enum Datum {
    Number(U256),
    Pointer(Pointer),
}

#[derive(Clone, Copy, Debug)]
pub struct Pointer {
    pub region: usize,
    /// Which life of the region it points into.
    life: u64,
    pub offset: i64,
    writable: bool,
}

impl Datum {
    pub fn from_word(word: impl Into<u64>) -> Self {
        Self::Number(word.into().into())
    }

    pub fn number(self) -> Result<U256, FaultKind> {
        if let Self::Number(number) = self { Ok(number) } else { Err(FaultKind::NotNumber) }
    }

    pub fn word(self) -> Result<u64, FaultKind> {
        self.number().map(U256::as_u64)
    }

    /// The pointer that points at nothing does so wherever it is moved.
    pub fn plus(self, bytes: i64) -> Self {
        match self {
            Self::Number(number) => Self::from_word(number.as_u64().wrapping_add_signed(bytes)),
            Self::Pointer(pointer) => {
                Self::Pointer(Pointer { offset: pointer.offset.wrapping_add(bytes), ..pointer })
            }
        }
    }

    pub fn read_only(self) -> Self {
        match self {
            Self::Number(_) => self,
            Self::Pointer(pointer) => Self::Pointer(Pointer { writable: false, ..pointer }),
        }
    }
}

#[derive(Default)]
struct Region {
    bytes: Vec<u8>,
    written: Vec<bool>,
    life: u64,
}

#[derive(Default)]
pub struct Memory {
    regions: Vec<Region>,
    stored_pointers: Vec<Datum>,
}

impl Memory {
    pub fn new_region(&mut self) -> usize {
        self.regions.push(Region::default());
        self.regions.len() - 1
    }

    /// A new region that is writable, and written.
    pub fn zeroed(&mut self, size: usize) -> Datum {
        self.regions.push(Region { bytes: vec![0; size], written: vec![true; size], life: 0 });
        Datum::Pointer(Pointer { region: self.regions.len() - 1, life: 0, offset: 0, writable: true })
    }

    /// The word that stands for a pointer in memory, where only a syscall reads it.
    pub fn store_pointer(&mut self, pointer: Datum) -> u64 {
        self.stored_pointers.push(pointer);
        !(self.stored_pointers.len() as u64 - 1)
    }

    pub fn stored_pointer(&self, word: u64) -> Result<Datum, FaultKind> {
        self.stored_pointers.get(!word as usize).copied().ok_or(FaultKind::NotPointer)
    }

    /// Makes every pointer into the region dangle.
    pub fn end_life(&mut self, region: usize) {
        self.regions[region].life += 1;
    }

    /// Starts the region's next life, with `size` bytes of which only `start` is written.
    pub fn renew(&mut self, region: usize, size: usize, start: &[u8], writable: bool) -> Datum {
        self.end_life(region);
        let Region { bytes, written, life } = &mut self.regions[region];
        bytes.resize(size, 0);
        bytes[..start.len()].copy_from_slice(start);
        written.clear();
        written.resize(size, false);
        written[..start.len()].fill(true);
        Datum::Pointer(Pointer { region, life: *life, offset: 0, writable })
    }

    fn locate(&self, address: Datum, bytes: u64) -> Result<(Pointer, Range<usize>), FaultKind> {
        let Datum::Pointer(pointer @ Pointer { offset, .. }) = address else {
            return Err(FaultKind::NotPointer);
        };
        let region = &self.regions[pointer.region];
        let size = region.bytes.len();
        if region.life != pointer.life {
            return Err(FaultKind::Dangling);
        }
        match (offset as u64).checked_add(bytes) {
            Some(end) if end <= size as u64 => Ok((pointer, offset as usize..end as usize)),
            _ => Err(FaultKind::OutOfBounds { offset, bytes, size }),
        }
    }

    /// An access of no bytes is allowed anywhere.
    pub fn read(&self, address: Datum, bytes: u64) -> Result<&[u8], FaultKind> {
        if bytes == 0 {
            return Ok(&[]);
        }
        let (pointer, range) = self.locate(address, bytes)?;
        let region = &self.regions[pointer.region];
        match range.clone().find(|&at| !region.written[at]) {
            Some(at) => Err(FaultKind::Unwritten(at)),
            None => Ok(&region.bytes[range]),
        }
    }

    /// Bytes that the caller must fill.
    pub fn write(&mut self, address: Datum, bytes: u64) -> Result<&mut [u8], FaultKind> {
        if bytes == 0 {
            return Ok(&mut []);
        }
        let (pointer, range) = self.locate(address, bytes)?;
        if !pointer.writable {
            return Err(FaultKind::ReadOnly);
        }
        let region = &mut self.regions[pointer.region];
        region.written[range.clone()].fill(true);
        Ok(&mut region.bytes[range])
    }

    pub fn copy(&mut self, destination: Datum, source: Datum, bytes: u64) -> Result<(), FaultKind> {
        if let (Datum::Pointer(to), Datum::Pointer(from)) = (destination, source)
            && to.region == from.region
            && (1..bytes).contains(&to.offset.abs_diff(from.offset))
        {
            return Err(FaultKind::Overlap);
        }
        let copied = self.read(source, bytes)?.to_vec();
        self.write(destination, bytes)?.copy_from_slice(&copied);
        Ok(())
    }
}
