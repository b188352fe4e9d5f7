//! The code and the frames, for people to read.

use std::fmt::{self, Display, Formatter};

use cellc_ir::{FuncId, Types};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::abi::{Convention, Passing, Place};
use crate::isa::Reg;
use crate::layout::{Item, Target};
use crate::machine::Area;
use crate::{Code, Compiled};

pub fn assembly(f: &mut Formatter, code: &Code) -> fmt::Result {
    for (row, bytes) in code.constants.bytes.chunks(16).enumerate() {
        writeln!(f, "{}{:6x}  {}", if row == 0 { "constants:\n" } else { "" }, row * 16, hex::encode(bytes))?;
    }
    let assembled = &code.assembled;
    let names: FxHashMap<u32, &str> =
        code.functions.iter().map(|(id, it)| (code.address(id), &*it.function.name)).collect();
    let name =
        |address| names.get(&address).map_or_else(|| format!(".L{address:x}"), |&name| name.to_owned());
    let target = |item| match item {
        Item::Branch(_, target) | Item::Jump(target) => Some(assembled.address(target)),
        Item::Call(label) => Some(assembled.address(Target::Label(label))),
        Item::Label(_) | Item::Inst(_) => None,
    };
    let targets: FxHashSet<u32> = assembled.lines.iter().filter_map(|line| target(line.item)).collect();
    for (line, span) in assembled.lines.iter().zip(assembled.addresses.windows(2)) {
        let (address, size) = (span[0], span[1] - span[0]);
        let to = target(line.item).map(name).unwrap_or_default();
        let text = match line.item {
            Item::Label(_) => continue,
            Item::Inst(inst) => inst.to_string(),
            Item::Branch(test, _) => {
                let far = if size > 4 { "  # the opposite branch, over a jump" } else { "" };
                format!("b{} {}, {}, {to}{far}", test.relation, test.args[0], test.args[1])
            }
            Item::Jump(_) => format!("j {to}"),
            Item::Call(_) => format!("jal {to}"),
        };
        if names.contains_key(&address) || targets.contains(&address) {
            writeln!(
                f,
                "{}{}:",
                if address > 0 && names.contains_key(&address) { "\n" } else { "" },
                name(address)
            )?;
        }
        let bytes = &assembled.bytes[(address - assembled.addresses[0]) as usize..][..size as usize];
        writeln!(f, "{address:6x}  {:8}  {text}", hex::encode(bytes))?;
    }
    Ok(())
}

pub fn frames(
    f: &mut Formatter,
    code: &Code,
    types: &Types,
    conventions: &SecondaryMap<FuncId, Convention>,
) -> fmt::Result {
    for (index, (id, compiled)) in code.functions.iter().enumerate() {
        let size = match compiled.frame.size {
            0 => "no frame".into(),
            size => format!("frame of {size} bytes"),
        };
        writeln!(f, "{}{}: {size}", if index == 0 { "" } else { "\n" }, compiled.function.name)?;
        words(f, compiled, types, &conventions[id])?;
        buffers(f, compiled, types)?;
    }
    Ok(())
}

fn words(f: &mut Formatter, compiled: &Compiled, types: &Types, convention: &Convention) -> fmt::Result {
    let place = |index| match Place::of_word(index) {
        Place::Register(number) => Reg::argument(number.into()).to_string(),
        Place::Stack(offset) => format!("caller's sp+{offset}"),
    };
    let places = |start: usize, count: usize| match count {
        0 => "no words".into(),
        _ => (start..start + count).map(place).collect::<Vec<_>>().join(", "),
    };
    let signature = &compiled.function.signature;
    let mut next = 0;
    for (parameter, &passing) in signature.parameters.iter().zip(&convention.parameters) {
        let count = passing.words(types, parameter.ty);
        let travels = match passing {
            Passing::Words => places(next, count),
            Passing::Pointer => format!("pointer in {}", place(next)),
            Passing::PointerLength => format!("pointer in {}, length in {}", place(next), place(next + 1)),
        };
        writeln!(f, "  parameter {}: {} = {travels}", parameter.name, types.name(parameter.ty))?;
        next += count;
    }
    let result = types.name(signature.result);
    if convention.result != Passing::Words {
        writeln!(f, "  result: {result} = the caller's destination, pointer in {}", place(next))?;
    }
    match compiled.function.outputs.len() {
        0 => Ok(()),
        count if convention.result == Passing::Words => {
            writeln!(f, "  result: {result} = {}", places(0, count))
        }
        count => writeln!(f, "  handed back = {}", places(0, count)),
    }
}

fn buffers(f: &mut Formatter, compiled: &Compiled, types: &Types) -> fmt::Result {
    let mut row =
        |offset: u32, size: u64, what: &dyn Display| writeln!(f, "  sp+{offset:<7} {size:>7} bytes  {what}");
    if compiled.frame.outgoing_bytes > 0 {
        row(0, compiled.frame.outgoing_bytes.into(), &"arguments and results of calls")?;
    }
    for buffer in &compiled.frame.buffers {
        let owner = |&area: &Area| match area {
            Area::Slot(id) => {
                let slot = &compiled.function.slots[id];
                format!("{}: {} ({id})", slot.owner, types.name(slot.ty))
            }
            Area::Spill(value) if Some(value) == compiled.return_address => "saved return address".into(),
            Area::Spill(value) => format!("spilled {value}"),
            _ => "scratch word".into(),
        };
        let owners: Vec<_> = buffer.tenants.iter().map(owner).collect();
        let shared = if owners.len() > 1 { "shared by " } else { "" };
        row(buffer.offset, buffer.size, &format_args!("{shared}{}", owners.join("; ")))?;
    }
    Ok(())
}
