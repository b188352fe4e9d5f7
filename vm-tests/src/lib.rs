//! Runs one source in every way that there is, and requires one exit code from all of them.
//!
//! The reference interpreter gives the answer. It is held against the IR interpreter before and after
//! optimisation and at the machine level, and against the VM, under each of the [`settings`]. So a
//! disagreement names the first stage that went wrong.

mod annotated;
mod expected;
pub mod random;

use std::collections::HashSet;

pub use annotated::{AnnotatedRun, annotated_runs};
use cellc_driver::{Artifact, Opt, OptLevel, Options, Script, SourceFile};
use cellc_ir::Program;
use cellc_runner::Group;
pub use expected::{ACCEPTED, Expected};

const MAX_STEPS: u64 = 200_000_000;
pub const MAX_CYCLES: u64 = 70_000_000;

/// Each level, and each step of the ABI switched off.
pub fn settings() -> Vec<Options> {
    let without = |level, step| Options { level, no_opt: [step].into() };
    let levels =
        [OptLevel::O0, OptLevel::Default, OptLevel::Os].map(|level| Options { level, ..Options::default() });
    let steps = Opt::ABI_STEPS.map(|step| without(OptLevel::Default, step));
    levels.into_iter().chain(steps).chain([without(OptLevel::O0, Opt::ParameterBorrowing)]).collect()
}

/// A source, compiled under every setting.
pub struct Subject {
    pub script: Script,
    pub builds: Vec<Build>,
}

pub struct Build {
    pub options: Options,
    pub artifact: Artifact,
    pub optimised: Program,
}

impl Subject {
    pub fn new(name: &str, text: &str) -> Result<Self, String> {
        Self::under(settings(), name, text)
    }

    pub fn under(settings: Vec<Options>, name: &str, text: &str) -> Result<Self, String> {
        let source = SourceFile { name: name.into(), text: text.into() };
        let script = cellc_driver::analyse(&source, &mut |_| Err("a test has one file".into()));
        let script = script.map_err(|error| error.to_string())?;
        verify("the typed IR", &script.ir)?;
        let build = |options: Options| {
            let flags = options.to_string();
            Build::new(&script, options).map_err(|error| format!("[{flags}] {error}"))
        };
        Ok(Self { builds: settings.into_iter().map(build).collect::<Result<_, _>>()?, script })
    }

    /// `options` are one of the [`settings`].
    pub fn build(&self, options: &Options) -> &Build {
        self.builds.iter().find(|build| build.options == *options).expect("it is one of the settings")
    }

    /// The exit code that all agree on.
    pub fn run(&self, group: &Group) -> Result<u8, String> {
        let outcome = self.script.interpret(group, MAX_STEPS).map_err(|error| error.to_string())?;
        let code =
            outcome.exit_code().ok_or_else(|| format!("the reference interpreter stops: {outcome:?}"))?;
        interpret("the typed IR", &self.script.ir, group, code)?;
        // Many settings come to the same code.
        let mut seen = HashSet::new();
        for build in self.builds.iter().filter(|build| seen.insert(&build.artifact.elf)) {
            build.run(group, code).map_err(|error| format!("[{}] {error}", build.options))?;
        }
        Ok(code)
    }

    pub fn expect(&self, group: &Group, expected: impl Into<Expected>) -> Result<(), String> {
        let (expected, code) = (expected.into(), self.run(group)?);
        if expected.matches(code, &self.script) {
            Ok(())
        } else {
            Err(format!("expected {expected:?}, but all give {code} ({:?})", self.script.message(code)))
        }
    }
}

impl Build {
    fn new(script: &Script, options: Options) -> Result<Self, String> {
        let mut optimised = None;
        let built = script.build_observed(&options, &mut |program| optimised = Some(program.clone()));
        // Malformed IR is the likelier cause of whatever fails after it.
        optimised.iter().try_for_each(|program| verify("the optimised IR", program))?;
        let artifact = built.map_err(|error| error.to_string())?;
        let optimised = optimised.ok_or("the optimised IR was not shown")?;
        verify("the machine IR", artifact.listings.machine_ir())?;
        if let Some(function) =
            artifact.report.functions.iter().find(|function| function.frame_bytes % 16 != 0)
        {
            return Err(format!("the frame of `{}` is not a multiple of 16 bytes", function.name));
        }
        Ok(Self { options, artifact, optimised })
    }

    fn run(&self, group: &Group, code: u8) -> Result<(), String> {
        let Artifact { elf, listings, report, peak_stack_bytes, .. } = &self.artifact;
        interpret("the optimised IR", &self.optimised, group, code)?;
        interpret("the machine IR", listings.machine_ir(), group, code)?;
        let exit = group.run(elf, MAX_CYCLES).map_err(|fault| format!("the VM faults: {fault}"))?;
        agree("the VM", exit.code as u8, code)?;
        let trace =
            group.trace(elf, MAX_CYCLES).map_err(|fault| format!("the stepping VM faults: {fault}"))?;
        let depth = trace.first_sp - trace.lowest_sp;
        let mut listed = report.claims.iter().flat_map(|claims| &claims.exit_codes);
        if trace.exit != exit {
            Err(format!("the VM's two cores differ: {exit:?} and {:?}", trace.exit))
        } else if depth > *peak_stack_bytes {
            Err(format!("the stack grows to {depth} bytes, past the checker's peak of {peak_stack_bytes}"))
        } else if code != 0 && !listed.any(|claim| claim.code == exit.code) {
            Err(format!("the contract file does not list exit code {code}"))
        } else {
            Ok(())
        }
    }
}

fn verify(stage: &str, program: &Program) -> Result<(), String> {
    cellc_ir::verify(program).map_err(|error| format!("{stage} is malformed: {error}"))
}

fn interpret(stage: &str, program: &Program, group: &Group, code: u8) -> Result<(), String> {
    let own = cellc_ir::interpret::run(program, group, MAX_STEPS);
    agree(stage, own.map_err(|fault| format!("{stage} faults: {fault}"))?, code)
}

fn agree(stage: &str, own: u8, code: u8) -> Result<(), String> {
    if own == code {
        Ok(())
    } else {
        Err(format!("{stage} gives {own}, and the reference interpreter {code}"))
    }
}
