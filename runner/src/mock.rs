//! Making mock transactions in code.

use ckb_mock_tx_types::{MockCellDep, MockInput, MockTransaction};
use ckb_types::core::{HeaderView, ScriptHashType, TransactionBuilder};
pub use ckb_types::packed::Script;
use ckb_types::packed::{Byte32, Bytes, BytesOpt, CellDep, CellInput, CellOutput, OutPoint, WitnessArgs};
use ckb_types::prelude::{Builder as _, Entity};

use crate::Transaction;

/// The script that runs `code` on VM 2. The code need not be a program, nor be in the transaction.
pub fn script(code: impl AsRef<[u8]>, args: impl AsRef<[u8]>) -> Script {
    let code_hash = CellOutput::calc_data_hash(code.as_ref());
    Script::new_builder().code_hash(code_hash).hash_type(ScriptHashType::Data2).args(args.as_ref()).build()
}

pub fn script_hash(script: &Script) -> [u8; 32] {
    script.calc_script_hash().into()
}

/// A `WitnessArgs` of `lock`, `input_type` and `output_type`.
pub fn witness_args(fields: [Option<&[u8]>; 3]) -> Vec<u8> {
    let [lock, input, output] =
        fields.map(|field| BytesOpt::new_builder().set(field.map(Bytes::from)).build());
    WitnessArgs::new_builder().lock(lock).input_type(input).output_type(output).build().as_slice().into()
}

#[derive(Clone)]
pub struct Cell {
    output: CellOutput,
    data: Vec<u8>,
    since: u64,
    block: Option<Byte32>,
}

impl Cell {
    /// 1,000 CKB, with no type and no data.
    pub fn new(lock: &Script) -> Self {
        let output = CellOutput::new_builder().capacity(100_000_000_000u64).lock(lock.clone()).build();
        Self { output, data: vec![], since: 0, block: None }
    }

    pub fn capacity(self, shannons: u64) -> Self {
        Self { output: self.output.as_builder().capacity(shannons).build(), ..self }
    }

    pub fn type_script(self, script: &Script) -> Self {
        Self { output: self.output.as_builder().type_(Some(script.clone())).build(), ..self }
    }

    pub fn data(self, data: impl AsRef<[u8]>) -> Self {
        Self { data: data.as_ref().into(), ..self }
    }

    /// For an input.
    pub fn since(self, since: u64) -> Self {
        Self { since, ..self }
    }

    /// The block that made an input or a dep.
    pub fn made_in(self, header: &HeaderView) -> Self {
        Self { block: Some(header.hash()), ..self }
    }
}

#[derive(Clone, Default)]
pub struct Builder {
    mock: MockTransaction,
    outputs: Vec<Cell>,
    witnesses: Vec<Bytes>,
}

impl Builder {
    pub fn new() -> Self {
        Self::default()
    }

    fn next_out_point(&self) -> OutPoint {
        let info = &self.mock.mock_info;
        OutPoint::new([0x11; 32].into(), (info.inputs.len() + info.cell_deps.len()) as u32)
    }

    pub fn input(mut self, cell: Cell) -> Self {
        let input = CellInput::new(self.next_out_point(), cell.since);
        let input = MockInput { input, output: cell.output, data: cell.data.into(), header: cell.block };
        self.mock.mock_info.inputs.push(input);
        self
    }

    pub fn output(mut self, cell: Cell) -> Self {
        self.outputs.push(cell);
        self
    }

    pub fn dep(mut self, cell: Cell) -> Self {
        let cell_dep = CellDep::new_builder().out_point(self.next_out_point()).build();
        let dep = MockCellDep { cell_dep, output: cell.output, data: cell.data.into(), header: cell.block };
        self.mock.mock_info.cell_deps.push(dep);
        self
    }

    pub fn header_dep(mut self, header: &HeaderView, extension: Option<&[u8]>) -> Self {
        let info = &mut self.mock.mock_info;
        info.header_deps.push(header.clone());
        info.extensions.extend(extension.map(|bytes| (header.hash(), bytes.to_vec().into())));
        self
    }

    /// Earlier witnesses that are not set are empty.
    pub fn witness(mut self, index: usize, bytes: impl AsRef<[u8]>) -> Self {
        self.witnesses.resize(self.witnesses.len().max(index + 1), Bytes::default());
        self.witnesses[index] = bytes.as_ref().into();
        self
    }

    pub fn build(mut self) -> Transaction {
        let info = &self.mock.mock_info;
        let tx = TransactionBuilder::default()
            .inputs(info.inputs.iter().map(|input| input.input.clone()))
            .cell_deps(info.cell_deps.iter().map(|dep| dep.cell_dep.clone()))
            .header_deps(info.header_deps.iter().map(HeaderView::hash))
            .outputs(self.outputs.iter().map(|cell| cell.output.clone()))
            .outputs_data(self.outputs.iter().map(|cell| Bytes::from(&cell.data[..])))
            .witnesses(self.witnesses);
        self.mock.tx = tx.build().data();
        Transaction::resolve(self.mock).expect("the builder describes every cell once")
    }
}
