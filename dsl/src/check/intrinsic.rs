//! The closed table of what only the standard library may call.

use cellc_ir::{Arith, Types};

use super::Checker;
use super::call::Callee;
use super::draft::Draft;
use super::encoding::Slices;
use super::error::{Checked, Problem};
use super::items::FnDefId;
use super::ty::{Kind, Ty};
use crate::lifted::{self, Operation};
use crate::source::Span;
use crate::syntax::ast::{self, FunctionKind, GenericArg, Segment};
use crate::tree::{Expr, ExprKind, Intrinsic};

impl<'a> Checker<'a> {
    pub fn intrinsic(
        &mut self,
        segment: &'a Segment,
        args: &'a [ast::Expr],
        span: Span,
    ) -> Checked<Draft<'a>> {
        let name = segment.name.name.as_str();
        if lifted::operation(name).is_some() {
            let def = self.items.library_function("lifted", name);
            let generics = self.fresh_args(&self.items.functions[def].ast.generics);
            return self.call_written(Callee { def, generics }, None, args, None, span);
        }
        let [a, b] = [0, 1].map(|position| match segment.args.get(position) {
            Some(GenericArg::Type(ty)) => self.annotation(ty),
            _ => self.table.fresh(),
        });
        let (word, bytes) = (Ty::U64, self.table.slice_ref(Ty::U8, false));
        let [elements, writable] = [false, true].map(|mutable| self.table.slice_ref(a, mutable));
        let mut tuple = |fields: &[Ty]| self.table.make(Kind::Tuple, fields);
        let (intrinsic, params, result) = match name {
            "overflowing_add" => (Intrinsic::Overflowing(Arith::Add), vec![a, a], tuple(&[a, Ty::BOOL])),
            "overflowing_sub" => (Intrinsic::Overflowing(Arith::Sub), vec![a, a], tuple(&[a, Ty::BOOL])),
            "overflowing_mul" => (Intrinsic::Overflowing(Arith::Mul), vec![a, a], tuple(&[a, Ty::BOOL])),
            "overflowing_shl" => (Intrinsic::Overflowing(Arith::Shl), vec![a, word], tuple(&[a, Ty::BOOL])),
            "wrap" => (Intrinsic::Wrap, vec![a], b),
            "transmute" => (Intrinsic::Transmute, vec![a], b),
            "from_bytes" => (Intrinsic::FromBytes, vec![bytes], a),
            "first_elements" => (Intrinsic::FirstElements, vec![elements], b),
            "copy" => (Intrinsic::Copy, vec![writable, elements], Ty::UNIT),
            "arena" => (Intrinsic::Arena, vec![word, word], writable),
            "as_elements" => (Intrinsic::AsElements, vec![bytes, word], self.table.slice_ref(a, false)),
            "decode" | "decode_field" => {
                let bytes = self.arguments(args, &[bytes], span)?.remove(0);
                return self.decode(
                    a,
                    if name == "decode" { Slices::Rest } else { Slices::Counted },
                    bytes,
                    span,
                );
            }
            "cell_exists" => (Intrinsic::CellExists, vec![word, word], Ty::BOOL),
            "is_valid" => {
                let bytes = self.arguments(args, &[bytes], span)?.remove(0);
                return self.is_valid(a, bytes, span);
            }
            _ if let Ok(kind) = name.parse() => (Intrinsic::Launch(kind), vec![word, bytes], word),
            _ if let Ok(question) = name.parse() => (Intrinsic::Ask(question), vec![], word),
            _ => match name.strip_prefix("read_").and_then(|item| item.parse().ok()) {
                Some(item) => {
                    let result = tuple(&[word, word, bytes]);
                    let is_whole = self.table.kind(a) == Kind::Slice;
                    let capacity = if is_whole { cellc_ir::tx::WHOLE } else { self.size(a, span)? };
                    (Intrinsic::Read { item, capacity }, vec![word; 3], result)
                }
                None => return self.compile_time_fact(segment, a, span),
            },
        };
        let args = self.arguments(args, &params, span)?;
        Ok(Draft::new(result, span, move |checker, _| {
            Ok(ExprKind::Intrinsic { intrinsic, args: checker.finish_all(args)? })
        }))
    }

    /// What takes the place of a call, if the function is lifted.
    pub fn lifted(&self, function: FnDefId) -> Option<Operation> {
        let def = &self.items.functions[function];
        let name = &def.ast.name.name;
        (def.home.scope.module == self.items.std["lifted"])
            .then(|| lifted::operation(name).unwrap_or_else(|| panic!("the table lacks `{name}`")))
    }

    pub fn lift(&self, operation: Operation, mut args: Vec<Expr>, span: Span) -> ExprKind {
        let word = |kind| Box::new(Expr { kind, ty: Types::U64, span });
        match operation {
            Operation::Word(intrinsic) => ExprKind::Intrinsic { intrinsic, args },
            Operation::Len => ExprKind::Len(Box::new(args.remove(0))),
            Operation::IsEmpty => {
                let length = self.lift(Operation::Len, args, span);
                ExprKind::Equal { left: word(length), right: word(ExprKind::Int(0u8.into())) }
            }
        }
    }

    fn compile_time_fact(&mut self, segment: &Segment, ty: Ty, span: Span) -> Checked<Draft<'a>> {
        match (segment.name.name.as_str(), self.fact(&segment.name.name, ty, span)?) {
            (_, Some(fact)) => Ok(Draft::boolean(fact, span)),
            ("size_of", _) => Ok(Draft::number(Ty::U64, self.size(ty, span)?.into(), span)),
            ("arena_bytes", _) => Ok(Draft::number(Ty::U64, cellc_ir::arena::LAST_START.into(), span)),
            (name, _) => {
                let error =
                    Problem::UnknownName.at(segment.name.span, format!("there is no intrinsic `{name}`"));
                self.fail(error.label("not in the table"))
            }
        }
    }

    fn fact(&mut self, name: &str, ty: Ty, span: Span) -> Checked<Option<bool>> {
        Ok(Some(match name {
            "is_signed" => matches!(self.table.kind(ty), Kind::Int(int) if int.signed),
            "holds_vector" => self.concrete(ty, span).map(|id| self.module.vectors.owners.contains(&id))?,
            "is_open" => self.is_open(ty),
            "is_fixed" => self.encoding(ty, Slices::Rest, span)?.fixed().is_some(),
            "is_bounded" => self.is_bounded(ty, span)?,
            "needs_validation" => self.needs_validation(ty),
            "is_lock" => {
                self.items.functions.values().any(|function| function.ast.kind == FunctionKind::Lock)
            }
            _ => return Ok(None),
        }))
    }

    /// Where the library tests a fact alone, only the branch that is taken need make sense.
    pub fn fact_tested(&mut self, condition: &'a ast::Condition) -> Option<bool> {
        let ast::Condition::Test(ast::Expr { kind: ast::ExprKind::Call { callee, .. }, span }) = condition
        else {
            return None;
        };
        let ast::ExprKind::Path(path) = &callee.kind else { return None };
        let [module, name] = path.segments.as_slice() else { return None };
        let (Some(GenericArg::Type(ty)), true) =
            (name.args.first(), module.name.name == "intrinsic" && self.in_library(*span))
        else {
            return None;
        };
        let ty = self.annotation(ty);
        self.fact(&name.name.name, ty, *span).unwrap_or(Some(true))
    }
}
