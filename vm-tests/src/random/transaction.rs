//! Random transactions, and the expressions that read them.

use cellc_runner::mock::{Builder, Cell, script, witness_args};
use cellc_runner::{Group, Kind, Selector};
use fastrand::Rng;

use super::Generator;
use super::entry::ARGS_BYTES;
use super::types::Ty;

/// Many bytes are at the edges, so that wide values meet their carries.
fn bytes(rng: &mut Rng, length: usize) -> Vec<u8> {
    let (edge, share) = (if rng.bool() { 0 } else { 0xff }, rng.u8(0..4));
    (0..length).map(|_| if rng.u8(0..4) < share { edge } else { rng.u8(..) }).collect()
}

fn some_bytes(rng: &mut Rng) -> Vec<u8> {
    let length = [0, 1, 8, 11, 20, 33, 700, 2100][rng.usize(..8)];
    bytes(rng, length)
}

/// The script's first cell is input 1. Now and then a part is malformed.
pub fn group(rng: &mut Rng, kind: Kind) -> Group {
    let (own, holder) = (script("random", bytes(rng, ARGS_BYTES)), script("holder", some_bytes(rng)));
    let stranger = |rng: &mut Rng| {
        let cell = Cell::new(&script("stranger", some_bytes(rng)))
            .data(some_bytes(rng))
            .capacity(rng.u64(..1 << 60));
        if rng.bool() { cell.type_script(&script("type", some_bytes(rng))) } else { cell.since(rng.u64(..)) }
    };
    let rest = [vec![1, 2, 3], some_bytes(rng)].concat();
    let note = |rng: &mut Rng| {
        let data = if rng.u8(..40) == 0 { some_bytes(rng) } else { [&bytes(rng, 8), &rest[..]].concat() };
        if kind == Kind::Lock { Cell::new(&own) } else { Cell::new(&holder).type_script(&own) }.data(data)
    };
    let mut tx = Builder::new().input(stranger(rng)).input(note(rng)).dep(stranger(rng));
    for _ in 0..rng.u8(..6) {
        let cell = if rng.bool() { stranger(rng) } else { note(rng) };
        tx = if rng.bool() { tx.input(cell) } else { tx.output(cell) };
    }
    let field = if rng.u8(..16) == 0 { some_bytes(rng) } else { bytes(rng, 9) };
    let other = rng.bool().then(|| some_bytes(rng));
    let tx = tx
        .witness(0, some_bytes(rng))
        .witness(1, witness_args([Some(&field), Some(&field), other.as_deref()]));
    let selector = if kind == Kind::Lock { Selector::InputLock(1) } else { Selector::InputType(1) };
    tx.build().group(selector).expect("input 1 has the script")
}

impl Generator {
    /// A `u64`.
    pub(super) fn reading(&mut self, depth: u32) -> String {
        let list = self.pick(&["tx.inputs()", "tx.inputs()", "tx.outputs()", "tx.deps()", "group.inputs()"]);
        let cell = self.name('c');
        let number = self.number_of(&cell, depth);
        let index = if self.rng.bool() {
            self.rng.u8(..3).to_string()
        } else {
            format!("{} % 4", self.expression(&Ty::U64, depth))
        };
        match self.rng.u8(..8) {
            0 => format!("{list}.len()"),
            1 => format!("{list}.sum(|{cell}| {number} >> 4)"),
            2 => format!("{list}.position(|{cell}| {number} & 1 == 1).unwrap_or(9)"),
            3 => format!("({{ let {cell} = tx.inputs()[{}]; {number} }})", self.rng.u8(..2)),
            4 => format!("tx.witness({index}).map_or(0, |{cell}| {})", self.number_in(&cell, depth)),
            _ => format!("{list}.get({index}).map_or(7, |{cell}| {number})"),
        }
    }

    fn number_of(&mut self, cell: &str, depth: u32) -> String {
        let name = self.name('c');
        match self.rng.u8(..12) {
            0 => format!("{cell}.capacity()"),
            1 => format!("{cell}.occupied_capacity()"),
            2 => format!("{cell}.index()"),
            3 => format!("({cell}.lock_hash().0[{}] as u64)", self.rng.u8(..32)),
            4 => format!("(({cell}.type_hash() == Some(group.script_hash())) as u64)"),
            5 => format!("(({cell}.lock() == tx.inputs()[1].lock()) as u64)"),
            6 => self.number_in(&format!("{cell}.lock().args"), depth),
            7 => format!(
                "{cell}.type_script().map_or(3, |{name}| {})",
                self.number_in(&format!("{name}.args"), depth)
            ),
            8 | 9 => self.number_in(&format!("{cell}.data()"), depth),
            _ => format!("({} ^ {})", self.number_of(cell, 0), self.number_of(cell, 0)),
        }
    }

    fn number_in(&mut self, bytes: &str, depth: u32) -> String {
        let (at, name) = (self.pick(&[0, 1, 7, 8, 19, 600]), self.name('c'));
        match self.rng.u8(..6) {
            0 => format!("{bytes}.len()"),
            1 => format!("({bytes}.get({at}).unwrap_or(5) as u64)"),
            2 => format!("({bytes}.get({} % 40).unwrap_or(5) as u64)", self.expression(&Ty::U64, depth)),
            3 => format!(
                "{bytes}.get({at}..{at} + 8).map_or(1, |{name}| u64::from_le_bytes({name}.to_array()))"
            ),
            4 => format!("({bytes}.starts_with(tx.inputs()[0].data().slice(0, {at})) as u64)"),
            _ => format!("{bytes}.slice(-30, 5000).sum(|{name}| {name} as u64)"),
        }
    }
}
