//! The RISC-V back end of the Cell compiler.
//!
//! [`lower`] applies the calling convention. [`generate`] then takes each function, callees first,
//! through selection, register allocation and the frame planner, and lays all of them out as one ELF.
//! Last, it proves the program's memory safety.

pub mod abi;
mod allocate;
mod constants;
pub mod contract;
mod convention;
mod elf;
mod encode;
mod frame;
mod isa;
mod layout;
mod listing;
mod machine;
mod prepare;
mod price;
mod prove;
mod select;
mod sets;

use std::fmt::{self, Display};

use cellc_checker::ScriptKind;
use cellc_ir::cfg::Cfg;
use cellc_ir::{BlockId, FuncId, Function, Level, Opt, Options, Program, Site, Types};
use cranelift_entity::{PrimaryMap, SecondaryMap};

use self::allocate::{Allocated, Analysis, Location};
use self::constants::Constants;
use self::contract::Contract;
use self::frame::Frame;
use self::isa::{Reg, RegSet};
use self::layout::{Assembled, FAR_BASE, Item, Label, Labels, Line};
use self::machine::VReg;
pub use self::prove::Repair;
use self::prove::{Outcome, Progress};

/// A repair may bring the next gap to light, as a guarded read may still lack being written.
const MOST_REPAIRS: usize = 6;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("`{function}` needs a frame of {bytes} bytes, and CKB-VM has 4 MiB of memory")]
    FrameTooLarge { function: String, bytes: u64 },
    #[error("the program has over 1 MiB of code or 4 MiB of constants, which no block can hold")]
    ProgramTooLarge,
    #[error("the program uses vectors and has over 1 MiB of code and constants, which no block can hold")]
    NoRoomForArena,
}

pub struct Output {
    pub elf: Vec<u8>,
    pub contract: Contract,
    /// Whether the contract has all its proofs. If not, the checker will refuse it.
    pub is_proved: bool,
    pub repairs: Vec<Repair>,
    code: Code,
}

/// What the instructions from `address` up to the next origin's were compiled from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    pub address: u32,
    /// Also its position in the contract file.
    pub function: FuncId,
    pub site: Site,
}

struct Code {
    constants: Constants,
    functions: PrimaryMap<FuncId, Compiled>,
    labels: Labels,
    assembled: Assembled,
}

struct Compiled {
    /// The IR that the code follows.
    function: Function,
    frame: Frame,
    /// Where each join begins, and where its parameters are.
    joins: SecondaryMap<BlockId, Option<(Label, Vec<Location>)>>,
    return_address: Option<VReg>,
}

/// Takes an optimised program to the machine level, and says how each function is called.
pub fn lower(program: &mut Program, options: &Options) -> SecondaryMap<FuncId, abi::Convention> {
    let conventions = convention::apply(program, options);
    cellc_ir::passes::finish(program, options);
    conventions
}

/// Compiles a program that [`lower`] has taken to the machine level. Its functions gain whatever
/// [`Repair`]s their proofs need.
pub fn generate(
    program: &mut Program,
    conventions: &SecondaryMap<FuncId, abi::Convention>,
    options: &Options,
    script: ScriptKind,
) -> Result<Output, Error> {
    let mut output = emit(program, conventions, options, script)?;
    let mut progress = Progress::default();
    for _ in 0..=MOST_REPAIRS {
        match prove::prove(program, &mut output, &mut progress) {
            Outcome::Repaired(functions) => {
                functions.into_iter().for_each(|(id, new)| program.functions[id] = new)
            }
            outcome => return Ok(Output { is_proved: matches!(outcome, Outcome::Proved), ..output }),
        }
        cellc_ir::lower::memory(program, options.goal());
        output = Output { repairs: output.repairs, ..emit(program, conventions, options, script)? };
    }
    Ok(output)
}

/// For tests of the checker: the program as it stands, with whatever proofs can be found.
pub fn generate_unrepaired(
    program: &Program,
    conventions: &SecondaryMap<FuncId, abi::Convention>,
    options: &Options,
    script: ScriptKind,
) -> Result<Output, Error> {
    let mut output = emit(program, conventions, options, script)?;
    output.is_proved =
        matches!(prove::prove(program, &mut output, &mut Progress::default()), Outcome::Proved);
    Ok(output)
}

