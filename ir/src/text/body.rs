//! Reading the lines between a function's braces.

use cranelift_entity::EntitySet;

use super::ACCESSES;
use super::cursor::{Cursor, PARENTHESES, Parsed};
use super::parse::Parser;
use crate::{
    Block, BlockId, Condition, Conversion, DataId, Edge, FuncId, Function, Input, Inst, IntType, Op, Operand,
    Scalar, Site, Slot, SlotId, Terminator, Types, Value, Variable,
};

pub struct Body {
    function: Function,
    /// The block that still lacks its terminator.
    open: Option<BlockId>,
    labelled: EntitySet<BlockId>,
}

/// A value, and its type if that is written.
type Definition = (Value, Option<Scalar>);

impl Body {
    pub fn new(mut function: Function) -> Self {
        function.values.clear();
        function.blocks.clear();
        Self { function, open: None, labelled: EntitySet::new() }
    }

    pub fn finish(self) -> Parsed<Function> {
        self.require_closed()?;
        let edges = self.function.blocks.values().flat_map(|block| block.end.edges());
        match edges.map(|edge| edge.to).chain([Function::ENTRY]).find(|&to| !self.labelled.contains(to)) {
            Some(block) => Err(format!("`{}` has no block {block}", self.function.name)),
            None => Ok(self.function),
        }
    }

    fn require_closed(&self) -> Parsed<()> {
        self.open.map_or(Ok(()), |block| Err(format!("{block} has no terminator")))
    }

    pub fn line(&mut self, parser: &mut Parser, line: &mut Cursor) -> Parsed<()> {
        if let Some(number) = line.try_numbered('b') {
            return self.label(BlockId::from_u32(number), line);
        }
        let Some(block) = self.open else { return self.declaration(parser, line) };
        if let Some(end) = terminator(line)? {
            let block = &mut self.function.blocks[block];
            (block.end, block.site) = (end, site(line)?);
            self.open = None;
            return Ok(());
        }
        let mut results = vec![];
        if line.clone().try_numbered('v').is_some() {
            results = line.separated(definition)?;
            line.expect("=")?;
        }
        let (op, args) = operation(parser, line)?;
        let results = (results.into_iter().enumerate())
            .map(|(position, result)| match (op, position) {
                (Op::Offset, 0) | (Op::Read { .. }, 2) => self.define(result, Scalar::Pointer),
                _ => self.define(result, Scalar::WORD),
            })
            .collect();
        self.function.blocks[block].insts.push(Inst { op, args: args.into(), results, site: site(line)? });
        Ok(())
    }

    fn declaration(&mut self, parser: &mut Parser, line: &mut Cursor) -> Parsed<()> {
        let function = &mut self.function;
        if line.eat("inputs") {
            function.inputs = if line.is_done() { vec![] } else { line.separated(input)? };
        } else if line.eat("outputs") {
            function.outputs = if line.is_done() { vec![] } else { line.separated(Cursor::scalar)? };
        } else if line.eat("converts") {
            function.conversions.push(conversion(parser, line)?);
        } else if line.eat(&function.slots.next_key().to_string()) {
            line.expect(":")?;
            let ty = parser.ty(line)?;
            let owner = if line.eat("for") { line.name()? } else { String::new() };
            function.slots.push(Slot { owner, ty });
        } else {
            return line.expected(&format!("a block, `{}` or `}}`", function.slots.next_key()));
        }
        Ok(())
    }

    fn label(&mut self, block: BlockId, line: &mut Cursor) -> Parsed<()> {
        self.require_closed()?;
        if !self.labelled.insert(block) {
            return Err(format!("{block} is defined twice"));
        }
        let mut params = vec![];
        for param in line.list(PARENTHESES, definition)? {
            let input = self.function.inputs.get(params.len()).filter(|_| block == Function::ENTRY);
            params.push(self.define(param, input.map_or(Scalar::WORD, |input| input.scalar())));
        }
        while !self.function.blocks.is_valid(block) {
            self.function.blocks.push(Block::default());
        }
        self.function.blocks[block] = Block { params, unroll: line.eat("unroll"), ..Block::default() };
        self.open = Some(block);
        line.expect(":")
    }

    fn define(&mut self, (value, ty): Definition, usual: Scalar) -> Value {
        while !self.function.values.is_valid(value) {
            self.function.values.push(Scalar::WORD);
        }
        self.function.values[value] = ty.unwrap_or(usual);
        value
    }
}

fn definition(line: &mut Cursor) -> Parsed<Definition> {
    let value = Value::from_u32(line.numbered('v')?);
    Ok((value, if line.eat(":") { Some(line.scalar()?) } else { None }))
}

fn input(line: &mut Cursor) -> Parsed<Input> {
    match ACCESSES.into_iter().find(|(name, _)| line.eat(name)) {
        Some((_, access)) => Ok(Input::Pointer { access, size: line.try_word(|word| word.parse().ok()) }),
        None => line.scalar().map(Input::Value),
    }
}

fn conversion(parser: &mut Parser, line: &mut Cursor) -> Parsed<Conversion> {
    let from = parser.ty(line)?;
    line.expect("to")?;
    Ok(Conversion { from, to: parser.ty(line)? })
}

fn site(line: &mut Cursor) -> Parsed<Site> {
    if line.eat("at") { line.parse("a site").map(Site) } else { Ok(Site::CALLER) }
}

fn constant(line: &mut Cursor) -> Parsed<u64> {
    let negative = line.eat("-");
    let size: u64 = line.word("an operand", |word| match word.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => word.parse().ok(),
    })?;
    Ok(if negative { size.wrapping_neg() } else { size })
}

fn offset(line: &mut Cursor) -> Parsed<i32> {
    if !line.eat("+") && !line.sees("-") {
        return Ok(0);
    }
    i32::try_from(constant(line)? as i64).map_err(|_| "an offset does not fit 32 bits".into())
}

