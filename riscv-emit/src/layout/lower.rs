//! Turns a function's allocated blocks into lines, now that its frame is known.

use cellc_ir::{BlockId, FuncId, Function, Site};
use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::order::{Destination, order};
use super::{Item, Label, Labels, Line, Target, exits};
use crate::allocate::{Block, End, Step};
use crate::constants::Constants;
use crate::frame::Frame;
use crate::isa::{Alu, AluImm, Imm12, Inst, Reg, RegSet};
use crate::machine::StackPlace;
use crate::price::Price;

/// Kept from the allocator in a function that reaches further into the stack than an immediate does.
pub const FAR_BASE: Reg = Reg::T6;

pub struct Lowered {
    pub lines: Vec<Line>,
    /// Where each block that several edges lead to begins.
    pub joins: SecondaryMap<BlockId, Option<Label>>,
    /// Whether the lines use [`FAR_BASE`] for an access.
    pub reaches_far: bool,
    /// What a call of the function may change.
    pub clobbers: RegSet,
}

pub fn lower(
    function: FuncId,
    blocks: &mut PrimaryMap<BlockId, Block>,
    frame: &Frame,
    clobbers: &SecondaryMap<FuncId, RegSet>,
    labels: &mut Labels,
    constants: &mut Constants,
) -> Lowered {
    let accept = (function == labels.entry()).then(|| add_accepting_exit(blocks)).flatten();
    let order = order(blocks, accept);
    let names: PrimaryMap<BlockId, Label> = blocks.keys().map(|_| labels.fresh()).collect();
    let target = |id| match order.destinations[id] {
        Destination::Block(id) => Target::Label(names[id]),
        Destination::Exit(code) => Target::Exit(code),
    };
    let mut joins = SecondaryMap::new();
    for id in blocks.keys().filter(|&id| blocks[id].join.is_some()) {
        let Target::Label(label) = target(id) else { unreachable!("each edge has an exit of its own") };
        joins[id] = Some(label);
    }

    let output = Lowered { lines: vec![], joins, reaches_far: false, clobbers: RegSet::EMPTY };
    let site = blocks[Function::ENTRY].steps.first().map_or(blocks[Function::ENTRY].site, |&(_, site)| site);
    let price = blocks[Function::ENTRY].price;
    let mut writer =
        Writer { function, frame, clobbers, labels, constants, output, site, price, far_base: None };
    writer.push(Item::Label(writer.labels.function(function)));
    writer.move_sp(-i64::from(frame.size), Reg::RA);
    for (index, &id) in order.blocks.iter().enumerate() {
        let block = &blocks[id];
        (writer.price, writer.far_base) = (block.price, None);
        writer.push(Item::Label(names[id]));
        for &(step, site) in &block.steps {
            writer.site = site;
            writer.step(step);
        }
        writer.site = block.site;
        let next = order.blocks.get(index + 1).map(|&next| Target::Label(names[next]));
        let jump = match block.end {
            End::Jump(to) => Some(target(to)),
            End::Branch(test, [taken, other]) => {
                let swaps = next == Some(target(taken))
                    || next != Some(target(other)) && blocks[other].price > blocks[taken].price;
                let (test, taken, other) =
                    if swaps { (test.negated(), other, taken) } else { (test, taken, other) };
                // A rejection is reported at the place that asks for it.
                let site_of =
                    |to| if let Target::Exit(_) = target(to) { blocks[to].site } else { block.site };
                writer.site = site_of(taken);
                writer.push(Item::Branch(test, target(taken)));
                writer.site = site_of(other);
                Some(target(other))
            }
            End::Return(link) => {
                writer.move_sp(frame.size.into(), link);
                writer.inst(Inst::Return(link));
                None
            }
            End::TailCall(callee) => {
                writer.move_sp(frame.size.into(), Reg::RA);
                writer.output.clobbers |= clobbers[callee];
                Some(Target::Label(writer.labels.function(callee)))
            }
            End::Exit(code) => Some(accept.filter(|_| code == 0).map_or(Target::Exit(code), target)),
            End::Unreachable if accept == Some(id) => {
                exits::leave(writer.labels).into_iter().for_each(|item| writer.push(item));
                None
            }
            End::Unreachable => None,
        };
        jump.filter(|_| jump != next).inspect(|&to| writer.push(Item::Jump(to)));
    }
    writer.output
}

