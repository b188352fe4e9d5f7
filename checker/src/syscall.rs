//! The syscalls that a program may make.

pub const EXIT: u64 = 93;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Syscall {
    pub number: u64,
    pub name: &'static str,
    /// How many registers it reads, from `a0` upward.
    pub arguments: usize,
    pub first_vm_version: u8,
}

const fn syscall(number: u64, name: &'static str, arguments: usize, first_vm_version: u8) -> Syscall {
    Syscall { number, name, arguments, first_vm_version }
}

// 2091 is left out: it maps a cell's data as code, which nobody has checked.
static ALLOWED: [Syscall; 26] = [
    syscall(EXIT, "exit", 1, 0),
    syscall(2041, "vm_version", 0, 1),
    syscall(2042, "current_cycles", 0, 1),
    syscall(2043, "exec", 6, 1),
    syscall(2051, "load_transaction", 3, 0),
    syscall(2052, "load_script", 3, 0),
    syscall(2061, "load_tx_hash", 3, 0),
    syscall(2062, "load_script_hash", 3, 0),
    syscall(2071, "load_cell", 5, 0),
    syscall(2072, "load_header", 5, 0),
    syscall(2073, "load_input", 5, 0),
    syscall(2074, "load_witness", 5, 0),
    syscall(2081, "load_cell_by_field", 6, 0),
    syscall(2082, "load_header_by_field", 6, 0),
    syscall(2083, "load_input_by_field", 6, 0),
    syscall(2092, "load_cell_data", 5, 0),
    syscall(2104, "load_block_extension", 5, 2),
    syscall(2177, "debug", 1, 0),
    syscall(2601, "spawn", 5, 2),
    syscall(2602, "wait", 2, 2),
    syscall(2603, "process_id", 0, 2),
    syscall(2604, "pipe", 1, 2),
    syscall(2605, "write", 3, 2),
    syscall(2606, "read", 3, 2),
    syscall(2607, "inherited_fds", 2, 2),
    syscall(2608, "close", 1, 2),
];

pub fn allowed(number: u64) -> Option<&'static Syscall> {
    ALLOWED.iter().find(|syscall| syscall.number == number)
}
