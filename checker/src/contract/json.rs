//! The keys of the contract file.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::budget::Budget;
use crate::finding::{Checked, Rule};
use crate::report::{Conversion, ExitCode, Options, Passing, ScriptKind, Step};

const FORMAT: u64 = 1;

/// The steps that keeping a string costs, for each of its two quotes.
const QUOTE_COST: usize = 6;

pub fn read(text: &[u8], budget: &Budget) -> Checked<File> {
    budget.spend(QUOTE_COST * text.iter().filter(|&&byte| byte == b'"').count())?;
    let malformed = |error| Rule::Format.broken(format!("the contract file is malformed: {error}"));
    let file = serde_json::from_slice::<File>(text);
    // Another format may have other keys, so its number is the better thing to complain of.
    let format = match &file {
        Ok(file) => file.format,
        Err(_) => serde_json::from_slice::<Version>(text).map_err(malformed)?.format,
    };
    if format != FORMAT {
        return Rule::Format
            .refuse(format!("the contract file has format {format}; this checker reads {FORMAT}"));
    }
    file.map_err(malformed)
}

#[derive(Deserialize)]
#[serde(expecting = "a JSON object")]
struct Version {
    format: u64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    format: u64,
    pub compiler: String,
    pub data_hash: String,
    pub source_hash: String,
    pub script: ScriptKind,
    pub options: Options,
    pub exit_codes: Vec<ExitCode>,
    pub types: BTreeMap<String, Definition>,
    pub constants: Vec<Constant>,
    pub arena: Option<Arena>,
    pub functions: Vec<Function>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arena {
    pub address: u32,
    pub bytes: u32,
}

/// Not a tagged enum, for which serde would first keep whatever the file has here.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    pub kind: String,
    pub word: Option<bool>,
    pub fields: Option<Vec<Field>>,
    pub variants: Option<Vec<Variant>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variant {
    pub name: String,
    pub number: u32,
    pub fields: Vec<Field>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Constant {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: String,
    pub address: u64,
    pub bytes: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Function {
    pub name: String,
    pub address: u64,
    pub parameters: Vec<Parameter>,
    pub result: Returned,
    pub steps: Vec<Step>,
    pub objects: Vec<Object>,
    pub conversions: Vec<Conversion>,
    pub body: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parameter {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: String,
    pub passing: Passing,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Returned {
    #[serde(rename = "type")]
    pub ty: String,
    pub passing: Passing,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Object {
    pub name: String,
    pub owner: String,
    #[serde(rename = "type")]
    pub ty: String,
    pub offset: i64,
}
