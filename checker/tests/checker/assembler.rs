//! Just enough of an assembler. Instructions are separated by `;` or a line break, and all have 4 bytes.

use std::collections::HashMap;

use ckb_vm::registers::REGISTER_ABI_NAMES;

pub struct Assembled {
    pub bytes: Vec<u8>,
    pub labels: HashMap<String, i64>,
}

pub fn assemble(source: &str) -> Assembled {
    let mut labels = HashMap::new();
    let mut lines = Vec::new();
    for mut line in source.split([';', '\n']) {
        while let Some((label, rest)) = line.split_once(':') {
            labels.insert(label.trim().to_owned(), 4 * lines.len() as i64);
            line = rest;
        }
        let words: Vec<_> = line.split([' ', ',', '(', ')']).filter(|word| !word.is_empty()).collect();
        lines.extend((!words.is_empty()).then_some(words));
    }
    let encoded =
        lines.iter().enumerate().map(|(position, words)| encode(words, 4 * position as i64, &labels));
    Assembled { bytes: encoded.flat_map(u32::to_le_bytes).collect(), labels }
}

/// The name, then the encoding with every operand zero.
const REGISTER_FORMS: [(&str, u32); 18] = [
    ("add", 0x33),
    ("sub", 0x4000_0033),
    ("sltu", 0x3033),
    ("slt", 0x2033),
    ("xor", 0x4033),
    ("or", 0x6033),
    ("and", 0x7033),
    ("addw", 0x3b),
    ("mul", 0x0200_0033),
    ("mulhu", 0x0200_3033),
    ("andn", 0x4000_7033),
    ("xnor", 0x4000_4033),
    ("sh3add", 0x2000_6033),
    ("add.uw", 0x0800_003b),
    ("bset", 0x2800_1033),
    ("bclr", 0x4800_1033),
    ("bext", 0x4800_5033),
    ("clmul", 0x0a00_1033),
];
const IMMEDIATE_FORMS: [(&str, u32); 13] = [
    ("addi", 0x13),
    ("slti", 0x2013),
    ("sltiu", 0x3013),
    ("xori", 0x4013),
    ("andi", 0x7013),
    ("slli", 0x1013),
    ("srli", 0x5013),
    ("srai", 0x4000_5013),
    ("addiw", 0x1b),
    ("srliw", 0x501b),
    ("sraiw", 0x4000_501b),
    ("rori", 0x6000_5013),
    ("bseti", 0x2800_1013),
];
const LOAD_FORMS: [(&str, u32); 6] =
    [("lb", 0x03), ("lw", 0x2003), ("ld", 0x3003), ("lbu", 0x4003), ("lwu", 0x6003), ("jalr", 0x67)];
const STORE_FORMS: [(&str, u32); 3] = [("sb", 0x23), ("sw", 0x2023), ("sd", 0x3023)];
const BRANCH_FORMS: [(&str, u32); 4] = [("beq", 0x63), ("bne", 0x1063), ("bltu", 0x6063), ("bgeu", 0x7063)];

fn encode(words: &[&str], pc: i64, labels: &HashMap<String, i64>) -> u32 {
    let register =
        |position: usize| REGISTER_ABI_NAMES.iter().position(|&name| name == words[position]).unwrap() as u32;
    let number = |position: usize| match words[position].strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).unwrap(),
        None => words[position].parse().unwrap_or_else(|_| labels[words[position]]) as u32,
    };
    let distance = |position| number(position).wrapping_sub(pc as u32);
    let form = |forms: &[(&str, u32)]| forms.iter().find(|form| form.0 == words[0]).map(|form| form.1);
    let alias = |words: &[&str]| encode(words, pc, labels);
    if let Some(base) = form(&REGISTER_FORMS) {
        base | register(1) << 7 | register(2) << 15 | register(3) << 20
    } else if let Some(base) = form(&IMMEDIATE_FORMS) {
        base | register(1) << 7 | register(2) << 15 | number(3) << 20
    } else if let Some(base) = form(&LOAD_FORMS) {
        base | register(1) << 7 | register(3) << 15 | number(2) << 20
    } else if let Some(base) = form(&STORE_FORMS) {
        base | register(3) << 15 | register(1) << 20 | scatter(number(2), &[(0, 5, 7), (5, 7, 25)])
    } else if let Some(base) = form(&BRANCH_FORMS) {
        base | register(1) << 15
            | register(2) << 20
            | scatter(distance(3), &[(11, 1, 7), (1, 4, 8), (5, 6, 25), (12, 1, 31)])
    } else {
        match words[0] {
            "jal" => {
                0x6f | register(1) << 7
                    | scatter(distance(2), &[(12, 8, 12), (11, 1, 20), (1, 10, 21), (20, 1, 31)])
            }
            "lui" => 0x37 | register(1) << 7 | number(2) << 12,
            "auipc" => 0x17 | register(1) << 7 | number(2) << 12,
            "ecall" => 0x73,
            "ebreak" => 0x0010_0073,
            ".word" => number(1),
            "li" => alias(&["addi", words[1], "zero", words[2]]),
            "mv" => alias(&["addi", words[1], words[2], "0"]),
            "j" => alias(&["jal", "zero", words[1]]),
            "call" => alias(&["jal", "ra", words[1]]),
            "ret" => alias(&["jalr", "zero", "0", "ra"]),
            other => panic!("no such instruction: {other}"),
        }
    }
}

/// Each part is its lowest bit in `value`, its number of bits, and its lowest bit in the result.
fn scatter(value: u32, parts: &[(u32, u32, u32)]) -> u32 {
    parts.iter().map(|&(from, bits, to)| (value >> from & ((1 << bits) - 1)) << to).sum()
}
