//! How a run stops. What programs compute is tested in `vm-tests`, beside their compiled forms.

use cellc_ir::Failure;
use cellc_ir::tx::{Absent, Item, Transaction};

use super::{Fault, Outcome, Reason, run};
use crate::source::Sources;

/// Every item that a script asks for has these bytes.
struct Everything(&'static [u8]);

impl Transaction for Everything {
    fn load(&self, _: Item, _: u64, _: u64) -> Result<Vec<u8>, Absent> {
        Ok(self.0.into())
    }
}

/// Why a lock stops, the code that is shown for it, and the running functions.
fn stop(text: &str, step_limit: u64) -> (Reason, String, Vec<String>) {
    let mut sources = Sources::default();
    let root = sources.add("test.cell", text).unwrap();
    let program = crate::analyse(&mut sources, root, &mut |_| Err("no modules".into())).unwrap();
    let outcome = run(&program, &Everything(b"abc"), step_limit);
    let code = outcome.exit_code();
    let Outcome::Stopped(stop) = outcome else { panic!("it is accepted") };
    assert_eq!(code.is_some(), matches!(stop.reason, Reason::Rejected(_)));
    let names = stop.chain.iter().map(|at| program.module.functions[at.function].name.clone());
    (stop.reason, sources.text(stop.span).into(), names.collect())
}

#[test]
fn a_rejection_in_the_library_is_shown_at_the_users_call() {
    let text = "fn before(n: u8) -> u8 { n.checked_sub(1).unwrap() + 1 }
                lock main() { require [1, 0].all(|n| before(n) == n); }";
    let (reason, shown, chain) = stop(text, 1000);
    assert_eq!(reason, Reason::Rejected(Failure::Missing.code()));
    assert_eq!(shown, "n.checked_sub(1).unwrap()");
    assert!(chain[0].contains("unwrap") && chain[1..3] == ["before", "main"], "{chain:?}");
}

#[test]
fn an_overflow_is_shown_at_its_operator() {
    let (_, shown, _) = stop("lock main() { let n = 200u8; require 1 + n * 2 > 0; }", 1000);
    assert_eq!(shown, "n * 2");
}

#[test]
fn an_endless_loop_meets_the_step_limit() {
    assert_eq!(stop("lock main() { loop {} }", 1000).0, Reason::StepLimit(1000));
}

#[test]
fn large_copies_count_as_many_steps() {
    let text = "lock main() { let a = [0u8; 500_000]; let b = a; require a == b; }";
    assert_eq!(stop(text, 1000).0, Reason::StepLimit(1000));
}

#[test]
fn reading_an_element_copies_no_array_and_a_loop_keeps_no_memory() {
    let text =
        "lock main() { let a = [[1u8; 1000]; 500]; for i in 0..500 { require a[i][i] == 1; } reject; }";
    assert!(matches!(stop(text, 20_000).0, Reason::Rejected(_)));
    let text =
        "lock main() { for _ in 0..200 { let a = [1u8; 500_000]; if a[0] == 1 { continue; } } reject; }";
    assert!(matches!(stop(text, u64::MAX).0, Reason::Rejected(_)));
}

#[test]
fn too_many_live_values_meet_the_memory_limit() {
    let text = format!("lock main() {{ {} accept; }}", "let _a = [0u8; 1_000_000];".repeat(70));
    assert!(matches!(stop(&text, u64::MAX).0, Reason::MemoryLimit(_)));
}

#[test]
fn deep_calls_meet_the_depth_limit_before_the_stack_ends() {
    let nest = |n| {
        format!("fn f{n}() {{ for _ in 0..1 {{ for _ in 0..1 {{ for _ in 0..1 {{ f{}(); }} }} }} }}", n + 1)
    };
    let text = (0..200).map(nest).collect::<String>() + "fn f200() {} lock main() { f0(); accept; }";
    assert!(matches!(stop(&text, u64::MAX).0, Reason::DepthLimit(_)));
}

#[test]
fn an_unloaded_byte_is_a_fault_and_no_verdict() {
    let (reason, shown, _) = stop("lock main() { require tx.hash().0[0] == 0; }", 1000);
    assert_eq!((reason, &*shown), (Reason::Fault(Fault::UndefinedByte), "tx.hash()"));
}
