//! What ckb-sdk computes and signs, as a wallet would.

use cellc_ir::tx::{Item, Transaction as _};
use cellc_runner::Group;
use cellc_runner::mock::{Builder, Cell, script};
use cellc_vm_tests::MAX_CYCLES;
use ckb_sdk::ScriptGroup;
use ckb_sdk::constants::MultisigScript;
use ckb_sdk::traits::SecpCkbRawKeySigner;
use ckb_sdk::unlock::{
    MultisigConfig, ScriptSigner, SecpMultisigScriptSigner, SecpSighashScriptSigner, generate_message,
};
use ckb_types::core::TransactionView;
use ckb_types::packed::{Script, Transaction};
use ckb_types::prelude::{Entity, IntoTransactionView};

use super::locks::{MULTISIG, SIGHASH, blake160, key_hash};
use super::sighash::check_digests;
use super::signatures::random_secret;
use crate::cases::{lock, own};

fn view(group: &Group) -> TransactionView {
    Transaction::from_slice(&group.load(Item::Transaction, 0, 0).unwrap()).unwrap().into_view()
}

fn members(script: &Script, inputs: impl IntoIterator<Item = usize>) -> ScriptGroup {
    ScriptGroup { input_indices: inputs.into_iter().collect(), ..ScriptGroup::from_lock_script(script) }
}

#[test]
fn digests_are_those_of_generate_message() {
    check_digests(|scene, blank| {
        let tx = view(&scene.build(&own(""), &scene.witnesses_with(&[]), &[]));
        let members =
            members(&own(""), (0..scene.inputs.len()).filter(|&index| scene.inputs[index].is_some()));
        generate_message(&tx, &members, blank.to_vec().into()).unwrap()[..].try_into().unwrap()
    });
}

#[test]
fn a_transaction_that_a_wallet_signs_verifies_as_a_whole() {
    let mut random = fastrand::Rng::with_seed(1);
    let keys = [(); 4].map(|()| random_secret(&mut random));
    let wallet = |keys: &[_]| Box::new(SecpCkbRawKeySigner::new_with_secret_keys(keys.to_vec()));
    let board = keys[1..].iter().map(|key| key_hash(key).into()).collect();
    let policy = MultisigConfig::new_with(MultisigScript::V2, board, 1, 2).unwrap();
    let [alice, bob] = [0, 1].map(|index| script(SIGHASH.elf(), key_hash(&keys[index])));
    let shared = script(MULTISIG.elf(), blake160(&policy.to_witness_data()));

    let mut unsigned = Builder::new().output(Cell::new(&lock("payee"))).witness(4, "a note of no input");
    for code in [SIGHASH.elf(), MULTISIG.elf()] {
        unsigned = unsigned.dep(Cell::new(&lock("")).data(code));
    }
    let unsigned =
        [&alice, &bob, &shared, &alice].into_iter().fold(unsigned, |tx, lock| tx.input(Cell::new(lock)));

    let mut tx = view(&unsigned.clone().build().group("input.0.lock".parse().unwrap()).unwrap());
    for group in [members(&alice, [0, 3]), members(&bob, [1])] {
        tx = SecpSighashScriptSigner::new(wallet(&keys)).sign_tx(&tx, &group).unwrap();
    }
    tx = SecpMultisigScriptSigner::new(wallet(&keys[1..3]), policy)
        .sign_tx(&tx, &members(&shared, [2]))
        .unwrap();
    let witnesses = tx.witnesses().into_iter().enumerate();
    let signed = witnesses.fold(unsigned, |tx, (index, witness)| tx.witness(index, witness.raw_data()));

    signed.clone().build().verify(MAX_CYCLES).unwrap();
    signed.clone().witness(4, "another note").build().verify(MAX_CYCLES).unwrap_err();
    signed.output(Cell::new(&lock("thief"))).build().verify(MAX_CYCLES).unwrap_err();
}
