//! The commands and their options.

use std::path::PathBuf;

use cellc_driver::{Opt, OptLevel, Options};
use cellc_runner::{BLOCK_CYCLES, Selector};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};
use strum::IntoEnumIterator;

/// Compiles Cell scripts to small, checked programs for CKB-VM.
#[derive(Parser)]
#[command(
    name = "cellc",
    version,
    after_help = "The status is 0 on success, 1 on a refusal, and 2 on misuse or an unreadable file."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Print one JSON document on standard output, on failure too
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Compile a script to an ELF and its contract file, once the checker has passed them
    Compile(Compile),
    /// Check an ELF against the contract file beside it
    Check(Check),
    /// Run a script on one group of a mock transaction
    Run(Run),
    /// Compare the size, stack and cycles of two builds of a script
    Measure(Measure),
}

#[derive(Args)]
pub struct Compile {
    /// The script's source
    #[arg(value_name = "F.cell")]
    pub source: PathBuf,
    /// Where the ELF goes; the contract file gets `.json` added [default: beside the source]
    #[arg(short, long, value_name = "F.elf")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub optimisation: Optimisation,
    /// Also print a listing
    #[arg(long, value_name = "WHAT")]
    pub emit: Option<Emit>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Emit {
    /// The typed IR, then the one that the checker sees
    Ir,
    /// The machine code
    Asm,
    /// Each function's frame, and where its arguments travel
    Frames,
}

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true, about = None)]
pub struct Optimisation {
    /// -O0 does not optimise and -Os gives the fewest bytes [default: the fewest cycles]
    #[arg(short = 'O', value_name = "LEVEL", value_parser =
        PossibleValuesParser::new(["0", "s"]).try_map(|level| format!("O{level}").parse::<OptLevel>()))]
    level: Option<OptLevel>,
    /// Switch one optimisation off
    #[arg(long, value_name = "NAME", value_parser =
        PossibleValuesParser::new(Opt::iter().map(<&str>::from)).try_map(|name| name.parse::<Opt>()))]
    no_opt: Vec<Opt>,
}

impl Optimisation {
    pub fn options(&self) -> Options {
        Options { level: self.level.unwrap_or_default(), no_opt: self.no_opt.iter().copied().collect() }
    }
}

#[derive(Args)]
pub struct Check {
    /// The program
    #[arg(value_name = "F.elf")]
    pub elf: PathBuf,
    /// Also build this source with the contract file's options, and compare
    #[arg(long, value_name = "F.cell", conflicts_with = "structure_only")]
    pub source: Option<PathBuf>,
    /// Check only what the ELF alone can show
    #[arg(long)]
    pub structure_only: bool,
}

#[derive(Args)]
pub struct Run {
    /// A source to compile first, or a compiled program
    #[arg(value_name = "F.cell|F.elf")]
    pub program: PathBuf,
    /// A mock transaction, in ckb-debugger's JSON or ckb-cli's YAML
    #[arg(long, value_name = "TX.json")]
    pub tx: PathBuf,
    /// The script to stand in for: input.N.lock, input.N.type or output.N.type [default: the only one that fits]
    #[arg(long)]
    pub script: Option<Selector>,
    /// Stop the script after this many cycles
    #[arg(long, value_name = "N", default_value_t = BLOCK_CYCLES)]
    pub max_cycles: u64,
    #[command(flatten)]
    pub optimisation: Optimisation,
}

#[derive(Args)]
pub struct Measure {
    /// The script's source
    #[arg(value_name = "F.cell")]
    pub source: PathBuf,
    /// A mock transaction to count cycles on; give any number
    #[arg(long, value_name = "TX.json")]
    pub tx: Vec<PathBuf>,
    /// The script to stand in for: input.N.lock, input.N.type or output.N.type [default: the only one that fits]
    #[arg(long)]
    pub script: Option<Selector>,
    /// The first build: flags as for `compile`, or a saved measurement, whose second build is taken
    #[arg(long, value_name = "FLAGS|SAVED.json", default_value = "-O0", allow_hyphen_values = true, value_parser = baseline)]
    pub before: Baseline,
    /// The second build's flags [default: none]
    #[arg(long, value_name = "FLAGS", default_value = "", hide_default_value = true, allow_hyphen_values = true, value_parser = flags)]
    pub after: Options,
}

#[derive(Clone)]
pub enum Baseline {
    Build(Options),
    Saved(PathBuf),
}

fn flags(text: &str) -> Result<Options, String> {
    let parsed = Optimisation::try_parse_from(text.split_whitespace());
    parsed.map(|flags| flags.options()).map_err(|error| {
        let message = error.to_string();
        message.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default().to_owned()
    })
}

fn baseline(text: &str) -> Result<Baseline, String> {
    if text.trim_start().chars().next().is_none_or(|first| first == '-') {
        flags(text).map(Baseline::Build)
    } else {
        Ok(Baseline::Saved(text.into()))
    }
}
