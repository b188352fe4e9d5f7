//! Rewrites parameters, calls and results into the words that [`Convention`] assigns them.
//!
//! Before this, an integer is its limbs and anything in memory is a borrowed pointer, with a result
//! built straight in the caller's destination. That is `parameter-borrowing` and `result-forwarding`
//! at once, so those two steps are switched off by giving the function buffers of its own.

use cellc_ir::passes::settle_convention;
use cellc_ir::{
    Access, Builder, Class, Condition, Failure, FuncId, Function, Input, Inst, Op, Operand, Opt, Options,
    Program, Relation, Scalar, Signature, Terminator, TypeId, Types,
};
use cranelift_entity::SecondaryMap;

use crate::abi::{Convention, Passing};

pub fn apply(program: &mut Program, options: &Options) -> SecondaryMap<FuncId, Convention> {
    let mut conventions = SecondaryMap::<FuncId, Convention>::new();
    for id in program.functions.keys() {
        program.edit(id, |function, program| {
            let types = &program.types;
            conventions[id] = Convention::new(&function.signature, types, options);
            let first_new_slot = function.slots.next_key();
            function.rewrite(|builder, inst| {
                let Op::Call(callee) = inst.op else { return None };
                Some(call(builder, program, callee, &conventions[callee], &inst.args))
            });
            let borrowed = receive(function, types, &conventions[id]);
            settle_convention(function, program, options, first_new_slot);
            for lent in borrowed {
                let step = if lent.is_result { Opt::ResultForwarding } else { Opt::ParameterBorrowing };
                if !options.is_on(step) {
                    own(function, types, &lent);
                }
            }
        });
    }
    conventions
}

/// Whether the value is behind a pointer before the convention is applied, and after.
fn forms(types: &Types, ty: TypeId, passing: Passing) -> (bool, bool) {
    (types.class(ty) == Class::Memory, passing != Passing::Words)
}

fn load(builder: &mut Builder, types: &Types, ty: TypeId, from: Operand) -> Vec<Operand> {
    types.pieces(ty).into_iter().map(|piece| builder.load_piece(from, piece)).collect()
}

fn store(builder: &mut Builder, types: &Types, ty: TypeId, to: Operand, words: &[Operand]) {
    types.pieces(ty).into_iter().zip(words).for_each(|(piece, &word)| builder.store_piece(to, piece, word));
}

fn width(types: &Types, ty: TypeId) -> Operand {
    Operand::Word(types.size(ty).into())
}

/// Gives the results as the call had them before.
fn call(
    builder: &mut Builder,
    program: &Program,
    id: FuncId,
    convention: &Convention,
    mut old: &[Operand],
) -> Vec<Operand> {
    let (callee, types) = (&program.functions[id], &program.types);
    let mut args = vec![];
    for (parameter, &passing) in callee.signature.parameters.iter().zip(&convention.parameters) {
        let ty = parameter.ty;
        let (was_pointer, is_pointer) = forms(types, ty, passing);
        let own;
        (own, old) = old.split_at(if was_pointer { 1 } else { Passing::Words.words(types, ty) });
        match (was_pointer, is_pointer) {
            (true, false) => args.extend(load(builder, types, ty, own[0])),
            (false, true) => {
                let buffer = builder.new_slot(&format!("(argument {})", parameter.name), ty);
                store(builder, types, ty, buffer, own);
                args.push(buffer);
            }
            _ => args.extend(own),
        }
        if passing == Passing::PointerLength {
            args.push(width(types, ty));
        }
    }
    let ty = callee.signature.result;
    let (was_pointer, is_pointer) = forms(types, ty, convention.result);
    let destination = match old {
        [] if is_pointer => Some(builder.new_slot(&format!("(result of {})", callee.name), ty)),
        _ => old.first().copied(),
    };
    args.extend(destination.filter(|_| is_pointer));
    let mut results = builder.emit_many(Op::Call(id), &args, &callee.outputs);
    let views = results.split_off(results.len() - handed_back(&callee.signature, types));
    let result = match destination {
        // Nothing may follow a call that never returns.
        _ if !callee.returns() => return vec![],
        Some(destination) if !is_pointer => {
            store(builder, types, ty, destination, &results);
            vec![]
        }
        Some(destination) if !was_pointer => load(builder, types, ty, destination),
        _ => results,
    };
    [result, views].concat()
}

/// How many words of views follow those of the result.
fn handed_back(signature: &Signature, types: &Types) -> usize {
    signature.handed_back(types).map(|view| Passing::Words.words(types, view)).sum()
}

/// A buffer of the caller's that the function works on directly.
struct Lent {
    word: usize,
    owner: String,
    ty: TypeId,
    is_result: bool,
}

