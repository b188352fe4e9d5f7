//! The operands and results that each operation takes, and the levels that have it.

use super::{Rule, Scope, ensure};
use crate::tx::Question;
use crate::{Arith, Binary, Inst, Level, Op, Operand, Relation, Scalar, Terminator};

const WORD: Scalar = Scalar::WORD;
const POINTER: Scalar = Scalar::Pointer;

fn is_at(op: Op, level: Level) -> bool {
    match op {
        Op::Arith(..) | Op::Cast(_) | Op::Join(_) | Op::Convert { .. } => level == Level::Typed,
        Op::Copy { .. } | Op::Zero | Op::Equal { .. } | Op::CellExists | Op::Read { .. } | Op::Launch(_) => {
            level < Level::Machine
        }
        Op::Syscall(number) => level == Level::Machine || Question::from_repr(number).is_some(),
        Op::Load { ty, .. } | Op::Store { ty, .. } => {
            ty != POINTER && (level == Level::Typed || ty.limbs() == 1)
        }
        Op::Get(_) | Op::Set(_) => false,
        _ => true,
    }
}

fn fits(word: u64, ty: Scalar) -> bool {
    match ty {
        Scalar::Pointer => word == 0,
        Scalar::Bool => word <= 1,
        Scalar::Int(int) if int.bits >= 64 => true,
        Scalar::Int(int) if int.signed => matches!(word as i64 >> (int.bits - 1), 0 | -1),
        Scalar::Int(int) => word >> int.bits == 0,
    }
}

