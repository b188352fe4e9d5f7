//! Which blocks lie on every path to which.
//!
//! This is the semi-NCA algorithm, because the usual iterative one is quadratic when many edges lead
//! to one block. Inside, blocks are numbered in the preorder of a depth-first search.

use super::ir::Block;
use crate::budget::Budget;
use crate::finding::Checked;

pub struct Search {
    /// Each block's number, or `None` if no path reaches it.
    pub numbers: Vec<Option<usize>>,
    pub postorder: Vec<usize>,
    parents: Vec<usize>,
    predecessors: Vec<Vec<usize>>,
}

pub struct Dominance {
    /// For each block, the interval of positions in the dominator tree that it and those below it fill.
    spans: Vec<(usize, usize)>,
    /// Each block's immediate dominator.
    pub parents: Vec<usize>,
}

impl Search {
    pub fn new(blocks: &[Block]) -> Self {
        let mut search = Self {
            numbers: vec![None; blocks.len()],
            postorder: Vec::new(),
            parents: vec![0],
            predecessors: vec![Vec::new()],
        };
        search.numbers[0] = Some(0);
        let mut path = vec![(0, 0, blocks[0].end.edges().iter())];
        while let Some((block, from, edges)) = path.last_mut() {
            let (block, from) = (*block, *from);
            let Some(edge) = edges.next() else {
                search.postorder.push(block);
                path.pop();
                continue;
            };
            let to = *search.numbers[edge.target].get_or_insert(search.parents.len());
            if to == search.parents.len() {
                search.parents.push(from);
                search.predecessors.push(Vec::new());
                path.push((edge.target, to, blocks[edge.target].end.edges().iter()));
            }
            search.predecessors[to].push(from);
        }
        search
    }

    fn semidominators(&self) -> Vec<usize> {
        let count = self.parents.len();
        let mut semi: Vec<_> = (0..count).collect();
        // For a finished block: an ancestor, and the least semidominator on the way up to it.
        let (mut ancestors, mut least) = (self.parents.clone(), semi.clone());
        let mut path = Vec::new();
        for block in (1..count).rev() {
            for &predecessor in &self.predecessors[block] {
                let mut top = predecessor;
                while top > block && ancestors[top] > block {
                    path.push(top);
                    top = ancestors[top];
                }
                while let Some(below) = path.pop() {
                    least[below] = least[below].min(least[top]);
                    ancestors[below] = ancestors[top];
                    top = below;
                }
                semi[block] = semi[block].min(least[predecessor]);
            }
            least[block] = semi[block];
        }
        semi
    }
}

impl Dominance {
    pub fn new(search: &Search, budget: &Budget) -> Checked<Self> {
        let semi = search.semidominators();
        let count = semi.len();
        let mut dominators = search.parents.clone();
        for block in 1..count {
            while dominators[block] > semi[block] {
                budget.spend(1)?;
                dominators[block] = dominators[dominators[block]];
            }
        }
        let mut sizes = vec![1; count];
        for block in (1..count).rev() {
            sizes[dominators[block]] += sizes[block];
        }
        let (mut starts, mut next_free) = (vec![0; count], vec![1; count]);
        for block in 1..count {
            starts[block] = next_free[dominators[block]];
            next_free[dominators[block]] += sizes[block];
            next_free[block] = starts[block] + 1;
        }
        let span = |number: &Option<usize>| number.map_or((0, 0), |n| (starts[n], starts[n] + sizes[n]));
        let mut blocks = vec![0; count];
        search.postorder.iter().for_each(|&block| blocks[search.numbers[block].unwrap_or(0)] = block);
        let parent = |number: &Option<usize>| blocks[dominators[number.unwrap_or(0)]];
        Ok(Self {
            spans: search.numbers.iter().map(span).collect(),
            parents: search.numbers.iter().map(parent).collect(),
        })
    }

    pub fn dominates(&self, above: usize, below: usize) -> bool {
        let (start, end) = self.spans[above];
        (start..end).contains(&self.spans[below].0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::contract::parse::{Scope, body};

    fn reaches(edges: &[(usize, usize)], goal: usize, avoiding: usize) -> bool {
        let (mut seen, mut pending) = (vec![false; edges.len()], vec![0]);
        while let Some(block) = pending.pop() {
            if block != avoiding && !std::mem::replace(&mut seen[block], true) {
                pending.extend([edges[block].0, edges[block].1]);
            }
        }
        seen[goal]
    }

    proptest! {
        #[test]
        fn a_block_dominates_what_cannot_be_reached_without_it(edges in prop::collection::vec((0..14usize, 0..14usize), 14)) {
            let block = |(block, (first, second))| [format!("b{block}:"), format!("branch eq 0, 0, b{first}, b{second}")];
            let lines = edges.iter().copied().enumerate().flat_map(block).collect();
            let budget = Budget::for_inputs(0, 0).unwrap();
            let search = Search::new(&body(lines, Scope { objects: 0, constants: 0, callees: 0 }, &budget).unwrap().blocks);
            let dominance = Dominance::new(&search, &budget).unwrap();
            for &above in &search.postorder {
                for &below in &search.postorder {
                    prop_assert_eq!(dominance.dominates(above, below), !reaches(&edges, below, above));
                }
            }
        }
    }
}
