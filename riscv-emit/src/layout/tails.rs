//! Where the instructions before a jump are also the ones before its target, jumps to those instead.
//! That saves their bytes and costs no cycle.

use cranelift_entity::SecondaryMap;

use super::{Item, Label, Labels, Line, Target, fusion};
use crate::isa::Inst;

pub fn merge(lines: &mut Vec<Line>, labels: &mut Labels) {
    let mut places = SecondaryMap::<Label, usize>::new();
    for (index, line) in lines.iter().enumerate() {
        if let Item::Label(label) = line.item {
            places[label] = index;
        }
    }
    let inside_fusion = fusion::continuations(lines);
    let mut dropped = vec![false; lines.len()];
    let mut entered = vec![false; lines.len()];
    let mut new_labels = vec![None; lines.len()];
    for jump in 0..lines.len() {
        let Item::Jump(Target::Label(to)) = lines[jump].item else { continue };
        let ours = (0..jump).rev();
        let theirs = (0..places[to]).rev().filter(|&index| !matches!(lines[index].item, Item::Label(_)));
        let same = |&(a, b): &(usize, usize)| {
            // A shared check could not say which source line rejected, nor a shared `ecall` its number.
            let can_share =
                matches!(lines[a].item, Item::Inst(inst) if !matches!(inst, Inst::Ecall | Inst::Return(_)));
            let is_apart = a != b && lines[a].function == lines[b].function && !entered[a] && !dropped[b];
            can_share && is_apart && lines[a].item == lines[b].item
        };
        let starts =
            ours.zip(theirs).take_while(same).filter(|&(a, b)| !inside_fusion[a] && !inside_fusion[b]);
        let Some((from, shared)) = starts.last().filter(|_| !entered[jump]) else { continue };
        dropped[from..jump].fill(true);
        entered[shared..places[to]].fill(true);
        lines[jump].item =
            Item::Jump(Target::Label(*new_labels[shared].get_or_insert_with(|| labels.fresh())));
    }
    for (index, line) in std::mem::take(lines).into_iter().enumerate().filter(|&(index, _)| !dropped[index]) {
        lines.extend(new_labels[index].map(|label| line.with(Item::Label(label))));
        lines.push(line);
    }
    // A jump may now lead to the next line.
    let is_idle = |index: usize| {
        let Item::Jump(Target::Label(to)) = lines[index].item else { return false };
        let mut labels = lines[index + 1..].iter().take_while(|line| matches!(line.item, Item::Label(_)));
        labels.any(|line| line.item == Item::Label(to))
    };
    *lines = (0..lines.len()).filter(|&index| !is_idle(index)).map(|index| lines[index]).collect();
}
