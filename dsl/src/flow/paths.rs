//! Follows every path through a function, to see whether it does one thing: creates an output, or
//! passes a `require`.
//!
//! Doing the thing is never undone, so one pass over a loop's body tells all that more would.

use cellc_ir::{Type, Types};
use rustc_hash::FxHashSet;

use super::visit::{children, known_integer, known_length};
use super::with_stack;
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::tree::{
    Arm, CellList, ClosureArg, Expr, ExprKind, FnId, Function, LocalId, LoopId, LoopKind, Module, Pattern,
    PatternKind, ScriptKind, Statement,
};

/// The position of `Some` in `Option`.
pub const SOME: usize = 1;

/// How many of a path's latest turns a message shows.
const TURNS_SHOWN: usize = 4;

/// The thing to be done.
pub trait Goal {
    /// The kind of script that has this goal.
    const SCRIPT: ScriptKind;

    /// Whether this expression does it, once its operands are evaluated.
    fn is_met_by(&self, expr: &Expr) -> bool;

    /// Whether a function calls that closure of its own whenever it returns.
    fn always_calls(&self, _callee: FnId, _closure: usize) -> bool {
        false
    }

    /// Whether this loop does it by doing it once on each pass.
    fn is_met_by_passes(&self, _kind: &LoopKind) -> bool {
        false
    }

    /// Whether there is nothing to do when this `Option` is `None`.
    fn is_void_without(&self, _subject: &Expr) -> bool {
        false
    }
}

