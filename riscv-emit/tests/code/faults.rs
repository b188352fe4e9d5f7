//! Faults that the IR and the code share. The back end compiles the faulty IR and proves what it can, so
//! only the checker's rules for the IR itself stand in the way.

use cellc_checker::{Rule, ScriptKind};
use cellc_ir::{Class, Options, TypeId};
use cellc_riscv_emit::abi::{Convention, Passing};
use serde_json::Value;

use crate::{contract_file, parse};

const SOUND: &str = "
fn swap(pair: [u8; 24]) -> [u8; 24] {
  inputs read 24, word, fill 24
b0(v0: ptr, v1, v2: ptr):
  v3 = load64 v0+16
  store64 v2, v3
  v4 = load64 v0+8
  store64 v2+8, v4
  v5 = load64 v0
  store64 v2+16, v5
  return
}
fn at(bytes: &[u8], index: u64) -> u8 {
b0(v0: ptr, v1, v2):
  check ltu v2, v1 else 111
  v3: ptr = offset v0, v2
  v4 = load8 v3
  return v4
}
fn tail(bytes: &[u8]) -> &[u8] {
  s0: [u8; 8] for scratch
b0(v0: ptr, v1):
  store64 s0, 0
  check geu v1, 1 else 111
  v2 = sub v1, 1
  v3: ptr = offset v0, 1
  return v3, v2
}
fn add(to: &mut u64, from: &u64) {
b0(v0: ptr, v1: ptr):
  v2 = load64 v1
  store64 v0, v2
  return
}
fn clear(bytes: &mut [u8; 24]) {
b0(v0: ptr):
  v3: ptr = offset v0, 24
  jump b1(v0)
b1(v1: ptr):
  store8 v1, 0
  v2: ptr = offset v1, 1
  branch ltu v2, v3, b1(v2), b2
b2:
  return
}
fn main() -> ! {
  s0: u64 for length
  s1: [u8; 24] for loaded
  s2: [u8; 24] for swapped
  s3: [u8; 16] for small
b0:
  store64 s0, 24
  v0 = syscall 2052(s1, s0, 53)
  v1 = load64 s0
  check geu v1, 24 else 113
  call swap(s1, 24, s2)
  store64 s3, 0
  store64 s3+8, 0
  call add(s3, s1+8)
  v2: ptr, v3 = call tail(s2, 24)
  v4 = call at(v2, v3, v1)
  call clear(s1)
  check ne v4, 0 else 1
  exit 0
}";

const LAUNCH: &str = "
fn launch(text: &[u8], start: u64) {
  s0: [u64; 1] for table
b0(v0: ptr, v1, v2):
  check ltu v2, v1 else 125
  v3: ptr = offset v0, v2
  v4 = load8 v3
  check eq v4, 0 else 125
  v5 = and v2, 0
  v6 = shl v5, 3
  v7: ptr = offset s0, v6
  store64 v7, v0
  v8 = syscall 2043(0, 3, 0, 0, 1, s0)
  return
}
fn main() -> ! {
b0:
  exit 0
}";

/// The first rule that the files break. An array is passed by pointer.
fn broken(text: &str, edit: impl Fn(&mut Value)) -> Option<Rule> {
    let by_value = if text.contains("read 24, word") { Passing::PointerLength } else { Passing::Pointer };
    let program = parse(text);
    let passing = |ty: TypeId, in_memory| match program.types.class(ty) {
        Class::Memory if program.types.size(ty) > 8 => in_memory,
        _ => Passing::Words,
    };
    let conventions = program.functions.iter().map(|(id, function)| {
        let parameters = function.signature.parameters.iter().map(|it| passing(it.ty, by_value));
        let result = passing(function.signature.result, Passing::Pointer);
        (id, Convention { parameters: parameters.collect(), result })
    });
    let output = cellc_riscv_emit::generate_unrepaired(
        &program,
        &conventions.collect(),
        &Options::default(),
        ScriptKind::Lock,
    );
    let output = output.unwrap();
    let mut file = contract_file(&output);
    edit(&mut file);
    let report = cellc_checker::check(&output.elf, &file.to_string());
    report.findings.first().inspect(|finding| println!("{finding}")).map(|finding| finding.rule)
}

#[track_caller]
fn changed(text: &str, right: &str, wrong: &str) -> Option<Rule> {
    assert_eq!(text.matches(right).count(), 1, "`{right}` stands once");
    broken(&text.replace(right, wrong), |_| {})
}

#[track_caller]
fn refuses(rule: Rule, right: &str, wrong: &str) {
    assert_eq!(changed(SOUND, right, wrong), Some(rule), "{wrong}");
}

/// With one line of a function's body rewritten, and the code as it was.
fn with_line(function: usize, start: &str, rewrite: impl Fn(&str) -> String) -> Option<Rule> {
    broken(SOUND, |file| {
        let mut body = file["functions"][function]["body"].as_array_mut().unwrap().iter_mut();
        let line = body.rfind(|line| line.as_str().unwrap().trim().starts_with(start)).unwrap();
        *line = rewrite(line.as_str().unwrap()).into();
    })
}

#[test]
fn the_programs_pass_as_they_stand() {
    assert_eq!([SOUND, LAUNCH].map(|text| broken(text, |_| {})), [None; 2]);
}

#[test]
fn a_wrong_result_width() {
    refuses(Rule::Destination, "-> [u8; 24] {", "-> [u8; 32] {");
    refuses(Rule::Bounds, "-> [u8; 24] {", "-> [u8; 16] {");
}

