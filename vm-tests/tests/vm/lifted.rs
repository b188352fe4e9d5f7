//! The library's functions that are one operation.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use cellc_driver::Options;
use cellc_dsl::lifted::{Operation, SOURCE, TABLE};
use cellc_ir::Op;
use cellc_runner::Group;
use cellc_runner::mock::{Builder, Cell};
use cellc_vm_tests::{ACCEPTED, Subject};

use crate::cases::{case, own};

/// How a program reaches each operation, and the call of its body.
const USES: [(&str, &str); 11] = [
    ("s.len()", "len(s)"),
    ("s.is_empty()", "is_empty(s)"),
    ("a.carrying_add(b, c)", "carrying_add(a, b, c)"),
    ("a.borrowing_sub(b, c)", "borrowing_sub(a, b, c)"),
    ("a.widening_mul(b)", "widening_mul(a, b)"),
    ("a.rotate_right(b)", "rotate_right(a, b)"),
    ("a.truncate::<u32>().rotate_right(b)", "rotate_right32(a.truncate::<u32>(), b)"),
    ("a.leading_zeros() as u64", "leading_zeros(a)"),
    ("a.trailing_zeros() as u64", "trailing_zeros(a)"),
    ("a.count_ones() as u64", "count_ones(a)"),
    ("a.swap_bytes()", "swap_bytes(a)"),
];

fn with_args(args: impl AsRef<[u8]>) -> Group {
    case("", Builder::new().input(Cell::new(&own(args))), "input.0.lock", ACCEPTED).group
}

/// The bodies are compiled as a program's own functions, which nothing lifts.
fn bodies_match(bodies: &str) -> Result<(), String> {
    let tests: String =
        USES.iter().map(|(lifted, body)| format!("require ({lifted}) == {body}, \"{body}\";")).collect();
    let entry = "lock test(args a: u64, args b: u64, args c: bool) { let s = &\"abc\"[..b % 4];";
    let subject = Subject::new("test.cell", &format!("{bodies}{entry}{tests}}}"))?;
    let words = [0, 1, 0x1234_5678_9abc_def0, 1 << 63, u64::MAX];
    for (a, b, c) in
        words.into_iter().flat_map(|a| [(a, 0, 1), (a, !a, 1), (a, a, 0), (a, a, 1), (a, 101u64, 0)])
    {
        subject.expect(&with_args([&a.to_le_bytes()[..], &b.to_le_bytes(), &[c]].concat()), ACCEPTED)?;
    }
    Ok(())
}

#[test]
fn each_operation_computes_what_its_body_does() {
    let declared = SOURCE.lines().filter_map(|line| line.strip_prefix("fn ")?.split(['(', '<']).next());
    let listed: Vec<_> = TABLE.iter().map(|&(name, _)| name).collect();
    assert_eq!(declared.collect::<Vec<_>>(), listed);
    assert_eq!(USES.map(|(_, body)| body.split('(').next().unwrap()), listed[..]);
    bodies_match(SOURCE).unwrap();
    assert!(bodies_match(&SOURCE.replace("% 32", "% 16")).unwrap_err().contains("rotate_right32"));
}

#[test]
fn a_body_that_stops_matching_fails_the_build() {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("lifted");
    let words = TABLE.iter().filter_map(|(_, operation)| match operation {
        Operation::Word(intrinsic) => Some(format!("{intrinsic:?},")),
        _ => None,
    });
    let words: String = words.collect();
    let library = format!(
        "pub mod lifted; pub mod tree {{ #[derive(Clone, Copy, Debug)] pub enum Intrinsic {{ {words} }} }}"
    );
    let build = |bodies: &str| {
        let table = include_str!("../../../dsl/src/lifted.rs");
        for (path, text) in [("src/lib.rs", &*library), ("src/lifted.rs", table), ("std/lifted.cell", bodies)]
        {
            fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            fs::write(root.join(path), text).unwrap();
        }
        let mut rustc = Command::new(Path::new(env!("CARGO")).with_file_name("rustc"));
        rustc.current_dir(&root).args([
            "--edition=2024",
            "--crate-type=lib",
            "--emit=metadata",
            "src/lib.rs",
        ]);
        let output = rustc.output().unwrap();
        output.status.success().then_some(()).ok_or(String::from_utf8(output.stderr).unwrap())
    };
    build(SOURCE).unwrap();
    for changed in [SOURCE.replace("% 32", "% 16"), SOURCE.replace("fn swap_bytes", "fn swap")] {
        assert!(build(&changed).unwrap_err().contains("expected an array with a size of"));
    }
}