/// The latest choices that lead to a place.
pub struct Route(Vec<(Span, &'static str)>);

impl Route {
    pub fn show(&self, error: Diagnostic) -> Diagnostic {
        self.0.iter().rev().fold(error, |error, &(span, text)| error.also(span, text))
    }
}

pub enum Finding {
    /// The function ends without having done it. `on_purpose` is `accept`.
    Undone {
        end: Span,
        on_purpose: bool,
        route: Route,
    },
    Twice {
        first: Span,
        second: Span,
    },
    /// A loop's next pass would do it again.
    Repeated {
        at: Span,
        in_loop: Span,
    },
    /// A pass of a loop that must do it each time ends without.
    PassSkipped {
        end: Span,
        route: Route,
    },
    /// Such a loop is left before its end.
    LeftEarly {
        exit: Span,
        left: Span,
    },
}

pub fn follow(module: &Module, function: &Function, goal: &impl Goal) -> Vec<Finding> {
    let mut walk = Walk {
        module,
        goal,
        paths: Paths { undone: Some(Trail(None)), ..Paths::default() },
        frames: vec![],
        turns: vec![],
        events: 0,
        never_empty: FxHashSet::default(),
        function,
        findings: vec![],
    };
    walk.expr(&function.body);
    walk.finish(function.body.span.last_byte(), false);
    walk.findings
}

/// The latest turn of a path, if it has taken any.
#[derive(Clone, Copy)]
struct Trail(Option<usize>);

/// The paths that reach a point, with an example of each sort. By default there are none.
#[derive(Clone, Copy, Default)]
struct Paths {
    undone: Option<Trail>,
    done: Option<Span>,
    /// Some have nothing to do.
    excused: bool,
}

impl Paths {
    fn or(self, other: Self) -> Self {
        Self {
            undone: self.undone.or(other.undone),
            done: self.done.or(other.done),
            excused: self.excused || other.excused,
        }
    }

    fn exist(self) -> bool {
        self.undone.is_some() || self.done.is_some() || self.excused
    }
}

/// A loop or, without an `id`, a closure.
#[derive(Default)]
struct Frame {
    id: Option<LoopId>,
    /// The head of a loop that meets the goal by its passes.
    by_passes: Option<Span>,
    left: Paths,
    continued: Paths,
}

struct Walk<'a, G> {
    module: &'a Module,
    function: &'a Function,
    goal: &'a G,
    paths: Paths,
    frames: Vec<Frame>,
    turns: Vec<(Span, &'static str, Trail)>,
    /// Counts what makes a choice worth showing: the goal being met, and jumps.
    events: usize,
    /// Locals that hold a list with something in it.
    never_empty: FxHashSet<LocalId>,
    findings: Vec<Finding>,
}

impl<G: Goal> Walk<'_, G> {
    fn expr(&mut self, expr: &Expr) {
        if !self.paths.exist() {
            return;
        }
        let (before, events) = (self.paths.undone, self.events);
        with_stack(|| self.parts(expr));
        if self.events == events {
            self.paths.undone = self.paths.undone.and(before);
        }
        if self.paths.exist() && self.goal.is_met_by(expr) {
            self.meet(expr.span);
        }
        if expr.ty == Types::NEVER {
            self.take();
        }
    }

    fn parts(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::If { condition, then, otherwise } => {
                let if_false = self.branch(condition);
                self.expr(then);
                let after_then = std::mem::replace(&mut self.paths, if_false);
                otherwise.iter().for_each(|otherwise| self.expr(otherwise));
                self.paths = after_then.or(self.paths);
            }
            ExprKind::And { left, right } => {
                let if_false = self.branch(left);
                self.expr(right);
                self.paths = self.paths.or(if_false);
            }
            ExprKind::Or { left, right } => {
                let if_false = self.branch(left);
                let if_true = std::mem::replace(&mut self.paths, if_false);
                self.expr(right);
                self.paths = self.paths.or(if_true);
            }
            ExprKind::Match { subject, arms } => self.arms(subject, arms),
            ExprKind::Block { statements, tail } => {
                statements.iter().for_each(|statement| self.statement(statement));
                tail.iter().for_each(|tail| self.expr(tail));
            }
            ExprKind::Loop { id, kind, body, .. } => self.repeat(expr.span, *id, kind, body),
            ExprKind::Call { callee, args, closures } => {
                args.iter().for_each(|arg| self.expr(arg));
                for (index, closure) in closures.iter().enumerate() {
                    if let ClosureArg::Written { body, .. } = closure {
                        self.closure(body, self.goal.always_calls(*callee, index));
                    }
                }
            }
            ExprKind::Break { target, value } => {
                value.iter().for_each(|value| self.expr(value));
                self.leave(expr.span, Some(*target));
            }
            ExprKind::Return(value) => {
                value.iter().for_each(|value| self.expr(value));
                self.leave(expr.span, None);
            }
            ExprKind::Continue(target) => {
                if let Some(index) = self.frames.iter().rposition(|frame| frame.id == Some(*target)) {
                    self.abandon(index + 1, expr.span);
                    self.end_pass(index, expr.span);
                    self.events += 1;
                }
            }
            ExprKind::Accept => self.finish(expr.span, true),
            ExprKind::Reject { .. } => self.paths = Paths::default(),
            ExprKind::Require { condition, .. } if matches!(condition.kind, ExprKind::Bool(false)) => {
                self.take();
            }
            _ => children(expr, |child| self.expr(child)),
        }
    }

    fn take(&mut self) -> Paths {
        std::mem::take(&mut self.paths)
    }

    fn meet(&mut self, at: Span) {
        self.findings.extend(self.paths.done.map(|first| Finding::Twice { first, second: at }));
        self.paths = Paths { done: Some(at), ..Paths::default() };
        self.events += 1;
    }

    fn turn(&mut self, paths: Paths, at: Span, text: &'static str) -> Paths {
        let undone = paths.undone.map(|earlier| {
            self.turns.push((at, text, earlier));
            Trail(Some(self.turns.len() - 1))
        });
        Paths { undone, ..paths }
    }

    fn route(&self, trail: Trail) -> Route {
        let turns = std::iter::successors(trail.0, |&turn| self.turns[turn].2.0);
        Route(turns.take(TURNS_SHOWN).map(|turn| (self.turns[turn].0, self.turns[turn].1)).collect())
    }

    /// Goes on where a condition is true, and gives the paths where it is false.
    fn branch(&mut self, condition: &Expr) -> Paths {
        if let ExprKind::And { left, right } = &condition.kind {
            return with_stack(|| self.branch(left).or(self.branch(right)));
        }
        self.expr(condition);
        let tested = self.paths;
        self.paths = self.turn(tested, condition.span, "when this is true");
        self.turn(tested, condition.span, "when this is false")
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Expr(expr) => self.expr(expr),
            Statement::Let { pattern, value, otherwise } => {
                self.expr(value);
                if let PatternKind::Bind { local, .. } = pattern.kind
                    && !self.function.locals[local].mutable
                    && self.has_elements(value)
                {
                    self.never_empty.insert(local);
                }
                let Some(otherwise) = otherwise else { return };
                let matched = self.paths;
                self.paths = self.turn(matched, pattern.span, "when this does not match");
                if self.goal.is_void_without(value) && takes_every_some(pattern) {
                    self.excuse();
                }
                self.expr(otherwise);
                self.paths = matched;
                if self.goal.is_void_without(value) && is_none(pattern) {
                    self.excuse();
                }
            }
        }
    }

    fn excuse(&mut self) {
        self.paths = Paths { excused: self.paths.exist(), ..Paths::default() };
        self.events += 1;
    }

    fn arms(&mut self, subject: &Expr, arms: &[Arm]) {
        self.expr(subject);
        let (mut untaken, mut after, mut only_none_is_left) = (self.paths, Paths::default(), false);
        for arm in arms {
            // The `else` of an `if let` has no pattern of its own.
            let is_written = arm.pattern.span.start < arm.body.span.start
                && arm.pattern.span != arms[0].pattern.span
                && !matches!(arm.pattern.kind, PatternKind::Any);
            self.paths = if is_written || std::ptr::eq(arm, &arms[0]) {
                self.turn(untaken, arm.pattern.span, "when this matches")
            } else {
                self.turn(untaken, subject.span, "when this matches no earlier pattern")
            };
            if self.goal.is_void_without(subject) && (only_none_is_left || is_none(&arm.pattern)) {
                self.excuse();
            }
            match &arm.guard {
                Some(guard) => untaken = untaken.or(self.branch(guard)),
                None => only_none_is_left |= takes_every_some(&arm.pattern),
            }
            self.expr(&arm.body);
            after = after.or(self.paths);
        }
        self.paths = after;
    }

    fn closure(&mut self, body: &Expr, is_always_called: bool) {
        let before = self.paths;
        self.frames.push(Frame::default());
        self.expr(body);
        let returned = self.frames.pop().unwrap_or_default().left;
        self.paths = if is_always_called { self.paths.or(returned) } else { before };
    }

    fn repeat(&mut self, span: Span, id: LoopId, kind: &LoopKind, body: &Expr) {
        let (head, runs) = match kind {
            LoopKind::Forever | LoopKind::While(_) => (Span { end: span.start + 1, ..span }, true),
            LoopKind::Range { start, end, inclusive, .. } => {
                self.expr(start);
                self.expr(end);
                (start.span.to(end.span), self.is_filled_range(start, end, *inclusive))
            }
            LoopKind::Elements { of: list, .. } | LoopKind::List { list, .. } => {
                self.expr(list);
                (list.span, self.has_elements(list))
            }
        };
        let before = self.paths;
        let by_passes = (before.exist() && self.goal.is_met_by_passes(kind)).then_some(head);
        if by_passes.is_some() {
            self.meet(head);
            self.paths = Paths { undone: Some(Trail(None)), ..Paths::default() };
        }
        self.frames.push(Frame { id: Some(id), by_passes, ..Frame::default() });
        let mut ended = match kind {
            LoopKind::While(condition) if !matches!(condition.kind, ExprKind::Bool(true)) => {
                self.branch(condition)
            }
            _ if runs => Paths::default(),
            _ => self.turn(before, head, "when this is empty"),
        };
        self.expr(body);
        self.end_pass(self.frames.len() - 1, body.span.last_byte());
        let frame = self.frames.pop().unwrap_or_default();
        if by_passes.is_some() {
            self.paths = Paths { done: by_passes, ..Paths::default() };
            return;
        }
        if let (None, Some(at)) = (before.done, frame.continued.done) {
            self.findings.push(Finding::Repeated { at, in_loop: head });
        }
        if !matches!(kind, LoopKind::Forever | LoopKind::While(_)) {
            ended = ended.or(frame.continued);
        }
        self.paths = ended.or(frame.left);
    }

    fn has_elements(&self, list: &Expr) -> bool {
        match &list.kind {
            // A lock runs only for the inputs that it guards, but a type script may have none.
            ExprKind::Cells { which, .. } => *which == CellList::GroupInputs && G::SCRIPT == ScriptKind::Lock,
            ExprKind::Local(local) if self.never_empty.contains(local) => true,
            _ => known_length(self.module, list).is_some_and(|length| length > 0),
        }
    }

    fn is_filled_range(&self, start: &Expr, end: &Expr, inclusive: bool) -> bool {
        let (Some(first), Some(last)) = (known_integer(self.module, start), known_integer(self.module, end))
        else {
            return false;
        };
        let is_signed = matches!(self.module.types[start.ty], Type::Int(int) if int.signed);
        inclusive && first == last || if is_signed { first.as_i256() < last.as_i256() } else { first < last }
    }

    fn end_pass(&mut self, index: usize, end: Span) {
        let paths = self.take();
        if let (Some(_), Some(trail)) = (self.frames[index].by_passes, paths.undone) {
            self.findings.push(Finding::PassSkipped { end, route: self.route(trail) });
        }
        self.frames[index].continued = self.frames[index].continued.or(paths);
    }

    /// Leaves a loop or, without one, the innermost closure or the function.
    fn leave(&mut self, at: Span, target: Option<LoopId>) {
        let Some(index) = self.frames.iter().rposition(|frame| frame.id == target) else {
            return self.finish(at, false);
        };
        self.abandon(index, at);
        let paths = self.take();
        self.frames[index].left = self.frames[index].left.or(paths);
        self.events += 1;
    }

    /// Notes a jump out of the frames from `first` on.
    fn abandon(&mut self, first: usize, exit: Span) {
        if let Some(left) = self.frames[first..].iter().find_map(|frame| frame.by_passes)
            && self.paths.exist()
        {
            self.findings.push(Finding::LeftEarly { exit, left });
            self.excuse();
        }
    }

    fn finish(&mut self, end: Span, on_purpose: bool) {
        self.abandon(0, end);
        if let Some(trail) = self.take().undone {
            self.findings.push(Finding::Undone { end, on_purpose, route: self.route(trail) });
        }
        self.events += 1;
    }
}

fn is_none(pattern: &Pattern) -> bool {
    matches!(pattern.kind, PatternKind::Record { variant, .. } if variant != SOME)
}

fn takes_every_some(pattern: &Pattern) -> bool {
    let PatternKind::Record { variant: SOME, fields } = &pattern.kind else { return false };
    fields.iter().all(|(_, field)| matches!(field.kind, PatternKind::Any | PatternKind::Bind { .. }))
}
