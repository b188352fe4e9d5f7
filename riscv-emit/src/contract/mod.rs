//! The back end's part of the contract file, as `docs/contract-file.md` describes it.

mod body;

use std::collections::BTreeMap;

use cellc_checker::proving::Draft;
use cellc_checker::{Finding, ScriptKind};
use cellc_ir::{FuncId, Opt, Options, Program, Type, TypeId, Types, arena};
use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use serde::Serialize;

use crate::Code;
use crate::abi::{Convention, Passing};
use crate::constants::Constants;
use crate::machine::Area;

/// To be flattened into the record that has the other keys.
#[derive(Clone, Debug, Serialize)]
pub struct Contract {
    pub format: u32,
    pub data_hash: String,
    pub script: ScriptKind,
    pub types: BTreeMap<String, Definition>,
    pub constants: Vec<Constant>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arena: Option<Arena>,
    pub functions: Vec<Function>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Arena {
    pub address: u32,
    pub bytes: u32,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Definition {
    Struct { word: bool, fields: Vec<Field> },
    Enum { variants: Vec<Variant> },
}

#[derive(Clone, Debug, Serialize)]
pub struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Variant {
    pub name: String,
    pub number: u32,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Constant {
    #[serde(flatten)]
    pub field: Field,
    pub address: u32,
    pub bytes: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Function {
    pub name: String,
    pub address: u32,
    pub parameters: Vec<Parameter>,
    pub result: Returned,
    pub steps: Vec<&'static str>,
    pub objects: Vec<Object>,
    pub conversions: Vec<Conversion>,
    pub body: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Parameter {
    #[serde(flatten)]
    pub field: Field,
    pub passing: Passing,
}

#[derive(Clone, Debug, Serialize)]
pub struct Returned {
    #[serde(rename = "type")]
    pub ty: String,
    pub passing: Passing,
}

#[derive(Clone, Debug, Serialize)]
pub struct Object {
    #[serde(flatten)]
    pub field: Field,
    pub owner: String,
    pub offset: i64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Conversion {
    pub from: String,
    pub to: String,
}

/// Names types, and remembers which it has named.
struct Namer<'a> {
    types: &'a Types,
    named: EntitySet<TypeId>,
    unvisited: Vec<TypeId>,
}

impl Namer<'_> {
    fn name(&mut self, ty: TypeId) -> String {
        self.note(ty);
        self.types.name(ty)
    }

    fn note(&mut self, ty: TypeId) {
        if self.named.insert(ty) {
            self.unvisited.push(ty);
        }
    }

    fn field(&mut self, name: impl ToString, ty: TypeId) -> Field {
        Field { name: name.to_string(), ty: self.name(ty) }
    }

    fn fields(&mut self, fields: &[cellc_ir::Field]) -> Vec<Field> {
        fields.iter().map(|field| self.field(&field.name, field.ty)).collect()
    }

    /// Every struct and enum that the names so far lead to.
    fn definitions(mut self) -> BTreeMap<String, Definition> {
        let mut definitions = BTreeMap::new();
        while let Some(ty) = self.unvisited.pop() {
            match &self.types[ty] {
                Type::Struct { name, fields, word } => {
                    definitions.insert(
                        name.clone(),
                        Definition::Struct { word: *word, fields: self.fields(fields) },
                    );
                }
                Type::Enum { name, variants } => {
                    let variant = |variant: &cellc_ir::Variant| Variant {
                        name: variant.name.clone(),
                        number: variant.number,
                        fields: self.fields(&variant.fields),
                    };
                    definitions.insert(
                        name.clone(),
                        Definition::Enum { variants: variants.iter().map(variant).collect() },
                    );
                }
                other => other.children().into_iter().for_each(|child| self.note(child)),
            }
        }
        definitions
    }
}

impl Contract {
    pub(crate) fn new(
        program: &Program,
        conventions: &SecondaryMap<FuncId, Convention>,
        options: &Options,
        script: ScriptKind,
        code: &Code,
        elf: &[u8],
    ) -> Self {
        let mut namer = Namer { types: &program.types, named: EntitySet::new(), unvisited: vec![] };
        let constants = constants(program, &code.constants, &mut namer);
        let mut data_names = SecondaryMap::new();
        code.constants.data.iter().enumerate().for_each(|(index, &id)| data_names[id] = index);
        let steps: Vec<_> =
            Opt::ABI_STEPS.into_iter().filter(|&step| options.is_on(step)).map(Into::into).collect();
        let mut functions = vec![];
        for (id, compiled) in &code.functions {
            let (function, convention) = (&compiled.function, &conventions[id]);
            let parameters = function.signature.parameters.iter().zip(&convention.parameters);
            let parameters = parameters
                .map(|(p, &passing)| Parameter { field: namer.field(&p.name, p.ty), passing })
                .collect();
            let objects = function.slots.iter().map(|(id, slot)| Object {
                field: namer.field(format_args!("s{}", id.index()), slot.ty),
                owner: slot.owner.clone(),
                offset: compiled.frame.offset_on_entry(Area::Slot(id).into()),
            });
            let objects = objects.collect();
            let conversion =
                |c: &cellc_ir::Conversion| Conversion { from: namer.name(c.from), to: namer.name(c.to) };
            let conversions = function.conversions.iter().map(conversion).collect();
            functions.push(Function {
                name: function.name.clone(),
                address: code.address(id),
                parameters,
                result: Returned { ty: namer.name(function.signature.result), passing: convention.result },
                steps: steps.clone(),
                objects,
                conversions,
                body: body::lines(compiled, &code.assembled, &data_names),
            });
        }
        let data_hash = format!("0x{}", hex::encode(ckb_hash::blake2b_256(elf)));
        let arena = code.uses_arena().then_some(Arena { address: arena::ADDRESS, bytes: arena::BYTES });
        Self { format: 1, data_hash, script, types: namer.definitions(), constants, arena, functions }
    }

    /// The contract as the checker reads it. The keys that the back end does not write bear on no proof.
    pub(crate) fn draft(&self) -> Result<Draft, Finding> {
        const REST: &str =
            r#"{"compiler":"","source_hash":"","options":{"level":"default","no_opt":[]},"exit_codes":[],"#;
        let own = serde_json::to_string(self).expect("a contract has a JSON form");
        Draft::read(&[REST, &own[1..]].concat(), &self.data_hash)
    }
}

/// The program's data, then the numbers that the code loads.
fn constants(program: &Program, image: &Constants, namer: &mut Namer) -> Vec<Constant> {
    let data =
        image.data.iter().map(|&id| (program.data[id].ty, image.address(id), program.data[id].bytes.len()));
    let all = data.chain(image.pooled().map(|address| (Types::U64, address, 8)));
    let constant = |(index, (ty, address, size)): (usize, (TypeId, u32, usize))| Constant {
        field: namer.field(format_args!("c{index}"), ty),
        address,
        bytes: hex::encode(&image.bytes[address as usize..][..size]),
    };
    all.enumerate().map(constant).collect()
}
