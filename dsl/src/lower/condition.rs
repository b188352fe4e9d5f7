//! Conditions, as branches and checks.

use cellc_ir::Operand::Word;
use cellc_ir::{
    BlockId, Class, Condition, Failure, Op, Operand, Relation, Scalar, Terminator, Type, TypeId, Types,
};

use super::Flow;
use super::arith::less_than;
use super::function::Lowering;
use super::place::{Place, Scalars};
use crate::tree::{Expr, ExprKind, Order};

/// What happens when a condition is not as wanted.
#[derive(Clone, Copy)]
pub enum Otherwise {
    Jump(BlockId),
    Reject(u8),
}

/// Whether a condition holds, if that is plain.
fn known(Condition { relation, args }: Condition) -> Option<bool> {
    match args {
        [Word(a), Word(b)] => Some(relation.holds(a, b)),
        [a, b] if a == b => Some(relation.holds(0, 0)),
        [_, Word(0)] if matches!(relation, Relation::Ltu | Relation::Geu) => Some(relation == Relation::Geu),
        _ => None,
    }
}

impl<'a> Lowering<'a> {
    /// Goes on only if the condition holds.
    pub fn guard(&mut self, condition: Condition, otherwise: Otherwise) -> Flow<()> {
        match (known(condition), otherwise) {
            (Some(true), _) => {}
            (Some(false), Otherwise::Jump(block)) => return self.end(Terminator::Jump(block.into())),
            (Some(false), Otherwise::Reject(code)) => return self.end(Terminator::Exit(code)),
            (None, Otherwise::Reject(code)) => self.builder.check(condition, code),
            (None, Otherwise::Jump(block)) => {
                let next = self.builder.new_block(&[]);
                self.builder.branch(condition, next, block);
                self.reached[block] = true;
                self.builder.block = next;
            }
        }
        Ok(())
    }

    pub fn check(&mut self, condition: Condition, failure: Failure) -> Flow<()> {
        self.guard(condition, Otherwise::Reject(failure.code()))
    }

    /// Goes on only if a `bool` expression is as `wanted`.
    pub fn ensure(&mut self, expr: &'a Expr, wanted: bool, otherwise: Otherwise) -> Flow<()> {
        match (&expr.kind, wanted) {
            (ExprKind::Not(inner), _) => self.ensure(inner, !wanted, otherwise),
            (ExprKind::And { left, right }, true) | (ExprKind::Or { left, right }, false) => {
                self.ensure(left, wanted, otherwise)?;
                self.ensure(right, wanted, otherwise)
            }
            (ExprKind::And { left, right } | ExprKind::Or { left, right }, _) => {
                self.skippable(|this, done| {
                    this.ensure(left, !wanted, Otherwise::Jump(done))?;
                    this.ensure(right, wanted, otherwise)
                })
            }
            _ if wanted => {
                let condition = self.comparison(expr, otherwise)?;
                self.guard(condition, otherwise)
            }
            _ => self.skippable(|this, done| {
                let condition = this.comparison(expr, Otherwise::Jump(done))?;
                this.guard(condition.negated(), otherwise)
            }),
        }
    }

    /// A comparison, `&&` or `||` as a value.
    pub fn truth(&mut self, expr: &'a Expr) -> Flow<Scalars> {
        let decided = self.builder.new_block(&[]);
        let is_or = matches!(expr.kind, ExprKind::Or { .. });
        let last = match &expr.kind {
            ExprKind::And { left, right } | ExprKind::Or { left, right } => {
                self.ensure(left, !is_or, Otherwise::Jump(decided)).and_then(|()| self.value(right))
            }
            _ => self.comparison(expr, Otherwise::Jump(decided)).map(|condition| self.flag(condition).into()),
        };
        if !self.reached[decided] {
            return last;
        }
        let exit = self.new_exit(Types::BOOL, None);
        if let Ok(last) = last {
            self.jump_to(exit, last);
        }
        self.enter(decided)?;
        self.jump_to(exit, Word(is_or.into()).into());
        self.arrive(exit)
    }

    pub fn flag(&mut self, condition: Condition) -> Operand {
        let Condition { relation, args } = condition;
        match known(condition) {
            Some(holds) => Word(holds.into()),
            None if condition == Condition::is_true(args[0])
                && self.builder.function.type_of(args[0]) == Some(Scalar::Bool) =>
            {
                args[0]
            }
            None => self.builder.value(Op::Compare(relation), &args, Scalar::Bool),
        }
    }

    /// The last test of a `bool` expression. Slices of unequal lengths take `if_false` before it.
    fn comparison(&mut self, expr: &'a Expr, if_false: Otherwise) -> Flow<Condition> {
        self.located(expr, |this| match &expr.kind {
            ExprKind::Order { op, left, right } => {
                let (a, b) = (this.scalar(left)?, this.scalar(right)?);
                let less = less_than(this.int(left.ty));
                Ok(match op {
                    Order::Less => Condition::new(less, a, b),
                    Order::GreaterOrEqual => Condition::new(less, a, b).negated(),
                    Order::Greater => Condition::new(less, b, a),
                    Order::LessOrEqual => Condition::new(less, b, a).negated(),
                })
            }
            ExprKind::Equal { left, right } => this.statement(|this| {
                this.scope(|this| {
                    let owned = this.owned.len();
                    let (a, b) = (this.operand(left)?, this.place(right)?);
                    if this.owned.len() == owned {
                        return this.equal(&a, &b, if_false);
                    }
                    // Either answer has to pass the release of the operands.
                    let (exit, differ) = (this.new_exit(Types::BOOL, None), this.builder.new_block(&[]));
                    if let Ok(condition) = this.equal(&a, &b, Otherwise::Jump(differ)) {
                        let same = this.flag(condition);
                        this.jump_to(exit, same.into());
                    }
                    if this.enter(differ).is_ok() {
                        this.jump_to(exit, Word(0).into());
                    }
                    Ok(Condition::is_true(this.arrive(exit)?.parts[0]))
                })
            }),
            _ => Ok(Condition::is_true(this.scalar(expr)?)),
        })
    }

    fn equal(&mut self, a: &Place, b: &Place, if_false: Otherwise) -> Flow<Condition> {
        if let Type::Slice { element, .. } = self.types()[a.ty] {
            let ((a, length), (b, other)) = (self.elements(a), self.elements(b));
            self.guard(Condition::new(Relation::Eq, length, other), if_false)?;
            let size = self.bytes_of(element, if other.word().is_some() { other } else { length });
            return Ok(self.same_bytes(element, &a, &b, size));
        }
        Ok(match self.class(a.ty) {
            Class::Scalar(_) => Condition::new(Relation::Eq, self.read(a).parts[0], self.read(b).parts[0]),
            _ => self.same_bytes(a.ty, a, b, self.size(a.ty)),
        })
    }

    fn same_bytes(&mut self, ty: TypeId, a: &Place, b: &Place, size: Operand) -> Condition {
        if size == Word(0) {
            return Condition::is_true(Word(1));
        }
        let [a, b] = [a, b].map(|place| {
            self.accesses.read(place.owner);
            self.address(place)
        });
        Condition::is_true(self.builder.value(Op::Equal { ty }, &[a, b, size], Scalar::Bool))
    }
}
