use proptest::prelude::*;

use super::*;
use crate::text::parse;

/// One input, whose data is `abcd`.
struct OneCell;

impl Transaction for OneCell {
    fn load(&self, _: Item, index: u64, _: u64) -> Result<Vec<u8>, Absent> {
        if index == 0 { Ok(b"abcd".into()) } else { Err(Absent::OutOfBound) }
    }
}

fn run_main(before: &str, body: &str) -> Result<u8, FaultKind> {
    let head = "c0: u8 = 0x07\nfn main() -> ! {\n s0: u64\n s1: u64\nb0:";
    let program = parse(&format!("{before}\n{head}\n{}\nexit 0\n}}", body.replace("; ", "\n"))).unwrap();
    crate::verify(&program).unwrap();
    run(&program, &OneCell, 100).map_err(|fault| fault.kind)
}

#[test]
fn misuse_of_memory_is_a_fault() {
    let read = "v0, v1, v2 = read cell_data[8] 0, 1, 1";
    let cases = [
        ("store64 s0+1, 0".into(), FaultKind::OutOfBounds { offset: 1, bytes: 8, size: 8 }),
        ("store8 s0-1, 0".into(), FaultKind::OutOfBounds { offset: -1, bytes: 1, size: 8 }),
        ("store32 s0, 0; v0 = load64 s0".into(), FaultKind::Unwritten(4)),
        ("store8 c0, 0".into(), FaultKind::ReadOnly),
        ("v0 = load8 0".into(), FaultKind::NotPointer),
        ("zero s0, 8; copy s0+1, s0, 2".into(), FaultKind::Overlap),
        (format!("{read}; v3 = load32 v2"), FaultKind::Unwritten(3)),
        (format!("{read}; store8 v2, 0"), FaultKind::ReadOnly),
        ("v0 = cell_exists 0, 5".into(), FaultKind::Syscall),
        ("jump b1; b1:; jump b1; b2:".into(), FaultKind::StepLimit),
    ];
    for (body, kind) in cases {
        assert_eq!(run_main("level words", &body), Err(kind), "{body}");
    }
}

#[test]
fn a_read_outlives_only_a_function_that_is_always_inlined() {
    let callee = "fn first() -> &u8 {\nb0:\nv0, v1, v2 = read cell_data[8] 0, 1, 0\nreturn v2\n}";
    let body = "v0: ptr = call first(); v1: ptr = call first(); v2: u8 = load8 v0; check ne v2, 97 else 5";
    assert_eq!(run_main(callee, body), Err(FaultKind::Dangling));
    assert_eq!(run_main(&format!("#[inline(always)]\n{callee}"), body), Ok(5));
}

#[test]
fn a_syscall_copies_what_fits_and_reports_what_there_is() {
    let load = "store64 s1, 2; v0 = syscall 2092(s0, s1, 1, 0, 1); v1 = load64 s1; check eq v1, 3 else 1";
    assert_eq!(
        run_main("level machine", &format!("{load}; v2 = load16 s0; check eq v2, 0x6362 else 2")),
        Ok(0)
    );
    assert_eq!(run_main("level machine", &format!("{load}; v2 = load8 s0+2")), Err(FaultKind::Unwritten(2)));
    assert_eq!(run_main("level machine", "v0 = syscall 2092(0, 0, 0, 1, 1); check ne v0, 1 else 3"), Ok(3));
}

/// The words of `op`'s result, then its flag.
fn compute(op: &str, from: [&str; 2], to: &str, args: &[u64]) -> Vec<u64> {
    let operands = if op == "cast" { "v0" } else { "v0, v1" };
    let text = format!(
        "fn f(a: {}, b: {}) -> ({to}, bool) {{\nb0(v0, v1, v2):\nv3: {to}, v4: bool = {op}.{to} {operands}\n\
         store{} v2, v3\nstore_bool v2+{}, v4\nreturn\n}}",
        from[0],
        from[1],
        &to[1..],
        to[1..].parse::<u32>().unwrap() / 8,
    );
    let program = parse(&text).unwrap();
    let Outcome::Returned(words) = call(&program, program.entry(), args, 10).unwrap() else {
        panic!("it exited")
    };
    words
}

fn limbs(value: u128) -> [u64; 2] {
    [value as u64, (value >> 64) as u64]
}

#[test]
fn the_widest_type_overflows() {
    let most = [u64::MAX; 4];
    assert_eq!(compute("add", ["u256"; 2], "u256", &[most, [1, 0, 0, 0]].concat()), [0, 0, 0, 0, 1]);
    assert_eq!(compute("shl", ["u256", "u64"], "u256", &[2, 0, 0, 0, 255]), [0, 0, 0, 0, 1]);
    assert_eq!(compute("cast", ["i8", "u8"], "u256", &[u64::MAX, 0]), [&most[..], &[1]].concat());
}

proptest! {
    #[test]
    fn arithmetic_agrees_with_rust(a: i128, b: i128, shifts: [u8; 2]) {
        let (a, b) = (a >> (shifts[0] % 128), b >> (shifts[1] % 128));
        let args = [limbs(a as u128), limbs(b as u128)].concat();
        let words = |value: u128, flag: bool| [&limbs(value)[..], &[flag.into()]].concat();
        for (op, signed, unsigned) in [
            ("add", a.overflowing_add(b), (a as u128).overflowing_add(b as u128)),
            ("sub", a.overflowing_sub(b), (a as u128).overflowing_sub(b as u128)),
            ("mul", a.overflowing_mul(b), (a as u128).overflowing_mul(b as u128)),
        ] {
            prop_assert_eq!(compute(op, ["i128"; 2], "i128", &args), words(signed.0 as u128, signed.1));
            prop_assert_eq!(compute(op, ["u128"; 2], "u128", &args), words(unsigned.0, unsigned.1));
        }
        let narrowed = u64::from(a as u8) | u64::from(i8::try_from(a).is_err()) << 8;
        prop_assert_eq!(compute("cast", ["i128"; 2], "i8", &args), [narrowed]);
    }
}
