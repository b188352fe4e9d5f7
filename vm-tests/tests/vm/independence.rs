//! The checker shares no code with what it checks, so that one mistake cannot hide in both.

use std::process::Command;

use serde_json::Value;

/// The crates of the workspace that a package needs in order to build.
fn own_dependencies(metadata: &Value, name: &str) -> Vec<String> {
    let packages = metadata["packages"].as_array().unwrap();
    let package = packages.iter().find(|package| package["name"] == name).unwrap();
    let is_own = |dependency: &&Value| {
        dependency["path"].is_string() || packages.iter().any(|package| package["name"] == dependency["name"])
    };
    let needed =
        package["dependencies"].as_array().unwrap().iter().filter(|dependency| dependency["kind"] != "dev");
    needed.filter(is_own).map(|dependency| dependency["name"].as_str().unwrap().into()).collect()
}

#[test]
fn the_checker_depends_on_no_other_crate_of_the_workspace() {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--format-version=1", "--no-deps", "--offline"])
        .output();
    let metadata = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    assert_eq!(own_dependencies(&metadata, "cellc-checker"), [""; 0]);
    assert!(own_dependencies(&metadata, "cellc-driver").contains(&"cellc-checker".into()));
}
