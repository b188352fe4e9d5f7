//! An ELF and its contract file, from assembly and IR.

use cellc_checker::{Report, Rule, check, data_hash};
use serde_json::{Value, json};

use crate::assembler::{Assembled, assemble};

/// Assembly that exits with the code in `a0` from `exit`, and with 0 if control falls into it.
pub const EXIT: &str = "li a0, 0; exit: li a7, 93; ecall";
pub const HEADER_BYTES: usize = 120;

/// One readable and executable segment at address 0, entered at the label `main`.
pub fn elf(assembly: &str) -> Vec<u8> {
    link(&assemble(assembly))
}

fn link(code: &Assembled) -> Vec<u8> {
    let length = code.bytes.len() as u64;
    let header =
        [0x0001_0102_464c_457f, 0, 0x1_00f3_0002, code.labels["main"] as u64, 64, 0, 0x0038_0040 << 32, 1];
    let segment = [5 << 32 | 1, HEADER_BYTES as u64, 0, 0, length, length, 1];
    header.into_iter().chain(segment).flat_map(u64::to_le_bytes).chain(code.bytes.iter().copied()).collect()
}

pub struct Program {
    code: Assembled,
    pub elf: Vec<u8>,
    pub contract: Value,
}

impl Program {
    pub fn new(assembly: &str) -> Self {
        let code = assemble(assembly);
        let contract = json!({
            "format": 1, "compiler": "by hand", "source_hash": data_hash(b""), "script": "lock",
            "options": { "level": "default", "no_opt": [] },
            "exit_codes": [{ "code": 5, "message": "too large", "sites": [{ "file": "a.cell", "line": 3 }] }],
            "types": {}, "constants": [], "functions": [],
        });
        Self { elf: link(&code), code, contract }
    }

    /// Adds the function at the label `name`. `{label}` in its IR stands for that label's address.
    pub fn function(mut self, name: &str, parameters: &[&str], result: &str, ir: &str) -> Self {
        let line = |line: &str| match line.trim().split_once('{') {
            Some((before, label)) => {
                format!("{before}{:#x}:", self.code.labels[label.trim_end_matches("}:")])
            }
            None => line.trim().to_owned(),
        };
        let body: Vec<_> = ir.split([';', '\n']).map(line).filter(|line| !line.is_empty()).collect();
        let parameter =
            |(position, ty)| json!({ "name": format!("p{position}"), "type": ty, "passing": "words" });
        let function = json!({
            "name": name, "address": self.code.labels[name],
            "parameters": parameters.iter().enumerate().map(parameter).collect::<Vec<_>>(),
            "result": { "type": result, "passing": "words" },
            "steps": ["register-values"], "objects": [], "conversions": [], "body": body,
        });
        self.contract["functions"].as_array_mut().unwrap().push(function);
        self
    }

    pub fn main(self, ir: &str) -> Self {
        self.function("main", &[], "!", ir)
    }

    /// Gives the latest function an object.
    pub fn object(mut self, ty: &str, offset: i64) -> Self {
        let function = self.contract["functions"].as_array_mut().unwrap().last_mut().unwrap();
        let objects = function["objects"].as_array_mut().unwrap();
        objects.push(
            json!({ "name": format!("s{}", objects.len()), "owner": "x", "type": ty, "offset": offset }),
        );
        self
    }

    pub fn with(mut self, pointer: &str, value: Value) -> Self {
        *self.contract.pointer_mut(pointer).unwrap() = value;
        self
    }

    /// The contract file, with the ELF's present hash.
    pub fn text(&self) -> String {
        let mut contract = self.contract.clone();
        contract["data_hash"] = data_hash(&self.elf).into();
        contract.to_string()
    }

    pub fn check(&self) -> Report {
        check(&self.elf, &self.text())
    }
}

/// A program whose subject is the function `f`, of `words` words to one word.
pub fn leaf(words: usize, assembly: &str, ir: &str) -> Program {
    Program::new(&format!("f: {assembly}; main: {EXIT}"))
        .function("f", &vec!["u64"; words], "u64", ir)
        .main("b0:; exit 0")
}

#[track_caller]
pub fn passes(report: Report) -> Report {
    assert!(report.passed() && report.findings.is_empty(), "{report}");
    report
}

#[track_caller]
pub fn refuses(report: Report, rule: Rule, because: &str) -> Report {
    let right = matches!(&report.findings[..], [only] if only.rule == rule && only.message.contains(because));
    assert!(right && !report.passed() && report.proved.is_empty(), "wanted [{rule}] {because}\n{report}");
    report
}
