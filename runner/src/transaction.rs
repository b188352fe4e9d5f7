//! A mock transaction, with its cells and headers resolved.

use std::collections::HashSet;
use std::io;
use std::sync::{Arc, LazyLock};

use ckb_chain_spec::consensus::{Consensus, ConsensusBuilder};
use ckb_mock_tx_types::{MockTransaction, ReprMockTransaction, Resource};
use ckb_script::{TransactionScriptsVerifier, TxData, TxVerifyEnv};
use ckb_types::core::cell::resolve_transaction;
use ckb_types::core::hardfork::HardForks;

/// A chain on which every VM version is active from the start.
static CONSENSUS: LazyLock<Arc<Consensus>> =
    LazyLock::new(|| Arc::new(ConsensusBuilder::default().hardfork_switch(HardForks::new_dev()).build()));

#[derive(Debug, thiserror::Error)]
pub enum TransactionError {
    #[error("it is not a mock transaction: {0}")]
    Json(#[from] serde_json::Error),
    #[error("it is not a mock transaction: {0}")]
    Yaml(#[from] serde_norway::Error),
    #[error(
        "`{{{{{0}` is not one of `{{{{ data PATH }}}}`, `hash PATH`, `def_type NAME` and `ref_type NAME`"
    )]
    Form(String),
    #[error("cannot read `{path}`, which it names: {cause}")]
    File { path: String, cause: io::Error },
    #[error("`tx.{list}[{index}]` has no equal in `mock_info.{list}`")]
    Undescribed { list: &'static str, index: usize },
    #[error("it has {outputs} `outputs` and {data} `outputs_data`")]
    OutputsData { outputs: usize, data: usize },
    #[error("`tx.inputs[{0}]` spends the same cell as an earlier input")]
    SpentTwice(usize),
    #[error("its cells cannot be resolved: {0}")]
    Unresolved(String),
}

#[derive(Clone)]
pub struct Transaction {
    pub(crate) mock: Arc<MockTransaction>,
    pub(crate) data: TxData<Resource>,
}

impl Transaction {
    /// Reads ckb-debugger's JSON, or the YAML that ckb-cli writes.
    /// `read` gives the files that `{{ data PATH }}` and `{{ hash PATH }}` name.
    pub fn parse(
        text: &str,
        read: &mut dyn FnMut(&str) -> io::Result<Vec<u8>>,
    ) -> Result<Self, TransactionError> {
        let text = crate::template::expand(text.trim_start_matches('\u{feff}'), read)?;
        let is_json = text.trim_start().starts_with('{');
        let written: ReprMockTransaction =
            if is_json { serde_json::from_str(&text)? } else { serde_norway::from_str(&text)? };
        Self::resolve(written.into())
    }

    /// The text that [`parse`](Self::parse) and ckb-debugger read.
    pub fn to_json(&self) -> String {
        let repr = ReprMockTransaction::from(MockTransaction::clone(&self.mock));
        serde_json::to_string_pretty(&repr).expect("a transaction has a JSON form") + "\n"
    }

    /// Runs every script with the code that the transaction itself names, and gives their cycles.
    pub fn verify(&self, max_cycles: u64) -> Result<u64, String> {
        let TxData { rtx, info } = &self.data;
        let (cells, environment) = (info.data_loader.clone(), info.tx_env.clone());
        let verifier = TransactionScriptsVerifier::new(rtx.clone(), cells, CONSENSUS.clone(), environment);
        verifier.verify(max_cycles).map_err(|error| error.to_string())
    }

    pub(crate) fn resolve(mock: MockTransaction) -> Result<Self, TransactionError> {
        check_consistent(&mock)?;
        let resource = Resource::from_mock_tx(&mock).map_err(TransactionError::Unresolved)?;
        let resolved =
            resolve_transaction(mock.core_transaction(), &mut HashSet::new(), &resource, &resource)
                .map_err(|error| TransactionError::Unresolved(error.to_string()))?;
        let environment = Arc::new(TxVerifyEnv::new_commit(&CONSENSUS.genesis_block().header()));
        let data = TxData::new(Arc::new(resolved), resource, CONSENSUS.clone(), environment);
        Ok(Self { mock: Arc::new(mock), data })
    }
}

/// Finds the usual slips in a file written by hand, which CKB's own messages would show as raw bytes.
fn check_consistent(mock: &MockTransaction) -> Result<(), TransactionError> {
    let (tx, info) = (mock.core_transaction(), &mock.mock_info);
    let input =
        tx.inputs().into_iter().position(|input| info.inputs.iter().all(|known| known.input != input));
    let dep = (tx.cell_deps_iter())
        .position(|dep| info.cell_deps.iter().all(|known| known.cell_dep.out_point() != dep.out_point()));
    let header =
        tx.header_deps_iter().position(|hash| info.header_deps.iter().all(|known| known.hash() != hash));
    for (list, index) in [("inputs", input), ("cell_deps", dep), ("header_deps", header)] {
        if let Some(index) = index {
            return Err(TransactionError::Undescribed { list, index });
        }
    }
    let spent: Vec<_> = tx.input_pts_iter().collect();
    if let Some(index) = (0..spent.len()).find(|&index| spent[..index].contains(&spent[index])) {
        return Err(TransactionError::SpentTwice(index));
    }
    let (outputs, data) = (tx.outputs().len(), tx.outputs_data().len());
    if outputs == data { Ok(()) } else { Err(TransactionError::OutputsData { outputs, data }) }
}