#[test]
fn a_wrong_hidden_argument() {
    refuses(Rule::Destination, "swap(s1, 24, s2)", "swap(s1, 24, s3)");
    refuses(Rule::Destination, "swap(s1, 24, s2)", "swap(s1, 24, s2+8)");
    assert_eq!(with_line(5, "call f0", |line| line.replace("s2", "s1")), Some(Rule::Call));
}

#[test]
fn a_copy_that_is_absent_or_short() {
    refuses(Rule::Unwritten, "store64 s3, 0", "store32 s3, 0");
    refuses(Rule::SharedStorage, "call swap(s1, 24, s2)", "");
    refuses(Rule::Destination, "store64 v2+8, v4", "");
    refuses(Rule::Destination, "store64 v2+16, v5", "store32 v2+16, v5");
}

#[test]
fn a_wrong_source_pointer_or_field_offset() {
    refuses(Rule::Bounds, "load64 v0+16", "load64 v0+17");
    refuses(Rule::Unwritten, "load64 v0+16", "load64 v2+16");
    refuses(Rule::LengthWord, "swap(s1, 24, s2)", "swap(s1+8, 24, s2)");
    assert_eq!(with_line(0, "v3 = load64", |line| line.replace("+16", "+8")), Some(Rule::MemoryAccess));
}

#[test]
fn a_wrong_length_word() {
    refuses(Rule::LengthWord, "swap(s1, 24, s2)", "swap(s1, 16, s2)");
    refuses(Rule::LengthWord, "tail(s2, 24)", "tail(s2, 25)");
    refuses(Rule::LengthWord, "return v3, v2", "return v3, v1");
}

#[test]
fn a_pointer_too_short_for_a_type_without_its_length_word() {
    let elided = |argument: &str| {
        let text =
            SOUND.replace("read 24, word,", "read 24,").replace("v0: ptr, v1, v2: ptr", "v0: ptr, v2: ptr");
        broken(&text.replace("swap(s1, 24,", argument), |_| {})
    };
    assert_eq!(["swap(s1,", "swap(s1+1,"].map(elided), [None, Some(Rule::LengthElision)]);
}

#[test]
fn live_buffers_that_overlap() {
    // The two have one address, so the code agrees with either name.
    let text = "fn main() -> ! {\n s0: u64 for a\n s1: u64 for b\nb0:\n store64 s0, 1\n v0 = load64 s0\n \
                store64 s1, v0\n v1 = load64 s1\n check eq v1, 1 else 1\n exit 0\n}";
    assert_eq!(broken(text, |_| {}), None);
    let reading_the_first = |file: &mut Value| {
        let function = &mut file["functions"][0];
        assert_eq!(function["objects"][0]["offset"], function["objects"][1]["offset"]);
        *function = serde_json::from_str(&function.to_string().replace("load64 s1", "load64 s0")).unwrap();
    };
    assert_eq!(broken(text, reading_the_first), Some(Rule::SharedStorage));
}

#[test]
fn a_destination_that_aliases_a_live_argument() {
    refuses(Rule::ResultForwarding, "swap(s1, 24, s2)", "swap(s1, 24, s1)");
    refuses(Rule::Overlap, "add(s3, s1+8)", "add(s1+4, s1+8)");
}

#[test]
fn a_write_through_what_is_only_for_reading() {
    refuses(Rule::ParameterBorrowing, "store64 v2+8, v4", "store64 v0+8, v4");
    refuses(Rule::ReadOnly, "store64 v0, v2", "store64 v1, v2");
}

#[test]
fn a_pointer_into_a_dead_frame() {
    refuses(Rule::DeadFrame, "return v3, v2", "return s0, 8");
}

#[test]
fn a_pointer_that_is_stored() {
    refuses(Rule::Pointer, "store64 s3+8, 0", "store64 s3+8, s1");
}

#[test]
fn a_bounds_check_that_is_removed_or_too_weak() {
    refuses(Rule::Bounds, "check ltu v2, v1 else 111", "");
    refuses(Rule::Bounds, "check ltu v2, v1 else 111", "check geu v1, v2 else 111");
    refuses(Rule::Bounds, "offset v0, 24", "offset v0, 25");
    refuses(Rule::LengthWord, "check geu v1, 1 else 111", "");
}

#[test]
fn a_syscall_length_that_does_not_fit() {
    refuses(Rule::SyscallBuffer, "store64 s0, 24", "store64 s0, 25");
    refuses(Rule::Unwritten, "check geu v1, 24 else 113", "check geu v1, 23 else 113");
}

#[test]
fn a_false_proof() {
    assert_eq!(with_line(1, "sum", |line| line.replace("v1 - v2 - 1", "v1 - v2 - 2")), Some(Rule::Proof));
    assert_eq!(with_line(1, "sum", |_| "    sum (v1 - v2 - 1)".into()), Some(Rule::Bounds));
    assert_eq!(with_line(4, "holds", |_| "    holds v0 - v1 >= 0".into()), Some(Rule::Invariant));
}

#[test]
fn another_script_s_arguments_lie_in_owned_memory() {
    let refuses = |rule, right, wrong| assert_eq!(changed(LAUNCH, right, wrong), Some(rule), "{wrong}");
    refuses(Rule::SyscallBuffer, "check eq v4, 0 else 125", "");
    refuses(Rule::SyscallBuffer, "store64 v7, v0", "v9: ptr = offset v3, 1\n store64 v7, v9");
    refuses(Rule::SyscallBuffer, "store64 v7, v0", "store64 v7, 5");
    refuses(Rule::SyscallBuffer, "0, 1, s0)", "0, 2, s0)");
    refuses(Rule::Pointer, "store64 v7, v0", "store64 v7, v0\n v9 = load64 s0");
}
