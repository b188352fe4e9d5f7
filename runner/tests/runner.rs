use cellc_ir::tx::{Absent, Item, Transaction as _};
use cellc_runner::mock::{Builder, Cell, script};
use cellc_runner::{Exit, Fault, Kind, Selector, Transaction};
use ckb_types::core::{EpochNumberWithFraction, HeaderBuilder, ScriptHashType};
use ckb_types::prelude::Builder as _;
use ckb_types::prelude::Entity;
use strum::IntoEnumIterator;

const ECALL: u32 = 0x73;
const LIMIT: u64 = 100_000;

/// An ELF whose one segment is `code` at address 0, with `data` at 0x100.
fn elf(code: &[u32], data: &[u8]) -> Vec<u8> {
    let mut image: Vec<u8> = code.iter().flat_map(|word| word.to_le_bytes()).collect();
    if !data.is_empty() {
        image.resize(0x100, 0);
        image.extend(data);
    }
    let size = image.len() as u64;
    let header = [0x0001_0102_464c_457f, 0, 0x1_00f3_0002, 0, 64, 0, 0x0038_0040 << 32, 1];
    let segment = [0x5_0000_0001, 120, 0, 0, size, size, 1];
    header.iter().chain(&segment).flat_map(|word: &u64| word.to_le_bytes()).chain(image).collect()
}

fn immediate(opcode: u32, function: u32, rd: u32, rs: u32, value: i32) -> u32 {
    (value as u32) << 20 | rs << 15 | function << 12 | rd << 7 | opcode
}

fn addi(rd: u32, rs: u32, value: i32) -> u32 {
    immediate(0x13, 0, rd, rs, value)
}

fn ld(rd: u32, rs: u32, offset: i32) -> u32 {
    immediate(0x03, 3, rd, rs, offset)
}

/// Makes one load, and exits with 0 only if it gives `expected`: the status, the length, then the bytes.
fn probe(item: Item, index: u64, source: u64, status: u64, bytes: &[u8]) -> Vec<u8> {
    const ROOM: usize = 1024;
    let (zero, sp, t0, t1, t2, s0, a0) = (0, 2, 5, 6, 7, 8, 10);
    let register =
        |function: u32, rd: u32, a: u32, b: u32| b << 20 | a << 15 | function << 12 | rd << 7 | 0x33;
    let (number, field) = item.syscall();
    let length = if status == 0 { bytes.len() } else { ROOM };
    let words = [index, source, field.unwrap_or(0).into(), number.into(), status, length as u64];
    let mut data: Vec<u8> =
        words.iter().flat_map(|word| word.to_le_bytes()).chain(bytes.iter().copied()).collect();
    data.resize(48 + ROOM, 0);
    let code = [
        addi(sp, sp, -2048),
        addi(t0, zero, ROOM as i32),
        t0 << 20 | sp << 15 | 3 << 12 | 0x23, // sd t0, 0(sp)
        addi(a0, sp, 8),
        addi(11, sp, 0),
        ld(13, zero, 0x100),
        ld(14, zero, 0x108),
        ld(15, zero, 0x110),
        ld(17, zero, 0x118),
        ECALL,
        ld(t1, zero, 0x120),
        register(4, a0, a0, t1), // xor
        addi(s0, zero, 0x128),
        ld(t1, s0, 0),
        ld(t2, sp, 0),
        register(4, t1, t1, t2),
        register(6, a0, a0, t1), // or
        addi(s0, s0, 8),
        addi(sp, sp, 8),
        addi(t0, t0, -8),
        0xfe02_d2e3,               // bge t0, zero, -28
        register(3, a0, zero, a0), // snez
        addi(17, zero, 93),
        ECALL,
    ];
    elf(&code, &data)
}

fn busy_transaction() -> Transaction {
    let header = |number: u64| {
        HeaderBuilder::default()
            .number(number)
            .epoch(EpochNumberWithFraction::new(7, 3, 10))
            .compact_target(1u32)
            .build()
    };
    let (lock, other, token) = (script("lock", "mine"), script("lock", "other"), script("token", ""));
    Builder::new()
        .input(Cell::new(&other).data("plain").made_in(&header(30)))
        .input(Cell::new(&lock).type_script(&token).data("first").since(9).made_in(&header(20)))
        .input(Cell::new(&lock).capacity(77))
        .output(Cell::new(&lock))
        .output(Cell::new(&other).type_script(&token).data("made"))
        .dep(Cell::new(&other).data("token").made_in(&header(10)))
        .dep(Cell::new(&other).type_script(&other).data("lock"))
        .header_dep(&header(10), None)
        .header_dep(&header(20), Some(b"extension"))
        .witness(1, "witness")
        .build()
}

