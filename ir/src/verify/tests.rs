use crate::text::parse;

const PRELUDE: &str = "
struct Hash { 0: [u8; 32] }
struct ScriptHash { 0: [u8; 32] }
struct Pair { hash: Hash, scripts: [ScriptHash; 2] }
fn take(script: ScriptHash) {
b0(v0):
  return
}
";

/// The message for a function with this body, or `ok`.
fn verdict(level: &str, body: &str) -> String {
    let head = "fn f(pair: &Pair, n: u64) {\n s0: Hash\n s1: Pair\nb0(v0, v1):";
    let program = parse(&format!("level {level}{PRELUDE}{head}\n{}\n}}", body.replace("; ", "\n"))).unwrap();
    super::function(&program, program.entry()).map_or_else(|error| error.message, |()| "ok".into())
}

#[test]
fn each_broken_rule_is_named() {
    let cases = [
        ("typed", "v2 = add v3, 1; v3 = add 1, 1; return", "the definition of v3 does not dominate this use"),
        ("typed", "v2 = add v9, 1; return", "v9 is not defined"),
        ("typed", "v1 = add 1, 1; return", "v1 is defined twice"),
        ("typed", "v2 = add 1; return", "expected 2 operands, found 1"),
        ("typed", "v2 = add v0, 1; return", "v0 has type ptr, where word is needed"),
        ("typed", "v2: u8 = add.u8 1, 2; return", "expected 2 results, found 1"),
        ("typed", "v2: i8 = and.i8 -128, 128; return", "128 is not a constant of type i8"),
        ("typed", "check lt v1, 0 else 1; return", "`lt` does not order a word"),
        ("typed", "call take(); return", "expected 1 operands, found 0"),
        ("typed", "call f1(v0, v1); return", "the callee does not come before its caller"),
        ("typed", "zero s2, 1; return", "there is no s2"),
        ("typed", "return 1", "expected 0 operands, found 1"),
        ("typed", "jump b0(v0, v1)", "an edge leads to the entry block"),
        ("typed", "jump b1(v0); b1(v2):; return", "v0 has type ptr, where word is needed"),
        (
            "typed",
            "branch eq v1, 0, b1, b2; b1:; jump b2; b2:; jump b1",
            "the loop through b2 has a second entry",
        ),
        (
            "typed",
            "branch eq v1, 0, b1, b2; b1:; v2 = clz v1; jump b2; b2:; v3 = clz v2; return",
            "the definition of v2 does not dominate this use",
        ),
        ("words", "v2: bool = eq v1, 0; return", "v2: the words level has no values of type bool"),
        ("words", "v2 = load128 v0; return", "the words level does not have this operation"),
        ("words", "v2 = syscall 93(0); return", "the words level does not have this operation"),
        ("machine", "zero s0, 32; return", "the machine level does not have this operation"),
        ("machine", "call take(s0); unreachable", "this does not follow a call that never returns"),
    ];
    for (level, body, message) in cases {
        assert_eq!(verdict(level, body), message, "{body}");
    }
}

#[test]
fn nominal_types_never_mix() {
    let cases = [
        ("call take(s0)", "s0 is 0 bytes into a `Hash`, where no `ScriptHash` lies"),
        ("call take(s1+64)", "ok"),
        ("call take(s1+40)", "s1+40 is 40 bytes into a `Pair`, where no `ScriptHash` lies"),
        ("copy s0, v0, 32 as Hash", "ok"),
        ("v2 = offset v0, 32; copy s0, v2, 32 as Hash", "v2 is 32 bytes into a `Pair`, where no `Hash` lies"),
        ("v2: bool = equal s0, s1+32, 32 as Hash", "s1+32 is 32 bytes into a `Pair`, where no `Hash` lies"),
        ("convert s0, s1+32 from ScriptHash to Hash", "ok"),
        ("convert s0, s1 from Hash to ScriptHash", "s0 is 0 bytes into a `Hash`, where no `ScriptHash` lies"),
    ];
    for (body, message) in cases {
        assert_eq!(verdict("typed", &format!("{body}; return")), message, "{body}");
    }
}

#[test]
fn an_entry_has_no_inputs() {
    let error = super::verify(&parse(PRELUDE).unwrap()).unwrap_err();
    assert_eq!(error.to_string(), "the program: the entry has inputs");
}
