//! The `{{ … }}` forms of ckb-debugger's transaction files.

use std::io;

use ckb_chain_spec::consensus::TYPE_ID_CODE_HASH;
use ckb_hash::blake2b_256;
use ckb_types::core::ScriptHashType;
use ckb_types::packed::Script;
use ckb_types::prelude::*;

use crate::TransactionError;

pub fn expand(
    text: &str,
    read: &mut dyn FnMut(&str) -> io::Result<Vec<u8>>,
) -> Result<String, TransactionError> {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("{{") {
        let unknown = || TransactionError::Form(after.lines().next().unwrap_or_default().into());
        let (form, after) = after.split_once("}}").ok_or_else(unknown)?;
        let (verb, name) = form.trim().split_once(' ').ok_or_else(unknown)?;
        let mut file = || read(name).map_err(|cause| TransactionError::File { path: name.into(), cause });
        expanded.push_str(before);
        rest = after;
        match verb {
            "data" => expanded += &hex::encode(file()?),
            "hash" => expanded += &hex::encode(blake2b_256(file()?)),
            "ref_type" => expanded += &hex::encode(type_id(name).calc_script_hash().as_slice()),
            // This one stands for an object, with or without quotes around it.
            "def_type" => {
                expanded.truncate(expanded.trim_end_matches('"').len());
                rest = rest.trim_start_matches('"');
                let args = format!("0x{}", hex::encode(name));
                expanded +=
                    &serde_json::json!({ "code_hash": TYPE_ID_CODE_HASH, "hash_type": "type", "args": args })
                        .to_string();
            }
            _ => return Err(unknown()),
        }
    }
    Ok(expanded + rest)
}

fn type_id(name: &str) -> Script {
    Script::new_builder()
        .code_hash(TYPE_ID_CODE_HASH)
        .hash_type(ScriptHashType::Type)
        .args(name.as_bytes())
        .build()
}