#[test]
fn interpreters_see_what_the_syscalls_give() {
    let transaction = busy_transaction();
    for selector in [Selector::InputLock(2), Selector::OutputType(1)] {
        let group = transaction.group(selector).unwrap();
        for (item, index) in Item::iter().flat_map(|item| (0..4).map(move |index| (item, index))) {
            for source in (1..=4).flat_map(|source| [source, source | 1 << 56]) {
                let (status, bytes) =
                    group.load(item, index, source).map_or_else(|e| (e as u64, vec![]), |b| (0, b));
                let exit = group.run(&probe(item, index, source, status, &bytes), LIMIT).unwrap();
                assert_eq!(exit.code, 0, "{selector}: {item} {index} of source {source:#x}");
            }
        }
        assert_eq!(group.run(&probe(Item::CellData, 0, 1, 0, b"plaim"), LIMIT).unwrap().code, 1);
    }
}

/// The checker's proofs rest on these, and the test above holds `load` to the syscalls.
#[test]
fn consensus_gives_what_the_checker_assumes() {
    use Item::*;
    let group = busy_transaction().group(Selector::InputLock(2)).unwrap();
    for (index, source) in
        (0..4).flat_map(|index| [1, 2, 3, 1 << 56 | 1, 1 << 56 | 2].map(|source| (index, source)))
    {
        let cell = group.load(Cell, index, source).map(drop);
        assert!(cell.is_ok() || group.load(Cell, index + 1, source).is_err(), "a source has no gaps");
        for item in Item::iter() {
            let size = group.load(item, index, source).map(|bytes| bytes.len());
            let sizes = match item {
                TransactionHash | ScriptHash | DataHash | LockHash | TypeHash => 32..=32,
                Capacity | OccupiedCapacity | Since | EpochNumber | EpochStart | EpochLength => 8..=8,
                Script | Lock | Type => 53..=usize::MAX,
                Cell => 77..=usize::MAX,
                Input => 44..=44,
                OutPoint => 36..=36,
                Header => 208..=208,
                Transaction | CellData | Witness | BlockExtension => 0..=usize::MAX,
            };
            let is_as_present_as_assumed = match item {
                Transaction | TransactionHash | Script | ScriptHash => size.is_ok(),
                Type | TypeHash if size == Err(Absent::Missing) => cell.is_ok(),
                _ if item.tells_existence(Some(source)) => {
                    size.map(drop) == cell && cell != Err(Absent::Missing)
                }
                _ => true,
            };
            assert!(
                is_as_present_as_assumed && size.iter().all(|size| sizes.contains(size)),
                "{item} {index} of {source:#x}"
            );
        }
    }
}

#[test]
fn a_run_gives_the_exit_code_and_cycles_or_a_fault() {
    let group = busy_transaction().group(Selector::InputLock(0)).unwrap();
    assert_eq!(group.run(&elf(&[addi(17, 0, 93), ECALL], &[]), LIMIT), Ok(Exit { code: 0, cycles: 507 }));
    assert_eq!(group.run(&elf(&[0x6f], &[]), LIMIT), Err(Fault::CycleLimit(LIMIT)));
    assert!(matches!(group.run(&elf(&[0], &[]), LIMIT), Err(Fault::Vm(_))));
    assert!(matches!(group.run(b"not an ELF", LIMIT), Err(Fault::Vm(_))));

    let program = elf(&[addi(2, 2, -48), addi(2, 2, 48), addi(10, 0, -1), addi(17, 0, 93), ECALL], &[]);
    let trace = group.trace(&program, LIMIT).unwrap();
    assert_eq!((trace.exit.code, trace.first_sp, trace.lowest_sp), (-1, 0x3f_fff0, 0x3f_ffc0));
    assert_eq!(group.run(&program, LIMIT), Ok(trace.exit));
}

