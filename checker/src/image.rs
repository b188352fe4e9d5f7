//! The program as it lies in CKB-VM's memory.
//!
//! The headers are read with goblin, for the messages, but the bytes are placed by the VM's own
//! loader, which rounds segments to pages and lets a later one overwrite an earlier one.

use ckb_vm::elf::parse_elf;
use ckb_vm::machine::VERSION2;
use ckb_vm::memory::FLAG_EXECUTABLE;
use ckb_vm::{Bytes, Memory, RISCV_MAX_MEMORY, RISCV_PAGESIZE, SparseMemory, WXorXMemory};
use goblin::container::{Container, Ctx, Endian};
use goblin::elf::header::{self, ELFMAG};
use goblin::elf::program_header::{PF_R, PF_W, PF_X, PT_LOAD, ProgramHeader, program_header64};
use goblin::elf::{Elf, Header};

use crate::finding::{Checked, Rule};

/// Where `sp` starts, unless `exec` or `spawn` passed arguments.
pub const STACK_TOP: u64 = 0x3f_fff0;
const MEMORY_BYTES: u64 = RISCV_MAX_MEMORY as u64;
const PAGE_BYTES: u64 = RISCV_PAGESIZE as u64;
/// Loading a segment can write all of memory, so their number bounds the work.
const MOST_SEGMENTS: usize = 16;

pub struct Image {
    pub entry: u64,
    /// The end of the last page that a segment covers.
    pub end: u64,
    pub memory: WXorXMemory<SparseMemory<u64>>,
    segments: Vec<ProgramHeader>,
}

impl Image {
    pub fn load(elf: &[u8]) -> Checked<Self> {
        let segments = read_segments(elf, &read_header(elf)?)?;
        let unloadable = |error| Rule::Elf.broken(format!("CKB-VM cannot load the ELF: {error}"));
        let bytes = Bytes::copy_from_slice(elf);
        let metadata = parse_elf::<u64>(&bytes, VERSION2).map_err(unloadable)?;
        let mut memory = WXorXMemory::<SparseMemory<u64>>::new();
        let mut end = 0;
        for action in metadata.actions {
            let source = bytes.slice(action.source.start as usize..action.source.end as usize);
            memory
                .init_pages(action.addr, action.size, action.flags, Some(source), action.offset_from_addr)
                .map_err(unloadable)?;
            end = end.max(action.addr + action.size);
        }
        Ok(Self { entry: metadata.entry, end, memory, segments })
    }

    /// Holds a program with a contract file to the one layout that the file can describe.
    pub fn require_one_segment(&self) -> Checked<()> {
        match self.segments.as_slice() {
            [segment] if segment.p_vaddr != 0 => {
                Rule::MemoryMap.breach(format!("the segment lies at {:#x}, not at 0", segment.p_vaddr))
            }
            [segment] if segment.p_flags != PF_R | PF_X => {
                Rule::MemoryMap.breach("the segment's flags are not exactly read and execute")
            }
            [_] => Ok(()),
            segments => Rule::MemoryMap.breach(format!("the ELF loads {} segments, not one", segments.len())),
        }
    }

    pub fn static_bytes(&self) -> u64 {
        self.segments
            .iter()
            .filter(|segment| segment.p_flags & PF_W != 0)
            .map(|segment| segment.p_memsz)
            .sum()
    }

    /// The bytes at `address`, if nothing can change them. The VM protects executable pages only.
    pub fn read_only(&mut self, address: u64, length: u64) -> Option<Bytes> {
        let end = address.checked_add(length).filter(|&end| end <= self.end)?;
        let protected = (address / PAGE_BYTES..end.div_ceil(PAGE_BYTES))
            .all(|page| self.memory.fetch_flag(page).is_ok_and(|flags| flags & FLAG_EXECUTABLE != 0));
        protected.then(|| self.memory.load_bytes(address, length).ok())?
    }
}

fn truncated<T>(elf: &[u8], part: &str, end: u64) -> Checked<T> {
    Rule::Elf
        .refuse(format!("the ELF is truncated: it has {} bytes, but {part} ends at byte {end}", elf.len()))
}

fn read_header(elf: &[u8]) -> Checked<Header> {
    if !elf.starts_with(ELFMAG) && !ELFMAG.starts_with(elf) {
        return Rule::Elf.refuse("the file is not an ELF: it does not start with the ELF magic number");
    }
    if elf.len() < header::header64::SIZEOF_EHDR {
        return truncated(elf, "its header", header::header64::SIZEOF_EHDR as u64);
    }
    let header = Elf::parse_header(elf)
        .map_err(|error| Rule::Elf.broken(format!("the ELF's header is malformed: {error}")))?;
    let fault = if header.e_ident[header::EI_CLASS] != header::ELFCLASS64 {
        "is not a 64-bit one".to_owned()
    } else if header.e_ident[header::EI_DATA] != header::ELFDATA2LSB {
        "is not little-endian".to_owned()
    } else if header.e_machine != header::EM_RISCV {
        format!("is for machine {}, not RISC-V", header::machine_to_str(header.e_machine))
    } else if usize::from(header.e_phentsize) != program_header64::SIZEOF_PHDR {
        // The VM ignores this field, so other tools would show other segments than it loads.
        format!("gives its program headers a size of {} bytes", header.e_phentsize)
    } else {
        return Ok(header);
    };
    Rule::Elf.refuse(format!("the ELF {fault}"))
}

fn read_segments(elf: &[u8], header: &Header) -> Checked<Vec<ProgramHeader>> {
    let table_end = header.e_phoff.saturating_add(u64::from(header.e_phnum) * u64::from(header.e_phentsize));
    if table_end > elf.len() as u64 {
        return truncated(elf, "its table of program headers", table_end);
    }
    let context = Ctx::new(Container::Big, Endian::Little);
    let mut segments = ProgramHeader::parse(elf, header.e_phoff as usize, header.e_phnum.into(), context)
        .map_err(|error| Rule::Elf.broken(format!("the ELF's program headers are malformed: {error}")))?;
    segments.retain(|segment| segment.p_type == PT_LOAD);
    if !(1..=MOST_SEGMENTS).contains(&segments.len()) {
        return Rule::Elf
            .refuse(format!("the ELF loads {} segments, not 1 to {MOST_SEGMENTS}", segments.len()));
    }
    for segment in &segments {
        let name = format!("the segment at {:#x}", segment.p_vaddr);
        let file_end = segment.p_offset.saturating_add(segment.p_filesz);
        if file_end > elf.len() as u64 {
            return truncated(elf, &name, file_end);
        }
        if segment.p_filesz > segment.p_memsz {
            return Rule::Elf.refuse(format!("{name} has more bytes in the file than in memory"));
        }
        if segment.p_vaddr.saturating_add(segment.p_memsz) > MEMORY_BYTES {
            return Rule::Elf.refuse(format!("{name} does not fit in the VM's 4 MiB of memory"));
        }
    }
    Ok(segments)
}
