//! The order of a function's blocks.
//!
//! A branch costs the same whether or not it is taken, so all that matters is to need few jumps.
//! Edges become fall-throughs, the dearest first. That also puts a loop's test after its body.

use std::cmp::Reverse;

use cellc_ir::{BlockId, Function};
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};

use crate::allocate::{Block, End};
use crate::price::Price;
use crate::sets::DisjointSets;

/// Where control really goes, past any empty blocks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Destination {
    Block(BlockId),
    Exit(u8),
}

pub struct Order {
    /// The blocks that have code.
    pub blocks: Vec<BlockId>,
    pub destinations: PrimaryMap<BlockId, Destination>,
}

/// `accept` is the block that stands for every exit with code 0, if the function has one.
pub fn order(blocks: &PrimaryMap<BlockId, Block>, accept: Option<BlockId>) -> Order {
    let destinations = destinations(blocks, accept);
    let has_code = |&id: &BlockId| destinations[id] == Destination::Block(id);
    let mut edges = vec![];
    for from in blocks.keys().filter(has_code) {
        let block = &blocks[from];
        let mut add = |to: BlockId, unless: Price, is_only: bool| {
            if let Destination::Block(target) = destinations[to] {
                let preference = (blocks[to].price, block.rank, Reverse(blocks[target].rank));
                edges.push((Reverse((unless, is_only, preference)), from, target));
            }
        };
        match block.end {
            End::Jump(to) => add(to, block.price, true),
            End::Exit(0) => accept.into_iter().for_each(|to| add(to, block.price, true)),
            End::Branch(_, targets) => {
                // If neither edge falls through, the cheaper takes the jump.
                let prices =
                    targets.map(|to| blocks[to].price).into_iter().filter(|&price| price != Price::REJECTING);
                let unless = prices.min().unwrap_or(Price::REJECTING).min(block.price);
                targets.into_iter().for_each(|to| add(to, unless, false));
            }
            _ => {}
        }
    }
    edges.sort_unstable();

    let mut next = SecondaryMap::<BlockId, Option<BlockId>>::new();
    let mut follows = SecondaryMap::<BlockId, bool>::new();
    let mut chains = DisjointSets::new(blocks.len());
    for (_, from, to) in edges {
        if next[from].is_none() && !follows[to] && chains.unite(from.index(), to.index()) {
            (next[from], follows[to]) = (Some(to), true);
        }
    }
    let mut heads: Vec<_> = blocks.keys().filter(has_code).filter(|&id| !follows[id]).collect();
    heads.sort_by_key(|&id| (id != Function::ENTRY, blocks[id].price == Price::REJECTING, blocks[id].rank));
    let chain = |head| std::iter::successors(Some(head), |&id| next[id]);
    Order { blocks: heads.into_iter().flat_map(chain).collect(), destinations }
}

fn destinations(
    blocks: &PrimaryMap<BlockId, Block>,
    accept: Option<BlockId>,
) -> PrimaryMap<BlockId, Destination> {
    let mut found: PrimaryMap<_, _> = blocks.keys().map(Destination::Block).collect();
    let mut empty: Vec<_> =
        blocks.iter().filter(|&(id, block)| id != Function::ENTRY && block.steps.is_empty()).collect();
    empty.sort_by_key(|&(id, block)| Reverse((block.rank, id)));
    // Going last first, a jump forward finds its target settled. An empty loop keeps its jump back.
    for (id, block) in empty {
        let is_settled =
            |to: &Block| to.rank > block.rank || !to.steps.is_empty() || matches!(to.end, End::Branch(..));
        found[id] = match block.end {
            End::Exit(code) => {
                accept.filter(|_| code == 0).map_or(Destination::Exit(code), Destination::Block)
            }
            End::Jump(to) if is_settled(&blocks[to]) => found[to],
            _ => continue,
        };
    }
    found
}
