//! The instructions that control reaches, decoded by CKB-VM's decoder.
//!
//! The rest of the checker reasons about plain instructions, but the VM fuses some runs of them into
//! one operation, and in three cases that changes what they do. Those are refused here, for VM
//! versions 1 and 2 alike, since the script that names the code picks the version.

use ckb_vm::ckb_vm_definitions::instructions as vm;
use ckb_vm::decoder::{Decoder, build_decoder};
use ckb_vm::instructions::{
    Rtype, Utype, extract_opcode, instruction_length, is_basic_block_end_instruction,
};
use ckb_vm::machine::{VERSION1, VERSION2};
use ckb_vm::{Error, ISA_B, ISA_IMC, ISA_MOP, registers};

use crate::budget::Budget;
use crate::finding::{Checked, Rule};
use crate::image::Image;
use crate::instruction::Instruction;

/// The VM's assembly core runs up to this many operations as one trace.
const TRACE_OPERATIONS: usize = 16;
/// It keeps a trace's length in a byte.
const LONGEST_TRACE: u64 = 255;
/// A carry chain has at most 20 bytes and any other operation 12, so a trace with fewer is short enough.
const CHAINS_IN_A_LONG_TRACE: usize = 8;
const LONGEST_OPERATION: u64 = 20;

pub struct Code {
    pub image: Image,
    plain: Decoder,
    fusing_1: Decoder,
    fusing_2: Decoder,
    /// For each halfword of the image: 0, or one more than its instruction's position in `reached`.
    positions: Vec<u32>,
    reached: Vec<(u64, Instruction)>,
    /// Where five instructions fuse into an addition or a subtraction with carry.
    carry_chains: Vec<u64>,
}

impl Code {
    pub fn new(image: Image) -> Self {
        Self {
            plain: build_decoder::<u64>(ISA_IMC | ISA_B, VERSION2),
            fusing_1: build_decoder::<u64>(ISA_IMC | ISA_B | ISA_MOP, VERSION1),
            fusing_2: build_decoder::<u64>(ISA_IMC | ISA_B | ISA_MOP, VERSION2),
            positions: vec![0; (image.end / 2) as usize],
            reached: Vec::new(),
            carry_chains: Vec::new(),
            image,
        }
    }

    /// No run of instructions that visits each once is longer.
    pub fn longest_run(&self) -> usize {
        self.positions.len()
    }

    pub fn fetch(&mut self, pc: u64) -> Checked<Instruction> {
        if pc >= self.image.end || !pc.is_multiple_of(2) {
            return Rule::Instruction
                .refuse(format!("control reaches {pc:#x}, where no instruction can start"));
        }
        let halfword = (pc / 2) as usize;
        if let Some(position) = self.positions[halfword].checked_sub(1) {
            return Ok(self.reached[position as usize].1);
        }
        let decoded = self.decode(pc).map_err(|finding| finding.at(pc))?;
        let Some(instruction) = Instruction::new(decoded, pc) else {
            let name = vm::instruction_opcode_name(extract_opcode(decoded)).to_lowercase();
            let finding = Rule::Instruction.broken(format!("`{name}` is not allowed")).at(pc);
            return finding.raise().map(|()| Instruction::idle(decoded));
        };
        self.check_fusion(pc, decoded).map_err(|finding| finding.at(pc))?;
        self.reached.push((pc, instruction));
        self.positions[halfword] = self.reached.len() as u32;
        Ok(instruction)
    }

    /// The instruction at `pc`, as assembly.
    pub fn show(&mut self, pc: u64) -> Option<String> {
        Some(Instruction::new(self.decode(pc).ok()?, pc)?.to_string())
    }

    fn decode(&mut self, pc: u64) -> Checked<ckb_vm::Instruction> {
        self.plain.decode(&mut self.image.memory, pc).map_err(|error| {
            Rule::Instruction.broken(match error {
                Error::InvalidInstruction { instruction, .. } => {
                    format!("control reaches {instruction:#x}, which is not an instruction of CKB-VM")
                }
                _ => "control reaches memory that is not executable".to_owned(),
            })
        })
    }

    fn check_fusion(&mut self, pc: u64, first: ckb_vm::Instruction) -> Checked<()> {
        // Version 2 fuses the same carry chains as version 1, and fewer calls.
        let Ok(fused) = self.fusing_1.decode(&mut self.image.memory, pc) else { return Ok(()) };
        match extract_opcode(fused) {
            vm::OP_ADC => self.carry_chains.push(pc),
            vm::OP_SBB => {
                let second = self.decode(pc + u64::from(instruction_length(first)))?;
                if Rtype(second).rs2() != Rtype(first).rd() {
                    Rule::Fusion.breach(
                        "CKB-VM fuses these five instructions into a subtraction with borrow, \
                         which ignores the last operand of the second",
                    )?;
                }
                self.carry_chains.push(pc);
            }
            vm::OP_FAR_JUMP_ABS | vm::OP_FAR_JUMP_REL if Utype(first).rd() != registers::RA => {
                Rule::Fusion.breach(
                    "CKB-VM 1 fuses this with the call after it, and then does not write the register",
                )?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Refuses a trace whose length overflows. Call it once every reachable instruction is fetched.
    pub fn check_traces(&mut self, budget: &Budget) -> Checked<()> {
        self.carry_chains.sort_unstable();
        for &(start, _) in &self.reached {
            let first = self.carry_chains.partition_point(|&chain| chain < start);
            let reach = start + TRACE_OPERATIONS as u64 * LONGEST_OPERATION;
            if self.carry_chains.get(first + CHAINS_IN_A_LONG_TRACE - 1).is_none_or(|&last| last >= reach) {
                continue;
            }
            budget.spend(2 * TRACE_OPERATIONS)?;
            for decoder in [&mut self.fusing_1, &mut self.fusing_2] {
                let length = trace_length(decoder, &mut self.image, start);
                if length > LONGEST_TRACE {
                    let message = format!(
                        "the fused operations from here make a trace of {length} bytes, \
                         and CKB-VM runs one of over {LONGEST_TRACE} wrongly"
                    );
                    Rule::Fusion.broken(message).at(start).raise()?;
                }
            }
        }
        Ok(())
    }
}

fn trace_length(decoder: &mut Decoder, image: &mut Image, start: u64) -> u64 {
    let mut pc = start;
    for _ in 0..TRACE_OPERATIONS {
        let Ok(operation) = decoder.decode(&mut image.memory, pc) else { break };
        pc += u64::from(instruction_length(operation));
        if is_basic_block_end_instruction(operation) {
            break;
        }
    }
    pc - start
}
