//! Deps, headers, large items, and calling other scripts.

use cellc_driver::{Options, SourceFile};
use cellc_ir::Failure;
use cellc_runner::mock::{Builder, Cell, script, script_hash, witness_args};
use cellc_vm_tests::{ACCEPTED, Expected, MAX_CYCLES};
use ckb_hash::blake2b_256;
use ckb_types::core::{EpochNumberWithFraction, HeaderBuilder};

use crate::cases::{case, check, lock, own, with_field};

fn elf(text: &str) -> Vec<u8> {
    let source = SourceFile { name: "test.cell".into(), text: text.into() };
    let built = cellc_driver::compile(&source, &mut |_| Err("one file".into()), &Options::default());
    built.unwrap_or_else(|error| panic!("{error}")).elf
}

#[test]
fn deps_and_headers_are_read() {
    let source = r#"
        struct Price { cents: u32 }
        lock test(args oracle: ScriptHash) {
            let Some(at) = tx.deps().position(|dep| dep.type_hash() == Some(oracle)) else { reject "no oracle"; };
            let dep = tx.deps()[at];
            require dep.decode::<Price>(oracle).cents == 250 && dep.data_hash() == std::hash::blake2b(dep.data()), "price";
            require dep.header().number == 20 && dep.header().epoch() == Epoch::new(7, 3, 10) && dep.epoch_start() == 17;
            require tx.header_deps().len() == 1 && tx.block_extension(0) == Some("more");
            require group.inputs()[0].out_point().index == 0 && !group.inputs()[0].has_header();
            require tx.bytes().len() > 100 && std::ckb::vm_version() == 2 && std::ckb::process_id() == 0;
        }"#;
    let epoch = EpochNumberWithFraction::new(7, 3, 10);
    let header = HeaderBuilder::default().number(20u64).epoch(epoch).compact_target(1u32).build();
    let oracle = script("oracle", "");
    let priced =
        |cents: u32| Cell::new(&lock("")).type_script(&oracle).data(cents.to_le_bytes()).made_in(&header);
    let start = || Builder::new().input(Cell::new(&own(script_hash(&oracle)))).dep(Cell::new(&lock("")));
    let with = |name, dep, expected: Expected| {
        case(name, start().dep(dep).header_dep(&header, Some(b"more")), "input.0.lock", expected)
    };
    check(
        source,
        [
            with("right", priced(250), ACCEPTED),
            with("another price", priced(251), "price".into()),
            with("no type", Cell::new(&lock("")).data(250u32.to_le_bytes()), "no oracle".into()),
            case("no header dep", start().dep(priced(250)), "input.0.lock", Failure::Missing),
        ],
    );
}

#[test]
fn a_witness_of_500_kb_is_read_to_its_end() {
    let reader = elf(
        "lock test(args last: u8, witness all: &[u8]) { require all.len() == 500_000 && all[all.len() - 1] == last; }",
    );
    let field = [vec![1; 499_999], vec![2]].concat();
    let codes = [2, 1].map(|last| with_field(&[last], &field).run(&reader, MAX_CYCLES).unwrap().code);
    assert_eq!(codes, [0, Failure::Requirement.code() as i8]);
}

#[test]
fn large_data_is_loaded_only_as_far_as_it_is_used() {
    for condition in
        ["data.len() > 9", "data[..4] == \"aaaa\"", "data[5000] == b'a'", "data[70..72] == \"aa\""]
    {
        let reader = elf(&format!("lock test() {{ let data = tx.deps()[0].data(); require {condition}; }}"));
        let [small, large] = [6000, 500_000].map(|size| {
            let tx =
                Builder::new().input(Cell::new(&own(""))).dep(Cell::new(&lock("")).data(vec![b'a'; size]));
            case("", tx, "input.0.lock", ACCEPTED).group.run(&reader, MAX_CYCLES).unwrap()
        });
        assert!(
            small == large && small.code == 0 && small.cycles < 1600,
            "{condition}: {small:?}, {large:?}"
        );
    }
}

/// A program that exits with the first byte of its last argument, less `'0'`, plus 16 for each argument before it.
fn child() -> Vec<u8> {
    let code: [u32; 9] = [
        0x0001_3583, // ld a1, 0(sp)
        0x2025_e633, // sh3add a2, a1, sp
        0x0006_3603, // ld a2, 0(a2)
        0x0006_4503, // lbu a0, 0(a2)
        0x0045_9593, // slli a1, a1, 4
        0x00b5_0533, // add a0, a0, a1
        0xfc05_0513, // addi a0, a0, -64
        0x05d0_0893, // li a7, 93
        0x0000_0073, // ecall
    ];
    let headers = [
        0x0001_0102_464c_457f,
        0,
        0x1_00f3_0002,
        0,
        64,
        0,
        0x0038_0040 << 32,
        1,
        5 << 32 | 1,
        120,
        0,
        0,
        36,
        36,
        1,
    ];
    headers
        .into_iter()
        .flat_map(u64::to_le_bytes)
        .chain(code.into_iter().flat_map(u32::to_le_bytes))
        .collect()
}

fn launching(cases: impl IntoIterator<Item = (&'static [u8], Expected)>, body: &str) {
    let (code, source) = (
        child(),
        format!("use std::ckb::DATA2; lock test(args code: Hash, witness text: &[u8]) {{ {body} }}"),
    );
    let with = |hash: [u8; 32], text: &[u8], expected| {
        let tx =
            Builder::new().input(Cell::new(&own(hash))).witness(0, witness_args([Some(text), None, None]));
        let tx = tx.dep(Cell::new(&lock("")).data("other")).dep(Cell::new(&lock("")).data(&code));
        case(text.escape_ascii().to_string(), tx, "input.0.lock", expected)
    };
    let refused = [(blake2b_256(&code), &b"0"[..]), (blake2b_256(&code), &[0; 65]), ([0; 32], b"0\0")];
    let refused = refused.map(|(hash, text)| with(hash, text, Failure::Launch.into()));
    check(
        &source,
        cases.into_iter().map(|(text, expected)| with(blake2b_256(&code), text, expected)).chain(refused),
    );
}

#[test]
fn spawn_rejects_unless_the_other_script_accepts() {
    launching([(&b"0\0"[..], ACCEPTED), (b"3\0", Failure::Spawned.into())], "spawn(code, DATA2, text);");
}

#[test]
fn try_spawn_gives_the_exit_code() {
    let cases = [(&b"first\0\x006\0"[..], "another".into()), (b"first\0\x007\0", ACCEPTED)];
    launching(cases, r#"require try_spawn(code, DATA2, text) == 39, "another";"#);
}

#[test]
fn exec_hands_over_the_verdict() {
    let cases = [(&b"0\0"[..], ACCEPTED), (b"2\0", Expected::Code(2))];
    launching(
        cases,
        r#"require !text.is_empty(), "one"; require text.len() < 99, "two"; exec(code, DATA2, text);"#,
    );
}
