//! Terms against concrete values: the identities against [`crate::word`], and the instructions
//! against CKB-VM's executor.

use ckb_vm::instructions::{b, execute, i, m, rvc};
use ckb_vm::machine::VERSION2;
use ckb_vm::{
    CoreMachine, DefaultCoreMachine, DefaultMachineBuilder, ISA_B, ISA_IMC, Memory, SparseMemory,
    SupportMachine,
};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use strum::IntoEnumIterator;

use super::*;
use crate::instruction::{Action, Instruction, Source, extend};
use crate::word::sign_extend;

/// The value of every term, when the atom numbered `n` has the value `atoms[n]`.
fn evaluate(terms: &Terms, atoms: &[u64]) -> Vec<u64> {
    let mut values: Vec<u64> = Vec::new();
    for &(node, ones) in &terms.nodes {
        let of = |term: Term| values[term.0 as usize];
        let value = match node {
            Node::Unknown => 0,
            Node::Constant(value) => value,
            Node::Atom(Atom::Entry(register)) => atoms[register.index()],
            Node::Atom(Atom::Argument(position)) => atoms[position],
            Node::Atom(Atom::Value(number)) => atoms[number as usize],
            Node::Unary(op, a) => op.apply(of(a)),
            Node::Extend(bits, a) => sign_extend(bits, of(a)),
            Node::Binary(op, a, b) => op.apply(of(a), of(b)),
            Node::Compare(relation, a, b) => relation.holds(of(a), of(b)).into(),
        };
        assert_eq!(value & !ones, 0, "{node:?} has a bit that it claims not to");
        values.push(value);
    }
    values
}

fn word() -> impl Strategy<Value = u64> {
    let near_power = (0..64u32, -1..=1i64).prop_map(|(bit, step)| (1u64 << bit).wrapping_add_signed(step));
    let amounts = select(vec![0, 1, 8, 16, 31, 32, 48, 56, 63, 0xff, 0xffff, 0xffff_ffff]);
    prop_oneof![any::<u64>(), near_power.clone(), near_power.prop_map(|word| !word), amounts, 0..64u64]
}

#[derive(Clone, Copy, Debug)]
enum Operation {
    Binary(Binary),
    Unary(Unary),
    Compare(Relation),
}

/// Those with identities come more often.
fn operation() -> impl Strategy<Value = Operation> {
    use Binary::*;
    prop_oneof![
        1 => select(Binary::iter().collect::<Vec<_>>()).prop_map(Operation::Binary),
        3 => select(vec![Add, Sub, Xor]).prop_map(Operation::Binary),
        3 => select(vec![And, Shl, Shr, Sar]).prop_map(Operation::Binary),
        1 => select(Unary::iter().collect::<Vec<_>>()).prop_map(Operation::Unary),
        2 => select(Relation::iter().collect::<Vec<_>>()).prop_map(Operation::Compare),
    ]
}

/// A recent result, or a constant.
fn operand(constants: f64) -> impl Strategy<Value = (Index, Option<u64>)> {
    (any::<Index>(), prop::option::weighted(constants, word()))
}

/// Operands of the shapes that the identities treat specially.
fn shapes(terms: &mut Terms) -> Vec<Term> {
    let [x, y] = [0, 1].map(|number| terms.atom(Atom::Value(number)));
    let mut shapes = vec![x, y, terms.compare(Relation::Ltu, x, y), terms.sign_extend(32, x)];
    shapes.extend([Binary::Add, Binary::Sub, Binary::Xor].map(|op| terms.binary(op, x, y)));
    shapes.extend([Binary::Add, Binary::Xor, Binary::And, Binary::Shr].map(|op| terms.binary_with(op, x, 7)));
    shapes.extend([0, 1, 7, u64::MAX].map(|value| terms.constant(value)));
    shapes.push(terms.binary(Binary::Sub, Term::ZERO, x));
    shapes
}

