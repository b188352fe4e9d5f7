//! Each program has a `fn result()`, which the reference interpreter and the lowered code must agree on.

mod random;
mod snapshots;

use cellc_ir::interpret::{Outcome, call};
use cellc_ir::{Class, verify};

use super::lower;
use crate::diagnostic::{Style, render_all};
use crate::interpret::{self, Reason};
use crate::source::Sources;
use crate::tree::Program;

/// The bytes of the result, or the code that the program rejects with.
type Verdict = Result<Vec<u8>, u8>;

fn analyse(source: &str) -> (Sources, Program) {
    let mut sources = Sources::default();
    let text = format!("{source}\nlock main() {{ let _ = result(); accept; }}");
    let root = sources.add("test.cell", &text).unwrap();
    match crate::analyse(&mut sources, root, &mut |_| Err("there are no other files".into())) {
        Ok(program) => (sources, program),
        Err(errors) => panic!("{}", render_all(&errors, &sources, Style::Plain)),
    }
}

/// Lowers a program and runs it, both as it is and split into words.
fn agreed(source: &str) -> (Program, cellc_ir::Program, Verdict) {
    let (_, tree) = analyse(source);
    let (id, function) =
        tree.module.functions.iter().find(|(_, function)| function.name == "result").unwrap();
    let expected = interpret::constant(&tree.module, id, &mut 0).map_err(|stop| match stop.reason {
        Reason::Rejected(code) => code,
        other => panic!("{other}\n{source}"),
    });
    let typed = lower(&tree).unwrap();
    let mut words = typed.clone();
    cellc_ir::lower::words(&mut words);
    for program in [&typed, &words] {
        verify(program).unwrap_or_else(|error| panic!("{error}\n{source}\n{program}"));
        let (id, _) = program.functions.iter().find(|(_, function)| function.name == "result").unwrap();
        let found = match call(program, id, &[], 1_000_000) {
            Ok(Outcome::Returned(words)) => {
                assert_ne!(program.types.class(function.result), Class::View);
                let bytes = words.iter().flat_map(|word| word.to_le_bytes());
                Ok(bytes.take(program.types.size(function.result) as usize).collect())
            }
            Ok(Outcome::Exited(code)) => Err(code),
            Err(fault) => panic!("{fault}\n{source}\n{program}"),
        };
        assert_eq!(found, expected, "{source}\n{program}");
    }
    (tree, typed, expected)
}

fn refusal(source: &str) -> String {
    let (sources, tree) = analyse(source);
    lower(&tree).expect_err("the program is refused").render(&sources, Style::Plain)
}

/// Functions that each call their closure through the one before, in the way that `body` gives.
fn chain(length: usize, body: &str) -> String {
    let link = |n: usize| {
        format!(
            "fn f{n}(f: impl Fn() -> u64) -> u64 {{ {} }}\n",
            body.replace("NEXT", &format!("f{}", n - 1))
        )
    };
    let links: String = (1..=length).map(link).collect();
    format!("fn f0(f: impl Fn() -> u64) -> u64 {{ f() }}\n{links}fn result() -> u64 {{ f{length}(|| 1) }}")
}

#[test]
fn inlining_has_a_budget() {
    let check = || {
        assert_eq!(agreed(&chain(5, "NEXT(|| f()) + NEXT(|| f())")).2, Ok(32u64.to_le_bytes().into()));
        assert!(refusal(&chain(30, "NEXT(|| f()) + NEXT(|| f())")).starts_with("error[E0601]"));
        assert!(refusal(&chain(60, &format!("{}NEXT(|| f())", "!".repeat(50)))).starts_with("error[E0602]"));
    };
    std::thread::Builder::new().stack_size(64 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn a_mutable_reference_to_a_view_cannot_be_chosen() {
    let message = refusal(
        "fn result() -> u64 {
            let (mut a, mut b) = (\"abc\", \"de\");
            let either = if a.len() > 2 { &mut a } else { &mut b };
            *either = \"\";
            a.len()
        }",
    );
    assert!(message.contains("must come straight from a parameter or a borrow"), "{message}");
}

#[test]
fn rejections_happen_even_if_the_result_is_unused() {
    let cases = [
        ("id(255u8) + 1", 109),
        ("id(0u64) - 1", 109),
        ("-id(i128::MIN)", 109),
        ("id(1u128) / id(0)", 110),
        ("id(i8::MIN) % id(-1)", 109),
        ("id(i128::MIN) / id(-1)", 109),
        ("id(1u32) >> id(32)", 109),
        ("id(1u32) << id(-1i8)", 109),
        ("id(1u32) << id(1u128 << 64)", 109),
        ("id(3i64) << 62", 109),
        ("{ let x = -1i8; x as u64 }", 109),
        ("{ let x = 1i128 << 63; x as i64 }", 109),
        ("[1, 2][id(2)]", 111),
        ("&\"abc\"[id(4)..]", 111),
        ("&\"abc\"[id(2)..1]", 111),
        ("&\"abc\"[..id(4)]", 111),
    ];
    for (expression, code) in cases {
        let source = format!("fn id<T>(x: T) -> T {{ x }}\nfn result() {{ let _ = {expression}; }}");
        assert_eq!(agreed(&source).2, Err(code), "{expression}");
    }
}

#[test]
fn ranges_reach_the_ends_of_their_types() {
    for ty in ["u8", "i8", "u64", "i64", "u128", "i128"] {
        let ranges = [
            ("T::MAX - 2..=T::MAX", 3),
            ("T::MAX - 2..T::MAX", 2),
            ("(T::MIN..=T::MIN + 2).rev()", 3),
            ("(T::MIN..T::MIN + 2).rev()", 2),
            ("(T::MAX - 2..=T::MAX).rev()", 3),
            ("T::MAX..=T::MIN", 0),
            ("(T::MAX..T::MIN).rev()", 0),
        ];
        for (range, count) in ranges {
            let source = format!(
                "fn result() -> (u8, T) {{
                    let mut seen: (u8, T) = (0, 0);
                    for i in {range} {{ seen = (seen.0 + 1, i); }}
                    seen
                }}"
            );
            assert_eq!(agreed(&source.replace('T', ty)).2.unwrap()[0], count, "{ty} {range}");
        }
    }
}
