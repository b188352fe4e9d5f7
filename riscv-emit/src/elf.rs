//! The smallest well-formed ELF: its two headers, then the image, which loads at address 0.

use object::write::elf::{FileHeader, ProgramHeader, Writer};
use object::{Endianness, elf};

pub fn write(image: &[u8], entry: u32) -> Vec<u8> {
    let mut file = vec![];
    let mut writer = Writer::new(Endianness::Little, true, &mut file);
    let size = image.len() as u64;
    writer.reserve_file_header();
    writer.reserve_program_headers(1);
    // The headers stay outside the segment, as every byte that is loaded costs cycles.
    let offset = writer.reserve(size, 1);
    let header = FileHeader {
        os_abi: elf::ELFOSABI_NONE,
        abi_version: 0,
        e_type: elf::ET_EXEC,
        e_machine: elf::EM_RISCV,
        e_entry: entry.into(),
        e_flags: elf::EF_RISCV_RVC,
    };
    writer.write_file_header(&header).expect("a vector takes any number of bytes");
    writer.write_align_program_headers();
    writer.write_program_header(&ProgramHeader {
        p_type: elf::PT_LOAD,
        p_flags: elf::PF_R | elf::PF_X,
        p_offset: offset,
        p_vaddr: 0,
        p_paddr: 0,
        p_filesz: size,
        p_memsz: size,
        p_align: 1,
    });
    writer.write(image);
    file
}
