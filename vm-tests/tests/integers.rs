//! Holds every operator, cast and method of every integer type to Rust's own, in the reference
//! interpreter and in the VM, at edge values and at random ones.
//!
//! Each type has one program. Its witness selects an expression and gives rows of operands, each with
//! the answer that Rust gave.

use std::fmt::Debug;

use cellc_driver::{OptLevel, Options, Script, SourceFile};
use cellc_ir::Failure::{self, DivisionByZero, OutOfRange, Overflow};
use cellc_runner::Selector;
use cellc_runner::mock::{Builder, Cell, script, witness_args};
use cellc_vm_tests::MAX_CYCLES;
use num_bigint::BigInt;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

const ROWS_PER_RUN: usize = 128;
const RANDOM_ROWS: usize = 24;
/// A rejection takes a run of its own, so each expression gets only so many, evenly spread.
const REJECTIONS: usize = 12;

const PROGRAM: &str = "
struct Row { a: TYPE, b: TYPE, c: TYPE, n: u32, answer: (u128, u128) }

#[inline(never)]
fn bits<N: Integer>(n: N) -> u128 { if n < 0 { !(!n as u128) } else { n as u128 } }
fn number<N: Integer>(n: N) -> (u128, u128) { (bits(n), 0) }
fn truth(b: bool) -> (u128, u128) { (b as u128, 0) }
fn flagged<N: Integer>(r: (N, bool)) -> (u128, u128) { (bits(r.0), r.1 as u128) }
fn halves<L: Integer, H: Integer>(r: (L, H)) -> (u128, u128) { (bits(r.0), bits(r.1)) }
fn optional<N: Integer>(r: Option<N>) -> (u128, u128) { match r { Some(n) => (bits(n), 1), None => (0, 0) } }
fn bytes<A>(r: A) -> (u128, u128) {
    let mut packed: u128 = 0;
    for byte in r { packed = packed << 8 | byte as u128; }
    (packed, r.len() as u128)
}

#[inline(never)]
fn answer(selector: u8, a: TYPE, b: TYPE, c: TYPE, n: u32) -> (u128, u128) {
    match selector {
ARMS
        _ => reject \"no such expression\",
    }
}

lock integers(witness selector: u8, witness count: u64, witness rows: [Row; ROWS]) {
    for row in &rows[..count] {
        require answer(selector, row.a, row.b, row.c, row.n) == row.answer, \"another answer\";
    }
    accept;
}
";

/// A result, as the function of [`PROGRAM`] that is named `ENCODER` encodes it.
trait Answer {
    const ENCODER: &str;
    fn encode(self) -> [u128; 2];
}

trait Integer: Answer + Copy + Debug {
    /// Extended by its sign.
    fn bits(self) -> u128;
    fn from_bits(bits: u128) -> Self;
}

impl Answer for bool {
    const ENCODER: &str = "truth";
    fn encode(self) -> [u128; 2] {
        [self.into(), 0]
    }
}

impl<N: Integer> Answer for (N, bool) {
    const ENCODER: &str = "flagged";
    fn encode(self) -> [u128; 2] {
        [self.0.bits(), self.1.into()]
    }
}

impl<L: Integer, H: Integer> Answer for (L, H) {
    const ENCODER: &str = "halves";
    fn encode(self) -> [u128; 2] {
        [self.0.bits(), self.1.bits()]
    }
}

impl<N: Integer> Answer for Option<N> {
    const ENCODER: &str = "optional";
    fn encode(self) -> [u128; 2] {
        self.map_or([0, 0], |n| [n.bits(), 1])
    }
}

impl<const N: usize> Answer for [u8; N] {
    const ENCODER: &str = "bytes";
    fn encode(self) -> [u128; 2] {
        [self.iter().fold(0, |packed, &byte| packed << 8 | u128::from(byte)), N as u128]
    }
}

type Operands<T> = (T, T, T, u32);
type Verdict = Result<[u128; 2], Failure>;

