//! Mutants of the contract file alone. The names and messages, which nothing can check, stay as they are.

use fastrand::Rng;
use serde_json::Value;

use super::Mutant;
use super::subject::Subject;

const CHECKED_KEYS: [&str; 4] = ["types", "constants", "arena", "functions"];

/// Words that may stand for each other.
const FAMILIES: [&str; 9] = [
    "add sub mul mulh mulhu div divu rem remu and or xor min max minu maxu shl shr sar rotl rotr rotr32 offset",
    "clz ctz popcount bswap sext8 sext16 sext32",
    "eq ne ltu geu lt ge",
    "add_carry sub_borrow",
    "load8 load16 load32 load64 load8s load16s load32s",
    "store8 store16 store32 store64",
    "ra t0 t1 t2 a0 a1 a2 a3 a4 a5 a6 a7",
    "words pointer pointer-length",
    "size filled",
];

pub fn mutant(subject: &Subject, random: &mut Rng) -> Option<Mutant> {
    let mut contract = subject.contract.clone();
    let change =
        if random.bool() { in_a_body(&mut contract, random) } else { in_a_key(&mut contract, random) }?;
    Some(Mutant { elf: subject.elf.clone(), contract, change })
}

fn in_a_body(contract: &mut Value, random: &mut Rng) -> Option<String> {
    let functions = contract["functions"].as_array_mut()?;
    let count = functions.len();
    let function = &mut functions[random.usize(..count)];
    let (name, objects) = (function["name"].to_string(), function["objects"].clone());
    let body = function["body"].as_array_mut()?;
    let at = random.usize(..body.len());
    let line = body[at].as_str()?.to_owned();
    let what = match random.u8(..10) {
        0 => {
            body.remove(at);
            "removed".to_owned()
        }
        1 => {
            body.insert(at, line.as_str().into());
            "repeated".to_owned()
        }
        2 if at > 0 => {
            body.swap(at - 1, at);
            "moved up".to_owned()
        }
        way => {
            let others: Vec<_> = body.iter().flat_map(|line| words(line.as_str().unwrap())).collect();
            let changed = match way {
                3 => through_another_object(&line, objects.as_array()?, random),
                _ => with_another_word(&line, &others, random),
            }?;
            body[at] = changed.as_str().into();
            format!("made `{}`", changed.trim())
        }
    };
    Some(format!("`{}` of {name} {what}", line.trim()))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// `text` with `new` for `old`, which is a part of it.
fn spliced(text: &str, old: &str, new: &str) -> String {
    let start = old.as_ptr().addr() - text.as_ptr().addr();
    format!("{}{new}{}", &text[..start], &text[start + old.len()..])
}

fn with_another_word(text: &str, others: &[&str], random: &mut Rng) -> Option<String> {
    let old = random.choice(words(text).collect::<Vec<_>>())?;
    let number = old.strip_prefix("0x").map_or_else(|| old.parse(), |digits| u64::from_str_radix(digits, 16));
    let is_named = |word: &str| word[1..].parse::<u32>().is_ok() && word.starts_with(char::is_alphabetic);
    let new = if let Ok(number) = number {
        nearby(number, random).to_string()
    } else if let Some(new) = relative(old, random) {
        new.to_owned()
    } else if is_named(old) && random.u8(..4) == 0 {
        format!("{}{}", &old[..1], random.u8(..8))
    } else {
        let alike = others.iter().filter(|other| is_named(old) && is_named(other) && other[..1] == old[..1]);
        random.choice(alike.collect::<Vec<_>>())?.to_string()
    };
    Some(spliced(text, old, &new))
}

fn relative(word: &str, random: &mut Rng) -> Option<&'static str> {
    let family = FAMILIES.iter().find(|family| family.split(' ').any(|member| member == word))?;
    random.choice(family.split(' ').collect::<Vec<_>>())
}

pub fn nearby(number: u64, random: &mut Rng) -> u64 {
    match random.u8(..8) {
        0 => 0,
        1 => number.wrapping_mul(2),
        2 => number ^ 1 << random.u8(..24),
        _ => number.wrapping_add_signed([-32, -16, -8, -4, -2, -1, 1, 2, 4, 8, 16, 32][random.usize(..12)]),
    }
}

/// The same address, measured from another object. The code still agrees.
fn through_another_object(line: &str, objects: &[Value], random: &mut Rng) -> Option<String> {
    let operands = line.split([' ', ',', '(', ')']).filter_map(|operand| {
        let (name, offset) = operand.split_once('+').unwrap_or((operand, "0"));
        let object = objects.iter().find(|object| object["name"] == name)?;
        Some((operand, object["offset"].as_i64()? + offset.parse::<i64>().ok()?))
    });
    let ((old, address), other) = (random.choice(operands.collect::<Vec<_>>())?, random.choice(objects)?);
    Some(spliced(line, old, &format!("{}{:+}", other["name"].as_str()?, address - other["offset"].as_i64()?)))
}

/// The path and the key of each value below `value`.
fn places<'v>(value: &'v Value, path: String, key: &'v str, found: &mut Vec<(String, &'v str, &'v Value)>) {
    match value {
        _ if ["body", "owner"].contains(&key) || key == "name" && !path.starts_with("/types") => return,
        Value::Object(map) => {
            map.iter().for_each(|(key, inner)| places(inner, format!("{path}/{key}"), key, found))
        }
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(at, inner)| places(inner, format!("{path}/{at}"), key, found))
        }
        _ => {}
    }
    found.extend((!value.is_object()).then_some((path, key, value)));
}

fn in_a_key(contract: &mut Value, random: &mut Rng) -> Option<String> {
    let mut all = Vec::new();
    CHECKED_KEYS.iter().for_each(|key| places(&contract[key], format!("/{key}"), key, &mut all));
    let (path, key, old) = random.choice(&all)?.clone();
    let new = match old {
        Value::Bool(old) => (!old).into(),
        Value::Number(old) => (nearby(old.as_i64()? as u64, random) as i64).into(),
        Value::Array(items) if !items.is_empty() && key != "functions" => {
            let mut items = items.clone();
            let item = items.remove(random.usize(..items.len()));
            items.extend(random.bool().then_some(item));
            items.into()
        }
        Value::String(digits) if key == "bytes" && digits.len() > 2 => {
            let at = random.usize(2..digits.len());
            spliced(digits, &digits[at..=at], &random.digit(16).to_string()).into()
        }
        Value::String(old) => match random.u8(..4) {
            _ if let Some(new) = relative(old, random) => new.into(),
            0 if old.contains("&mut ") => old.replacen("&mut ", "&", 1).into(),
            0 if old.contains('&') => old.replacen('&', "&mut ", 1).into(),
            1 => with_another_word(old, &["u8", "u16", "u32", "u64", "u128", "u256"], random)?.into(),
            _ => {
                let key = if ["from", "to"].contains(&key) { "type" } else { key };
                let alike = all.iter().filter(|other| other.1 == key && other.2.is_string());
                random.choice(alike.collect::<Vec<_>>())?.2.clone()
            }
        },
        _ => return None,
    };
    let change = format!("{path} made {:.200}", new.to_string());
    *contract.pointer_mut(&path)? = new;
    Some(change)
}