fn operand(line: &mut Cursor) -> Parsed<Operand> {
    Ok(if let Some(number) = line.try_numbered('v') {
        Value::from_u32(number).into()
    } else if let Some(number) = line.try_numbered('s') {
        Operand::Slot(SlotId::from_u32(number), offset(line)?)
    } else if let Some(number) = line.try_numbered('c') {
        Operand::Data(DataId::from_u32(number), offset(line)?)
    } else if line.eat("arena") {
        Operand::Arena(offset(line)?)
    } else {
        Operand::Word(constant(line)?)
    })
}

fn condition(line: &mut Cursor) -> Parsed<Condition> {
    let (relation, a) = (line.parse("a relation")?, operand(line)?);
    line.expect(",")?;
    Ok(Condition::new(relation, a, operand(line)?))
}

fn edge(line: &mut Cursor) -> Parsed<Edge> {
    Ok(Edge { to: BlockId::from_u32(line.numbered('b')?), args: line.list(PARENTHESES, operand)? })
}

fn terminator(line: &mut Cursor) -> Parsed<Option<Terminator>> {
    let next_edge = |line: &mut Cursor| line.expect(",").and_then(|()| edge(line));
    Ok(Some(if line.eat("jump") {
        Terminator::Jump(edge(line)?)
    } else if line.eat("branch") {
        Terminator::Branch(condition(line)?, [next_edge(line)?, next_edge(line)?])
    } else if line.eat("return") {
        Terminator::Return(if line.is_done() || line.sees("at") { vec![] } else { line.separated(operand)? })
    } else if line.eat("exit") {
        Terminator::Exit(line.parse("an exit code")?)
    } else if line.eat("unreachable") {
        Terminator::Unreachable
    } else {
        return Ok(None);
    }))
}

fn accessed(suffix: &str) -> Option<Scalar> {
    match (suffix, suffix.strip_suffix('s')) {
        ("_bool", _) => Some(Scalar::Bool),
        (_, Some(bits)) => IntType::from_name(&format!("i{bits}")).map(Scalar::Int),
        (bits, None) => IntType::from_name(&format!("u{bits}")).map(Scalar::Int),
    }
}

fn operation(parser: &mut Parser, line: &mut Cursor) -> Parsed<(Op, Vec<Operand>)> {
    if let Some(ty) = line.try_word(|word| accessed(word.strip_prefix("load")?)) {
        let pointer = operand(line)?;
        return Ok((Op::Load { ty, offset: offset(line)? }, vec![pointer]));
    }
    if let Some(ty) = line.try_word(|word| accessed(word.strip_prefix("store")?)) {
        let (pointer, offset) = (operand(line)?, offset(line)?);
        line.expect(",")?;
        return Ok((Op::Store { ty, offset }, vec![pointer, operand(line)?]));
    }
    let name = line.word("an operation", |word| Some(word).filter(|word| !word.is_empty()))?;
    Ok(match name {
        "call" => {
            let name = line.name()?;
            let by_position = || Cursor::new(&name).try_numbered('f').map(FuncId::from_u32);
            let callee = parser.functions.get(&name).copied().or_else(by_position);
            let callee = callee.ok_or_else(|| format!("no function `{name}` comes before this one"))?;
            (Op::Call(callee), line.list(PARENTHESES, operand)?)
        }
        "syscall" => (Op::Syscall(line.parse("a syscall's number")?), line.list(PARENTHESES, operand)?),
        "check" => {
            let Condition { relation, args } = condition(line)?;
            line.expect("else")?;
            (Op::Check { relation, code: line.parse("an exit code")? }, args.into())
        }
        "get" => (Op::Get(Variable::from_u32(line.numbered('x')?)), vec![]),
        "set" => {
            let variable = Variable::from_u32(line.numbered('x')?);
            line.expect(",")?;
            (Op::Set(variable), vec![operand(line)?])
        }
        "convert" => {
            let args = line.separated(operand)?;
            line.expect("from")?;
            let Conversion { from, to } = conversion(parser, line)?;
            (Op::Convert { from, to }, args)
        }
        "copy" | "equal" => {
            let args = line.separated(operand)?;
            let ty = if line.eat("as") { parser.ty(line)? } else { Types::U8 };
            (if name == "copy" { Op::Copy { ty } } else { Op::Equal { ty } }, args)
        }
        _ => (prefix_operation(name, line)?, line.separated(operand)?),
    })
}

/// An operation that is followed by its operands and nothing else.
fn prefix_operation(name: &str, line: &mut Cursor) -> Parsed<Op> {
    let unknown = |_| format!("`{name}` is not an operation");
    if line.eat(".") {
        let int = line.word("an integer type", IntType::from_name)?;
        return Ok(match name {
            "cast" => Op::Cast(int),
            "join" => Op::Join(int),
            _ => Op::Arith(name.parse().map_err(unknown)?, int),
        });
    }
    Ok(match name {
        "add_carry" => Op::AddCarry,
        "sub_borrow" => Op::SubBorrow,
        "mul_wide" => Op::MulWide,
        "offset" => Op::Offset,
        "zero" => Op::Zero,
        "cell_exists" => Op::CellExists,
        "read" => {
            let item = line.parse("an item of the transaction")?;
            line.expect("[")?;
            let capacity = line.parse("a capacity")?;
            line.expect("]")?;
            Op::Read { item, capacity }
        }
        _ => (name.parse().map(Op::Binary))
            .or_else(|_| name.parse().map(Op::Unary))
            .or_else(|_| name.parse().map(Op::Compare))
            .or_else(|_| name.parse().map(Op::Launch))
            .map_err(unknown)?,
    })
}