/// An expression over some of `a`, `b`, `c` and `n`, with what Rust makes of it.
struct Expression<T> {
    text: String,
    encoder: &'static str,
    verdict: Box<dyn Fn(Operands<T>) -> Verdict>,
}

impl<T: Integer> Expression<T> {
    fn new<A: Answer>(text: &str, reference: impl Fn(T, T, T, u32) -> Result<A, Failure> + 'static) -> Self {
        let verdict = Box::new(move |(a, b, c, n)| reference(a, b, c, n).map(A::encode));
        Self { text: text.into(), encoder: A::ENCODER, verdict }
    }

    fn uses(&self, operand: &str) -> bool {
        self.text.split(|c: char| !c.is_alphanumeric()).any(|word| word == operand)
    }

    fn operands(&self, random: &mut TestRng) -> Vec<Operands<T>> {
        let width = size_of::<T>() as u32 * 8;
        let (sign, half) = (1u128 << (width - 1), 1u128 << (width / 2));
        let few = [0, 1, sign - 1, sign, u128::MAX];
        let mut edges = [&few[..], &[2, 7, half - 1, half, half.wrapping_neg(), sign + 1]].concat();
        if self.uses("c") {
            edges = few.into();
        } else if !self.uses("b") && !self.uses("n") {
            let powers = [7, 8, 15, 16, 31, 32, 63, 64].into_iter().filter(|&power| power < width);
            edges.extend(powers.flat_map(|power| [1 << power, (1 << power) - 1]).flat_map(|n: u128| [n, !n]));
        }
        let choices = |operand| if self.uses(operand) { &edges[..] } else { &[0] };
        let amounts = [0, 1, 2, width / 2 - 1, width / 2, width - 1, width, width + 1, u32::MAX];
        let amounts = if self.uses("n") { &amounts[..] } else { &[0] };

        let mut rows = vec![];
        for &a in &edges {
            for &b in choices("b") {
                for &c in choices("c") {
                    rows.extend(amounts.iter().map(|&n| ([a, b, c], n)));
                }
            }
        }
        // Long division has many more paths than anything else.
        let count =
            if width == 128 && ["a / b", "a % b"].contains(&&*self.text) { 1000 } else { RANDOM_ROWS };
        for _ in 0..count {
            rows.push(([(); 3].map(|()| random_bits(random, width)), random.next_u32() % width));
        }
        rows.into_iter()
            .map(|([a, b, c], n)| (T::from_bits(a), T::from_bits(b), T::from_bits(c), n))
            .collect()
    }
}

/// Of any length and either sign, with runs of ones and of zeros.
fn random_bits(random: &mut TestRng, width: u32) -> u128 {
    let mut digit = || [0, u32::MAX, random.next_u32(), random.next_u32()][random.next_u32() as usize % 4];
    let digits = (0..4).fold(0, |bits, _| bits << 32 | u128::from(digit()));
    let bits = digits >> (128 - width + random.next_u32() % width);
    if random.next_u32().is_multiple_of(4) { !bits } else { bits }
}

struct Compiled {
    script: Script,
    elves: Vec<(OptLevel, Vec<u8>)>,
}

impl Compiled {
    fn new<T>(ty: &str, expressions: &[Expression<T>]) -> Self {
        let arm =
            |(selector, e): (usize, &Expression<T>)| format!("{selector} => {}({}),\n", e.encoder, e.text);
        let arms: String = expressions.iter().enumerate().map(arm).collect();
        let text =
            PROGRAM.replace("ARMS", &arms).replace("TYPE", ty).replace("ROWS", &ROWS_PER_RUN.to_string());
        let source = SourceFile { name: format!("{ty}.cell"), text };
        let script = cellc_driver::analyse(&source, &mut |_| Err("a test has one file".into()));
        let script = script.unwrap_or_else(|error| panic!("{error}"));
        let build = |level| {
            let options = Options { level, ..Options::default() };
            (level, script.build(&options).unwrap_or_else(|error| panic!("{level}: {error}")).elf)
        };
        Self { elves: [OptLevel::O0, OptLevel::Default].map(build).into(), script }
    }

