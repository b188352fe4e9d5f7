//! The time and the memory that the checker takes on inputs that are made to exhaust it.
//!
//! Each is checked in a process of its own, which reads its peak memory from Linux's `/proc`.

#[path = "../tests/checker/assembler.rs"]
mod assembler;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/checker/program.rs"]
mod program;

use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use cellc_checker::{LARGEST_INPUT, check, check_structure};
use program::{EXIT, Program, elf};
use serde_json::{Value, json};

/// An ELF, and a contract file unless that is empty.
type Input = (Vec<u8>, String);

fn times(count: usize, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect()
}

/// An ELF whose entry calls this.
fn code(assembly: String) -> Input {
    (elf(&format!("main: call f; {EXIT}; f: {assembly}; ret")), String::new())
}

/// A contract file whose function `f` has this IR behind a branch that needs no code, and so no code either.
fn with_ir(parameters: &[&str], ir: String) -> Program {
    let words = times(parameters.len(), |word| format!("{}v{word}", if word > 0 { ", " } else { "" }));
    let ir = format!("b0({words}):; v9 = mulh 1, 1; branch eq v9, 0, b1, b2; b1:; exit 0; b2:; {ir}; exit 0");
    let program = Program::new(&format!("f: main: {EXIT}"));
    let callee = format!("b0({words}):; exit 0");
    program
        .function("f", parameters, "()", &callee)
        .with("/functions/0/name", json!("g"))
        .function("f", parameters, "()", &ir)
}

fn files(program: Program) -> Input {
    let program = program.main("b0:; exit 0");
    (program.elf.clone(), program.text())
}

/// The largest contract file that has nothing but `item`s in the list at `pointer`.
fn filled(pointer: &str, item: &str) -> Input {
    let (elf, text) = files(with_ir(&[], String::new()).with(pointer, json!(["?"])));
    let count = ((LARGEST_INPUT - text.len()) / (item.len() + 1)).min(1_995_000 / item.matches('"').count());
    (elf, text.replace("\"?\"", &vec![item; count].join(",")))
}

fn nominal_types(count: usize) -> Value {
    let definition = json!({ "kind": "struct", "word": false, "fields": [{ "name": "0", "type": "u64" }] });
    (0..count).map(|number| (format!("T{number}"), definition.clone())).collect()
}

fn with_objects(program: Program, count: usize) -> Program {
    (1..=count as i64).fold(program, |program, object| program.object("u64", -8 * object))
}

type Maker = fn() -> Input;