fn assert_same_for_all_shapes(spellings: fn(&mut Terms, Term, Term) -> [Term; 2]) {
    let mut terms = Terms::new();
    let shapes = shapes(&mut terms);
    for (&a, &b) in shapes.iter().flat_map(|a| shapes.iter().map(move |b| (a, b))) {
        let [first, second] = spellings(&mut terms, a, b);
        let [a, b, shown_first, shown_second] = [a, b, first, second].map(|term| terms.show(term));
        assert_eq!(first, second, "for {a} and {b}: {shown_first} is not {shown_second}");
    }
}

#[test]
fn a_carry_is_the_same_against_either_addend() {
    assert_same_for_all_shapes(|t, a, b| {
        let sum = t.binary(Binary::Add, a, b);
        [t.compare(Relation::Ltu, sum, a), t.compare(Relation::Ltu, sum, b)]
    });
}

#[test]
fn a_borrow_is_the_same_against_the_difference() {
    assert_same_for_all_shapes(|t, a, b| {
        let difference = t.binary(Binary::Sub, a, b);
        [t.compare(Relation::Ltu, a, b), t.compare(Relation::Ltu, a, difference)]
    });
}

#[test]
fn equality_is_a_test_of_the_exclusive_or() {
    assert_same_for_all_shapes(|t, a, b| {
        let (difference, one) = (t.binary(Binary::Xor, a, b), t.constant(1));
        [t.compare(Relation::Eq, b, a), t.compare(Relation::Ltu, difference, one)]
    });
    assert_same_for_all_shapes(|t, a, b| {
        let difference = t.binary(Binary::Xor, a, b);
        [t.compare(Relation::Ne, a, b), t.compare(Relation::Ltu, Term::ZERO, difference)]
    });
}

#[test]
fn equality_with_a_constant_is_a_test_of_the_difference() {
    assert_same_for_all_shapes(|t, a, _| {
        let (one, difference) = (t.constant(1), t.binary_with(Binary::Sub, a, 1));
        [t.compare(Relation::Eq, a, one), t.compare(Relation::Ltu, difference, one)]
    });
}

#[test]
fn two_shifts_are_a_mask_or_an_extension() {
    assert_same_for_all_shapes(|t, a, _| {
        let raised = t.binary_with(Binary::Shl, a, 24);
        [t.binary_with(Binary::Shr, raised, 24), t.zero_extend(40, a)]
    });
    assert_same_for_all_shapes(|t, a, _| {
        let lowered = t.binary_with(Binary::Shr, a, 2);
        [t.binary_with(Binary::Shl, lowered, 2), t.binary_with(Binary::And, a, !3)]
    });
    assert_same_for_all_shapes(|t, a, _| {
        let raised = t.binary_with(Binary::Shl, a, 48);
        [t.binary_with(Binary::Sar, raised, 48), t.unary(Unary::Sext16, a)]
    });
}

const PC: u64 = 0x1000;

/// Mostly the major opcodes of RV64IMB, with few enough registers that they coincide.
fn encoding() -> impl Strategy<Value = u32> {
    let major =
        select(vec![0x03, 0x13, 0x13, 0x17, 0x1b, 0x23, 0x33, 0x33, 0x33, 0x37, 0x3b, 0x63, 0x67, 0x6f]);
    let top = select(vec![0x00, 0x01, 0x04, 0x05, 0x10, 0x14, 0x20, 0x24, 0x30, 0x34, 0x35]);
    let second = prop_oneof![0..8u32, Just(24)];
    let fields = (major, 0..4u32, 0..8u32, 0..4u32, second, prop_oneof![3 => top, 1 => 0..128u32]);
    prop_oneof![
        5 => fields.prop_map(|(major, rd, kind, rs1, rs2, top)| major | rd << 7 | kind << 12 | rs1 << 15 | rs2 << 20 | top << 25),
        1 => any::<u16>().prop_map(u32::from),
    ]
}