/// The entry's one way to accept, which goes on into the syscall that all exits share.
fn add_accepting_exit(blocks: &mut PrimaryMap<BlockId, Block>) -> Option<BlockId> {
    let last =
        blocks.values().filter(|block| matches!(block.end, End::Exit(0))).max_by_key(|block| block.rank)?;
    let steps = vec![(Step::Inst(Inst::small(Reg::A0, Imm12::ZERO)), last.site)];
    Some(blocks.push(Block { steps, end: End::Unreachable, join: None, ..*last }))
}

struct Writer<'a> {
    function: FuncId,
    frame: &'a Frame,
    clobbers: &'a SecondaryMap<FuncId, RegSet>,
    labels: &'a mut Labels,
    constants: &'a mut Constants,
    output: Lowered,
    site: Site,
    price: Price,
    /// How far above `sp` [`FAR_BASE`] is known to point.
    far_base: Option<i64>,
}

impl Writer<'_> {
    fn push(&mut self, item: Item) {
        self.output.lines.push(Line { item, function: self.function, site: self.site });
    }

    fn inst(&mut self, inst: Inst) {
        self.output.clobbers |= inst.written().into_iter().collect::<RegSet>() & RegSet::GENERAL;
        self.push(Item::Inst(inst));
    }

    fn step(&mut self, step: Step) {
        match step {
            Step::Inst(inst) => self.inst(inst),
            Step::Load(width, rd, base, place) => {
                let (base, offset) = self.reach(base, place);
                self.inst(Inst::Load(width, rd, base, offset));
            }
            Step::Store(width, value, base, place) => {
                let (base, offset) = self.reach(base, place);
                self.inst(Inst::Store(width, value, base, offset));
            }
            Step::Address(rd, place) => match self.frame.offset(place) {
                0 => self.inst(Inst::copy(rd, Reg::SP)),
                offset => self.add(rd, Reg::SP, offset, rd),
            },
            Step::ExitIf(test, code) => self.push(Item::Branch(test, Target::Exit(code))),
            Step::Call(callee) => {
                self.far_base = None;
                self.output.clobbers |= self.clobbers[callee] | Reg::RA;
                self.push(Item::Call(self.labels.function(callee)));
            }
            Step::Save { .. } => unreachable!("the allocator has settled its saves"),
        }
    }

    /// A base and an immediate for an access.
    fn reach(&mut self, base: Reg, place: StackPlace) -> (Reg, Imm12) {
        let offset = self.frame.offset(place);
        let known = self.far_base.filter(|_| base == Reg::SP).and_then(|known| Imm12::new(offset - known));
        match (Imm12::split(offset), known) {
            ((0, low), _) => (base, low),
            (_, Some(low)) => (FAR_BASE, low),
            ((high, low), None) => {
                self.output.reaches_far = true;
                self.add(FAR_BASE, base, high, FAR_BASE);
                self.far_base = (base == Reg::SP).then_some(high);
                (FAR_BASE, low)
            }
        }
    }

    fn add(&mut self, rd: Reg, base: Reg, offset: i64, temporary: Reg) {
        if let Some(offset) = Imm12::new(offset) {
            return self.inst(Inst::AluImm(AluImm::Addi, rd, base, offset));
        }
        let recipe = self.constants.set(temporary, offset as u64, std::iter::empty(), self.price);
        recipe.insts.into_iter().for_each(|inst| self.inst(inst));
        self.inst(Inst::shortest(Alu::Add, rd, base, temporary));
    }

    /// On entry and on return, only the argument registers and `link` hold anything.
    fn move_sp(&mut self, bytes: i64, link: Reg) {
        if bytes != 0 {
            self.add(Reg::SP, Reg::SP, bytes, if link == Reg::T6 { Reg::T5 } else { Reg::T6 });
        }
    }
}
