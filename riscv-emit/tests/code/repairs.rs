//! Programs that are safe for a reason that no linear fact gives.

use cellc_riscv_emit::Repair;

use crate::build;

fn repairs(text: &str) -> Vec<Repair> {
    let built = build(text);
    assert_eq!(built.run().unwrap().0, 0);
    built.output.repairs
}

#[test]
fn a_pointer_of_two_origins_takes_its_limits_along() {
    let repairs = repairs(
        "fn pick(a: &[u8], b: &[u8], n: u64) -> u64 {
         b0(v0: ptr, v1, v2: ptr, v3, v4):
           v5 = mul v1, v3
           check ne v5, 0 else 1
           branch ltu v4, 9, b1(v0), b1(v2)
         b1(v6: ptr):
           v7 = load8 v6
           return v7
         }
         fn main() -> ! {
           s0: u64 for x
         b0:
           store64 s0, 0x0700
           v0 = call pick(s0, 1, s0+1, 7, 9)
           check eq v0, 7 else 2
           exit 0
         }",
    );
    assert_eq!(repairs, [Repair::Guarded]);
}

#[test]
fn a_buffer_that_is_written_under_the_condition_of_its_read_is_cleared() {
    let repairs = repairs(
        "fn main() -> ! {
           s0: u64 for maybe
         b0:
           v0 = syscall 2042()
           v1 = and v0, 1
           branch eq v1, 0, b2, b1
         b1:
           store64 s0, 5
           jump b2
         b2:
           branch eq v1, 0, b4, b3
         b3:
           v2 = load64 s0
           check eq v2, 5 else 1
           jump b4
         b4:
           exit 0
         }",
    );
    assert_eq!(repairs, [Repair::Cleared("maybe".into())]);
}