impl Scope<'_> {
    pub(super) fn instruction(&self, inst: &Inst) -> Rule {
        let level = self.program.level;
        ensure(is_at(inst.op, level), || format!("the {level} level does not have this operation"))?;
        let (args, results) = self.shape(inst)?;
        self.operands(&inst.args, &args)?;
        ensure(inst.results.len() == results.len(), || {
            format!("expected {} results, found {}", results.len(), inst.results.len())
        })?;
        inst.results.iter().zip(results).try_for_each(|(&result, ty)| self.operand(result.into(), ty))
    }

    /// The types of the operands and of the results.
    fn shape(&self, inst: &Inst) -> Result<(Vec<Scalar>, Vec<Scalar>), String> {
        let held = |ty| if self.program.level == Level::Typed { ty } else { WORD };
        let flag = held(Scalar::Bool);
        Ok(match inst.op {
            Op::Binary(Binary::And | Binary::Or | Binary::Xor)
                if inst.results.iter().any(|&result| self.function.values[result] == flag) =>
            {
                (vec![flag; 2], vec![flag])
            }
            Op::Binary(_) => (vec![WORD; 2], vec![WORD]),
            Op::Unary(_) => (vec![WORD], vec![WORD]),
            Op::Compare(relation) => (self.compared(relation, &inst.args)?, vec![flag]),
            Op::Check { relation, code } => {
                ensure(code != 0, || "a failed check would accept".into())?;
                (self.compared(relation, &inst.args)?, vec![])
            }
            Op::AddCarry | Op::SubBorrow => (vec![WORD; 3], vec![WORD; 2]),
            Op::MulWide => (vec![WORD; 2], vec![WORD; 2]),
            Op::Offset => (vec![POINTER, WORD], vec![POINTER]),
            Op::Load { ty, .. } => (vec![POINTER], vec![held(ty)]),
            // For a syscall that starts another script.
            Op::Store { ty: WORD, .. } if self.program.level == Level::Machine => {
                let stored = inst.args.get(1).and_then(|&arg| self.function.type_of(arg));
                (vec![POINTER, stored.filter(|&ty| ty == POINTER).unwrap_or(WORD)], vec![])
            }
            Op::Store { ty, .. } => (vec![POINTER, held(ty)], vec![]),
            Op::Call(callee) => {
                ensure(callee < self.id, || "the callee does not come before its caller".into())?;
                let callee = &self.program.functions[callee];
                (callee.inputs.iter().map(|input| input.scalar()).collect(), callee.outputs.clone())
            }
            Op::Arith(op, int) => {
                let divides = matches!(op, Arith::Div | Arith::Rem);
                ensure(!divides || int.bits <= 64, || "division is of at most 64 bits".into())?;
                let ty = Scalar::Int(int);
                let second = if matches!(op, Arith::Shl | Arith::Shr) { WORD } else { ty };
                (vec![ty, second], if op.can_overflow() { vec![ty, flag] } else { vec![ty] })
            }
            Op::Cast(int) => {
                let from = self.first_type(&inst.args).filter(|&ty| ty != POINTER);
                (vec![from.unwrap_or(WORD)], vec![Scalar::Int(int), flag])
            }
            Op::Join(int) => (vec![WORD; int.limbs()], vec![Scalar::Int(int)]),
            Op::Convert { from, to } => {
                let types = &self.program.types;
                ensure(types.size(from) == types.size(to), || "the two types differ in width".into())?;
                (vec![POINTER; 2], vec![])
            }
            Op::Copy { .. } => (vec![POINTER, POINTER, WORD], vec![]),
            Op::Zero => (vec![POINTER, WORD], vec![]),
            Op::Equal { .. } => (vec![POINTER, POINTER, WORD], vec![flag]),
            Op::CellExists => (vec![WORD; 2], vec![flag]),
            Op::Read { .. } => (vec![WORD; 3], vec![WORD, WORD, POINTER]),
            Op::Launch(_) => (vec![WORD, POINTER, WORD], vec![WORD]),
            Op::Syscall(_) | Op::Get(_) | Op::Set(_) => {
                ensure(inst.args.len() <= 7, || "a syscall has at most 7 arguments".into())?;
                (
                    inst.args.iter().map(|&arg| self.function.type_of(arg).unwrap_or(WORD)).collect(),
                    vec![WORD],
                )
            }
        })
    }

    pub(super) fn terminator(&self, end: &Terminator) -> Rule {
        match end {
            Terminator::Branch(test, _) => {
                self.operands(&test.args, &self.compared(test.relation, &test.args)?)?
            }
            Terminator::Return(values) => self.operands(values, &self.function.outputs)?,
            Terminator::Jump(_) | Terminator::Exit(_) | Terminator::Unreachable => {}
        }
        end.edges().iter().try_for_each(|edge| {
            let params = &self.function.blocks[edge.to].params;
            self.operands(
                &edge.args,
                &params.iter().map(|&param| self.function.values[param]).collect::<Vec<_>>(),
            )
        })
    }

    fn first_type(&self, args: &[Operand]) -> Option<Scalar> {
        args.iter().find_map(|&arg| self.function.type_of(arg))
    }

    fn compared(&self, relation: Relation, args: &[Operand]) -> Result<Vec<Scalar>, String> {
        let Some(ty) = self.first_type(args) else { return Ok(vec![WORD; 2]) };
        let signed = matches!(ty, Scalar::Int(int) if int.signed);
        let agrees = match relation {
            Relation::Eq | Relation::Ne => true,
            Relation::Ltu | Relation::Geu => !signed,
            Relation::Lt | Relation::Ge => signed,
        };
        ensure(agrees || self.program.level > Level::Typed, || {
            format!("`{relation}` does not order a {ty}")
        })?;
        Ok(vec![ty; 2])
    }

    fn operands(&self, args: &[Operand], types: &[Scalar]) -> Rule {
        ensure(args.len() == types.len(), || {
            format!("expected {} operands, found {}", types.len(), args.len())
        })?;
        args.iter().zip(types).try_for_each(|(&arg, &ty)| self.operand(arg, ty))
    }

    fn operand(&self, operand: Operand, ty: Scalar) -> Rule {
        match self.function.type_of(operand) {
            Some(own) => ensure(own == ty, || format!("{operand} has type {own}, where {ty} is needed")),
            None => ensure(operand.word().is_some_and(|word| fits(word, ty)), || {
                format!("{operand} is not a constant of type {ty}")
            }),
        }
    }
}
