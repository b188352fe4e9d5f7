//! What is known of the words on the stack.
//!
//! Every branch copies this and every join compares two, and a function may have thousands of both
//! branches and spill slots. So it is a tree of fixed depth whose copies share their unchanged parts:
//! a copy is free, and a comparison visits only what differs.

use std::rc::Rc;

use crate::budget::Budget;
use crate::finding::{Checked, Rule};
use crate::term::Term;
use crate::word::Width;

const DIGIT_BITS: u32 = 4;
const FAN: usize = 1 << DIGIT_BITS;
const LEVELS: u32 = 8;
/// The steps that a new node costs.
const NODE_COST: usize = FAN;

/// Aligned words by their offset from `sp` on entry.
#[derive(Clone, Default)]
pub struct Stack(Tree);

#[derive(Clone, Default)]
enum Tree {
    #[default]
    Unknown,
    Word(Term),
    Split(Rc<[Tree; FAN]>),
}

impl Stack {
    /// What a load of 8 bytes gives.
    pub fn word(&self, offset: i64) -> Term {
        let Some(key) = key(offset).filter(|_| offset % 8 == 0) else { return Term::UNKNOWN };
        let (mut tree, mut level) = (&self.0, LEVELS);
        while let Tree::Split(children) = tree {
            level -= 1;
            tree = &children[digit(key, level)];
        }
        if let Tree::Word(term) = tree { *term } else { Term::UNKNOWN }
    }

    /// Only a whole aligned word is remembered. Any other store makes the words that it touches unknown.
    pub fn store(&mut self, offset: i64, width: Width, value: Term, budget: &Budget) -> Checked<()> {
        if width == Width::Double && offset % 8 == 0 {
            return self.set(offset, value, budget);
        }
        self.set(offset, Term::UNKNOWN, budget)?;
        self.set(offset + i64::from(width.bytes()) - 1, Term::UNKNOWN, budget)
    }

    fn set(&mut self, offset: i64, value: Term, budget: &Budget) -> Checked<()> {
        let Some(key) = key(offset) else {
            return Rule::StackOverflow
                .refuse(format!("a store lies {offset} bytes from the top of the frame"));
        };
        if self.word(offset & !7) == value {
            return Ok(());
        }
        let mut tree = &mut self.0;
        for level in (0..LEVELS).rev() {
            tree = &mut tree.children_mut(budget)?[digit(key, level)];
        }
        *tree = if value == Term::UNKNOWN { Tree::Unknown } else { Tree::Word(value) };
        Ok(())
    }

    /// Forgets every word that has a byte below `offset`.
    pub fn forget_below(&mut self, offset: i64, budget: &Budget) -> Checked<()> {
        let Some(key) = key(offset.saturating_add(7)) else {
            if offset > 0 {
                self.0 = Tree::Unknown;
            }
            return Ok(());
        };
        if !self.0.has_part_below(key) {
            return Ok(());
        }
        let mut tree = &mut self.0;
        for level in (0..LEVELS).rev() {
            let children = tree.children_mut(budget)?;
            children[..digit(key, level)].fill(Tree::Unknown);
            tree = &mut children[digit(key, level)];
        }
        Ok(())
    }

    /// Keeps the words on which `other` agrees, and says whether any was lost.
    pub fn meet(&mut self, other: &Self, budget: &Budget) -> Checked<bool> {
        let common = self.0.meet(&other.0, budget)?;
        Ok(common.map(|tree| self.0 = tree).is_some())
    }
}

impl Tree {
    fn children_mut(&mut self, budget: &Budget) -> Checked<&mut [Tree; FAN]> {
        match self {
            Self::Split(children) => {
                if Rc::strong_count(children) > 1 {
                    budget.spend(NODE_COST)?;
                }
                Ok(Rc::make_mut(children))
            }
            _ => {
                budget.spend(NODE_COST)?;
                *self = Self::Split(Rc::default());
                self.children_mut(budget)
            }
        }
    }

    fn has_part_below(&self, key: u64) -> bool {
        let (mut tree, mut level) = (self, LEVELS);
        while let Self::Split(children) = tree {
            level -= 1;
            if children[..digit(key, level)].iter().any(|child| !matches!(child, Self::Unknown)) {
                return true;
            }
            tree = &children[digit(key, level)];
        }
        false
    }

    /// What both trees hold, or `None` if that is all of `self`. The recursion is [`LEVELS`] deep.
    fn meet(&self, other: &Self, budget: &Budget) -> Checked<Option<Self>> {
        Ok(match (self, other) {
            (Self::Unknown, _) => None,
            (Self::Word(ours), Self::Word(theirs)) if ours == theirs => None,
            (Self::Split(ours), Self::Split(theirs)) if Rc::ptr_eq(ours, theirs) => None,
            (Self::Split(ours), Self::Split(theirs)) => {
                budget.spend(1)?;
                let mut common = None;
                for (position, (our, their)) in ours.iter().zip(theirs.iter()).enumerate() {
                    if let Some(child) = our.meet(their, budget)? {
                        common.get_or_insert_with(|| self.clone()).children_mut(budget)?[position] = child;
                    }
                }
                common
            }
            _ => Some(Self::Unknown),
        })
    }
}

/// The position of the word that holds the byte at `offset`, in the order of addresses.
fn key(offset: i64) -> Option<u64> {
    let keys = 1 << (DIGIT_BITS * LEVELS);
    let key = (offset >> 3) + keys / 2;
    (0..keys).contains(&key).then_some(key as u64)
}

fn digit(key: u64, level: u32) -> usize {
    (key >> (DIGIT_BITS * level)) as usize % FAN
}
