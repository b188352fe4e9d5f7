use cellc_checker::{Report, Rule, check};
use serde_json::{Value, json};

use crate::program::{EXIT, Program, leaf, passes, refuses};

fn identity() -> Program {
    leaf(1, "ret", "b0(v0):; return v0")
}

fn body(ir: &str) -> Report {
    leaf(1, "ret", ir).check()
}

fn types() -> Value {
    let field = |name, ty| json!({ "name": name, "type": ty });
    let option = |ty| {
        let variants = [("None", 0, vec![]), ("Some", 1, vec![field("0", ty)])];
        let variants = variants
            .map(|(name, number, fields)| json!({ "name": name, "number": number, "fields": fields }));
        json!({ "kind": "enum", "variants": variants })
    };
    json!({
        "Epoch": { "kind": "struct", "word": true, "fields": [field("0", "u64")] },
        "Hash": { "kind": "struct", "word": false, "fields": [field("0", "[u8; 32]")] },
        "Option<(u8, u64)>": option("(u8, u64)"),
        "Option<&[u8]>": option("&[u8]"),
    })
}

/// Checks a function that exits at once, whose first block has `words` parameters.
fn signature(parameters: &[(&str, &str)], result: (&str, &str), steps: &[&str], words: usize) -> Report {
    let values: Vec<_> = (0..words).map(|number| format!("v{number}")).collect();
    let parameters =
        parameters.iter().map(|(ty, passing)| json!({ "name": "p", "type": ty, "passing": passing }));
    leaf(0, "", &format!("b0({}):; exit 0", values.join(", ")))
        .with("/types", types())
        .with("/functions/0/parameters", parameters.collect())
        .with("/functions/0/result", json!({ "type": result.0, "passing": result.1 }))
        .with("/functions/0/steps", json!(steps))
        .check()
}

const UNIT: (&str, &str) = ("()", "words");