/// All but the proofs.
fn emit(
    program: &Program,
    conventions: &SecondaryMap<FuncId, abi::Convention>,
    options: &Options,
    script: ScriptKind,
) -> Result<Output, Error> {
    assert_eq!(program.level, Level::Machine, "the program must be lowered first");
    let prepared: PrimaryMap<FuncId, _> = program.functions.values().map(prepare::prepare).collect();
    let mut generator = Generator {
        program,
        options,
        constants: Constants::new(program, prepared.values())?,
        labels: Labels::new(prepared.len()),
        clobbers: SecondaryMap::new(),
        lines: vec![],
    };
    let functions = prepared
        .into_iter()
        .map(|(id, function)| generator.compile(id, function))
        .collect::<Result<_, _>>()?;
    let Generator { constants, mut labels, mut lines, clobbers, .. } = generator;

    // With the entry first, the exits at its end are near the other functions too.
    lines.rotate_right(1);
    let start = constants.bytes.len().next_multiple_of(2);
    let unwritten = RegSet::GENERAL - clobbers[program.entry()] - Reg::A0 - Reg::A7;
    let assembled = layout::finish(lines.concat(), &mut labels, unwritten, start as u32)?;
    let mut image = constants.bytes.clone();
    image.resize(start, 0);
    image.extend(&assembled.bytes);
    let code = Code { constants, functions, labels, assembled };
    if code.uses_arena() && image.len() > cellc_ir::arena::ADDRESS as usize {
        return Err(Error::NoRoomForArena);
    }
    let elf = elf::write(&image, code.address(program.entry()));
    let contract = Contract::new(program, conventions, options, script, &code, &elf);
    Ok(Output { elf, contract, is_proved: false, repairs: vec![], code })
}

struct Generator<'a> {
    program: &'a Program,
    options: &'a Options,
    constants: Constants,
    labels: Labels,
    /// What each function so far may change.
    clobbers: SecondaryMap<FuncId, RegSet>,
    lines: Vec<Vec<Line>>,
}

impl Generator<'_> {
    fn compile(&mut self, id: FuncId, function: Function) -> Result<Compiled, Error> {
        let cfg = Cfg::new(&function);
        let (is_entry, shares) = (id == self.program.entry(), self.options.is_on(Opt::SharedStorage));
        let selected =
            select::select(self.program, &function, &cfg, &self.constants, self.options.goal(), is_entry);
        let analysis = Analysis::new(&selected, &cfg, &self.clobbers);
        // Whether an access lies beyond an immediate's reach shows only once the spills are known.
        let mut usable = RegSet::GENERAL;
        loop {
            let mut code = allocate::allocate(&analysis, usable, &mut self.constants);
            let frame = Frame::plan(self.program, &function, &cfg, &code, selected.outgoing_bytes, shares)?;
            let lowered = layout::lower(
                id,
                &mut code.blocks,
                &frame,
                &self.clobbers,
                &mut self.labels,
                &mut self.constants,
            );
            if lowered.reaches_far && usable.contains(FAR_BASE) {
                usable = usable - FAR_BASE;
                continue;
            }
            self.clobbers[id] = lowered.clobbers | renamed(&function, &code);
            self.lines.push(lowered.lines);
            let joins =
                code.blocks.into_iter().map(|(id, block)| (id, lowered.joins[id].zip(block.join))).collect();
            return Ok(Compiled { function, frame, joins, return_address: selected.return_address });
        }
    }
}

/// The registers of results and of block parameters. They hold new values even where no instruction
/// has had to write them.
fn renamed(function: &Function, code: &Allocated) -> RegSet {
    let results = (0..function.outputs.len().min(abi::WORD_REGISTERS)).map(Reg::argument);
    let parameters = code.blocks.values().flat_map(|block| block.join.iter().flatten());
    let register = |&location| if let Location::Register(reg) = location { Some(reg) } else { None };
    results.chain(parameters.filter_map(register)).collect()
}

impl Code {
    fn uses_arena(&self) -> bool {
        self.functions.values().any(|compiled| compiled.function.names_arena())
    }

    fn address(&self, function: FuncId) -> u32 {
        self.assembled.labels[self.labels.function(function)]
    }
}

impl Output {
    /// One for each instruction, in the order of their addresses. The stubs that exit have the origin of
    /// the instruction before them.
    pub fn origins(&self) -> impl Iterator<Item = Origin> {
        let lines = self.code.assembled.lines.iter().zip(&self.code.assembled.addresses);
        let instructions = lines.filter(|(line, _)| !matches!(line.item, Item::Label(_)));
        instructions.map(|(line, &address)| Origin { address, function: line.function, site: line.site })
    }

    /// The constants and the instructions, with their addresses and bytes.
    pub fn assembly(&self) -> impl Display {
        fmt::from_fn(|f| listing::assembly(f, &self.code))
    }

    /// Each function's frame, and where its argument and result words travel. The types and the
    /// conventions are those that the program was compiled with.
    pub fn frames(&self, types: &Types, conventions: &SecondaryMap<FuncId, abi::Convention>) -> impl Display {
        fmt::from_fn(|f| listing::frames(f, &self.code, types, conventions))
    }
}
