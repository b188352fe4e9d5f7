//! A quick run of random programs. The `random` binary makes a long one.

use cellc_ir::Failure;
use cellc_vm_tests::random::trial;

#[test]
fn random_programs_agree_in_every_stage() {
    let codes: Vec<_> =
        (0..150).flat_map(|seed| trial(seed).unwrap_or_else(|error| panic!("{error}"))).collect();
    let finished = codes.iter().filter(|&&code| code <= Failure::LAST_USER_CODE).count();
    assert!(finished * 2 > codes.len(), "most runs stop early, and so test little: {codes:?}");
}
