//! Which values are pointers, and where they may point.
//!
//! A pointer starts as the address of an object or a constant, or as a parameter. It travels only
//! through `offset`, block parameters and calls, so its regions follow from the text of the IR.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::budget::Budget;
use crate::contract::ir::{End, Operand, Operation, Pure, Statement, Value};
use crate::contract::{Contract, Function};
use crate::finding::Checked;

/// Bytes that belong together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Region {
    Object(usize),
    Constant(usize),
    /// Writable and written throughout. Nothing is claimed of who owns its bytes.
    Arena,
    /// A position in the function's [`Signature::lent`](crate::contract::abi::Signature).
    Parameter(usize),
    /// Where an integer points: at no bytes. An absent reference is one.
    Nowhere,
}

/// What a pointer is measured from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    Region(Region),
    /// A call's result, or a block parameter whose edges bring several roots and several regions.
    Merged(Value),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pointer {
    /// Never empty.
    pub regions: Rc<BTreeSet<Region>>,
    pub root: Root,
    /// Its distance from the root, if that is a constant.
    pub offset: Option<i64>,
}

impl Pointer {
    fn to(region: Region, offset: Option<i64>) -> Self {
        Self { regions: Rc::new([region].into()), root: Root::Region(region), offset }
    }

    pub fn nowhere() -> Self {
        Self::to(Region::Nowhere, None)
    }
}

/// The pointers of one function.
pub struct Pointers {
    values: Vec<Option<Pointer>>,
    /// For each of the signature's returned loans, the regions that it may come from.
    pub returned: Vec<BTreeSet<Region>>,
}

impl Pointers {
    /// One for each function of the contract file.
    pub fn of_all(contract: &Contract, budget: &Budget) -> Checked<Vec<Self>> {
        let mut all = Vec::new();
        for function in &contract.functions {
            let mut search = Search { contract, function, callees: &all, budget, changed: true };
            let pointers = search.run().map_err(|finding| finding.in_function(&function.name))?;
            all.push(pointers);
        }
        Ok(all)
    }

    /// `None` for an integer.
    pub fn get(&self, operand: Operand) -> Option<Pointer> {
        match operand {
            Operand::Value(value) => self.values[value.0].clone(),
            Operand::Object { object, offset } => {
                Some(Pointer::to(Region::Object(object), Some(offset as i64)))
            }
            Operand::Constant { constant, offset } => {
                Some(Pointer::to(Region::Constant(constant), Some(offset as i64)))
            }
            Operand::Arena { offset } => Some(Pointer::to(Region::Arena, Some(offset as i64))),
            Operand::Integer(_) => None,
        }
    }

    pub fn is_pointer(&self, operand: Operand) -> bool {
        match operand {
            Operand::Value(value) => self.values[value.0].is_some(),
            Operand::Object { .. } | Operand::Constant { .. } | Operand::Arena { .. } => true,
            Operand::Integer(_) => false,
        }
    }

    /// For an operand that stands where a pointer is wanted.
    pub fn target(&self, operand: Operand) -> Pointer {
        self.get(operand).unwrap_or_else(Pointer::nowhere)
    }
}

struct Search<'a> {
    contract: &'a Contract,
    function: &'a Function,
    callees: &'a [Pointers],
    budget: &'a Budget,
    /// Whether a loop's parameter has gained a region or lost its root.
    changed: bool,
}

