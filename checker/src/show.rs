//! A report, for people.

use std::fmt::{Display, Formatter, Result};

use crate::finding::Printable;
use crate::report::{Claims, Conversion, FunctionReport, Level, Passing, Report, ValueReport, Verdict};

fn joined<T: ToString>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let headline = match (self.verdict, self.level) {
            (Verdict::Passed, Level::Equivalence) => "Passed: the code does what the contract file's IR says",
            (Verdict::Passed, Level::Structure) => "Passed: the structure only",
            (Verdict::Refused, _) => "Refused: nothing is proved",
        };
        writeln!(f, "{headline}")?;
        self.write_figures(f)?;
        if !self.passed() {
            return self.findings.iter().try_for_each(|finding| writeln!(f, "\n{finding}"));
        }
        let unverified =
            |note| if self.claims.is_some() && self.source_matches.is_none() { note } else { "" };
        writeln!(f, "\nFunctions{}", unverified(" (names unverified)"))?;
        self.functions.iter().try_for_each(|function| writeln!(f, "  {function}"))?;
        writeln!(f, "\nExit codes{}", unverified(" (messages unverified)"))?;
        self.write_exit_codes(f)?;
        if let Some(claims) = &self.claims {
            let note =
                if self.source_matches.is_some() { "it builds to these two files" } else { "unverified" };
            writeln!(f, "\nSource ({note})\n{claims}")?;
        }
        for (title, statements) in [("Proved", &self.proved), ("Not proved", &self.not_proved)] {
            writeln!(f, "\n{title}\n  - {}", statements.join("\n  - "))?;
        }
        Ok(())
    }
}

impl Report {
    fn write_figures(&self, f: &mut Formatter<'_>) -> Result {
        let chain =
            self.deepest_chain.iter().map(|link| format!("{} ({})", Printable(&link.name), link.frame_bytes));
        let version = self.least_vm_version.zip(self.hash_type);
        let figures = [
            ("data hash", Some(self.data_hash.clone())),
            ("size", (!self.data_hash.is_empty()).then(|| format!("{} bytes", self.elf_bytes))),
            ("statics", self.static_bytes.map(|bytes| format!("{bytes} bytes"))),
            (
                "peak stack",
                self.peak_stack_bytes.map(|bytes| format!("{bytes} bytes: {}", joined(chain, " -> "))),
            ),
            (
                "VM version",
                version.map(|(version, hash_type)| format!("{version} (hash_type {hash_type}) or later")),
            ),
            ("syscalls", Some(joined(self.syscalls.iter().map(|syscall| syscall.name), ", "))),
            ("nominal", Some(joined(self.nominal_types.iter().map(|name| Printable(name)), ", "))),
        ];
        for (title, figure) in figures {
            figure
                .filter(|text| !text.is_empty())
                .map_or(Ok(()), |text| writeln!(f, "  {title:<12}{text}"))?;
        }
        Ok(())
    }

    fn write_exit_codes(&self, f: &mut Formatter<'_>) -> Result {
        for &code in &self.exit_codes {
            let mut claims = self.claims.iter().flat_map(|claims| &claims.exit_codes);
            let meaning = match claims.find(|claim| claim.code == code) {
                _ if code == 0 => "success".to_owned(),
                None => String::new(),
                Some(claim) if claim.sites.is_empty() => claim.message.clone(),
                Some(claim) => {
                    let sites = claim.sites.iter().take(3).map(|site| format!("{}:{}", site.file, site.line));
                    let more = if claim.sites.len() > 3 { ", …" } else { "" };
                    format!("{} ({}{more})", claim.message, joined(sites, ", "))
                }
            };
            writeln!(f, "{}", format!("  {code:>4}  {}", Printable(&meaning)).trim_end())?;
        }
        if self.computed_exit_code {
            writeln!(f, "  a code that is computed as the program runs")?;
        }
        Ok(())
    }
}

impl Display for Claims {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let Self { compiler, source_hash, script, options, .. } = self;
        write!(
            f,
            "  a {script} script, compiled by cellc {} at the level {}",
            Printable(compiler),
            options.level
        )?;
        if !options.no_opt.is_empty() {
            write!(f, ", without {}", Printable(&options.no_opt.join(", ")))?;
        }
        write!(f, "\n  source hash {}", Printable(source_hash))
    }
}

impl Display for FunctionReport {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{}", Printable(&self.name))?;
        if let Some(abi) = &self.abi {
            let parameters =
                abi.parameters.iter().map(|value| format!("{}: {value}", Printable(&value.name)));
            write!(f, "({}) -> {}", joined(parameters, ", "), abi.result)?;
        }
        write!(f, "\n    at {:#x}, frame of {} bytes, ", self.address, self.frame_bytes)?;
        match (self.returns, self.clobbers.as_slice()) {
            (false, _) => write!(f, "never returns"),
            (true, []) => write!(f, "changes no register"),
            (true, clobbers) => write!(f, "changes {}", clobbers.join(" ")),
        }?;
        if let Some(abi) = self.abi.as_ref().filter(|abi| self.returns && !abi.steps.is_empty()) {
            write!(f, "\n    steps: {}", joined(&abi.steps, " "))?;
        }
        for Conversion { from, to } in &self.conversions {
            write!(f, "\n    converts {} to {}", Printable(from), Printable(to))?;
        }
        Ok(())
    }
}

impl Display for ValueReport {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{}", Printable(&self.ty))?;
        match self.passing {
            _ if self.places.is_empty() => Ok(()),
            Passing::Words => write!(f, " in {}", self.places.join(" ")),
            passing => write!(f, " by {passing} in {}", self.places.join(" ")),
        }
    }
}
