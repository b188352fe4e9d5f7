use super::*;
use crate::interpret::{Outcome, call};
use crate::text::parse;
use crate::verify;

const GOALS: [Goal; 2] = [Goal::Cycles, Goal::Bytes];

/// The ways of using the result of `equal`, in `v3`. Each gives 1 only for equal ranges.
const USES: [&str; 6] = [
    "return v3",
    "check ne v3, 0 else 2\nreturn 1",
    "check eq v3, 0 else 1\nreturn 0",
    "branch ne v3, 0, b1, b2\nb1:\nreturn 1\nb2:\nreturn 0",
    "branch eq v3, 0, b1(0), b1(1)\nb1(v4):\nreturn v4",
    "branch ne v3, 0, b1(v3), b1(0)\nb1(v4):\nreturn v4",
];

fn expanded(text: &str, goal: Goal) -> Program {
    let mut program = parse(&format!("level words\n{text}\nfn main() -> ! {{\nb0:\nexit 0\n}}")).unwrap();
    memory(&mut program, goal);
    verify(&program).unwrap();
    assert!(!program.functions.values().flat_map(Function::insts).any(is_bulk));
    program
}

/// A function of two buffers of just `size` bytes, so that the interpreter refuses any access outside
/// them, and of their size. In `body`, `SIZE` is that number or that parameter.
fn variants(size: usize, access: &str, body: &str) -> impl Iterator<Item = Program> {
    let head =
        format!("fn f() -> u64 {{\ninputs {access} {size}, read {size}, word\nb0(v0: ptr, v1: ptr, v2):");
    let texts =
        [size.to_string(), "v2".into()].map(|size| format!("{head}\n{}\n}}", body.replace("SIZE", &size)));
    texts.into_iter().flat_map(|text| GOALS.map(|goal| expanded(&text, goal)))
}

fn words(bytes: &[u8]) -> Vec<u64> {
    bytes.chunks(8).map(|word| word.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))).collect()
}

fn run(program: &Program, args: &[&[u64]]) -> Outcome {
    let first = program.functions.keys().next().unwrap();
    call(program, first, &args.concat(), 10_000).unwrap_or_else(|fault| panic!("{fault}\n{program}"))
}

fn samples() -> impl Iterator<Item = (usize, Vec<u8>)> {
    (0..=80).chain([95, 96, 97, 200]).map(|size| (size, (1..=size as u8).collect()))
}

#[test]
fn copy_and_zero_fill_exactly_their_range() {
    for (size, bytes) in samples() {
        for (body, result) in
            [("copy v0, v1, SIZE\nreturn 0", &bytes), ("zero v0, SIZE\nreturn 0", &vec![0; size])]
        {
            for program in variants(size, "fill", body) {
                let expected = Outcome::Returned([vec![0], words(result)].concat());
                assert_eq!(run(&program, &[&words(&bytes), &[size as u64]]), expected, "{program}");
            }
        }
    }
}

#[test]
fn a_copy_may_be_onto_itself() {
    for (size, bytes) in samples() {
        let bytes = words(&bytes);
        for program in variants(size, "write", "v3: ptr = offset v0, 0\ncopy v0, v3, SIZE\nreturn 0") {
            let expected = Outcome::Returned([&[0], &bytes[..]].concat());
            assert_eq!(run(&program, &[&bytes, &bytes, &[size as u64]]), expected, "{program}");
        }
    }
}

#[test]
fn equal_sees_a_difference_in_any_byte() {
    for ((size, bytes), usage) in samples().flat_map(|sample| USES.map(|usage| (sample.clone(), usage))) {
        for program in variants(size, "read", &format!("v3 = equal v0, v1, SIZE\n{usage}")) {
            for changed in 0..=size {
                let mut other = bytes.clone();
                other.get_mut(changed).into_iter().for_each(|byte| *byte ^= 0x80);
                let outcome = run(&program, &[&words(&bytes), &words(&other), &[size as u64]]);
                let equal = outcome == Outcome::Returned(vec![1]) || outcome == Outcome::Exited(1);
                assert_eq!(equal, changed == size, "byte {changed}\n{program}");
            }
        }
    }
}

#[test]
fn comparisons_take_their_cheapest_form() {
    let text = "c0: [u8; 16] = 0x07000000000000000102030405060708
        fn f(a: &[u8; 32], b: &[u8; 32]) -> u64 {
        b0(v0: ptr, v1: ptr):
          v2 = equal v0, v1, 24
          check ne v2, 0 else 1
          v3 = equal v0, c0, 16
          branch ne v3, 0, b1, b2
        b1:
          return 1
        b2:
          return 0
        }";
    insta::assert_snapshot!(expanded(text, Goal::Cycles));
}
