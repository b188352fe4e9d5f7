//! The stubs that exit with a code.
//!
//! A rejected transaction pays no fee, so only their bytes matter. Stubs stand together in *islands*,
//! as few as the reach of a branch allows. An island costs the accepting path nothing: it follows a
//! jump, or a check that is inverted to branch over it.
//!
//! The VM starts with its registers at zero. If the entry leaves one alone, each of its stubs just adds
//! to that one the step to the next stub's code, and falls into that stub.

use std::collections::BTreeMap;

use super::{Item, Label, Labels, Line, Target};
use crate::isa::{AluImm, Imm12, Inst, Reg};

const EXIT_SYSCALL: i64 = 93;
/// What a branch and a compressed branch reach, less some room for the island itself.
const REACH: u32 = 3800;
const SHORT_REACH: u32 = 250;
/// The language's own codes are too large for `c.li`, but are near enough to this.
const SHARED_BASE: i64 = 96;
const LEAVE_LINES: usize = 3;

/// Ends the script with the code in `a0`.
pub fn leave(labels: &Labels) -> [Item; LEAVE_LINES] {
    [Item::Label(labels.leave), add(Reg::A7, Reg::ZERO, EXIT_SYSCALL), Item::Inst(Inst::Ecall)]
}

fn add(rd: Reg, rs: Reg, number: i64) -> Item {
    Item::Inst(Inst::AluImm(AluImm::Addi, rd, rs, Imm12::new(number).expect("exit codes are bytes")))
}

fn exit_code(item: Item) -> Option<u8> {
    let (Item::Branch(_, Target::Exit(code)) | Item::Jump(Target::Exit(code))) = item else { return None };
    Some(code)
}

#[derive(Clone, Copy)]
struct Stub {
    /// As the VM reads it, a signed byte.
    code: i64,
    label: Label,
    only_from_entry: bool,
}

