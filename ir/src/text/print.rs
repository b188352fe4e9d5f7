//! Writing a program as text.

use std::fmt::{Display, Formatter, Result, from_fn};

use cranelift_entity::EntitySet;

use super::cursor::path_length;
use super::{ACCESSES, access_suffix};
use crate::{
    Edge, Field, Function, Inline, Input, Inst, Level, Op, Operand, Program, Scalar, Site, Terminator, Type,
    TypeId, Types, Value,
};

fn commas<T: Display>(items: impl IntoIterator<Item = T> + Clone) -> impl Display {
    from_fn(move |f| {
        let mut items = items.clone().into_iter().enumerate();
        items.try_for_each(|(position, item)| write!(f, "{}{item}", if position > 0 { ", " } else { "" }))
    })
}

fn name(name: &str) -> impl Display {
    from_fn(move |f| match path_length(name) {
        length if length > 0 && length == name.len() => f.write_str(name),
        _ => write!(f, "\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\"")),
    })
}

fn offset(bytes: i32) -> impl Display {
    from_fn(move |f| if bytes == 0 { Ok(()) } else { write!(f, "{bytes:+}") })
}

fn end_line(f: &mut Formatter, site: Site) -> Result {
    if f.alternate() && site != Site::CALLER { writeln!(f, " at {}", site.0) } else { writeln!(f) }
}

impl Display for Level {
    fn fmt(&self, f: &mut Formatter) -> Result {
        f.write_str(match self {
            Self::Typed => "typed",
            Self::Words => "words",
            Self::Machine => "machine",
        })
    }
}

impl Display for Scalar {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match *self {
            Self::WORD => f.write_str("word"),
            Self::Int(int) => int.fmt(f),
            Self::Bool => f.write_str("bool"),
            Self::Pointer => f.write_str("ptr"),
        }
    }
}

impl Display for Input {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match *self {
            Self::Value(scalar) => scalar.fmt(f),
            Self::Pointer { access, size } => {
                ACCESSES
                    .iter()
                    .filter(|entry| entry.1 == access)
                    .try_for_each(|entry| f.write_str(entry.0))?;
                size.map_or(Ok(()), |size| write!(f, " {size}"))
            }
        }
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match *self {
            Self::Value(value) => write!(f, "{value}"),
            Self::Slot(slot, bytes) => write!(f, "{slot}{}", offset(bytes)),
            Self::Arena(bytes) => write!(f, "arena{}", offset(bytes)),
            Self::Data(data, bytes) => write!(f, "{data}{}", offset(bytes)),
            Self::Word(word) if (word as i64).unsigned_abs() < 1 << 16 => write!(f, "{}", word as i64),
            Self::Word(word) => write!(f, "{word:#x}"),
        }
    }
}

impl Display for Edge {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{}", self.to)?;
        if self.args.is_empty() { Ok(()) } else { write!(f, "({})", commas(&self.args)) }
    }
}

impl Display for Terminator {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Jump(edge) => write!(f, "jump {edge}"),
            Self::Branch(test, edges) => {
                write!(f, "branch {} {}, {}", test.relation, commas(test.args), commas(edges))
            }
            Self::Return(values) if values.is_empty() => f.write_str("return"),
            Self::Return(values) => write!(f, "return {}", commas(values)),
            Self::Exit(code) => write!(f, "exit {code}"),
            Self::Unreachable => f.write_str("unreachable"),
        }
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter) -> Result {
        writeln!(f, "level {}", self.level)?;
        let used = self.used_types();
        let declarations = self.types.iter().filter(|&(id, _)| used.contains(id));
        let declarations: String = declarations.filter_map(|(_, ty)| self.declaration(ty)).collect();
        if !declarations.is_empty() {
            write!(f, "\n{declarations}")?;
        }
        if !self.data.is_empty() {
            writeln!(f)?;
        }
        for (id, data) in &self.data {
            writeln!(f, "{id}: {} = 0x{}", self.types.name(data.ty), hex::encode(&data.bytes))?;
        }
        self.functions.values().try_for_each(|function| {
            writeln!(f)?;
            self.display_function(function).fmt(f)
        })
    }
}

impl Program {
    /// One function, as it stands in the program's text.
    pub fn display_function(&self, function: &Function) -> impl Display {
        from_fn(move |f| {
            self.write_head(f, function)?;
            for (id, block) in &function.blocks {
                write!(f, "{id}")?;
                if !block.params.is_empty() {
                    write!(f, "({})", definitions(function, &block.params))?;
                }
                writeln!(f, "{}:", if block.unroll { " unroll" } else { "" })?;
                for inst in &block.insts {
                    write!(f, "  {}", self.display_inst(function, inst))?;
                    end_line(f, inst.site)?;
                }
                write!(f, "  {}", block.end)?;
                end_line(f, block.site)?;
            }
            writeln!(f, "}}")
        })
    }

