use proptest::prelude::*;

use super::parse;

const EVERYTHING: &str = r#"level typed

struct Hash { 0: [u8; 32] }
word struct Epoch { 0: u64 }
struct Empty
enum Option<[u8; 2]> { None = 0, Some = 1 { 0: [u8; 2] } }

c0: [u8; 2] = 0x6162

#[inline(always)]
fn "odd \"name\""(a: &mut [Hash], b: &[Epoch; 2], c: (Empty,)) -> Option<[u8; 2]> {
  inputs write, word, read 16, fill 6
  outputs bool
  converts Hash to [u8; 32]
  s0: Hash for "a temporary"
  s1: (u8, i128)
b0(v0: ptr, v1, v2: ptr, v3: ptr):
  v4: i8 = load8s v2-3 at 7
  store_bool s1+1, 1
  v5: u128, v6: bool = cast.u128 v4
  v7: u128 = join.u128 -1, 0x10000
  v8: u128 = shr.u128 v7, 3
  v9, v10 = add_carry v1, v1, 0
  v11: ptr = offset c0+1, v9
  copy s0, v0, 32 as Hash
  v12: bool = equal v11, c0, 1
  convert s0, v0 from [u8; 32] to Hash
  zero s1, 17
  v13, v14, v15: ptr = read cell_data[16] 0, 1, 0
  set x1, v13
  v16 = get x1
  check ltu v16, 2 else 9
  branch ne v12, 0, b1(v1), b2 at 9
b1(v17) unroll:
  v18 = syscall 2092(s0, s1)
  return 1
b2:
  return
}

fn main() -> ! {
b0:
  v0: bool = call "odd \"name\""(0, 0, 0, 0)
  unreachable
}
"#;

#[test]
fn text_survives_a_round_trip() {
    assert_eq!(format!("{:#}", parse(EVERYTHING).unwrap()), EVERYTHING);
    assert!(!parse(EVERYTHING).unwrap().to_string().contains(" at "));
}

#[test]
fn errors_name_the_line_and_the_cause() {
    let error = |text: &str| parse(text).unwrap_err().to_string();
    assert_eq!(error("fn f(a: Hash) {"), "line 1: the type `Hash` is not declared");
    assert_eq!(error("fn f() {\nb0:\n  v0 = frob 1\n"), "line 3: `frob` is not an operation");
    assert_eq!(error("fn f() {\nb0:\n  jump b1\n}"), "line 4: `f` has no block b1");
    assert_eq!(error("fn f() {\nb0:\n}"), "line 3: b0 has no terminator");
    assert_eq!(error("fn f() {\nb0:\n  exit 256\n}"), "line 3: expected an exit code, found `256`");
    assert_eq!(error(&format!("c0: {}", "(".repeat(100_000))), "line 1: a type nests too deeply");
}

proptest! {
    #[test]
    fn damaged_text_never_panics(at in 0..EVERYTHING.len(), cut in 0..6usize, insert in "[ -~é\n]{0,3}") {
        let text = format!("{}{insert}{}", &EVERYTHING[..at], EVERYTHING.get(at + cut..).unwrap_or(""));
        if let Ok(program) = parse(&text) {
            prop_assert!(crate::verify(&program).is_err());
            prop_assert!(program.to_string().starts_with("level"));
        }
    }
}