fn decoded() -> impl Strategy<Value = (ckb_vm::Instruction, u32)> {
    encoding().prop_filter_map("not an instruction", |bits| {
        let factories = [rvc::factory::<u64>, i::factory::<u64>, m::factory::<u64>, b::factory::<u64>];
        let decoded = factories.iter().find_map(|factory| factory(bits, VERSION2))?;
        let instruction = Instruction::new(decoded, PC)?;
        (!matches!(instruction.action, Action::Ecall)).then_some((decoded, bits))
    })
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(3000))]

    #[test]
    fn every_identity_keeps_the_value(
        atoms in [word(), word()],
        program in prop::collection::vec((operation(), operand(0.1), operand(0.5)), 12),
    ) {
        let mut terms = Terms::new();
        let mut results: Vec<_> = (0..2).map(|number| (terms.atom(Atom::Value(number)), atoms[number as usize])).collect();
        for (operation, first, second) in program {
            let [(a, x), (b, y)] = [first, second].map(|(recent, constant)| match constant {
                Some(value) => (terms.constant(value), value),
                None => *recent.get(&results[results.len().saturating_sub(3)..]),
            });
            results.push(match operation {
                Operation::Binary(op) => (terms.binary(op, a, b), op.apply(x, y)),
                Operation::Unary(op) => (terms.unary(op, a), op.apply(x)),
                Operation::Compare(relation) => (terms.compare(relation, a, b), relation.holds(x, y).into()),
            });
        }
        let values = evaluate(&terms, &atoms);
        for (term, value) in results {
            prop_assert_eq!(values[term.0 as usize], value, "{}", terms.show(term));
        }
    }

    #[test]
    fn every_instruction_does_what_the_vm_does(
        (decoded, bits) in decoded(),
        few in [word(), word(), word(), word(), word()],
        in_memory in any::<u64>(),
    ) {
        let instruction = Instruction::new(decoded, PC).unwrap();
        let mut before: [u64; Register::COUNT] = std::array::from_fn(|number| few[number % few.len()]);
        if let Action::Load { base, .. } | Action::Store { base, .. } = instruction.action {
            before[base.index()] = 0x2000 + before[base.index()] % 64;
        }
        before[0] = 0;
        let core = DefaultCoreMachine::<u64, SparseMemory<u64>>::new(ISA_IMC | ISA_B, VERSION2, u64::MAX);
        let mut vm = DefaultMachineBuilder::new(core).build();
        before.iter().enumerate().for_each(|(number, &value)| vm.set_register(number, value));
        vm.update_pc(PC);
        vm.commit_pc();

        let mut terms = Terms::new();
        let mut read = |register: Register| terms.atom(Atom::Entry(register));
        let at = |base: Register, offset: u64| before[base.index()].wrapping_add(offset);
        let next = PC + u64::from(instruction.length);
        let (written, pc) = match instruction.action {
            Action::Compute { formula, to, first, second } => {
                let (a, b) = (read(first), match second {
                    Source::Register(register) => read(register),
                    Source::Immediate(value) => terms.constant(value),
                });
                (Some((to, formula(&mut terms, a, b))), next)
            }
            Action::Constant { to, value } => (Some((to, terms.constant(value))), next),
            Action::Load { base, offset, .. } | Action::Store { base, offset, .. }
                if vm.memory_mut().store64(&at(base, offset), &in_memory).is_err() => return Ok(()),
            Action::Load { width, extension, to, .. } => {
                let bits = terms.constant(in_memory);
                (Some((to, extend(&mut terms, width, extension, bits))), next)
            }
            Action::Branch { relation, first, second, target } => {
                (None, if relation.holds(at(first, 0), at(second, 0)) { target } else { next })
            }
            Action::Jump { link, base, offset } => (Some((link, terms.constant(next))), at(base, offset) & !1),
            Action::Store { .. } | Action::Ecall => (None, next),
        };

        execute(decoded, &mut vm).unwrap();
        let mut after = before;
        if let Some((to, term)) = written.filter(|&(to, _)| to != Register::ZERO) {
            let known = term != Term::UNKNOWN;
            after[to.index()] = if known { evaluate(&terms, &before)[term.0 as usize] } else { vm.registers()[to.index()] };
        }
        prop_assert_eq!((vm.registers(), *vm.pc()), (&after[..], pc), "{:#x}: {}", bits, instruction);
        if let Action::Store { width, from, base, offset } = instruction.action {
            let mask = low_mask(width.bits());
            prop_assert_eq!(vm.memory_mut().load64(&at(base, offset)).unwrap(), in_memory & !mask | at(from, 0) & mask);
        }
    }
}
