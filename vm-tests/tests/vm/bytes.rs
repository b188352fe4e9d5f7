//! The methods of slices and vectors, held to Rust's. Each witness has the operands, then what Rust makes
//! of them, and every stage must accept it.

use cellc_runner::mock::{Builder, Cell, witness_args};
use cellc_vm_tests::{ACCEPTED, Subject};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, TestRng, TestRunner};

use crate::cases::{case, own};

const ROOM: usize = 100;

const PRELUDE: &str = "
    struct Text { length: u64, bytes: [u8; 100] }
    impl Text { fn all(&self) -> &[u8] { &self.bytes[..self.length] } }
    fn place(found: Option<u64>) -> i64 { found.map_or(-1, |index| index as i64) }";

/// A `Text`. Its spare bytes are letters, so that reading them changes an answer.
fn text(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut all = [&(bytes.as_ref().len() as u64).to_le_bytes(), bytes.as_ref()].concat();
    all.resize(8 + ROOM, b'a');
    all
}

fn number(number: i64) -> Vec<u8> {
    number.to_le_bytes().into()
}

fn place(found: Option<usize>) -> Vec<u8> {
    number(found.map_or(-1, |index| index as i64))
}

/// Tries the `fixed` operands, then random ones.
fn holds<T: std::fmt::Debug>(
    source: &str,
    fixed: impl IntoIterator<Item = T>,
    random: impl Strategy<Value = T>,
    witness: impl Fn(&T) -> Vec<Vec<u8>>,
) {
    let subject =
        Subject::new("test.cell", &format!("{PRELUDE}{source}")).unwrap_or_else(|error| panic!("{error}"));
    let run = |operands: &T| {
        let field = witness_args([Some(&witness(operands).concat()), None, None]);
        let tx = Builder::new().input(Cell::new(&own(""))).witness(0, field);
        subject.expect(&case("", tx, "input.0.lock", ACCEPTED).group, ACCEPTED)
    };
    for operands in fixed {
        run(&operands).unwrap_or_else(|error| panic!("{operands:?}: {error}"));
    }
    let config = Config { cases: 40, max_shrink_iters: 200, failure_persistence: None, ..Config::default() };
    let rng = TestRng::deterministic_rng(config.rng_algorithm);
    let mut runner = TestRunner::new_with_rng(config, rng);
    runner.run(&random, |operands| run(&operands).map_err(TestCaseError::fail)).unwrap();
}

#[test]
fn sub_and_slice_clamp_their_bounds() {
    let source = r#"
        lock test(witness text: Text, witness a: i64, witness b: i64, witness sub: Text, witness slice: Text) {
            let (whole, vector) = (text.all(), text.all().to_vec());
            require whole.sub(a, b) == sub.all() && vector.sub(a, b) == sub.all(), "sub";
            require whole.slice(a, b) == slice.all() && vector.slice(a, b) == slice.all(), "slice";
        }"#;
    let edges = [i64::MIN, -6, -5, -1, 0, 1, 5, 6, i64::MAX];
    let fixed = edges.into_iter().flat_map(|a| edges.map(|b| (b"hello".to_vec(), a, b)));
    let bound = || prop_oneof![6 => -42..42i64, 1 => any::<i64>(), 1 => select(vec![i64::MIN, i64::MAX])];
    holds(source, fixed, (vec(any::<u8>(), 0..40), bound(), bound()), |&(ref bytes, a, b)| {
        let count = |number: i64| usize::try_from(number).unwrap_or(0);
        let sub: Vec<_> = bytes.iter().copied().skip(count(a)).take(count(b)).collect();
        let bound = |at: i64| count(if at < 0 { at + bytes.len() as i64 } else { at }).min(bytes.len());
        let slice = bytes.get(bound(a)..bound(b)).unwrap_or_default();
        vec![text(bytes), number(a), number(b), text(sub), text(slice)]
    });
}

