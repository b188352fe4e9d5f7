//! Running an ELF in place of a script's code.
//!
//! CKB's scheduler boots a script from a cell dep. Changing that cell would change what a script can
//! see, so the ELF is put in one more dep that only the scheduler knows of: the syscalls answer from
//! the transaction as it was given.

use std::sync::Arc;

use cellc_ir::tx::{Absent, Item};
use ckb_mock_tx_types::Resource;
use ckb_script::types::{DebugPrinter, Machine, SgData, SgInfo, VmContext, VmId};
use ckb_script::{DataPieceId, ROOT_VM_ID, RunMode, Scheduler, ScriptVersion, generate_ckb_syscalls};
use ckb_types::core::cell::{CellMetaBuilder, ResolvedTransaction};
use ckb_vm::decoder::build_decoder;
use ckb_vm::registers::{A0, A3, A4, A7, SP};
use ckb_vm::{CoreMachine, DefaultMachine, DefaultMachineRunner, Error, SupportMachine, Syscalls};

use crate::Group;

/// The most cycles that a block may take.
pub const BLOCK_CYCLES: u64 = 3_500_000_000;

/// How a script ended by itself. Code 0 accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit {
    pub code: i8,
    pub cycles: u64,
}

/// What was seen while stepping through a script.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trace {
    pub exit: Exit,
    pub first_sp: u64,
    pub lowest_sp: u64,
}

/// Why the VM stopped a script.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("the script did not end within {0} cycles")]
    CycleLimit(u64),
    #[error("{0}")]
    Vm(Error),
}

type Core = <Machine as DefaultMachineRunner>::Inner;
type Booted<M> = Scheduler<Resource, SgData<Resource>, M>;

impl Group {
    /// Runs `elf` as the group's script, on VM 2 and on the core that nodes use.
    pub fn run(&self, elf: &[u8], max_cycles: u64) -> Result<Exit, Fault> {
        self.run_with(elf, &[], max_cycles)
    }

    /// `arguments` are its `argv`.
    pub(crate) fn run_with(&self, elf: &[u8], arguments: &[&[u8]], max_cycles: u64) -> Result<Exit, Fault> {
        let mut scheduler = self.scheduler::<Machine>(elf);
        scheduler.set_root_vm_args(arguments.iter().map(|argument| argument.to_vec().into()).collect());
        finish(&mut scheduler, max_cycles)
    }

    /// Runs `elf` one instruction at a time. This is another core, so take verdicts from [`run`](Self::run).
    pub fn trace(&self, elf: &[u8], max_cycles: u64) -> Result<Trace, Fault> {
        let mut scheduler = self.scheduler::<Stepper>(elf);
        let exit = finish(&mut scheduler, max_cycles)?;
        let read = |stepper: &mut Stepper| {
            Ok(stepper.stack.map(|(first_sp, lowest_sp)| Trace { exit, first_sp, lowest_sp }))
        };
        let trace = scheduler.peek(&ROOT_VM_ID, read, |_, _| Ok(None)).map_err(Fault::Vm)?;
        trace.ok_or_else(|| {
            Fault::Vm(Error::Unexpected("the script was swapped out while it was traced".into()))
        })
    }

    fn scheduler<M: DefaultMachineRunner<Inner = Core>>(&self, elf: &[u8]) -> Booted<M> {
        let data = &self.transaction.data;
        let sg_info = Arc::new(SgInfo {
            script_version: ScriptVersion::V2,
            script_group: self.members.clone(),
            script_hash: self.members.script.calc_script_hash(),
            program_data_piece_id: DataPieceId::CellDep(data.rtx.resolved_cell_deps.len() as u32),
        });
        let visible = SgData { rtx: data.rtx.clone(), tx_info: data.info.clone(), sg_info };
        let mut with_code = ResolvedTransaction::clone(&data.rtx);
        let code = CellMetaBuilder::from_cell_output(Default::default(), elf.to_vec().into()).build();
        with_code.resolved_cell_deps.push(code);
        Scheduler::new(SgData { rtx: Arc::new(with_code), ..visible.clone() }, syscalls, visible)
    }
}

fn finish<M: DefaultMachineRunner>(scheduler: &mut Booted<M>, max_cycles: u64) -> Result<Exit, Fault> {
    match scheduler.run(RunMode::LimitCycles(max_cycles)) {
        Ok(end) => Ok(Exit { code: end.exit_code, cycles: end.consumed_cycles }),
        Err(Error::CyclesExceeded) => Err(Fault::CycleLimit(max_cycles)),
        Err(error) => Err(Fault::Vm(error)),
    }
}

fn syscalls(
    id: &VmId,
    _: &SgData<Resource>,
    context: &VmContext<Resource>,
    visible: &SgData<Resource>,
) -> Vec<Box<dyn Syscalls<Core>>> {
    let silent: DebugPrinter = Arc::new(|_, _| {});
    let mut syscalls = generate_ckb_syscalls(id, visible, context, &silent);
    syscalls.insert(0, Box::new(HiddenDep(visible.rtx.resolved_cell_deps.len() as u64)));
    syscalls
}

/// Cell data is loaded through the scheduler's view, so the extra dep is hidden from that syscall here.
struct HiddenDep(u64);

impl Syscalls<Core> for HiddenDep {
    fn initialize(&mut self, _: &mut Core) -> Result<(), Error> {
        Ok(())
    }

    fn ecall(&mut self, core: &mut Core) -> Result<bool, Error> {
        let registers = core.registers();
        let asked = [registers[A7], registers[A3], registers[A4] << 8 >> 8];
        let hidden = asked == [Item::CellData.syscall().0.into(), self.0, 3];
        if hidden {
            core.set_register(A0, Absent::OutOfBound as u64);
        }
        Ok(hidden)
    }
}

struct Stepper {
    machine: DefaultMachine<Core>,
    /// The first and the lowest `sp`.
    stack: Option<(u64, u64)>,
}

impl DefaultMachineRunner for Stepper {
    type Inner = Core;

    fn new(machine: DefaultMachine<Core>) -> Self {
        Self { machine, stack: None }
    }

    fn machine(&self) -> &DefaultMachine<Core> {
        &self.machine
    }

    fn machine_mut(&mut self) -> &mut DefaultMachine<Core> {
        &mut self.machine
    }

    fn run(&mut self) -> Result<i8, Error> {
        let mut decoder = build_decoder::<u64>(self.machine.isa(), self.machine.version());
        self.machine.set_running(true);
        while self.machine.running() {
            let sp = self.machine.registers()[SP];
            let (_, lowest) = self.stack.get_or_insert((sp, sp));
            *lowest = sp.min(*lowest);
            self.machine.step(&mut decoder)?;
        }
        Ok(self.machine.exit_code())
    }
}