const INPUTS: [(&str, Maker); 19] = [
    ("branches", || code(times(1_000_000, |n| format!("beq a0, a1, l{n}; l{n}: ")))),
    ("new values", || code("add a0, a0, a1; rori a1, a0, 7;".repeat(500_000))),
    ("nested calls", || code(times(500_000, |n| format!("call l{n}; l{n}: ")))),
    ("spills between branches", || {
        let spill = |n| format!("addi t0, t0, 8; sd a1, 0(t0); beq a0, a1, l{n}; l{n}: ");
        code(format!("lui t0, 0x300; sub sp, sp, t0; mv t0, sp; {}", times(300_000, spill)))
    }),
    ("a loop that forgets slowly", || {
        let (fill, shift) = (
            |n| format!("sd a1, {}(sp);", 8 * n),
            |n| format!("ld t0, {}(sp); sd t0, {}(sp);", 8 * n + 8, 8 * n),
        );
        let work = "bclr a2, a3, a4; sltu a2, a2, a3; sh3add a2, a2, a4; add a3, a3, a5;".repeat(25_000);
        let turn = format!("head: {} {work} beq a0, a1, out; j head; out:", times(250, shift));
        code(format!("addi sp, sp, -2032; {} {turn} addi sp, sp, 2032", times(250, fill)))
    }),
    ("carry chains", || {
        let chain = "add a0, a0, a1; sltu a1, a0, a1; add a0, a0, a2; sltu a2, a0, a2; or a1, a1, a2;";
        code(format!("ld a0, 0(a0); {}", (chain.repeat(2) + "li t0, 0;").repeat(90_000)))
    }),
    ("empty lines", || filled("/functions/1/body", r#""""#)),
    ("short lines", || filled("/functions/1/body", r#""b""#)),
    ("functions", || filled("/functions", r#"["",0,[],["","words"],[],[],[],[]]"#)),
    ("exit codes", || filled("/exit_codes", r#"[1,"m",[["f",1]]]"#)),
    ("a deep type", || {
        files(with_ir(&[&format!("{}u8{}", "(".repeat(5_000_000), ",)".repeat(5_000_000))], String::new()))
    }),
    ("wide signatures", || {
        files(with_ir(&[], String::new()).with("/functions/0/result/type", json!("[u64; 740000]")))
    }),
    ("lines", || files(with_ir(&["u64"], times(380_000, |n| format!("v{} = add v{}, v0;", n + 10, n + 9))))),
    ("joins", || {
        files(with_ir(
            &["u64"],
            times(170_000, |n| format!("branch eq v0, {n}, b{0}, b{0}; b{0} @ 0:;", n + 3)),
        ))
    }),
    ("facts", || {
        let access = |n| format!("check ltu v0, {n} else 1; v{0} = offset v1, v0; store8 v{0}, 0;", n + 10);
        let facts = times(20_000, |n| format!("check ne v0, {} else 1;", n + 100_000));
        files(with_ir(&["u64", "&mut [u8; 99999]"], facts + &times(20_000, |n| access(n + 1))))
    }),
    ("objects between joins", || {
        let store = |n| format!("store64 s{n}, 0; branch eq v0, {n}, b{0}, b{0}; b{0} @ 0:;", n + 3);
        files(with_objects(with_ir(&["u64"], times(60_000, store)), 60_000))
    }),
    ("pointers to many objects", || {
        let merge = |n| {
            format!("branch eq v0, {n}, b{0}(v{1}), b{0}(s{n}); b{0}(v{2} @ a0) @ 0:;", n + 3, n + 9, n + 10)
        };
        files(with_objects(with_ir(&["u64"], times(30_000, merge)), 30_000))
    }),
    ("conversions", || {
        let chain =
            (0..20_000).rev().map(|n| json!({ "from": format!("T{n}"), "to": format!("T{}", n + 1) }));
        let program = with_ir(&["T0", "T20000"], "check eq v0, v1 else 1".into());
        files(program.with("/types", nominal_types(20_001)).with("/functions/1/conversions", chain.collect()))
    }),
    ("records of many types", || {
        let record = format!("&({}u64)", times(31, |n| format!("T{n}, ")));
        files(with_ir(&[&record], "call f0(v0);".repeat(200_000)).with("/types", nominal_types(31)))
    }),
];

fn measure(elf: &str, contract: &str) {
    let (elf, contract) = (fs::read(elf).unwrap(), fs::read(contract).unwrap());
    let start = Instant::now();
    let report = if contract.is_empty() { check_structure(&elf) } else { check(&elf, &contract) };
    let time = start.elapsed();
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")?.trim().parse().ok());
    let answer = report.findings.first().map_or("passed".into(), |finding| finding.rule.to_string());
    println!("{:>6} ms {:>5} MiB   {answer}", time.as_millis(), peak.unwrap_or(0u64) >> 10);
}

fn main() {
    if let [_, elf, contract] = &env::args().collect::<Vec<_>>()[..] {
        return measure(elf, contract);
    }
    let folder = tempfile::tempdir().unwrap();
    let paths = ["elf", "contract"].map(|name| folder.path().join(name));
    for (name, make) in INPUTS {
        let (elf, contract) = make();
        fs::write(&paths[0], elf).and(fs::write(&paths[1], contract)).unwrap();
        let output = Command::new(env::current_exe().unwrap()).args(&paths).output().unwrap();
        assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
        print!("{name:<28}{}", String::from_utf8_lossy(&output.stdout));
    }
}
