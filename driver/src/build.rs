//! From the typed IR to an ELF and a contract file that the checker has passed.

use cellc_checker::{ExitCode, Report, Rule, ScriptKind};
use cellc_dsl::tree;
use cellc_ir::{FuncId, Opt, OptLevel, Options, Program};
use cellc_riscv_emit::abi::Convention;
use cellc_riscv_emit::contract::Contract;
use cellc_riscv_emit::{Output, Repair};
use cranelift_entity::SecondaryMap;
use serde::Serialize;

use crate::{Error, Script, on_large_stack};

pub struct Artifact {
    pub elf: Vec<u8>,
    /// The text of the contract file.
    pub contract: String,
    /// What the checker found. It has passed.
    pub report: Report,
    pub peak_stack_bytes: u64,
    pub listings: Listings,
}

/// The compiler's work, for people to read.
pub struct Listings {
    machine: Program,
    conventions: SecondaryMap<FuncId, Convention>,
    output: Output,
}

impl Listings {
    pub fn machine_ir(&self) -> &Program {
        &self.machine
    }

    /// What was added to the code only for the sake of its proof.
    pub fn repairs(&self) -> impl Iterator<Item = &Repair> {
        self.output.repairs.iter()
    }

    pub fn assembly(&self) -> String {
        self.output.assembly().to_string()
    }

    pub fn frames(&self) -> String {
        self.output.frames(&self.machine.types, &self.conventions).to_string()
    }
}

impl std::fmt::Debug for Listings {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.assembly())
    }
}

#[derive(Serialize)]
struct ContractFile<'a> {
    compiler: &'a str,
    source_hash: &'a str,
    options: ContractOptions,
    exit_codes: Vec<ExitCode>,
    #[serde(flatten)]
    code: &'a Contract,
}

#[derive(Serialize)]
struct ContractOptions {
    level: String,
    no_opt: Vec<&'static str>,
}

impl Script {
    pub fn build(&self, options: &Options) -> Result<Artifact, Error> {
        self.build_observed(options, &mut |_| {})
    }

    /// Also shows the IR to `observe`, between the optimiser and the back end.
    pub fn build_observed(
        &self,
        options: &Options,
        observe: &mut (dyn FnMut(&Program) + Send),
    ) -> Result<Artifact, Error> {
        on_large_stack(|| {
            let mut listings = self.generate(options, observe)?;
            // Where even repairs leave a proof open, plainer code has one. The file still names the
            // options that were asked for, as those are what rebuilds it.
            let mut plainer = options.clone();
            plainer.no_opt.extend([Opt::ValueNumbering, Opt::JumpThreading, Opt::CopyElision]);
            for options in [&plainer, &Options { level: OptLevel::O0, ..options.clone() }] {
                if !listings.output.is_proved {
                    listings = self.generate(options, observe)?;
                }
            }
            self.check(listings, options)
        })?
    }

    fn generate(&self, options: &Options, observe: &mut dyn FnMut(&Program)) -> Result<Listings, Error> {
        let mut program = self.ir.clone();
        cellc_ir::optimise(&mut program, options).map_err(|error| self.overgrown(&error))?;
        observe(&program);
        let conventions = cellc_riscv_emit::lower(&mut program, options);
        let script = match self.tree.kind {
            tree::ScriptKind::Lock => ScriptKind::Lock,
            tree::ScriptKind::Type => ScriptKind::Type,
        };
        let output = cellc_riscv_emit::generate(&mut program, &conventions, options, script);
        let output = output.map_err(|error| self.too_large(&error, &program))?;
        Ok(Listings { machine: program, conventions, output })
    }

    fn check(&self, listings: Listings, options: &Options) -> Result<Artifact, Error> {
        let (elf, contract) = (listings.output.elf.clone(), self.contract_file(&listings, options));
        let report = cellc_checker::check(&elf, &contract);
        match report.peak_stack_bytes {
            Some(peak_stack_bytes) if report.passed() => {
                Ok(Artifact { elf, contract, report, peak_stack_bytes, listings })
            }
            Some(peak) if report.findings.iter().all(|finding| finding.rule == Rule::StackOverflow) => Err(
                self.stack_overflow(peak, &report.deepest_chain, listings.output.contract.arena.is_some()),
            ),
            _ if report.findings.iter().all(|finding| finding.rule == Rule::Budget) => {
                Err(self.uncheckable(&report.findings[0]))
            }
            _ => {
                let findings: String = report.findings.iter().map(|finding| format!("\n{finding}")).collect();
                let message = format!("the checker refuses the compiled code{findings}");
                Err(Error::Internal { message, listings: Some(Box::new(listings)) })
            }
        }
    }

    fn contract_file(&self, listings: &Listings, options: &Options) -> String {
        let file = ContractFile {
            compiler: env!("CARGO_PKG_VERSION"),
            source_hash: &self.source_hash,
            options: ContractOptions {
                level: options.level.to_string(),
                no_opt: options.no_opt.iter().map(Into::into).collect(),
            },
            exit_codes: self.exit_codes(&listings.machine),
            code: &listings.output.contract,
        };
        serde_json::to_string_pretty(&file).expect("a contract file has a JSON form") + "\n"
    }
}
