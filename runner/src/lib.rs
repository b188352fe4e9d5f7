//! Runs one script group of a mock transaction under CKB's consensus verifier.