/// `counter` is a register that the entry and its callees never write.
pub fn place(lines: &mut Vec<Line>, labels: &mut Labels, counter: Option<Reg>) {
    let survey = Survey::new(lines, labels);
    let mut has_leave = survey.accept.is_some();
    let mut islands = BTreeMap::new();
    let mut unserved = &survey.users[..];
    while let Some(host) = survey.host(lines, unserved) {
        let reached =
            unserved.partition_point(|&user| survey.addresses[user] <= survey.addresses[host] + REACH);
        let own_code = exit_code(lines[host].item);
        let stubs = stubs(lines, &unserved[..reached], own_code, labels);
        unserved = &unserved[reached..];

        let (chained, mut others): (Vec<Stub>, _) = stubs.iter().partition(|stub| stub.only_from_entry);
        let mut island = separate(&stubs, labels);
        if let Some((counter, last)) = counter.zip(chained.last()) {
            let mut chain = chain(&chained, counter);
            let accept = survey.accept.filter(|_| survey.before_accept == Some(host));
            if let Some(accept) = accept {
                // The accepting exit passes the counter on, and what cannot come before it comes after.
                lines[accept].item = Item::Inst(Inst::copy(Reg::A0, counter));
                chain.push(add(counter, counter, last.code));
                if stubs[0].only_from_entry {
                    let after = separate(&std::mem::take(&mut others), labels);
                    islands.insert(accept + LEAVE_LINES, [vec![Item::Inst(Inst::Ecall)], after].concat());
                }
            } else {
                chain.extend([add(Reg::A0, counter, last.code), Item::Jump(Target::Label(labels.leave))]);
            }
            let others = separate(&others, labels);
            let both = if stubs[0].only_from_entry { [chain, others] } else { [others, chain] }.concat();
            if accept.is_some() || size(&both) < size(&island) {
                island = both;
            }
        }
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

/// Lines are given by their indexes.
struct Survey {
    /// Estimates, as no branch has its form yet.
    addresses: Vec<u32>,
    /// The branches and jumps to an exit.
    users: Vec<usize>,
    /// The addresses of those that are compressed if they are near enough.
    short: Vec<u32>,
    /// The instruction that sets the accepting code, and the one before it.
    accept: Option<usize>,
    before_accept: Option<usize>,
}

impl Survey {
    fn new(lines: &[Line], labels: &Labels) -> Self {
        let is_short =
            |line: &Line| matches!(line.item, Item::Branch(test, _) if test.short_operand().is_some());
        let mut addresses = vec![0];
        for (index, line) in lines.iter().enumerate() {
            addresses.push(addresses[index] + if is_short(line) { 2 } else { line.item.likely_size() });
        }
        let users: Vec<_> =
            (0..lines.len()).filter(|&index| exit_code(lines[index].item).is_some()).collect();
        let short =
            users.iter().filter(|&&user| is_short(&lines[user])).map(|&user| addresses[user]).collect();
        let before = |end: usize| lines[..end].iter().rposition(|line| !matches!(line.item, Item::Label(_)));
        let accept = lines.iter().position(|line| line.item == Item::Label(labels.leave)).and_then(before);
        Self { addresses, users, short, accept, before_accept: accept.and_then(before) }
    }

    /// The line after which the next island goes: the best for the remaining users if it can serve
    /// them all, and otherwise the last that the first of them reaches.
    fn host(&self, lines: &[Line], unserved: &[usize]) -> Option<usize> {
        let (first, last) = (*unserved.first()?, *unserved.last()?);
        let within =
            (first..lines.len()).take_while(|&index| self.addresses[index] <= self.addresses[first] + REACH);
        let hosts = within
            .filter(|&index| exit_code(lines[index].item).is_some() || !lines[index].item.falls_through());
        hosts.max_by_key(|&index| {
            let address = self.addresses[index];
            let below = |address: u32| self.short.partition_point(|&at| at < address);
            let near = below(address + SHORT_REACH - 8) - below(address.saturating_sub(SHORT_REACH - 16));
            let spares_jump = matches!(lines[index].item, Item::Jump(Target::Exit(_)));
            let halfwords_saved =
                near + usize::from(spares_jump) + usize::from(self.before_accept == Some(index));
            ((address + REACH >= self.addresses[last]).then_some(halfwords_saved), index)
        })
    }
}

/// Points the users at new stubs. That for `first` comes first, then the others from its end of the codes.
fn stubs(lines: &mut [Line], users: &[usize], first: Option<u8>, labels: &mut Labels) -> Vec<Stub> {
    let number = |code: u8| i64::from(code as i8);
    let mut stubs = BTreeMap::new();
    for &user in users {
        let line = &mut lines[user];
        if let Item::Branch(_, target) | Item::Jump(target) = &mut line.item
            && let Target::Exit(code) = *target
        {
            let new = || Stub { code: number(code), label: labels.fresh(), only_from_entry: true };
            let stub = stubs.entry(number(code)).or_insert_with(new);
            stub.only_from_entry &= line.function == labels.entry();
            *target = Target::Label(stub.label);
        }
    }
    let first = first.and_then(|code| stubs.remove(&number(code)));
    let mut rest: Vec<_> = stubs.into_values().collect();
    if first.is_none_or(|first| is_large(&first)) {
        rest.reverse();
    }
    first.into_iter().chain(rest).collect()
}

fn is_large(stub: &Stub) -> bool {
    stub.code >= SHARED_BASE - 32
}

fn size(items: &[Item]) -> u32 {
    items.iter().map(|item| if let Item::Jump(_) = item { 2 } else { item.likely_size() }).sum()
}

/// Stubs that each set `a0` and jump. Starts with the first.
fn separate(stubs: &[Stub], labels: &mut Labels) -> Vec<Item> {
    let shares = stubs.iter().filter(|stub| is_large(stub)).count() > 2;
    let (shared, leave) = (labels.fresh(), Item::Jump(Target::Label(labels.leave)));
    let mut stubs = stubs.to_vec();
    stubs.get_mut(1..).unwrap_or_default().sort_by_key(is_large);
    let mut items = vec![];
    for stub in stubs {
        let (base, then) = if shares && is_large(&stub) {
            (SHARED_BASE, Item::Jump(Target::Label(shared)))
        } else {
            (0, leave)
        };
        items.extend([Item::Label(stub.label), add(Reg::A0, Reg::ZERO, stub.code - base), then]);
    }
    if shares {
        items.splice(items.len() - 1.., [Item::Label(shared), add(Reg::A0, Reg::A0, SHARED_BASE), leave]);
    }
    items
}

/// Stubs that fall into each other. They end with the last one's label, and its code still to be added.
fn chain(stubs: &[Stub], counter: Reg) -> Vec<Item> {
    let step =
        |pair: &[Stub]| [Item::Label(pair[0].label), add(counter, counter, pair[0].code - pair[1].code)];
    stubs.windows(2).flat_map(step).chain(stubs.last().map(|last| Item::Label(last.label))).collect()
}
