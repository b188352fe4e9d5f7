//! Reading and writing the files that commands name.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use cellc_checker::{Report, ScriptKind};
use cellc_driver::{Script, SourceFile};
use cellc_runner::{Group, Kind, SelectError, Selector, Transaction};

use crate::reply::{Fallible, misuse};

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> String {
    format!("cannot read `{}`: {cause}", path.display())
}

pub fn read(path: &Path) -> Fallible<Vec<u8>> {
    fs::read(path).map_err(|cause| misuse(unreadable(path, cause)))
}

pub fn read_at_most(path: &Path, limit: u64) -> Fallible<Vec<u8>> {
    let mut bytes = vec![];
    let read = File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(|cause| misuse(unreadable(path, cause)))
}

pub fn read_text(path: &Path) -> Result<String, String> {
    String::from_utf8(fs::read(path).map_err(|cause| unreadable(path, cause))?).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        unreadable(path, format!("line {} is not UTF-8", valid.split(|&byte| byte == b'\n').count()))
    })
}

pub fn contract_path(elf: &Path) -> PathBuf {
    elf.with_added_extension("json")
}

/// The script in `path`, and all the files that were read for it.
pub fn analyse(path: &Path) -> Fallible<(Script, Vec<PathBuf>)> {
    let mut used = vec![];
    let mut load = |path: PathBuf| {
        let file = SourceFile { name: path.display().to_string(), text: read_text(&path)? };
        used.push(path);
        Ok(file)
    };
    let source = load(path.into()).map_err(misuse)?;
    let script =
        cellc_driver::analyse(&source, &mut |module| load(path.with_file_name(format!("{module}.cell"))))?;
    Ok((script, used))
}

/// The group of the transaction in `path` that a program stands in for.
pub fn read_group(path: &Path, selector: Option<Selector>, report: &Report, elf: &[u8]) -> Fallible<Group> {
    let unusable = |cause: String| misuse(format!("cannot use `{}`: {cause}", path.display()));
    let text = read_text(path).map_err(misuse)?;
    let transaction = Transaction::parse(&text, &mut |name| fs::read(folder(path).join(name)));
    let kind = report.claims.as_ref().map(|claims| match claims.script {
        ScriptKind::Lock => Kind::Lock,
        ScriptKind::Type => Kind::Type,
    });
    let group = transaction.map_err(|cause| unusable(cause.to_string()))?.select(selector, kind, elf);
    group.map_err(|cause| match cause {
        SelectError::Ambiguous(_) => unusable(format!("{cause} with --script")),
        _ => unusable(cause.to_string()),
    })
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

/// Replaces no file until all have been written in full, and never one of the `sources`.
pub fn write_together(outputs: &[(&Path, &[u8])], sources: &[PathBuf]) -> Fallible<()> {
    let unwritable =
        |path: &Path, cause: io::Error| misuse(format!("cannot write `{}`: {cause}", path.display()));
    let mut written = vec![];
    for &(path, bytes) in outputs {
        written.push((path, stage(path, bytes, sources).map_err(|cause| unwritable(path, cause))?));
    }
    written
        .into_iter()
        .try_for_each(|(path, staged)| staged.persist(path).map_err(|e| unwritable(path, e.error)))
}

fn stage(path: &Path, bytes: &[u8], sources: &[PathBuf]) -> io::Result<tempfile::TempPath> {
    if let Ok(existing) = path.canonicalize() {
        if sources.iter().any(|source| source.canonicalize().is_ok_and(|source| source == existing)) {
            return Err(io::Error::other("it is a source of the program"));
        }
        if !existing.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
    }
    let mut file = tempfile::Builder::new().make_in(folder(path), |name| File::create_new(name))?;
    file.write_all(bytes)?;
    Ok(file.into_temp_path())
}