/// The optimised IR of `fn f`, which has no call left, and the value of `call`, which every stage must give.
fn golden(function: &str, call: &str, result: &str) -> String {
    let source =
        format!("#[inline(never)] {function}\nlock test(args n: u64) {{ require {call} == {result}; }}");
    let subject = Subject::new("test.cell", &source).unwrap_or_else(|error| panic!("{error}"));
    subject.expect(&with_args(3u64.to_le_bytes()), ACCEPTED).unwrap();
    let program = &subject.build(&Options::default()).optimised;
    let mut text = format!("{function}\n\n");
    let function = program.functions.values().find(|function| function.name == "f").unwrap();
    let mut callees =
        function.insts().filter_map(|inst| if let Op::Call(id) = inst.op { Some(id) } else { None });
    assert!(callees.all(|id| program.functions[id].name.starts_with("std::arena::")));
    write!(text, "{}\nwith n = 3, {call} is {result}", program.display_function(function)).unwrap();
    text
}

macro_rules! golden {
    ($($name:ident: $function:literal, $call:literal => $result:literal)*) => {$(
        #[test]
        fn $name() {
            insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
                insta::assert_snapshot!(golden($function, $call, $result));
            });
        }
    )*};
}

golden! {
    len_is_at_most_one_operation:
        "fn f(a: &[u64; 2], s: &[u64], v: &Vec<u64>) -> u64 { a.len() ^ s.len() ^ v.len() }",
        "f(&[n; 2], &[n; 4], &[n].to_vec())" => "7"
    is_empty_is_one_comparison:
        "fn f(s: &[u8], v: &Vec<u8>) -> bool { s.is_empty() ^ v.is_empty() }",
        "f(&\"abc\"[n..], &\"a\".to_vec())" => "true"
    len_is_folded:
        "fn f(s: &[u8]) -> u64 { \"hello\".slice(1, -1).len() + (b\"ab\" ++ b\"c\").len() + s[2..6].len() }",
        "f(&\"abcdefghi\"[n..])" => "10"
    len_is_pushed_into_branches:
        "fn f(c: bool) -> u64 { (if c { \"abc\" } else { \"hello\" }).len() }",
        "f(n == 3)" => "3"
    len_is_shared:
        "fn f(v: &mut Vec<u64>) -> u64 { let a = v.len(); v[0] = a; v.len().wrapping_mul(a) }",
        "f(&mut [n; 3].to_vec())" => "9"
    len_is_hoisted:
        "fn f(v: &mut Vec<u64>) -> u64 { let mut i = 0; while i < v.len() { v[i] = i; i += 1; } i }",
        "f(&mut [n; 5].to_vec())" => "5"
    len_is_read_again_after_a_push:
        "fn f(v: &mut Vec<u8>) -> (u64, u64) { let a = v.len(); v.push(7); (a, v.len()) }",
        "f(&mut \"abc\"[..n].to_vec())" => "(3, 4)"
    len_stays_in_a_loop_that_changes_it:
        "fn f(v: &mut Vec<u8>) -> u64 { let mut i = 0; while i < v.len() { let _ = v.pop(); i += 1; } i }",
        "f(&mut \"abcdefghi\"[n..].to_vec())" => "3"
    rotations_are_folded_and_shared:
        "fn f(a: u64, b: u64) -> u64 { a.rotate_left(b).wrapping_add(a.rotate_left(b)) ^ 2u64.rotate_right(1) }",
        "f(1, n)" => "17"
    counts_are_hoisted:
        "fn f(a: u64, s: &[u32]) -> u32 { let mut x = 0; for y in s { x ^= y & a.count_ones(); } x }",
        "f(n, &[2, 7, 6])" => "2"
    carries_are_one_operation_each:
        "fn f(a: u64, b: u64) -> u64 {
    let (low, high) = a.widening_mul(b);
    let (sum, carry) = low.carrying_add(high, false);
    sum.borrowing_sub(b, carry).0
}",
        "f(u64::MAX, n)" => "u64::MAX - 3"
}