#[test]
fn code_runs_on_vm_2_whatever_the_hash_type() {
    let lock = script("old", "").as_builder().hash_type(ScriptHashType::Data).build();
    let group = Builder::new().input(Cell::new(&lock)).build().group(Selector::InputLock(0)).unwrap();
    let version = elf(&[addi(17, 0, 2041), ECALL, addi(17, 0, 93), ECALL], &[]);
    assert_eq!((group.vm_version(), group.run(&version, LIMIT).unwrap().code), (Some(0), 2));
}

#[test]
fn a_group_is_chosen_or_the_choices_are_listed() {
    let transaction = busy_transaction();
    let select = |selector: Option<&str>, kind, code: &str| {
        let group = transaction.select(selector.map(|text| text.parse().unwrap()), kind, code.as_bytes());
        group.map_or_else(|error| error.to_string(), |group| group.selector().to_string())
    };
    assert_eq!(select(None, Some(Kind::Type), "new"), "input.1.type");
    assert_eq!(select(None, None, "token"), "input.1.type");
    assert_eq!(select(Some("input.2.lock"), Some(Kind::Lock), "new"), "input.1.lock");
    assert!(select(None, Some(Kind::Lock), "lock").ends_with("choose from `input.0.lock`, `input.1.lock`"));
    assert_eq!(
        select(Some("output.0.type"), Some(Kind::Type), ""),
        "the transaction has no script at `output.0.type`; choose from `input.1.type`"
    );
    assert_eq!(
        select(Some("input.0.lock"), Some(Kind::Type), ""),
        "the program is a type script, and `input.0.lock` is not"
    );
    assert!("output.0.lock".parse::<Selector>().is_err());
}

fn parse(text: &str) -> Result<String, String> {
    let mut read =
        |path: &str| if path == "code" { Ok(b"token".into()) } else { Err(std::io::Error::other("gone")) };
    Transaction::parse(text, &mut read).map(|parsed| parsed.to_json()).map_err(|error| error.to_string())
}

#[test]
fn forms_stand_for_files_and_type_ids() {
    let json = busy_transaction().to_json();
    let hash = hex::encode(ckb_hash::blake2b_256("token"));
    let template = json.replace(&hex::encode("token"), "{{ data code }}").replace(&hash, "{{hash code}}");
    assert!(template.contains("{{ data") && template.contains("{{hash"));
    assert_eq!(parse(&template), Ok(json.clone()));

    let typed = json.replacen(r#""type": null"#, r#""type": "{{ def_type id }}""#, 1);
    let typed = parse(&typed.replace(&hex::encode("witness"), "{{ ref_type id }}")).unwrap();
    let group =
        Transaction::parse(&typed, &mut |_| Ok(vec![])).unwrap().group(Selector::InputType(0)).unwrap();
    assert_eq!(group.load(Item::Witness, 1, 1), group.load(Item::ScriptHash, 0, 0));
}

#[test]
fn a_malformed_transaction_names_its_fault() {
    let json = busy_transaction().to_json();
    let cases = [
        (json[..200].into(), "EOF while parsing"),
        (json.replacen("\"since\"", "\"sinse\"", 1), "unknown field `sinse`"),
        (json.replacen("0x9", "0x8", 1), "`tx.inputs[1]` has no equal in `mock_info.inputs`"),
        (
            json.replace("\"outputs_data\": [", "\"outputs_data\": [\"0x\","),
            "2 `outputs` and 3 `outputs_data`",
        ),
        (json.replacen("0x9", "0x{{ data lost }}", 1), "cannot read `lost`, which it names: gone"),
        (json.replacen("0x9", "0x{{ size code }}", 1), "`{{ size code }}\",` is not one of"),
    ];
    for (text, cause) in cases {
        let message = parse(&text).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn the_yaml_of_ckb_cli_is_the_same_transaction() {
    let json = busy_transaction().to_json();
    let yaml = serde_norway::to_string(&serde_json::from_str::<serde_json::Value>(&json).unwrap()).unwrap();
    for text in [yaml.clone(), format!("\u{feff}---\n{yaml}").replace('\n', "\r\n")] {
        assert_eq!(parse(&text), Ok(json.clone()));
    }
}
