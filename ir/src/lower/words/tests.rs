use ethnum::U256;
use proptest::prelude::*;
use proptest::sample::select;
use strum::IntoEnumIterator;

use super::*;
use crate::interpret::call;
use crate::text::parse;
use crate::{Arith, verify};

fn int_types() -> Vec<IntType> {
    let unsigned = [8, 16, 32, 64, 128, 256].map(IntType::unsigned);
    unsigned.into_iter().chain(unsigned[..5].iter().map(|&int| IntType { signed: true, ..int })).collect()
}

/// A number wrapped to a type, as its words.
fn limbs(number: U256, ty: IntType) -> Vec<u64> {
    let spare = 256 - u32::from(ty.bits);
    let high = number << spare;
    let wrapped = if ty.signed { (high.as_i256() >> spare).as_u256() } else { high >> spare };
    (0..ty.limbs() as u32).map(|at| (wrapped >> (64 * at)).as_u64()).collect()
}

/// What is done with `a` and `b`.
#[derive(Clone, Copy, Debug)]
enum Operation {
    Arith(Arith),
    Cast(IntType),
    Compare(Relation),
}

/// What is done with the flag that an operation gives.
#[derive(Clone, Copy, Debug)]
enum Ending {
    Drop,
    Return,
    Check,
    Branch,
}

const ENDINGS: [Ending; 4] = [Ending::Drop, Ending::Return, Ending::Check, Ending::Branch];

fn operations(ty: IntType) -> Vec<Operation> {
    let arith = Arith::iter().filter(|op| ty.bits <= 64 || !matches!(op, Arith::Div | Arith::Rem));
    let ordering = if ty.signed { [Relation::Lt, Relation::Ge] } else { [Relation::Ltu, Relation::Geu] };
    let compare = [Relation::Eq, Relation::Ne].into_iter().chain(ordering).map(Operation::Compare);
    arith.map(Operation::Arith).chain(compare).chain(int_types().into_iter().map(Operation::Cast)).collect()
}

impl Operation {
    fn second_type(self, ty: IntType) -> IntType {
        if matches!(self, Self::Arith(Arith::Shl | Arith::Shr)) { IntType::U64 } else { ty }
    }

    /// The operands, brought into the range that the operation takes.
    fn operands(self, ty: IntType, a: U256, mut b: U256) -> [Vec<u64>; 2] {
        let is = |number, other| limbs(number, ty) == limbs(other, ty);
        let overflows = ty.signed && is(a, U256::ONE << (ty.bits - 1)) && is(b, U256::MAX);
        match self {
            Self::Arith(Arith::Shl | Arith::Shr) => b %= U256::from(ty.bits),
            Self::Arith(Arith::Div | Arith::Rem) if overflows || is(b, U256::ZERO) => b = U256::ONE,
            _ => {}
        }
        [limbs(a, ty), limbs(b, self.second_type(ty))]
    }

    /// The code that uses `v2` and `v3`, and its outputs.
    fn body(self, ty: IntType, ending: Ending) -> (String, String) {
        let (code, value, condition) = match self {
            Self::Arith(op) if op.can_overflow() => {
                (format!("v4: {ty}, v5: bool = {op}.{ty} v2, v3"), ty, "eq v5, 0".into())
            }
            Self::Arith(op) => (format!("v4: {ty} = {op}.{ty} v2, v3"), ty, "eq v4, 0".into()),
            Self::Cast(to) => (format!("v4: {to}, v5: bool = cast.{to} v2"), to, "eq v5, 0".into()),
            Self::Compare(relation) => {
                (format!("v4: {ty} = or.{ty} v2, 0"), ty, format!("{relation} v2, v3"))
            }
        };
        let end = match ending {
            Ending::Drop => "return v4, 0".into(),
            Ending::Return => format!("v6: bool = {condition}\nreturn v4, v6"),
            Ending::Check => format!("check {condition} else 1\nreturn v4, 0"),
            Ending::Branch => format!("branch {condition}, b1(v4), b1(1)\nb1(v7: {value}):\nreturn v7, 0"),
        };
        (format!("{code}\n{end}"), format!("{value}, bool"))
    }
}

/// A program before and after the pass.
struct Pair {
    typed: Program,
    split: Program,
}

impl Pair {
    fn new(functions: &str) -> Self {
        let typed = parse(&format!("level typed\n{functions}\nfn main() -> ! {{\nb0:\nexit 0\n}}"))
            .unwrap_or_else(|error| panic!("{error}\n{functions}"));
        verify(&typed).unwrap();
        let mut split = typed.clone();
        words(&mut split);
        verify(&split).unwrap();
        Self { typed, split }
    }

    /// `constants` has the words of the operands that are known in advance.
    fn of(operation: Operation, ty: IntType, ending: Ending, constants: [Option<&[u64]>; 2]) -> Self {
        let second = operation.second_type(ty);
        let define = |index: usize, ty: IntType| {
            let definition = match constants[index] {
                None => format!("or.{ty} v{index}, 0"),
                Some([word]) => format!("or.{ty} {word}, 0"),
                Some(limbs) => format!("join.{ty} {}", format!("{limbs:?}").trim_matches(['[', ']'])),
            };
            format!("v{}: {ty} = {definition}", index + 2)
        };
        let (a, b) = (define(0, ty), define(1, second));
        let (body, outputs) = operation.body(ty, ending);
        Self::new(&format!(
            "fn f(a: {ty}, b: {second}) -> () {{\noutputs {outputs}\nb0(v0: {ty}, v1: {second}):\n{a}\n{b}\n{body}\n}}"
        ))
    }

