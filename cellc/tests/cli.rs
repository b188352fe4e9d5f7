//! The commands, as a person or a tool sees them.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

const EXAMPLES: [&str; 4] = ["wide_sum", "merge", "roll", "sudt"];

/// A folder that starts as a copy of the examples.
struct Folder(TempDir);

struct Output {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples");
        for name in EXAMPLES.iter().flat_map(|name| [format!("{name}.cell"), format!("{name}.tx.json")]) {
            folder.write(&name, fs::read(examples.join(&name)).unwrap());
        }
        folder
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    fn edit(&self, name: &str, old: &str, new: &str) {
        assert!(self.text(name).contains(old), "{name} has no {old}");
        self.write(name, self.text(name).replace(old, new));
    }

    fn snapshot(&self) -> Vec<(std::path::PathBuf, Option<Vec<u8>>)> {
        let paths = fs::read_dir(self.0.path()).unwrap().map(|entry| entry.unwrap().path());
        let mut files: Vec<_> = paths.map(|path| (path.clone(), fs::read(path).ok())).collect();
        files.sort();
        files
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cellc"));
        command.args(line.split_whitespace()).current_dir(self.0.path()).env("NO_COLOR", "1");
        command
    }

    #[track_caller]
    fn run(&self, line: &str, status: i32) -> Output {
        let output = self.command(line).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        let output = Output { status: output.status.code().unwrap(), stdout, stderr };
        assert_eq!(output.status, status, "cellc {line}\n{}{}", output.stdout, output.stderr);
        output
    }

    #[track_caller]
    fn json(&self, line: &str, status: i32) -> Value {
        let output = self.run(&format!("{line} --json"), status);
        assert_eq!(output.stderr, "");
        serde_json::from_str(&output.stdout).unwrap()
    }

