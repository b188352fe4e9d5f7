//! For mutation tests: whether a rule is the only one that stops a program.

use std::cell::Cell;

use crate::Rule;

thread_local!(static SET_ASIDE: Cell<Option<Rule>> = const { Cell::new(None) });

pub(crate) fn is_set_aside(rule: Rule) -> bool {
    SET_ASIDE.get() == Some(rule)
}

/// Whether the files pass if `rule` is set aside wherever the check can go on without it.
pub fn passes_without(rule: Rule, elf: &[u8], contract: &[u8]) -> bool {
    SET_ASIDE.set(Some(rule));
    let passed = std::panic::catch_unwind(|| crate::check(elf, contract).passed());
    SET_ASIDE.set(None);
    passed.unwrap_or(false)
}