    /// Calls the function before `main`.
    fn agree(&self, args: &[u64]) {
        let id = self.typed.functions.keys().nth_back(1).unwrap();
        let [typed, split] = [&self.typed, &self.split].map(|program| call(program, id, args, 1000).unwrap());
        assert_eq!(typed, split, "on {args:x?}\n{}\n{}", self.typed, self.split);
    }
}

#[test]
fn every_operation_agrees_on_edge_values() {
    for ty in int_types() {
        let bits = u32::from(ty.bits);
        let powers = [0, bits / 2, bits - 1].map(|bit| U256::ONE << bit);
        let edges: Vec<_> = powers.into_iter().flat_map(|p| [p - 1, p, p + 1, p.wrapping_neg()]).collect();
        for (operation, ending) in operations(ty).into_iter().flat_map(|op| ENDINGS.map(|end| (op, end))) {
            let pair = Pair::of(operation, ty, ending, [None; 2]);
            let seconds = if matches!(operation, Operation::Cast(_)) { &edges[..1] } else { &edges };
            for (&a, &b) in edges.iter().flat_map(|a| seconds.iter().map(move |b| (a, b))) {
                pair.agree(&operation.operands(ty, a, b).concat());
            }
        }
    }
}

#[test]
fn wide_shifts_agree_for_every_amount() {
    let pattern = U256::from_words(0x8123_4567_89ab_cdef_1357_9bdf_0246_8ace, !0xfedc_ba98_7654_3210_0f1e);
    for ty in int_types().into_iter().filter(|ty| ty.bits > 64) {
        for operation in [Arith::Shl, Arith::Shr].map(Operation::Arith) {
            let variable = Pair::of(operation, ty, Ending::Return, [None; 2]);
            for amount in 0..u64::from(ty.bits) {
                let constant = Pair::of(operation, ty, Ending::Return, [None, Some(&[amount])]);
                for number in [pattern, U256::ONE, U256::MAX] {
                    let args = operation.operands(ty, number, amount.into()).concat();
                    variable.agree(&args);
                    constant.agree(&args);
                }
            }
        }
    }
}

fn number() -> impl Strategy<Value = U256> {
    let near_power = |bits: u32| (0..bits, -1i8..=1).prop_map(|(bit, off)| (U256::ONE << bit, off));
    let word =
        prop_oneof![Just(0), Just(1), Just(u64::MAX), Just(1 << 63), Just(u64::MAX >> 1), any::<u64>()];
    let magnitude = prop_oneof![
        prop_oneof![near_power(9), near_power(65), near_power(256)]
            .prop_map(|(power, off)| power.wrapping_add(ethnum::I256::from(off).as_u256())),
        proptest::collection::vec(word, 1..=4).prop_map(|words| words
            .into_iter()
            .fold(U256::ZERO, |number, word| number << 64 | U256::from(word))),
    ];
    (magnitude, any::<bool>())
        .prop_map(|(number, negate)| if negate { number.wrapping_neg() } else { number })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 6000, failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_operation_agrees_with_and_without_constants(
        (ty, operation) in select(int_types()).prop_flat_map(|ty| (Just(ty), select(operations(ty)))),
        ending in select(&ENDINGS[..]),
        (a, b) in (number(), number()),
        known in any::<[bool; 2]>(),
    ) {
        let [a, b] = operation.operands(ty, a, b);
        let constants = [known[0].then_some(&a[..]), known[1].then_some(&b[..])];
        Pair::of(operation, ty, ending, constants).agree(&[a, b].concat());
    }

    #[test]
    fn wide_values_cross_calls_and_memory(a in number(), flag in 0..2u64) {
        let pair = Pair::new(
            "fn pick(a: u256, b: u128, first: bool) -> u256 {
               s0: (bool, u256)
             b0(v0: u256, v1: u128, v2: bool):
               store_bool s0, v2
               store256 s0+1, v0
               v3: bool = load_bool s0
               branch ne v3, 0, b2, b1
             b1:
               store128 s0+9, v1
               jump b2
             b2:
               v4: u256 = load256 s0+1
               return v4
             }
             fn f(a: u256, first: bool) -> u256 {
             b0(v0: u256, v1: bool):
               v2: u256 = call pick(v0, 7, v1)
               return v2
             }",
        );
        pair.agree(&[limbs(a, IntType::unsigned(256)), vec![flag]].concat());
    }
}

#[test]
fn the_usual_operations_take_their_shortest_form() {
    let pair = Pair::new(
        "struct Hash { 0: [u8; 32] }
         fn f(a: u128, b: u64, c: u32) -> bool {
           s0: Hash
           s1: [u8; 32]
         b0(v0: u128, v1: u64, v2: u32):
           v3: u128, v4: bool = cast.u128 v1
           v5: u128, v6: bool = add.u128 v0, v3
           check eq v6, 0 else 109
           v7: u32, v8: bool = mul.u32 v2, v2
           check eq v8, 0 else 109
           v9: u128, v10: bool = mul.u128 v3, v3
           check eq v10, 0 else 109
           convert s0, s1 from [u8; 32] to Hash
           v11: bool = ltu v5, v9
           return v11
         }",
    );
    insta::assert_snapshot!(pair.split);
}
