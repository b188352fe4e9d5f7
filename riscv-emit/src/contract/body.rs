//! A function's IR as the contract file spells it.

use std::fmt::{self, Display};

use cellc_ir::{BlockId, DataId, Edge, Inst, Op, Operand, Scalar, Terminator};
use cranelift_entity::SecondaryMap;

use crate::Compiled;
use crate::allocate::Location;
use crate::layout::Assembled;

/// `data_names` gives each constant's position in the file.
pub fn lines(compiled: &Compiled, code: &Assembled, data_names: &SecondaryMap<DataId, usize>) -> Vec<String> {
    let printer = Printer { data_names };
    let mut lines = vec![];
    for (id, block) in &compiled.function.blocks {
        lines.push(heading(compiled, code, id));
        lines.extend(block.insts.iter().map(|inst| printer.instruction(inst)));
        lines.push(printer.terminator(&block.end));
    }
    lines
}

fn heading(compiled: &Compiled, code: &Assembled, id: BlockId) -> String {
    let params = &compiled.function.blocks[id].params;
    let Some((label, locations)) = &compiled.joins[id] else {
        return format!("{id}{}:", bracketed(params.iter()));
    };
    let placed = params.iter().zip(locations).map(|(param, location)| match *location {
        Location::Register(reg) => format!("{param} @ {reg}"),
        Location::Stack(place) => format!("{param} @ [{}]", compiled.frame.offset_on_entry(place)),
    });
    format!("{id}{} @ {:#x}:", bracketed(placed), code.labels[*label])
}

fn list(items: impl Iterator<Item: Display> + Clone) -> impl Display {
    fmt::from_fn(move |f| {
        items
            .clone()
            .enumerate()
            .try_for_each(|(index, item)| write!(f, "{}{item}", if index == 0 { "" } else { ", " }))
    })
}

/// Nothing if there are no items.
fn bracketed(items: impl ExactSizeIterator<Item: Display> + Clone) -> impl Display {
    fmt::from_fn(move |f| if items.len() == 0 { Ok(()) } else { write!(f, "({})", list(items.clone())) })
}

#[derive(Clone, Copy)]
struct Printer<'a> {
    data_names: &'a SecondaryMap<DataId, usize>,
}

impl Printer<'_> {
    /// An operand with `more` added.
    fn operand(self, operand: Operand, more: i32) -> impl Display {
        fmt::from_fn(move |f| {
            let offset = match operand {
                Operand::Value(value) => write!(f, "{value}").map(|()| 0),
                Operand::Slot(slot, offset) => write!(f, "{slot}").map(|()| offset),
                Operand::Data(data, offset) => write!(f, "c{}", self.data_names[data]).map(|()| offset),
                Operand::Arena(offset) => write!(f, "arena").map(|()| offset),
                Operand::Word(word) => {
                    let number = (word as i64).wrapping_add(more.into());
                    return if number.unsigned_abs() < 1 << 16 {
                        write!(f, "{number}")
                    } else {
                        write!(f, "{number:#x}")
                    };
                }
            }?;
            match i64::from(offset) + i64::from(more) {
                0 => Ok(()),
                offset => write!(f, "{offset:+}"),
            }
        })
    }

    fn operands(self, operands: &[Operand]) -> impl ExactSizeIterator<Item: Display> + Clone {
        operands.iter().map(move |&operand| self.operand(operand, 0))
    }

    fn instruction(self, inst: &Inst) -> String {
        let args = list(self.operands(&inst.args));
        let access =
            |ty| if let Scalar::Int(int) = ty { (int.bits, int.signed && int.bits < 64) } else { (8, false) };
        let operation = fmt::from_fn(|f| match inst.op {
            Op::Binary(op) => write!(f, "{op} {args}"),
            Op::Unary(op) => write!(f, "{op} {args}"),
            Op::Compare(relation) => write!(f, "{relation} {args}"),
            Op::AddCarry => write!(f, "add_carry {args}"),
            Op::SubBorrow => write!(f, "sub_borrow {args}"),
            Op::MulWide => write!(f, "mul_wide {args}"),
            Op::Offset => write!(f, "offset {args}"),
            Op::Load { ty, offset } => {
                let (bits, signed) = access(ty);
                write!(
                    f,
                    "load{bits}{} {}",
                    if signed { "s" } else { "" },
                    self.operand(inst.args[0], offset)
                )
            }
            Op::Store { ty, offset } => {
                write!(
                    f,
                    "store{} {}, {}",
                    access(ty).0,
                    self.operand(inst.args[0], offset),
                    self.operand(inst.args[1], 0)
                )
            }
            Op::Check { relation, code } => write!(f, "check {relation} {args} else {code}"),
            Op::Call(callee) => write!(f, "call {callee}({args})"),
            Op::Syscall(number) => write!(f, "syscall {number}({args})"),
            op => unreachable!("{op:?} is not an operation of the machine level"),
        });
        format!(
            "  {}{}{operation}",
            list(inst.results.iter()),
            if inst.results.is_empty() { "" } else { " = " }
        )
    }

    fn terminator(self, end: &Terminator) -> String {
        let edge = |edge: &Edge| format!("{}{}", edge.to, bracketed(self.operands(&edge.args)));
        match end {
            Terminator::Jump(only) => format!("  jump {}", edge(only)),
            Terminator::Branch(condition, [taken, other]) => {
                let args = list(self.operands(&condition.args));
                format!("  branch {} {args}, {}, {}", condition.relation, edge(taken), edge(other))
            }
            Terminator::Return(results) if results.is_empty() => "  return".into(),
            Terminator::Return(results) => format!("  return {}", list(self.operands(results))),
            Terminator::Exit(code) => format!("  exit {code}"),
            Terminator::Unreachable => "  unreachable".into(),
        }
    }
}