    /// Both forms of the command name the cause, and change no file.
    #[track_caller]
    fn fails(&self, line: &str, status: i32, cause: &str) {
        let before = self.snapshot();
        let Output { stdout, stderr, .. } = self.run(line, status);
        assert_has(&(stdout + &stderr), cause);
        assert_has(&self.json(line, status).to_string(), cause);
        assert!(self.snapshot() == before, "cellc {line} changed a file");
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}

#[test]
fn every_example_compiles_checks_and_runs() {
    let folder = Folder::new();
    for name in EXAMPLES {
        let compiled = folder.json(&format!("compile {name}.cell"), 0);
        assert_eq!(compiled["elf_bytes"], folder.read(&format!("{name}.elf")).len());
        let checked = folder.json(&format!("check {name}.elf --source {name}.cell"), 0);
        assert_eq!(checked["verdict"], "passed");
        assert_eq!(checked["data_hash"], compiled["data_hash"]);
        assert_eq!(checked["peak_stack_bytes"], compiled["peak_stack_bytes"]);
        let entry = &checked["functions"][0];
        assert!(entry["name"].is_string() && entry["frame_bytes"].is_u64() && entry["abi"].is_object());
        let ran = folder.json(&format!("run {name}.elf --tx {name}.tx.json"), 0);
        assert_eq!(ran["exit_code"], 0);
        assert_eq!(folder.json(&format!("run {name}.cell --tx {name}.tx.json"), 0), ran);
        let slow = folder.json(&format!("run {name}.cell -O0 --tx {name}.tx.json"), 0);
        assert!(slow["cycles"].as_u64().unwrap() > ran["cycles"].as_u64().unwrap());
    }
}

#[test]
fn compile_says_what_deployment_needs() {
    let folder = Folder::new();
    let summary =
        folder.run("compile roll.cell -Os --no-opt hoisting --no-opt length-elision -o small", 0).stdout;
    let contract: Value = serde_json::from_slice(&folder.read("small.json")).unwrap();
    for part in [contract["data_hash"].as_str().unwrap(), "peak stack", "hash_type   data2"] {
        assert_has(&summary, part);
    }
    assert_has(&summary, &format!("{} bytes", folder.read("small").len()));
    assert_eq!(contract["options"], json!({ "level": "Os", "no_opt": ["length-elision", "hoisting"] }));
    folder.run("check small --source roll.cell", 0);
}

#[test]
fn emit_prints_a_listing() {
    let folder = Folder::new();
    let ir = folder.run("compile wide_sum.cell --emit ir", 0).stdout;
    for part in ["level typed", "add.u128", "level machine", "add_carry"] {
        assert_has(&ir, part);
    }
    assert_has(&folder.run("compile wide_sum.cell --emit asm", 0).stdout, "ecall");
    assert_has(
        folder.json("compile wide_sum.cell -O0 --emit frames", 0)["listing"].as_str().unwrap(),
        "sum_wide",
    );
}

const USES_MODULE: &str =
    "use rules::small;\n\nlock open(args n: u8) {\n    small(n);\n    require n * 4 != 8, \"two\";\n}\n";
const MODULE: &str = "pub fn small(n: u8) {\n    require n < 100, \"large\";\n}\n";

#[test]
fn output_depends_on_the_text_of_the_used_files_alone() {
    let folder = Folder::new();
    let build = |place: &str, save: fn(&str) -> String| {
        folder.write(&format!("{place}/open.cell"), save(USES_MODULE));
        folder.write(&format!("{place}/rules.cell"), save(MODULE));
        folder.run(&format!("compile {place}/open.cell"), 0);
        (folder.read(&format!("{place}/open.elf")), folder.text(&format!("{place}/open.elf.json")))
    };
    let plain = build(".", |text| text.into());
    assert_eq!(build("deep/inside", |text| format!("\u{feff}{}", text.replace('\n', "\r\n"))), plain);
    let contract: Value = serde_json::from_str(&plain.1).unwrap();
    let codes = contract["exit_codes"].as_array().unwrap();
    let sites =
        |message: &str| codes.iter().find(|code| code["message"] == message).map(|code| &code["sites"]);
    assert_eq!(sites("large"), Some(&json!([{ "file": "rules.cell", "line": 2 }])));
    assert_eq!(
        sites("a result does not fit its integer type"),
        Some(&json!([{ "file": "open.cell", "line": 5 }]))
    );
    assert_eq!(sites("the script's args are malformed"), Some(&json!([{ "file": "open.cell", "line": 3 }])));
    assert_eq!(sites("division by zero"), None);

    folder.fails("compile open.cell -o rules.cell", 2, "it is a source");
    folder.edit("rules.cell", "100", "101");
    folder.fails("check open.elf --source open.cell", 1, "is not the source that the contract file names");
}

#[test]
fn a_failed_compile_names_its_cause_and_changes_nothing() {
    let folder = Folder::new();
    folder.run("compile roll.cell", 0);
    folder.write("latin.cell", b"// fine\n// caf\xe9\n");
    folder.write("broken.cell", "lock open( {\n");
    folder.write("lonely.cell", USES_MODULE);
    folder.write("blocked.elf", "earlier");
    folder.write("blocked.elf.json/in-the-way", "");
    folder.fails("compile gone.cell -o roll.elf", 2, "cannot read `gone.cell`");
    folder.fails("compile latin.cell -o roll.elf", 2, "line 2 is not UTF-8");
    folder.fails("compile broken.cell -o roll.elf", 1, "broken.cell:1:12");
    folder.fails("compile lonely.cell -o roll.elf", 1, "rules.cell");
    folder.fails("compile merge.cell -o ./merge.cell", 2, "it is a source");
    folder.fails("compile merge.cell -o blocked.elf", 2, "cannot write `blocked.elf.json`");
    folder.fails("compile merge.cell -o nowhere/merge.elf", 2, "cannot write `nowhere/merge.elf`");
    let diagnostic = &folder.json("compile broken.cell", 1)["diagnostics"][0];
    assert_eq!(diagnostic["location"], json!({ "file": "broken.cell", "line": 1, "column": 12 }));
    assert_has(
        &folder.run("compile broken.cell", 1).stderr,
        &format!("error[{}]", diagnostic["code"].as_str().unwrap()),
    );
}

#[test]
fn a_stack_that_does_not_fit_is_an_error_with_its_chain() {
    let folder = Folder::new();
    let function = |n: u8| {
        let inner = if n < 5 { format!("level{}(n)", n + 1) } else { "1".into() };
        let body = format!("let mut a = [0u8; 900000]; a[n / 3] = 2; a[n] = {inner}; a[n / 2]");
        format!("#[inline(never)]\nfn level{n}(n: u64) -> u8 {{ {body} }}\n")
    };
    let functions: String = (1..=5).map(function).collect();
    folder.write("deep.cell", functions + "lock open(args n: u64) { require level1(n) == 0; }");
    folder.fails("compile deep.cell", 1, "the stack does not fit");
    let message = folder.run("compile deep.cell", 1).stderr;
    for part in ["error[E", "`level1` holds 90", "`level5` holds 90"] {
        assert_has(&message, part);
    }
}

#[test]
fn misuse_is_status_2() {
    let folder = Folder::new();
    folder.fails("compile", 2, "<F.cell>");
    folder.fails("compile roll.cell -O3", 2, "possible values: 0, s");
    folder.fails("compile roll.cell --no-opt checker", 2, "parameter-borrowing");
    folder.fails("run roll.cell --tx roll.tx.json --script output.0.lock", 2, "input.N.lock");
    folder.fails("run roll.elf -O0 --tx roll.tx.json", 2, "are for a .cell file");
    folder.fails("frobnicate", 2, "unrecognized subcommand");
    assert_has(&folder.run("--help", 0).stdout, "compile");
}

#[test]
fn check_trusts_neither_file() {
    let folder = Folder::new();
    folder.run("compile merge.cell", 0);
    let (elf, contract) = (folder.read("merge.elf"), folder.text("merge.elf.json"));
    assert_has(&folder.run("check merge.elf", 0).stdout, "Not proved");
    folder.fails("check gone.elf", 2, "cannot read `gone.elf`");

    folder.write("bare.elf", &elf);
    folder.fails("check bare.elf", 1, "no contract file `bare.elf.json`");
    let bare = folder.json("check bare.elf", 1);
    assert!(bare["verdict"] == "refused" && bare["peak_stack_bytes"].is_u64());
    assert_eq!(folder.json("check bare.elf --structure-only", 0)["verdict"], "passed");

    folder.write("bare.elf.json", &contract[..contract.len() / 2]);
    folder.fails("check bare.elf", 1, "format");
    folder.run("compile roll.cell -o bare.elf", 0);
    folder.write("bare.elf.json", &contract);
    folder.fails("check bare.elf", 1, "data-hash");

    folder.edit("merge.elf.json", "empty token", "all is well");
    folder.fails("check merge.elf --source merge.cell", 1, "another contract file");
    folder.write("merge.elf.json", contract.replace("\"default\"", "\"O0\""));
    folder.fails("check merge.elf --source merge.cell", 1, "another ELF");

    for size in [0, 40, 100, 130] {
        folder.write("cut.elf", &elf[..size]);
        assert_eq!(folder.json("check cut.elf --structure-only", 1)["findings"][0]["rule"], "elf");
        folder.fails("run cut.elf --tx merge.tx.json --script input.0.type", 2, "cannot run `cut.elf`");
    }
}

#[test]
fn only_a_rebuild_verifies_the_claims() {
    let folder = Folder::new();
    folder.run("compile merge.cell", 0);
    let [alone, rebuilt] = ["check merge.elf", "check merge.elf --source merge.cell"];
    assert_has(&folder.run(alone, 0).stdout, "Exit codes (messages unverified)");
    assert_eq!(folder.json(alone, 0)["source_matches"], Value::Null);
    assert!(!folder.run(rebuilt, 0).stdout.contains("unverified"));
    assert_eq!(folder.json(rebuilt, 0)["source_matches"], true);

    // Code and IR that agree, and have no overflow check, under the hash of the source that has one.
    let source_hash =
        |name: &str| folder.json(&format!("check {name}.elf"), 0)["claims"]["source_hash"].to_string();
    folder.write(
        "lax.cell",
        folder.text("merge.cell").replace("a.amount + b.amount", "a.amount.wrapping_add(b.amount)"),
    );
    folder.run("compile lax.cell", 0);
    folder.edit("lax.elf.json", &source_hash("lax"), &source_hash("merge"));
    folder.run("check lax.elf", 0);
    let refused = folder.json("check lax.elf --source merge.cell", 1);
    assert_eq!(refused["findings"][0]["rule"], "source");
    assert!(refused["verdict"] == "refused" && refused["proved"] == json!([]));
    folder.fails("check lax.elf --source merge.cell", 1, "builds to another ELF");

    folder.write("merge.elf.json", b"{\"compiler\": \"\xff\"}");
    assert_eq!(folder.json(alone, 1)["findings"][0]["rule"], "format");
}

#[test]
fn a_rejection_shows_its_message_and_line() {
    let folder = Folder::new();
    folder.run("compile merge.cell", 0);
    folder.edit("merge.tx.json", "0x1e00000000000000", "0x0000000000000000");
    let source = folder.run("run merge.cell --tx merge.tx.json", 1).stdout;
    for part in ["exit code 1 ", "empty token", "merge.cell:6:5", "require a.amount > 0"] {
        assert_has(&source, part);
    }
    let compiled = folder.json("run merge.elf --tx merge.tx.json", 1);
    assert_eq!(compiled["sites"], json!([{ "file": "merge.cell", "line": 6 }]));
    assert_has(&source, &format!("{} cycles", compiled["cycles"]));
    folder.fails("run merge.elf --tx merge.tx.json", 1, "empty token");

    folder.run("compile roll.cell", 0);
    folder.write("merge.elf.json", folder.read("roll.elf.json"));
    let stale = folder.json("run merge.elf --tx merge.tx.json --script input.1.type", 1);
    assert_eq!((&stale["exit_code"], &stale["message"]), (&json!(1), &Value::Null));
    folder.fails(
        "run merge.elf --tx merge.tx.json",
        2,
        "choose from `input.0.lock`, `input.0.type` with --script",
    );
}

#[test]
fn run_explains_a_transaction_that_it_cannot_use() {
    let folder = Folder::new();
    folder.write("cut.json", &folder.read("roll.tx.json")[..300]);
    folder.fails("run roll.cell --tx cut.json", 2, "EOF while parsing");
    folder.fails("run roll.cell --tx gone.json", 2, "cannot read `gone.json`");
    folder.fails("run roll.cell --tx roll.tx.json --script input.3.type", 2, "choose from `input.0.type`");
    folder.fails("run roll.cell --tx wide_sum.tx.json", 2, "runs no type script");
    folder.fails("run roll.cell --tx roll.tx.json --max-cycles 1000", 1, "within 1000 cycles");

    folder.write("other/tx.json", folder.text("roll.tx.json").replace("0x726f6c6c", "0x{{ data code }}"));
    folder.fails("run roll.cell --tx other/tx.json", 2, "cannot read `code`");
    folder.write("other/code", "roll");
    folder.run("run roll.cell --tx other/tx.json", 0);

    folder.edit("roll.tx.json", "data2", "data");
    assert_has(
        &folder.run("run roll.cell --tx roll.tx.json", 0).stderr,
        "selects VM 0, which cannot run this code",
    );
}

#[test]
fn measure_compares_two_builds() {
    let folder = Folder::new();
    folder.write("wrong.json", folder.text("roll.tx.json").replace("cc08", "cc09"));
    let measured = folder.json("measure roll.cell --tx roll.tx.json --tx wrong.json", 0);
    let (before, after) = (&measured["before"], &measured["after"]);
    assert_eq!(after["elf_bytes"], folder.json("compile roll.cell", 0)["elf_bytes"]);
    assert_eq!(before["elf_bytes"], folder.json("compile roll.cell -O0", 0)["elf_bytes"]);
    assert_eq!(after["vectors"][0]["cycles"], folder.json("run roll.cell --tx roll.tx.json", 0)["cycles"]);
    assert_eq!(after["vectors"][1], json!({ "name": "wrong", "exit_code": 116, "cycles": null }));
    assert_eq!(after["frames"]["roll"], Value::Null);
    assert_eq!(after["frames"]["_start"], after["peak_stack_bytes"]);
    assert_has(&folder.run("measure roll.cell --tx wrong.json --after=-Os", 0).stdout, "rejected (116)");

    folder.write("saved.json", measured.to_string());
    assert_eq!(&folder.json("measure roll.cell --before=saved.json", 0)["before"], after);
    folder.fails("measure merge.cell --before=saved.json", 1, "measures another source");
    folder.fails("measure roll.cell --before=roll.tx.json", 2, "not a measurement");
    folder.fails("measure roll.cell --after=-O3", 2, "invalid value");
}

#[test]
fn a_closed_pipe_changes_no_verdict() {
    let folder = Folder::new();
    for (line, status) in [("compile roll.cell --emit ir", 0), ("compile gone.cell", 2), ("--help", 0)] {
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = folder.command(line);
        command.stderr(Stdio::from(closed.try_clone().unwrap())).stdout(closed);
        assert_eq!(command.status().unwrap().code(), Some(status), "{line}");
    }
}