    /// One instruction's line.
    pub fn display_inst(&self, function: &Function, inst: &Inst) -> impl Display {
        from_fn(move |f| {
            if !inst.results.is_empty() {
                write!(f, "{} = ", definitions(function, &inst.results))?;
            }
            let args = commas(&inst.args);
            let of =
                |ty| if ty == Types::U8 { String::new() } else { format!(" as {}", self.types.name(ty)) };
            match inst.op {
                Op::Binary(op) => write!(f, "{op} {args}"),
                Op::Unary(op) => write!(f, "{op} {args}"),
                Op::Compare(relation) => write!(f, "{relation} {args}"),
                Op::AddCarry => write!(f, "add_carry {args}"),
                Op::SubBorrow => write!(f, "sub_borrow {args}"),
                Op::MulWide => write!(f, "mul_wide {args}"),
                Op::Offset => write!(f, "offset {args}"),
                Op::Load { ty, offset } => write_access(f, "load", ty, offset, &inst.args),
                Op::Store { ty, offset } => write_access(f, "store", ty, offset, &inst.args),
                Op::Check { relation, code } => write!(f, "check {relation} {args} else {code}"),
                Op::Call(id) => match self.functions.get(id) {
                    Some(callee) => write!(f, "call {}({args})", name(&callee.name)),
                    None => write!(f, "call {id}({args})"),
                },
                Op::Arith(op, int) => write!(f, "{op}.{int} {args}"),
                Op::Cast(int) => write!(f, "cast.{int} {args}"),
                Op::Join(int) => write!(f, "join.{int} {args}"),
                Op::Convert { from, to } => {
                    write!(f, "convert {args} from {} to {}", self.types.name(from), self.types.name(to))
                }
                Op::Copy { ty } => write!(f, "copy {args}{}", of(ty)),
                Op::Zero => write!(f, "zero {args}"),
                Op::Equal { ty } => write!(f, "equal {args}{}", of(ty)),
                Op::CellExists => write!(f, "cell_exists {args}"),
                Op::Read { item, capacity } => write!(f, "read {item}[{capacity}] {args}"),
                Op::Launch(kind) => write!(f, "{kind} {args}"),
                Op::Syscall(number) => write!(f, "syscall {number}({args})"),
                Op::Get(variable) => write!(f, "get {variable}"),
                Op::Set(variable) => write!(f, "set {variable}, {args}"),
            }
        })
    }

    fn typed_name(&self, own: &str, ty: TypeId) -> String {
        format!("{}: {}", name(own), self.types.name(ty))
    }

    fn write_head(&self, f: &mut Formatter, function: &Function) -> Result {
        let (types, signature) = (&self.types, &function.signature);
        match function.inline {
            Inline::ByCost => {}
            Inline::Always => writeln!(f, "#[inline(always)]")?,
            Inline::Cold => writeln!(f, "#[cold]")?,
            Inline::Never => writeln!(f, "#[inline(never)]")?,
        }
        let parameters = signature.parameters.iter().map(|p| self.typed_name(&p.name, p.ty));
        write!(f, "fn {}({})", name(&function.name), commas(parameters))?;
        if signature.result != Types::UNIT {
            write!(f, " -> {}", types.name(signature.result))?;
        }
        writeln!(f, " {{")?;
        if function.inputs != signature.inputs(types) {
            writeln!(f, "{}", format!("  inputs {}", commas(&function.inputs)).trim_end())?;
        }
        if function.outputs != signature.outputs(types) {
            writeln!(f, "{}", format!("  outputs {}", commas(&function.outputs)).trim_end())?;
        }
        for conversion in &function.conversions {
            writeln!(f, "  converts {} to {}", types.name(conversion.from), types.name(conversion.to))?;
        }
        function.slots.iter().try_for_each(|(id, slot)| {
            write!(f, "  {id}: {}", types.name(slot.ty))?;
            if slot.owner.is_empty() { writeln!(f) } else { writeln!(f, " for {}", name(&slot.owner)) }
        })
    }

    fn declaration(&self, ty: &Type) -> Option<String> {
        let braces = |items: Vec<String>| match items.is_empty() {
            true => String::new(),
            false => format!(" {{ {} }}", items.join(", ")),
        };
        let list = |fields: &[Field]| braces(fields.iter().map(|f| self.typed_name(&f.name, f.ty)).collect());
        match ty {
            Type::Struct { name, fields, word } => {
                Some(format!("{}struct {name}{}\n", if *word { "word " } else { "" }, list(fields)))
            }
            Type::Enum { name, variants } => {
                let variants =
                    variants.iter().map(|v| format!("{} = {}{}", v.name, v.number, list(&v.fields)));
                Some(format!("enum {name}{}\n", braces(variants.collect())))
            }
            _ => None,
        }
    }

    /// The types that the program names, directly or through others.
    pub fn used_types(&self) -> EntitySet<TypeId> {
        let mut work: Vec<_> = self.data.values().map(|data| data.ty).collect();
        for function in self.functions.values() {
            work.extend(function.signature.parameters.iter().map(|parameter| parameter.ty));
            work.push(function.signature.result);
            work.extend(function.slots.values().map(|slot| slot.ty));
            work.extend(function.conversions.iter().flat_map(|conversion| [conversion.from, conversion.to]));
            for inst in function.insts() {
                match inst.op {
                    Op::Convert { from, to } => work.extend([from, to]),
                    Op::Copy { ty } | Op::Equal { ty } => work.push(ty),
                    _ => {}
                }
            }
        }
        let mut used = EntitySet::new();
        while let Some(ty) = work.pop() {
            if used.insert(ty) {
                work.extend(self.types[ty].children());
            }
        }
        used
    }
}

fn definitions(function: &Function, values: &[Value]) -> impl Display {
    commas(values.iter().map(|&value| match function.values.get(value) {
        Some(&Scalar::WORD) | None => value.to_string(),
        Some(ty) => format!("{value}: {ty}"),
    }))
}

/// A fixed address takes the access's offset into its own.
fn write_access(f: &mut Formatter, verb: &str, ty: Scalar, bytes: i32, args: &[Operand]) -> Result {
    let args = args.iter().enumerate().map(|(position, &arg)| match (position, arg.plus(bytes.into())) {
        (0, Some(address)) => address.to_string(),
        (0, None) => format!("{arg}{}", offset(bytes)),
        _ => arg.to_string(),
    });
    write!(f, "{verb}{} {}", access_suffix(ty), commas(args))
}
