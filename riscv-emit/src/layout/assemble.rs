//! Gives each branch and jump the shortest form that reaches, and encodes the lines.
//!
//! All start short and only ever grow, so the search ends.

use cranelift_entity::SecondaryMap;
use smallvec::{SmallVec, smallvec};

use super::{Item, Label, Line, Target};
use crate::Error;
use crate::encode::{self, Encoded};
use crate::isa::Reg;

pub struct Assembled {
    pub lines: Vec<Line>,
    /// Of each line, and then of the end.
    pub addresses: Vec<u32>,
    pub labels: SecondaryMap<Label, u32>,
    pub bytes: Vec<u8>,
}

pub fn assemble(lines: Vec<Line>, start: u32) -> Result<Assembled, Error> {
    let is_jump = |line: &Line| matches!(line.item, Item::Branch(..) | Item::Jump(_));
    let mut sizes: Vec<u32> =
        lines.iter().map(|line| if is_jump(line) { 2 } else { line.item.likely_size() }).collect();
    let jumps: Vec<usize> = (0..lines.len()).filter(|&index| is_jump(&lines[index])).collect();
    let mut code = Assembled { lines, addresses: vec![], labels: SecondaryMap::new(), bytes: vec![] };
    let mut grown = true;
    while std::mem::take(&mut grown) {
        code.addresses = vec![start];
        for (index, line) in code.lines.iter().enumerate() {
            if let Item::Label(label) = line.item {
                code.labels[label] = code.addresses[index];
            }
            code.addresses.push(code.addresses[index] + sizes[index]);
        }
        for &index in &jumps {
            let size = code.encode(index, sizes[index])?.iter().map(|part| part.size()).sum();
            grown |= std::mem::replace(&mut sizes[index], size) != size;
        }
    }
    for (index, &size) in sizes.iter().enumerate() {
        code.encode(index, size)?.into_iter().for_each(|part| part.append_to(&mut code.bytes));
    }
    Ok(code)
}

impl Assembled {
    pub fn address(&self, target: Target) -> u32 {
        match target {
            Target::Label(label) => self.labels[label],
            Target::Exit(_) => unreachable!("every exit has its stub"),
        }
    }

    /// The shortest form of a line that has at least `least` bytes.
    fn encode(&self, index: usize, least: u32) -> Result<SmallVec<[Encoded; 2]>, Error> {
        let offset = |target| self.address(target).wrapping_sub(self.addresses[index]) as i32;
        let jump = |link, offset, least| encode::jump(link, offset, least).ok_or(Error::ProgramTooLarge);
        Ok(match self.lines[index].item {
            Item::Label(_) => smallvec![],
            Item::Inst(inst) => smallvec![inst.encode()],
            Item::Jump(target) => smallvec![jump(Reg::ZERO, offset(target), least)?],
            Item::Call(label) => smallvec![jump(Reg::RA, offset(Target::Label(label)), least)?],
            Item::Branch(test, target) => {
                match encode::branch(test, offset(target), least).filter(|_| least <= 4) {
                    Some(branch) => smallvec![branch],
                    None => {
                        let size = if test.short_operand().is_some() { 2 } else { 4 };
                        let over = encode::branch(test.negated(), size + 4, 2)
                            .expect("the next instruction is near");
                        smallvec![over, jump(Reg::ZERO, offset(target) - size, 4)?]
                    }
                }
            }
        })
    }
}
