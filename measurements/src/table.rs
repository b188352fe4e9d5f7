//! A measurement for people to read.

use std::collections::BTreeSet;
use std::fmt;

use crate::{Figures, Measurement};

/// A number, or why there is none.
type Entry = Result<u64, String>;

impl fmt::Display for Measurement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sides = [&self.before, &self.after];
        let flags =
            sides.map(|side| Err(if side.flags.is_empty() { "default".into() } else { side.flags.clone() }));
        let mut rows: Vec<(String, [Entry; 2])> = vec![
            (String::new(), flags),
            ("ELF bytes".into(), sides.map(|side| Ok(side.elf_bytes))),
            ("peak stack bytes".into(), sides.map(|side| Ok(side.peak_stack_bytes))),
            ("static bytes".into(), sides.map(|side| Ok(side.static_bytes))),
        ];
        for name in sides.iter().flat_map(|side| side.frames.keys()).collect::<BTreeSet<_>>() {
            let frame = |side: &Figures| side.frames.get(name).copied().flatten().ok_or("inlined".into());
            rows.push((format!("frame of {name}"), sides.map(frame)));
        }
        let mut seen = BTreeSet::new();
        let vectors = self.after.vectors.iter().chain(&self.before.vectors);
        for name in vectors.map(|vector| &vector.name).filter(|name| seen.insert(*name)) {
            rows.push((format!("cycles of {name}"), sides.map(|side| cycles(side, name))));
        }

        // A saved file is untrusted, and must not drive the terminal.
        let text = |text: &str| text.replace(char::is_control, "\u{fffd}");
        let entry = |entry: &Entry| entry.as_ref().map_or_else(|why| text(why), u64::to_string);
        let rows: Vec<_> = rows
            .iter()
            .map(|(name, pair)| [text(name), entry(&pair[0]), entry(&pair[1]), change(pair)])
            .collect();
        let [a, b, c, d] =
            [0, 1, 2, 3].map(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
        rows.iter().try_for_each(|[name, before, after, change]| {
            writeln!(f, "{}", format!("{name:a$}  {before:>b$}  {after:>c$}  {change:>d$}").trim_end())
        })
    }
}

fn cycles(side: &Figures, name: &str) -> Entry {
    let vector = side.vectors.iter().find(|vector| vector.name == name).ok_or("not run")?;
    vector.cycles.ok_or(format!("rejected ({})", vector.exit_code))
}

fn change(pair: &[Entry; 2]) -> String {
    match *pair {
        [Ok(before @ 1..), Ok(after)] if before != after => {
            format!("{:+.1}%", (after as f64 / before as f64 - 1.0) * 100.0)
        }
        _ => String::new(),
    }
}
