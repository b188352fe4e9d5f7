//! Large programs. The rules one by one are in `tests/messages/flow`.

use crate::source::Sources;

fn codes(source: &str) -> Vec<String> {
    let mut sources = Sources::default();
    let file = sources.add("case.cell", &format!("{source} lock main() {{ accept; }}")).unwrap();
    let errors = crate::analyse(&mut sources, file, &mut |_| Err("no modules".into())).err();
    errors.unwrap_or_default().iter().map(|error| error.code.to_string()).collect()
}

fn long_function(line: impl Fn(usize) -> String) -> String {
    let lines: String = (0..1000).map(line).collect();
    format!("fn long(bytes: [u8; 4096]) {{ let mut rest = &bytes[..]; {lines} }}")
}

/// The budget of steps would refuse these if their work grew with the square of their length.
#[test]
fn a_slice_may_be_reassigned_often() {
    for value in ["&rest[1..]", "&bytes[1..]"] {
        assert!(codes(&long_function(|_| format!("if rest[0] == 1 {{ rest = {value}; }}"))).is_empty());
    }
}

#[test]
fn a_slice_of_too_many_different_parts_is_refused() {
    let source = long_function(|start| format!("if rest[0] == 1 {{ rest = &bytes[{start}..]; }}"));
    assert_eq!(codes(&source), ["E0510"]);
}
