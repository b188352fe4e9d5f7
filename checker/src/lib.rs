//! Checks a CKB-VM program against its contract file, without trusting the compiler.