    /// Only the last row may be one that rejects.
    fn run<T: Integer>(&self, selector: u8, rows: &[(Operands<T>, Verdict)]) -> Result<(), String> {
        let mut field = [&[selector][..], &(rows.len() as u64).to_le_bytes()].concat();
        for &((a, b, c, n), verdict) in rows.iter().cycle().take(ROWS_PER_RUN) {
            for operand in [a, b, c] {
                field.extend(&operand.bits().to_le_bytes()[..size_of::<T>()]);
            }
            field.extend(n.to_le_bytes());
            field.extend(verdict.unwrap_or_default().map(u128::to_le_bytes).as_flattened());
        }
        let transaction = Builder::new().input(Cell::new(&script("integers", "")));
        let transaction = transaction.witness(0, witness_args([Some(&field), None, None])).build();
        let group = transaction.group(Selector::InputLock(0)).unwrap();
        let expected = rows.last().and_then(|row| row.1.err()).map_or(0, Failure::code);

        let outcome = self.script.interpret(&group, u64::MAX).unwrap();
        if outcome.exit_code() != Some(expected) {
            return Err(format!("the interpreter gives {outcome:?}"));
        }
        self.elves.iter().try_for_each(|(level, elf)| match group.run(elf, MAX_CYCLES) {
            Ok(exit) if exit.code as u8 == expected => Ok(()),
            other => Err(format!("at {level}, the VM gives {other:?}")),
        })
    }
}

fn check<T: Integer>(ty: &str, expressions: &[Expression<T>]) {
    let compiled = Compiled::new(ty, expressions);
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut failures = vec![];
    for (selector, expression) in (0..).zip(expressions) {
        let rows = expression.operands(&mut random).into_iter().map(|row| (row, (expression.verdict)(row)));
        let (answered, rejected): (Vec<_>, Vec<_>) = rows.partition(|row| row.1.is_ok());
        let rejections = rejected.chunks(1).step_by(rejected.len().div_ceil(REJECTIONS).max(1));
        let first_error = |rows: &[_]| {
            let error = compiled.run(selector, rows).err()?;
            let alone = |row| Some(format!("{row:?}, but {}", compiled.run(selector, &[row]).err()?));
            Some(format!("`{}`: {}", expression.text, rows.iter().copied().find_map(alone).unwrap_or(error)))
        };
        failures.extend(answered.chunks(ROWS_PER_RUN).chain(rejections).find_map(first_error));
    }
    assert!(failures.is_empty(), "((a, b, c, n), Rust's answer):\n{}", failures.join("\n"));
}

/// The low bits of an exact result, and whether others were lost.
fn wrapped<T: Integer + TryFrom<BigInt>>(exact: BigInt) -> (T, bool) {
    let low = u128::try_from(&exact & BigInt::from(u128::MAX)).unwrap();
    (T::from_bits(low), T::try_from(exact).is_err())
}

/// Each entry is an expression that Rust writes the same way, or else its text and then its meaning.
macro_rules! expressions {
    ($t:ty, |$a:ident, $b:ident, $c:ident, $n:ident| $($text:expr $(=> $meaning:expr)?;)*) => {
        vec![$(expressions!(@one $t, [$a, $b, $c, $n], $text $(=> $meaning)?)),*]
    };
    (@one $t:ty, $names:tt, $same:expr) => { expressions!(@one $t, $names, stringify!($same) => Ok($same)) };
    (@one $t:ty, [$a:ident, $b:ident, $c:ident, $n:ident], $text:expr => $meaning:expr) => {
        Expression::<$t>::new($text, move |$a, $b, $c, $n| {
            let _ = ($a, $b, $c, $n);
            $meaning
        })
    };
}

macro_rules! conversions {
    ($list:ident, $t:ty, $($to:ty),*) => {$(
        let cast = |a: $t, _, _, _| <$to>::try_from(BigInt::from(a)).or(Err(Overflow));
        $list.push(Expression::new(concat!("a as ", stringify!($to)), cast));
        if size_of::<$to>() <= size_of::<$t>() {
            let truncate = |a: $t, _, _, _| Ok(<$to>::from_bits(a.bits()));
            $list.push(Expression::new(concat!("a.truncate::<", stringify!($to), ">()"), truncate));
        }
    )*};
}

