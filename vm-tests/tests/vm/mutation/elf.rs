//! Mutants of the ELF alone.

use fastrand::Rng;

use super::Mutant;
use super::subject::Subject;

/// The image follows the two headers, and ends the file.
const IMAGE: usize = 120;
const FILE_SIZE: usize = 96;
const MEMORY_SIZE: usize = 104;

/// Runs of bits that hold the opcode, the registers, and offsets or branch targets.
const FULL_FIELDS: [(u32, u32); 7] = [(2, 5), (12, 3), (7, 5), (15, 5), (20, 5), (25, 7), (20, 12)];
const COMPRESSED_FIELDS: [(u32, u32); 6] = [(13, 3), (10, 3), (7, 5), (7, 3), (2, 5), (2, 3)];

const RA: u32 = 1;
const SP: u32 = 2;
const FENCE: u32 = 0x0ff0_000f;

pub fn mutant(subject: &Subject, random: &mut Rng) -> Option<Mutant> {
    let mut elf = subject.elf.clone();
    let functions = subject.contract["functions"].as_array().unwrap().iter();
    let start = IMAGE + functions.map(|function| function["address"].as_u64().unwrap()).min()? as usize;
    let length = |at: usize| if subject.elf[at] & 3 == 3 { 4 } else { 2 };
    let next = |&at: &usize| Some(at + length(at)).filter(|&next| next < subject.elf.len());
    let at = random.choice(std::iter::successors(Some(start), next).collect::<Vec<_>>())?;
    let bytes = at..at + length(at);
    let change = match random.u8(..20) {
        0 => {
            let (byte, bit) = (random.usize(..start), random.u8(..8));
            elf[byte] ^= 1 << bit;
            format!("bit {bit} of byte {byte} flipped")
        }
        1 | 2 => {
            elf[bytes].chunks_mut(2).for_each(|half| half.copy_from_slice(&[1, 0]));
            format!("a nop at {:#x}", at - IMAGE)
        }
        3 | 4 => {
            let second = next(&at)?;
            elf[at..second + length(second)].rotate_left(bytes.len());
            format!("the instruction at {:#x} swapped with the next", at - IMAGE)
        }
        5..8 => detour(&mut elf, at, random)?,
        _ => {
            let fields = if bytes.len() == 4 { &FULL_FIELDS[..] } else { &COMPRESSED_FIELDS[..] };
            let &(low, width) = random.choice(fields)?;
            // One bit mostly gives another valid instruction, which is the harder case for the checker.
            let bits =
                if random.bool() { 1 << random.u32(..width) } else { random.u32(1..1 << width) } << low;
            elf[bytes].iter_mut().zip(bits.to_le_bytes()).for_each(|(byte, bits)| *byte ^= bits);
            format!("the bits {bits:#x} flipped at {:#x}", at - IMAGE)
        }
    };
    Some(Mutant { elf, contract: subject.contract.clone(), change })
}

/// Moves an instruction of four bytes to the end of the image, behind a few new ones.
fn detour(elf: &mut Vec<u8>, at: usize, random: &mut Rng) -> Option<String> {
    let moved = u32::from_le_bytes(elf.get(at..at + 4)?.try_into().unwrap());
    let is_relative = [0x17, 0x63, 0x6f].contains(&(moved & 0x7f));
    if moved & 3 != 3 || is_relative {
        return None;
    }
    let (tail, added) = (elf.len(), stray(random));
    elf[at..at + 4].copy_from_slice(&jump(tail as i32 - at as i32).to_le_bytes());
    elf.extend(added.iter().chain([&moved]).flat_map(|word| word.to_le_bytes()));
    elf.extend(jump((at + 4) as i32 - elf.len() as i32).to_le_bytes());
    let size = ((elf.len() - IMAGE) as u64).to_le_bytes();
    [FILE_SIZE, MEMORY_SIZE].into_iter().for_each(|field| elf[field..][..8].copy_from_slice(&size));
    Some(format!("{added:08x?} put in at {:#x}", at - IMAGE))
}

/// Instructions that the IR does not ask for. They are harmless, or nearly so.
fn stray(random: &mut Rng) -> Vec<u32> {
    let mut registers: Vec<u32> = (3..32).collect();
    random.shuffle(&mut registers);
    let [a, b, c, d, e] = registers[..5].try_into().unwrap();
    let [add, sub, sltu, or] = [0, 1 << 30, 3 << 12, 6 << 12].map(|op: u32| {
        move |to: u32, first: u32, second: u32| op | 0x33 | to << 7 | first << 15 | second << 20
    });
    let addi = |to: u32, from: u32, number: i32| 0x13 | to << 7 | from << 15 | (number as u32) << 20;
    let by = 8 * random.i32(-64..16);
    match random.u8(..8) {
        0 => vec![addi(SP, SP, by), addi(SP, SP, -by)],
        1 => vec![0x37 | a << 7 | random.u32(0x3f0..0x410) << 12, sub(SP, SP, a), add(SP, SP, a)],
        2 => vec![0x3023 | SP << 15 | a << 20 | (by as u32 & 31) << 7 | (by as u32 >> 5) << 25],
        3 => vec![
            sub(b, a, b),
            sltu(d, a, if random.bool() { b } else { e }),
            sub(a, b, c),
            sltu(c, b, a),
            or(b, c, d),
        ],
        4 => [add(a, a, b), sltu(b, a, b), add(a, a, c), sltu(c, a, c), or(b, b, c)]
            .repeat(random.usize(10..15)),
        5 => {
            let base = if random.bool() { RA } else { a };
            vec![addi(b, RA, 0), 0x17 | base << 7, 0x67 | RA << 7 | base << 15 | 8 << 20, addi(RA, b, 0)]
        }
        6 => vec![addi(b, a, 0), addi(a, a, by), addi(a, if random.bool() { b } else { c }, 0)],
        _ if random.u8(..4) == 0 => vec![FENCE],
        _ => vec![random.u32(..) | 3],
    }
}

fn jump(by: i32) -> u32 {
    let by = by as u32;
    0x6f | (by & 0xf_f000) | (by >> 11 & 1) << 20 | (by & 0x7fe) << 20 | (by >> 20 & 1) << 31
}
