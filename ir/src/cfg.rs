//! The shape of a function's control flow: order, predecessors, dominators and loops.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::{BlockId, Function};

/// A snapshot; make a new one after changing an edge. Blocks that cannot be reached are left out.
pub struct Cfg {
    /// Every edge but a loop's back edge leads forward in this order, and a loop's blocks are together.
    pub order: Vec<BlockId>,
    nodes: SecondaryMap<BlockId, Node>,
}

#[derive(Clone, Default)]
struct Node {
    position: Option<usize>,
    predecessors: SmallVec<[BlockId; 4]>,
    dominator: Option<BlockId>,
    children: SmallVec<[BlockId; 4]>,
    /// The times at which a walk of the dominator tree enters and leaves.
    visit: (u32, u32),
    /// The head of the innermost loop that holds the block; a head is in its own loop.
    head: Option<BlockId>,
    /// For a head, the head of the loop around its own.
    outer: Option<BlockId>,
    /// For a head, the position after its loop's last block.
    loop_end: usize,
    depth: u32,
}

impl Cfg {
    pub fn new(function: &Function) -> Self {
        let mut nodes = SecondaryMap::new();
        nodes.resize(function.blocks.len());
        let mut cfg = Self { order: reverse_postorder(function), nodes };
        for (position, &block) in cfg.order.iter().enumerate() {
            cfg.nodes[block].position = Some(position);
            for edge in function.blocks[block].end.edges() {
                cfg.nodes[edge.to].predecessors.push(block);
            }
        }
        cfg.find_dominators();
        cfg.find_loops();
        cfg.gather_loops();
        cfg.number_dominator_tree();
        cfg
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.nodes[block].position.is_some()
    }

    /// The index of a reachable block in [`order`](Self::order).
    pub fn position(&self, block: BlockId) -> usize {
        self.nodes[block].position.expect("the block is reachable")
    }

    /// One for each edge, so a block may stand twice.
    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.nodes[block].predecessors
    }

    pub fn dominator(&self, block: BlockId) -> Option<BlockId> {
        self.nodes[block].dominator
    }

    /// The blocks whose immediate dominator this is, in order.
    pub fn children(&self, block: BlockId) -> &[BlockId] {
        &self.nodes[block].children
    }

    /// A block dominates itself.
    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        let (outer, inner) = (self.nodes[above].visit, self.nodes[below].visit);
        outer.0 <= inner.0 && inner.1 <= outer.1
    }

    pub fn is_loop_head(&self, block: BlockId) -> bool {
        self.nodes[block].head == Some(block)
    }

    /// The heads of the loops that hold the block, innermost first.
    pub fn loops_around(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(self.nodes[block].head, |&head| self.nodes[head].outer)
    }

    pub fn loop_depth(&self, block: BlockId) -> u32 {
        self.nodes[block].depth
    }

    /// The blocks of a loop, its head first.
    pub fn loop_blocks(&self, head: BlockId) -> &[BlockId] {
        &self.order[self.position(head)..self.nodes[head].loop_end]
    }

    pub fn in_loop(&self, head: BlockId, block: BlockId) -> bool {
        (self.position(head)..self.nodes[head].loop_end).contains(&self.position(block))
    }

    /// One pass is enough, as no loop has a second entry.
    fn find_dominators(&mut self) {
        for (position, &block) in self.order.iter().enumerate() {
            let earlier = self.predecessors(block).iter().copied().filter(|&p| self.position(p) < position);
            // Meeting the latest first keeps a join of many branches linear.
            self.nodes[block].dominator = earlier.rev().reduce(|mut a, mut b| {
                while a != b {
                    let later = if self.position(a) > self.position(b) { &mut a } else { &mut b };
                    *later = self.dominator(*later).unwrap_or(Function::ENTRY);
                }
                a
            });
        }
    }

    /// Walks back from each back edge, inner loops first.
    fn find_loops(&mut self) {
        for position in (0..self.order.len()).rev() {
            let head = self.order[position];
            let mut work: Vec<_> =
                self.predecessors(head).iter().copied().filter(|&p| self.position(p) >= position).collect();
            if !work.is_empty() {
                self.nodes[head].head = Some(head);
            }
            while let Some(block) = work.pop() {
                match self.loops_around(block).last() {
                    Some(outermost) if outermost == head => {}
                    _ if self.position(block) < position => {}
                    Some(inner) => {
                        self.nodes[inner].outer = Some(head);
                        work.extend(self.predecessors(inner));
                    }
                    None => {
                        self.nodes[block].head = Some(head);
                        work.extend(self.predecessors(block));
                    }
                }
            }
        }
    }

    fn gather_loops(&mut self) {
        let mut order = std::mem::take(&mut self.order);
        order.sort_by_cached_key(|&block| {
            let mut path: smallvec::SmallVec<[usize; 4]> = smallvec::smallvec![self.position(block)];
            path.extend(self.loops_around(block).map(|head| self.position(head)));
            path.reverse();
            path
        });
        for (position, &block) in order.iter().enumerate() {
            self.nodes[block].position = Some(position);
            let mut around = self.nodes[block].head;
            while let Some(head) = around {
                self.nodes[block].depth += 1;
                self.nodes[head].loop_end = position + 1;
                around = self.nodes[head].outer;
            }
            if let Some(dominator) = self.dominator(block) {
                self.nodes[dominator].children.push(block);
            }
        }
        self.order = order;
    }

    fn number_dominator_tree(&mut self) {
        for (time, step) in (0..).zip(self.dominator_walk()) {
            match step {
                Visit::Enter(block) => self.nodes[block].visit.0 = time,
                Visit::Leave(block) => self.nodes[block].visit.1 = time,
            }
        }
    }

    /// A depth-first walk of the dominator tree, which enters a block after all its forward predecessors.
    pub fn dominator_walk(&self) -> Vec<Visit> {
        let mut steps = Vec::with_capacity(2 * self.order.len());
        let mut stack = vec![Visit::Enter(Function::ENTRY)];
        while let Some(step) = stack.pop() {
            steps.push(step);
            if let Visit::Enter(block) = step {
                stack.push(Visit::Leave(block));
                stack.extend(self.children(block).iter().rev().map(|&child| Visit::Enter(child)));
            }
        }
        steps
    }
}

#[derive(Clone, Copy)]
pub enum Visit {
    Enter(BlockId),
    Leave(BlockId),
}

/// A branch's first edge comes first.
fn reverse_postorder(function: &Function) -> Vec<BlockId> {
    let mut seen = SecondaryMap::<BlockId, bool>::with_capacity(function.blocks.len());
    let edges = |block: BlockId| function.blocks[block].end.edges().iter().rev();
    let mut order = Vec::with_capacity(function.blocks.len());
    let mut stack = vec![(Function::ENTRY, edges(Function::ENTRY))];
    seen[Function::ENTRY] = true;
    while let Some((block, rest)) = stack.last_mut() {
        if let Some(edge) = rest.next() {
            if !std::mem::replace(&mut seen[edge.to], true) {
                stack.push((edge.to, edges(edge.to)));
            }
        } else {
            order.push(*block);
            stack.pop();
        }
    }
    order.reverse();
    order
}