/// Puts a new entry block in front, which takes the convention's words, and rewrites the returns.
fn receive(function: &mut Function, types: &Types, convention: &Convention) -> Vec<Lent> {
    let signature = function.signature.clone();
    let mut old_inputs = std::mem::take(&mut function.inputs).into_iter();
    let body = std::mem::take(&mut function.blocks[Function::ENTRY]);
    let body = function.blocks.push(body);
    let builder = &mut Builder::new(function, Function::ENTRY);
    let mut old_args = vec![];
    let mut lent = vec![];
    let mut lengths = vec![];

    for (parameter, &passing) in signature.parameters.iter().zip(&convention.parameters) {
        let ty = parameter.ty;
        let (was_pointer, is_pointer) = forms(types, ty, passing);
        let count = Passing::Words.words(types, ty);
        let old: Vec<_> = old_inputs.by_ref().take(if was_pointer { 1 } else { count }).collect();
        if is_pointer {
            let word = builder.function.inputs.len();
            let pointer = input(builder, Input::Pointer { access: Access::Read, size: Some(types.size(ty)) });
            if passing == Passing::PointerLength {
                let condition = Condition::new(
                    Relation::Eq,
                    input(builder, Input::Value(Scalar::WORD)),
                    width(types, ty),
                );
                lengths.push(Inst::new_check(condition, Failure::Length.code(), builder.site));
            }
            old_args.extend(if was_pointer { vec![pointer] } else { load(builder, types, ty, pointer) });
            lent.push(Lent { word, owner: parameter.name.clone(), ty, is_result: false });
        } else if was_pointer {
            let words: Vec<_> = (0..count).map(|_| input(builder, Input::Value(Scalar::WORD))).collect();
            let buffer = builder.new_slot(&parameter.name, ty);
            store(builder, types, ty, buffer, &words);
            old_args.push(buffer);
        } else {
            old_args.extend(old.into_iter().map(|old| input(builder, old)));
        }
    }

    let ty = signature.result;
    let (was_pointer, is_pointer) = forms(types, ty, convention.result);
    let views = handed_back(&signature, types);
    let own_words = builder.function.outputs.len() - views;
    let destination = if is_pointer {
        lent.push(Lent {
            word: builder.function.inputs.len(),
            owner: "(result)".into(),
            ty,
            is_result: true,
        });
        builder.function.outputs.drain(..own_words);
        Some(input(builder, Input::Pointer { access: Access::Fill, size: Some(types.size(ty)) }))
    } else if was_pointer {
        builder.function.outputs.splice(..0, types.scalars(ty));
        Some(builder.new_slot("(result)", ty))
    } else {
        None
    };
    old_args.extend(destination.filter(|_| was_pointer));
    builder.jump(body, &old_args);
    builder.function.blocks[Function::ENTRY].insts.splice(..0, lengths);
    if let Some(destination) = destination.filter(|_| was_pointer != is_pointer) {
        before_returns(builder.function, |builder, results| {
            if is_pointer {
                store(builder, types, ty, destination, &results.drain(..own_words).collect::<Vec<_>>());
            } else {
                results.splice(..0, load(builder, types, ty, destination));
            }
        });
    }
    lent
}

fn input(builder: &mut Builder, input: Input) -> Operand {
    let value = builder.function.values.push(input.scalar());
    builder.function.inputs.push(input);
    builder.function.blocks[Function::ENTRY].params.push(value);
    value.into()
}

fn before_returns(function: &mut Function, mut add: impl FnMut(&mut Builder, &mut Vec<Operand>)) {
    for block in function.blocks.keys() {
        if let Terminator::Return(mut results) = function.blocks[block].end.clone() {
            let site = function.blocks[block].site;
            let mut builder = Builder { function, block, site };
            add(&mut builder, &mut results);
            builder.end(Terminator::Return(results));
        }
    }
}

/// Gives the function its own buffer in place of the caller's, and copies between the two.
fn own(function: &mut Function, types: &Types, lent: &Lent) {
    let pointer = Operand::Value(function.blocks[Function::ENTRY].params[lent.word]);
    let copy = Op::Copy { ty: lent.ty };
    let size = width(types, lent.ty);
    // A value that is only ever copied whole has its buffer already, and must not get a second.
    let copies = function.insts().filter(|inst| matches!(inst.op, Op::Copy { .. }) && inst.args[2] == size);
    let whole = copies.filter(|inst| inst.args[usize::from(!lent.is_result)] == pointer).count();
    if function.blocks.values().flat_map(|block| block.operands()).filter(|&used| used == pointer).count()
        == whole
    {
        return;
    }
    let buffer = Builder::new(function, Function::ENTRY).new_slot(&lent.owner, lent.ty);
    function.map_operands(|_, operand| (operand == pointer).then_some(buffer));
    if lent.is_result {
        before_returns(function, |builder, _| builder.effect(copy, &[pointer, buffer, size]));
    } else {
        // After the checks of the lengths, which come first.
        let entry = &mut function.blocks[Function::ENTRY].insts;
        let is_length_check =
            |inst: &Inst| inst.check().is_some_and(|(_, code)| code == Failure::Length.code());
        let rest = entry.split_off(entry.iter().take_while(|inst| is_length_check(inst)).count());
        Builder::new(function, Function::ENTRY).effect(copy, &[buffer, pointer, size]);
        function.blocks[Function::ENTRY].insts.extend(rest);
    }
}