macro_rules! integer_type {
    ($t:ident, $unsigned:ty, |$a:ident| $($own:tt)*) => {
        impl Answer for $t {
            const ENCODER: &str = "number";
            fn encode(self) -> [u128; 2] {
                [self.bits(), 0]
            }
        }

        impl Integer for $t {
            fn bits(self) -> u128 {
                self as u128
            }
            fn from_bits(bits: u128) -> Self {
                bits as Self
            }
        }

        #[test]
        fn $t() {
            let big = |n: $t| BigInt::from(n);
            let divisor = |b: $t| if b == 0 { Err(DivisionByZero) } else { Ok(b) };
            let amount = move |b: $t| u32::try_from(big(b)).ok();
            let shl = |a: $t, n: u32| a.checked_shl(n).filter(|shifted| shifted >> n == a);
            let negative = move |a: $t| big(a) < BigInt::ZERO;
            let mut list = expressions! { $t, |a, b, c, n|
                "a + b" => a.checked_add(b).ok_or(Overflow);
                "a - b" => a.checked_sub(b).ok_or(Overflow);
                "a * b" => a.checked_mul(b).ok_or(Overflow);
                "a / b" => a.checked_div(divisor(b)?).ok_or(Overflow);
                "a % b" => a.checked_rem(divisor(b)?).ok_or(Overflow);
                "a << n" => shl(a, n).ok_or(Overflow);
                "a >> n" => a.checked_shr(n).ok_or(Overflow);
                "a << b" => amount(b).and_then(|n| shl(a, n)).ok_or(Overflow);
                "a >> b" => amount(b).and_then(|n| a.checked_shr(n)).ok_or(Overflow);
                a & b; a | b; a ^ b; !a;
                a == b; a != b; a < b; a <= b; a > b; a >= b;

                // The optimiser has other ways with a constant operand.
                "a + 1" => a.checked_add(1).ok_or(Overflow);
                "a - 1" => a.checked_sub(1).ok_or(Overflow);
                "a * 8" => a.checked_mul(8).ok_or(Overflow);
                "a * 10" => a.checked_mul(10).ok_or(Overflow);
                "a << 3" => shl(a, 3).ok_or(Overflow);
                a / 8; a % 8; a / 7; a % 10; a >> 3; a < 2; a.rotate_left(3); a.min(7);
                "a ^ TYPE::MIN" => Ok(a ^ $t::MIN);
                "a ^ TYPE::MAX" => Ok(a ^ $t::MAX);
                "TYPE::BITS" => Ok($t::BITS);

                a.wrapping_add(b); a.wrapping_sub(b); a.wrapping_mul(b); a.wrapping_neg();
                a.wrapping_shl(n); a.wrapping_shr(n); a.wrapping_pow(n);
                "a.wrapping_div(b)" => Ok(a.wrapping_div(divisor(b)?));
                "a.wrapping_rem(b)" => Ok(a.wrapping_rem(divisor(b)?));
                a.overflowing_add(b); a.overflowing_sub(b); a.overflowing_mul(b); a.overflowing_neg();
                a.overflowing_shl(n); a.overflowing_shr(n); a.overflowing_pow(n);
                "a.overflowing_div(b)" => Ok(a.overflowing_div(divisor(b)?));
                "a.overflowing_rem(b)" => Ok(a.overflowing_rem(divisor(b)?));
                a.checked_add(b); a.checked_sub(b); a.checked_mul(b); a.checked_div(b); a.checked_rem(b);
                a.checked_neg(); a.checked_shr(n); a.checked_pow(n);
                "a.checked_shl(n)" => Ok(shl(a, n));
                "a.checked_shl(b)" => Ok(amount(b).and_then(|n| shl(a, n)));
                a.saturating_add(b); a.saturating_sub(b); a.saturating_mul(b); a.saturating_pow(n);
                "a.saturating_div(b)" => Ok(a.saturating_div(divisor(b)?));

                "a.carrying_add(b, c == 1)" => Ok(wrapped::<$t>(big(a) + b + u8::from(c == 1)));
                "a.borrowing_sub(b, c == 1)" => Ok(wrapped::<$t>(big(a) - b - u8::from(c == 1)));
                "a.widening_mul(b)" =>
                    Ok((wrapped::<$unsigned>(big(a) * b).0, wrapped::<$t>((big(a) * b) >> $t::BITS).0));
                a.min(b); a.max(b); a.abs_diff(b);
                "a.clamp(b, c)" => if b <= c { Ok(a.clamp(b, c)) } else { Err(OutOfRange) };
                "a.pow(n)" => a.checked_pow(n).ok_or(Overflow);
                "a.div_euclid(b)" => a.checked_div_euclid(divisor(b)?).ok_or(Overflow);
                "a.rem_euclid(b)" => a.checked_rem_euclid(divisor(b)?).ok_or(Overflow);
                "a.div_ceil(b)" => a.checked_div(divisor(b)?).ok_or(Overflow)
                    .map(|quotient| quotient + $t::from(a % b != 0 && negative(a) == negative(b)));
                "a.isqrt()" => if negative(a) { Err(Overflow) } else { Ok(a.isqrt()) };
                "a.is_power_of_two()" => Ok(!negative(a) && (a.bits() as $unsigned).is_power_of_two());

                a.checked_ilog2(); a.reverse_bits(); a.leading_ones(); a.trailing_ones();
                "a.ilog10()" => a.checked_ilog10().ok_or(Overflow);
                "i32::try_from(a)" => Ok(i32::try_from(big(a)).ok());
                "a.try_into::<u64>()" => Ok(u64::try_from(big(a)).ok());

                a.rotate_left(n); a.rotate_right(n);
                "a.rotate_left(b)" => Ok(a.rotate_left(b.bits() as u32));
                a.leading_zeros(); a.trailing_zeros(); a.count_ones(); a.count_zeros(); a.swap_bytes();
                a.to_le_bytes(); a.to_be_bytes();
                "TYPE::from_le_bytes(a.to_be_bytes())" => Ok($t::from_le_bytes(a.to_be_bytes()));
                "TYPE::from_be_bytes(a.to_be_bytes())" => Ok(a);
                "(a < b) as TYPE" => Ok($t::from(a < b));
            };
            let own: Vec<Expression<$t>> = expressions! { $t, |$a, b, c, n| $($own)* };
            list.extend(own);
            conversions!(list, $t, u8, u16, u32, u64, u128, i8, i16, i32, i64, i128);
            check(stringify!($t), &list);
        }
    };
}

macro_rules! integer_types {
    ($($unsigned:ident $signed:ident),*) => {$(
        integer_type! { $unsigned, $unsigned, |a|
            "a.next_power_of_two()" => a.checked_next_power_of_two().ok_or(Overflow);
            "a.next_multiple_of(6)" => a.checked_next_multiple_of(6).ok_or(Overflow);
            a.is_multiple_of(6); a.is_multiple_of(0);
        }
        integer_type! { $signed, $unsigned, |a|
            "-a" => a.checked_neg().ok_or(Overflow);
            "a.abs()" => a.checked_abs().ok_or(Overflow);
            "a / -1" => a.checked_div(-1).ok_or(Overflow);
            "a * -2" => a.checked_mul(-2).ok_or(Overflow);
            "2u64.checked_pow(a)" => Ok(u32::try_from(a).ok().and_then(|n| 2u64.checked_pow(n)));
            a / -4; a.is_negative(); a.unsigned_abs(); a.wrapping_abs(); a.checked_abs(); a.overflowing_abs();
            a.signum(); a.is_positive(); a.saturating_abs(); a.saturating_neg();
        }
    )*};
}

integer_types!(u8 i8, u16 i16, u32 i32, u64 i64, u128 i128);