#[test]
fn scans_and_split_agree_with_str() {
    let source = r#"
        lock test(witness t: Text, witness n: Text, witness found: [i64; 2], witness is: [bool; 5], witness parts: Text) {
            let (text, needle) = (t.all(), n.all());
            require [place(text.find(needle)), place(text.rfind(needle))] == found, "find";
            require [text.starts_with(needle), text.ends_with(needle), text.contains(needle)] == is[..3], "scans";
            require [text == needle, text < needle] == is[3..], "order";
            let mut joined = Vec::new();
            for part in text.split(needle) {
                joined = joined ++ part ++ "|";
            }
            require joined == parts.all(), "split";
        }"#;
    let long = "abcdefghijklmnopq";
    let fixed =
        [("", ""), ("a", ""), ("", "a"), ("aaa", "aa"), ("abab", "b"), (long, long), (long, &long[1..])];
    // One byte differs, in each word of a comparison.
    let near = (0..long.len()).map(|at| (long.to_string(), format!("{}_{}", &long[..at], &long[at + 1..])));
    let fixed = fixed.into_iter().map(|(a, b)| (a.into(), b.into())).chain(near);
    holds(source, fixed, ("[ab]{0,30}", "[ab]{0,3}|a{7,10}"), |(a, b): &(String, String)| {
        let is = [a.starts_with(b), a.ends_with(b), a.contains(b), a == b, a < b].map(u8::from);
        let parts: String = a.split(b).map(|part| format!("{part}|")).collect();
        vec![text(a), text(b), place(a.find(b)), place(a.rfind(b)), is.into(), text(parts)]
    });
}

#[test]
fn concatenation_and_case_folding_keep_every_other_byte() {
    let source = r#"
        lock test(witness a: Text, witness b: Text, witness both: Text, witness lower: Text, witness upper: Text) {
            require a.all() ++ b.all() == both.all() && a.all().to_vec() ++ b.all().to_vec() == both.all(), "++";
            require both.all().to_ascii_lowercase() == lower.all(), "lower";
            require both.all().to_ascii_uppercase() == upper.all(), "upper";
            require lower.all().eq_ignore_ascii_case(upper.all()), "either";
        }"#;
    let every_byte = (0..4).map(|part| ((0..64).map(|byte| part * 64 + byte).collect(), vec![]));
    let bytes = || vec(prop_oneof![any::<u8>(), b'@'..=b'{'], 0..40);
    holds(source, every_byte, (bytes(), bytes()), |(a, b)| {
        let both = [&a[..], b].concat();
        vec![text(a), text(b), text(&both), text(both.to_ascii_lowercase()), text(both.to_ascii_uppercase())]
    });
}

#[test]
fn two_vectors_change_as_rusts_do() {
    let source = r#"
        lock test(witness steps: [(u8, u8); 24], witness last: [Text; 2]) {
            let (mut a, mut b) = (Vec::new(), Vec::new());
            for (step, n) in steps {
                let at = n as u64 % (a.len() + 1);
                match step {
                    0 => a.push(n),
                    1 => b.push(a.pop().unwrap_or(n)),
                    2 => a.insert(at, n),
                    3 if at < a.len() => b.push(a.remove(at)),
                    4 if at < a.len() => b.push(a.swap_remove(at)),
                    5 => a.resize(n as u64 % 80, n),
                    6 => a.extend(b),
                    7 => b = a.split_off(at),
                    8 => (a, b) = (b, a),
                    9 => b = a,
                    10 => a.retain(|byte| byte < n),
                    11 => a.dedup(),
                    12 => a[at..].reverse(),
                    13 => a[..at].sort(),
                    _ => b.append(&mut a),
                }
                a.truncate(100);
                b.truncate(100);
            }
            require a == last[0].all() && b == last[1].all(), "contents";
        }"#;
    holds(source, [], vec((0..15u8, any::<u8>()), 24), |steps| {
        let (mut a, mut b) = (vec![], vec![]);
        for &(step, n) in steps {
            let at = usize::from(n) % (a.len() + 1);
            match step {
                0 => a.push(n),
                1 => b.push(a.pop().unwrap_or(n)),
                2 => a.insert(at, n),
                3 if at < a.len() => b.push(a.remove(at)),
                4 if at < a.len() => b.push(a.swap_remove(at)),
                5 => a.resize(usize::from(n) % 80, n),
                6 => a.extend(&b),
                7 => b = a.split_off(at),
                8 => (a, b) = (b, a),
                9 => b = a.clone(),
                10 => a.retain(|&byte| byte < n),
                11 => a.dedup(),
                12 => a[at..].reverse(),
                13 => a[..at].sort(),
                _ => b.append(&mut a),
            }
            a.truncate(ROOM);
            b.truncate(ROOM);
        }
        vec![steps.iter().flat_map(|&(step, n)| [step, n]).collect(), text(a), text(b)]
    });
}
