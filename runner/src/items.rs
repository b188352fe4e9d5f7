//! What each load syscall would give a group's script, for the interpreters.

use cellc_ir::tx::{self, Absent, Item};
use ckb_types::core::cell::CellMeta;
use ckb_types::packed::{Byte32, CellInput};
use ckb_types::prelude::*;

use crate::Group;

/// A place in one of the transaction's own lists.
#[derive(Clone, Copy)]
enum Position {
    Input(usize),
    Output(usize),
    Dep(usize),
    HeaderDep(usize),
}

fn bytes(entity: impl Entity) -> Vec<u8> {
    entity.as_slice().into()
}

fn word(number: u64) -> Vec<u8> {
    number.to_le_bytes().into()
}

impl tx::Transaction for Group {
    fn load(&self, item: Item, index: u64, source: u64) -> Result<Vec<u8>, Absent> {
        let tx = &self.transaction.data.rtx.transaction;
        let position = || self.position(index, source).ok_or(Absent::OutOfBound);
        let cell = || self.cell(position()?).ok_or(Absent::OutOfBound);
        let type_script = || cell()?.cell_output.type_().to_opt().ok_or(Absent::Missing);
        let input = || self.input(position()?).ok_or(Absent::OutOfBound);
        let info = &self.transaction.mock.mock_info;
        let header = || {
            let hash = self.block(position()?)?;
            info.header_deps.iter().find(|header| header.hash() == hash).ok_or(Absent::Missing)
        };
        Ok(match item {
            Item::Transaction => bytes(tx.data()),
            Item::TransactionHash => bytes(tx.hash()),
            Item::Script => bytes(self.members.script.clone()),
            Item::ScriptHash => bytes(self.members.script.calc_script_hash()),
            Item::Cell => bytes(cell()?.cell_output.clone()),
            Item::CellData => cell()?.mem_cell_data.as_deref().ok_or(Absent::Missing)?.into(),
            Item::Capacity => word(cell()?.capacity().as_u64()),
            Item::DataHash => bytes(cell()?.mem_cell_data_hash.clone().ok_or(Absent::Missing)?),
            Item::Lock => bytes(cell()?.cell_output.lock()),
            Item::LockHash => bytes(cell()?.cell_output.calc_lock_hash()),
            Item::Type => bytes(type_script()?),
            Item::TypeHash => bytes(type_script()?.calc_script_hash()),
            Item::OccupiedCapacity => {
                word(cell()?.occupied_capacity().map_err(|_| Absent::Missing)?.as_u64())
            }
            Item::Input => bytes(input()?),
            Item::OutPoint => bytes(input()?.previous_output()),
            Item::Since => word(input()?.since().into()),
            Item::Header => bytes(header()?.data()),
            Item::EpochNumber => word(header()?.epoch().number()),
            Item::EpochStart => {
                word(header()?.number().checked_sub(header()?.epoch().index()).ok_or(Absent::Missing)?)
            }
            Item::EpochLength => word(header()?.epoch().length()),
            Item::Witness => match position()? {
                Position::Input(index) | Position::Output(index) => {
                    tx.witnesses().get(index).ok_or(Absent::OutOfBound)?.raw_data().into()
                }
                Position::Dep(_) | Position::HeaderDep(_) => return Err(Absent::OutOfBound),
            },
            Item::BlockExtension => {
                let hash = self.block(position()?)?;
                info.extensions.iter().rfind(|(block, _)| *block == hash).ok_or(Absent::Missing)?.1.to_vec()
            }
        })
    }

    fn run_dep(&self, index: u64, arguments: &[&[u8]]) -> Option<u8> {
        let code = self.load(Item::CellData, index, tx::DEP).ok()?;
        Some(self.run_with(&code, arguments, crate::BLOCK_CYCLES).ok()?.code as u8)
    }
}

impl Group {
    fn position(&self, index: u64, source: u64) -> Option<Position> {
        let index = usize::try_from(index).ok()?;
        match (source >> 56 == 1, source << 8 >> 8) {
            (false, 1) => Some(Position::Input(index)),
            (false, 2) => Some(Position::Output(index)),
            (false, 3) => Some(Position::Dep(index)),
            (false, 4) => Some(Position::HeaderDep(index)),
            (true, 1) => self.members.input_indices.get(index).copied().map(Position::Input),
            (true, 2) => self.members.output_indices.get(index).copied().map(Position::Output),
            _ => None,
        }
    }

    fn cell(&self, position: Position) -> Option<&CellMeta> {
        let data = &self.transaction.data;
        match position {
            Position::Input(index) => data.rtx.resolved_inputs.get(index),
            Position::Output(index) => data.info.outputs.get(index),
            Position::Dep(index) => data.rtx.resolved_cell_deps.get(index),
            Position::HeaderDep(_) => None,
        }
    }

    fn input(&self, position: Position) -> Option<CellInput> {
        let Position::Input(index) = position else { return None };
        self.transaction.data.rtx.transaction.inputs().get(index)
    }

    /// The hash of a header dep, or of the block that made a cell if that is among them.
    fn block(&self, position: Position) -> Result<Byte32, Absent> {
        let deps = self.transaction.data.rtx.transaction.header_deps();
        match position {
            Position::HeaderDep(index) => deps.get(index).ok_or(Absent::OutOfBound),
            Position::Output(_) => Err(Absent::OutOfBound),
            Position::Input(_) | Position::Dep(_) => {
                let made = self.cell(position).ok_or(Absent::OutOfBound)?.transaction_info.as_ref();
                deps.into_iter()
                    .find(|hash| made.is_some_and(|made| made.block_hash == *hash))
                    .ok_or(Absent::Missing)
            }
        }
    }
}