#[test]
fn the_file_follows_its_format() {
    refuses(check(&identity().elf, "{"), Rule::Format, "EOF");
    refuses(check(&identity().elf, r#"{ "format": 2, "new": 0 }"#), Rule::Format, "has format 2");
    refuses(identity().with("/options", json!({ "level": "O0" })).check(), Rule::Format, "`no_opt`");
    refuses(
        identity().with("/functions/0/result", json!({ "typo": 1 })).check(),
        Rule::Format,
        "unknown field `typo`",
    );
    refuses(identity().with("/functions", json!([])).check(), Rule::Format, "no function");
    refuses(identity().with("/functions/0/name", json!("main")).check(), Rule::Format, "two functions");
}

#[test]
fn the_ir_follows_its_grammar() {
    refuses(body("b0(v0):; v1 = frob v0; return v1"), Rule::Format, "`frob` is not an operation");
    refuses(body("b0(v0):; v1 = add v0; return v1"), Rule::Format, "takes 2 operands");
    refuses(body("b0(v0):; v1 = mul_wide v0, v0; return v1"), Rule::Format, "gives 2 results");
    refuses(body("b0(v0):; return v0 v0"), Rule::Format, "the end of the line");
    refuses(body("b0(v0):; return s0"), Rule::Format, "one of the function's objects");
    refuses(body("b0(v0):; return 0x10000000000000000"), Rule::Format, "64 bits");
    refuses(body("b0(v0):; v1 = add v0, 1"), Rule::Format, "does not end");
    refuses(
        body("b0(v0):; jump b1(0); b1(v1 @ zero) @ 0:; return v0"),
        Rule::Format,
        "a register that can hold",
    );
    refuses(body("b0(v0):; exit 256"), Rule::Format, "from 0 to 127");
}

#[test]
fn the_file_names_its_elf() {
    let other = leaf(1, "li t0, 1; ret", "b0(v0):; return v0");
    assert_eq!(refuses(check(&other.elf, &identity().text()), Rule::DataHash, "is for the ELF").claims, None);
}

#[test]
fn types_are_defined_and_have_a_size() {
    let of = |ty| signature(&[(ty, "words")], UNIT, &["register-values"], 1);
    refuses(of("Missing"), Rule::Type, "not defined");
    refuses(of("[u8]"), Rule::Type, "not a type");
    refuses(of("(u8)"), Rule::Type, "not a type");
    refuses(of("[&u8; 2]"), Rule::Type, "keeps a view in memory");
    refuses(of("[u64; 9999999999999999999]"), Rule::Type, "too large");
    let holding = |word, ty| json!({ "A": { "kind": "struct", "word": word, "fields": [{ "name": "a", "type": ty }] } });
    refuses(identity().with("/types", holding(false, "(u8, A)")).check(), Rule::Type, "holds itself");
    refuses(identity().with("/types", holding(true, "u128")).check(), Rule::Type, "one word");
}

#[test]
fn the_ir_is_in_ssa_form() {
    refuses(body("b0(v0):; v0 = add v0, 1; return v0"), Rule::Ssa, "defined twice");
    refuses(body("b0(v0):; v1 = add v1, 1; return v1"), Rule::Ssa, "`v1` is not defined on every path");
    refuses(
        body("b0(v0):; branch eq v0, 0, b1, b2; b1:; v1 = add v0, 1; jump b2; b2 @ 0:; return v1"),
        Rule::Ssa,
        "every path",
    );
    refuses(body("b0(v0):; jump b1(v0); b1 @ 0:; return v0"), Rule::Ssa, "passes 1 values");
    refuses(body("b0(v0):; jump b1; b1:; jump b1"), Rule::Ssa, "must give its address");
    refuses(body("b0(v0):; return v0; b1:; return v0"), Rule::Ssa, "no path reaches");
    refuses(body("b0(v0):; jump b7"), Rule::Ssa, "`b7` is not defined");
    refuses(body("b0(v0):; unreachable"), Rule::Ssa, "must follow a call");
}

#[test]
fn a_function_calls_only_earlier_ones() {
    refuses(body("b0(v0):; v1 = call f0(v0); return v1"), Rule::CallCycle, "only those before it");
}

#[test]
fn a_syscall_line_names_every_argument() {
    refuses(
        body("b0(v0):; v1 = syscall 2092(v0, v0, 0, 0); return v1"),
        Rule::Syscall,
        "takes 5 arguments, not 4",
    );
    refuses(body("b0(v0):; v1 = syscall 93(v0); return v1"), Rule::Syscall, "not allowed");
}

#[test]
fn constants_are_in_the_image() {
    let claiming = |ty, address, bytes| {
        let constants = json!([{ "name": "c0", "type": ty, "address": address, "bytes": bytes }]);
        Program::new(&format!(".word 0x04030201; main: {EXIT}"))
            .main("b0:; exit 0")
            .with("/constants", constants)
            .check()
    };
    passes(claiming("[u8; 3]", 1, "0x020304"));
    refuses(claiming("[u8; 3]", 1, "0x020305"), Rule::Constant, "does not hold");
    refuses(claiming("u32", 1, "0x020304"), Rule::Constant, "its type `u32` has 4");
    refuses(claiming("u8", 4096, "0x00"), Rule::Constant, "does not hold");
}

#[test]
fn objects_overlap_only_with_shared_storage() {
    let sharing = || {
        Program::new(&format!("main: addi sp, sp, -16; {EXIT}"))
            .main("b0:; exit 0")
            .object("u64", -16)
            .object("u64", -9)
    };
    refuses(sharing().check(), Rule::Object, "`s0` and `s1` overlap");
    passes(sharing().with("/functions/0/steps", json!(["shared-storage"])).check());
    refuses(sharing().object("u64", -7).check(), Rule::Object, "above the frame");
}

#[test]
fn the_described_convention_places_every_word() {
    let parameters = [
        ("Epoch", "words"),
        ("[u8; 8]", "words"),
        ("Option<&[u8]>", "words"),
        ("u128", "pointer-length"),
        ("Hash", "pointer-length"),
    ];
    let report = passes(signature(&parameters, ("Hash", "pointer"), &[], 10));
    let shown = "f(p: Epoch in a0, p: [u8; 8] in a1, p: Option<&[u8]> in a2 a3 a4, p: u128 by pointer-length in a5 a6, \
                 p: Hash by pointer-length in a7 sp+0) -> Hash by pointer in sp+8\n";
    assert!(report.functions[0].to_string().starts_with(shown), "{report}");
}

#[test]
fn a_value_travels_in_its_pieces() {
    let pieces = [
        ("(u8, u8)", 2),
        ("[u8; 9]", 2),
        ("Option<(u8, u64)>", 3),
        ("(&mut [u8], (bool,))", 3),
        ("&&[u8]", 2),
        ("()", 0),
    ];
    for (ty, words) in pieces {
        passes(signature(&[(ty, "words")], UNIT, &["register-values"], words));
        refuses(
            signature(&[(ty, "words")], UNIT, &["register-values"], words + 1),
            Rule::Abi,
            "argument words",
        );
    }
}

#[test]
fn passing_agrees_with_the_steps() {
    passes(signature(&[("Hash", "pointer")], ("u128", "words"), &["length-elision"], 1));
    refuses(
        signature(&[("Hash", "pointer")], UNIT, &["register-values"], 1),
        Rule::Abi,
        "says `pointer-length`",
    );
    refuses(
        signature(&[("u128", "words")], UNIT, &["length-elision"], 2),
        Rule::RegisterValues,
        "says `pointer-length`",
    );
    refuses(signature(&[("u64", "pointer")], UNIT, &["length-elision"], 1), Rule::Abi, "says `words`");
    refuses(signature(&[], ("Hash", "words"), &[], 0), Rule::RegisterValues, "says `pointer`");
    refuses(signature(&[], ("Hash", "pointer-length"), &[], 2), Rule::Abi, "says `pointer`");
}

#[test]
fn calls_and_returns_have_the_signature_s_words() {
    refuses(body("b0(v0):; return v0, v0"), Rule::Abi, "1 result words, but the IR has 2");
    refuses(
        identity().with("/functions/1/body", json!(["b0:", "v0 = call f0()", "exit 0"])).check(),
        Rule::Abi,
        "1 argument words",
    );
    let entry = Program::new(&format!("main: {EXIT}")).function("main", &["u64"], "!", "b0(v0):; exit 0");
    refuses(entry.check(), Rule::Abi, "the entry takes arguments");
}
