//! What the frame planner saves, as the checker reads it from the ELF.

use cellc_driver::{Artifact, OptLevel, Options};
use cellc_ir::Op;
use cellc_vm_tests::Subject;

fn frame(artifact: &Artifact, name: &str) -> u64 {
    artifact.report.functions.iter().find(|function| function.name == name).unwrap().frame_bytes
}

#[test]
fn sum_wide_keeps_next_to_nothing_in_its_frame() {
    for build in
        Subject::new("wide_sum.cell", include_str!("../../../examples/wide_sum.cell")).unwrap().builds
    {
        let most = match build.options {
            Options { level: OptLevel::O0, ref no_opt } if no_opt.is_empty() => 160,
            Options { ref no_opt, .. } if no_opt.is_empty() => 16,
            _ => continue,
        };
        assert!(frame(&build.artifact, "sum_wide") <= most, "[{}]", build.options);
    }
}

#[test]
fn a_forwarded_result_is_never_copied() {
    let source = include_str!("../../../measurements/programs/forward_chain.cell");
    let subject = Subject::new("forward_chain.cell", source).unwrap();
    let artifact = &subject.builds.iter().find(|build| build.options == Options::default()).unwrap().artifact;
    for name in (2..=10).map(|level| format!("level_{level}")) {
        assert!(frame(artifact, &name) <= 16, "{name} has a buffer");
        let function =
            artifact.listings.machine_ir().functions.values().find(|function| function.name == name);
        let copies =
            function.unwrap().insts().any(|inst| matches!(inst.op, Op::Load { .. } | Op::Store { .. }));
        assert!(!copies, "{name} touches the result");
    }
}
