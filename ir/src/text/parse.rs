//! Reading declarations: the level, types, data and the heads of functions.

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

use super::ParseError;
use super::body::Body;
use super::cursor::{BRACES, Cursor, PARENTHESES, Parsed};
use crate::{
    Data, Field, FuncId, Function, Inline, IntType, Level, Parameter, Program, Signature, Type, TypeId,
    Types, Variant,
};

/// How deeply a written type may nest.
const DEEPEST_TYPE: usize = 256;

/// Reads a program without [verifying](crate::verify()) it. The level is typed unless it says otherwise.
pub fn parse(text: &str) -> Result<Program, ParseError> {
    let program = Program {
        level: Level::Typed,
        types: Types::default(),
        functions: PrimaryMap::new(),
        data: PrimaryMap::new(),
    };
    let mut parser = Parser {
        program,
        nominal: FxHashMap::default(),
        functions: FxHashMap::default(),
        inline: Inline::ByCost,
    };
    let mut body = None;
    for (line, text) in (1..).zip(text.lines()) {
        parser.line(&mut Cursor::new(text), &mut body).map_err(|message| ParseError { line, message })?;
    }
    let message = match body {
        Some(_) => "the last function has no closing `}`",
        None if parser.program.functions.is_empty() => "a program needs a function",
        None => return Ok(parser.program),
    };
    Err(ParseError { line: text.lines().count(), message: message.into() })
}

pub struct Parser {
    pub program: Program,
    nominal: FxHashMap<String, TypeId>,
    pub functions: FxHashMap<String, FuncId>,
    /// The mark for the next function.
    inline: Inline,
}

impl Parser {
    fn line(&mut self, line: &mut Cursor, open: &mut Option<Body>) -> Parsed<()> {
        if line.is_done() {
            return Ok(());
        }
        if let Some(body) = open.take_if(|_| line.eat("}")) {
            let function = body.finish()?;
            self.functions.insert(function.name.clone(), self.program.functions.push(function));
        } else if let Some(body) = open {
            body.line(self, line)?;
        } else if line.eat("fn") {
            *open = Some(Body::new(self.function_head(line)?));
        } else {
            self.declaration(line)?;
        }
        if line.is_done() { Ok(()) } else { line.expected("the end of the line") }
    }

    fn declaration(&mut self, line: &mut Cursor) -> Parsed<()> {
        if line.eat("level") {
            self.program.level = line.word("`typed`, `words` or `machine`", |word| {
                [Level::Typed, Level::Words, Level::Machine]
                    .into_iter()
                    .find(|level| level.to_string() == word)
            })?;
        } else if line.eat("#[inline(always)]") {
            self.inline = Inline::Always;
        } else if line.eat("#[inline(never)]") {
            self.inline = Inline::Never;
        } else if line.eat("#[cold]") {
            self.inline = Inline::Cold;
        } else if line.eat("enum") {
            let name = line.name()?;
            let variants = line.list(BRACES, |line| {
                let name = line.name()?;
                line.expect("=")?;
                Ok(Variant { name, number: line.parse("the variant's number")?, fields: self.fields(line)? })
            })?;
            self.declare(name.clone(), Type::Enum { name, variants })?;
        } else if line.sees("word") || line.sees("struct") {
            let word = line.eat("word");
            line.expect("struct")?;
            let (name, fields) = (line.name()?, self.fields(line)?);
            self.declare(name.clone(), Type::Struct { name, fields, word })?;
        } else if line.eat(&self.program.data.next_key().to_string()) {
            line.expect(":")?;
            let ty = self.ty(line)?;
            line.expect("=")?;
            let bytes =
                line.word("`0x` and bytes in hex", |word| hex::decode(word.strip_prefix("0x")?).ok())?;
            self.program.data.push(Data { ty, bytes });
        } else {
            return line
                .expected(&format!("`level`, `struct`, `enum`, `{}` or `fn`", self.program.data.next_key()));
        }
        Ok(())
    }

    fn declare(&mut self, name: String, ty: Type) -> Parsed<()> {
        match self.nominal.insert(name.clone(), self.program.types.intern(ty)) {
            Some(_) => Err(format!("the type `{name}` is declared twice")),
            None => Ok(()),
        }
    }

    fn named_type(&mut self, line: &mut Cursor) -> Parsed<(String, TypeId)> {
        let name = line.name()?;
        line.expect(":")?;
        Ok((name, self.ty(line)?))
    }

    fn fields(&mut self, line: &mut Cursor) -> Parsed<Vec<Field>> {
        line.list(BRACES, |line| self.named_type(line).map(|(name, ty)| Field { name, ty }))
    }

    fn function_head(&mut self, line: &mut Cursor) -> Parsed<Function> {
        let name = line.name()?;
        let parameters =
            line.list(PARENTHESES, |line| self.named_type(line).map(|(name, ty)| Parameter { name, ty }))?;
        let result = if line.eat("->") { self.ty(line)? } else { Types::UNIT };
        line.expect("{")?;
        let mut function = Function::new(name, Signature { parameters, result }, &self.program.types);
        function.inline = std::mem::take(&mut self.inline);
        Ok(function)
    }

    pub fn ty(&mut self, line: &mut Cursor) -> Parsed<TypeId> {
        self.nested_type(line, 0, None)
    }

    /// `reference` is whether a `&` in front, which the result includes, is mutable.
    fn nested_type(&mut self, line: &mut Cursor, depth: usize, reference: Option<bool>) -> Parsed<TypeId> {
        if depth > DEEPEST_TYPE {
            return Err("a type nests too deeply".into());
        }
        let target = if line.eat("&") {
            let mutable = line.eat("mut");
            self.nested_type(line, depth + 1, Some(mutable))?
        } else if line.eat("[") {
            let element = self.nested_type(line, depth + 1, None)?;
            if let Some(mutable) = reference
                && line.eat("]")
            {
                return Ok(self.program.types.intern(Type::Slice { element, mutable }));
            }
            line.expect(";")?;
            let length = line.parse("a length")?;
            line.expect("]")?;
            self.program.types.intern(Type::Array { element, length })
        } else if line.sees("(") {
            let fields = line.list(PARENTHESES, |line| self.nested_type(line, depth + 1, None))?;
            self.program.types.intern(Type::Tuple(fields))
        } else if line.eat("!") {
            Types::NEVER
        } else {
            self.leaf_type(line)?
        };
        Ok(reference.map_or(target, |mutable| self.program.types.intern(Type::Ref { target, mutable })))
    }

    fn leaf_type(&mut self, line: &mut Cursor) -> Parsed<TypeId> {
        let name = line.name()?;
        match (self.nominal.get(&name), IntType::from_name(&name)) {
            (Some(&ty), _) => Ok(ty),
            (None, Some(int)) => Ok(self.program.types.intern(Type::Int(int))),
            (None, None) if name == "bool" => Ok(Types::BOOL),
            (None, None) => Err(format!("the type `{name}` is not declared")),
        }
    }
}