impl Search<'_> {
    fn run(&mut self) -> Checked<Pointers> {
        let Function { body, signature, .. } = self.function;
        let mut pointers = Pointers {
            values: vec![None; body.numbers.len()],
            returned: vec![BTreeSet::new(); signature.returned.len()],
        };
        // The regions that the edges have brought to each block parameter, and whether an edge back has
        // brought another root. Both only grow.
        let mut brought = vec![BTreeSet::new(); body.numbers.len()];
        let mut strays = vec![false; body.numbers.len()];
        let entry = &body.blocks[0].parameters;
        for (position, loan) in signature.lent.iter().enumerate() {
            pointers.values[entry[loan.word].0] = Some(Pointer::to(Region::Parameter(position), Some(0)));
        }
        while std::mem::take(&mut self.changed) {
            // The root that all edges so far agree on.
            let mut roots = vec![None; body.numbers.len()];
            let mut seen = vec![false; body.blocks.len()];
            for &position in &body.order {
                let block = &body.blocks[position];
                seen[position] = true;
                for &parameter in block.parameters.iter().filter(|_| position > 0) {
                    self.budget.spend(1 + brought[parameter.0].len())?;
                    let root = roots[parameter.0].flatten().filter(|_| !strays[parameter.0]);
                    pointers.values[parameter.0] = merged(parameter, &brought[parameter.0], root);
                }
                for statement in &block.statements {
                    self.statement(statement, &mut pointers)?;
                }
                for edge in block.end.edges() {
                    for (&argument, parameter) in
                        edge.arguments.iter().zip(&body.blocks[edge.target].parameters)
                    {
                        let set = &mut brought[parameter.0];
                        let pointer = pointers.target(argument);
                        let mut grew = self.add(set, &pointer)?;
                        let root = roots[parameter.0].get_or_insert(Some(pointer.root));
                        if root.take_if(|root| *root != pointer.root).is_some() && seen[edge.target] {
                            grew |= !std::mem::replace(&mut strays[parameter.0], true);
                        }
                        let is_pointer = set.first() != Some(&Region::Nowhere);
                        self.changed |= grew && is_pointer && seen[edge.target];
                    }
                }
                self.budget.spend(1)?;
            }
        }
        for block in &body.blocks {
            let End::Return(words) = &block.end else { continue };
            for (position, loan) in signature.returned.iter().enumerate() {
                let pointer = pointers.target(words[loan.word]);
                self.add(&mut pointers.returned[position], &pointer)?;
            }
        }
        Ok(pointers)
    }

    /// Says whether the set grew.
    fn add(&self, set: &mut BTreeSet<Region>, pointer: &Pointer) -> Checked<bool> {
        self.budget.spend(pointer.regions.len())?;
        let before = set.len();
        set.extend(pointer.regions.iter());
        self.budget.spend(set.len() - before)?;
        Ok(set.len() > before)
    }

    fn statement(&self, statement: &Statement, pointers: &mut Pointers) -> Checked<()> {
        let Statement { operation, operands, results, .. } = statement;
        self.budget.spend(1)?;
        match *operation {
            Operation::Pure(Pure::Offset) => {
                let by = if let Operand::Integer(by) = operands[1] { Some(by as i64) } else { None };
                pointers.values[results[0].0] = pointers.get(operands[0]).map(|base| Pointer {
                    offset: base.offset.zip(by).map(|(offset, by)| offset.wrapping_add(by)),
                    ..base
                });
            }
            Operation::Call(callee) => {
                let signature = &self.contract.functions[callee].signature;
                for (loan, sources) in signature.returned.iter().zip(&self.callees[callee].returned) {
                    let mut regions = BTreeSet::new();
                    for &source in sources {
                        let pointer = match source {
                            Region::Parameter(lent) => pointers.target(operands[signature.lent[lent].word]),
                            Region::Constant(_) | Region::Arena => Pointer::to(source, None),
                            // The callee's own check refuses a pointer into its frame.
                            Region::Object(_) | Region::Nowhere => Pointer::nowhere(),
                        };
                        self.add(&mut regions, &pointer)?;
                    }
                    if regions.is_empty() {
                        regions.insert(Region::Nowhere);
                    }
                    let result = results[loan.word];
                    pointers.values[result.0] = Some(Pointer {
                        regions: Rc::new(regions),
                        root: Root::Merged(result),
                        offset: Some(0),
                    });
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// A block parameter that only integers reach is an integer.
fn merged(parameter: Value, regions: &BTreeSet<Region>, common: Option<Root>) -> Option<Pointer> {
    let (root, offset) = match (*regions.first()?, common) {
        (Region::Nowhere, _) => return None,
        (_, Some(root @ Root::Merged(_))) => (root, None),
        (only, _) if regions.len() == 1 => (Root::Region(only), None),
        _ => (Root::Merged(parameter), Some(0)),
    };
    Some(Pointer { regions: Rc::new(regions.clone()), root, offset })
}
