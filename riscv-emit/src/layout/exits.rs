//! The stubs that exit with a code.
//!
//! A rejected transaction pays no fee, so only their bytes matter. Stubs stand together in *islands*,
//! as few as the reach of a branch allows. An island costs the accepting path nothing: it follows a
//! jump, or a check that is inverted to branch over it.

use std::collections::BTreeMap;

use super::{Item, Label, Labels, Line, Target};
use crate::isa::{AluImm, Imm12, Inst, Reg};

const EXIT_SYSCALL: i64 = 93;
/// What a branch and a compressed branch reach, less some room for the island itself.
const REACH: u32 = 3800;
const SHORT_REACH: u32 = 250;
/// The language's own codes are too large for `c.li`, but are near enough to this.
const SHARED_BASE: i64 = 96;

/// Ends the script with the code in `a0`.
pub fn leave(labels: &Labels) -> [Item; 3] {
    [Item::Label(labels.leave), Item::Inst(Inst::small(Reg::A7, imm(EXIT_SYSCALL))), Item::Inst(Inst::Ecall)]
}

fn imm(value: i64) -> Imm12 {
    Imm12::new(value).expect("an exit code is a byte")
}

fn exit_code(item: Item) -> Option<u8> {
    let (Item::Branch(_, Target::Exit(code)) | Item::Jump(Target::Exit(code))) = item else { return None };
    Some(code)
}

pub fn place(lines: &mut Vec<Line>, labels: &mut Labels) {
    let mut address = 0;
    let addresses: Vec<u32> = lines.iter().map(|line| (address, address += estimate(line.item)).0).collect();
    let users: Vec<usize> =
        (0..lines.len()).filter(|&index| exit_code(lines[index].item).is_some()).collect();
    let has_short_form =
        |index: usize| matches!(lines[index].item, Item::Branch(test, _) if test.short_operand().is_some());
    let short: Vec<u32> =
        users.iter().filter(|&&index| has_short_form(index)).map(|&index| addresses[index]).collect();

    let mut has_leave = lines.iter().any(|line| line.item == Item::Label(labels.leave));
    let mut islands = BTreeMap::new();
    let mut unserved = &users[..];
    while let (Some(&first), Some(&last)) = (unserved.first(), unserved.last()) {
        let within = (first..lines.len()).take_while(|&index| addresses[index] <= addresses[first] + REACH);
        let hosts = within
            .filter(|&index| exit_code(lines[index].item).is_some() || !lines[index].item.falls_through());
        let saving = |index: usize| {
            let below = |address: u32| short.partition_point(|&at| at < address);
            let near = below(addresses[index] + SHORT_REACH)
                - below(addresses[index].saturating_sub(SHORT_REACH - 16));
            near + usize::from(matches!(lines[index].item, Item::Jump(Target::Exit(_))))
        };
        let host = hosts.max_by_key(|&index| {
            let serves_all = addresses[index] + REACH >= addresses[last];
            (serves_all.then(|| saving(index)), index)
        });
        let host = host.expect("the first user can be the host");
        let served;
        (served, unserved) =
            unserved.split_at(unserved.partition_point(|&index| addresses[index] <= addresses[host] + REACH));

        let own_code = exit_code(lines[host].item);
        let mut stubs = BTreeMap::new();
        for &index in served {
            let (Item::Branch(_, target) | Item::Jump(target)) = &mut lines[index].item else { continue };
            if let Target::Exit(code) = *target {
                *target = Target::Label(*stubs.entry(code).or_insert_with(|| labels.fresh()));
            }
        }
        let mut stubs: Vec<_> = stubs.into_iter().collect();
        stubs.sort_by_key(|&(code, _)| Some(code) != own_code);
        let mut island = island(&stubs, labels);
        if !std::mem::replace(&mut has_leave, true) {
            island.splice(island.len() - 1.., leave(labels));
        }
        match (lines[host].item, own_code) {
            (Item::Branch(test, _), _) => {
                let beyond = labels.fresh();
                island.insert(0, Item::Branch(test.negated(), Target::Label(beyond)));
                island.push(Item::Label(beyond));
            }
            (barrier, None) => island.insert(0, barrier),
            (_, Some(_)) => {}
        }
        islands.insert(host, island);
    }
    for (index, line) in std::mem::take(lines).into_iter().enumerate() {
        match islands.remove(&index) {
            Some(island) => lines.extend(island.into_iter().map(|item| line.with(item))),
            None => lines.push(line),
        }
    }
}

fn estimate(item: Item) -> u32 {
    match item {
        Item::Branch(test, _) if test.short_operand().is_some() => 3,
        _ => item.likely_size(),
    }
}

/// Starts with the first stub, and ends with a jump.
fn island(stubs: &[(u8, Label)], labels: &mut Labels) -> Vec<Item> {
    // The VM reads the code as a signed byte.
    let number = |code: u8| i64::from(code as i8);
    let is_large = |&&(code, _): &&(u8, Label)| number(code) >= SHARED_BASE - 32;
    let shares = stubs.iter().filter(is_large).count() > 2;
    let (shared, leave) = (labels.fresh(), Item::Jump(Target::Label(labels.leave)));
    let mut ordered: Vec<_> = stubs.iter().collect();
    ordered[1..].sort_by_key(is_large);
    let mut items = vec![];
    for stub in ordered {
        let (base, then) = if shares && is_large(&stub) {
            (SHARED_BASE, Item::Jump(Target::Label(shared)))
        } else {
            (0, leave)
        };
        items.extend([
            Item::Label(stub.1),
            Item::Inst(Inst::small(Reg::A0, imm(number(stub.0) - base))),
            then,
        ]);
    }
    if shares {
        let add = Inst::AluImm(AluImm::Addi, Reg::A0, Reg::A0, imm(SHARED_BASE));
        items.splice(items.len() - 1.., [Item::Label(shared), Item::Inst(add), leave]);
    }
    items
}
