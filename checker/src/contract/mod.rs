//! The contract file, read and found consistent in itself. `docs/contract-file.md` gives its format.
//!
//! Nothing here looks at the ELF. Later passes may rely on what reading establishes: every index is
//! in range, every type has a size, the IR is in SSA form, and each function's first block, calls
//! and returns have the words that the signatures give.

pub mod abi;
mod dominance;
pub mod ir;
mod json;
pub mod linear;
mod parse;
pub mod proof;
mod ssa;
pub mod types;

use std::ops::Range;

use foldhash::HashSet;

use crate::budget::Budget;
use crate::finding::{Checked, Rule};
use crate::report::{Claims, Conversion, Step};
use abi::Signature;
use ir::Body;
use types::{Table, Type, Types};

pub struct Contract {
    pub claims: Claims,
    pub types: Table,
    pub constants: Vec<Constant>,
    /// The addresses of the one static region, which is writable and starts as zeros. It may be empty.
    pub arena: Range<u64>,
    /// Callees first, the entry last. Never empty.
    pub functions: Vec<Function>,
}

pub struct Constant {
    pub ty: Type,
    pub address: u64,
    pub bytes: Vec<u8>,
}

pub struct Function {
    pub name: String,
    pub address: u64,
    pub signature: Signature,
    pub steps: Vec<Step>,
    /// The bytes of each object, as offsets from `sp` on entry. None is above 0.
    pub objects: Vec<Range<i64>>,
    pub object_types: Vec<Type>,
    /// Each with its two types.
    pub conversions: Vec<(Conversion, [Type; 2])>,
    pub body: Body,
}

impl Contract {
    pub fn read(text: &[u8], data_hash: &str, budget: &Budget) -> Checked<Self> {
        let file = json::read(text, budget)?;
        if file.data_hash != data_hash {
            return Rule::DataHash.refuse(format!(
                "the contract file is for the ELF with data hash {}, but this one has {data_hash}",
                file.data_hash
            ));
        }
        let mut types = Types::new(&file.types, budget)?;
        let constants = file.constants.into_iter().enumerate();
        let constants: Vec<_> = constants
            .map(|(position, constant)| read_constant(position, constant, &mut types))
            .collect::<Checked<_>>()?;

        let mut functions = Vec::new();
        let mut names = HashSet::default();
        for function in file.functions {
            let name = function.name.clone();
            let function = read_function(function, &mut types, constants.len(), &functions, budget);
            functions.push(function.map_err(|finding| finding.in_function(&name))?);
            if let Some(name) = names.replace(name) {
                return Rule::Format.refuse(format!("two functions are named `{name}`"));
            }
        }
        let Some(entry) = functions.last() else {
            return Rule::Format.refuse("the contract file has no function");
        };
        if !entry.signature.arguments.is_empty() {
            return Err(Rule::Abi
                .broken("the entry takes arguments, but nothing passes any")
                .in_function(&entry.name));
        }

        let arena = file.arena.map_or(0..0, |json::Arena { address, bytes }| {
            u64::from(address)..u64::from(address) + u64::from(bytes)
        });
        let types = types.table;
        let json::File { compiler, source_hash, script, options, exit_codes, .. } = file;
        Ok(Self {
            claims: Claims { compiler, source_hash, script, options, exit_codes },
            types,
            constants,
            arena,
            functions,
        })
    }
}

fn require_name(found: &str, prefix: char, position: usize) -> Checked<()> {
    if found != format!("{prefix}{position}") {
        return Rule::Format
            .refuse(format!("`{found}` should be named `{prefix}{position}`, after its position"));
    }
    Ok(())
}

fn stored_width(types: &mut Types, ty: &str, holder: &str) -> Checked<(Type, u64)> {
    let parsed = types.parse(ty)?;
    types.width(parsed).map(|width| (parsed, width)).ok_or_else(|| {
        Rule::Type.broken(format!("`{holder}` has the view type `{ty}`, which is never in memory"))
    })
}

fn read_constant(position: usize, constant: json::Constant, types: &mut Types) -> Checked<Constant> {
    let json::Constant { name, ty, address, bytes } = constant;
    require_name(&name, 'c', position)?;
    let bytes = hex::decode(bytes.strip_prefix("0x").unwrap_or(&bytes))
        .map_err(|error| Rule::Format.broken(format!("the bytes of `{name}` are not hex: {error}")))?;
    let (parsed, width) = stored_width(types, &ty, &name)?;
    if bytes.len() as u64 != width {
        Rule::Constant
            .breach(format!("`{name}` has {} bytes, but its type `{ty}` has {width}", bytes.len()))?;
    }
    Ok(Constant { ty: parsed, address, bytes })
}

fn read_function(
    function: json::Function,
    types: &mut Types,
    constants: usize,
    callees: &[Function],
    budget: &Budget,
) -> Checked<Function> {
    let signature = Signature::derive(&function, types, budget)?;
    let (objects, object_types) = read_objects(&function, types)?;
    let mut conversions = Vec::new();
    for conversion in function.conversions {
        let ends = [types.parse(&conversion.from)?, types.parse(&conversion.to)?];
        conversions.push((conversion, ends));
    }
    let scope = parse::Scope { objects: objects.len(), constants, callees: callees.len() };
    let mut body = parse::body(function.body, scope, budget)?;
    ssa::check(&mut body, budget)?;
    abi::check_words(&body, &signature, callees)?;
    Ok(Function {
        name: function.name,
        address: function.address,
        signature,
        steps: function.steps,
        objects,
        object_types,
        conversions,
        body,
    })
}

fn read_objects(function: &json::Function, types: &mut Types) -> Checked<(Vec<Range<i64>>, Vec<Type>)> {
    let (mut objects, mut object_types) = (Vec::new(), Vec::new());
    for (position, object) in function.objects.iter().enumerate() {
        require_name(&object.name, 's', position)?;
        let (ty, width) = stored_width(types, &object.ty, &object.name)?;
        object_types.push(ty);
        match object.offset.checked_add_unsigned(width) {
            Some(end @ ..=0) => objects.push(object.offset..end),
            _ => {
                let json::Object { name, owner, .. } = object;
                return Rule::Object.refuse(format!("`{name}`, for `{owner}`, reaches above the frame"));
            }
        }
    }
    if !function.steps.contains(&Step::SharedStorage) {
        let mut order: Vec<_> = (0..objects.len()).filter(|&object| !objects[object].is_empty()).collect();
        order.sort_by_key(|&object| objects[object].start);
        if let Some(pair) = order.windows(2).find(|pair| objects[pair[0]].end > objects[pair[1]].start) {
            Rule::Object
                .breach(format!("`s{}` and `s{}` overlap without `shared-storage`", pair[0], pair[1]))?;
        }
    }
    Ok((objects, object_types))
}
