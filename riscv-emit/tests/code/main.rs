//! Programs at the machine level, compiled, checked, and run on CKB-VM's assembly core.

mod costs;
mod faults;
mod frames;
mod random;
mod repairs;

use cellc_ir::tx::{Absent, Item, Transaction};
use cellc_ir::{Level, OptLevel, Options, Program};
use cellc_riscv_emit::abi::{Convention, Passing};
use cellc_riscv_emit::{Error, Output};
use ckb_vm::machine::VERSION2;
use ckb_vm::machine::asm::{AsmCoreMachine, AsmMachine};
use ckb_vm::registers::A0;
use ckb_vm::{
    DefaultMachineBuilder, DefaultMachineRunner, ISA_B, ISA_IMC, ISA_MOP, SupportMachine, Syscalls,
};
use cranelift_entity::SecondaryMap;

struct Built {
    program: Program,
    conventions: SecondaryMap<cellc_ir::FuncId, Convention>,
    output: Output,
}

fn parse(text: &str) -> Program {
    let program =
        cellc_ir::text::parse(&format!("level machine\n{text}")).unwrap_or_else(|e| panic!("{e}\n{text}"));
    assert_eq!(program.level, Level::Machine);
    program
}

fn level(level: OptLevel) -> Options {
    Options { level, ..Options::default() }
}

/// Every parameter and result travels as words.
fn generate(text: &str, options: &Options) -> Result<Built, Error> {
    let mut program = parse(text);
    cellc_ir::verify(&program).unwrap_or_else(|error| panic!("{error}\n{text}"));
    let words = |count| Convention { parameters: vec![Passing::Words; count], result: Passing::Words };
    let conventions =
        program.functions.iter().map(|(id, f)| (id, words(f.signature.parameters.len()))).collect();
    let output =
        cellc_riscv_emit::generate(&mut program, &conventions, options, cellc_checker::ScriptKind::Lock)?;
    Ok(Built { program, conventions, output })
}

/// Compiles with the default options, and requires that the checker accepts the result.
fn build(text: &str) -> Built {
    let built = generate(text, &Options::default()).unwrap();
    assert_eq!(built.findings(), "", "{}", built.output.assembly());
    built
}

/// Answers every syscall as a load of something that is not there.
struct EmptyTransaction;

impl<M: SupportMachine<REG = u64>> Syscalls<M> for EmptyTransaction {
    fn initialize(&mut self, _: &mut M) -> Result<(), ckb_vm::Error> {
        Ok(())
    }

    fn ecall(&mut self, machine: &mut M) -> Result<bool, ckb_vm::Error> {
        machine.set_register(A0, 1);
        Ok(true)
    }
}

impl Transaction for EmptyTransaction {
    fn load(&self, _: Item, _: u64, _: u64) -> Result<Vec<u8>, Absent> {
        Err(Absent::OutOfBound)
    }
}

fn contract_file(output: &Output) -> serde_json::Value {
    let mut file = serde_json::to_value(&output.contract).unwrap();
    file["compiler"] = "0".into();
    file["source_hash"] = file["data_hash"].clone();
    file["options"] = serde_json::json!({ "level": "default", "no_opt": [] });
    file["exit_codes"] = serde_json::json!([]);
    file
}

impl Built {
    fn findings(&self) -> String {
        let report = cellc_checker::check(&self.output.elf, &contract_file(&self.output).to_string());
        let structure = cellc_checker::check_structure(&self.output.elf);
        report.findings.iter().chain(&structure.findings).map(|finding| format!("{finding:?}\n")).collect()
    }

    /// The exit code, and the cycles without those for loading.
    fn run(&self) -> Result<(u8, u64), ckb_vm::Error> {
        let core = <Box<AsmCoreMachine> as SupportMachine>::new(ISA_IMC | ISA_B | ISA_MOP, VERSION2, 1 << 24);
        let machine = DefaultMachineBuilder::new(core)
            .instruction_cycle_func(Box::new(ckb_vm::cost_model::estimate_cycles))
            .syscall(Box::new(EmptyTransaction));
        let mut machine = AsmMachine::new(machine.build());
        machine.load_program(&self.output.elf.clone().into(), std::iter::empty())?;
        Ok((machine.run()? as u8, machine.machine.cycles()))
    }

    /// The instructions and labels, without addresses or bytes.
    fn code(&self) -> String {
        let listing = self.output.assembly().to_string();
        let lines = listing
            .lines()
            .map(|line| if line.starts_with(' ') { line.get(18..).unwrap_or("") } else { line });
        lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
    }

    fn frames(&self) -> String {
        self.output.frames(&self.program.types, &self.conventions).to_string()
    }
}
