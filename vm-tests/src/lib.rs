//! Tests that run compiled programs under CKB's consensus verifier.
