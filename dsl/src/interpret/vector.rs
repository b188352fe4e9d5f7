//! Vectors. Each has a buffer to itself, whose number stands where compiled code has an offset.
//!
//! Every read of a place copies the buffers in it, and a buffer ends with the slot that holds its
//! vector. Nothing is ever moved or shared.

use cellc_ir::{Failure, Type, TypeId, arena};

use super::Fault;
use super::expr::word;
use super::machine::{Eval, Machine};
use super::memory::{Bytes, Mark, Pointer, Slice, chunk};

/// Where the three words of a vector lie in it.
const BUFFER: usize = 0;
const LENGTH: usize = 8;
const SIZE: usize = 16;
const DESCRIPTOR: usize = 24;

fn word_at(bytes: &[u8], offset: usize) -> Result<u64, Fault> {
    chunk(bytes, offset).map(u64::from_le_bytes)
}

impl Machine<'_> {
    fn is_owner(&self, ty: TypeId) -> bool {
        let owners = &self.module.vectors.owners;
        !owners.is_empty() && owners.contains(&ty)
    }

    /// The elements of the array or the vector that lies at a place.
    pub fn elements_at(&mut self, at: Pointer, ty: TypeId) -> Eval<Slice> {
        if let Type::Array { length, .. } = self.module.types[ty] {
            return Ok(Slice { start: at, length: length.into() });
        }
        let vector = self.memory.read(at, DESCRIPTOR)?;
        Ok(Slice { start: Pointer::buffer(word_at(vector, BUFFER)?), length: word_at(vector, LENGTH)? })
    }

    /// The offset and the type of element of each vector in a value that starts at `start`.
    fn vectors_in(&mut self, ty: TypeId, bytes: &[u8], start: usize, found: &mut Vec<(usize, TypeId)>) {
        let module = self.module;
        let (variant, parts) = match (&module.types[ty], module.vectors.elements.get(&ty)) {
            (_, Some(&element)) => return found.push((start, element)),
            _ if !self.is_owner(ty) => return,
            (&Type::Array { element, length }, _) => (0, vec![element; length as usize]),
            (Type::Enum { variants, .. }, _) => {
                let is_it =
                    |variant: &cellc_ir::Variant| bytes[start..].starts_with(&variant.number.to_le_bytes());
                let Some(variant) = variants.iter().position(is_it) else { return };
                (variant, variants[variant].fields.iter().map(|field| field.ty).collect())
            }
            (record, _) => (0, record.children()),
        };
        for (position, ty_of_part) in parts.into_iter().enumerate() {
            if let Some(part) = self.layout.part(ty, variant, position) {
                self.vectors_in(ty_of_part, bytes, start + part.offset, found);
            }
        }
    }

    /// A copy of the value at a place.
    pub fn value_at(&mut self, at: Pointer, ty: TypeId) -> Eval {
        let size = self.layout.size(ty);
        let mut value = self.copy(at, size)?;
        self.separate(&mut value, ty).map(|()| value)
    }

    /// Gives each vector in a value a copy of its buffer.
    pub fn separate(&mut self, value: &mut [u8], ty: TypeId) -> Eval<()> {
        if !self.is_owner(ty) {
            return Ok(());
        }
        let mut vectors = vec![];
        self.vectors_in(ty, value, 0, &mut vectors);
        for (start, element) in vectors {
            let vector = &mut value[start..];
            let used = word_at(vector, LENGTH)? as usize * self.layout.size(element);
            let buffer = self.new_buffer(word_at(vector, BUFFER)?, used, used)?;
            vector[BUFFER..][..8].copy_from_slice(&buffer.to_le_bytes());
            vector[SIZE..][..8].copy_from_slice(&word(used as u64));
        }
        Ok(())
    }

    /// Ends the buffers of a value.
    pub fn discard(&mut self, value: &[u8], ty: TypeId) -> Eval<()> {
        if self.is_owner(ty) {
            let mut vectors = vec![];
            self.vectors_in(ty, value, 0, &mut vectors);
            for (start, _) in vectors {
                self.memory.end_buffer(word_at(value, start + BUFFER)?);
            }
        }
        Ok(())
    }

    /// Ends the buffers of a value that is about to be overwritten or released.
    pub fn discard_at(&mut self, at: Pointer, ty: TypeId) -> Eval<()> {
        if !self.is_owner(ty) {
            return Ok(());
        }
        let value = self.memory.read(at, self.layout.size(ty))?.to_vec();
        self.discard(&value, ty)
    }

    pub fn store(&mut self, value: Bytes, ty: TypeId) -> Eval<Pointer> {
        let at = self.memory.store(value)?;
        if self.is_owner(ty) {
            self.owners.push((at, ty));
        }
        Ok(at)
    }

    /// Releases what was stored since `mark`.
    pub fn release(&mut self, mark: Mark) -> Eval<()> {
        while let Some((at, ty)) = self.owners.pop_if(|(at, _)| mark.is_before(*at)) {
            self.discard_at(at, ty)?;
        }
        self.memory.release(mark);
        Ok(())
    }

    /// Stands in for the library's `grow`.
    pub fn grow(&mut self, args: &[Bytes]) -> Eval {
        let args = args.concat();
        let [buffer, used, _, needed] = [0, 8, 16, 24].map(|offset| word_at(&args, offset));
        let (buffer, size) = (buffer?, needed?.next_power_of_two());
        if size > arena::LAST_START.into() {
            return Err(Failure::OutOfMemory.into());
        }
        let grown = self.new_buffer(buffer, used? as usize, size as usize)?;
        self.memory.end_buffer(buffer);
        Ok([word(grown), word(size)].into_iter().flatten().collect())
    }

    fn new_buffer(&mut self, from: u64, used: usize, size: usize) -> Eval<u64> {
        self.afford(size)?;
        let mut bytes = self.memory.read(Pointer::buffer(from), used)?.to_vec();
        bytes.resize(size, 0);
        Ok(self.memory.new_buffer(bytes))
    }
}
